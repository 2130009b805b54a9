"""Excel workbooks, with what they hide and what they have never calculated."""

import io
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any
from xml.etree.ElementTree import Element, iterparse

import pandas as pd

from ab_pymc.io import cells
from ab_pymc.io.headers import SAMPLE_ROWS, from_grid
from ab_pymc.io.source import Format, parsing
from ab_pymc.messages import ask, note, warn
from ab_pymc.tables import limits
from ab_pymc.tables.choices import find
from ab_pymc.tables.results import NOT_CALCULATED
from ab_pymc.wording import counted, quoted

type _Cells = list[list[Any]]


def read_workbook(data: bytes, file_format: Format) -> pd.DataFrame:
    """The sheet that is asked for, or the only visible one that holds numbers."""
    # pandas.read_excel would turn #DIV/0! into a gap, and fill a sheet of any size.
    with parsing("Excel"):
        if data.startswith(b"PK"):
            import openpyxl

            stream = io.BytesIO(data)
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            sheets, rows = {sheet.title: sheet for sheet in book.worksheets}, _new_rows
            unseen = _new_unseen
            shown = [name for name, sheet in sheets.items() if sheet.sheet_state == "visible"]
        else:
            import xlrd

            book = xlrd.open_workbook(
                file_contents=data, logfile=io.StringIO(), formatting_info=True
            )
            sheets, rows = {sheet.name: sheet for sheet in book.sheets()}, _old_rows
            unseen = _old_unseen
            shown = [name for name, sheet in sheets.items() if not sheet.visibility]
        if file_format.sheet is None:
            names = [name for name in shown if _has_table(rows(sheets[name]))] or shown[:1]
        else:
            numbered = {str(at): name for at, name in enumerate(sheets, 1) if str(at) not in sheets}
            names = [
                numbered.get(str(file_format.sheet))
                or find(str(file_format.sheet), sheets, "sheet")
            ]
        if len(names) > 1:
            ask(
                f"The sheets {quoted(names)} hold tables. Which is to be read?",
                *((f"reads {name!r}", {"sheet": name}) for name in names[:8]),
            )
        sheet = sheets.pop(names[0])
        grid = _grid(rows(sheet))
        hidden_rows, hidden_columns = unseen(sheet, grid)
    if sheets:
        note(f"Read the sheet {names[0]!r}, not {quoted(sheets)}.")
    if count := sum(row < len(grid) and bool(grid[row]) for row in hidden_rows):
        warn("hidden-rows", f"The sheet hides {counted(count, 'row')}, and all were read.")
    return from_grid(grid[file_format.skip_rows :], file_format, hidden=hidden_columns)


def _new_unseen(sheet: Any, grid: _Cells) -> tuple[list[int], list[int]]:
    """The hidden rows and columns, from 0. Formulas without a stored value are marked in the grid.

    openpyxl tells neither when it streams a sheet, so they are read from the sheet's XML.
    """
    from openpyxl.utils import coordinate_to_tuple

    rows, columns = list[int](), list[int]()
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            tag, is_hidden = element.tag.rpartition("}")[2], element.get("hidden") in ("1", "true")
            if tag == "col" and is_hidden:
                columns += range(int(element.attrib["min"]) - 1, int(element.attrib["max"]))
            elif tag == "row":
                rows += [int(element.get("r", 1)) - 1] * is_hidden
                element.clear()
            elif tag == "c" and _is_uncalculated(element):
                row, column = coordinate_to_tuple(element.attrib["r"])
                limits.check_shape(row, column, limits.MAX_SHEET_CELLS)
                grid += [[] for _ in range(row - len(grid))]
                grid[row - 1] += [None] * (column - len(grid[row - 1]))
                grid[row - 1][column - 1] = NOT_CALCULATED
    return rows, columns


def _is_uncalculated(cell: Element) -> bool:
    """A formula that was calculated, and gave empty text, has the type "str"."""
    is_formula = len(cell) > 0 and cell[0].tag.endswith("}f") and "r" in cell.attrib
    return is_formula and not cell.findtext("{*}v") and cell.get("t") != "str"


def _old_unseen(sheet: Any, grid: _Cells) -> tuple[list[int], list[int]]:
    rows, columns = sheet.rowinfo_map, sheet.colinfo_map
    return [at for at in rows if rows[at].hidden], [at for at in columns if columns[at].hidden]


def _new_rows(sheet: Any) -> Iterable[Sequence[Any]]:
    sheet.reset_dimensions()  # some writers state them wrongly, which would cut the table short
    return sheet.values


def _old_rows(sheet: Any) -> Iterable[Sequence[Any]]:
    import xlrd

    read = {
        xlrd.XL_CELL_ERROR: lambda code: xlrd.error_text_from_code.get(code, "#ERROR"),
        xlrd.XL_CELL_DATE: lambda days: str(xlrd.xldate_as_datetime(days, sheet.book.datemode)),
        xlrd.XL_CELL_NUMBER: lambda value: int(value) if value.is_integer() else value,
        xlrd.XL_CELL_BOOLEAN: int,
    }
    return ([read.get(cell.ctype, str)(cell.value) for cell in row] for row in sheet.get_rows())


def _has_table(rows: Iterable[Sequence[Any]]) -> bool:
    filled = ([cell for cell in row if cell not in (None, "")] for row in islice(rows, SAMPLE_ROWS))
    return sum(len(row) > 1 and any(cells.number(c) is not None for c in row) for row in filled) > 1


def _grid(rows: Iterable[Sequence[Any]]) -> _Cells:
    """The rows, without the empty cells that formatting leaves to their right and below."""
    grid, width, height = [], 0, 0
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
