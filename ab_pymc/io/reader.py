"""The one reader of users' tables of examples."""

import filecmp
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io.cells import typed
from ab_pymc.io.frames import read_content
from ab_pymc.io.joining import from_files
from ab_pymc.io.logs import Companion, Log, log_results, note_pooling
from ab_pymc.io.source import File, Format, files_of, located, naming, shown
from ab_pymc.messages import collecting, is_refusing, note, option, refusing
from ab_pymc.tables.choices import Choices, as_names, refuse_unused
from ab_pymc.tables.frames import as_frame, finished, holds_losses
from ab_pymc.tables.layouts import flatten, interpret
from ab_pymc.tables.recurring import with_index
from ab_pymc.tables.results import Results
from ab_pymc.tables.table import Table
from ab_pymc.wording import counted, quoted

_EXAMPLES = Path(__file__).parents[1] / "examples"
_ADVICE = "Give higher_is_better to compare, and the other options to read_table."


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
    strata: str | Sequence[str] | None = None,
    by: str | None = None,
    counts: str | None = None,
    positive: Any = None,
    runs: str | None = None,
) -> Table:
    """Read each predictor's loss, or score, on each example.

    The formats are CSV, TSV, Excel, Parquet, JSON, JSON Lines, NumPy, and the logs of
    lm-evaluation-harness and Inspect. Most files need no option. One that can be read in several
    ways is refused, with the options for each.
    The table's ``notes`` say what was read and left out.

    Parameters
    ----------
    path
        A file, "-" for standard input, a data frame or a dict of columns; or several files,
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
        The only predictors to keep, by name or by a pattern such as "*"; and the columns, models
        or rows to leave out. They settle any question about a column.
    groups
        The column that labels rows which are not independent. In a log, a field of the examples.
    strata, by
        Likewise, the column that labels the fixed parts of a benchmark, and the one whose parts
        :meth:`Comparison.by` is to show. In a log, each may also be "task". Strata within strata
        take several columns, the outermost first.
    truth, loss
        The column of true values, and the loss that scores the others as predictions of it:
        "zero-one", "squared", "absolute", "log" or "brier".
    positive
        For "log" and "brier", the class of which the predictions are the probability.
    counts
        The column that says how many examples each row stands for.
    runs
        The column that labels each result's training run, such as its seed. The values are then
        the means over the runs, and a comparison allows for how much the runs vary.
    missing
        "refuse", "drop-examples", "drop-models", or "available", which keeps the gaps as NaN and
        has each predictor judged on the examples that it has.
    repeats
        "mean" averages the results of a model on one example; "refuse" does not. If the repeats'
        means differ beyond chance, they are taken for training runs.
    log_filter
        The harness's filter, or Inspect's reducer of epochs; several, with commas, where tasks
        differ.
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
    return read(path, Options.of(locals()))


@dataclass(frozen=True)
class Options:
    """How the file is written, what its table means, and which part of a log is wanted."""

    file_format: Format
    choices: Choices
    log_filter: Any = None
    task: Sequence[str] | None = None

    @classmethod
    def of(cls, named: dict[str, Any]) -> "Options":
        """From the arguments of :func:`read_table`, by name."""

        def part(kind: Any) -> Any:
            return kind(
                **{each.name: named[each.name] for each in fields(kind) if each.name in named}
            )

        file_format, choices = part(Format), part(Choices)
        task = as_names(named["task"]) or None
        return cls(file_format.knowing(choices), choices, named["log_filter"] or None, task)


def read(source: Any, options: Options, *, unscored: bool = False) -> Table:
    """The work of :func:`read_table`. ``unscored`` predictions are kept as they are."""
    is_path = isinstance(source, str | PathLike | list | tuple)
    frame, choices = None if is_path else as_frame(source), options.choices
    takes = [field.name for kind in (Format, Choices, Options) for field in fields(kind)]
    with refusing(_ADVICE, takes) as is_outermost, collecting() as said:
        if frame is not None:
            _refuse_log_options(options)
            flat, from_index = flatten(frame, has_runs=choices.runs is not None)
            frames = [typed(flat, options.file_format)]
            results = interpret(frames[0], replace(choices, labels=from_index))
            results, origin = with_index(results, frame.index, choices), "a DataFrame"
        else:
            paths = files_of(source)
            results, frames = _from_paths(paths, options)
            origin = counted(len(paths), "file") if paths[1:] else Path(shown(paths[0])).name
        refuse_unused(choices, results.values.columns, frames)
        if "task" in results.facts:
            note_pooling(results)
        table = finished(results, choices, given_as_losses=holds_losses(source), unscored=unscored)
        if choices.groups is not None:
            groups = counted(len(pd.unique(table.groups)), "group")
            note(f"{choices.groups!r} puts the examples in {groups}.")
        size = (
            f"{counted(len(table.values), 'example')} and {counted(len(table.names), 'predictor')}"
        )
        note(first := f"Read {size} from {origin}.")
        if is_outermost and is_refusing():
            table._direction.ask_if_open(None)  # or compare would refuse it a second time
    return table._part(notes=tuple(dict.fromkeys([first, *said.notes])), warnings=said.warnings)


def _from_paths(paths: list[str], options: Options) -> tuple[Results, list[pd.DataFrame]]:
    choices = options.choices
    contents = {path: read_content(path, options.file_format, choices) for path in paths}
    logs = [content for content in contents.values() if isinstance(content, Log)]
    companions = [content for content in contents.values() if isinstance(content, Companion)]
    frames = {path: x for path, x in contents.items() if isinstance(x, pd.DataFrame)}
    if logs and frames:
        raise InputError(f"Beside the logs there are tables: {quoted(frames)}. Give one kind.")
    if logs:
        for name in ("counts", "runs"):
            if getattr(choices, name) is not None:
                raise InputError(f"A log has a row for each example. Leave out {option(name)}.")
        return log_results(logs, companions, choices, options.log_filter, options.task), []
    if companions:
        raise InputError(f"{shown(companions[0].path)}: {companions[0].refusal}")
    _refuse_log_options(options)
    with nullcontext() if paths[1:] else naming(paths[0]):
        results = from_files(frames, choices)
    if len(paths) == 1 and _is_our_example(paths[0]):
        results = replace(results, higher_is_better=False)
    return results, list(frames.values())


def _is_our_example(path: str) -> bool:
    """The bundled tables hold losses, wherever they are copied to."""
    file = located(path)
    return file.is_file() and any(filecmp.cmp(file, x, False) for x in _EXAMPLES.glob("*.csv"))


def _refuse_log_options(options: Options) -> None:
    for name in ("log_filter", "task"):
        if getattr(options, name) is not None:
            raise InputError(f"{option(name)} is for evaluation logs only. Leave it out.")
