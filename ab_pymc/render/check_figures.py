"""Figures that judge a sampler: a study of many runs, draws against the truth, and ranks."""

import math
from collections.abc import Mapping
from itertools import cycle, product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ab_pymc.arguments import Floats
from ab_pymc.render.figures import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    Distribution,
    add_fonts,
    histogram,
    label,
    new_axes,
)

_COLOURS = BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, "black"
_MOST_ANSWERS = 24


def study_errors(runs: pd.DataFrame, thresholds: Mapping[str, float], title: str) -> Figure:
    """A dot a run: its largest true error, against each diagnostic and its threshold."""
    names = [name for name in thresholds if runs[name].notna().any()]
    rows = len(names) // 4 + 1  # which leaves a place for the legend
    size = 11, 0.4 + 2.5 * max(rows, 1.2)
    figure, panels = plt.subplots(rows, 4, figsize=size, layout="constrained", sharey=True)
    is_wrong = runs["wrong"].to_numpy(dtype=bool)
    for name, axes in zip(names, panels.flat, strict=False):
        # An infinite R-hat, from chains that never move, is drawn beyond the others.
        far = 2 * np.max([1, *runs[name][np.isfinite(runs[name])].abs()])
        is_r_hat = name.startswith("r_hat")
        values = runs[name].clip(-far, far) - is_r_hat
        for chosen, colour, text in [(~is_wrong, BLUE, "right"), (is_wrong, VERMILION, "wrong")]:
            gaps = runs["largest_gap"][chosen]
            axes.scatter(values[chosen], gaps, 12, colour, alpha=0.6, lw=0, label=f"{text} run")
        axes.axvline(thresholds[name] - is_r_hat, color=GREY, ls="--", lw=1, label="threshold")
        axes.set(xlabel=label(name) + " less 1" * is_r_hat, yscale="log")
        sizes = np.abs([*values.dropna(), thresholds[name] - is_r_hat])
        if (sizes := sizes[sizes > 0]).size and sizes.max() > 20 * np.quantile(sizes, 0.1):
            linear = 10 ** np.floor(np.log10(np.quantile(sizes, 0.1)))
            axes.set_xscale("symlog", linthresh=0.01 if is_r_hat else linear)
            axes.autoscale(axis="x")
            axes.locator_params(axis="x", numticks=4)
        axes.spines[["top", "right"]].set_visible(False)
    for axes in panels.flat[len(names) :]:
        axes.set_axis_off()
    entries = panels.flat[0].get_legend_handles_labels()
    panels.flat[-1].legend(*entries, loc="center", frameon=False)
    figure.supylabel("largest error, in standard errors of 400 draws", fontsize="medium")
    figure.suptitle(label(title))
    return add_fonts(figure)


def study_alarms(curves: Mapping[str, tuple[Floats, Floats]], title: str) -> Figure:
    """Each diagnostic at every threshold, with a dot at its own. The top left is best.

    A curve is rows of the alarm rates when right and when wrong, and then those of its dot.
    """
    figure, axes = new_axes(7, 4.6)
    styles = cycle(product(["-", "--", "-."], _COLOURS))
    for (name, (curve, usual)), (line, colour) in zip(curves.items(), styles, strict=False):
        if len(curve):
            axes.plot(*curve.T, color=colour, ls=line, label=label(name))
            axes.plot(*usual, "o", color=colour, clip_on=False)
    axes.plot([0, 1], [0, 1], color=GREY, ls=":", lw=1, label="chance")
    axes.set(xlabel="alarms when the answer is right", ylabel="alarms when the answer is wrong")
    axes.set_title(label(title))
    figure.legend(loc="outside right center", frameon=False, title="dots: their thresholds")
    return add_fonts(figure)


def study_coverage(settings: Mapping[str, pd.DataFrame], title: str) -> Figure:
    """How often each answer's true error was within two claimed errors, under each setting."""
    coverage = pd.concat(settings.values())
    answers = list(coverage["answer"].unique())
    if len(answers) > _MOST_ANSWERS:
        title += f"; the {_MOST_ANSWERS} least covered of {len(answers):,} answers"
        answers = list(coverage.groupby("answer")["covered"].mean().nsmallest(_MOST_ANSWERS).index)
        settings = {name: x[x["answer"].isin(answers)] for name, x in settings.items()}
    figure, axes = new_axes(8, 1.6 + 0.34 * len(answers))
    noise = 2 * np.sqrt(0.954 * 0.046 / coverage["runs"].min())
    axes.axvspan(0.954 - noise, min(0.954 + noise, 1), color=GREY, alpha=0.2, lw=0, label="as due")
    for k, ((setting, part), colour) in enumerate(zip(settings.items(), cycle(_COLOURS))):
        places = part["answer"].map(answers.index) + 0.6 * ((k + 0.5) / len(settings) - 0.5)
        axes.plot(part["covered"], places, "o", color=colour, label=label(setting), clip_on=False)
    axes.set_yticks(range(len(answers)), map(label, answers))
    axes.set(xlabel="share of runs within two claimed errors", title=label(title))
    axes.set_xlim(right=1)
    axes.invert_yaxis()
    figure.legend(loc="outside right center", frameon=False)
    return add_fonts(figure)


def draws_against_exact(
    panels: Mapping[str, tuple[Floats, Distribution, str]], reach: float, verdict: str
) -> Figure:
    """A row a quantity: the densities, and the gap between the distribution functions.

    A panel is the draws, their exact distribution and its source. Chance moves a share of the
    draws by up to ``reach`` standard deviations of a single draw.
    """
    size = 9, 0.7 + 2.1 * len(panels)
    figure, rows = plt.subplots(len(panels), 2, figsize=size, layout="constrained", squeeze=False)
    for (name, (draws, exact, source)), (left, right) in zip(panels.items(), rows, strict=True):
        _densities(left, draws, exact, source)
        _gap(right, draws, exact, reach)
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
    figure.suptitle(f"Check {verdict}")
    return add_fonts(figure)


def _densities(axes: Axes, draws: Floats, exact: Distribution, source: str) -> None:
    tails = [0.002, 0.998]
    ends = np.concatenate([np.quantile(draws, tails), exact.ppf(tails)])
    edges = np.linspace(ends.min(), ends.max(), 61)
    histogram(axes, draws, edges, color=BLUE, alpha=0.5, label="your draws")
    # Averaged over each bar, as the draws are, so that a pole at an end stays finite.
    density = np.diff(exact.cdf(edges)) / np.diff(edges)
    axes.plot((edges[1:] + edges[:-1]) / 2, density, color=ORANGE, label=source)


def _gap(axes: Axes, draws: Floats, exact: Distribution, reach: float) -> None:
    levels = np.linspace(0.002, 0.998, 250)
    below = np.sort(draws, axis=None).searchsorted(exact.ppf(levels), "right")
    noise = reach * np.sqrt(levels * (1 - levels))
    axes.fill_between(levels, -noise, noise, color=GREY, alpha=0.2, lw=0, label="within chance")
    axes.plot(
        levels,
        below / draws.size - levels,
        color=BLUE,
        label="gap: your share below, less the exact",
    )
    axes.axhline(0, color=ORANGE, lw=1)


def calibration_ranks(
    ranks: pd.DataFrame, p_values: pd.Series, envelope: float, title: str
) -> Figure:
    """A flat line at zero is calibrated; ArviZ marks the stretches that stray too far."""
    import arviz as az

    panels = {f"{name}: p = {p_values[name]:.2g}": x.to_numpy()[None] for name, x in ranks.items()}
    columns = 2 if len(panels) in (2, 4) else 3
    size = 4 * columns, 2.8 * math.ceil(len(panels) / columns) + 0.4
    figure = (
        az.plot_ecdf_pit(
            az.from_dict({"prior_sbc": panels}),
            backend="matplotlib",
            envelope_prob=envelope,
            col_wrap=columns,
            figure_kwargs={"figsize": size, "layout": "constrained"},
            visuals={
                "p_value_text": False,
                "xlabel": {"text": "rank of the truth"},
                "ylabel": {"text": "ECDF less uniform"},
            },
        )
        .viz["figure"]
        .item()
    )
    figure.suptitle(title)
    return figure
