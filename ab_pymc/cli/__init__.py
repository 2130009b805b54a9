"""The ``ab-pymc`` command. Its modules import only click until a command runs."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NoReturn

import click

from ab_pymc import __version__
from ab_pymc.cli import algorithms, calibrate, compare, conjugate, course, model, validate
from ab_pymc.cli.common import BAD_INPUT, INTERRUPTED, collecting_warnings, tell
from ab_pymc.errors import InputError
from ab_pymc.messages import on_command_line

_CLOSED = "The output was closed before all of it was written."


class _Commands(click.Group):
    """Lists the commands in the order given, and words their errors and warnings plainly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _plain_failures():  # --help and --version print from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        ctx.call_on_close(partial(on_command_line.reset, on_command_line.set(True)))
        with _plain_failures(), collecting_warnings(ctx):
            return super().invoke(ctx)


@contextmanager
def _plain_failures() -> Iterator[None]:
    """Give each failure a sentence and its status. Left alone most exit 1, as a failed check."""
    try:
        yield
    except InputError as error:
        _fail(str(error))
    except KeyboardInterrupt:
        _fail("there is no result.", "Interrupted", INTERRUPTED)
    except MemoryError:
        _fail("There is not enough memory. Use fewer draws, predictors or examples.")
    except BrokenPipeError:
        _fail(_CLOSED)
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # how rich answers a closed pipe
            _fail(_CLOSED)
        raise
    except OSError as error:
        what = f"use {error.filename}" if error.filename else "write the output"
        _fail(f"Cannot {what}: {error.strerror or error}. Check that there is room, and access.")


def _fail(message: str, label: str = "Error", status: int = BAD_INPUT) -> NoReturn:
    with suppress(OSError):
        tell(label, message)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and change the status to 120
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    raise click.exceptions.Exit(status)


_COMMANDS = [
    *(compare.compare_command, compare.show_command, compare.check_command),
    *(model.command, algorithms.command, conjugate.command, validate.command, calibrate.command),
    course.command,
]


@click.group(
    cls=_Commands, commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, prog_name="ab-pymc")
def main() -> None:
    """How probable is it that each predictor is truly the best?

    Exit status: 0 done, 1 a check failed, 2 bad input or output that cannot be written, 3 a
    --require is not met.
    """


def run() -> None:
    """The command as a whole process, which can spare itself seconds of garbage collection."""
    gc.set_threshold(5_000_000)
    try:
        main(prog_name="ab-pymc")
    finally:
        gc.freeze()
