"""Files of scores by data set, run, fold and algorithm."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from ab_pymc.algorithms.layouts import SPLIT, as_fold_scores, folds_across
from ab_pymc.algorithms.scores import FoldScores
from ab_pymc.errors import InputError
from ab_pymc.io.frames import read_frame
from ab_pymc.io.joining import short_names
from ab_pymc.io.source import Format, files_of
from ab_pymc.messages import collecting, is_refusing, note, refusing
from ab_pymc.tables import long
from ab_pymc.tables.choices import Choices, as_names
from ab_pymc.tables.columns import assign_roles
from ab_pymc.tables.names import MEASURES, direction_of, role_of, suggests
from ab_pymc.wording import quoted

_ADVICE = "Give higher_is_better to compare, and the other options to read_scores."
_TAKEN = (
    *("dataset_column", "run_column", "fold_column", "algorithm_column", "metric", "algorithms"),
    *("ignore", "decimal", "header", "sheet"),
)


def read_scores(
    source: Any,
    *,
    dataset_column: str | None = None,
    run_column: str | None = None,
    fold_column: str | None = None,
    algorithm_column: str | None = None,
    metric: str | None = None,
    algorithms: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    **format_options: Any,
) -> FoldScores:
    """Read long or wide scores, or ``cv_results_``, for :func:`ab_pymc.algorithms.compare`.

    Parameters
    ----------
    source
        A file's path, or a DataFrame whose columns need explaining; or several files, or their
        folder, with a file for each algorithm or for each data set.
    dataset_column, run_column, fold_column, algorithm_column
        The columns with these roles, where their names do not tell.
    metric
        The column of scores in a long table, or the metric of ``cv_results_``.
    algorithms
        Keep only these, by name or by a pattern such as "*".
    ignore
        Columns, rows or algorithms to leave out.
    **format_options
        ``delimiter``, ``decimal`` and the like, as in :func:`ab_pymc.read_table`.

    Returns
    -------
    FoldScores
        The scores, with their data sets, runs and folds.
    """
    choices = Choices(model_column=algorithm_column, metric=metric, of_algorithms=True)
    choices = replace(choices, predictors=as_names(algorithms), ignore=as_names(ignore))
    keys = {"dataset": dataset_column, "run": run_column, "fold": fold_column}
    named = {role: name for role, name in keys.items() if name is not None}
    given = source if isinstance(source, list | tuple) and source else [source]
    with refusing(_ADVICE, _TAKEN) as is_outermost, collecting() as said:
        if all(isinstance(path, str | os.PathLike) for path in given):
            file_format = Format(**format_options).knowing(choices, *named.values())
            paths = files_of(given)
            frames = [read_frame(path, file_format) for path in paths]
            files = dict(zip(short_names(paths), frames, strict=True))
            source = _stacked(files, choices) if frames[1:] else frames[0]
        scores = as_fold_scores(source, choices, named)
        if is_outermost and is_refusing():
            scores._direction.ask_if_open(None)  # or compare would refuse them a second time
    return replace(scores, notes=tuple(said.notes), warnings=said.warnings)


def _stacked(files: dict[str, pd.DataFrame], choices: Choices) -> pd.DataFrame:
    """Several files as one table, in which each file names an algorithm or a data set."""
    frames = list(files.values())
    values = [assign_roles(frame, choices).values for frame in frames]
    if all(len(own) == 1 for own in values) and len({own[0] for own in values}) == len(frames):
        if any(direction_of(own[0]) is not None for own in values):
            raise InputError(f"The files hold {quoted(own[0] for own in values)}. Give one metric.")
        frames = [f.rename(columns={v[0]: "value"}) for f, v in zip(frames, values, strict=True)]
    rows = pd.concat(frames, keys=list(files))
    file, rows = rows.index.get_level_values(0), rows.reset_index(drop=True)
    names, model = assign_roles(rows, choices).values, long.model_column(rows, choices)
    measured = len(names) < 2 or folds_across(names) or any(suggests(n, MEASURES) for n in names)
    if any(map(SPLIT.fullmatch, rows)):
        role = "dataset" if "params" in rows and rows["params"].duplicated().any() else "model"
    elif model is None:
        role = "model" if measured or choices.metric is not None else "dataset"
    else:
        role = "dataset" if pd.Series(file).groupby(rows[model]).nunique().max() > 1 else ""
    if not role or role in map(role_of, rows.select_dtypes(exclude="float")):
        note(f"The rows of {quoted(files)} were put together.")
        return rows
    note(f"Each file is one {'data set' if role == 'dataset' else 'algorithm'}, named after it.")
    return rows.assign(**{role if role == "dataset" else "algorithm": file})
