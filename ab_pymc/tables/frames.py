"""From the tables that people hold in memory to a Table."""

from collections.abc import Mapping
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
from ab_pymc.tables.table import Table, part_labels
from ab_pymc.wording import listed

_HINT = " These are options of read_table(DataFrame, ...)."


def as_table(losses: Any, groups: Any = None, strata: Any = None) -> Table:
    """The Table that an array, a DataFrame, a dict of columns or of LOO results stands for.

    ``groups`` and ``strata`` are each a label for each row, or the name of a column of them.

    >>> as_table({"id": [7, 8, 9], "a": [0, 1, 1], "b": [1, 1, 0]})
    Table of 3 rows x 2 predictors: a and b
    Examples are named by 'id'.
    """
    if isinstance(losses, Mapping) and any(map(loo.is_result, losses.values())):
        losses = loo.pointwise_table(losses)
    given = {name: x for name, x in (("groups", groups), ("strata", strata)) if x is not None}
    if isinstance(losses, Table):
        return relabelled(losses, **given) if given else losses
    if isinstance(losses, str) or hasattr(losses, "__fspath__"):
        raise InputError(f"To compare the losses in a file, give read_table({str(losses)!r}).")
    frame = as_frame(losses)
    if frame is None:
        return Table(losses, **{name: _unnamed(name, labels) for name, labels in given.items()})
    flat, from_index = flatten(frame)
    columns: dict[str, Any] = {name: str(x) for name, x in given.items() if np.isscalar(x)}
    for name in sorted(given.keys() - columns.keys()):
        labels = _aligned(name, given[name], frame.index) if _has_index(losses) else given[name]
        flat, columns[name] = _with_labels(flat, name, labels), f"({name})"
    try:
        results = interpret(flat, Choices(labels=from_index, hint=_HINT, **columns))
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
    facts = {fact: labels.to_numpy() for fact, labels in results.facts.items()}
    table = Table(
        results.values.to_numpy(dtype=float if numeric else object),
        list(results.values.columns),
        higher_is_better=results.higher_is_better,
        groups=facts.get("group"),
        strata=facts.get("stratum"),
        ids=results.values.index.to_numpy() if results.has_ids else None,
        notes=results.notes,
        metric=results.metric,
    )
    object.__setattr__(table, "_guessed", results.guessed)
    object.__setattr__(table, "_stakes", (*results.stakes, *results.stakes_of_dropping()))
    if "part" in facts:
        object.__setattr__(table, "_parts", part_labels("by", facts["part"], len(table.values)))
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


def _with_labels(frame: pd.DataFrame, what: str, given: Any) -> pd.DataFrame:
    labels = np.asarray(given, dtype=object)
    if labels.shape != (len(frame),):
        raise InputError(
            f"{what} must hold one label for each of {len(frame):,} rows, not {labels.shape}."
        )
    # groups=frame["site"] must not leave a numeric column "site" among the predictors.
    name = str(getattr(given, "name", None))
    if list(frame.columns).count(name) == 1 and frame[name].tolist() == labels.tolist():
        frame = frame.drop(columns=name)
    return pd.concat([frame, pd.Series(labels, name=f"({what})").infer_objects()], axis=1)


def _aligned(what: str, labels: Any, index: pd.Index) -> Any:
    if not isinstance(labels, pd.Series) or labels.index.equals(index):
        return labels
    if not (labels.index.is_unique and index.isin(labels.index).all()):
        raise InputError(
            f"The index of {what} does not name every row of the table once. Give it the table's "
            f"index, or give {what}.to_numpy() to pair them by position."
        )
    return labels.reindex(index)


def _unnamed(what: str, labels: Any) -> Any:
    if np.isscalar(labels):
        raise InputError(
            f"{what}={labels!r} names a column, but only a DataFrame or a dict has such columns. "
            f"Give a label for each row, or give {what}= to read_table."
        )
    return labels


def labels_for(table: Table, what: str, labels: Any) -> Any:
    """A label for each row of the table. A Series is matched to the table's ids."""
    if table.ids is not None and isinstance(labels, pd.Series):
        ids = pd.Index(table.ids)
        return (
            labels if labels.index.equals(pd.RangeIndex(len(ids))) else _aligned(what, labels, ids)
        )
    return _unnamed(what, labels)


def relabelled[T: Table](table: T, **given: Any) -> T:
    """The table with these ``groups`` or ``strata``."""
    labels = {what: labels_for(table, what, each) for what, each in given.items()}
    checked = Table(table.values[:, :2], **labels)
    return table._part(**{what: getattr(checked, what) for what in given})
