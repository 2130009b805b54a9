"""``ab-pymc show`` gives the saved answer, and never runs a sampler."""

import json
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

import ab_pymc as ab
from ab_pymc.agnostic.models.dirichlet import DirichletPosterior
from ab_pymc.agnostic.models.posterior import Chains
from ab_pymc.cli.outputs import PLOTS


@pytest.fixture(scope="module")
def result():
    return ab.compare(ab.examples.load("tutorial"), method="direct", draws=500, random_seed=0)


@pytest.mark.parametrize("words", [[], ["--json"], ["--rope", "0.1", "--top", "1", "--no-check"]])
def test_it_prints_what_compare_printed(run, tmp_path, words):
    saved, table = tmp_path / "result.nc", ab.examples.path("digits")
    first = run(
        "compare", table, "--method", "direct", "--draws", 200, "--seed", 0, "--save", saved, *words
    )
    again = run("show", saved, *words)
    assert (again.exit_code, again.stdout) == (0, first.stdout)


def test_an_mcmc_result_is_reported_without_a_sampler(run, result, tmp_path, monkeypatch):
    # Independent draws are a perfect chain, and need no compiling.
    stats = xr.Dataset({"diverging": (("chain", "draw"), np.zeros((4, 500), dtype=bool))})
    ab.Comparison(replace(result._run, chains=Chains(stats))).save(tmp_path / "result.nc")
    monkeypatch.setattr(DirichletPosterior, "sample", lambda *_: pytest.fail("MCMC ran."))
    report = tmp_path / "report.html"
    outcome = run("show", tmp_path / "result.nc", "--report", report, "--plots", tmp_path)
    assert outcome.exit_code == 0
    assert {path.stem for path in tmp_path.glob("*.png")} == set(PLOTS) - {"cost"}
    page = report.read_text(encoding="utf-8")
    assert all(text in page for text in ("bulk ESS", "ab-pymc show", "random_seed=0", "mcmc"))


def test_wrong_draws_fail_the_check_and_the_export_says_so(run, result, tmp_path):
    wrong = replace(result._run, risk=result._run.risk + 0.1)
    ab.Comparison(wrong).save(tmp_path / "wrong.nc")
    outcome = run("show", tmp_path / "wrong.nc", "--json", "--export", tmp_path / "summary.md")
    assert outcome.exit_code == 1
    assert json.loads(outcome.stdout)["check"]["passed"] is False
    assert "did not pass their check" in (tmp_path / "summary.md").read_text(encoding="utf-8")


def test_bad_files_are_refused(run, result, tmp_path):
    result.save(tmp_path / "result.html")
    cases = {
        "There is no file": [tmp_path / "absent.nc"],
        "not a result saved": [ab.examples.path("tutorial")],
        "also an input": [tmp_path / "result.html", "--report", tmp_path / "result.html"],
    }
    for message, words in cases.items():
        outcome = run("show", *words)
        assert outcome.exit_code == 2
        assert message in outcome.stderr
