"""``course.mark``. ``bench_marking`` tries every answer in ``answers``, and these try a few."""

import re

import arviz as az
import numpy as np
import pymc as pm
import pytest

import ab_pymc as ab
from ab_pymc import course
from tests.course import answers
from tests.course.answers import RIGHT, WRONG, answer, built, solution


def slow(*titles):
    return [pytest.param(title, marks=pytest.mark.slow) for title in titles]


def said(mark):
    return " ".join(mark.remarks)


def beta_draws(a, b):
    return np.random.default_rng(0).beta(a, b, (4, 1000))


@pytest.mark.parametrize(
    "title", ["Bernoulli rows", "non-centred", *slow("folded", "scalars by any name", "pm.Data")]
)
def test_a_right_model_passes(title):
    name, changes = RIGHT[title]
    assert course.mark(answer(name, changes), solution(name)).passed


@pytest.mark.parametrize(
    "title",
    [
        *("swamped prior", "observed forgotten", "one head more"),
        *slow("a bound in the tail", "variance for sd", "a dropped row", "swapped columns"),
    ],
)
def test_a_wrong_model_is_told_where_to_look(title):
    name, changes, words = WRONG[title]
    mark = course.mark(answer(name, changes), solution(name))
    assert not mark.passed and words in said(mark)


def test_a_wrong_deterministic_is_named():
    p = beta_draws(16, 8)
    for given in (built(answers.inverted_odds), {"p": p, "odds": (1 - p) / p}):
        mark = course.mark(given, solution("coin"))
        assert not mark.passed and "how you work out 'odds'" in said(mark)


def test_another_name_is_asked_about_and_the_option_settles_it():
    draws = {"theta": beta_draws(16, 8)}
    mark = course.mark(draws, solution("coin"))
    assert not mark.passed and "var_names={'p': 'theta'}" in said(mark)
    assert course.mark(draws, solution("coin"), var_names={"p": "theta"}).passed


@pytest.mark.parametrize(
    ("posterior", "words"),
    [((15, 7), "Look at the prior:"), ((30, 14), "Look at the data:"), ((18, 8), "p is too high")],
)
def test_wrong_draws_are_told_where_to_look_and_no_number(posterior, words):
    mark = course.mark({"p": beta_draws(*posterior)}, solution("coin"))
    assert not mark.passed and words in said(mark)
    assert not re.search(r"\d", repr(vars(mark)))


def test_repeated_draws_count_once():
    few = np.random.default_rng(0).choice(beta_draws(16, 8)[0, :200], (4, 1000))
    assert "at least 400 are needed" in said(course.mark({"p": few}, solution("coin")))


@pytest.mark.slow
def test_a_prediction_may_be_in_its_own_group_and_new_data_are_noticed():
    with pm.Model() as model:
        p = pm.Beta("p", 2, 2)
        pm.Binomial("heads", 20, p, observed=pm.Data("seen", 14))
        pm.Binomial("next", 5, p)
    p = beta_draws(16, 8)
    predicted = {"heads": np.random.default_rng(1).binomial(5, p)}
    draws = az.from_dict({"posterior": {"p": p}, "predictions": predicted})
    assert course.mark(draws, model).passed
    pm.set_data({"seen": 12}, model)
    assert not course.mark(draws, model).passed


def test_only_a_fault_of_the_solution_raises():
    assert not course.mark(pm.Model(), solution("coin")) and not course.mark(3, solution("coin"))
    with pytest.raises(ab.InputError, match=r"must be a pm\.Model"):
        course.mark(solution("coin"), {"p": 1})
    with pytest.raises(ab.InputError, match="cannot be integrated"):
        course.mark({"x": np.ones((4, 99, 60))}, built(pm.Normal, "x", shape=60))
