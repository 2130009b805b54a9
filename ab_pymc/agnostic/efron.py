"""Efron's bootstrap: a distribution over the risks with no prior and no likelihood."""

import math

from numpy.typing import ArrayLike

from ab_pymc.agnostic.cells import cells_of
from ab_pymc.agnostic.dirichlet import VectorMoments
from ab_pymc.agnostic.draws import Draws, resample_weights
from ab_pymc.agnostic.posterior import Posterior
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.risks import RiskMap
from ab_pymc.arguments import Floats
from ab_pymc.inference.sampling import Sampling


class EfronBootstrap(Posterior):
    """Each draw is the mean of ceil(ess_ratio x examples) examples, picked with replacement."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._cells = cells_of(problem)
        self._risks = RiskMap(self._cells, whole_weights=True)
        self._moments = VectorMoments(self._cells.vectors, self._cells.counts)
        # Rounded first, because 0.07 * 100 is a little over 7.
        self.resample_size = math.ceil(round(problem.ess_ratio * problem.examples, 8))

    def draw(self, sampling: Sampling) -> Draws:
        counts, size = self._cells.counts, self.resample_size
        return self._risks.draw(
            lambda rng, rows: resample_weights(rng, counts, size, rows.stop - rows.start), sampling
        )

    def rounding(self, risk: Floats, column: int) -> Floats:
        return self._risks.rounding(risk, column)

    def mean(self) -> Floats | None:
        return self._moments.mean if self._cells.equal_sizes else None

    def covariance(self, rows: ArrayLike, columns: ArrayLike) -> Floats:
        return self._moments.covariance(rows, columns) / self.resample_size

    def fourth_moment(self, first: int, second: int) -> float:
        (actual, normal), size = self._moments.fourth(first, second), self.resample_size
        return (actual + (size - 1) * normal) / size**3
