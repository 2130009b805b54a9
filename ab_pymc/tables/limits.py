"""How large a table may be. Every limit is far above real use, and checked before parsing."""

from ab_pymc.errors import InputError

MAX_BYTES = 4 * 10**9
MAX_DOCUMENT_BYTES = 10**9  # for what is parsed whole: JSON, and the inside of a workbook
MAX_ROWS = 50_000_000
MAX_COLUMNS = 20_000
MAX_CELLS = 250_000_000
MAX_SHEET_CELLS = 25_000_000


def check_size(size: int, most: int | None = None) -> None:
    """Refuse a file, or what it expands to, that is too large."""
    most = most or MAX_BYTES
    if size > most:
        raise InputError(
            f"The file holds more than the limit of {most:,} bytes. Keep only the columns of ids "
            "and results."
        )


def check_shape(rows: int, columns: int, cells: int | None = None) -> None:
    """Refuse a table that is too long, too wide, or too large in all."""
    for count, most, what in [
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, cells or MAX_CELLS, "cells"),
    ]:
        if count > most:
            raise InputError(
                f"The table has at least {count:,} {what}, and the limit is {most:,}. Give fewer "
                "predictors, or a random sample of the examples."
            )
