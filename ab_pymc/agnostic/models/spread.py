"""Two imaginary examples, for a table that is too small to show how far its examples can stray.

Dirichlet weights never reach beyond the examples that were seen, so three differences of one sign
would make a winner certain. These examples lie further out, equally on both sides of the observed
means, so they widen the answer without moving it. They are ordinary cells, and pairs stay exact.
Like Student's interval they may pass the bounds: clipping would close gaps, and move the means.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ab_pymc.agnostic.problem import EPSILON, Problem, with_predictors
from ab_pymc.arguments import Floats

# The leaders get an imaginary reversal if they differ on fewer examples than this: in a table
# with a spread, and in one where they tie on most examples.
FEW_DIFFERENCES, FEW_AMONG_TIES = 10, 30
TOO_FEW_SIGNS = 5  # fewer all fall one way by chance more than once in twenty times


class Imaginary(NamedTuple):
    """One entry a cell. The values are in the user's units, and a size is over the mean size."""

    values: Floats
    sizes: Floats
    masses: Floats
    strata: NDArray[np.intp]
    present: Floats


def has_spread(problem: Problem) -> bool:
    """Whether the problem has these examples at all."""
    return bool(problem.prior_spread or _reversal(problem))


def _reversal(problem: Problem) -> float:
    """How far the imaginary gaps between the leaders must lie from the observed one, if at all."""
    if problem.prior_spread is None or problem.prior_strength:
        return 0.0
    pair = with_predictors(problem, list(problem.leaders)).example_values()[0]
    gaps = pair[:, 0] - pair[:, 1]
    gaps = gaps[np.abs(gaps) > 4 * EPSILON * np.abs(pair).max(axis=1)]
    few = FEW_DIFFERENCES if problem.prior_spread else min(FEW_AMONG_TIES, len(pair) / 2)
    if not 0 < len(gaps) < few:
        return 0.0
    lead = np.ptp(problem.observed[list(problem.leaders)])
    return float(lead + np.sqrt(np.mean(gaps**2)) * (2 if len(gaps) < TOO_FEW_SIGNS else 1))


def imaginary_cells(problem: Problem) -> Imaginary | None:
    """Each example, ``prior_spread`` times as far from the mean each way, and any reversal."""
    spread, reach = problem.prior_spread, _reversal(problem)
    if not (spread or reach):
        return None
    (values, sizes), strata = problem.example_values(), problem.example_strata
    present, values = problem.example_presence, np.nan_to_num(values)
    rows = sizes[:, None] * present
    totals, in_stratum = np.zeros((2, len(problem.shares), values.shape[1]))
    np.add.at(totals, strata, values * rows)
    np.add.at(in_stratum, strata, rows)
    centres = totals / in_stratum.clip(EPSILON)
    if spread:
        # A large group has pulled the mean towards itself, and so seems nearer to it than it is.
        own, counts = rows / rows.sum(axis=0), np.count_nonzero(rows, axis=0)
        leverage = (1 - 1 / counts) / (1 - own) if len(own) > 1 else own
        steps, centres = spread * leverage * (values - centres[strata]), centres[strata]
        # With gaps, a copy has the mass that its thinnest predictor needs, and the others take
        # part in it less, so that each has two imaginary examples in all.
        wanted = (problem.shares[:, None] / in_stratum.clip(EPSILON))[strata] * rows
        masses = wanted.max(axis=1)
        present = present * wanted / np.where(masses > 0, masses, 1)[:, None]
    else:
        steps, masses, present = np.zeros_like(centres), problem.shares, np.ones_like(centres)
        sizes, strata = np.ones(len(masses)), np.arange(len(masses))
    first, second = problem.leaders
    reached = float(masses @ np.diff((present * steps)[:, [first, second]]).ravel() ** 2)
    lacking = max(reach**2 - reached, 0) ** 0.5
    results = np.vstack([values, rows])
    copies = [(results == results[:, [leader]]).all(axis=0) for leader in (first, second)]
    apart = lacking / 2 * (1.0 * copies[0] - copies[1])
    signs = list(product([1, -1], [1, -1] if lacking else [0]))
    cells = np.vstack([centres + one * steps + other * apart for one, other in signs])
    of = np.tile(np.arange(len(masses)), len(signs))
    # Sorted, so that the order of the rows changes no draw.
    kept = np.lexsort([sizes[of], *(problem.sign * cells.T[problem.column_order]), strata[of]])
    kept = kept[masses[of[kept]] > 0]
    of, each_way = of[kept], 2 * problem.ess_ratio / len(signs)
    return Imaginary(cells[kept], sizes[of], each_way * masses[of], strata[of], present[of])
