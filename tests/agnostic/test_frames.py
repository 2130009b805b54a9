from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

from ab_pymc import DataWarning, InputError, Table
from ab_pymc.tables.frames import as_table

RNG = np.random.default_rng(0)
COLUMNS = {"a": [0, 1, 1, 0, 1, 0] * 2, "b": [1, 1, 0, 0, 0, 0] * 2}
VALUES = np.column_stack(list(COLUMNS.values())).tolist()


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        pl.DataFrame,
        pl.LazyFrame,
        pa.table,
        lambda columns: pd.DataFrame(columns).astype("boolean"),
        lambda columns: pd.DataFrame(columns).astype("category"),
        lambda columns: pd.DataFrame(columns).astype(object),
        lambda columns: pd.DataFrame(columns).to_records(index=False),
        lambda columns: pd.DataFrame(columns).to_dict("records"),
        lambda columns: pd.DataFrame(columns).to_dict(),
        lambda columns: pd.DataFrame(columns, index=np.linspace(0, 1, 12)).rename_axis("x"),
        lambda columns: pd.DataFrame(columns, index=[0, 1] * 6),
        lambda columns: pd.DataFrame(columns).reset_index().melt("index"),
    ],
)
def test_containers_agree(make):
    table = as_table(make(COLUMNS))
    assert (table.names, table.values.tolist()) == (("a", "b"), VALUES)


def test_arrays_and_tables_are_taken_whole():
    table = as_table(np.column_stack([np.arange(12), VALUES]))
    assert (table.names, table.notes) == (("f1", "f2", "f3"), ())
    assert as_table(table) is table


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("example_id", range(12)),
        ("seg_id", [5, 900, 17, 3, 44, 8, 71, 2, 60, 13, 1, 99]),
        ("docID", range(12)),
        ("Unnamed: 0", range(12)),
        ("question", range(1, 13)),
        ("whatever", range(100, 112)),
        ("whatever", RNG.permutation(12)),
        ("whatever", range(0, 36, 3)),
        ("whatever", [f"e{at}" for at in range(12)]),
        ("when", pd.date_range("2020", periods=12)),
    ],
)
@pytest.mark.parametrize("first", [True, False])
def test_an_id_is_never_a_predictor(name, ids, first):
    table = as_table({name: ids} | COLUMNS if first else COLUMNS | {name: ids})
    assert table.names == ("a", "b")
    assert repr(name) in table.notes[0]


def test_scattered_large_numbers_are_neither_kept_nor_dropped_by_guess():
    with pytest.raises(InputError, match=r"(?s)ignore=\['mrn'\].*read_table"):
        as_table({"mrn": RNG.choice(10**6, 12, replace=False)} | COLUMNS)


@pytest.mark.parametrize(
    "columns",
    [
        {"a": [1, 2, 3, 4, 5], "b": [2, 2, 3, 5, 5]},
        {"a": range(20), "b": range(1, 21), "c": range(2, 22)},
        {"a": RNG.permutation(20), "b": RNG.permutation(20), "c": RNG.normal(10, 5, 20)},
        {"greedy": [1, 2, 3], "sample": [2, 3, 1]},
        {"id3": [0, 1, 1], "llama_index": [0, 0, 1]},
        {"model": [0, 1, 1], "baseline": [1, 1, 0]},
        {"mean": [0.9, 0.1, 0.4], "ridge": [0.2, 0.1, 0.3], "lasso": [0.1, 0.3, 0.3]},
        {"x": [1, 0, 0, 0, 0, 1], "y": [0, 1, 0, 0, 0, 1]},
        {"f1": [0.5] * 8, "f2": [0.25] * 8},
    ],
)
def test_legitimate_tables_stay_whole(columns):
    table = as_table(columns)
    assert (table.names, table.notes, table.direction()) == (tuple(columns), (), False)
    assert table.values.tolist() == pd.DataFrame(columns).to_numpy().tolist()


@pytest.mark.parametrize("statistic", ["mean", "sum"])
def test_a_closing_summary_is_left_out(statistic):
    frame = pd.DataFrame(COLUMNS, dtype=float).iloc[:11].copy()
    frame.loc[statistic] = frame.agg(statistic)
    assert as_table(frame).values.tolist() == VALUES[:11]
    assert as_table(frame.reset_index(drop=True)).values.tolist() == VALUES[:11]


def test_an_example_called_max_stays_and_a_subtotal_is_questioned():
    assert len(as_table({"id": ["abs", "len", "max"], "a": [0, 1, 0], "b": [1, 1, 0]}).ids) == 3
    with pytest.raises(InputError, match="Is row 2, 'Total', a summary"):
        as_table({"id": ["x", "Total", "y"], "a": [0, 0, 1], "b": [1, 1, 0]})


def test_weights_are_not_ignored_silently():
    with pytest.raises(InputError, match="counts='count'"):
        as_table(COLUMNS | {"count": [3] * 12})


def test_a_few_rising_numbers_like_the_results_are_a_question():
    with pytest.raises(InputError, match="Does column 'a' count the rows"):
        as_table({"a": [1, 2, 3, 4, 5], "b": [2, 2, 3, 5, 5], "c": [0, 4, 1, 1, 3]})


def test_series_are_aligned_by_index():
    first, second = pd.Series([0, 1, 2], list("xyz")), pd.Series([5, 3, 4], list("zxy"))
    groups = pd.Series(["v", "u", "u"], list("zyx"))
    table = as_table({"a": first, "b": second}, groups)
    assert table.values.tolist() == [[0, 3], [1, 4], [2, 5]]
    assert table.groups.tolist() == ["u", "u", "v"]
    assert as_table(as_table({"a": first, "b": second}), groups).groups.tolist() == ["u", "u", "v"]
    with pytest.raises(InputError, match="index of groups"):
        as_table({"a": first, "b": second}, groups.reset_index(drop=True))


def test_groups_by_name_or_by_label():
    frame = pd.DataFrame(COLUMNS | {"site": [1, 2, 3] * 4})
    for table in [
        as_table(frame, "site"),
        as_table(frame, frame["site"]),
        as_table(pl.DataFrame(frame.to_dict("list")), "site"),
        as_table(COLUMNS, [1, 2, 3] * 4),
        as_table(Table(VALUES, ["a", "b"], groups=range(12)), [1, 2, 3] * 4),
    ]:
        assert (table.names, table.groups.tolist()) == (("a", "b"), [1, 2, 3] * 4)


@pytest.mark.parametrize(
    ("losses", "groups", "message"),
    [
        ({}, None, "empty"),
        (pd.DataFrame({"a": [], "b": []}), None, "empty"),
        ({"a": [0, 1]}, None, "only one predictor"),
        ({"id": [1, 2], "a": [0, 1]}, None, "only one predictor"),
        ({"a": 0.2, "b": 0.3}, None, "already averaged"),
        ({"a": [0.2], "b": [0.3]}, None, "already averaged"),
        ({"a": [0, 1], "b": [0]}, None, "differ in length"),
        ({1: [0, 1], "1": [0, 1]}, None, "Duplicate"),
        (pd.DataFrame([[0, 1], [1, 1]], columns=["a", "a"]), None, "Duplicate"),
        ({"a": [0, None], "b": [0, 1]}, None, "Row 2, column 'a' is missing"),
        (pl.DataFrame({"a": [0, None], "b": [0, 1]}), None, "Row 2, column 'a' is missing"),
        (pd.DataFrame({"a": [0, None], "b": [0, 1]}, dtype="Int64"), None, "Row 2, column 'a'"),
        ({"a": [0, 1], "b": [0, np.inf]}, None, "Row 2, column 'b' is infinite"),
        ({"a": [0, 1], "b": ["x", 1]}, None, "Row 1, column 'b' holds 'x'"),
        ({"a": pd.Series([0, 1]), "b": pd.Series([0, 1], [1, 2])}, None, "missing from"),
        ({"a": pd.Series([0, 1]), "b": pd.Series([0, 1], [1, 1])}, None, "cannot be paired"),
        ("losses.csv", None, "read_table"),
        (VALUES, "site", "names a column"),
        (COLUMNS, "site", "no column 'site'"),
        (COLUMNS, [1, 2], "one label for each of 12"),
        (COLUMNS, [None] + [1] * 11, "Row 1 has no group"),
    ],
)
def test_refusals(losses, groups, message):
    with pytest.raises(InputError, match=message):
        as_table(losses, groups)


def loo(scores, coords=(0, 1, 2), k=0.1, **more):
    pointwise = xr.DataArray(list(scores), {"obs": list(coords)})
    fields = {"elpd_i": pointwise, "pareto_k": np.full(len(coords), k), "good_k": 0.7}
    return SimpleNamespace(**fields | {"n_data_points": len(coords), "scale": "log"} | more)


def test_log_scores_are_matched_by_coordinate_and_put_on_one_scale():
    table = as_table({"a": loo([-1, -2, -3]), "b": loo([12, 8, 10], (2, 0, 1), scale="deviance")})
    assert (table.values.tolist(), table.direction()) == ([[-1, -4], [-2, -5], [-3, -6]], True)


def test_bad_pareto_k_is_reported():
    with pytest.warns(DataWarning, match="3 observations of 'b'"):
        as_table({"a": loo([-1, -2, -3]), "b": loo([-1, -2, -3], k=0.9)})


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (loo([-1, -2], (0, 1)), "different observations"),
        (loo([-1, -2, -3], (0, 1, 5)), "different observations"),
        (loo([-1, -2, -3], elpd_i=None), "pointwise=True"),
        (loo([-1, -2, -3], subsample_size=2), "subsample"),
        ([-1, -2, -3], "pointwise=True"),
    ],
)
def test_unusable_log_scores(other, message):
    with pytest.raises(InputError, match=message):
        as_table({"a": loo([-1, -2, -3]), "b": other})


def test_arviz_results_sum_to_their_own_elpd():
    from arviz_base import from_dict
    from arviz_stats import loo as psis_loo

    rng = np.random.default_rng(1)
    y = rng.normal(size=(5, 4))
    results = {}
    for name, sd in {"narrow": 1.0, "wide": 2.0}.items():
        mu = rng.normal(y.mean(), sd / np.sqrt(y.size), size=(2, 500))
        pointwise = -0.5 * ((y - mu[..., None, None]) / sd) ** 2 - np.log(sd)
        idata = from_dict({"posterior": {"mu": mu}, "log_likelihood": {"y": pointwise}})
        results[name] = psis_loo(idata, pointwise=True)
    table = as_table(results)
    assert table.values.shape == (20, 2)
    np.testing.assert_allclose(table.values.sum(axis=0), [r.elpd for r in results.values()])


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "shape"), [("tool_use", (20, 9)), ("wmt20_ende", (1418, 10))])
def test_real_numeric_ids(real_data, name, shape):
    assert as_table(pd.read_csv(real_data / "tables" / f"{name}.csv")).values.shape == shape


def test_a_column_of_lists_is_no_predictor():
    assert as_table(pd.DataFrame(COLUMNS | {"choices": [[1, 2]] * 12})).names == ("a", "b")
