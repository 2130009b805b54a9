"""Each predictor's rank, and what more examples would settle."""

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ab_pymc.agnostic.description import LEVEL
from ab_pymc.agnostic.result import Comparison, run_of
from ab_pymc.agnostic.sample_size import ENOUGH, Outlook
from ab_pymc.render.figures import (
    BLUE,
    GREY,
    ORANGE,
    SMALL,
    TOP,
    Leaders,
    finish,
    name_labels,
    new_axes,
)


def plot_ranks(result: Comparison, *, top: int = TOP) -> Figure:
    """The probability of each rank for each predictor, with its 95% interval.

    Parameters
    ----------
    result
        What :func:`ab_pymc.compare` or :func:`ab_pymc.load` returned.
    top
        How many of the likeliest predictors to show, up to 200.

    Returns
    -------
    Figure
        A matplotlib figure, which its ``savefig`` writes to a file.
    """
    leaders = Leaders.of(result.table.names, run_of(result).ranking.tolist(), top)
    ends = result.rank_intervals(LEVEL).to_numpy()[leaders.columns]
    shown = min(ends.max() + 1, len(result.prob_best))
    chances = result.ranks().to_numpy()[leaders.columns, :shown]
    figure, axes = new_axes(*leaders.size(6))
    extent = (0.5, shown + 0.5, len(chances) - 0.5, -0.5)
    image = axes.imshow(
        chances,
        "Blues",
        norm=PowerNorm(0.5, 0, 1),
        aspect="auto",
        extent=extent,
        interpolation="none",
    )
    rows = np.arange(len(chances))
    axes.hlines(rows, ends[:, 0] - 0.3, ends[:, 1] + 0.3, color=ORANGE, linewidth=2)
    ticks = [0, 0.05, 0.2, 0.5, 1]
    shrink = min(3 / figure.get_figheight(), 1)
    figure.colorbar(image, ticks=ticks, shrink=shrink, anchor=(0, 1), pad=0.02, label="probability")
    leaders.name_rows(axes)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("rank (1 is the best)")
    note = f"Each line is the {LEVEL:.0%} interval of rank."
    return finish(figure, "The rank of each predictor", note, leaders.left_out)


def plot_outlook(outlook: Outlook) -> Figure:
    """The chance of settling it, against the number of further examples."""
    table = outlook.table.iloc[1:]
    figure, axes = new_axes(7.5, 4.2)
    (leader,) = name_labels([outlook.leader])
    lines = [
        *axes.plot(table.index, table["settled"], "o-", color=BLUE),
        *axes.plot(table.index, table["for_leader"], "s--", color=ORANGE, markersize=4),
    ]
    axes.axhline(ENOUGH, color=GREY, linestyle=":", zorder=0)
    axes.set(xscale="log", ylim=(-0.03, 1.03), xlabel=f"more {outlook.unit}s", ylabel="chance")
    ticks = table.index[:: -(-len(table) // 8)]
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    keys = ["that it is settled", f"that it is settled for {leader}"]
    axes.legend(lines, keys, loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize=SMALL)
    what = "the better of the pair" if outlook.names else "the best"
    within = f", or within {outlook.margin:g} of it," * bool(outlook.margin)
    return finish(
        figure,
        f"Would more {outlook.unit}s settle it?",
        f"It is settled once one predictor is {what}{within} with probability "
        f"{outlook.probability:g}. The dotted line marks a chance of {ENOUGH:g}.",
    )
