"""From draws of the risks to the probability of being the best. Ties are shared here alone."""

import numpy as np

from ab_pymc.arguments import Floats
from ab_pymc.inference.diagnostics import Diagnostics, effective_draws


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


def share_error(shares: Floats, diagnostics: Diagnostics | None) -> float:
    """The Monte Carlo standard error of the mean of a (chain, draw) array of shares.

    It is never below 1 / (effective draws): an event that no draw showed is rare, not impossible.
    """
    ess = float(shares.size)
    if diagnostics is not None:
        ess = min(effective_draws(shares), ess) if np.ptp(shares) else diagnostics.least_ess
    return float(min(np.sqrt(shares.var() / ess + 1 / ess**2), 0.5))
