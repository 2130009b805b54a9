"""The sampled side: what every distribution over the risks offers. Lower is better throughout."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ab_pymc.agnostic.draws import Draws
from ab_pymc.agnostic.problem import EPSILON, Problem
from ab_pymc.arguments import Floats
from ab_pymc.inference.sampling import Sampling

if TYPE_CHECKING:
    import pymc as pm
    from xarray import Dataset, DataTree

# The sampler keeps every free variable of every draw.
AUTO_MCMC_VALUES = 5e7


@dataclass(frozen=True, eq=False)
class Chains:
    """What an MCMC run leaves besides the risks."""

    sample_stats: Dataset
    cells: Dataset | None = None


class Posterior(ABC):
    """A distribution over the vector of risks, with its PyMC model and its direct draws."""

    free_variables: int  # how many numbers the sampler keeps for each draw

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def draw(self, sampling: Sampling) -> Draws:
        """Independent draws, without MCMC."""

    @abstractmethod
    def model(self, form: str = "gamma") -> pm.Model:
        """The PyMC model, as prior and likelihood."""

    @abstractmethod
    def sample(self, sampling: Sampling) -> tuple[Draws, Chains]:
        """Draws by NUTS, from :meth:`model`."""

    @abstractmethod
    def to_arviz(self, sampling: Sampling, method: str) -> DataTree:
        """The same draws, with their free variables and what criticising the model takes."""

    def why_not_mcmc(self, sampling: Sampling) -> str | None:
        """Why the draws should be direct, unless MCMC is asked for."""
        if self.free_variables * sampling.total > AUTO_MCMC_VALUES:
            return f"the sampler would keep {self.free_variables:,} variables for every draw"
        return None

    def rounding(self, risk: Floats, column: int) -> Floats:
        """How far rounding may have moved these draws of one risk."""
        return EPSILON * np.abs(risk)

    def _why_no_data(self) -> str:
        """What ``to_arviz`` says when the counts are fractional."""
        return (
            f"With ess_ratio={self.problem.ess_ratio:g} an example counts as a fraction, and such "
            "data have no distribution to simulate or to score. So log_likelihood and the "
            "predictive groups are left out, and az.loo and az.psense need ess_ratio=1."
        )
