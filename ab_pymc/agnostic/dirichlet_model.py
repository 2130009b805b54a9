"""The loss-vector Dirichlet model in PyMC: as the textbook writes it, and as NUTS likes it."""

from itertools import product
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pymc.logprob.transforms import Transform
from pytensor.tensor.random.basic import GammaRV

from ab_pymc.agnostic.cells import Cells, UnseenCorners
from ab_pymc.agnostic.problem import Problem
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.sampler import Sampler, compile_model
from ab_pymc.inference.sampling import Sampling

MOST_TEXTBOOK_PREDICTORS = 12

# A compiled model takes new data but not a new size, so tables are padded to a few sizes. The
# weights are independent, so the spare cells leave the real ones alone; they are then dropped.
_FEWEST_CELLS = 64
_LARGEST_STEP = 1024
_SPARE_MASS = 10.0  # nearly normal on the log scale, which costs the sampler least

_SAMPLERS: dict[tuple[int, bool], Sampler] = {}


def textbook_model(problem: Problem) -> pm.Model:
    """A Dirichlet prior and a Multinomial likelihood over all 2^d corners."""
    corners, counts = _corner_counts(problem)
    with pm.Model(coords={"cell": range(len(corners)), "predictor": problem.names}) as model:
        q = pm.Dirichlet(
            "q", np.full(len(corners), problem.prior_strength / len(corners)), dims="cell"
        )
        if problem.ess_ratio == 1:
            pm.Multinomial("counts", counts.sum(), q, observed=counts, dims="cell")
        else:  # a Multinomial would cut fractional counts to whole ones
            pm.Potential("counts", problem.ess_ratio * counts @ pt.log(q))
        pm.Deterministic("risk", q @ corners, dims="predictor")
    return model


def gamma_model(problem: Problem, cells: Cells) -> pm.Model:
    """The same posterior from Gamma weights and Poisson counts, on the seen cells and one more."""
    prior, counts, ratio = cells.all_prior, cells.all_counts, problem.ess_ratio
    # Any rate gives the same q. This one makes predicted counts total the number of examples.
    rate = problem.prior_strength / problem.examples
    with pm.Model(coords={"cell": range(len(cells)), "predictor": problem.names}) as model:
        g = gamma_poisson(prior, counts, rate, ratio, **form_for(prior, counts, ratio))
        q = pm.Deterministic("q", g / g.sum(), dims="cell")
        values = problem.sign * cells.vectors
        if cells.merged is None:
            weights = q * cells.sizes
            pm.Deterministic("risk", weights @ values / weights.sum(), dims="predictor")
        else:
            _forward_risk(q, cells, cells.merged, problem)
    return model


def gamma_poisson(
    prior: Any, counts: Any, rate: Any, ess_ratio: Any, *, generative: bool, long_tails: bool
) -> pt.TensorVariable:
    """Add g ~ Gamma(prior, rate) and counts ~ Poisson(g) to the model; g / sum(g) is Dirichlet."""
    shape = prior + counts if generative else prior + ess_ratio * counts
    transform = ShortTail(shape) if long_tails else pm.distributions.transforms.log
    if generative:
        g = Gamma("g", prior, rate, default_transform=transform, dims="cell")
        pm.Poisson("counts", g, observed=counts, dims="cell")
        return g
    # The same two densities without their constants. Unlike pm.Gamma the first allows the
    # improper prior 1 / g, and unlike pm.Poisson the second can count a row as a fraction.
    g = pm.CustomDist(
        "g",
        prior,
        rate,
        logp=lambda g, prior, rate: (prior - 1) * pt.log(g) - rate * g,
        support_point=lambda g, size, prior, rate: pt.ones_like(prior),
        default_transform=transform,
        dims="cell",
    )
    pm.CustomDist(
        "counts",
        g,
        ess_ratio,
        logp=lambda counts, g, ratio: ratio * (counts * pt.log(g) - g),
        observed=counts,
        dims="cell",
    )
    return g


def form_for(prior: np.ndarray, counts: np.ndarray, ess_ratio: float) -> dict[str, bool]:
    """Whether the model can simulate data, and whether any log weight has a long tail."""
    return {
        "generative": bool(prior.min() > 1e-300 and ess_ratio == 1),
        "long_tails": bool((prior + ess_ratio * counts).min() < 1),
    }


def _forward_risk(q: Any, cells: Cells, merged: UnseenCorners, problem: Problem) -> None:
    """Add ``risk`` as a predictive variable: NUTS never sees inside the merged cell."""

    def risk(q: Any, size: Any) -> Any:
        # UnseenCorners.draw_means, as a graph that PyMC can sample.
        left = pt.exp(-pt.cumsum(pm.Exponential.dist(merged.mass, shape=merged.sticks - 1)))
        pieces = -pt.diff(pt.concatenate([[1.0], left, [0.0]]))
        # A float holds too few bits for a rank, and pm.DiscreteUniform does not compile.
        halves = pm.Uniform.dist(0, 2**31, shape=(2, merged.sticks)).astype("int64")
        ranks = (halves[0] * 2**31 + halves[1]) % merged.count
        codes = ranks + pt.searchsorted(
            np.append(merged.unseen_below, merged.count), ranks, "right"
        )
        bits = codes[:, None] // 2 ** np.arange(merged.code_bits) % 2
        if free := len(problem.names) - merged.code_bits:
            bits = pt.concatenate([bits, pm.Bernoulli.dist(0.5, shape=(merged.sticks, free))], 1)
        inside = merged.low + (merged.high - merged.low) * (pieces @ bits)[merged.bit_of]
        weights = q[:-1] * cells.sizes
        return problem.sign * (weights @ cells.vectors + q[-1] * inside) / (weights.sum() + q[-1])

    # Marked as observed only to keep it from the sampler; it adds nothing to the log density.
    pm.CustomDist(
        "risk",
        q,
        dist=risk,
        logp=lambda risk, q: pt.zeros(()),
        signature="(cell)->(predictor)",
        observed=problem.table.values.mean(axis=0),
        dims="predictor",
    )


def _corner_counts(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    predictors = len(problem.names)
    values, sizes = problem.example_values()
    if predictors > MOST_TEXTBOOK_PREDICTORS:
        reason = (
            f"it has a cell for each of the 2^{predictors} loss vectors, and past "
            f"{MOST_TEXTBOOK_PREDICTORS} predictors they are too many and too empty for NUTS"
        )
    elif problem.bounds is None or not np.isin(values, problem.bounds).all() or np.ptp(sizes):
        reason = "it needs zero-one losses, with one example a row"
    elif problem.prior_strength == 0:
        reason = "a Dirichlet prior needs a prior_strength above 0"
    else:
        corners = np.array(list(product(problem.bounds, repeat=predictors)))
        codes = (values == problem.bounds[1]) @ 2 ** np.arange(predictors)[::-1]
        return corners, np.bincount(codes, minlength=len(corners))
    raise InputError(f"The textbook form cannot hold this table: {reason}. Use form='gamma'.")


class _WeightRV(GammaRV):
    """A type of its own, so that PyMC can give it another starting point."""


class Gamma(pm.Gamma):
    """``pm.Gamma``, with chains that start near 1.

    PyMC starts at the prior mean, which for one of 2^500 cells is about 1e-150. A chain does not
    climb out of there within its tuning, and reports no divergence either.
    """

    rv_op = _WeightRV()

    def support_point(rv: Any, size: Any, alpha: Any, scale: Any) -> Any:
        return pt.ones_like(alpha)


class ShortTail(Transform):
    """log g = logit(sigmoid(z) ^ (1 / a)), with a = min(shape, 1). For a = 1 it is the log.

    The log of a Gamma(a) variable has a left tail of length 1 / a and a right wall of width 1,
    and no step size suits both. This map leaves the wall alone and shortens the tail to length 1.
    It changes how the sampler moves, never the distribution of g.
    """

    name = "short_tail"
    ndim_supp = 0

    def __init__(self, shape: Any) -> None:
        self.a = pt.minimum(shape, 1.0)

    def backward(self, z: Any, *inputs: Any) -> Any:
        return pt.exp(_logit_of_power(z, 1 / self.a))

    def forward(self, g: Any, *inputs: Any) -> Any:
        return _logit_of_power(pt.log(g), self.a)

    def log_jac_det(self, z: Any, *inputs: Any) -> Any:
        minus_log = pt.softplus(-z) / self.a
        return -pt.log(self.a) - pt.softplus(z) - minus_log - 2 * pt.log1mexp(-minus_log)


def _logit_of_power(z: Any, power: Any) -> Any:
    minus_log = power * pt.softplus(-z)
    return -minus_log - pt.log1mexp(-minus_log)


def sample_log_weights(
    cells: Cells, problem: Problem, sampling: Sampling
) -> tuple[Floats, xr.Dataset]:
    """Draws by cells of log g, which keeps weights that g would round to 0; and the statistics."""
    from ab_pymc.agnostic.dirichlet_model import form_for

    prior, counts = cells.all_prior, cells.all_counts
    long_tails = form_for(prior, counts, problem.ess_ratio)["long_tails"]
    spare = (0, _padded_size(len(cells)) - len(cells))
    data = {
        "prior": np.pad(prior, spare, constant_values=_SPARE_MASS),
        "observed": np.pad(counts, spare),
        "settings": np.array([problem.prior_strength / problem.examples, problem.ess_ratio]),
    }
    sampler = _sampler(len(data["prior"]), long_tails, sampling.progressbar)
    trace = sampler.sample(sampling, data, target_accept=0.95 if long_tails else 0.8)
    logs = trace["posterior"]["log_g"].to_numpy()[..., : len(cells)]
    return logs.reshape(sampling.total, -1), trace["sample_stats"].to_dataset()


def normalised_in_place(logs: Floats, sampling: Sampling) -> xr.Dataset:
    """The cells' probabilities, written over ``logs``, which can be the run's largest array."""
    logs -= logs.max(axis=1, keepdims=True)
    q = np.exp(logs, out=logs)
    q /= q.sum(axis=1, keepdims=True)
    return xr.Dataset(
        {"q": (("chain", "draw", "cell"), q.reshape(sampling.chains, sampling.draws, -1))}
    )


def _padded_size(cells: int) -> int:
    if cells > _LARGEST_STEP:
        return cells + -cells % _LARGEST_STEP
    return max(1 << (cells - 1).bit_length(), _FEWEST_CELLS)


def _sampler(size: int, long_tails: bool, progressbar: bool) -> Sampler:
    import pymc as pm

    from ab_pymc.agnostic.dirichlet_model import gamma_poisson

    key = size, long_tails
    if key not in _SAMPLERS:
        with pm.Model(coords={"cell": range(size)}, check_bounds=False) as model:
            prior, counts = pm.Data("prior", np.ones(size)), pm.Data("observed", np.ones(size))
            rate, ratio = pm.Data("settings", np.ones(2), shape=(2,))
            # With swappable data, the densities' constants would be worked out at every step.
            g = gamma_poisson(prior, counts, rate, ratio, generative=False, long_tails=long_tails)
            pm.Deterministic("log_g", pm.math.log(g))
        _SAMPLERS[key] = compile_model(model, ["log_g"], progressbar=progressbar)
    return _SAMPLERS[key]
