"""Random weights on the cells, drawn in blocks on all cores: memory never holds draws x rows."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from ab_pymc.arguments import Floats
from ab_pymc.inference.sampling import Sampling, available_cores
from ab_pymc.progress import progress

_BLOCK_VALUES = 2**22
_TEMPORARIES = 8  # arrays of a block's risks that are held at once
_FEWEST_IN_BLOCK = 16  # fewer would leave the matrix product waiting on memory
_MOST_IN_BLOCK = 2500
_VALUES_IN_FLIGHT = 2**25

# Below this shape a Gamma variable can underflow to 0 often enough to matter.
_SMALL_SHAPE = 0.05
# A binomial draw for a cell costs about as much as picking this many examples one by one.
_BINOMIAL_COST = 12
_PICKS_AT_ONCE = 2**15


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


@dataclass(frozen=True, eq=False)
class Weights:
    """Draws by cells, not normalised. ``logs`` keep what ``linear`` may lose to underflow."""

    linear: Floats
    logs: Floats | None = None

    @classmethod
    def from_logs(cls, logs: Floats) -> Self:
        logs = logs - logs.max(axis=1, keepdims=True)
        return cls(np.exp(logs), logs)

    def logs_at(self, draws: NDArray[np.intp], cells: NDArray[np.intp]) -> Floats:
        if self.logs is not None:
            return self.logs[np.ix_(draws, cells)]
        with np.errstate(divide="ignore"):  # a resample leaves cells out
            return np.log(self.linear[np.ix_(draws, cells)])


def dirichlet_weights(
    rng: np.random.Generator, masses: Floats, draws: int, least: float | None = None
) -> Weights:
    """Independent Gamma(mass) variables, which are a Dirichlet draw once normalised.

    ``least`` is the least mass that can decide a draw, if that is more than the least of all.
    """
    shape = (draws, len(masses))
    if (least or masses.min()) < _SMALL_SHAPE:
        # Gamma(a) is Gamma(a + 1) times a uniform variable to the power 1 / a.
        logs = np.log(rng.standard_gamma(masses + 1, shape))
        return Weights.from_logs(logs - rng.standard_exponential(shape) / masses)
    others = np.flatnonzero(masses != 1)
    if len(others) > len(masses) / 2:
        return Weights(rng.standard_gamma(masses, shape))
    # Gamma(1) is the exponential, which is several times cheaper drawn as such.
    weights = rng.standard_exponential(shape)
    weights[:, others] = rng.standard_gamma(masses[others], (draws, len(others)))
    return Weights(weights)


def resample_weights(rng: np.random.Generator, counts: Floats, size: int, draws: int) -> Weights:
    """How often each cell turns up among ``size`` examples picked with replacement."""
    if len(counts) * _BINOMIAL_COST < size:
        return Weights(rng.multinomial(size, counts / counts.sum(), draws).astype(float))
    cell_of_example = np.repeat(np.arange(len(counts)), counts.astype(int))
    weights, step = np.empty((draws, len(counts))), max(_PICKS_AT_ONCE // size, 1)
    for part in np.split(weights, range(step, draws, step)):
        picked = cell_of_example[rng.integers(len(cell_of_example), size=(len(part), size))]
        picked += len(counts) * np.arange(len(part))[:, None]  # each draw counts into its own row
        part[:] = np.bincount(picked.ravel(), minlength=part.size).reshape(part.shape)
    return Weights(weights)
