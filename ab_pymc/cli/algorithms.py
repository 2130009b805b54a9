"""``ab-pymc algorithms``."""

from dataclasses import replace
from typing import Any

import click

from ab_pymc.cli.common import (
    check_option,
    details_option,
    direction_option,
    draw_without_display,
    exit_unless,
    json_option,
    prepare_plot,
    print_json,
    sampling_options,
    tell,
)
from ab_pymc.cli.outputs import document_options, documents, typed_command
from ab_pymc.cli.reading import FORMAT_KEYS, format_options
from ab_pymc.errors import InputError
from ab_pymc.writing import check_writable

_TESTS = ["correlated-t", "sign", "signed-rank", "hierarchical", "poisson-binomial", "win-rate"]
_READING_KEYS = (
    *("dataset_column", "run_column", "fold_column", "algorithm_column"),
    *("metric", "algorithms", "ignore", *FORMAT_KEYS),
)


@click.command("algorithms", short_help="Which algorithm is best, across folds and data sets.")
@click.argument("file")
@direction_option
@click.option("--rope", default=0.0, help="Smaller differences, in the scores' units, are ties.")
@click.option("--folds", type=int, help="The folds in one run, however often it was repeated.")
@click.option(
    "--test",
    type=click.Choice(["auto", *_TESTS]),
    default="auto",
    metavar="TEST",
    help=f"One of {', '.join(_TESTS)}. By default the one that fits the data's shape.",
)
@click.option(
    "--missing",
    type=click.Choice(["worst", "available"]),
    help="Count a gap as the worst score, or judge each algorithm on the folds that it has.",
)
@click.option(
    "--prior-strength", type=float, help="Imaginary data sets: by default, as few data sets need."
)
@click.option(
    "--pair",
    type=(str, str),
    metavar="A B",
    help="The two to detail, check and plot. By default the two leaders.",
)
@click.option("--plot", metavar="FILE.png", help="Save a plot (.png, .svg or .pdf).")
@click.option(
    "--plot-kind",
    type=click.Choice(["matrix", "ranks", "posterior", "simplex", "shrinkage"]),
    help="By default the matrix; for two algorithms or with --pair, the test's own plot.",
)
@document_options
@sampling_options
@check_option
@details_option
@json_option
@click.option("--dataset-column", metavar="COLUMN", help="Names the data sets.")
@click.option("--run-column", metavar="COLUMN", help="Names the repeats of the cross-validation.")
@click.option("--fold-column", metavar="COLUMN", help="Names the folds within a run.")
@click.option("--algorithm-column", metavar="COLUMN", help="Names a long table's algorithms.")
@click.option("--metric", help="The column of scores, or the metric of a search.")
@click.option(
    "--algorithm", "algorithms", multiple=True, metavar="NAME", help="Keep this one (repeat)."
)
@click.option(
    "--ignore", multiple=True, metavar="NAME", help="Leave out a column or an algorithm (repeat)."
)
@format_options
def command(
    file: str,
    pair: tuple[str, str] | None,
    plot: str | None,
    plot_kind: str | None,
    check: bool,
    as_json: bool,
    details: bool,
    report: str | None,
    exports: tuple[str, ...],
    **options: Any,
) -> None:
    """Compare the learning algorithms in FILE, by the test that fits its shape.

    FILE holds scores by data set, run, fold and algorithm, with a row a score or a column an
    algorithm, or it is the saved results of a scikit-learn search. A folder holds a file for each
    algorithm, or for each data set.
    """
    from ab_pymc.algorithms import compare
    from ab_pymc.algorithms.comparison import comparison_blocks, comparison_json, write_comparison
    from ab_pymc.algorithms.many import planned
    from ab_pymc.algorithms.reading import read_scores
    from ab_pymc.messages import refusing
    from ab_pymc.render.blocks import print_blocks
    from ab_pymc.tables.choices import find

    if plot_kind and not plot:
        raise click.UsageError("--plot-kind needs a file to draw in: give --plot FILE.png.")
    save_plot = prepare_plot(plot) if plot else None
    paths = documents(report, exports)
    check_writable([plot, *paths], [file])
    with refusing():  # so that one refusal raises the questions of both
        scores = read_scores(file, **{key: options.pop(key) for key in _READING_KEYS})
        planned(scores, *(options[key] for key in ("test", "folds", "higher_is_better", "missing")))
    asked = [find(name, scores.names, "algorithm") for name in pair or ()]
    result = compare(scores, **options)
    detail = result.pair(*(asked or result.summary().index[:2]))
    verdict = _checked(result, detail) if check else None
    if as_json:
        print_json(comparison_json(result, detail, verdict))
    else:
        print_blocks(comparison_blocks(result, detail, verdict, details))
    if paths:
        draw_without_display()
    for path in paths:
        typed = typed_command(random_seed=result.random_seed)
        write_comparison(result, detail, verdict, path, command=typed)
        tell("Wrote", path)
    if save_plot:
        is_pair = plot_kind or pair or len(result.prob_best) == 2
        whole = plot_kind in ("matrix", "ranks") or not is_pair
        save_plot(result.plot(plot_kind or "matrix") if whole else detail.plot(plot_kind))
    exit_unless(verdict is None or verdict.passed)


def _checked(result: Any, detail: Any) -> Any:
    from ab_pymc.inference.sampling import CHAINS, DRAWS

    try:
        sampling = replace(result._sampling.branch("check"), draws=DRAWS, chains=CHAINS)
        return result._check(detail, sampling)
    except InputError as nothing_to_sample:
        tell("Not checked", str(nothing_to_sample))
        return None
