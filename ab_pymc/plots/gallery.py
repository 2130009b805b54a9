"""Every plot of a result, for the report and for ``--plots``."""

from collections.abc import Callable
from functools import partial

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from ab_pymc.agnostic.exact.closed_forms import Pair
from ab_pymc.agnostic.result import Comparison
from ab_pymc.agnostic.sample_size import Outlook
from ab_pymc.inference.check import Check
from ab_pymc.plots.check import CHECKED, plot_check
from ab_pymc.plots.pair import plot_pair
from ab_pymc.plots.pairwise import plot_pairwise
from ab_pymc.plots.ranking import plot_prob_best, plot_risks
from ab_pymc.plots.sensitivity import plot_sensitivity, settings_of
from ab_pymc.plots.standing import plot_outlook, plot_ranks
from ab_pymc.render.figures import TOP


def gallery(
    result: Comparison, check: Check | None, pair: Pair | None, top: int | None, outlook: Outlook
) -> dict[str, Figure]:
    """The figures by name. They are closed, so no window or notebook shows them."""
    top = top or TOP
    first, second = pair.names if pair else (None, None)
    rope = pair.rope if pair else 0.0
    plots: dict[str, Callable[[Comparison], Figure]] = {
        "prob_best": partial(plot_prob_best, top=top),
        "risks": partial(plot_risks, top=top),
        "ranks": partial(plot_ranks, top=top),
        "pair": partial(plot_pair, first=first, second=second, rope=rope),
        "pairwise": partial(plot_pairwise, rope=rope, top=max(top, 2)),
        "more": lambda _: plot_outlook(outlook),
        **{setting: partial(plot_sensitivity, to=setting) for setting in settings_of(result)},
    }
    if check is not None:
        plots["check"] = partial(plot_check, check=check, top=min(max(top, 2), CHECKED))
    figures = {}
    with plt.ioff():
        for name, plot in plots.items():
            figures[name] = plot(result)
            plt.close(figures[name])
    return figures
