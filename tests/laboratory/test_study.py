"""Studies of samplers whose faults are known by construction."""

from pathlib import Path

import h5netcdf
import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score

import ab_pymc as ab
from ab_pymc import laboratory
from ab_pymc.inference import compiling
from tests.tables import SIGMAS

RUNS = 40


def make():
    """In a function, so that the target and the sampler travel to a worker by value."""

    def normal():
        with pm.Model() as model:
            pm.Normal("x")
        return model

    def sampler(model, draws, chains, seed, fault="none"):
        x = np.random.default_rng(seed).standard_normal((chains, draws))
        if fault == "crash" and seed % 2:
            raise ZeroDivisionError("an odd seed")
        x[0] *= 0.3 if fault == "one narrow" else 1
        return {"x": x + (fault == "all shifted")}

    return laboratory.Target("normal", normal, {"x": stats.norm()}), sampler


def study(replications=RUNS, **options):
    return laboratory.study(*make(), replications, 0, progressbar=False, draws=500, **options)


@pytest.fixture(scope="module")
def faults():
    return study(grid={"fault": ["none", "one narrow", "all shifted"]})


def test_the_scorecard_knows_what_each_diagnostic_can_see(faults):
    assert len(faults.table) == 3 * RUNS
    card = faults.scorecard().set_index(["fault", "diagnostic"])
    assert card.loc["none", "any"][["right_runs", "alarms_when_right"]].tolist() == [RUNS, 0]
    assert card.loc["all shifted", "any"][["wrong_runs", "alarms_when_wrong"]].tolist() == [RUNS, 0]
    narrow = card.loc["one narrow", "alarms_when_wrong"]
    assert narrow[["r_hat_classic", "r_hat_split", "r_hat_rank"]].tolist() == [0, 0, 1]
    assert narrow[["divergences", "bfmi"]].isna().all()
    assert "fault=all shifted: 40 runs: 40 wrong" in repr(faults)


def test_any_threshold(faults):
    table, strict = faults.table, faults.scorecard(ess_bulk=2000).query("diagnostic == 'ess_bulk'")
    right = table[table["fault"] == "none"]
    assert 0 < strict["alarms_when_right"].iloc[0] == (right["ess_bulk"] < 2000).mean() < 1
    curve = faults.curve("r_hat_rank")
    assert curve["alarms_when_wrong"].is_monotonic_decreasing
    assert curve["alarms_when_right"].iloc[[0, -1]].tolist() == [1, 0]
    with pytest.raises(ab.InputError, match="r_hat_rank"):
        faults.scorecard(rhat=1.1)


def test_an_honest_error_covers_95_percent_and_a_biased_one_does_not(faults):
    covered = faults.coverage().set_index(["fault", "answer"])["covered"]
    due = special.erf(2**0.5)
    assert (covered["none"] >= due - SIGMAS * np.sqrt(due * (1 - due) / RUNS)).all()
    assert covered["all shifted", "mean x"] == 0


def test_a_run_is_repeated_from_its_seed(faults):
    row = faults.table.iloc[RUNS + 7]
    options = {"draws": 500, "random_seed": row["seed"], "fault": row["fault"], "criticism": False}
    assert laboratory.run(*make(), **options).table["gap"].abs().max() == row["largest_gap"]


@pytest.mark.parametrize("kind", ["errors", "alarms", "coverage"])
def test_plots(faults, kind):
    figure = faults.plot(kind)
    plt.close(figure)
    assert figure.axes[0].has_data()


def test_a_crash_is_a_row():
    with pytest.warns(ab.DataWarning, match="failed, the first with ZeroDivisionError"):
        found = study(12, fault="crash")
    failed = found.table["failure"].notna()
    assert 0 < failed.sum() < len(failed) == 12
    assert found.table["wrong"].isna().equals(failed)
    assert found.scorecard()["right_runs"].max() == (~failed).sum()
    with pytest.warns(ab.DataWarning, match="2 of 2 runs failed"):
        hopeless = laboratory.study(make()[0], lambda model: 1 / 0, 2, progressbar=False)
    assert "2 failed" in repr(hopeless)


@pytest.mark.parametrize("grid", [{"fault": "none"}, {"fault": []}, {"draws": [9]}, ["fault"]])
def test_a_bad_grid_is_refused(grid):
    with pytest.raises(ab.InputError, match="grid"):
        study(grid=grid)


def spread_of_the_chains(idata):
    return idata["posterior"]["x"].std("draw").min()


def distance_from_zero(idata):
    return abs(float(idata["posterior"]["x"].mean()))


@pytest.fixture(scope="module")
def own():
    diagnostics = {
        "shift": distance_from_zero,
        "least sd": (spread_of_the_chains, "<", 0.5),
        "is/far": lambda idata: distance_from_zero(idata) > 0.5,
    }
    grid = {"fault": ["none", "one narrow", "all shifted"]}
    return study(6, grid=grid, diagnostics=diagnostics, keep_draws=True).rescore(max_gap=2)


def test_a_user_s_diagnostic_is_a_column_with_every_score(own):
    table, card = own.table, own.pooled().scorecard().set_index("diagnostic")
    assert table["shift"].tolist() == [distance_from_zero(idata) for idata in own.idata]
    assert table["wrong"].tolist() == [False] * 6 + [True] * 12
    shares = ["alarms_when_wrong", "alarms_when_right"]
    assert card.loc["least sd", shares].tolist() == [0.5, 0]
    assert card.loc["is/far", ["threshold", *shares]].tolist() == [0, 0.5, 0]
    assert card.loc["any", shares].tolist() == [1, 0]
    assert card.loc["shift", "threshold"] == table["shift"][:6].max()
    assert card.loc["shift", "auc"] == pytest.approx(roc_auc_score(table["wrong"], table["shift"]))
    assert card.loc["is/far", "auc"] == 0.75
    assert "least sd < 0.5" in repr(own)
    assert "For 'shift' and 'is/far', larger values" in " ".join(repr(own).split())
    figure = own.plot("errors")
    plt.close(figure)
    assert {"shift", "least sd"} <= {axes.get_xlabel() for axes in figure.axes}


@pytest.mark.parametrize("name", ["shift", "least sd"])
def test_a_curve_is_the_scorecard_at_each_threshold(own, name):
    for threshold, row in own.curve(name).iloc[1:-1:4].iterrows():
        card = own.pooled().scorecard(**{name: threshold}).set_index("diagnostic")
        assert card.loc[name, row.index].tolist() == pytest.approx(row.tolist())


def test_the_intervals_are_the_exact_binomial_ones(faults):
    for row in faults.scorecard(ess_bulk=2000).query("right_runs > 0").to_dict("records"):
        test = stats.binomtest(round(row["alarms_when_right"] * (n := row["right_runs"])), n)
        ends = row["alarms_when_right_low"], row["alarms_when_right_high"]
        assert ends == pytest.approx(test.proportion_ci(), abs=1e-9)
    assert "0% (0-9)" in repr(faults)


def test_a_saved_study_is_scored_again_without_sampling(own, faults, tmp_path):
    own.save(tmp_path / "study.nc")
    opened = ab.load(tmp_path / "study.nc")
    pd.testing.assert_frame_equal(opened.table, own.table, check_exact=True)
    pd.testing.assert_frame_equal(opened.answers, own.answers, check_exact=True)
    assert repr(opened) == repr(own)
    again = opened.rescore({"again": distance_from_zero, "shift": ("<", 0.5)}, max_gap=15)
    assert again.table["again"].equals(own.table["shift"])
    assert again.table["wrong"].tolist() == [False] * 12 + [True] * 6
    assert again.pooled().scorecard().set_index("diagnostic").loc["shift", "auc"] == 0
    with pytest.raises(ab.InputError, match="keep_draws=True"):
        faults.rescore({"shift": distance_from_zero})


def test_a_saved_study_keeps_failures_and_unlike_runs_and_notices_a_change(tmp_path):
    with pytest.warns(ab.DataWarning, match="runs failed"):
        found = laboratory.study(
            *make(), 4, 0, grid={"draws": [20, 30], "fault": ["crash", 0.5]}, keep_draws=True
        )
    found.save(path := tmp_path / "study.nc")
    opened = ab.load(path)
    pd.testing.assert_frame_equal(opened.table, found.table, check_exact=True)
    assert None in found.idata
    assert all(a is b or a.equals(b) for a, b in zip(opened.idata, found.idata, strict=True))
    with h5netcdf.File(path, "a") as file:
        file["runs_1/posterior/x"][0, 0, 0] = 9
    with pytest.raises(ab.InputError, match="checksum"):
        ab.load(path)


def test_a_study_in_format_1_opens_whole():
    opened = ab.load(Path(__file__).with_name("study_1.nc"))
    assert opened.grid == ("fault",)
    assert opened.table["wrong"].tolist()[2:] == [True, True]
    assert opened.alarms[-1] == ("shift", ">", 0.5)
    assert opened.table["shift"].tolist() == [distance_from_zero(x) for x in opened.idata]
    means = opened.answers.query("answer == 'mean x'")["estimate"]
    assert means.abs().tolist() == pytest.approx(opened.table["shift"].tolist())


def test_a_diagnostic_that_fails_later_loses_only_its_own_value():
    values = iter([1.0, None, 3.0])
    with pytest.warns(ab.DataWarning, match="lacks 1 value.*'mine' stopped with TypeError"):
        found = study(3, diagnostics={"mine": lambda idata: next(values)})
    assert found.table["mine"].fillna(-1).tolist() == [1, -1, 3]
    assert found.table["failure"].isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 1}, "Give random_seed"),
        ({"speed": 1}, "setting 'speed'"),
        ({"diagnostics": [len]}, "must be a dict"),
        ({"diagnostics": {"wrong": len}}, "Choose another"),
        ({"diagnostics": {"mine": 3}}, "needs a function"),
        ({"diagnostics": {"mine": (len, "above", 3)}}, "'<', '>'"),
        ({"diagnostics": {"mine": lambda idata: idata["posterior"]}}, "must return one number"),
        ({"diagnostics": {"mine": lambda idata: idata["y"]}}, "'mine' stopped with KeyError"),
        ({"keep_draws": True}, "Leave out keep_draws"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_in_the_call_is_an_error_at_once(options, message):
    with pytest.raises(ab.InputError, match=message):
        laboratory.study(*make(), 1000, draws=100_000, progressbar=False, **options)


def test_a_mistake_in_the_last_setting_waits_for_no_replication():
    calls = []

    def sampler(model, draws, name):
        calls.append(name)
        return {name: np.random.default_rng(0).standard_normal((4, draws))}

    with pytest.raises(ab.InputError, match="no variable 'x'"):
        laboratory.study(make()[0], sampler, grid={"name": ["x", "y"]}, progressbar=False)
    assert calls == ["x", "y"]


def test_draws_that_overflow_are_a_failure_and_no_mistake():
    with pytest.warns(ab.DataWarning, match="2 of 2 runs failed.*NaN or infinite"):
        laboratory.study(make()[0], lambda start: np.full((4, 9, 1), np.inf), 2, progressbar=False)


@pytest.mark.slow
def test_nuts_compiles_once_and_workers_change_nothing(monkeypatch):
    from distributed import Client

    def table(**options):
        return laboratory.study("two-predictors", "nuts", 12, 0, progressbar=False, **options).table

    built, original = [], compiling.Compiled.__init__
    monkeypatch.setattr(compiling.Compiled, "__init__", lambda *x: built.append(original(*x)))
    alone = table()
    assert len(built) == 1
    assert not alone["wrong"].any()
    pd.testing.assert_frame_equal(table(n_jobs=2), alone, check_exact=True)
    with (
        Client(processes=False, threads_per_worker=2, dashboard_address=None),
        joblib.parallel_config(backend="dask"),
    ):
        pd.testing.assert_frame_equal(table(n_jobs=-1), alone, check_exact=True)
