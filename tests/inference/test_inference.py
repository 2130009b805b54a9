"""Diagnostics and scores, on chains and counts whose truth is known."""

import numpy as np
import pytest
from scipy import signal, stats

from ab_pymc.inference.diagnostics import diagnose
from ab_pymc.inference.judge import Estimate, Reference, binomial_z, judge, two_sample_z, z_limit
from ab_pymc.inference.sampling import Sampling
from tests.judged import judged, mean, probability
from tests.tables import SIGMAS

NOISE = np.random.default_rng(0).normal(size=(4, 1000))


def autoregressive(noise, correlation):
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)


@pytest.mark.parametrize("draws", [NOISE, NOISE[:1], 1e-30 * NOISE, 0 * NOISE + 3, NOISE > 0])
def test_sound_chains_pass(draws):
    assert diagnose({"x": draws}, [False]).passed


@pytest.mark.parametrize(
    ("draws", "diverging", "symptom"),
    [
        (NOISE, [True, True], "2 transitions diverged"),
        (NOISE + np.array([[0], [0], [0], [1]]), [], "disagree about x"),
        (1e-30 * (NOISE + np.array([[0], [0], [0], [1]])), [], "disagree about x"),
        (0 * NOISE + np.arange(4)[:, None], [], "disagree about x"),
        (np.where(NOISE > 3, np.nan, NOISE), [], "NaN or infinite"),
        (np.nan * NOISE, [], "NaN or infinite"),
        (np.inf + NOISE, [], "NaN or infinite"),
        (autoregressive(NOISE, 0.95), [], "worth only"),
    ],
)
def test_bad_chains_are_named(draws, diverging, symptom):
    assert symptom in " ".join(diagnose({"x": draws}, diverging).problems)


@pytest.mark.parametrize("probability", [1e-6, 1e-3, 0.02, 0.5, 0.9995])
def test_scores_hold_their_false_alarm_rate_exactly(probability):
    rate, draws = 1e-4, 1000
    hits, limit = np.arange(draws + 1), z_limit(rate, 1)
    mass = stats.binom(draws, probability).pmf(hits)
    assert 0 < mass @ (np.abs(binomial_z(hits / draws, draws, probability)) > limit) <= rate
    two = two_sample_z(hits[:, None] / draws, draws, hits / draws, draws)
    assert 0 < mass @ (np.abs(two) > limit) @ mass <= rate


def test_an_impossible_event_that_happens_fails():
    assert binomial_z(0.001, 1000, 0) > 30
    assert binomial_z(0, 1000, 0) == binomial_z(1, 1000, 1) == 0


def test_autocorrelation_widens_the_error_by_the_known_factor():
    draws = autoregressive(np.random.default_rng(1).normal(size=(4, 20_000)), 0.8)
    runs = (None, diagnose({"x": draws}, []))
    errors = [judged([mean(draws, 0)], diagnostics).table["mcse"][0] for diagnostics in runs]
    # The factor is 3, and its estimate from 9,000 effective draws has an error of about 2%.
    assert errors[1] / errors[0] == pytest.approx(3, rel=4.5 * 0.02)


@pytest.mark.parametrize("kind", ["mean", "probability"])
def test_the_references_own_error_is_allowed_for(kind):
    """The reference has a tenth of the estimate's draws, so nearly all the error is its own."""
    rng, rate, runs = np.random.default_rng(2), 0.05, 2000
    make = {"mean": mean, "probability": probability}[kind]
    sd = {"sd": 0.5} if kind == "mean" else {}
    own_error = {"error": 0.5 / np.sqrt(400)} if kind == "mean" else {"sample_size": 400}
    shares = rng.binomial([400, 4000], 0.5, (runs, 2)) / [400, 4000]

    def alarms(**error):
        verdicts = (
            judge(Reference([make(None, value, **sd, **error)]), [Estimate(found, 4000)], rate)
            for value, found in shares
        )
        return np.mean([not verdict.passed.all() for verdict in verdicts])

    assert alarms(**own_error) == pytest.approx(rate, abs=SIGMAS * np.sqrt(rate / runs))
    assert alarms() > 0.5


@pytest.mark.parametrize(
    ("quantity", "estimate", "passes"),
    [
        (mean(None, 1, tolerance=0.1), Estimate(1.09, 1e6), True),
        (mean(None, 1, tolerance=0.1), Estimate(1.11, 1e6), False),
        (mean(None, 1, sd=1), Estimate(np.nan, 100), False),
        (mean(None, 1, sd=1), Estimate(np.inf, 100, np.inf), False),
        (mean(None, 0), Estimate(0.4, 100, 1), False),
        (mean(None, 0), Estimate(0.4, 100, 1, degrees=3), True),
        (probability(None, 0.5), Estimate(np.nan, 100), False),
        (probability(None, 0.2, upper=0.4), Estimate(0.4, 1e6), True),
        (probability(None, 0.2, upper=0.4), Estimate(0.41, 1e6), False),
        (probability(None, 0.2, upper=0.4), Estimate(0.19, 1e6), False),
        (probability(None, 0.5), Estimate(0.4, 1e6, undecided=0.1), True),
        (probability(None, 0.5), Estimate(0.51, 1e6, undecided=0.1), False),
    ],
)
def test_what_the_judge_forgives(quantity, estimate, passes):
    assert judge(Reference([quantity]), [estimate]).passed.tolist() == [passes]


def test_streams_for_different_purposes_differ():
    sampling = Sampling.of(10, 1, 0, False)
    firsts = [sampling.rng(*key).random() for key in (["a"], ["b"], ["a", 1], ["a"])]
    assert len(set(firsts)) == 3
    assert sampling.branch("check").rng("a").random() not in firsts
