"""What every distribution over the risks offers. Lower is better throughout.

Direct draws are made in blocks on all cores, so that memory never holds draws x rows.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import ThreadpoolController

from ab_pymc.agnostic.problem import EPSILON, Problem
from ab_pymc.arguments import Floats
from ab_pymc.inference.sampling import Sampling, available_cores
from ab_pymc.progress import progress

if TYPE_CHECKING:
    import pymc as pm
    from xarray import Dataset, DataTree

# The sampler keeps every free variable of every draw.
AUTO_MCMC_VALUES = 5e7

_BLOCK_VALUES = 2**22
_TEMPORARIES = 8  # arrays of a block's risks that are held at once
_FEWEST_IN_BLOCK = 16  # fewer would leave the matrix product waiting on memory
_MOST_IN_BLOCK = 2500
_VALUES_IN_FLIGHT = 2**25


@dataclass(frozen=True, eq=False)
class Chains:
    """What an MCMC run leaves besides the risks."""

    sample_stats: Dataset
    cells: Dataset | None = None


class Posterior(ABC):
    """A distribution over the vector of risks, with its PyMC model and its direct draws."""

    free_variables: int  # how many numbers the sampler keeps for each draw
    # With more of them, a checked answer by MCMC takes many times as long as a direct one.
    most_for_auto: float = 150

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def draw(self, sampling: Sampling) -> Draws:
        """Independent draws, without MCMC."""

    @abstractmethod
    def model(self) -> pm.Model:
        """The PyMC model, as prior and likelihood."""

    @abstractmethod
    def sample(self, sampling: Sampling) -> tuple[Draws, Chains]:
        """Draws by NUTS, from :meth:`model`."""

    @abstractmethod
    def to_arviz(self, sampling: Sampling, method: str) -> DataTree:
        """The same draws, with their free variables and what criticising the model takes."""

    def why_not_mcmc(self, sampling: Sampling) -> str | None:
        """Why the draws should be direct, unless MCMC is asked for."""
        if self.free_variables > self.most_for_auto:
            return f"NUTS would be slow on {self.free_variables:,} variables"
        if self.free_variables * sampling.total > AUTO_MCMC_VALUES:
            return f"the sampler would keep {self.free_variables:,} variables for every draw"
        return None

    def rounding(self, risk: Floats, column: int) -> Floats:
        """How far rounding may have moved these draws of one risk."""
        return EPSILON * np.abs(risk)

    def with_runs(self, draws: Draws, sampling: Sampling) -> Draws:
        """These draws, plus the luck of any training runs."""
        order = self.problem.column_order
        luck = self.problem.luck_of_runs(sampling.rng("runs"), len(draws.risk), order)
        if luck is None:
            return draws
        luck = luck[:, np.argsort(order)]
        regret = draws.regret + luck
        return Draws(draws.risk + luck, regret - regret.min(axis=1, keepdims=True))

    def _why_no_data(self) -> str:
        """What ``to_arviz`` says when the counts are fractional."""
        return (
            f"With ess_ratio={self.problem.ess_ratio:g} an example counts as a fraction, and such "
            "data have no distribution to simulate or to score. So log_likelihood and the "
            "predictive groups are left out, and az.loo and az.psense need ess_ratio=1."
        )


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws by predictors, as losses.

    ``regret`` is the risk less the least risk of that draw: exactly 0 for the best, and accurate
    even where a large offset leaves ``risk`` too few digits to show it.
    """

    risk: Floats
    regret: Floats


def draw_in_blocks(
    draw: Callable[[np.random.Generator, slice], Draws],
    sampling: Sampling,
    *,
    predictors: int,
    width: int,
    costly: bool = False,
) -> Draws:
    """Gather ``draw(rng, rows)`` over blocks of rows. A draw takes ``width`` numbers to make.

    The blocks and their seeds depend on the problem alone, so the number of cores changes nothing.
    A ``costly`` draw calls the user's code, which gets small blocks and a single thread.
    """
    total = sampling.total
    size = _FEWEST_IN_BLOCK if costly else block_size(width + _TEMPORARIES * predictors)
    draws = Draws(np.empty((total, predictors)), np.empty((total, predictors)))

    def fill(start: int) -> int:
        rows = slice(start, min(start + size, total))
        block = draw(sampling.rng("block", start), rows)
        draws.risk[rows], draws.regret[rows] = block.risk, block.regret
        return rows.stop

    workers = 1 if costly else max(min(available_cores(), _VALUES_IN_FLIGHT // (size * width)), 1)
    label = f"Making {total:,} draws of the risks"
    with (
        progress(label, total, sampling.progressbar, delay=2) as report,
        _native_threads().limit(limits=1, user_api="blas"),
        ThreadPoolExecutor(workers) as pool,
    ):
        try:
            for done in pool.map(fill, range(0, total, size)):
                report(done)
        finally:
            pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for every block
    return draws


def block_size(width: int) -> int:
    """How many draws to make at once, if each takes ``width`` numbers."""
    return min(max(_BLOCK_VALUES // width, _FEWEST_IN_BLOCK), _MOST_IN_BLOCK)


@cache
def _native_threads() -> ThreadpoolController:
    return ThreadpoolController()
