"""The same weights, for a question that is no mean of losses: they are handed out to the rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ab_pymc.agnostic.cells import Cells, cell_of_each_example, cells_of
from ab_pymc.agnostic.draws import Draws, Weights, draw_in_blocks
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.risks import RiskMap
from ab_pymc.arguments import Floats
from ab_pymc.inference.sampling import Sampling

_ROUNDING = 1e-12


class RowCells:
    """A cell for each group, or each distinct row, or with ``apart`` each row.

    ``problem`` has those cells, and ``rows`` are the table's rows that stand for them all.
    """

    def __init__(self, problem: Problem, *, apart: bool = False) -> None:
        table, codes = problem.table, problem.group_codes
        if codes is None and apart:
            codes = np.arange(len(table.values))
        elif codes is None:
            codes = np.unique(table._row_contents(), axis=0, return_inverse=True)[1]
        numbered = table._part(values=np.column_stack([codes, codes]) * 1.0, names=("", " "))
        self.problem = replace(problem, table=numbered, metric=None, higher_is_better=False)
        self.cells, self.cell_of = cells_of(self.problem), cell_of_each_example(self.problem)
        if problem.group_codes is not None:
            self.rows, self.cell_of = np.arange(len(codes)), self.cell_of[codes]
        elif apart:
            self.rows = np.arange(len(codes))
        else:
            self.rows = np.unique(self.cell_of, return_index=True)[1]
            self.cell_of = self.cell_of[self.rows]

    def row_weights(self, weights: Weights) -> Floats:
        """Draws by ``rows``, not normalised."""
        linear = self.cells.balanced(weights).linear
        is_in_order = np.array_equal(self.cell_of, np.arange(len(self.cells)))
        return linear if is_in_order else linear[:, self.cell_of]


class MetricMap:
    """Turns weights into draws of a metric, as a ``RiskMap`` turns them into risks."""

    def __init__(self, problem: Problem, rows: RowCells) -> None:
        self._problem, self._rows = problem, rows
        self._score = problem.metric.scorer(problem.table._part(rows.rows))

    def draw(
        self, weights: Callable[[np.random.Generator, slice], Weights], sampling: Sampling
    ) -> Draws:
        problem = self._problem

        def block(rng: np.random.Generator, rows: slice) -> Draws:
            risk = problem.sign * self._score(self._rows.row_weights(weights(rng, rows)))
            regret = risk - risk.min(axis=1, keepdims=True)
            scale = np.abs(risk.min(axis=1, keepdims=True))
            return Draws(risk, np.where(regret <= _ROUNDING * scale, 0.0, regret))

        return draw_in_blocks(
            block,
            sampling,
            predictors=len(problem.names),
            width=8 * len(self._rows.rows),  # small blocks stay in the processor's cache
            costly=problem.metric.kind == "function",
        )

    def rounding(self, risk: Floats, column: int) -> Floats:
        return _ROUNDING * np.abs(risk)


def weighed(
    problem: Problem, *, whole_weights: bool = False
) -> tuple[Problem, Cells, RiskMap | MetricMap]:
    """The problem whose cells get the weights, those cells, and what turns weights into draws."""
    if problem.metric is None:
        cells = cells_of(problem)
        return problem, cells, RiskMap(cells, whole_weights=whole_weights)
    # A user's function may hold something of its own for each row.
    rows = RowCells(problem, apart=problem.metric.kind == "function")
    return rows.problem, rows.cells, MetricMap(problem, rows)
