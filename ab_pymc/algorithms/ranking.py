"""How probable it is that each algorithm has the best mean rank."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ab_pymc.agnostic.compare import compare_problem
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.ranks import Wins, rank_chances, rank_ends
from ab_pymc.algorithms.differences import ROUNDING, correlated_variance
from ab_pymc.algorithms.result import LEVEL
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.sampling import Sampling
from ab_pymc.messages import option, warn
from ab_pymc.tables.table import Table
from ab_pymc.wording import counted, listed

FEW_DATASETS = 5


def rank_across(
    sets: Sequence[Floats],
    labels: Sequence[str],
    names: Sequence[str],
    higher_is_better: bool,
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
    problem = Problem.of(Table(ranks, names), higher_is_better=False, prior_strength=0)
    result = compare_problem(problem, sampling, "direct")
    untied = np.count_nonzero(np.ptp(ranks, axis=1))
    if len(means) < FEW_DATASETS or (untied < FEW_DATASETS and result.prob_best.max() >= LEVEL):
        basis = counted(len(means), "data set")
        if len(means) >= FEW_DATASETS:
            basis = f"{counted(int(untied), 'data set')} without a tie"
        warn(
            "few-datasets",
            f"Pr(best mean rank) rests on {basis} and allows for no "
            "order that they do not show, so it is overconfident. Rely on the pairs.",
        )
    ends = result.summary(LEVEL).loc[list(result.table.names), ["lower", "upper"]].to_numpy()
    return _frame(names, means, ranks, result.prob_best.to_numpy(), result.mcse.to_numpy(), ends)


def rank_within(
    scores: Floats, folds: int, names: Sequence[str], higher_is_better: bool, sampling: Sampling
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
    wins = Wins(risk)
    ends = rank_ends(rank_chances(risk - risk.min(axis=-1, keepdims=True)), LEVEL)
    return _frame(names, scores, _ranks(mean[None]), wins.prob_best(), wins.errors(None), ends)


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
    names: Sequence[str],
    scores: Floats,
    ranks: Floats,
    prob_best: Floats,
    mcse: Floats,
    ends: Floats,
) -> pd.DataFrame:
    columns = {"mean": scores.mean(axis=0), "mean_rank": ranks.mean(axis=0)}
    index = pd.Index(list(names), name="algorithm")
    columns |= {"prob_best": prob_best, "mcse": mcse, "lower": ends[:, 0], "upper": ends[:, 1]}
    return pd.DataFrame(columns, index)
