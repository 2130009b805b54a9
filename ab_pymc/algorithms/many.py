"""Many algorithms at once: every pair by one test, and the probability of the best mean rank."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import comb, gcd
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc import arguments
from ab_pymc.agnostic.compare import compare_problem
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.ranks import Wins, rank_chances, rank_ends
from ab_pymc.agnostic.warnings import warn_of
from ab_pymc.algorithms.comparison import AlgorithmComparison
from ab_pymc.algorithms.correlated import (
    correlated_probabilities,
    correlated_result,
    zero_variance_warning,
)
from ab_pymc.algorithms.differences import ROUNDING, correlated_variance, fold_counts
from ab_pymc.algorithms.hierarchical_t import hierarchical_result
from ab_pymc.algorithms.reading import read_scores
from ab_pymc.algorithms.result import LEVEL, Result
from ab_pymc.algorithms.scores import FoldScores, span
from ab_pymc.algorithms.signs import enough_for_ranks, sign_result
from ab_pymc.algorithms.wins import LossTables, win_result
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling
from ab_pymc.messages import ask, collecting, merged, option, refusing, warn
from ab_pymc.tables.table import Table
from ab_pymc.tables.units import mixed_units_warning, rope_warning
from ab_pymc.wording import counted, listed

WIN_TESTS = ("poisson-binomial", "win-rate")
MEAN_TESTS = ("sign", "signed-rank")
TESTS = ("auto", "correlated-t", *MEAN_TESTS, "hierarchical", *WIN_TESTS)
# The hierarchical test is one MCMC run for each pair, at a cost that grows with the data sets.
AUTO_PAIRS_BY_DATASETS = 2000
_ADVICE = "Options that compare lacks go to read_scores: compare(read_scores(table, ...))."

FEW_DATASETS = 5


def compare(
    scores: Any,
    *,
    test: str = "auto",
    folds: Any = None,
    rope: float = 0.0,
    higher_is_better: bool | None = None,
    metric: str | None = None,
    draws: int = DRAWS,
    chains: int = CHAINS,
    random_seed: arguments.Seed = None,
    progressbar: bool = True,
) -> AlgorithmComparison:
    """Compare every pair of algorithms by the test that fits their scores, and rank them.

    Parameters
    ----------
    scores
        A DataFrame or a dict of columns: long (dataset, run, fold, algorithm, score) or wide (a
        column for each algorithm), where dataset, run and fold may each be absent. Or
        scikit-learn's ``cv_results_``, or a file, or what :func:`read_scores` gives.
    test
        ``"correlated-t"``, ``"sign"``, ``"signed-rank"``, ``"hierarchical"``,
        ``"poisson-binomial"`` or ``"win-rate"``. ``"auto"`` goes by the shape of the scores.
    folds
        The folds in one run, for all data sets or for each, where the table does not show it.
    rope
        Differences up to this size, in the scores' units, count as equivalent.
    higher_is_better
        True for scores, and False for losses. It is needed unless the table says which it holds,
        as ``cv_results_`` or a column called "accuracy" does.
    metric
        The column of scores in a long table, or the metric of ``cv_results_``.
    draws, chains, random_seed, progressbar
        As in :func:`ab_pymc.compare`.

    Returns
    -------
    AlgorithmComparison
        The ranking and every pair's probabilities, with the ``test`` that was used and why.

    Examples
    --------
    >>> errors = {"fold": [1, 2, 3, 4], "svm": [10, 12, 8, 11], "knn": [13, 12, 12, 15]}
    >>> result = compare(errors, higher_is_better=False, progressbar=False)
    >>> result.test, round(float(result.pairwise().loc["svm", "knn"]), 3)
    ('correlated-t', 0.923)
    """
    sampling = Sampling.of(draws, chains, random_seed, progressbar)
    test = arguments.choice("test", test, TESTS)
    rope = arguments.number("rope", rope, at_least=0)
    if rope and test in WIN_TESTS:
        raise InputError(f"The {test} test counts wins and has no rope. Leave the rope out.")
    with collecting() as said:
        with refusing(_ADVICE, ("higher_is_better", "metric", "folds", "test")):
            if not isinstance(scores, FoldScores):
                scores = read_scores(scores, metric=metric)
            elif metric is not None:
                raise InputError("These scores are already read. Give metric to read_scores.")
            table, test, reason, higher = planned(scores, test, folds, higher_is_better)
        warn_of(rope_warning(np.concatenate(table.values), rope, higher))
        warn_of(mixed_units_warning(table.values, table.datasets, table.names, higher))
        if table.folds and test == "correlated-t":
            ranking = rank_within(table.values[0], table.folds[0], table.names, higher, sampling)
        else:
            ranking = rank_across(table.values, table.datasets, table.names, higher, sampling)
        first = ranking.index[ranking["mean_rank"] == ranking["mean_rank"].min()]
        leaders = dict.fromkeys([*first, ranking["prob_best"].idxmax()])
        for failure in filter(None, map(table._failures, leaders)):
            warn("leader-with-gaps", failure)
    quiet = replace(sampling, progressbar=False)
    return AlgorithmComparison._of(
        partial(_test_folds, test, table, rope, higher, quiet),
        ranking,
        merged(table.warnings, said.warnings),
        test=test,
        reason=reason,
        data=repr(table),
        rope=rope,
        higher_is_better=higher,
        sampling=sampling,
        _size=repr(replace(table, notes=(), warnings={})),
    )


def compare_tables(
    tables: Any,
    *,
    test: str = "poisson-binomial",
    higher_is_better: bool | None = None,
    draws: int = DRAWS,
    chains: int = CHAINS,
    random_seed: arguments.Seed = None,
    progressbar: bool = True,
) -> AlgorithmComparison:
    """Compare every pair of algorithms from their losses on each data set's test examples.

    Parameters
    ----------
    tables
        A list or dict of loss tables, one for each data set, with the same column names.
    test
        ``"poisson-binomial"`` or ``"win-rate"``.
    higher_is_better, draws, chains, random_seed, progressbar
        As in :func:`ab_pymc.compare`.

    Returns
    -------
    AlgorithmComparison
        The ranking, and every pair's probabilities.
    """
    sampling = Sampling.of(draws, chains, random_seed, progressbar)
    test = arguments.choice("test", test, WIN_TESTS)
    with collecting() as said:
        losses = LossTables.of(tables, higher_is_better)
        names, higher = losses.names, losses.problems[0].higher_is_better
        sets = [
            problem.table.values.mean(axis=0)[np.newaxis, columns]
            for problem, columns in zip(losses.problems, losses.columns(names), strict=True)
        ]
        ranking = rank_across(sets, losses.labels, names, higher, sampling)
    size = f"{counted(len(names), 'algorithm')} on {counted(len(sets), 'data set')}."
    return AlgorithmComparison._of(
        partial(_test_tables, test, losses),
        ranking,
        merged(losses.warnings, said.warnings),
        test=test,
        reason="Each data set's loss table gives the exact probability of a win there.",
        data=size,
        rope=0.0,
        higher_is_better=higher,
        sampling=sampling,
        _size=size,
    )


def planned(
    scores: FoldScores, test: str, folds: Any, higher_is_better: bool | None
) -> tuple[FoldScores, str, str, bool]:
    """The usable scores, the test and the reason for it, and the direction. Ask what is open."""
    scores = scores.usable()
    higher = scores.direction(higher_is_better)
    if not scores.labelled and folds is None and test in MEAN_TESTS:
        scores = scores.rows_as_datasets()
    elif not scores.labelled and folds is None and test == "auto":
        folds = len(scores.values[0])
        ask(
            "No column says whether the rows are folds or data sets.",
            ("folds; give the number in one run, however often it was repeated", {"folds": folds}),
            ("each row is a data set", {"test": "signed-rank"}),
        )
    test, reason = choose_test(scores, test)
    return scores if test in MEAN_TESTS else _with_folds(scores, folds), test, reason, higher


def choose_test(scores: FoldScores, test: str) -> tuple[str, str]:
    """The test to run, and a sentence on why."""
    count = len(scores.values)
    if count == 1 and test not in ("auto", "correlated-t"):
        raise InputError(
            f"The {test} test compares across data sets, but there is only one data set. Use "
            f"{option('test', 'correlated-t')}, or name the data sets with "
            f"{option('dataset_column')}."
        )
    if count > 1 and test == "correlated-t":
        raise InputError(
            f"The correlated t-test is for one data set, but there are {count:,}. Keep one, or use "
            f"{option('test', 'hierarchical')}."
        )
    if max(map(len, scores.values)) == 1 and (test not in ("auto", *MEAN_TESTS) or count == 1):
        raise InputError(
            "Each algorithm has a single score on a data set, which shows no spread. Give every "
            f"fold's score, or several data sets and {option('test', 'signed-rank')}."
        )
    if test != "auto":
        return test, "It was asked for."
    if count == 1:
        return "correlated-t", "There is one data set, whose folds share training data."
    if min(map(len, scores.values)) == 1 and not enough_for_ranks(scores.values):
        return "sign", "Too few data sets show a difference for the signed-rank test."
    if min(map(len, scores.values)) == 1:
        return "signed-rank", "There are several data sets, without several folds on each."
    pairs = comb(len(scores.names), 2)
    if pairs > 1 and pairs * count > AUTO_PAIRS_BY_DATASETS:
        return "signed-rank" if enough_for_ranks(scores.values) else "sign", (
            f"It compares the data sets' means. The hierarchical test would use every fold, but "
            f"needs {pairs:,} MCMC runs on {count:,} data sets: ask for it with "
            f"{option('test', 'hierarchical')}, or keep fewer algorithms."
        )
    return "hierarchical", "There are several data sets, each with several folds."


def _with_folds(scores: FoldScores, folds: Any) -> FoldScores:
    """The scores with their folds in one run: as given, or else as the table shows them."""
    if folds is None and scores.folds is not None:
        return scores
    if folds is None:
        counts = [len(rows) for rows in scores.values]
        common = gcd(*counts)
        ask(
            f"Each algorithm has {span(counts)} scores on a data set. How many folds make one run "
            f"of the cross-validation? {option('folds')} is 10 for 10-fold cross-validation, "
            "however often it was repeated.",
            *(
                (f"{span([count // k for count in counts])} x {k}-fold", {"folds": k})
                for k in dict.fromkeys([10, 5, common] if common <= 20 else [10, 5, 2])
                if common % k == 0 and k > 1
            ),
            *[("compares the data sets' means", {"test": "signed-rank"})] * (len(counts) > 1),
        )
        return scores
    given = fold_counts(folds, scores.values, scores.datasets)
    if scores.folds is not None and given != scores.folds:
        said = f"{option('folds')} is {span(given)}, but the table shows {span(scores.folds)} folds"
        if scores.runs > 1 and any(k > seen for k, seen in zip(given, scores.folds, strict=True)):
            raise InputError(f"{said} in a run. Repeated runs are not more folds: leave it out.")
        warn("folds-differ", f"{said} in a run. The number given is used.")
    return replace(scores, folds=given)


def _test_folds(
    test: str, table: FoldScores, rope: float, higher: bool, sampling: Sampling, i: int, j: int
) -> Result:
    differences = table.differences((i, j), rope, higher)
    if test == "correlated-t":
        return correlated_result(differences)
    if test == "hierarchical":
        return hierarchical_result(differences, sampling)
    if test in MEAN_TESTS:
        return sign_result(test, differences, sampling)
    differences, warnings = differences.with_spread()
    wins = (correlated_probabilities(differences) @ [1, 0.5, 0]).clip(0, 1)
    return win_result(test, wins, differences.names, warnings | zero_variance_warning(differences))


def _test_tables(test: str, losses: LossTables, i: int, j: int) -> Result:
    pair = losses.names[i], losses.names[j]
    return win_result(test, losses.win_probabilities(*pair), pair, {})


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
