"""Parquet, Arrow and NumPy files. Their sizes are checked from their headers."""

import math
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io.formats import Format
from ab_pymc.io.source import Source
from ab_pymc.tables import limits
from ab_pymc.tables.choices import find, option, quoted
from ab_pymc.tables.columns import refuse_duplicates
from ab_pymc.tables.interpretation import flatten


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Report another library's failure on a damaged file, which may be of any type, as such."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles, extensions and the age of the writer
            yield
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"Reading {what} needs a package: pip install {error.name}") from None
    except Exception as error:
        raise InputError(
            f"This is not a readable {what} file ({str(error)[:200]}). Save it again."
        ) from None


def read_columnar(source: Source, kind: str) -> pd.DataFrame:
    """A Parquet or Arrow (Feather) table, with a stored index among its columns."""
    with parsing(kind.title()), source.open() as stream:
        import pyarrow as pa
        import pyarrow.parquet as pq

        if kind == "parquet":
            file = pq.ParquetFile(stream)
            about = file.metadata
            limits.check_shape(about.num_rows, about.num_columns)
            groups = map(about.row_group, range(about.num_row_groups))
            limits.check_size(sum(group.total_byte_size for group in groups))
            table = file.read(use_threads=False)
        else:
            file, batches = pa.ipc.open_file(stream), []
            for at in range(file.num_record_batches):
                batches.append(file.get_batch(at))
                limits.check_shape(sum(map(len, batches)), len(file.schema))
            table = pa.Table.from_batches(batches, file.schema)
        table.validate(full=True)
        refuse_duplicates(table.column_names)
        while any(pa.types.is_struct(kind) for kind in table.schema.types):
            table = table.flatten()
        return flatten(table.to_pandas(use_threads=False))[0]


def read_numpy(source: Source, kind: str, form: Format) -> pd.DataFrame:
    """A matrix, a structured array, or an archive with a vector for each column."""
    with parsing("NumPy"), source.open() as stream:
        if kind == "npy":
            return _frame(_array(stream))
        with zipfile.ZipFile(stream) as archive:
            names = [name.removesuffix(".npy") for name in archive.namelist()]
            limits.check_shape(0, len(names))
            if form.sheet is not None:
                names = [find(str(form.sheet), names, "array")]
            arrays = {}
            for name in names:
                with archive.open(f"{name}.npy") as member:
                    arrays[name] = _array(member)
        return _from_archive(arrays)


def _array(stream: IO[bytes]) -> np.ndarray:
    old = np.lib.format.read_magic(stream) == (1, 0)
    read_header = (
        np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
    )
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            "The array holds Python objects, which are never loaded since they can run code. Save "
            "an array of numbers."
        )
    limits.check_shape(math.prod(shape[:1]), math.prod(shape[1:]))
    limits.check_size(math.prod(shape) * dtype.itemsize)
    stream.seek(0)
    array = np.lib.format.read_array(stream, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _frame(array: np.ndarray) -> pd.DataFrame:
    if array.dtype.names and array.ndim == 1:
        return pd.DataFrame(array)
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufUS":
        raise InputError(
            f"The array must be numbers, examples by predictors, but it is {array.dtype} of shape "
            f"{array.shape}."
        )
    matrix = array[:, None] if array.ndim == 1 else array
    return pd.DataFrame(matrix, columns=[f"f{at + 1}" for at in range(matrix.shape[1])], copy=False)


def _from_archive(arrays: dict[str, Any]) -> pd.DataFrame:
    shapes = {array.shape for array in arrays.values()}
    if len(arrays) == 1:
        return _frame(*arrays.values())
    if len(shapes) == 1 and len(shapes.pop()) == 1:
        return pd.DataFrame(arrays)
    raise InputError(
        f"The arrays {quoted(arrays)} are not vectors of one length. Name the one that holds the "
        f"table with {option('sheet')}."
    )
