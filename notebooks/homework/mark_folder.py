"""Run `otter run` on each submission in a folder, and gather the marks. It needs no Docker.

    python mark_folder.py dist/autograder submissions marks

It writes marks.csv and each student's feedback into the last folder. A submission is a notebook, or
the zip file that otter exports. Its code runs with your rights, as any notebook that you open does.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd


def results_of(submission: Path, autograder: Path, seconds: float) -> list[dict]:
    """Otter's result for each question. It raises RuntimeError if there is none."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "otter", "run", "-a", autograder, "-o", folder, submission]
        log, results = Path(folder, "log.txt"), Path(folder, "results.json")
        try:
            # Into a file, as a pipe would be held open by a kernel that never ends.
            with log.open("wb") as stream:
                subprocess.run(command, stdout=stream, stderr=stream, timeout=seconds)
        except subprocess.TimeoutExpired:
            raise RuntimeError(f"It did not finish in {seconds:g} seconds.") from None
        tests = json.loads(results.read_text("utf-8"))["tests"] if results.exists() else []
        if not (questions := [test for test in tests if "score" in test]):
            lines = log.read_text("utf-8", errors="replace").strip().splitlines()
            raise RuntimeError(
                f"Otter could not run it. {tests[0]['output'] if tests else lines[-1]}"
            )
        return questions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("autograder", type=Path, help="otter's zip file, or the folder that has it")
    parser.add_argument("submissions", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each submission")
    given = parser.parse_args()
    zips = [*given.autograder.glob("*-autograder*.zip")] or [given.autograder]
    if len(zips) > 1 or not zips[0].is_file():
        parser.error(f"{given.autograder} must be one autograder's zip file, or hold just one.")
    files = sorted(each for each in given.submissions.glob("*") if each.name[0] != ".")
    if not files:
        parser.error(f"There are no submissions in {given.submissions}.")
    given.output.mkdir(parents=True, exist_ok=True)
    rows = {}
    for file in files:
        try:
            questions = results_of(file, zips[0], given.timeout)
        except RuntimeError as error:  # It gets no total, so that it is not taken for a zero.
            feedback, rows[file.name] = str(error), {"problem": " ".join(str(error).split())}
        else:
            scores = {each["name"]: each["score"] for each in questions}
            rows[file.name] = scores | {"total": sum(scores.values())}
            feedback = "\n\n".join(each["output"] for each in questions)
        (given.output / f"{file.name}.txt").write_text(feedback + "\n", "utf-8")
        # A spreadsheet would take a name that starts with one of these for a formula.
        table = pd.DataFrame(rows.values(), ["'" * (name[0] in "=+-@") + name for name in rows])
        table = table[sorted(table, key=lambda column: column == "problem")]
        table.to_csv(given.output / "marks.csv", index_label="submission")
        print(f"{file.name}: {rows[file.name].get('total', 'not marked')}", flush=True)


if __name__ == "__main__":
    main()
