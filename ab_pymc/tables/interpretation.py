"""From any DataFrame to results by example and predictor."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.tables.choices import Choices, option, quoted
from ab_pymc.tables.columns import is_numeric, refuse_duplicates
from ab_pymc.tables.long import from_long, model_column
from ab_pymc.tables.orientation import transposed
from ab_pymc.tables.results import Results
from ab_pymc.tables.summaries import without_summary_rows
from ab_pymc.tables.wide import from_wide


def interpret(frame: pd.DataFrame, choices: Choices) -> Results:
    """The results in a wide, long or transposed frame whose column names are text."""
    refuse_duplicates(list(frame.columns))
    if any(name.startswith("split0_test_") for name in frame):
        raise InputError(
            "These are scikit-learn's cv_results_: scores of folds, not losses on examples. "
            "`ab-pymc algorithms` (ab_pymc.algorithms) compares them."
        )
    if choices.layout == "transposed":
        frame = transposed(frame, choices)
    refuse_empty(frame)
    frame, notes = without_summary_rows(frame, unlabelled=choices.layout != "wide")
    model = model_column(frame, choices)
    results = from_wide(frame, choices) if model is None else from_long(frame, model, choices)
    return results.noting(*notes)


def flatten(frame: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """A frame with text for column names, and the names of the columns made from its index."""
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame]
    flat = frame.set_axis(names, axis=1).reset_index(drop=True)
    for name in flat.columns[[isinstance(kind, pd.CategoricalDtype) for kind in flat.dtypes]]:
        refuse_duplicates(names)
        flat[name] = flat[name].astype(object)
    flat = flat.infer_objects()
    for at, kind in enumerate(flat.dtypes):
        if kind == np.dtype(object):
            flat.isetitem(at, _hashable(flat.iloc[:, at]))
    if frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame))):
        return flat, ()
    levels = {}
    for level, name in enumerate(frame.index.names):
        labels = _hashable(pd.Series(frame.index.get_level_values(level).to_numpy()))
        if name is None and is_numeric(labels) and not labels.is_unique:
            continue  # row numbers left over from pd.concat
        name = ("index" if level == 0 else f"level_{level}") if name is None else str(name)
        if name not in names:
            levels[name] = labels
    return pd.concat([pd.DataFrame(levels), flat], axis=1) if levels else flat, tuple(levels)


def _hashable(column: pd.Series) -> pd.Series:
    """The column with its lists and dicts as text, so that its cells can be counted."""
    if "mixed" not in pd.api.types.infer_dtype(column):
        return column
    return column.map(lambda cell: cell if isinstance(cell, Hashable) else str(cell))


def refuse_empty(frame: pd.DataFrame) -> None:
    """A frame needs a row and a column."""
    if frame.empty:
        raise InputError("The table is empty. Give a row an example and a column a predictor.")


def refuse_too_few(results: Results) -> None:
    """Say what became of the other columns, when fewer than two predictors are left."""
    names = list(results.values.columns)
    if len(names) > 1:
        return
    if names:
        problem = f"There is only one predictor, {quoted(names)}. Give at least two to compare."
        remedy = f"If a column names the models, give {option('model_column')}."
    else:
        problem = "No column holds numbers, so there is no predictor."
        remedy = f"If they are predictions, give {option('truth')} and {option('loss')}."
    raise InputError(" ".join([problem, *results.notes, remedy]))
