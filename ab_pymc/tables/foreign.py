"""The tables of other libraries, such as polars and pyarrow, as pandas sees them."""

import pandas as pd

from ab_pymc.tables import limits


def as_pandas(frame: object) -> pd.DataFrame | None:
    """Any library's frame as a pandas one with the same names, or None if it is no frame."""
    if isinstance(frame, pd.DataFrame):
        return frame
    import narwhals.stable.v2 as nw  # here, so that reading a file does not wait for it

    table = nw.from_native(frame, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    if not isinstance(table, nw.DataFrame):
        return None
    limits.check_shape(*table.shape)
    return table.to_pandas()
