"""``ab-pymc course``, and the worked assignment through otter-grader itself."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def cells_of(path):
    return json.loads(path.read_text("utf-8"))["cells"]


def test_the_student_edition_lacks_the_solutions_and_nothing_else(run, tmp_path):
    folder = tmp_path / "new folder"
    assert run("course", folder, "--no-solutions").exit_code == 0
    assert {each.name for each in folder.iterdir()} == {x.name for x in NOTEBOOKS.glob("*.ipynb")}
    for copy in folder.iterdir():
        full = cells_of(NOTEBOOKS / copy.name)
        assert cells_of(copy) == [x for x in full if x["metadata"].get("tags") != ["solution"]]
        assert "<summary>Solution" not in copy.read_text("utf-8")


def test_a_copy_never_replaces_someones_answers(run, tmp_path):
    assert run("course", tmp_path).exit_code == run("course", tmp_path).exit_code == 0
    (tmp_path / "01_coins.ipynb").write_text("my answers")
    refused = run("course", tmp_path)
    assert refused.exit_code == 2 and "holds something else" in " ".join(refused.stderr.split())
    assert (tmp_path / "01_coins.ipynb").read_text() == "my answers"


@pytest.mark.slow
def test_homework_is_handed_out_without_its_solutions_and_a_folder_is_marked(run, tmp_path):
    def python(*words):
        subprocess.run([sys.executable, *words], cwd=folder, check=True, capture_output=True)

    run("course", tmp_path)
    folder = tmp_path / "homework"
    python("-m", "otter", "assign", "--no-run-tests", "seeds.ipynb", "dist")
    [handed_out] = (folder / "dist/student").iterdir()
    text = handed_out.read_text("utf-8")
    assert not any(word in text for word in ["pm.Beta", "pm.Normal", "sigmoid", "_solution"])

    # The first answer is right, the second wrong, and the third broken.
    answers = [
        "with pm.Model() as one_rate:\n"
        "    pm.Binomial('k', 100, pm.Beta('rate', 2, 2), observed=sprouted.sum())",
        "with pm.Model() as regression:\n"
        "    line = pm.Normal('intercept', 0, 1.5) + pm.Normal('slope', 0, 4) * water\n"
        "    pm.Binomial('k', sown, logit_p=line, observed=sprouted)",
        "idata = (",
    ]
    notebook = json.loads(text)
    blanks = [cell for cell in notebook["cells"] if "..." in "".join(cell["source"])]
    for cell, source in zip(blanks, answers, strict=True):
        cell["source"] = source
    (folder / "submissions").mkdir()
    (folder / "submissions/ana.ipynb").write_text(json.dumps(notebook))
    (folder / "submissions/ben.ipynb").write_text("no notebook")
    python("mark_folder.py", "dist/autograder", "submissions", "marks")
    marks = pd.read_csv(folder / "marks/marks.csv", index_col=0)
    scores = marks.loc["ana.ipynb", ["one_rate", "regression", "prediction", "total"]]
    assert list(scores) == [2, 0, 0, 2]
    assert "Look at the prior of 'slope'" in (folder / "marks/ana.ipynb.txt").read_text("utf-8")
    assert pd.isna(marks.loc["ben.ipynb", "total"]) and "JSON" in marks.loc["ben.ipynb", "problem"]
