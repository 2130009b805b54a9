"""Figures of predictors: who is best, the risks, ranks and pairs, and what they rest on."""

import warnings
from collections.abc import Sequence
from itertools import permutations
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ab_pymc.arguments import Floats
from ab_pymc.render.blocks import probability_text
from ab_pymc.render.figures import (
    BLUE,
    GREEN,
    GREY,
    LINE,
    ORANGE,
    PURPLE,
    SKY,
    SMALL,
    VERMILION,
    Leaders,
    finish,
    histogram,
    label,
    legend_above,
    name_labels,
    new_axes,
)

_PALE = "#c4c4c4"

_BINS = 50
_ROPE_REACH = 3  # a rope wider than this many windows would squeeze the draws out of sight

_MOST_PRINTED = 15
_NOTICEABLE = 0.05
_WIDE_SPAN = 20  # of the costs, beyond which their axis is logarithmic

_ROUTES = (("o", BLUE), ("s", GREEN), ("^", ORANGE), ("v", VERMILION))
_TITLES = {
    "direct": "fresh direct draws",
    "Rubin": "Rubin's bootstrap",
    "Efron": "Efron's bootstrap",
}
_STYLES = ((BLUE, "o"), (ORANGE, "s"), (GREEN, "^"), (VERMILION, "D"), (PURPLE, "v"))


def prob_best(
    leaders: Leaders,
    chances: Floats,
    mcse: Floats,
    in_set: ArrayLike,
    set_size: int,
    level: float,
    draws: float,
) -> Figure:
    """Bars, of which some are ``in_set`` that holds the best with probability ``level``."""
    rows, errors = np.arange(len(chances)), 2 * mcse
    figure, axes = new_axes(*leaders.size())
    colours = np.where(in_set, BLUE, _PALE).tolist()
    ends = np.minimum(errors, [chances, 1 - chances]).clip(0)
    bars = axes.barh(rows, chances, 0.7, xerr=ends, color=colours, error_kw={"linewidth": 1})
    texts = [probability_text(chance, draws) for chance in chances]
    axes.bar_label(bars, texts, padding=4, fontsize=SMALL)
    leaders.name_rows(axes)
    axes.set(xlabel="Pr(best)", xlim=(0, 1.16 * (chances + ends[1]).max()))
    axes.set_xticks([tick for tick in axes.get_xticks() if tick <= min(axes.get_xlim()[1], 1)])
    keys = [Patch(color=BLUE, label=f"in the set that holds the best with {level:.0%} probability")]
    if chances[np.logical_not(in_set)].sum() > 0.005 * chances.max():
        keys.append(Patch(color=_PALE, label="the rest"))
    legend_above(axes, handles=keys, ncols=2)
    rest = f"Their Pr(best) is {probability_text(1 - chances.sum(), draws)} in all."
    if unseen := set_size - np.count_nonzero(in_set):
        rest += f" The set takes in {unseen:,} of them."
    return finish(
        figure,
        "Probability of being the best",
        "Whiskers reach two Monte Carlo standard errors.",
        f"{leaders.left_out} {rest}" if leaders.hidden else "",
    )


def risks(
    leaders: Leaders, draws: Floats, observed: Floats, wide: float, measure: str, higher: bool
) -> Figure:
    """ArviZ's forest plot of (chain, draw, leader) draws. ``wide`` is the outer probability."""
    import arviz_plots
    import xarray as xr

    narrow = 0.5 if wide > 0.5 else wide / 2
    # ArviZ counts rows upwards, and does not know how to fold a name: they are numbered for it.
    rows = np.arange(len(leaders.columns))
    risk = (("chain", "draw", "row"), draws[..., ::-1])
    with warnings.catch_warnings():
        # ArviZ 1.3 calls a method that xarray has renamed. No user can do anything about that.
        warnings.filterwarnings("ignore", r".*\.to_array is deprecated", FutureWarning)
        forest = arviz_plots.plot_forest(
            xr.Dataset({"risk": risk}, {"row": rows}),
            sample_dims=["chain", "draw"],
            combined=True,
            point_estimate="mean",
            ci_kind="eti",
            ci_probs=(narrow, wide),
            labels=[],
            backend="matplotlib",
            visuals={
                "twig": {"color": BLUE, "width": 1.2},
                "trunk": {"color": BLUE, "width": 3.5},
                "point_estimate": {"color": BLUE, "zorder": 3},
                "remove_axis": False,
            },
            figure_kwargs={"figsize": leaders.size(), "sharey": False},
        )
    forest.get_target(None, {"column": "labels"}).remove()
    axes = forest.get_target(None, {"column": "forest"})
    axes.set_subplotspec(axes.figure.add_gridspec()[0])
    axes.figure.set_layout_engine("constrained")
    axes.plot(observed, rows, "|", color="black", markersize=10, zorder=4)
    leaders.name_rows(axes)
    better = "higher" if higher else "lower"
    axes.set_xlabel(f"{label(measure)} ({better} is better)")
    axes.locator_params(axis="x", nbins=6)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8e8e8")
    return finish(
        axes.figure,
        f"The {label(measure)} of each predictor",
        f"Circle: mean. Lines: {100 * narrow:g}% and {100 * wide:g}% intervals. Tick: observed "
        "mean. Predictors share their examples, so overlap here does not mean a close contest.",
        leaders.left_out,
    )


def ranks(leaders: Leaders, chances: Floats, ends: np.ndarray, level: float) -> Figure:
    """Leaders by ranks, shaded by probability, with the ``ends`` of each one's interval."""
    shown = min(ends.max() + 1, chances.shape[1])
    chances = chances[:, :shown]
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
    note = f"Each line is the {level:.0%} interval of rank."
    return finish(figure, "The rank of each predictor", note, leaders.left_out)


def cost(
    table: pd.DataFrame, margin: float, level: float, measure: str, higher: bool, draws: float
) -> Figure:
    """Each predictor's risk and interval against its ``cost``, with its ``chance`` to be cheapest.

    Numbers stand by the points, and the names beside the plot, where close points cannot hide them.
    """
    table = table.assign(loss=-table["risk"] if higher else table["risk"])
    table = table.sort_values(["cost", "loss"])
    frontier = table[table["loss"] < table["loss"].cummin().shift(fill_value=np.inf)]
    is_named = table.index.isin(frontier.index) | (table["chance"] >= _NOTICEABLE)
    named = table[is_named | (len(table) <= _MOST_PRINTED)].nlargest(_MOST_PRINTED, "chance")
    named = named.sort_values(["cost", "loss"])
    names = Leaders([], name_labels(named.index), 0)
    figure, axes = new_axes(7 + names.width, max(4.2, 1.5 + names.row_height * len(named)))
    colours = np.where(table["chance"] >= _NOTICEABLE, BLUE, GREY).tolist()
    axes.vlines(table["cost"], table["lower"], table["upper"], colours, linewidth=1, alpha=0.6)
    axes.scatter(table["cost"], table["risk"], 22, colours, zorder=3)
    axes.step(frontier["cost"], frontier["risk"], ":", where="post", color=GREY, zorder=1)
    if margin:
        best = frontier["risk"].iloc[-1]
        edge = best - margin if higher else best + margin
        axes.axhspan(best, edge, color=ORANGE, alpha=0.25, linewidth=0, zorder=0)
    keys = []
    for number, (name, row) in enumerate(zip(names.labels, named.itertuples(), strict=True), 1):
        place: Any = row.cost, row.risk
        axes.annotate(
            str(number), place, (-3, 3), textcoords="offset points", ha="right", fontsize=SMALL - 1
        )
        words = f"{number}. {name}: {probability_text(row.chance, draws)}"
        keys.append(Patch(visible=False, label=words))
    style: dict[str, Any] = {"frameon": False, "fontsize": SMALL, "title_fontsize": SMALL}
    style |= {"handlelength": 0, "handletextpad": 0, "alignment": "left"}
    title = f"Pr(cheapest within {margin:g})" if margin else "Pr(cheapest of the best)"
    axes.legend(handles=keys, title=title, loc="upper left", bbox_to_anchor=(1, 1), **style)
    if 0 < _WIDE_SPAN * table["cost"].min() < table["cost"].max():
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    better = "higher" if higher else "lower"
    axes.set(xlabel="cost", ylabel=f"{label(measure)} ({better} is better)")
    return finish(
        figure,
        f"The {label(measure)} against the cost",
        f"Lines are {level:.0%} intervals. Blue marks a chance of at least {_NOTICEABLE:g} of "
        "being the cheapest. The dotted line is the best estimate at each cost or less.",
        f"The band reaches {margin:g} from the best estimate." * bool(margin),
    )


def more_examples(table: pd.DataFrame, leader: str, unit: str, enough: float, note: str) -> Figure:
    """The chance of settling it, against the number of further examples."""
    figure, axes = new_axes(7.5, 4.2)
    (leader,) = name_labels([leader])
    lines = [
        *axes.plot(table.index, table["settled"], "o-", color=BLUE),
        *axes.plot(table.index, table["for_leader"], "s--", color=ORANGE, markersize=4),
    ]
    axes.axhline(enough, color=GREY, linestyle=":", zorder=0)
    axes.set(xscale="log", ylim=(-0.03, 1.03), xlabel=f"more {unit}s", ylabel="chance")
    ticks = table.index[:: -(-len(table) // 8)]
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.minorticks_off()
    keys = ["that it is settled", f"that it is settled for {leader}"]
    legend_above(axes, lines, keys)
    dotted = f"The dotted line marks a chance of {enough:g}."
    return finish(figure, f"Would more {unit}s settle it?", note, dotted)


class Spread(NamedTuple):
    """How to show the draws of a difference within a ``window``, and what to say of it.

    They are a histogram, or else ``spikes`` at some values. ``curve`` is the exact density.
    """

    name: str
    window: tuple[float, float]
    note: str
    spikes: tuple[Floats, Floats] | None = None
    curve: tuple[Floats, Floats] | None = None


def difference(
    draws: Floats,
    spread: Spread,
    pair: Sequence[str],
    rope: float,
    axis: str,
    title: str,
    size: str,
) -> Figure:
    """The difference of two risks, which are called A and B."""
    names = name_labels(pair)
    figure, axes = new_axes(7.5, 4.2 + LINE * "".join(names).count("\n"))
    if spread.spikes is None:
        histogram(axes, draws, np.linspace(*spread.window, _BINS + 1), color=SKY, label=spread.name)
    else:
        values, shares = spread.spikes
        axes.vlines(values, 0, shares, color=SKY, linewidth=3, label=spread.name)
    axes.set_ylabel("density" if spread.spikes is None else "probability")
    if spread.curve is not None:
        axes.plot(*spread.curve, color="black", label="exact")
    note = spread.note + _zero_and_rope(axes, spread.window, rope)
    axes.set_xlabel(label(axis))
    axes.locator_params(axis="x", nbins=7)
    axes.ticklabel_format(scilimits=(-3, 5))
    axes.set_ylim(0, 1.15 * axes.get_ylim()[1])
    axes.legend(ncols=3, loc="upper center", fontsize=SMALL, edgecolor="none", framealpha=0.9)
    axes.set_title(f"A: {names[0]}\nB: {names[1]}", loc="left", fontsize=SMALL + 1)
    return finish(figure, title, size, note)


def _zero_and_rope(axes: Axes, window: tuple[float, float], rope: float) -> str:
    """Mark both, and bring them into view unless they are far from the draws."""
    low, high = window
    reach = _ROPE_REACH * (high - low) or np.inf
    near = [x for x in (-rope, 0, rope) if low - reach <= x <= high + reach]
    low, high = min(low, *near, low), max(high, *near, high)
    margin = (high - low) / 12 if high - low > 1e-300 else 1.0
    axes.axvline(0, color="#444444", linestyle=":", linewidth=1, ymax=0.88)
    if rope:
        shade: dict[str, Any] = {"color": ORANGE, "alpha": 0.25, "linewidth": 0}
        axes.axvspan(-rope, rope, ymax=0.88, label=f"rope, ±{rope:g}", **shade)
    axes.set_xlim(low - margin, high + margin)
    return "" if 0 in near else " Zero is far outside the picture."


def pairwise(leaders: Leaders, beats: Floats, rope: float, source: str) -> Figure:
    """The probability that the row beats the column, as a coloured matrix."""
    count, places = len(beats), np.arange(1, len(beats) + 1)
    printed = count <= _MOST_PRINTED
    width = max(count * (0.45 if printed else 0.17), 4)
    height = max(count * max(leaders.row_height, 0.35 * printed), 2)
    figure, axes = new_axes(leaders.width + width + 1.6, height + 1.2)
    # With a rope a low value need not be a loss, so no middle is marked by the colours.
    colours = "Blues" if rope else "RdBu"
    image = axes.imshow(beats, colours, vmin=0, vmax=1, aspect="auto", interpolation="none")
    axes.set_facecolor("#999999")
    bar = figure.colorbar(image, shrink=min(3 / height, 1), aspect=20, anchor=(0, 1), pad=0.02)
    bar.set_label("Pr(row beats column)", fontsize=SMALL)
    rows = [f"{name}  [{rank}]" for name, rank in zip(leaders.labels, places, strict=True)]
    axes.set_yticks(places - 1, rows, fontsize=SMALL)
    axes.set_xticks(places - 1, map(str, places), fontsize=SMALL if printed else SMALL - 2)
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


def _print_values(axes: Axes, beats: Floats, *, dark_when_low: bool) -> None:
    for row, column in permutations(range(len(beats)), 2):
        chance = beats[row, column]
        text = "<.01" if chance < 0.01 else ">.99" if chance > 0.99 else f"{chance:.2f}"[1:]
        dark = abs(chance - 0.5) > 0.3 if dark_when_low else chance > 0.6
        colour = "white" if dark else "black"
        axes.text(column, row, text, ha="center", va="center", fontsize=SMALL, color=colour)


def routes(
    leaders: Leaders,
    chances: pd.DataFrame,
    errors: pd.DataFrame,
    pairs: Floats | None,
    verdict: str,
    note: str,
) -> Figure:
    """Pr(best) by each route, of which the first made the draws.

    ``pairs`` has a row for each of the leader's rivals: how often the leader beat it in the draws,
    the error of that, and the exact probability.
    """
    exact = pairs is not None
    width, height = leaders.size(7 if exact else 5.5)
    size = width, max(height, 2 + 0.45 * len(leaders.columns))
    figure = plt.figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, 1 + exact, sharey=True, squeeze=False)[0]
    _routes(panels[0], chances, errors)
    if pairs is not None:
        _pairs(panels[1], pairs, str(chances.columns[0]))
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(axis="y", length=0)
        for row in range(0, len(leaders.columns), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", linewidth=0, zorder=0)
        axes.legend(
            ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False, fontsize=SMALL - 1
        )
    leaders.name_rows(panels[0])
    return finish(
        figure,
        f"The draws against other routes: the check {verdict}",
        "Whiskers reach two Monte Carlo standard errors. The bootstraps are shown, not judged: "
        "they may differ from the model, above all on few examples.",
        note,
        leaders.left_out,
    )


def _routes(axes: Axes, chances: pd.DataFrame, errors: pd.DataFrame) -> None:
    shifts = np.linspace(-0.3, 0.3, chances.shape[1])
    for route, shift, (marker, colour) in zip(chances, shifts, _ROUTES, strict=False):
        rows, name = np.arange(len(chances)) + shift, _TITLES.get(route, route)
        style: dict[str, Any] = {"fmt": marker, "color": colour, "markersize": 5, "linewidth": 1}
        axes.errorbar(chances[route], rows, xerr=2 * errors[route], label=name, **style)
    axes.set_xlabel("Pr(best)")


def _pairs(axes: Axes, pairs: Floats, route: str) -> None:
    (drawn, errors, exact), rows = pairs.T, range(1, len(pairs) + 1)
    style: dict[str, Any] = {"fmt": "o", "color": BLUE, "markersize": 5, "linewidth": 1}
    axes.errorbar(drawn, rows, xerr=2 * errors, label=route, **style)
    axes.plot(exact, rows, "|", color="black", markersize=18, label="exact", zorder=3)
    axes.set_xlabel("Pr(the leader beats it)")
    axes.locator_params(axis="x", nbins=5)
    axes.ticklabel_format(axis="x", useOffset=False)


def sensitivity(
    values: Floats,
    own: float | None,
    chances: Floats,
    names: list[str],
    leader: str | None,
    draws: int,
    axis: str,
) -> Figure:
    """A line for each name: its exact pair with ``leader`` or, without one, its drawn Pr(best)."""
    heading = None if leader is None else f"{leader}\nagainst"
    key_lines = "\n".join([*names, heading or ""]).count("\n")
    figure, axes = new_axes(7.5, 3.8 + 1.2 * LINE * key_lines)
    lines = []
    for chance, (colour, marker) in zip(chances.T, _STYLES, strict=False):
        lines += axes.plot(values, chance, color=colour, marker=marker, markersize=5)
        if leader is None:
            error = 2 * np.sqrt((chance * (1 - chance)).clip(0) / draws)
            band = chance - error, chance + error
            axes.fill_between(values, *band, color=colour, alpha=0.2, linewidth=0)
    if own is not None:
        axes.axvline(own, color=GREY, linestyle=":", zorder=0)
    axes.set(ylim=(-0.03, 1.03), ylabel="Pr(best)" if leader is None else "Pr(leader is better)")
    short = leader is None and sum(map(len, names)) < 50
    columns = len(names) if short else 1
    legend_above(
        axes, lines, names, title=heading, ncols=columns, alignment="left", title_fontsize=SMALL
    )
    axes.set_xlabel(axis)
    _scale(axes, values)
    return figure


def _scale(axes: Axes, values: Floats) -> None:
    if values[0] == 0:
        axes.set_xscale("symlog", base=2, linthresh=1, linscale=0.5)
        axes.set_xlim(-0.2, 1.15 * values[-1])
    else:
        axes.set_xscale("log")
    # The result's own setting may fall so close to another that their labels would collide.
    places = axes.xaxis.get_transform().transform(values)
    ticks = values[np.diff(places, prepend=-np.inf) >= np.ptp(places) / 14]
    axes.set_xticks(ticks, [f"{tick:,.0f}" if tick >= 100 else f"{tick:.3g}" for tick in ticks])
    axes.minorticks_off()
