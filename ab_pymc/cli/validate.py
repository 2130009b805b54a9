"""``ab-pymc validate``."""

from typing import Any

import click

from ab_pymc.cli.common import exit_unless, json_option, print_json, progress_option, tell
from ab_pymc.writing import check_writable, replacing

# Listed here too, so that --help loads no NumPy.
TARGETS = (
    *("dirichlet", "bayesian-bootstrap", "bootstrap", "t", "pairwise", "theorem-4.1"),
    *("beta-binomial", "dirichlet-multinomial", "gamma-poisson", "normal-known-variance"),
    *("normal-known-mean", "normal-inverse-gamma", "normal-wishart", "linear-regression"),
    *("poisson-binomial", "average", "vote", "decision"),
)


@click.command("validate", short_help="Test another implementation, or export the reference cases.")
@click.option(
    "--command", "program", metavar="COMMAND", help="The program to test, with its arguments."
)
@click.option(
    "--export", metavar="FILE.json", help="Write the cases, to vendor into any test suite."
)
@click.option(
    "--target",
    type=click.Choice(TARGETS),
    metavar="TARGET",
    help=f"What the program implements: {', '.join(TARGETS)}. By default the first; --export "
    "takes all.",
)
@click.option(
    "--supports",
    multiple=True,
    type=click.Choice(["ess_ratio", "prior_strength", "bounds", "groups", "prior", "cost"]),
    help="A key of a request that the program honours (repeat).",
)
@click.option(
    "--table",
    "tables",
    multiple=True,
    metavar="FILE",
    help="Try this table of losses in place of the built-in cases (repeat).",
)
@click.option("--search", default=0, metavar="N", help="Add N random cases, and shrink a failure.")
@click.option(
    "--tolerance", type=float, help="The error allowed, for a formula or an approximation."
)
@click.option("--strict", is_flag=True, help="Fail on a breach of the calling contract.")
@click.option("--prior-per-cell", type=float, help="Declare a prior of this much in every cell.")
@click.option("--draws", default=25_000, show_default=True, help="Draws a request, on small cases.")
@click.option(
    "--calls", default=40, show_default=True, help="Requests a case, each with its own seed."
)
@click.option("--false-alarm", default=0.001, show_default=True, help="Over all the cases.")
@click.option("--max-predictors", type=int, help="Leave out wider tables.")
@click.option("--min-rows", type=int, help="Leave out shorter tables.")
@click.option("--max-rows", type=int, help="Leave out longer tables.")
@click.option("--timeout", default=60.0, show_default=True, help="Seconds for one case.")
@click.option("--seed", default=0, show_default=True, help="Chooses the seeds of the requests.")
@click.option("--junit", metavar="FILE.xml", help="Write the verdict on each case as JUnit XML.")
@progress_option
@json_option
def command(program: str | None, export: str | None, target: str | None, **options: Any) -> None:
    """Test whether a program, in any language, implements Agnostic Bayes correctly.

    The program reads one request a line from standard input, until that ends:

    \b
        {"seed": 7, "protocol": 1, "target": "dirichlet", "draws": 25000,
         "losses": [[0, 1], [1, 1], ...]}

    and prints one line for each: {"prob_best": [0.69, 0.31]}, or {"risks": [[...], ...]} with a row
    a draw. Rows of losses are examples. The manual has the requests of the exact targets.
    """
    if program is None and export is None:
        raise click.UsageError("Give --command to test a program, or --export to write the cases.")
    junit, paths = options.pop("junit"), options.pop("tables")
    check_writable([export, junit], paths)
    if export is not None:
        from ab_pymc.validation.export import export_cases

        tell("Written", f"{export_cases(export, target)} cases to {export}")
    if program is None:
        return
    from ab_pymc.io.reader import read_table
    from ab_pymc.render.blocks import print_blocks
    from ab_pymc.validation.implementation import Program
    from ab_pymc.validation.report import validation_json, validation_junit
    from ab_pymc.validation.validate import Plan, session_of

    implementation = Program(program, options.pop("timeout"), options.pop("supports"))
    as_json, seed = options.pop("as_json"), options.pop("seed")
    tables = {path: read_table(path) for path in paths} or None
    plan = Plan(target or "dirichlet", tables=tables, random_seed=seed, **options)
    report = session_of(implementation, plan).report()
    try:
        if junit:
            with replacing(junit) as scratch:
                scratch.write_bytes(validation_junit(report))
    finally:
        if as_json:
            print_json(validation_json(report))
        else:
            print_blocks(report._blocks())
    exit_unless(report.passed)
