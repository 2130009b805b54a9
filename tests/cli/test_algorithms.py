import json

import pytest

FOLDS = "fold,svm,knn\n1,10,13\n2,12,12\n3,8,12\n4,11,15\n"
QUICK = ["--no-check", "--seed", 0]


@pytest.fixture
def folds(tmp_path):
    path = tmp_path / "folds.csv"
    path.write_text(FOLDS)
    return path


def answer(run, *words):
    outcome = run("algorithms", *words, "--json", *QUICK)
    assert outcome.exit_code == 0, outcome.stderr
    return json.loads(outcome.stdout)


def test_says_which_test_and_why_then_checks_and_plots(run, folds):
    picture = folds.with_suffix(".png")
    outcome = run("algorithms", folds, "--lower-is-better", "--seed", 0, "--plot", picture)
    assert outcome.exit_code == 0
    for text in ["Correlated t-test", "There is one data set", "0.923", "Check passed"]:
        assert text in outcome.stdout
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_json_holds_the_pair_as_asked(run, folds):
    content = answer(run, folds, "--lower-is-better", "--pair", "knn", "svm")
    assert content["pair"]["names"] == ["knn", "svm"]
    assert content["pair"]["second"] == pytest.approx(content["pairwise"]["svm"]["knn"])
    assert sum(content["prob_best"].values()) == pytest.approx(1)


def test_zero_variance_is_answered_and_not_checked(run, folds):
    folds.write_text("fold,a,b\n1,1,1\n2,3,3\n")
    outcome = run("algorithms", folds, "--lower-is-better")
    assert outcome.exit_code == 0
    assert "very probably equivalent" in outcome.stdout
    assert "Not checked" in outcome.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--pair", "svm", "tree"], "no algorithm 'tree'"),
        (["--test", "sign"], "only one data set"),
        (["--plot", "plot.txt"], "picture format"),
        (["--plot-kind", "simplex"], "give --plot"),
        (["--ignore", "tree"], "'tree'"),
    ],
)
def test_bad_input_exits_with_2(run, folds, words, message):
    outcome = run("algorithms", folds, "--lower-is-better", *words)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert message in outcome.stderr


@pytest.mark.real_data
class TestRealFiles:
    def test_benavoli(self, run, real_data):
        path = real_data / "tables" / "benavoli_folds.csv"
        content = answer(run, path, "--higher-is-better", "--rope", 1, "--test", "sign")
        assert "54 data sets, each with 100 scores from runs of 10 folds" in content["data"]
        assert content["pairwise"]["j48"]["nbc"] == pytest.approx(0.602, abs=0.007)

    def test_wainer(self, run, real_data):
        path = real_data / "tables" / "wainer_folds.csv"
        outcome = run("algorithms", path, "--higher-is-better", "--draws", 100, *QUICK)
        assert "2 scores missing (qda on lymphography)" in outcome.stderr
        assert "16 algorithms on 132 data sets" in outcome.stdout
        assert "Signed-rank test" in outcome.stdout

    def test_r_folds(self, run, real_data):
        path = real_data / "tool-output" / "r_folds.csv"
        assert "--folds" in run("algorithms", path).stderr
        content = answer(run, path, "--higher-is-better", "--folds", 4, "--test", "win-rate")
        assert "5 algorithms on 20 data sets" in content["data"]

    def test_cv_results_with_repeated_runs(self, run, real_data):
        path = real_data / "tool-output" / "cv_results_moons.csv"
        assert "--folds" in run("algorithms", path).stderr
        pair = answer(run, path, "--folds", 10, "--rope", 0.01)["pair"]
        assert pair["names"] == ["kernel=rbf", "kernel=linear"]
        assert [pair["first"], pair["second"]] == pytest.approx([0.5, 0.068], abs=1e-3)

    def test_cv_results_with_two_metrics(self, run, real_data):
        path = real_data / "tool-output" / "cv_results_wine.csv"
        assert "--metric" in run("algorithms", path, "--folds", 5).stderr
        content = answer(run, path, "--folds", 5, "--metric", "accuracy")
        assert content["mean"]["C=1, gamma=scale"] == pytest.approx(0.663492, abs=1e-6)
