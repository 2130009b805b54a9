"""The way into PyMC and out to ArviZ: opening a model, and laying out its draws as a tree.

Importing this module loads neither. A model is unaffected by what the caller or other threads have
open or set.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ab_pymc.errors import InputError
from ab_pymc.messages import warn

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree

# Loading PyMC, building graphs and compiling all change state that threads share. Sampling by
# nutpie does not, and runs outside this lock.
PYMC_LOCK = threading.RLock()

MAX_KEPT_VALUES = 2.5e8
_JITTER = 1e-9

# By group, such as "posterior", and then by variable.
type Groups = dict[str, dict[str, NDArray[Any]]]


@contextmanager
def new_model(coords: Mapping[str, Sequence[Any]] | None = None) -> Iterator[pm.Model]:
    """Like ``with pm.Model()``, which would add its variables to any model that is already open."""
    with PYMC_LOCK:
        import pymc as pm

        with pm.Model(coords=coords, model=None) as model:
            yield model


@contextmanager
def compiling_repeatably() -> Iterator[None]:
    """Hold the lock, and compile without fast-math, so that a seed repeats its draws.

    Fast-math lets Numba reorder sums, and it orders them differently in fresh code and in code from
    the disk cache. A last digit of the gradient is enough to send NUTS down another path.
    """
    with PYMC_LOCK:
        import pytensor

        with pytensor.config.change_flags(numba__fastmath=False):
            yield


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


def end_to_end(chains: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """(chain, draw, ...) arrays by name, with the chains joined along the first axis."""
    return {name: x.reshape(-1, *x.shape[2:]) for name, x in chains.items()}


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
