"""Signs that an answer is too sure or biased, under settings that the user chose.

The check cannot see any of these.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from ab_pymc.agnostic.defaults import (
    FEW_GROUPS,
    prior_pull,
    swamped_column,
    thinnest_stratum,
    variance_kept,
)
from ab_pymc.agnostic.models.pooled import PooledPosterior
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.run import Run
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
_WARNED_VARIANCE = 0.75
_CLOSE_RIVALS = 7
_FALSE_ALARM = 0.01


def warnings_about(run: Run) -> dict[str, str]:
    """By name, a warning for each sign that the answer is too sure, or biased."""
    strata = [] if run.problem.stratum_codes is None else run.problem.stratum_names
    found = {
        "spelled-alike": " ".join(spelled_alike(strata, "strata")),
        FEW_DIFFERENCES: _few_differences(run),
        "heavy-prior": _heavy_prior(run.problem),
        "few-groups": _few_groups(run.problem),
        "small-strata": _small_strata(run.problem),
        "uneven-gaps": _uneven_gaps(run.problem),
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
    if problem.prior_spread is not None:  # which has no scale to go by if none differs at all
        first, second = problem.leaders
        if problem.row_gaps(first, second).any():
            return None
    differ = problem.filled[:, first] != problem.filled[:, second]
    if (vectors := getattr(problem.table, "vectors", None)) is not None:
        differ = (vectors[:, first] != vectors[:, second]).any(axis=1)
    codes = problem.group_codes
    count = int(differ.sum()) if codes is None else len(np.unique(codes[differ]))
    # Groups of many rows have the discount instead.
    is_discounted = codes is not None and problem.ess_ratio < 1 and differ.sum() >= 3 * FEW_EXAMPLES
    if count >= FEW_EXAMPLES or (is_discounted and count >= min(FEW_GROUPS, problem.examples)):
        return None
    return (
        f"The leaders, {problem.names[first]} and {problem.names[second]}, differ on "
        f"{counted(count, problem.unit)}, and no prior allows for outcomes not yet seen, so the "
        "answer may be overconfident."
    )


def _heavy_prior(problem: Problem) -> str | None:
    if (worst := swamped_column(problem)) is None:
        return None
    observed, pull = problem.observed[worst], prior_pull(problem)[worst]
    before, after = number_texts([observed, observed + pull], abs(pull) / 10)
    return (
        f"The prior moves the estimate for {problem.names[worst]} from its observed mean of "
        f"{before} to {after}, and weighs more in it than the data do, so the intervals may miss."
    )


def _few_groups(problem: Problem) -> str | None:
    if problem.stratum_codes is not None or problem.grouping is None or problem.prior_spread:
        return None
    if (groups := problem.answered.min()) >= FEW_GROUPS or problem.grouping.are_repeats:
        return None
    return (
        f"There are only {groups} groups, and these settings make no allowance for so "
        "few, so the answer is too sure."
    )


def _small_strata(problem: Problem) -> str | None:
    if problem.stratum_codes is None or problem.model == "pooled":
        return None
    if variance_kept(problem, problem.ess_ratio) >= _WARNED_VARIANCE:
        return None
    return (
        f"Some strata are too small to show how much results vary within them, as is "
        f"{thinnest_stratum(problem)}, and these settings make no allowance for that, so the "
        "answer is too sure."
    )


def _uneven_gaps(problem: Problem) -> str | None:
    """Gaps are no accidents if the others find a predictor's examples easier than the rest."""
    if problem.present is None:
        return None
    strata = (
        np.zeros(len(problem.present)) if problem.stratum_codes is None else problem.stratum_codes
    )
    examples = np.arange(len(strata)) if problem.group_codes is None else problem.group_codes
    losses = pd.DataFrame(problem.sign * problem.table.values)
    losses = (losses - losses.groupby(strata).transform("mean")).fillna(0).to_numpy()
    results = problem.present.sum(axis=1, keepdims=True) - problem.present
    hardness = pd.DataFrame((losses.sum(axis=1, keepdims=True) - losses) / results.clip(1))
    hardness = hardness.where(results > 0)
    has = pd.DataFrame(1.0 * problem.present).where(results > 0)
    has, hardness = (x - x.groupby(strata).transform("mean") for x in (has, hardness))
    # Each example's share of a covariance, which has a mean of 0 if the gaps are accidents.
    shares = (has * hardness).groupby(examples).sum()
    spreads = np.maximum(
        (shares**2).sum(), (has.groupby(examples).sum() ** 2).sum() * (hardness**2).mean()
    )
    scores = (shares.sum() / np.sqrt(spreads[spreads > 0])).dropna()
    if scores.empty or scores.abs().max() < -special.ndtri(_FALSE_ALARM / 2 / len(scores)):
        return None
    column = int(scores.abs().idxmax())
    how = "easier" if scores[column] < 0 else "harder"
    return (
        f"The examples that {problem.names[column]} has are {how} for the other predictors than "
        "those that it lacks, so the gaps are no accidents, and its estimate is biased. Compare on "
        f"the examples that all have, or give {option('strata')} of examples that are alike."
    )
