"""The PyMC models of the tests, each a prior and a likelihood.

Every number that comes from the scores is a ``pm.Data``, so one compilation serves any
scores. Fold scores enter by their sufficient statistics (``Differences.statistics``).
This module loads PyMC; the tests import it only when they sample.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ab_pymc.agnostic.models.dirichlet_pymc import gamma_poisson
from ab_pymc.algorithms.differences import SIGMA_LIMIT
from ab_pymc.arguments import Floats
from ab_pymc.inference.modelling import new_model

type Statistics = Mapping[str, Floats]

# The trapezoid rule converges geometrically on a smooth density. The long left side reaches the
# tiny precisions that explain an outlier.
_NODES = 0.6 * np.arange(-23, 9)
_UNIT = float(np.log(np.expm1(1)))  # where the softplus is 1


def win_rate_model(data: Statistics) -> pm.Model:
    """A uniform win rate, and data sets that each show their winner only with some probability."""
    with new_model() as model:
        wins = pm.Data("wins", data["wins"])
        rate = pm.Uniform("win_rate", 0, 1)
        # Who truly won each data set is summed out.
        pm.Potential("evidence", pt.log(rate * wins + (1 - rate) * (1 - wins)))
    return model


def correlated_t_model(data: Statistics) -> pm.Model:
    """Equally correlated normal differences, under the prior 1 / sigma."""
    with new_model() as model:
        given = _given(data)
        log_sigma = pm.Flat("log_sigma")
        sigma = pm.Deterministic("sigma", pt.exp(log_sigma))
        # Measuring delta in sigmas from the mean leaves NUTS no funnel. The Jacobian of that
        # change of variable keeps the prior on delta flat.
        delta = pm.Deterministic("delta", given["mean"] + sigma * pm.Flat("offset"))
        pm.Potential("jacobian", pt.log(sigma))
        _observe_squares(given, sigma)
        pm.Normal("observed_mean", delta, sigma * pt.sqrt(given["noise"]), observed=given["mean"])
    return model


def weights_model(data: Statistics) -> pm.Model:
    """Dirichlet weights as normalised Gamma variables, on real and imaginary data sets."""
    with new_model({"cell": range(len(data["seen"]))}) as model:
        # Only the imaginary data sets have prior mass; the real ones have the improper prior 1 / g.
        g = gamma_poisson(data["prior"], data["seen"], rate=1.0, ess_ratio=1.0)
        pm.Deterministic("weights", g / g.sum(), dims="cell")
    return model


def hierarchical_model(data: Statistics) -> pm.Model:
    """The model of Corani et al., with each data set's true difference integrated out.

    A data set's mean is then a Student t plus normal noise: a mixture of normals. Left in, the
    true differences form a funnel when the data sets barely differ, and two modes that NUTS
    seldom crosses when one data set may or may not be an outlier.
    """
    with new_model() as model:
        given = _given({**data, **_rough_estimates(data)})
        shape = pm.Uniform("nu_shape", 1, 2)
        rate = pm.Uniform("nu_rate", 0.01, 0.1)
        nu = pm.Deterministic("nu", 1 + pm.Gamma("nu_minus_one", shape, rate))
        sigma0 = _uniform("sigma0", 0, given["sigma0_limit"], 0, given["spread"])
        # Steps that shrink with sigma0 suit both a tight cluster of data sets and a wide spread.
        step = pt.sqrt((sigma0**2 + given["error"] ** 2) / given["mean"].size)
        limit = given["delta0_limit"]
        delta0 = _uniform("delta0", -limit, limit, given["median"], step)
        sigma = _uniform("sigma", given["sigma_floor"], SIGMA_LIMIT, given["within"], given["step"])

        _observe_squares(given, sigma)
        weights, variances = normal_mixture(nu, pt)
        precision = 1 / (sigma0**2 * variances + (sigma**2 * given["noise"])[:, None])
        distance = (given["mean"] - delta0)[:, None]
        densities = pt.sqrt(precision) * pt.exp(-precision * distance**2 / 2)
        pm.Potential("observed_mean", pt.log((weights * densities).sum(axis=1)))
    return model


def _uniform(name: str, low: Any, high: Any, guess: Any, step: Any) -> Any:
    """``pm.Uniform``, but NUTS starts near the ``guess`` and counts in about that ``step``.

    The sigmoid of a standard logistic variable is uniform, so neither changes the prior. The middle
    of a vague prior is a bad start: a chain that falls from there can overshoot into a tail with a
    constant gradient, where nutpie's tuning shrinks its steps to nothing.
    """
    below, above = 1 + (guess - low) / step, 1 + (high - guess) / step
    centre, slope = pt.log(below / above), 1 / below + 1 / above
    steps = pm.Logistic(f"{name}_steps", -centre / slope, 1 / slope)
    return pm.Deterministic(name, low + (high - low) * pt.sigmoid(centre + slope * steps))


def _rough_estimates(data: Statistics) -> Statistics:
    """Where the hierarchical posterior lies, by medians, which follow the largest cluster."""
    means, degrees, floor = data["mean"], data["degrees"], data["sigma_floor"]
    within = np.sqrt(data["squares"] / degrees).clip(floor, SIGMA_LIMIT)
    median, error = np.median(means), np.median(within * np.sqrt(data["noise"]))
    return {
        "within": within,
        # A deviation that rests on its floor is known more closely.
        "step": within / np.where(within > floor, np.sqrt(degrees), degrees),
        "median": median.clip(-data["delta0_limit"], data["delta0_limit"]),
        "error": error,
        "spread": np.median(np.abs(means - median)) + error,
    }


def _given(data: Statistics) -> dict[str, Any]:
    return {name: pm.Data(name, values) for name, values in data.items()}


def _observe_squares(given: Mapping[str, Any], sigma: Any) -> None:
    # A scaled chi-squared, written out because a sum of squares of zero has no such density.
    log_density = -given["degrees"] * pt.log(sigma) - given["squares"] / (2 * sigma**2)
    pm.Potential("observed_squares", log_density)


def normal_mixture(nu: Any, maths: Any = np) -> tuple[Any, Any]:
    """Weights and variances, along a last axis, of normals that add up to a standard t.

    A t is a normal whose precision is Gamma(nu / 2, nu / 2). That precision is integrated in a
    coordinate in which it is near a standard normal whatever ``nu`` is. ``maths`` is NumPy, or
    ``pytensor.tensor`` inside a model.
    """
    shape = nu / 2
    growth = maths.exp(_UNIT + 0.8 * _NODES / maths.sqrt(shape))
    root = maths.log1p(growth)
    precision = root**2
    jacobian = growth / (1 + growth) / root  # of log precision, up to a constant
    weights = maths.exp(shape * (maths.log(precision) - precision + 1)) * jacobian
    return weights / weights.sum(axis=-1, keepdims=True), 1 / precision
