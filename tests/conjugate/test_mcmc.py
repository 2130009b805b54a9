"""MCMC against the closed forms. Each family compiles once for all of these tests."""

import warnings
from dataclasses import replace

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ab_pymc import ConvergenceWarning, conjugate
from ab_pymc.conjugate.checking import with_log_evidence
from ab_pymc.inference import compiling
from ab_pymc.inference.judge import Reference
from ab_pymc.inference.sampling import Sampling
from tests.conjugate.cases import CASES, DESIGN, ROWS, X, Y, normal_cases, part
from tests.criticism import assert_arviz_works, assert_loo
from tests.judged import judged, probability

QUIET = {"random_seed": 0, "progressbar": False}
SAMPLING = Sampling.of(2500, 4, **QUIET)


def case(prior, data):
    """The other families take long to compile."""
    is_quick = isinstance(prior, conjugate.BetaBinomial | conjugate.NormalInverseGamma)
    marks = () if is_quick else pytest.mark.slow
    return pytest.param(prior, data, marks=marks, id=type(prior).__name__)


every_family = pytest.mark.parametrize(("prior", "data"), [case(*each) for each in CASES])


@every_family
def test_mcmc_agrees_with_the_closed_form_and_not_with_a_wrong_one(prior, data):
    fit = prior._problem(**data).fit(SAMPLING)
    check = fit.check()
    assert check.passed
    assert {"mean", "variance", "quantile"} <= set(check.table["kind"])
    assert list(check.beside.index) == list(prior.marginals)
    counted_twice = replace(fit.problem, posterior=prior.update(**data).update(**data))
    assert not replace(fit, problem=counted_twice).check().passed


@every_family
def test_a_misprinted_summary_or_evidence_fails_the_check(prior, data, monkeypatch):
    fit = prior._problem(**data).fit(SAMPLING)
    for step, fault in [
        ("summary", lambda x: x.assign(lower=x["upper"], upper=x["lower"])),
        ("summary", lambda x: x.assign(mean=x["mean"] + 0.01 * x["sd"])),
        ("summary", lambda x: x.assign(mode=x["upper"])),
        ("log_evidence", lambda x: x + 0.01),
    ]:
        right = getattr(type(prior), step)
        with monkeypatch.context() as patch:
            patch.setattr(type(prior), step, lambda *x, f=fault, g=right, **y: f(g(*x, **y)))
            assert not fit.check().passed, step


@every_family
def test_an_update_corrupted_before_sampling_fails_the_check(prior, data, monkeypatch):
    """The transforms are tuned by the wrong update too, and must not carry it into the draws."""
    right = prior.update(**data)
    changed = [n for n, x in right._fields().items() if not np.array_equal(x, getattr(prior, n))]
    assert changed
    for name in changed:
        wrong = replace(right, **{name: 1.5 * getattr(right, name)})
        monkeypatch.setattr(type(prior), "update", lambda *_, wrong=wrong, **__: wrong)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # wrong tuning may slow the chains
            table = prior.check(**data, draws=1000, **QUIET).table
        assert not table["passed"].all(), name


@every_family
def test_arviz_can_criticise_every_family(prior, data):
    if isinstance(prior, conjugate.DirichletMultinomial):
        # Each of its four rows is a third of all the trials, which PSIS itself says is too much.
        data = {"counts": 4 * data["counts"]}
    tree = prior.to_arviz(**data, draws=500, **QUIET)
    observed, count = prior._OBSERVED, len(data[prior._OBSERVED])
    assert tree["posterior"].equals(prior.sample(**data, draws=500, **QUIET)["posterior"])
    assert_arviz_works(tree, observed, list(prior._PARAMETERS[:1]))
    others = (part(data, np.arange(count) != i) for i in range(count))
    exact = [prior.log_evidence(**data) - prior.log_evidence(**rest) for rest in others]
    assert_loo(tree, exact)


@pytest.mark.filterwarnings("ignore::FutureWarning:arviz")
def test_a_flat_prior_has_no_sensitivity():
    tree = conjugate.BetaBinomial(1, 1).to_arviz(7, 10, **QUIET)
    assert az.psense_summary(tree).loc["p", "prior"] == 0


def test_the_predictive_groups_have_their_exact_distributions():
    prior = conjugate.BetaBinomial(2, 5)
    tree, found = prior.to_arviz(9, 10, **QUIET), []
    for group, family in [("prior", prior), ("posterior", prior.update(9, 10))]:
        new = tree[f"{group}_predictive"]["successes"].to_numpy()[:, ::5, 0]
        for k in range(11):
            found.append(probability(new == k, family.predictive(10).pmf(k)))
    assert judged(found).passed


@pytest.mark.parametrize(("scale", "origin"), [(1e-6, 0), (1e6, 0), (1, 1e9)])
@pytest.mark.slow
def test_any_units_and_origin_without_compiling_again(scale, origin, monkeypatch):
    for prior, data in normal_cases(1, 0):
        prior.sample(**data, draws=1000, **QUIET)
    monkeypatch.delattr(compiling, "_unpacked")
    for prior, data in normal_cases(scale, origin):
        assert prior.check(**data, draws=1500, **QUIET).passed, prior


@pytest.mark.parametrize(
    ("prior", "data"),
    [
        case(conjugate.BetaBinomial(1, 1), ()),
        case(conjugate.BetaBinomial(0.5, 0.5), (0, 10)),
        case(conjugate.BetaBinomial(0.05, 0.05), (10, 10)),
        case(conjugate.BetaBinomial(1, 1), (3, 10**9)),
        case(conjugate.BetaBinomial(1, 1), (3 * 10**9, 10**10)),
        case(conjugate.DirichletMultinomial([1, 1, 1]), ([3 * 10**9, 5 * 10**9, 7],)),
        case(conjugate.GammaPoisson(1, 1e-9), ([3 * 10**9, 3 * 10**9 + 9],)),
        case(conjugate.DirichletMultinomial([0.05] * 3), ([0, 5, 0],)),
        case(conjugate.GammaPoisson(0.05, 1), ([0, 0],)),
        case(conjugate.GammaPoisson(1, 1e-6), ([10**6, 10**6 + 9],)),
        case(conjugate.NormalInverseGamma(0, 1, 1, 1), ([5] * 4,)),
        case(conjugate.NormalInverseGamma(0, 1, 1, 1), (X + 1e9,)),
        case(conjugate.NormalWishart([0, 0], 1, 2, 1), (ROWS + 1e6,)),
        case(
            conjugate.LinearRegression([0, 0], [1e-20, 0.1], 1, 1), (DESIGN + np.array([0, 1e9]), Y)
        ),
    ],
)
def test_hard_cases(prior, data):
    assert prior.check(*data, **QUIET).passed


def test_quantiles_alone_where_no_moment_exists():
    check = conjugate.NormalInverseGamma(0, 1, 0.5, 1).check(**QUIET)
    assert check.passed
    assert set(check.table["kind"]) == {"quantile", "dependence", "summary", "evidence"}
    assert check.beside is None
    assert "too heavy" in repr(check)


def test_right_marginals_with_the_wrong_dependence_fail():
    fit = conjugate.NormalInverseGamma(0, 1, 1, 1)._problem([1, 2]).fit(SAMPLING)
    mu = fit.chains["mu"]
    shuffled = np.random.default_rng(0).permutation(mu.ravel()).reshape(mu.shape)
    table = replace(fit, chains=fit.chains | {"mu": shuffled}).check().table
    assert set(table.loc[~table["passed"], "kind"]) == {"dependence"}


def test_the_bootstrap_beside_has_its_own_exact_moments():
    beside = conjugate.NormalKnownVariance(50, 1, 1).check(X, **QUIET).beside.loc["mu"]
    sd = X.std() / np.sqrt(len(X) + 1)
    assert abs(beside["bootstrap mean"] - X.mean()) < 4 * sd / np.sqrt(4000)
    assert abs(beside["bootstrap sd"] - sd) < 4 * sd / np.sqrt(2 * 4000)


@pytest.mark.slow
def test_a_trace_is_repeatable_and_has_its_own_labels():
    prior = conjugate.DirichletMultinomial([1, 1, 1])
    plain, named = prior.sample([1, 2, 3], **QUIET), prior.sample({"a": 1, "b": 2, "c": 3}, **QUIET)
    assert_array_equal(plain["posterior"]["p"], named["posterior"]["p"])
    assert list(named["posterior"]["category"]) == ["a", "b", "c"]
    assert named["observed_data"]["counts"].sel(category="c").item() == 3


def test_too_few_draws_warn_and_do_not_pass():
    with pytest.warns(ConvergenceWarning):
        assert not conjugate.BetaBinomial(1, 1).check(7, 10, draws=10, **QUIET).passed


def test_the_plot_has_the_draws_over_the_posterior():
    figure = conjugate.BetaBinomial(1, 1).plot(7, 10, **QUIET)
    plt.close(figure)
    density, edges, _ = figure.axes[0].patches[0].get_data()
    exact = np.diff(conjugate.BetaBinomial(8, 4).distribution.cdf(edges))
    assert_allclose(density * np.diff(edges), exact, atol=4 * np.sqrt(exact.max() / 3000))


@pytest.mark.slow
def test_the_evidence_by_smc():
    prior = conjugate.NormalInverseGamma(0.5, 0.3, 2.5, 3.5)
    check = prior.check(X, evidence=True, **QUIET)
    row = check.table.set_index("kind").loc["log evidence"]
    assert check.passed
    assert row["reference"] == prior.log_evidence(X)
    assert check.limit * row["mcse"] < np.log(2) / 2  # a lost factor of two would be caught


def test_a_wrong_evidence_fails():
    for exact, passes in [(-3.0, True), (-3.2, False)]:
        runs = np.random.default_rng(0).normal(-3, 0.03, 12)
        assert judged(with_log_evidence(Reference([]), exact, runs).quantities).passed is passes
