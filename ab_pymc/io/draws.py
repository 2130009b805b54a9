"""A netCDF file of draws, from any sampler or language."""

import xarray as xr

from ab_pymc.errors import InputError
from ab_pymc.writing import PathLike, expanded, interrupts_deferred


def read_draws(path: PathLike) -> xr.DataTree:
    """The whole file, with or without ArviZ's groups."""
    if not (file := expanded(path)).is_file():
        raise InputError(f"There is no file {path}. Check the name.")
    try:
        with interrupts_deferred(), xr.open_datatree(file, decode_times=False) as opened:
            return opened.load()
    except (OSError, LookupError, AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged, or is not a netCDF file. Save the draws as one, for example with "
            "idata.to_netcdf(...)."
        ) from error
