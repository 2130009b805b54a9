"""``ab-pymc calibrate``."""

from typing import Any

import click

from ab_pymc.cli.common import (
    exit_unless,
    json_option,
    prepare_plot,
    print_json,
    progress_option,
    seed_option,
)


@click.command("calibrate", short_help="Simulation-based calibration of this package's own models.")
@click.argument("model", default="dirichlet")
@click.option(
    "--method",
    type=click.Choice(["mcmc", "direct", "both"]),
    default="mcmc",
    show_default=True,
    help="How each simulated data set is fitted.",
)
@click.option(
    "--simulations", default=200, show_default=True, help="Data sets to simulate and fit."
)
@click.option(
    "--false-alarm", default=0.001, show_default=True, help="Over everything that is run."
)
@seed_option
@progress_option
@click.option(
    "--plot", metavar="FILE.png", help="Save the plot of the ranks, for one model and method."
)
@json_option
def command(
    model: str, method: str, false_alarm: float, plot: str | None, as_json: bool, **options: Any
) -> None:
    """Test that truths drawn from the prior rank uniformly among their posterior draws.

    MODEL is dirichlet (the default), a conjugate family such as beta-binomial, or all.
    """
    from ab_pymc import arguments
    from ab_pymc.render.blocks import print_blocks
    from ab_pymc.validation.calibrate import MODELS, calibrate, calibration_json

    models = MODELS if arguments.choice("MODEL", model, (*MODELS, "all")) == "all" else [model]
    runs = [(each, how) for each in models for how in ("mcmc", "direct") if method in (how, "both")]
    share = arguments.number("false_alarm", false_alarm, above=0, below=1) / len(runs)
    if plot and len(runs) > 1:
        raise click.UsageError("--plot draws one run. Name one model and one method.")
    save_plot = prepare_plot(plot) if plot else None
    results = [calibrate(*run, false_alarm=share, **options) for run in runs]
    if save_plot:
        save_plot(results[0].plot())
    if as_json:
        print_json({"passed": all(results), "runs": [calibration_json(each) for each in results]})
    else:
        print_blocks([block for each in results for block in each._blocks()])
    exit_unless(all(results))
