from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import integrate, stats

from ab_pymc import ConvergenceWarning, DataWarning, InputError
from ab_pymc.algorithms import compare, hierarchical, hierarchical_t, models
from ab_pymc.algorithms.differences import SIGMA_LIMIT, Differences
from ab_pymc.algorithms.models import normal_mixture
from ab_pymc.inference.nuts import sample_nuts
from ab_pymc.inference.sampling import Sampling

SETS = 54
FOLDS = [5, 10] * 27
QUICK = {"draws": 700, "random_seed": 0, "progressbar": False}


def three(result):
    return [result.first, result.equivalent, result.second]


def folds_about(rng, delta, sigma, count, folds):
    """Normal differences with correlation 1 / folds."""
    shared, own = rng.normal(), rng.normal(size=count)
    return delta + sigma * (shared * np.sqrt(1 / folds) + own * np.sqrt(1 - 1 / folds))


def differences_of(sets, folds):
    labels = tuple(map(str, range(len(sets))))
    return Differences(tuple(sets), labels, tuple(folds), ("a", "b"), 0.0, False, 0.0)


@pytest.fixture(scope="module")
def simulated():
    """Fold differences of unequal number."""
    rng = np.random.default_rng(0)
    truth = -0.3 + rng.standard_t(5, SETS)
    return [folds_about(rng, d, 2, 2 * k, k) for d, k in zip(truth, FOLDS, strict=True)]


@pytest.fixture(scope="module")
def result(simulated):
    return hierarchical(simulated, [0 * row for row in simulated], folds=FOLDS, rope=0.3, **QUICK)


@pytest.mark.parametrize("nu", [1, 1.5, 3, 10, 50, 1000])
def test_the_mixture_is_a_student_t(nu):
    weights, variances = normal_mixture(nu)
    for tail, error in [(0.5, 1e-5), (0.1, 1e-3), (1e-3, 1e-2), (1e-4, 1e-2)]:
        x = stats.t.isf(tail, nu)
        mixed = weights @ stats.norm.pdf(x, 0, np.sqrt(variances))
        assert mixed == pytest.approx(stats.t.pdf(x, nu), rel=error)


def test_the_likelihood_is_the_published_one_with_delta_integrated_out():
    rng, folds = np.random.default_rng(1), [2, 3, 4]
    sets = [folds_about(rng, k - 3, 1, 2 * k, k) for k in folds]
    model = models.hierarchical_model(hierarchical_t.model_data(differences_of(sets, folds), 1))

    def published(nu, delta0, sigma0, sigma):
        delta, total = np.linspace(-12, 12, 4001), 0
        for gaps, k, deviation in zip(sets, folds, sigma, strict=True):
            covariance = deviation**2 * (1 / k + (1 - 1 / k) * np.eye(len(gaps)))
            density = stats.multivariate_normal(cov=covariance).pdf(gaps - delta[:, None])
            total += np.log(integrate.simpson(density * stats.t.pdf(delta, nu, delta0, sigma0)))
        return total

    def ours(*point):
        variables = (model[name] for name in ("nu", "delta0", "sigma0", "sigma"))
        values = dict(zip(variables, point, strict=True))
        return sum(term.sum() for term in model.potentials).eval(values, mode="FAST_COMPILE")

    points = [
        (3.0, 0.2, 1.0, [1, 1, 1.0]),
        (40.0, -1.0, 0.1, [2, 0.7, 1]),
        (1.5, 1.0, 2.0, [1, 2, 3.0]),
    ]
    assert np.ptp([ours(*point) - published(*point) for point in points]) < 1e-3


@pytest.fixture(scope="module")
def some_constant(simulated):
    sets = [0 * gaps if i % 4 == 0 else gaps for i, gaps in enumerate(simulated)]
    return hierarchical_t.model_data(differences_of(sets, FOLDS), 1)


def test_the_priors_are_uniform_wherever_the_chains_start(some_constant):
    data, model = some_constant, models.hierarchical_model(some_constant)
    limits = {
        "sigma0": (0, data["sigma0_limit"]),
        "delta0": (-data["delta0_limit"], data["delta0_limit"]),
        "sigma": (data["sigma_floor"], SIGMA_LIMIT),
    }
    free = {name: model[f"{name}_steps"] for name in limits}
    for z in (-2.0, 0.5, 7.0):
        at = {free["sigma0"]: z, free["delta0"]: z, free["sigma"]: np.full(SETS, z)}
        for name, (low, high) in limits.items():
            value, level = (
                each.eval(at, mode="FAST_COMPILE", on_unused_input="ignore")
                for each in (model[name], pm.logcdf(free[name], at[free[name]], warn_rvs=False))
            )
            assert np.exp(level) == pytest.approx((value - low) / (high - low), rel=1e-9)


def test_chains_start_near_the_posterior(some_constant):
    """A chain that falls far can overshoot into a tail, and freeze there."""
    model, rng = models.hierarchical_model(some_constant), np.random.default_rng(0)
    density, shapes = model.compile_logp(mode="FAST_COMPILE"), model.eval_rv_shapes()
    names = [each.name for each in model.value_vars]
    ours = {name: rng.uniform(-1, 1, shapes[name]) for name in names}
    for name in names:  # Ten steps either way along any variable lead downhill.
        assert density(ours) > max(density(ours | {name: ours[name] + z}) for z in (-10, 10)), name


@pytest.mark.slow
def test_a_tight_cluster_among_distant_data_sets():
    """The wide mode has no mass here, and steps that suit it alone cannot enter the tight one."""
    rng = np.random.default_rng(3)
    sets = np.array([folds_about(rng, 300 * (i >= 14), 1, 100, 10) for i in range(20)])
    result = hierarchical(sets, 0 * sets, folds=10, chains=16, **QUICK)  # each one must find it
    assert result.diagnostics.passed
    assert result.idata["posterior"]["sigma0"].max() < 30
    assert result.check(random_seed=0).passed


@pytest.mark.slow
def test_true_values_rank_uniformly_among_the_draws():
    """Simulation-based calibration: parameters from the prior, every fold from the model."""
    rng, limit, floor, levels = np.random.default_rng(2), 300.0, 100.0, []
    names = ["delta0", "sigma0", "nu", "sigma"]
    for seed in range(30):
        nu = 1 + rng.gamma(rng.uniform(1, 2), 1 / rng.uniform(0.01, 0.1))
        delta0, sigma0 = rng.uniform([-limit, 0], limit)
        sigma, delta = (
            rng.uniform(floor, SIGMA_LIMIT, SETS),
            delta0 + sigma0 * rng.standard_t(nu, SETS),
        )
        sets = [
            folds_about(rng, *each, 10, k) for *each, k in zip(delta, sigma, FOLDS, strict=True)
        ]
        data = hierarchical_t.model_data(differences_of(sets, FOLDS), 1)
        data |= {"delta0_limit": np.array(limit), "sigma0_limit": np.array(limit)}
        data["sigma_floor"] = np.full(SETS, floor)
        sampling = Sampling.of(150, 1, seed, False)
        trace = sample_nuts(models.hierarchical_model(data), replace(sampling, tune=200), names)
        fit = hierarchical_t.HierarchicalRun(trace, data, 1, (), sampling, None)
        drawn = [*(fit[name] for name in names), fit.delta]
        truths = [delta0, sigma0, nu, sigma, delta]
        levels.append([np.mean(x < truth, (0, 1)) for x, truth in zip(drawn, truths, strict=True)])
    for name, values in zip([*names, "delta"], zip(*levels, strict=True), strict=True):
        # Five data sets a simulation, which share little, stand for the rest.
        values = np.reshape(values, (30, -1))[:, :5].ravel()
        assert stats.kstest(values, "uniform").pvalue > 0.001 / 5, name


@pytest.mark.slow
def test_the_check_passes_and_notices_another_likelihood(result):
    assert result.check(random_seed=0).passed
    given = result._given
    for change in (
        {"folds": [2] * SETS},
        {"sets": [1.1 * scores for scores in given.sets]},
        {"rope": 1},
        {"higher_is_better": True},
    ):
        assert not replace(result, _given=replace(given, **change)).check(random_seed=0).passed
    swapped = replace(result, first=result.second, second=result.first)
    assert not swapped.check(random_seed=0).passed


@pytest.mark.slow
def test_shrunk_differences_agree_with_quadrature(result):
    drawn = result.idata["posterior"].to_dataset().isel(draw=slice(None, None, 10))
    nu, delta0, sigma0 = (drawn[x].values.reshape(-1, 1) for x in ("nu", "delta0", "sigma0"))
    grid = np.linspace(-15, 15, 601)
    prior, table = stats.t.pdf(grid, nu, delta0, sigma0), result.summary()
    for i in np.argsort(table["observed"].to_numpy())[[0, 20, -1]]:
        count, k = 2 * FOLDS[i], FOLDS[i]
        error = drawn["sigma"].values[..., i].reshape(-1, 1) * np.sqrt(
            (1 + (count - 1) / k) / count
        )
        density = prior * stats.norm.pdf(table["observed"].iloc[i], grid, error)
        gaps = drawn["delta"].values[..., i].ravel() - density @ grid / density.sum(axis=1)
        assert abs(gaps.mean()) < 4 * stats.sem(gaps)
    assert table["shrunk"].std() < table["observed"].std()
    assert result.idata["posterior"]["delta"].dims == ("chain", "draw", "dataset")


@pytest.mark.slow
def test_many_algorithms_give_the_same_pair_in_either_order(result, simulated):
    rows = [
        {"dataset": i, "run": j // k, "fold": j % k, "b": 0.0, "a": gap}
        for i, (gaps, k) in enumerate(zip(simulated, FOLDS, strict=True))
        for j, gap in enumerate(gaps)
    ]
    many = compare(pd.DataFrame(rows), rope=0.3, higher_is_better=True, **QUICK)
    assert many.test == "hierarchical"
    assert many.pairwise().loc["b", "a"] == result.first
    assert many.pairwise().loc["a", "b"] == result.second
    assert many.diagnostics.passed


@pytest.mark.parametrize("kind", ["simplex", "posterior", "shrinkage"])
@pytest.mark.slow
def test_plots(result, kind):
    figure = result.plot(kind)
    assert "rope ±0.3" in figure.axes[0].get_title()
    plt.close(figure)


@pytest.mark.real_data
@pytest.mark.slow
def test_value_from_baycomp(benavoli):
    a, b = (benavoli[name].unstack(["run", "fold"]) for name in ("nbc", "j48"))
    with pytest.warns(DataWarning, match="zero variance on 2 data sets"):
        result = hierarchical(a, b, folds=10, rope=1, higher_is_better=True, **QUICK)
    assert three(result) == pytest.approx([0.20, 0.01, 0.79], abs=0.02)
    assert result.check(random_seed=0).passed


@pytest.mark.real_data
@pytest.mark.slow
def test_the_hard_case_with_many_constant_data_sets(benavoli):
    a, b = (benavoli[name].unstack(["run", "fold"]) for name in ("j48", "j48gr"))
    # The first run fails for being so short, and the longer one must too: it keeps 320 draws.
    with (
        pytest.warns(ConvergenceWarning, match="Raise draws"),
        pytest.warns(DataWarning, match="zero variance on 14 data sets"),
    ):
        result = hierarchical(a, b, folds=10, rope=1, **QUICK | {"draws": 80})
    assert result.equivalent == 1
    assert result.diagnostics.divergences == 0
    assert not result.idata["sample_stats"]["reached_max_treedepth"].any()
    assert result.shares.shape == (4, 80, 3)


def test_cases_that_need_no_sampler():
    scores = np.random.default_rng(0).random((3, 4))
    with pytest.warns(DataWarning, match="identical"):
        assert three(hierarchical(scores, scores, folds=4)) == [0, 1, 0]
    with pytest.raises(InputError, match="zero variance on every data set"):
        hierarchical(scores, scores + 0.1, folds=4)
    with pytest.raises(InputError, match="only one data set"):
        hierarchical(scores[:1], scores[1:2], folds=4)
    with pytest.raises(InputError, match="correlated_t"):
        hierarchical(scores[0], scores[1], folds=4)
    with pytest.raises(InputError, match="2 numbers for 3 data sets"):
        hierarchical(scores, scores, folds=[4, 4])
    with pytest.raises(InputError, match="How many folds"):
        hierarchical(scores, scores)
