"""The warnings that the model's assumptions fail, and the tables that must raise none."""

import numpy as np
import pytest
from scipy import signal

import ab_pymc as ab
from tests.tables import direct, words, zero_one


def hourly(seed, correlation=0.7, rows=2000):
    noise = np.random.default_rng(seed).normal(size=(rows, 2))
    return signal.lfilter([1], [1, -correlation], noise, axis=0)


def test_rows_that_depend_on_their_order_are_warned_of_and_blocks_mend_it():
    with pytest.warns(ab.DataWarning, match=r"order of the rows.*worth about [2-5]\d\d,.*blocks="):
        plain = direct(hourly(0), draws=500)
    blocked = direct(hourly(0), blocks=60, draws=500)
    assert blocked.summary()["sd"].min() > 1.8 * plain.summary()["sd"].max()  # the truth is 2.4


def test_tasks_listed_one_after_another_are_warned_of_unless_they_are_strata():
    rng, tasks = np.random.default_rng(0), np.arange(3000) // 300
    losses = rng.normal(size=(3000, 2)) + 0.4 * rng.normal(size=(10, 2))[tasks]
    with pytest.warns(ab.DataWarning, match="give groups or strata"):
        direct(losses, draws=50)
    direct(losses, strata=tasks, draws=50)


def test_independent_rows_and_sorted_tables_raise_no_warning():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        sparse = 1.0 * (rng.random((3000, 2)) < 0.002)
        for losses in (hourly(seed, 0), rng.lognormal(0, 3, (300, 2)), sparse):
            assert not direct(losses, draws=10, chains=1).notes
    losses = hourly(0, 0)
    direct(losses[losses[:, 0].argsort()], draws=10)
    direct(np.repeat([[0, 1], [0, 0], [1, 0], [1, 1]], [30, 200, 20, 50], axis=0), draws=10)


def test_a_prior_that_moves_an_estimate_far_is_warned_of_and_its_remedy_works():
    penalties = np.random.default_rng(0).exponential(1.5, (20, 3))
    for model in ("dirichlet", "t"):
        with pytest.warns(ab.DataWarning, match="The prior moves the estimate for f"):
            direct(penalties / 3, bounds=(0, 25), model=model, draws=10)
    assert not direct(penalties, bounds=(0, 25), prior_strength=0.5, draws=10).notes
    with pytest.warns(ab.DataWarning, match="The prior moves"):
        direct(zero_one(100, 2), prior_strength=100, draws=10)
    assert not direct([[0, 1]] * 3, draws=10).notes


def test_too_few_groups_are_warned_of():
    with pytest.warns(ab.DataWarning, match="only 3 groups"):
        direct(zero_one(300, 2), groups=np.arange(300) % 3, draws=10)
    assert "no allowance" in words(direct(zero_one(300, 2), blocks=20, model="bootstrap", draws=10))


def test_a_passed_check_says_what_it_is_about():
    assert "cannot show that the model fits" in words(direct(zero_one(50, 2)).check())
