"""Whatever goes wrong around a command, it says so plainly, with the right status."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ab_pymc import DataWarning
from ab_pymc.messages import warn
from tests.tables import TUTORIAL, direct

QUICK = ["--method=direct", "--no-check", "--draws=50", "--lower-is-better"]


@pytest.fixture
def losses(tmp_path):
    (tmp_path / "losses.csv").write_text("a,b\n0,1\n1,0\n0,1\n0,0\n")
    return tmp_path / "losses.csv"


def ended(words, stdout):
    command = [sys.executable, "-m", "ab_pymc", *words]
    done = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, check=False)
    assert "Traceback" not in done.stderr and "Exception ignored" not in done.stderr
    return done.returncode, done.stderr


@pytest.mark.parametrize("form", ["--help", "--no-progress"])
def test_a_closed_pipe(losses, form):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        status, said = ended([form] if form == "--help" else ["compare", losses, *QUICK], closed)
    assert (status, "was closed" in said) == (2, True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("form", ["--json", "--no-progress"])
def test_a_full_output(losses, form):
    with Path("/dev/full").open("w") as full:
        status, said = ended(["compare", losses, *QUICK, form], full)
    assert (status, "Cannot write the output" in said) == (2, True)


def test_too_little_memory(run, losses, monkeypatch):
    def greedy(options, by):
        raise MemoryError

    monkeypatch.setattr("ab_pymc.cli.compare.read_files", greedy)
    outcome = run("compare", losses)
    assert (outcome.exit_code, "not enough memory" in outcome.stderr) == (2, True)


def test_a_tilde_in_every_path_and_a_rope_in_percent(run, losses, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert run("compare", "~/losses.csv", *QUICK, "--save", "~/r.nc").exit_code == 0
    shown = run("show", "~/r.nc", "--no-check", "--export", "~/r.md", "--rope", 0.5, "--json")
    (warning,) = json.loads(shown.stdout)["warnings"]
    assert "did you mean --rope 0.005" in warning
    assert shown.stderr.count(warning) == 1
    assert (tmp_path / "r.md").is_file()


def test_json_carries_a_warning_that_comes_after_the_answer(run, monkeypatch):
    words = ["conjugate", "beta-binomial", "--successes=1", "--trials=2", "--no-check", "--json"]
    assert json.loads(run(*words).stdout)["warnings"] == []
    monkeypatch.setattr("ab_pymc.cli.conjugate.exit_unless", lambda _: warn("late", "Late."))
    assert json.loads(run(*words).stdout)["warnings"] == ["Late."]


def test_a_rope_in_percent_warns_once_and_not_again_in_the_report(tmp_path):
    result = direct(TUTORIAL, draws=50)
    with pytest.warns(DataWarning, match="rope=0.005") as caught:
        pair = result.pair("f1", "f2", rope=0.5)
        result.pairwise(0.5)
        result.export(tmp_path / "report.html", pair=pair, check=False)
    assert len(caught) == 2
