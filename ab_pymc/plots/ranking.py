"""The predictors in order: the probability of being the best, and the risks."""

import warnings

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ab_pymc import arguments
from ab_pymc.agnostic.description import LEVEL, measure_of
from ab_pymc.agnostic.result import Comparison, run_of
from ab_pymc.render.blocks import probability_text
from ab_pymc.render.figures import BLUE, SMALL, TOP, Leaders, finish, label, new_axes

_PALE = "#c4c4c4"


def plot_prob_best(result: Comparison, *, top: int = TOP) -> Figure:
    """The probability that each predictor is the best, with its Monte Carlo error.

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

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import ab_pymc as ab
    >>> result = ab.compare(ab.examples.load("tutorial"), method="direct", random_seed=0)
    >>> figure = plot_prob_best(result)
    >>> [name.get_text() for name in figure.axes[0].get_yticklabels()]
    ['f1', 'f2']
    >>> plt.close(figure)
    """
    leaders, draws = (
        Leaders.of(result.table.names, run_of(result).ranking.tolist(), top),
        run_of(result).effective_draws,
    )
    chances = result.prob_best.to_numpy()[leaders.columns]
    errors = 2 * result.mcse.to_numpy()[leaders.columns]
    rows, in_set = np.arange(len(chances)), len(result.best_set(LEVEL))
    figure, axes = new_axes(*leaders.size())
    colours = [BLUE if row < in_set else _PALE for row in rows]
    ends = np.minimum(errors, [chances, 1 - chances]).clip(0)
    bars = axes.barh(rows, chances, 0.7, xerr=ends, color=colours, error_kw={"linewidth": 1})
    texts = [probability_text(chance, draws) for chance in chances]
    axes.bar_label(bars, texts, padding=4, fontsize=SMALL)
    leaders.name_rows(axes)
    axes.set(xlabel="Pr(best)", xlim=(0, 1.16 * (chances + ends[1]).max()))
    axes.set_xticks([tick for tick in axes.get_xticks() if tick <= min(axes.get_xlim()[1], 1)])
    keys = [Patch(color=BLUE, label=f"the set that holds the best with {LEVEL:.0%} probability")]
    if in_set < len(rows):
        keys.append(Patch(color=_PALE, label="the rest"))
    axes.legend(
        handles=keys,
        ncols=2,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        frameon=False,
        fontsize=SMALL,
    )
    rest = f"Their Pr(best) is {probability_text(1 - chances.sum(), draws)} in all."
    return finish(
        figure,
        "Probability of being the best",
        "Whiskers reach two Monte Carlo standard errors.",
        f"{leaders.left_out} {rest}" if leaders.hidden else "",
    )


def plot_risks(result: Comparison, *, probability: float = LEVEL, top: int = TOP) -> Figure:
    """Each predictor's risk, or true mean score, with its intervals: ArviZ's forest plot.

    Parameters
    ----------
    result
        What :func:`ab_pymc.compare` or :func:`ab_pymc.load` returned.
    probability
        The probability of the wider equal-tailed interval.
    top
        How many of the likeliest predictors to show, up to 200.

    Returns
    -------
    Figure
        A matplotlib figure, which its ``savefig`` writes to a file.
    """
    import arviz_plots
    import xarray as xr

    leaders = Leaders.of(result.table.names, run_of(result).ranking.tolist(), top)
    wide = arguments.number("probability", probability, above=0, below=1)
    narrow = 0.5 if wide > 0.5 else wide / 2
    # ArviZ counts rows upwards, and does not know how to fold a name: they are numbered for it.
    rows = np.arange(len(leaders.columns))
    risk = (("chain", "draw", "row"), run_of(result).risk[..., leaders.columns[::-1]])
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
    observed = run_of(result).problem.observed[leaders.columns]
    axes.plot(observed, rows, "|", color="black", markersize=10, zorder=4)
    leaders.name_rows(axes)
    better = "higher" if result.settings["higher_is_better"] else "lower"
    axes.set_xlabel(f"{label(measure_of(run_of(result).problem))} ({better} is better)")
    axes.locator_params(axis="x", nbins=6)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8e8e8")
    return finish(
        axes.figure,
        f"The {label(measure_of(run_of(result).problem))} of each predictor",
        f"Circle: mean. Lines: {100 * narrow:g}% and {100 * wide:g}% intervals. Tick: observed "
        "mean. Predictors share their examples, so overlap here does not mean a close contest.",
        leaders.left_out,
    )
