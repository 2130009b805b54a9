"""Diagnostics and scores, on chains and counts whose truth is known."""

import numpy as np
import pytest
from scipy import signal, stats

from ab_pymc.inference.check import Agreement
from ab_pymc.inference.diagnostics import diagnose
from ab_pymc.inference.judge import binomial_z, two_sample_z, z_limit
from ab_pymc.inference.sampling import Sampling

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
    errors = []
    for diagnostics in (None, diagnose({"x": draws}, [])):
        agreement = Agreement(diagnostics)
        agreement.mean("mean", "x", draws, 0)
        errors.append(agreement.verdict().table["mcse"][0])
    # The factor is 3, and its estimate from 9,000 effective draws has an error of about 2%.
    assert errors[1] / errors[0] == pytest.approx(3, rel=4.5 * 0.02)


def test_streams_for_different_purposes_differ():
    sampling = Sampling.of(10, 1, 0, False)
    firsts = [sampling.rng(*key).random() for key in (["a"], ["b"], ["a", 1], ["a"])]
    assert len(set(firsts)) == 3
    assert sampling.branch("check").rng("a").random() not in firsts
