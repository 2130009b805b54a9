"""More than who is best: the size of a difference, and who is within a margin, or cheapest there.

All are read from the draws of the regret, so they hold for every model and metric.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ab_pymc import arguments
from ab_pymc.agnostic.exact.pairs import sign_probabilities
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.ranks import share_error
from ab_pymc.agnostic.run import Run
from ab_pymc.agnostic.warnings import DROPPED_PREDICTORS, warn_of
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.render.blocks import number_texts
from ab_pymc.tables.units import rope_warning
from ab_pymc.wording import quoted

_ROUNDING = 1e-11
_MOST_ROWS = 2**30


@dataclass(frozen=True)
class Difference:
    """The first predictor's risk less the second's, in the units of the table.

    Attributes
    ----------
    mean
        The posterior mean.
    lower, upper
        The ends of the equal-tailed interval of this ``probability``.
    names
        What was compared.
    in_points
        Whether the values are shares, so that the text gives hundredths as "points".
    """

    mean: float
    lower: float
    upper: float
    probability: float
    names: tuple[str, str]
    in_points: bool = False

    def __str__(self) -> str:
        values = np.array([self.mean, self.lower, self.upper]) * (100 if self.in_points else 1)
        width = values[2] - values[1]
        resolution = min(width / 20, 0.1) if self.in_points else width / 20
        mean, lower, upper = number_texts(values.tolist(), resolution)
        sign = "" if mean.startswith("-") else "+"
        return f"{sign}{mean}{' points' * self.in_points}, {lower} to {upper}"


@dataclass(frozen=True)
class Gate:
    """Whether ``name`` is, with the ``required`` probability, within ``margin`` of the best.

    ``rows_if_unchanged`` is how many a copy of the best would need, or None if none would do.
    ``unaccepted`` are the names of the warnings that stand in its way.
    """

    name: str
    margin: float
    required: float
    probability: float
    mcse: float
    rows_if_unchanged: int | None
    unaccepted: tuple[str, ...] = ()

    @property
    def met(self) -> bool:
        return self.probability >= self.required and not self.unaccepted

    def beside(self, warnings: Iterable[str], accepted: Collection[str]) -> Self:
        """The same gate, held back by each of these warnings that is not accepted."""
        waived = set(accepted) - {DROPPED_PREDICTORS}
        return replace(self, unaccepted=tuple(name for name in warnings if name not in waived))


def are_shares(problem: Problem) -> bool:
    """Whether the values are rates from 0 to 1, whose hundredths people call points."""
    if problem.metric is not None:
        return problem.metric.is_share and bool(np.abs(problem.observed).max() <= 1)
    values = problem.table.values
    within = np.nanmin(values) >= 0 and np.nanmax(values) <= 1
    return bool(within and (problem.higher_is_better or problem.bounds == (0, 1)))


def difference(run: Run, first: int, second: int, probability: float) -> Difference:
    gaps = run.problem.sign * (run.regret[..., first] - run.regret[..., second])
    ends = np.quantile(gaps, [(1 - probability) / 2, (1 + probability) / 2])
    mean, lower, upper = (float(each) + 0.0 for each in (gaps.mean(), *ends))
    names = run.names[first], run.names[second]
    return Difference(mean, lower, upper, probability, names, are_shares(run.problem))


def prob_within(run: Run, margin: float) -> tuple[Floats, Floats]:
    """Pr(each predictor is no worse than every other by more than ``margin``), and its error."""
    if len(run.names) == 2 and run.exact.has_pairs:
        pair = run.exact.pair(0, 1, margin)
        return 1 - np.array([pair.second, pair.first]), np.zeros(2)
    hits = run.regret <= margin * (1 + _ROUNDING)
    errors = [
        share_error(hits[..., j].astype(float), run.diagnostics) for j in range(len(run.names))
    ]
    return hits.mean(axis=(0, 1)), np.array(errors)


def checked_costs(names: Sequence[str], costs: Any) -> Floats:
    """Each predictor's cost, from a mapping by name that may hold other names too."""
    if not isinstance(costs, Mapping | pd.Series):
        raise InputError(f"costs must be a dict or a Series by predictor, not {costs!r:.60}.")
    given = pd.Series(
        [cost for _, cost in costs.items()], [str(x) for x, _ in costs.items()], object
    )
    if twice := [name for name in names if list(given.index).count(name) > 1]:
        raise InputError(f"There are several costs for {quoted(twice)}. Give each one.")
    if lacking := [name for name in names if name not in given]:
        raise InputError(f"There is no cost for {quoted(lacking)}. Give every predictor one.")
    return np.array([arguments.number(f"The cost of {x!r}", given[x], at_least=0) for x in names])


def prob_cheapest(run: Run, costs: Floats, margin: float) -> Floats:
    """Pr(each is the cheapest of those within ``margin`` of the best). Equal costs share it."""
    if len(costs) == 2 and costs[0] != costs[1]:  # which may have a formula
        chance = prob_within(run, margin)[0][costs.argmin()]
        return np.where(costs == costs.min(), chance, 1 - chance)
    is_within = run.regret <= margin * (1 + _ROUNDING)
    paid = np.broadcast_to(costs, is_within.shape).min(axis=-1, where=is_within, initial=np.inf)
    is_chosen = is_within & (costs == paid[..., None])
    return np.einsum("cdp,cd->p", is_chosen, 1 / is_chosen.sum(axis=-1)) / paid.size


def width_warning(problem: Problem, name: str, width: float) -> dict[str, str]:
    """A warning if a rope or a margin seems to be in other units than the table."""
    values = problem.table.values if problem.metric is None else problem.observed
    return rope_warning(values, width, problem.higher_is_better, name)


def checked_width(problem: Problem, name: str, width: float) -> float:
    """A valid rope or margin, after any warning of its units."""
    width = arguments.number(name, width, at_least=0)
    warn_of(width_warning(problem, name, width))
    return width


def _gated_column(problem: Problem, name: str, margin: float) -> int:
    """The column of a gate that could fail."""
    is_whole = problem.metric is None
    values = problem.bounds or problem.table.values
    span = np.nanmax(values) - np.nanmin(values) if is_whole else np.inf
    if arguments.number("margin", margin, at_least=0) >= (1 if are_shares(problem) else span) > 0:
        hint = f" Did you mean {margin / 100:g}, for {margin:g} points?" * are_shares(problem)
        raise InputError(
            f"A margin of {margin:g} spans all the table's values, so anything would pass. It is "
            f"in the table's own units.{hint}"
        )
    return problem.column(name)


def gate(run: Run, name: str, margin: float, required: float) -> Gate:
    column = _gated_column(run.problem, name, margin)
    chance, error = (float(each[column]) for each in prob_within(run, margin))
    rows = _rows_if_unchanged(run.problem, margin, required)
    if not (error == 0 or required <= 1 - 3 / run.effective_draws):
        raise InputError(
            f"The draws are too few to show a probability of {required:g}. Raise draws."
        )
    return Gate(str(name), margin, required, chance, error, rows)


def _rows_if_unchanged(problem: Problem, margin: float, required: float) -> int | None:
    """Only the prior parts two copies: it allows for a difference that has not been seen yet."""
    if problem.model != "dirichlet" or not problem.prior_strength or problem.bounds is None:
        return 0 if problem.model != "t" else None
    gaps = np.array([-1, 0, 1]) * np.ptp(problem.bounds) - margin
    quarter = problem.prior_strength / 4
    ratio = problem.ess_ratio if problem.grouping is None else 1.0

    def passes(rows: int) -> bool:
        masses = np.array([quarter, 2 * quarter + ratio * rows, quarter])
        return 1 - sign_probabilities(gaps, masses)[1] >= required

    return bisect_left(range(_MOST_ROWS), True, 1, key=passes) if passes(_MOST_ROWS) else None
