"""Metrics as functions of the weights, against scikit-learn, the Beta laws and DeLong."""

import json
import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import ab_pymc as ab
from ab_pymc.agnostic import metrics as built_in
from ab_pymc.agnostic.exact.metrics import RawWeights
from ab_pymc.agnostic.metrics import Metric
from ab_pymc.agnostic.models import unseen
from ab_pymc.agnostic.models import weights as weighing
from ab_pymc.tables.predictions import Predictions
from tests.tables import SIGMAS, words

pytestmark = pytest.mark.filterwarnings("ignore:The class .* is rare", "ignore:The leaders")
RNG = np.random.default_rng(0)
TRUTH = 1 * (RNG.random(300) < 0.35)
SCORES = {
    name: (gap * TRUTH + RNG.normal(size=300)).round(1) for name, gap in (("a", 1.6), ("b", 1.4))
}
LABELS = {name: 1 * (scores > 0.8) for name, scores in SCORES.items()}
# The class "d" is never predicted by a, and "e" is never true.
ANIMALS = RNG.choice(list("abcd"), 300)
GUESSES = {
    "a": np.where(
        (RNG.random(300) < 0.7) & (ANIMALS != "d"), ANIMALS, RNG.choice(list("abc"), 300)
    ),
    "b": np.where(RNG.random(300) < 0.55, ANIMALS, RNG.choice(list("abcde"), 300)),
}
WORDS = RNG.integers(1, 30, 300)
ERRORS = {"a": RNG.binomial(WORDS, 0.1), "b": RNG.binomial(WORDS, 0.11)}

BY_CLASS = {
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "f1": metrics.f1_score,
}
CASES = {
    **{name: (LABELS, TRUTH, score) for name, score in BY_CLASS.items()},
    **{
        f"{how}-{name}": (GUESSES, ANIMALS, partial(score, average=how, zero_division=0))
        for name, score in BY_CLASS.items()
        for how in ("macro", "micro", "weighted")
    },
    "accuracy": (GUESSES, ANIMALS, metrics.accuracy_score),
    "balanced-accuracy": (GUESSES, ANIMALS, metrics.balanced_accuracy_score),
    "mcc": (GUESSES, ANIMALS, metrics.matthews_corrcoef),
    "kappa": (GUESSES, ANIMALS, metrics.cohen_kappa_score),
    "auc": (SCORES, TRUTH, metrics.roc_auc_score),
    "average-precision": (SCORES, TRUTH, metrics.average_precision_score),
    "rmse": (SCORES, 1e6 + TRUTH * 1.0, metrics.root_mean_squared_error),
    "r2": (SCORES, TRUTH * 1.5, metrics.r2_score),
    "wer": (ERRORS, WORDS, lambda n, k, sample_weight: sample_weight @ k / (sample_weight @ n)),
}


def direct(predictions, truth, metric, **options):
    options = {"method": "direct", "draws": 500, "random_seed": 0, "progressbar": False} | options
    return ab.compare_metric(predictions, truth, metric, **options)


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("name", CASES)
def test_each_metric_is_scikit_learn_s_under_any_weights(monkeypatch, name):
    predictions, truth, score = CASES[name]
    options = {"stray_labels": "classes"} if name.startswith("macro") else {}
    options["strata"] = np.arange(300) % 2
    assert direct(predictions, truth, name, **options).check().passed
    result = direct(predictions, truth, name, **options, prior_strength=0, draws=1)
    run, rng = result._run, np.random.default_rng(1)
    weights = np.vstack([rng.gamma(0.5, size=(3, 300)), rng.poisson(0.1, (3, 300))])
    weights /= weights.sum(axis=1, keepdims=True)
    expected = [[score(truth, x, sample_weight=w) for x in predictions.values()] for w in weights]
    np.testing.assert_allclose(
        run.problem.metric.scorer(result.table)(weights), expected, 1e-9, 1e-12
    )
    monkeypatch.setattr(RawWeights, "draw", lambda *_: weights)
    np.testing.assert_allclose(run.exact.fresh_draws(rng, 6)[0], expected, 1e-9, 1e-12)
    assert result.settings["higher_is_better"] == (name not in ("rmse", "wer"))


@pytest.mark.parametrize("method", ["direct", "mcmc"])
def test_known_values(method):
    truth, a, b = (list(map(int, x)) for x in ("1111000000", "1110100000", "1100000000"))
    result = direct({"a": a, "b": b}, truth, "f1", method=method, draws=5000, prior_strength=0)
    below = (result.idata["posterior"]["risk"][..., 0] < 0.7).mean()
    assert abs(below - 0.372291) < SIGMAS * 0.5 / np.sqrt(result._run.effective_draws)
    assert abs(result.prob_best["a"] - 0.667) < SIGMAS * result.mcse["a"] + 0.001
    check = result.check()
    assert check.passed
    assert "Beta law" in set(check.table["against"])
    assert {"g", "q", "weights"} <= set(result.model().named_vars)


def test_a_difference_in_auc_has_delong_s_spread():
    rng = np.random.default_rng(2)
    truth = rng.random(2000) < 0.4
    scores = (
        truth[:, None] * [1.5, 1.4] + rng.normal(size=(2000, 1)) + 0.5 * rng.normal(size=(2000, 2))
    )
    wins = 1.0 * (scores[truth, None] > scores[None, ~truth])
    lead = wins[..., 0] - wins[..., 1]
    delong = np.sqrt(sum(lead.mean(axis).var(ddof=1) / lead.shape[1 - axis] for axis in (0, 1)))
    result = direct(scores, truth, "auc", draws=2500, prior_strength=0)
    risk = result.idata["posterior"]["risk"].to_numpy()
    gaps = risk[..., 0] - risk[..., 1]
    assert abs(gaps.std() / delong - 1) < SIGMAS / np.sqrt(2 * gaps.size)
    assert abs(gaps.mean() - lead.mean()) < SIGMAS * delong / np.sqrt(gaps.size)


@pytest.mark.parametrize(
    "options",
    [
        {"blocks": 7},
        {"blocks": 7, "strata": np.arange(300) // 200, "strata_weights": "equal"},
        {"model": "bootstrap"},
    ],
)
def test_accuracy_is_what_compare_gives_under_groups_and_strata(options):
    ours = direct(LABELS, TRUTH, "accuracy", draws=2500, prior_strength=0, **options)
    assert ours.check().passed
    right = {name: labels == TRUTH for name, labels in LABELS.items()}
    ratio = ours.settings["ess_ratio"]
    theirs = ab.compare(
        right, True, prior_strength=0, ess_ratio=ratio, method="direct", random_seed=1, **options
    )
    assert theirs.check(idata=ours.idata).passed


def cost(truth, prediction, sample_weight):
    """It tells its two arguments apart, and needs both the labels and weights that average 1."""
    return np.mean(sample_weight * (5 * (truth == "a") + 1) * (truth != prediction))


def _of_rows(change):
    return lambda scorers: lambda *given: [partial(_after, f, change) for f in scorers(*given)]


def _after(score, change, weights):
    return change(score, weights)


def _swapped(as_given):
    def swapped(table):
        truth, (first, second) = as_given(table)
        return first, [truth, second]

    return swapped


FEW = np.r_[np.flatnonzero(TRUTH)[:6], np.flatnonzero(1 - TRUTH)[:20]]
SMALL = {
    "f1": ({name: x[FEW] for name, x in LABELS.items()}, TRUTH[FEW]),
    "auc": ({name: x[FEW] for name, x in SCORES.items()}, TRUTH[FEW]),
    "rmse": ({name: x[:8] for name, x in SCORES.items()}, TRUTH[:8] * 1.5),
    cost: ({name: x[:60] for name, x in GUESSES.items()}, ANIMALS[:60]),
}
# The metric, the owner and name of the step, and the right step made wrong.
FAULTS = [
    ("f1", built_in, "_over", lambda f: lambda top, bottom: 0.9 * f(top, bottom)),
    ("auc", built_in, "_over", lambda f: lambda top, bottom: 0.7 * f(top, bottom)),
    ("f1", weighing, "cells_of", lambda f: lambda p: replace(f(p), counts=3 * f(p).counts)),
    ("f1", built_in, "place_of", lambda f: lambda *given: 1 - f(*given)),
    ("auc", built_in, "positive_among", lambda f: lambda *given: 1 - f(*given)),
    ("f1", Metric, "direction", lambda f: lambda *given: not f(*given)),
    ("rmse", Metric, "direction", lambda f: lambda *given: not f(*given)),
    (cost, Metric, "direction", lambda f: lambda *given: not f(*given)),
    (cost, Metric, "_calls", _of_rows(lambda score, weights: score(np.sqrt(weights)))),
    (cost, Metric, "_calls", _of_rows(lambda score, weights: 1.2 * score(weights))),
    (cost, Predictions, "as_given", _swapped),
    (cost, Metric, "own_function", lambda f: lambda _: lambda y, p, **w: cost(p, y, **w)),
    ("f1", weighing.RowCells, "split", lambda f: lambda *x: (f(*x)[0], 5 * f(*x)[1])),
    ("rmse", unseen, "REACH", lambda reach: reach / 2),
    ("rmse", unseen, "likeness", lambda f: lambda *given: np.array([[1, 0.99], [0.99, 1]])),
]


@pytest.mark.filterwarnings("ignore:The scores of")
@pytest.mark.parametrize(("metric", "owner", "step", "spoiled"), FAULTS)
def test_the_check_catches_a_fault_in_any_one_step(monkeypatch, metric, owner, step, spoiled):
    options = {cost: {"higher_is_better": False, "draws": 200}, "auc": {"positive": 1}}
    run = partial(direct, *SMALL[metric], metric, **options.get(metric, {}))
    assert run().check().passed
    monkeypatch.setattr(owner, step, spoiled(getattr(owner, step)))
    assert not run().check().passed


@pytest.mark.parametrize("name", ["mcc", "kappa", "balanced-accuracy", "macro-precision"])
@pytest.mark.parametrize("options", [{}, {"prior_strength": 0}, {"model": "bootstrap"}])
def test_the_check_passes_beside_a_majority_baseline(name, options):
    guesses = {"a": GUESSES["a"], "always a": ["a"] * 300, "always b": ["b"] * 300}
    result = direct(guesses, ANIMALS, name, **options, draws=200)
    assert result.check().passed
    if options and name in ("mcc", "kappa"):
        assert not result.idata["posterior"]["risk"][..., 1:].any()


def test_a_function_is_checked_though_a_resample_without_positives_has_no_value():
    def recall(truth, said, sample_weight):
        found = sample_weight @ truth
        return sample_weight @ (truth * said) / found if found else np.nan

    few = {name: x[4:] for name, x in SMALL["f1"][0].items()}, SMALL["f1"][1][4:]
    assert direct(*few, recall, higher_is_better=True, draws=100).check().passed


def test_a_function_gets_the_labels_and_the_rows_as_they_were_given(tmp_path):
    first_half = np.arange(300) < 150

    def share_of_a(truth, prediction, sample_weight):
        return np.average(prediction[first_half] == "a", weights=sample_weight[first_half])

    result = direct(GUESSES, ANIMALS, share_of_a, higher_is_better=True)
    assert result.settings["prior_strength"] == 0  # since it can take no further rows
    hits = (GUESSES["a"][:150] == "a").sum()
    draws = result.idata["posterior"]["risk"][..., 0].to_numpy().ravel()
    assert stats.kstest(draws, stats.beta(hits, 150 - hits).cdf).pvalue > 1e-4
    result.save(tmp_path / "x.nc")
    for stored in (ab.load(tmp_path / "x.nc"), pickle.loads(pickle.dumps(result))):
        assert stored.summary().equals(result.summary())
        with pytest.raises(ab.InputError, match="was not stored"):
            stored.check()
    assert not direct(SCORES, TRUTH, metrics.mean_absolute_error, draws=5).settings[
        "higher_is_better"
    ]


def test_it_is_stored_plotted_and_exported_like_any_comparison(tmp_path):
    frame = pd.DataFrame(GUESSES).assign(label=ANIMALS, task=np.arange(300) % 3)
    result = direct(frame, "label", "f1", positive="b", strata="task")
    assert "f1, with 'b' as the positive class" in words(result)
    result.save(tmp_path / "x.nc")
    again = ab.compare_metric(result.table, None, **result.settings)
    for other in (again, ab.load(tmp_path / "x.nc"), pickle.loads(pickle.dumps(result))):
        assert other.summary().equals(result.summary())
        assert other.table.to_frame().equals(pd.DataFrame(GUESSES))
        assert other.check().passed
    for ending in ("html", "tex", "md", "csv"):
        result.export(tmp_path / f"x.{ending}")
    assert len(result.by()) == 3
    with pytest.warns(ab.DataWarning, match="improper"):
        assert np.array_equal(
            result.to_arviz()["posterior"]["risk"], result.idata["posterior"]["risk"]
        )


def test_rows_are_matched_by_label():
    frame, truth = pd.DataFrame(LABELS, [f"q{i}" for i in range(300)]), TRUTH
    turned = pd.Series(truth, frame.index)[::-1]
    assert direct(frame, turned, "f1").summary().equals(direct(LABELS, TRUTH, "f1").summary())


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ((LABELS, TRUTH, "f2"), {}, "no metric 'f2'"),
        ((SCORES, TRUTH, "f1"), {}, "For probabilities use"),
        ((GUESSES, ANIMALS, "f1"), {}, "macro-f1.*\\n.*positive="),
        ((GUESSES, ANIMALS, "f1"), {"positive": "z"}, "not among"),
        ((GUESSES, ANIMALS, "auc"), {"positive": "a"}, "not a number"),
        ((LABELS, TRUTH[:9], "f1"), {}, "300 predictions for 9"),
        ((SCORES, 0 * TRUTH + 1, "auc"), {}, "same truth"),
        ((ERRORS, WORDS, "ratio"), {}, "higher_is_better"),
        ((LABELS | {"id": np.arange(300)}, TRUTH, "mcc"), {}, "'id' looks like no predictor"),
        ((LABELS, TRUTH, lambda y, p, sample_weight: (y == p).mean()), {}, "ignore sample_weight"),
        ((LABELS, TRUTH, lambda y, p: (y == p).mean()), {}, "sample_weight"),
        ((LABELS, TRUTH, lambda y, p, sample_weight: np.nan), {}, "finite number"),
        ((LABELS, TRUTH, "f1"), {"model": "bootstrap", "prior_strength": 1}, "no imaginary"),
        ((SCORES, WORDS, metrics.r2_score), {"prior_strength": 1}, "no imaginary"),
        ((SCORES, TRUTH, "auc"), {"stray_labels": "wrong"}, "metrics of labels"),
    ],
)
def test_bad_input(given, options, message):
    with pytest.raises(ab.InputError, match=message):
        direct(*given, **options)


@pytest.mark.filterwarnings("ignore:'Cat' and 'cat' count as two classes")
def test_one_mistyped_label_does_not_decide_a_macro_average_unasked(tmp_path):
    slipped = {"a": ["Cat", *["cat", "dog"] * 40], "b": ["dog"] * 81}
    truth = ["cat", *["cat", "dog"] * 40]
    with pytest.raises(ab.InputError, match=r"never true \('Cat'\), but are predicted by 'a'\."):
        direct(slipped, truth, "macro-f1")
    for way, classes in (("wrong", 2), ("classes", 3)):
        result = direct(slipped, truth, "macro-f1", stray_labels=way)
        result.save(tmp_path / "x.nc")
        again = ab.compare_metric(result.table, None, **result.settings)
        for each in (result, again, ab.load(tmp_path / "x.nc")):
            assert each.summary().loc["a", "observed"] == pytest.approx((80 / 81 + 1) / classes)
        assert result.check().passed


def test_classes_that_are_coded_in_another_way_are_asked_about():
    with pytest.raises(ab.InputError, match=r"never true \('-1'\), but are predicted by 'b'"):
        direct({"a": LABELS["a"], "b": 2 * LABELS["b"] - 1}, TRUTH, "mcc")
    turned = {name: -scores for name, scores in SCORES.items()}
    with pytest.raises(ab.InputError, match=r"lower for the class 1 .*\n.*positive=0  # 'a' leads"):
        direct(turned, TRUTH, "auc")
    with pytest.warns(ab.DataWarning, match="scores of 'b' are lower for the class 1"):
        direct(turned | {"a": SCORES["a"]}, TRUTH, "auc", positive=1)


def test_the_limits_that_remain_are_warned_of():
    with pytest.warns(ab.DataWarning, match="class 1 is rare, with only 6"):
        direct(SMALL["auc"][0], 1.0 * SMALL["auc"][1], "auc", prior_strength=0)
    with pytest.warns(ab.DataWarning, match="20 classes, of about 3 examples each"):
        direct({"a": np.arange(60) % 20, "b": np.arange(60) // 3}, np.arange(60) % 20, "macro-f1")
    with pytest.warns(ab.DataWarning, match="only two values"):
        direct(LABELS, TRUTH, "auc")


@pytest.mark.parametrize(
    ("name", "flags"),
    [("macro-f1", ["--stray-labels", "classes"]), ("auc", ["--positive", "yes"]), ("r2", [])],
)
def test_the_command(run, tmp_path, name, flags):
    predictions, truth, score = CASES[name]
    column = np.where(truth, "yes", "no") if name == "auc" else truth
    pd.DataFrame({"id": range(300), "gold": column, **predictions}).to_csv(
        tmp_path / "x.csv", index=False
    )
    given = (
        "compare",
        tmp_path / "x.csv",
        "--measure",
        name,
        "--method",
        "direct",
        "--draws",
        300,
        "--seed",
        0,
    )
    outcome = run(*given, "--truth", "gold", *flags, "--prior-strength", 3, "--json")
    assert json.loads(outcome.stdout)["settings"]["prior_strength"] == 3
    assert outcome.exit_code == 0
    observed = json.loads(outcome.stdout)["summary"]["b"]["observed"]
    assert observed == pytest.approx(score(truth, predictions["b"]))
    assert run(*given).exit_code == run(*given, "--truth", "gold", "--bounds", 0, 1).exit_code == 2
