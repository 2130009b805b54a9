"""``ab-pymc check``."""

from typing import Any

import click

from ab_pymc.cli.common import (
    exit_unless,
    json_option,
    print_json,
    progress_option,
    seed_option,
    var_names_option,
)
from ab_pymc.cli.compare import problem_options
from ab_pymc.cli.reading import read_files, reading_options


@click.command("check", short_help="Judge draws from any sampler against the exact answer.")
@click.argument("draws", metavar="DRAWS.nc")
@var_names_option
@click.option("--false-alarm", default=0.001, show_default=True, help="How often right draws fail.")
@click.option("--plot", metavar="FILE.png", help="Plot the draws against the exact distribution.")
@problem_options
@seed_option
@progress_option
@json_option
@reading_options
def command(
    draws: str,
    var_names: dict[str, Any],
    false_alarm: float,
    plot: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Check draws of the risks, in DRAWS.nc, against the posterior of the table in FILE.

    FILE is read as by compare, or is a result that compare --save wrote. The draws are a variable
    "risk" of chains by draws by predictors.

    For a conjugate family, give the draws to its command: conjugate beta-binomial --idata DRAWS.nc.
    """
    from ab_pymc.inference.check import check_blocks, check_json
    from ab_pymc.io.draws import read_draws
    from ab_pymc.render.blocks import print_blocks
    from ab_pymc.writing import check_writable

    if plot:
        from ab_pymc.render.figures import check_picture_format, save_figure

        check_picture_format(plot)
        check_writable([plot], [draws, *options["files"]])
    idata, progressbar = read_draws(draws), options["progressbar"]
    result, read = _result(options)
    verdict = result.check(
        idata=idata, var_names=var_names, false_alarm=false_alarm, progressbar=progressbar
    )
    if as_json:
        print_json({"settings": result.settings, "check": check_json(verdict)})
    else:
        print_blocks([*read, *check_blocks(verdict)])
    if plot:
        save_figure(verdict.plot(), plot)
    exit_unless(verdict.passed)


def _result(options: dict[str, Any]) -> tuple[Any, list[Any]]:
    """The comparison whose posterior the draws should have, and what it assumes."""
    from ab_pymc.agnostic.compare import compare
    from ab_pymc.agnostic.description import problem_blocks
    from ab_pymc.agnostic.result import load, run_of

    if len(options["files"]) == 1 and options["files"][0].lower().endswith(".nc"):
        source = click.get_current_context().get_parameter_source
        typed = [name for name in options if source(name) == click.core.ParameterSource.COMMANDLINE]
        if set(typed) - {"files", "progressbar", "random_seed"}:
            raise click.UsageError("A saved result has its own table and settings. Leave them out.")
        result = load(options["files"][0])
    else:
        result = compare(read_files(options), method="direct", **options)
    return result, problem_blocks(run_of(result))
