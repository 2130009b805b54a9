"""Arrays in ArviZ's layout, without loading ArviZ."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ab_pymc.errors import InputError
from ab_pymc.messages import warn

if TYPE_CHECKING:
    from xarray import DataTree

MAX_KEPT_VALUES = 2.5e8
_JITTER = 1e-9

# By group, such as "posterior", and then by variable.
type Groups = dict[str, dict[str, NDArray[Any]]]


def as_datatree(
    groups: Groups,
    dims: Mapping[str, Sequence[str]],
    coords: Mapping[str, Sequence[Any] | None],
) -> DataTree:
    """Arrays start with (chain, draw), except in the groups of data.

    ``dims`` names each variable's further dimensions, and ``coords`` labels them. A log density
    has only the first of its variable's dimensions, or none.
    """
    import xarray as xr

    datasets = {}
    for group, arrays in groups.items():
        sample = [] if group.endswith("_data") else ["chain", "draw"]
        variables, labels = {}, {}
        for name, array in arrays.items():
            own = dims.get(name) or [f"{name}_dim_{axis}" for axis in range(array.ndim)]
            variables[name] = [*sample, *own][: array.ndim], array
            for dim, size in zip(variables[name][0], array.shape, strict=True):
                labels[dim] = list(coords.get(dim) or ()) or np.arange(size)
        datasets[group] = xr.Dataset(variables, labels)
    return xr.DataTree.from_dict(datasets)


def refuse_if_too_large(draws: int, count: int, what: str, remedy: str) -> None:
    """Refuse, before any long work, draws that would not fit in memory."""
    if draws * count > MAX_KEPT_VALUES:
        raise InputError(
            f"{draws:,} draws of {count:,} {what} are more than the limit of "
            f"{MAX_KEPT_VALUES:,.0f} values. {remedy}"
        )


def unflattened(logs: NDArray[Any], rng: np.random.Generator, always: bool = False) -> NDArray[Any]:
    """Log densities, draws first, with a trace of noise in the constant ones, or ``always``.

    ArviZ's smoothing fails on equal weights: under a flat prior, or in a chain that is stuck.
    """
    with np.errstate(invalid="ignore"):
        is_flat = always | (np.ptp(logs, axis=0) < _JITTER)
    return logs + np.multiply.outer(_JITTER * rng.random(len(logs)), is_flat)


def with_reasons(tree: DataTree, reasons: Sequence[str]) -> DataTree:
    """Say why a group is left out or cannot be trusted: in a warning, and in ``attrs["notes"]``."""
    if reasons:
        tree.attrs["notes"] = " ".join(reasons)
        warn("groups-left-out", tree.attrs["notes"])
    return tree
