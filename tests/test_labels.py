"""Every entry point matches labelled input by label, or says that it did not."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import ab_pymc as ab
from ab_pymc import InputError, classical, conjugate
from ab_pymc.algorithms.differences import Differences
from ab_pymc.tables.labels import same_rows
from ab_pymc.tables.loo import pointwise_table
from tests.tables import TUTORIAL, direct

ROWS = list("abcd")
X = pd.DataFrame({"one": 1.0, "x": [1.0, 2, 3, 5]}, ROWS)
Y = 1 + 2 * X["x"]
LINE = conjugate.LinearRegression([0, 0], 1e-9, 1, 1)
TRUTH = pd.Series(["cat", "dog", "dog", "dog"], ROWS)
PROBA = pd.DataFrame({"cat": [0.9, 0.2, 0.3, 0.4], "dog": [0.1, 0.8, 0.7, 0.6]}, ROWS)
FLIPPED = PROBA.iloc[::-1, ::-1]
FOREIGN = [pl.DataFrame, pa.table]


def series(index):
    return pd.Series(range(len(index)), index)


def test_rows_that_cannot_be_matched_are_refused():
    pairs = [
        ("ab", "ac"),
        ("aab", "aba"),
        ([1, 1, 2], [1, 2, 1]),
        ([0, 1], [1, 0]),
        ([1, 2], [2, 3]),
    ]
    for ours, theirs in pairs:
        with pytest.raises(InputError, match="indexes differ"):
            same_rows({"x": series(list(ours)), "y": series(list(theirs))})


def test_fresh_row_numbers_and_filtered_parts_pair_by_position():
    assert same_rows({"x": series([7, 3]), "y": series([0, 1])})[1].tolist() == [0, 1]
    assert same_rows({"x": series([2, 4]), "y": series([5, 3])}, "accept")[1].tolist() == [0, 1]


@pytest.mark.parametrize("x", [X, {"one": X["one"], "x": X["x"][::-1]}])
def test_regression(x):
    assert LINE.update(x, Y[::-1]).mu == pytest.approx([1, 2])
    assert LINE.log_evidence(x, Y[::-1]) == LINE.log_evidence(X.to_numpy(), Y.to_numpy())


@pytest.mark.parametrize("frame", FOREIGN)
def test_other_libraries_frames_keep_their_names(frame):
    backwards = frame(X[["x", "one"]].to_dict("list"))
    assert LINE.update(X, Y).update(backwards, Y).mu == pytest.approx([1, 2])
    labels = frame({"good": list(TRUTH), "bad": ["cat"] * 4})
    assert ab.loss_table(labels, TRUTH).to_frame().sum().to_dict() == {"good": 0, "bad": 3}
    assert classical.learn(labels, TRUTH, classical.LabelFlips(0.1)).most_probable == "good"
    probabilities = frame(PROBA[["dog", "cat"]].to_dict("list"))
    losses = ab.loss_table({"a": probabilities, "b": PROBA}, TRUTH, "log").values
    assert losses[:, 0].tolist() == losses[:, 1].tolist()


def test_counts():
    some, trials = pd.Series([1, 2, 3, 9], ROWS), pd.Series([10, 20, 30, 40], ROWS)
    for prior in (conjugate.BetaBinomial(1, 1), conjugate.GammaPoisson(1, 1)):
        assert prior.log_evidence(some, trials[::-1]) == prior.log_evidence(some, list(trials))


def test_a_labelled_prior_is_matched_with_the_data():
    prior = conjugate.DirichletMultinomial(pd.Series({"cat": 10, "dog": 1}))
    assert prior.update({"dog": 5, "cat": 0}).alpha.tolist() == [10, 6]
    mu, precision = pd.Series({"x": 2, "one": 1}), pd.Series({"one": 3, "x": 4})
    line = conjugate.LinearRegression(mu, precision, 1, 1)
    assert np.diag(line.precision).tolist() == [4, 3]
    assert line.update(X, Y).mu == pytest.approx([2, 1])
    normal = conjugate.NormalWishart([0, 0], 1, 2, 1, names=["x", "one"])
    by_moments = normal.update_from_moments(4, X.mean(), X.cov(ddof=0))
    assert by_moments.scatter == pytest.approx(normal.update(X).scatter)


def test_learning_and_deciding():
    answers, noise = {"good": Y, "bad": Y[::-1] + 1}, classical.GaussianNoise(2)
    found = classical.learn(answers, Y[::-1], noise)
    plain = classical.learn(np.column_stack([Y, Y + 1]), list(Y), noise)
    assert found.probabilities.tolist() == plain.probabilities.tolist()
    assert found.predict(answers) == pytest.approx(Y + plain.probabilities["f2"])
    assert ab.decide(Y, "squared", weights=pd.Series([1, 0, 0, 0], ROWS)[::-1]) == Y["a"]


@pytest.mark.parametrize("loss", ["log", "brier", lambda truth, p: p[:, 0]])
def test_frames_of_probabilities_in_a_loss_table(loss):
    losses = ab.loss_table({"a": FLIPPED, "b": PROBA.to_numpy()}, TRUTH, loss).values
    assert losses[:, 0].tolist() == losses[:, 1].tolist()


def test_columns_that_are_not_the_classes():
    expected = ab.loss_table({"a": PROBA, "b": PROBA}, TRUTH, "log").values.tolist()
    numbered = PROBA.set_axis([0, 1], axis=1)
    found = ab.loss_table({"a": FLIPPED.add_prefix("p_"), "b": numbered}, TRUTH, "log")
    assert found.values.tolist() == expected
    with pytest.raises(InputError, match="plain array"):
        ab.loss_table({"a": PROBA.set_axis(["yes", "no"], axis=1), "b": PROBA}, TRUTH, "log")
    with pytest.raises(InputError, match="the classes are cat and dog"):
        ab.loss_table({"a": PROBA.set_axis(["dog", "fox"], axis=1), "b": PROBA}, TRUTH, "log")


def test_frames_of_probabilities_in_a_vote_and_an_average():
    result, given = direct(TUTORIAL), {"f2": PROBA, "f1": FLIPPED}
    assert result.average(given) == pytest.approx(PROBA.to_numpy())
    assert result.vote(given).tolist() == list(TRUTH)
    assert result.vote(given, classes=["dog", "cat"]).tolist() == list(TRUTH)


def test_fold_columns_and_fold_counts():
    a = pd.DataFrame([[1.0, 2, 3, 4], [5, 6, 7, 9]], ["iris", "wine"], ROWS)
    options = {"rope": 0, "higher_is_better": False, "names": None}
    options["folds"] = pd.Series({"wine": 2, "iris": 4})
    found = Differences.of(a, (a + 1).iloc[::-1, ::-1], "data sets by scores", **options)
    assert (np.concatenate(found.sets).tolist(), found.folds) == ([-1] * 8, (4, 2))
    rows = [row for _, row in a.iterrows()]
    options["folds"] = 2
    found = Differences.of(rows, [row[::-1] for row in rows], "data sets by scores", **options)
    assert not np.concatenate(found.sets).any()


def loo(values, dims, coords=None):
    scores = xr.DataArray(values, coords, dims)
    return SimpleNamespace(elpd_i=scores, n_data_points=4, scale="log", pareto_k=None)


def test_two_dimensional_log_scores():
    values, schools, years = np.array([[1.0, 2], [3, 4]]), ["p", "q"], [2020, 2021]
    first = loo(values, ["school", "year"], [schools, years])
    for dims in (["year", "school"], ["a", "b"], ["year", "z"]):
        table = pointwise_table({"a": first, "b": loo(values.T, dims, [years, schools])})
        assert table.values[:, 0].tolist() == table.values[:, 1].tolist()
    with pytest.raises(InputError, match="transposed"):
        pointwise_table({"a": loo(values, ["row", "col"]), "b": loo(values, ["u", "v"])})
