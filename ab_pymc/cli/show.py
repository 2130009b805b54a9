"""``ab-pymc show``."""

from typing import Any

import click

from ab_pymc.cli.common import progress_option
from ab_pymc.cli.outputs import Outputs, output_options, typed_command


@click.command("show", short_help="Display or report a saved result, without MCMC.")
@click.argument("file", metavar="FILE.nc")
@output_options
@progress_option
def command(file: str, progressbar: bool, **options: Any) -> None:
    """Display, export or report the result that compare --save wrote to FILE.nc.

    The answer comes from the saved draws. The check and the sensitivity plots use formulas and
    direct draws, so no MCMC is run, except to check a pooled model's direct draws.
    """
    from ab_pymc.agnostic.result import load
    from ab_pymc.agnostic.warnings import warn_of

    outputs = Outputs.take(options)
    outputs.check_paths([file])
    result = load(file)
    outputs.check_names(result.table.names)
    warn_of(result.warnings)
    outputs.give(result, typed_command(), progressbar)
