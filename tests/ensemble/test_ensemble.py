"""The scikit-learn estimators."""

import pickle
from collections import Counter

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection as selection
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_friedman1
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import ab_pymc as ab
from ab_pymc.ensemble import AgnosticBayesClassifier, AgnosticBayesRegressor
from ab_pymc.ensemble.folds import RATIOS
from tests.tables import SIGMAS

X, Y = make_classification(150, 6, n_informative=4, n_classes=3, random_state=0)
XR, YR = make_friedman1(150, 5, noise=1, random_state=0)
CLASSIFIERS = [
    ("logistic", LogisticRegression()),
    ("knn", KNeighborsClassifier(3)),
    ("tree", DecisionTreeClassifier(max_depth=3, random_state=0)),
]
REGRESSORS = [
    ("ridge", Ridge()),
    ("knn", KNeighborsRegressor()),
    ("tree", DecisionTreeRegressor(max_depth=3, random_state=0)),
]


def classifier(estimators=CLASSIFIERS, **options):
    return AgnosticBayesClassifier(estimators, **{"random_state": 0, "draws": 250} | options)


def regressor(estimators=REGRESSORS, **options):
    return AgnosticBayesRegressor(estimators, **{"random_state": 0, "draws": 250} | options)


@parametrize_with_checks(
    [classifier(CLASSIFIERS[::2], cv=2, draws=25), regressor(REGRESSORS[::2], cv=2, draws=25)]
)
# The checks' random labels can leave a class with one member, and their data are not scaled.
@pytest.mark.filterwarnings("ignore:The least populated class:UserWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
# Only one of the two candidates takes NaN, or 64-bit sparse indices, so the other is dropped.
@pytest.mark.filterwarnings("ignore:The candidate .* was dropped.*(NaN|int64|32-bit)")
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


def test_the_table_holds_out_of_fold_losses_and_the_weights_are_compare_s():
    fitted = classifier(ess_ratio=0.5).fit(X, Y)
    errors = {name: selection.cross_val_predict(e, X, Y, cv=5) != Y for name, e in CLASSIFIERS}
    assert fitted.result_.table.to_frame().equals(pd.DataFrame(errors).astype(float))
    expected = ab.compare(
        errors,
        False,
        **{"prior_strength": 0, "ess_ratio": 0.5},
        method="direct",
        draws=250,
        random_seed=0,
    )
    assert fitted.weights_.to_dict() == expected.prob_best.to_dict()


def test_predictions_are_the_weighted_vote_and_mean_of_members_fitted_on_everything():
    fitted = classifier().fit(X, Y)
    labels = {name: clone(e).fit(X, Y).predict(-X) for name, e in CLASSIFIERS}
    np.testing.assert_array_equal(fitted.predict(-X), fitted.result_.vote(labels))
    fitted = regressor().fit(XR, YR)
    numbers = np.column_stack([clone(e).fit(XR, YR).predict(XR / 2) for _, e in REGRESSORS])
    np.testing.assert_allclose(fitted.predict(XR / 2), numbers @ fitted.weights_)


def test_tuning_takes_the_best_ratio_and_fits_nothing_and_only_members_are_refitted(monkeypatch):
    fits, original = Counter(), Ridge.fit

    def counted(self, x, y):
        fits[self.alpha, len(y)] += 1
        return original(self, x, y)

    monkeypatch.setattr(Ridge, "fit", counted)
    exact = XR @ np.arange(5.0)
    fitted = regressor(Ridge(), param_grid={"alpha": [1e-9, 1e3]}).fit(XR, exact)
    assert fits == {(1e-9, 120): 5, (1e3, 120): 5, (1e-9, 150): 1}
    assert list(fitted.estimators_) == ["Ridge(alpha=1e-09)"]
    assert fitted.ess_ratio_ == 5 / 150  # every ratio gives this ensemble, so the smallest wins


def test_tuning_raises_the_ratio_to_keep_weight_from_a_bad_candidate():
    candidates = [("ridge", Ridge(1e-3)), ("mean", DummyRegressor())]
    y = XR[:, 0] + np.random.default_rng(0).normal(0, 0.2, 150)
    assert regressor(candidates).fit(XR, y).ess_ratio_ in RATIOS[2:]


def test_named_estimators_and_grids_together():
    grids = [{"knn__n_neighbors": [1, 5], "tree__max_depth": [2]}, {"knn__weights": ["distance"]}]
    assert list(classifier(param_grid=grids).fit(X, Y).weights_.index) == [
        "logistic",
        "knn(n_neighbors=1)",
        "knn(n_neighbors=5)",
        "knn(weights='distance')",
        "tree(max_depth=2)",
    ]


def test_parameters_of_named_estimators_can_be_set():
    ensemble = clone(classifier()).set_params(knn__n_neighbors=9, tree=GaussianNB())
    assert ensemble.get_params()["knn__n_neighbors"] == 9
    assert isinstance(ensemble.estimators[2][1], GaussianNB)


def test_repeats_of_an_example_are_not_new_examples():
    splits = list(selection.KFold(5).split(XR))
    once, thrice = (regressor(cv=cv, ess_ratio=1).fit(XR, YR) for cv in (splits, splits * 3))
    assert thrice.result_.table.values.shape == (150, 3)
    np.testing.assert_allclose(thrice.weights_, once.weights_)


@pytest.mark.parametrize(
    ("cv", "groups", "rows", "examples"),
    [
        (selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), None, 150, 150),
        (selection.TimeSeriesSplit(4), None, 120, 120),
        (selection.GroupKFold(3), np.arange(150) // 5, 150, 30),
        (3, np.arange(150) % 10, 150, 10),
    ],
)
def test_splitters(cv, groups, rows, examples):
    result = regressor(cv=cv).fit(XR, YR, groups).result_
    assert (len(result.table.values), result._run.problem.examples) == (rows, examples)


def test_a_number_of_folds_keeps_groups_whole():
    # Each row has a twin in its group: one neighbour is perfect if a fold parts them.
    x, y, groups = np.tile(XR, (2, 1)), np.tile(YR, 2), np.tile(np.arange(150), 2)
    fitted = regressor(param_grid={"knn__n_neighbors": [1]}).fit(x, y, groups)
    assert fitted.result_.table.to_frame()["knn(n_neighbors=1)"].min() > 0


def test_fitted_models_with_a_held_out_set_that_lacks_a_class():
    models = [(name, clone(e).fit(X[:90], Y[:90])) for name, e in CLASSIFIERS]
    held_out = (np.arange(150) >= 90) & (Y != 1)
    fitted = classifier(models, cv="prefit", loss="brier").fit(X[held_out], Y[held_out])
    assert all(member is dict(models)[name] for name, member in fitted.estimators_.items())
    assert fitted.classes_.tolist() == [0, 1, 2]
    mixture = fitted.result_.average({name: m.predict_proba(X) for name, m in models})
    np.testing.assert_allclose(fitted.predict_proba(X), mixture)


def test_a_fold_that_lacks_a_class_keeps_the_columns_aligned():
    order = np.argsort(Y, kind="stable")
    train, test = order[Y[order] != 0], order[Y[order] == 0]
    fitted = classifier(cv=[(train, test)], loss="brier").fit(X, Y)
    others = LogisticRegression().fit(X[train], Y[train]).predict_proba(X[test])
    expected = 1 + (others**2).sum(axis=1)
    np.testing.assert_allclose(fitted.result_.table.values[:, 0], expected)


def test_a_fold_with_one_class_drops_nobody():
    y = np.arange(150) >= 140
    assert len(classifier(cv=selection.KFold(3)).fit(X, y).weights_) == 3


def test_a_cost_matrix_moves_the_decisions():
    cost = 1 - np.eye(3)
    cost[2, :2] = 20  # missing class 2 is dear
    plain, costly = (classifier(loss=loss, voting="soft").fit(X, Y) for loss in ("zero-one", cost))
    np.testing.assert_array_equal(
        costly.predict(X), (costly.predict_proba(X) @ cost).argmin(axis=1)
    )
    assert (costly.predict(X) == 2).sum() > (plain.predict(X) == 2).sum()


def test_pipelines_frames_string_labels_and_pickling():
    frame = pd.DataFrame(X).add_prefix("x").assign(colour=np.array(["r", "g"])[Y % 2])
    labels = pd.Series(np.array(["ant", "bee", "cat"])[Y])
    encode = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    inside = classifier([(name, make_pipeline(encode, e)) for name, e in CLASSIFIERS])
    outside = make_pipeline(encode, classifier())
    first, second = (pickle.loads(pickle.dumps(m.fit(frame, labels))) for m in (inside, outside))
    assert first.predict(frame).tolist() == second.predict(frame).tolist()
    assert first.score(frame, labels) > 0.8
    assert list(first.feature_names_in_) == list(frame)


def test_sparse_input():
    dense, thin = (classifier().fit(x, Y) for x in (X, sparse.coo_array(X)))
    np.testing.assert_array_equal(thin.predict(sparse.csr_array(X)), dense.predict(X))


class FailsOnAllTheData(LinearRegression):
    def fit(self, x, y):
        if len(y) == 150:
            raise MemoryError("too much")
        return super().fit(x, y)


@pytest.mark.parametrize("broken", [KNeighborsRegressor(1000), FailsOnAllTheData()])
def test_a_candidate_that_fails_is_dropped_by_name(broken):
    with pytest.warns(FitFailedWarning, match="candidate broken was dropped"):
        fitted = regressor([("broken", broken), *REGRESSORS]).fit(XR, YR)
    assert fitted.weights_.equals(regressor().fit(XR, YR).weights_)


def test_a_lone_candidate_gets_all_the_weight():
    fitted = regressor(REGRESSORS[:1]).fit(XR, YR)
    assert (fitted.weights_.tolist(), fitted.result_) == ([1], None)


def test_long_fits_show_progress(monkeypatch, capsys):
    monkeypatch.setattr("ab_pymc.ensemble.folds._QUIET_SECONDS", 0)
    regressor().fit(XR, YR)
    assert "Fitting 3 candidates on 5 folds" in capsys.readouterr().err


@pytest.mark.slow
def test_mcmc_on_request():
    options = {"ess_ratio": 1, "draws": 2500, "progressbar": False}
    direct, mcmc = (
        regressor(method=m, **options).fit(XR[:60], YR[:60]) for m in ("direct", "mcmc")
    )
    assert mcmc.result_.method == "mcmc"
    errors = np.hypot(direct.result_.mcse, mcmc.result_.mcse)
    assert ((direct.weights_ - mcmc.weights_).abs() < SIGMAS * errors).all()


@pytest.mark.parametrize("model", ["t", "bootstrap"])
def test_other_posteriors(model):
    fitted = classifier([*CLASSIFIERS, ("guess", DummyClassifier())], model=model).fit(X, Y)
    assert fitted.result_.settings["model"] == model
    assert fitted.weights_.idxmin() == "guess"


@pytest.mark.slow
def test_a_dask_cluster_gives_identical_weights():
    from distributed import Client, LocalCluster

    local = classifier().fit(X, Y)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            remote = classifier(n_jobs=-1).fit(X, Y)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    assert remote.weights_.equals(local.weights_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimators": []}, "list of"),
        ({"estimators": [GaussianNB(), SVC()]}, "list of"),
        ({"estimators": CLASSIFIERS * 2}, "name of its own"),
        ({"param_grid": {"n_neighbors": [1]}}, "must start with"),
        ({"param_grid": {"knn__neighbours": [1]}}, "does not suit knn"),
        ({"estimators": [("svm", SVC())], "loss": "log"}, "no predict_proba on svm"),
        ({"loss": "log", "voting": "hard"}, "needs probabilities"),
        ({"loss": "squared"}, "loss must be"),
        ({"loss": np.eye(2)}, "3 classes"),
        ({"ess_ratio": "best"}, "ess_ratio"),
        ({"cv": 1}, "cv"),
        ({"cv": [(np.arange(100), np.arange(90, 150))]}, "also trained on"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ab.InputError, match=message):
        classifier(**options).fit(X, Y)
