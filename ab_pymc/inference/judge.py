"""How surprising a Monte Carlo estimate is, always as a standard normal score.

A plain (estimate - reference) / error is far from normal for a rare event, which is where most
probabilities of being best lie. These scores keep their false-alarm rate there.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ab_pymc.arguments import Floats

FALSE_ALARM = 0.001


def z_limit(false_alarm: float, comparisons: int) -> float:
    """The score that correct draws exceed anywhere with probability at most ``false_alarm``."""
    return float(-special.ndtri(false_alarm / (2 * max(comparisons, 1))))


def student_z(t: ArrayLike, df: ArrayLike) -> Floats:
    """The normal score of a ratio whose standard error is itself estimated."""
    t = np.asarray(t, dtype=float)
    return np.sign(t) * _score(special.stdtr(df, -np.abs(t)))


def binomial_z(share: ArrayLike, draws: ArrayLike, probability: ArrayLike) -> Floats:
    """The normal score of seeing ``share`` in (effective) ``draws``, from the binomial's tail."""
    share, draws, probability = np.broadcast_arrays(share, draws, np.clip(probability, 0, 1))
    above = share > probability
    hits = np.where(above, share, 1 - share) * draws
    tail = special.betainc(
        np.maximum(hits, 1e-300), draws - hits + 1, np.where(above, probability, 1 - probability)
    )
    return np.where(share == probability, 0.0, np.where(above, 1, -1) * _score(tail))


def two_sample_z(
    first: ArrayLike, first_draws: ArrayLike, second: ArrayLike, second_draws: ArrayLike
) -> Floats:
    """The normal score of two shares of one event: the signed root of the likelihood ratio."""
    p, n, q, k = (np.asarray(x, dtype=float) for x in (first, first_draws, second, second_draws))
    pooled = (p * n + q * k) / (n + k)
    # Continuity correction: move half a hit from the larger share to the smaller.
    excess = np.sign(p - q) * np.maximum(np.abs(p - pooled) * n - 0.5, 0)
    ratio = n * _divergence(pooled + excess / n, pooled) + k * _divergence(
        pooled - excess / k, pooled
    )
    return np.sign(excess) * np.sqrt(2 * np.maximum(ratio, 0))


def _divergence(p: Floats, q: Floats) -> Floats:
    p, q = np.clip(p, 0, 1), np.clip(q, 0, 1)
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def _score(tail: Floats) -> Floats:
    return np.maximum(-special.ndtri(np.maximum(tail, 1e-300)), 0)
