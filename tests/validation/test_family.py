"""The generated tables, and the faults of optimised code that they catch and explain."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import ab_pymc as ab
from ab_pymc.inference.sampling import Sampling
from ab_pymc.validation import shrinking
from ab_pymc.validation.cases import TARGETS, Question, answer
from ab_pymc.validation.examination import Examination, outcome_of
from ab_pymc.validation.family import Limits, design
from ab_pymc.validation.freshness import FRESH
from ab_pymc.validation.recipes import EARLIER, Recipe
from ab_pymc.validation.replies import Precision, read_replies
from ab_pymc.validation.validate import Plan, _function
from tests.tables import words
from tests.validation import by_value, fast
from tests.validation.implementations import RUBIN

FAULTY = fast.FAULTY | by_value.FAULTY


@pytest.mark.parametrize("target", [*TARGETS, "pairwise"])
def test_the_design_has_every_earlier_call_and_no_name_twice(target):
    recipes = design(target, Limits())
    assert len({each.name for each in recipes}) == len(recipes)
    assert {each.earlier for each in recipes} == {"", *EARLIER}


def test_each_kind_of_value_meets_each_shape_and_a_late_place():
    recipes = [each for each in design(RUBIN, Limits()) if not each.setting]
    for values in {each.values for each in recipes}:
        some = [each for each in recipes if each.values == values]
        assert len({(each.rows > 2000, each.predictors > 30) for each in some}) == 4, values
        is_late = any(each.place == "middle" and each.rows > 2000 for each in some)
        assert is_late or some[0].step < 0.5, values


@pytest.mark.parametrize("limits", [Limits(max_predictors=2), Limits(500, 700, 40)])
def test_the_design_keeps_to_the_limits_and_reaches_them(limits):
    sizes = [(each.rows, each.predictors) for each in design(RUBIN, limits)]
    assert not any(limits.excuse(*size) for size in sizes)
    assert tuple(np.max(sizes, axis=0)) == (min(limits.max_rows, 100_003), limits.max_predictors)


@pytest.mark.slow
def test_a_core_has_the_answer_of_its_table():
    for recipe in design("dirichlet", Limits(max_rows=5001)):
        question = recipe.question()
        if question.core:
            columns, exact = list(question.core[0]), question.exact
            whole, core = exact.pair(*columns[:2]), question.decisive.exact.pair(0, 1)
            # With groups, the size of the prior's examples is chosen from the rows.
            close = 1e-3 if "groups" in question.options else 1e-9
            assert whole.first == pytest.approx(core.first, abs=close), question.name
            others = np.setdiff1d(np.arange(recipe.predictors), columns)
            for nearest in others[question.losses[:, others].sum(axis=0).argsort()[:1]]:
                upset = min(exact.pair(nearest, column).first for column in columns)
                assert upset * len(others) < 1e-4, question.name


@pytest.mark.slow
def test_the_library_without_a_fault_passes_every_case():
    report = ab.validate(fast.dirichlet, strict=True, calls=20, progressbar=False)
    report.assert_passed()
    assert not report.not_tested


@cache
def cases_for(target, options):
    return Plan(target).cases(options)[0]


# Each fault, and words in the names of the cases that are to catch it. The benchmark tries all.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "among"),
    [
        ("ess_ratio lost on the wide path", "ess_ratio"),
        ("128 sticks", "prior_strength=100"),
        ("one random word of 64 bits for all columns", "x 129"),
        ("16-bit row index", "65,537 x 5"),
        ("8-bit group codes", "groups"),
        ("a hash table of 8,192 rows", "10,001"),
        ("last column of a full word masked", "x 128"),
        ("remainder lost between three threads", "10,000 x"),
        ("16-bit counts saturate", "repeated 66,236"),
        ("a normal for shapes from 10", "32 against four"),
        ("whole, if the first 1,000 rows are", "0.75, middle"),
        ("differences in int8", "-128 to 127"),
        ("sparse values are not tiny", "e-05"),
        ("pruned beyond 6 errors", "long shots"),
        ("pruned beyond 3 errors, under the prior", "long shots"),
        ("pruned to the best 100", "outsider"),
        ("pruned by the first quarter", "drift"),
        ("the corner is lost", "2,049 x 257"),
        ("the first twin wins when wide", "twins"),
        ("chunks with one seed", "2,049"),
        ("a cache keyed by the first rows", "swapped"),
        ("a cache keyed by the sums", "shuffled"),
        ("an option that stays", "after ess_ratio"),
        ("Efron's in uint8", "255 to 256"),
        ("t in int8", "127 to 128"),
    ],
)
def test_a_fault_is_caught(fault, among):
    target, fn = FAULTY[fault]
    plan = Plan(target)
    implementation = _function(fn, plan)
    cases = cases_for(target, tuple(implementation.options))
    # Most of the time would go on the small cases, of which one will do to show its precision.
    first = next(case for case in cases if case.question.name == "tutorial")
    examination = Examination(implementation, [first], plan.sampling, 0.001 / len(cases), None)
    chosen = (each for each in cases if among in getattr(each, "name", ""))
    reasons = (examination.outcome(each).reason for each in chosen)
    assert "raised" not in next(filter(None, reasons))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "needs"),
    [
        ("whole numbers in uint8", "a value exceeds 255"),
        ("whole numbers in int16", "a value exceeds 32,767"),
        (
            "sparse values are positive",
            "a value is negative, there are more than 100 rows and only",
        ),
        ("a cache without ess_ratio", "the call before had another value of ess_ratio"),
        ("a prior drawn once: its mass", "there are more than 6 predictors"),
    ],
)
def test_a_failure_says_what_it_needs(fault, needs):
    target, fn = FAULTY[fault]
    report = ab.validate(fn, target, max_rows=257, max_predictors=8, draws=10_000, calls=10)
    assert not report
    assert report.pattern.startswith(f"It fails once {needs}")
    assert report.pattern in words(report)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("a prior drawn once: its mass, at any width", "drawn once"),
        ("a cache without draws", "cache"),
    ],
)
def test_more_draws_must_give_less_noise(fault, cause):
    target, fn = FAULTY[fault]
    report = ab.validate(fn, target, max_rows=6, max_predictors=2, calls=10)
    assert cause in report.table.loc[FRESH, "reason"]


@pytest.mark.parametrize("most", [1000, 4000])
def test_a_cap_on_the_draws_is_not_taken_for_reuse(most):
    def capped(losses, draws, seed):
        return by_value.rubin(losses, min(draws, most), seed)

    assert ab.validate(capped, RUBIN, max_rows=6, max_predictors=2).table.loc[FRESH, "passed"]


@pytest.mark.parametrize("rows", [5001, 100_003])
def test_shrinking_is_bounded_however_erratic_the_failure(rows, monkeypatch):
    monkeypatch.setattr(shrinking, "MOST_TRIALS", 30)
    tried = []

    def fails(question):
        tried.append(len(question.losses))
        return len(question.losses) > rows - 500 and len(tried) % 2 == 0

    question = Recipe(RUBIN, rows, 3, "edges", (255, 256), "last", 0.5).question()
    assert list(shrinking.shrunk(question, Limits(), fails))[-1][0].recipe == question.recipe
    assert 10 < len(tried) <= 30
    assert sum(tried) < 1.1e6


def test_one_line_gives_a_test_for_each_case(pytester):
    pytester.makepyfile(
        """
        import numpy as np
        import ab_pymc as ab

        def first_takes_ties(losses, draws, seed):
            weights = np.random.default_rng(seed).standard_exponential((draws, len(losses)))
            winners = (weights @ (losses - losses[:, :1])).argmin(axis=1)
            return np.bincount(winners, minlength=losses.shape[1]) / draws

        test_it = ab.as_tests(first_takes_ties, "bayesian-bootstrap", draws=1000, max_rows=30)
        """
    )
    printed = pytester.runpytest_inprocess("-v", "-p", "no:xdist").stdout
    printed.fnmatch_lines(["*test_it?identical columns? FAILED*"])
    printed.fnmatch_lines(["*test_it?tutorial? PASSED*"])
    printed.fnmatch_lines(["*test_it?5,000 rows? SKIPPED*"])


def test_near_ties_come_by_chance_and_fail_no_right_implementation():
    """One row parts the pair, so a draw that gives it next to no weight is too close to call."""
    losses = np.zeros((2049, 2))
    losses[7, 1] = 1
    case = answer(Question("sure", "generated", RUBIN, losses), 1000, Sampling(1000, 1, 0, False))
    assert case.prob_best[0] == 1

    def reason(case, ties):
        risks = np.random.default_rng(0).dirichlet(np.ones(2049), 2000) @ losses
        risks[: 23 * ties : 23, 1] = case.question.tie / 2
        replies = read_replies(case, 200, risks.reshape(10, 200, 2), deep=False)
        return outcome_of(replies, Precision(), None, 1e-6).reason

    case = replace(case, slack=np.full(2, 0.0005))  # as among 63 hopeless columns
    assert not reason(case, 4)
    assert "Pr(f1 is best)" in reason(case, 80)
