"""The best member of an infinite class, against exact laws and scikit-learn's own fits."""

import arviz as az
import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, QuantileRegressor, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import ab_pymc as ab
from ab_pymc.agnostic.models.cells import Weights
from ab_pymc.agnostic.models.dirichlet import DirichletPosterior
from ab_pymc.infinite.classes import Fits, LeastSquares, Logistic, Pinball, Thresholds
from tests.criticism import UNCOMPILED
from tests.tables import SIGMAS, words

pytestmark = pytest.mark.filterwarnings("ignore:There are only 6 examples")
RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 2)) * [1, 100] + [0, 1000]
Y = 1 + 2 * X[:, 0] + 0.01 * X[:, 1] + np.abs(X[:, 0]) * RNG.normal(size=80)
LABELS = np.where(X[:, 0] + RNG.logistic(size=80) / 2 > 0, "yes", "no")
POWERS = [1, 2, 4, 8, 16, 32]


class Unpenalised(LogisticRegression):
    """Its versions name the penalty differently, but under large weights any penalty vanishes."""

    def fit(self, X, y, sample_weight):
        return super().fit(X, y, 1e9 * sample_weight)


def direct(*given, **options):
    options = {"method": "direct", "random_seed": 0, "progressbar": False} | options
    return ab.best_in_class(*given, **options)


def theta_of(result):
    return result.idata["posterior"]["theta"].to_numpy().reshape(-1, len(result.summary()))


def assert_share(hits, probability):
    assert abs(hits.mean() - probability) <= SIGMAS * np.sqrt(
        probability * (1 - probability) / hits.size
    )


@pytest.mark.parametrize("method", ["direct", "mcmc"])
def test_known_values(method):
    mean = direct(None, POWERS, "squared", method=method)
    assert abs(theta_of(mean).mean() - 10.5) < SIGMAS * np.sqrt(16.75 / 10_000)
    median = direct(None, POWERS, "absolute", method=method)
    for value, count in zip(POWERS, [1, 5, 10, 10, 5, 1], strict=True):
        assert_share(theta_of(median) == value, count / 32)
    line = direct(np.arange(1, 7), [1, 3, 2, 5, 4, 9], "squared", intercept=False, method=method)
    assert_share(theta_of(line) < 1, 0.160564)
    assert_share(theta_of(line) < 1.2, 0.576721)
    threshold = direct(np.arange(1, 7), [0, 0, 1, 0, 1, 1], "zero-one", method=method)
    assert set(theta_of(threshold).ravel()) == {2.5, 4.5}
    assert_share(theta_of(threshold) == 2.5, 0.5)
    assert threshold.predict([1.5, 3.5, 9]) == pytest.approx([0, 0.5, 1], abs=0.025)
    routes = ["closed form", "binomial law", "pair integral", "compare"]
    for result, route in zip((mean, median, line, threshold), routes, strict=True):
        check = result.check()
        assert check.passed
        assert route in set(check.table["against"])
        assert len(az.summary(result.idata)) == 1


@pytest.mark.parametrize(
    ("y", "loss", "options", "estimator"),
    [
        (Y, "squared", {}, LinearRegression()),
        (Y, "pinball", {"quantile": 0.8}, QuantileRegressor(quantile=0.8, alpha=0)),
        (LABELS, "logistic", {}, Unpenalised(solver="newton-cholesky", tol=1e-12)),
        (Y, lambda y, predicted: (y - predicted) ** 2, {}, LinearRegression()),
    ],
)
def test_each_solver_finds_what_scikit_learn_does_under_the_same_weights(
    y, loss, options, estimator
):
    ours = direct(X, y, loss, draws=25, chains=1, **options)
    theirs = direct(X, y, estimator, draws=25, chains=1)
    assert (np.abs(theta_of(ours) - theta_of(theirs)) < 1e-3 * theta_of(theirs).std(axis=0)).all()
    np.testing.assert_allclose(ours.predict(X[:5]), theirs.predict(X[:5]), atol=1e-3)
    assert "posterior of what it finds" in words(theirs)


CHECKED = [
    ((X, Y, "squared"), {"blocks": 4}, LeastSquares),
    (
        (X[:, 0], Y, "squared", False),
        {"strata": np.arange(80) < 20, "strata_weights": "equal"},
        LeastSquares,
    ),
    ((X, LABELS, "logistic"), {}, Logistic),
    ((None, LABELS, "logistic"), {}, Logistic),
    ((None, Y.round(), "pinball"), {"quantile": 0.3, "blocks": 2}, Pinball),
    ((X[:, 0], LABELS, "zero-one"), {}, Thresholds),
    pytest.param((X[:, 0], Y, "absolute", False), {"draws": 100}, Pinball, marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("given", "options", "kind"), CHECKED)
def test_the_check_passes_and_sees_wrong_weights_and_a_wrong_solver(
    monkeypatch, given, options, kind
):
    options = {"draws": 1000} | options
    assert direct(*given, **options).check().passed
    with monkeypatch.context() as patch:
        right = DirichletPosterior.direct_weights
        patch.setattr(
            DirichletPosterior, "direct_weights", lambda *x: Weights(right(*x).linear ** 0.3)
        )
        assert not direct(*given, **options).check().passed
    fit = kind.fit

    def biased(family, weights, rng):  # a single fit is where Newton's method starts
        theta = fit(family, weights, rng).theta
        return Fits(theta * 1.1 + 0.2 if len(weights) > 1 else theta)

    monkeypatch.setattr(kind, "fit", biased)
    assert not direct(*given, **options).check().passed


@pytest.mark.parametrize(
    "given",
    [
        (X, Y, "squared"),
        (None, Y, "absolute"),
        (None, LABELS, "logistic"),
        (X[:, 0], LABELS, "zero-one"),
    ],
)
def test_theta_is_a_deterministic_of_the_model(given):
    result = direct(*given, blocks=3, draws=5)
    model, g = result.model(), np.random.default_rng(0).exponential(size=27)
    weights, theta = (
        model[name].eval({model["g"]: g}, mode=UNCOMPILED) for name in ("row_weights", "theta")
    )
    np.testing.assert_allclose(weights, g.repeat(3)[:80] / g.repeat(3)[:80].sum())
    np.testing.assert_allclose(theta, result._family.fit(weights[None], RNG).theta[0], 1e-7)


def test_one_s_own_predictor():
    x = np.linspace(0, 2, 60)
    y = 3 * np.exp(-1.5 * x) + 0.05 * np.random.default_rng(0).normal(size=60)
    curve = {"predictor": lambda t, x: t[0] * np.exp(-t[1] * x), "start": {"height": 1, "rate": 1}}
    result = direct(x, y, "squared", draws=20, **curve)
    assert result.summary().loc["rate", "mean"] == pytest.approx(1.5, abs=0.1)
    assert result.band([0.0])["mean"].item() == pytest.approx(
        result.summary().loc["height", "mean"]
    )
    assert not result.notes


def test_one_s_own_predictor_gets_new_features_in_the_order_that_was_fitted():
    frame = pd.DataFrame(X, columns=["a", "b"])
    line = {"predictor": lambda theta, x: x.to_numpy() @ theta, "start": [0, 0]}
    result = direct(frame, X @ [1, 5], "squared", draws=2, **line)
    np.testing.assert_allclose(result.predict(frame[["b", "a"]]), X @ [1, 5], atol=1e-3)


def test_predictions_match_features_by_name_and_decide_under_costs():
    frame = pd.DataFrame(X, columns=["a", "b"])
    result = direct(frame, LABELS, "logistic", draws=200)
    band = result.band(frame[["b", "a"]])
    np.testing.assert_allclose(band["mean"], result.predict(X))
    assert (band["lower"] <= band["mean"]).all()
    assert (result.decide(X) == np.where(band["mean"] > 0.5, "yes", "no")).all()
    assert (result.decide(X, [[0, 1], [9, 0]]) == np.where(band["mean"] > 0.1, "yes", "no")).all()
    assert direct(None, POWERS, "absolute", draws=500).decide(cost="absolute") in ([4], [8])
    with pytest.raises(ab.InputError, match="labelled a and c"):
        result.predict(frame.rename(columns={"b": "c"}))


def test_any_estimator_that_takes_weights():
    three = np.digitize(Y, [10, 12])
    trees = direct(X, three, DecisionTreeClassifier(max_depth=2), draws=10)
    assert trees.predict(X[:4]).sum(axis=1) == pytest.approx(np.ones(4))
    assert set(trees.decide(X)) <= {0, 1, 2}
    scaled = direct(X[:, :1], Y, make_pipeline(StandardScaler(), Ridge()), draws=10)
    for result in (trees, scaled, direct(X[:, 0], LABELS, "zero-one", draws=50)):
        assert result.plot().axes[0].has_data()
    plt.close("all")


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ((np.column_stack([X, 2 * X[:, 0]]), Y), {}, "collinear: 'x1' and 'x3'"),
        ((np.ones(80), Y, LinearRegression()), {}, "collinear: 'intercept' and 'x'"),
        ((X[:3], Y[:3]), {}, "fit all 3 examples exactly"),
        ((X, X[:, 0] > 0, "logistic"), {}, "separable"),
        ((np.arange(80) < 3, (np.arange(80) < 3) | (Y > 11), "logistic"), {}, "separable"),
        ((X, Y, "logistic"), {}, "two classes"),
        ((X, LABELS, "zero-one"), {}, "one feature"),
        ((X, Y[:9]), {}, "80 examples and y has 9"),
        ((X, Y, "huber"), {}, "loss must be one of"),
        ((X, Y), {"quantile": 0.3}, "belongs to the loss 'pinball'"),
        ((X, Y, lambda y, predicted: np.mean(y - predicted)), {}, "not their average"),
        ((X, Y, lambda y, predicted: y - predicted), {}, "as it is failed"),
        ((X, Y), {"predictor": np.dot}, "needs start"),
        ((X, Y, KNeighborsRegressor()), {}, "takes no sample_weight"),
        ((X, LABELS, LogisticRegression(max_iter=1)), {}, "ConvergenceWarning"),
    ],
)
def test_what_has_no_answer_is_refused(given, options, message):
    with pytest.raises(ab.InputError, match=message):
        direct(*given, draws=5, **options)


def test_a_minimiser_that_is_not_unique_is_reported():
    product = {"predictor": lambda t, x: t[0] * t[1] * x, "start": [1, 1]}
    with pytest.warns(ab.DataWarning, match="not unique"):
        direct(X[:, 0], Y, draws=3, **product)
    halves = {"strata": np.arange(80) < 40, "strata_weights": "equal"}
    with pytest.warns(ab.DataWarning, match="not unique"):
        direct(None, np.arange(80) + 50 * (np.arange(80) >= 40), "absolute", draws=20, **halves)


class Fussy(Ridge):
    def fit(self, X, y, sample_weight):
        if sample_weight[0] > 2:
            raise ValueError("too heavy")
        return super().fit(X, y, sample_weight)


def test_fits_that_fail_are_counted_and_never_averaged():
    with pytest.warns(ab.DataWarning, match="of 100 fits failed, mostly as ValueError: too heavy"):
        result = direct(X, Y, Fussy(), draws=25)
    assert result.failed == np.isnan(theta_of(result)[:, 0]).sum() > 0
    assert result.summary()["mean"].to_numpy() == pytest.approx(
        np.nanmean(theta_of(result), axis=0)
    )
    assert np.isfinite(result.predict(X)).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_a_dask_cluster_gives_the_same_draws():
    distributed = pytest.importorskip("distributed")
    forest = {"loss": DecisionTreeClassifier(max_features=1, max_depth=2), "draws": 20}
    here = direct(X, LABELS, **forest)
    cluster = {"processes": False, "n_workers": 2, "dashboard_address": None}
    with distributed.Client(**cluster), joblib.parallel_config(backend="dask"):
        there = direct(X, LABELS, n_jobs=2, **forest)
    assert np.array_equal(theta_of(here), theta_of(there))


def test_a_warning_stays_on_the_result_by_name():
    with pytest.warns(ab.DataWarning, match="intervals are too narrow") as raised:
        result = direct(X[:12], Y[:12], "squared", draws=20)
    assert result.warnings == {"few-examples": str(raised[0].message)}
    assert result.notes == (str(raised[0].message),)
    assert "[few-examples]" in repr(result)
