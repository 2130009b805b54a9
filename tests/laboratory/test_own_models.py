"""A user's model as the target, with its integral or reference draws as the truth."""

import json
import zipfile

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import ab_pymc as ab
from ab_pymc import laboratory
from tests.tables import SIGMAS

QUIET = {"random_seed": 0, "progressbar": False, "criticism": False}
RATE, SHARES = stats.gamma(9, scale=1 / 4), np.array([5.0, 3, 2])


@pytest.fixture(scope="module")
def model():
    with pm.Model(coords={"kind": ["a", "b", "c"]}) as model:
        rate = pm.Gamma("rate", 2, 1)
        pm.Poisson("calls", rate, observed=pm.Data("seen", [2, 1, 4]))
        shares = pm.Dirichlet("shares", SHARES, dims="kind")
        pm.Deterministic("wait", 1 / rate)
        pm.Deterministic("total", shares.sum())
    return model


def exact(model=None, draws=1000, chains=4, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    rate = RATE.rvs((chains, draws), rng) + shift * RATE.std()
    return {"rate": rate, "shares": rng.dirichlet(SHARES, (chains, draws))}


@pytest.mark.slow
def test_the_truth_of_a_model_is_its_posterior_at_its_present_data(model):
    target = laboratory.Target("calls", model)
    experiment = laboratory.run(target, exact, **QUIET)
    due = {
        "mean rate": RATE.mean(),
        "sd of rate": RATE.std(),
        "5% quantile of rate": RATE.ppf(0.05),
        "mean wait": 4 / 8,
        "95% quantile of shares[b]": stats.beta(3, 7).ppf(0.95),
    }
    table = experiment.table.loc[list(due)]
    assert (abs(table["exact"] - pd.Series(due)) < SIGMAS * table["reference_error"]).all()
    assert (table["reference_error"] < table["mcse"] / 3).all()
    assert not experiment.wrong
    assert not experiment.table.index.str.contains("total").any()
    assert "from integrate" in repr(experiment)
    pm.set_data({"seen": [5, 5, 5]}, model=model)
    try:
        assert laboratory.run(target, exact, **QUIET).wrong
        assert not experiment.wrong
    finally:
        pm.set_data({"seen": [2, 1, 4]}, model=model)


@pytest.mark.slow
def test_a_study_judges_by_the_integral_that_it_is_given(model):
    integral = ab.integrate(model, 1)
    found = laboratory.study(model, exact, 3, grid={"shift": [0, 0.4]}, reference=integral, **QUIET)
    assert found.table["wrong"].tolist() == [False] * 3 + [True] * 3
    options = {"grid": {"shift": [0, 0.4]}, "reference": integral, "n_jobs": 2}
    pd.testing.assert_frame_equal(
        laboratory.study(model, exact, 3, **options, **QUIET).table, found.table
    )
    with pm.Model() as other:
        pm.Gamma("rate", 2, 1)
    with pytest.raises(ab.InputError, match="integral of another model"):
        laboratory.run(other, reference=integral, **QUIET)


def test_the_error_of_reference_draws_is_allowed_for(model):
    reference = exact(draws=250, seed=1)
    table = laboratory.run(model, exact, reference=reference, draws=5000, **QUIET).table
    mean = table.loc["mean rate"]
    assert mean["exact"] == pytest.approx(reference["rate"].mean())
    assert 1 <= mean["reference_error"] / (reference["rate"].std() / 1000**0.5) < 1.2
    both = np.hypot(reference["rate"].std() / 20, mean["reference_error"])
    assert mean["gap"] == pytest.approx(mean["error"] / both)
    # Each of these runs is far more precise than the reference, so only its error can cover theirs.
    studies = [
        laboratory.study(model, exact, 1, reference=exact(draws=250, seed=s), draws=5000, **QUIET)
        for s in range(10, 16)
    ]
    assert np.mean([each.table["covered"][0] for each in studies]) > 0.85


def test_posteriordb_s_draws_are_read_as_it_stores_them(model, tmp_path):
    """A JSON list of chains, each with a list for every element, which are numbered from 1."""
    draws = exact(draws=500, seed=1)
    chains = [
        {f"shares[{k + 1}]": x[:, k].tolist() for k in range(3)} | {"wait": (1 / rate).tolist()}
        for rate, x in zip(draws["rate"], draws["shares"], strict=True)
    ]
    with zipfile.ZipFile(path := tmp_path / "calls.json.zip", "w") as archive:
        archive.writestr("calls.json", json.dumps(chains, indent=2))
    for reference in (path, chains):
        experiment = laboratory.run(model, exact, reference=reference, **QUIET)
        exact_means = experiment.table["exact"]
        assert exact_means["mean shares[c]"] == pytest.approx(draws["shares"][..., 2].mean())
        assert exact_means["mean wait"] == pytest.approx((1 / draws["rate"]).mean())
        assert "They lack 'rate'" in " ".join(repr(experiment).split())


def test_discrete_and_long_tailed_quantities_are_judged_where_they_can_be():
    with pm.Model() as model:
        pm.Bernoulli("coin", 0.5), pm.Poisson("count", 3), pm.Cauchy("wild", 0, 1)

    def sampler(model, seed, draws=1000, rate=3):
        rng, shape = np.random.default_rng(seed), (4, draws)
        coin, count = rng.integers(2, size=shape), rng.poisson(rate, shape)
        return {"coin": coin, "count": count, "wild": rng.standard_cauchy(shape)}

    reference = sampler(model, 1, 2500)
    found = laboratory.study(model, sampler, 5, grid={"rate": [3, 4]}, reference=reference, **QUIET)
    assert found.table["wrong"].tolist() == [False] * 5 + [True] * 5
    answers = set(found.answers["answer"])
    assert {"mean coin", "sd of count", "95% quantile of wild"} <= answers
    assert not {"sd of coin", "mean wild", "sd of wild"} & answers
    with pytest.raises(ab.InputError, match="'coin' is discrete"):
        laboratory.run(model, lambda logp: None, reference=reference)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (exact(draws=30), "cannot serve as the truth"),
        ({"rate": exact()["rate"] + np.arange(4)[:, None]}, "chains disagree about rate"),
        ({"theta": exact()["rate"]}, "none of those names"),
    ],
    ids=["few", "unmixed", "names"],
)
def test_a_reference_that_cannot_be_the_truth_is_refused(model, reference, message):
    with pytest.raises(ab.InputError, match=message):
        laboratory.run(model, exact, reference=reference, **QUIET)


def test_a_model_that_cannot_be_integrated_asks_for_draws():
    with pm.Model() as model:
        pm.Normal("x", shape=60)
    with pytest.raises(ab.InputError, match="give draws that you trust, as reference="):
        laboratory.run(model, lambda start: start, **QUIET)


def test_a_flat_sampler_gets_the_transformed_density_and_its_draws_are_turned_back():
    with pm.Model() as model:
        pm.Gamma("rate", 9, 4), pm.Beta("p", 3, 2, shape=2)
    target, seen = laboratory.Target("flat", model, {"rate": RATE, "p[1]": stats.beta(3, 2)}), {}

    def sampler(logp, grad, start, draws, seed):
        rng, shape = np.random.default_rng(seed), (len(start), draws)
        rate, p = RATE.rvs(shape, rng), rng.beta(3, 2, (*shape, 2))
        x = np.dstack([np.log(rate), special.logit(p)])
        due = RATE.logpdf(rate) + np.log(rate) + np.log(12 * p**3 * (1 - p) ** 2).sum(axis=2)
        assert logp(x) == pytest.approx(due)
        assert isinstance(logp(x[0, 0]), float)
        assert grad(x) == pytest.approx(np.dstack([9 - 4 * rate, 3 - 5 * p]))
        assert logp([np.nan, 0, 0]) == -np.inf
        with pytest.raises(ab.InputError, match="vectors of 3 numbers"):
            logp([0, 0])
        seen.update(rate=rate, p=p, start=start, energy=-due)
        return x, {"energy": -due, "divergent": rate > 5, "step_size": [0.1, 0.2, 0.3]}

    idata = laboratory.run(target, sampler, chains=3, initvals={"rate": 2}, **QUIET).idata
    assert seen["start"].shape == (3, 3)
    assert seen["start"][:, 0] == pytest.approx(np.log(2))
    assert len(set(seen["start"][:, 1])) == 3
    for name in ("rate", "p"):
        assert idata["posterior"][name].to_numpy() == pytest.approx(seen[name])
    statistics = idata["sample_stats"]
    assert (statistics["energy"] == seen["energy"]).all()
    assert statistics["diverging"].sum() == (seen["rate"] > 5).sum() > 0
    assert statistics["step_size"][:, -1].to_numpy().tolist() == [0.1, 0.2, 0.3]


def test_the_statistics_in_a_dict_reach_the_diagnostics(model):
    energy = np.random.default_rng(0).standard_normal((4, 1000)).cumsum(axis=1)

    def sampler(model):
        return exact() | {"energy": energy, "note": "any text"}

    found = laboratory.study(model, sampler, 1, reference=exact(seed=1), **QUIET)
    due = (np.diff(energy) ** 2).mean(axis=1) / energy.var(axis=1, ddof=1)
    assert found.table["bfmi"][0] == pytest.approx(due.min())


@pytest.mark.parametrize(
    ("sampler", "settings", "message"),
    [
        (lambda f, g, x, n, s: x, {}, r"function\(logp, grad, start, draws, seed\)"),
        (lambda logp, start, *, step: start, {}, "missing.*'step'"),
        (lambda logp, start: start, {"start": 0}, "give initvals"),
        (lambda logp: None, {}, r"returned None. Return an array of \(chains, draws, 1\)"),
        (lambda start, draws: np.zeros((draws, 4, 1)), {}, "Put the chains first"),
        (lambda start, draws: np.zeros((4, draws, 2)), {}, r"must be \(chain, draw, 1\)"),
        (lambda start: (np.zeros((4, 9, 1)), {"energy": np.zeros((4, 19))}), {}, "'energy' has"),
    ],
    ids=["names", "setting", "start", "none", "transposed", "width", "statistic"],
)
def test_a_sampler_that_breaks_the_contract_is_an_error_at_once(sampler, settings, message):
    with pytest.raises(ab.InputError, match=message):
        laboratory.study("two-modes", sampler, progressbar=False, **settings)
