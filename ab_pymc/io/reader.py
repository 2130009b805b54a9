"""The one reader of users' files."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ab_pymc import arguments
from ab_pymc.errors import InputError
from ab_pymc.io.cells import typed
from ab_pymc.io.frames import read_content
from ab_pymc.io.joining import join, short_names
from ab_pymc.io.logs import Companion, Log, log_results, note_pooling
from ab_pymc.io.model_files import interpret_files
from ab_pymc.io.predictions import UNSCORED, as_predictions, check_loss, scored
from ab_pymc.io.source import File, Format, files_of, naming, shown
from ab_pymc.messages import collecting, option
from ab_pymc.tables.choices import Choices, as_names, find
from ab_pymc.tables.frames import table_of
from ab_pymc.tables.interpretation import flatten, interpret, refuse_too_few
from ab_pymc.tables.results import Results
from ab_pymc.tables.table import Table
from ab_pymc.wording import counted, quoted


def read_table(
    path: File | Sequence[File] | pd.DataFrame,
    *,
    layout: str | None = None,
    id_column: str | Sequence[str] | None = None,
    model_column: str | None = None,
    metric: str | None = None,
    predictors: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    groups: str | None = None,
    truth: str | None = None,
    loss: str | None = None,
    missing: str = "refuse",
    repeats: str = "refuse",
    log_filter: str | None = None,
    task: str | Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    strata: str | None = None,
    by: str | None = None,
) -> Table:
    """Read each predictor's loss, or score, on each example.

    The formats are CSV, TSV, Excel, Parquet, JSON, JSON Lines, NumPy, and the logs of
    lm-evaluation-harness and Inspect. Most files need no option: where one is ambiguous, the
    error names the option that settles it. The table's ``notes`` say what was read and left out.

    Parameters
    ----------
    path
        A file, "-" for standard input, or a table of pandas, polars or pyarrow; or several files,
        or their folder, which are joined by example id.
    layout
        "wide" (a column a predictor), "long" (a row a result) or "transposed" (a row a predictor).
    id_column
        The column, or columns, that name the examples.
    model_column
        The column that names the models of a long table.
    metric
        The column of values in a long table or in one model's file, or the metric of a log.
    predictors, ignore
        The only predictors to keep; columns or models to leave out.
    groups
        The column that labels rows which are not independent. In a log, a field of the examples.
    strata, by
        Likewise, the column that labels the fixed parts of a benchmark, and the one whose parts
        :meth:`Comparison.by` is to show. In a log, each may also be "task".
    truth, loss
        The column of true values, and the loss that scores the others as predictions of it:
        "zero-one", "squared", "absolute", "log" or "brier".
    missing
        "refuse", "drop-examples" or "drop-models".
    repeats
        "mean" averages the results of a model on one example; "refuse" does not.
    log_filter
        The filter of an lm-evaluation-harness log; by default each task's first.
    task
        The only tasks of the logs to read, by name or by a pattern such as "mmlu_*".
    delimiter, decimal, encoding, header, skip_rows
        How a text is written, where that cannot be found from it.
    sheet
        A workbook's sheet, by name or counting from 1, or an array of an .npz file.

    Returns
    -------
    Table
        The values as examples by predictors, with ``notes`` on how they were read.

    Examples
    --------
    >>> import pandas as pd
    >>> rows = {"id": [1, 2, 1, 2], "model": ["a", "a", "b", "b"], "loss": [0, 1, 1, 1]}
    >>> read_table(pd.DataFrame(rows)).to_frame()
         a    b
    1  0.0  1.0
    2  1.0  1.0
    """
    form = Format(delimiter, decimal, encoding, sheet, header, skip_rows)
    ids, kept, ignored = as_names(id_column), as_names(predictors), as_names(ignore)
    choices = Choices(layout, ids, model_column, metric, kept, ignored, groups, truth, repeats)
    choices = replace(choices, strata=strata, by=by)
    arguments.choice("missing", missing, ["refuse", "drop-examples", "drop-models"])
    check_loss(truth, loss)
    for_logs = {"log_filter": log_filter, "task": as_names(task) or None}
    with collecting() as said:
        table = _read(path, form, choices, missing, loss, for_logs)
    return table._part(notes=(*table.notes, *said.notes), warnings=said.warnings)


def _read(
    path: Any, form: Format, choices: Choices, missing: str, loss: Any, for_logs: Any
) -> Table:
    if (given := _in_memory(path)) is not None:
        _refuse_for_tables({"task": for_logs["task"]})
        flat, from_index = flatten(given)
        frame, notes = typed(flat, form.decimal)
        results = interpret(frame, replace(choices, labels=from_index)).noting(*notes)
        return _finish(results, "a DataFrame", set(frame), choices, missing, loss)
    paths = files_of(path)
    results, columns = _read_all(paths, form, choices, for_logs)
    if len(paths) > 1:
        return _finish(results, counted(len(paths), "file"), columns, choices, missing, loss)
    with naming(paths[0]):
        origin = shown(paths[0] if paths[0] == "-" else Path(paths[0]).name)
        return _finish(results, origin, columns, choices, missing, loss)


def _in_memory(path: object) -> pd.DataFrame | None:
    if isinstance(path, str | PathLike | list | tuple):
        return None
    from ab_pymc.tables.foreign import as_pandas  # narwhals would slow the command's start

    return as_pandas(path)


def _read_all(
    paths: list[str], form: Format, choices: Choices, for_logs: dict[str, Any]
) -> tuple[Results, set[str]]:
    """The joined results, and the names of all the files' columns."""
    contents, notes = zip(*(read_content(path, form, choices) for path in paths), strict=True)
    logs = [content for content in contents if isinstance(content, Log)]
    companions = [content for content in contents if isinstance(content, Companion)]
    frames = {p: c for p, c in zip(paths, contents, strict=True) if isinstance(c, pd.DataFrame)}
    if logs and frames:
        raise InputError(f"Beside the logs there are tables: {quoted(frames)}. Give one kind.")
    if logs:
        results = log_results(logs, companions, choices, **for_logs)
    elif companions:
        raise InputError(f"{shown(companions[0].path)}: {companions[0].refusal}")
    else:
        _refuse_for_tables(for_logs)
        parts = interpret_files(list(frames.values()), paths, short_names(paths), choices)
        results = join(parts, paths, ids_given=bool(choices.id_column))
    columns = {name for frame in frames.values() for name in frame}
    return results.noting(*dict.fromkeys(note for told in notes for note in told)), columns


def _refuse_for_tables(for_logs: dict[str, Any]) -> None:
    for name, value in for_logs.items():
        if value is not None:
            raise InputError(f"{option(name)} is for evaluation logs only. Leave it out.")


def _finish(
    results: Results, origin: str, columns: set[str], choices: Choices, missing: str, loss: Any
) -> Table:
    results = _selected(results, columns, choices)
    refuse_too_few(results)
    if missing != "refuse" and choices.truth is None and len(results.values) > 1:
        # Name a faulty cell now, while the rows still have the file's numbers.
        table_of(replace(results, values=_gaps_as_zero(results.values), facts={}))
    results = results.without_gaps(missing)
    if choices.truth is not None and loss is not UNSCORED:
        results = scored(results, choices.truth, loss, missing)
    rows, count = results.values.shape
    size = f"Read {counted(rows, 'example')} and {counted(count, 'predictor')} from {origin}."
    results = replace(results, notes=(size, *results.notes))
    if "task" in results.facts:
        results = note_pooling(results)
    if "group" in results.facts:
        groups = counted(results.facts["group"].nunique(), "group")
        results = results.noting(f"{choices.groups!r} puts the examples in {groups}.")
    if choices.truth is not None and loss is UNSCORED:
        return as_predictions(results, choices.truth, missing)
    return table_of(results)


def _gaps_as_zero(values: pd.DataFrame) -> pd.DataFrame:
    text = [name for name, kind in values.dtypes.items() if kind.kind not in "iuf"]
    return values.astype(dict.fromkeys(text, object)).fillna(0)


def _selected(results: Results, columns: set[str], choices: Choices) -> Results:
    """Apply ``predictors`` and ``ignore`` to the models, wherever their names came from."""
    models = list(results.values.columns)
    known = [*models, *sorted(columns.difference(models))]
    ignored = {find(name, known, "column or model") for name in choices.ignore}
    wanted = {find(name, models, "predictor") for name in choices.predictors} or set(models)
    kept = [name for name in models if name in wanted and name not in ignored]
    if len(kept) == len(models):
        return results
    # An example on which only the models left out were run is no gap in the others.
    rows = results.values[kept].notna().any(axis=1) | results.values.isna().all(axis=1)
    facts = {fact: labels[rows.to_numpy()] for fact, labels in results.facts.items()}
    rest = replace(results, values=results.values.loc[rows.to_numpy(), kept], facts=facts)
    note = f"Left out as asked: {quoted([name for name in models if name not in kept])}"
    alone = f", and {counted(int((~rows).sum()), 'example')} that the rest lack"
    return rest.noting(note + alone * (not rows.all()) + ".")
