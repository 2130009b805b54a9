"""Writing a file so that a failure, at any point, loses nothing."""

import os
import secrets
import signal
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ab_pymc.errors import InputError

type PathLike = str | os.PathLike[str]


def expanded(path: PathLike) -> Path:
    """The path with ``~`` as the home folder, which not every shell sees to."""
    try:
        return Path(path).expanduser()
    except RuntimeError:  # "~draft.nc" names no user's home
        return Path(path)


def write_text(text: str, path: PathLike) -> None:
    """Write the file whole, or leave what was there."""
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode(errors="backslashreplace"))


def check_writable(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace an input.

    As for the reader, a folder among the inputs stands for the files in it.
    """
    if not (paths := [expanded(output) for output in outputs if output]):
        return
    taken = [(x, "an input") for path in map(expanded, inputs) for x in (path, *path.rglob("*"))]
    for path in paths:
        for other, role in taken:
            if _same_file(path, other):
                raise InputError(f"{path} is also {role}. Choose another name for the output.")
        with _beside(path):
            taken.append((path, "another output"))


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of ``path`` once the block has ended well."""
    path = expanded(path)
    with _beside(path) as scratch:
        old = path.stat() if path.exists() else None
        if old:
            _set_mode(scratch, 0o600)  # what replaces a private file is never open to others
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written)  # some file systems tell of a full disk only now
        if old:
            with suppress(AttributeError, OSError):  # Windows has no groups; not all are ours
                os.chown(scratch, -1, old.st_gid)
            _set_mode(scratch, stat.S_IMODE(old.st_mode))
        scratch.replace(path.resolve())


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Hold Ctrl-C until the block ends, for libraries whose finalisers would swallow it."""
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return
    pressed = []
    signal.signal(signal.SIGINT, lambda *how: pressed.append(how))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if pressed:
            usual(*pressed[0])


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    # The same folder, because a rename is atomic only within one file system.
    scratch = path.resolve().parent / f".ab-pymc-{secrets.token_hex(6)}{path.suffix}"
    try:
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise InputError(f"Cannot write {path}: it is read-only or not a file. Choose another.")
        try:
            scratch.touch()
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a folder that exists, has room and may be written to."
        ) from error


def _set_mode(path: Path, mode: int) -> None:
    with suppress(PermissionError):  # a file system without modes, such as a memory stick's
        path.chmod(mode)


def _same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return first.resolve() == second.resolve()
