"""A short simulation-based calibration of every model, and proof that it can fail."""

import json

import numpy as np
import pytest
from scipy import stats

import ab_pymc as ab
from ab_pymc.conjugate import NormalKnownVariance
from ab_pymc.validation.calibrate import MODELS, rank
from tests.validation.implementations import dirichlet_risks, independent, then


def calibrate(*what, simulations=100):
    return ab.calibrate(*what, simulations=simulations, random_seed=0, progressbar=False)


@pytest.mark.parametrize("model", MODELS)
def test_direct_draws_are_calibrated(model):
    result = calibrate(model, "direct")
    assert result.passed, result


@pytest.mark.parametrize("model", ["dirichlet", "beta-binomial"])
@pytest.mark.slow
def test_mcmc_is_calibrated(model):
    result = calibrate(model, "mcmc", simulations=50)
    assert result.passed, result
    assert result.divergences == 0


def test_a_sampler_that_returns_the_prior_fails_by_the_data_dependent_quantity(monkeypatch):
    monkeypatch.setattr(NormalKnownVariance, "update", lambda self, x: self)
    table = calibrate("normal-known-variance", "direct").table
    assert table["passed"].to_dict() == {"mu": True, "log likelihood": False}


@pytest.mark.parametrize(
    ("fn", "test"),
    [
        (lambda losses, draws, seed: dirichlet_risks(losses, draws, seed, 1e-6), "log likelihood"),
        (
            lambda losses, draws, seed: dirichlet_risks(losses, draws, seed, 10),
            "claims of Pr(best)",
        ),
        (then(lambda risks, seed: independent(risks, seed) + 0.03, dirichlet_risks), "least risk"),
    ],
)
def test_wrong_dirichlet_samplers_fail(fn, test):
    result = calibrate("dirichlet", fn, simulations=200)
    assert not result.table.loc[test, "passed"]
    assert "FAILED" in repr(result)


def test_ties_are_broken_at_random():
    rng = np.random.default_rng(0)
    ranks = [rank(x[0], x[1:], rng) for x in rng.integers(2, size=(2000, 10))]
    assert stats.kstest(ranks, "uniform").pvalue > 1e-4


def test_the_command(run, tmp_path):
    flags = ("--method", "direct", "--simulations", 30, "--seed", 0)
    outcome = run("calibrate", *flags, "--plot", tmp_path / "ranks.png", "--json")
    assert outcome.exit_code == 0
    assert (
        sum(row["claims"] for row in json.loads(outcome.stdout)["runs"][0]["reliability"].values())
        == 240
    )
    assert (tmp_path / "ranks.png").read_bytes().startswith(b"\x89PNG")
    assert run("calibrate", "all", *flags).stdout.count("Passed") == len(MODELS)
    assert run("calibrate", "poisson").exit_code == 2
