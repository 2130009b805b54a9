"""Small tables that several test files share, and the one tolerance that they use."""

import numpy as np

import ab_pymc as ab

TUTORIAL = np.array([[0, 0], [0, 1], [1, 0], [0, 0], [1, 1], [0, 1]])
# Table 1 of the ICML paper: three predictors each err on their own row; a fourth copies the third.
ICML = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1]])

# Sampling tolerance, in Monte Carlo standard errors. One comparison in 150,000 exceeds it.
SIGMAS = 4.5

# Marks a test whose table is meant to be too small to be trusted without a prior.
FEW_EXAMPLES = "ignore:The leaders.*differ on:ab_pymc.DataWarning"


def words(result):
    """What it prints, with any details, on one line."""
    return " ".join(repr(result.details() if hasattr(result, "details") else result).split())


def direct(losses, higher_is_better=False, **options):
    options = {"method": "direct", "random_seed": 0, "progressbar": False} | options
    return ab.compare(losses, higher_is_better, **options)


def mcmc(losses, higher_is_better=False, **options):
    return direct(losses, higher_is_better, method="mcmc", **options)


def assert_prob_best(result, expected):
    gaps = np.abs(result.prob_best.to_numpy() - expected) / result.mcse.to_numpy()
    assert gaps.max() < SIGMAS, f"{result.prob_best.tolist()} is not {expected}"


def zero_one(rows, predictors, seed=0):
    """Correlated errors: examples differ in difficulty, and predictors a little in skill."""
    rng = np.random.default_rng(seed)
    noise = 0.6 * rng.normal(size=(rows, predictors)) + np.linspace(0, 0.15, predictors)
    return (rng.normal(size=(rows, 1)) + noise > 0.9).astype(float)


def real_valued(rows, predictors, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(rows, 1)) + 0.5 * rng.normal(size=(rows, predictors))) ** 2
