"""The draws beside every other route to the same numbers."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ab_pymc.agnostic.ranks import share_error
from ab_pymc.agnostic.result import Comparison, run_of
from ab_pymc.agnostic.run import Run
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check
from ab_pymc.render.figures import BLUE, GREEN, ORANGE, SMALL, VERMILION, Leaders, finish

CHECKED = 10
_ROUTES = (("o", BLUE), ("s", GREEN), ("^", ORANGE), ("v", VERMILION))
_TITLES = {
    "direct": "fresh direct draws",
    "Rubin": "Rubin's bootstrap",
    "Efron": "Efron's bootstrap",
}


def plot_check(result: Comparison, check: Check | None = None, *, top: int = CHECKED) -> Figure:
    """The result's draws against exact results, fresh direct draws and both bootstraps.

    Parameters
    ----------
    result
        What :func:`ab_pymc.compare` or :func:`ab_pymc.load` returned.
    check
        What ``result.check()`` returned, to save running it again.
    top
        How many of the likeliest predictors to show, from 2 to 200.

    Returns
    -------
    Figure
        A matplotlib figure, which its ``savefig`` writes to a file.
    """
    leaders, run = (
        Leaders.of(result.table.names, run_of(result).ranking.tolist(), top, fewest=2),
        run_of(result),
    )
    check = result.check() if check is None else check
    beside = getattr(check, "beside", None)
    if beside is None or set(beside.index) != set(result.table.names):
        raise InputError("check must be what result.check() returned for this same result.")
    exact = run.exact.has_pairs
    width, height = leaders.size(7 if exact else 5.5)
    size = width, max(height, 2 + 0.45 * len(leaders.columns))
    figure = plt.figure(figsize=size, layout="constrained")
    panels = figure.subplots(1, 1 + exact, sharey=True, squeeze=False)[0]
    _routes(panels[0], result, beside, leaders.columns)
    if exact:
        _pairs(panels[1], run, leaders.columns, str(beside.columns[0]))
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(axis="y", length=0)
        for row in range(0, len(leaders.columns), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f2f2f2", linewidth=0, zorder=0)
        axes.legend(
            ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False, fontsize=SMALL - 1
        )
    leaders.name_rows(panels[0])
    failed = not check.table["passed"].all()
    verdict = "passed" if check.passed else "FAILED" if failed else "is inconclusive"
    return finish(
        figure,
        f"The draws against other routes: the check {verdict}",
        "Whiskers reach two Monte Carlo standard errors. The bootstraps are shown, not judged: "
        "they may differ from the model, above all on few examples.",
        "" if exact else f"{run.exact.why_no_pairs}.",
        leaders.left_out,
    )


def _routes(axes: Axes, result: Comparison, beside: pd.DataFrame, columns: list[int]) -> None:
    names = [result.table.names[column] for column in columns]
    shifts = np.linspace(-0.3, 0.3, beside.shape[1])
    for place, (route, (marker, colour)) in enumerate(zip(beside, _ROUTES, strict=True)):
        chances = beside.loc[names, route].to_numpy()
        independent = np.sqrt((chances * (1 - chances)).clip(0) / run_of(result).sampling.total)
        errors = independent if place else result.mcse.to_numpy()[columns]
        rows = np.arange(len(names)) + shifts[place]
        style: dict[str, Any] = {"fmt": marker, "color": colour, "markersize": 5, "linewidth": 1}
        axes.errorbar(chances, rows, xerr=2 * errors, label=_TITLES.get(route, route), **style)
    axes.set_xlabel("Pr(best)")


def _pairs(axes: Axes, run: Run, columns: list[int], route: str) -> None:
    leader, *rivals = columns
    wins = [run.beats(leader, rival).astype(float) for rival in rivals]
    errors = [2 * share_error(hits, run.diagnostics) for hits in wins]
    exact = [run.exact.pair(leader, rival).first for rival in rivals]
    rows = range(1, len(columns))
    style: dict[str, Any] = {"fmt": "o", "color": BLUE, "markersize": 5, "linewidth": 1}
    axes.errorbar([hits.mean() for hits in wins], rows, xerr=errors, label=route, **style)
    axes.plot(exact, rows, "|", color="black", markersize=18, label="exact", zorder=3)
    axes.set_xlabel("Pr(the leader beats it)")
    axes.locator_params(axis="x", nbins=5)
    axes.ticklabel_format(axis="x", useOffset=False)
