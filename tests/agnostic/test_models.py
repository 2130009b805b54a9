"""The PyMC models: their log densities are the closed form's, and users can sample them."""

from itertools import product

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.tensor.random.basic import GammaRV, NormalRV, PoissonRV
from scipy import special, stats

import ab_pymc as ab
from ab_pymc.agnostic.models.cells import cells_of
from ab_pymc.agnostic.models.dirichlet_pymc import ShortTail
from ab_pymc.agnostic.problem import Problem
from ab_pymc.inference.diagnostics import diagnose
from tests.criticism import evaluate
from tests.judged import judged, mean, probability
from tests.tables import SIGMAS, TUTORIAL, real_valued, zero_one


@pytest.mark.parametrize("ess_ratio", [1, 0.3])
def test_textbook_density_is_the_dirichlet_posterior_times_the_evidence(ess_ratio):
    losses, corners = zero_one(20, 3), np.array(list(product([0, 1], repeat=3)))
    counts = (losses[:, None] == corners).all(axis=2).sum(axis=0)
    model = ab.loss_model(losses, form="textbook", ess_ratio=ess_ratio)
    masses = 0.5 + ess_ratio * counts
    evidence = special.gammaln(masses).sum() - special.gammaln(masses.sum())
    evidence -= 8 * special.gammaln(0.5) - special.gammaln(4)
    if ess_ratio == 1:
        evidence += special.gammaln(21) - special.gammaln(counts + 1).sum()
    for z in np.random.default_rng(0).normal(size=(3, 7)):
        q = evaluate(model, model["q"], {"q": z})
        density = evaluate(model, model.logp(jacobian=False), {"q": z})
        assert density - stats.dirichlet(masses).logpdf(q) == pytest.approx(evidence)


@pytest.mark.parametrize(
    ("losses", "options"),
    [
        (TUTORIAL, {}),
        (zero_one(30, 4), {}),
        (zero_one(30, 20), {"ess_ratio": 0.1}),
        (real_valued(12, 3), {"prior_strength": 0}),
        (
            real_valued(12, 3),
            {"bounds": (0, 50), "prior_strength": 4, "groups": np.arange(12) // 5},
        ),
    ],
)
def test_gamma_density_is_that_of_gammas_with_the_posterior_s_shapes(losses, options):
    problem, model = Problem.of(losses, **options), ab.loss_model(losses, **options)
    cells, ratio = cells_of(problem), problem.ess_ratio
    shapes = cells.all_prior + ratio * cells.all_counts
    assert shapes.sum() == pytest.approx(problem.prior_strength + ratio * problem.examples)
    posterior = stats.gamma(shapes, scale=1 / (problem.prior_strength / problem.examples + ratio))
    gaps = [
        evaluate(model, model.logp(jacobian=False), {"g": z})
        - posterior.logpdf(evaluate(model, model["g"], {"g": z})).sum()
        for z in np.random.default_rng(0).normal(size=(3, len(cells)))
    ]
    assert np.ptp(gaps) < 1e-9


def test_short_tail_inverts_and_has_the_right_jacobian():
    transform, z = ShortTail(np.array([0.05, 0.3, 1, 7])), pt.vector()
    g = transform.backward(z)
    outputs = pt.stack(
        [transform.forward(g), transform.log_jac_det(z), pt.log(pt.grad(g.sum(), z))]
    )
    for value in (-4.0, 0.0, 5.0):
        back, stated, true = outputs.eval({z: np.full(4, value)}, mode="FAST_COMPILE")
        np.testing.assert_allclose(back, value, atol=1e-9)
        np.testing.assert_allclose(stated, true, atol=1e-9)


def test_t_density_is_the_normal_wishart_posterior():
    options = {"model": "t", "bounds": (0, 20), "ess_ratio": 0.5}
    losses, rng = 2 + 2 * real_valued(14, 3), np.random.default_rng(0)
    model = ab.loss_model(losses, **options)
    gap = losses.mean(axis=0) - 10
    scatter = 100 * np.eye(3) + 7 * np.cov(losses.T, bias=True) + 7 / 8 * np.outer(gap, gap)
    gaps = []
    for log_squares, below, scores in rng.normal(size=(3, 3, 3)):
        point = {"squares": log_squares, "below": below, "scores": scores}
        precision = evaluate(model, model["precision"], point)
        normal = stats.multivariate_normal(10 + 7 / 8 * gap, np.linalg.inv(8 * precision))
        exact = stats.wishart(3 + 7, np.linalg.inv(scatter)).logpdf(precision)
        exact += normal.logpdf(evaluate(model, model["risk"], point))
        jacobian = log_squares @ [3, 2, 1] / 2
        gaps.append(evaluate(model, model.logp(), point) - exact - jacobian)
    assert np.ptp(gaps) < 1e-8


@pytest.mark.parametrize(
    ("losses", "options", "expected"),
    [
        (TUTORIAL, {}, {"g": GammaRV, "counts": PoissonRV}),
        (TUTORIAL, {"ess_ratio": 0.5}, {"g": GammaRV}),
        (real_valued(9, 2), {}, {"counts": PoissonRV}),
        (TUTORIAL, {"model": "t"}, {"squares": GammaRV, "below": NormalRV, "scores": NormalRV}),
    ],
)
def test_pymc_s_own_distributions_are_used_wherever_they_exist(losses, options, expected):
    model = ab.loss_model(losses, **options)
    assert all(isinstance(model[name].owner.op, kind) for name, kind in expected.items())


def sample_as_documented(model):
    with model:
        idata = pm.sample(1000, chains=4, cores=2, random_seed=0, quiet=True)
        names = ["risk", "counts"]
        forward = pm.sample_posterior_predictive(idata, var_names=names, random_seed=1)
        prior = pm.sample_prior_predictive(2000, random_seed=2)
    return idata, forward["posterior_predictive"], prior["prior_predictive"]


def assert_mean(values, expected):
    assert abs(values.mean() - expected) <= SIGMAS * values.std() / np.sqrt(values.size)


def assert_agrees(idata, hits, chance, totals, total):
    diagnostics = diagnose({"hits": hits}, idata["sample_stats"]["diverging"])
    assert diagnostics.divergences == 0
    assert judged([probability(hits, chance), mean(totals, total)], diagnostics).passed


@pytest.mark.slow
def test_users_can_sample_the_textbook_form():
    idata, forward, prior = sample_as_documented(ab.loss_model(TUTORIAL, form="textbook"))
    risk = forward["risk"].to_numpy()
    assert_agrees(idata, risk[..., 0] < risk[..., 1], 11 / 16, forward["counts"].sum("cell"), 6)
    assert (prior["counts"].sum("cell") == 6).all()


@pytest.mark.slow
def test_users_can_sample_the_gamma_form_with_a_merged_cell():
    # With the merged cell's mean in place of its draws, f1 would win every time. And 2^-200 of
    # the prior is too far below the posterior for a chain to start there.
    scores = np.column_stack([np.ones(20), np.arange(20) > 1, zero_one(20, 198)])
    idata, forward, prior = sample_as_documented(ab.loss_model(scores, higher_is_better=True))
    risk = forward["risk"].to_numpy()
    assert "risk" not in idata["posterior"]
    assert_agrees(idata, risk[..., 0] > risk[..., 1], 0.875, forward["counts"].sum("cell"), 20)
    assert_mean(prior["counts"].sum("cell").to_numpy(), 20)
    for column in (0, -1):  # under the prior a zero-one risk is Beta(2, 2)
        assert stats.kstest(prior["risk"][0, :, column], stats.beta(2, 2).cdf).pvalue > 1e-5


@pytest.mark.parametrize(
    ("losses", "options", "reason"),
    [
        (zero_one(20, 13), {"form": "textbook"}, r"2\^13"),
        (real_valued(20, 3), {"form": "textbook"}, "zero-one"),
        (TUTORIAL, {"form": "textbook", "prior_strength": 0}, "prior_strength"),
        (TUTORIAL, {"form": "textbook", "model": "t"}, "one form"),
        (TUTORIAL, {"model": "bootstrap"}, "no PyMC model"),
        (TUTORIAL, {"form": "beta"}, "form must be"),
    ],
)
def test_refusals(losses, options, reason):
    with pytest.raises(ab.InputError, match=reason):
        ab.loss_model(losses, **options)
