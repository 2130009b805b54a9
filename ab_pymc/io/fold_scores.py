"""A file of scores by data set, run, fold and algorithm."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ab_pymc.algorithms.layouts import as_fold_scores
from ab_pymc.algorithms.roles import Columns
from ab_pymc.algorithms.scores import FoldScores
from ab_pymc.io.frames import read_frame
from ab_pymc.tables.choices import as_names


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
        A file's path, or a DataFrame whose columns need explaining.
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
    """
    is_file = isinstance(source, str | os.PathLike)
    table, notes = read_frame(source, **format_options) if is_file else (source, [])
    roles = dataset_column, run_column, fold_column, algorithm_column
    scores = as_fold_scores(table, Columns(*roles, metric, as_names(algorithms), as_names(ignore)))
    return replace(scores, notes=(*notes, *scores.notes))
