"""Several results of a predictor on one example: its training runs, or repeated samples.

Until they are averaged here, results have a row for each example and run, and the fact "run".
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import Reading, ask, is_refusing, note, option
from ab_pymc.tables import limits
from ab_pymc.tables.choices import Choices
from ab_pymc.tables.labels import as_text
from ab_pymc.tables.names import is_unnamed, role_of
from ab_pymc.tables.results import Results, as_numbers, not_a_number, one_per_example
from ab_pymc.wording import counted, listed

# The level of the test that tells training runs from repeated samples. Runs that it misses give
# false winners, where a false alarm only widens the intervals, so it is above the usual 0.05.
LEVEL = 0.1


def numbered(labels: pd.Series, models: pd.Series | None = None) -> pd.Series:
    """Each model's runs as 0, 1, 2, ..., whatever its seeds. A baseline's may have no label."""
    owners = np.zeros(len(labels)) if models is None else np.asarray(models)
    if (lost := labels.isna() & labels.notna().groupby(owners).transform("any")).any():
        raise InputError(f"Row {lost.argmax() + 1} has no label of its run. Give it one.")
    codes = as_text(labels).factorize(use_na_sentinel=False)[0]
    ranks = pd.Series(codes, labels.index, name=labels.name).groupby(owners).rank(method="dense")
    return ranks.astype(int) - 1


def run_column(
    frame: pd.DataFrame, keys: list[str], others: list[str], model: str | None = None
) -> str | None:
    """Of the ``others``, a column that labels the repeats of the ``keys`` as seeds do.

    It parts them all, and no ``model`` has more labels than an example has repeats.
    """
    most = frame.groupby(keys, sort=False).size().max()
    models = np.zeros(len(frame)) if model is None else frame[model].to_numpy()
    for name in sorted(others, key=lambda name: role_of(name) != "run"):
        if name in keys or is_unnamed(name) or frame.duplicated([*keys, name]).any():
            continue
        labels = frame[name].groupby(models)
        is_whole = ((labels.count() == 0) | (labels.count() == labels.size())).all()
        if is_whole and labels.nunique().max() <= most:
            return name
    return None


def readings(column: str | None) -> list[Reading]:
    """What repeats may be, for a question. ``column`` labels them, if any does."""
    found: list[Reading] = [("they are repeated trials", {"repeats": "mean"})]
    return found + [("they are separate training runs", {"runs": column})] * (column is not None)


def by_position(runs: pd.Series) -> pd.Index:
    """For want of ids, each row's place within its run."""
    codes = numbered(runs)
    sizes = codes.value_counts(sort=False)
    if sizes.nunique() > 1:
        raise InputError(
            f"The runs differ in length, with {listed([f'{n:,}' for n in sizes])} rows, and no ids "
            "say which rows are the same example. Add a column of ids."
        )
    note("No ids name the examples, so the runs' rows are paired by their order within each run.")
    return pd.Index(codes.groupby(codes.to_numpy()).cumcount().to_numpy())


def of_rows(results: Results, choices: Choices) -> Results:
    """Number the runs of a wide table, whose ids repeat. Without labels, they count by order."""
    values, facts = results.values, results.facts
    examples = values.index.factorize()[0]
    order = pd.Series(examples, values.index).groupby(examples).cumcount()
    run = numbered(facts["run"]) if "run" in facts else order
    results = replace(results, facts=facts | {"run": run})
    if choices.runs is None and choices.repeats == "refuse":
        return results
    if choices.runs is None:  # a repeat that is empty leaves no mean
        values = averageable(values, choices)
        return replace(
            results, values=values.mask(values.isna().groupby(examples).transform("any"))
        )
    keys = examples * (run.max() + 1) + run.to_numpy()
    if not (is_repeated := pd.Index(keys).duplicated()).any():
        return results
    if choices.repeats == "refuse":
        ask(
            f"{results.place(int(is_repeated.argmax()))} repeats an example within its run. If "
            f"they are different examples, tell them apart with {option('id_column')}.",
            *readings(None),
        )
    note("Averaged the repeats within each run.")
    means = averageable(values, choices).groupby(keys).transform("mean", skipna=False)
    return replace(results, values=means).rows(~is_repeated)


def refuse_mean_prediction(choices: Choices) -> None:
    """Only losses and scores can be averaged."""
    if choices.truth is not None:
        raise InputError(
            "Repeated predictions cannot be averaged, since the loss of a mean is not the mean "
            "loss. Give the losses themselves, or one prediction an example, or name the column of "
            f"training runs with {option('runs')}."
        )


def averageable(values: pd.DataFrame, choices: Choices) -> pd.DataFrame:
    """The values as numbers."""
    refuse_mean_prediction(choices)
    numbers = as_numbers(values)
    for row, column in np.argwhere((numbers.isna() & values.notna()).to_numpy())[:1]:
        place = f"Row {row + 1}, column {values.columns[column]!r}"
        raise InputError(f"{place} {not_a_number(values.iat[row, column])}")
    return numbers


def note_groups(ids: pd.Index) -> None:
    """Say what becomes of repeats that are not averaged."""
    note(f"Rows that share an id are no new examples, so they form {ids.nunique():,} groups.")


def averaged(results: Results, choices: Choices) -> Results:
    """A row an example. The runs are kept if they were named, or if their means differ."""
    if "run" not in results.facts:
        return results
    values, facts = results.values, dict(results.facts)
    runs = facts.pop("run").to_numpy()
    rows, examples = values.index.factorize()
    examples = examples.set_names(values.index.names)
    are_runs = choices.runs is not None or (chance := p_value(values, rows, runs)) < LEVEL
    if choices.runs is None and choices.repeats == "refuse" and not is_refusing():
        if not are_runs:  # a wide table's repeats, which are groups unless they prove to be runs
            note_groups(values.index)
            return replace(results, facts=facts)
        del facts["group"]
    means = values.groupby(rows).mean().set_axis(examples)
    facts = {fact: one_per_example(x, fact).reindex(examples) for fact, x in facts.items()}
    results = replace(results, values=means, facts=facts)
    if choices.runs is None:
        before, after = values.count().sum(), means.count().sum()
        note(f"Averaged repeats: {before:,} results became {after:,}.")
        if not are_runs:
            return results
        note(
            f"The repeats' means differ beyond chance (p = {chance:.2g}, at the level {LEVEL:g}), "
            "so they are taken for training runs."
        )
    elif len(examples) == len(values) and runs.any() and (values.count() == len(values)).any():
        raise InputError(
            "No two runs have an example in common. Give each run's results on the same examples "
            f"under the same ids, or leave out {option('runs')}."
        )
    return _with_runs(
        results, values.to_numpy(dtype=float), rows, runs, are_named=choices.runs is not None
    )


def p_value(values: pd.DataFrame, rows: np.ndarray, runs: np.ndarray) -> float:
    """The chance of runs' means so far apart, if each example's repeats came in random order.

    The statistic is Cochran's Q, in the form that takes any numbers, summed over the predictors.
    """
    from scipy.special import chdtrc  # here, so that reading a file does not wait for it

    residuals = values - values.groupby(rows).transform("mean")
    variances = (residuals**2).groupby(rows).transform("mean").where(residuals.notna())
    totals, spreads = residuals.groupby(runs).sum(), variances.groupby(runs).sum()
    # The spread of equal repeats is rounding error.
    scores = totals**2 / spreads.where(spreads > 1e-24 * (values**2).sum())
    freedom = (scores.count() - 1).clip(lower=0)
    if not freedom.any():
        return 1.0
    return float(chdtrc(freedom.sum(), (scores.mean() * freedom).sum()))


def _with_runs(
    results: Results, cells: Floats, rows: np.ndarray, runs: np.ndarray, *, are_named: bool
) -> Results:
    (examples, predictors), most = results.values.shape, int(runs.max()) + 1
    limits.check_shape(examples * most, predictors)
    grid = np.full((examples, predictors, most), np.nan)
    grid[rows, :, runs] = cells
    has_run = ~np.isnan(grid).all(axis=0)
    counts = has_run.sum(axis=1)
    if counts.max() < 2:
        note("Each predictor has a single run, so how much runs vary is not known.")
        return results
    if not are_named:  # repeats may differ in number, and their mean stays as it is
        means = results.values.to_numpy()[:, :, None]
        grid = np.where(np.isnan(grid) & has_run, means, grid)
    # A mean over some of the runs would pass their differences off as the example's.
    gaps = (np.isnan(grid) & has_run).any(axis=2)
    if (gaps & results.values.notna().to_numpy()).any():
        note("A predictor's result on an example is missing if any of its runs lacks it.")
    each = [f"{name!r} has {count}" for name, count in zip(results.values, counts, strict=True)]
    told = f"Each predictor has {counted(counts[0], 'training run')}"
    note(f"{told}." if np.ptp(counts) == 0 else f"Of the training runs, {listed(each, 6)}.")
    own = {name: grid[:, at, has_run[at]] for at, name in enumerate(results.values)}
    return replace(results, values=results.values.mask(gaps), runs=own)
