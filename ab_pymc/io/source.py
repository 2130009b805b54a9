"""A file, a compressed file or standard input, as bytes or as text that can be read twice."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ab_pymc.errors import InputError
from ab_pymc.tables import limits
from ab_pymc.tables.choices import option

_CHUNK = 2**22
_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass(frozen=True)
class Source:
    """Where bytes come from. ``path`` is None for standard input."""

    path: Path | None
    size: int
    open: Callable[[], IO[bytes]]

    @property
    def name(self) -> str:
        """The file's name, without the ending of its compression."""
        return "stdin" if self.path is None else re.sub(r"\.(gz|bz2|xz)$", "", self.path.name)

    @property
    def suffix(self) -> str:
        return Path(self.name).suffix.lower()

    def head(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)


@dataclass(frozen=True)
class Text:
    """A source that is known to decode, and how many lines it has."""

    source: Source
    encoding: str
    lines: int
    notes: tuple[str, ...] = ()

    def open(self) -> IO[str]:
        """The text without its byte-order mark, and with every kind of line end as one."""
        stream = io.TextIOWrapper(self.source.open(), self.encoding)
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        return stream


def shown(path: Any) -> str:
    """A path as messages name it."""
    return "standard input" if path == "-" else str(path)


@contextmanager
def naming(path: Any) -> Iterator[None]:
    """Say which file an error is about, and turn a failure to read it into such an error."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{shown(path)}: {error}") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{shown(path)}: The file cannot be read ({reason}).") from None


def open_source(path: Any) -> Source:
    """Find the file, and check its size, compressed and not. "-" is standard input."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError("This is not the path of a file.")
    if path == "-":
        source = _in_memory(None, getattr(sys.stdin, "buffer", sys.stdin))
    else:
        file = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises for an unknown user)
        if not file.exists():
            raise InputError("There is no such file. Check its name and the working directory.")
        if file.is_file():
            source = Source(file, file.stat().st_size, lambda: file.open("rb"))
        else:  # a pipe, which can be read only once
            with file.open("rb") as pipe:
                source = _in_memory(file, pipe)
    limits.check_size(source.size)
    for signature, expand in _COMPRESSIONS.items():
        if re.match(signature, source.head(10)):
            return _expanded(source, expand)
    return source


def as_text(source: Source, encoding: str | None) -> Text:
    """Settle the encoding, and count the lines, in one pass that keeps nothing."""
    if encoding is not None:
        try:
            return Text(source, encoding, _count_lines(source, encoding))
        except (LookupError, TypeError):
            raise InputError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
        except UnicodeError:
            raise InputError(f"The text is not {encoding}. Give another encoding.") from None
    for guess in _encodings(source.head(4096)):
        try:
            lines = _count_lines(source, guess)
        except UnicodeError:
            continue
        note = (
            "The text is not UTF-8, and was read as Windows-1252. If names look wrong, give "
            f"{option('encoding')}."
        )
        return Text(source, guess, lines, (note,) if guess == "cp1252" else ())
    raise InputError(
        f"The text is not UTF-8, UTF-16 or Windows-1252. Name its encoding with "
        f"{option('encoding')}, or save it as UTF-8."
    )


def _in_memory(path: Path | None, stream: Any) -> Source:
    if stream is None:
        raise InputError("It is closed. Pipe a table in, or name a file.")
    buffer = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        buffer.write(chunk.encode() if isinstance(chunk, str) else chunk)
        limits.check_size(buffer.tell(), limits.MAX_DOCUMENT_BYTES)
    content = buffer.getvalue()
    return Source(path, len(content), lambda: io.BytesIO(content))


def _expanded(source: Source, expand: Callable[..., Any]) -> Source:
    def reopen() -> IO[bytes]:
        on_disk = source.path is not None and source.path.is_file()
        return expand(source.path if on_disk else source.open())

    size = 0
    with reopen() as stream:
        while chunk := stream.read(_CHUNK):
            size += len(chunk)
            limits.check_size(size)
    return Source(source.path, size, reopen)


def _encodings(head: bytes) -> list[str]:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return [encoding]
    # Without a mark, UTF-16 shows by the zero byte beside each digit and separator.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 5 and min(even, odd) < len(head) / 20:
        return ["utf-16-be" if even > odd else "utf-16-le"]
    return ["utf-8"] if head.startswith(codecs.BOM_UTF8) else ["utf-8", "cp1252"]


def _count_lines(source: Source, encoding: str) -> int:
    lines = 0
    with source.open() as raw, io.TextIOWrapper(raw, encoding) as stream:
        while chunk := stream.read(_CHUNK):
            if "\0" in chunk:  # the CSV parser would cut the cell short there, silently
                line = lines + chunk.count("\n", 0, chunk.index("\0")) + 1
                raise InputError(
                    f"Line {line:,} holds a zero byte, so this is damaged text, or none at all. "
                    "The formats read are CSV, TSV, JSON, JSON Lines, Excel, Parquet and NumPy."
                )
            lines += chunk.count("\n")
            limits.check_shape(lines, 1)
    return lines
