"""A guess of direction stands beside the conclusion, and stays with the result."""

import json

import pytest

import ab_pymc as ab

QUICK = ("--method", "direct", "--seed", 0, "--no-progress")
NAMED = "Higher was taken as better, from the name 'correct'."


@pytest.fixture
def named(tmp_path):
    path = tmp_path / "named.csv"
    path.write_text("a_correct,b_correct\n" + "1,0\n1,1\n0,0\n" * 5)
    return path


def test_compare_has_its_guess_after_the_conclusion_and_so_does_a_saved_result(
    run, named, tmp_path
):
    saved = tmp_path / "saved.nc"
    for text in (run("compare", named, *QUICK, "--save", saved).stdout, repr(ab.load(saved))):
        conclusion, guess = text.split("\n\n")[2:4]
        assert ("probability" in conclusion, guess) == (True, NAMED)
    assert json.loads(run("compare", named, *QUICK, "--json").stdout)["direction_note"] == NAMED


def test_a_direction_that_is_given_is_no_guess(run, named):
    assert "was taken" not in run("compare", named, *QUICK, "--higher-is-better").stdout


def test_algorithms_has_its_guess_after_the_conclusion(run, tmp_path):
    path = tmp_path / "folds.csv"
    path.write_text("fold,svm,knn\n1,0.1,0.2\n2,0.15,0.22\n3,0.12,0.3\n")
    said = " ".join(run("algorithms", path, "--no-check", "--no-progress").stdout.split())
    assert "95% probability. Lower was taken as better, by assumption: nothing says so." in said
