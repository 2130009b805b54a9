"""Differences, ranks, margins, the gate, and what more examples would settle."""

import json
from dataclasses import replace
from itertools import permutations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import ab_pymc as ab
from ab_pymc.agnostic import sample_size
from ab_pymc.agnostic.ranks import rank_chances
from tests.tables import FEW_EXAMPLES, SIGMAS, TUTORIAL, direct, real_valued, words, zero_one


def table_of(only_first, only_second, neither):
    return np.repeat([[1, 0], [0, 1], [0, 0]], [only_first, only_second, neither], axis=0)


@pytest.mark.parametrize("higher", [False, True])
def test_a_difference_has_the_exact_mean_and_tails(higher):
    result = direct(table_of(40, 15, 145), higher)
    gap, (mean, _) = result.difference("f1", "f2"), result.moments()
    error = result.summary()["sd"].sum() / 100
    assert abs(gap.mean - (mean["f1"] - mean["f2"])) < SIGMAS * error
    for end, tail in ((gap.lower, 0.975), (gap.upper, 0.025)):
        pair = result.pair("f1", "f2", rope=end)
        assert abs((pair.first if higher else pair.second) - tail) < SIGMAS * 0.0016
    back = result.difference("f2", "f1")
    assert (back.mean, back.lower) == pytest.approx((-gap.mean, -gap.upper))


def test_a_difference_in_words():
    assert (
        str(ab.Difference(0.068, 0.035, 0.101, 0.95, ("a", "b"), True))
        == "+6.8 points, 3.5 to 10.1"
    )
    assert "points" not in str(direct(real_valued(50, 2)).difference("f1", "f2"))


def test_tied_ranks_are_shared_as_if_the_tie_were_broken_at_random():
    regret = np.random.default_rng(0).integers(3, size=(50, 4)) * 1.0
    expected = np.zeros((4, 4))
    for order in map(np.array, permutations(range(4))):
        places = (regret + order / 10).argsort().argsort()
        expected += (places[:, :, None] == np.arange(4)).mean(axis=0) / 24
    np.testing.assert_allclose(rank_chances(regret), expected, atol=1e-12)


@pytest.mark.filterwarnings(FEW_EXAMPLES)
@pytest.mark.parametrize("model", ["dirichlet", "t", "bootstrap", "pooled"])
def test_ranks_sum_to_one_both_ways_and_the_first_is_pr_best(model):
    result = direct(real_valued(40, 5)[:, [0, 1, 2, 3, 4, 4]], model=model, draws=300)
    ranks = result.ranks()
    np.testing.assert_allclose([ranks.sum(axis=0), ranks.sum(axis=1)], 1)
    np.testing.assert_allclose(ranks[1], result.prob_best, atol=1e-12)
    if model != "t":
        np.testing.assert_allclose(ranks.loc["f5"], ranks.loc["f6"], atol=1e-12)
    for name, (lower, upper) in result.rank_intervals(0.8).iterrows():
        assert ranks.loc[name, lower:upper].sum() >= 0.8 - 1e-9
        assert ranks.loc[name, : lower - 1].sum() <= 0.1


def test_being_within_a_margin_is_exact_for_two_and_agrees_for_more():
    assert direct(TUTORIAL).prob_within(0.1).tolist() == pytest.approx(
        [0.830504, 0.496891], abs=1e-6
    )
    losses = table_of(12, 9, 200)
    three = direct(np.column_stack([losses, np.ones(221)])).prob_within(0.02)
    assert np.abs(three[:2] - direct(losses).prob_within(0.02)).max() < SIGMAS * 0.005
    with pytest.raises(ab.InputError, match=r"did you mean margin=0\.02"):
        direct(losses).prob_within(2)


def test_the_chance_of_settling_a_pair_agrees_with_simulating_the_examples():
    """The long way: draw q, draw new counts, and apply Theorem 4.1 to old and new together."""
    rng, counts = np.random.default_rng(0), np.array([60, 45, 395])
    outlook = direct(table_of(*counts)).more_examples("f1", "f2", most=5000)
    q = rng.dirichlet(counts + np.array([1, 1, 2]), 20_000)
    for more, (settled, for_leader, mcse) in outlook.table.iloc[1:].iterrows():
        first, second, _ = (counts + 1 + rng.multinomial(more, q)).T
        leads = special.betainc(second, first, 0.5)
        error = np.hypot(mcse, 0.01)  # the forecast is exact only in its mean and covariance
        assert abs(settled - (np.abs(leads - 0.5) >= 0.45).mean()) < 3 * error
        assert abs(for_leader - (leads >= 0.95).mean()) < 3 * error
    assert outlook.leader == "f2"
    assert f"About {outlook.needed:,} more examples" in words(outlook)
    figure = outlook.plot()
    assert figure.axes[0].has_data()
    plt.close(figure)


def test_the_outlook_s_error_is_how_much_it_moves_with_the_seed():
    """The pair is at 0.950, where the chance is the most sensitive to the draws."""
    losses, seeds = table_of(61, 44, 395), 16
    results = (direct(losses, draws=250, random_seed=seed) for seed in range(seeds))
    settled, _, mcse = np.transpose([x.more_examples(most=200).table.iloc[1] for x in results])
    ratio = settled.std(ddof=1) / np.sqrt(np.mean(mcse**2))
    assert abs(ratio - 1) < 3 / np.sqrt(2 * (seeds - 1))


def test_the_outlook_among_several_agrees_with_trying_every_draw_in_every_future():
    rng = np.random.default_rng(0)
    draws = rng.normal([0, 0.5, 0.6, 0.7], 1, (1000, 4))
    for margin in (0, 0.3):
        centres = draws.mean(axis=0) + 0.9**0.5 * (draws - draws.mean(axis=0))
        risks = centres[:, None] + 0.1**0.5 * (draws - draws.mean(axis=0))
        wins = (risks <= risks.min(axis=2, keepdims=True) + margin).mean(axis=1) >= 0.95
        found = sample_size._settled(draws, None, [0.9], 0.95, margin)[0]
        assert found == pytest.approx([wins.any(axis=1).mean(), wins[:, 0].mean()], abs=0.002)


def test_more_examples_do_not_settle_what_the_training_runs_leave_open():
    rng = np.random.default_rng(0)
    means = np.array([[0.0, 0.3, 0.6], [0.2, 0.5, 0.8]])
    runs = means + 0.5 * rng.normal(size=(400, 2, 1))
    table = ab.Table(runs.mean(axis=2), runs=runs)
    assert direct(table.values).more_examples().needed == 0
    outlook = direct(table).more_examples()
    assert outlook.table["settled"].max() < 0.01
    assert "More runs would" in words(outlook)


def test_the_outlook_says_when_it_is_settled_and_when_nothing_affordable_will_do():
    assert direct(table_of(60, 5, 100)).more_examples().needed == 0
    level = direct(table_of(50, 50, 100))
    assert level.more_examples(most=400).needed is None
    outlook = level.more_examples(most=400)
    assert f"the highest is {outlook.table['settled'].max():.3f}" in words(outlook)
    narrow = replace(
        outlook, table=outlook.table.assign(settled=[1, 0.6, *[0.9] * (len(outlook.table) - 2)])
    )
    assert "the chance that it still is so is 0.600" in words(narrow)
    assert level.more_examples(most=5000, margin=0.05).needed
    with pytest.raises(ab.InputError, match="no predictor named 'f3'"):
        level.more_examples("f1", "f3")


@pytest.fixture
def gate(run, tmp_path):
    def judged(old, new, *flags):
        pd.DataFrame({"old": old, "new": new}).to_csv(tmp_path / "x.csv", index=False)
        given = ["--higher-is-better", "--method", "direct", "--draws", "500", "--seed", "0"]
        return run("compare", tmp_path / "x.csv", *given, *flags)

    return judged


def test_the_gate_stops_a_regression_and_passes_a_gain(gate):
    good, bad = (stats.bernoulli.rvs(p, size=200, random_state=0) for p in (0.8, 0.51))
    failed = gate(good, bad, "--require", "new", "--margin", 0.02)
    assert failed.exit_code == 3
    assert "may be worse than" in " ".join(failed.stdout.partition("NOT met:")[2].split())
    found = gate(bad, good, "--require", "new", "--json")
    assert (found.exit_code, json.loads(found.stdout)["require"]["met"]) == (0, True)
    assert gate(good, bad, "--require", "new", "--json").exit_code == 3


def test_an_unchanged_model_passes_from_the_number_of_rows_that_is_given(gate):
    def unchanged(rows, *flags):
        return gate(*[np.arange(rows) % 4 > 0] * 2, "--require", "new", *flags)

    needed = json.loads(unchanged(20, "--margin", 0.02, "--json").stdout)["require"][
        "rows_if_unchanged"
    ]
    # It fails with probability (1 - margin)^(rows + 3) / 2, which gives the manual's table.
    assert needed == np.ceil(np.log(0.1) / np.log(0.98)) - 3 == 111
    assert unchanged(needed, "--margin", 0.02).exit_code == 0
    short = unchanged(needed - 1, "--margin", 0.02)
    assert short.exit_code == 3
    assert f"would need {needed} rows" in " ".join(short.stdout.split())
    assert "cannot pass" in " ".join(unchanged(500).stdout.split())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--require newer", "--require names 'newer'"),
        ("--require new --margin 2", "Did you mean 0.02"),
        ("--require new --margin -1", "--margin must be at least 0"),
        ("--require new --probability 95", "Did you mean 0.95"),
        ("--probability 0.9", "needs --require"),
    ],
)
def test_a_gate_that_cannot_be_meant_is_refused(gate, flags, message):
    outcome = gate(*zero_one(50, 2).T, *flags.split())
    assert outcome.exit_code == 2
    assert message in outcome.stderr


def test_the_answer_comes_first_and_the_check_takes_a_line(gate):
    old, new = zero_one(300, 2).T
    brief = gate(old, new, "--pair", "new", "old", "--more", 1000).stdout
    marks = ["predictor", "more examples", "new minus old is", "Check passed"]
    places = [" ".join(brief.split()).index(mark) for mark in marks]
    assert places == sorted(places)
    assert "likeliest best" not in brief
    assert next(line for line in brief.splitlines() if "Check passed" in line).endswith("fit.")
    assert "closed form" not in brief
    assert "closed form" in gate(old, new, "--details").stdout
