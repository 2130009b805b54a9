"""Outliers, few rows, storing, and a check that fails for a fault in any one step."""

import pickle
from dataclasses import replace

import h5py
import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats
from sklearn.linear_model import Ridge

import ab_pymc as ab
from ab_pymc.infinite import best, classes, inputs, result
from tests.infinite.test_best_in_class import LABELS, X, Y, direct, theta_of

GROUPS = np.argsort(Y).argsort() // 8
FRAME = pd.DataFrame(X, columns=["a", "b"])


def lopsided(y, predicted):
    return (y - predicted) ** 2 * np.where(y > predicted, 3, 1)


RUNS = {
    "line": lambda **more: direct(FRAME, Y, draws=250, **more),
    "grouped": lambda: direct(X[:, 0], Y, groups=GROUPS, draws=250),
    "discounted": lambda: direct(None, Y, ess_ratio=0.2, draws=250),
    "quantile": lambda: direct(X[:, 0], Y, "pinball", quantile=0.8, draws=20),
    "logistic": lambda: direct(FRAME, LABELS, "logistic", draws=50),
    "threshold": lambda: direct(X[:, 0], LABELS, "zero-one", draws=250),
    "own": lambda: direct(X[:, 0], Y, lopsided, draws=20),
    "estimator": lambda: direct(X[:, :1], Y, Ridge(), draws=20),
}


def after(fault):
    return lambda right: lambda *given, **named: fault(right(*given, **named))


def in_class(**changes):
    return after(lambda found: (replace(found[0], **changes), found[1]))


# The run, the step, and its faulty form given the right one.
FAULTS = [
    ("line", inputs.Features, "matrix", after(np.fliplr)),
    ("line", best, "class_of", in_class(y=Y + 0.1)),
    ("line", result, "_described", after(lambda x: x.assign(upper=x["mean"] + x["sd"]))),
    ("line", result.BestInClass, "summary", after(lambda x: x[::-1])),
    ("line", classes.PredictorClass, "predict", after(lambda x: x + 0.2)),
    ("grouped", best, "Table", lambda right: lambda values, **_: right(values)),
    (
        "discounted",
        best,
        "RowCells",
        lambda f: lambda p, apart: f(replace(p, ess_ratio=1), apart=apart),
    ),
    ("quantile", best, "class_of", in_class(level=0.5)),
    ("logistic", inputs, "positions", after(lambda codes: 1 - codes)),
    ("threshold", best, "class_of", in_class(x=X[:, :1] + 0.3)),
    ("own", classes.Parametric, "_search", lambda _: lambda self, weights, start, scale: start),
    ("own", best, "class_of", in_class(loss=inputs._squared)),
    ("estimator", classes.Estimators, "member", lambda f: lambda self, w, s: f(self, w**0 / 80, s)),
]


@pytest.mark.slow
@pytest.mark.parametrize("run", RUNS)
def test_without_a_fault_the_check_passes(run):
    assert RUNS[run]().check(progressbar=False).passed


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ab_pymc.DataWarning")  # some faults are noticed twice
@pytest.mark.parametrize(
    ("run", "owner", "step", "faulty"), FAULTS, ids=[f"{x[0]}-{x[2]}" for x in FAULTS]
)
def test_a_fault_in_one_step_fails_the_check(monkeypatch, run, owner, step, faulty):
    monkeypatch.setattr(owner, step, faulty(getattr(owner, step)))
    assert not RUNS[run]().check(progressbar=False).table["passed"].all()


@pytest.mark.parametrize("outlier", [1e9, -1e9, 1e30])
def test_median_regression_ignores_how_far_an_outlier_is(outlier):
    near, far = (
        direct(X, np.r_[y, Y[1:]], "absolute", draws=3) for y in (np.sign(outlier) * 99, outlier)
    )
    np.testing.assert_allclose(theta_of(far), theta_of(near), rtol=1e-8)


@pytest.mark.slow
def test_nor_does_a_search_under_that_loss_heed_it():
    y, line = np.r_[1e9, Y[1:]], {"predictor": lambda t, x: t[0] + t[1] * x, "start": [0, 0]}
    exact, searched = (direct(X[:, 0], y, "absolute", draws=2, **own) for own in ({}, line))
    np.testing.assert_allclose(theta_of(searched), theta_of(exact), atol=0.01)


def test_median_regression_fits_a_line_that_most_rows_lie_on():
    y = 1 + 2 * X[:, 0] + 1e9 * (np.arange(80) < 3)
    np.testing.assert_allclose(theta_of(direct(X[:, 0], y, "absolute", draws=2)), [[1, 2]] * 8)


def test_on_few_rows_the_interval_of_a_mean_is_about_students():
    y = stats.norm.ppf(np.arange(0.5, 12) / 12)
    student = stats.t.ppf(0.975, 11) * stats.sem(y)
    assert direct(None, y, ess_ratio=1).summary()["upper"].item() < 0.9 * student
    assert student < direct(None, y).summary()["upper"].item() < 1.15 * student


def test_thresholds_that_face_the_wrong_way_are_refused():
    with pytest.raises(ab.InputError, match="Give -X"):
        direct(-X[:, 0], LABELS, "zero-one")


def test_the_search_starts_from_the_lowest_minimum_that_it_can_find():
    wells = {"predictor": lambda t, x: t[0] + 0 * x, "start": [-1]}
    found = direct(
        X[:, 0], X[:, 0], lambda y, p: (p * p - 1) ** 2 + (y / 9 - 1) * p, draws=2, **wells
    )
    assert (theta_of(found) > 0).all()


@pytest.mark.parametrize(
    "run",
    ["line", "grouped", pytest.param("quantile", marks=pytest.mark.slow), "logistic", "threshold"],
)
def test_a_saved_result_opens_whole(run, tmp_path):
    found = RUNS[run]()
    found.save(tmp_path / "best.nc")
    again, new = ab.load(tmp_path / "best.nc"), FRAME if run in ("line", "logistic") else X[:, 0]
    assert repr(again) == repr(found)
    assert again.band(new).equals(found.band(new))
    assert np.array_equal(again.decide(new), found.decide(new))
    assert again.check(progressbar=False).passed


@pytest.mark.parametrize("run", ["own", "estimator"])
def test_a_saved_file_holds_no_code_and_says_so(run, tmp_path):
    found = RUNS[run]()
    found.save(tmp_path / "best.nc")
    again = ab.load(tmp_path / "best.nc")
    assert repr(again) == repr(found)
    for needs_code in (again.check, lambda: again.predict([1])):
        with pytest.raises(ab.InputError, match="pickle"):
            needs_code()


def test_a_changed_or_later_file_is_refused(tmp_path):
    RUNS["line"]().save(path := tmp_path / "best.nc")
    with h5py.File(path, "r+") as file:
        file["posterior/theta"][0, 0, 0] = 0
    with pytest.raises(ab.InputError, match="checksum"):
        ab.load(path)
    with h5py.File(path, "r+") as file:
        file.attrs["ab_pymc_best_in_class_format"] = 2
    with pytest.raises(ab.InputError, match="Upgrade"):
        ab.load(path)


@pytest.mark.parametrize("predictor", [np.multiply, lambda theta, x: theta[0] * x])
def test_a_pickle_keeps_the_users_functions(predictor):
    found = direct(X[:, 0], Y, predictor=predictor, start=[1], draws=2)
    assert pickle.loads(pickle.dumps(found)).band([1, 2]).equals(found.band([1, 2]))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_multiprocessing_backend_gives_the_same_draws():
    line = {"predictor": np.multiply, "start": [1], "draws": 10}
    with joblib.parallel_config(backend="multiprocessing"):
        there = direct(X[:, 0], Y, n_jobs=2, **line)
    assert np.array_equal(theta_of(there), theta_of(direct(X[:, 0], Y, **line)))


def test_related_neighbours_get_blocks_and_sorted_rows_do_not():
    rng = np.random.default_rng(0)
    x, y = signal.lfilter([1], [1, -0.9], rng.normal(size=(2, 1000)))
    chosen, rows = (direct(x, y, draws=250, **blocks) for blocks in ({}, {"blocks": 1}))
    assert "Neighbouring rows are related" in chosen.notes[0]
    assert (chosen.summary()["sd"] > 2 * rows.summary()["sd"]).all()
    assert chosen.check(progressbar=False).passed
    for outcome, loss in ((Y, "squared"), (LABELS, "logistic")):
        order = np.argsort(outcome)
        assert not direct(X[order], outcome[order], loss, draws=5).notes


def test_too_few_groups_are_refused():
    with pytest.raises(ab.InputError, match="only 4 groups"):
        direct(X, Y, groups=np.arange(80) % 4)
