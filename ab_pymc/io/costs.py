"""A table of costs: the predictors' names, and a number beside each."""

from collections.abc import Sequence

import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.tables.labels import as_text
from ab_pymc.wording import quoted


def costs_in(frame: pd.DataFrame, names: Sequence[str]) -> pd.Series:
    """The costs by name, from a frame that was read with no header, since it need not have one."""
    if set(names) & set(frame.columns) and len(frame) == 1:  # as a JSON object is read
        return frame.iloc[0]
    text = frame.apply(as_text)
    naming = max(text.columns, key=lambda column: len(set(text[column]) & set(names)))
    rows = text[text[naming].isin(names)]
    if rows.empty:
        raise InputError(f"No column holds the predictors' names, {quoted(names)}.")
    # Any figure counts, so that costs such as $9 are refused and never passed over for a size.
    figures = [x for x in rows.columns.drop(naming) if rows[x].str.contains(r"\d").any()]
    if len(figures) != 1:
        raise InputError(
            f"{len(figures) or 'No'} columns have figures beside the names. Give just one, with "
            "the costs."
        )
    return frame.loc[rows.index, figures[0]].set_axis(rows[naming])
