"""The pooled model, by quadrature, by its two samplers against each other, and by calibration."""

import warnings
from dataclasses import replace
from functools import reduce

import arviz as az
import numpy as np
import pytest
from scipy import stats

import ab_pymc as ab
from ab_pymc.agnostic.models import pooled
from ab_pymc.agnostic.models.pooled import DEGREES, SPREAD_SCALE, Means, gibbs
from ab_pymc.agnostic.problem import Problem
from tests.benchmarks.bench_coverage import close_worlds, held
from tests.tables import SIGMAS, direct, mcmc, real_valued, words, zero_one


def means_of(values, covariance):
    which, prior = np.arange(len(values)), (np.zeros(len(values)), DEGREES, SPREAD_SCALE)
    return Means(np.asarray(values, dtype=float), covariance, 0.0, 1.0, which, *prior)


def test_gibbs_steps_agree_with_quadrature():
    """With independent noise, the predictors are independent given the centre and the spread."""
    y, rng = np.array([-4.0, -1, 0, 0.5, 1, 1.5]), np.random.default_rng(0)
    u = (np.arange(400) + 0.5) / 400
    spreads = stats.halfcauchy.ppf(u[2::5], scale=SPREAD_SCALE)
    z = np.sinh(np.linspace(-8, 8, 1601))
    mass = stats.t.pdf(z, DEGREES) * np.gradient(z)
    centres, total, first = np.linspace(-7, 6, 66), 0, 0
    for spread in spreads:
        risks = centres[:, None] + spread * z
        each = np.exp(-((y[:, None, None] - risks) ** 2) / 2) * mass
        others = each[1:].sum(axis=2).prod(axis=0)
        total += others @ each[0].sum(axis=1)
        first += others @ (each[0] * risks).sum(axis=1)
    draws = gibbs(means_of(y, np.eye(6)), rng, 40_000)[:, 0]
    assert abs(draws.mean() - first / total) < SIGMAS * draws.std() / np.sqrt(len(draws))
    by_chain = draws.reshape(5, -1)
    assert abs(np.corrcoef(by_chain[:-1].ravel(), by_chain[1:].ravel())[0, 1]) < 0.1


@pytest.mark.slow
def test_a_truth_from_the_prior_ranks_uniformly_among_the_draws():
    rng, ranks, claims, came_true = np.random.default_rng(0), [], [], []
    root = np.eye(8) + 0.3 * rng.normal(size=(8, 8))
    for _ in range(300):
        truth = stats.halfcauchy.rvs(scale=SPREAD_SCALE, random_state=rng) * rng.standard_t(
            DEGREES, 8
        )
        y = truth + root @ rng.normal(size=8)
        draws = gibbs(means_of(y, root @ root.T), rng, 99)
        leader = y.argmin()
        gaps = draws[:, leader] - draws.mean(axis=1)
        ranks.append(((gaps < truth[leader] - truth.mean()).sum() + rng.random()) / 100)
        claims.append((draws.argmin(axis=1) == leader).mean())
        came_true.append(truth.argmin() == leader)
    assert stats.kstest(ranks, "uniform").pvalue > 1e-4
    gaps = np.subtract(came_true, claims)
    assert abs(gaps.mean()) < SIGMAS * gaps.std() / np.sqrt(len(gaps))


def awkward():
    """Near-copies, an exact copy, and a predictor that has blown up."""
    rng = np.random.default_rng(0)
    losses = rng.normal(size=(300, 4)).repeat(3, axis=1) + 0.02 * rng.normal(size=(300, 12))
    return np.column_stack([losses, losses[:, 0], 50 * rng.lognormal(size=300)])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("draw", "losses", "options"),
    [
        (mcmc, awkward(), {}),
        (mcmc, 1 - zero_one(150, 100), {"higher_is_better": True}),
        (
            mcmc,
            real_valued(300, 4),
            {"strata": np.arange(300) // 200, "strata_weights": "equal", "blocks": 9},
        ),
        (direct, real_valued(100, 12), {}),
    ],
)
def test_each_sampler_passes_the_other_s_check(draw, losses, options):
    result = draw(losses, model="pooled", draws=1000, **options)
    check = result.check()
    assert check.passed
    routes = set(check.table["against"]) - {"the call", "the draws"}
    assert routes == {"Gibbs steps" if draw is mcmc else "NUTS"}
    assert draw is direct or result.diagnostics.divergences == 0


def _shifted(means):
    return replace(means, values=means.values + np.linspace(0, 1, len(means.values)))


# By the name that is patched: the sampler that it bears on, and the right thing made wrong.
FAULTS = {
    "pooled._shrunk_covariance": (direct, lambda f: lambda rows, span: f(1.5 * rows, span)),
    "pooled._noise_share": (mcmc, lambda f: lambda noise, spread: 0.0),
    "pooled._means_of": (mcmc, lambda f: lambda problem: _shifted(f(problem))),
    "pooled._own_scales": (mcmc, lambda f: lambda *given: f(*given) + 100),
    "pooled.DEGREES": (direct, lambda degrees: 30.0),
    "pooled.SPREAD_SCALE": (direct, lambda scale: 10 * scale),
    "pooled.LEAST_SHRINKAGE": (mcmc, lambda least: 0.9),
    "pooled.whitening_of": (mcmc, lambda f: lambda means: 1.3 * f(means)),
    "pooled._variances": (direct, lambda f: lambda *given: 100 * f(*given)),
    "pooled._new_scales": (direct, lambda f: lambda means, x, noise, s, w, rng: (s, w)),
    "pooled.PooledPosterior._draws": (direct, lambda f: lambda self, x: f(self, x[:, ::-1])),
    "Problem.influences": (direct, lambda f: lambda self: 1.5 * f(self)),
}


@pytest.mark.slow
@pytest.mark.parametrize("step", FAULTS)
def test_the_check_catches_a_fault_in_any_one_step(monkeypatch, step):
    (draw, spoiled), (*path, name) = FAULTS[step], step.split(".")
    owner = reduce(getattr, path[1:], {"pooled": pooled, "Problem": Problem}[path[0]])
    monkeypatch.setattr(owner, name, spoiled(getattr(owner, name)))
    rng = np.random.default_rng(0)
    losses = rng.normal(size=(40, 4)).repeat(2, axis=1) + 0.5 * rng.normal(size=(40, 8))
    losses += 0.6 * np.eye(8)[0]
    with warnings.catch_warnings(action="ignore", category=ab.ConvergenceWarning):
        table = draw(losses, model="pooled", draws=1000).check().table
    assert not table["passed"].all()


@pytest.mark.parametrize("apart", [1e-9, 1e-15])
@pytest.mark.parametrize("others", [0, 1])
def test_near_copies_share_their_chance_and_keep_their_common_error(apart, others):
    rng = np.random.default_rng(0)
    base = rng.normal(size=(200, 1))
    losses = np.hstack(
        [base + apart * rng.normal(size=(200, 3)), 1 + rng.normal(size=(200, others))]
    )
    summary = direct(losses, model="pooled", draws=250).summary().head(3)
    assert np.abs(summary["prob_best"] - 1 / 3).max() < SIGMAS * summary["mcse"].max()
    assert np.abs(summary["sd"] / stats.sem(base) - 1).max() < SIGMAS / np.sqrt(2 * 1000)


def test_predictors_that_differ_by_a_constant_keep_their_order():
    losses = np.random.default_rng(0).normal(size=(200, 1)) + np.array([0.1, 0, 0.2])
    assert direct(losses, model="pooled", draws=100).prob_best["f2"] == 1


def test_copies_tie_and_a_blown_up_predictor_is_left_apart():
    result = direct(awkward(), model="pooled", draws=100)
    assert result.prob_best["f1"] == result.prob_best["f13"]
    assert result.summary().loc["f14", "risk"] == pytest.approx(awkward()[:, 13].mean(), rel=0.02)
    assert "noisier than the others: f14" in words(result)


@pytest.mark.slow
def test_it_lifts_the_winner_s_curse_and_keeps_a_clear_leader():
    def measured(world, runs, **options):
        world = close_worlds()[world]
        return np.mean([held(world, np.random.default_rng(s), **options) for s in range(runs)], 0)

    assert measured("close normal losses", 50, model="pooled")[3] > 0.88 - 2 * np.sqrt(0.1 / 50)
    sizes = [measured("one clear leader", 30, model=model)[4] for model in ("pooled", "dirichlet")]
    assert sizes[0] < sizes[1]


def test_the_dirichlet_model_says_when_the_field_is_close():
    close = np.random.default_rng(0).normal(size=(100, 49))
    assert "model='pooled'" in words(direct(close, draws=500))
    assert "pooled" not in words(direct(close + np.arange(49), draws=500))


def test_it_is_saved_and_reported(tmp_path):
    result = direct(real_valued(60, 4), model="pooled", draws=100)
    result.save(tmp_path / "x.nc")
    assert ab.load(tmp_path / "x.nc").summary().equals(result.summary())
    result.export(tmp_path / "x.html", check=False)
    assert "one population" in (tmp_path / "x.html").read_text()


@pytest.mark.slow
def test_its_variables_go_to_arviz():
    result = mcmc(real_valued(100, 12), model="pooled", draws=1000)
    with pytest.warns(ab.DataWarning, match="one mean at a time"):
        tree = result.to_arviz()
    np.testing.assert_allclose(tree["posterior"]["risk"], result.idata["posterior"]["risk"])
    assert az.summary(tree, var_names=["spread"]).shape[0] == 1


@pytest.mark.parametrize(
    ("losses", "options", "message"),
    [
        (np.ones((9, 3)), {}, "two predictors that differ"),
        ([[0, 1], [1, 1]], {}, "two more examples"),
        (real_valued(9, 301), {}, "at most 300"),
        (zero_one(9, 3), {"prior_strength": 2}, "belongs to the Dirichlet"),
    ],
)
def test_what_it_cannot_do_is_refused(losses, options, message):
    with pytest.raises(ab.InputError, match=message):
        direct(losses, model="pooled", **options)
