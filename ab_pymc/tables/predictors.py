"""The predictors of a wide table: every column of results, unless one raises a question."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.messages import Reading, ask, note
from ab_pymc.tables import names as named
from ab_pymc.tables.choices import Choices, among, chosen
from ab_pymc.tables.columns import SAMPLE, Roles, decoded, is_patterned, is_worded
from ab_pymc.tables.direction import OpenQuestions
from ab_pymc.tables.names import suggests, words
from ab_pymc.tables.results import Results, as_numbers, outcomes
from ab_pymc.tables.totals import sums_up
from ab_pymc.wording import counted, listed, quoted

HIDDEN = "hidden columns"  # the key, in a frame's attrs, of those that its workbook hides
# Ratios of sizes. Columns this far from the rest are asked about if they lead; from the second on
# in any case, short of the third, which no unit explains but a fit that diverged does.
_APART, _FAR, _DIVERGED = 4, 10, 1e9
_PERCENT = (10, 500)  # ratios of means that suggest a factor of 100
_FEWEST_ROWS = 8  # to tell what the values are like
type _Odd = tuple[list[str], str, list[Reading]]  # columns, why, and what else they may be


def predictors_of(frame: pd.DataFrame, roles: Roles, choices: Choices) -> Results:
    """The columns that are compared. Whatever the user has named is taken without a question."""
    names, metric = roles.values, frame.columns.name
    if choices.metric is not None:
        names, metric = _with_metric(names, choices.metric), choices.metric
    if choices.predictors or choices.metric is not None:
        # A name that is not here may be in another file, or be a mistake that is named later.
        known = [n for n in choices.predictors if among([n], names) or "*" in n]
        if known and len(known) == len(choices.predictors):
            wanted = set(chosen(names, choices))
            names = [name for name in names if name in wanted]
        return decoded(frame[names], choices, metric)
    cells = frame.iloc[:: len(frame) // SAMPLE + 1][names]
    worded = [name for name in names if choices.truth is None and is_worded(cells[name])]
    cells = as_numbers(cells.assign(**{name: outcomes(cells[name]) for name in worded}))
    cells = cells.where(np.isfinite(cells))
    if choices.truth is None:  # among predictions, a mean of the others is an ensemble
        cells = _without_totals(cells)
    everything = choices.comparing(list(cells))
    # By figures twice, since a column may stand out only once another has gone.
    for find_odd in (_by_source, _by_name, _by_measure, _by_arithmetic, _by_figures, _by_figures):
        for odd, why, others in list(find_odd(cells, frame, choices)):
            if not (odd := [name for name in odd if name in cells]):
                continue
            is_one, rest = len(odd) == 1, cells.shape[1] - len(odd)
            ask(
                f"{'Is' if is_one else 'Are'} {quoted(odd, 8)} to be compared? {why}",
                *others,
                *[("no", {"ignore": odd})] * (rest > 1),
                ("yes", everything),
            )
            # Go on with the likeliest answer, to find the other questions.
            if others and "metric" in others[0][1]:
                cells = cells[_with_metric(list(cells), others[0][1]["metric"])]
            elif rest > 1:
                cells = cells.drop(columns=odd)
    results = decoded(frame[list(cells)], choices, metric)
    return replace(results, questions=() if choices.truth else _far_ahead(cells, everything))


def ask_about_percent(values: pd.DataFrame, choices: Choices) -> None:
    """Ask if some predictors' results lie within 0 and 1, and others' are 100 times those."""
    cells = as_numbers(values.iloc[:: len(values) // SAMPLE + 1])
    top, means = cells.max(), cells.mean()
    small, large = (top <= 1) & (means > 0), (top > 1) & (top <= 100)
    if choices.predictors or not (small.any() and large.any()) or cells.min().min() < 0:
        return
    if _PERCENT[0] < means[large].median() / means[small].median() < _PERCENT[1]:
        ask(
            f"Is {quoted(cells.columns[large])} in percent? It is far larger than "
            f"{quoted(cells.columns[small])}, which lies between 0 and 1. If so, put all the "
            "results in one unit, or write a % sign after each percentage.",
            ("no, they are in one unit", choices.comparing(list(cells))),
        )


def ask_about_sentinel(values: pd.DataFrame, choices: Choices) -> None:
    """Ask if one code, such as -1 or 999, is the only value outside 0 to 1."""
    cells = values.to_numpy(dtype=float)
    outside = (cells < 0) | (cells > 1)
    if choices.predictors or len(cells) < _FEWEST_ROWS or not outside.any():
        return
    code, rest = cells[outside][0], cells[~outside]
    if not ((cells[outside] == code).all() and re.fullmatch(r"-\d+|99+", f"{code:.15g}")):
        return
    # Wins and losses may be scored 1 and -1, and then every predictor has its share of -1.
    is_score = outside.mean(axis=0).min() > 0.1 and not (rest % 1 > 0).any()
    if (rest > 0).any() and not is_score:
        ask(
            f"Does {code:g} mark a missing result? It is in {counted(outside.sum(), 'cell')} of "
            f"{quoted(values.columns[outside.any(axis=0)])}, and every other value lies between 0 "
            "and 1. If it does, leave those cells empty, or write the score that they deserve.",
            ("no, it is a result", choices.comparing(list(values))),
        )


def likely_loss(truth: pd.Series, predictions: pd.DataFrame) -> str:
    """The loss to offer in a question, for these numbers."""
    if not ((truth % 1).any() or (predictions % 1).any(axis=None)):
        return "zero-one"
    are_chances = predictions.min().min() >= 0 and predictions.max().max() <= 1
    return "brier" if are_chances and not truth.nunique() > 2 else "squared"


def _with_metric(names: list[str], metric: str) -> list[str]:
    """Of columns such as a_acc, a_loss, b_acc and b_loss, those of one metric."""
    wanted = f" {' '.join(words(metric))} "
    having = {name: f" {' '.join(words(name))} " for name in names}
    kept = [name for name, text in having.items() if wanted in text]
    if not kept:
        raise InputError(f"No column is named after {metric!r}. There are {quoted(names, 12)}.")
    # With a_acc and a_acc_norm, "acc" means the first.
    ending = [name for name in kept if having[name].endswith(wanted)]
    return ending if len(ending) > 1 else kept


def _without_totals(cells: pd.DataFrame) -> pd.DataFrame:
    """Without a column that is headed like a total, and is one."""
    headed = [name for name in cells if suggests(name, {*named.TOTALS, "sum"})]
    for name in headed[:5]:
        rests = cells.drop(columns=name), cells.drop(columns=headed, errors="ignore")
        if any(sums_up(cells[name], rest, is_headed=True) for rest in rests):
            note(f"Left out the column {name!r}, which is the mean or the sum of the others.")
            cells = rests[0]
    return cells


def _by_source(cells: pd.DataFrame, frame: pd.DataFrame, choices: Choices) -> Iterator[_Odd]:
    yield list(frame.attrs.get(HIDDEN, ())), "The workbook hides it from view.", []
    for name in filter(named.is_unnamed, cells):
        row, place = frame[name].notna().argmax() + 1, frame.columns.get_loc(name) + 1
        why = f"Row {row} has a value in column {place}, which has no name."
        yield [name], f"{why} Check that row for a stray separator.", []


def _by_name(cells: pd.DataFrame, frame: pd.DataFrame, choices: Choices) -> Iterator[_Odd]:
    """A word that all the names share, as a_time and b_time do, is only what was measured."""
    shared = (
        set.intersection(*(set(words(name)) for name in cells)) if cells.shape[1] > 1 else set()
    )
    others: dict[str, list[str]] = {}
    for name in cells:
        if suggests(name, named.TRUTHS - shared) or (words(name) == ("y",) and cells.shape[1] > 2):
            yield [name], "The name suggests the true values.", _as_truth(name, cells, choices)
        elif suggests(name, named.COUNTS - shared) or words(name) == ("n",):
            yield [name], "The name suggests a count or a weight.", _as_counts(name, cells, choices)
        elif (kind := _other_kind(name, cells, shared)) is not None:
            others.setdefault(kind, []).append(name)
    for kind, names in others.items():
        for some in [names] if len(names) > 3 else [[name] for name in names]:
            yield some, f"The name suggests {kind}.", []


def _as_truth(name: str, cells: pd.DataFrame, choices: Choices) -> list[Reading]:
    options = {"truth": name, "loss": likely_loss(cells[name], cells)}
    is_open = not choices.of_algorithms and choices.truth is None
    return [("it is the truth that the others predict", options)] if is_open else []


def _as_counts(name: str, cells: pd.DataFrame, choices: Choices) -> list[Reading]:
    is_open = not choices.of_algorithms and choices.counts is None
    fits = is_open and (cells[name] % 1 == 0).all() and cells[name].min() >= 0
    fits = fits and (cells[name].nunique() == 1 or not is_patterned(cells[name]))
    return [("it says how many examples each row stands for", {"counts": name})] if fits else []


def _other_kind(name: str, cells: pd.DataFrame, shared: set[str]) -> str | None:
    column = cells[name]
    if not (named.DEVIATIONS - shared).isdisjoint(words(name)[-1:]) or "±" in name:
        return "a deviation"
    if suggests(name, named.DETAILS - shared):
        return "a fact about the examples"
    if named.role_of(name) not in (None, "model"):
        return "a label, though the figures are not laid out as labels are"
    if suggests(name, named.STATISTICS - named.DEVIATIONS - shared) and cells.shape[1] > 2:
        rest = cells.drop(columns=name)
        if column.between(rest.min(axis=1), rest.max(axis=1)).all():
            return "a summary, and the figures lie among the others"
    return None


def _by_measure(cells: pd.DataFrame, frame: pd.DataFrame, choices: Choices) -> Iterator[_Odd]:
    """Columns such as a_bleu, a_chrf, b_bleu and b_chrf hold two measures of two predictors."""
    measures = {name: " ".join(w for w in words(name) if w in named.MEASURES) for name in cells}
    parts = [re.fullmatch(r"(.+?)[\W_]+([^\W\d_]+\d?)[)\]]?", name) for name in cells]
    grid = pd.DataFrame([part.groups() for part in parts if part], columns=["first", "last"])
    if len(grid) == cells.shape[1] == grid.nunique().prod() and grid.nunique().min() > 1:
        # Either part of the names may be the measure: one that we know, or one with its own level.
        gaps = {side: np.ptp(cells.mean().groupby(x.to_numpy()).mean()) for side, x in grid.items()}
        known = [side for side, x in grid.items() if any(map(named.is_like_a_measure, x))]
        side = known[-1] if known else max(gaps, key=gaps.__getitem__)
        if known or (gaps[side] > cells.std().median() and not cells.isin([0, 1]).all(axis=None)):
            measures = dict(zip(cells, grid[side], strict=True))
    times = pd.Series(measures, dtype=object).value_counts(sort=False).drop("", errors="ignore")
    several = [str(measure) for measure in times.index[times > 1]]
    if len(times) > 1:
        why = f"The names suggest different measures, {listed(list(times.index))}."
        yield (
            [name for name in cells if measures[name]],
            why if several else f"{why} If a column names the models, say which.",
            [(f"only {measure}", {"metric": measure}) for measure in several],
        )
    elif not several:
        yield (
            [n for n in cells if measures[n] and len(words(n)) == 1],
            "The name is that of a measure.",
            [],
        )


def _by_arithmetic(cells: pd.DataFrame, frame: pd.DataFrame, choices: Choices) -> Iterator[_Odd]:
    """If a is b + c, nothing says which was worked out from the others. It is usually the last."""
    if cells.shape[1] < 3 or choices.truth is not None:
        return
    first, *_, last = cells.columns
    for name in (last, first):
        if sums_up(cells[name], cells.drop(columns=name), is_headed=False):
            why = f"{name!r} is the mean, the sum or an extreme of the other columns."
            yield [last], why, []
            return


def _by_figures(cells: pd.DataFrame, frame: pd.DataFrame, choices: Choices) -> Iterator[_Odd]:
    """Columns of another kind than most of the others."""
    cells = cells.dropna(axis=1, how="all")
    (rows, count), known = cells.shape, cells.count()
    worded = [name for name in cells if is_worded(frame[name])]
    if choices.truth is not None or count < 2:
        return
    if len(worded) < count:
        yield worded, "The other columns hold numbers, and not words.", []
    if rows < (3 if count > 2 else _FEWEST_ROWS):
        return
    varies = cells.max() > cells.min()
    bits, fractions = cells.isin([0, 1]).sum() / known, (cells % 1 > 0).sum() / known
    outside = ((cells < 0) | (cells > 1)).sum() / known

    def are_usual(columns: pd.Series) -> bool:
        return bool(columns.sum() >= count / 2)

    tests = {}
    if are_usual((bits == 1) & (varies | (count > 2))):
        tests["The others hold only zeros and ones."] = (outside > 0.1) | (bits < 0.25)
    elif are_usual(bits < 0.25):
        tests["The others do not hold only zeros and ones."] = (bits == 1) & varies
    if count > 2 and are_usual(fractions > 0.75):
        whole = (fractions == 0) & (bits < 1) & varies & (cells.abs().max() < 1e9)
        tests["The others hold fractions, and not whole numbers."] = whole
    few = [n for n in cells.columns[varies & (bits < 1)] if cells[n].head(99).nunique() <= 12]
    designed = [name for name in few if rows >= 6 and is_patterned(frame[name])]
    if len(designed) < count - 1:
        tests["A few values recur in a pattern, as a setting's do."] = cells.columns.isin(designed)
    apart, ratio = _on_another_scale(cells)
    if _FAR <= ratio < _DIVERGED:
        why = "The others are on another scale. Use one unit, such as percent, for all."
        tests[why] = cells.columns.isin(apart)
    for why, odd in tests.items():
        names, others = list(cells.columns[odd]), []
        if len(names) == 1 and count > 2:
            others = (_as_truth if bits[names[0]] == 1 else _as_counts)(names[0], cells, choices)
        yield names, why, others


def _on_another_scale(cells: pd.DataFrame) -> tuple[list[str], float]:
    """The fewer columns on one side of the widest gap in size, and the ratio across that gap."""
    sizes = cells.abs().mean().dropna().sort_values()
    sizes = sizes[sizes > 0]
    if len(sizes) < 3 or len(cells) < 3 or cells.isin([0, 1]).all(axis=None):
        return [], 1.0
    ratios = sizes.to_numpy()[1:] / sizes.to_numpy()[:-1]
    low, high = sizes.index[: ratios.argmax() + 1], sizes.index[ratios.argmax() + 1 :]
    if (cells[high].abs().min(axis=1) <= cells[low].abs().max(axis=1)).mean() > 0.1:
        return [], 1.0
    return list(low if len(low) < len(high) else high), float(ratios.max())


def _far_ahead(cells: pd.DataFrame, everything: dict) -> OpenQuestions:
    """A column rather unlike the others is harmless behind them, but must not win unasked."""
    means, (apart, ratio) = cells.mean().dropna(), _on_another_scale(cells)
    questions = []
    for higher, name in ((False, means.idxmin()), (True, means.idxmax())) if len(means) > 2 else ():
        own = cells[name]
        if name in apart and ratio >= _APART:
            odd, how = apart, "is on another scale than the others"
        elif own.nunique() == 1 and own.max() not in (0, 1) and cells.nunique().median() > 5:
            odd, how = [name], "never varies"
        else:
            continue
        readings = (("no", {"ignore": odd}), ("yes", everything))
        questions.append((higher, f"Is {name!r} to be compared? It leads, but {how}.", readings))
    return tuple(questions)
