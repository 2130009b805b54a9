"""Groups: the discount, the size of the prior, and what stays exact."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ab_pymc as ab
from tests.benchmarks.bench_coverage import REPOSITORIES
from tests.tables import SIGMAS, TUTORIAL, direct, mcmc, words, zero_one

UNEQUAL = np.repeat(np.arange(12), REPOSITORIES)


@pytest.mark.parametrize("model", ["dirichlet", "t"])
def test_exact_repeats_keep_the_answer_of_their_distinct_rows(model):
    repeated = direct(TUTORIAL.repeat(10, axis=0), groups=np.arange(60) // 10, model=model)
    assert repeated.pair("f1", "f2") == direct(TUTORIAL, model=model).pair("f1", "f2")
    assert repeated.settings["ess_ratio"] == 1


@pytest.mark.parametrize("model", ["dirichlet", "t"])
def test_estimates_stay_near_the_observed_means(model):
    summary = direct(ab.examples.load("digits"), groups=np.arange(899) % 5, model=model).summary()
    assert (summary["risk"] - summary["observed"]).abs().max() < 0.004  # it was 0.22


def test_a_lead_in_every_group_is_found():
    place = np.tile(np.arange(100), 12)
    scores = {"A": place % 10 > 0, "B": place % 5 > 0}
    result = direct(scores, True, groups=np.arange(1200) // 100)
    np.testing.assert_allclose(result.summary()["risk"], [0.9, 0.8], atol=0.002)
    assert result.best_set() == ["A"]
    assert "weighs as much as 4 rows" in words(result)
    assert f"discounted to {result.settings['ess_ratio']:g} of a group" in words(result)
    assert "all such groups" in words(result)


def test_the_prior_weighs_what_the_result_says():
    rows = np.zeros((500, 2))
    rows[::7, 1] = 1
    result = direct(rows, groups=UNEQUAL, prior_strength=4, draws=25_000)
    share = 2 * result.idata["posterior"]["risk"][..., 0].to_numpy()  # only the prior errs
    assert abs(share.mean() - 4 / 504) < SIGMAS * share.std() / np.sqrt(share.size)
    assert result.moments()[0]["f1"] == pytest.approx(2 / 504, rel=0.005)


def test_an_explicit_ratio_is_obeyed_and_the_settings_repeat_the_run(tmp_path):
    losses = zero_one(500, 3)
    assert direct(losses, groups=UNEQUAL, ess_ratio=1).settings["ess_ratio"] == 1
    result = direct(losses, groups=UNEQUAL, draws=50)
    assert result.settings["prior_spread"] > 2
    result.save(tmp_path / "x.nc")
    again = ab.compare(result.table, **result.settings)
    for other in (again, ab.load(tmp_path / "x.nc"), pickle.loads(pickle.dumps(result))):
        assert other.summary().equals(result.summary())
        assert other.pair("f1", "f2") == result.pair("f1", "f2")


@pytest.mark.parametrize("draw", [direct, mcmc])
def test_pairs_and_moments_stay_exact_with_unequal_groups(draw):
    result = draw(zero_one(500, 3), groups=UNEQUAL)
    assert result.check().passed
    assert result.pair("f1", "f2").mcse == 0
    mean, covariance = result.moments()
    gaps = result.idata["posterior"]["risk"].to_numpy().reshape(-1, 3) - mean.to_numpy()
    products = (gaps[:, :, None] * gaps[:, None] - covariance.to_numpy()).reshape(-1, 9)
    both, worth = np.hstack([gaps, products]), result._run.effective_draws
    assert (np.abs(both.mean(axis=0)) < SIGMAS * both.std(axis=0) / np.sqrt(worth)).all()


def test_the_moments_of_a_ratio_by_quadrature():
    """Two groups of 1 and 3 rows: the risk is w / (w + 3 (1 - w)) for a Beta w."""
    with pytest.warns(ab.DataWarning):
        result = direct(
            [[1, 0], [0, 0], [0, 0], [0, 1]], groups=[0, 1, 1, 1], prior_strength=0, ess_ratio=0.4
        )
    first, second = (
        stats.beta(0.4, 0.4).expect(lambda w, k=k: (w / (3 - 2 * w)) ** k) for k in (1, 2)
    )
    mean, covariance = result.moments()
    assert mean["f1"] == pytest.approx(first, rel=1e-7)
    assert covariance.loc["f1", "f1"] == pytest.approx(second - first**2, rel=1e-7)


def test_blocks_are_groups_of_consecutive_rows():
    losses = zero_one(100, 2)
    by_hand = direct(losses, groups=np.arange(100) // 7, draws=20)
    assert direct(losses, blocks=7, draws=20).summary().equals(by_hand.summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blocks": 60}, "blocks must be at most 50"),
        ({"blocks": 5, "groups": np.arange(100) % 9}, "not both"),
        ({"prior_size": 2}, "belongs with groups"),
        ({"groups": pd.Series([None, *range(99)])}, "Row 1 has no group"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ab.InputError, match=message):
        direct(zero_one(100, 2), **options)
