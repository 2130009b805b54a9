"""Closed forms, against known values and against routes that share no code with them."""

from itertools import product

import numpy as np
import pytest
from scipy import integrate, special, stats

import ab_pymc as ab
from ab_pymc.agnostic.exact.pairs import sign_probabilities
from tests.tables import FEW_EXAMPLES, SIGMAS, TUTORIAL, direct, real_valued, zero_one

pytestmark = pytest.mark.filterwarnings(FEW_EXAMPLES)


def pair(losses, rope=0.0, **options):
    return direct(losses, draws=1, **options).pair("f1", "f2", rope)


def test_theorem_takes_the_errors_of_the_first_as_its_first_argument():
    assert ab.prob_beats(1, 2) == 11 / 16
    assert ab.prob_beats(2, 1) == 5 / 16


def test_theorem_takes_any_two_prior_counts():
    assert ab.prob_beats(1, 2, prior=(0.5, 3)) == pytest.approx(stats.beta(1.5, 5).cdf(0.5))
    assert ab.prob_beats(0, 2, prior=(0, 0)) == 1
    assert ab.prob_beats(2, 0, prior=(0, 0)) == 0


@pytest.mark.parametrize(
    ("counts", "prior"), [((-1, 2), (1, 1)), ((1, 2), (1,)), ((1, 2), (-1, 1)), ((0, 0), (0, 0))]
)
def test_theorem_refuses(counts, prior):
    with pytest.raises(ab.InputError):
        ab.prob_beats(*counts, prior=prior)


@pytest.mark.parametrize(
    ("losses", "options", "expected"),
    [
        (TUTORIAL, {}, 0.6875),
        (np.column_stack([TUTORIAL, zero_one(6, 40)]), {}, 0.6875),
        (TUTORIAL.repeat(10, axis=0), {"groups": np.arange(6).repeat(10)}, 0.6875),
        (TUTORIAL, {"prior_strength": 0}, 0.75),
        (TUTORIAL, {"ess_ratio": 0.5}, 0.618718),
        (TUTORIAL, {"model": "t"}, 0.698915),
        ([[0, 1]] * 3, {}, 0.9375),
    ],
)
def test_known_pairs(losses, options, expected):
    answer = pair(losses, **options)
    assert (answer.first, answer.second) == pytest.approx((expected, 1 - expected), abs=5e-7)
    assert answer.equivalent == answer.mcse == 0


def test_rope():
    narrow = pair(TUTORIAL, 0.1)
    wide = pair(2 * TUTORIAL, 2, bounds=(0, 2))
    assert (narrow.first, narrow.second) == pytest.approx((0.503109, 0.169496), abs=5e-7)
    assert (wide.first, wide.equivalent, wide.second) == (0, 1, 0)


def test_identical_columns_without_a_prior_are_equivalent():
    assert pair(TUTORIAL[:, [0, 0]], prior_strength=0).equivalent == 1


def test_a_difference_on_the_rope_is_inside_it_despite_rounding():
    assert 0.4 - 0.3 > 0.1
    assert pair([[0.3, 0.4], [0.3, 0.4]], rope=0.1, prior_strength=0).equivalent == 1


@pytest.mark.filterwarnings("ignore:There are only 2 groups")
def test_group_totals_that_only_rounding_parts_are_equal():
    losses = [[0.1, 0.3], [0.2, 0.0], [0.5, 0.5], [0.7, 0.7]]
    assert pair(losses, groups=[0, 0, 1, 1]).equivalent == 1


@pytest.mark.parametrize("masses", [(2, 3), (1e-4, 3e-4), (0.1, 50), (4000, 4100), (900, 100)])
def test_integral_matches_the_beta_cdf_even_in_far_tails(masses):
    up, down = masses
    # Splitting a cell by a hair keeps the answer, but bars the shortcut through the Beta CDF.
    values, split = np.array([2, 2 * (1 + 1e-15), -1]), np.array([up / 2, up / 2, down])
    expected = special.betainc(up, down, 1 / 3), special.betainc(down, up, 2 / 3)
    assert sign_probabilities(values, split) == pytest.approx(expected, rel=1e-8, abs=1e-300)


@pytest.mark.parametrize("seed", range(8))
def test_integral_matches_partial_fractions_for_unit_masses(seed):
    x = np.random.default_rng(seed).standard_t(2, size=7)
    # A sum of exponentials with distinct scales has this elementary tail.
    above = sum(np.prod([v / (v - other) for other in x if other != v]) for v in x[x > 0])
    assert sign_probabilities(x, np.ones(7))[1] == pytest.approx(above, abs=1e-9)


@pytest.mark.parametrize(("rows", "mass"), [(30, 0.3), (300, 1), (5000, 0.1), (5000, 1)])
def test_integral_matches_plain_quadrature_of_the_characteristic_function(rows, mass):
    x = np.diff(real_valued(rows, 2, seed=rows))[:, 0]
    x /= np.sqrt(mass * x @ x)

    def integrand(log_t):
        tx = np.exp(log_t) * x
        return np.sin(mass * np.arctan(tx).sum()) * np.exp(-mass / 2 * np.log1p(tx**2).sum())

    expected = 0.5 - integrate.quad(integrand, -35, 15, limit=500, epsabs=1e-12)[0] / np.pi
    assert sign_probabilities(x, np.full(rows, mass))[0] == pytest.approx(expected, abs=1e-9)


def test_integral_survives_a_light_outlier_against_a_heavy_near_constant():
    x, a = np.array([1.0, -1e-6, -1.000001e-6]), np.array([0.1, 5e5, 5e5])
    expected = special.betainc(1e6, 0.1, 1 / (1 + 1.0000005e-6))
    assert sign_probabilities(x, a)[1] == pytest.approx(expected, rel=1e-6)


def test_pair_with_unequal_groups_matches_its_definition():
    losses, groups = real_valued(30, 2), np.repeat(np.arange(5), [1, 2, 4, 8, 15])
    weights = np.random.default_rng(1).dirichlet(np.ones(5), 200_000)[:, groups]
    lead = weights @ np.diff(losses)[:, 0] / weights.sum(axis=1)
    answer = pair(losses, 0.05, groups=groups, ess_ratio=1)
    for exact, hits in [(answer.first, lead > 0.05), (answer.second, lead < -0.05)]:
        assert abs(hits.mean() - exact) < SIGMAS * hits.std() / np.sqrt(hits.size)


@pytest.mark.parametrize(
    "losses", [zero_one(40, 5), zero_one(40, 5)[:, [0, 1, 1]], real_valued(40, 4)]
)
@pytest.mark.parametrize(
    "options", [{}, {"prior_strength": 0}, {"model": "t"}, {"model": "bootstrap"}]
)
@pytest.mark.parametrize("rope", [0, 0.05])
def test_pairwise_holds_every_pair(losses, options, rope):
    result = direct(losses, draws=100, **options)
    matrix = result.pairwise(rope)
    for first, second in product(matrix, repeat=2):
        expected = 0 if first == second else result.pair(first, second, rope).first
        assert matrix.loc[first, second] == pytest.approx(expected, abs=1e-12)


def test_moments_are_those_of_the_full_dirichlet():
    losses, corners = zero_one(25, 3), np.array(list(product([0, 1], repeat=3)))
    counts = (losses[:, None] == corners).all(axis=2).sum(axis=0)
    full = stats.dirichlet(6 / 8 + 0.5 * counts)
    mean, covariance = direct(losses, prior_strength=6, ess_ratio=0.5, draws=1).moments()
    np.testing.assert_allclose(mean, full.mean() @ corners)
    np.testing.assert_allclose(covariance, corners.T @ full.cov() @ corners)


def test_fourth_moment_of_a_zero_one_risk_is_the_beta_s():
    exact, beta = direct(TUTORIAL, draws=1)._run.exact, stats.beta(2 + 2, 2 + 4)
    assert exact.fourth_moment(0, 0) == pytest.approx((beta.stats("k") + 3) * beta.var() ** 2)


def test_moments_keep_their_digits_far_from_zero():
    losses = np.round(real_valued(50, 3) * 64) / 64
    near, far = (direct(losses + shift, draws=1).moments()[1] for shift in (0, 2.0**30))
    np.testing.assert_allclose(far, near, rtol=1e-9)


def test_efron_s_bootstrap_of_unequal_groups_has_no_exact_moments():
    with pytest.raises(ab.InputError, match="is a ratio"):
        direct(zero_one(200, 2), blocks=7, model="bootstrap").moments()
