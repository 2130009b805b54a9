"""Signs in a table that the model's assumptions fail. The check cannot see any of these."""

from collections.abc import Mapping

import numpy as np

from ab_pymc.agnostic.models.pooled import PooledPosterior
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.run import Run
from ab_pymc.arguments import Floats
from ab_pymc.errors import ConvergenceWarning, DataWarning
from ab_pymc.inference.diagnostics import Diagnostics
from ab_pymc.messages import option, warn
from ab_pymc.render.blocks import number_texts
from ab_pymc.tables.choices import spelled_alike
from ab_pymc.wording import counted, listed

CONVERGENCE = "convergence"
FEW_DIFFERENCES = "few-differences"
DROPPED_PREDICTORS = "dropped-predictors"  # no gate passes beside it, whatever is accepted

FEW_EXAMPLES = 10
FEW_GROUPS = 5
_CLOSE_RIVALS = 7
_FAR = 1.5  # standard errors. The uniform prior moves an error rate of 0 by 1.4
_SURE = 4.0
_SPANS = (1, 8, 64)
_LEAST_INFLATION = 1.3
_LEAST_VARIANCE_KEPT = 0.75


def warnings_about(run: Run) -> dict[str, str]:
    """By name, a warning for each sign that the answer is too sure, or biased."""
    strata = [] if run.problem.stratum_codes is None else run.problem.stratum_names
    found = {
        "spelled-alike": " ".join(spelled_alike(strata, "strata")),
        FEW_DIFFERENCES: _few_differences(run),
        "heavy-prior": _heavy_prior(run),
        "row-order": _row_order(run),
        "few-groups": _few_groups(run.problem),
        "small-strata": _small_strata(run.problem),
    }
    return {name: text for name, text in found.items() if text}


def convergence_warning(diagnostics: Diagnostics | None) -> dict[str, str]:
    """What the chains say against themselves, if anything."""
    problems = () if diagnostics is None else diagnostics.problems
    return {CONVERGENCE: " ".join(problems)} if problems else {}


def about_the_data(warnings: Mapping[str, str]) -> dict[str, str]:
    """All but the warning on the chains."""
    return {name: text for name, text in warnings.items() if name != CONVERGENCE}


def warn_of(warnings: Mapping[str, str]) -> None:
    """Raise each of these."""
    for name, text in warnings.items():
        warn(name, text, ConvergenceWarning if name == CONVERGENCE else DataWarning)


def notes_about(run: Run) -> list[str]:
    """A sentence for each thing that another model would allow for."""
    problem, notes = run.problem, []
    if problem.model == "bootstrap" and problem.grouping is not None and problem.examples < 30:
        notes.append(
            f"Efron's bootstrap makes no allowance for having only {problem.examples} groups, so "
            "its intervals are too narrow. The Dirichlet model does."
        )
    if isinstance(run.posterior, PooledPosterior):
        means = run.posterior.means
        if apart := [run.names[j] for j in np.flatnonzero(means.own_scales[means.which])]:
            notes.append(f"Not pooled, for being far noisier than the others: {listed(apart)}.")
    elif (rivals := _close_rivals(run)) >= _CLOSE_RIVALS:
        remedy = f" {option('model', 'pooled')} allows for that." * (problem.metric is None)
        notes.append(
            f"{rivals:,} predictors are close behind the leader. In so close a field the leader is "
            f"often only the luckiest, and its Pr(best) is then too high.{remedy}"
        )
    return notes


def _close_rivals(run: Run) -> int:
    """How many beat the leader in one draw in 40, or more often."""
    regret = run.regret[0, :1000]
    return int(((regret < regret[:, [run.ranking[0]]]).mean(axis=0) > 0.025).sum())


def _few_differences(run: Run) -> str | None:
    problem = run.problem
    if problem.imaginary_examples:
        return None
    first, second = run.ranking[:2]
    differ = problem.table.values[:, first] != problem.table.values[:, second]
    codes = problem.group_codes
    count = int(differ.sum()) if codes is None else len(np.unique(codes[differ]))
    # Groups of many rows have the discount instead.
    is_discounted = codes is not None and problem.ess_ratio < 1 and differ.sum() >= 3 * FEW_EXAMPLES
    if count >= FEW_EXAMPLES or (is_discounted and count >= min(FEW_GROUPS, problem.examples)):
        return None
    advice = f"Add {problem.unit}s."
    if problem.metric is None and problem.model != "pooled":
        advice += (
            f" Or give the Dirichlet model {option('bounds')}, the lowest and highest possible "
            "value; where the losses lie far from the middle of those, also give "
            f"{option('prior_strength', 0.5)}, or the prior will pull them there."
        )
    return (
        f"The leaders, {problem.names[first]} and {problem.names[second]}, differ on "
        f"{counted(count, problem.unit)}, and no prior allows for outcomes not yet seen, so the "
        f"answer may be overconfident. {advice}"
    )


def _heavy_prior(run: Run) -> str | None:
    problem, share = run.problem, run.problem.prior_share
    if not share or problem.bounds is None:
        return None
    values, observed, (low, high) = problem.table.values, problem.observed, problem.bounds
    moved = observed + share * ((low + high) / 2 - observed)
    spread = np.array([column.std() for column in values.T])
    # A column at the bounds has the spread of its rate, which is not 0 though it has never erred.
    at_bounds = np.array([np.isin(column[:200], (low, high)).all() for column in values.T])
    spread = np.where(at_bounds, np.sqrt((moved - low) * (high - moved)), spread)
    examples = (problem.prior_strength or 1) * (1 - share) / share
    errors = np.abs(moved - observed) * np.sqrt(examples)
    worst = int(np.argmax(errors - _FAR * np.maximum(spread, np.median(spread))))
    if errors[worst] <= _FAR * max(spread[worst], np.median(spread)):
        return None
    before, after = number_texts(
        [observed[worst], moved[worst]], errors[worst] / examples**0.5 / 10
    )
    remedy = "Leave bounds out"
    if problem.model == "dirichlet":
        remedy = f"Lighten it, as with {option('prior_strength', 0.5)}, or tighten the bounds"
    return (
        f"The prior moves the estimate for {problem.names[worst]} from its observed mean of "
        f"{before} to {after}, which is far for this table, so the intervals may miss. {remedy}."
    )


def _row_order(run: Run) -> str | None:
    problem, (first, second) = run.problem, run.ranking[:2]
    if problem.group_codes is not None or problem.ess_ratio < 1:
        return None
    pair, gaps = problem.table.values[:, [first, second]], problem.row_gaps(first, second)
    if len(gaps) < 30 or not np.ptp(gaps) or _is_sorted(pair, problem.table.values):
        return None
    if problem.stratum_codes is None:
        gaps = gaps - gaps.mean()
    else:
        codes = problem.stratum_codes
        gaps = gaps - (np.bincount(codes, gaps) / np.bincount(codes))[codes]
    if not any(_leans_on_the_past(gaps, span) for span in _SPANS if 8 * span <= len(gaps)):
        return None
    if (inflation := _variance_inflation(gaps)) < _LEAST_INFLATION:
        return None
    block = int(max(min(float(f"{10 * inflation:.1g}"), len(gaps) // 10), 2))
    return (
        f"The differences between {problem.names[first]} and {problem.names[second]} depend on the "
        f"order of the rows, so the rows are not independent: the {len(gaps):,} are worth about "
        f"{len(gaps) / inflation:,.0f}, and the answer is too sure. If neighbours are related, as "
        f"in time, give {option('blocks', block)} or more. If the rows are listed by "
        "source or by task, give groups or strata."
    )


def _is_sorted(pair: Floats, values: Floats) -> bool:
    """A table that was sorted by its results, or written out from counts, has lost its order."""
    changes = (pair[1:] != pair[:-1]).any(axis=1).sum()
    keys = [*pair.T, pair[:, 0] - pair[:, 1], values.sum(axis=1), values[:, 0], values[:, -1]]
    steps = (np.diff(key) for key in keys if np.ptp(key))
    is_in_runs = changes < min(16, len(pair) / 8) and changes < 2 * len(np.unique(pair, axis=0))
    return is_in_runs or any((step >= 0).all() or (step <= 0).all() for step in steps)


def _leans_on_the_past(gaps: Floats, span: int) -> bool:
    """Judged by the products' own spread, which holds for sparse and heavy-tailed rows too."""
    sums = np.cumsum(np.append(0, gaps))
    products = gaps[span:] * (sums[span:-1] - sums[: -span - 1])
    return bool(products.sum() > _SURE * np.sqrt(products @ products))


def _variance_inflation(gaps: Floats) -> float:
    """Geyer's sum of the autocorrelations, up to the first pair of them that is negative."""
    spectrum = np.abs(np.fft.rfft(gaps / np.abs(gaps).max(), 2 * len(gaps))) ** 2
    covariances = np.fft.irfft(spectrum)[: len(gaps) // 4 * 2]
    pairs = np.append(covariances.reshape(-1, 2).sum(axis=1), -1)
    return float(2 * pairs[: np.argmax(pairs < 0)].sum() / covariances[0] - 1)


def _few_groups(problem: Problem) -> str | None:
    if problem.stratum_codes is not None or problem.grouping is None:
        return None
    if problem.examples >= FEW_GROUPS or problem.grouping.are_repeats:
        return None
    return (
        f"There are only {problem.examples} groups, which cannot show how much groups vary, so "
        "the answer is too sure. Give at least five. If they are fixed parts of the benchmark, "
        f"and no sample of others like them, give them as {option('strata')}."
    )


def _small_strata(problem: Problem) -> str | None:
    if problem.stratum_codes is None:
        return None
    sizes, squares = np.bincount(problem.example_strata), problem.shares**2
    kept = (
        squares @ ((sizes - 1) / sizes / (problem.ess_ratio * sizes + 1)) / (squares @ (1 / sizes))
    )
    if kept >= _LEAST_VARIANCE_KEPT or problem.model == "pooled":
        return None
    thinnest = int(np.argmax(squares / sizes**2))
    unit = "row" if problem.grouping is None else "group"
    return (
        f"Some strata are too small to show how much their {unit}s vary, as is "
        f"{problem.stratum_names[thinnest]!r} with {counted(int(sizes[thinnest]), unit)}, so the "
        "answer is too sure. Merge the small strata, or give them less weight."
    )
