"""Which columns hold results, and which hold labels. The user says, or the figures show."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.messages import ask, note
from ab_pymc.tables.choices import Choices, among, find
from ab_pymc.tables.labels import as_text
from ab_pymc.tables.names import OUTCOMES, is_unnamed, role_of, words
from ab_pymc.tables.results import Results, as_numbers, outcomes
from ab_pymc.wording import quoted

SAMPLE = 1000  # rows, which are enough to tell what kind of thing a column holds
_MOST_COMPARED = 50  # columns, likewise
_MANY = 10  # from so many rows on, a column that counts them is no accident
# A figure with a unit or a margin, as "0.5 s", or "#DIV/0!", is a faulty result, not a label.
_FIGURE = (
    r"(?i)\W{0,2}-?(\d+/\d+|\d+\.?\d*(e[-+]?\d+)?|\d*[.,]\d+\b[^.]*"
    r"|[\d.,]+%? ?(±|\+/?-|[(\[] ?±?[\d.]).*|true|false|#[a-z/0]+[!?])"
)


@dataclass(frozen=True)
class Roles:
    """The names of a frame's columns, by what they hold. Those that are ignored are in none."""

    values: list[str]
    labels: list[str]
    ids: list[str]
    facts: dict[str, str]


def assign_roles(frame: pd.DataFrame, choices: Choices) -> Roles:
    """Follow the choices, and judge the other columns by their figures."""
    ids = list(dict.fromkeys(find(name, frame) for name in choices.id_column))
    facts = {fact: find(name, frame) for fact, name in choices.facts.items()}
    spoken_for = {*ids, *facts.values(), *among(choices.ignore, frame)}
    free = [name for name in frame if name not in spoken_for]
    named = among(choices.predictors, free)
    truth = frame[facts["truth"]] if "truth" in facts and choices.predicts_labels else None
    labels = {n for n in free if n not in named and _is_label(frame, n, truth, choices)}
    numbers = [name for name in free if name not in labels]
    labels |= set(_row_counter(frame, numbers, choices)) - set(named)
    values = [name for name in free if name not in labels]
    return Roles(values, [name for name in free if name in labels], ids, facts)


def refuse_duplicates(names: list[str]) -> None:
    """Two columns of one name cannot be told apart."""
    repeated = [name for name, times in Counter(names).items() if times > 1]
    if repeated:
        raise InputError(
            f"Duplicate column names: {quoted(repeated)}. Give each its own name, in one row."
        )


def is_numeric(column: pd.Series) -> bool:
    """Whether the column's type is one of real numbers."""
    return column.dtype.kind in "biuf"


def is_text(column: pd.Series) -> bool:
    """Whether the column holds words or dates. Numbers among a few words are faulty results."""
    if is_numeric(column):
        return False
    cells = column.dropna().head(SAMPLE)
    if cells.dtype.kind in "Mm" or cells.empty:
        return not cells.empty
    text = as_text(cells)
    wordy = text[~text.str.fullmatch(_FIGURE)]
    return len(wordy) == len(text) or wordy.nunique() > len(text) / 2


def is_mostly_numbers(column: pd.Series) -> bool:
    """Whether most cells are numbers, though they may be kept as text."""
    numbers = as_numbers(column.dropna().head(SAMPLE).to_frame())
    return bool(2 * numbers.count().sum() > len(numbers))


def is_worded(column: pd.Series) -> bool:
    """Whether most cells are outcomes such as pass and fail. Any other is then a faulty cell."""
    return not is_numeric(column) and outcomes(column.dropna().head(SAMPLE)).notna().mean() > 0.5


def is_patterned(column: pd.Series) -> bool:
    """Whether a few values recur in equal blocks, or in turns, as a design lays them out."""
    codes, values = column.factorize(use_na_sentinel=False)
    block = int((codes > 0).argmax()) or len(codes)
    pattern = np.resize(np.repeat(np.arange(len(values)), block), len(codes))
    cycles, part = divmod(len(codes), block * len(values))
    is_enough = len(codes) >= 2 * len(values) and (not part or (cycles > 0 and len(codes) >= 8))
    return is_enough and bool((codes == pattern).all())


def is_crossed(frame: pd.DataFrame, name: str, others: list[str]) -> bool:
    """Whether the column takes the same few values, once each, under each value of the others."""
    column = frame[name]
    if not others or not column.head(10 * SAMPLE).nunique() > 1 or column.hasnans:
        return False
    count, places = column.nunique(), frame.groupby(others, dropna=False).ngroups
    is_grid = count <= len(frame) / 2 and 0.75 * places * count < len(frame) <= places * count
    return is_grid and not frame.duplicated([*others, name]).any()


def decoded(values: pd.DataFrame, choices: Choices, metric: str | None) -> Results:
    """The values, with 1 and 0 for outcomes in words, and what those say of the direction."""
    worded = [name for name in values if choices.truth is None and is_worded(values[name])]
    if not worded:
        return Results(values, metric=metric)
    columns, seen = dict(values.items()), dict[str, float]()
    for name in worded:
        numbers = outcomes(values[name])
        columns[name] = numbers.astype(object).where(numbers.notna(), values[name]).infer_objects()
        cells = (str(cell).strip().lower() for cell in values[name].unique())
        seen |= {word: OUTCOMES[word] for word in cells if word in OUTCOMES}
    note(f"Read {', '.join(f'{word!r} as {number:g}' for word, number in seen.items())}.")
    if {"yes", "no", "y", "n"}.isdisjoint(seen):
        return Results(pd.DataFrame(columns), metric=metric, higher_is_better=True)
    return Results(pd.DataFrame(columns), metric=metric or "yes or no")


def _is_label(frame: pd.DataFrame, name: str, truth: pd.Series | None, choices: Choices) -> bool:
    column = frame[name]
    if name in choices.labels:
        return True
    has_words = truth is not None and (is_text(column) or not is_mostly_numbers(truth))
    if has_words and role_of(name) != "id" and not is_unnamed(name):
        return not _could_predict(column, truth, choices)
    if _fits_its_header(frame, name):
        return True
    if choices.truth is None and is_worded(column):
        return False
    is_first = name == frame.columns[0] and not is_numeric(column)
    return is_text(column) or (is_first and column.is_unique and not is_mostly_numbers(column))


def _fits_its_header(frame: pd.DataFrame, name: str) -> bool:
    """Whether a layout's header, such as id or fold, stands over labels that number the rows."""
    role, is_index = role_of(name), _is_saved_index(frame, name)
    if role in (None, "model", "metric") and not is_index:
        return False
    column = frame[name].dropna()
    is_placed = name == frame.columns[0] or words(name)[-1:] == ("id",)
    is_id = is_index or (role in ("id", "dataset") and is_placed)
    if not is_numeric(column):
        if not is_mostly_numbers(column):
            return not is_worded(column) and (is_id or not column.empty)
        if is_id:  # codes, such as 007 or 1.10
            return True
        column = as_numbers(column.to_frame())[name]
    cells = column.to_numpy(dtype=float)
    if not len(cells) or not np.isfinite(cells).all() or (cells % 1).any():
        return False
    if is_index or words(name) == ("id",) or (is_id and column.is_unique):
        return True
    # Whole numbers are labels if they are laid out as labels are, or are unlike the results.
    others = [other for other in frame.columns[:_MOST_COMPARED] if role_of(other) is None]
    results = (
        frame.head(SAMPLE)[others].select_dtypes(["number", "bool"], "timedelta").astype(float)
    )
    are_fractions = bool((results % 1 > 0).any(axis=None))
    if cells.min() >= 0 and cells.max() <= 1:  # zero-one results fall into a pattern too easily
        return are_fractions or (column.nunique() > 1 and (len(cells) == 2 or is_patterned(column)))
    is_in_order = column.is_monotonic_increasing and (len(cells) > 5 or cells.min() <= 1)
    counts = column.value_counts()
    is_balanced = counts.nunique() == 1 and (
        counts.max() > 1 or (len(cells) > 5 and _is_counter(cells))
    )
    is_unlike = counts.max() > 1 and (are_fractions or not (results > 1).any(axis=None))
    return is_in_order or is_balanced or is_unlike


def _is_saved_index(frame: pd.DataFrame, name: str) -> bool:
    """Unnamed columns further right are more likely what a stray separator has left."""
    if not is_unnamed(name):
        return False
    before = frame.columns[: frame.columns.get_loc(name)]
    return name == "Unnamed: 0" or all(is_unnamed(n) or role_of(n) == "id" for n in before)


def _could_predict(column: pd.Series, truth: pd.Series, choices: Choices) -> bool:
    """Whether the column holds any of the true labels, in any case."""
    classes, cells = (
        set(as_text(x.drop_duplicates()).dropna().str.lower()) for x in (truth, column)
    )
    if not (classes and cells and classes.isdisjoint(cells)):
        return True
    is_recoded = len(cells) == len(classes) < len(truth) / 2
    if is_recoded and not (choices.predictors or role_of(str(column.name))):
        ask(
            f"Column {column.name!r} has as many labels as the truth, but none of the same. If it "
            "is a predictor, write its labels as the truth's are written.",
            ("it is no predictor", {"ignore": [column.name]}),
        )
    return False


def _is_counter(numbers: np.ndarray | pd.Index) -> bool:
    """Whether these are distinct whole numbers that are evenly spaced, once sorted."""
    steps = np.diff(np.sort(np.asarray(numbers, dtype=float)))
    return not len(steps) or (steps[0] >= 1 and bool((steps == steps[0]).all()))


def _row_counter(frame: pd.DataFrame, names: list[str], choices: Choices) -> list[str]:
    """The one column that counts the rows, whatever it is called."""
    numbers = frame.head(_MANY)[names].select_dtypes("number", exclude="timedelta")
    top = np.sort(numbers.to_numpy(dtype=float, na_value=np.nan), axis=0)
    distinct = (top == np.floor(top)).all(axis=0) & (top[1:] > top[:-1]).all(axis=0)
    found = [name for name in numbers.columns[distinct] if _is_counter(frame[name].to_numpy())]
    if len(found) != 1 or len(names) < 2 or len(frame) < 3:
        return []
    others = as_numbers(frame.head(SAMPLE)[names].drop(columns=found)).to_numpy()
    is_unlike = bool((np.nan_to_num(others, posinf=0, neginf=0) % 1).any() or (others <= 1).all())
    if len(frame) >= _MANY:
        return found if len(names) > 2 or is_unlike else []
    # In a short table, results may run 1, 2, 3 by accident.
    column = frame[found[0]]
    if found[0] != frame.columns[0] or column.iloc[:3].tolist() not in ([0, 1, 2], [1, 2, 3]):
        return []
    if is_unlike and len(frame) > 3:
        return found
    if len(names) < 3 or choices.predictors or not (is_unlike or len(frame) > 3):
        return []
    ask(
        f"Does column {found[0]!r} count the rows, or hold results?",
        ("it counts the rows", {"ignore": found}),
        ("it holds results", choices.comparing(names)),
    )
    return found
