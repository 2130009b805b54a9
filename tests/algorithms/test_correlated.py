from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ab_pymc import DataWarning, InputError
from ab_pymc.algorithms import correlated_t

A, B = np.random.default_rng(0).normal([[0.80], [0.81]], 0.02, (2, 20))


def three(result):
    return [result.first, result.equivalent, result.second]


def test_is_the_t_with_a_corrected_variance():
    scale = np.sqrt(np.var(A - B, ddof=1) * (1 / 20 + 0.2 / 0.8))
    low, high = stats.t(19, np.mean(A - B), scale).cdf([-0.01, 0.01])
    expected = [low, high - low, 1 - high]
    assert three(correlated_t(A, B, folds=5, rope=0.01)) == pytest.approx(expected)
    scores = correlated_t(A, B, folds=5, rope=0.01, higher_is_better=True)
    assert three(scores) == pytest.approx(expected[::-1])
    assert correlated_t(A, B, folds=5).equivalent == 0


@pytest.mark.real_data
def test_published_value(benavoli):
    anneal = benavoli.loc["anneal"]
    result = correlated_t(anneal["nbc"], anneal["aode"], folds=10, rope=1, higher_is_better=True)
    assert result.first == pytest.approx(3.02e-7, abs=5e-10)
    assert three(result)[1:] == pytest.approx([0.045714, 0.954286], abs=1e-6)
    assert "aode is very probably better than nbc" in repr(result)


def test_repeating_runs_never_brings_certainty():
    result = correlated_t(np.tile(A, 1000), np.tile(B, 1000), folds=5)
    limit = stats.norm.cdf(0, np.mean(A - B), np.std(A - B) / 2)
    assert result.first == pytest.approx(limit, abs=1e-3)


def test_mcmc_agrees_and_the_check_can_fail():
    result = correlated_t(A, B, folds=5, rope=0.01)
    assert result.check(random_seed=0, progressbar=False).passed
    wrong = correlated_t(A, B, folds=20, rope=0.01)
    assert not replace(result, first=wrong.first).check(random_seed=0, progressbar=False).passed


def test_mcmc_agrees_on_two_folds():
    assert correlated_t(A[:2], B[:2], folds=2).check(random_seed=0, progressbar=False).passed


@pytest.mark.parametrize(
    ("shift", "rope", "expected"),
    [(0, 0, [0, 1, 0]), (0.02, 0.01, [1, 0, 0]), (0.01, 0.01, [0, 1, 0]), (-0.1, 0, [0, 0, 1])],
)
def test_zero_variance_up_to_rounding(shift, rope, expected):
    with pytest.warns(DataWarning, match="zero variance"):
        result = correlated_t(A, A + shift, folds=5, rope=rope)
    assert three(result) == expected
    with pytest.raises(InputError, match="single point"):
        result.plot()


def test_a_gap_drops_its_pair_only():
    with pytest.warns(DataWarning, match="1 pair of scores with a missing"):
        gappy = correlated_t([*A[:-1], np.nan], B, folds=5)
    with pytest.warns(DataWarning, match="whole runs"):
        assert gappy.first == correlated_t(A[:-1], B[:-1], folds=5).first


def test_series_pair_by_label():
    a, b = pd.Series(A, name="a"), pd.Series(B, name="b")
    result = correlated_t(a, b[::-1], folds=5)
    assert (result.first, result.names) == (correlated_t(A, B, folds=5).first, ("a", "b"))
    with pytest.raises(InputError, match="different row labels"):
        correlated_t(a.rename("x{}".format), b.rename("y{}".format), folds=5)


def test_percent_and_fraction_agree_and_a_mixture_is_refused():
    settings = {"folds": 5, "higher_is_better": True}
    percent = correlated_t(100 * A, 100 * B, rope=1, **settings)
    assert three(percent) == pytest.approx(three(correlated_t(A, B, rope=0.01, **settings)))
    with pytest.raises(InputError, match=r"mean rope=0\.01"):
        correlated_t(A, B, rope=1, **settings)
    with pytest.warns(DataWarning, match=r"mean rope=1\.0\?"):
        correlated_t(100 * A, 100 * B, rope=0.01, **settings)
    with pytest.raises(InputError, match="second look like fractions"):
        correlated_t(100 * A, B, **settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"folds": None}, "How many folds"),
        ({"folds": 1}, "at least 2"),
        ({"folds": 2.5}, "whole number"),
        ({"rope": -1}, "at least 0"),
        ({"b": B[:10]}, "a has 20 scores and b has 10"),
        ({"b": [B]}, "hierarchical"),
        ({"b": [np.inf, *B[1:]]}, "infinite"),
        ({"b": ["x"] * 20}, "real numbers"),
        ({"b": []}, "shape"),
        ({"names": "ab"}, "two names"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(InputError, match=message):
        correlated_t(**{"a": A, "b": B, "folds": 5, **change})
