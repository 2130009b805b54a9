"""Which columns hold results, and which hold ids and other labels.

A name alone never settles what a column of numbers is. Its figures agree, or there is a warning.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.messages import option
from ab_pymc.tables import vocabulary
from ab_pymc.tables.choices import Choices, among, find
from ab_pymc.tables.results import Results, as_numbers, as_text
from ab_pymc.tables.summaries import sums_up
from ab_pymc.wording import quoted

type Reasons = dict[str, str]  # by column

_SCALE = "values on another scale"
_MANY = 10  # from so many rows on, a pattern in a column is no accident
_SAMPLE = 1000
# A figure with a unit or a margin, as "0.5 s", or "#DIV/0!", is a faulty result, not a label.
_FIGURE = (
    r"(?i)\W?-?(\d+\.?\d*(e[-+]?\d+)?|\d*[.,]\d+\b[^.]*|[\d.,]+%? ?(±|\+/?-|[(\[] ?±?[\d.]).*"
    r"|true|false|#[a-z/0]+[!?])"
)


@dataclass(frozen=True)
class Roles:
    """The names of a frame's columns, by what they hold.

    Among the labels, ``worded`` hold outcomes such as pass and fail, and ``aside`` hold numbers
    that only their name speaks against.
    """

    values: list[str]
    labels: list[str]
    worded: list[str]
    aside: list[str]
    facts: dict[str, str]
    ids: list[str]
    ignored: list[str]


def refuse_duplicates(names: list[str]) -> None:
    """Two columns of one name cannot be told apart."""
    repeated = [name for name, times in Counter(names).items() if times > 1]
    if repeated:
        raise InputError(f"Duplicate column names: {quoted(repeated)}. Give each its own name.")


def is_numeric(column: pd.Series) -> bool:
    """Whether the column's type is one of real numbers."""
    return column.dtype.kind in "biuf"


def is_text(column: pd.Series) -> bool:
    """Whether the column holds something, but nothing like a number."""
    if is_numeric(column):
        return False
    cells = column.dropna().head(_SAMPLE)
    figures = cells.dtype.kind not in "Mm" and as_text(cells).str.fullmatch(_FIGURE).any()
    return len(cells) > 0 and not figures


def is_patterned(column: pd.Series) -> bool:
    """Whether a few values recur in equal blocks, or in turns, as a design lays them out."""
    codes, values = column.factorize(use_na_sentinel=False)
    block = int((codes > 0).argmax()) or len(codes)
    pattern = np.resize(np.repeat(np.arange(len(values)), block), len(codes))
    complete = len(codes) >= 2 * len(values) and len(codes) % (block * len(values)) == 0
    return complete and bool((codes == pattern).all())


def numbers_rows(column: pd.Series) -> bool:
    """Whether whole numbers are laid out as labels are: in order, or each equally often."""
    cells = column.dropna()
    if not is_numeric(cells) or cells.empty or (cells.astype(float) % 1 != 0).any():
        return False
    cells, counts = cells.astype(float), cells.value_counts()
    if cells.max() <= 1:  # zero-one results fall into a pattern too easily
        return len(counts) > 1 and (cells.is_unique or is_patterned(cells))
    balanced = counts.nunique() == 1 and (counts.max() > 1 or _is_counter(cells))
    accident = len(cells) < 6 and cells.min() > 1 and cells.is_unique
    return (balanced or cells.is_monotonic_increasing) and not accident


def scopes_among(names: Iterable[str], roles: Roles) -> list[str]:
    """The columns in each of whose parts the examples' ids may start again."""
    given = [roles.facts[fact] for fact in ("stratum", "part") if fact in roles.facts]
    named = (name for name in names if vocabulary.noun(name) in vocabulary.SCOPES)
    return list(dict.fromkeys([*named, *given]))


def assign_roles(frame: pd.DataFrame, choices: Choices) -> Roles:
    """Follow the choices, and judge the other columns by name and content."""
    names = list(frame.columns)
    ids = list(dict.fromkeys(find(name, names) for name in choices.id_column))
    given = {**choices.labelling, "truth": choices.truth}
    facts = {fact: find(name, names) for fact, name in given.items() if name is not None}
    ignored = among(choices.ignore, names)
    spoken_for = {*ids, *facts.values(), *ignored}
    classes = frame[facts["truth"]] if "truth" in facts else None
    kinds = {
        name: "label" if name in choices.labels else _kind(frame, name, classes)
        for name in names
        if name not in spoken_for
    }
    numbers = [name for name, kind in kinds.items() if kind == "value" and is_numeric(frame[name])]
    unnamed = not ids and not any(kinds[n] == "label" and frame[n].is_unique for n in kinds)
    kinds |= _numberings(frame[numbers], unnamed)
    kinds |= dict.fromkeys(set(among(choices.predictors, names)) - spoken_for, "value")
    of = {kind: [n for n in kinds if kinds[n] == kind] for kind in ("value", "word", "aside")}
    labels = [name for name, kind in kinds.items() if kind != "value"]
    return Roles(of["value"], labels, of["word"], of["aside"], facts, ids, ignored)


def predictor_columns(frame: pd.DataFrame, roles: Roles, choices: Choices) -> Results:
    """The columns of a wide table that are compared, with a warning for each guess among them."""
    names, details = roles.values, list(filter(vocabulary.is_detail, roles.aside))
    if choices.predictors:
        named = among(choices.predictors, names)
        names = [name for name in names if name in named or len(named) < len(choices.predictors)]
        return decoded(frame[names], choices, _shared_measure(names))
    if choices.metric is not None:
        names = _with_metric([*names, *roles.worded, *details], choices.metric)
    elif len(names) < 2:
        spare = details if len(details) > 1 and not any(map(vocabulary.is_measure, names)) else []
        names = [name for name in frame if name in names or name in (roles.worded or spare)]
    rows = frame.iloc[:: len(frame) // _SAMPLE + 1]
    # A column such as "sample" or "user" that looks like the results is more likely one of them.
    weak = [name for name in roles.aside if vocabulary.plain(name) in vocabulary.EXAMPLES]
    weak = [name for name in weak if name != frame.columns[0] and choices.metric is None]
    weak = [name for name in weak if name not in _unlike(as_numbers(rows[[*names, name]]))[0]]
    names = sorted([*names, *weak], key=frame.columns.get_loc)
    _refuse_doubtful(frame, names, roles, choices)
    cells = as_numbers(decoded(rows[names], choices, None).values)
    totals = [name for name in names if vocabulary.plain(name) in vocabulary.STATISTICS]
    for name in totals:
        rests = cells.drop(columns=totals, errors="ignore"), cells.drop(columns=name)
        if any(sums_up(cells[name], rest, named=True) for rest in rests):
            cells = rests[1]
    cells, out, odd, apart = _sift(cells, named=choices.metric is not None)
    odd |= dict.fromkeys(weak, "it is named like an id")
    for name in () if choices.metric else (*roles.aside, *roles.worded):
        if name not in names and vocabulary.plain(name) in vocabulary.WEIGHTS:
            out[name] = "every row counts once, whatever its weight"
        elif name not in names and not _is_set_apart(rows[name], cells):
            out[name] = "that it is no predictor is only a guess"

    def doubt(found: list[str], what: str, why: str) -> str:
        return (
            f"{quoted(found)} {'were' if found[1:] else 'was'} {what}: {why}. Leave a column out "
            f"with {option('ignore')}, or name all to compare with {choices.option('predictors')}."
        )

    for what, reasons in [("ignored", out), ("compared, but may not belong", odd)]:
        for why in dict.fromkeys(reasons.values()) if cells.shape[1] > 1 else ():
            choices.warn(doubt([name for name in reasons if reasons[name] == why], what, why))
    ranked = cells.mean().dropna().sort_values().index
    stakes = tuple(
        (higher, doubt([name], "ranked first", "its values are unlike the rest's") + choices.hint)
        for higher, name in zip((False, True), [*ranked[:1], *ranked[-1:]], strict=False)
        if name in apart and name not in odd
    )
    metric = _shared_measure(list(cells))
    return replace(decoded(frame[list(cells)], choices, metric), stakes=stakes)


def _sift(cells: pd.DataFrame, *, named: bool) -> tuple[pd.DataFrame, Reasons, Reasons, list[str]]:
    """The columns that stay, those that go, those in doubt, and those only rather apart."""
    odd, apart = _unlike(cells)
    metric = _shared_measure([name for name in cells if name not in odd])
    out = {
        name: why
        for name, why in odd.items()
        if vocabulary.plain(name) in vocabulary.STATISTICS
        or (metric and not vocabulary.is_measure(name))
    }
    out |= {name: "a deviation, by name and size" for name in cells if _is_deviation(name, cells)}
    cells = cells.drop(columns=list(out))
    odd, apart = _unlike(cells) if out else (odd, apart)
    return cells, out, odd if named else odd | _misnamed(cells, metric), apart


def decoded(values: pd.DataFrame, choices: Choices, metric: str | None) -> Results:
    """The values, with 1 and 0 for outcomes in words, and what those say of the direction."""
    worded = [name for name in values if choices.truth is None and _is_worded(values[name])]
    if not worded:
        return Results(values, metric=metric)
    words = values[worded].apply(_folded)
    numbers = words.apply(lambda column: column.map(vocabulary.OUTCOMES))
    cells = numbers.astype(object).where(numbers.notna(), values[worded]).infer_objects()
    seen = [word for word in pd.unique(words.to_numpy().ravel()) if word in vocabulary.OUTCOMES]
    note = f"Read {', '.join(f'{word!r} as {vocabulary.OUTCOMES[word]:g}' for word in seen)}."
    values = pd.DataFrame(dict(values.items()) | dict(cells.items()))
    if {"yes", "no", "y", "n"}.isdisjoint(seen):
        return Results(values, notes=(note,), metric=metric, higher_is_better=True)
    return Results(values, notes=(note,), metric=metric or "yes or no")


def _folded(column: pd.Series) -> pd.Series:
    return as_text(column).str.strip().str.lower()


def _is_worded(column: pd.Series) -> bool:
    """Whether most cells are outcomes. Any other is then a faulty cell, and is named later."""
    if is_numeric(column):
        return False
    return _folded(column.dropna().head(_SAMPLE)).isin(list(vocabulary.OUTCOMES)).mean() > 0.5


def _kind(frame: pd.DataFrame, name: str, classes: pd.Series | None) -> str:
    column, plain, first = frame[name], vocabulary.plain(name), name == frame.columns[0]
    keyed = plain in vocabulary.SCOPES | vocabulary.REPEATS
    named = vocabulary.may_be_id(name) or _is_saved_index(frame, name)
    if not is_numeric(column):
        if classes is not None and (not is_numeric(classes) or classes.isna().all()):
            known = set(_folded(classes.drop_duplicates()).dropna())
            cells = set(_folded(column.drop_duplicates()).dropna())
            stranger = cells and known and known.isdisjoint(cells)
            return "label" if named or stranger or vocabulary.is_detail(name) else "value"
        if classes is None and _is_worded(column):
            return "word"
        text = column.dropna().head(_SAMPLE)
        numbers = as_numbers(text.to_frame())[name]
        if numbers.isna().mean() > 0.5:
            labelled = named or keyed or vocabulary.is_detail(name) or (first and text.is_unique)
            return "label" if labelled or is_text(column) else "value"
        column = numbers
    fixed = plain in vocabulary.STATISTICS and column.nunique() == 1 and column.max() not in (0, 1)
    if vocabulary.is_detail(name) or fixed:
        return "aside"
    if not (named or keyed or (first and plain in ("i", "n", "line"))):
        return "value"
    cells = column.dropna().astype(float)
    whole = len(cells) > 0 and (cells % 1 == 0).all()
    if vocabulary.is_id(name):
        sure = first or cells.nunique() < 2 or "id" in plain.split()
        return "label" if sure or numbers_rows(cells) else "aside"
    if not whole or (frame.shape[1] == 2 and not keyed and not cells.is_monotonic_increasing):
        return "value"
    if not keyed and cells.max() <= 1 and not cells.is_unique and not vocabulary.is_unnamed(name):
        return "value"
    if numbers_rows(cells) or vocabulary.is_unnamed(name) or cells.nunique() < 2:
        return "label"
    return "aside" if keyed or named else "value"


def _is_saved_index(frame: pd.DataFrame, name: str) -> bool:
    """Unnamed columns further right are more likely what a stray separator has left."""
    if not vocabulary.is_unnamed(name):
        return False
    before = frame.columns[: frame.columns.get_loc(name)]
    leading = all(vocabulary.is_unnamed(other) or vocabulary.is_id(other) for other in before)
    return leading or name == "Unnamed: 0"


def _is_counter(column: pd.Series) -> bool:
    """Whether the column holds distinct whole numbers that are evenly spaced, once sorted."""
    steps = np.diff(np.sort(column.to_numpy(dtype=float, na_value=np.nan)))
    return len(steps) > 0 and steps[0] >= 1 and bool((steps == steps[0]).all())


def _distinct_whole(numbers: pd.DataFrame) -> list[str]:
    top = np.sort(numbers.head(_MANY).to_numpy(dtype=float, na_value=np.nan), axis=0)
    likely = (top == np.floor(top)).all(axis=0) & (top[1:] > top[:-1]).all(axis=0)
    return [name for name in numbers.columns[likely] if numbers[name].is_unique]


def _numberings(numbers: pd.DataFrame, unnamed: bool) -> dict[str, str]:
    """The columns that number the rows, whatever they are called. ``unnamed`` rows need one."""
    found, kind = _distinct_whole(numbers), "label"
    if len(numbers) < _MANY:
        counts_up = found and numbers.iloc[:4, 0].tolist() in ([0, 1, 2, 3], [1, 2, 3, 4])
        found = [name for name in found if counts_up and name == numbers.columns[0]]
    counters = [name for name in found if _is_counter(numbers[name])]
    if unnamed and not counters:  # ids with gaps, or else the results by which the rows are sorted
        counters, kind = [n for n in found if numbers[n].is_monotonic_increasing], "aside"
    if not 0 < len(counters) < numbers.shape[1]:
        return {}
    others = numbers.drop(columns=counters).head(_SAMPLE).astype(float).stack().abs()
    top, plain = numbers[counters].max(), len(numbers) >= _MANY and numbers.shape[1] > 2
    lone = len(counters) == 1 and kind == "label"
    lone = lone and (plain or top.max() < others.median() or (others % 1 > 0).mean() > 0.5)
    return dict.fromkeys(counters if lone else top.index[top > 2 * others.max()], kind)


def _unlike(cells: pd.DataFrame) -> tuple[Reasons, list[str]]:
    """The columns of another kind than the rest, with the reason; and those only rather apart."""
    cells = cells.where(np.isfinite(cells)).dropna(axis=1, how="all")
    (rows, count), known, distinct = cells.shape, cells.count(), cells.nunique()
    if rows < (3 if count > 2 else 8) or count < 2:
        return {}, []
    bits, outside = cells.isin([0, 1]).sum() / known, ((cells < 0) | (cells > 1)).sum() / known
    fractions, varies = (cells % 1 > 0).sum() / known, distinct > 1

    def many(columns: pd.Series) -> bool:
        return columns.sum() >= max(min(2, count - 1), count / 3)

    tests, rich = {}, distinct >= min(30, max(6, rows / 2))
    if rows > 3 and many((bits == 1) & (varies | (count > 2))):
        tests["the rest are zeros and ones"] = (outside > 0.1) | (bits < 0.25)
    elif rows > 3 and many(bits < 0.25):
        tests["the rest are not zeros and ones"] = (bits == 1) & varies
    if many(fractions > 0.75) and count > 2:
        tests["whole numbers beside fractions"] = (fractions == 0) & varies
    if count > 2:
        few = (distinct <= min(12, rows / 3)) & varies & (bits < 1)
        designed = [name for name in cells.columns[few] if is_patterned(cells[name])]
        rare = many(rich) & (3 * distinct <= distinct[rich].median())
        setting = few & (rare | cells.columns.isin(designed if len(designed) < count - 1 else []))
        tests["a few repeated values, as of a setting"] = setting
    apart = list(cells.columns[~varies & (bits < 1 if many(bits == 1) else many(rich))])
    sizes = cells.abs().mean()
    sizes = sizes[sizes > 0].sort_values()
    if len(sizes) > 2 and not (bits == 1).all():
        gaps = sizes.to_numpy()[1:] / sizes.to_numpy()[:-1]
        low, high = sizes.index[: gaps.argmax() + 1], sizes.index[gaps.argmax() + 1 :]
        if (cells[high].abs().min(axis=1) <= cells[low].abs().max(axis=1)).mean() <= 0.1:
            fewer = low if len(low) < len(high) else high
            tests[_SCALE] = cells.columns.isin(fewer) & (gaps.max() >= 10)
            beyond_one = (outside[low] == 0).all() and (outside[high] > 0.5).all()
            apart += list(fewer) if gaps.max() >= 4 or beyond_one else []
    odd = {name: why for why, test in reversed(tests.items()) for name in cells.columns[test]}
    return odd, apart


def _is_set_apart(column: pd.Series, values: pd.DataFrame) -> bool:
    """Whether the figures confirm that a column is none of the predictors."""
    if not is_numeric(column):
        return vocabulary.plain(str(column.name)) in vocabulary.TRUTHS
    constant = column.nunique() < 2 and not column.isin([0, 1]).any()
    odd, _ = _unlike(values.iloc[:, :50].join(column.astype(float)))
    return constant or odd.get(str(column.name), _SCALE) != _SCALE  # a winner may be far ahead


def _is_deviation(name: str, cells: pd.DataFrame) -> bool:
    """Whether the column is named like the deviation of another, or of all, and could be one."""
    words = vocabulary.words(name)
    if vocabulary.DEVIATIONS.isdisjoint(words) and "±" not in name:
        return False
    stem = set(words) - vocabulary.DEVIATIONS - {"dev", "95"}
    stems = {other: set(vocabulary.words(other)) - {"mean", "avg"} for other in cells}
    means = [o for o in cells if o != name and (stems[o] == stem or not stem)]
    small = cells[name].mean() < 0.6 * cells[means].abs().mean().max()
    return bool(small and cells[name].min() >= 0 and not cells[name].isin([0, 1]).all())


def _shared_measure(names: list[str]) -> str | None:
    """What names such as a_correct and b_correct say was measured."""
    named = [name for name in names if vocabulary.is_score(name) or vocabulary.is_loss(name)]
    if len(named) < max(2, len(names) / 2):
        return None
    words = [set(vocabulary.words(name)) for name in named]
    shared = " ".join(w for w in vocabulary.words(named[0]) if all(w in each for each in words))
    return shared if vocabulary.is_measure(shared) else " or ".join(named[:2])


def _misnamed(cells: pd.DataFrame, metric: str | None) -> Reasons:
    """The columns that seem to be something else than one more predictor's measure, and why."""
    kinds = {name: vocabulary.measures_in(name) for name in cells}
    bare = [name for name in cells if kinds[name] and vocabulary.is_bare_measure(name)]
    if len(set(kinds.values())) > 1 and (bare or all(kinds.values())):
        return dict.fromkeys(bare or kinds, "the names are those of different metrics")
    odd = {n: f"the rest are named {metric!r}" for n in cells if not vocabulary.is_score(n)}
    odd = odd if vocabulary.is_score(metric or "") else {}
    stems = {vocabulary.words(name): name for name in cells}
    for name in cells if cells.shape[1] > 2 else ():
        parent = stems.get(vocabulary.words(name)[:-1])
        if parent is not None and cells[name].between(0, cells[parent] / 2, "left").mean() > 0.8:
            odd[name] = "far smaller than a column of like name, as a deviation is"
        called = vocabulary.plain(name) in vocabulary.TOTALS
        if called or name == cells.columns[-1]:
            own, rest = cells[name], cells.drop(columns=name)
            amid = called and own.between(rest.min(axis=1), rest.max(axis=1)).all()
            if amid or sums_up(own, rest, named=False):
                odd[name] = "it may sum them up"
    return odd


def _with_metric(names: list[str], metric: str) -> list[str]:
    """Of columns such as a_acc, a_loss, b_acc and b_loss, those of one metric."""
    wanted = f" {vocabulary.plain(metric)} "
    exact = [name for name in names if vocabulary.plain(name) == wanted.strip()]
    kept = exact or [name for name in names if wanted in f" {vocabulary.plain(name)} "]
    if not kept:
        raise InputError(f"No column is named after {metric!r}. There are {quoted(names, 12)}.")
    return kept


def _refuse_doubtful(frame: pd.DataFrame, names: list[str], roles: Roles, how: Choices) -> None:
    predicted = any("pred" in name.lower() for name in names)
    for name in names:
        plain = vocabulary.plain(name)
        truth = plain in vocabulary.TRUTHS or (plain == "y" and predicted)
        if truth and how.truth is None and not how.of_algorithms:
            raise InputError(
                f"Column {name!r} looks like the true values, not like a predictor's losses. If "
                f"the others are predictions, give {option('truth', name)} and {option('loss')}. "
                f"Otherwise give {option('ignore', name)}, or name all the predictors with "
                f"{option('predictors')}."
            )
        if vocabulary.is_unnamed(name):
            row = int(frame[name].notna().to_numpy().argmax())
            raise InputError(
                f"Row {row + 1} has a value in column {frame.columns.get_loc(name) + 1}, which has "
                "no name. Check that row for a stray separator, or name the column, or give "
                f"{option('ignore', name)}."
            )
    unlabelled = not (roles.ids or roles.labels or how.of_algorithms) and len(frame) >= _MANY
    numbers = frame[names].select_dtypes("number", exclude="timedelta") if unlabelled else frame[[]]
    for name in _distinct_whole(numbers)[:1]:
        if numbers[name].median() > 10 * numbers.drop(columns=name).abs().max().max():
            raise InputError(
                f"Column {name!r} holds distinct whole numbers far above the other columns, as ids "
                f"do. If it names the examples, give {option('id_column', name)}. If it is a "
                f"predictor, name all the predictors with {option('predictors')}."
            )
