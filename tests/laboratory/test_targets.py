"""Each target's exact answer is that of its model, and every sampler runs."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats

import ab_pymc as ab
from ab_pymc import laboratory
from ab_pymc.inference import samplers
from tests.criticism import assert_arviz_works
from tests.tables import SIGMAS

QUIET = {"random_seed": 0, "progressbar": False}
TARGETS = laboratory.targets()
# Dials at which NUTS has no trouble, so that any gap would be the exact answer's.
EASY = {
    "loss-vector-textbook": {"empty_cells": 3, "target_accept": 0.95},
    "loss-vector-gamma": {"empty_cells": 3, "target_accept": 0.95},
    "funnel-non-centred": {"target_accept": 0.95},
    "two-modes": {"distance": 1.0},
    "heavy-tails": {"nu": 30.0},
    "boundary": {"transformed": True, "target_accept": 0.95},
}


def assert_right(experiment):
    table = experiment.table
    assert (table["error"].abs() <= SIGMAS * table["mcse"]).all(), experiment
    assert not experiment.wrong


def log_density(model, points):
    """The model's own, at (point, ...) arrays of its free variables."""
    plain = samplers.untransformed(model)
    function = samplers.at_draws(plain, {"logp": plain.logp()})
    return function({name: x[None] for name, x in points.items()})["logp"][0]


@pytest.mark.parametrize("name", TARGETS)
def test_every_target_prints_its_model_and_has_every_kind_of_answer(name):
    target = TARGETS[name]
    assert all(each.name in repr(target) for each in target.model().free_RVs)
    assert np.isfinite(target.exact).all()
    kinds = {answer.split()[0].partition("(")[0] for answer in target.exact.index}
    assert kinds == {"Pr", "5%", "95%"} | (set() if name == "heavy-tails" else {"mean", "sd"})


@pytest.mark.parametrize(
    ("name", "variable", "grid"),
    [
        ("two-modes", "theta", np.linspace(-4, 4, 8001)),
        ("heavy-tails", "log_odds", np.sinh(np.linspace(-4, 25, 20001))),
        ("boundary", "mass", np.linspace(0, 2, 20001)),
    ],
)
def test_the_model_s_own_density_integrates_to_the_exact_quantiles(name, variable, grid):
    logs = log_density(TARGETS[name].model(), {variable: grid})
    below = integrate.cumulative_simpson(np.exp(logs - logs.max()), x=grid, initial=0)
    quantiles = TARGETS[name].exact[[f"{level} quantile of {variable}" for level in ("5%", "95%")]]
    assert np.interp(quantiles, grid, below / below[-1]) == pytest.approx([0.05, 0.95], abs=1e-5)


def test_the_two_funnels_are_one_model():
    rng = np.random.default_rng(0)
    log_tau, z = rng.normal(size=5), rng.normal(size=(5, 8))
    theta = np.exp(log_tau)[:, None] * z
    centred = log_density(TARGETS["funnel"].model(), {"log_tau": log_tau, "theta": theta})
    other = log_density(TARGETS["funnel-non-centred"].model(), {"log_tau": log_tau, "z": z})
    assert centred + 8 * log_tau == pytest.approx(other)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*EASY, "correlated-regression"])
def test_nuts_finds_the_exact_answer(name):
    """The families' textbook models are held to their closed forms in tests/conjugate."""
    assert_right(laboratory.run(name, criticism=False, **EASY.get(name, {}), **QUIET))


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["pymc-nuts", "metropolis", "slice", "smc"])
def test_each_sampler_is_right_and_forgets_its_earlier_runs(sampler):
    settings = {
        "draws": 4000 if sampler == "metropolis" else 600,
        "chains": 2,
        "progressbar": False,
    }
    study = laboratory.study("normal-inverse-gamma", sampler, 2, 0, **settings)
    seed = study.table["seed"][1]
    again = laboratory.run("normal-inverse-gamma", sampler, random_seed=seed, **settings)
    assert_right(again)
    assert (
        again.table["estimate"].tolist()
        == study.answers.query("replication == 1")["estimate"].tolist()
    )
    assert_arviz_works(again.idata, "x", ["mu"])


@pytest.mark.slow
def test_advi_passes_every_diagnostic_and_is_wrong_as_pymc_s_own_fit_is():
    experiment = laboratory.run("two-predictors", "advi", criticism=False, **QUIET)
    assert experiment.diagnostics.passed
    assert experiment.wrong
    assert "is wrong" in repr(experiment)
    with TARGETS["two-predictors"].model():
        risk = pm.fit(20_000, **QUIET).sample(4000, random_seed=0)["posterior"]["risk"].to_numpy()
    ours = experiment.table.iloc[0]
    assert (
        abs((risk[..., 0] < risk[..., 1]).mean() - ours["estimate"])
        < SIGMAS * 2**0.5 * ours["mcse"]
    )


def coin(tosses=10):
    with pm.Model() as model:
        p = pm.Beta("p", 1, 1, initval=0.3)
        pm.Deterministic("odds", p / (1 - p))
        pm.Bernoulli("heads", p, observed=np.arange(tosses) < 7)
    return model


COIN = laboratory.Target(
    "my-coin", coin, lambda tosses: {"p": stats.beta(8, tosses - 6)}, dials={"tosses": 10}
)


def beta_draws(model, draws, chains, seed, a=8, b=4):
    return {"p": np.random.default_rng(seed).beta(a, b, (chains, draws))}


def test_a_user_s_target_and_function_give_a_tree_for_all_of_arviz(monkeypatch):
    monkeypatch.setattr(laboratory.catalogue, "_TARGETS", dict(TARGETS))
    laboratory.add_target(COIN)
    experiment = laboratory.run("my-coin", beta_draws, tosses=12, b=6, draws=250, **QUIET)
    assert_right(experiment)
    assert experiment.table.loc["mean p", "exact"] == pytest.approx(8 / 14)
    posterior = experiment.idata["posterior"]
    assert posterior["odds"].to_numpy() == pytest.approx(
        (posterior["p"] / (1 - posterior["p"])).to_numpy()
    )
    assert_arviz_works(experiment.idata, "heads", ["p"])
    exact = 7 * np.log(7 / 13) + 5 * np.log(5 / 13)
    assert az.loo(experiment.idata).elpd == pytest.approx(exact, abs=SIGMAS * 0.03)
    assert laboratory.run(COIN, beta_draws, a=9, criticism=False, **QUIET).wrong is True


def test_quadrature_agrees_with_a_formula():
    grid, exact = np.linspace(0, 80, 80001), stats.gamma(3)
    found = laboratory.Quadrature(grid, exact.logpdf(grid) + 7)
    assert found.stats("mvk") == pytest.approx(exact.stats("mvk"), rel=1e-6)
    assert found.ppf([0.05, 0.95]) == pytest.approx(exact.ppf([0.05, 0.95]), rel=1e-6)
    assert found.pdf(2) == pytest.approx(exact.pdf(2), rel=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: laboratory.run("nothing"), "target must be one of 'two-predictors'"),
        (lambda: laboratory.run("funnel", "gibbs"), "sampler must be one of 'nuts'"),
        (lambda: laboratory.run("funnel", noise=-1), "noise must be"),
        (lambda: laboratory.run("two-modes", "slice", speed=3), "'slice' cannot take.*speed"),
        (lambda: laboratory.run("two-modes", initvals={"x": 0}), "values for 'theta'"),
        (lambda: laboratory.run(COIN, beta_draws, speed=3), "setting 'speed'"),
        (lambda: laboratory.run(COIN, lambda model: {"q": [0.5] * 9}), "no variable 'p'"),
        (lambda: laboratory.run(coin), "If a function builds the model, call it"),
        (lambda: TARGETS["funnel"].turned(width=2), "Its dials are 'noise'"),
        (lambda: laboratory.add_target(TARGETS["funnel"]), "Choose another name"),
        (lambda: laboratory.Target("t", coin, {"p": 0.5}).exact, "frozen SciPy distribution"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(call, message):
    with pytest.raises(ab.InputError, match=message):
        call()
