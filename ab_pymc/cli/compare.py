"""``ab-pymc compare``."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import click
from click.core import ParameterSource

from ab_pymc.cli.common import options, sampling_options, tuning_options
from ab_pymc.cli.outputs import Outputs, output_options, typed_command
from ab_pymc.cli.reading import read_files, reading_options
from ab_pymc.errors import InputError

problem_options = options(
    click.option(
        "--higher-is-better/--lower-is-better",
        default=None,
        help="Scores, or losses. Needed unless the file says which.",
    ),
    click.option(
        "--model",
        type=click.Choice(["dirichlet", "t", "bootstrap", "pooled"]),
        default="dirichlet",
        show_default=True,
        help="The risks' distribution: bootstrap is Efron's, and pooled suits a close field.",
    ),
    click.option("--prior-strength", type=float, help="Imaginary examples: 4 with bounds, else 0."),
    click.option("--bounds", type=(float, float), metavar="LOW HIGH", help="The possible values."),
    click.option(
        "--ess-ratio",
        default=1.0,
        callback=lambda context, option, ratio: ratio if _was_typed(context, option) else None,
        help="What each row or group counts for. By default 1, and less for few groups.",
    ),
    click.option(
        "--prior-size", type=float, help="With groups, the rows in each imaginary example."
    ),
    click.option(
        "--blocks", type=int, metavar="N", help="Make a group of every N consecutive rows."
    ),
    click.option(
        "--strata-weights",
        default="proportional",
        show_default=True,
        metavar="WEIGHTS",
        callback=lambda _, __, text: _strata_weights(text),
        help="What each stratum counts for: proportional, equal, or a list such as law=2,math=1.",
    ),
)


def _was_typed(context: click.Context, option: click.Parameter) -> bool:
    return context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE


def _strata_weights(text: str) -> Any:
    if "=" not in text:
        return text
    import pandas as pd

    # A label may hold a comma, so only one that follows a weight ends an entry.
    entries = re.findall(r"\s*(.+?)\s*=\s*([^,=]*?)\s*(?:,|$)", text)
    try:
        return pd.Series([float(weight) for _, weight in entries], [name for name, _ in entries])
    except ValueError:
        raise click.BadParameter("give a number for each stratum, as law=2,math=1.") from None


@click.command("compare", short_help="Which predictor is best, from a table of losses or scores.")
@problem_options
@click.option(
    "--method",
    type=click.Choice(["auto", "mcmc", "direct"]),
    default="auto",
    show_default=True,
    help="Two ways to the same distribution; auto is MCMC unless the table is too large.",
)
@click.option(
    "--measure", metavar="NAME", help="With --truth: a metric, as f1, macro-f1, auc or r2."
)
@click.option("--by", metavar="COLUMN", help="Also show the answer within each of its parts.")
@sampling_options
@tuning_options
@output_options
@click.option("--save", metavar="FILE.nc", help="Save the result, for ArviZ and the show command.")
@reading_options
def command(save: str | None, by: str | None, measure: str | None, **options: Any) -> None:
    """Rank the predictors in FILE by the probability that each is truly the best.

    FILE has a row an example and a column a predictor, or a row a result. Several files are joined
    by example id, and - is standard input.
    """
    outputs = Outputs.take(options)
    outputs.check_paths(options["files"], save)
    table, compare = _reading(options, by, measure)
    outputs.check_names(table.names)
    result = compare(table, **options)
    outputs = replace(outputs, by=by is not None)
    typed = typed_command(random_seed=result.settings["random_seed"])
    try:
        if save:
            result.save(save)
    except InputError:
        with suppress(click.exceptions.Exit):  # a failed save must not lose the answer
            outputs.give(result, typed, options["progressbar"])
        raise
    outputs.give(result, typed, options["progressbar"])


def _reading(options: dict[str, Any], by: Any, measure: Any) -> tuple[Any, Any]:
    """The table, and the function that compares it. ``options`` keeps what that one takes."""
    if measure is None:
        from ab_pymc.agnostic.compare import compare

        return read_files(options, by=by), compare
    from ab_pymc.agnostic.metrics.compare import compare_metric
    from ab_pymc.agnostic.metrics.metric import Metric

    metric, positive = Metric.of(measure), options["positive"]
    if options["truth"] is None:
        raise click.UsageError("--measure needs the true values. Name their column with --truth.")
    others = {name: options.pop(name) for name in ("prior_strength", "bounds", "prior_size")}
    for name, value in (others | {"loss": options["loss"]}).items():
        if value is not None:
            raise click.UsageError(f"--measure takes no --{name.replace('_', '-')}. Leave it out.")
    table = read_files(options, unscored=True, by=by, loss=metric.like_loss, positive=None)
    return table, partial(compare_metric, truth=None, metric=measure, positive=positive)
