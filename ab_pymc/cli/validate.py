"""``ab-pymc validate``."""

from typing import Any

import click

from ab_pymc.cli.common import exit_unless, json_option, print_json, progress_option, tell


@click.command("validate", short_help="Test another implementation, or export the reference cases.")
@click.option(
    "--command", "program", metavar="COMMAND", help="The program to test, with its arguments."
)
@click.option(
    "--export", metavar="FILE.json", help="Write the cases, to vendor into any test suite."
)
@click.option(
    "--target",
    type=click.Choice(["dirichlet", "bayesian-bootstrap", "bootstrap", "t"]),
    help="What the program implements. By default dirichlet; --export takes all.",
)
@click.option(
    "--supports",
    multiple=True,
    type=click.Choice(["ess_ratio", "prior_strength"]),
    help="A key of a request that the program honours (repeat).",
)
@click.option("--draws", default=25_000, show_default=True, help="Draws a request, on small cases.")
@click.option(
    "--calls", default=40, show_default=True, help="Requests a case, each with its own seed."
)
@click.option("--false-alarm", default=0.001, show_default=True, help="Over all the cases.")
@click.option("--max-predictors", type=int, help="Leave out wider tables.")
@click.option("--timeout", default=60.0, show_default=True, help="Seconds for one case.")
@click.option("--seed", default=0, show_default=True, help="Chooses the seeds of the requests.")
@progress_option
@json_option
def command(program: str | None, export: str | None, target: str | None, **options: Any) -> None:
    """Test whether a program, in any language, implements Agnostic Bayes correctly.

    The program reads one request a line from standard input, until that ends:

    \b
        {"seed": 7, "protocol": 1, "target": "dirichlet", "draws": 25000,
         "losses": [[0, 1], [1, 1], ...]}

    and prints one line for each: {"prob_best": [0.69, 0.31]}, or {"risks": [[...], ...]} with a row
    a draw. Rows of losses are examples.
    """
    if program is None and export is None:
        raise click.UsageError("Give --command to test a program, or --export to write the cases.")
    if export is not None:
        from ab_pymc.validation.export import export_cases

        tell("Written", f"{export_cases(export, target)} cases to {export}")
    if program is None:
        return
    from ab_pymc.blocks import print_blocks
    from ab_pymc.validation.command import Program
    from ab_pymc.validation.report import validation_blocks, validation_json
    from ab_pymc.validation.validate import checked_sampling, run_cases

    report = run_cases(
        Program(program, options["timeout"]),
        target or "dirichlet",
        options["supports"],
        checked_sampling(*(options[key] for key in ("draws", "calls", "seed", "progressbar"))),
        options["false_alarm"],
        options["max_predictors"],
    )
    if options["as_json"]:
        print_json(validation_json(report))
    else:
        print_blocks(validation_blocks(report))
    exit_unless(report.passed)
