"""The user's own tables, random ones, and shrinking."""

import numpy as np
import pandas as pd
import pytest

import ab_pymc as ab
from tests.tables import words
from tests.validation.implementations import RUBIN, dirichlet_risks, rubin_risks, shared

MINE = np.random.default_rng(0).gamma(2, size=(37, 3))


def forgets_a_row_of_37(losses, draws, seed):
    return shared(rubin_risks(losses[:-1] if len(losses) == 37 else losses, draws, seed))


@pytest.mark.parametrize(
    "tables",
    [[MINE], MINE, {"mine": MINE}, pd.DataFrame(MINE), [ab.Table(MINE)], MINE.tolist()],
    ids=["list", "array", "dict", "frame", "Table", "rows"],
)
def test_own_tables_in_any_form(tables):
    report = ab.validate(rubin_risks, RUBIN, tables=tables, draws=2000, calls=20)
    report.assert_passed()
    assert report.table[["rows", "predictors"]].to_numpy().tolist() == [[37, 3]]
    assert not ab.validate(forgets_a_row_of_37, RUBIN, tables=tables, draws=5000, calls=20)


def test_a_table_with_a_sure_winner_says_nothing_of_seeds():
    def chances(losses, draws, seed):
        return shared(rubin_risks(losses.astype(float), draws, seed))

    report = ab.validate(chances, RUBIN, tables=[[[0, 1], [0, 2]]], draws=500, strict=True)
    report.assert_passed()
    assert "same reply" not in words(report)


def test_a_lead_too_small_for_single_precision_is_no_false_alarm():
    losses = np.random.default_rng(0).gamma(2, size=(300, 1)).repeat(3, axis=1)
    losses[7, 1:] += [1e-3, 2e-3]
    ab.validate(rubin_risks, RUBIN, tables=[losses], draws=5000).assert_passed()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tables": []}, "empty"),
        ({"tables": [[[0, 1], [np.nan, 1]]]}, "'your table 1': Row 2"),
        ({"tables": [MINE], "target": "dirichlet"}, "zero-one"),
        ({"tables": [(MINE, {"groups": np.arange(37) % 5})]}, "does not take groups"),
        ({"tables": [(MINE, {"rho": 1})]}, "'rho'"),
        ({"tables": [MINE], "max_predictors": 2}, "more than 2 predictors"),
        ({"tables": [MINE], "target": "vote"}, "takes no table"),
        ({"search": -1}, "search"),
        ({"min_rows": 50, "max_rows": 10}, "min_rows"),
        ({"prior_per_cell": 1}, "no cells"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ab.InputError, match=message):
        ab.validate(rubin_risks, **{"target": RUBIN} | options)


def test_a_search_finds_shrinks_and_prints_a_test_that_fails():
    def fn(losses, draws, seed):  # the built-in cases have no 6 predictors
        losses = losses[:, [0, 1, 2, 3, 4, 4]] if losses.shape[1] == 6 else losses
        return shared(rubin_risks(losses, draws, seed))

    options = {"max_rows": 30, "max_predictors": 8, "draws": 4000, "calls": 20}
    ab.validate(fn, RUBIN, **options).assert_passed()
    report = ab.validate(fn, RUBIN, search=40, **options)
    assert report.smallest_failure["case"] == "shrunk"
    assert report.smallest_failure["losses"].shape[1] == 6
    assert len(report.smallest_failure["losses"]) <= 4
    assert report.test_to_paste in repr(report)
    for implementation in (fn, rubin_risks):
        scope = {"np": np, "ab": ab, "fn": implementation}
        exec(report.test_to_paste, scope)
        if implementation is fn:
            with pytest.raises(AssertionError, match="FAILED"):
                scope["test_smallest_failure"]()
    scope["test_smallest_failure"]()


def test_a_failure_that_needs_its_rows_shrinks_to_the_threshold():
    def fn(losses, draws, seed):
        return shared(rubin_risks(losses[: 100 if len(losses) > 100 else None], draws, seed))

    report = ab.validate(fn, RUBIN, max_rows=300, max_predictors=5, draws=4000, calls=10)
    assert report.smallest_failure["losses"].shape == (101, 2)
    assert "np.repeat" in report.test_to_paste
    assert "there are more than 100 rows" in report.pattern


def test_a_table_of_one_s_own_is_shrunk_too():
    def fn(losses, draws, seed):
        return shared(rubin_risks(losses * (-1 if len(losses) > 20 else 1), draws, seed))

    report = ab.validate(fn, RUBIN, tables=[MINE], draws=2000, calls=10)
    assert report.smallest_failure["losses"].shape == (21, 2)
    assert report.pattern == "It fails once there are more than 20 rows."


@pytest.mark.slow
@pytest.mark.parametrize(("target", "fn"), [(RUBIN, rubin_risks), ("dirichlet", dirichlet_risks)])
def test_a_search_raises_no_false_alarm(target, fn):
    report = ab.validate(fn, target, search=60, tables=[[[0, 1], [1, 1]]], draws=5000)
    report.assert_passed()
    assert (report.table["group"] == "search").sum() == 60
