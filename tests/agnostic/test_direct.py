"""Direct draws and both bootstraps: known values, ties, and what must not change an answer."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ab_pymc as ab
from ab_pymc.agnostic.exact import closed_forms
from ab_pymc.agnostic.models import weights
from ab_pymc.agnostic.models.cells import cells_of
from ab_pymc.agnostic.problem import Problem
from tests.tables import (
    FEW_EXAMPLES,
    ICML,
    SIGMAS,
    TUTORIAL,
    assert_prob_best,
    direct,
    real_valued,
    zero_one,
)

pytestmark = pytest.mark.filterwarnings(FEW_EXAMPLES)
every_model = pytest.mark.parametrize("model", ["dirichlet", "t", "bootstrap"])
both_kinds = pytest.mark.parametrize("make", [zero_one, real_valued])


@pytest.mark.parametrize(
    ("losses", "options", "expected"),
    [
        (TUTORIAL, {}, [0.6875, 0.3125]),
        (TUTORIAL, {"prior_strength": 0}, [0.75, 0.25]),
        (TUTORIAL, {"model": "bootstrap"}, [0.718075, 0.281925]),
        (TUTORIAL, {"model": "t"}, [0.698915, 0.301085]),
        (TUTORIAL, {"ess_ratio": 0.5}, [0.618718, 0.381282]),
        (TUTORIAL.repeat(10, axis=0), {"groups": np.arange(6).repeat(10)}, [0.6875, 0.3125]),
        ([[0, 1]] * 3, {}, [0.9375, 0.0625]),
        (TUTORIAL[:, [0, 0]], {}, [0.5, 0.5]),
        (ICML, {"model": "bootstrap"}, [25 / 81, 25 / 81, 31 / 162, 31 / 162]),
        (ICML, {"prior_strength": 0}, [1 / 3, 1 / 3, 1 / 6, 1 / 6]),
        # Nearly all the weight falls on one row, and the rest underflows.
        (TUTORIAL, {"prior_strength": 0, "ess_ratio": 1e-4}, [2 / 3, 1 / 3]),
    ],
)
def test_known_values(losses, options, expected):
    assert_prob_best(direct(losses, draws=25_000, **options), expected)


@pytest.mark.parametrize("predictors", [3, 9, 30, 70, 1100])
def test_a_pair_has_the_same_prior_among_any_number_of_predictors(predictors):
    losses = np.column_stack([TUTORIAL, zero_one(6, predictors - 2)])
    risk = direct(losses, draws=1000).idata["posterior"]["risk"].to_numpy().reshape(4000, -1)
    share = (risk[:, 0] < risk[:, 1]).mean()
    assert abs(share - 11 / 16) < SIGMAS * np.sqrt(11 / 16 * 5 / 16 / 4000)
    assert stats.kstest(risk[:, 0], stats.beta(2 + 2, 2 + 4).cdf).pvalue > 1e-5


def test_the_merged_cell_never_draws_a_seen_corner():
    corners = np.array(np.meshgrid(*[[0, 1]] * 8)).reshape(8, -1).T
    cells = cells_of(Problem.of(corners[corners[:, :3].sum(axis=1) > 0], False))
    (merged,) = cells.merged
    means = merged.draw_means(np.random.default_rng(0), 200)
    assert merged.mass == 4 * 32 / 256
    assert (means[:, :3] == 0).all()
    assert (means[:, 3:].std(axis=0) > 0.1).all()


def test_efron_ties_sums_that_differ_only_in_binary():
    tenths = direct([[0.1, 0.3], [0.2, 0.0]], model="bootstrap")
    assert_prob_best(tenths, [0.5, 0.5])
    tie = tenths.pair("f1", "f2")
    assert abs(tie.equivalent - 0.5) < SIGMAS * tie.mcse


def test_efron_resamples_the_ceiling_of_the_effective_size():
    for ratio, size in [(0.07, 7), (0.071, 8)]:  # 0.07 * 100 is a little over 7 in binary
        risk = direct(zero_one(100, 2), model="bootstrap", ess_ratio=ratio).idata["posterior"][
            "risk"
        ]
        np.testing.assert_allclose(risk * size, np.round(risk * size), atol=1e-9)


def test_efron_pairs_are_not_blurred_by_an_outlier():
    losses = real_valued(30, 2)
    losses[0, 1] = 1e15
    assert direct(losses, model="bootstrap").pair("f1", "f2").equivalent == 0


@pytest.mark.parametrize("ess_ratio", [1, 0.1, 0.001])
def test_without_a_prior_a_dominated_column_gets_nothing_and_a_twin_gets_half(ess_ratio):
    losses = real_valued(30, 3)
    worse = losses[:, 0] + 1e-9 * (np.arange(30) == 7)
    alone = direct(losses, ess_ratio=ess_ratio).prob_best
    more = direct(np.column_stack([losses, worse, losses[:, 1]]), ess_ratio=ess_ratio)
    assert more.prob_best["f4"] == 0
    assert more.prob_best["f2"] == more.prob_best["f5"]
    assert more.prob_best["f2"] == pytest.approx(alone["f2"] / 2)


@every_model
@both_kinds
def test_the_order_of_rows_and_columns_changes_nothing(model, make):
    table = pd.DataFrame(make(60, 9)).add_prefix("model ")
    shuffled = table.sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2)
    first, second = (direct(t, model=model).prob_best for t in (table, shuffled))
    assert list(second.index) == list(shuffled)
    np.testing.assert_allclose(second[first.index], first, atol=1e-12)


@every_model
@pytest.mark.parametrize(("shift", "scale"), [(-3, 2), (0, 2.0**-70), (2.0**40, 1), (0, 2.0**70)])
def test_shifting_and_rescaling_with_the_bounds_changes_nothing(model, shift, scale):
    losses = zero_one(60, 9)
    plain = direct(losses, model=model)
    moved = direct(shift + scale * losses, model=model, bounds=(shift, shift + scale))
    np.testing.assert_allclose(moved.prob_best, plain.prob_best, atol=1e-12)
    assert moved.pair("f1", "f2", 0.05 * scale).first == pytest.approx(
        plain.pair("f1", "f2", 0.05).first
    )
    assert moved.check().passed


@every_model
def test_scores_give_the_answer_of_their_losses_in_their_own_units(model):
    losses = zero_one(60, 9)
    low, high = direct(losses, model=model), direct(1 - losses, True, model=model)
    np.testing.assert_allclose(high.prob_best, low.prob_best, atol=1e-12)
    np.testing.assert_allclose(high.summary()["upper"], 1 - low.summary()["lower"])
    np.testing.assert_allclose(high.summary()["expected_regret"], low.summary()["expected_regret"])
    np.testing.assert_allclose(high.moments()[0], 1 - low.moments()[0])


@every_model
def test_one_seed_gives_one_answer_on_any_number_of_cores(model, monkeypatch):
    def risks(cores, seed):
        monkeypatch.setattr("ab_pymc.agnostic.models.posterior.available_cores", lambda: cores)
        return direct(zero_one(2000, 20), model=model, random_seed=seed).idata["posterior"]["risk"]

    assert risks(1, seed=5).equals(risks(3, seed=5))
    assert not risks(1, seed=5).equals(risks(1, seed=6))


def test_a_run_without_a_seed_can_be_repeated_from_its_settings():
    result = ab.compare(TUTORIAL, method="direct")
    assert ab.compare(result.table, **result.settings).prob_best.equals(result.prob_best)


@pytest.mark.parametrize("model", ["dirichlet", "bootstrap"])
def test_memory_never_holds_draws_by_rows(model, monkeypatch):
    monkeypatch.setattr("ab_pymc.agnostic.models.posterior.available_cores", lambda: 1)
    losses = real_valued(20_000, 3)

    def peak(draws):
        tracemalloc.start()
        direct(losses, model=model, draws=draws, chains=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    few, many = peak(500), peak(4000)
    assert many < 4000 * 20_000 * 8 / 10
    assert many < 1.05 * few


def test_the_t_model_draws_scipy_s_t():
    losses = real_valued(8, 3)
    risk = direct(losses, model="t").idata["posterior"]["risk"][..., 0].to_numpy().ravel()
    # kappa and the degrees of freedom are both 9, and the scatter is (1 + 8) variances.
    expected = stats.t(9, losses[:, 0].mean(), losses[:, 0].std() / 3)
    assert stats.kstest(risk, expected.cdf).pvalue > 1e-5


def test_in_the_t_model_a_bad_predictor_leaves_the_other_pairs_alone():
    losses = real_valued(30, 3)
    with_bad = np.column_stack([losses, 1e9 * losses[:, 0]])
    assert direct(with_bad, model="t").pair("f1", "f2").first == pytest.approx(
        direct(losses, model="t").pair("f1", "f2").first
    )


@pytest.mark.parametrize(
    ("losses", "options"),
    [
        (real_valued(300, 3)[:, [0, 1, 1, 2]], {}),
        (zero_one(300, 12), {"strata": np.arange(300) % 3, "strata_weights": {0: 1, 1: 5, 2: 0}}),
        (real_valued(600, 3), {"groups": np.arange(600) // 2, "strata": np.arange(600) // 400}),
    ],
)
def test_weights_in_tiles_give_what_they_would_whole(monkeypatch, losses, options):
    for module, name, size in [
        *[(weights, "_MOST_UNTILED", 50), (weights, "TILE", 32)],
        *[(closed_forms, "_WIDEST", 50), (closed_forms, "_STRETCH", 32)],
    ]:
        monkeypatch.setattr(module, name, size)
    losses = np.column_stack([losses, losses[:, 0] + 1e-11 * (np.arange(len(losses)) % 70 == 3)])
    tiled = direct(losses.round() if len(losses[0]) > 9 else losses, draws=300, **options)
    assert tiled.check().passed
    summed, seen = weights.RiskMap._summed, []

    def whole(self, tiles, design):
        seen.append(isinstance(tiles, weights.TiledWeights))
        return summed(self, weights.Weights(tiles.linear), design)

    monkeypatch.setattr(weights.RiskMap, "_summed", whole)
    again = ab.compare(tiled.table, **tiled.settings)
    assert all(seen)
    assert again.prob_best.equals(tiled.prob_best)
    assert np.allclose(again._run.regret, tiled._run.regret, rtol=1e-6, atol=1e-25)
