"""The matrix of who beats whom."""

from itertools import combinations, permutations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ab_pymc import arguments
from ab_pymc.agnostic.result import Comparison, run_of
from ab_pymc.agnostic.run import Run
from ab_pymc.arguments import Floats
from ab_pymc.render.figures import SMALL, TOP, Leaders, finish, new_axes

_MOST_PRINTED = 15
_EXACT_WORK = 2e7  # pairs times examples


def plot_pairwise(result: Comparison, rope: float = 0.0, *, top: int = TOP) -> Figure:
    """The probability that each predictor beats each other one, as a coloured matrix.

    The values are exact, except where a pair has no formula and on tables so long that formulas
    would be slow. They then come from the result's draws, and the plot says so.

    Parameters
    ----------
    result
        What :func:`ab_pymc.compare` or :func:`ab_pymc.load` returned.
    rope
        A predictor beats another only by more than this.
    top
        How many of the likeliest predictors to show, from 2 to 200.

    Returns
    -------
    Figure
        A matplotlib figure, which its ``savefig`` writes to a file.
    """
    leaders = Leaders.of(result.table.names, run_of(result).ranking.tolist(), top, fewest=2)
    rope = arguments.number("rope", rope, at_least=0)
    beats, source = _beats(run_of(result), leaders.columns, rope)
    count, ranks = len(beats), np.arange(1, len(beats) + 1)
    printed = count <= _MOST_PRINTED
    width = max(count * (0.45 if printed else 0.17), 4)
    height = max(count * max(leaders.row_height, 0.35 * printed), 2)
    figure, axes = new_axes(leaders.width + width + 1.6, height + 1.2)
    # With a rope a low value need not be a loss, so no middle is marked by the colours.
    colours = "Blues" if rope else "RdBu"
    image = axes.imshow(beats, colours, vmin=0, vmax=1, aspect="auto", interpolation="none")
    axes.set_facecolor("#999999")
    figure.colorbar(image, shrink=min(3 / height, 1), aspect=20, anchor=(0, 1), pad=0.02)
    rows = [f"{name}  [{rank}]" for name, rank in zip(leaders.labels, ranks, strict=True)]
    axes.set_yticks(ranks - 1, rows, fontsize=SMALL)
    axes.set_xticks(ranks - 1, map(str, ranks), fontsize=SMALL if printed else SMALL - 2)
    axes.tick_params(length=0, labeltop=True, labelbottom=not printed)
    axes.spines[:].set_visible(False)
    if printed:
        _print_values(axes, beats, dark_when_low=not rope)
    title = "Probability that the row beats the column"
    return finish(
        figure,
        f"{title} by more than {rope:g}" if rope else title,
        f"Columns are numbered like the rows. {source}",
        leaders.left_out,
    )


def _beats(run: Run, columns: list[int], rope: float) -> tuple[Floats, str]:
    pairs = list(combinations(range(len(columns)), 2))
    if run.exact.has_pairs and len(pairs) * run.problem.examples <= _EXACT_WORK:
        beats, source = np.empty((len(columns),) * 2), "The values are exact."
        for i, j in pairs:
            pair = run.exact.pair(columns[i], columns[j], rope)
            beats[i, j], beats[j, i] = pair.first, pair.second
    else:
        beats, error = run.drawn_pairwise(columns, rope), 0.5 / np.sqrt(run.effective_draws)
        source = f"The values come from the draws, with Monte Carlo errors up to {error:.3f}."
    np.fill_diagonal(beats, np.nan)
    return beats, source


def _print_values(axes: Axes, beats: Floats, *, dark_when_low: bool) -> None:
    for row, column in permutations(range(len(beats)), 2):
        chance = beats[row, column]
        text = "<.01" if chance < 0.01 else ">.99" if chance > 0.99 else f"{chance:.2f}"[1:]
        dark = abs(chance - 0.5) > 0.3 if dark_when_low else chance > 0.6
        colour = "white" if dark else "black"
        axes.text(column, row, text, ha="center", va="center", fontsize=SMALL, color=colour)
