"""A result as a netCDF file: ArviZ's groups, and all that is needed to rebuild the result."""

import json
from pathlib import Path
from typing import Any, Final

import numpy as np
import xarray as xr

from ab_pymc.agnostic.result import Comparison, restored
from ab_pymc.errors import InputError
from ab_pymc.tables.table import Table
from ab_pymc.writing import PathLike, replacing

FORMAT_VERSION = 1
_VERSION_KEY = "ab_pymc_format"
_ENGINE: Final = "h5netcdf"


def save(result: Comparison, path: PathLike, *, cells: bool) -> None:
    """Write the file whole, or leave what was there."""
    tree, table = result.idata.copy(), result.table
    if "cells" in tree and not cells:
        del tree["cells"]
    labels = {"ids": table.ids, "groups": table.groups}
    for name, values in labels.items():
        if values is not None:
            tree["observed_data"][name] = xr.DataArray(_storable(values), dims="row")
    # netCDF text cannot hold every character that a name can; the JSON below keeps them all.
    for group in ("posterior", "regret", "observed_data"):
        names = _storable(np.array(table.names, dtype=object))
        tree[group] = tree[group].to_dataset().assign_coords(predictor=names)
    described = {
        "settings": result.settings,
        "versions": result.versions,
        "notes": result.notes,
        "table": {
            "names": table.names,
            "higher_is_better": table.higher_is_better,
            "notes": table.notes,
            "metric": table.metric,
        },
    }
    tree.attrs = {_VERSION_KEY: FORMAT_VERSION} | {k: json.dumps(v) for k, v in described.items()}
    with replacing(path) as scratch:
        tree.to_netcdf(scratch, engine=_ENGINE)


def load(path: PathLike) -> Comparison:
    """Open a result that :meth:`Comparison.save` wrote. Nothing is sampled again."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Check the name.")
    not_ours = f"{path} is damaged, or is not a result saved by ab_pymc"
    try:
        with xr.open_datatree(path, engine=_ENGINE, phony_dims="sort") as opened:
            version = opened.attrs[_VERSION_KEY]
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {version}, and this ab_pymc reads up to "
                    f"{FORMAT_VERSION}. Upgrade ab_pymc."
                )
            return _rebuilt(opened.load())
    except InputError:
        raise
    except (OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{not_ours} ({error}). Give a file written by save or --save.") from error


def _rebuilt(tree: xr.DataTree) -> Comparison:
    settings, versions, notes, described = (
        json.loads(tree.attrs[key]) for key in ("settings", "versions", "notes", "table")
    )
    observed = tree["observed_data"].to_dataset()
    labels: dict[str, Any] = {n: observed[n].to_numpy() for n in ("ids", "groups") if n in observed}
    table = Table(observed["losses"].to_numpy(), **described, **labels)
    chains = None
    if settings["method"] == "mcmc":
        cells = tree["cells"].to_dataset() if "cells" in tree else None
        chains = tree["sample_stats"].to_dataset(), cells
    risk, regret = tree["posterior"]["risk"].to_numpy(), tree["regret"]["regret"].to_numpy()
    return restored(table, settings, versions, notes, risk, regret, chains)


def _storable(labels: np.ndarray) -> np.ndarray:
    """Numbers as they are; anything else as text, with labels that differ kept different."""
    if labels.dtype.kind in "iufb":
        return labels
    mixed = len({type(label) for label in labels}) > 1
    texts = ((repr if mixed else str)(label) for label in labels)
    clean = (
        text.encode(errors="backslashreplace").decode().replace("\0", r"\x00") for text in texts
    )
    return np.array(list(clean), dtype=object)
