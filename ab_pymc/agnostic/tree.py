"""A run's draws as ArviZ reads them. This loads xarray."""

from typing import Any

import numpy as np
import xarray as xr

from ab_pymc.agnostic.run import Run
from ab_pymc.errors import InputError


class RiskTree(xr.DataTree):
    """A tree without the model's free variables.

    PyMC draws from the prior any that it cannot find, without a word. It first asks the tree for
    the model's data, which is the only chance to stop it.
    """

    def __getattr__(self, name: str) -> Any:
        if name == "constant_data" and name not in self.children:
            raise InputError(
                "result.idata holds the risks alone, without the model's data and free variables, "
                "so predictions from it would come from the prior. Use result.to_arviz()."
            )
        return super().__getattr__(name)


def to_datatree(run: Run) -> xr.DataTree:
    """ArviZ's layout. ``posterior`` holds the risks alone, so its plots need no options."""
    table = run.problem.table
    sample = {"chain": np.arange(run.sampling.chains), "draw": np.arange(run.sampling.draws)}
    predictor = {"predictor": np.array(table.names, dtype=object)}
    dims = (*sample, *predictor)
    groups = {
        "posterior": xr.Dataset({"risk": (dims, run.risk)}, sample | predictor),
        "regret": xr.Dataset({"regret": (dims, run.regret)}, sample | predictor),
        "observed_data": xr.Dataset({"losses": (("row", "predictor"), table.values)}, predictor),
    }
    if run.problem.metric is not None:
        predicted = groups["observed_data"].rename(losses="predictions")
        groups["observed_data"] = predicted.assign(truth=("row", table.truth))  # type: ignore[attr-defined]
    if run.chains is not None:
        groups["sample_stats"] = run.chains.sample_stats
        if run.chains.cells is not None:
            groups["cells"] = run.chains.cells.assign_coords(sample)
    return RiskTree.from_dict(groups)
