"""Strata: a Dirichlet for each, mixed by stated weights; and the answer within each part."""

import json
import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import ab_pymc as ab
from ab_pymc.agnostic.models.cells import Cells
from ab_pymc.agnostic.problem import Problem
from tests.tables import SIGMAS, direct, mcmc, real_valued, words, zero_one

SIZES = {"law": 120, "math": 50, "code": 30}
TASKS = np.random.default_rng(0).permutation(np.repeat(list(SIZES), list(SIZES.values())))
WEIGHTS = {"law": 1, "math": 2, "code": 5}


def test_the_moments_are_those_of_three_betas():
    losses = zero_one(200, 2)
    mean = variance = 0
    for task, weight in WEIGHTS.items():
        share, errors = weight / 8, losses[task == TASKS, 0]
        a, b = errors.sum() + 2 * share, (1 - errors).sum() + 2 * share
        mean, variance = (
            mean + share * a / (a + b),
            variance + share**2 * a * b / (a + b) ** 2 / (a + b + 1),
        )
    result = direct(losses, strata=TASKS, strata_weights=WEIGHTS, draws=10)
    assert result.moments()[0]["f1"] == pytest.approx(mean)
    assert result.moments()[1].loc["f1", "f1"] == pytest.approx(variance)
    observed = sum(w / 8 * losses[task == TASKS, 0].mean() for task, w in WEIGHTS.items())
    assert result.summary().loc["f1", "observed"] == pytest.approx(observed)


@pytest.mark.parametrize(
    ("draw", "losses", "options"),
    [
        (direct, zero_one(200, 2), {}),
        (direct, zero_one(200, 70), {"strata_weights": "equal"}),
        (direct, real_valued(200, 3), {"strata_weights": WEIGHTS, "ess_ratio": 0.02}),
        (direct, zero_one(200, 3), {"strata_weights": WEIGHTS | {"law": 0}}),
        (direct, zero_one(200, 3), {"strata_weights": "equal", "model": "bootstrap"}),
        (direct, zero_one(200, 8), {"strata_weights": "equal", "blocks": 3}),
        (mcmc, zero_one(200, 8), {"strata_weights": WEIGHTS}),
        (mcmc, zero_one(200, 3), {"strata_weights": "equal", "blocks": 3}),
    ],
)
@pytest.mark.filterwarnings("ignore:Some strata are too small")
def test_each_route_passes_its_check(draw, losses, options):
    assert draw(losses, strata=TASKS, draws=1000, **options).check().passed


@pytest.mark.parametrize(
    "patch",
    [
        (Cells, "balanced", lambda _, weights: weights),
        (Problem, "shares", property(lambda _: np.full(3, 1 / 3))),
    ],
)
def test_the_check_sees_strata_that_are_mixed_wrongly(monkeypatch, patch):
    monkeypatch.setattr(*patch)
    assert not direct(zero_one(200, 3), strata=TASKS, strata_weights=WEIGHTS).check().passed


@pytest.mark.parametrize("predictors", [2, 8])
@pytest.mark.slow
def test_the_model_gives_the_risks_by_the_documented_recipe(predictors):
    result = direct(zero_one(200, predictors), strata=TASKS, strata_weights=WEIGHTS, draws=500)
    tree = result.to_arviz()
    assert np.array_equal(tree["posterior"]["risk"], result.idata["posterior"]["risk"])
    strata = tree["constant_data"]["cell_stratum"].to_numpy()
    new, seen = (tree[group]["outcome"] for group in ("posterior_predictive", "observed_data"))
    assert (strata[new] == strata[seen]).all()
    tree["posterior"] = tree["posterior"].to_dataset()[["g"]]  # so that no risk is just copied
    with result.model():
        forward = pm.sample_posterior_predictive(
            tree, var_names=["risk"], random_seed=0, progressbar=False
        )
    assert result.check(idata={"risk": forward.posterior_predictive["risk"].to_numpy()}).passed


def test_a_stratum_that_is_spelled_in_two_ways_is_warned_of():
    with pytest.warns(ab.DataWarning, match="count as two strata"):
        direct(zero_one(200, 2), strata=["math", "MATH"] * 100)


def test_equal_weights_can_reverse_a_pair():
    easy, hard = (
        np.tile([[0, 1], [0, 0], [0, 0], [0, 0]], (50, 1)),
        np.tile([[1, 0], [1, 0], [1, 1]], (10, 1)),
    )
    losses, tasks = np.vstack([easy, hard]), ["easy"] * 200 + ["hard"] * 30
    assert direct(losses, strata=tasks).pair("f1", "f2").first > 0.99
    even = direct(losses, strata=tasks, strata_weights="equal")
    assert even.pair("f1", "f2").second > 0.99
    assert "2 strata that count equally" in words(even)


def test_the_order_of_the_rows_changes_nothing_and_the_result_can_be_stored(tmp_path):
    frame = pd.DataFrame(zero_one(200, 3), columns=list("abc")).assign(task=TASKS)
    options = {"strata_weights": WEIGHTS, "draws": 100}
    result = direct(frame, strata="task", **options)
    result.save(tmp_path / "x.nc")
    others = [
        direct(frame.iloc[::-1], strata=frame["task"], **options),
        ab.load(tmp_path / "x.nc"),
        pickle.loads(pickle.dumps(result)),
        ab.compare(result.table, **result.settings),
    ]
    for other in others:
        pd.testing.assert_frame_equal(other.summary(), result.summary())
        assert other.moments()[0].to_numpy() == pytest.approx(result.moments()[0].to_numpy())
    result.export(tmp_path / "x.html", check=False)
    assert "within each stratum" in (tmp_path / "x.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strata": TASKS[:5]}, "strata must hold one label for each of 200"),
        ({"strata": [None, *TASKS[1:]]}, "Row 1 has no label in strata"),
        ({"strata": "task"}, "names a column"),
        ({"strata": None, "strata_weights": "equal"}, "needs strata"),
        ({"strata_weights": "even"}, "not 'even'"),
        ({"strata_weights": [1, 2, 3]}, "or a dict"),
        ({"strata_weights": {"law": 1, "math": 1}}, "no weight for 'code'"),
        ({"strata_weights": WEIGHTS | {"art": 1}}, "'art', which no row has"),
        ({"strata_weights": WEIGHTS | {"law": -1}}, "'law' must be at least 0"),
        ({"strata_weights": WEIGHTS | {"law": np.nan}}, "'law' must be a finite"),
        ({"strata_weights": dict.fromkeys(WEIGHTS, 0)}, "all 0"),
        ({"groups": np.arange(200) // 10, "strata_weights": "equal"}, "rows in several strata"),
        ({"model": "t"}, "takes no strata"),
    ],
)
def test_bad_labels_and_weights_are_refused_by_name(options, message):
    with pytest.raises(ab.InputError, match=message):
        direct(zero_one(200, 2), **{"strata": TASKS} | options)


def test_numbers_name_a_stratum_however_they_are_written():
    options = {"strata": np.arange(200) % 2 * 1.0, "draws": 10}
    given = direct(zero_one(200, 2), strata_weights={0: 1, "1": 3}, **options)
    assert given.settings["strata_weights"] == {"0": 1, "1": 3}


@pytest.mark.parametrize("model", ["dirichlet", "t", "bootstrap", "pooled"])
def test_by_answers_within_each_part_even_one_of_a_single_row(model):
    losses, labels = np.vstack([[0, 1], zero_one(199, 2)]), ["lone", *TASKS[1:]]
    parts = direct(losses, model=model, draws=500).by(labels)
    assert {name: len(part.table.values) for name, part in parts.items()} == pd.Series(
        labels
    ).value_counts().to_dict()
    assert parts["lone"].prob_best["f1"] > 0.5
    assert "1 row" in words(parts["lone"])
    if model == "dirichlet":
        assert parts["lone"].pair("f1", "f2").first == 0.75
        law = direct(losses[np.array(labels) == "law"])
        assert parts["law"].pair("f1", "f2") == law.pair("f1", "f2")


def test_the_command(run, tmp_path):
    frame = pd.DataFrame(zero_one(200, 2), columns=["a", "b"]).assign(subject=TASKS)
    frame["id"] = frame.groupby("subject").cumcount()  # it starts again in each
    long = frame.melt(["id", "subject"], var_name="model", value_name="loss")
    flags = (
        "--strata subject --strata-weights law=1,math=2,code=5 --by subject --method direct --json"
    )
    expected = direct(frame[["a", "b"]], strata=TASKS, strata_weights=WEIGHTS)
    for table in (frame, long):
        table.to_csv(tmp_path / "x.csv", index=False)
        outcome = run(
            "compare", tmp_path / "x.csv", "--lower-is-better", *flags.split(), "--seed", 0
        )
        found = json.loads(outcome.stdout)
        assert (outcome.exit_code, found["warnings"]) == (0, [])
        assert abs(found["prob_best"]["a"] - expected.prob_best["a"]) < SIGMAS * 0.007
        assert {name: part["rows"] for name, part in found["by"].items()} == SIZES
    assert (
        run(
            "compare", tmp_path / "x.csv", "--strata", "subject", "--strata-weights", "law=x"
        ).exit_code
        == 2
    )


def test_the_tasks_of_logs_can_be_strata(tmp_path):
    for model, right in {"a": (8, 0), "b": (6, 3)}.items():
        (tmp_path / model).mkdir()
        for task, size, count in zip(("big", "small"), (12, 4), right, strict=True):
            lines = [
                {
                    "doc_id": i,
                    "doc": {"q": f"{task}{i}", "kind": i % 2},
                    "filtered_resps": [],
                    "acc": int(i < count),
                }
                for i in range(size)
            ]
            path = tmp_path / model / f"samples_{task}_2024-01-01T00-00-00.000000.jsonl"
            path.write_text("\n".join(map(json.dumps, lines)))
    table = ab.read_table(tmp_path, strata="task", by="kind")
    result = direct(table, True, strata_weights="equal")
    assert result.summary()["observed"].to_dict() == pytest.approx({"b": 0.625, "a": 1 / 3})
    assert list(result.by()) == ["0", "1"]
