"""``integrate``, and ``check`` on a model. The long lists are in benchmarks/bench_integrate.py."""

import json
import pickle

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import ab_pymc as ab
from ab_pymc.inference.external import DATA_TWICE, NO_JACOBIAN, PRIOR_LEFT_OUT
from ab_pymc.inference.importance import Mixture
from ab_pymc.inference.modes import find_modes
from ab_pymc.inference.weighted import MAX_ERROR, LogWeights, WeightedMarginal
from tests import hard_models
from tests.chains import uniform_chains

COV = np.array([[1, 1.9], [1.9, 4]])
SHAPE = 4, 1000
LIMIT = 4.5  # standard errors, which a few hundred numbers exceed once in a hundred runs


def test_the_proposal_has_the_density_that_it_states():
    """Only then does a known density, weighted by it, integrate to 1."""
    axes = np.array([np.diag([1e-8, 1e8]), [[2e-8, 0], [1e8, 3e7]]])
    proposal = Mixture(np.array([0.3, 0.7]), np.array([[0, 0], [1e-8, 0.0]]), axes)
    rng = np.random.default_rng(0)
    points, log_q, _ = map(
        np.concatenate, zip(*(proposal.draw(512, rng) for _ in range(32)), strict=True)
    )
    value, error = LogWeights(stats.norm(0, [1e-8, 1e8]).logpdf(points).sum(1) - log_q).log_integral
    assert abs(value) < LIMIT * error < 0.02


def test_a_far_narrow_mode_is_found_with_its_mass():
    def f(x):
        return np.logaddexp(-(x[:, 0] ** 2) / 2, np.log(100) - (100 * (x[:, 0] - 40)) ** 2 / 2)

    rng = np.random.default_rng(0)
    modes = find_modes(f, rng.normal(0, 20, (200, 1)), None, rng)
    assert sorted(mode.point[0] for mode in modes) == pytest.approx([0, 40], abs=0.02)
    assert modes[0].log_mass == pytest.approx(modes[1].log_mass, abs=0.05)


@pytest.mark.parametrize(("nu", "moments"), [(1, 0), (2, 1), (5, 2)])
def test_only_the_moments_that_exist_are_given(nu, moments):
    rng = np.random.default_rng(0)
    x = stats.cauchy.ppf((np.arange(4096) + rng.random((32, 4096))) / 4096).ravel()
    margin = WeightedMarginal(x, LogWeights(stats.t(nu).logpdf(x) - stats.cauchy.logpdf(x)))
    assert np.isfinite([margin.mean.value, margin.sd.value]).sum() == moments
    value, error = margin.quantiles[-1]
    assert abs(value - stats.t(nu).ppf(0.975)) < LIMIT * error + 1e-3


@pytest.fixture(scope="module")
def model():
    """p is Beta(10, 8), and w is normal with the covariance COV."""
    with pm.Model(coords={"feature": ["age", "dose"]}) as model:
        p = pm.Beta("p", 3, 5)
        pm.Binomial("heads", 10, p, observed=pm.Data("seen", 7))
        w = pm.MvNormal("w", np.zeros(2), COV, dims="feature")
        pm.Deterministic("likely", p > 0.5)
        pm.Deterministic("whole", p + (1 - p) + w[0] - w[0])
        pm.Deterministic("long", w[0] * np.arange(500))
    return model


@pytest.fixture(scope="module")
def answer(model):
    return ab.integrate(model, random_seed=0)


def drawn(p=None, rho=0.0, cov=COV):
    uniform = uniform_chains(np.random.default_rng(1), rho, (*SHAPE, 3))
    p = (p or stats.beta(10, 8)).ppf(uniform[..., 0])
    w = special.ndtri(uniform[..., 1:]) @ np.linalg.cholesky(cov).T
    return {"p": p, "w": w, "likely": p > 0.5, "whole": p + (1 - p)}


def assert_right(answer, exact):
    gaps = hard_models.gaps(answer, exact)
    assert not (gaps["ours"].notna() & ~np.isfinite(gaps["exact"])).any()
    assert gaps["z"].count() >= len(exact)
    assert gaps["z"].abs().max() < LIMIT, gaps
    moments = gaps[gaps["kind"].isin(["mean", "sd"])]
    assert not (moments["error"] > 1.05 * MAX_ERROR * moments["sd"]).any()


def test_the_answer_is_the_exact_one(answer):
    exact = {
        "p": stats.beta(10, 8),
        "w[dose]": stats.norm(0, 2),
        "likely": stats.bernoulli(stats.beta(10, 8).sf(0.5)),
        "whole": hard_models.Moments(1, 0),
        "log evidence": stats.betabinom(10, 3, 5).logpmf(7),
    }
    assert_right(answer, exact)
    at = "w[age]", "w[dose]"
    error = answer.correlation_errors().loc[at]
    assert abs(answer.correlations().loc[at] - 0.95) < LIMIT * error < 0.002
    assert "long: left out for size" in repr(answer)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(answer)).summary(), answer.summary())


def test_the_draws_and_the_labels_are_those_of_arviz(answer):
    tree = answer.to_arviz()
    assert set(az.summary(tree, ["p", "w"], kind="stats").index) < set(answer.summary().index)
    assert tree["posterior"]["likely"].dtype == bool
    assert ab.check(answer, tree).passed


@pytest.mark.parametrize("rho", [0, 0.9])
def test_right_draws_pass(answer, rho):
    assert ab.check(answer, drawn(rho=rho)).passed


def test_right_draws_pass_rounded_renamed_or_in_part(answer):
    draws = drawn()
    assert ab.check(answer, {name: np.round(1.0 * x, 2) for name, x in draws.items()}).passed
    assert ab.check(answer, {"q": draws["p"], "w": draws["w"]}, var_names={"p": "q"}).passed
    assert ab.check(answer, {"p": draws["p"]}, var_names=["p"]).passed
    with pytest.raises(ab.InputError, match="no variable 'w'"):
        ab.check(answer, {"p": draws["p"]})


@pytest.mark.parametrize(
    ("draws", "cause"),
    [
        (drawn(stats.beta(17, 11)), DATA_TWICE),
        (drawn(stats.beta(9, 7)) | {"whole": np.full(SHAPE, 1.01)}, None),
        (drawn(cov=np.diag(1 / np.linalg.inv(COV).diagonal())), "The draws are too narrow"),
        (drawn(cov=np.diag(COV.diagonal())), "Each quantity is right alone"),
        (drawn(cov=[[1, 1.86], [1.86, 4]]), "Each quantity is right alone"),
    ],
)
def test_wrong_draws_fail_with_their_cause(answer, draws, cause):
    check = ab.check(answer, draws)
    assert not check.table["passed"].all()
    assert cause is None or check.slips[0].startswith(cause)


def test_a_missed_mode_is_found_from_the_command_line(run, tmp_path):
    (file := tmp_path / "squares.py").write_text(
        "import pymc as pm\nprint('noise')\ndef make():\n    with pm.Model() as model:\n"
        "        pm.Normal('y', pm.Normal('x', 2, 4) ** 2, 0.5, observed=9.0)\n    return model\n"
    )
    draws, picture = tmp_path / "draws.csv", tmp_path / "check.png"
    pd.DataFrame({"x": np.random.default_rng(0).normal(3, 1 / 12, 2000)}).to_csv(draws, index=False)
    outcome = run("check", draws, f"{file}:make", "--json", "--plot", picture)
    plt.close("all")
    assert outcome.exit_code == 1 and picture.exists()
    assert "A mode was missed: 32%" in json.loads(outcome.stdout)["check"]["slips"][0]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1", "gives no pm.Model"),
        ("1 / 0", "stopped with ZeroDivisionError"),
        ("import pymc as pm\na, b = pm.Model(), pm.Model()", "model.py:b"),
        ("import pymc as pm\nmodel = pm.Model()", "no free variable"),
    ],
)
def test_a_file_without_one_model_is_refused(run, tmp_path, code, message):
    (file := tmp_path / "model.py").write_text(code)
    outcome = run("integrate", file)
    assert outcome.exit_code == 2 and message in outcome.stderr


def test_bad_arguments_are_refused(model):
    with pytest.raises(ab.InputError, match=r"Give a pm\.Model, not a dict"):
        ab.check({}, drawn())
    with pytest.raises(ab.InputError, match="no free variable or deterministic 'heads'"):
        ab.integrate(model, var_names=["heads"])


@pytest.mark.slow
def test_the_command_repeats_the_answer_and_the_model_is_unchanged(run, tmp_path):
    code = "import pymc as pm\nwith pm.Model() as m:\n    pm.Gamma('x', 3, 2)\n"
    (file := tmp_path / "model.py").write_text(code)
    exec(code, made := {})
    before = pm.draw(made["m"]["x"], random_seed=0), made["m"].point_logps()
    with pm.Model() as other:
        summary = ab.integrate(made["m"], 3).summary()
    assert (pm.draw(made["m"]["x"], random_seed=0), made["m"].point_logps()) == before
    assert not other.named_vars
    printed = json.loads(run("integrate", file, "--seed", 3, "--json").stdout)
    assert printed["summary"] == summary.to_dict("index")

    wrong = {"x": np.random.default_rng(0).gamma(2, 0.5, SHAPE)}
    assert ab.check(made["m"], wrong).slips[0] == NO_JACOBIAN


@pytest.mark.slow
def test_a_prior_that_was_left_out_is_named():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 0.5, observed=1.0)
    wrong = {"mu": np.random.default_rng(0).normal(1, 0.5, SHAPE)}
    assert ab.check(model, wrong).slips[0] == PRIOR_LEFT_OUT


@pytest.mark.slow
def test_a_funnel_is_integrated_and_draws_that_miss_its_neck_fail():
    model, exact = hard_models.built(hard_models.schools_centred)
    assert_right(answer := ab.integrate(model, 0), exact)
    draws = az.extract(answer.to_arviz(draws=300), random_seed=0)
    kept = draws.isel(sample=draws["tau"] > 0.3).transpose("sample", ...)
    check = ab.check(answer, {name: x.values[None] for name, x in kept.items()})
    assert not check.passed and "end of a funnel" in check.slips[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["two-predictors", "heavy-tails", "normal-inverse-gamma"])
def test_the_laboratory_s_answers(name):
    assert_right(*hard_models.of_target(ab.laboratory.targets()[name]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["three_labels_switch", "missing_counts", "only_discrete", "angle"]
)
@pytest.mark.filterwarnings("ignore:Data in y contains missing values")  # as it is meant to
def test_hard_models_are_solved(name):
    model, exact = hard_models.built(hard_models.SOLVED[name])
    assert_right(ab.integrate(model, 0), exact)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in hard_models.REFUSED if "six" not in name])
def test_what_cannot_be_vouched_for_is_refused(name):
    model, message = hard_models.built(hard_models.REFUSED[name])
    with pytest.raises(ab.InputError, match=message):
        ab.integrate(model, 0)
