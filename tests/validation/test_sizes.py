"""The faults of optimised code, and the planted tables that catch them."""

import numpy as np
import pytest

import ab_pymc as ab
from ab_pymc.validation.cases import TARGETS
from ab_pymc.validation.examination import Examination
from ab_pymc.validation.sizes import sized_questions
from ab_pymc.validation.validate import Plan, _function
from tests.validation import fast


@pytest.mark.parametrize("target", ["dirichlet", "t"])
def test_no_column_outside_a_core_can_win(target):
    for question in sized_questions(target, 5):
        assert len(question.losses) * max(question.effort * 25_000, 200) * 8 < 3e8
        columns = list(question.core[0]) if question.core else []
        others = np.setdiff1d(np.arange(question.losses.shape[1]), columns)
        if columns and len(others):
            nearest = others[question.losses[:, others].sum(axis=0).argmin()]
            upset = min(question.exact.pair(nearest, column).first for column in columns[:2])
            assert upset * len(others) < 2e-3, question.name


@pytest.mark.parametrize("target", TARGETS)
def test_every_case_has_its_own_name(target):
    chosen, left_out = Plan(target).cases(())
    names = [getattr(each, "question", each).name for each in chosen] + list(left_out)
    assert len(set(names)) == len(names) > 90


@pytest.mark.slow
def test_the_library_without_a_fault_passes_every_case():
    report = ab.validate(fast.dirichlet, strict=True, calls=20, progressbar=False)
    report.assert_passed()
    assert not report.not_tested


@pytest.mark.slow
@pytest.mark.parametrize("fault", fast.FAULTY)
def test_each_fault_is_caught(fault):
    target, fn = fast.FAULTY[fault]
    # Most of the time would go on the small cases, of which one will do to show its precision.
    plan = Plan(target)
    implementation = _function(fn, plan)
    others = plan.cases(implementation.options)[0]
    first = next(case for case in others if case.question.name == "tutorial")
    examination = Examination(implementation, [first], plan.sampling, 0.001 / len(others), None)
    (question,) = (q for q in others if getattr(q, "question", q).name == fast.CAUGHT_BY[fault])
    outcome = examination.outcome(question)
    assert "is best) is" in outcome.reason


def test_one_line_gives_a_test_for_each_case(pytester):
    pytester.makepyfile(
        """
        import numpy as np
        import ab_pymc as ab

        def first_takes_ties(losses, draws, seed):
            weights = np.random.default_rng(seed).standard_exponential((draws, len(losses)))
            winners = (weights @ (losses - losses[:, :1])).argmin(axis=1)
            return np.bincount(winners, minlength=losses.shape[1]) / draws

        test_it = ab.as_tests(first_takes_ties, "bayesian-bootstrap", draws=1000, max_rows=40)
        """
    )
    printed = pytester.runpytest_inprocess("-v", "-p", "no:xdist").stdout
    printed.fnmatch_lines(["*test_it?identical columns? FAILED*"])
    printed.fnmatch_lines(["*test_it?tutorial? PASSED*"])
    printed.fnmatch_lines(["*test_it?5,000 rows? SKIPPED*"])
