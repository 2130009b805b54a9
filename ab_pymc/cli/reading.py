"""The options of the commands that read users' files."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from ab_pymc.cli.common import options

if TYPE_CHECKING:
    from ab_pymc.tables.table import Table

FORMAT_KEYS = ("delimiter", "decimal", "encoding", "sheet", "header", "skip_rows")
_TABLE_KEYS = (
    *("layout", "id_column", "model_column", "metric", "predictors", "ignore", "groups"),
    *("truth", "loss", "missing", "repeats", "log_filter", "task", "strata", "counts", "positive"),
    "runs",
)

# Each option is named after the argument of read_frame that it sets.
format_options = options(
    click.option("--delimiter", metavar="CHAR", help="What separates cells, such as ';' or 'tab'."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", help="The text's encoding, such as cp1252."),
    click.option("--sheet", help="The sheet of a workbook, or the array of an .npz file."),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns."),
    click.option("--skip-rows", type=int, help="How many lines lie above the table."),
)

reading_options = options(
    click.argument("files", metavar="FILE...", nargs=-1, required=True),
    click.option(
        "--layout",
        type=click.Choice(["wide", "long", "transposed"]),
        help="A column a predictor; a row a result; or a row a predictor.",
    ),
    click.option(
        "--id-column", multiple=True, metavar="COLUMN", help="Names the examples (repeat)."
    ),
    click.option("--model-column", metavar="COLUMN", help="Names the models of a long table."),
    click.option(
        "--metric", help="The column of values, or the metric of a log. See also --measure."
    ),
    click.option(
        "--predictor",
        "predictors",
        multiple=True,
        metavar="NAME",
        help="Keep only this predictor (repeat). '*' keeps every column of results.",
    ),
    click.option(
        "--ignore", multiple=True, metavar="NAME", help="Leave out a column, row or model (repeat)."
    ),
    click.option("--groups", metavar="COLUMN", help="Labels the rows that are not independent."),
    click.option(
        "--strata",
        multiple=True,
        metavar="COLUMN",
        help="Labels a benchmark's fixed parts, as tasks. Repeat it for parts within parts.",
    ),
    click.option("--truth", metavar="COLUMN", help="The true values; the rest are predictions."),
    click.option(
        "--loss",
        type=click.Choice(["zero-one", "squared", "absolute", "log", "brier"]),
        help="The loss of a prediction, with --truth.",
    ),
    click.option(
        "--positive",
        metavar="LABEL",
        help="The class that probabilities are of, or that a binary --measure is about.",
    ),
    click.option("--counts", metavar="COLUMN", help="How many examples each row stands for."),
    click.option("--runs", metavar="COLUMN", help="Labels the training runs, such as seeds."),
    click.option(
        "--missing",
        type=click.Choice(["refuse", "available", "drop-examples", "drop-models"]),
        default="refuse",
        show_default=True,
        help="What to do about missing results: available judges each on those that it has.",
    ),
    click.option(
        "--repeats",
        type=click.Choice(["refuse", "mean"]),
        default="refuse",
        show_default=True,
        help="Whether to average a model's results on one example.",
    ),
    click.option(
        "--filter", "log_filter", help="The harness's filter, or Inspect's reducer of epochs."
    ),
    click.option(
        "--task", multiple=True, metavar="NAME", help="Keep only this task of the logs (repeat)."
    ),
    format_options,
)


def read_files(options: dict[str, Any], *, unscored: bool = False, **more: Any) -> Table:
    """Read the table, and remove the keys of ``reading_options`` from a command's arguments.

    The direction is asked for here too, so that one refusal raises every question.
    """
    from ab_pymc.io.reader import Options, read
    from ab_pymc.messages import refusing

    given = {key: options.pop(key) for key in (*_TABLE_KEYS, *FORMAT_KEYS)}
    with refusing():
        table = read(options.pop("files"), Options.of(given | more), unscored=unscored)
        if not unscored:
            table._direction.ask_if_open(options.get("higher_is_better"))
    return table
