"""The loss-vector Dirichlet model in PyMC: as the textbook writes it, and as NUTS likes it."""

from itertools import product
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ab_pymc.agnostic.cells import Cells
from ab_pymc.agnostic.corners import UnseenCorners
from ab_pymc.agnostic.gamma_weights import Gamma, ShortTail
from ab_pymc.agnostic.problem import Problem
from ab_pymc.errors import InputError

MOST_TEXTBOOK_PREDICTORS = 12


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
