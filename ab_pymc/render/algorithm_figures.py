"""Figures of learning algorithms: many at once, and the tests of two."""

from collections.abc import Callable, Sequence
from textwrap import fill
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ab_pymc.arguments import Floats
from ab_pymc.render.figures import (
    BLUE,
    GREY,
    ORANGE,
    SMALL,
    Distribution,
    finish,
    label,
    name_labels,
    new_axes,
)
from ab_pymc.wording import counted

_COLOURS = (BLUE, GREY, ORANGE)  # first, equivalent, second
_CORNERS = np.array([[0, 0], [0.5, np.sqrt(0.75)], [1, 0]])
_MOST_POINTS = 4000
_MOST_ALGORITHMS = 20
_MOST_LABELS = 150
_MOST_RANKED = 40


class Answer(NamedTuple):
    """A test of two algorithms in words. ``outcomes`` are first, equivalent and second."""

    test: str
    names: tuple[str, str]
    outcomes: Sequence[str]
    chances: Sequence[str]
    rope: float

    @property
    def title(self) -> str:
        return _title(self.test, self.rope)


def pairwise(
    summary: pd.DataFrame, pairs: pd.DataFrame, test: str, rope: float, best: str
) -> Figure:
    """The pairwise matrix of the leading algorithms, beside their probabilities of being best."""
    summary = summary.head(_MOST_ALGORITHMS)
    names, size = list(summary.index), len(summary)
    beats = np.where(np.eye(size), np.nan, pairs.loc[names, names])
    side = max(0.45 * size, 3.2)
    figure, (matrix, bars) = plt.subplots(
        1, 2, figsize=(side + 4.5, side + 1), width_ratios=[side, 2], layout="constrained"
    )
    matrix.imshow(beats, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for i, j in np.argwhere(~np.isnan(beats)):
        colour = "white" if beats[i, j] > 0.6 else "black"
        matrix.text(j, i, f"{beats[i, j]:.2f}", ha="center", va="center", color=colour, size=8)
    matrix.set_yticks(range(size), [_name(f"{k + 1}. {name}") for k, name in enumerate(names)])
    matrix.set_xticks(range(size), [str(k + 1) for k in range(size)])
    matrix.set_title(f"Pr(row beats column)\n{_title(test, rope)}", size=10)
    bars.bar_label(bars.barh(range(size), summary["prob_best"], color=BLUE), fmt=" %.2f", size=8)
    bars.set(xlim=(0, 1.2), ylim=matrix.get_ylim(), xticks=[0, 0.5, 1], yticks=[])
    bars.set_title(f"Pr(best {best})", size=10)
    bars.spines[["top", "right"]].set_visible(False)
    return figure


def rank_diagram(
    everyone: pd.DataFrame, pairs: pd.DataFrame, test: str, rope: float, level: float
) -> Figure:
    """Mean ranks with their intervals. Bars join the algorithms that the test cannot tell apart."""
    summary = everyone.head(_MOST_RANKED)
    names, rows = list(summary.index), np.arange(len(summary))
    beats = pairs.loc[names, names].to_numpy()
    bars = joined(np.maximum(beats, beats.T) < level)
    margin = 0.4 + 0.13 * len(bars)
    size = 6 + margin, 1.5 + 0.28 * len(names)
    figure, (axes, side) = plt.subplots(
        1, 2, figsize=size, width_ratios=[4, margin], sharey=True, layout="constrained"
    )
    if "lower" in summary:
        axes.hlines(rows, summary["lower"], summary["upper"], color=BLUE, linewidth=2)
    axes.plot(summary["mean_rank"], rows, "o", color=BLUE)
    axes.set_yticks(rows, name_labels(names), fontsize=SMALL)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel="mean rank (1 is the best)", xlim=(0.8, None))
    axes.grid(color="#e8e8e8")
    axes.spines[["top", "right"]].set_visible(False)
    for place, members in enumerate(bars):
        is_whole = members[-1] - members[0] == len(members) - 1
        style: dict[str, Any] = {"linewidth": 3} if is_whole else {"linewidth": 1, "linestyle": ":"}
        side.plot([place] * len(members), members, color="black", marker="o", markersize=5, **style)
    side.set_xlim(-0.8, max(len(bars), 1))
    side.set_axis_off()
    hidden = len(everyone) - len(names)
    return finish(
        figure,
        "The mean rank of each algorithm",
        f"Lines are {level:.0%} intervals. A black bar joins algorithms of which none beats "
        "another "
        f"with probability {level:g}" + f" by more than {rope:g}" * bool(rope) + ".",
        "A dotted one joins its two ends alone." * any(b[-1] - b[0] >= len(b) for b in bars),
        f"Test: {test}.",
        f"Not shown: {counted(hidden, 'more algorithm')}." * bool(hidden),
    )


def joined(alike: np.ndarray) -> list[list[int]]:
    """The longest runs of neighbours that are all alike, and then any alike pair that is left."""
    runs, left = [], np.triu(alike, 1)
    for start in range(len(alike)):
        end = start + 1
        while end < len(alike) and alike[start:end, end].all():
            end += 1
        if left[start:end, start:end].any():
            runs.append(list(range(start, end)))
            left[start:end, start:end] = False
    return runs + np.argwhere(left).tolist()


def exact_difference(posterior: Distribution, error: float, higher: bool, answer: Answer) -> Figure:
    """The density of the true difference on one data set."""
    low, high = posterior.median() + np.array([-5, 5]) * error
    x = _grid(low, high, answer.rope, 600, 400)
    figure, axes = new_axes()
    _shade(axes, x, posterior.pdf(x), higher, answer)
    return figure


def hierarchical_difference(
    delta0: Floats, sigma0: Floats, nu: Floats, higher: bool, answer: Answer
) -> Figure:
    """The densities of the centre of all data sets' differences, and of a new data set's."""
    from scipy import stats

    low, high = np.quantile(delta0, [0.01, 0.99]) + np.array([-3, 3]) * np.median(sigma0)
    x = _grid(low, high, answer.rope, 300, 300)
    some = slice(None, None, max(len(nu) // _MOST_POINTS, 1))
    new = stats.t.pdf(x[:, None], nu[some], delta0[some], sigma0[some]).mean(axis=1)
    figure, axes = new_axes()
    axes.plot(x, new, color="black", linestyle=":", label="on a new data set")
    _shade(axes, x, stats.gaussian_kde(delta0)(x), higher, answer, "at the centre (delta0), ")
    return figure


def win_rate(cdf: Callable[[Floats], Floats], answer: Answer) -> Figure:
    """The density of the share of data sets on which the first wins."""
    edges = np.linspace(0, 1, 402)
    x, density = (edges[1:] + edges[:-1]) / 2, np.diff(cdf(edges)) / np.diff(edges)
    figure, axes = new_axes()
    first, _, second = _legends(answer)
    axes.fill_between(x[200:], density[200:], color=BLUE, alpha=0.6, label=first)
    axes.fill_between(x[:201], density[:201], color=ORANGE, alpha=0.6, label=second)
    share = f"share of data sets on which {_name(answer.names[0])} wins"
    axes.set(title=answer.title, xlabel=share, ylabel="density", xlim=(0, 1), ylim=(0, None))
    figure.legend(loc="outside lower center", frameon=False)
    return figure


def simplex(shares: Floats, answer: Answer) -> Figure:
    """Each draw's shares of the three outcomes, as a point in a triangle."""
    shares = shares.reshape(-1, 3)
    shares = shares[:: max(len(shares) // _MOST_POINTS, 1)]
    figure, axes = new_axes(6, 5.6)
    axes.fill(*_CORNERS.T, fill=False, color="black", linewidth=1)
    for middle in (_CORNERS + np.roll(_CORNERS, 1, axis=0)) / 2:
        axes.plot(*np.column_stack([middle, _CORNERS.mean(axis=0)]), color="black", linewidth=0.6)
    colours = np.array(_COLOURS)[shares.argmax(axis=1)]
    across, up = (shares @ _CORNERS).T
    axes.scatter(across, up, s=7, c=colours, alpha=0.3, linewidths=0, clip_on=False)
    for (x, y), text, chance in zip(_CORNERS, answer.outcomes, answer.chances, strict=True):
        words = f"{_name(text, 22)}\n{chance}"
        axes.text(x, y + (0.03 if y else -0.03), words, ha="center", va="bottom" if y else "top")
    axes.set(title=answer.title, aspect="equal", xlim=(-0.2, 1.2), ylim=(-0.15, 1.02))
    axes.set_axis_off()
    return figure


def shrinkage(table: pd.DataFrame, centre: float, answer: Answer) -> Figure:
    """Each data set's observed difference, and how far it is drawn towards the centre."""
    table = table.sort_values("observed")
    rows = np.arange(len(table))
    figure, axes = new_axes(7, 2 + 0.16 * min(len(table), _MOST_LABELS))
    if answer.rope:
        axes.axvspan(-answer.rope, answer.rope, color=GREY, alpha=0.2, linewidth=0, label="rope")
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.axvline(centre, color=BLUE, linestyle="--", linewidth=0.8, label="centre (delta0)")
    axes.hlines(rows, table["lower"], table["upper"], color=BLUE, alpha=0.5)
    axes.plot(table["shrunk"], rows, "o", color=BLUE, ms=4, label="shrunk, 95% interval")
    axes.plot(table["observed"], rows, "x", color=ORANGE, ms=5, label="observed")
    named = len(table) <= _MOST_LABELS
    axes.set_yticks(rows if named else [], map(label, table.index) if named else [], size=7)
    axes.set(title=answer.title, xlabel=_difference(answer), ylim=(-1, len(table)))
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure


def _grid(low: float, high: float, rope: float, outer: int, inner: int) -> Floats:
    """Points that take in the rope and its ends, with more of them from ``low`` to ``high``."""
    wide = np.linspace(min(low, -1.3 * rope), max(high, 1.3 * rope), outer)
    return np.unique([*wide, *np.linspace(low, high, inner), -rope, rope])


def _shade(
    axes: Axes, x: Floats, density: Floats, higher: bool, answer: Answer, where: str = ""
) -> None:
    """Colour a density by the side of the rope, and mark the rope's ends."""
    rope, legends = answer.rope, [where + text for text in _legends(answer)]
    sides = [x <= -rope, np.abs(x) <= rope, x >= rope][:: -1 if higher else 1]
    for side, colour, text in zip(sides, _COLOURS, legends, strict=True):
        if rope or colour != GREY:
            axes.fill_between(x[side], density[side], color=colour, alpha=0.6, lw=0, label=text)
    for edge in {-rope, rope}:
        axes.axvline(edge, color="black", linestyle="--", linewidth=0.8)
    xlabel = f"true difference, {_difference(answer)}"
    axes.set(title=answer.title, xlabel=xlabel, ylabel="density", ylim=(0, None))
    axes.figure.legend(loc="outside lower center", frameon=False)


def _legends(answer: Answer) -> list[str]:
    return [f"{_name(x)}: {p}" for x, p in zip(answer.outcomes, answer.chances, strict=True)]


def _title(test: str, rope: float) -> str:
    return test + (f", rope ±{rope:g}" if rope else "")


def _difference(answer: Answer) -> str:
    return " minus ".join(map(_name, answer.names))


def _name(text: str, width: int = 45) -> str:
    # Matplotlib leaves a label that starts with an underscore out of a legend.
    wrapped = "\n".join(map(label, fill(text, width).splitlines()))
    return f" {wrapped}" if wrapped.startswith("_") else wrapped
