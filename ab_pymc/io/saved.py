"""A result as a netCDF file: ArviZ's groups, and all that is needed to rebuild the result."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Final

import numpy as np
import xarray as xr

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.tables.predictions import Predictions
from ab_pymc.tables.table import Table
from ab_pymc.writing import PathLike, expanded, interrupts_deferred, replacing

# Version 2 added settings that change the answer, version 3 the warnings and the runs, and
# version 4 gaps, nested strata and vectors of predictions.
FORMAT_VERSION = 4
COMPARISON, STUDY = "comparison", "study"
# Each kind of result has its own format, and the attribute that holds its version tells the kind.
_FORMATS = {
    COMPARISON: ("ab_pymc_format", FORMAT_VERSION),
    "best_in_class": ("ab_pymc_best_in_class_format", 1),
    STUDY: ("ab_pymc_study_format", 1),
}
_CHECKSUM_KEY = "ab_pymc_sha256"
_DESCRIBED = ("settings", "versions", "notes", "table", "warnings", "stated")
_LABELS = ("ids", "groups", "strata")
_DAMAGE = (OSError, LookupError, AttributeError, TypeError, ValueError, RuntimeError)
_ENGINE: Final = "h5netcdf"


def write_result(
    path: PathLike, tree: xr.DataTree, table: Table, observed: Floats, **described: Any
) -> None:
    """``described`` are the comparison's ``settings``, ``versions``, ``warnings`` and the like."""
    whole = _whole(tree.copy(), table, observed, described)
    write_tree(path, whole, COMPARISON, **described)


def write_tree(path: PathLike, tree: xr.DataTree, kind: str, **described: Any) -> None:
    """Write the file whole, or leave what was there."""
    texts = {key: json.dumps(value, default=_plain) for key, value in described.items()}
    tree.attrs = dict([_FORMATS[kind]]) | texts
    tree.attrs[_CHECKSUM_KEY] = _checksum(tree)
    # Made in memory, because HDF5 crashes the process when a write to the disk fails.
    with interrupts_deferred():
        content = tree.to_netcdf(engine=_ENGINE)
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_) else str(value)


def _whole(
    tree: xr.DataTree, table: Table, observed: Floats, described: dict[str, Any]
) -> xr.DataTree:
    labels = {name: getattr(table, name) for name in _LABELS}
    for name, values in labels.items():
        if values is not None:
            tree["observed_data"][name] = xr.DataArray(storable(values), dims="row")
    if table.runs is not None:
        tree["observed_data"]["runs"] = xr.DataArray(table.runs, dims=("row", "predictor", "run"))
    # netCDF text cannot hold every character that a name can; the JSON below keeps them all.
    for group in ("posterior", "regret", "observed_data"):
        names = storable(np.array(table.names, dtype=object))
        tree[group] = tree[group].to_dataset().assign_coords(predictor=names)
    described["table"] = {
        name: getattr(table, name)
        for name in ("names", "higher_is_better", "notes", "warnings", "metric", "nesting")
    }
    if isinstance(table, Predictions):
        described["table"] |= {"classes": table.classes, "predicts_labels": table.predicts_labels}
        tree["observed_data"]["observed"] = xr.DataArray(observed, dims="predictor")
        if table.vectors is not None:
            tree["observed_data"]["vectors"] = xr.DataArray(
                table.vectors, dims=("row", "predictor", "entry")
            )
    return tree


def kind_of(path: PathLike) -> str:
    """Which result the file holds. Whatever is wrong with it is left for reading it to say."""
    with (
        suppress(*_DAMAGE),
        interrupts_deferred(),
        xr.open_dataset(expanded(path), engine=_ENGINE, phony_dims="sort") as top,
    ):
        return _kind(top.attrs)
    return COMPARISON


def _kind(attributes: Any) -> str:
    return next((kind for kind, (key, _) in _FORMATS.items() if key in attributes), COMPARISON)


@contextmanager
def read_result(path: PathLike) -> Iterator[dict[str, Any]]:
    """What a comparison's file holds, by name."""
    with read_tree(path, COMPARISON) as (tree, stored):
        yield _contents(tree, stored)


@contextmanager
def read_tree(path: PathLike, kind: str) -> Iterator[tuple[xr.DataTree, dict[str, Any]]]:
    """The groups and what was described. A failure to rebuild a result is a damaged file too."""
    key, latest = _FORMATS[kind]
    if not (file := expanded(path)).is_file():
        raise InputError(f"There is no file {path}. Check the name.")
    not_ours = f"{path} is damaged, or is not a result saved by ab_pymc"
    try:
        with (
            interrupts_deferred(),
            xr.open_datatree(file, engine=_ENGINE, phony_dims="sort") as opened,
        ):
            if (found := _kind(opened.attrs)) != kind:
                raise InputError(f"{path} is a result of {found}. Open it with ab_pymc.load.")
            if (version := opened.attrs[key]) > latest:
                raise InputError(
                    f"{path} has format version {version}, and this ab_pymc reads up to "
                    f"{latest}. Upgrade ab_pymc."
                )
            tree = opened.load()
        if _CHECKSUM_KEY in tree.attrs and tree.attrs[_CHECKSUM_KEY] != _checksum(tree):
            raise InputError(
                f"{path} is damaged, or was changed after it was saved: its contents do not match "
                "its checksum. Use another copy, or run the comparison again."
            )
        yield tree, {key: json.loads(tree.attrs[key]) for key in _DESCRIBED if key in tree.attrs}
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{not_ours} ({error}). Give a file written by save or --save.") from error


def _checksum(tree: xr.DataTree) -> str:
    """A digest of the values that a result is rebuilt from, however the file lays them out."""
    texts = [tree.attrs[key] for key in _DESCRIBED if key in tree.attrs]
    digest = hashlib.sha256(json.dumps(texts).encode())
    if _kind(tree.attrs) == COMPARISON:
        arrays = [tree["posterior"]["risk"], tree["regret"]["regret"]]
    elif _kind(tree.attrs) == STUDY:
        found = {f"{x.path}/{name}": x[str(name)] for x in tree.subtree for name in x.data_vars}
        arrays = [found[path] for path in sorted(found)]
    else:
        arrays = [tree["posterior"]["theta"]]
    for group in ("observed_data", "sample_stats", "cells"):
        if group in tree:
            variables = tree[group].to_dataset().data_vars
            arrays += [variables[name] for name in sorted(variables, key=str)]
    for array in arrays:
        values = array.to_numpy()
        digest.update(f"{array.name}{values.shape}".encode())
        if values.dtype.kind in "iufb":
            digest.update(np.ascontiguousarray(values, "<f8").data)
        else:
            digest.update(json.dumps(values.tolist(), default=str).encode())
    return digest.hexdigest()


def _contents(tree: xr.DataTree, stored: dict[str, Any]) -> dict[str, Any]:
    settings, described = stored["settings"], stored["table"]
    observed = tree["observed_data"].to_dataset()
    labels: dict[str, Any] = {n: observed[n].to_numpy() for n in _LABELS if n in observed}
    if "metric" in settings:
        own: dict[str, Any] = {
            n: observed[n].to_numpy() for n in ("truth", "vectors") if n in observed
        }
        own["classes"] = tuple(described.pop("classes"))
        own["predicts_labels"] = described.pop("predicts_labels")
        table: Table = Predictions(observed["predictions"].to_numpy(), **described, **labels)._part(
            **own
        )
    else:
        runs = observed["runs"].to_numpy() if "runs" in observed else None
        described["missing"] = settings.get("missing", "refuse")
        table = Table(observed["losses"].to_numpy(), **described, **labels, runs=runs)
    values = observed["observed"].to_numpy() if "observed" in observed else None
    chains = None
    if settings["method"] == "mcmc":
        cells = tree["cells"].to_dataset() if "cells" in tree else None
        chains = tree["sample_stats"].to_dataset(), cells
    risk, regret = tree["posterior"]["risk"].to_numpy(), tree["regret"]["regret"].to_numpy()
    drawn = {"risk": risk, "regret": regret, "chains": chains}
    return stored | drawn | {"table": table, "observed": values}


def storable(labels: np.ndarray) -> np.ndarray:
    """Numbers as they are; anything else as text, with labels that differ kept different."""
    if labels.dtype.kind in "iufb":
        return labels
    mixed = len({type(label) for label in labels}) > 1
    texts = ((repr if mixed else str)(label) for label in labels)
    clean = (
        text.encode(errors="backslashreplace").decode().replace("\0", r"\x00") for text in texts
    )
    return np.array(list(clean), dtype=object)
