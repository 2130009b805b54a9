"""Variants of a result's problem: fewer predictors, fewer examples, or other assumptions."""

from dataclasses import dataclass, replace

import numpy as np

from ab_pymc.agnostic.dirichlet import DirichletPosterior
from ab_pymc.agnostic.posterior import BayesianPosterior
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.run import Run
from ab_pymc.arguments import Floats
from ab_pymc.blocks import number_texts
from ab_pymc.tables.table import Table

_STRENGTHS = (0, 1, 2, 4, 8, 16, 32)
_RATIOS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1)
_SIZES = 8
_FEWEST_EXAMPLES = 10


@dataclass(frozen=True)
class Sweep:
    """The values that one setting takes. ``own`` is the result's, if it is among them."""

    values: Floats
    own: float | None
    note: str = ""


def with_predictors(problem: Problem, columns: list[int]) -> Problem:
    """The problem for these columns alone. Neither model's pairs depend on the other columns."""
    table = problem.table
    names = [table.names[column] for column in columns]
    return replace(problem, table=Table(table.values[:, columns], names, groups=table.groups))


def pair_posterior(run: Run, i: int, j: int) -> tuple[BayesianPosterior, tuple[int, int], int]:
    """The cheapest posterior that holds this pair, its place there, and the cost of a question."""
    if isinstance(run.posterior, DirichletPosterior):
        two = DirichletPosterior(with_predictors(run.problem, [i, j]))
        return two, (0, 1), len(two.cells)
    assert isinstance(run.posterior, BayesianPosterior)
    return run.posterior, (i, j), run.problem.examples


def prior_sweep(problem: Problem) -> tuple[Problem, Sweep]:
    """Only the Dirichlet model with bounds has a prior strength, so any other gives way to it."""
    notes, own = [], problem.prior_strength if problem.model == "dirichlet" else None
    if own is None:
        reason = (
            "The t model's prior is fixed"
            if problem.model == "t"
            else "This bootstrap has no prior"
        )
        notes.append(f"{reason}, so this is the Dirichlet model on the same table.")
    if problem.bounds is None:
        low, high = float(problem.table.values.min()), float(problem.table.values.max())
        high = high if high > low else low + max(abs(low), 1)
        notes.append(
            "A prior needs bounds and none were given, so this one spans the range of the table, "
            f"{' to '.join(number_texts([low, high], (high - low) / 100))}."
        )
        problem = replace(problem, bounds=(low, high))
    values = np.union1d(_STRENGTHS, [own or 0.0])
    return replace(problem, model="dirichlet"), Sweep(values, own, " ".join(notes))


def ratio_sweep(problem: Problem) -> Sweep:
    """From rows that are nearly redundant to rows that are independent."""
    note = "Below 1 each row counts for less, as under cross-validation."
    return Sweep(np.union1d(_RATIOS, [problem.ess_ratio]), problem.ess_ratio, note)


def size_sweep(problem: Problem) -> Sweep:
    """From a few of the examples to all."""
    total = problem.examples
    fewest = max(min(_FEWEST_EXAMPLES, total // 4), total // 1000, 2)
    what = "examples" if problem.group_codes is None else "groups"
    note = f"The {what} are added in one random order; another order would take another path."
    return Sweep(np.unique(np.geomspace(fewest, total, _SIZES).round()), total, note)


def with_examples(problem: Problem, count: int, rng: np.random.Generator) -> Problem:
    """The first ``count`` examples of a shuffle, because tables are often sorted."""
    table, codes = problem.table, problem.group_codes
    kept = rng.permutation(problem.examples) < count
    rows = kept if codes is None else kept[codes]
    groups = None if codes is None else codes[rows]
    return replace(problem, table=Table(table.values[rows], table.names, groups=groups))
