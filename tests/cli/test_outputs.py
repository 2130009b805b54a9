"""The output options of ``ab-pymc compare``."""

import html
import json
import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pytest

import ab_pymc as ab
from ab_pymc.cli.outputs import PLOTS

COMPARE = ("compare", "my losses.csv", "--method", "direct", "--draws", 200)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ab.examples.path("tutorial"), "my losses.csv")


def test_every_file_is_written_and_the_reports_command_repeats_the_run(run):
    first = run(
        *COMPARE,
        *("--json", "--lower-is-better", "--bounds", -1, 2, "--pair", "f2", "f1", "--no-check"),
        *("--export", "s.csv", "--export", "s.tex", "--report", "out/r.html"),
        *("--plots", "out", "--plot-format", "svg", "--costs", "f1=2,f2=1", "--no-titles"),
    )
    assert first.exit_code == 0
    assert {path.stem for path in Path("out").glob("*.svg")} == set(PLOTS) - {"check"}
    assert "prob_best.svg: Probability of being" in Path("out/captions.txt").read_text()
    assert "Probability of being" not in Path("out/prob_best.svg").read_text()
    assert Path("s.csv").read_text().startswith("predictor,observed,risk")
    assert r"\toprule" in Path("s.tex").read_text()
    page = Path("out/r.html").read_bytes()
    program, *words = shlex.split(html.unescape(re.search(r"<pre>(.*)</pre>", page.decode())[1]))
    shutil.rmtree("out")
    assert program == "ab-pymc"
    assert run(*words).stdout == first.stdout
    assert Path("out/r.html").read_bytes() == page


def test_a_pair_with_a_rope(run):
    words = (*COMPARE, "--seed", 0, "--rope", 0.1)
    pair = json.loads(run(*words, "--pair", "f2", "f1", "--json").stdout)["pair"]
    assert (pair["names"], pair["rope"]) == (["f2", "f1"], 0.1)
    assert (pair["first"], pair["second"]) == pytest.approx((0.169496, 0.503109), abs=1e-6)
    assert re.search(r"f1 is better by more than 0.1 +0.503", run(*words).stdout)


def test_top_shortens_the_table_but_not_the_json(run):
    words = (*COMPARE, "--seed", 0, "--top", 1)
    assert "Not shown: 1 more predictor" in " ".join(run(*words).stdout.split())
    assert list(json.loads(run(*words, "--json").stdout)["prob_best"]) == ["f1", "f2"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--export", "./my losses.csv"], "also an input"),
        (["--save", "my losses.csv"], "also an input"),
        (["--export", "a.md", "--save", "a.md"], "another output"),
        (["--export", "a.docx"], "End it in"),
        (["--report", "a.pdf"], "must end in .html"),
        (["--report", ""], "is empty"),
        (["--report", "absent/a.html", "--plots", "new"], "Cannot write"),
        (["--plots", "my losses.csv"], "Cannot make the folder"),
        (["--pair", "f1", "f3"], "'f1' and 'f2'"),
        (["--pair", "f1", "f1"], "twice"),
        (["--rope", "-1"], "at least 0"),
        (["--rope", "nan"], "finite"),
        (["--top", "0"], "--top"),
    ],
)
def test_a_bad_request_is_refused_before_sampling(run, monkeypatch, words, message):
    module = import_module("ab_pymc.agnostic.compare")
    monkeypatch.setattr(module, "compare", lambda *_, **__: pytest.fail("Sampling began."))
    outcome = run(*COMPARE, *words)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert message in outcome.stderr
    assert [path.name for path in Path().iterdir()] == ["my losses.csv"]
    assert Path("my losses.csv").read_bytes() == ab.examples.path("tutorial").read_bytes()


def test_a_file_in_an_input_folder_is_an_input(run):
    outcome = run("compare", ".", "--method", "direct", "--export", "my losses.csv")
    assert outcome.exit_code == 2
    assert "also an input" in outcome.stderr


def test_the_answer_is_printed_even_if_a_file_then_fails(run, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    outcome = run(*COMPARE, "--seed", 0, "--export", "a.md")
    assert outcome.exit_code == 2
    assert "No space left" in outcome.stderr
    assert "f1 is the likeliest best" in outcome.stdout
