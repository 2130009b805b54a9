"""Rounding, constants and rows that take turns change no verdict."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import ab_pymc as ab
from ab_pymc.inference.rounding import Digits
from tests.chains import COUNTS, LOSSES, figures, risks, uniform_chains
from tests.conjugate.cases import every_family
from tests.tables import SIGMAS, real_valued

COIN, EXACT, SHAPE = ab.conjugate.BetaBinomial(3, 5), stats.beta(10, 8), (4, 1000)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def coin(draws):
    return COIN.check(7, 10, idata={"p": draws})


def table(draws, losses=LOSSES, **options):
    result = ab.compare(losses, False, method="direct", draws=10, random_seed=0, **options)
    return result.check(idata={"risk": draws})


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x,
        lambda x: x.round(2),
        lambda x: x.round(),
        lambda x: figures(x, 3),
        lambda x: figures(x, 6),
    ],
)
@pytest.mark.parametrize("scale", [3, 3e4])
def test_other_draws_are_rounded_as_these_were(write, scale, rng):
    theirs, others = scale * rng.standard_normal((2, *SHAPE))
    digits = Digits.of({"x": write(theirs)}, np.finfo(float).eps)
    np.testing.assert_array_equal(digits.round({"x": others})["x"], write(others))


def test_the_rounded_reference_is_the_law_of_rounded_draws(rng):
    grid = np.arange(11) / 10
    chances = EXACT.cdf(grid + 0.05) - EXACT.cdf(grid - 0.05)
    rows = coin(EXACT.rvs((4, 5000), rng).round(1)).table.groupby("kind")
    variance = rows.get_group("variance").iloc[0]
    exact = chances @ (grid - EXACT.mean()) ** 2 / EXACT.var()
    assert exact - 1 > SIGMAS * variance["mcse"]
    assert variance["reference"] == pytest.approx(exact, abs=variance["mcse"] / 2)
    below = [chances[grid < cut].sum() for cut in EXACT.ppf([0.025, 0.25, 0.5, 0.75, 0.975])]
    shares = rows.get_group("quantile")["reference"]
    assert shares.tolist() == pytest.approx(below, abs=SIGMAS * np.sqrt(0.25 / 200_000))


@every_family
@pytest.mark.slow
def test_each_family_at_two_decimals(prior, data, rng):
    def check(family):
        draws = family._draw(rng, 4000).items()
        return prior.check(**data, idata={n: x.round(2)[np.newaxis] for n, x in draws})

    posterior = prior.update(**data)
    right = check(posterior)
    assert right.passed
    assert right.effective_draws > 2000
    assert "at most 2 decimals" in " ".join(right.notes)
    assert "The data were counted twice." in check(posterior.update(**data)).slips


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_risks_at_two_decimals(kind, rng):
    assert table(risks(rng).round(2).astype(kind)).passed
    wrong = table(risks(rng, COUNTS).round(2).astype(kind))
    assert "The prior was left out." in wrong.slips


def test_a_small_error_shows_through_rounding(rng):
    shifted = EXACT.rvs(SHAPE, rng) + 0.15 * EXACT.std()
    assert not coin(shifted.round(2)).table["passed"].all()


@pytest.mark.filterwarnings("ignore:The leaders")  # which any bootstrap of so few rows has
def test_values_half_way_may_be_rounded_either_way(rng):
    resampled = rng.multinomial(24, COUNTS / 24, SHAPE) @ [[0, 0], [0, 1], [1, 0], [1, 1]]
    for draws in (np.floor(resampled * 100 / 24 + 0.5), np.ceil(resampled * 100 / 24 - 0.5)):
        assert table(draws / 100, model="bootstrap").passed


def test_the_plot_of_right_rounded_draws_stays_within_chance(rng):
    figure = coin(EXACT.rvs((4, 10_000), rng).round(2)).plot()
    plt.close(figure)
    assert np.abs(figure.axes[1].lines[0].get_ydata()).max() < SIGMAS * np.sqrt(0.25 / 40_000)


def test_too_few_digits_are_inconclusive(rng):
    check = coin(EXACT.rvs(SHAPE, rng).round())
    assert check.table["passed"].all()
    assert (check.passed, "too few digits" in check.obstacle) == (False, True)


def test_resampling_is_still_seen_at_six_figures(rng):
    assert coin(figures(rng.choice(EXACT.rvs(300, rng), SHAPE), 6)).effective_draws <= 300


@pytest.mark.parametrize("count", [17, 15, 6, 2])
def test_a_constant_is_judged_by_its_value_alone(count, rng):
    def check(constant):
        noisy = rng.dirichlet(COUNTS, SHAPE) @ np.full(4, constant)
        assert np.ptp(noisy) > 0
        draws = figures(np.dstack([risks(rng, COUNTS), noisy]), count)
        return table(draws, np.c_[LOSSES, np.full(24, 1 / 7)], prior_strength=0)

    assert check(1 / 7).passed
    if count == 6:
        assert not check(1 / 7 + 2e-6).table["passed"].all()


def test_the_t_model_gives_a_constant_a_spread_that_six_figures_hide():
    losses = np.c_[real_valued(30, 2), np.full(30, 1 / 7)]
    theirs = ab.compare(losses, False, model="t", method="direct", draws=500, random_seed=1)
    assert table(figures(theirs.idata["posterior"]["risk"].to_numpy(), 6), losses, model="t").passed


@pytest.mark.parametrize(("chains", "rho"), [(3, 0.9), (4, 0.5), (4, -0.8), (32, 0.8)])
def test_chains_that_take_turns_are_parted(chains, rho, rng):
    draws = EXACT.ppf(uniform_chains(rng, rho, (chains, 1000)))
    woven = coin(draws.T.ravel())
    assert woven.table.equals(coin(draws).table)
    assert f"read as {chains} chains" in woven.notes[1]


@pytest.mark.parametrize("rho", [0.99, 0, -0.9])
def test_one_chain_is_left_whole(rho, rng):
    assert "1 chain of 4,000" in coin(EXACT.ppf(uniform_chains(rng, rho, (1, 4000)))).notes[0]
