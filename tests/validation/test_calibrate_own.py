"""Calibration of a user's own model, prior and sampler."""

import numpy as np
import pymc as pm
import pytest

import ab_pymc as ab
from ab_pymc import conjugate
from tests.conjugate.cases import every_family

QUIET = {"simulations": 100, "draws": 400, "random_seed": 0, "progressbar": False}


def means():
    """Two means under standard normal priors, each measured five times."""
    with pm.Model() as model:
        mu = pm.Normal("mu", 0, 1, shape=2, initval=np.ones(2))
        pm.Normal("y", mu, 1, observed=pm.Data("y_data", np.zeros((5, 2))))
    return model


def by_formula(model, draws, chains, seed, weight=1):
    y = model.rvs_to_values[model["y"]].eval()
    precision = 1 + weight * len(y)
    noise = np.random.default_rng(seed).standard_normal((chains, draws, 2))
    return {"mu": weight * y.sum(axis=0) / precision + noise / np.sqrt(precision)}


@pytest.mark.parametrize(("weight", "passes"), [(1, True), (0, False), (4, False)])
def test_a_model_with_a_function_of_one_s_own(weight, passes):
    model = means()
    found = ab.calibrate(model, by_formula, weight=weight, **QUIET)
    assert found.passed is passes
    assert list(found.ranks) == ["mu[0]", "mu[1]", "log likelihood"]
    assert not model["y_data"].get_value().any()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["mcmc", "metropolis"])
def test_a_model_with_a_named_sampler(method):
    assert ab.calibrate(means(), method, tune=200, **QUIET).passed


@pytest.mark.slow
def test_a_variational_fit_that_is_stopped_early_fails():
    assert not ab.calibrate(means(), "advi", n=50, **QUIET).passed


@every_family
def test_a_family_with_one_s_own_prior(prior, data):
    assert ab.calibrate(prior, "direct", **QUIET | {"draws": 200, "simulations": 40}).passed
    assert ab.calibrate(prior, "direct", data=data, **QUIET | {"draws": 200, "simulations": 40})


@pytest.mark.parametrize(("a", "b", "passes"), [(2, 9, True), (9, 2, False)])
def test_a_family_with_a_function_of_one_s_own(a, b, passes):
    def mine(data, draws, seed):
        won, trials = data["successes"].sum(), data["trials"].sum()
        return {"p": np.random.default_rng(seed).beta(a + won, b + trials - won, draws)}

    assert ab.calibrate(conjugate.BetaBinomial(2, 9), mine, **QUIET).passed is passes


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda: pm.Normal("mu"), "observed ones"),
        (lambda: pm.Normal("y", pm.Flat("mu"), observed=0), "proper prior"),
        (lambda: pm.Potential("extra", pm.Normal("y", pm.Normal("mu"), observed=0)), "'extra'"),
        (lambda: pm.Normal("y", pm.Poisson("k", 3), observed=0), "Use 'metropolis'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_that_cannot_be_calibrated_is_told_why(add, message):
    with pm.Model() as model:
        add()
    with pytest.raises(ab.InputError, match=message):
        ab.calibrate(model, **QUIET)
