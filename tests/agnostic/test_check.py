"""check() passes on right draws, and fails on each kind of wrong ones."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import ab_pymc as ab
from ab_pymc.agnostic.models.cells import UnseenCorners
from tests.tables import FEW_EXAMPLES, TUTORIAL, direct, real_valued, zero_one

pytestmark = pytest.mark.filterwarnings(FEW_EXAMPLES)
LOSSES = zero_one(40, 8)
UNEQUAL = np.sqrt(np.arange(40)).astype(int)


def with_risk(result, risk):
    regret = risk - risk.min(axis=-1, keepdims=True)
    return ab.Comparison(replace(result._run, risk=risk, regret=regret))


def failed_kinds(result):
    check = result.check()
    assert not check.passed
    assert "FAILED" in repr(check)
    return set(check.table.loc[~check.table["passed"], "kind"])


@pytest.mark.parametrize(
    ("losses", "options"),
    [
        (LOSSES, {}),
        (LOSSES[:, [0, 1, 1, 2, 2]], {"prior_strength": 0}),
        (LOSSES, {"prior_strength": 1e-5}),
        (LOSSES, {"prior_strength": 200}),
        (LOSSES, {"model": "bootstrap", "ess_ratio": 0.1}),
        (LOSSES, {"groups": UNEQUAL}),
        (LOSSES, {"groups": UNEQUAL, "model": "bootstrap"}),
        (LOSSES, {"groups": UNEQUAL, "model": "t"}),
        (np.zeros((30, 3)), {"prior_strength": 1e-4}),
        (np.full((30, 3), 0.1), {}),
        (np.full((30, 3), 0.1), {"model": "t"}),
        (real_valued(40, 4) ** 6, {"ess_ratio": 0.01}),
        (real_valued(3, 12), {"model": "t"}),
        (real_valued(40, 4) + 1e12, {}),
    ],
)
@pytest.mark.filterwarnings("ignore:The prior moves")
def test_right_draws_pass(losses, options):
    check = direct(losses, **options).check()
    assert check.passed, check


@pytest.mark.slow
def test_the_false_alarm_rate_holds_for_the_whole_table():
    losses, runs, rate = real_valued(15, 3) ** 2, 150, 0.05
    alarms = sum(
        not direct(losses, draws=250, random_seed=s).check(false_alarm=rate) for s in range(runs)
    )
    assert alarms <= stats.binom(runs, rate).ppf(0.999)


def test_a_shift_of_a_tenth_of_a_deviation_fails():
    result = direct(LOSSES)
    risk = result._run.risk
    assert failed_kinds(with_risk(result, risk + risk.std(axis=(0, 1)) / 10)) == {"mean"}


def test_a_spread_a_tenth_too_wide_fails():
    result = direct(LOSSES)
    mean = result.moments()[0].to_numpy()
    assert "variance" in failed_kinds(with_risk(result, mean + 1.1 * (result._run.risk - mean)))


def test_draws_without_their_correlation_fail():
    result = direct(LOSSES)
    risk = np.random.default_rng(0).permuted(result._run.risk, axis=1)
    assert failed_kinds(with_risk(result, risk)) == {"covariance", "pair", "Pr(best)", "reported"}


@pytest.mark.parametrize("groups", [None, UNEQUAL])
@pytest.mark.parametrize(
    "wrong", [{"prior_strength": 0}, {"ess_ratio": 0.7}, {"model": "bootstrap"}]
)
def test_draws_of_another_posterior_fail(wrong, groups):
    result, other = direct(LOSSES, groups=groups), direct(LOSSES, groups=groups, **wrong)
    assert failed_kinds(with_risk(result, other._run.risk))


def test_a_fault_that_both_runs_share_fails_against_the_closed_form(monkeypatch):
    monkeypatch.setattr(UnseenCorners, "draw_means", lambda self, rng, n: np.full((n, 8), 0.5))
    assert {"variance", "pair"} <= failed_kinds(direct(LOSSES))


def test_it_reads_the_draws_that_the_user_sees():
    result = direct(TUTORIAL)
    result.idata["posterior"]["risk"] = result.idata["posterior"]["risk"] + 0.05
    assert "mean" in failed_kinds(result)


def test_the_gap_to_the_bootstraps_is_explained_and_not_judged():
    check = direct(TUTORIAL).check()
    assert check.passed
    assert check.beside.loc["f1", "Rubin"] - check.beside.loc["f1", "direct"] > 0.04
    assert "Efron" in check.beside
    assert "expected" in check.notes[-1]


def test_too_few_draws_are_no_pass():
    check = direct(TUTORIAL, draws=5).check()
    assert check.table["passed"].all()
    assert not check.passed
