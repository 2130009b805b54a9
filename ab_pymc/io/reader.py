"""The one reader of users' files."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ab_pymc import arguments
from ab_pymc.errors import InputError
from ab_pymc.io.formats import Format
from ab_pymc.io.frames import read_content, typed_frame
from ab_pymc.io.joining import join, short_names
from ab_pymc.io.logs import Log, log_results
from ab_pymc.io.model_files import interpret_files
from ab_pymc.io.predictions import check_loss, scored
from ab_pymc.io.source import naming, open_source, shown
from ab_pymc.tables.choices import Choices, as_names, find, option, quoted
from ab_pymc.tables.frames import table_of
from ab_pymc.tables.interpretation import flatten, interpret, refuse_too_few
from ab_pymc.tables.results import Results
from ab_pymc.tables.table import Table
from ab_pymc.wording import counted

type File = str | os.PathLike[str]

_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xls", ".eval"}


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
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
) -> Table:
    """Read each predictor's loss, or score, on each example.

    The formats are CSV, TSV, Excel, Parquet, JSON, JSON Lines, NumPy, and the logs of
    lm-evaluation-harness and Inspect. Most files need no option: where one is ambiguous, the
    error names the option that settles it. The table's ``notes`` say what was read and left out.

    Parameters
    ----------
    path
        A file, "-" for standard input, or a DataFrame; or several files, or their folder, which
        are joined by example id.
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
    truth, loss
        The column of true values, and the loss that scores the others as predictions of it:
        "zero-one", "squared", "absolute", "log" or "brier".
    missing
        "refuse", "drop-examples" or "drop-models".
    repeats
        "mean" averages the results of a model on one example; "refuse" does not.
    log_filter
        The filter of an lm-evaluation-harness log; by default its first.
    delimiter, decimal, encoding, header, skip_rows
        How a text is written, where that cannot be found from it.
    sheet
        A workbook's sheet, by name or counting from 1, or an array of an .npz file.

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
    arguments.choice("missing", missing, ["refuse", "drop-examples", "drop-models"])
    check_loss(truth, loss)
    if isinstance(path, pd.DataFrame):
        flat, from_index = flatten(path)
        frame, notes = typed_frame(flat, form)
        results = interpret(frame, replace(choices, labels=from_index)).noting(*notes)
        return _finish(results, "a DataFrame", set(frame), choices, missing, loss)
    paths = _files(path)
    results, columns = _read_all(paths, form, choices, log_filter)
    if len(paths) > 1:
        return _finish(results, counted(len(paths), "file"), columns, choices, missing, loss)
    with naming(paths[0]):
        origin = shown(paths[0] if paths[0] == "-" else Path(paths[0]).name)
        return _finish(results, origin, columns, choices, missing, loss)


def _files(path: Any) -> list[str]:
    """The files that the paths stand for."""
    several = (
        isinstance(path, Iterable) and not isinstance(path, str | bytes) and not _is_open(path)
    )
    given = list(path) if several else [path]
    if not given or not all(isinstance(one, str | os.PathLike) and str(one) for one in given):
        raise InputError("path must be the path of a file, a list of paths, or a DataFrame.")
    files = [file for one in given for file in _inside(os.fspath(one))]
    seen = set()
    for file in files:
        if (real := os.path.realpath(file.replace("\0", ""))) in seen:
            raise InputError(f"{shown(file)} is given twice. Give each file once.")
        seen.add(real)
    return files


def _is_open(path: Any) -> bool:
    return hasattr(path, "read")


def _inside(path: str) -> list[str]:
    folder = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises for an unknown user)
    with naming(path):
        if path == "-" or not folder.is_dir():
            return [path]
        files = sorted(folder.rglob("samples_*.jsonl")) or [
            file
            for file in sorted(folder.iterdir())
            if file.suffix.lower() in _SUFFIXES and not file.name.startswith((".", "~$"))
        ]
        if not files:
            raise InputError("The folder holds no table and no log. Name the files.")
    return list(map(str, files))


def _read_all(
    paths: list[str], form: Format, choices: Choices, log_filter: str | None
) -> tuple[Results, set[str]]:
    """The joined results, and the names of all the files' columns."""
    contents, notes = [], []
    for path in paths:
        with naming(path):
            content, told = read_content(open_source(path), form, choices.groups)
        contents.append(content)
        notes += told
    logs = [content for content in contents if isinstance(content, Log)]
    frames = [content for content in contents if not isinstance(content, Log)]
    if logs and frames:
        raise InputError("Some files are evaluation logs and some are tables. Give one kind.")
    if log_filter is not None and not logs:
        raise InputError(f"{option('log_filter')} is for logs of lm-evaluation-harness only.")
    if logs:
        parts = log_results(logs, choices, log_filter)
    else:
        parts = interpret_files(frames, paths, short_names(paths), choices)
    columns = {name for frame in frames for name in frame}
    results = join(parts, paths, ids_given=bool(choices.id_column))
    return results.noting(*dict.fromkeys(notes)), columns


def _finish(
    results: Results, origin: str, columns: set[str], choices: Choices, missing: str, loss: Any
) -> Table:
    results = _selected(results, columns, choices)
    refuse_too_few(results)
    if missing != "refuse" and choices.truth is None and len(results.values) > 1:
        # Name a faulty cell now, while the rows still have the file's numbers.
        table_of(replace(results, values=_gaps_as_zero(results.values), facts={}))
    results = results.without_gaps(missing)
    if choices.truth is not None:
        results = scored(results, choices.truth, loss, missing)
    rows, count = results.values.shape
    size = f"Read {counted(rows, 'example')} and {counted(count, 'predictor')} from {origin}."
    results = replace(results, notes=(size, *results.notes))
    if "group" in results.facts:
        groups = counted(results.facts["group"].nunique(), "group")
        results = results.noting(f"{choices.groups!r} puts the examples in {groups}.")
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
