"""Which format a file is in, by its content first, and what the user has said about it."""

import re
import zipfile
from dataclasses import dataclass

from ab_pymc import arguments
from ab_pymc.errors import InputError
from ab_pymc.io.source import Source, Text
from ab_pymc.tables import limits

_SIGNATURES = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\x93NUMPY": "npy", b"\xd0\xcf\x11": "xls"}
_NOT_TABLES = {
    rb"\x89HDF|CDF[\x01\x02]": (
        "This is a netCDF or HDF5 file. `ab-pymc show` and ab.load open a saved result; to compare "
        "PyMC models, give ab.compare a dict of az.loo results."
    ),
    rb"\x80[\x02-\x05]": "This is a pickle, which is never opened since it can run code. Save CSV.",
    rb"%PDF-": "This is a PDF. Save the table as CSV.",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "This is a web page or XML. Save the table as CSV.",
    rb"version https://git-lfs": "This is only a Git LFS pointer. Fetch the file: git lfs pull.",
}


@dataclass(frozen=True)
class Format:
    """How a file is written. Whatever is None is found from the file."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    header: bool | None = None
    skip_rows: int = 0

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            named = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
            mark = named.get(str(self.delimiter), str(self.delimiter))
            if len(mark) != 1 or mark in '"\r\n\0' or not mark.isascii():
                raise InputError(
                    f"delimiter must be one character, 'tab' or 'space', not {mark!r}."
                )
            object.__setattr__(self, "delimiter", mark)
        if self.decimal is not None:
            arguments.choice("decimal", self.decimal, [".", ","])
        if self.header is not None:
            arguments.flag("header", self.header)
        skip = arguments.whole_number("skip_rows", self.skip_rows or 0, at_most=limits.MAX_ROWS)
        object.__setattr__(self, "skip_rows", skip)


def binary_kind(source: Source) -> str | None:
    """The name of a binary format that we read, or None for what may be text."""
    head = source.head(64)
    for signature, kind in _SIGNATURES.items():
        if head.startswith(signature) and (b"\0" in head or not head.isascii()):
            return kind
    for pattern, advice in _NOT_TABLES.items():
        if re.match(pattern, head):
            raise InputError(advice)
    return _zipped_kind(source) if head.startswith(b"PK\x03\x04") else None


def is_json(text: Text) -> bool:
    """Whether the text is JSON or JSON Lines, whatever the file is called."""
    if text.source.suffix in (".json", ".jsonl", ".ndjson"):
        return True
    with text.open() as stream:
        return re.match(r'\s*(\{\s*"|\[\s*[\[{])', stream.read(1000)) is not None


def _zipped_kind(source: Source) -> str:
    try:
        with source.open() as stream, zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise InputError(f"The file is damaged or cut short ({error}). Save it again.") from None
    names = [member.filename for member in members]
    size = sum(member.file_size for member in members)
    if "xl/workbook.xml" in names:
        limits.check_size(size, limits.MAX_DOCUMENT_BYTES)
        return "xlsx"
    if names and all(name.endswith(".npy") for name in names):
        limits.check_size(size)
        return "npz"
    if source.suffix == ".eval" or "_journal/start.json" in names:
        raise InputError(
            "This is an Inspect log in its binary form. Make JSON of it with "
            "`inspect log convert --to json --output-dir json LOG`."
        )
    if "content.xml" in names or "xl/workbook.bin" in names:
        raise InputError("This kind of spreadsheet is not read. Save it as .xlsx or CSV.")
    raise InputError("This is a zip archive. Unpack it, and give the files inside.")
