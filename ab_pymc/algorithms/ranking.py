"""Ranks of many algorithms: the probability of the best, and an interval for each."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from ab_pymc.agnostic.ranks import Wins, rank_chances, rank_ends
from ab_pymc.algorithms.differences import FEW_DATASETS, ROUNDING, correlated_variance
from ab_pymc.algorithms.result import LEVEL
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.sampling import Sampling
from ab_pymc.messages import option, warn
from ab_pymc.wording import counted, listed

PRIOR_STRENGTH = 2.0  # one imaginary data set each way: for two algorithms, the uniform prior
_FEWEST_WITHOUT_PRIOR = 5
_WEIGHTS_AT_ONCE = 2**20
_TIE = 1e-9  # mean ranks this near differ only by rounding


def rank_across(
    sets: Sequence[Floats],
    labels: Sequence[str],
    names: Sequence[str],
    higher_is_better: bool,
    prior_strength: float | None,
    sampling: Sampling,
) -> pd.DataFrame:
    """The Bayesian bootstrap over data sets, with an algorithm's rank as its loss on each."""
    whole = [_complete_rows(scores) for scores in sets]
    if lacking := [label for label, rows in zip(labels, whole, strict=True) if not len(rows)]:
        text = f"Ranks leave out data set {listed(lacking)}, where no fold has every score."
        warn("unranked-datasets", text)
    means = np.array([rows.mean(axis=0) for rows in whole if len(rows)])
    _refuse_under_two(len(means), "data set")
    losses = np.array([_contested(rows).mean(axis=0) for rows in whole if len(rows)])
    ranks = _ranks(-losses if higher_is_better else losses)

    rng, step = sampling.rng("ranks"), max(_WEIGHTS_AT_ONCE // len(ranks), 1)
    counts = (min(step, sampling.total - done) for done in range(0, sampling.total, step))
    design = np.column_stack([ranks, np.ones(len(ranks))])
    drawn = np.concatenate([rng.standard_exponential((n, len(ranks))) @ design for n in counts])
    sums, totals = drawn[:, :-1], drawn[:, -1:]
    strength = PRIOR_STRENGTH if prior_strength is None else prior_strength
    one_way, other_way = rng.standard_gamma(strength / 2, (2, sampling.total, 1))
    # Each end allows for an unseen data set with the most extreme rank on its side. For two
    # algorithms that is the interval of Clopper and Pearson.
    tail = (1 - LEVEL) / 2
    lower = np.quantile((sums + one_way) / (totals + one_way), tail, axis=0)
    upper = np.quantile((sums + other_way * len(names)) / (totals + other_way), 1 - tail, axis=0)

    leader, rival = np.argsort(ranks.mean(axis=0), kind="stable")[:2]
    telling = ranks[ranks[:, leader] != ranks[:, rival]]
    if len(telling) and (len(telling) < FEW_DATASETS or prior_strength):
        # The imaginary data sets are a real one, and the same with the leaders' ranks exchanged.
        # Random orders would drown the steady lead that the best of many algorithms may have.
        real = rng.choice(telling, sampling.total)
        ahead, behind = real[:, [leader]], real[:, [rival]]
        exchanged = np.where(real == ahead, behind, np.where(real == behind, ahead, real))
        sums = sums + one_way * real + other_way * exchanged
    if not strength and 0 < len(telling) < _FEWEST_WITHOUT_PRIOR:
        warn(
            "few-datasets",
            f"The leaders differ on only {counted(len(telling), 'data set')}. Without a prior, "
            "Pr(best mean rank) allows for no order that those do not show, and is overconfident.",
        )
    wins = Wins(sums.reshape(sampling.chains, sampling.draws, -1), _TIE * len(ranks))
    return _frame(names, means, ranks, wins, np.column_stack([lower, upper]))


def rank_within(
    scores: Floats,
    folds: int,
    names: Sequence[str],
    higher_is_better: bool,
    prior_strength: float | None,
    sampling: Sampling,
) -> pd.DataFrame:
    """On one data set, the best rank is the best true score.

    The draws are of the multivariate t under which every pair has its correlated t-test.
    """
    scores = _complete_rows(scores)
    _refuse_under_two(len(scores), "fold")
    losses = _contested(-scores if higher_is_better else scores)
    count, mean, rng = len(losses), losses.mean(axis=0), sampling.rng("ranks")
    spread = (losses - mean) * np.sqrt(correlated_variance(count, folds))
    rounding = ROUNDING * count * np.abs(losses).max(axis=0)
    risk = np.empty((sampling.chains, sampling.draws, len(names)))
    for chain in risk:
        noise = rng.standard_normal((sampling.draws, count)) @ spread
        chain[:] = mean + noise / np.sqrt(rng.chisquare(count - 1, (sampling.draws, 1)))
        # A tie with the best is judged on the scale of those two, whatever a third one scored.
        least = chain.min(axis=1, keepdims=True)
        slack = np.maximum(rounding, rounding[chain.argmin(axis=1), None])
        chain[:] = np.where(chain - least <= slack, least, chain)
    if prior_strength == 0:
        ends = rank_ends(rank_chances(risk - risk.min(axis=-1, keepdims=True)), LEVEL)
    else:
        ends = _possible_ranks(mean, spread, rounding)
    return _frame(names, scores, _ranks(mean[None]), Wins(risk), ends)


def _possible_ranks(mean: Floats, spread: Floats, rounding: Floats) -> Floats:
    """Each algorithm's ranks that its t-tests with all its rivals leave open, by Bonferroni's rule.

    Among many close algorithms the posterior of the ranks follows the luck of the folds.
    """
    degrees, rivals, ends = len(spread) - 1, len(mean) - 1, []
    limit = special.stdtrit(degrees, 1 - (1 - LEVEL) / (2 * rivals)) / np.sqrt(degrees)
    for j, own in enumerate(mean):
        reach = limit * np.linalg.norm(spread - spread[:, [j]], axis=0)
        reach += np.maximum(rounding, rounding[j])
        ends.append([1 + (mean < own - reach).sum(), len(mean) - (mean > own + reach).sum()])
    return np.array(ends)


def _ranks(losses: Floats) -> Floats:
    """Ranks within each row, from 1 for the least. Ties, up to rounding, share their mean rank."""
    ranks = np.empty_like(losses)
    for row, values in zip(ranks, losses, strict=True):
        ordered, rounding = np.sort(values), ROUNDING * np.abs(values)
        ahead = np.searchsorted(ordered, values - rounding)
        row[:] = (ahead + np.searchsorted(ordered, values + rounding, side="right") + 1) / 2
    return ranks


def _contested(scores: Floats) -> Floats:
    """With 0 on the folds where all score alike, whose size could drown the other folds."""
    return np.where(np.ptp(scores, axis=1, keepdims=True) > 0, scores, 0.0)


def _complete_rows(scores: Floats) -> Floats:
    return scores[~np.isnan(scores).any(axis=1)]


def _refuse_under_two(count: int, noun: str) -> None:
    if count < 2:
        raise InputError(
            f"Ranking needs two {noun}s on which every algorithm has a score, but there are "
            f"{count}. Fill the gaps, or leave out the algorithms that have them "
            f"({option('ignore')})."
        )


def _frame(
    names: Sequence[str], scores: Floats, ranks: Floats, wins: Wins, ends: Floats
) -> pd.DataFrame:
    columns = {"mean": scores.mean(axis=0), "mean_rank": ranks.mean(axis=0)}
    index = pd.Index(list(names), name="algorithm")
    columns |= {"prob_best": wins.prob_best(), "mcse": wins.errors(None)}
    return pd.DataFrame(columns | {"lower": ends[:, 0], "upper": ends[:, 1]}, index)
