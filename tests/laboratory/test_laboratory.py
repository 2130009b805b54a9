"""Each broken run shows the symptom that it claims, and the control shows none."""

import arviz as az
import pytest

import ab_pymc as ab
from ab_pymc import laboratory
from tests.criticism import assert_arviz_works
from tests.tables import SIGMAS

pytestmark = pytest.mark.slow


def gaps(experiment):
    return (experiment.table["error"] / experiment.table["mcse"]).abs()


@pytest.fixture(scope="module")
def healthy():
    return laboratory.healthy()


def test_the_control_is_clean_and_right(healthy):
    assert healthy.diagnostics.passed
    assert gaps(healthy).max() < SIGMAS
    assert healthy.table["exact"].tolist() == [ab.prob_beats(6, 14), 38 / 204]
    assert "true error" in repr(healthy)
    assert_arviz_works(healthy.idata, "outcome", ["risk"])


def test_divergences():
    assert laboratory.divergences(draws=100).diagnostics.divergences > 0


def test_too_few_draws_are_noisy_but_honest():
    experiment = laboratory.too_few_draws()
    assert experiment.diagnostics.least_ess < 100
    assert gaps(experiment).max() < SIGMAS


def test_one_chain_is_stuck():
    experiment = laboratory.stuck_chain(draws=200)
    spread = experiment.idata["posterior"]["risk"].std("draw").max("predictor")
    assert (spread < 1e-12).to_numpy().tolist() == [False, False, False, True]
    assert experiment.diagnostics.table["r_hat"].max() > 1.2


def test_the_random_walk_is_slow():
    assert laboratory.slow_random_walk().diagnostics.table["ess_bulk"].max() < 50


def test_a_swamping_prior_has_clean_chains_and_a_wrong_answer():
    experiment = laboratory.swamping_prior()
    assert experiment.diagnostics.passed
    assert gaps(experiment).min() > 10
    estimate, mcse = experiment.table.iloc[0][["estimate", "mcse"]]
    assert abs(estimate - ab.prob_beats(6, 14, prior=(500, 500))) < SIGMAS * mcse


def test_a_wrong_model_has_clean_chains_and_loses_by_loo(healthy):
    experiment = laboratory.wrong_model()
    assert experiment.diagnostics.passed
    assert gaps(experiment).iloc[0] > 10 > SIGMAS > gaps(experiment).iloc[1]
    assert az.loo(healthy.idata).elpd > az.loo(experiment.idata).elpd + 20
