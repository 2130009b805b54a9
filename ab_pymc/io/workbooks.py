"""Excel workbooks, new and old."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io import cells
from ab_pymc.io.binary import parsing
from ab_pymc.io.formats import Format
from ab_pymc.io.headers import SAMPLE_ROWS, find_header, without_filler
from ab_pymc.io.source import Source
from ab_pymc.tables import limits
from ab_pymc.tables.choices import find, option, quoted

type SheetRows = list[list[Any]]


def read_workbook(source: Source, kind: str, form: Format) -> tuple[pd.DataFrame, list[str]]:
    """The typed table of the sheet that is asked for, or of the only one that holds numbers."""
    with parsing("Excel"), source.open() as stream:
        if kind == "xlsx":
            import openpyxl

            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            hidden = {name for name, sheet in sheets.items() if sheet.sheet_state != "visible"}
            rows = _new_rows
        else:
            import xlrd

            old = xlrd.open_workbook(file_contents=stream.read(), logfile=io.StringIO())
            sheets = {sheet.name: sheet for sheet in old.sheets()}
            hidden = {name for name, sheet in sheets.items() if sheet.visibility}
            rows = _old_rows
        if form.sheet is not None:
            name = _asked(form.sheet, list(sheets))
        else:
            shown = [name for name in sheets if name not in hidden]
            name = _only([name for name in shown if _has_table(rows(sheets[name]))] or shown[:1])
        grid = _grid(rows(sheets[name]))
    frame, notes = from_grid(grid[form.skip_rows :], form)
    others = [other for other in sheets if other != name]
    return frame, [f"Read the sheet {name!r}, not {quoted(others)}."] * bool(others) + notes


def from_grid(
    grid: SheetRows, form: Format, *, keep_empty: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """The typed table in rows of cells, which may have a title and a header."""
    first = next((at for at, row in enumerate(grid) if row), 0)
    width = max(map(len, grid), default=0)
    padded = [[*row, *[None] * (width - len(row))] for row in grid[first:]]
    header = find_header(padded[:SAMPLE_ROWS], form.header)
    frame = pd.DataFrame(padded[header.start :], columns=header.names, dtype=object)
    frame, skipped = without_filler(frame, keep_empty=keep_empty)
    frame, notes = cells.typed(frame, form.decimal)
    return frame, [*header.notes, *skipped, *notes]


def _new_rows(sheet: Any) -> Iterable[Sequence[Any]]:
    sheet.reset_dimensions()  # some writers state them wrongly, which would cut the table short
    return sheet.iter_rows(values_only=True)


def _old_rows(sheet: Any) -> Iterable[Sequence[Any]]:
    import xlrd

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_ERROR:  # its value is the error's code, a small number
            return xlrd.error_text_from_code.get(cell.value, "#ERROR")
        if cell.ctype == xlrd.XL_CELL_DATE:
            return str(xlrd.xldate_as_datetime(cell.value, sheet.book.datemode))
        whole = isinstance(cell.value, float) and cell.value.is_integer()
        return int(cell.value) if whole else cell.value

    return ([value(cell) for cell in row] for row in sheet.get_rows())


def _asked(sheet: str | int, names: list[str]) -> str:
    if str(sheet) not in names and str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    return find(str(sheet), names, "sheet")


def _only(names: list[str]) -> str:
    if len(names) > 1:
        raise InputError(f"The sheets {quoted(names)} hold tables. Choose with {option('sheet')}.")
    return names[0]


def _has_table(rows: Iterable[Sequence[Any]]) -> bool:
    found = 0
    for _, row in zip(range(SAMPLE_ROWS), rows, strict=False):
        filled = [cell for cell in row if cell not in (None, "")]
        found += len(filled) > 1 and any(cells.number(cell) is not None for cell in filled)
    return found > 1


def _grid(rows: Iterable[Sequence[Any]]) -> SheetRows:
    """The rows, without the empty cells that formatting leaves to their right and below."""
    grid: SheetRows = []
    width = height = 0
    for found in rows:
        row = [None if isinstance(cell, str) and not cell.strip() else cell for cell in found]
        while row and row[-1] is None:
            row.pop()
        grid.append(row)
        if row:
            width, height = max(width, len(row)), len(grid)
        limits.check_shape(len(grid), 1)
        limits.check_shape(height, width, limits.MAX_SHEET_CELLS)
    return grid[:height]
