import arviz as az
import numpy as np
import pytest
from scipy import stats

import ab_pymc as ab
from ab_pymc import course
from ab_pymc.course import exercises
from tests.chains import uniform_chains

RATE = stats.beta(3, 37)


def draws_of(law, seed=0, shape=(4, 1000)):
    return law.ppf(np.random.default_rng(seed).random(shape))


def said(mark):
    return " ".join(mark.remarks)


def test_an_unknown_exercise_is_the_only_error():
    with pytest.raises(ab.InputError, match="exercise must be"):
        course.check("no-such-exercise", 1)


@pytest.mark.parametrize("name", exercises.EXERCISES)
def test_no_answer_raises_and_no_nonsense_passes(name):
    nonsense = [..., None, [..., 1], "a guess", np.nan, [], {}, {"x": 1}, np.ones((3, 7)), len, int]
    for answer in nonsense:
        mark = course.check(name, answer)
        assert not mark and repr(mark).startswith("Not yet.")


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (0.8, "0.8 is too high. That is the share of heads"),
        (0.5, "0.5 is too low."),
        (76.47, "not a percentage"),
        (0.76, "three decimals"),
        ([0.765, 0.765], "must be one number, and has 2"),
        ("13/17", "must be one number, and is '13/17'"),
    ],
)
def test_a_wrong_number_is_told_what_is_off(answer, words):
    mark = course.check("next-toss", answer)
    assert not mark.passed and words in said(mark)


@pytest.mark.parametrize("answer", [13 / 17, 0.765, "0.765", np.array([13 / 17])])
def test_a_right_number_passes_in_any_form(answer):
    assert course.check("next-toss", answer).passed


def test_a_choice_ignores_case_and_answers_back():
    assert course.check("diagnose-c", " Stuck  chain.").passed
    assert "small steps" in said(course.check("diagnose-c", "slow random walk"))
    assert "'stuck chain'" in said(course.check("diagnose-c", "stuck"))


def test_a_functions_own_error_is_reported_and_not_raised():
    mark = course.check("first-is-better", lambda a, b: b / (a + b + 0 * 1 / (a + b)))
    assert "only_first_errs=0 and only_second_errs=0" in said(mark)
    assert "ZeroDivisionError" in said(mark)


def test_a_function_may_change_its_arguments():
    def interval(draws, probability):
        draws -= 1
        return 1 + np.quantile(draws, [(1 - probability) / 2, (1 + probability) / 2])

    assert course.check("interval", interval).passed


def test_an_interval_may_end_at_whole_draws_but_not_at_other_quantiles():
    def by_sorting(draws, probability):
        shares = np.array([1 - probability, 1 + probability]) / 2
        return np.sort(draws.ravel())[(draws.size * shares).astype(int)]

    assert course.check("interval", by_sorting).passed
    assert not course.check("interval", lambda x, p: by_sorting(x, p - 0.005)).passed


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: x + 0.01, "The mean of rate is too high."),
        (lambda x: x - 0.01, "The mean of rate is too low."),
        (lambda x: RATE.mean() + 0.7 * (x - RATE.mean()), "is too narrow."),
        (lambda x: RATE.mean() + 1.3 * (x - RATE.mean()), "is too wide."),
        (lambda x: 2 * RATE.mean() - x, "has the wrong shape"),
        (lambda x: x[:, :50], "at least 400 are needed"),
        (lambda x: np.vstack([x[:3], np.full(1000, 0.5)]), "The chains disagree about rate"),
        (lambda x: x[[0, 0, 0, 0], :200], "Give each chain its own seed"),
        (lambda x: np.stack([x, x], axis=-1), "the size of 'rate' must be 1, and is 2"),
    ],
)
def test_wrong_draws_are_told_what_is_off(change, words):
    mark = course.check("error-rate", {"rate": change(draws_of(RATE))})
    assert not mark.passed and words in said(mark)


def test_a_missing_variable_is_named():
    assert "Which of your variables is 'rate'? You have 'q'." in said(
        course.check("error-rate", {"q": draws_of(RATE)})
    )


def test_right_draws_that_are_autocorrelated_pass():
    rng = np.random.default_rng(0)
    chains = (RATE.ppf(uniform_chains(rng, 0.6, (4, 2500))) for _ in range(100))
    assert all(course.check("error-rate", {"rate": each}).passed for each in chains)


def test_labels_and_a_predictive_group_are_accepted():
    q = np.random.default_rng(0).dirichlet([9, 14, 7], (4, 1000))
    labels = {"coords": {"face": ["c", "a", "b"]}, "dims": {"q": ["face"]}}
    assert course.check("die", az.from_dict({"posterior_predictive": {"q": q}}, **labels)).passed


def test_a_few_divergences_fail_only_an_exercise_about_the_sampler_and_many_fail_any():
    def diverging(law, count=1):
        flags = np.arange(4000).reshape(4, 1000) < count
        groups = {"posterior": {"rate": draws_of(law)}, "sample_stats": {"diverging": flags}}
        return az.from_dict(groups)

    lenient = course.check("error-rate", diverging(RATE))
    strict = course.check("repair-a", diverging(stats.gamma(12, scale=0.2)))
    assert lenient.passed and not strict.passed
    assert all("1 divergence in 4,000 draws. That is few" in said(x) for x in (lenient, strict))
    many = course.check("error-rate", diverging(RATE, 400))
    assert not many.passed and "400 divergences in 4,000 draws. That is many" in said(many)


def test_right_marginals_do_not_hide_a_wrong_dependence():
    apart = np.stack([draws_of(stats.beta(31, 73), 0), draws_of(stats.beta(38, 66), 1)], axis=-1)
    mark = course.check("loss-vectors", {"risk": apart})
    assert not mark.passed and "but not their dependence" in said(mark)
