"""The loss-vector Dirichlet posterior. Without a prior it is Rubin's Bayesian bootstrap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ab_pymc.agnostic.cells import cells_of
from ab_pymc.agnostic.draws import Draws, Weights, dirichlet_weights
from ab_pymc.agnostic.exact import beta_below_half, sign_probabilities
from ab_pymc.agnostic.posterior import BayesianPosterior, Chains
from ab_pymc.agnostic.problem import EPSILON, Problem
from ab_pymc.agnostic.risks import RiskMap
from ab_pymc.arguments import Floats
from ab_pymc.inference.sampling import Sampling


@dataclass(frozen=True, eq=False)
class VectorMoments:
    """``vectors`` with these ``masses``, and ``prior_mass`` spread evenly over the corners."""

    vectors: Floats
    masses: Floats
    prior_mass: float = 0.0
    bounds: tuple[float, float] = (0.0, 0.0)

    @cached_property
    def total(self) -> float:
        return float(self.masses.sum() + self.prior_mass)

    @cached_property
    def mean(self) -> Floats:
        middle = sum(self.bounds) / 2
        mean = np.zeros(self.vectors.shape[1])
        for _ in range(2):  # the second pass recovers the digits that a large offset cost the first
            excess = self.masses @ (self.vectors - mean) + self.prior_mass * (middle - mean)
            mean += excess / self.total
        return mean

    def covariance(self, rows: ArrayLike, columns: ArrayLike) -> Floats:
        rows, columns = np.asarray(rows), np.asarray(columns)
        left, right = (self.vectors[:, which] - self.mean[which] for which in (rows, columns))
        shift, half_width = sum(self.bounds) / 2 - self.mean, np.ptp(self.bounds) / 2
        prior = np.outer(shift[rows], shift[columns]) + half_width**2 * np.equal.outer(
            rows, columns
        )
        return ((left.T * self.masses) @ right + self.prior_mass * prior) / self.total

    def fourth(self, first: int, second: int) -> tuple[float, float]:
        """E[x^2 y^2] for two centred coordinates, and what it would be if they were normal."""
        x, y = (self.vectors[:, column] - self.mean[column] for column in (first, second))
        u, v = ((np.array(self.bounds) - self.mean[column]) ** 2 for column in (first, second))
        prior = (u * v).mean() if first == second else u.mean() * v.mean()
        (a, c), (_, b) = self.covariance([first, second], [first, second])
        return (
            self.masses @ (x * y) ** 2 + self.prior_mass * prior
        ) / self.total, a * b + 2 * c * c


class DirichletPosterior(BayesianPosterior):
    """q ~ Dirichlet(prior mass + ess_ratio x counts) over the cells; the risks are means under q.

    The exact results add the prior in closed form and never read how it was split over the cells,
    so they are an independent check on that split.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.cells = cells_of(problem)
        self._risks = RiskMap(self.cells)
        self._data_mass = problem.ess_ratio * self.cells.counts
        self._bounds = problem.loss_bounds or (0.0, 0.0)
        self._moments = VectorMoments(
            self.cells.vectors, self._data_mass, problem.prior_strength, self._bounds
        )

    @property
    def free_variables(self) -> int:
        return len(self.cells)

    def draw(self, sampling: Sampling) -> Draws:
        masses = self.cells.all_prior + self.problem.ess_ratio * self.cells.all_counts
        return self._risks.draw(
            lambda rng, rows: dirichlet_weights(rng, masses, rows.stop - rows.start), sampling
        )

    def sample(self, sampling: Sampling) -> tuple[Draws, Chains]:
        from ab_pymc.agnostic.dirichlet_model import normalised_in_place, sample_log_weights

        logs, statistics = sample_log_weights(self.cells, self.problem, sampling)
        draws = self._risks.draw(lambda _, rows: Weights.from_logs(logs[rows]), sampling)
        return draws, Chains(statistics, normalised_in_place(logs, sampling))

    def rounding(self, risk: Floats, column: int) -> Floats:
        return self._risks.rounding(risk, column)

    def mean(self) -> Floats | None:
        return self._moments.mean if self.cells.equal_sizes else None

    def covariance(self, rows: ArrayLike, columns: ArrayLike) -> Floats:
        return self._moments.covariance(rows, columns) / (self._moments.total + 1)

    def fourth_moment(self, first: int, second: int) -> float:
        (actual, normal), mass = self._moments.fourth(first, second), self._moments.total
        return (6 * actual + mass * normal) / ((mass + 1) * (mass + 2) * (mass + 3))

    def pair_probabilities(self, first: int, second: int, rope: float) -> tuple[float, float]:
        ours, theirs = self.cells.vectors[:, first], self.cells.vectors[:, second]
        # Whatever the number of predictors, the prior has three differences for a pair.
        differences = np.append(ours - theirs, np.array([-1, 0, 1]) * np.ptp(self._bounds))
        masses = np.append(self._data_mass, np.array([1, 2, 1]) * self.problem.prior_strength / 4)
        sizes = np.append(self.cells.sizes, [1, 1, 1])
        if rope == 0:
            return sign_probabilities(sizes * differences, masses)
        # A difference that only rounding parts from the rope is on it: 0.4 - 0.3 against 0.1.
        ends = np.abs(self._bounds).sum()
        slack = EPSILON * np.append(np.abs(ours) + np.abs(theirs), [ends, 0, ends])
        on_rope = (np.abs(np.abs(differences) - rope) <= slack) & (differences != 0)
        differences[on_rope] = np.copysign(rope, differences[on_rope])
        return (
            sign_probabilities(sizes * (differences + rope), masses)[0],
            sign_probabilities(sizes * (differences - rope), masses)[1],
        )

    def pairwise(self, rope: float) -> Floats:
        low, high = self.problem.loss_bounds or (np.nan, np.nan)
        errs = self.cells.vectors == high
        if rope or not (self.cells.equal_sizes and (errs | (self.cells.vectors == low)).all()):
            return super().pairwise(rope)
        # Theorem 4.1, for all pairs at once.
        only_row_errs = (errs.T * self._data_mass) @ ~errs + self.problem.prior_strength / 4
        beats = beta_below_half(only_row_errs, only_row_errs.T)
        np.fill_diagonal(beats, 0)
        return beats
