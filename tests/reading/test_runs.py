"""Training runs: every layout gives the same examples by predictors by runs."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ab_pymc as ab
from ab_pymc.io.reader import Options, read
from ab_pymc.tables.frames import as_table
from ab_pymc.tables.runs import LEVEL, p_value

ROWS, SEEDS = 30, 3
IDS = [f"q{row}" for row in range(ROWS)]
# The runs' means are far apart.
GRID = np.random.default_rng(0).uniform(size=(ROWS, 2, SEEDS)) + np.arange(SEEDS)


def wide(grid=GRID):
    frames = [
        pd.DataFrame({"id": IDS, "seed": seed, "a": grid[:, 0, seed], "b": grid[:, 1, seed]})
        for seed in range(SEEDS)
    ]
    return pd.concat(frames)


def long(grid=GRID):
    return wide(grid).melt(["id", "seed"], var_name="model", value_name="loss")


def assert_runs(table, grid=GRID):
    rows = slice(None) if table.ids is None else pd.Index(table.ids).get_indexer(IDS)
    columns = np.argsort(table.names)
    found = table.runs[rows][:, columns]
    np.testing.assert_allclose(np.sort(found, axis=2), np.sort(grid, axis=2))
    # Each run stays whole.
    np.testing.assert_allclose(np.sort(found.mean(axis=0)), np.sort(grid.mean(axis=0)))
    np.testing.assert_allclose(table.values, np.nanmean(table.runs, axis=2))
    assert table.groups is None


@pytest.mark.parametrize("layout", [wide, long])
@pytest.mark.parametrize("options", [{"runs": "seed"}, {"repeats": "mean"}])
def test_rows_are_matched_by_id_and_seed_in_any_order(layout, options):
    frame = layout().sample(frac=1, random_state=0).reset_index(drop=True)
    assert_runs(ab.read_table(frame, **options))


@pytest.mark.parametrize("layout", [wide, long])
def test_repeats_without_a_label_count_by_order(layout):
    table = ab.read_table(layout().drop(columns="seed"), repeats="mean")
    assert_runs(table)
    assert any("beyond chance" in note for note in table.notes)


def test_seeds_in_a_wide_table_are_runs_if_they_differ_and_otherwise_groups():
    assert_runs(ab.read_table(wide()))
    alike = GRID - GRID.mean(axis=0) + 1
    table = ab.read_table(wide(alike))
    assert (table.runs, len(table.values), len(set(table.groups))) == (None, ROWS * SEEDS, ROWS)
    assert ab.read_table(wide(alike), repeats="mean").runs is None


def test_row_numbers_pair_runs_that_were_shuffled():
    table = as_table(wide().drop(columns="id").sample(frac=1, random_state=0), runs="seed")
    assert_runs(table._part(np.argsort(table.ids), ids=None))


def test_labels_in_memory():
    frame = wide()
    assert_runs(as_table(frame, runs="seed"))
    assert_runs(as_table(frame.rename(columns={"id": "k", "seed": "fit"}), runs="fit"))
    assert_runs(as_table(frame, runs=frame["seed"]))
    assert_runs(as_table(ab.read_table(frame, ignore="seed"), runs=frame["seed"].to_numpy()))
    for unnamed in (frame[["a", "b"]].reset_index(drop=True), frame[["a", "b"]].to_numpy()):
        table = as_table(unnamed, runs=frame["seed"].to_numpy())
        assert_runs(table)
        assert any("by their order" in note for note in table.notes)


def test_seeds_may_differ_and_a_baseline_has_one_run():
    frame = long()
    frame["seed"] += 10 * (frame["model"] == "b")
    fixed = pd.DataFrame({"id": IDS, "model": "c", "loss": GRID[:, 0, 0]})
    grid = np.concatenate([GRID, GRID[:, :1] * [1, np.nan, np.nan]], axis=1)
    assert_runs(ab.read_table(pd.concat([frame, fixed]), runs="seed"), grid)


@pytest.mark.parametrize("options", [{"runs": "seed"}, {"repeats": "mean"}])
@pytest.mark.parametrize("split", ["model", "named model", "long"])
def test_a_file_a_model(tmp_path, split, options):
    for name, own in long().groupby("model"):
        own = own if split == "long" else own.drop(columns="model")
        own = own.rename(columns={"loss": name}) if split == "named model" else own
        own.to_csv(tmp_path / f"{name}.csv", index=False)
    assert_runs(ab.read_table(tmp_path, **options))


@pytest.mark.parametrize("layout", [wide, long])
def test_a_file_a_run(tmp_path, layout):
    for seed, own in layout().groupby("seed"):
        own.to_csv(tmp_path / f"{seed}.csv", index=False)
    assert_runs(ab.read_table(tmp_path, runs="seed"))


def test_each_run_of_predictions_is_scored_before_the_mean():
    frame = wide().assign(truth=1.0)
    table = ab.read_table(frame, runs="seed", truth="truth", loss="squared")
    assert_runs(table, (GRID - 1) ** 2)
    options = Options.of({"runs": "seed", "truth": "truth", "task": None, "log_filter": None})
    with pytest.raises(ab.InputError, match="no mean over examples"):
        read(frame, options, unscored=True)


def test_an_example_that_one_run_lacks_is_missing():
    frame = long().iloc[1:]
    with pytest.raises(ab.InputError, match="any of its runs lacks it"):
        ab.read_table(frame, runs="seed")
    table = ab.read_table(frame, runs="seed", missing="drop-examples")
    np.testing.assert_allclose(table.runs, GRID[1:])


def test_repeats_that_differ_in_number_keep_their_mean():
    frame = long().iloc[:-5]
    table = ab.read_table(frame, repeats="mean")
    means = frame.pivot_table("loss", "id", "model").loc[IDS]
    np.testing.assert_allclose([table.values, table.runs.mean(axis=2)], [means, means])


def test_runs_that_cannot_be_paired_are_refused():
    frame = wide()
    with pytest.raises(ab.InputError, match="differ in length, with 29, 30 and 30 rows"):
        as_table(frame[["a", "b"]].to_numpy()[1:], runs=frame["seed"].to_numpy()[1:])
    with pytest.raises(ab.InputError, match="Row 4 has no label of its run"):
        as_table(frame.assign(seed=frame["seed"].mask(frame["id"] == "q3")), runs="seed")
    with pytest.raises(ab.InputError, match="No two runs have an example in common"):
        as_table(frame.assign(id=[f"q{row}" for row in range(len(frame))]), runs="seed")
    with pytest.raises(ab.InputError, match=r"(?s)repeats='mean'.*runs='seed'"):
        ab.read_table(long())


@pytest.mark.parametrize("layout", [wide, long])
def test_repeats_within_a_run_are_averaged_on_request(layout):
    frame = pd.concat([layout(GRID - 0.1), layout(GRID + 0.1)], ignore_index=True)
    with pytest.raises(ab.InputError, match="repeats='mean'"):
        ab.read_table(frame, runs="seed")
    assert_runs(ab.read_table(frame, runs="seed", repeats="mean"))


def test_runs_are_sliced_pickled_and_saved(tmp_path):
    table = as_table(wide(), runs="seed")
    np.testing.assert_array_equal(table._part([3, 1], [1]).runs, GRID[[3, 1]][:, [1]])
    assert_runs(pickle.loads(pickle.dumps(table)))
    ab.compare(table, higher_is_better=False, method="direct", random_seed=0).save(
        tmp_path / "r.nc"
    )
    assert_runs(ab.load(tmp_path / "r.nc").table)
    with pytest.raises(ab.InputError, match="as their mean"):
        ab.Table(table.values + 1, runs=GRID)


def chance(grid):
    rows, runs = np.divmod(np.arange(grid.shape[0] * grid.shape[2]), grid.shape[2])
    return p_value(pd.DataFrame(grid[rows, :, runs]), rows, runs)


def test_on_ranks_the_test_is_friedmans():
    ranks = stats.rankdata(np.random.default_rng(1).normal(size=(20, 1, 4)), axis=2)
    assert chance(ranks) == pytest.approx(stats.friedmanchisquare(*ranks[:, 0].T).pvalue)


def test_samples_from_one_fitted_model_are_taken_for_runs_at_the_stated_level():
    rng, trials = np.random.default_rng(2), 200
    grids = 1.0 * (rng.random((trials, 60, 2, 4)) < rng.beta(1, 1, (trials, 60, 2, 1)))
    grids[rng.random(grids.shape) < 0.1] = np.nan
    rate = np.mean([chance(grid) < LEVEL for grid in grids])
    assert abs(rate - LEVEL) < 3 * np.sqrt(LEVEL * (1 - LEVEL) / trials)
    assert chance(np.repeat(GRID[:, :, :1], 3, axis=2)) == 1
