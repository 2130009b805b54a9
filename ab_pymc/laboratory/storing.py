"""A study's tables and draws as a saved file, and back."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from ab_pymc.io.saved import STUDY, storable, write_tree
from ab_pymc.laboratory.alarms import Alarm
from ab_pymc.writing import PathLike

_TABLES = ("table", "answers")
_RUN = "row_of_the_study"


def save(path: PathLike, fields: Mapping[str, Any]) -> None:
    """The tables are JSON, which keeps any column's name and every digit."""
    settings = {name: x for name, x in fields.items() if name not in (*_TABLES, "idata")}
    settings["has_draws"] = fields["idata"] is not None
    tables = {name: _described(fields[name]) for name in _TABLES}
    write_tree(path, _stacked(fields["idata"] or ()), STUDY, settings=settings, table=tables)


def restored(tree: xr.DataTree, settings: dict[str, Any], table: dict[str, Any]) -> dict[str, Any]:
    """The fields of a saved study."""
    fields = settings | {name: _frame(table[name]) for name in _TABLES}
    fields["grid"] = tuple(settings["grid"])
    fields["alarms"] = tuple(Alarm(*alarm) for alarm in settings["alarms"])
    if fields.pop("has_draws"):
        runs = {row: idata for part in tree.children.values() for row, idata in _unstacked(part)}
        fields["idata"] = tuple(map(runs.get, range(len(fields["table"]))))
    return fields


def _described(frame: pd.DataFrame) -> list[Any]:
    return [
        [name, str(column.dtype), column.astype(object).where(column.notna(), None).tolist()]
        for name, column in frame.items()
    ]


def _frame(columns: list[Any]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(values, dtype=dtype) for name, dtype, values in columns})


def _stacked(runs: Sequence[xr.DataTree | None]) -> xr.DataTree:
    """Runs of one shape share their groups, since HDF5 is slow to write many small ones."""
    alike: dict[str, dict[int, xr.DataTree]] = defaultdict(dict)
    for row, idata in enumerate(runs):
        if idata is not None:
            shapes = [
                (path, name, x.dims, x.shape, x.dtype, name in node.coords and x.values.tolist())
                for path, node in idata.children.items()
                for name, x in node.variables.items()
            ]
            alike[repr(shapes)][row] = idata
    groups = {}
    for number, trees in enumerate(alike.values()):
        for path in next(iter(trees.values())).children:
            parts = [_plain(idata[path].to_dataset()) for idata in trees.values()]
            stacked = xr.concat(parts, pd.Index(trees, name=_RUN), data_vars="all", join="exact")
            groups[f"runs_{number}/{path}"] = stacked
    return xr.DataTree.from_dict(groups)


def _plain(group: xr.Dataset) -> xr.Dataset:
    """As netCDF can hold it. Objects, such as PyMC's warnings, become their text."""
    texts = {
        name: (x.dims, storable(x.to_numpy().ravel()).reshape(x.shape))
        for name, x in group.variables.items()
        if x.dtype.kind == "O"
    }
    return group.assign(texts).drop_attrs()


def _unstacked(part: xr.DataTree) -> list[tuple[int, xr.DataTree]]:
    groups = {path: node.to_dataset() for path, node in part.children.items()}
    return [
        (row, xr.DataTree.from_dict({n: x.sel({_RUN: row}, drop=True) for n, x in groups.items()}))
        for row in groups["posterior"][_RUN].to_numpy().tolist()
    ]
