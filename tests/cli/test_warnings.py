"""Warnings are data: they reach every output, and hold back a gate until they are accepted."""

import html
import json
import pickle
import shlex

import numpy as np
import pandas as pd
import pytest

import ab_pymc as ab
from ab_pymc.agnostic import run as runs
from tests.tables import direct, mcmc, words, zero_one

READ = {"odd-file": "The reader saw something odd."}
# The second is better on each of six rows, which is too few for an answer without a prior.
FEW = np.column_stack([np.arange(6) + 1.5, np.arange(6) * 0.9])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def result():
    with pytest.warns(ab.DataWarning) as raised:
        result = direct(ab.Table(FEW, ["old", "new"], warnings=READ), prior_strength=0, draws=200)
    assert [str(each.message) for each in raised] == [result.warnings["few-differences"]]
    return result


def test_a_result_keeps_the_table_s_warnings_and_its_own(result):
    assert list(result.warnings) == ["odd-file", "few-differences"]
    assert set(result.warnings.values()) <= set(result.notes)
    assert all(f"[{name}] {text}" in words(result) for name, text in result.warnings.items())
    assert "odd-file" in result.by([0, 0, 0, 1, 1, 1])["0"].warnings
    result.save("x.nc")
    for stored in (ab.load("x.nc"), pickle.loads(pickle.dumps(result))):
        assert (stored.warnings, stored.table.warnings) == (result.warnings, READ)
        assert repr(stored) == repr(result)


@pytest.mark.parametrize("ending", ["csv", "md", "tex", "html"])
def test_every_export_has_them(result, tmp_path, ending):
    result.export(f"x.{ending}", check=False)
    text = html.unescape((tmp_path / f"x.{ending}").read_text("utf-8")).replace("\\", "")
    assert all(f"[{name}]" in text and said in text for name, said in result.warnings.items())


def test_the_csv_gains_a_column_only_for_warnings(result):
    result.export("warned.csv")
    (clean := direct(zero_one(100, 2))).export("clean.csv")
    columns = list(clean.summary())
    assert list(pd.read_csv("clean.csv", index_col=0)) == columns
    assert list(pd.read_csv("warned.csv", index_col=0)) == [*columns, "warnings"]


def test_a_gate_is_met_only_once_each_warning_is_accepted(run, result):
    result.save("x.nc")
    gate = ["show", "x.nc", "--no-check", "--require", "new"]
    refused = run(*gate)
    assert refused.exit_code == 3
    (remedy,) = (line for line in refused.stdout.splitlines() if line.startswith("--accept"))
    assert run(*gate, *shlex.split(remedy)).exit_code == 0
    partly = run(*gate, "--accept", "odd-file", "--json")
    found = json.loads(partly.stdout)
    assert (partly.exit_code, found["require"]["met"]) == (3, False)
    assert found["require"]["unaccepted"] == ["few-differences"]
    assert found["warnings_by_name"] == result.warnings
    assert found["warnings"] == list(result.warnings.values())
    assert run(*gate[:-1], "old", *shlex.split(remedy)).exit_code == 3
    assert run(*gate[:-2], *shlex.split(remedy)).exit_code == 2


def test_no_gate_is_met_after_a_rival_was_dropped(run):
    values = np.tile([1, 0], (60, 1))
    direct(ab.Table(values, ["old", "new"], warnings={"dropped-predictors": "Gone."})).save("x.nc")
    refused = run("show", "x.nc", "--require", "new", "--accept", "dropped-predictors")
    assert refused.exit_code == 3
    assert "--accept" not in refused.stdout


def test_a_warning_of_the_margin_holds_the_gate_too(run):
    scores = np.random.default_rng(0).normal([60, 70], 5, (50, 2))
    direct(ab.Table(scores, ["old", "new"]), True).save("x.nc")
    gate = ["show", "x.nc", "--no-check", "--require", "new", "--margin"]
    assert run(*gate, 1).exit_code == 0
    assert run(*gate, 0.01, "--export", "x.csv").exit_code == 3
    assert "margin-units" in pd.read_csv("x.csv")["warnings"][0]
    assert run(*gate, 0.01, "--accept", "margin-units").exit_code == 0


def test_short_chains_are_a_warning_and_are_diagnosed_once(monkeypatch):
    calls, diagnose = [], runs.diagnose
    monkeypatch.setattr(runs, "diagnose", lambda *given: calls.append(1) or diagnose(*given))
    with pytest.warns(ab.ConvergenceWarning):
        short = mcmc(zero_one(40, 2), draws=30, chains=2)
    assert (list(short.warnings), short.notes) == (["convergence"], ())
    assert words(short).count(short.diagnostics.problems[0]) == len(calls) == 1


def test_comparisons_of_algorithms_keep_them_too(run, tmp_path):
    a, b = [10, 12, 8, np.nan, 11], [13, 12, 12, 14, 15]
    with pytest.warns(ab.DataWarning):
        two = ab.algorithms.correlated_t(a, b, folds=5)
    assert list(two.warnings) == ["missing-scores"]
    assert "[missing-scores]" in words(two)
    scores = ab.algorithms.FoldScores(
        (np.arange(15.0).reshape(5, 3),), ("one",), ("a", "b", "c"), (5,), warnings=READ
    )
    with pytest.warns(ab.DataWarning, match="zero variance"):
        many = ab.algorithms.compare(scores, higher_is_better=False, progressbar=False)
    for each in (many, many.pair("b", "c"), pickle.loads(pickle.dumps(many))):
        assert list(each.warnings) == ["odd-file", "zero-variance"]
        assert "[odd-file]" in words(each)
    for ending in ("csv", "md", "tex", "html"):
        many.export(f"x.{ending}")
        assert READ["odd-file"] in (tmp_path / f"x.{ending}").read_text("utf-8")
    folds = "fold,a,b\n1,1,2\n2,3,4\n3,5,6\n"
    found = json.loads(run("algorithms", "-", "--lower-is-better", "--json", stdin=folds).stdout)
    assert list(found["warnings_by_name"]) == ["zero-variance"]
