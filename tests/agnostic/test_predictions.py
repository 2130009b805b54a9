"""From predictions to losses, and from a result back to predictions."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import ab_pymc as ab
from tests.tables import direct

RNG = np.random.default_rng(0)
TRUTH = np.array(["cat", "dog", "ant"])[RNG.integers(3, size=30)]
PROBABILITIES = {name: RNG.dirichlet(np.ones(3), 30) for name in "ab"}


def losses(predictions, truth, *loss, **options):
    return ab.loss_table(predictions, truth, *loss, **options).values.T.tolist()


def test_losses_of_numbers_and_labels():
    predictions = {"a": [1, 2], "b": [4, 0]}
    assert losses(predictions, [1, 0]) == [[0, 1], [1, 0]]
    assert losses(predictions, [1, 0], "squared") == [[0, 4], [9, 0]]
    assert losses(np.array([[1, 4], [2, 0]], np.uint8), np.uint8([9, 0]), "absolute") == [
        [8, 2],
        [5, 0],
    ]
    assert losses(predictions, [1, 0], lambda truth, guess: guess - truth) == [[0, 2], [3, 0]]
    assert losses({"a": [True, True], "b": [1.0, 0.0]}, [1, 0]) == [[0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("loss", "score"), [("log", metrics.log_loss), ("brier", metrics.brier_score_loss)]
)
def test_losses_of_probabilities_are_scikit_learn_s(loss, score):
    assert np.mean(losses(PROBABILITIES, TRUTH, loss)[0]) == pytest.approx(
        score(TRUTH, PROBABILITIES["a"])
    )
    binary, is_cat = {name: p[:, 0] for name, p in PROBABILITIES.items()}, TRUTH == "cat"
    assert np.mean(losses(binary, is_cat, loss)[0]) == pytest.approx(score(is_cat, binary["a"]))


def test_a_truth_of_only_ones_still_has_two_classes():
    assert losses({"a": [1, 0.5], "b": [0, 1]}, [1, 1], "brier") == [[0, 0.25], [1, 0]]


def test_cost_is_indexed_by_truth_then_prediction():
    predictions, truth = {"a": ["well", "ill"], "b": ["ill", "well"]}, ["ill", "well"]
    cost = pd.DataFrame([[0, 1], [10, 0]], index=["well", "ill"], columns=["well", "ill"])
    assert losses(predictions, truth, cost)[0] == [10, 1]
    assert losses(predictions, truth, cost.to_numpy(), classes=["well", "ill"])[0] == [10, 1]
    assert losses(predictions, truth, cost.to_numpy())[0] == [1, 10]


def test_a_capped_log_loss_warns():
    with pytest.warns(ab.DataWarning, match="'a' gave the truth a probability of 0"):
        ab.loss_table({"a": [0, 0.5], "b": [0.5, 0.5]}, [1, 0], "log")


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("form", [dict, pd.DataFrame, "matrix"])
def test_the_log_loss_is_capped_as_scikit_learn_caps_it(kind, form):
    chances, truth = np.array([0, 1, 1e-10, 0.3], dtype=kind), [1, 0, 1, 0]
    given = np.column_stack([1 - chances, chances]) if form == "matrix" else chances
    with pytest.warns(ab.DataWarning, match="capped"):
        table = ab.loss_table(
            (dict if form == "matrix" else form)({"a": given, "b": given}), truth, "log"
        )
    assert table.values.mean() == pytest.approx(metrics.log_loss(truth, given), rel=1e-6)


@pytest.mark.parametrize(
    ("predictions", "truth", "loss", "message"),
    [
        ([0.2, 0.9], [0, 1], "zero-one", "'brier' or 'log'"),
        (["0", "1"], [0, 1], "zero-one", "compares labels"),
        ([0, None], [0, 1], "zero-one", "Row 2 of the predictions of 'a' is missing"),
        ([0, 1, 1], [0, 1], "zero-one", "3 predictions for 2"),
        ([20, 90], [0, 1], "brier", "percent"),
        ([[0.5, 0.4], [1, 0]], [0, 1], "log", "does not sum to 1"),
        ([0.5, 0.5, 0.5], [0, 1, 2], "log", "3 classes"),
        ([0, 2], [0, 1], np.eye(2), "not one of the classes"),
        ([0, 1], [0, 1], lambda a, b: np.mean(a != b), "not their average"),
        ([0, 1], [0, 1], "hinge", "loss must be"),
        (pd.Series([0, 1], [1, 0]), pd.Series([0, 1]), "zero-one", "indexes differ"),
    ],
)
def test_bad_predictions_are_refused(predictions, truth, loss, message):
    with pytest.raises(ab.InputError, match=message):
        ab.loss_table({"a": predictions, "b": predictions}, truth, loss)


@pytest.fixture(scope="module")
def result():
    """Weights of about 0.4, 0.3 and 0.3, so that any two outvote the third."""
    return direct(np.repeat(np.eye(3), [19, 20, 20], axis=0))


def test_average_goes_by_name_or_by_the_table_s_order(result):
    array = RNG.random((5, 3))
    frame = pd.DataFrame(array, columns=["f1", "f2", "f3"])
    for predictions in (array, frame.iloc[:, ::-1], frame.assign(note="x"), dict(frame.items())):
        np.testing.assert_allclose(result.average(predictions), array @ result.prob_best)


def test_vote_with_labels_probabilities_and_costs(result):
    labels = {"f1": ["ill", "ill"], "f2": ["well", "well"], "f3": ["well", "ill"]}
    assert result.vote(labels).tolist() == ["well", "ill"]
    assert result.vote(labels, cost=[[0, 10], [1, 0]]).tolist() == ["ill", "ill"]
    chances = {"f1": [[1, 0]], "f2": [[0.4, 0.6]], "f3": [[0.4, 0.6]]}
    assert result.vote(chances, classes=["ill", "well"]).tolist() == ["ill"]


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ({"f1": [0], "f2": [1]}, "no predictions for 'f3'"),
        (np.zeros((3, 5)), "5 predictors"),
        ({"f1": [0], "f2": [1], "f3": [1, 0]}, "differ in shape"),
        (np.full((2, 3), 0.7), "not labels"),
    ],
)
def test_bad_votes_are_refused(result, predictions, message):
    with pytest.raises(ab.InputError, match=message):
        result.vote(predictions)
