"""Any tabular file as a clean, typed DataFrame, before any interpretation."""

from itertools import chain
from typing import Any

import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io import binary, cells
from ab_pymc.io.delimited import read_delimited
from ab_pymc.io.formats import Format, binary_kind, is_json
from ab_pymc.io.inspect_logs import read_inspect_log
from ab_pymc.io.lm_eval_logs import read_lm_eval_log
from ab_pymc.io.logs import Log
from ab_pymc.io.records import json_values, read_records
from ab_pymc.io.source import Source, as_text, naming, open_source
from ab_pymc.io.workbooks import read_workbook
from ab_pymc.tables.columns import refuse_duplicates
from ab_pymc.tables.interpretation import refuse_empty


def read_frame(path: Any, **format_options: Any) -> tuple[pd.DataFrame, list[str]]:
    """The table in a file, or on standard input for "-", and notes on how it was read.

    The options are the fields of :class:`Format`. Column names are distinct text, "Unnamed: 0"
    and so on where the file has none. A column of numbers is numeric, with NaN for its gaps; one
    that mixes numbers and text keeps both. Rows of totals are still there.
    """
    form = Format(**format_options)
    with naming(path):
        content, notes = read_content(open_source(path), form)
        if isinstance(content, Log):
            raise InputError("This is an evaluation log. `ab-pymc compare` and read_table read it.")
    return content, notes


def read_content(
    source: Source, form: Format, groups: str | None = None
) -> tuple[pd.DataFrame | Log, list[str]]:
    """A table or an evaluation log. Of a log's other fields, only ``groups`` is kept."""
    content, notes = _read(source, form, groups)
    if isinstance(content, pd.DataFrame):
        refuse_empty(content)
    return content, notes


def _read(source: Source, form: Format, groups: str | None) -> tuple[pd.DataFrame | Log, list[str]]:
    match kind := binary_kind(source):
        case "xlsx" | "xls":
            return read_workbook(source, kind, form)
        case "parquet" | "arrow":
            return typed_frame(binary.read_columnar(source, kind), form)
        case "npy" | "npz":
            return typed_frame(binary.read_numpy(source, kind, form), form)
    text = as_text(source, form.encoding)
    if form.delimiter is not None or not is_json(text):
        frame, notes = read_delimited(text, form)
        return frame, [*text.notes, *notes]
    rest = json_values(text)
    try:
        first: Any = next(rest, {})
        values = chain([first], rest)
        keys = set(first) if isinstance(first, dict) else set()
        if {"eval", "status"} <= keys or {"eval", "plan"} <= keys:
            return read_inspect_log(list(values), source, groups), list(text.notes)
        if {"doc_id", "filtered_resps"} <= keys:
            return read_lm_eval_log(values, source, groups), list(text.notes)
        frame, notes = read_records(values, form)
    finally:
        rest.close()
    return frame, [*text.notes, *notes]


def typed_frame(frame: pd.DataFrame, form: Format) -> tuple[pd.DataFrame, list[str]]:
    """Clean a frame whose columns already have types, though some may be text."""
    names = [cells.tidy(name) for name in frame]
    refuse_duplicates(names)
    return cells.typed(frame.set_axis(names, axis=1), form.decimal)
