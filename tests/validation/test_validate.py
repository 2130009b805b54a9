"""The verdict on right and wrong implementations, and the cases behind it."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import ab_pymc as ab
from ab_pymc.cli import main
from ab_pymc.validation.cases import TARGETS, cases
from tests.tables import FEW_EXAMPLES, words
from tests.validation import fast
from tests.validation.implementations import RIGHT, RUBIN, WRONG, rubin_risks, shared
from tests.validation.own_paths import through_compare


@pytest.mark.parametrize("name", RIGHT)
@pytest.mark.slow
def test_right_implementations_pass(name):
    target, fn = RIGHT[name]
    report = ab.validate(fn, target)
    report.assert_passed()
    assert report.suggestions == ()
    if "autocorrelated" in name:  # 20 times fewer effective draws, and the report knows it
        assert 0.01 < report.detectable < 0.025
    else:
        assert report.detectable <= 0.005


@pytest.mark.parametrize("name", WRONG)
@pytest.mark.slow
def test_wrong_implementations_are_caught_and_named(name):
    target, fn, expected = WRONG[name]
    # Fewer draws only make it harder to catch them; the one subtle fault gets the default.
    options = {} if name == "off by 0.006" else {"draws": 4000, "calls": 20}
    sizes = {"max_rows": 5000 if "overflow" in name else 30, "max_predictors": 4}
    report = ab.validate(fn, target, **({"max_rows": 30} if "wide" in name else sizes), **options)
    assert not report
    assert expected in words(report)
    assert len(report.suggestions) <= 1
    with pytest.raises(AssertionError, match="smallest failure"):
        report.assert_passed()


@pytest.mark.filterwarnings(FEW_EXAMPLES)
@pytest.mark.filterwarnings("ignore:The prior moves")  # as the cases with heavy priors mean it to
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.slow
def test_our_own_direct_draws_pass_so_the_stored_answers_have_not_drifted(target):
    fn = through_compare(target, "direct")
    report = ab.validate(fn, target, draws=10_000, calls=20, max_rows=5000, strict=True)
    report.assert_passed()
    assert set(report.not_tested.values()) == {"more than 5,000 rows"}


def test_known_answers():
    def answer(target, name):
        (case,) = (case for case in cases(target) if case.question.name == name)
        assert case.source["kind"] == "exact"
        return case.prob_best

    assert answer("dirichlet", "tutorial")[0] == 0.6875
    assert answer("bootstrap", "tutorial")[0] == pytest.approx(0.718075, abs=5e-7)
    np.testing.assert_allclose(
        answer("bootstrap", "duplicate column"), np.array([50, 50, 31, 31]) / 162
    )
    np.testing.assert_allclose(answer(RUBIN, "duplicate column"), np.array([2, 2, 1, 1]) / 6)


def test_a_stored_answer_cannot_outlive_its_table(monkeypatch):
    monkeypatch.setattr("ab_pymc.validation.cases.Question.fingerprint", "changed")
    with pytest.raises(RuntimeError, match="remake"):
        cases.__wrapped__("t")


def test_the_report_gives_the_smallest_failure_and_what_was_not_tested():
    report = ab.validate(WRONG["ties to the first"][1], "bootstrap", draws=1000, max_rows=30)
    failure = report.smallest_failure
    assert (
        failure["losses"].size
        == (report.table["rows"] * report.table["predictors"])[~report.table["passed"]].min()
    )
    assert failure["got"][0] > failure["expected"][0]
    assert report.not_tested["tutorial, ess_ratio=0.5"] == "it does not take ess_ratio"
    assert report.not_tested["5,000 rows"] == "more than 30 rows"


@pytest.mark.slow
def test_precision_is_a_group_of_its_own():
    table = ab.validate(WRONG["float32 without centring"][1], RUBIN, draws=1000, max_rows=40).table
    assert set(table.loc[~table["passed"], "group"]) == {"precision"}


def test_a_sticky_chain_is_not_failed_for_its_noise_on_the_short_calls_of_large_cases():
    def sticky(losses, draws, seed):  # each draw is held for 50 steps
        return shared(rubin_risks(losses, draws // 50, seed))

    ab.validate(sticky, RUBIN, max_rows=5000, max_predictors=20).assert_passed()


def test_noise_cannot_hide_behind_its_own_spread():
    def noisy(losses, draws, seed):  # unbiased, but from a single draw
        return shared(rubin_risks(losses, 1, seed))

    assert "too much to judge" in " ".join(ab.validate(noisy, RUBIN, max_rows=12).table["reason"])


@pytest.mark.parametrize(
    ("fn", "reason"),
    [
        (lambda losses, draws, seed: 1 / 0, "ZeroDivisionError"),
        (lambda losses, draws, seed: "half", "not an array"),
        (lambda losses, draws, seed: None, "shape ()"),
        (lambda losses, draws, seed: losses[0] * np.nan, "NaN"),
        (lambda losses, draws, seed: np.full((draws, losses.shape[1]), 1e99), "is best"),
    ],
)
def test_a_bad_reply_is_a_failed_case(fn, reason):
    assert reason in ab.validate(fn, draws=200, calls=10, max_rows=12).smallest_failure["reason"]


@pytest.mark.parametrize(
    "options", [{"fn": 3}, {"target": "rubin"}, {"calls": 2}, {"false_alarm": 0}]
)
def test_bad_arguments(options):
    with pytest.raises(ab.InputError, match=next(iter(options))):
        ab.validate(**{"fn": rubin_risks} | options)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "cases.json"
    assert CliRunner().invoke(main, ["validate", "--export", str(path)]).exit_code == 0
    return json.loads(path.read_text())


@pytest.mark.slow
def test_exported_sized_cases_pass_the_right_and_fail_the_wrong(exported):
    def failures(fault):
        for case in exported["sized_cases"]:
            if case["target"] == RUBIN and sum(case["repeats"]) < 20_000:
                losses = np.repeat(case["rows"], case["repeats"], axis=0)
                got = fast.rubin(losses, case["draws"], 0, **case["options"], fault=fault)
                if (np.abs(got - case["prob_best"]) > case["tolerance"]).any():
                    yield case["name"]

    assert list(failures(None)) == []
    assert next(failures("remainder lost between three threads"))


@pytest.mark.slow
def test_exported_tolerances_pass_the_right_and_fail_the_wrong(exported):
    def passes(fn):
        chosen = [c for c in exported["cases"] if c["target"] == RUBIN and not c["options"]]
        gaps = (
            (shared(fn(np.array(c["losses"]), c["draws"], 0)) - c["prob_best"], c) for c in chosen
        )
        return all((np.abs(gap) <= case["tolerance"]).all() for gap, case in gaps)

    assert passes(rubin_risks)
    assert not passes(RIGHT["Efron risks"][1])


@pytest.mark.slow
def test_the_export_has_a_version_sources_and_the_exact_cases(exported):
    assert exported["format_version"] == 1
    assert {case["target"] for case in exported["cases"]} == set(TARGETS)
    for source in (case["source"] for case in exported["cases"]):
        assert source["kind"] == "exact" or {"seed", "mcse", "agrees_with", "versions"} <= set(
            source
        )
    assert exported["theorem_4_1"][0]["first_beats_second"] == 0.6875
    assert len({case["family"] for case in exported["conjugate"]}) == 8
    assert {"mu": 1.5, "kappa": 4, "alpha": 2.5, "beta": 3.5} in [
        c["posterior"] for c in exported["conjugate"]
    ]
