"""Finding the table in a text file or a sheet: its header, and what lies above and below it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io.cells import MISSING, number, tidy, typed
from ab_pymc.io.source import Format
from ab_pymc.messages import ask, note
from ab_pymc.tables.columns import refuse_duplicates
from ab_pymc.tables.names import role_of
from ab_pymc.tables.predictors import HIDDEN
from ab_pymc.wording import counted, quoted

SAMPLE_ROWS = 200
_SAMPLE_COLUMNS = 200
_UNIT = re.compile(r"[(\[].*[)\]]|%|:?-+:?|units?", re.IGNORECASE)
_PRECISE = re.compile(r"[.,]\d{6}")
_REMARK = re.compile(r"```|[#*] |(source|notes?|generated|exported)\b[: ]", re.IGNORECASE)

type Row = list[str]


@dataclass(frozen=True)
class Header:
    """The columns' names, and the position of the first row of data."""

    names: list[str]
    start: int


def from_grid(
    grid: list[list[Any]],
    file_format: Format,
    *,
    keep_empty: bool = False,
    hidden: Sequence[int] = (),
) -> pd.DataFrame:
    """The typed table in rows of cells, which may have a title and a header."""
    width = max(map(len, grid), default=0)
    padded = [[*row, *[None] * (width - len(row))] for row in dropwhile(lambda row: not row, grid)]
    header = find_header(padded[:SAMPLE_ROWS], file_format.header)
    frame = pd.DataFrame(padded[header.start :], columns=header.names, dtype=object)
    frame = typed(without_filler(frame, keep_empty=keep_empty), file_format)
    frame.attrs[HIDDEN] = [header.names[at] for at in hidden if at < width]
    return frame


def find_header(grid: Sequence[Sequence[Any]], header: bool | None) -> Header:
    """Skip titles, and tell names from data, or refuse if the first row could be either."""
    width = max(map(len, grid), default=0)
    rows = {at: _texts(row[:_SAMPLE_COLUMNS]) for at, row in enumerate(grid)}
    rows = {at: row for at, row in rows.items() if any(row)}
    if not rows:
        raise InputError("The table is empty. Give a row an example and a column a predictor.")
    shape = _Shape(list(rows.values()))
    top = _top(rows, shape)
    above = [" ".join(filter(None, row)) for at, row in rows.items() if at < top]
    if above:
        note(f"Skipped above the table: {quoted(above, 2)}.")
    below = [row for at, row in rows.items() if at > top]
    if not (_is_header(rows[top], below, shape) if header is None else header):
        note("There is no header: the first row is data, and the columns were numbered.")
        return Header(_made_up([rows[top], *below], width, shape), top)
    names = _texts(grid[top])
    if _lacks_first_name(rows[top], below) and len(names) == width - 1:
        names = ["", *names]
    elif names[0].startswith("# "):  # as numpy.savetxt writes a header
        names[0] = names[0][2:].strip()
    names += [""] * (width - len(names))
    names = [name or f"Unnamed: {at}" for at, name in enumerate(names)]
    refuse_duplicates(names)
    following = next((at for at in rows if at > top), None)
    if following is not None and all(_UNIT.fullmatch(cell) for cell in rows[following] if cell):
        note("Skipped a row of units or rules below the header.")
        top = following
    return Header(names, top + 1)


def without_filler(frame: pd.DataFrame, *, keep_empty: bool = False) -> pd.DataFrame:
    """The rows that are neither empty nor remarks below the table, before their cells are typed."""
    if not keep_empty and all(column.hasnans for _, column in frame.items()):
        filled = np.flatnonzero(frame.notna().any(axis=1))
        inner = filled[-1] + 1 - len(filled) if len(filled) else 0
        if inner:
            note(f"Skipped {counted(inner, 'empty row')}.")
        frame = frame.iloc[filled]
    remarks: list[str] = []
    while frame.shape[1] > 1 and len(remarks) < min(len(frame) - 1, 20):
        cells = frame.iloc[-1 - len(remarks)].dropna()
        if len(cells) != 1 or not _REMARK.match(str(cells.iloc[0])):
            break
        remarks.insert(0, cells.iloc[0])
    if remarks:
        note(f"Skipped below the table: {quoted(remarks, 2)}.")
    return frame.iloc[: len(frame) - len(remarks)].reset_index(drop=True)


class _Shape:
    """Which columns the body of the table uses, and which of them hold numbers."""

    def __init__(self, rows: list[Row]) -> None:
        body = rows[len(rows) // 2 :][-50:]
        columns = [
            [row[at] for row in body if at < len(row) and row[at]]
            for at in range(max(map(len, body)))
        ]
        self.used = [at for at, cells in enumerate(columns) if 3 * len(cells) > len(body)]
        self.numeric = [
            at
            for at in self.used
            if 2 * sum(cell in MISSING or number(cell) is not None for cell in columns[at])
            >= len(columns[at])
        ]

    def filled(self, row: Row) -> list[int]:
        return [at for at in self.used if at < len(row) and row[at]]

    def spans(self, row: Row) -> bool:
        """Whether the row fills every column, save perhaps the first, which may be an index."""
        return set(self.filled(row)) >= set(self.used[len(self.used) > 1 :])

    def words(self, row: Row) -> float:
        """The share of words among the row's cells in columns of numbers."""
        cells = [row[at] for at in self.numeric if at < len(row) and row[at]]
        worded = [cell not in MISSING and number(cell) is None for cell in cells]
        return sum(worded) / len(cells) if cells else float(not self.numeric)


def _texts(row: Sequence[Any]) -> Row:
    return ["" if cell is None else tidy(str(cell)) for cell in row]


def _top(rows: dict[int, Row], shape: _Shape) -> int:
    """The position of the header, or of the first row of data if there is none."""
    worded: list[int] = []
    for at, row in rows.items():
        if not shape.spans(row) or (row[0].startswith("#") and row[0].count(" ") > 1):
            continue
        if shape.words(row) <= 0.5:
            if len(shape.used) > 2 or at + 1 in rows or worded:
                break
            continue  # in a table of two columns, "Year,2024" and a blank line are a title
        if not shape.numeric:
            return at
        # Details of an export are set off by a blank line; a row of groups repeats its names.
        if worded and not _repeats(row):
            names_ids = "id" in map(role_of, row)
            if at - 1 not in rows or _repeats(rows[worded[-1]]) or names_ids:
                worded.clear()
        worded.append(at)
    if worded:
        return worded[0]
    for at, row in rows.items():
        first = next(filter(None, row))
        filled = len(shape.filled(row))
        # Two names above four figures are a header still: the figures have bare decimal commas.
        touches = filled > 1 and at + 1 in rows
        if 2 * filled > len(shape.used) or touches or number(first) is not None:
            return at
    return next(iter(rows))


def _repeats(row: Row) -> bool:
    cells = list(filter(None, row))
    return len(set(cells)) < len(cells)


def _is_header(row: Row, below: list[Row], shape: _Shape) -> bool:
    if not below:
        return any(cell and number(cell) is None for cell in row)
    first = row[shape.used[0]] if shape.used and shape.used[0] < len(row) else row[0]
    labelled = role_of(first) is not None
    recurs = sum(first in other[:1] for other in below) > 0
    if shape.words(row) > 0.5 or (labelled and not recurs):
        return True
    figures = [row[at] for at in shape.numeric if at < len(row) and row[at]]
    counting = _counts_up(figures)  # the default names of pandas and R
    default = figures[:1] == ["0"] and len(figures) > 2 and not _could_be_data(row, below)
    if counting and (default or not first):
        return True
    others = [other[at] for other in below for at in shape.numeric if at < len(other)]
    is_like_data = _repeats(figures) or any(map(_PRECISE.search, figures))
    if not shape.words(row) and is_like_data and not _stands_out(figures, others):
        return False
    ask(
        f"Is the first row ({', '.join(row[:4])[:80]}{', ...' * (len(row) > 4)}) a header?",
        ("it names the columns", {"header": True}),
        ("it is an example", {"header": False}),
    )
    return True


def _stands_out(first: Row, others: Row) -> bool:
    """Whether figures look like a grid of settings: evenly spaced, or unlike those below."""
    values, rest = (
        np.array([x for x in map(number, cells) if x is not None and np.isfinite(x)])
        for cells in (first, others)
    )
    if not len(values) or len(rest) < 6:
        return False
    scales = [values, np.log(values)] if values.min() > 0 else [values]
    steps = [np.diff(scale) for scale in scales if len(scale) > 2]
    even = any(step[0] and np.allclose(step, step[0], rtol=1e-4, atol=0) for step in steps)
    far = np.abs(values - np.median(rest)).max() > 3 * np.ptp(rest) > 0
    digits = {bool(_PRECISE.search(cell)) for cell in others}
    return even or far or any(bool(_PRECISE.search(cell)) not in digits for cell in first)


def _counts_up(cells: Row) -> bool:
    return cells in ([str(start + step) for step in range(len(cells))] for start in (0, 1))


def _could_be_data(row: Row, below: list[Row]) -> bool:
    seen = {cell for other in below for cell in other}
    return all(cell in seen for cell in row)


def _lacks_first_name(row: Row, below: list[Row]) -> bool:
    """Whether the rows start with names that have no heading, as R's write.table saves them."""
    longer = all(len(other) in (len(row) + 1, _SAMPLE_COLUMNS) and other[-1] for other in below)
    return bool(below) and longer and len({other[0] for other in below}) == len(below)


def _made_up(rows: list[Row], width: int, shape: _Shape) -> list[str]:
    """Names f1, f2 and so on for the columns of results, and others for labels and blanks."""
    names, count = [], 0
    for at in range(width):
        cells = [row[at] for row in rows if at < len(row) and row[at]]
        counts = len(cells) >= 4 and _counts_up(cells)
        if at < _SAMPLE_COLUMNS and not cells:
            names.append(f"Unnamed: {at}")
        elif (at in shape.used and at not in shape.numeric) or (at == 0 and counts and width > 2):
            names.append(f"column {at + 1}" if at else "id")
        else:
            count += 1
            names.append(f"f{count}")
    return names
