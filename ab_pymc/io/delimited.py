"""CSV, TSV and their kin. The first lines settle the dialect; pandas parses the rest."""

import csv
import io
import re
import warnings
from collections import Counter
from dataclasses import replace
from itertools import islice

import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io import cells
from ab_pymc.io.headers import SAMPLE_ROWS, Header, find_header, without_filler
from ab_pymc.io.source import Format, Text
from ab_pymc.messages import note, option
from ab_pymc.tables import limits
from ab_pymc.tables.names import role_of

_DELIMITERS = "\t;|,"  # ties go to the first
_LONGEST_LINE = 2**24
_SAMPLE_CHARACTERS = 2**20
_SAMPLE_CELLS = 10_000


def read_delimited(text: Text, file_format: Format) -> pd.DataFrame:
    """The typed table of a delimited text."""
    skip, lines, whole = _first_lines(text, file_format.skip_rows)
    delimiter = file_format.delimiter
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):  # Excel's hint
        skip, lines, delimiter = skip + 1, lines[1:], delimiter or declared[1]
    delimiter = delimiter or _sniff(lines)
    if mended := _with_stray_quotes_kept(text, delimiter, lines):
        return read_delimited(mended, file_format)
    rows, ends = _split(lines, delimiter)
    # Line breaks inside quotes make more lines than rows.
    height = (text.lines - skip) * len(rows) // max(len(lines), 1)
    if not whole and len(rows) > 2:
        rows.pop()  # a quoted cell may run on past the sample
    width = max(map(len, rows), default=0)
    limits.check_shape(0, width)
    header = find_header(rows, file_format.header)
    body = rows[header.start :][: max(5, _SAMPLE_CELLS // width)]
    limits.check_shape(height - header.start, width)
    sample = {
        name: [row[at] for row in body if at < len(row)] for at, name in enumerate(header.names)
    }
    decimal = file_format.decimal or cells.decimal_mark(
        (cell for name, column in sample.items() if role_of(name) != "id" for cell in column),
        semicolons=delimiter == ";",
    )
    skip += ends[header.start - 1] if header.start else 0
    labels = [n for n, x in sample.items() if _holds_text(x, decimal, file_format.has_labels(n))]
    frame = _parse(text, skip, header, delimiter, decimal, labels)
    gaps_only = frame.iloc[:, 0].hasnans and _has_row_of_gaps(text, delimiter)
    dialect = ["cells are separated by semicolons"] * (delimiter == ";")
    dialect += ["the decimal mark is a comma"] * (decimal == ",")
    if dialect:
        note(f"{', and '.join(dialect).capitalize()}.")
    return cells.typed(
        without_filler(frame, keep_empty=gaps_only), replace(file_format, decimal=decimal)
    )


def _with_stray_quotes_kept(text: Text, delimiter: str, sample: list[str]) -> Text | None:
    """The text with its unpaired quotes escaped, if each is on a line that is a whole row.

    A program that never quotes wrote those. Read as quoting, they would swallow the rows between.
    """
    if b'"' not in text.data or delimiter == " " or not sample:
        return None
    usual = Counter(line.count(delimiter) for line in sample).most_common(1)[0][0]
    with text.open() as stream:
        odd = {line: line.rstrip("\n").split(delimiter) for line in stream if line.count('"') % 2}
    opening = [cell for row in odd.values() for cell in row if cell.lstrip().startswith('"')]
    if not any(cells.number(cell.replace('"', "")) is None for cell in opening):
        return None
    for row in odd.values():
        if len(row) != usual + 1 or all(cells.number(cell) is None for cell in row):
            return None
    escaped = io.StringIO()
    writer = csv.writer(escaped, delimiter=delimiter, lineterminator="\n")
    with text.open() as stream:
        for line in stream:
            writer.writerow(odd[line]) if line in odd else escaped.write(line)
    note("Unpaired quotation marks were read as text.")
    return Text(escaped.getvalue().encode(), "utf-8", text.lines)


def _first_lines(text: Text, skip: int) -> tuple[int, list[str], bool]:
    """How many lines were skipped, a sample of the next, and whether that is all of them."""
    lines: list[str] = []
    size = 0
    with text.open() as stream:
        for line in islice(iter(lambda: stream.readline(_LONGEST_LINE), ""), skip, None):
            if len(line) == _LONGEST_LINE:
                raise InputError(
                    f"A line is longer than the limit of {_LONGEST_LINE:,} characters."
                )
            if not lines and not line.strip():
                skip += 1
                continue
            lines.append(line)
            size += len(line)
            if len(lines) >= SAMPLE_ROWS or (size > _SAMPLE_CHARACTERS and len(lines) > 20):
                return skip, lines, False
    return skip, lines, True


def _split(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The rows, and the number of the line on which each ends."""
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip().removeprefix("# ") for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, ends = [], []
    usual_limit = csv.field_size_limit(2**31 - 1)
    try:
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    finally:
        csv.field_size_limit(usual_limit)
    return rows, ends


def _sniff(lines: list[str]) -> str:
    """The delimiter that splits the most rows into the same number of cells."""

    def regularity(delimiter: str) -> float:
        if not any(delimiter in line for line in lines):
            return 0.0
        widths = [len(row) for row in _split(lines, delimiter)[0] if row]
        counts = Counter(width for width in widths if width > 1)
        return max(counts.values(), default=0) / max(len(widths), 1)

    shares = {delimiter: regularity(delimiter) for delimiter in _DELIMITERS}
    # In "0,5;0,3" commas are as regular as semicolons, and a title may tip the balance.
    if shares[","] and any(re.search(r"\d,\d+%?[;\t]", line) for line in lines):
        shares[","] *= 0.75
    best = max(shares, key=shares.__getitem__)
    if shares[best] < 0.5 and regularity(" ") > 0.7:
        return " "
    return best if shares[best] else ","


def _holds_text(sample: list[str], decimal: str, has_labels: bool) -> bool:
    """Whether pandas must leave a column alone: "NA" may be a label, and "007" an id."""
    filled = [cell.strip() for cell in sample if cell.strip() not in cells.MISSING]
    if has_labels:
        return not all(re.fullmatch(r"0|[1-9]\d{0,14}", cell) for cell in filled)
    return sum(cells.number(cell, decimal) is None for cell in filled[:20]) > len(filled[:20]) / 2


def _parse(
    text: Text, skip: int, header: Header, delimiter: str, decimal: str, labels: list[str]
) -> pd.DataFrame:
    gaps = {name: [""] if name in labels else cells.MISSING for name in header.names}
    with text.open() as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # cells.typed settles those columns
        for _ in range(skip):
            stream.readline()
        try:
            frame = pd.read_csv(
                stream,
                sep=r"\s+" if delimiter == " " else delimiter,
                header=None,
                names=header.names,
                dtype=dict.fromkeys(labels, "str"),
                decimal="." if decimal == delimiter else decimal,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=gaps,
            )
        except (ValueError, OverflowError) as error:
            raise InputError(_explain(str(error), skip)) from None
    if not isinstance(frame.index, pd.RangeIndex):  # pandas' answer to a first row too long
        raise InputError(_explain(f"Expected {frame.shape[1]} fields in line 1, saw more", skip))
    return frame


def _has_row_of_gaps(text: Text, delimiter: str) -> bool:
    """Whether a line is like "NA,NA", which is an example without results, not an empty row."""
    gap = "|".join(map(re.escape, cells.MISSING - {""}))
    between = rf'[\s"{re.escape(delimiter)}]*+'
    row = re.compile(f"{between}(({gap}){between})+")
    with text.open() as stream:
        return any(map(row.fullmatch, stream))


def _explain(problem: str, skipped: int) -> str:
    if found := re.search(r"Expected (\d+) fields in line (\d+), saw (\w+)", problem):
        return (
            f"Line {int(found[2]) + skipped:,} has {found[3]} cells, where the table has "
            f"{found[1]} columns. Put quotes around a cell that holds the delimiter, or give "
            f"{option('delimiter')}."
        )
    if found := re.search(r"EOF inside string starting at row (\d+)", problem):
        return f"A quote that opens near line {int(found[1]) + skipped + 1:,} is never closed."
    return f"The text cannot be read as a table ({problem.strip()})."
