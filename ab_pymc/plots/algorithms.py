"""Plots of comparisons of learning algorithms."""

from collections.abc import Callable
from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ab_pymc.algorithms.comparison import AlgorithmComparison
from ab_pymc.algorithms.correlated import CorrelatedResult
from ab_pymc.algorithms.differences import Differences
from ab_pymc.algorithms.hierarchical_t import HierarchicalResult
from ab_pymc.algorithms.result import LEVEL, TITLES, Result, outcomes
from ab_pymc.algorithms.signs import SignResult
from ab_pymc.algorithms.wins import WinResult
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.render.blocks import probability_text
from ab_pymc.render.figures import BLUE, GREY, ORANGE, SMALL, finish, label, name_labels, new_axes
from ab_pymc.wording import counted, quoted

_COLOURS = (BLUE, GREY, ORANGE)  # first, equivalent, second
_CORNERS = np.array([[0, 0], [0.5, np.sqrt(0.75)], [1, 0]])
_MOST_POINTS = 4000
_MOST_ALGORITHMS = 20
_MOST_LABELS = 150
_MOST_RANKED = 40


def plot_result(result: Result, kind: str | None) -> Figure:
    """One of the plots that this test has; by default its first."""
    plots = _PLOTS[type(result)]
    if kind is not None and kind not in plots:
        raise InputError(
            f"The {result.test} test has no {kind!r} plot. It has {quoted(plots)} (--plot-kind)."
        )
    return plots[kind or next(iter(plots))](result)


def plot_comparison(result: AlgorithmComparison) -> Figure:
    """The pairwise matrix of the leading algorithms, beside their probabilities of being best."""
    summary = result.summary().head(_MOST_ALGORITHMS)
    names, size = list(summary.index), len(summary)
    beats = np.where(np.eye(size), np.nan, result.pairwise().loc[names, names])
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
    matrix.set_title(f"Pr(row beats column)\n{_title(result)}", size=10)
    bars.bar_label(bars.barh(range(size), summary["prob_best"], color=BLUE), fmt=" %.2f", size=8)
    bars.set(xlim=(0, 1.2), ylim=matrix.get_ylim(), xticks=[0, 0.5, 1], yticks=[])
    best = "score" if result.test == "correlated-t" else "mean rank"
    bars.set_title(f"Pr(best {best})", size=10)
    bars.spines[["top", "right"]].set_visible(False)
    return figure


def plot_rank_diagram(result: AlgorithmComparison) -> Figure:
    """Mean ranks with their intervals. Bars join the algorithms that the test cannot tell apart."""
    summary = result.summary().head(_MOST_RANKED)
    names, rows = list(summary.index), np.arange(len(summary))
    beats = result.pairwise().loc[names, names].to_numpy()
    bars = joined(np.maximum(beats, beats.T) < LEVEL)
    margin = 0.4 + 0.13 * len(bars)
    size = 6 + margin, 1.5 + 0.28 * len(names)
    figure, (axes, side) = plt.subplots(
        1, 2, figsize=size, width_ratios=[4, margin], sharey=True, layout="constrained"
    )
    if (ends := result._rank_ends) is not None:
        axes.hlines(rows, *ends.loc[names].to_numpy().T, color=BLUE, linewidth=2)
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
    hidden = len(result.prob_best) - len(names)
    return finish(
        figure,
        "The mean rank of each algorithm",
        f"Lines are {LEVEL:.0%} intervals. A black bar joins algorithms of which none beats "
        "another "
        f"with probability {LEVEL:g}" + f" by more than {result.rope:g}" * bool(result.rope) + ".",
        "A dotted one joins its two ends alone." * any(b[-1] - b[0] >= len(b) for b in bars),
        f"Test: {TITLES[result.test]}.",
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


def _correlated_posterior(result: CorrelatedResult) -> Figure:
    posterior, rope = result.distribution, result.rope
    low, high = posterior.median() + np.array([-5, 5]) * result.differences.standard_errors
    x = np.linspace(min(low, -1.3 * rope), max(high, 1.3 * rope), 600)
    x = np.unique([*x, *np.linspace(low, high, 400), -rope, rope])
    figure, axes = new_axes()
    _shade(axes, x, posterior.pdf(x), result.differences, _legends(result))
    axes.set(title=_title(result), xlabel=f"true difference, {_difference(result)}")
    return figure


def _hierarchical_posterior(result: HierarchicalResult) -> Figure:
    from scipy import stats

    posterior, rope = result.idata["posterior"], result.rope
    delta0, sigma0, nu = (posterior[name].to_numpy().ravel() for name in ("delta0", "sigma0", "nu"))
    low, high = np.quantile(delta0, [0.01, 0.99]) + np.array([-3, 3]) * np.median(sigma0)
    x = np.linspace(min(low, -1.3 * rope), max(high, 1.3 * rope), 300)
    x = np.unique([*x, *np.linspace(low, high, 300), -rope, rope])
    some = slice(None, None, max(len(nu) // _MOST_POINTS, 1))
    new = stats.t.pdf(x[:, None], nu[some], delta0[some], sigma0[some]).mean(axis=1)
    figure, axes = new_axes()
    axes.plot(x, new, color="black", linestyle=":", label="on a new data set")
    # These are not the test's answer, which is about a new data set and so includes the spread.
    masses = result.differences.by_winner(result.differences.regions(delta0)).mean(axis=0)
    legends = [
        f"at the centre (delta0), {_name(text)}: {probability_text(mass, result.draws)}"
        for (text, _), mass in zip(outcomes(result), masses, strict=True)
    ]
    _shade(axes, x, stats.gaussian_kde(delta0)(x), result.differences, legends)
    axes.set(title=_title(result), xlabel=f"true difference, {_difference(result)}")
    return figure


def _win_rate_posterior(result: WinResult) -> Figure:
    edges = np.linspace(0, 1, 402)
    x, density = (edges[1:] + edges[:-1]) / 2, np.diff(result.cdf(edges)) / np.diff(edges)
    figure, axes = new_axes()
    first, _, second = _legends(result)
    axes.fill_between(x[200:], density[200:], color=BLUE, alpha=0.6, label=first)
    axes.fill_between(x[:201], density[:201], color=ORANGE, alpha=0.6, label=second)
    share = f"share of data sets on which {_name(result.names[0])} wins"
    axes.set(title=_title(result), xlabel=share, ylabel="density", xlim=(0, 1), ylim=(0, None))
    figure.legend(loc="outside lower center", frameon=False)
    return figure


def _simplex(result: SignResult | HierarchicalResult) -> Figure:
    shares = result.shares.reshape(-1, 3)
    shares = shares[:: max(len(shares) // _MOST_POINTS, 1)]
    figure, axes = new_axes(6, 5.6)
    axes.fill(*_CORNERS.T, fill=False, color="black", linewidth=1)
    for middle in (_CORNERS + np.roll(_CORNERS, 1, axis=0)) / 2:
        axes.plot(*np.column_stack([middle, _CORNERS.mean(axis=0)]), color="black", linewidth=0.6)
    colours = np.array(_COLOURS)[shares.argmax(axis=1)]
    across, up = (shares @ _CORNERS).T
    axes.scatter(across, up, s=7, c=colours, alpha=0.3, linewidths=0, clip_on=False)
    for (x, y), (text, chance) in zip(_CORNERS, outcomes(result), strict=True):
        words = f"{_name(text, 22)}\n{probability_text(chance, result.draws)}"
        axes.text(x, y + (0.03 if y else -0.03), words, ha="center", va="bottom" if y else "top")
    axes.set(title=_title(result), aspect="equal", xlim=(-0.2, 1.2), ylim=(-0.15, 1.02))
    axes.set_axis_off()
    return figure


def _shrinkage(result: HierarchicalResult) -> Figure:
    table = result.summary().sort_values("observed")
    rows = np.arange(len(table))
    figure, axes = new_axes(7, 2 + 0.16 * min(len(table), _MOST_LABELS))
    if result.rope:
        axes.axvspan(-result.rope, result.rope, color=GREY, alpha=0.2, linewidth=0, label="rope")
    axes.axvline(0, color=GREY, linewidth=0.8)
    centre = float(result.idata["posterior"]["delta0"].mean())
    axes.axvline(centre, color=BLUE, linestyle="--", linewidth=0.8, label="centre (delta0)")
    axes.hlines(rows, table["lower"], table["upper"], color=BLUE, alpha=0.5)
    axes.plot(table["shrunk"], rows, "o", color=BLUE, ms=4, label="shrunk, 95% interval")
    axes.plot(table["observed"], rows, "x", color=ORANGE, ms=5, label="observed")
    named = len(table) <= _MOST_LABELS
    axes.set_yticks(rows if named else [], map(label, table.index) if named else [], size=7)
    axes.set(title=_title(result), xlabel=_difference(result), ylim=(-1, len(table)))
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure


def _shade(axes: Axes, x: Floats, density: Floats, gaps: Differences, legends: list[str]) -> None:
    """Colour a density by the side of the rope, and mark the rope's ends."""
    sides = np.column_stack([x <= -gaps.rope, np.abs(x) <= gaps.rope, x >= gaps.rope])
    for side, colour, text in zip(
        gaps.by_winner(sides.astype(float)).T > 0, _COLOURS, legends, strict=True
    ):
        if gaps.rope or colour != GREY:
            axes.fill_between(x[side], density[side], color=colour, alpha=0.6, lw=0, label=text)
    for edge in {-gaps.rope, gaps.rope}:
        axes.axvline(edge, color="black", linestyle="--", linewidth=0.8)
    axes.set(ylabel="density", ylim=(0, None))
    axes.figure.legend(loc="outside lower center", frameon=False)


def _legends(result: Result) -> list[str]:
    return [f"{_name(text)}: {probability_text(p, result.draws)}" for text, p in outcomes(result)]


def _title(result: Result | AlgorithmComparison) -> str:
    return TITLES[result.test] + (f", rope ±{result.rope:g}" if result.rope else "")


def _difference(result: Result) -> str:
    return " minus ".join(map(_name, result.names))


def _name(text: str, width: int = 45) -> str:
    # Matplotlib leaves a label that starts with an underscore out of a legend.
    wrapped = "\n".join(map(label, fill(text, width).splitlines()))
    return f" {wrapped}" if wrapped.startswith("_") else wrapped


_PLOTS: dict[type, dict[str, Callable[[Any], Figure]]] = {
    CorrelatedResult: {"posterior": _correlated_posterior},
    SignResult: {"simplex": _simplex},
    HierarchicalResult: {
        "simplex": _simplex,
        "posterior": _hierarchical_posterior,
        "shrinkage": _shrinkage,
    },
    WinResult: {"posterior": _win_rate_posterior},
}
