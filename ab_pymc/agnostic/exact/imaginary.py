"""The imaginary examples of ``models.spread``, worked out again from the table's raw rows."""

from functools import partial

import numpy as np
import pandas as pd

from ab_pymc.agnostic.exact.closed_forms import strata_of
from ab_pymc.agnostic.models.spread import FEW_AMONG_TIES, FEW_DIFFERENCES, TOO_FEW_SIGNS
from ab_pymc.agnostic.problem import EPSILON, Problem
from ab_pymc.arguments import Floats
from ab_pymc.tables.table import Table


def imaginary_examples(problem: Problem) -> list[Floats | None]:
    """For each stratum that counts, a row a cell.

    It holds the values, the part that each predictor takes, the size in rows, and the mass.
    """
    table, spread = problem.table, problem.prior_spread
    strata = list(strata_of(table, problem.strata_weights))
    reach = 0.0 if spread is None or problem.prior_strength else _reach(problem, strata)
    if not (spread or reach):
        return [None] * len(strata)
    rows, (first, second) = len(table.values), problem.leaders
    count = rows if table.groups is None else len(pd.unique(table.groups))
    results = pd.DataFrame(table.values).groupby(_examples(table)).count()
    parts = []
    for share, part in strata:
        centre = np.nanmean(part.values, axis=0)
        steps, sizes, masses = 0 * centre[None], np.array([rows / count]), np.array([share])
        taken = np.ones_like(steps)
        if spread and count > 1:
            grouped = pd.DataFrame(part.values - centre).groupby(_examples(part))
            sizes, own = grouped.size().to_numpy(), grouped.count().to_numpy()
            total, examples = results.sum().to_numpy(), (results > 0).sum().to_numpy()
            factors = spread * (examples - 1) / examples * total / (total - own)
            steps, wanted = factors * grouped.mean().fillna(0).to_numpy(), own / own.sum(axis=0)
            masses = share * wanted.max(axis=1)
            taken = own / sizes[:, None] * share * wanted / masses.clip(1e-300)[:, None]
        parts.append([centre, *(x[masses > 0] for x in (steps, taken, sizes, masses))])
    reached = sum(
        masses @ ((taken * steps)[:, first] - (taken * steps)[:, second]) ** 2
        for _, steps, taken, _, masses in parts
    )
    is_copy = partial(np.array_equal, equal_nan=True)
    sides = [
        is_copy(x, table.values[:, first]) - is_copy(x, table.values[:, second])
        for x in table.values.T
    ]
    apart = np.sqrt(max(reach**2 - reached, 0)) / 2 * np.array(sides)
    found = []
    for centre, steps, taken, sizes, masses in parts:
        cells = centre + np.vstack([steps + apart, steps - apart, apart - steps, -apart - steps])
        facts = np.column_stack([taken, sizes, masses * problem.ess_ratio / 2])
        found.append(np.hstack([cells, np.tile(facts, (4, 1))]))
    return [*found]


def _examples(table: Table) -> np.ndarray:
    return np.arange(len(table.values)) if table.groups is None else table.groups


def _reach(problem: Problem, strata: list) -> float:
    table, leaders = problem.table, list(problem.leaders)
    pair = pd.DataFrame(table.values[:, leaders])
    pair = pair if table.groups is None else pair.groupby(table.groups).mean()
    gaps = (pair[0] - pair[1])[lambda gap: gap.abs() > 4 * EPSILON * pair.abs().max(axis=1)]
    is_sparse = len(gaps) < FEW_AMONG_TIES and 2 * len(gaps) < len(pair)
    if gaps.empty or not (len(gaps) < FEW_DIFFERENCES if problem.prior_spread else is_sparse):
        return 0.0
    lead = sum(
        share * np.diff(np.nanmean(part.values[:, leaders], axis=0))[0] for share, part in strata
    )
    return abs(lead) + (1 + (len(gaps) < TOO_FEW_SIGNS)) * (gaps**2).mean() ** 0.5
