from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, signal, special, stats

import ab_pymc as ab
from ab_pymc import InputError
from ab_pymc.algorithms import compare_tables, poisson_binomial, win_rate

# Lacoste, Laviolette and Marchand (2012), Table 6: svm against ann.
SVM_ANN = [0.52, 0.5, 0, 0.61, 0.57, 0.03, 0.77, 0.94, 0.73, 0.76, 0.71]
SVM_ANN += [1, 0.69, 1, 1, 0.5, 1, 0.84, 0, 0.25, 0.02, 0.26]
TUTORIAL = pd.DataFrame({"h": [0, 0, 1, 0, 1, 0], "g": [0, 1, 0, 0, 1, 1]})
THREE_WINS = pd.DataFrame({"g": [1, 1, 1], "h": [0, 0, 0]})


def test_published_values():
    assert poisson_binomial(SVM_ANN).first == pytest.approx(0.719734, abs=1e-6)
    assert win_rate(SVM_ANN).first == pytest.approx(0.833732, abs=1e-6)


def test_poisson_binomial_is_the_sum_over_all_outcomes():
    p = np.array([0.9, 0.2, 0.6, 0.7])
    expected = sum(
        np.where(won, p, 1 - p).prod() * stats.beta.sf(0.5, sum(won) + 1, 5 - sum(won))
        for won in product([0, 1], repeat=4)
    )
    result = poisson_binomial(p)
    assert [result.first, result.second] == pytest.approx([expected, 1 - expected])


def test_win_rate_is_the_quadrature_even_where_counts_underflow():
    p = np.random.default_rng(0).uniform(0.45, 0.552, 3000)
    rate = np.linspace(0, 1, 801)[:, None]
    density = special.softmax(np.log(rate * p + (1 - rate) * (1 - p)).sum(axis=1))
    expected = integrate.simpson(density[400:]) / integrate.simpson(density)
    assert win_rate(p).first == pytest.approx(expected, abs=1e-8)


def test_the_two_agree_when_every_winner_is_certain():
    certain = [1, 0, 1, 1]
    assert win_rate(certain).first == pytest.approx(poisson_binomial(certain).first)


def test_only_the_full_model_ignores_a_data_set_without_evidence():
    assert win_rate([0.9, 0.5]).first == pytest.approx(win_rate([0.9]).first)
    assert poisson_binomial([0.9, 0.5]).first < poisson_binomial([0.9]).first


@pytest.mark.parametrize(
    ("test", "other"), [(poisson_binomial, win_rate), (win_rate, poisson_binomial)]
)
def test_the_check_passes_and_tells_the_two_apart(test, other):
    result = test(SVM_ANN)
    assert result.check(random_seed=0, progressbar=False).passed
    assert test(SVM_ANN[:3]).check(random_seed=0, progressbar=False).passed
    wrong = replace(result, wins=other(SVM_ANN).wins)
    assert not wrong.check(random_seed=0, progressbar=False).passed


def test_loss_tables_are_matched_by_name():
    result = poisson_binomial({"one": TUTORIAL, "two": THREE_WINS}, higher_is_better=False)
    assert result.names == ("h", "g")
    assert result.probabilities == pytest.approx([0.6875, 0.9375])
    scores = win_rate([1 - TUTORIAL, 1 - THREE_WINS], higher_is_better=True, names=("g", "h"))
    assert scores.probabilities == pytest.approx([0.3125, 0.0625])


def test_a_tie_counts_half():
    assert poisson_binomial([{"a": [0.3, 0.4], "b": [0.3, 0.4]}]).first == pytest.approx(0.5)


def test_many_algorithms_from_loss_tables():
    tables = [TUTORIAL.assign(bad=1), THREE_WINS.assign(bad=1)]
    result = compare_tables(tables, higher_is_better=False, progressbar=False)
    assert result.prob_best["h"] < 0.95
    expected = poisson_binomial([0.6875, 0.9375])
    assert result.pairwise().loc["h", "g"] == pytest.approx(expected.first)
    assert result.summary()["mean_rank"].to_dict() == {"h": 1, "g": 2.25, "bad": 2.75}
    with pytest.raises(InputError, match="Choose two"):
        poisson_binomial(tables, higher_is_better=False)
    with pytest.raises(InputError, match=r"Data set 2: .* 'bad'"):
        compare_tables([tables[0], THREE_WINS], higher_is_better=False)


@pytest.mark.parametrize(
    ("given", "message"), [([], "empty"), ([52, 61], "percent"), ([0.5, np.nan], "missing")]
)
def test_bad_probabilities(given, message):
    with pytest.raises(InputError, match=message):
        poisson_binomial(given)


@pytest.mark.parametrize("strata", [None, np.arange(400) % 2])
def test_each_table_is_judged_as_compare_would_judge_it(strata):
    gaps = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=400))
    table = ab.Table(np.column_stack([gaps, 0 * gaps]) + 50, strata=strata, higher_is_better=False)
    blocked, rows = (
        ab.compare(table, blocks=blocks, method="direct", random_seed=1).pair("f1", "f2").first
        for blocks in (None, 1)
    )
    result = poisson_binomial([table, table])
    assert result.probabilities[0] == pytest.approx(blocked, abs=4 * np.sqrt(0.5 / 10_000))
    assert abs(rows - blocked) > 0.1
    assert result.check(random_seed=0).passed
