"""Files, folders and standard input, as bytes and as text."""

import io
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Self

from xopen import xopen

from ab_pymc import arguments
from ab_pymc.errors import InputError
from ab_pymc.messages import ask, note, on_command_line, option
from ab_pymc.tables import limits
from ab_pymc.tables.choices import Choices
from ab_pymc.tables.names import role_of
from ab_pymc.wording import quoted
from ab_pymc.writing import expanded

type File = str | os.PathLike[str]

# How lm-evaluation-harness ends the names of a run's files.
DATED = re.compile(r"(?P<stem>.+)_(?P<date>\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl?")
_TABLE = re.compile(r"(?i).*\.(csv|tsv|jsonl?|ndjson|parquet|feather|arrow|xlsx?|eval)")
_MAY_HOLD_RESULTS = re.compile(r"(?i)(?!readme|licen[cs]e).*\.(txt|dat|np[yz]|ods|pkl|zip)")
_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be cp1252"
_CHUNK = 2**22


@dataclass(frozen=True)
class Format:
    """How a file is written. Whatever is None is found from the file.

    ``labels`` are the columns that the user has named as labels, and ``all_labels`` says that the
    predictions are labels too. Their cells keep their spelling, so that 1.1 is not 1.10.
    """

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    header: bool | None = None
    skip_rows: int = 0
    labels: tuple[str, ...] = ()
    all_labels: bool = False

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

    def knowing(self, choices: Choices, *more: str) -> Self:
        """The same, with the columns that the choices name as labels."""
        named = [*choices.id_column, *choices.labelling.values(), *more]
        named += filter(None, [choices.model_column, choices.truth, choices.runs])
        labels = tuple(name.casefold() for name in named)
        return replace(self, labels=labels, all_labels=choices.predicts_labels)

    def has_labels(self, column: str) -> bool:
        return self.all_labels or column.casefold() in self.labels or role_of(column) is not None


@dataclass(frozen=True)
class Text:
    """Bytes that are known to decode, and how many lines they hold."""

    data: bytes
    encoding: str
    lines: int = 0

    def open(self) -> IO[str]:
        """The text without its byte-order mark, and with every kind of line end as one."""
        stream = io.TextIOWrapper(io.BytesIO(self.data), self.encoding)
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        return stream


def shown(path: File) -> str:
    """A path as messages name it."""
    return "standard input" if path == "-" else str(path)


def plain_name(path: File) -> str:
    """The file's name, without the ending of its compression."""
    return "stdin" if path == "-" else re.sub(r"(?i)\.(gz|bz2|xz|zst)$", "", Path(path).name)


def located(path: File) -> Path:
    """The absolute path, with ``~`` expanded."""
    return expanded(path).absolute()


@contextmanager
def naming(path: File) -> Iterator[None]:
    """Say which file an error is about, and turn a failure to read it into such an error."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{shown(path)}: {error}") from None
    except FileNotFoundError:
        problem = "There is no such file. Check its name and the working directory."
        raise InputError(f"{shown(path)}: {problem}") from None
    except OSError as error:
        raise InputError(f"{shown(path)}: The file cannot be read ({error.strerror}).") from None


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Report another library's failure on a damaged file, which may be of any type, as such."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except ImportError as error:
        raise InputError(f"Reading {what} needs a package: pip install {error.name}") from None
    except Exception as error:
        raise InputError(
            f"The {what} file is damaged or cut short, and cannot be read ({str(error)[:200]}). "
            "Save it again."
        ) from None


def files_of(paths: File | Iterable[File]) -> list[str]:
    """The files that a path, or several, stand for."""
    one = isinstance(paths, str | bytes) or hasattr(paths, "read")
    given = list(paths) if isinstance(paths, Iterable) and not one else [paths]
    names = [os.fspath(path) if isinstance(path, str | os.PathLike) else "" for path in given]
    if not names or not all(name and "\0" not in name for name in names):
        raise InputError("path must be the path of a file, a list of paths, or a DataFrame.")
    files: dict[str, str] = {}
    for name in names:
        with naming(name):
            found = _inside(name) if name != "-" and located(name).is_dir() else [name]
        for file in found:
            if (real := os.path.realpath(located(file))) in files:
                raise InputError(f"{shown(file)} is given twice. Give each file once.")
            files[real] = file
    return list(files.values())


def _inside(name: str) -> list[str]:
    """The harness's logs at any depth; or else the tables at the top; or else those below."""
    folder = located(name) if name.startswith("~") else Path(name)
    found: list[Path] = []
    closed: list[OSError] = []
    for parent, folders, files in folder.walk(on_error=closed.append):
        folders[:] = [inner for inner in folders if not inner.startswith(".")]
        found += [parent / file for file in files if not file.startswith(("._", "~$"))]
    found += [Path(error.filename) for error in closed]
    found = [file for file in found if file.name[:1] != "." or _TABLE.fullmatch(plain_name(file))]
    unpacked = {file for file in found if file.name == plain_name(file)}
    tables = [
        file
        for file in sorted(found)
        if _TABLE.fullmatch(plain_name(file))
        and not file.name.startswith(".")
        and (file in unpacked or file.with_suffix("") not in unpacked)
    ]
    taken = [file for file in tables if DATED.fullmatch(plain_name(file))]
    doubtful = []
    if not any(file.name.startswith("samples_") for file in taken):
        taken = [file for file in tables if file.parent == folder] or tables
        others = (file for file in found if _MAY_HOLD_RESULTS.fullmatch(plain_name(file)))
        doubtful = sorted({*tables, *others, *(Path(x.filename) for x in closed)} - set(taken))
    if not taken:
        raise InputError("The folder holds no table and no log. Name the files.")
    if doubtful:
        ask(
            f"Are there results in {quoted(doubtful, 10)} too? Name the files, not the folder:"
            f"\n    {_spelled([*taken, *doubtful])}  # yes\n    {_spelled(taken)}  # no"
        )
    if rest := sorted(str(file.relative_to(folder)) for file in set(found).difference(taken)):
        note(f"Not read in {name}: {quoted(rest, 10)}.")
    return list(map(str, taken))


def _spelled(files: list[Path]) -> str:
    names = list(map(str, files))
    return shlex.join(names) if on_command_line.get() else repr(names)


def read_bytes(path: File) -> bytes:
    """All that a file holds, expanded if it is compressed. "-" is standard input."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError("This is not the path of a file.")
    if path == "-":
        if sys.stdin is None:
            raise InputError("It is closed. Pipe a table in, or name a file.")
        data = b"".join(_chunks(getattr(sys.stdin, "buffer", sys.stdin), limits.MAX_DOCUMENT_BYTES))
    else:
        with (file := located(path)).open("rb") as stream:
            limits.check_size(file.stat().st_size)
            pipe = _chunks(stream, limits.MAX_DOCUMENT_BYTES)
            data = stream.read() if file.is_file() else b"".join(pipe)
    with parsing("compressed"), xopen(io.BytesIO(data), "rb", threads=0) as stream:
        # Measured before any is kept, since a small file can expand to more than fits in memory.
        size = sum(map(len, _chunks(stream, limits.MAX_BYTES)))
        stream.seek(0)
        return stream.read(size)


def _chunks(stream: IO, most: int) -> Iterator[bytes]:
    size = 0
    while chunk := stream.read(_CHUNK):
        limits.check_size(size := size + len(chunk), most)
        yield chunk.encode() if isinstance(chunk, str) else chunk


def as_text(data: bytes, encoding: str | None) -> Text:
    """The bytes as text, in the encoding that is given or that chardet finds."""
    text, lines = Text(data, _encoding(data) if encoding is None else encoding), 0
    try:
        with text.open() as stream:
            while chunk := stream.read(_CHUNK):
                if "\0" in chunk:  # the CSV parser would cut the cell short there, silently
                    line = lines + chunk.count("\n", 0, chunk.index("\0")) + 1
                    raise InputError(
                        f"Line {line:,} holds a zero byte, so this is damaged text, or a format "
                        "that is not read. Save the table as CSV."
                    )
                lines += chunk.count("\n")
                limits.check_shape(lines, 0)
    except (LookupError, TypeError):
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeError:
        raise InputError(
            f"This is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. If it is text, "
            f"name its encoding with {option('encoding')}. If not, save the table as CSV."
        ) from None
    return Text(data, text.encoding, lines)


def _encoding(data: bytes) -> str:
    import chardet

    # Without a space before it, a header that starts with BM25 or ID3 passes for a picture or song.
    data = b" " * data[:2].isalpha() + data
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS.split(), compat_names=False
    )
    return found["encoding"] or "utf-8"
