"""The warnings that settings make an answer too sure, which the defaults must not raise."""

import numpy as np
import pytest

import ab_pymc as ab
from tests.tables import direct, real_valued, words, zero_one

PENALTIES = np.random.default_rng(0).exponential(1.5, (20, 3))


@pytest.mark.parametrize(
    ("name", "losses", "options"),
    [
        ("heavy-prior", PENALTIES, {"bounds": (0, 25), "prior_strength": 4}),
        ("heavy-prior", zero_one(100, 2), {"prior_strength": 100}),
        ("few-differences", real_valued(5, 2), {"prior_strength": 0}),
        ("few-groups", zero_one(300, 2), {"groups": np.arange(300) % 3, "ess_ratio": 1}),
        ("small-strata", zero_one(90, 2), {"strata": np.arange(90) // 3, "ess_ratio": 1}),
    ],
)
def test_a_setting_that_undoes_a_default_is_warned_of(name, losses, options):
    with pytest.warns(ab.DataWarning):
        assert list(direct(losses, draws=10, **options).warnings) == [name]
    unstated = {key: x for key, x in options.items() if key not in ("prior_strength", "ess_ratio")}
    assert not direct(losses, draws=10, **unstated).warnings


def test_a_perfect_record_is_no_heavy_prior():
    assert not direct([[0, 1]] * 3, draws=10).notes


def test_efron_s_bootstrap_says_that_it_has_no_discount():
    assert "no allowance" in words(direct(zero_one(300, 2), blocks=20, model="bootstrap", draws=10))


def test_a_passed_check_says_what_it_is_about():
    assert "cannot show that the model fits" in words(direct(zero_one(50, 2)).check())
