"""From the tables that people hold in memory to a Table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError, warn
from ab_pymc.tables import loo, vocabulary
from ab_pymc.tables.choices import Choices, option, quoted
from ab_pymc.tables.columns import refuse_duplicates
from ab_pymc.tables.interpretation import flatten, interpret, refuse_too_few
from ab_pymc.tables.results import Results
from ab_pymc.tables.table import Table
from ab_pymc.tables.wide import NO_IDS
from ab_pymc.wording import listed

_GROUPS = "(groups)"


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
    frame = _as_frame(losses)
    if frame is None:
        return Table(losses, groups=_unnamed(groups))
    flat, from_index = flatten(frame)
    if groups is not None and not np.isscalar(groups):
        labels = _aligned(groups, frame.index) if _has_index(losses) else groups
        flat, groups = _with_groups(flat, labels), _GROUPS
    try:
        name = None if groups is None else str(groups)
        results = interpret(flat, Choices(groups=name, labels=from_index))
        refuse_too_few(results)
        results = results.without_gaps("refuse")
    except InputError as error:
        if "(--" not in str(error):
            raise
        raise InputError(f"{error} These are options of read_table(DataFrame, ...).") from None
    return table_of(replace(results, notes=tuple(n for n in results.notes if n != NO_IDS)))


def table_of(results: Results) -> Table:
    """Validate and freeze results that have no gaps."""
    names = list(results.values.columns)
    scores = list(filter(vocabulary.is_merit, names))
    if scores and all(map(vocabulary.is_measure, names)) and any(map(vocabulary.is_loss, names)):
        warn(
            f"The columns {quoted(names)} look like different metrics, but are compared as "
            f"predictors. Keep those of one metric with {option('metric')}."
        )
    numeric = all(kind.kind in "biuf" for kind in results.values.dtypes)
    groups = results.facts.get("group")
    return Table(
        results.values.to_numpy(dtype=float if numeric else object),
        names,
        higher_is_better=results.higher_is_better,
        groups=None if groups is None else groups.to_numpy(),
        ids=results.values.index.to_numpy() if results.has_ids else None,
        notes=results.notes,
        metric=results.metric,
    )


def _as_frame(losses: Any) -> pd.DataFrame | None:
    if isinstance(losses, pd.DataFrame):
        return losses
    if isinstance(losses, Mapping):
        return _joined(losses)
    if hasattr(losses, "get_columns"):  # polars, which we never import
        return _joined({column.name: column.to_numpy() for column in losses.get_columns()})
    if isinstance(losses, np.ndarray) and losses.dtype.names:
        return _joined({name: losses[name] for name in losses.dtype.names})
    if isinstance(losses, list) and losses and all(isinstance(row, Mapping) for row in losses):
        return pd.DataFrame(losses)
    return None


def _has_index(losses: Any) -> bool:
    if isinstance(losses, Mapping):
        return any(isinstance(column, pd.Series | Mapping) for column in losses.values())
    return isinstance(losses, pd.DataFrame)


def _joined(columns: Mapping[Any, Any]) -> pd.DataFrame:
    """Columns side by side: by their index if they have one, else by position."""
    refuse_duplicates([str(name) for name in columns])
    clean = {str(name): _column(name, column) for name, column in columns.items()}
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
        column = np.ma.filled(column.astype(float), np.nan)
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
    return Table(
        table.values,
        table.names,
        higher_is_better=table.higher_is_better,
        groups=_unnamed(groups),
        ids=table.ids,
        notes=table.notes,
        metric=table.metric,
    )
