"""``ab-pymc compare``: its flags, its streams and its exit statuses."""

import json

import pytest

import ab_pymc as ab
from ab_pymc.agnostic.exact.closed_forms import DirichletReference

DIGITS = ab.examples.path("digits")
DIRECT = ("--method", "direct", "--seed", 3)


def test_the_flags_are_the_arguments_of_compare(run):
    flags = ("--higher-is-better", "--prior-strength", 2, "--bounds", -1, 2, "--ess-ratio", 0.5)
    outcome = run("compare", DIGITS, *DIRECT, *flags, "--draws", 300, "--chains", 2, "--json")
    options = {"prior_strength": 2, "bounds": (-1, 2), "ess_ratio": 0.5, "draws": 300, "chains": 2}
    with pytest.warns(ab.DataWarning, match="ranked the other way"):
        result = ab.compare(
            ab.examples.load("digits"), True, method="direct", random_seed=3, **options
        )
    printed = json.loads(outcome.stdout)
    assert outcome.exit_code == 0
    assert printed["prob_best"] == result.prob_best.to_dict()
    assert printed["mcse"] == result.mcse.to_dict()
    assert printed["check"]["passed"]


def test_it_says_what_it_assumed_and_what_that_means(run):
    text = " ".join(run("compare", DIGITS, *DIRECT, "--details").stdout.split())
    for part in (
        "Lower is better",
        "4 imaginary examples",
        "Direct",
        "svm is the likeliest",
        "Efron",
    ):
        assert part in text


def test_warnings_go_to_standard_error(run):
    outcome = run("compare", ab.examples.path("tutorial"), *DIRECT, "--prior-strength", 0, "--json")
    assert outcome.stderr.startswith("Warning: The leaders")
    assert json.loads(outcome.stdout)["method"] == "direct"


def test_a_failed_check_is_status_1(run, monkeypatch):
    monkeypatch.setattr(DirichletReference, "mean", lambda self: self._rows[0])
    outcome = run("compare", DIGITS, *DIRECT)
    assert outcome.exit_code == 1
    assert "Check FAILED" in outcome.stdout
    assert run("compare", DIGITS, *DIRECT, "--no-check").exit_code == 0


@pytest.mark.parametrize("words", [["absent.csv"], [DIGITS, "--ess-ratio", 0], [DIGITS, "--wrong"]])
def test_bad_input_is_status_2(run, words):
    outcome = run("compare", *words)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert "Error" in outcome.stderr


def test_ctrl_c_prints_and_saves_nothing(run, monkeypatch, tmp_path):
    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr("ab_pymc.agnostic.models.dirichlet.dirichlet_weights", interrupt)
    outcome = run("compare", DIGITS, *DIRECT, "--save", tmp_path / "result.nc")
    assert (outcome.exit_code, outcome.stdout, list(tmp_path.iterdir())) == (130, "", [])


def test_the_default_answer_is_the_table_a_sentence_and_the_verdict(run):
    table, legend, sentence, verdict = run("compare", DIGITS, *DIRECT).stdout.split("\n\n")
    assert len(table.splitlines()) == 2 + 8
    assert legend.startswith("Lower is better: 8 predictors on 899 rows.")
    assert sentence.startswith("svm is the likeliest best")
    assert verdict.startswith("Check passed")


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (("--metric", "f1"), "give --measure f1 with --truth"),
        (("--measure", "accuracy"), "give --metric accuracy"),
        (("--measure", "exact_match"), "give --metric exact_match"),
    ],
)
def test_metric_and_measure_lead_to_each_other(run, flags, remedy):
    outcome = run("compare", DIGITS, *flags)
    assert outcome.exit_code == 2
    assert remedy in outcome.stderr
