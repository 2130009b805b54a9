"""compare() as a user meets it: the result, the warnings and the refusals."""

import pickle

import numpy as np
import pytest

import ab_pymc as ab
from tests.tables import TUTORIAL, direct, real_valued, zero_one


def test_the_result_s_shape():
    result = direct({"b": TUTORIAL[:, 1], "a": TUTORIAL[:, 0]}, draws=300, chains=3)
    assert list(result.prob_best.index) == list(result.mcse.index) == ["b", "a"]
    assert result.prob_best.sum() == pytest.approx(1)
    assert list(result.summary().index) == ["a", "b"]
    assert dict(result.idata["posterior"]["risk"].sizes) == {
        "chain": 3,
        "draw": 300,
        "predictor": 2,
    }
    assert pickle.loads(pickle.dumps(result)).summary().equals(result.summary())


def test_the_summary_reads_the_draws():
    result = direct(zero_one(50, 4))
    risk, summary = result.idata["posterior"]["risk"], result.summary(0.5).sort_index()
    over = ("chain", "draw")
    np.testing.assert_allclose(summary["risk"], risk.mean(over))
    np.testing.assert_allclose(summary["lower"], risk.quantile(0.25, over))
    np.testing.assert_allclose(
        summary["expected_regret"], (risk - risk.min("predictor")).mean(over)
    )


def test_the_stated_error_is_the_spread_over_seeds():
    results = [direct(TUTORIAL, draws=100, random_seed=seed) for seed in range(200)]
    ratio = np.std([r.prob_best["f1"] for r in results]) / np.mean([r.mcse["f1"] for r in results])
    assert abs(ratio - 1) < 4.5 / np.sqrt(2 * 200)


def test_a_winner_of_every_draw_is_not_called_certain():
    result = direct([[0, 1]] * 100, draws=25)
    assert result.prob_best["f1"] == 1
    assert result.mcse.tolist() == [0.01, 0.01]
    assert ">0.970" in repr(result)
    assert result.best_set(0.95) == ["f1"]
    assert result.best_set(0.999) == ["f1", "f2"]


def test_the_best_set_holds_its_share_of_pr_best_and_grows_with_it():
    result, before = direct(zero_one(60, 9)), set()
    for level in (0.3, 0.8, 0.95):
        chosen = result.prob_best[result.best_set(level)]
        assert chosen.sum() >= level
        assert chosen.is_monotonic_decreasing
        assert before <= set(chosen.index)
        before = set(chosen.index)


def test_changing_the_input_or_an_output_leaves_the_result_alone():
    losses = TUTORIAL.astype(float)
    result = direct(losses)
    before = repr(result)
    losses[:] = 0
    weights = result.prob_best
    weights[:] = 0
    assert repr(result) == before


@pytest.mark.parametrize(
    ("losses", "options", "reason"),
    [
        (real_valued(50, 2), {"model": "bootstrap"}, "Efron"),
        (real_valued(5001, 2), {}, "5,001 variables"),
        (real_valued(50, 16), {"model": "t"}, "slow on 152 variables"),
        (real_valued(151, 2), {}, "slow on 151 variables"),
    ],
)
def test_auto_goes_direct_where_it_must_and_says_why(losses, options, reason):
    result = direct(losses, method="auto", **options)
    assert result.method == "direct"
    assert reason in result.notes[0]


def test_a_table_of_mostly_ones_is_refused_unless_the_direction_is_stated():
    correct = np.tile(1 - np.array(TUTORIAL), (20, 1))
    with pytest.raises(ab.InputError, match="higher_is_better=True"):
        direct(correct, None)
    assert direct(correct, False).notes == direct(TUTORIAL, None).notes == ()


def test_few_examples_between_the_leaders_warn_only_without_a_prior():
    with pytest.warns(ab.DataWarning, match="differ on 3 examples"):
        direct(TUTORIAL, prior_strength=0)
    assert direct(TUTORIAL).notes == direct(real_valued(30, 2)).notes == ()


@pytest.mark.parametrize(
    ("losses", "options", "message"),
    [
        ([[0, 1], [np.nan, 0]], {}, "Row 2, column 'f1' is missing"),
        ([[0, 1], [0, np.inf]], {}, "Row 2, column 'f2' is infinite"),
        ([[0, "x"], [0, 1]], {}, "Row 1, column 'f2' holds 'x'"),
        (np.empty((0, 2)), {}, "empty"),
        ([[0], [1]], {}, "one predictor"),
        ([[0.2, 0.3]], {}, "averaged"),
        ([0.2, 0.3], {}, "examples by predictors"),
        ([[0, 1], [0]], {}, "differ in length"),
        (real_valued(9, 2), {"prior_strength": 1}, "bounds"),
        (TUTORIAL * 3, {"bounds": (0, 1)}, "Row 2, column 'f2' is 3.0, outside"),
        (TUTORIAL, {"bounds": (1, 0)}, "bounds must be"),
        (TUTORIAL, {"prior_strength": -1}, "prior_strength"),
        (TUTORIAL, {"prior_strength": 1, "model": "t"}, "belongs to the Dirichlet"),
        (zero_one(9, 50), {"prior_strength": 1e6}, "below 20,000"),
        (TUTORIAL, {"ess_ratio": 0}, "ess_ratio"),
        (TUTORIAL, {"ess_ratio": 1.5}, "ess_ratio"),
        (TUTORIAL, {"ess_ratio": np.nan}, "ess_ratio"),
        (TUTORIAL, {"groups": [1, 2]}, "groups"),
        (TUTORIAL, {"groups": [1] * 6}, "one group"),
        (TUTORIAL, {"groups": [1, 1, 2, 2, None, 3]}, "Row 5 has no group"),
        (TUTORIAL, {"higher_is_better": "false"}, "True or False"),
        (TUTORIAL, {"model": "normal"}, "model must be"),
        (TUTORIAL, {"method": "nuts"}, "method must be"),
        (TUTORIAL, {"method": "mcmc", "model": "bootstrap"}, "no prior or likelihood"),
        (real_valued(30_000, 2), {"method": "mcmc"}, "method 'direct'"),
        (zero_one(9, 50), {"draws": 10**7}, "fewer draws"),
        (TUTORIAL, {"draws": 0}, "draws"),
        (TUTORIAL, {"draws": 2.5}, "whole number"),
        (TUTORIAL, {"random_seed": -1}, "random_seed"),
    ],
)
def test_bad_input_is_refused_by_name(losses, options, message):
    with pytest.raises(ab.InputError, match=message):
        direct(losses, **options)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda r: r.pair("f1", "f3"), "no predictor named 'f3'"),
        (lambda r: r.pair("f1", "f1"), "two different"),
        (lambda r: r.pair("f1", "f2", -0.1), "rope"),
        (lambda r: r.best_set(95), "probability"),
        (lambda r: r.check(false_alarm=0), "false_alarm"),
    ],
)
def test_bad_questions_are_refused(ask, message):
    with pytest.raises(ab.InputError, match=message):
        ask(direct(TUTORIAL, draws=10))


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "higher", "first", "second", "expected"),
    [
        (
            "cruxeval_output",
            True,
            "gpt-4-turbo-2024-04-09+cot",
            "claude-3-opus-20240229+cot",
            0.511859,
        ),
        ("wmt20_ende", False, "OPPO.1535", "eTranslation.737", 0.958695),
    ],
)
def test_real_pairs(real_data, name, higher, first, second, expected):
    # The translations are listed by document, and the sentences of one are related.
    blocks = 1 if name == "wmt20_ende" else None
    result = direct(ab.read_table(real_data / f"tables/{name}.csv"), higher, blocks=blocks)
    assert result.pair(first, second).first == pytest.approx(expected, abs=5e-7)
    assert result.check().passed
