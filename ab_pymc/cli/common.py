"""Options, output and exit statuses that the commands share."""

import json
import math
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from ab_pymc.errors import ConvergenceWarning, DataWarning
from ab_pymc.wording import printable
from ab_pymc.writing import check_writable

CHECK_FAILED = 1
BAD_INPUT = 2
NOT_MET = 3
INTERRUPTED = 130

_JSON = "ab_pymc.json"

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def options(*decorators: Decorator) -> Decorator:
    """Several click options as one decorator, listed by ``--help`` in this order."""

    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


direction_option = click.option(
    "--higher-is-better/--lower-is-better",
    default=None,
    help="Scores, or losses. Needed unless the file says which.",
)
seed_option = click.option("--seed", "random_seed", type=int, help="Makes the run repeatable.")
progress_option = click.option(
    "--progress/--no-progress", "progressbar", default=True, help="Show progress on standard error."
)
sampling_options = options(
    click.option("--draws", default=2500, show_default=True, help="Draws in each chain."),
    click.option("--chains", default=4, show_default=True, help="Number of chains."),
    seed_option,
    progress_option,
)
tuning_options = options(
    click.option("--tune", type=int, help="Tuning steps in each chain.  [default: 400]"),
    click.option("--target-accept", type=float, help="The acceptance rate that tuning aims at."),
)
idata_option = click.option(
    "--idata",
    multiple=True,
    metavar="DRAWS",
    help="Check the draws in this file or folder: netCDF, CmdStan's CSV, CODA or a table. Repeat "
    "it for a chain in each file.",
)
var_names_option = click.option(
    "--var-name",
    "var_names",
    multiple=True,
    metavar="OURS=YOURS",
    callback=lambda _, __, pairs: _by_our_name(pairs),
    help="What your draws call a variable. Repeat it for a variable in several parts.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
details_option = click.option(
    "--details", is_flag=True, help="Also show what was read and assumed, and the whole check."
)
check_option = click.option(
    "--check/--no-check", default=True, help="Check the draws against other routes (default)."
)


def was_typed(name: str) -> bool:
    """Whether the running command's parameter was given, and not left to its default."""
    source = click.get_current_context().get_parameter_source(name)
    return source is click.core.ParameterSource.COMMANDLINE


def tell(label: str, message: str) -> None:
    """Write a warning, a note or an error to standard error."""
    click.echo(f"{label}: " + "\n".join(map(printable, message.split("\n"))), err=True)


def print_json(content: dict[str, Any]) -> None:
    """Have this printed when the command ends, so that it carries even the last warning."""
    click.get_current_context().meta[_JSON] = content


@contextmanager
def collecting_warnings(context: click.Context) -> Iterator[None]:
    """Tell each warning once, and end by printing the command's JSON, if any, with all of them."""
    told: list[str] = []

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in told:
            told.append(str(message))
            tell("Warning", str(message))

    with warnings.catch_warnings():
        warnings.showwarning = show
        warnings.simplefilter("default", DataWarning)
        warnings.simplefilter("default", ConvergenceWarning)
        try:
            yield
        finally:
            if _JSON in context.meta:
                content = _plain(context.meta[_JSON] | {"warnings": told})
                click.echo(json.dumps(content, indent=2, allow_nan=False))


def draw_without_display() -> None:
    """Files need no display, and a broken one must not matter."""
    import matplotlib

    matplotlib.use("agg")


def prepare_plot(path: str, inputs: Iterable[str] = ()) -> Callable[[Any], None]:
    """Refuse, before any long work, a picture that could not be written. Return what saves it."""
    draw_without_display()
    from ab_pymc.render.figures import check_picture_format, save_figure

    check_picture_format(path)
    check_writable([path], inputs)
    return lambda figure: save_figure(figure, path)


def exit_unless(passed: bool) -> None:
    """End with the status of a failed check, unless it passed."""
    if not passed:
        raise click.exceptions.Exit(CHECK_FAILED)


def numbers_by_name(text: str, example: str) -> Any:
    """A Series from a list such as a=2,b=1."""
    import pandas as pd

    # A label may hold a comma, so only one that follows a number ends an entry.
    entries = re.findall(r"\s*(.+?)\s*=\s*([^,=]*?)\s*(?:,|$)", text)
    try:
        return pd.Series([float(number) for _, number in entries], [name for name, _ in entries])
    except ValueError:
        raise click.BadParameter(f"give a number for each {example}.") from None


def _by_our_name(pairs: tuple[str, ...]) -> dict[str, Any]:
    names: dict[str, list[str]] = {}
    for ours, equals, yours in (pair.partition("=") for pair in pairs):
        if not equals:
            raise click.BadParameter(f"give our name and yours, as risk={ours} or p={ours}.")
        names.setdefault(ours, []).append(yours)
    return {ours: yours if yours[1:] else yours[0] for ours, yours in names.items()}


def _plain(value: Any) -> Any:
    """For strict JSON: lists for arrays, and null for a number that is not finite."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
