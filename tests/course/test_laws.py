import numpy as np
import pytest
from scipy import integrate, stats

from ab_pymc.course import laws

LEVELS = [0.025, 0.25, 0.5, 0.75, 0.975]


def assert_same(found, exact):
    """Within a hundredth of a standard deviation, which is far below what a check can see."""
    assert found.ppf(LEVELS) == pytest.approx(exact.ppf(LEVELS), abs=exact.std() / 100)
    assert (found.mean(), found.std()) == pytest.approx(
        (exact.mean(), exact.std()), abs=exact.std() / 100
    )


def test_a_density_needs_no_constant():
    assert_same(laws.from_density(lambda x: 11 * np.log(x) - 5 * x, 0, 15), stats.gamma(12, 0, 0.2))


def test_the_difference_of_two_uniforms_is_a_triangle():
    assert_same(laws.beta_difference(stats.beta(1, 1), stats.beta(1, 1)), stats.triang(0.5, -1, 2))
    lead = laws.beta_difference(stats.beta(21, 25), stats.beta(13, 29))
    assert lead.mean() == pytest.approx(21 / 46 - 13 / 42, abs=1e-4)


def test_a_weighted_mean_of_zeros_and_ones_is_beta():
    x = np.linspace(-0.5, 1.5, 21)
    assert laws.weighted_mean_below([1, 0, 0, 1, 0], x) == pytest.approx(stats.beta.cdf(x, 2, 3))


def test_a_weighted_mean_gives_the_published_slope():
    x, y = np.arange(1, 7), np.array([1, 3, 2, 5, 4, 9])
    below = [laws.weighted_mean_below(x * (y - slope * x), 0) for slope in (1, 1.2)]
    assert below == pytest.approx([0.160564, 0.576721], abs=1e-6)


def test_a_normal_model_with_an_unknown_scale_matches_a_double_integral():
    y, prior = np.array([1.0, 2.5, 4.0, 2.0]), stats.halfnorm(scale=3)

    def joint(sigma):  # of the four measurements, and then their mean
        return np.ones(5), 4 + np.diag([sigma**2] * 4 + [0])

    found = laws.normal_given_scale(joint, y, ["mu"], {"sigma": prior})
    mu, sigma = np.meshgrid(np.linspace(-8, 10, 901), np.linspace(0.02, 16, 800))
    density = prior.pdf(sigma) * stats.norm.pdf(mu, 1, 2)
    density *= stats.norm.pdf(y[:, None, None], mu, sigma).prod(axis=0)

    def mean(values):
        return integrate.simpson(integrate.simpson(values * density))

    for name, values in {"mu": mu, "sigma": sigma}.items():
        moments = [mean(values**power) / mean(1) for power in (1, 2)]
        assert [found[name].moment(1), found[name].moment(2)] == pytest.approx(moments, rel=1e-3)
