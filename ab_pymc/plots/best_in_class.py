"""The posterior of the best predictor in a class."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ab_pymc.arguments import Floats
from ab_pymc.infinite.result import BestInClass
from ab_pymc.plots.figures import BLUE, GREY, SKY, label
from ab_pymc.plots.layout import SMALL, finish

_MOST_PARAMETERS, _IN_A_ROW = 12, 4
_MOST_SPIKES, _MOST_POINTS = 60, 3000


def plot_best_in_class(result: BestInClass) -> Figure:
    """A panel for each parameter, below the predictions over the data if there is one feature."""
    names, features = result._family.names[:_MOST_PARAMETERS], result._features.names or ()
    x = np.asarray(result._family.x).reshape(len(result._family.y), -1)[:, -1]
    has_curve = (
        len(features) == 1
        and x.dtype.kind in "biuf"
        and (result._classes is None or len(result._classes) == 2)
    )
    columns = min(len(names), _IN_A_ROW)
    rows = -(-len(names) // columns)
    figure = plt.figure(figsize=(7.5, 0.8 + 1.9 * rows + 3.2 * has_curve), layout="constrained")
    grid = figure.add_gridspec(
        rows + has_curve, columns, height_ratios=[1.8] * has_curve + [1] * rows
    )
    if has_curve:
        _curve(figure.add_subplot(grid[0, :]), result, x.astype(float), features[0])
    for place, name in enumerate(names):
        axes = figure.add_subplot(grid[has_curve + place // columns, place % columns])
        _distribution(axes, result._good.theta[:, place])
        axes.set_xlabel(label(name), fontsize=SMALL)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    note = "The band holds the best predictor's prediction with 95% probability, and not a new y."
    hidden = len(result._family.names) - len(names)
    return finish(
        figure,
        "The best predictor in the class",
        f"{label(result._family.title)}.",
        note * has_curve,
        f"{hidden:,} more parameters are not shown." * bool(hidden),
    )


def _curve(axes: Axes, result: BestInClass, x: Floats, name: str) -> None:
    y, classes, fitted = result._family.y, result._classes, result._family.x
    if classes is not None:
        y = y if y.dtype.kind == "f" and set(y) <= {0, 1} else classes.get_indexer(y)
    grid = np.linspace(x.min(), x.max(), 200)
    new = grid.reshape(-1, *[1] * (np.ndim(fitted) - 1))
    band = result.band(
        pd.DataFrame(new, columns=fitted.columns) if isinstance(fitted, pd.DataFrame) else new
    )
    some = slice(None, None, -(-len(x) // _MOST_POINTS))
    axes.plot(x[some], y[some], ".", color=GREY, alpha=0.5, label="examples")
    axes.fill_between(
        grid, band["lower"], band["upper"], color=SKY, alpha=0.5, lw=0, label="95% band"
    )
    axes.plot(grid, band["mean"], color=BLUE, label="mean prediction")
    axes.set(xlabel=label(name), ylabel="y" if classes is None else label(f"Pr({classes[1]})"))
    axes.legend(ncols=3, loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize=SMALL)


def _distribution(axes: Axes, draws: Floats) -> None:
    values, counts = np.unique(draws.round(12), return_counts=True)
    if len(values) <= _MOST_SPIKES:
        axes.vlines(values, 0, counts / len(draws), color=BLUE, linewidth=2)
        axes.set(ylim=(0, None), ylabel="probability")
    else:
        axes.hist(draws, 40, range=tuple(np.quantile(draws, [0.001, 0.999])), color=SKY)
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=4)
    axes.tick_params(labelsize=SMALL)
