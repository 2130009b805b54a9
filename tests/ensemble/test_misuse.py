"""Calls that would give weights which mean nothing."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ab_pymc import DataWarning, InputError
from ab_pymc.ensemble import AgnosticBayesClassifier, AgnosticBayesRegressor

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


def test_frozen_is_fine_when_prefit_and_remarked_as_a_step():
    assert AgnosticBayesRegressor([("f", FROZEN)], cv="prefit").fit(X, Y).weights_["f"] == 1
    with pytest.warns(DataWarning, match="A step of mine"):
        ensemble(make_pipeline(FrozenEstimator(StandardScaler().fit(X)), Ridge())).fit(X, Y)


def test_sample_weights_in_the_place_of_groups_warn():
    with pytest.warns(DataWarning, match="sample weights"):
        ensemble(Ridge()).fit(X, Y, np.linspace(0.5, 2, 40))
    labels = np.arange(40) % 2
    with pytest.warns(DataWarning, match="sample weights"):
        AgnosticBayesClassifier([("nb", GaussianNB().fit(X, labels))], cv="prefit").fit(
            X, labels, 1 + 4 * labels
        )


def test_targets_and_groups_are_matched_by_label():
    groups = pd.Series(np.arange(40.0) // 3, X.index)
    plain = ensemble(Ridge()).fit(X, Y.to_numpy(), groups.to_numpy())
    found = ensemble(Ridge()).fit(X, Y[::-1], groups.sample(frac=1, random_state=0))
    assert found.result_.table.to_frame().equals(plain.result_.table.to_frame())
    assert found.score(X, Y[::-1]) == plain.score(X, Y.to_numpy())


class NeedsTheFirstRow(Ridge):
    def fit(self, x, y):
        x.loc["r0"]
        return super().fit(x, y)


def test_a_candidate_that_fails_on_one_fold_cannot_win():
    with pytest.warns(FitFailedWarning, match="failed on 1 of 5 folds"):
        assert list(ensemble(NeedsTheFirstRow()).fit(X, Y).weights_.index) == ["mean"]
