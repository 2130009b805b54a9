"""Settling what the table leaves open: the test and the number of folds."""

from dataclasses import replace
from math import comb
from typing import Any

from ab_pymc.algorithms.differences import fold_counts
from ab_pymc.algorithms.scores import FoldScores, span
from ab_pymc.errors import InputError, warn
from ab_pymc.tables.choices import option

WIN_TESTS = ("poisson-binomial", "win-rate")
MEAN_TESTS = ("sign", "signed-rank")
TESTS = ("auto", "correlated-t", *MEAN_TESTS, "hierarchical", *WIN_TESTS)
# The hierarchical test is one MCMC run for each pair, at a cost that grows with the data sets.
AUTO_PAIRS_BY_DATASETS = 2000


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
    if min(map(len, scores.values)) == 1:
        return "signed-rank", "There are several data sets, without several folds on each."
    pairs = comb(len(scores.names), 2)
    if pairs > 1 and pairs * count > AUTO_PAIRS_BY_DATASETS:
        return "signed-rank", (
            f"It compares the data sets' means. The hierarchical test would use every fold, but "
            f"needs {pairs:,} MCMC runs on {count:,} data sets: ask for it with "
            f"{option('test', 'hierarchical')}, or keep fewer algorithms."
        )
    return "hierarchical", "There are several data sets, each with several folds."


def with_folds(scores: FoldScores, folds: Any) -> FoldScores:
    """The scores with their folds in one run: as given, or else as the table shows them."""
    if folds is None and scores.folds is not None:
        return scores
    if folds is None:
        other = f" The signed-rank test needs none: {option('test', 'signed-rank')}."
        raise InputError(
            f"Each algorithm has {span([len(rows) for rows in scores.values])} scores on a data "
            "set, and nothing says how many folds make one run of the cross-validation. Give "
            f"{option('folds')}: 10 for 10-fold cross-validation, however often it was repeated."
            + (other if len(scores.values) > 1 else "")
        )
    given = fold_counts(folds, scores.values, scores.datasets)
    if scores.folds is not None and given != scores.folds:
        said = f"{option('folds')} is {span(given)}, but the table shows {span(scores.folds)} folds"
        if scores.runs > 1 and any(k > seen for k, seen in zip(given, scores.folds, strict=True)):
            raise InputError(f"{said} in a run. Repeated runs are not more folds: leave it out.")
        warn(f"{said} in a run. The number given is used.")
    return replace(scores, folds=given)
