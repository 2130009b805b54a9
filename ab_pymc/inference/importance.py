"""Importance sampling: a proposal that is fitted to a density, and the weighted points from it.

Points x are drawn from a proposal q, and weighted by p(x) / q(x). The mean weight is the integral
of p, and weighted averages are expectations under p. That holds for any q with no gaps, but is
precise only if q is close to p.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special
from scipy.stats import qmc

from ab_pymc.arguments import Floats
from ab_pymc.inference.modes import LogDensity, Mode
from ab_pymc.inference.weighted import effective

_WIDE_SHARE, _WIDE_SCALE = 0.15, 1.3
_MODES_SHARE = 0.03
_MOST_PARTS = 24
_ROUNDS = 30


@dataclass(frozen=True)
class Mixture:
    """Each part is a normal distribution with a little of a wider Cauchy, for the sake of tails.

    A part's covariance is ``axes @ axes.T``. It is never formed, as it would lose half the digits.
    """

    shares: Floats
    means: Floats
    axes: Floats

    @classmethod
    def at(cls, modes: list[Mode]) -> Self:
        shares = special.softmax([mode.log_mass for mode in modes]) + 0.2 / len(modes)
        means, axes = np.array([m.point for m in modes]), np.array([m.axes for m in modes])
        return cls(shares / shares.sum(), means, axes)

    def keeping(self, modes: list[Mode]) -> Self:
        """With a small part at each mode, so that no fit can forget one."""
        other = self.at(modes)
        shares = np.r_[self.shares * (1 - _MODES_SHARE), other.shares * _MODES_SHARE]
        return type(self)(shares, np.r_[self.means, other.means], np.r_[self.axes, other.axes])

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """Points from a scrambled Sobol sequence, their log densities, and a spare uniform each."""
        size = self.means.shape[1]
        uniform = qmc.Sobol(size + 2, bits=52, rng=rng).random(count).clip(1e-16, 1 - 1e-16)
        # Each part takes one run of the sequence. The random offset keeps its expected share exact.
        shares = np.outer(self.shares, [1 - _WIDE_SHARE, _WIDE_SHARE]).ravel()
        run = np.searchsorted(shares.cumsum()[:-1], (np.arange(count) + rng.random()) / count)
        points, is_wide = special.ndtri(uniform[:, :size]), run % 2 == 1
        points[is_wide] *= _WIDE_SCALE / special.ndtri((1 + uniform[is_wide, size, None]) / 2)
        for k, (mean, axes) in enumerate(zip(self.means, self.axes, strict=True)):
            points[run // 2 == k] = mean + points[run // 2 == k] @ axes.T
        return points, special.logsumexp(self.log_parts(points), axis=0), uniform[:, -1]

    def standardised(self, k: int, points: Floats) -> Floats:
        return (points - self.means[k]) @ np.linalg.inv(self.axes[k]).T

    def log_parts(self, points: Floats) -> Floats:
        """The log of each part's share times its density, as parts by points."""
        size, parts = points.shape[1], range(len(self.shares))
        squares = np.array([np.square(self.standardised(k, points)).sum(axis=1) for k in parts])
        normal = -(squares + size * np.log(2 * np.pi)) / 2
        power = (size + 1) / 2
        cauchy = special.gammaln(power) - size * np.log(_WIDE_SCALE)
        cauchy -= power * np.log(np.pi * (1 + squares / _WIDE_SCALE**2))
        both = np.logaddexp(np.log(1 - _WIDE_SHARE) + normal, np.log(_WIDE_SHARE) + cauchy)
        return both + (np.log(self.shares) - np.linalg.slogdet(self.axes)[1])[:, None]

    def refitted(self, points: Floats, weights: Floats, split: bool = False) -> Self:
        """One step of the EM algorithm. With ``split``, each large part becomes two."""
        owned = special.softmax(self.log_parts(points), axis=0) * weights
        size, parts = points.shape[1], []
        for k, own in enumerate(owned):
            if own.sum() < 1e-6:
                continue
            near = own > 1e-4 * own.sum() / len(own)
            z, halves = self.standardised(k, points[near]), [own := own[near]]
            # One point from a long tail would otherwise blow the part up.
            z *= np.minimum(1, (size**0.5 + 6) / np.linalg.norm(z, axis=1))[:, None]
            if split and effective(own) > 20 * (size + 5) and own.sum() > 0.5 / len(owned):
                halves = _halves(z, own)
            for half in halves:
                # Few points move a part only a little.
                trust = effective(half) / (effective(half) + size + 2)
                mean = trust * np.average(z, axis=0, weights=half)
                seen = (z - mean).T * (half / half.sum()) @ (z - mean)
                sizes, directions = np.linalg.eigh(trust * seen + (1 - trust) * np.eye(size))
                axes = self.axes[k] @ directions[:, ::-1] * np.sqrt(sizes[::-1].clip(1e-6))
                parts.append((half.sum(), self.means[k] + self.axes[k] @ mean, axes))
        shares, means, axes = map(np.array, zip(*parts, strict=True))
        return type(self)(shares / shares.sum(), means, axes)


def _halves(z: Floats, weights: Floats) -> list[Floats]:
    """Cut across the direction in which the spread changes, which is the axis of a funnel."""
    z = z - np.average(z, axis=0, weights=weights)
    squares = np.square(z).sum(axis=1)
    side = z @ (weights * np.log1p(squares) @ z) > 0
    return [weights * (0.02 + 0.96 * side), weights * (0.98 - 0.96 * side)]


def fit_proposal(f: LogDensity, modes: list[Mode], rng: np.random.Generator) -> Mixture:
    """Start at the modes, and refit to the weighted points, adding parts while that pays."""
    fitted = best = Mixture.at(modes)
    size = len(modes[0].point)
    record, stale = 0.0, 0
    for step in range(_ROUNDS):
        proposal = fitted.keeping(modes)
        wanted = min(max(60 * (size + 5) * len(fitted.shares), 400 * size, 2000), 2**16)
        points, log_q, _ = proposal.draw(2 ** int(np.ceil(np.log2(wanted))), rng)
        logs = f(points) - log_q
        if not np.isfinite(logs).any():
            break
        efficiency = effective(special.softmax(logs)) / len(logs)
        stale = 0 if efficiency > 1.05 * record else stale + 1
        if efficiency > 0.9 * record:
            best, record = proposal, max(record, efficiency)
        if (step and efficiency > 0.75) or stale >= (3 if record > 0.3 else 8):
            break
        weights = _tempered(logs, 10 * (size + 5))
        split = step >= 2 and len(fitted.shares) < _MOST_PARTS
        for turn in range(3):
            fitted = fitted.refitted(points, weights, split and turn == 0)
    return best


def _tempered(logs: Floats, enough: int) -> Floats:
    """Weights, flattened until enough of them count. They then lead part of the way to p."""
    for power in 0.7 ** np.arange(80):
        if effective(weights := special.softmax(power * logs)) >= enough:
            break
    return weights


def refined(
    proposal: Mixture, points: Floats, logs: Floats, values: Floats, rng: np.random.Generator
) -> Mixture:
    """Learn from a large sample that was not precise enough, and so from its rare heavy points.

    Moments need more points in the tails of the ``values`` than the density itself would put there.
    """
    weights = _tempered(logs, 1000)
    low, middle, high = np.quantile(
        values[rng.choice(len(logs), 2000, p=weights)], [0.1, 0.5, 0.9], 0
    )
    far = np.nan_to_num(abs(values - middle) / (high - low), posinf=0).max(axis=1)
    tails = weights * far.clip(0.01, 30) ** 3
    weights = 0.75 * weights + 0.25 * tails / tails.sum()
    chances = np.minimum(2**15 * weights, 1)
    kept = rng.random(len(points)) < chances
    fitted, weights = proposal, weights[kept] / chances[kept]
    for turn in range(6):
        split = turn == 0 and len(fitted.shares) < _MOST_PARTS
        fitted = fitted.refitted(points[kept], weights, split)
    return fitted
