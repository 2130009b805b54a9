"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io.source import Format
from ab_pymc.messages import ask, note
from ab_pymc.tables.columns import refuse_duplicates
from ab_pymc.tables.names import is_unnamed, role_of
from ab_pymc.wording import quoted

MISSING = frozenset(
    {"", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "-nan", "null", "NULL", "<NA>", "#N/A", "#NV"}
)
# Among numbers these are gaps too, but among labels they are labels.
_GAPS = MISSING | {"None", "none", "na", "-", "--", "\u2013", "\u2014", "?", "."}
_TRUTH_VALUES = dict.fromkeys(["true", "wahr", "vrai", "verdadero", "vero", "waar"], 1.0)
_TRUTH_VALUES |= dict.fromkeys(["false", "falsch", "faux", "falso", "onwaar"], 0.0)
_PLAIN = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.ASCII)
_WHOLE = re.compile(r"|-?(0|[1-9]\d{0,14})(\.0+)?")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([, '\u2019]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. '\u2019]\d{3})+(,\d*)?"),
}
_SAMPLE = 1000


def number(cell: Any, decimal: str = ".") -> float | None:
    """The cell's value, or None if it is no number.

    >>> number("12,5 %"), number("TRUE"), number("1,234"), number("1,234", ","), number("x")
    (0.125, 1.0, 1234.0, 1.234, None)
    """
    if isinstance(cell, str):
        value = _written(cell, decimal)
        return _written(cell, "," if decimal == "." else ".") if value is None else value
    if isinstance(cell, int | float | np.integer | np.floating | np.bool_):
        return float(cell) if abs(int(cell) if isinstance(cell, int) else 0) < 1e308 else np.inf
    return None


def decimal_mark(cells: Iterable[Any], *, semicolons: bool = False) -> str:
    """The decimal mark that the cells show. "1,234" alone shows none, and is refused."""
    votes, doubtful, hundreds = {".": 0, ",": 0}, {}, False
    for cell in {cell for cell in cells if isinstance(cell, str) and len(cell) < 40}:
        point, comma = _written(cell, "."), _written(cell, ",")
        if (point is None) != (comma is None):
            votes["," if point is None else "."] += 1
        elif point != comma:
            doubtful["," if "," in cell else "."] = cell.strip()
        else:
            hundreds |= point is not None and 100 <= abs(point) < 1000
    if votes["."] != votes[","]:
        return max(votes, key=votes.__getitem__)
    if not doubtful:
        return "."
    # Semicolons go with decimal commas. There, 1.234 beside 987 may be a count of thousands.
    if set(doubtful) == {","} and semicolons:
        return ","
    if set(doubtful) == {"."} and not (semicolons and hundreds):
        return "."
    cell = doubtful.get(",") or doubtful["."]
    ask(
        "Which is the decimal mark?",
        *((f"{cell!r} is {_written(cell, mark):g}", {"decimal": mark}) for mark in ".,"),
    )
    return "."


def tidy(text: str) -> str:
    """Text without stray spaces, and with each accent in one spelling."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\ufeff\u200b")


def typed(frame: pd.DataFrame, file_format: Format) -> pd.DataFrame:
    """Turn text into numbers where it can be, and drop the columns that are wholly blank.

    A column that holds both keeps both, so that its faulty cells can be named later.
    """
    names = [tidy(name) for name in frame]
    refuse_duplicates(names)
    frame = frame.set_axis(pd.Index(names, name=frame.columns.name), axis=1)
    loose = [name for name, kind in frame.dtypes.items() if kind.kind == "O"]
    decimal = file_format.decimal or decimal_mark(
        cell for name in loose if role_of(name) != "id" for cell in frame[name].head(_SAMPLE)
    )
    percents = []
    if loose:
        columns = dict(frame.items())
        for name in loose:
            columns[name], in_percent = _typed(frame[name], decimal, file_format.has_labels(name))
            percents += [name] if in_percent else []
        frame = pd.DataFrame(columns, copy=False).rename_axis(columns=frame.columns.name)
    if percents:
        note(f"Percentages were read as fractions (85% is 0.85) in {quoted(percents)}.")
    return frame.drop(columns=[n for n in frame if is_unnamed(n) and frame[n].isna().all()])


def _written(cell: str, decimal: str) -> float | None:
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    text = text.strip().lower()
    if text in _TRUTH_VALUES:
        return _TRUTH_VALUES[text]
    percent = text.endswith("%")
    text = text.removesuffix("%").rstrip()
    if _GROUPED[decimal].fullmatch(text):
        text = re.sub(rf"[^-\d{decimal}]", "", text)
    elif decimal == "," and "." in text:
        return None
    text = text.replace(decimal, ".")
    if not _PLAIN.fullmatch(text):
        return None
    if percent and text[-1] not in "fy" and "e" not in text:
        return float(f"{text}e-2")  # exactly the float that 0.853 gives, unlike 85.3 / 100
    return float(text) / (100 if percent else 1)


def _typed(column: pd.Series, decimal: str, has_labels: bool) -> tuple[pd.Series, bool]:
    """The column with its numbers as numbers, and whether any was a percentage."""
    name = str(column.name)
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object).map(_scalar)
        if column.dtype.kind != "O":
            return column, False
    sample = column.dropna().head(_SAMPLE).unique()
    if isinstance(column.dtype, pd.StringDtype) and _stays_text(name, sample, decimal):
        if not column.str.isascii().all():
            column = column.str.normalize("NFC").str.replace("\xa0", " ")
        text = column.str.strip()
        return text.mask(text == ""), False
    codes, cells = pd.factorize(column.astype(object))
    cells = [tidy(cell) if isinstance(cell, str) else cell for cell in cells]
    numbers: list[Any] = [number(cell, decimal) for cell in cells]
    codes_kept = [has_labels and _is_code(cell, decimal) for cell in cells]
    for at in np.flatnonzero(codes_kept):
        numbers[at] = cells[at].replace(decimal, ".")
    only_numbers = all(
        value is not None or cell in _GAPS for cell, value in zip(cells, numbers, strict=True)
    )
    gaps = _GAPS if only_numbers else {""}
    values = [
        value if value is not None else np.nan if cell in gaps else cell
        for cell, value in zip(cells, numbers, strict=True)
    ]
    array = np.array(
        [*values, np.nan], dtype=float if only_numbers and not any(codes_kept) else object
    )[codes]
    signs = [isinstance(cell, str) and cell.endswith("%") for cell in cells]
    in_percent = array.dtype == float and any(signs)
    if in_percent:
        bare = np.array([*(not sign for sign in signs), False])[codes] & (np.abs(array) > 1)
        if bare.any():
            row = int(bare.argmax())
            raise InputError(
                f"Row {row + 1}, column {name!r} is {array[row]:g} among percentages. Give all "
                "of them a % sign, or none."
            )
    return pd.Series(array, column.index).infer_objects(), in_percent


def _scalar(cell: Any) -> Any:
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return np.nan
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, int) and not -(2**63) <= cell < 2**63:
        return str(cell)
    return cell if isinstance(cell, str | int | float | np.number | np.bool_) else str(cell)


def _stays_text(name: str, sample: Any, decimal: str) -> bool:
    """Whether a column is sure to hold labels, so that its cells need no second look."""
    cells = [tidy(cell) for cell in sample]
    if role_of(name) == "id" and sum(not _WHOLE.fullmatch(c) for c in cells) > 8:  # not just totals
        return True
    numbers = any(number(cell, decimal) is not None for cell in cells)
    return not numbers and any(cell not in _GAPS for cell in cells)


def _is_code(cell: Any, decimal: str) -> bool:
    """Whether a label would lose its spelling as a number, as "007" and "1.10" would."""
    text = cell.replace(decimal, ".") if isinstance(cell, str) else ""
    return bool(_PLAIN.fullmatch(text)) and not _WHOLE.fullmatch(text)
