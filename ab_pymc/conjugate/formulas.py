"""What the closed forms share: their algebra, and summaries of their marginals.

The algebra is written so that large numbers do not cancel. The summaries allow for a mode or a
moment that is missing.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg, special, stats

from ab_pymc.arguments import Floats

LOG_2PI = float(np.log(2 * np.pi))

# A frozen SciPy distribution. The families name every argument, so ``kwds`` holds them all.
type Marginal = Any


def log_rising(a: ArrayLike, k: ArrayLike) -> Floats:
    """log(Gamma(a + k) / Gamma(a)), which stays accurate when a is far larger than k."""
    some = np.asarray(k) > 0
    k = np.where(some, k, 1.0)
    return np.where(some, special.gammaln(k) - special.betaln(a, k), 0.0)


def log_gamma_integral(alpha: float, beta: float, shape_gain: float, rate_gain: float) -> float:
    """log E[t^shape_gain exp(-rate_gain t)] for t ~ Gamma(alpha, rate beta).

    It is the heart of the evidence wherever a rate or a precision is unknown.
    """
    return float(
        log_rising(alpha, shape_gain)
        - alpha * np.log1p(rate_gain / beta)
        - shape_gain * np.log(beta + rate_gain)
    )


def centred(x: Floats) -> tuple[Floats, Floats]:
    """The mean along the first axis (zero if there is nothing), and the deviations from it.

    Sums of squares must come from these deviations: sum(x^2) - n mean^2 cancels far from zero.
    """
    if not len(x):
        return np.zeros(x.shape[1:]), x
    shifted = x - x[0]  # exactly zero for all-equal data
    offset = shifted.mean(axis=0)
    return x[0] + offset, shifted - offset


def blend(first: ArrayLike, first_weight: float, second: ArrayLike, second_weight: float) -> Floats:
    """The weighted mean of two values, as a step away from the heavier one."""
    if second_weight > first_weight:
        return blend(second, second_weight, first, first_weight)
    step = second_weight / (first_weight + second_weight)
    return np.asarray(first) + step * np.subtract(second, first)


def triangle(rows: Floats) -> Floats:
    """The upper triangular R with R'R = rows' rows, found without forming that product."""
    upper = np.linalg.qr(rows, mode="r")
    return upper * np.where(np.diag(upper) < 0, -1, 1)[:, None]


def inverse_root(upper: Floats) -> Floats:
    """The lower Cholesky factor of the inverse of ``upper' upper``."""
    return triangle(linalg.solve_triangular(upper, np.eye(len(upper))).T).T


def student(alpha: float, loc: Any, variance_scale: Any) -> Marginal:
    """Normal(loc, c v) averaged over v ~ InverseGamma(alpha, beta), given c times beta."""
    return stats.t(df=2 * alpha, loc=loc, scale=(variance_scale / alpha) ** 0.5)


def has_moment(marginal: Marginal, order: int) -> bool:
    """Whether E|x|^order is finite."""
    tail = {"t": "df", "invgamma": "a"}.get(marginal.dist.name)
    return tail is None or marginal.kwds[tail] > order


def mean(marginal: Marginal) -> float:
    """The mean: infinite for one heavy tail, and NaN for two, where SciPy says infinite."""
    if marginal.dist.name == "t" and not has_moment(marginal, 1):
        return math.nan
    return float(marginal.mean())


def means(marginals: Iterable[Marginal]) -> Floats:
    """Each marginal's mean."""
    return np.array([mean(marginal) for marginal in marginals])


def variances(marginals: Iterable[Marginal]) -> Floats:
    """Each marginal's variance."""
    return np.array([marginal.var() for marginal in marginals])


def mode(marginal: Marginal) -> float:
    """Where the density is highest, which may be an end, or NaN if there is no single place."""
    kwds = marginal.kwds
    match marginal.dist.name:
        case "norm" | "t":
            return kwds["loc"]
        case "gamma":
            return max(kwds["a"] - 1, 0) * kwds["scale"]
        case "invgamma":
            return kwds["scale"] / (kwds["a"] + 1)
        case "beta":
            a, b = kwds["a"], kwds["b"]
            if a == b == 1 or max(a, b) < 1:
                return math.nan
            return (a - 1) / (a + b - 2) if min(a, b) > 1 else float(a > b)
    raise NotImplementedError(f"the mode of {marginal.dist.name} is not known here")


def summarise(marginals: Mapping[str, Marginal], probability: float) -> pd.DataFrame:
    """One row for each marginal, with its equal-tailed interval of this ``probability``."""
    tail = (1 - probability) / 2
    rows = {
        name: [mean(m), m.std(), mode(m), m.median(), m.ppf(tail), m.isf(tail)]
        for name, m in marginals.items()
    }
    columns = ["mean", "sd", "mode", "median", "lower", "upper"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns, dtype=float)
