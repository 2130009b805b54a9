"""From the tables that people hold in memory, and from results that were read, to a Table."""

from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc import arguments
from ab_pymc.errors import InputError
from ab_pymc.messages import ask, collecting, is_refusing, merged, note, refusing
from ab_pymc.tables import limits, loo, recurring
from ab_pymc.tables.choices import MISSING, Choices
from ab_pymc.tables.columns import refuse_duplicates
from ab_pymc.tables.labels import as_labels, as_pandas, is_labelled, levels_of, refuse_by_position
from ab_pymc.tables.layouts import flatten, interpret, refuse_too_few
from ab_pymc.tables.losses import comparable, scored
from ab_pymc.tables.predictions import Predictions
from ab_pymc.tables.predictors import ask_about_percent, ask_about_sentinel
from ab_pymc.tables.results import QUESTION, Results, repeated
from ab_pymc.tables.runs import averaged, by_position, of_rows
from ab_pymc.tables.table import Table, group_labels, part_labels, strata_fields
from ab_pymc.wording import counted, listed, quoted

_ADVICE = "Options that compare lacks go to read_table: ab.compare(ab.read_table(table, ...))."
_TAKEN = ("higher_is_better", "groups", "strata", "counts", "runs", "missing")
_NO_MEAN = (
    "A metric such as AUC or F1 is no mean over examples, so training runs cannot be averaged "
    "example by example. Compare the runs by a loss, or give each run's predictions as a predictor "
    "of its own."
)
_NO_GAPS = (
    "A metric such as AUC or F1 needs every predictor's prediction on the same examples. Compare "
    "the available results by a loss, or drop what has gaps."
)


def asking() -> AbstractContextManager[bool]:
    """The block in which a function that takes ``losses`` raises all its questions at once."""
    return refusing(_ADVICE, _TAKEN)


def as_table(
    losses: Any,
    groups: Any = None,
    strata: Any = None,
    counts: Any = None,
    runs: Any = None,
    missing: str = "refuse",
) -> Table:
    """The Table that an array, a DataFrame, a dict of columns or of LOO results stands for.

    The next four each have a value for each row, or are the name of a column of them.

    >>> as_table({"id": [7, 8, 9], "a": [0, 1, 1], "b": [1, 1, 0]})
    Table of 3 rows x 2 predictors: a and b
    Examples are named by 'id'.
    """
    if isinstance(losses, Mapping) and any(map(loo.is_result, losses.values())):
        losses = loo.pointwise_table(losses)
    if isinstance(losses, str) or hasattr(losses, "__fspath__"):
        raise InputError(f"To compare the losses in a file, give read_table({str(losses)!r}).")
    given = {"groups": groups, "strata": strata, "counts": counts, "runs": runs}
    given = {what: labels for what, labels in given.items() if labels is not None}
    arguments.choice("missing", missing, MISSING)
    with asking(), collecting() as said:
        if isinstance(losses, Table) or (frame := as_frame(losses)) is None:
            table = losses if isinstance(losses, Table) else Table(losses, missing="available")
            table = relabelled(table, **given) if given else table
            has_chosen = isinstance(losses, Table) and missing == "refuse"  # to keep its gaps
            if table._is_ragged and not has_chosen:
                table = _without_gaps(table, missing)
        else:
            frame, choices = _with_columns(losses, frame, given)
            choices = replace(choices, missing=missing)
            table = from_frame(frame, choices, given_as_losses=holds_losses(losses))
    if not (said.notes or said.warnings):
        return table
    warnings = merged(table.warnings, said.warnings)
    return table._part(notes=(*table.notes, *said.notes), warnings=warnings)


def _without_gaps(table: Table, missing: str) -> Table:
    rows = {"row": pd.Series(np.arange(len(table.values)))}
    frame = pd.DataFrame(table.values, columns=list(table.names))
    kept = Results(frame, rows, questions=table._questions).without_gaps(missing)
    columns = list(map(table.names.index, kept.values))
    return table._part(kept.facts["row"].to_numpy(), columns, _questions=kept.questions)


def holds_losses(table: object) -> bool:
    """An array or a dict holds what the argument says. A data frame may hold anything."""
    return isinstance(table, Mapping | np.ndarray)


def from_frame(frame: pd.DataFrame, choices: Choices, **how: bool) -> Table:
    """The Table of a frame in memory, whose index holds labels."""
    flat, from_index = flatten(frame, has_runs=choices.runs is not None)
    results = interpret(flat, replace(choices, labels=from_index))
    return finished(recurring.with_index(results, frame.index, choices), choices, **how)


def finished(
    results: Results, choices: Choices, *, given_as_losses: bool = False, unscored: bool = False
) -> Table:
    """Select, score and count what was read. ``unscored`` predictions are kept, for a metric."""
    results = results.selected(choices)
    refuse_too_few(results)
    if is_refusing():
        note(f"The predictors would be {quoted(results.values.columns, 8)}.")
    if choices.truth is None:
        results = results.numeric()
        ask_about_percent(results.values, choices)
        ask_about_sentinel(results.values, choices)
    elif unscored:
        if "run" in results.facts:
            seeds = [results.facts["run"].name] * (choices.runs is None)
            ask(_NO_MEAN, *(("they are samples from one fit", {"ignore": [n]}) for n in seeds))
        return _unscored(_with_known_truth(results, choices), choices)
    else:
        results = scored(_with_known_truth(results, choices), choices)
    results = averaged(results, choices).without_gaps(choices.missing)
    return _counted(results.table(given_as_losses=given_as_losses), results)


def _counted(table: Table, results: Results) -> Table:
    """The table with its rows as the examples that they stand for."""
    if "count" in results.facts:
        return repeated(table, results.facts["count"])
    return recurring.grouped(table, results.facts.get(QUESTION))


def _with_known_truth(results: Results, choices: Choices) -> Results:
    known = results.facts["truth"].notna().to_numpy()
    if known.all():
        return results
    lost = counted(int((~known).sum()), "example")
    if choices.missing not in ("drop-examples", "available") or known.sum() < 2:
        ask(
            f"{results.place(int(known.argmin()))}, column {choices.truth!r} is missing.",
            *[(f"loses {lost}", {"missing": "drop-examples"})] * bool(known.sum() > 1),
        )
    if not known.any():
        raise InputError("There are no true values.")
    note(f"Dropped {lost} for lack of a true value.")
    return results.rows(known)


def _unscored(results: Results, choices: Choices) -> Table:
    truth, predictions = comparable(results, as_labels=choices.predicts_labels)
    # Zeros stand in for the predictions while gaps are dropped and the labels are validated.
    rows = {"row": pd.Series(np.arange(len(truth)), truth.index)}
    zeros = predictions.isna().astype(float).replace(1.0, np.nan)
    missing = "refuse" if choices.missing == "available" else choices.missing
    if missing != choices.missing and zeros.isna().any(axis=None):
        ask(_NO_GAPS)
    kept = replace(results, values=zeros, facts=results.facts | rows)
    kept = kept.without_gaps(missing, may_stay=False)
    labelled, at = kept.table(), kept.facts["row"].to_numpy()
    named = {str(name): predictions[name].to_numpy()[at] for name in kept.values}
    fields = {field: getattr(labelled, field) for field in ("groups", "strata", "nesting", "ids")}
    table = Predictions.of(named, truth.to_numpy()[at], "function", **fields)
    return _counted(table._part(_parts=labelled._parts), kept)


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


def _with_columns(
    losses: Any, frame: pd.DataFrame, given: dict[str, Any]
) -> tuple[pd.DataFrame, Choices]:
    """The frame with a column for each of ``given``, and the choices that name those columns."""
    columns = (
        [_column(*each) for each in losses.items()] if isinstance(losses, Mapping) else [losses]
    )
    refuse_by_position(columns, given)
    labelled = any(map(is_labelled, columns))
    given = by_level(given, [*frame.columns, *frame.index.names], len(frame))
    names: dict[str, Any] = {what: str(name) for what, name in given.items() if np.isscalar(name)}
    for what in sorted(given.keys() - names.keys()):
        labels = as_labels(_aligned(what, given[what], frame.index) if labelled else given[what])
        if labels.shape != (len(frame),):
            raise InputError(
                f"{what} must hold one label for each of {len(frame):,} rows, not {labels.shape}."
            )
        # groups=frame["site"] must not leave a numeric column "site" among the predictors.
        own = getattr(given[what], "name", None)
        if list(frame.columns).count(own) == 1 and frame[own].tolist() == labels.tolist():
            frame = frame.drop(columns=own)
        names[what], frame = f"({what})", frame.copy(deep=False)
        frame[names[what]] = labels
    strata = pop_levels(names)
    return frame, Choices(**names, strata=strata)


def by_level(given: Mapping[str, Any], columns: Collection[Any], rows: int) -> dict[str, Any]:
    """The arguments with one for each level of the strata: its labels, or its column's name."""
    if (strata := given.get("strata")) is None:
        return dict(given)
    levels = levels_of(strata, rows)
    if isinstance(strata, list | tuple) and all(isinstance(name, str) for name in strata):
        known = len(set(strata) & set(columns))
        if known and (known == len(strata) or len(strata) != rows):  # so they label no rows
            levels = list(strata)
    inner = {f"strata, level {number}": level for number, level in enumerate(levels[1:], 2)}
    return {**given, "strata": levels[0], **inner}


def pop_levels(given: dict[str, Any]) -> tuple[Any, ...]:
    """Take out what :func:`by_level` put in, the outermost level first."""
    return tuple(given.pop(what) for what in sorted(given) if what.startswith("strata"))


def _aligned(what: str, labels: Any, index: pd.Index) -> Any:
    if not is_labelled(labels) or labels.index.equals(index):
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
    if table.ids is not None and is_labelled(labels):
        ids = pd.Index(table.ids)
        return (
            labels if labels.index.equals(pd.RangeIndex(len(ids))) else _aligned(what, labels, ids)
        )
    return _unnamed(what, labels)


def relabelled[T: Table](table: T, **given: Any) -> T:
    """The table with these ``groups``, ``strata``, ``counts`` or ``runs``."""
    labels, rows = (
        {what: labels_for(table, what, x) for what, x in given.items()},
        len(table.values),
    )
    counts, runs = labels.get("counts"), labels.get("runs")
    if "groups" in labels:
        table = table._part(groups=group_labels(labels["groups"], rows))
    if "strata" in labels:
        levels = [labels_for(table, "strata", x) for x in levels_of(labels["strata"], rows)]
        table = table._part(**strata_fields(levels, rows))
    if runs is not None:
        table, counts = _over_runs(table, runs, counts)
    return table if counts is None else repeated(table, counts)


def _over_runs[T: Table](table: T, runs: Any, counts: Any) -> tuple[T, Any]:
    """The table and its counts with a row an example, from a row for each example and run."""
    if isinstance(table, Predictions):
        raise InputError(_NO_MEAN)
    if table.runs is not None:
        raise InputError("This table already has its training runs. Leave out runs.")
    labels = pd.Series(part_labels("runs", runs, len(table.values)))
    index = by_position(labels) if table.ids is None else pd.Index(table.ids, name="id")
    # Groups that only stood for the repeated ids have done their job.
    groups = None if np.array_equal(table.groups, index) else table.groups  # type: ignore[arg-type]
    given = {"run": labels, "group": groups, "stratum": table.strata, "part": table._parts}
    if counts is not None:
        given["count"] = part_labels("counts", counts, len(index))
    facts = {fact: pd.Series(np.asarray(x), index) for fact, x in given.items() if x is not None}
    choices = Choices(runs="runs", missing="available" if table._is_ragged else "refuse")
    results = of_rows(Results(table.to_frame().set_axis(index), facts), choices)
    results = averaged(results, choices).without_gaps(choices.missing)
    whole = results.table()
    fields = {name: getattr(whole, name) for name in Table._BY_ROW}
    return table._part(**fields), results.facts.get("count")
