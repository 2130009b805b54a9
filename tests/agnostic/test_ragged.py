"""Tables with gaps: each predictor on the rows that it has, under weights that all share."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ab_pymc as ab
from ab_pymc.agnostic.models import weights
from tests.tables import SIGMAS, direct, mcmc, real_valued, words, zero_one

ROWS = np.arange(120)
GAPS = np.random.default_rng(1).random((120, 4)) < [0, 0.3, 0.5, 0.8]
ERRORS, REAL = (np.where(GAPS, np.nan, make(120, 4)) for make in (zero_one, real_valued))


def ragged(losses, higher_is_better=False, **options):
    return direct(losses, higher_is_better, **{"missing": "available", "draws": 500} | options)


def test_each_risk_has_the_beta_law_of_its_own_rows():
    risk = ragged(ERRORS).idata["posterior"]["risk"].to_numpy().reshape(-1, 4)
    for draws, column in zip(risk.T, ERRORS.T, strict=True):
        law = stats.beta(2 + (column == 1).sum(), 2 + (column == 0).sum())
        assert stats.kstest(draws, law.cdf).pvalue > 1e-5


def test_two_whole_columns_keep_their_exact_pair():
    table = np.column_stack([zero_one(120, 2, seed=3), ERRORS[:, 3]])
    pair, exact = ragged(table).pair("f1", "f2"), direct(table[:, :2]).pair("f1", "f2")
    assert abs(pair.first - exact.first) < SIGMAS * pair.mcse


def test_copies_tie_and_an_offset_changes_nothing():
    table = np.column_stack([REAL[:, 1], REAL[:, 1], REAL[:, 2]]).round(2)
    result, moved = (ragged(table + offset, prior_strength=0) for offset in (0, 2**20))
    assert result.pair("f1", "f2").equivalent == 1
    assert np.allclose(result.prob_best, moved.prob_best, atol=1e-3)


@pytest.mark.parametrize(
    ("losses", "options"),
    [
        (ERRORS, {"groups": ROWS % 15, "higher_is_better": True}),
        (ERRORS, {"strata": ROWS % 3, "strata_weights": {0: 1, 1: 3, 2: 0}}),
        (REAL, {"blocks": 20, "bounds": (0, 30)}),
        (REAL, {"counts": 1 + ROWS % 3}),
        (REAL[:40], {"strata": ROWS[:40] % 2}),
        (np.vstack([REAL, REAL + 0.1, REAL * 0.9]), {"runs": np.repeat([1, 2, 3], 120)}),
    ],
)
def test_it_passes_the_check_and_is_stored_whole(losses, options, tmp_path):
    result = ragged(losses, **options)
    assert result.check().passed
    result.save(tmp_path / "result.nc")
    for again in ab.load(tmp_path / "result.nc"), pickle.loads(pickle.dumps(result)):
        assert again.summary().equals(result.summary())
    assert ab.compare(result.table, **result.settings).prob_best.equals(result.prob_best)


def test_the_check_sees_gaps_that_were_taken_for_results(monkeypatch):
    made = weights.RaggedMap
    monkeypatch.setattr(weights, "RaggedMap", lambda cells, has: made(cells, np.ones_like(has)))
    assert not ragged(ERRORS).check().passed


def test_the_observed_mean_is_over_the_strata_and_the_result_says_what_it_assumes():
    result = ragged(REAL, strata=ROWS // 40, strata_weights="equal")
    means = pd.DataFrame(REAL).groupby(ROWS // 40).mean().mean()
    assert np.allclose(result.summary()["observed"].sort_index(), means)
    assert "within a stratum, which results are missing has nothing to do" in words(result)


def test_a_predictor_with_three_results_is_about_as_unsure_as_students_t():
    table = real_valued(200, 2)
    table[3:, 1] = np.nan
    risk = ragged(table, draws=2500).idata["posterior"]["risk"].sel(predictor="f2")
    reach = stats.t.ppf(0.95, 2) * stats.sem(table[:3, 1])
    assert np.ptp(np.quantile(risk, [0.05, 0.95])) / 2 == pytest.approx(reach, rel=0.15)


def test_gaps_on_the_hard_examples_are_warned_of_until_strata_explain_them():
    table = real_valued(400, 3) + 2 * (hard := np.arange(400) % 2)[:, None]
    table[(hard == 1) & (np.arange(400) > 60), 2] = np.nan
    with pytest.warns(ab.DataWarning, match="that f3 has are easier"):
        assert "uneven-gaps" in ragged(table).warnings
    assert not ragged(table, strata=hard).warnings


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"missing": "refuse"}, "missing='available'"),
        ({"strata": GAPS[:, 1]}, "'f2' has no result in the stratum '1'"),
        ({"groups": GAPS[:, 3]}, "'f4' has results on a single group"),
        ({"model": "t"}, "needs every result"),
        ({"model": "bootstrap"}, "needs every result"),
        ({"model": "pooled"}, "needs every result"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ab.InputError, match=message):
        ragged(ERRORS, **options)


def test_the_command_reads_a_long_file_and_a_metric_refuses_it(run, tmp_path):
    frame = pd.DataFrame(ERRORS, columns=list("abcd")).rename_axis("id").reset_index()
    long = frame.melt("id", var_name="model", value_name="loss").dropna()
    long.to_csv(path := tmp_path / "long.csv", index=False)
    flags = "--missing", "available", "--method", "direct", "--draws", 300
    assert f'"d": {(~GAPS[:, 3]).sum()}' in run("compare", path, *flags, "--json").stdout
    frame.assign(truth=ROWS % 2).to_csv(path, index=False)
    refused = run("compare", path, *flags, "--truth", "truth", "--measure", "f1")
    assert "on the same examples" in refused.stderr


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"strata": ROWS % 2, "prior_strength": 0}])
def test_the_pymc_model_has_the_same_risks(options):
    import pymc as pm

    result = mcmc(ERRORS, missing="available", draws=1000, **options)
    assert result.check().passed
    with pytest.warns(ab.DataWarning, match="prior is improper"):  # a row with gaps is no corner
        tree = result.to_arviz()
    with result.model():
        forward = pm.sample_posterior_predictive(
            tree, var_names=["risk"], random_seed=0, progressbar=False
        )
    risk, summary = forward["posterior_predictive"]["risk"], result.summary().sort_index()
    error = summary["sd"] / np.sqrt(result.diagnostics.least_ess)
    assert (abs(risk.mean(["chain", "draw"]).to_numpy() - summary["risk"]) < SIGMAS * error).all()
    assert np.allclose(risk.std(["chain", "draw"]), summary["sd"], rtol=0.1)
