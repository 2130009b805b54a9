"""Strata within strata, a vector for each example, and the cheapest that is good enough."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

import ab_pymc as ab
from ab_pymc.agnostic import reported
from ab_pymc.agnostic.metrics import Metric
from ab_pymc.agnostic.problem import Problem
from tests.tables import SIGMAS, TUTORIAL, direct, zero_one

DIRECT = {"method": "direct", "draws": 300, "random_seed": 0, "progressbar": False}
FLAGS = "--method", "direct", "--draws", 300, "--seed", 0
LEVELS = ["category", "task"]
BOARD = pd.DataFrame(zero_one(240, 2), columns=["a", "b"]).assign(
    category=np.repeat(["code", "law"], [180, 60]), task=np.repeat(list("xyzx"), [100, 50, 30, 60])
)
CATEGORIES = BOARD.groupby(LEVELS).mean().groupby("category").mean()

TRUTH = np.random.default_rng(0).choice(["cat", "dog", "eel"], 150, p=[0.5, 0.3, 0.2])
CLASSES = np.unique(TRUTH)
CHANCES = {
    name: special.softmax(
        skill * (TRUTH[:, None] == CLASSES) + np.random.default_rng(seed).normal(size=(150, 3)), 1
    )
    for seed, (name, skill) in enumerate({"a": 1.0, "b": 1.3}.items(), 1)
}


def observed(result):
    return result.summary()["observed"].sort_index().to_numpy()


@pytest.mark.parametrize(
    ("losses", "strata"),
    [
        (BOARD, LEVELS),
        (BOARD[["a", "b"]], BOARD[LEVELS]),
        (BOARD[["a", "b"]].to_numpy(), [BOARD["category"], BOARD["task"]]),
        (BOARD[["a", "b"]].to_numpy(), BOARD[LEVELS].to_numpy()),
    ],
)
def test_nested_strata_give_the_mean_of_the_means(losses, strata):
    result = ab.compare(losses, False, strata=strata, strata_weights="equal", **DIRECT)
    assert observed(result) == pytest.approx(CATEGORIES.mean().to_numpy(), abs=1e-15)


def test_nested_weights_survive_saving_and_parts(tmp_path):
    given = {"strata": LEVELS, "strata_weights": {"code": 3, "law": 1}, "counts": [2] * 240}
    ab.compare(BOARD, False, **given, **DIRECT).save(tmp_path / "result.nc")
    result = ab.load(tmp_path / "result.nc")
    assert observed(result) == pytest.approx([0.75, 0.25] @ CATEGORIES.to_numpy())
    assert result.check().passed
    parts = result.by([result.table.nesting[label][0] for label in result.table.strata])
    assert observed(parts["code"]) == pytest.approx(CATEGORIES.loc["code"].to_numpy())


def test_the_check_sees_levels_that_were_flattened(monkeypatch):
    monkeypatch.setattr(Problem, "stratum_paths", property(lambda x: pd.DataFrame(x.stratum_names)))
    assert (
        not ab.compare(BOARD, False, strata=LEVELS, strata_weights="equal", **DIRECT).check().passed
    )


def test_the_command_nests_the_strata_of_a_long_file_whose_ids_start_again(run, tmp_path):
    long = BOARD.assign(id=BOARD.groupby(LEVELS).cumcount())
    long = long.melt(["id", *LEVELS], var_name="model", value_name="loss")
    long.to_csv(path := tmp_path / "long.csv", index=False)
    flags = "--strata", "category", "--strata", "task", "--strata-weights", "equal", "--json"
    printed = json.loads(run("compare", path, *flags, *FLAGS).stdout)
    assert printed["summary"]["a"]["observed"] == pytest.approx(CATEGORIES["a"].mean())


def test_macro_auc_is_scikit_learns_under_any_weights():
    table = ab.compare_metric(CHANCES, TRUTH, "macro-auc", **DIRECT).table
    weights = np.random.default_rng(0).exponential(size=150)
    theirs = [
        roc_auc_score(TRUTH, each, multi_class="ovr", sample_weight=weights)
        for each in CHANCES.values()
    ]
    assert Metric.of("macro-auc").observed(table, weights) == pytest.approx(theirs, abs=1e-12)


@pytest.mark.parametrize("options", [{}, {"blocks": 10}, {"strata": [TRUTH, np.arange(150) % 2]}])
def test_macro_auc_passes_the_check_after_it_is_saved(options, tmp_path):
    result = ab.compare_metric(CHANCES, TRUTH, "macro-auc", **options, **DIRECT)
    result.save(tmp_path / "result.nc")
    again = ab.load(tmp_path / "result.nc")
    assert again.check().passed
    assert ab.compare_metric(again.table, None, **again.settings).prob_best.equals(result.prob_best)


def test_classes_are_matched_by_name_in_frames_and_in_a_file(run, tmp_path):
    right = observed(ab.compare_metric(CHANCES, TRUTH, "macro-auc", **DIRECT))
    frames = {name: pd.DataFrame(x, columns=CLASSES).iloc[:, ::-1] for name, x in CHANCES.items()}
    assert observed(ab.compare_metric(frames, TRUTH, "macro-auc", **DIRECT)) == pytest.approx(right)
    wide = pd.concat([frame.add_prefix(f"{name}_") for name, frame in frames.items()], axis=1)
    wide.assign(label=TRUTH).to_csv(path := tmp_path / "wide.csv", index=False)
    outcome = run("compare", path, "--truth", "label", "--measure", "macro-auc", "--json", *FLAGS)
    assert json.loads(outcome.stdout)["summary"]["b"]["observed"] == pytest.approx(right[1])
    with pytest.warns(ab.DataWarning, match="must be in the order 'cat'"):
        ab.compare_metric(
            {n: x.to_numpy() for n, x in frames.items()}, TRUTH, "macro-auc", **DIRECT
        )


def test_a_function_of_vectors_agrees_with_the_built_in_ratio():
    rng = np.random.default_rng(0)
    words = rng.integers(5, 30, 60)
    errors = {name: rng.binomial(words, 0.2) for name in "ab"}
    vectors = {name: np.column_stack([own, words]) for name, own in errors.items()}

    def rate(_, counts, sample_weight):
        return np.divide(*(sample_weight @ counts))

    options = DIRECT | {"prior_strength": 0}
    result = ab.compare_metric(vectors, None, rate, higher_is_better=False, **options)
    built_in = ab.compare_metric(errors, words, "wer", **options)
    assert observed(result) == pytest.approx(observed(built_in))
    assert abs(result.prob_best - built_in.prob_best).max() < SIGMAS * 2**0.5 * result.mcse.max()
    assert result.check().passed


@pytest.mark.parametrize(
    ("predictions", "metric", "message"),
    [
        (CHANCES, "auc", "Vectors are for 'macro-auc'"),
        ({name: x[:, :2] for name, x in CHANCES.items()}, "macro-auc", r"which is \(150, 3\)"),
        ({name: x[:, 0] for name, x in CHANCES.items()}, "macro-auc", "named like 'svm_cat'"),
    ],
)
def test_vectors_of_the_wrong_kind_are_refused(predictions, metric, message):
    with pytest.raises(ab.InputError, match=message):
        ab.compare_metric(predictions, TRUTH, metric, **DIRECT)


def test_the_cheaper_of_two_wins_unless_it_is_worse_by_the_margin():
    chances = direct(TUTORIAL).cheapest({"f1": 9, "f2": 3, "another": 1}, margin=0.1)
    assert chances.to_dict() == pytest.approx({"f1": 0.503109, "f2": 0.496891}, abs=1e-6)


def test_the_cheapest_of_many(monkeypatch):
    result = direct(zero_one(100, 3), draws=300)
    costs = {"f1": 5, "f2": 1, "f3": 1}
    assert np.allclose(result.cheapest(costs), result.prob_best)
    assert result.cheapest(costs, 0.49).tolist() == pytest.approx([0, 0.5, 0.5])
    assert result.cheapest(costs | {"f3": 0}, 0.02)["f3"] == pytest.approx(
        result.prob_within(0.02)["f3"]
    )
    for wrong, message in [
        ({"f1": 1}, "no cost for 'f2'"),
        (costs | {"f1": np.nan}, "cost of 'f1'"),
    ]:
        with pytest.raises(ab.InputError, match=message):
            result.cheapest(wrong)
    right = reported.prob_cheapest
    monkeypatch.setattr(reported, "prob_cheapest", lambda run, paid, x: right(run, -paid, x))
    assert not result.check().passed


def test_the_command_takes_costs_as_a_list_or_a_file(run, tmp_path):
    result = direct(zero_one(100, 3), draws=300)
    result.save(saved := tmp_path / "result.nc")
    (prices := tmp_path / "prices.csv").write_text("model,usd\nf3,1\nf1,9\nf2,3\n")
    right = result.cheapest({"f1": 9, "f2": 3, "f3": 1}, 0.02)
    for costs in prices, "f1=9,f2=3,f3=1":
        flags = "show", saved, "--costs", costs, "--margin", 0.02, "--no-check"
        assert json.loads(run(*flags, "--json").stdout)["cheapest"] == right.to_dict()
    assert f"{right.idxmax()}, at a cost of" in run(*flags, "--export", tmp_path / "t.csv").stdout
    assert np.allclose(
        pd.read_csv(tmp_path / "t.csv", index_col=0)["prob_cheapest"].sort_index(), right
    )


def costs_read(run, tmp_path, text):
    table = pd.DataFrame(np.asarray(zero_one(100, 3)), columns=["big", "mid", "1000"])
    direct(table, draws=300).save(saved := tmp_path / "result.nc")
    (prices := tmp_path / "prices").write_text(text)
    return run("show", saved, "--costs", prices, "--margin", 0.02, "--no-check", "--json")


@pytest.mark.parametrize(
    "text",
    [
        "big,9\nmid,2.5\n1000,1\n",
        "usd,model\n9,big\n2.5,mid\n1,1000\n7,another\n",
        "model;maker;usd 2026;\nbig;ours;9;\nmid;theirs;2,5;\n1000;ours;1;\n",
        '{"big": 9, "mid": 2.5, "1000": 1}',
    ],
)
def test_costs_are_found_by_the_names_beside_them(run, tmp_path, text):
    costs = json.loads(costs_read(run, tmp_path, text).stdout)["costs"]
    assert costs == {"big": 9, "mid": 2.5, "1000": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("model,usd,size\nbig,$9,70\nmid,$2,8\n1000,$1,1\n", "2 columns have figures"),
        ("model,usd\nBig,9\nMid,2\n", "No column holds the predictors' names"),
        ("model,usd\nbig,9\nmid,2\nmid,3\n1000,1\n", "several costs for 'mid'"),
    ],
)
def test_unclear_costs_are_refused(run, tmp_path, text, cause):
    outcome = costs_read(run, tmp_path, text)
    assert outcome.exit_code == 2
    assert cause in " ".join(outcome.stderr.split())
