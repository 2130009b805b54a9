"""What every distribution over the risks offers. All of it speaks of losses: lower is better."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ab_pymc.agnostic.draws import Draws
from ab_pymc.agnostic.problem import EPSILON, Problem
from ab_pymc.arguments import Floats
from ab_pymc.inference.sampling import Sampling

if TYPE_CHECKING:
    from xarray import Dataset


@dataclass(frozen=True)
class Pair:
    """Probabilities that sum to one.

    Attributes
    ----------
    first
        The first is better by more than ``rope``.
    equivalent
        The two differ by no more than ``rope``.
    second
        The second is better by more than ``rope``.
    mcse
        The largest Monte Carlo standard error of the three; 0 where a formula gave them.
    names
        What was compared.
    rope
        The half-width of the region of practical equivalence, in the units of the data.
    """

    first: float
    equivalent: float
    second: float
    mcse: float = 0.0
    names: tuple[str, str] = ("first", "second")
    rope: float = 0.0


@dataclass(frozen=True, eq=False)
class Chains:
    """What an MCMC run leaves besides the risks."""

    sample_stats: Dataset
    cells: Dataset | None = None


class Posterior(ABC):
    """A distribution over the vector of risks, and its exact results where it has any."""

    why_no_moments = "With groups of unequal size a risk is a ratio, whose moments have no formula."

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def draw(self, sampling: Sampling) -> Draws:
        """Independent draws, without MCMC."""

    @abstractmethod
    def mean(self) -> Floats | None:
        """The exact mean, or None if the moments have no formula."""

    @abstractmethod
    def covariance(self, rows: ArrayLike, columns: ArrayLike) -> Floats:
        """These rows and columns of the exact covariance, where there is a mean."""

    @abstractmethod
    def fourth_moment(self, first: int, second: int) -> float:
        """The mean squared product of two centred risks, which sets a covariance's error."""

    @property
    def moments_settle(self) -> bool:
        """Whether the tails are light enough for the moments of draws to be judged."""
        return True

    def rounding(self, risk: Floats, column: int) -> Floats:
        """How far rounding may have moved these draws of one risk."""
        return EPSILON * np.abs(risk)


class BayesianPosterior(Posterior):
    """A posterior proper: it has a PyMC model, and an exact answer for every pair."""

    @property
    @abstractmethod
    def free_variables(self) -> int:
        """How many numbers the sampler keeps for each draw."""

    @abstractmethod
    def sample(self, sampling: Sampling) -> tuple[Draws, Chains]:
        """Draws by NUTS, from the PyMC model."""

    @abstractmethod
    def pair_probabilities(self, first: int, second: int, rope: float) -> tuple[float, float]:
        """Pr(the first is better by more than ``rope``), and the same for the second."""

    def pair(self, first: int, second: int, rope: float = 0.0) -> Pair:
        """The exact three-way answer for two columns."""
        wins, loses = self.pair_probabilities(first, second, rope)
        # Without a rope the two are equivalent either surely or never.
        equivalent = max(1 - wins - loses, 0.0) if rope else float(wins + loses == 0)
        names = self.problem.names
        return Pair(wins, equivalent, loses, names=(names[first], names[second]), rope=rope)

    def pairwise(self, rope: float) -> Floats:
        """Pr(row beats column by more than ``rope``)."""
        beats = np.zeros((len(self.problem.names),) * 2)
        for i, j in combinations(range(len(beats)), 2):
            beats[i, j], beats[j, i] = self.pair_probabilities(i, j, rope)
        return beats
