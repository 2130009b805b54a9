"""Rows on one question are a group, and rows that only share a number are not."""

import numpy as np
import pandas as pd
import pytest

from ab_pymc import read_table
from ab_pymc.tables.frames import as_table
from ab_pymc.tables.recurring import likeness
from tests.reading.remedies import refusal

QUESTIONS, TASKS = 10, 8
NUMBERS = np.tile(np.arange(QUESTIONS), TASKS)
TASK = np.repeat([f"task {letter}" for letter in "abcdefgh"], QUESTIONS)
APART = pd.DataFrame(np.random.default_rng(0).uniform(size=(len(NUMBERS), 2)), columns=["a", "b"])
ALIKE = APART.iloc[NUMBERS].reset_index(drop=True) + APART / 10
LAYOUTS = {
    "ids by task": lambda x: x.assign(task=TASK, id=NUMBERS),
    "long": lambda x: x.assign(task=TASK, id=NUMBERS).melt(["task", "id"], var_name="model"),
    "a question beside the id": lambda x: x.assign(id=x.index, question=[f"{n}?" for n in NUMBERS]),
    "index": lambda x: x.set_axis(NUMBERS),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_the_results_tell_questions_from_numbers(layout):
    for read in (as_table, read_table):
        assert pd.factorize(read(layout(ALIKE)).groups)[0].tolist() == NUMBERS.tolist()
        assert read(layout(APART)).groups is None


def test_a_file_a_model(tmp_path):
    for name, losses in ALIKE.items():
        frame = pd.DataFrame({"task": TASK, "id": NUMBERS, "loss": losses})
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    assert len(set(read_table(tmp_path).groups)) == QUESTIONS
    assert read_table(tmp_path, id_column=["task", "id"]).groups is None


def test_an_index_of_names_holds_ids():
    for index in (pd.Index([f"q{n}" for n in NUMBERS]), pd.Index(NUMBERS, name="patient")):
        assert len(set(as_table(APART.set_axis(index)).groups)) == QUESTIONS


def test_likeness_is_a_standard_score_where_tasks_differ_and_questions_do_not():
    rng, trials = np.random.default_rng(1), 150
    levels = np.repeat(np.linspace(0.2, 0.8, TASKS), QUESTIONS)[:, None]
    tables = 1.0 * (rng.random((trials, len(NUMBERS), 2)) < levels)
    scores = np.array([likeness(values, NUMBERS) for values in tables])
    assert abs(scores.mean()) < 3 / np.sqrt(trials)
    assert abs(scores.std() - 1) < 4 / np.sqrt(2 * trials)


def words(seed, pair=("pass", "fail")):
    return np.random.default_rng(seed).choice(pair, 40)


def test_a_rival_in_words_of_its_own_is_asked_about():
    unknown = words(2, ("ok", "timeout"))
    for columns in (
        {"old": words(0), "new": words(1), "rival": unknown},
        {"old": words(0, (0, 1)), "rival": unknown, "new": words(1, (0, 1))},
        {"run_rival": unknown, "run_old": words(0), "run_new": words(1)},
    ):
        assert "rival' a predictor?" in refusal(read_table, pd.DataFrame(columns))
    level = words(2, ("easy", "hard"))
    for columns in (
        {"level": level, "old": words(0), "new": words(1)},
        {"old": words(0), "new": words(1), "level": np.sort(level)},
        {"old": words(0, (0, 1)), "new": words(1, (0, 1)), "level": level},
    ):
        assert read_table(pd.DataFrame(columns)).names == ("old", "new")


@pytest.mark.parametrize("code", [-1, -999, 999])
@pytest.mark.parametrize("frame", [APART, APART.round()], ids=["fractions", "zero-one"])
def test_a_code_for_a_missing_result_is_asked_about(frame, code):
    coded = frame.assign(b=frame["b"].mask(frame.index % 20 == 3, code))
    assert f"Does {code} mark a missing result? It is in 4 cells" in refusal(read_table, coded)
    assert read_table(coded, predictors="*").values.tolist() == coded.to_numpy().tolist()


def test_wins_and_losses_are_no_codes():
    for scores in ((-1, 0, 1), (-1, 1), (-1, 0), (0, 1, 2)):
        frame = pd.DataFrame({"a": words(0, scores), "b": words(1, scores)})
        assert read_table(frame).values.tolist() == frame.to_numpy().tolist()
