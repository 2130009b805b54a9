"""Many algorithms at once: every pair by one test, and the probability of the best mean rank."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from math import comb, gcd
from typing import Any

import numpy as np

from ab_pymc import arguments
from ab_pymc.agnostic.warnings import warn_of
from ab_pymc.algorithms.check import Given
from ab_pymc.algorithms.comparison import AlgorithmComparison
from ab_pymc.algorithms.correlated import (
    correlated_probabilities,
    correlated_result,
    zero_variance_warning,
)
from ab_pymc.algorithms.differences import fold_counts, valid_strength
from ab_pymc.algorithms.hierarchical_t import hierarchical_result
from ab_pymc.algorithms.ranking import rank_across, rank_within
from ab_pymc.algorithms.reading import read_scores
from ab_pymc.algorithms.result import Result
from ab_pymc.algorithms.scores import FoldScores, span
from ab_pymc.algorithms.signs import enough_for_ranks, sign_result
from ab_pymc.algorithms.wins import LossTables, win_result
from ab_pymc.errors import InputError
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling
from ab_pymc.messages import ask, collecting, merged, option, refusing, warn
from ab_pymc.tables.units import mixed_units_warning, rope_warning
from ab_pymc.wording import counted

WIN_TESTS = ("poisson-binomial", "win-rate")
MEAN_TESTS = ("sign", "signed-rank")
TESTS = ("auto", "correlated-t", *MEAN_TESTS, "hierarchical", *WIN_TESTS)
MISSING = ("worst", "available")
# The hierarchical test is one MCMC run for each pair, at a cost that grows with the data sets.
AUTO_PAIRS_BY_DATASETS = 2000
_ADVICE = "Options that compare lacks go to read_scores: compare(read_scores(table, ...))."
_TAKES = ("higher_is_better", "metric", "folds", "test", "missing")


def compare(
    scores: Any,
    *,
    test: str = "auto",
    folds: Any = None,
    rope: float = 0.0,
    higher_is_better: bool | None = None,
    metric: str | None = None,
    missing: str | None = None,
    prior_strength: float | None = None,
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
    missing
        What a gap means, which must be said if a leader has one. ``"worst"`` counts it as its data
        set's worst score, and ``"available"`` judges each algorithm on the folds that it has.
    prior_strength
        Imaginary data sets, half each way, for the ranking and the sign and signed-rank tests. By
        default they get what they need on few data sets. 0 gives the plain posterior.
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
    strength = valid_strength(prior_strength)
    if rope and test in WIN_TESTS:
        raise InputError(f"The {test} test counts wins and has no rope. Leave the rope out.")
    with collecting() as said:
        with refusing(_ADVICE, _TAKES):
            if not isinstance(scores, FoldScores):
                scores = read_scores(scores, metric=metric)
            elif metric is not None:
                raise InputError("These scores are already read. Give metric to read_scores.")
            table, test, reason, higher = planned(scores, test, folds, higher_is_better, missing)
        warn_of(rope_warning(np.concatenate(table.values), rope, higher))
        warn_of(mixed_units_warning(table.values, table.datasets, table.names, higher))
        settings = table.names, higher, strength, sampling
        if table.folds and test == "correlated-t":
            ranking = rank_within(table.values[0], table.folds[0], *settings)
        else:
            ranking = rank_across(table.values, table.datasets, *settings)
        first = ranking.index[ranking["mean_rank"] == ranking["mean_rank"].min()]
        _question_gaps(table, dict.fromkeys([*first, ranking["prob_best"].idxmax()]), missing)
    quiet = replace(sampling, progressbar=False)
    stated = higher if higher_is_better is None else higher_is_better
    return AlgorithmComparison._of(
        partial(_test_folds, test, table, rope, higher, quiet, prior_strength=strength),
        Given(table.names, table.values, table.folds or (), rope, stated, prior_strength),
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
    prior_strength: float | None = None,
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
    prior_strength
        For the ranking, as in :func:`compare`.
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
            problem.observed[np.newaxis, columns]
            for problem, columns in zip(losses.problems, losses.columns(names), strict=True)
        ]
        ranking = rank_across(
            sets, losses.labels, names, higher, valid_strength(prior_strength), sampling
        )
    size = f"{counted(len(names), 'algorithm')} on {counted(len(sets), 'data set')}."
    stated = higher if higher_is_better is None else higher_is_better
    return AlgorithmComparison._of(
        partial(_test_tables, test, losses),
        Given(names, sets, (), 0.0, stated, prior_strength),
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
    scores: FoldScores, test: str, folds: Any, higher_is_better: bool | None, missing: str | None
) -> tuple[FoldScores, str, str, bool]:
    """The usable scores, the test and the reason for it, and the direction. Ask what is open."""
    if missing is not None and arguments.choice("missing", missing, MISSING) == "worst":
        scores = scores._with_the_worst(scores.direction(higher_is_better))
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


def _question_gaps(table: FoldScores, leaders: Iterable[str], missing: str | None) -> None:
    """An algorithm may lead only because it failed where the others did badly."""
    with refusing(_ADVICE, _TAKES):
        for name in leaders:
            if (failure := table._failures(name)) and missing:
                warn("leader-with-gaps", f"{failure} It is judged on the rest alone.")
            elif failure:
                ask(
                    f"{failure} What does a gap mean?",
                    ("a failure, which counts as the worst score", {"missing": "worst"}),
                    ("nothing: judge each on the folds that it has", {"missing": "available"}),
                    ("leave it out", {"ignore": [name]}),
                )


def _test_folds(
    test: str,
    table: FoldScores,
    rope: float,
    higher: bool,
    sampling: Sampling,
    i: int,
    j: int,
    prior_strength: float | None = 0.0,  # as in pickles from before it had one
) -> Result:
    differences = table.differences((i, j), rope, higher)
    if test == "correlated-t":
        return correlated_result(differences)
    if test == "hierarchical":
        return hierarchical_result(differences, sampling)
    if test in MEAN_TESTS:
        return sign_result(test, differences, prior_strength, sampling)
    differences, warnings = differences.with_spread()
    wins = (correlated_probabilities(differences) @ [1, 0.5, 0]).clip(0, 1)
    return win_result(test, wins, differences.names, warnings | zero_variance_warning(differences))


def _test_tables(test: str, losses: LossTables, i: int, j: int) -> Result:
    return losses.result(test, (losses.names[i], losses.names[j]))
