"""From a long table, a wide table or ``cv_results_`` to scores by data set and fold."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc.algorithms import cv_results
from ab_pymc.algorithms.roles import Columns, FoldRoles, assign_roles
from ab_pymc.algorithms.scores import FoldScores
from ab_pymc.errors import InputError, warn
from ab_pymc.tables import vocabulary
from ab_pymc.tables.choices import find, option, quoted
from ab_pymc.tables.columns import refuse_duplicates
from ab_pymc.tables.interpretation import flatten
from ab_pymc.tables.table import MAX_MAGNITUDE

# Without a column of runs, more folds than this may well be several runs numbered through.
MOST_UNQUESTIONED_FOLDS = 10
_KEYS = ["dataset", "run", "fold"]
# "ALL" is also a well-known leukaemia data set.
_TOTALS = vocabulary.STATISTICS - {"all", "n"} | {"rank", "mean rank", "average rank", "avg rank"}


def as_fold_scores(table: Any, columns: Columns) -> FoldScores:
    """Interpret a DataFrame, a dict of columns or ``cv_results_``."""
    frame = _as_frame(table)
    refuse_duplicates(list(frame.columns))
    if frame.empty:
        raise InputError("The table is empty. Give the algorithms' scores on each fold.")
    frame = frame.drop(columns=[name for name in columns.ignore if name in frame.columns])
    if cv_results.is_cv_results(frame):
        wide, metric, notes = cv_results.by_split(frame, columns.metric)
        wide = wide[_chosen(list(wide.columns), columns, table)]
        values = _numbers(wide).to_numpy()
        return FoldScores(
            (values,), ("1",), tuple(wide), metric=metric, higher_is_better=True, notes=notes
        )
    roles = assign_roles(frame, columns)
    frame, notes = _without_totals(frame, roles)
    keys = _keys(frame, roles)
    wide = _pivoted(frame, keys, roles) if roles.algorithm else _indexed(frame, keys, roles)
    wide = wide[_chosen(list(wide.columns), columns, table)]
    return _by_dataset(_numbers(wide), roles, notes)


def _as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, str) or hasattr(table, "__fspath__"):
        raise InputError(f"To compare the scores in a file, give read_scores({str(table)!r}).")
    if hasattr(table, "get_columns"):  # polars, which we never import
        table = {column.name: column.to_numpy() for column in table.get_columns()}
    try:
        frame = pd.DataFrame(table)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The scores must be a table: a DataFrame, or a dict of equally long columns ({error})."
        ) from None
    if isinstance(table, np.ndarray | list) and isinstance(frame.columns, pd.RangeIndex):
        frame.columns = [f"f{column + 1}" for column in frame.columns]
    return flatten(frame)[0]


def _chosen(names: list[str], columns: Columns, table: Any) -> list[str]:
    """The algorithms that were asked for, less those to be ignored."""
    for name in columns.ignore:
        if name not in list(getattr(table, "columns", table)):
            find(name, names, "column or algorithm")
    kept = [find(name, names, "algorithm") for name in columns.algorithms] or names
    return [name for name in dict.fromkeys(kept) if name not in columns.ignore]


def _without_totals(frame: pd.DataFrame, roles: FoldRoles) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """A row of averages would otherwise count as one more data set or fold."""
    totals, found = pd.Series(False, frame.index), []
    for name in filter(None, [roles.dataset, roles.run, roles.fold]):
        labels = [x for x in frame[name].dropna().unique() if vocabulary.plain(str(x)) in _TOTALS]
        totals |= frame[name].isin(labels)
        found += labels
    if totals.all():
        raise InputError(f"The table holds only summaries ({quoted(found)}). Give the scores.")
    return frame[~totals], (f"Left out the summary rows {quoted(found)}.",) * bool(found)


def _keys(frame: pd.DataFrame, roles: FoldRoles) -> pd.DataFrame:
    """Each row's data set, run and fold as text; "1" where the table has no such column."""
    keys = pd.DataFrame(index=frame.index)
    for role in [*_KEYS, "algorithm"]:
        name = getattr(roles, role)
        if name is not None and frame[name].isna().any():
            raise InputError(
                f"Row {frame[name].isna().argmax() + 1} has nothing in column {name!r}. Fill it in."
            )
        keys[role] = "1" if name is None else frame[name].map(_label)
        _question_spellings(keys[role].unique(), role)
    # Rows that nothing else tells apart are paired by their order.
    keys["repeat"] = keys.groupby([*_KEYS, "algorithm"]).cumcount()
    _refuse_unclear_repeats(keys, roles)
    return keys


def _question_spellings(labels: Iterable[str], role: str) -> None:
    seen: dict[str, str] = {}
    for label in labels:
        folded = unicodedata.normalize("NFKC", label).casefold().strip(" .")
        if (other := seen.setdefault(folded, label)) != label:
            warn(
                f"{other!r} and {label!r} count as two {role}s. If they are one, spell them alike."
            )


def _label(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _refuse_unclear_repeats(keys: pd.DataFrame, roles: FoldRoles) -> None:
    """Repeats of a fold can only be runs that the table does not name, and then all alike."""
    sizes = keys.groupby([*_KEYS, "algorithm"], sort=False).size()
    uneven = sizes.groupby(level="dataset").transform("nunique") > 1
    if not roles.fold and not roles.algorithm:
        return
    unclear = (sizes > 1) & (uneven | bool(roles.fold and roles.run) | bool(roles.unused))
    if unclear.any():
        found = dict(zip(sizes.index.names, sizes[unclear].idxmax(), strict=True))
        place = [f"{getattr(roles, k)} {v}" for k, v in found.items() if getattr(roles, k)]
        hint = f" Perhaps {quoted(roles.unused)} tells them apart." if roles.unused else ""
        raise InputError(
            f"There are {sizes[unclear].max()} rows for {', '.join(place)}, so the scores cannot "
            f"be paired.{hint} Remove repeated rows, or name the columns with "
            f"{option('dataset_column')}, {option('run_column')} and {option('fold_column')}."
        )


def _indexed(frame: pd.DataFrame, keys: pd.DataFrame, roles: FoldRoles) -> pd.DataFrame:
    return frame[roles.values].set_axis(pd.MultiIndex.from_frame(keys[[*_KEYS, "repeat"]]))


def _pivoted(frame: pd.DataFrame, keys: pd.DataFrame, roles: FoldRoles) -> pd.DataFrame:
    """A column for each algorithm. Several columns of values are a fold each."""
    parts = [
        keys.assign(score=frame[name], **({"fold": name} if len(roles.values) > 1 else {}))
        for name in roles.values
    ]
    long = pd.concat(parts, ignore_index=True)
    rows = pd.MultiIndex.from_frame(long[[*_KEYS, "repeat"]].drop_duplicates())
    wide = long.pivot(index=rows.names, columns="algorithm", values="score")
    return wide.reindex(index=rows, columns=keys["algorithm"].unique())


def _numbers(wide: pd.DataFrame) -> pd.DataFrame:
    numbers = wide.apply(pd.to_numeric, errors="coerce").astype(float)
    bad = (wide.notna() & ~(numbers.abs() <= MAX_MAGNITUDE)).to_numpy()
    if bad.any():
        row, column = np.argwhere(bad)[0]
        place = wide.index[row]
        where = "data set {}, run {}, fold {}".format(*place) if np.ndim(place) else place
        raise InputError(
            f"The score of {wide.columns[column]!r} at {where} is "
            f"{str(wide.iat[row, column])[:40]!r}, which is not a finite number. Correct it, or "
            "leave it empty."
        )
    return numbers


def _by_dataset(wide: pd.DataFrame, roles: FoldRoles, notes: tuple[str, ...]) -> FoldScores:
    groups = dict(list(wide.groupby(level="dataset", sort=False)))
    keys = [group.index.to_frame(index=False) for group in groups.values()]
    folds = tuple(_folds_in_a_run(rows, roles) for rows in keys)
    # A data set with a single score has no use for a number of folds, so it need not show one.
    folds = tuple(k if len(rows) > 1 else max(folds) for k, rows in zip(folds, keys, strict=True))
    metric = roles.values[0] if roles.algorithm and len(roles.values) == 1 else None
    direction = None
    if metric and (vocabulary.is_merit(metric) or vocabulary.is_loss(metric)):
        direction = vocabulary.is_merit(metric)
    return FoldScores(
        values=tuple(group.to_numpy() for group in groups.values()),
        datasets=tuple(groups),
        names=tuple(wide.columns),
        folds=folds if min(folds) > 1 else None,
        runs=max(rows["run"].nunique() for rows in keys),
        labelled=bool(roles.dataset or roles.run or roles.fold or roles.folds_across),
        metric=metric,
        higher_is_better=direction,
        notes=(*roles.notes(), *notes),
    )


def _folds_in_a_run(rows: pd.DataFrame, roles: FoldRoles) -> int:
    """The folds in one run of a data set, or 0 if its rows do not show that."""
    if not roles.folds_are_named:
        return 0
    count = int(rows.groupby("run")["fold"].nunique().max())
    several_runs = rows["run"].nunique() > 1 or rows["repeat"].max() > 0
    return count if several_runs or count <= MOST_UNQUESTIONED_FOLDS else 0
