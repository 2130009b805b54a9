"""The loss table: validated once, then frozen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.old_pickles import reading_warnings
from ab_pymc.tables import limits
from ab_pymc.tables.direction import Direction, OpenQuestions
from ab_pymc.tables.labels import as_labels, as_text
from ab_pymc.wording import counted, listed

MAX_MAGNITUDE = 1e60  # fourth powers of the values must stay finite


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Table:
    """Each predictor's loss, or score, on each example.

    Parameters
    ----------
    values
        Examples by predictors. Every column is a predictor: no question is asked here.
    names
        The predictors' names; by default f1, f2, and so on.
    higher_is_better
        True for scores, False for losses, None if that is not known.
    groups
        A label for each row. Rows with one label are not independent examples.
    strata
        A label for each row: the fixed part of the benchmark, such as a task, that it belongs to.
    ids
        The examples' names, used in messages and saved with a result.
    notes
        Sentences on what was read and what was left out.
    warnings
        By name, the limits that the table puts on any answer. A result keeps them.
    metric
        What the source calls the values, such as "accuracy". See :meth:`direction`.
    runs
        Examples by predictors by training runs: each run's own values, of which ``values`` is the
        mean. NaN fills the places of a predictor that has fewer runs.
    missing
        ``"available"`` lets NaN stand for a result that a predictor does not have.
    nesting
        For strata within strata: by each stratum's label, its labels from the outermost level in.
    """

    values: Floats
    names: tuple[str, ...]
    higher_is_better: bool | None
    groups: NDArray[Any] | None
    ids: NDArray[Any] | None
    notes: tuple[str, ...]
    metric: str | None
    strata: NDArray[Any] | None = None
    warnings: Mapping[str, str] = field(default_factory=dict)
    runs: Floats | None = None
    nesting: Mapping[str, tuple[str, ...]] | None = None
    # A reader sets these: whether the values are losses unless something says otherwise, what it
    # must ask once the direction is known, and the labels of the rows for --by.
    _given_as_losses: ClassVar[bool] = True
    _questions: ClassVar[OpenQuestions] = ()
    _parts: ClassVar[NDArray[Any] | None] = None
    _may_have_gaps: ClassVar[bool] = False
    _BY_ROW: ClassVar[tuple[str, ...]] = ("values", "groups", "strata", "ids", "runs", "_parts")
    _BY_RESULT: ClassVar[tuple[str, ...]] = ("runs",)  # these have an axis of predictors too

    def __init__(
        self,
        values: ArrayLike,
        names: Sequence[Any] | None = None,
        *,
        higher_is_better: bool | None = None,
        groups: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        notes: Sequence[str] = (),
        metric: str | None = None,
        strata: ArrayLike | None = None,
        warnings: Mapping[str, str] | None = None,
        runs: ArrayLike | None = None,
        missing: str = "refuse",
        nesting: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        cells = _rectangle(values)
        clean_names = _names(names, cells.shape[1])
        clean_ids = None if ids is None else _labels("ids", ids, len(cells))
        if higher_is_better is not None:
            higher_is_better = arguments.flag("higher_is_better", higher_is_better)
        with_gaps = arguments.choice("missing", missing, ("refuse", "available")) == "available"
        numbers = _numbers(cells, clean_names, clean_ids, with_gaps)
        fields: dict[str, Any] = {
            "values": numbers,
            "runs": None if runs is None else _runs(runs, numbers),
            "names": clean_names,
            "higher_is_better": higher_is_better,
            "groups": None if groups is None else group_labels(groups, len(cells)),
            "strata": None if strata is None else part_labels("strata", strata, len(cells)),
            "ids": clean_ids,
            "notes": tuple(notes),
            "warnings": dict(warnings or {}),
            "metric": None if metric is None else str(metric),
            "nesting": nesting and {label: tuple(path) for label, path in nesting.items()},
            "_may_have_gaps": with_gaps and bool(np.isnan(numbers.min())),
        }
        if nesting and (strata is None or set(fields["strata"]) - set(nesting)):
            raise InputError("nesting must have an entry for the label of each of the strata.")
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "warnings" not in state:  # a pickle before format 3
            state["warnings"] = reading_warnings(state["notes"])
        self.__dict__.update(state)

    def direction(self, higher_is_better: bool | None = None) -> bool:
        """Whether higher is better: as the caller says, else the table, else its metric's name.

        If nothing says, a table from a file or a data frame is refused. Any other holds losses,
        unless its names or its figures suggest scores.
        """
        return self._direction.settle(higher_is_better)

    @property
    def _is_ragged(self) -> bool:
        """Whether some predictor lacks some result."""
        return self._may_have_gaps and bool(np.isnan(self.values).any())

    @property
    def _direction(self) -> Direction:
        given: Any = "losses" if self._given_as_losses else "table"
        stated = self.higher_is_better
        return Direction(self.values, self.names, stated, self.metric, given, self._questions)

    def _part(self, rows: Any = slice(None), columns: Any = None, **changes: Any) -> Self:
        """Some of the rows and columns, however few, with other fields as given."""
        whole = {name: getattr(self, name, None) for name in self._BY_ROW}
        fields: dict[str, Any] = {name: x[rows] for name, x in whole.items() if x is not None}
        if columns is not None:
            fields["values"] = fields["values"][:, columns]
            fields["names"] = tuple(self.names[column] for column in columns)
            fields |= {x: fields[x][:, columns] for x in self._BY_RESULT if x in fields}
        if "values" in changes:
            fields |= dict.fromkeys(self._BY_RESULT)
        part = copy(self)
        for name, value in (fields | changes).items():
            object.__setattr__(part, name, value)
        return part

    def _row_contents(self) -> Floats:
        """All that tells one row from another."""
        return self.values

    def to_frame(self) -> pd.DataFrame:
        """A copy of the values, with the ids as index."""
        return pd.DataFrame(self.values, index=self.ids, columns=list(self.names), copy=True)

    def __repr__(self) -> str:
        size = f"{counted(len(self.values), 'row')} x {counted(len(self.names), 'predictor')}"
        return "\n".join([f"Table of {size}: {listed(self.names)}", *self.notes])


def _rectangle(values: ArrayLike) -> NDArray[Any]:
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        cells = np.asarray(values)
    except ValueError:
        raise InputError("The rows differ in length. Give one value for each predictor.") from None
    if cells.size == 0:
        raise InputError("The table is empty. Give a row an example and a column a predictor.")
    if cells.ndim != 2:
        raise InputError(
            f"The table must be examples by predictors, but its shape is {cells.shape}. Give each "
            "predictor's loss on every example, not its average."
        )
    limits.check_shape(*cells.shape)
    if cells.shape[1] < 2:
        raise InputError("There is only one predictor. Give at least two columns to compare.")
    if len(cells) < 2:
        raise InputError(
            "The table has a single row, which looks like losses already averaged. How sure we can "
            "be depends on each example, so give one row an example."
        )
    return cells


def _names(names: Sequence[Any] | None, count: int) -> tuple[str, ...]:
    if names is None:
        return tuple(f"f{column + 1}" for column in range(count))
    clean = tuple(str(name) for name in names)
    if len(clean) != count:
        raise InputError(f"There are {counted(len(clean), 'name')} for {count} predictors.")
    repeated = [repr(name) for name, times in Counter(clean).items() if times > 1]
    if repeated:
        raise InputError(f"Duplicate predictor names: {listed(repeated)}. Give each its own name.")
    return clean


def _numbers(
    cells: NDArray[Any], names: tuple[str, ...], ids: NDArray[Any] | None, with_gaps: bool
) -> Floats:
    if cells.dtype.kind in "biuf":
        numbers = np.array(cells, dtype=float, order="C")
    elif cells.dtype.kind in "OUST":
        numbers = np.frompyfunc(_number_or_nan, 1, 1)(cells).astype(float, order="C")
    else:
        raise InputError(f"The table holds {cells.dtype} values. Give real numbers.")
    known = numbers
    if with_gaps and np.isnan(numbers.min()):
        known = np.where(pd.isna(cells), 0.0, numbers)
    if not (known.min() >= -MAX_MAGNITUDE and known.max() <= MAX_MAGNITUDE):
        bad = ~(np.abs(known) <= MAX_MAGNITUDE)
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        example = "" if ids is None else f" (id {ids[row]})"
        others = f" {bad.sum():,} cells in all cannot be used." if bad.sum() > 1 else ""
        raise InputError(
            f"Row {row + 1}{example}, column {names[column]!r} "
            f"{_fault(cells[row, column], numbers[row, column])}{others}"
        )
    numbers.flags.writeable = False
    return numbers


def _runs(runs: ArrayLike, values: Floats) -> Floats:
    grid = np.array(runs, dtype=float)
    if grid.ndim == 3 and grid.shape[:2] == values.shape:
        known, has_result = ~np.isnan(grid), ~np.isnan(values)
        is_whole = (known == known.any(axis=0) & has_result[..., None]).all()
        if is_whole and known.any(axis=2)[has_result].all():
            error = np.abs(np.nanmean(grid[has_result], axis=1) - values[has_result])
            if (error <= 1e-6 * np.nanmax(np.abs(grid[has_result]), axis=1)).all():
                grid.flags.writeable = False
                return grid
    raise InputError(
        "A Table's runs must be examples by predictors by runs, with the values as their mean and "
        "each run whole or all NaN. To label each row's run, give runs= to compare or read_table."
    )


def _number_or_nan(cell: Any) -> float:
    try:
        return np.nan if isinstance(cell, complex) else float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def _fault(cell: Any, number: float) -> str:
    if np.isinf(number):
        return "is infinite. Cap the loss at a finite value, or remove that example."
    if np.isfinite(number):
        return f"is {number:g}, beyond the limit of {MAX_MAGNITUDE:g}. Rescale the table."
    if pd.isna(cell) is True or str(cell).strip() == "":
        return "is missing. Fill it in, or remove that example or that predictor."
    return f"holds {str(cell)[:40]!r}, which is not a number. Correct it, or remove that column."


def _labels(name: str, labels: ArrayLike, rows: int) -> NDArray[Any]:
    array = np.array(as_labels(labels))
    if array.shape != (rows,):
        raise InputError(
            f"{name} must hold one label for each of {rows:,} rows, not {array.shape}."
        )
    array.flags.writeable = False
    return array


def part_labels(name: str, labels: ArrayLike, rows: int) -> NDArray[Any]:
    """A label for each row, as text, in which 7, 7.0 and "7" are one."""
    given = _labels(name, labels, rows).astype(object)
    if (missing := pd.isna(given)).any():
        raise InputError(f"Row {missing.argmax() + 1} has no label in {name}. Give every row one.")
    codes, distinct = pd.factorize(given)
    return _labels(name, as_text(pd.Series(distinct)).to_numpy(dtype=object)[codes], rows)


def strata_fields(labels: Sequence[Any], rows: int) -> dict[str, Any]:
    """A Table's ``strata`` and ``nesting``, from each level's label for each row."""
    levels = [part_labels("strata", level, rows) for level in labels]
    if len(levels) == 1:
        return {"strata": levels[0], "nesting": None}
    codes, paths = pd.MultiIndex.from_arrays(levels).factorize()
    nesting = {" / ".join(path): path for path in paths}
    if len(nesting) < len(paths):
        raise InputError("Two strata have the same labels, once joined by ' / '. Rename one.")
    return {
        "strata": _labels("strata", np.array([*nesting], object)[codes], rows),
        "nesting": nesting,
    }


def group_labels(groups: ArrayLike, rows: int) -> NDArray[Any]:
    """A label for each row, of at least two groups."""
    labels = _labels("groups", groups, rows)
    missing = np.asarray(pd.isna(labels))
    if missing.any():
        raise InputError(f"Row {missing.argmax() + 1} has no group. Give every row a group label.")
    if (labels == labels[0]).all():
        raise InputError(
            "All rows are in one group, which makes a single example. Give at least two groups."
        )
    return labels
