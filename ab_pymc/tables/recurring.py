"""Labels that recur, and may or may not mean one question, as ids that start again in each task.

The results decide: rows on one question are alike, and rows that only share a number are not.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ab_pymc.arguments import Floats
from ab_pymc.messages import note
from ab_pymc.tables.choices import Choices
from ab_pymc.tables.columns import Roles
from ab_pymc.tables.names import role_of
from ab_pymc.tables.results import QUESTION, Results
from ab_pymc.tables.table import Table, group_labels

_FEWEST = 5  # labels, below which they are kinds of example
_MOST_COMPARED = 50  # columns
_BEYOND_CHANCE = 3.0  # standard errors


def are_like_ids(labels: pd.Series) -> bool:
    """Ids are many and recur a few times each, where topics are few and recur often."""
    distinct = labels.nunique()
    return distinct >= _FEWEST and 1.5 * distinct <= labels.count() <= distinct**2


def with_question(frame: pd.DataFrame, ids: list[str], roles: Roles) -> Roles:
    """The roles, with any column that is headed like an id, but recurs among the examples."""
    examples = frame.drop_duplicates(ids) if ids else frame
    for name in (name for name in roles.labels if role_of(name) == "id"):
        if are_like_ids(examples[name]) or (name in ids and not examples[name].is_unique):
            return replace(roles, facts=roles.facts | {QUESTION: name})
    return roles


def with_index(results: Results, index: pd.Index, choices: Choices) -> Results:
    """The results of a wide frame without ids, with its index if that recurs."""
    is_wide = len(index) == len(results.values) and choices.layout != "transposed"
    is_free = role_of(str(index.name)) in (None, "id") and index.name not in choices.ignore
    if results.has_ids or not (is_wide and is_free) or index.nlevels > 1 or index.is_unique:
        return results
    labels = pd.Series(index.to_numpy(), results.values.index, name=index.name or "index")
    return replace(results, facts={QUESTION: labels} | results.facts)


def grouped[T: Table](table: T, labels: pd.Series | None) -> T:
    """The table with the labels as groups, if it has none and rows of one label are alike."""
    if labels is None or table.groups is not None or labels.hasnans:
        return table
    codes, distinct = labels.factorize()
    if len(distinct) < _FEWEST or likeness(table._row_contents(), codes) < _BEYOND_CHANCE:
        return table
    note(
        f"Rows with the same {labels.name!r} have results that are alike beyond chance, so they "
        f"are no new examples, and form {len(distinct):,} groups."
    )
    return table._part(groups=group_labels(labels.to_numpy(), len(codes)))


def likeness(values: Floats, codes: np.ndarray) -> float:
    """The sum of the products of rows that share a code, in its standard errors under chance."""
    # Ranks, so that no outlier decides. A label's first rows are in one task, its second in the
    # next, and so on, and each task has a level of its own.
    ranks = pd.DataFrame(values[:, :_MOST_COMPARED]).rank(pct=True)
    rows = ranks - ranks.groupby(ranks.groupby(codes).cumcount()).transform("mean")
    products = (rows.groupby(codes).sum() ** 2).sum(axis=None) - (rows**2).sum(axis=None)
    sizes = np.bincount(codes).astype(float)
    rows = rows.fillna(0.0)
    covariance = rows.to_numpy().T @ rows.to_numpy() / len(rows)
    variance = 2 * (sizes @ (sizes - 1)) * (covariance**2).sum()
    return float(products / np.sqrt(variance)) if variance > 1e-24 else 0.0
