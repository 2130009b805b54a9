"""Calls that would give weights which mean nothing."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from ab_pymc import InputError
from ab_pymc.ensemble import AgnosticBayesRegressor

X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), [f"r{i}" for i in range(40)])
Y = X[0] + X[1] ** 2
FROZEN = FrozenEstimator(Ridge().fit(X, Y))


def ensemble(candidate, **options):
    both = [("mine", candidate), ("mean", DummyRegressor())]
    return AgnosticBayesRegressor(both, ess_ratio=1, draws=100, random_state=0, **options)


@pytest.mark.parametrize(
    "frozen", [FROZEN, make_pipeline(StandardScaler(), FROZEN), VotingRegressor([("f", FROZEN)])]
)
def test_a_frozen_predictor_is_refused_under_cross_validation(frozen):
    with pytest.raises(InputError, match='cv="prefit"'):
        ensemble(frozen).fit(X, Y)


def test_a_frozen_step_is_refused_and_both_remedies_work():
    step = SelectKBest(f_regression, k=1).fit(X, Y)
    leaky = make_pipeline(FrozenEstimator(step), Ridge())
    with pytest.raises(InputError, match="FunctionTransformer"):
        ensemble(leaky).fit(X, Y)
    prefit = AgnosticBayesRegressor([("mine", leaky.fit(X, Y))], cv="prefit")
    assert prefit.fit(X, Y).weights_["mine"] == 1
    kept = make_pipeline(FunctionTransformer(step.transform), Ridge())
    assert ensemble(kept).fit(X, Y).estimators_["mine"][-1].n_features_in_ == 1


WHOLE = np.random.default_rng(0).integers(1, 8, 40)


@pytest.mark.parametrize(
    "weights", [np.linspace(0.5, 2, 40), WHOLE, np.ones(40), np.repeat([1, 2], 20)]
)
def test_what_may_be_sample_weights_is_refused_in_the_place_of_groups(weights):
    with pytest.raises(InputError, match="groups="):
        ensemble(Ridge()).fit(X, Y, weights)


def test_groups_are_taken_by_name_or_where_they_cannot_be_weights():
    for fitted in (
        ensemble(Ridge()).fit(X, Y, groups=WHOLE),
        ensemble(Ridge()).fit(X, Y, WHOLE.astype(str)),
        ensemble(Ridge()).fit(X, Y, np.sort(WHOLE)),
    ):
        assert len(set(fitted.result_.table.groups)) == 7


def test_rows_are_paired_as_scikit_learn_pairs_them_or_refused():
    plain = ensemble(Ridge()).fit(X, Y.to_numpy())
    renumbered = Y.reset_index(drop=True)
    assert ensemble(Ridge()).fit(X, renumbered).score(X, renumbered) == plain.score(X, Y)
    shuffled = X.set_axis(np.random.default_rng(0).permutation(40))
    for call in (ensemble(Ridge()).fit, plain.score):
        for x, y in ((shuffled, renumbered), (X, Y[::-1])):
            with pytest.raises(InputError, match=r"y.to_numpy\(\)"):
                call(x, y)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_backend_that_returns_all_at_once_gives_the_same_weights():
    with joblib.parallel_config(backend="multiprocessing"):
        there = ensemble(Ridge(), n_jobs=2).fit(X, Y)
    assert there.weights_.equals(ensemble(Ridge()).fit(X, Y).weights_)


class NeedsTheFirstRow(Ridge):
    def fit(self, x, y):
        x.loc["r0"]
        return super().fit(x, y)


def test_a_candidate_that_fails_on_one_fold_cannot_win():
    with pytest.warns(FitFailedWarning, match="failed on 1 of 5 folds"):
        assert list(ensemble(NeedsTheFirstRow()).fit(X, Y).weights_.index) == ["mean"]
