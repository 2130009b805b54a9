"""to_arviz(): the result's own draws, with every group that can exist, and each of them right."""

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import ab_pymc as ab
from tests.criticism import assert_arviz_works, assert_loo
from tests.judged import judged, mean, probability
from tests.tables import FEW_EXAMPLES, TUTORIAL, direct, mcmc, real_valued, zero_one

pytestmark = pytest.mark.filterwarnings(FEW_EXAMPLES)
LOSSES = zero_one(60, 3)
WHOLE = {"posterior", "prior", "log_prior", "observed_data"}
OF_DATA = {"prior_predictive", "posterior_predictive", "log_likelihood"}


@pytest.mark.parametrize("run", [direct, mcmc])
@pytest.mark.parametrize("losses", [LOSSES, zero_one(60, 8)], ids=["listed", "merged"])
def test_the_dirichlet_model(run, losses):
    result = run(1 - losses, True, draws=1000)
    tree = result.to_arviz()
    assert set(tree.children) >= WHOLE | OF_DATA
    assert ("sample_stats" in tree) == (run is mcmc)
    assert np.array_equal(tree["posterior"]["risk"], result.idata["posterior"]["risk"])
    cell_values = tree["constant_data"]["cell_values"].to_numpy()
    assert np.array_equal(cell_values[tree["observed_data"]["outcome"]], 1 - losses)
    alike = (losses[:, None] == losses).all(axis=2).sum(axis=1)
    masses = 4 / 2 ** losses.shape[1] + alike  # a weight 1 / q has the Pareto k 1 / mass
    assert_loo(tree, np.log((masses - 1) / (4 + 60 - 1)), light_tails=masses > 3)
    assert_arviz_works(tree, "outcome", ["risk"])


def test_prior_and_predictive_draws_have_their_exact_distributions():
    tree, found = direct(TUTORIAL).to_arviz(), []
    for group, masses, rate in [
        ("prior", [1, 1, 1, 1], 4 / 6),
        ("posterior", [3, 3, 2, 2], 10 / 6),
    ]:
        drawn, new = tree[group], tree[f"{group}_predictive"]
        exact = stats.betabinom(6, masses[0], sum(masses[1:]))
        for k in range(7):
            found.append(probability((new["outcome"] == 0).sum("example") == k, exact.pmf(k)))
        found.append(probability(new["outcome"][..., 0] == 3, masses[3] / sum(masses)))
        for cell, mass in enumerate(masses):
            below = drawn["g"][..., cell] < stats.gamma(mass, scale=1 / rate).ppf(0.3)
            found.append(probability(below, 0.3))
    found.append(probability(tree["prior"]["risk"][..., 0] < 0.25, 5 / 32))
    assert judged(found).passed
    g = tree["posterior"]["g"]
    np.testing.assert_allclose(tree["log_prior"]["g"], stats.gamma(1, scale=6 / 4).logpdf(g))


def test_a_power_of_the_prior_or_likelihood_moves_the_mean_as_the_formula_says():
    """Weighted by a power of a log density, the draws follow the conjugate posterior for it."""
    tree, found = direct(TUTORIAL, prior_strength=12).to_arviz(), []
    risk = tree["posterior"]["risk"][..., 0].to_numpy()
    for group, expected in [("log_prior", (2 * 3.4 + 2) / 19.6), ("log_likelihood", 8.4 / 19.2)]:
        (logs,) = tree[group].data_vars.values()
        weights = np.exp(0.2 * logs.to_numpy().sum(axis=-1))
        found.append(mean(weights * (risk - expected), 0))
    assert judged(found).passed


@pytest.mark.parametrize("run", [direct, pytest.param(mcmc, marks=pytest.mark.slow)])
def test_the_t_model(run):
    scores = real_valued(40, 2)
    result = run(scores, True, model="t", bounds=(0, 12), draws=1000)
    tree = result.to_arviz()
    assert set(tree.children) >= WHOLE | OF_DATA
    assert {rv.name for rv in result.model().free_RVs} < set(tree["posterior"].data_vars)
    np.testing.assert_allclose(tree["posterior"]["risk"], result.idata["posterior"]["risk"])
    np.testing.assert_allclose(tree["observed_data"]["losses"], scores, atol=1e-12)
    prior = ab.conjugate.NormalWishart([6, 6], 1, 2, 36)
    others = (np.delete(scores, i, axis=0) for i in range(40))
    assert_loo(tree, [prior.log_evidence(scores) - prior.log_evidence(rest) for rest in others])
    assert_arviz_works(tree, "losses", ["risk"])


@pytest.mark.parametrize(
    ("losses", "options", "absent", "reason"),
    [
        (LOSSES, {"ess_ratio": 0.5}, OF_DATA, "counts as a fraction"),
        (LOSSES, {"ess_ratio": 0.5, "model": "t"}, OF_DATA, "counts as a fraction"),
        (
            np.tile(TUTORIAL, (2, 1)),
            {"prior_strength": 0},
            {"prior", "prior_predictive"},
            "improper",
        ),
        (real_valued(20, 3), {}, {"prior", "prior_predictive"}, "20 of .* minus infinity"),
    ],
)
def test_what_cannot_exist_is_left_out_with_the_reason(losses, options, absent, reason):
    result = direct(losses, draws=50, **options)
    with pytest.warns(ab.DataWarning, match=reason) as warned:
        tree = result.to_arviz()
    assert (WHOLE | OF_DATA) - set(tree.children) == absent
    assert tree.attrs["notes"] == str(warned[0].message)


def test_a_group_is_one_example_and_a_loaded_result_gives_the_same_tree(tmp_path):
    result = direct(np.repeat(TUTORIAL, 3, axis=0), groups=np.arange(18) // 3, draws=50)
    result.save(tmp_path / "result.nc")
    tree = ab.load(tmp_path / "result.nc").to_arviz()
    assert tree["log_likelihood"].sizes["example"] == 6
    assert tree.equals(result.to_arviz())
    tree.to_netcdf(tmp_path / "tree.nc")
    with az.from_netcdf(tmp_path / "tree.nc") as opened:
        assert set(opened.children) == set(tree.children)


@pytest.mark.slow
def test_pymc_predicts_from_this_tree_s_posterior_and_not_from_the_prior():
    result = direct(np.repeat(TUTORIAL[:2], [50, 10], axis=0))
    with result.model():
        new = pm.sample_posterior_predictive(result.to_arviz(), random_seed=0, progressbar=False)
    assert judged([mean(new["posterior_predictive"]["counts"][..., 0], 60 * 51 / 64)]).passed


def test_refusals():
    for ask in (ab.Comparison.model, ab.Comparison.to_arviz):
        with pytest.raises(ab.InputError, match="Efron's bootstrap has no"):
            ask(direct(LOSSES, model="bootstrap", draws=10))
    with pytest.raises(ab.InputError, match="fewer draws"):
        direct(zero_one(30_000, 2)).to_arviz()
