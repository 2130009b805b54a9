"""A file of any format as a clean, typed DataFrame, before any interpretation, or as a log."""

import io
import json
import math
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io import cells, logs
from ab_pymc.io.delimited import read_delimited
from ab_pymc.io.headers import from_grid
from ab_pymc.io.logs import Companion, Log
from ab_pymc.io.source import File, Format, Text, as_text, naming, parsing, plain_name, read_bytes
from ab_pymc.io.workbooks import read_workbook
from ab_pymc.messages import note, option
from ab_pymc.tables import limits
from ab_pymc.tables.choices import Choices, find
from ab_pymc.tables.columns import refuse_duplicates
from ab_pymc.tables.layouts import flatten, refuse_empty
from ab_pymc.wording import quoted

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile  # Inspect compresses its logs with Zstandard

type Content = pd.DataFrame | Log | Companion

_EXPORT = "Export CSV with a row for each example and model, and the columns id, model and score"
_NOT_READ = {
    rb"\x89HDF|CDF[\x01\x02]": (
        "This is a netCDF or HDF5 file. `ab-pymc show` and ab.load open a saved result; to compare "
        "PyMC models, give ab.compare a dict of az.loo results."
    ),
    rb"\x80[\x02-\x05]": "This is a pickle, which is never opened since it can run code. Save CSV.",
    rb"%PDF-": "This is a PDF. Save the table as CSV.",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "This is a web page or XML. Save the table as CSV.",
    rb"version https://git-lfs": "This is only a Git LFS pointer. Fetch the file: git lfs pull.",
}
# These hold results, and pass for tables until their first odd cell.
_OTHER_TOOLS = {
    r"(?i)(\s*+%.*+)*+\s*@relation\s": (
        "This is ARFF, which is not read. Export it as CSV, with a header that names the columns."
    ),
    r'\s*\{(\s*"evalId"|.*"promptIdx":)|.*,Grader Reason,Comment|'
    r'(?>.*,"?\[[^]\n]{1,99}] )(?s:.*)\[(PASS|FAIL|ERROR)]': (
        f"This is promptfoo's output, which is not read. {_EXPORT}: the test's number, the "
        "provider with its prompt, and 1 for a pass or 0 for a failure."
    ),
    r"((?=[\w. ]{22}\t)[\w.]+ +\t\S+\t *\S+\n){2}|\S+\s+Q0\s+\S+\s+\d+\s": (
        f"The files of trec_eval are not read. Score each run with trec_eval -q. {_EXPORT}: the "
        "query, the run, and the value of one measure. Leave out the rows for 'all'."
    ),
}


def read_frame(path: File, file_format: Format) -> pd.DataFrame:
    """The table in a file, or on standard input for "-".

    Column names are distinct text, "Unnamed: 0" and so on where the file has none. A column of
    numbers is numeric, with NaN for its gaps; one that mixes numbers and text keeps both.
    """
    content = read_content(path, file_format, Choices())
    with naming(path):
        if isinstance(content, Companion):
            raise InputError(content.refusal)
        if isinstance(content, Log):
            raise InputError("This is an evaluation log. `ab-pymc compare` and read_table read it.")
    return content


def read_content(path: File, file_format: Format, choices: Choices) -> Content:
    """What a file holds, whatever it is called. Of a log's fields, only labels are kept."""
    with naming(path), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        warnings.filterwarnings("ignore", "Reading `.npy`")  # about the age of the writer
        data = read_bytes(path)
        for pattern, advice in _NOT_READ.items():
            if re.match(pattern, data):
                raise InputError(advice)
        if data.startswith(b"PK\x03\x04"):
            content = _read_archive(data, path, file_format, choices.labelling)
        elif data.startswith(b"\xd0\xcf\x11"):
            content = read_workbook(data, file_format)
        elif data.startswith((b"PAR1\x15", b"ARROW1\0")):
            content = cells.typed(_read_columnar(data), file_format)
        elif data.startswith(b"\x93NUMPY"):
            with parsing("NumPy"):
                content = cells.typed(_from_array(_array(io.BytesIO(data))), file_format)
        else:
            content = _read_text(as_text(data, file_format.encoding), path, file_format, choices)
        if isinstance(content, pd.DataFrame):
            refuse_empty(content)
    return content


def _read_text(text: Text, path: File, file_format: Format, choices: Choices) -> Content:
    head = text.open().read(2**16)
    explained = file_format.skip_rows or choices.id_column or choices.model_column
    for pattern, advice in _OTHER_TOOLS.items():
        if not explained and re.match(pattern, head):
            raise InputError(advice)
    named_json = plain_name(path).lower().endswith((".json", ".jsonl", ".ndjson"))
    content: Content
    if file_format.delimiter is not None or not (
        named_json or re.match(r'\s*(\{\s*"|\[\s*[\[{])', head)
    ):
        content = read_delimited(text, file_format)
    else:
        rest = _json_values(text)
        first: Any = next(rest, {})
        values = chain([first], rest)
        log = logs.from_json(first, values, path, choices.labelling)
        content = log or _read_records(values, file_format)
    if text.encoding == "cp1252" and file_format.encoding is None:
        note(f"The text was read as Windows-1252. If names look wrong, give {option('encoding')}.")
    return content


def _read_archive(data: bytes, path: File, file_format: Format, fields: dict[str, str]) -> Content:
    with parsing("zip"):
        archive = zipfile.ZipFile(io.BytesIO(data))
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    limits.check_size(sum(sizes.values()))
    if "xl/workbook.xml" in sizes:
        limits.check_size(sum(sizes.values()), limits.MAX_DOCUMENT_BYTES)
        return read_workbook(data, file_format)
    if sizes and all(name.endswith(".npy") for name in sizes):
        with parsing("NumPy"):
            return cells.typed(_read_arrays(archive, file_format), file_format)
    for header in ("header.json", "_journal/start.json"):  # only a run that ended has the first
        if header in sizes:
            limits.check_size(max(sizes.values()), limits.MAX_DOCUMENT_BYTES)
            names = [name for name in sizes if re.fullmatch(r"(?s)samples/.*\.json", name)]
            with parsing("Inspect"):
                run = {"status": "started"} | json.loads(archive.read(header))
                if "reductions.json" in sizes:
                    run["reductions"] = json.loads(archive.read("reductions.json"))
                samples = (json.loads(archive.read(name)) for name in names)
                return logs.from_inspect(run, samples, path, fields)
    if "content.xml" in sizes or "xl/workbook.bin" in sizes:
        raise InputError("This kind of spreadsheet is not read. Save it as .xlsx or CSV.")
    raise InputError("This is a zip archive. Unpack it, and give the files inside.")


def _read_columnar(data: bytes) -> pd.DataFrame:
    """A Parquet or Arrow (Feather) table, with a stored index among its columns."""
    parquet = data.startswith(b"PAR1")
    with parsing("Parquet" if parquet else "Arrow"):
        import pyarrow as pa
        import pyarrow.dataset as ds

        kind = ds.ParquetFileFormat() if parquet else ds.IpcFileFormat()
        file = kind.make_fragment(pa.BufferReader(data))
        refuse_duplicates(file.physical_schema.names)
        limits.check_shape(file.count_rows(), len(file.physical_schema))
        limits.check_size(sum(part.total_byte_size for part in file.row_groups) if parquet else 0)
        table = file.to_table(use_threads=False)
        table.validate(full=True)
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        return flatten(table.to_pandas(use_threads=False))[0]


def _read_arrays(archive: zipfile.ZipFile, file_format: Format) -> pd.DataFrame:
    """The one array of an .npz file, or its vectors as columns."""
    names = [name.removesuffix(".npy") for name in archive.namelist()]
    names = names if file_format.sheet is None else [find(str(file_format.sheet), names, "array")]
    arrays = {name: _array(archive.open(f"{name}.npy"), len(names)) for name in names}
    shapes = {array.shape for array in arrays.values()}
    if len(arrays) == 1:
        return _from_array(*arrays.values())
    if len(shapes) == 1 and len(shapes.pop()) == 1:
        return pd.DataFrame(arrays)
    raise InputError(
        f"The arrays {quoted(arrays)} are not vectors of one length. Name the one that holds the "
        f"table with {option('sheet')}."
    )


def _array(stream: IO[bytes], columns: int = 1) -> np.ndarray:
    """An array, once its header shows that it is within the limits."""
    npy = np.lib.format
    old = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    if dtype.hasobject:
        raise InputError("Python objects are never loaded, since they can run code. Save numbers.")
    width = shape[1:] or [len(dtype.names or ()) or columns]
    limits.check_shape(math.prod(shape[:1]), math.prod(width))
    limits.check_size(math.prod(shape) * dtype.itemsize)
    stream.seek(0)
    return np.load(stream).astype(dtype.newbyteorder("="), copy=False)


def _from_array(array: np.ndarray) -> pd.DataFrame:
    if array.dtype.names and array.ndim == 1:
        return pd.DataFrame(array)
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufUS":
        raise InputError(
            f"The array must be numbers, examples by predictors, but it is {array.dtype} of shape "
            f"{array.shape}."
        )
    return pd.DataFrame(array, copy=False).rename(columns=lambda at: f"f{at + 1}")


def _json_values(text: Text) -> Iterator[Any]:
    """Each line's value, or the one value of a document. A list counts as its items."""
    stream = text.open()
    lines = ((line, at) for at, line in enumerate(stream, 1) if line.strip())
    limits.check_size(len(text.data) * (text.lines < 2), limits.MAX_DOCUMENT_BYTES)
    line, at = next(lines, ("[]", 1))
    try:
        first = _loads(line, at)
    except InputError:
        limits.check_size(len(text.data), limits.MAX_DOCUMENT_BYTES)
        first = _loads(line + stream.read(), at)
    values = (_loads(*line) for line in lines)
    if (second := list(islice(values, 1))) and isinstance(first, dict | list):
        limits.check_shape(text.lines, len(first))
    return chain(first if isinstance(first, list) and not second else [first], second, values)


def _loads(text: str, line: int) -> Any:
    try:
        value = _DECODER.decode(text)
        if "\\ud" in text or "\\uD" in text:  # half an emoji, which no output could hold
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        return value
    except json.JSONDecodeError as error:
        at = line + min(error.lineno - 1, text.rstrip().count("\n"))
        problem = f"Line {at:,} is not valid JSON ({error.msg}, column {error.colno})"
    except InputError as error:
        problem = f"From line {line:,}, {error}"
    except (RecursionError, ValueError):
        problem = f"From line {line:,}, the JSON is nested too deeply or has too long a number"
    raise InputError(f"{problem}. Correct it, or write the file again.")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(content := dict(pairs)) < len(pairs):
        repeated = [key for key, times in Counter(key for key, _ in pairs).items() if times > 1]
        raise InputError(f"an object has the duplicate key {quoted(repeated)}")
    return content


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _read_records(values: Iterator[Any], file_format: Format) -> Content:
    """The table of objects or lists, one a row, or of one object that holds the columns."""
    rows = [row for row in values if row != {}]
    if len(rows) == 1 and isinstance(rows[0], dict):
        rows = _unwrapped(rows[0])
    if rows and all(isinstance(row, list) for row in rows):
        limits.check_shape(len(rows), max(map(len, rows)))
        return from_grid(rows, file_format, keep_empty=True)
    for at, row in enumerate(rows):
        if not isinstance(row, dict):
            raise InputError(f"Item {at + 1} is not an object. Give one object for each row.")
        rows[at] = logs.flat(row)
    limits.check_shape(len(rows), len({key for row in rows for key in row}))
    return cells.typed(pd.DataFrame(rows, dtype=object), file_format)


def _unwrapped(document: dict[str, Any]) -> list[Any]:
    """The rows of a document such as DataFrame.to_json writes, in any of its orientations."""
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    objects = {key: value for key, value in document.items() if isinstance(value, dict)}
    records = [value for value in lists.values() if value and isinstance(value[0], dict)]
    if {"columns", "data"} <= set(lists) and all(isinstance(row, list) for row in lists["data"]):
        if len(index := lists.get("index", [])) != len(lists["data"]):
            return [lists["columns"], *lists["data"]]
        rows = ([label, *row] for label, row in zip(index, lists["data"], strict=True))
        return [["", *lists["columns"]], *rows]
    if len(records) == 1:
        return records[0]
    if len(lists) == len(document) and not records:
        if len({len(value) for value in lists.values()}) > 1:
            raise InputError(f"The lists {quoted(lists)} differ in length. Give one value a row.")
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    ids = Counter(key for column in objects.values() for key in column)
    if len(objects) == len(document) and max(ids.values(), default=0) >= min(2, len(objects)):
        limits.check_shape(len(ids), len(objects))
        return [{"Unnamed: 0": at} | {k: v.get(at) for k, v in objects.items()} for at in ids]
    if lists or objects:
        raise InputError(f"This JSON, with {quoted(document)}, is not one table. {_EXPORT}.")
    return [document]
