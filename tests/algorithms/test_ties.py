"""Ties are judged on the scale of the two scores, and too few untied data sets decide nothing."""

import numpy as np
import pytest

from ab_pymc import DataWarning
from ab_pymc.algorithms import compare, correlated_t, sign, signed_rank
from ab_pymc.algorithms.signs import enough_for_ranks

RIDGE = [2795.9, 3031.6, 3218.7, 3002.3, 2921.6]
DUMMY = [5353, 6521.2, 6261.9, 5290, 6485.9]
SGD = [1.9207e26, 1.3787e27, 2.8243e26, 8.2884e26, 1.5466e27]
QUICK = {"higher_is_better": False, "random_seed": 0, "progressbar": False}


def words(result):
    return " ".join(repr(result).split())


def test_a_diverged_algorithm_makes_no_tie_of_the_others():
    scores = {"fold": range(5), "ridge": RIDGE, "dummy": DUMMY, "sgd": SGD}
    result = compare(scores, **QUICK)
    exact = correlated_t(DUMMY, RIDGE, folds=5).first
    assert result.prob_best["dummy"] == pytest.approx(exact, abs=4 * np.sqrt(exact / 10_000))
    # The diverged scores vary so much that they keep a share, as in the pair's own test.
    beats_sgd = correlated_t(RIDGE, SGD, folds=5).first
    assert result.prob_best["ridge"] == pytest.approx(beats_sgd, abs=4 * result.mcse["ridge"])


def test_a_fold_on_which_both_diverge_is_one_tie():
    huge, small = (
        compare({"fold": range(6), "a": [*RIDGE, x], "b": [*DUMMY, x]}, **QUICK) for x in (1e27, 1)
    )
    assert huge.pairwise().equals(small.pairwise())
    assert huge.prob_best.equals(small.prob_best)


@pytest.mark.parametrize("test", [sign, signed_rank])
def test_one_huge_data_set_makes_no_tie_on_the_others(test):
    a, b = np.arange(1.0, 11), np.arange(1.0, 11) * 1.1
    huge, large = (test([*a, 2 * x], [*b, x], random_seed=0) for x in (1e27, 1e3))
    assert huge.first == large.first > 0.95


@pytest.mark.parametrize("gaps", [[1, 1], [1, 2, 3, 4], [0] * 19 + [1]])
def test_signed_rank_on_too_little_decides_nothing(gaps):
    zeros = np.zeros(len(gaps))
    with pytest.warns(DataWarning, match="overconfident"):
        published = signed_rank(gaps, zeros, prior_strength=0, random_seed=0)
    result = signed_rank(gaps, zeros, random_seed=0)
    assert published.second == 1
    assert result.second < 0.95
    assert "do not decide" in words(result)
    assert "do not decide" in words(published)
    assert not enough_for_ranks([np.array([[gap, 0.0, np.nan]]) for gap in gaps])


def test_signed_rank_on_enough_decides():
    assert "very probably" in words(signed_rank(np.arange(1, 7), np.zeros(6), random_seed=0))
    assert enough_for_ranks([np.array([[1.0, 0.0]])] * 6)


def test_five_straight_wins_are_only_probably_better():
    assert "is probably better than second (probability 0.969)" in words(sign([0] * 5, [1] * 5))


def test_a_ranking_that_rests_on_one_win_is_unsure():
    scores = {"dataset": list("abcdefgh"), "x": [1.0] * 8, "y": [1.0] * 7 + [2.0]}
    result = compare(scores, test="sign", **QUICK)
    assert result.prob_best["x"] == pytest.approx(3 / 4, abs=4 * result.mcse["x"])


def test_mean_ranks_of_two_have_clopper_and_pearsons_interval():
    scores = {"dataset": range(10), "x": [1.0] * 10, "y": [2.0] * 10}
    lower, upper = compare(scores, **QUICK).rank_intervals().loc["x"]
    assert lower == pytest.approx(1)
    assert (2 - upper) ** 10 == pytest.approx(0.025, abs=4 * np.sqrt(0.025 / 10_000))


def test_a_steady_lead_among_many_is_not_drowned_by_the_prior():
    scores = {"dataset": range(8)} | {f"a{j}": j + np.sqrt(np.arange(8)) for j in range(12)}
    result = compare(scores, test="sign", draws=500, **QUICK)
    assert result.prob_best["a0"] > 0.99


def test_close_algorithms_on_one_data_set_may_have_any_rank():
    scores = np.random.default_rng(0).normal(200, size=(30, 12))
    ends = compare(scores, folds=30, **QUICK).rank_intervals()
    assert (ends == [1, 12]).all(axis=None)
    apart = compare(scores + 9 * np.arange(12), folds=30, **QUICK).rank_intervals()
    assert apart["lower"].tolist() == apart["upper"].tolist() == list(range(1, 13))


def test_two_data_sets_inside_the_rope_prove_no_equivalence():
    assert sign([5.1, 5.2], [5, 5], rope=1, prior_strength=0).equivalent == 1
    assert sign([5.1, 5.2], [5, 5], rope=1).equivalent < 0.95
    assert signed_rank([5.1, 5.2], [5, 5], rope=1, random_seed=0).equivalent < 0.95


def test_no_winner_is_named_where_equals_would_often_get_as_far():
    seven_to_two = sign([0] * 7 + [2] * 2, [1] * 9)  # 18% of runs are as uneven
    assert seven_to_two.first > 0.95
    assert "do not decide" in words(seven_to_two)
    with pytest.warns(DataWarning, match="zero variance"):
        assert "do not decide" in words(correlated_t([1, 2], [2, 3], folds=2))


def test_equivalence_is_only_the_most_common_outcome():
    text = words(sign([0] * 17 + [5] * 3, [0] * 20, rope=1))
    assert "most common outcome for" in text
    assert "more than the rope on 3 of these 20" in text


def test_a_difference_that_never_varies_is_given_no_interval():
    text = words(signed_rank([0.81, 0.72], [0.80, 0.71], random_seed=0))
    assert "+0.01 every time" in text
    assert "95% probability" not in text
