"""Expectations, moments and quantiles from weighted points, each with its standard error."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ab_pymc.arguments import Floats

REPLICATES = 32
LEVELS = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)
# No answer has a larger standard error than this, in posterior standard deviations.
MAX_ERROR = 0.004
_SCORES = np.linspace(-4, 4, 401)
_GRID = special.ndtr(_SCORES)


def effective(weights: Floats) -> float:
    """Kish's effective number of points."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


class Measured(NamedTuple):
    """A number and its standard error."""

    value: float = np.nan
    error: float = np.nan


@dataclass(frozen=True, eq=False)
class LogWeights:
    """The log weights of several independent replicates, end to end."""

    logs: Floats

    @cached_property
    def shares(self) -> Floats:
        return special.softmax(self.logs)

    def resampled(self, size: Any, rng: np.random.Generator) -> Any:
        """The places of points that are drawn by their weights."""
        return rng.choice(len(self.logs), size, p=self.shares)

    def cleaned(self, values: Floats) -> Floats:
        """Change the rows of points that are too light to matter, where a value may overflow."""
        values[self.shares < 1e-100] = values[self.shares.argmax()]
        return values

    def mean(self, values: Floats) -> Measured:
        value = self.shares @ values
        return Measured(float(value), self._error(self.shares * (values - value)))

    @property
    def log_integral(self) -> Measured:
        value = special.logsumexp(self.logs) - np.log(len(self.logs))
        return Measured(float(value), self._error(self.shares - 1 / len(self.logs)))

    def settles(self, sizes: Floats | float = 1.0) -> bool:
        """Whether the mean of these positive values would settle down as points were added.

        It would not if the largest terms of the sum matter, and their tail is too long. That is a
        Pareto k above 0.7, here by Hill's estimate. Above 1 the mean does not exist.
        """
        terms, count = self.shares * sizes, int(np.sqrt(len(self.logs)) / 8)
        largest = np.partition(terms, -count - 1)[-count - 1 :]
        if largest.max() <= 1e-3 * terms.sum() < np.inf:
            return True
        return bool(np.log(largest[1:] / largest[0]).mean() < 0.7)

    @staticmethod
    def _error(terms: Floats) -> float:
        """The spread of the replicates, and one point more, as all may have missed a rare one."""
        sums = terms.reshape(REPLICATES, -1).sum(axis=1)
        return float(np.hypot(np.sqrt(REPLICATES) * sums.std(ddof=1), abs(terms).max()))


class WeightedMarginal:
    """The distribution of one quantity. A moment that is missing or imprecise is NaN.

    ``below`` is the probability below each of the ``cuts``. Those are the quantiles, but moved off
    any value that has a probability of its own.
    """

    def __init__(self, values: Floats, weights: LogWeights) -> None:
        if weights.shares @ np.isnan(values) > 1e-9:
            values = np.full(len(values), np.nan)
        order = values.argsort()
        ordered, cumulative = values[order], weights.shares[order].cumsum()

        def at(levels: ArrayLike) -> Floats:
            return ordered[cumulative.searchsorted(levels).clip(0, len(values) - 1)]

        self._grid, quantiles = at(_GRID), at(LEVELS)
        following = ordered[ordered.searchsorted(quantiles, "right").clip(0, len(values) - 1)]
        self.cuts = np.where(following > quantiles, (quantiles + following) / 2, np.inf)
        self.below = [weights.mean(values < cut) for cut in self.cuts]
        self.quantiles = [
            Measured(quantile, np.ptp(at([level - 3 * error, level + 3 * error])) / 6)
            for level, quantile, (_, error) in zip(LEVELS, quantiles, self.below, strict=True)
        ]
        self.mean, self.sd, self.kurtosis = _moments(values, weights, float(at(0.5)))

    @property
    def worst_error(self) -> float:
        """Of the probabilities below the quantiles, as a share of one draw's."""
        shares = ((p, error) for p, error in self.below if 0.01 < p < 0.99)
        return max((error / np.sqrt(p * (1 - p)) for p, error in shares), default=0.0)

    def cdf(self, x: ArrayLike) -> Floats:
        return np.interp(np.asarray(x), self._grid, _GRID, 0, 1)

    def outside(self, low: float, high: float) -> tuple[float, float]:
        """At least so much probability lies below the one value, and above the other."""
        lower, upper = _GRID[self._grid < low], 1 - _GRID[self._grid > high]
        return lower.max(initial=0), upper.max(initial=0)

    def normal_score(self, x: Floats) -> Floats:
        """The standard normal value at the same level, up to 4."""
        return np.interp(x, self._grid, _SCORES)

    def ppf(self, level: ArrayLike) -> Floats:
        return np.interp(np.asarray(level), _GRID, self._grid)


def _moments(
    values: Floats, weights: LogWeights, median: float
) -> tuple[Measured, Measured, float]:
    """The mean, the standard deviation and the kurtosis."""
    # From the median, which keeps the digits far from zero.
    gaps: Floats = np.where(np.isnan(values) & ~np.isnan(median), 0, values - median)
    if not gaps.any():
        return Measured(median, 0.0), Measured(0.0, 0.0), np.nan
    mean, sd, kurtosis = Measured(), Measured(), np.nan
    # A quantity that meets its extreme again, such as an event, is bounded and has every moment.
    is_bounded = np.isfinite(most := abs(gaps).max()) and (abs(gaps) == most).sum() > 1
    if not (is_bounded or weights.settles(abs(gaps))):
        return mean, sd, kurtosis
    unit = float(weights.shares @ abs(gaps))  # which stands in for a missing deviation
    shift, error = weights.mean(gaps / unit)
    variance, variance_error = weights.mean(squares := (gaps / unit - shift) ** 2)
    has_variance = is_bounded or weights.settles(squares)
    if error < MAX_ERROR * (variance**0.5 if has_variance else 1):
        mean = Measured(median + unit * shift, unit * error)
        if has_variance and variance_error < 2 * MAX_ERROR * variance:
            sd = Measured(unit * variance**0.5, unit * variance_error / (2 * variance**0.5))
            if weights.settles(squares**2):
                kurtosis = float(weights.shares @ squares**2) / variance**2
    return mean, sd, kurtosis
