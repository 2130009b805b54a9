"""The difference between two predictors: its draws, its exact curve, and the rope."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ab_pymc.agnostic.description import LEVEL, difference_of, measure_of, pair_outcomes
from ab_pymc.agnostic.exact.closed_forms import Pair
from ab_pymc.agnostic.exact.composite import closed_form_of
from ab_pymc.agnostic.problem import with_predictors
from ab_pymc.agnostic.result import Comparison, run_of
from ab_pymc.agnostic.run import Run
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.render.figures import LINE, ORANGE, SKY, SMALL, finish, label, name_labels, new_axes

_BINS = 50
_MOST_POINTS, _FEWEST_POINTS = 150, 30
_CURVE_WORK = 3e6  # points times cells
_MOST_SPIKES = 150
_ROPE_REACH = 3  # a rope wider than this many windows would squeeze the draws out of sight


def plot_pair(
    result: Comparison, first: str | None = None, second: str | None = None, rope: float = 0.0
) -> Figure:
    """The difference of two risks: the draws, and over them the exact density where there is one.

    Parameters
    ----------
    result
        What :func:`ab_pymc.compare` or :func:`ab_pymc.load` returned.
    first, second
        The predictors' names; by default the two likeliest to be the best.
    rope
        Differences of at most this count as equivalent, and are shaded.

    Returns
    -------
    Figure
        A matplotlib figure, which its ``savefig`` writes to a file.
    """
    run = run_of(result)
    if first is None and second is None:
        first, second = (run.problem.names[column] for column in run.ranking[:2])
    if first is None or second is None:
        raise InputError("Name both predictors, or neither for the two leaders.")
    pair = result.pair(first, second, rope)
    i, j = map(run.problem.column, pair.names)
    # Regrets keep the digits that a large offset takes from the risks.
    draws = run.problem.sign * (run.regret[..., i] - run.regret[..., j]).ravel()
    names = name_labels(pair.names)
    figure, axes = new_axes(7.5, 4.2 + LINE * "".join(names).count("\n"))
    window, note = _distribution(axes, run, draws, i, j)
    note += _zero_and_rope(axes, window, pair.rope)
    measure = label(measure_of(run.problem))
    side = "right" if run.problem.higher_is_better else "left"
    axes.set_xlabel(f"{measure} of A minus {measure} of B (A is better to the {side})")
    axes.locator_params(axis="x", nbins=7)
    axes.ticklabel_format(scilimits=(-3, 5))
    axes.set_ylim(0, 1.15 * axes.get_ylim()[1])
    axes.legend(ncols=3, loc="upper center", fontsize=SMALL, edgecolor="none", framealpha=0.9)
    axes.set_title(f"A: {names[0]}\nB: {names[1]}", loc="left", fontsize=SMALL + 1)
    size = f"A minus B is {difference_of(run, pair)} with {LEVEL:.0%} probability."
    return finish(figure, _verdict(run, pair), size, note)


def _verdict(run: Run, pair: Pair) -> str:
    chances = [chance for _, chance in pair_outcomes(run, pair, "AB")]
    outcomes = ("A is better", "equivalent" if pair.rope else "equal", "B is better")
    parts = [f"{outcome}: {chance}" for outcome, chance in zip(outcomes, chances, strict=True)]
    return "     ".join(parts if pair.rope or pair.equivalent else parts[::2])


def _distribution(
    axes: Axes, run: Run, draws: Floats, i: int, j: int
) -> tuple[tuple[float, float], str]:
    """Draw it; return the range that it takes, and a note."""
    low, high = np.quantile(draws, [0.001, 0.999])
    name = "MCMC draws" if run.method == "mcmc" else "direct draws"
    if high - low <= 1e-11 * max(run.regret[..., [i, j]].max(), np.finfo(float).tiny):
        gap = float(np.median(draws))
        _spikes(axes, np.array([gap]), np.ones(1), name)
        return (gap, gap), f"The difference is {gap:z.6g} in practically every draw."
    if not run.exact.has_pairs and run.problem.model != "bootstrap":
        _histogram(axes, draws, low, high, name)
        return (low, high), f"{run.exact.why_no_pairs}: all comes from the draws."
    if not run.exact.has_pairs:
        # Resampled zero-one losses lie on a lattice, which bins would turn into false peaks.
        rounded = np.round(draws / (high - low), 8) * (high - low)
        values, counts = np.unique(rounded, return_counts=True)
        if len(values) <= _MOST_SPIKES:
            _spikes(axes, values, counts / len(draws), "resamples")
        else:
            _histogram(axes, draws, low, high, "resamples")
        return (low, high), "Efron's bootstrap has no exact curve: all comes from the resamples."
    # The t model's tails can be so heavy that its peak would fall in one bin.
    lower, upper = np.quantile(draws, [0.1, 0.9])
    if run.problem.model == "t":
        low, high = max(low, lower - 3 * (upper - lower)), min(high, upper + 3 * (upper - lower))
    _histogram(axes, draws, low, high, name)
    axes.plot(*_exact_density(run, i, j, low, high), color="black", label="exact")
    return (low, high), "The probabilities and the curve are exact: they use no draws."


def _histogram(axes: Axes, draws: Floats, low: float, high: float, name: str) -> None:
    counts, edges = np.histogram(draws, np.linspace(low, high, _BINS + 1))
    density = counts / len(draws) / np.diff(edges)  # draws out of sight still count
    axes.stairs(density, edges, fill=True, color=SKY, label=name)
    axes.set_ylabel("density")


def _spikes(axes: Axes, values: Floats, shares: Floats, name: str) -> None:
    axes.vlines(values, 0, shares, color=SKY, linewidth=3, label=name)
    axes.set_ylabel("probability")


def _exact_density(run: Run, i: int, j: int, low: float, high: float) -> tuple[Floats, Floats]:
    """The slope of the exact CDF, which is a pair's probability as its rope moves."""
    exact, cost = run.exact, run.problem.examples
    if run.problem.model == "dirichlet":  # two columns alone have far fewer distinct rows
        exact, (i, j) = closed_form_of(with_predictors(run.problem, [i, j])), (0, 1)
        cost = exact.width

    def cdf(x: float) -> float:
        below, above = exact.beyond(i, j, abs(x))
        return below if x < 0 else 1 - above

    points = int(np.clip(_CURVE_WORK / cost, _FEWEST_POINTS, _MOST_POINTS))
    edges = np.linspace(low, high, points + 1)
    return (edges[:-1] + edges[1:]) / 2, np.diff([cdf(x) for x in edges]) / np.diff(edges)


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
