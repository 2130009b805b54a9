"""With no option given, the answer allows for few, related and unequal examples, and for luck."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import signal, stats

import ab_pymc as ab
from ab_pymc.agnostic.description import parts_blocks
from ab_pymc.agnostic.result import run_of
from tests.benchmarks import bench_coverage as worlds
from tests.tables import SIGMAS, TUTORIAL, direct, mcmc, real_valued, words, zero_one

THREE = {"a": [0.81, 0.64, 0.72], "b": [0.79, 0.61, 0.715]}
UNEQUAL = np.repeat(np.arange(12), worlds.REPOSITORIES)
PENALTIES = np.random.default_rng(0).exponential(1.5, (20, 3))
RUNS = np.arange(300) // 100


def hourly(seed, correlation=0.7, rows=2000):
    noise = np.random.default_rng(seed).normal(size=(rows, 2))
    return signal.lfilter([1], [1, -correlation], noise, axis=0)


def test_three_rows_settle_nothing_unless_the_prior_is_refused():
    result = direct(THREE, True)
    assert result.best_set() == ["a", "b"]
    assert result.pair("a", "b").mcse == 0
    assert "two imaginary examples" in words(result)
    np.testing.assert_allclose(result.moments()[0], [np.mean(x) for x in THREE.values()])
    with pytest.warns(ab.DataWarning):
        assert direct(THREE, True, prior_strength=0).pair("a", "b").first == 1


def test_a_constant_gap_has_an_exact_answer():
    """The gap is 1 on three rows, and the imaginary ones are 4 and -2."""
    weights = np.random.default_rng(0).dirichlet([3, 1, 1], 10**6)
    share = (weights @ [1, 4, -2] > 0).mean()
    exact = direct([[0, 1], [5, 6], [2, 3]]).pair("f1", "f2").first
    assert abs(exact - share) < SIGMAS * np.sqrt(share * (1 - share) / 10**6)
    assert exact < 0.95


def test_few_differences_among_many_ties_and_a_far_rival():
    losses = np.random.default_rng(0).normal(size=(500, 1)) + np.array([0, 0, 50.0])
    losses[:3, 1] += 0.1
    result = direct(losses)
    assert result.best_set() == ["f1", "f2"]
    np.testing.assert_allclose(result.moments()[0], losses.mean(axis=0))


def test_the_small_prior_keeps_copies_tied_and_follows_the_table_s_order_and_units():
    losses = real_valued(6, 3)[:, [0, 1, 2, 0, 1, 2]]
    result = direct(losses)
    assert result.prob_best.tolist()[:3] == result.prob_best.tolist()[3:]
    np.testing.assert_allclose(direct(losses[::-1]).prob_best, result.prob_best, atol=1e-3)
    np.testing.assert_allclose(
        direct(7 - 3 * losses, True).pairwise(), result.pairwise(), atol=1e-9
    )


def test_rows_in_order_get_blocks_and_the_result_says_so():
    result, plain = direct(hourly(0), draws=500), direct(hourly(0), blocks=1, draws=500)
    assert result.summary()["sd"].min() > 1.8 * plain.summary()["sd"].max()  # the truth is 2.4
    assert "consecutive rows is one group" in words(result)
    assert plain.table.groups is None
    assert not result.warnings
    assert ab.compare(plain.table, **plain.settings).summary().equals(plain.summary())


def test_tasks_listed_one_after_another_get_blocks_unless_they_are_strata():
    rng, tasks = np.random.default_rng(0), np.arange(3000) // 300
    losses = rng.normal(size=(3000, 2)) + 0.4 * rng.normal(size=(10, 2))[tasks]
    assert direct(losses, draws=50).table.groups is not None
    assert direct(losses, strata=tasks, draws=50).table.groups is None


def test_independent_rows_seldom_get_blocks_and_sorted_ones_never():
    def has_blocks(losses):
        return direct(losses, draws=5, chains=1).table.groups is not None

    fired = []
    for rng in map(np.random.default_rng, range(40)):
        tables = (
            rng.normal(size=(500, 2)),
            rng.lognormal(0, 3, (300, 2)),
            rng.random((3000, 2)) < 0.002,
        )
        fired += map(has_blocks, tables)
    assert stats.binom.sf(sum(fired) - 1, len(fired), 0.01) > 1e-4
    losses = hourly(0, 0)
    assert not has_blocks(losses[losses[:, 0].argsort()])
    assert not has_blocks(np.repeat([[0, 1], [0, 0], [1, 0], [1, 1]], [30, 200, 20, 50], axis=0))


def test_training_runs_add_student_s_t_to_each_risk():
    """Every example is alike, so only the runs vary: f1's means are 1, 2 and 6."""
    losses = np.column_stack([np.array([1.0, 2, 6])[RUNS], np.full(300, 10.0)])
    result = direct(losses, runs=RUNS, prior_strength=0, draws=10_000)
    expected = stats.t.cdf(7 / stats.sem([1, 2, 6]), 2)
    assert abs(result.prob_best["f1"] - expected) < SIGMAS * result.mcse["f1"]


@pytest.mark.parametrize(
    "model", ["t", "bootstrap", pytest.param("pooled", marks=pytest.mark.slow)]
)
def test_every_model_adds_them(model):
    losses = real_valued(300, 2) + np.outer(RUNS, [1, 0])
    result = direct(losses, runs=RUNS, model=model, draws=500)
    assert result.summary().loc["f1", "sd"] > 0.5
    assert result.check().passed


@pytest.mark.slow
def test_the_pymc_model_has_the_runs_too():
    result = direct(zero_one(300, 2), runs=RUNS, draws=1000)
    with result.model(), pytest.warns(ab.DataWarning, match="the prior is improper"):
        forward = pm.sample_posterior_predictive(
            result.to_arviz(), var_names=["risk"], random_seed=0
        )
    assert result.check(idata={"risk": forward.posterior_predictive["risk"].to_numpy()}).passed


def test_unequal_groups_keep_the_interval_about_the_observed_mean():
    rates = np.where(np.arange(12) == 0, 0.55, 0.4)[UNEQUAL, None]
    losses = np.random.default_rng(0).random((500, 2)) < rates
    summary = direct(losses, groups=UNEQUAL).summary()
    places = (summary["observed"] - summary["lower"]) / (summary["upper"] - summary["lower"])
    assert (abs(places - 0.5) < 0.15).all()
    assert direct(losses & (UNEQUAL < 2)[:, None], groups=UNEQUAL).summary()["lower"].min() == 0


def test_tiny_strata_keep_their_variance():
    losses, strata = real_valued(150, 2), np.arange(150) // 3
    covariance = direct(losses, strata=strata, draws=10).moments()[1]
    unbiased = losses.reshape(50, 3, 2).var(axis=1, ddof=1).mean(axis=0) / 150
    np.testing.assert_allclose(np.diag(covariance), unbiased, rtol=0.02)


def test_strata_give_way_where_they_cannot_have_weights_of_their_own():
    losses, questions, tasks = zero_one(120, 2), np.arange(120) % 60, np.arange(120) // 60
    shared = direct(losses, groups=questions, strata=tasks, strata_weights="equal", draws=20)
    assert shared.pairwise().equals(direct(losses, groups=questions, draws=20).pairwise())
    assert list(shared.by()) == ["0", "1"]
    alone = direct(losses, strata=np.arange(120), draws=20)
    assert alone.pairwise().equals(direct(losses, draws=20).pairwise())
    with pytest.raises(ab.InputError, match="with 1 row cannot show how much results vary"):
        direct(
            losses,
            strata=np.minimum(np.arange(120), 117),
            strata_weights={str(h): 1 + h % 2 for h in range(118)},
        )


@pytest.mark.parametrize(("high", "strength"), [(25, 1), (10**6, 0)])
def test_a_prior_between_far_bounds_is_lightened(high, strength):
    result = direct(PENALTIES, bounds=(0, high))
    assert result.settings["prior_strength"] <= strength
    summary = result.summary()
    assert ((summary["risk"] - summary["observed"]).abs() < 1.5 * 1.5 / np.sqrt(20)).all()
    assert direct(25 * TUTORIAL, bounds=(0, 25)).settings["prior_strength"] == 4


def test_a_perfect_record_s_interval_reaches_its_bound():
    assert direct([[0, 1], [0, 0]] * 10).summary().loc["f1", "lower"] == 0


def test_a_very_skewed_risk_s_interval_reaches_further_on_its_long_side():
    losses = np.random.default_rng(0).normal(size=(98, 2))
    losses[0, 0] = 60
    result, plain = direct(losses), direct(losses, prior_strength=0)
    assert result.prob_best.equals(plain.prob_best)
    more = (result.summary() - plain.summary()).loc[["f1", "f2"], ["lower", "upper"]]
    np.testing.assert_allclose(more, [[0, (60 - losses[:, 0].mean()) / 50], [0, 0]])
    assert result.check().passed


def test_the_set_and_the_verdict_doubt_a_lucky_leader():
    losses = np.random.default_rng(0).normal(size=(100, 49))
    losses[:, 0] -= losses[:, 0].mean() + 0.6
    losses[:, -1] += 3
    result = direct(losses)
    assert result.prob_best["f1"] > 0.95
    assert 1 < len(result.best_set()) < 49
    assert "do not settle it" in words(result)
    assert "The verdict also allows for luck" in words(result.more_examples(most=100))
    assert (result.rank_intervals().loc[result.best_set(), "lower"] == 1).all()
    assert result.rank_intervals().loc["f49"].tolist() == [49, 49]


def test_so_they_do_among_hundreds():
    losses = np.random.default_rng(0).normal(size=(50, 300)) + 3 * (np.arange(300) >= 250)
    result = direct(losses, draws=500)
    assert 230 < len(result.best_set()) <= 250
    assert result.check().passed


def test_a_part_s_best_is_named_only_where_it_is_settled():
    losses = np.array([[0, 1]] * 30 + [[0, 1], [0, 0], [1, 1]])
    result = direct(losses, blocks=1)
    parts = {name: run_of(x) for name, x in result.by(["clear"] * 30 + ["few"] * 3).items()}
    grid = parts_blocks(run_of(result), parts)[0]
    assert [row[1] for row in grid.rows] == ["f1", "not settled"]
    assert direct(real_valued(40, 2)).by(np.arange(40) // 3)["0"].settings["prior_spread"] > 3


def test_a_stored_result_s_parts_keep_a_stated_prior_and_choose_another(tmp_path):
    for stated in ({}, {"prior_spread": 1.5}):
        direct(real_valued(40, 2), draws=10, **stated).save(tmp_path / "x.nc")
        part = pickle.loads(pickle.dumps(ab.load(tmp_path / "x.nc"))).by(np.arange(40) // 5)["0"]
        alone = direct(real_valued(40, 2)[:5], draws=10, **stated)
        assert part.pair("f1", "f2") == alone.pair("f1", "f2")


def test_predictions_from_the_risks_alone_are_refused():
    result = direct(TUTORIAL, draws=10)
    for tree in (result.idata, result.idata["posterior"]):
        with pytest.raises(ab.InputError, match="to_arviz"):
            pm.sample_posterior_predictive(tree, result.model(), var_names=["risk"])


CHOSEN = {
    "few rows": (real_valued(5, 3), {}),
    "few rows in strata": (real_valued(8, 3), {"strata": np.arange(8) // 4}),
    "few groups": (zero_one(300, 3), {"groups": RUNS}),
    "unequal groups": (zero_one(500, 3), {"groups": UNEQUAL}),
    "tiny strata": (zero_one(60, 2), {"strata": np.arange(60) // 3}),
    "far bounds": (PENALTIES, {"bounds": (0, 25)}),
    "blocks": (hourly(0), {}),
    "runs": (zero_one(300, 3), {"runs": RUNS}),
}


@pytest.mark.parametrize("draw", [direct, pytest.param(mcmc, marks=pytest.mark.slow)])
@pytest.mark.parametrize("case", CHOSEN)
def test_what_was_chosen_is_checked_stored_and_repeated(case, draw, tmp_path):
    losses, options = CHOSEN[case]
    result = draw(losses, draws=1000, **options)
    assert result.check().passed
    result.save(tmp_path / "x.nc")
    again = ab.compare(result.table, **result.settings, progressbar=False)
    for other in (again, ab.load(tmp_path / "x.nc"), pickle.loads(pickle.dumps(result))):
        assert other.summary().equals(result.summary())
        assert other.pairwise().equals(result.pairwise())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("made", "power"),
    [
        (worlds.few(5), 0.6),
        (worlds.series(0.9, 1000), 0.8),
        (worlds.grouped([100] * 5), 0.5),
        (worlds.grouped(worlds.REPOSITORIES), 0.5),
        (worlds.stratified([3] * 50), 0.8),
    ],
)
def test_coverage_false_winners_and_power(made, power):
    runs, (world, lead) = 150, made

    def rate(measure, lead):
        rngs = map(np.random.default_rng, range(runs))
        return np.mean([measure(partial(world, lead), rng) for rng in rngs], axis=0)

    error = np.sqrt(0.09 / runs)
    assert rate(worlds.held, 2 * lead)[:4].min() > 0.9 - 2 * error
    assert rate(worlds.winner, 0).sum() < 0.1 + 2 * error
    assert rate(worlds.winner, 2 * lead)[0] > power - 2 * np.sqrt(0.25 / runs)


def test_a_series_is_seen_beside_strata_a_rising_column_and_other_series():
    losses, rows = hourly(0, 0.9, 700), np.arange(700)
    rising = np.column_stack([losses, 100 + rows])
    taking_turns = np.stack([hourly(seed, 0.9, 100) for seed in range(20)], axis=1).reshape(-1, 2)
    totals = 1000.0 * rows
    quiet = {"method": "direct", "draws": 10, "progressbar": False}
    for result in (
        direct(losses, strata=rows % 7, draws=10),
        direct(losses, strata=rows < 3, draws=10),
        direct(rising, draws=10),
        direct(taking_turns, draws=10),
        ab.compare_metric(totals[:, None] + losses, totals, "rmse", **quiet),
    ):
        assert pd.Series(result.table.groups).value_counts().max() >= 40
    assert "consecutive rows" in words(ab.best_in_class(rows, totals + losses[:, 0], **quiet))


def test_a_stretch_of_a_series_is_no_surer_than_the_whole(tmp_path):
    direct(hourly(0, 0.9, 600), draws=500).save(tmp_path / "x.nc")
    whole = ab.load(tmp_path / "x.nc")
    for part in whole.by(np.arange(600) // 100).values():
        assert part.summary()["sd"].min() > whole.summary()["sd"].min()


def test_a_small_stratum_that_counts_for_much_gets_imaginary_examples():
    strata = np.arange(103) < 3
    result = direct(real_valued(103, 2), strata=strata, strata_weights="equal", draws=1000)
    assert result.settings["prior_spread"] > 4
    assert result.check().passed


@pytest.mark.parametrize("metric", ["precision", "macro-precision"])
def test_a_predictor_that_never_says_a_class_has_no_precision_on_it(metric):
    truth = np.random.default_rng(0).random(2000) < 0.05
    said = {
        "model": truth ^ (np.random.default_rng(1).random(2000) < 0.07),
        "silent": truth & False,
    }
    result = ab.compare_metric(said, truth, metric, method="direct", draws=500, random_seed=0)
    assert result.best_set() == ["model"]
    assert result.check().passed


@pytest.mark.parametrize("label", ["fold{}", "Fold {}", "split{}_test_score", "Fold{}.Rep1"])
def test_rows_that_are_labelled_as_folds_are_refused(label):
    folds = pd.DataFrame(real_valued(5, 2), [label.format(k) for k in range(5)], ["a", "b"])
    with pytest.raises(ab.InputError, match="cross-validation folds"):
        direct(folds)
    direct(folds.set_axis([f"fold1_image{k}" for k in range(5)]), draws=10)
