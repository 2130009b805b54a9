"""From draws of the risks to the probability of being the best, or of any rank.

Ties are shared here alone.
"""

from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ab_pymc.arguments import Floats
from ab_pymc.inference.diagnostics import Diagnostics, effective_draws

_VALUES_AT_ONCE = 2**20
_ROUNDING = 1e-11
_MOST_BY_DRAWS = 200
_CONTRAST_WORK = 1e7  # pairs times draws
_FEWEST_DRAWS = 1000


class Wins:
    """Who has the least risk in each draw. Predictors come last, and a tie is shared equally.

    Risks within ``tolerance`` of the least are tied with it. No array of shares as large as the
    draws is ever made.
    """

    def __init__(self, risk: Floats, tolerance: float = 0.0) -> None:
        self.is_best = risk <= risk.min(axis=-1, keepdims=True) + tolerance
        self.ties = self.is_best.sum(axis=-1)

    def shares(self, predictor: int) -> Floats:
        """One predictor's share of each draw."""
        return self.is_best[..., predictor] / np.maximum(self.ties, 1)  # NaN has no winner

    def prob_best(self, weights: Floats | None = None) -> Floats:
        """Each predictor's mean share, over draws that count equally or by their ``weights``."""
        predictors, ties = self.is_best.shape[-1], self.ties.ravel()
        weights = np.ones(len(ties)) if weights is None else weights
        draws, winners = np.divmod(np.flatnonzero(self.is_best), predictors)
        return np.bincount(winners, weights[draws] / ties[draws], predictors) / weights.sum()

    def errors(self, diagnostics: Diagnostics | None) -> Floats:
        """The Monte Carlo standard error of each predictor's mean share."""
        predictors = range(self.is_best.shape[-1])
        return np.array([share_error(self.shares(j), diagnostics) for j in predictors])


class Contrasts:
    """Which rivals are surely ahead of each predictor, allowing for their number.

    Among many close predictors some look far ahead by luck alone, and Pr(best) believes them. So a
    rival counts as ahead only if its lead, in standard deviations, is more than the largest that
    any rival gets by chance. This is a multiple comparison with the best.

    ``rivals(chance)`` counts those ahead of each predictor and those behind, and each count is too
    high with that chance.
    """

    def __init__(self, regret: Floats) -> None:
        regret = regret.reshape(-1, regret.shape[-1])
        affordable = max(_CONTRAST_WORK / regret.shape[1] ** 2, _FEWEST_DRAWS)
        some = regret[:: max(int(len(regret) / affordable), 1)].T / (regret.max() or 1.0)
        self._means = some.mean(axis=1)
        self._centred = np.ascontiguousarray(some - self._means[:, None])
        self.rivals = cache(
            self._by_largest if len(some) <= _MOST_BY_DRAWS else self._by_bonferroni
        )

    def widened(self, ends: NDArray[np.intp], probability: float) -> NDArray[np.intp]:
        """These intervals of rank, with every rank that is not ruled out."""
        ahead, behind = self.rivals((1 - probability) / 2).T
        lower, upper = np.minimum(ends[:, 0], ahead + 1), np.maximum(ends[:, 1], len(ends) - behind)
        return np.column_stack([lower, upper])

    def _by_largest(self, chance: float) -> NDArray[np.intp]:
        leads, (sd, largest) = self._means[:, None] - self._means, self._luck
        ahead, behind = (
            np.quantile(largest, 1 - chance, axis=-1).clip(0).T[..., None] * sd * (1 + 1e-9)
        )
        return np.column_stack([(leads > ahead).sum(axis=1), (-leads > behind).sum(axis=1)])

    @cached_property
    def _luck(self) -> tuple[Floats, Floats]:
        """Each pair's deviation; and in each draw, the most luck of any rival, each way."""
        sd, largest = [], []
        for mean, centred in zip(self._means, self._centred, strict=True):
            luck = self._centred - centred
            sd.append(luck.std(axis=1))
            is_random = sd[-1] > _ROUNDING * np.maximum(self._means, mean)
            luck = luck[is_random] / sd[-1][is_random, None] if is_random.any() else 0 * luck
            largest.append([luck.max(axis=0), -luck.min(axis=0)])
        return np.array(sd), np.array(largest)

    def _by_bonferroni(self, chance: float) -> NDArray[np.intp]:
        """For so many predictors that the largest of each draw would take too long to find."""
        (count, draws), counts = self._centred.shape, []
        limit, variances = -special.ndtri(chance / (count - 1)), self._centred.var(axis=1)
        for rows in np.array_split(np.arange(count), count**2 // _VALUES_AT_ONCE + 1):
            sums = variances[rows, None] + variances
            sd = np.sqrt((sums - 2 / draws * self._centred[rows] @ self._centred.T).clip(0))
            leads, least = self._means[rows, None] - self._means, limit * sd + _ROUNDING**2
            counts.append(np.column_stack([(leads > least).sum(1), (-leads > least).sum(1)]))
        return np.concatenate(counts)


def share_error(shares: Floats, diagnostics: Diagnostics | None) -> float:
    """The Monte Carlo standard error of the mean of a (chain, draw) array of shares.

    It is never below 1 / (effective draws): an event that no draw showed is rare, not impossible.
    """
    ess = float(shares.size)
    if diagnostics is not None:
        ess = min(effective_draws(shares), ess) if np.ptp(shares) else diagnostics.least_ess
    return float(min(np.sqrt(shares.var() / ess + 1 / ess**2), 0.5))


def rank_chances(regret: Floats) -> Floats:
    """Predictors by ranks, from draws by predictors. Those that tie share their ranks equally."""
    regret = regret.reshape(-1, regret.shape[-1])
    count, step = regret.shape[1], max(_VALUES_AT_ONCE // regret.shape[1], 1)
    steps, places = np.zeros(count * (count + 1)), np.arange(count)
    for block in np.split(regret, range(step, len(regret), step)):
        order = np.argsort(block, axis=1)
        ranked = np.take_along_axis(block, order, axis=1)
        apart = np.diff(ranked, axis=1) > _ROUNDING * ranked[:, :-1]
        edge = np.ones((len(block), 1), dtype=bool)
        first = np.maximum.accumulate(np.hstack([edge, apart]) * places, axis=1)
        after = np.where(np.hstack([apart, edge]), places + 1, count)
        after = np.minimum.accumulate(after[:, ::-1], axis=1)[:, ::-1]
        # A share begins at a tie's first rank and ends after its last.
        for sign, rank in ((1, first), (-1, after)):
            cells = (order * (count + 1) + rank).ravel()
            steps += np.bincount(cells, sign / (after - first).ravel(), len(steps))
    chances = np.cumsum(steps.reshape(count, -1), axis=1)[:, :-1] / len(regret)
    return np.where(chances > 1e-12, chances, 0.0)


def rank_ends(chances: Floats, probability: float) -> np.ndarray:
    """Predictors by the two ends of the equal-tailed interval of rank, counting from 1."""
    below, tail = np.cumsum(chances, axis=1), (1 - probability) / 2
    return (
        np.column_stack([(below <= tail).sum(axis=1), (below < 1 - tail - 1e-12).sum(axis=1)]) + 1
    )
