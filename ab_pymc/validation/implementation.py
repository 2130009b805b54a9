"""The code under test: a Python function, or a program that answers JSON lines with JSON lines."""

import contextlib
import inspect
import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np

from ab_pymc import arguments
from ab_pymc.errors import InputError
from ab_pymc.messages import option
from ab_pymc.writing import expanded

# A case that needs one of these runs only if the implementation takes it.
OPTIONS = ("ess_ratio", "prior_strength", "bounds", "groups", "prior", "cost")

PROTOCOL_VERSION = 1
_BYTES_A_NUMBER = 40
_USUAL_DRAWS = 10_000
_SPARE_BYTES = 2**23
_MOST_STDERR = 2**24
_POLL_SECONDS = 0.005

# Anyone's code. It takes some of OPTIONS, and ``replies`` to each request or raises a CaseError.
type Implementation = Function | Program


class CaseError(Exception):
    """The implementation gave no usable reply. ``fatal`` ones would recur on every later case."""

    def __init__(self, reason: str, *, fatal: bool = False) -> None:
        super().__init__(reason)
        self.fatal = fatal


@dataclass(frozen=True, eq=False)
class Request:
    """One call. A function gets ``positional`` by position and ``named`` by keyword.

    It gets copies, unless the arrays' own layout or identity is what is tested (``as_is``).
    :func:`replies_to` makes any call that must come ``before`` it.
    """

    target: str
    positional: Mapping[str, Any]
    named: Mapping[str, Any] = field(default_factory=dict)
    as_is: bool = False
    before: "Request | None" = None


def replies_to(implementation: Implementation, requests: Sequence[Request]) -> Iterator[Any]:
    """In one batch, so that a program keeps its state from one call to the next."""
    calls = [call for each in requests for call in (each.before, each) if call]
    for reply, call in zip(implementation.replies(calls), calls, strict=True):
        if call in requests:
            yield reply


class Function:
    """An implementation in Python, which takes ``positional`` and ``needed``, and perhaps more."""

    def __init__(
        self,
        fn: Callable[..., Any],
        positional: Sequence[str],
        needed: Sequence[str],
        hint: str = "",
    ) -> None:
        call = f"fn({', '.join([*positional, *(f'{name}=' for name in needed)])})"
        if not callable(fn):
            raise InputError(f"fn must be a function {call}, not {fn!r:.60}.")
        self._fn, self.changed_its_input = fn, False
        self.options: Collection[str] = ()
        self._unwanted: Collection[str] = ()
        try:
            signature = inspect.signature(fn)
        except (TypeError, ValueError):  # compiled functions may have no signature
            return
        by_keyword = list(signature.parameters)[len(positional) :]
        self.options = [name for name in OPTIONS if name in by_keyword]
        offered = [name for name in ("draws", "seed") if name in by_keyword or name in needed]
        self._unwanted = {"draws", "seed"}.difference(offered)
        try:
            signature.bind(*positional, **dict.fromkeys(offered if "losses" in positional else ()))
        except TypeError as error:
            raise InputError(
                f"fn is called as {call}, but it takes {signature}: {error}. Wrap it in a function "
                f"with those names, and give any further argument a default. {hint}".strip()
            ) from None

    def replies(self, requests: Sequence[Request]) -> Iterator[Any]:
        for request in requests:
            named = {k: v for k, v in request.named.items() if k not in self._unwanted}
            ours = list(request.positional.values())
            positional, named = (ours, named) if request.as_is else deepcopy((ours, named))
            try:
                reply = self._fn(*positional, **named)
            except (Exception, SystemExit) as error:  # it is anyone's code
                raise CaseError(f"it raised {type(error).__name__}: {error!s:.300}") from error
            self.changed_its_input |= not all(map(_is_same, ours, positional))
            yield reply


def _is_same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, dict):
        return ours.keys() == theirs.keys() and all(_is_same(ours[k], theirs[k]) for k in ours)
    return bool(np.array_equal(ours, theirs))


class Program:
    """Runs the command once for each case, with all of that case's requests as standard input."""

    def __init__(self, command: str, timeout: float, options: Collection[str]) -> None:
        self.options = options
        try:
            self._words = split_command(command, windows=os.name == "nt")
        except ValueError as error:
            raise InputError(f"Cannot read the command {command!r}: {error}.") from None
        if not self._words:
            raise InputError("The command is empty. Name the program to test.")
        self._timeout = arguments.number("timeout", timeout, above=0)

    def replies(self, requests: Sequence[Request]) -> Iterator[Any]:
        # A program that ignores draws may print more risks than were asked for.
        sizes = (
            max(each.named["draws"], _USUAL_DRAWS) * each.positional["losses"].shape[1]
            for each in requests
            if "draws" in each.named
        )
        most = _BYTES_A_NUMBER * sum(sizes) + _SPARE_BYTES
        # Files, not pipes: then nothing blocks, whatever the program reads or leaves open.
        with (
            tempfile.TemporaryFile() as stdin,
            tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as stderr,
        ):
            stdin.writelines(_lines(requests))
            stdin.seek(0)
            self._run(stdin, stdout, stderr, most)
            stdout.seek(0)
            replies = 0
            for replies, line in enumerate(filter(bytes.strip, stdout), start=1):
                if replies > len(requests):
                    raise CaseError(
                        f"it printed more than one line for each of {len(requests)} requests"
                    )
                yield _reply(line, is_sampler="draws" in requests[0].named)
            if replies < len(requests):
                raise CaseError(
                    f"it answered {replies} of {len(requests)} requests. It must read lines until "
                    "its input ends, and print a line for each"
                )

    def _run(self, stdin: IO[bytes], stdout: IO[bytes], stderr: IO[bytes], most: int) -> None:
        try:
            process = subprocess.Popen(
                self._words, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot run {self._words[0]} ({error}). Give the path of an executable file, such "
                "as ./program, or put its interpreter first."
            ) from None
        deadline = time.monotonic() + self._timeout
        try:
            while True:
                status = process.poll()
                if _size(stdout) > most or _size(stderr) > _MOST_STDERR:
                    raise CaseError("it printed far more than any reply needs", fatal=True)
                if status is not None:
                    break
                if time.monotonic() > deadline:
                    reason = f"it did not end within {self._timeout:g} s (see {option('timeout')})"
                    raise CaseError(reason, fatal=True)
                time.sleep(_POLL_SECONDS)
        finally:
            _end_with_its_children(process)
        if status:
            stderr.seek(max(_size(stderr) - 300, 0))
            said = " ".join(stderr.read().decode(errors="replace").split())
            how = (
                f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
            )
            raise CaseError(f"it {how}" + (f", after saying: {said}" if said else ""))


def split_command(command: str, *, windows: bool) -> list[str]:
    """The program and its arguments, without the quotes that group them, and with ``~`` as home."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if windows:
        # There a backslash parts folders, and an apostrophe within a word is a letter: O'Brien.
        lexer.escape = ""
        lexer.quotes = "\"'" if re.search(r"(^|[\s=])'", command) else '"'
    return [str(expanded(w)) if w.startswith(("~/", "~\\")) else w for w in lexer]


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _end_with_its_children(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
    process.wait()


def _lines(requests: Sequence[Request]) -> Iterator[bytes]:
    """The seed comes first and the table last. A large table is turned into text once."""
    texts: dict[int, str] = {}
    for request in requests:
        head = {"protocol": PROTOCOL_VERSION, "target": request.target, **request.named}
        fields = {"seed": head.pop("seed")} if "seed" in head else {}
        parts = []
        for key, value in (fields | head | dict(request.positional)).items():
            if key != "losses" or id(value) not in texts:
                texts[id(value)] = json.dumps(value, default=lambda array: array.tolist())
            parts.append(f'"{key}": {texts[id(value)]}')
        yield f"{{{', '.join(parts)}}}\n".encode()


def _reply(line: bytes, is_sampler: bool) -> Any:
    try:
        reply = json.loads(line)
    except (ValueError, RecursionError):
        reply = None
    if not is_sampler and isinstance(reply, dict):
        return reply
    shapes = {"prob_best": (int, float), "risks": (list,)}
    for key, items in shapes.items():
        values = reply.get(key) if isinstance(reply, dict) else None
        if isinstance(values, list) and all(type(item) in items for item in values):
            return values
    wanted = '{"prob_best": [...]} or {"risks": [[...], ...]}' if is_sampler else "an object"
    raise CaseError(
        f"it printed {line[:60].decode(errors='replace').strip()!r}, where a reply is one line of "
        f"JSON, {wanted}. Logs belong on standard error"
    )
