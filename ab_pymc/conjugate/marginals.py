"""Summaries of one-dimensional SciPy distributions, also where a mode or a moment is missing."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ab_pymc.arguments import Floats

# A frozen SciPy distribution. The families name every argument, so ``kwds`` holds them all.
type Marginal = Any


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
