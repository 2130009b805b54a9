"""From the tables that people hold in memory to a Table."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.tables import limits, loo
from ab_pymc.tables.choices import Choices
from ab_pymc.tables.columns import refuse_duplicates
from ab_pymc.tables.foreign import as_pandas
from ab_pymc.tables.interpretation import NO_IDS, flatten, interpret, refuse_too_few
from ab_pymc.tables.results import Results
from ab_pymc.tables.table import Table
from ab_pymc.wording import listed

_GROUPS = "(groups)"
_HINT = " These are options of read_table(DataFrame, ...)."


def as_table(losses: Any, groups: Any = None) -> Table:
    """The Table that an array, a DataFrame, a dict of columns or of LOO results stands for.

    ``groups`` is a label for each row, or the name of the column that holds them.

    >>> as_table({"id": [7, 8, 9], "a": [0, 1, 1], "b": [1, 1, 0]})
    Table of 3 rows x 2 predictors: a and b
    Examples are named by 'id'.
    """
    if isinstance(losses, Mapping) and any(map(loo.is_result, losses.values())):
        losses = loo.pointwise_table(losses)
    if isinstance(losses, Table):
        return losses if groups is None else _regrouped(losses, groups)
    if isinstance(losses, str) or hasattr(losses, "__fspath__"):
        raise InputError(f"To compare the losses in a file, give read_table({str(losses)!r}).")
    frame = as_frame(losses)
    if frame is None:
        return Table(losses, groups=_unnamed(groups))
    flat, from_index = flatten(frame)
    if groups is not None and not np.isscalar(groups):
        labels = _aligned(groups, frame.index) if _has_index(losses) else groups
        flat, groups = _with_groups(flat, labels), _GROUPS
    try:
        name = None if groups is None else str(groups)
        results = interpret(flat, Choices(groups=name, labels=from_index, hint=_HINT))
        refuse_too_few(results)
        results = results.without_gaps("refuse")
    except InputError as error:
        if "(--" not in str(error):
            raise
        raise InputError(f"{error}{_HINT}") from None
    return table_of(replace(results, notes=tuple(n for n in results.notes if n != NO_IDS)))


def table_of(results: Results) -> Table:
    """Validate and freeze results that have no gaps."""
    numeric = all(kind.kind in "biuf" for kind in results.values.dtypes)
    groups = results.facts.get("group")
    table = Table(
        results.values.to_numpy(dtype=float if numeric else object),
        list(results.values.columns),
        higher_is_better=results.higher_is_better,
        groups=None if groups is None else groups.to_numpy(),
        ids=results.values.index.to_numpy() if results.has_ids else None,
        notes=results.notes,
        metric=results.metric,
    )
    object.__setattr__(table, "_guessed", results.guessed)
    object.__setattr__(table, "_stakes", (*results.stakes, *results.stakes_of_dropping()))
    return table


def as_frame(losses: object) -> pd.DataFrame | None:
    """Anything whose columns have names as a DataFrame, and None for anything else."""
    if isinstance(losses, Mapping):
        return _joined(losses)
    if isinstance(losses, np.ndarray) and losses.dtype.names:
        return _joined({name: losses[name] for name in losses.dtype.names})
    if isinstance(losses, list) and losses and all(isinstance(row, Mapping) for row in losses):
        return pd.DataFrame(losses)
    if isinstance(losses, pd.DataFrame):
        limits.check_shape(*losses.shape)
    return as_pandas(losses)


def _has_index(losses: Any) -> bool:
    if isinstance(losses, Mapping):
        return any(isinstance(column, pd.Series | Mapping) for column in losses.values())
    return isinstance(losses, pd.DataFrame)


def _joined(columns: Mapping[Any, Any]) -> pd.DataFrame:
    """Columns side by side: by their index if they have one, else by position."""
    refuse_duplicates([str(name) for name in columns])
    clean = {str(name): _column(name, column) for name, column in columns.items()}
    limits.check_shape(max(map(len, clean.values()), default=0), len(clean))
    indexes = [column.index for column in clean.values() if isinstance(column, pd.Series)]
    if all(index.equals(indexes[0]) for index in indexes):
        if len({len(column) for column in clean.values()}) > 1:
            lengths = [f"{name!r} has {len(column):,}" for name, column in clean.items()]
            raise InputError(
                f"The columns differ in length: {listed(lengths)}. Give every predictor's loss "
                "on the same examples."
            )
        return pd.DataFrame(clean, copy=False)
    alike = len({index.nlevels for index in indexes}) == 1
    if len(indexes) < len(clean) or not alike or not all(index.is_unique for index in indexes):
        raise InputError(
            "The Series have different indexes, so their rows cannot be paired. Make every column "
            "a Series whose index names each example once."
        )
    return pd.concat(clean, axis=1, sort=False)


def _column(name: Any, column: Any) -> Any:
    if isinstance(column, pd.Series):
        return column
    if isinstance(column, Mapping):
        return pd.Series(dict(column))
    if getattr(column, "indexes", None) and column.ndim == 1:  # a labelled xarray DataArray
        return column.to_series()
    if isinstance(column, np.ma.MaskedArray):
        column = np.ma.filled(column.astype(object), np.nan)
    cells = np.asarray(column, dtype=object if isinstance(column, list | tuple) else None)
    if cells.ndim != 1:
        what = "a single number, like a loss already averaged" if cells.ndim == 0 else cells.shape
        raise InputError(f"Column {name!r} is {what}. Give a list with one loss an example.")
    return cells


def _with_groups(frame: pd.DataFrame, groups: Any) -> pd.DataFrame:
    labels = np.asarray(groups, dtype=object)
    if labels.shape != (len(frame),):
        raise InputError(
            f"groups must hold one label for each of {len(frame):,} rows, not {labels.shape}."
        )
    # groups=frame["site"] must not leave a numeric column "site" among the predictors.
    name = str(getattr(groups, "name", None))
    if list(frame.columns).count(name) == 1 and frame[name].tolist() == labels.tolist():
        frame = frame.drop(columns=name)
    return pd.concat([frame, pd.Series(labels, name=_GROUPS).infer_objects()], axis=1)


def _aligned(groups: Any, index: pd.Index) -> Any:
    if not isinstance(groups, pd.Series) or groups.index.equals(index):
        return groups
    if not (groups.index.is_unique and index.isin(groups.index).all()):
        raise InputError(
            "The index of groups does not name every row of the table once. Give it the table's "
            "index, or give groups.to_numpy() to pair them by position."
        )
    return groups.reindex(index)


def _unnamed(groups: Any) -> Any:
    if groups is not None and np.isscalar(groups):
        raise InputError(
            f"groups={groups!r} names a column, but only a DataFrame or a dict has such columns. "
            "Give a label for each row, or give groups= to read_table."
        )
    return groups


def _regrouped(table: Table, groups: Any) -> Table:
    if table.ids is not None and isinstance(groups, pd.Series):
        ids = pd.Index(table.ids)
        unlabelled = groups.index.equals(pd.RangeIndex(len(ids)))
        groups = groups if unlabelled else _aligned(groups, ids)
    labels = {"groups": _unnamed(groups), "ids": table.ids}
    regrouped = copy(table)
    object.__setattr__(regrouped, "groups", Table(table.values, table.names, **labels).groups)
    return regrouped
