"""Studies of samplers whose faults are known by construction."""

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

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
