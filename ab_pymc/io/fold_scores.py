"""Files of scores by data set, run, fold and algorithm."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ab_pymc.algorithms.layouts import as_fold_scores, stacked
from ab_pymc.algorithms.scores import FoldScores
from ab_pymc.io.frames import read_frame
from ab_pymc.io.joining import short_names
from ab_pymc.io.source import files_of
from ab_pymc.tables.choices import Choices, as_names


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
        Keep only these.
    ignore
        Columns or algorithms to leave out.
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
    notes: list[str] = []
    if all(isinstance(path, str | os.PathLike) for path in given):
        paths = files_of(given)
        frames, told = zip(*(read_frame(path, **format_options) for path in paths), strict=True)
        source, notes = frames[0], list(dict.fromkeys(note for own in told for note in own))
        if len(paths) > 1:
            source, note = stacked(dict(zip(short_names(paths), frames, strict=True)), choices)
            notes.append(note)
    scores = as_fold_scores(source, choices, named)
    return replace(scores, notes=(*notes, *scores.notes))
