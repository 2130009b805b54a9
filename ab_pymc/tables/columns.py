"""Which columns hold results, and which hold ids and other labels."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.tables import vocabulary
from ab_pymc.tables.choices import Choices, among, find, option, quoted

_MANY = 10  # from so many rows on, a pattern in a column is no accident
_SAMPLE = 1000


@dataclass(frozen=True)
class Roles:
    """The names of a frame's columns, by what they hold."""

    values: list[str]
    labels: list[str]
    facts: dict[str, str]
    ids: list[str]
    ignored: list[str]


def refuse_duplicates(names: list[str]) -> None:
    """Two columns of one name cannot be told apart."""
    repeated = [name for name, times in Counter(names).items() if times > 1]
    if repeated:
        raise InputError(f"Duplicate column names: {quoted(repeated)}. Give each its own name.")


def assign_roles(frame: pd.DataFrame, choices: Choices) -> Roles:
    """Follow the choices, and judge the other columns by name and content."""
    names = list(frame.columns)
    ids = list(dict.fromkeys(find(name, names) for name in choices.id_column))
    given = {"group": choices.groups, "truth": choices.truth}
    facts = {fact: find(name, names) for fact, name in given.items() if name is not None}
    ignored = among(choices.ignore, names)
    spoken_for = {*ids, *facts.values(), *ignored}
    free = [name for name in names if name not in spoken_for]
    chosen = {*among(choices.predictors, names), choices.metric}
    classes = frame[facts["truth"]] if "truth" in facts else None
    values = [
        name
        for name in free
        if name in chosen or not (name in choices.labels or _is_label(frame, name, classes))
    ]
    if not ids and not choices.predictors:
        numbered = _numbered(frame, [name for name in values if name not in chosen])
        values = [name for name in values if name not in numbered]
    kept = set(values)
    return Roles(values, [name for name in free if name not in kept], facts, ids, ignored)


def is_numeric(column: pd.Series) -> bool:
    """Whether the column's type is one of real numbers."""
    return column.dtype.kind in "biuf"


def is_text(column: pd.Series) -> bool:
    """Whether the column holds something, but nothing like a number."""
    if is_numeric(column):
        return False
    cells = column.dropna().head(_SAMPLE)
    if cells.dtype.kind in "Mm":
        return True
    text = cells.astype(object).map(str).astype("str")
    # A figure with a unit or a margin, as "0.5 s", or "#DIV/0!", is a faulty result, not a label.
    figures = text.str.fullmatch(
        r"(?i)\W?-?(\d+\.?\d*(e[-+]?\d+)?|\d*[.,]\d+\b[^.]*|true|false|#[a-z/0]+[!?])"
    )
    return len(cells) > 0 and not figures.any()


def _is_label(frame: pd.DataFrame, name: str, classes: pd.Series | None) -> bool:
    column, plain = frame[name], vocabulary.plain(name)
    first = name == frame.columns[0]
    if vocabulary.is_id(name) or plain in vocabulary.DETAILS | vocabulary.WEIGHTS:
        return True
    if not is_numeric(column):
        if classes is not None and (not is_numeric(classes) or classes.isna().all()):
            return vocabulary.may_be_id(name) or not _shares_classes(column, classes)
        named = vocabulary.may_be_id(name) or _is_saved_index(frame, name)
        return named or is_text(column) or (first and _mostly_text(column))
    if plain in vocabulary.SCOPES | vocabulary.REPEATS:
        return _is_whole(column)
    if plain in ("i", "n", "line") and first:
        return _counts_up(column)
    if vocabulary.may_be_id(name) or _is_saved_index(frame, name):
        # A zero-one column, or one of only two, is a predictor that happens to bear such a name.
        spare = len(frame.columns) > 2 or _counts_up(column) or plain not in vocabulary.EXAMPLES
        return spare and _is_whole(column) and (column.max() > 1 or column.is_unique)
    return False


def _is_saved_index(frame: pd.DataFrame, name: str) -> bool:
    """Unnamed columns further right are more likely what a stray separator has left."""
    if not vocabulary.is_unnamed(name):
        return False
    before = frame.columns[: frame.columns.get_loc(name)]
    leading = all(vocabulary.is_unnamed(other) or vocabulary.is_id(other) for other in before)
    return leading or name == "Unnamed: 0"


def _shares_classes(column: pd.Series, classes: pd.Series) -> bool:
    known = {str(label).casefold() for label in classes.dropna().unique()}
    cells = column.dropna().unique()
    return len(cells) == 0 or not known or any(str(cell).casefold() in known for cell in cells)


def _mostly_text(column: pd.Series) -> bool:
    text = column.dropna().head(_SAMPLE).astype(object).map(str)
    return text.is_unique and pd.to_numeric(text, errors="coerce").isna().mean() > 0.5


def _is_whole(column: pd.Series) -> bool:
    cells = column.dropna().to_numpy(dtype=float)
    return len(cells) > 0 and bool((cells == np.floor(cells)).all())


def _counts_up(column: pd.Series) -> bool:
    cells = column.to_numpy(dtype=float, na_value=np.nan)
    return bool((cells[1:] == cells[:-1] + 1).all())


def _numbered(frame: pd.DataFrame, names: list[str]) -> set[str]:
    """The columns that number the rows, whatever they are called."""
    numeric = [name for name in names if is_numeric(frame[name])]
    if len(frame) < 4 or len(numeric) < 2:
        return set()
    top = np.sort(frame.head(_MANY)[numeric].to_numpy(dtype=float, na_value=np.nan), axis=0)
    likely = (top == np.floor(top)).all(axis=0) & (top[1:] > top[:-1]).all(axis=0)
    suspects = [
        name
        for name in np.array(numeric, dtype=object)[likely]
        if frame[name].is_unique and _is_whole(frame[name])
    ]
    if len(frame) < _MANY:
        suspects = [name for name in suspects if name == numeric[0]]
    counters = {name for name in suspects if _is_range(frame[name])}
    others = [name for name in numeric if name not in suspects]
    if len(frame) >= _MANY and len(counters) == 1 and len(numeric) > 2:
        return counters
    if not suspects or len(others) < (1 if len(frame) >= _MANY else 2):
        return set()
    scale = float(np.nanmax([0, *(_largest(frame[name]) for name in others)]))
    return {name for name in suspects if _is_out_of_scale_id(frame[name], scale)}


def _is_range(distinct: pd.Series) -> bool:
    return float(distinct.max()) - float(distinct.min()) == len(distinct) - 1


def _largest(column: pd.Series) -> float:
    return np.fmax.reduce(np.abs(column.to_numpy(dtype=float, na_value=np.nan)))


def _is_out_of_scale_id(column: pd.Series, scale: float) -> bool:
    """Judge distinct whole numbers beside other columns, none of which exceeds ``scale``."""
    if float(column.max()) <= 2 * scale:
        return False
    if _is_range(column) or (len(column) >= _MANY and column.is_monotonic_increasing):
        return True
    if column.median() > 10 * scale and (len(column) >= _MANY or scale == 1):
        name = str(column.name)
        raise InputError(
            f"Column {name!r} holds distinct whole numbers far above the other columns, as ids "
            f"do. If it names the examples, give {option('id_column', name)}. If it is a "
            f"predictor, name all the predictors with {option('predictors')}."
        )
    return False
