"""The ranks of a calibration, as ArviZ draws them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ab_pymc.validation.calibrate import Calibration

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_ranks(result: Calibration) -> Figure:
    """A flat line at zero is calibrated; ArviZ marks the stretches that stray too far."""
    import arviz as az

    p_values = result.table["p_value"]
    ranks = {
        f"{name}: p = {p_values[name]:.2g}": x.to_numpy()[None] for name, x in result.ranks.items()
    }
    columns = 2 if len(ranks) in (2, 4) else 3
    size = 4 * columns, 2.8 * math.ceil(len(ranks) / columns) + 0.4
    figure = (
        az.plot_ecdf_pit(
            az.from_dict({"prior_sbc": ranks}),
            backend="matplotlib",
            envelope_prob=1 - result.false_alarm / len(result.table),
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
    figure.suptitle(f"{result.model} by {result.method}: {len(result.ranks):,} simulations")
    return figure
