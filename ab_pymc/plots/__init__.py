"""Pictures of a comparison. Each function takes the result and returns a matplotlib Figure."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from ab_pymc import arguments
from ab_pymc.agnostic import figures
from ab_pymc.agnostic.description import LEVEL
from ab_pymc.agnostic.figures import CHECKED, TOP
from ab_pymc.agnostic.margins import checked_costs, checked_width
from ab_pymc.agnostic.result import Comparison, run_of
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check
from ab_pymc.render.figures import without_titles

__all__ = [
    "plot_check",
    "plot_cost",
    "plot_pair",
    "plot_pairwise",
    "plot_prob_best",
    "plot_ranks",
    "plot_risks",
    "plot_sensitivity",
    "without_titles",
]


def plot_prob_best(result: Comparison, *, top: int = TOP) -> Figure:
    """The probability that each predictor is the best, with its Monte Carlo error.

    Parameters
    ----------
    result
        What :func:`ab_pymc.compare` or :func:`ab_pymc.load` returned.
    top
        How many of the likeliest predictors to show, up to 200. Bars too short to see are left out.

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
    return figures.plot_prob_best(run_of(result), top)


def plot_risks(result: Comparison, *, probability: float = LEVEL, top: int = TOP) -> Figure:
    """Each predictor's risk, or true mean score, with its intervals: ArviZ's forest plot.

    ``probability`` is that of the wider equal-tailed interval. The rest is as in
    :func:`plot_prob_best`.
    """
    probability = arguments.number("probability", probability, above=0, below=1)
    return figures.plot_risks(run_of(result), probability, top)


def plot_ranks(result: Comparison, *, top: int = TOP) -> Figure:
    """The probability of each rank for each predictor, with its 95% interval.

    The arguments are those of :func:`plot_prob_best`.
    """
    return figures.plot_ranks(run_of(result), top)


def plot_cost(
    result: Comparison, costs: Mapping[str, float] | pd.Series, margin: float = 0.0
) -> Figure:
    """Each predictor's risk, or score, against its cost, with what ``result.cheapest`` gives."""
    run = run_of(result)
    margin = checked_width(run.problem, "margin", margin)
    return figures.plot_cost(run, checked_costs(run.names, costs), margin)


def plot_pair(
    result: Comparison, first: str | None = None, second: str | None = None, rope: float = 0.0
) -> Figure:
    """The difference of two risks: the draws, and over them the exact density where there is one.

    Parameters
    ----------
    first, second
        The predictors' names; by default the two likeliest to be the best.
    rope
        Differences of at most this count as equivalent, and are shaded.
    """
    run = run_of(result)
    if first is None and second is None:
        first, second = (run.names[column] for column in run.ranking[:2])
    if first is None or second is None:
        raise InputError("Name both predictors, or neither for the two leaders.")
    return figures.plot_pair(run, result.pair(first, second, rope))


def plot_pairwise(result: Comparison, rope: float = 0.0, *, top: int = TOP) -> Figure:
    """The probability that each predictor beats each other one, as a coloured matrix.

    The values are exact, except where a pair has no formula and on tables so long that formulas
    would be slow. They then come from the result's draws, and the plot says so.

    Parameters
    ----------
    rope
        A predictor beats another only by more than this.
    result, top
        As in :func:`plot_prob_best`, but ``top`` is at least 2.
    """
    return figures.plot_pairwise(run_of(result), arguments.number("rope", rope, at_least=0), top)


def plot_check(result: Comparison, check: Check | None = None, *, top: int = CHECKED) -> Figure:
    """The result's draws against exact results, fresh direct draws and both bootstraps.

    Parameters
    ----------
    check
        What ``result.check()`` returned, to save running it again.
    result, top
        As in :func:`plot_prob_best`, but ``top`` is at least 2.
    """
    return figures.plot_check(run_of(result), result.check() if check is None else check, top)


def plot_sensitivity(result: Comparison, to: str = "prior_strength") -> Figure:
    """How the leaders' chances move as one setting changes and the others stay.

    The plot shows Pr(best) of up to five leaders, from direct draws. With more than 5,000
    examples or 100 predictors it shows the exact probability that the leader beats each of its
    closest rivals. MCMC is never run.

    Parameters
    ----------
    to
        ``"prior_strength"``, ``"ess_ratio"`` or ``"examples"``. The first always shows the
        Dirichlet model, whose prior spans the range of the table if no bounds were given.
    """
    return figures.plot_sensitivity(run_of(result), to)
