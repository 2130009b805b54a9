"""``ab-pymc compare``."""

from contextlib import suppress
from typing import Any

import click

from ab_pymc.cli.common import options, sampling_options, tuning_options
from ab_pymc.cli.outputs import Outputs, output_options, typed_command
from ab_pymc.cli.reading import read_files, reading_options
from ab_pymc.errors import InputError

problem_options = options(
    click.option(
        "--higher-is-better/--lower-is-better",
        default=None,
        help="Scores, or losses. By default what the file says, and otherwise losses.",
    ),
    click.option(
        "--model",
        type=click.Choice(["dirichlet", "t", "bootstrap"]),
        default="dirichlet",
        show_default=True,
        help="The distribution over the risks; bootstrap is Efron's.",
    ),
    click.option("--prior-strength", type=float, help="Imaginary examples: 4 with bounds, else 0."),
    click.option("--bounds", type=(float, float), metavar="LOW HIGH", help="The possible values."),
    click.option("--ess-ratio", default=1.0, show_default=True, help="What each row counts for."),
)


@click.command("compare", short_help="Which predictor is best, from a table of losses or scores.")
@problem_options
@click.option(
    "--method",
    type=click.Choice(["auto", "mcmc", "direct"]),
    default="auto",
    show_default=True,
    help="Two ways to the same distribution; auto is MCMC unless the table is too large.",
)
@sampling_options
@tuning_options
@output_options
@click.option("--save", metavar="FILE.nc", help="Save the result, for ArviZ and the show command.")
@reading_options
def command(save: str | None, **options: Any) -> None:
    """Rank the predictors in FILE by the probability that each is truly the best.

    FILE has a row an example and a column a predictor, or a row a result. Several files are joined
    by example id, and - is standard input.
    """
    from ab_pymc.agnostic.compare import compare

    outputs = Outputs.take(options)
    outputs.check_paths(options["files"], save)
    table = read_files(options)
    outputs.check_pair(table.names)
    result = compare(table, **options)
    typed = typed_command(random_seed=result.settings["random_seed"])
    try:
        if save:
            result.save(save)
    except InputError:
        with suppress(click.exceptions.Exit):  # a failed save must not lose the answer
            outputs.give(result, typed, options["progressbar"])
        raise
    outputs.give(result, typed, options["progressbar"])
