"""A netCDF file of draws, from any sampler or language."""

from typing import Any

import xarray as xr

from ab_pymc.errors import InputError
from ab_pymc.writing import PathLike, expanded, interrupts_deferred


def read_draws(path: PathLike) -> xr.DataTree:
    """The whole file, with or without ArviZ's groups."""
    if not (file := expanded(path)).is_file():
        raise InputError(f"There is no file {path}. Check the name.")
    try:
        with file.open("rb") as stream:
            is_classic = stream.read(3) == b"CDF"  # what R writes by default, which has no groups
        if is_classic:
            return xr.DataTree(xr.load_dataset(file, engine="scipy", decode_times=False))
        how: dict[str, Any] = {"engine": "h5netcdf", "phony_dims": "sort", "decode_times": False}
        with interrupts_deferred(), xr.open_datatree(file, **how) as opened:
            return opened.load()
    except (OSError, LookupError, AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged, or is not a netCDF file. Save the draws as one, for example with "
            "idata.to_netcdf(...)."
        ) from error
