"""Someone's draws against the exact distribution."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ab_pymc.inference.check import Check, Panel
from ab_pymc.plots.figures import BLUE, GREY, ORANGE, add_fonts, label


def plot_verdict(check: Check) -> Figure:
    """A row a quantity: the densities, and the gap between the distribution functions."""
    panels = check._panels or {}
    size = 9, 0.7 + 2.1 * len(panels)
    figure, rows = plt.subplots(len(panels), 2, figsize=size, layout="constrained", squeeze=False)
    for (name, panel), (left, right) in zip(panels.items(), rows, strict=True):
        _densities(left, panel)
        _gap(right, panel, check)
        left.set(xlabel=label(name), ylabel="density")
        right.set(xlabel=f"exact probability below a value of {label(name)}", ylabel="gap")
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        handles=[each for axes in rows[0] for each in axes.get_legend_handles_labels()[0]],
        loc="outside lower center",
        ncols=4,
        frameon=False,
    )
    failed = not check.table["passed"].all()
    figure.suptitle(f"Check {'passed' if check else 'FAILED' if failed else 'inconclusive'}")
    return add_fonts(figure)


def _densities(axes: Axes, panel: Panel) -> None:
    tails = [0.002, 0.998]
    ends = np.concatenate([np.quantile(panel.draws, tails), panel.exact.ppf(tails)])
    edges = np.linspace(ends.min(), ends.max(), 61)
    heights = np.histogram(panel.draws, edges)[0] / (panel.draws.size * np.diff(edges))
    axes.stairs(heights, edges, fill=True, color=BLUE, alpha=0.5, label="your draws")
    # Averaged over each bar, as the draws are, so that a pole at an end stays finite.
    exact = np.diff(panel.exact.cdf(edges)) / np.diff(edges)
    axes.plot((edges[1:] + edges[:-1]) / 2, exact, color=ORANGE, label=panel.source)


def _gap(axes: Axes, panel: Panel, check: Check) -> None:
    levels = np.linspace(0.002, 0.998, 250)
    below = np.sort(panel.draws, axis=None).searchsorted(panel.exact.ppf(levels), "right")
    noise = check.limit * np.sqrt(levels * (1 - levels) / check.effective_draws)
    axes.fill_between(levels, -noise, noise, color=GREY, alpha=0.2, lw=0, label="within chance")
    axes.plot(
        levels,
        below / panel.draws.size - levels,
        color=BLUE,
        label="gap: your share below, less the exact",
    )
    axes.axhline(0, color=ORANGE, lw=1)
