"""Figures of parameters: a conjugate update, and the best predictor in a class."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.render.figures import (
    BLUE,
    GREY,
    ORANGE,
    SKY,
    SMALL,
    Distribution,
    finish,
    histogram,
    label,
    legend_above,
)

_MOST_PANELS = 12
_POINTS = 1000
_BINS = 40

_MOST_PARAMETERS, _IN_A_ROW = 12, 4
_MOST_SPIKES, _MOST_POINTS = 60, 3000


def prior_to_posterior(
    priors: Iterable[Distribution],
    posteriors: Mapping[str, Distribution],
    draws: Mapping[str, Floats] | None,
    family: str,
) -> Figure:
    """A panel for each marginal: prior, likelihood and posterior, over any MCMC draws."""
    pairs = list(zip(posteriors.items(), priors, strict=True))[:_MOST_PANELS]
    windows = [_window(name, prior, posterior) for (name, posterior), prior in pairs]
    columns = 2 if len(pairs) == 4 else min(len(pairs), 3)
    rows = math.ceil(len(pairs) / columns)
    figure = plt.figure(figsize=(max(7, 4 * columns), 1.2 + 2.8 * rows), layout="constrained")
    for place, ((name, posterior), prior) in enumerate(pairs):
        axes = figure.add_subplot(rows, columns, place + 1)
        if draws is not None:
            edges = np.linspace(*_bulk(posterior), _BINS + 1)
            histogram(axes, draws[name], edges, color=SKY, alpha=0.45, label="MCMC draws")
        _curves(axes, prior, posterior, windows[place])
        axes.set(xlabel=label(name), ylabel="" if place % columns else "density")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=4,
        frameon=False,
    )
    shown = f" (first {len(pairs)} of {len(posteriors)})" if len(pairs) < len(posteriors) else ""
    figure.suptitle(f"{family}: from prior to posterior{shown}")
    return figure


def _curves(
    axes: Axes, prior: Distribution, posterior: Distribution, window: tuple[float, float]
) -> None:
    # Midpoints, since a density may be infinite at an end.
    edges = np.linspace(*window, _POINTS + 1)
    x = (edges[:-1] + edges[1:]) / 2
    # By Bayes' rule this is the likelihood, with any other parameter averaged over its prior.
    log_likelihood = posterior.logpdf(x) - prior.logpdf(x)
    likelihood = np.exp(log_likelihood - log_likelihood.max())
    likelihood /= likelihood.mean() * np.ptp(window)
    axes.plot(x, prior.pdf(x), color=GREY, linestyle="--", label="prior")
    axes.plot(x, posterior.pdf(x), color=BLUE, linewidth=2, label="posterior")
    axes.plot(x, likelihood, color=ORANGE, linewidth=2, linestyle=":", label="likelihood (scaled)")
    inner = slice(_POINTS // 200, -_POINTS // 200)  # a spike at an end would flatten the rest
    top = max(curve[inner].max() for curve in (prior.pdf(x), posterior.pdf(x), likelihood))
    axes.set(xlim=window, ylim=(0, 1.15 * top))
    axes.ticklabel_format(scilimits=(-3, 4))


def _bulk(marginal: Distribution) -> tuple[float, float]:
    """Nearly all of a distribution, or of a heavy-tailed one as much as leaves its peak visible."""
    low, near_low, near_high, high = marginal.ppf([0.0005, 0.15, 0.85, 0.9995])
    reach = 2.5 * (near_high - near_low)
    if marginal.dist.name in ("t", "invgamma"):
        return max(low, near_low - reach), min(high, near_high + reach)
    return low, high


def _window(name: str, prior: Distribution, posterior: Distribution) -> tuple[float, float]:
    """The posterior's bulk, widened a little, and further if that brings the prior into view."""
    with np.errstate(all="ignore"):
        low, high = _bulk(posterior)
        centre, width = prior.median(), high - low
    if not _POINTS * np.spacing(max(abs(low), abs(high))) < width < np.inf:
        raise InputError(
            f"The posterior of {name} is too narrow or too wide to draw. "
            "Use a less extreme prior, or shift and rescale the data."
        )
    if low - 2 * width < centre < high + 2 * width:
        low, high = min(low, centre), max(high, centre)
    least, most = posterior.support()
    return (
        least if low - width / 2 < least else low - width / 5,
        most if high + width / 2 > most else high + width / 5,
    )


class Curve(NamedTuple):
    """Examples of one feature, and by its value the ``mean``, ``lower`` and ``upper`` predicted."""

    x: Floats
    y: Floats
    band: pd.DataFrame
    feature: str
    outcome: str


def best_in_class(
    theta: Floats, parameters: Sequence[str], curve: Curve | None, title: str
) -> Figure:
    """A panel for each parameter, below the predictions over the data if there is a curve."""
    names, has_curve = parameters[:_MOST_PARAMETERS], curve is not None
    columns = min(len(names), _IN_A_ROW)
    rows = -(-len(names) // columns)
    figure = plt.figure(figsize=(7.5, 0.8 + 1.9 * rows + 3.2 * has_curve), layout="constrained")
    grid = figure.add_gridspec(
        rows + has_curve, columns, height_ratios=[1.8] * has_curve + [1] * rows
    )
    if curve is not None:
        _predictions(figure.add_subplot(grid[0, :]), curve)
    for place, name in enumerate(names):
        axes = figure.add_subplot(grid[has_curve + place // columns, place % columns])
        _distribution(axes, theta[:, place])
        axes.set_xlabel(label(name), fontsize=SMALL)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    note = "The band holds the best predictor's prediction with 95% probability, and not a new y."
    hidden = len(parameters) - len(names)
    return finish(
        figure,
        "The best predictor in the class",
        f"{label(title)}.",
        note * has_curve,
        f"{hidden:,} more parameters are not shown." * bool(hidden),
    )


def _predictions(axes: Axes, curve: Curve) -> None:
    x, y, band = curve.x, curve.y, curve.band
    some = slice(None, None, -(-len(x) // _MOST_POINTS))
    axes.plot(x[some], y[some], ".", color=GREY, alpha=0.5, label="examples")
    axes.fill_between(
        band.index, band["lower"], band["upper"], color=SKY, alpha=0.5, lw=0, label="95% band"
    )
    axes.plot(band.index, band["mean"], color=BLUE, label="mean prediction")
    axes.set(xlabel=label(curve.feature), ylabel=label(curve.outcome))
    legend_above(axes, ncols=3)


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
