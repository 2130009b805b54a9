"""The loss-vector Dirichlet model in PyMC: as the textbook writes it, and as NUTS likes it."""

from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.compile.builders import OpFromGraph
from pytensor.tensor.random.basic import GammaRV
from scipy import special

from ab_pymc.agnostic.models.cells import Cells, UnseenCorners, is_proper
from ab_pymc.agnostic.problem import RUN_TAIL, Problem
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.modelling import new_model

MOST_TEXTBOOK_PREDICTORS = 12


def textbook_model(problem: Problem) -> pm.Model:
    """A Dirichlet prior and a Multinomial likelihood over all 2^d corners."""
    corners, counts = _corner_counts(problem)
    with new_model({"cell": range(len(corners)), "predictor": problem.names}) as model:
        q = pm.Dirichlet(
            "q", np.full(len(corners), problem.prior_strength / len(corners)), dims="cell"
        )
        if problem.ess_ratio == 1:
            pm.Multinomial("counts", counts.sum(), q, observed=counts, dims="cell")
        else:  # a Multinomial would cut fractional counts to whole ones
            pm.Potential("counts", problem.ess_ratio * counts @ pt.log(q))
        pm.Deterministic("risk", q @ corners, dims="predictor")
    return model


def gamma_model(
    problem: Problem, cells: Cells, rate: float, with_risk: bool = True, frozen: bool = False
) -> pm.Model:
    """The same posterior from Gamma weights and Poisson counts, on the seen cells and one more.

    With strata, q sums to 1 in each. ``weights`` are what each cell's rows count for in a mean.
    """
    predictors = {"predictor": problem.names} if with_risk else {}
    with new_model({"cell": range(len(cells)), **predictors}) as model:
        g = gamma_poisson(cells.all_prior, cells.all_counts, rate, problem.ess_ratio, frozen)

        def shares_of(weights: Any) -> Any:
            if cells.strata is None:
                return weights / weights.sum()
            return weights / pt.zeros(len(problem.shares))[cells.strata].inc(weights)[cells.strata]

        q = pm.Deterministic("q", shares_of(g), dims="cell")
        weights = shares_of(q * cells.all_sizes)
        if cells.strata is not None:
            weights *= problem.shares[cells.strata]
        if not with_risk:
            pm.Deterministic("weights", weights, dims="cell")
        elif cells.merged or problem.run_errors is not None:
            _forward_risk(weights, cells, problem)
        else:
            risk = _means(weights, problem.sign * cells.vectors, cells)
            pm.Deterministic("risk", risk, dims="predictor")
    return model


def _means(weights: Any, vectors: Any, cells: Cells) -> Any:
    """With gaps, each stratum's mean is over the rows on which the predictor has a result."""
    if cells.present is None:
        return weights @ vectors
    if cells.strata is None or cells.shares is None:
        return weights @ (cells.present * vectors) / (weights @ cells.present)
    counted = np.flatnonzero(cells.shares)
    inside = weights * (cells.strata == counted[:, None])
    return cells.shares[counted] @ (inside @ (cells.present * vectors) / (inside @ cells.present))


def gamma_poisson(
    prior: Floats, counts: Floats, rate: float, ess_ratio: float, frozen: bool = False
) -> pt.TensorVariable:
    """Add g ~ Gamma(prior, rate) and counts ~ Poisson(g) to the model; g / sum(g) is Dirichlet.

    With ``pm.Data``, one compilation of ours serves every table. But nutpie's own compiler then
    works out their logarithms and gamma functions at each step, unless they are ``frozen``.
    """

    def data(name: str, value: Any, dims: str | None = None) -> Any:
        return (
            pt.constant(value, name, dtype="float64") if frozen else pm.Data(name, value, dims=dims)
        )

    alpha, k = data("prior_mass", prior, "cell"), data("counts_data", counts, "cell")
    beta = data("prior_rate", float(rate))
    rho = 1.0 if ess_ratio == 1 else data("ess_ratio_data", ess_ratio)
    long_tails = (prior + ess_ratio * counts).min() < 1
    transform = ShortTail(alpha + rho * k) if long_tails else pm.distributions.transforms.log
    if is_proper(prior):
        g = Gamma("g", alpha, beta, default_transform=transform, dims="cell")
    else:  # pm.Gamma refuses a shape of 0, which is the improper prior 1 / g
        g = pm.CustomDist(
            "g",
            alpha,
            beta,
            logp=lambda g, alpha, beta: (alpha - 1) * pt.log(g) - beta * g,
            support_point=lambda g, size, alpha, beta: pt.ones_like(alpha),
            default_transform=transform,
            dims="cell",
        )
    if ess_ratio == 1:
        pm.Poisson("counts", g, observed=k, dims="cell")
    else:  # pm.Poisson would cut the fractional counts to whole ones
        pm.CustomDist(
            "counts",
            g,
            rho,
            logp=lambda k, g, rho: rho * (k * pt.log(g) - g),
            observed=k,
            dims="cell",
        )
    return g


def _forward_risk(weights: Any, cells: Cells, problem: Problem) -> None:
    """Add ``risk`` as a predictive variable: NUTS sees no merged cell's inside, and no runs."""
    sign, predictors = problem.sign, len(problem.names)

    def inside(merged: UnseenCorners) -> Any:
        return _mean_of_merged_cell()(
            pm.Uniform.dist(shape=(merged.sticks, 3 + predictors - merged.code_bits)),
            np.array(merged.mass),
            sign * np.array([merged.low, merged.high]),
            np.append(merged.unseen_below, merged.count),
            merged.bit_of,
            2 ** np.arange(merged.code_bits),
        )

    def risk(weights: Any, size: Any) -> Any:
        insides = [inside(merged)[None] for merged in cells.merged]
        means = _means(weights, pt.concatenate([sign * cells.vectors, *insides]), cells)
        if problem.run_errors is not None:
            errors, degrees = problem.run_errors
            limit = special.stdtrit(degrees, 1 - RUN_TAIL)
            means += errors * pt.clip(pm.StudentT.dist(degrees), -limit, limit)
        return pt.specify_shape(means, predictors)

    # Marked as observed only to keep it from the sampler; it adds nothing to the log density.
    pm.CustomDist(
        "risk",
        weights,
        dist=risk,
        logp=lambda risk, weights: pt.zeros(()),
        signature="(cell)->(predictor)",
        observed=problem.observed,
        dims="predictor",
    )


@cache
def _mean_of_merged_cell() -> OpFromGraph:
    """``UnseenCorners.draw_means`` as a graph, from a row of uniform numbers for each piece."""
    uniform, mass, bounds = pt.dmatrix(), pt.dscalar(), pt.dvector()
    unseen_below, bit_of, powers = pt.lvectors(3)
    left = pt.exp(pt.cumsum(pt.log(uniform[1:, 0])) / mass)
    pieces = -pt.diff(pt.concatenate([[1.0], left, [0.0]]))
    halves = (2**31 * uniform[:, 1:3]).astype("int64")  # one float holds too few bits for a rank
    ranks = (halves[:, 0] * 2**31 + halves[:, 1]) % unseen_below[-1]
    codes = ranks + pt.searchsorted(unseen_below, ranks, "right")
    bits = pt.concatenate([codes[:, None] // powers % 2, uniform[:, 3:] < 0.5], axis=1)
    inside = bounds[0] + (bounds[1] - bounds[0]) * (pieces @ bits)[bit_of]
    return OpFromGraph([uniform, mass, bounds, unseen_below, bit_of, powers], [inside], inline=True)


def _corner_counts(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    predictors = len(problem.names)
    values, sizes = problem.example_values()
    if predictors > MOST_TEXTBOOK_PREDICTORS:
        reason = (
            f"it has a cell for each of the 2^{predictors} loss vectors, and past "
            f"{MOST_TEXTBOOK_PREDICTORS} predictors they are too many and too empty for NUTS"
        )
    elif problem.bounds is None or not np.isin(values, problem.bounds).all() or np.ptp(sizes):
        reason = "it needs zero-one losses without gaps, with one example a row"
    elif problem.stratum_codes is not None or problem.prior_cell_size != 1:
        reason = "it has no strata, and no groups but those of repeats"
    elif problem.prior_spread or problem.run_errors is not None:
        reason = "it has no training runs, and no imaginary examples but its corners"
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
