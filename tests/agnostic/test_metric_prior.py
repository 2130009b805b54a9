"""A metric's imaginary examples: their exact laws, their fairness, and what they are for."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ab_pymc as ab
from tests.benchmarks import bench_metric_coverage as bench
from tests.tables import SIGMAS

DIRECT = {"method": "direct", "draws": 500, "random_seed": 0, "progressbar": False}
TRUTH = np.repeat([1, 0], [10, 30])
SAID = {"all": np.repeat([1, 0], [12, 28]), "most": np.repeat([1, 0], [8, 32])}
RNG = np.random.default_rng(0)
SMALL = {
    "f1": bench.labels(0.3, (3, 2), RNG, 24),
    "macro-f1": bench.classes(4, 0, (0.9, 0.7), RNG, 24),
    "macro-precision": (np.column_stack([np.arange(24) % 4, [0] * 24]), np.arange(24) % 4),
    "accuracy": (np.column_stack([[1] * 24, np.arange(24) > 1]), np.ones(24, dtype=int)),
    "auc": bench.scores(0.3, (3, 2), RNG, 24),
    "average-precision": bench.scores(0.3, (3, 2), RNG, 24),
    "r2": bench.numbers((1, 2), RNG, 24),
    "wer": bench.word_errors((0.01, 0.2), RNG, 24),
    "share": (np.column_stack([[3] * 24, np.arange(24) % 4]), np.full(24, 3)),
}


def draws_of(result):
    return result.idata["posterior"]["risk"].to_numpy().reshape(-1, len(result.table.names))


@pytest.mark.parametrize("method", ["direct", pytest.param("mcmc", marks=pytest.mark.slow)])
def test_ten_in_ten_has_a_beta_law_with_width(method):
    result = ab.compare_metric(SAID, TRUTH, "recall", **DIRECT | {"method": method, "draws": 2000})
    for level in (0.025, 0.5, 0.9):
        below = (draws_of(result) < stats.beta([11, 9], [1, 3]).ppf(level)).mean(axis=0)
        error = np.sqrt(level * (1 - level) / result._run.effective_draws)
        assert np.abs(below - level).max() < SIGMAS * error
    assert result.prob_best.max() < 0.95
    assert not result.warnings
    assert result.check().passed
    assert result.model()["prior_mass"].get_value().sum() == 4


def test_a_perfect_auc_from_four_positives_has_width_and_no_sure_winner():
    scores = {"a": np.arange(40.0), "b": np.r_[np.arange(34.0), 37.5, 36.5, 36, 37, 38, 39]}
    run = partial(ab.compare_metric, scores, np.arange(40) >= 36, "auc", **DIRECT)
    assert run().summary().loc["a", "lower"] < 0.9
    assert run().prob_best.max() < 0.9
    with pytest.warns(ab.DataWarning):
        assert run(prior_strength=0).summary().loc["a", "lower"] == pytest.approx(1)


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize("options", [{}, {"blocks": 2, "strata": np.arange(24) // 14}])
def test_a_small_table_passes_its_check_and_is_repeated_by_its_settings(name, options):
    result = ab.compare_metric(*SMALL[name], name, **DIRECT, **options)
    assert result.check().passed
    assert (result.summary()["sd"] > 0.001).all()
    again = ab.compare_metric(result.table, None, **result.settings)
    assert np.array_equal(draws_of(again), draws_of(result))


@pytest.mark.parametrize("name", ["f1", "macro-f1", "auc", "r2", "wer"])
def test_the_prior_favours_no_column(name):
    values, truth = SMALL[name]
    frame = pd.DataFrame(values, columns=["a", "b"]).assign(copy=values[:, 0])
    one, other = (ab.compare_metric(x, truth, name, **DIRECT) for x in (frame, frame.iloc[:, ::-1]))
    assert np.array_equal(draws_of(one), draws_of(other)[:, ::-1])
    pair = one.pair("a", "copy")
    assert abs(pair.first - pair.second) < SIGMAS / np.sqrt(2000)


def test_silence_earns_no_precision():
    result = ab.compare_metric(*SMALL["macro-precision"], "macro-precision", **DIRECT)
    assert result.summary().loc["f2", "upper"] < 1 / 4


def test_a_function_of_labels_gets_the_prior_of_the_built_in_metric():
    def recall(truth, said, sample_weight):
        return np.average(said[truth == "yes"] == "yes", weights=sample_weight[truth == "yes"])

    said, truth = pd.DataFrame(SAID).map(["no", "yes"].__getitem__), np.where(TRUTH, "yes", "no")
    own = ab.compare_metric(said, truth, recall, higher_is_better=True, **DIRECT)
    assert stats.kstest(draws_of(own)[:, 0], stats.beta(11, 1).cdf).pvalue > 1e-4


def test_a_small_part_of_a_large_table_is_discounted_as_it_would_be_alone():
    values, truth = bench.numbers((1, 2), np.random.default_rng(0), 200)
    part = ab.compare_metric(values, truth, "rmse", **DIRECT).by(np.arange(200).clip(5, 6))["5"]
    alone = ab.compare_metric(values[:6], truth[:6], "rmse", **DIRECT)
    assert part.settings["ess_ratio"] == alone.settings["ess_ratio"] == 6 / (6 + 4)


@pytest.mark.slow
@pytest.mark.parametrize("world", [x for x in bench.WORLDS if x[:2] in [("auc", 40), ("rmse", 3)]])
def test_the_statements_hold(world):
    metric, rows, _, *rest = world
    own, gap, false_winners, _ = bench.measured(metric, rows, *rest, runs=100)
    assert max(1 - own, 1 - gap, false_winners) < 0.1 + 2 * np.sqrt(0.1 * 0.9 / 100)
