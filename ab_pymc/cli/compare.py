"""The commands on a table of losses: ``compare``, ``show`` and ``check``."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import click

from ab_pymc.cli.common import (
    direction_option,
    exit_unless,
    idata_option,
    json_option,
    numbers_by_name,
    options,
    prepare_plot,
    print_json,
    progress_option,
    sampling_options,
    seed_option,
    tuning_options,
    var_names_option,
    was_typed,
)
from ab_pymc.cli.model import MODEL_FILE, read_model
from ab_pymc.cli.outputs import Outputs, output_options, typed_command
from ab_pymc.cli.reading import read_files, reading_options
from ab_pymc.errors import InputError
from ab_pymc.messages import option

problem_options = options(
    direction_option,
    click.option(
        "--model",
        type=click.Choice(["dirichlet", "t", "bootstrap", "pooled"]),
        default="dirichlet",
        show_default=True,
        help="The risks' distribution: bootstrap is Efron's, and pooled suits a close field.",
    ),
    click.option(
        "--prior-strength",
        type=float,
        help="Imaginary examples: by default up to 4 with bounds. 0 is no prior.",
    ),
    click.option("--bounds", type=(float, float), metavar="LOW HIGH", help="The possible values."),
    click.option(
        "--ess-ratio",
        default=1.0,
        callback=lambda _, __, ratio: ratio if was_typed("ess_ratio") else None,
        help="What each row or group counts for. By default 1, and less for few groups.",
    ),
    click.option(
        "--prior-size", type=float, help="With groups, the rows in each imaginary example."
    ),
    click.option(
        "--blocks",
        type=int,
        metavar="N",
        help="Group every N consecutive rows. Chosen by default; 1 says they are independent.",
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


def _strata_weights(text: str) -> Any:
    return numbers_by_name(text, "stratum, as law=2,math=1") if "=" in text else text


@click.command("compare", short_help="Which predictor is best, from a table of losses or scores.")
@problem_options
@click.option(
    "--method",
    type=click.Choice(["auto", "mcmc", "direct"]),
    default="auto",
    show_default=True,
    help="Two ways to the same distribution; auto is MCMC where that is quick.",
)
@click.option(
    "--measure",
    metavar="NAME",
    help="With --truth: work out a metric from predictions, as f1 or macro-auc. See also --metric.",
)
@click.option(
    "--stray-labels",
    type=click.Choice(["wrong", "classes"]),
    help="With --measure: what predicted labels that are never true count as.",
)
@click.option("--by", metavar="COLUMN", help="Also show the answer within each of its parts.")
@sampling_options
@tuning_options
@output_options
@click.option("--save", metavar="FILE.nc", help="Save the result, for ArviZ and the show command.")
@reading_options
def compare_command(save: str | None, by: str | None, measure: str | None, **options: Any) -> None:
    """Rank the predictors in FILE by the probability that each is truly the best.

    FILE has a row an example and a column a predictor, or a row a result. Several files are joined
    by example id, and - is standard input.
    """
    outputs = Outputs.take(options, by=by is not None)
    outputs.check_paths(options["files"], save)
    table, compare = _reading(options, by, measure)
    outputs.check_names(table.names)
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


def _reading(options: dict[str, Any], by: Any, measure: Any) -> tuple[Any, Any]:
    """The table, and the function that compares it. ``options`` keeps what that one takes."""
    from ab_pymc.agnostic.compare import compare, compare_metric
    from ab_pymc.agnostic.metrics import Metric

    if measure is None:
        if options.pop("stray_labels") is not None:
            raise click.UsageError("--stray-labels belongs with --measure. Leave it out.")
        with _or_the_other(options["metric"], "metric"):
            return read_files(options, by=by), compare
    with _or_the_other(measure, "measure"):
        metric, positive = Metric.of(measure), options["positive"]
        if options["truth"] is None:
            raise InputError("--measure needs the true values. Name their column with --truth.")
    for name, value in {"bounds": options.pop("bounds"), "loss": options["loss"]}.items():
        if value is not None:
            raise click.UsageError(f"--measure takes no --{name}. Leave it out.")
    table: Any = read_files(options, unscored=True, by=by, loss=metric.like_loss, positive=None)
    return table.for_metric(metric.input), partial(
        compare_metric, truth=None, metric=measure, positive=positive
    )


@contextmanager
def _or_the_other(name: str | None, typed: str) -> Iterator[None]:
    """--metric picks values that the file holds, and --measure works them out from predictions."""
    from ab_pymc.agnostic.metrics import METRICS, usual_name

    try:
        yield
    except InputError as error:
        if typed == "measure":
            hint = (
                f"If the file already holds the values of {name!r}, give {option('metric', name)}."
            )
        elif usual_name(name) in METRICS:
            hint = (
                f"--metric names values that the file holds. To work out {name} from predictions, "
                f"give {option('measure', name)} with --truth COLUMN."
            )
        else:
            raise
        raise InputError(f"{error}\n{hint}") from None


@click.command("show", short_help="Display or report a saved result, without MCMC.")
@click.argument("file", metavar="FILE.nc")
@output_options
@progress_option
def show_command(file: str, progressbar: bool, **options: Any) -> None:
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


class _CheckCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """--idata takes the place of DRAWS. Click has no optional argument before required ones."""
        has_idata = any(word.partition("=")[0] == "--idata" for word in args)
        return super().parse_args(ctx, ["", *args] if has_idata else args)


@click.command(
    "check", _CheckCommand, short_help="Judge draws from any sampler against the exact answer."
)
@click.argument("draws", metavar="DRAWS")
@idata_option
@var_names_option
@click.option("--false-alarm", default=0.001, show_default=True, help="How often right draws fail.")
@click.option("--plot", metavar="FILE.png", help="Plot the draws against the exact distribution.")
@problem_options
@seed_option
@progress_option
@json_option
@reading_options
def check_command(
    draws: str,
    idata: tuple[str, ...],
    var_names: dict[str, Any],
    false_alarm: float,
    plot: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Check the draws in DRAWS against the posterior of the model or the table in FILE.

    A FILE that ends in .py makes a PyMC model, as for integrate. Any other is read as by compare,
    or is a result that compare --save wrote, and the draws are then a variable "risk" of chains by
    draws by predictors. For a chain in each file, leave out DRAWS and repeat --idata.

    For a conjugate family, give the draws to its command: conjugate beta-binomial --idata DRAWS.
    """
    from ab_pymc.inference.check import check_blocks, check_json
    from ab_pymc.render.blocks import print_blocks

    idata = idata or (draws,)
    save_plot = prepare_plot(plot, [*idata, *options["files"]]) if plot else None
    how: dict[str, Any] = {"idata": idata, "var_names": var_names, "false_alarm": false_alarm}
    if any(map(MODEL_FILE.fullmatch, options["files"])):
        verdict, settings = _check_model(options, how), {"model": options["files"][0]}
        read: list[Any] = []
    else:
        progressbar = options["progressbar"]
        result, read = _result(options)
        verdict, settings = result.check(**how, progressbar=progressbar), result.settings
    if as_json:
        print_json({"settings": settings, "check": check_json(verdict)})
    else:
        print_blocks([*read, *check_blocks(verdict)])
    if save_plot:
        save_plot(verdict.plot())
    exit_unless(verdict.passed)


def _check_model(options: dict[str, Any], how: dict[str, Any]) -> Any:
    from ab_pymc.inference.model_check import check
    from ab_pymc.progress import progress

    typed = set(filter(was_typed, options)) - {"files", "progressbar", "random_seed"}
    if typed or options["files"][1:]:
        raise click.UsageError("A model has its own data. Leave out tables and their options.")
    model = read_model(options["files"][0])
    with progress("Integrating", None, options["progressbar"]):
        return check(model, **how, random_seed=options["random_seed"] or 0)


def _result(options: dict[str, Any]) -> tuple[Any, list[Any]]:
    """The comparison whose posterior the draws should have, and what it assumes."""
    from ab_pymc.agnostic.compare import compare
    from ab_pymc.agnostic.description import problem_blocks
    from ab_pymc.agnostic.result import load, run_of

    if len(options["files"]) == 1 and options["files"][0].lower().endswith(".nc"):
        if set(filter(was_typed, options)) - {"files", "progressbar", "random_seed"}:
            raise click.UsageError("A saved result has its own table and settings. Leave them out.")
        result = load(options["files"][0])
    else:
        result = compare(read_files(options), method="direct", **options)
    return result, problem_blocks(run_of(result))
