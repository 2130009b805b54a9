"""The examples in the README and the manual: ``make check-docs``.

A page's ``python`` blocks run in order, and so do the ``$`` lines of its ``console`` blocks. Where
a block shows what a command prints, the command must print that, up to Monte Carlo error.
"""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from ab_pymc import examples

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
NUMBER = re.compile(r"\d+\.\d+")
PAGES = [
    p for p in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if BLOCK.search(p.read_text("utf-8"))
]


@pytest.fixture(autouse=True)
def _the_files_that_the_examples_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("docs/examples", "ab_pymc/examples"):
        shutil.copytree(ROOT / folder, folder)
    shutil.copy(examples.path("digits"), "losses.csv")
    rng = np.random.default_rng(0)
    scores = pd.DataFrame({"dataset": np.repeat(range(10), 5), "fold": np.tile(range(5), 10)})
    for name in ("nbc", "j48", "aode"):
        scores[name] = rng.normal(80, 3, 10).repeat(5) + rng.normal(0, 1, 50)
    scores.to_csv("scores.csv", index=False)
    labels = rng.choice(["cat", "dog", "owl"], 300)
    guesses = {name: np.where(rng.random(300) < 0.7, labels, "dog") for name in ("svm", "tree")}
    pd.DataFrame({"label": labels, **guesses}).to_csv("predictions.csv", index=False)
    old = rng.random(1000) < 0.8
    pd.DataFrame({"old": old, "new": old | (rng.random(1000) < 0.1)}).to_csv(
        "eval.csv", index=False
    )
    splits = {f"split{i}_test_accuracy": rng.uniform(0.8, 0.9, 2) for i in range(10)}
    pd.DataFrame({"params": ["{'C': 1}", "{'C': 10}"], **splits}).to_csv("cv_results.csv")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
# ArviZ calls a few functions by names that xarray is retiring.
@pytest.mark.filterwarnings("ignore::FutureWarning:arviz")
def test_examples(page, run):
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", code, re.MULTILINE):
            program, *words = shlex.split(line)
            if program == "ab-pymc":
                outcome = run(*words)
                assert outcome.exit_code == 0, outcome.output
                assert_starts_with(outcome.stdout, shown.removesuffix("...\n"))
            else:
                subprocess.run([program, *words], check=True)


def assert_starts_with(printed, shown):
    printed = "".join(printed.splitlines(keepends=True)[: shown.count("\n")])
    assert NUMBER.sub("#", printed) == NUMBER.sub("#", shown)
    ours, theirs = (list(map(float, NUMBER.findall(text))) for text in (printed, shown))
    assert ours == pytest.approx(theirs, abs=0.03)  # over four errors of a difference of two runs
