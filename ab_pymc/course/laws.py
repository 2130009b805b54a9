"""Exact distributions that SciPy has no name for. They use sums over grids, and never a sampler."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike
from scipy import interpolate, special, stats

from ab_pymc.arguments import Floats
from ab_pymc.conjugate.formulas import Marginal

_BINS = 2000
_SCALES = 1000


def from_density(log_density: Callable[[Floats], Floats], low: float, high: float) -> Marginal:
    """The distribution with this log density, up to a constant, between ``low`` and ``high``."""
    edges = np.linspace(low, high, _BINS + 1)
    logs = log_density((edges[:-1] + edges[1:]) / 2)
    return stats.rv_histogram((special.softmax(logs), edges), density=False)()


def from_cdf(cdf: Callable[[Floats], ArrayLike], low: float, high: float) -> Marginal:
    edges = np.linspace(low, high, _BINS + 1)
    return stats.rv_histogram((np.diff(cdf(edges)).clip(0), edges), density=False)()


def beta_difference(first: Marginal, second: Marginal) -> Marginal:
    """Of the first less the second, which are independent."""
    seconds = second.ppf((np.arange(_SCALES) + 0.5) / _SCALES)
    return from_cdf(lambda x: first.cdf(x[:, None] + seconds).mean(axis=1), -1, 1)


def weighted_mean_below(values: ArrayLike, limit: ArrayLike) -> Floats:
    """Pr(q @ values < limit) for q ~ Dirichlet(1, ..., 1).

    The density is the B-spline with the values as its knots, and the integral of a B-spline is the
    sum of all those of the next degree that start no earlier.
    """
    inner = np.sort(np.asarray(values, dtype=float))
    n, low, high = len(inner), inner[0], inner[-1]
    knots = np.concatenate([np.full(n, low - 1), inner, np.full(n, high + 1)])
    return interpolate.BSpline(knots, np.repeat([0, 1], n), n - 1)(np.clip(limit, low, high))


def normal_given_scale(
    joint: Callable[[float], tuple[Floats, Floats]],
    y: ArrayLike,
    names: list[str],
    scale: Mapping[str, Marginal],
) -> dict[str, Marginal]:
    """The posterior of a model in which everything is normal once one scale is known.

    ``joint(scale)`` is the prior mean and covariance of ``y`` and then of the unknowns in
    ``names``. ``scale`` has the scale's name and its prior.
    """
    ((scale_name, prior),), y = scale.items(), np.asarray(y, dtype=float)
    top, n = float(prior.isf(1e-9)), len(y)
    edges = np.linspace(0, top, _SCALES + 1)
    logs, means, sds = [], [], []
    for each in (edges[:-1] + edges[1:]) / 2:
        mean, covariance = joint(each)
        of_y, across, gap = covariance[:n, :n], covariance[n:, :n], y - mean[:n]
        solved = np.linalg.solve(of_y, np.column_stack([gap, across.T]))
        logs.append(prior.logpdf(each) - (np.linalg.slogdet(of_y)[1] + gap @ solved[:, 0]) / 2)
        means.append(mean[n:] + across @ solved[:, 0])
        sds.append(np.sqrt(np.diag(covariance[n:, n:] - across @ solved[:, 1:])))
    weights = special.softmax(logs)
    mixtures = map(_mixture, [weights] * len(names), np.transpose(means), np.transpose(sds))
    return {
        scale_name: stats.rv_histogram((weights, edges), density=False)(),
        **dict(zip(names, mixtures, strict=True)),
    }


def _mixture(weights: Floats, means: Floats, sds: Floats) -> Marginal:
    centre = weights @ means
    reach = 20 * np.sqrt(weights @ (sds**2 + (means - centre) ** 2))
    cdf = lambda x: special.ndtr((x[:, None] - means) / sds) @ weights  # noqa: E731
    return from_cdf(cdf, centre - reach, centre + reach)
