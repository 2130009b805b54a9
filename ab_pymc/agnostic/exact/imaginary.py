"""The imaginary examples of ``models.spread``, worked out again from the table's raw rows."""

import numpy as np
import pandas as pd

from ab_pymc.agnostic.exact.closed_forms import strata_of
from ab_pymc.agnostic.models.spread import FEW_AMONG_TIES, FEW_DIFFERENCES, TOO_FEW_SIGNS
from ab_pymc.agnostic.problem import EPSILON, Problem
from ab_pymc.arguments import Floats


def imaginary_examples(problem: Problem) -> list[Floats | None]:
    """For each stratum that counts, a row a cell: its values, its size in rows, and its mass."""
    table, spread = problem.table, problem.prior_spread
    strata = list(strata_of(table, problem.strata_weights))
    reach = 0.0 if spread is None or problem.prior_strength else _reach(problem, strata)
    if not (spread or reach):
        return [None] * len(strata)
    rows, (first, second) = len(table.values), problem.leaders
    count = rows if table.groups is None else len(pd.unique(table.groups))
    parts = []
    for share, part in strata:
        centre = part.values.mean(axis=0)
        steps, sizes, masses = 0 * centre[None], np.array([rows / count]), np.array([share])
        if spread and count > 1:
            labels = np.arange(len(part.values)) if part.groups is None else part.groups
            grouped = pd.DataFrame(part.values - centre).groupby(labels)
            sizes = grouped.size().to_numpy()
            factors = spread * (count - 1) / count * rows / (rows - sizes)
            steps, masses = (
                factors[:, None] * grouped.mean().to_numpy(),
                share * sizes / sizes.sum(),
            )
        parts.append((centre, steps, sizes, masses))
    reached = sum(mass @ (step[:, first] - step[:, second]) ** 2 for _, step, _, mass in parts)
    sides = [
        np.array_equal(x, table.values[:, first]) - np.array_equal(x, table.values[:, second])
        for x in table.values.T
    ]
    apart = np.sqrt(max(reach**2 - reached, 0)) / 2 * np.array(sides)
    found = []
    for centre, steps, sizes, masses in parts:
        cells = centre + np.vstack([steps + apart, steps - apart, apart - steps, -apart - steps])
        facts = np.column_stack([sizes, masses * problem.ess_ratio / 2])
        found.append(np.hstack([cells, np.tile(facts, (4, 1))]))
    return [*found]


def _reach(problem: Problem, strata: list) -> float:
    table, leaders = problem.table, list(problem.leaders)
    pair = pd.DataFrame(table.values[:, leaders])
    pair = pair if table.groups is None else pair.groupby(table.groups).mean()
    gaps = (pair[0] - pair[1])[lambda gap: gap.abs() > 4 * EPSILON * pair.abs().max(axis=1)]
    is_sparse = len(gaps) < FEW_AMONG_TIES and 2 * len(gaps) < len(pair)
    if gaps.empty or not (len(gaps) < FEW_DIFFERENCES if problem.prior_spread else is_sparse):
        return 0.0
    lead = sum(share * np.diff(part.values[:, leaders]).mean() for share, part in strata)
    return abs(lead) + (1 + (len(gaps) < TOO_FEW_SIGNS)) * (gaps**2).mean() ** 0.5
