"""Prior, likelihood and posterior of each marginal, with the MCMC draws over them."""

import math

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ab_pymc.arguments import Floats
from ab_pymc.conjugate.family import Conditioning, Fit
from ab_pymc.conjugate.marginals import Marginal
from ab_pymc.errors import InputError
from ab_pymc.plots.figures import BLUE, GREY, ORANGE, SKY, label

_MOST_PANELS = 12
_POINTS = 1000
_BINS = 40


def plot_update(problem: Conditioning, fit: Fit | None) -> Figure:
    """One panel for each marginal."""
    priors, posteriors = problem.prior.marginals.values(), problem.posterior.marginals
    pairs = list(zip(posteriors.items(), priors, strict=True))[:_MOST_PANELS]
    windows = [_window(name, prior, posterior) for (name, posterior), prior in pairs]
    columns = 2 if len(pairs) == 4 else min(len(pairs), 3)
    rows = math.ceil(len(pairs) / columns)
    figure = plt.figure(figsize=(max(7, 4 * columns), 1.2 + 2.8 * rows), layout="constrained")
    for place, ((name, posterior), prior) in enumerate(pairs):
        axes = figure.add_subplot(rows, columns, place + 1)
        if fit is not None:
            _histogram(axes, fit.quantities[name].ravel(), _bulk(posterior))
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
    figure.suptitle(f"{type(problem.prior).__name__}: from prior to posterior{shown}")
    return figure


def _curves(axes: Axes, prior: Marginal, posterior: Marginal, window: tuple[float, float]) -> None:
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


def _histogram(axes: Axes, draws: Floats, span: tuple[float, float]) -> None:
    counts, edges = np.histogram(draws, np.linspace(*span, _BINS + 1))
    density = counts / len(draws) / np.diff(edges)  # draws out of sight still count
    axes.stairs(density, edges, fill=True, color=SKY, alpha=0.45, label="MCMC draws")


def _bulk(marginal: Marginal) -> tuple[float, float]:
    """Nearly all of a distribution, or of a heavy-tailed one as much as leaves its peak visible."""
    low, near_low, near_high, high = marginal.ppf([0.0005, 0.15, 0.85, 0.9995])
    reach = 2.5 * (near_high - near_low)
    if marginal.dist.name in ("t", "invgamma"):
        return max(low, near_low - reach), min(high, near_high + reach)
    return low, high


def _window(name: str, prior: Marginal, posterior: Marginal) -> tuple[float, float]:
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
