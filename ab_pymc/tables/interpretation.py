"""From any DataFrame to results by example and predictor."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.messages import option
from ab_pymc.tables import long, vocabulary
from ab_pymc.tables.choices import Choices
from ab_pymc.tables.columns import (
    Roles,
    assign_roles,
    is_numeric,
    is_text,
    predictor_columns,
    refuse_duplicates,
    scopes_among,
)
from ab_pymc.tables.results import Results, as_ids, as_text
from ab_pymc.tables.summaries import without_summary_rows
from ab_pymc.wording import counted, quoted

NO_IDS = "There is no id column."
_GROUPING = {"group", "cluster", "dataset", "data set", "db", "doc", "document", "patient", "user"}


def interpret(frame: pd.DataFrame, choices: Choices) -> Results:
    """The results in a wide, long or transposed frame whose column names are text."""
    refuse_duplicates(list(frame.columns))
    if any(name.startswith("split0_test_") for name in frame):
        raise InputError(
            "These are scikit-learn's cv_results_: scores of folds, not losses on examples. "
            "`ab-pymc algorithms` (ab_pymc.algorithms) compares them."
        )
    if choices.layout == "transposed":
        frame = _transposed(frame, choices)
    refuse_empty(frame)
    frame, notes = without_summary_rows(frame, choices)
    model = long.model_column(frame, choices)
    results = _from_wide(frame, choices) if model is None else long.from_long(frame, model, choices)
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
        remedy = (
            f"If a column names the models, give {option('model_column')}. If one that was "
            f"ignored is a predictor, name all the predictors with {option('predictors')}."
        )
    else:
        problem = "No column holds numbers, so there is no predictor."
        remedy = f"If they are predictions, give {option('truth')} and {option('loss')}."
    raise InputError(" ".join([problem, *results.notes, remedy]))


def _from_wide(frame: pd.DataFrame, choices: Choices) -> Results:
    """Read a table with a row an example and a column a predictor."""
    roles = assign_roles(frame, choices)
    if choices.layout is None:
        _question_layout(frame, roles, choices)
    results = predictor_columns(frame, roles, choices)
    labels = [name for name in frame if name not in results.values and name not in roles.ignored]
    ids = roles.ids or _id_columns(frame, [n for n in labels if n in roles.labels], roles)
    long.question_folds([name for name in labels if name in roles.labels], choices)
    used = {*results.values, *ids, *roles.facts.values()}
    notes = [f"Examples are named by {quoted(ids)}." if ids else NO_IDS]
    if unused := [name for name in frame if name not in used]:
        notes.append(f"Ignored {counted(len(unused), 'column')}: {quoted(unused, 10)}.")
    for name in (name for name in labels if name not in used and choices.groups is None):
        if vocabulary.noun(name) in _GROUPING and 1 < frame[name].nunique() < len(frame):
            notes.append(
                f"If rows that share a {name!r} are related, give {option('groups', name)}."
            )
    index = as_ids(frame[ids]) if ids else pd.RangeIndex(len(frame))
    facts = {fact: frame[name].set_axis(index) for fact, name in roles.facts.items()}
    values, told = results.values.set_axis(index), (*notes, *results.notes)
    return _settle_repeats(replace(results, values=values, facts=facts, notes=told), ids, choices)


def _id_columns(frame: pd.DataFrame, labels: list[str], roles: Roles) -> list[str]:
    """The best id: one named as such, else distinct text, and a mere row number last."""

    def rank(name: str) -> tuple[bool, bool, bool]:
        row_number = (name == "index" or vocabulary.is_unnamed(name)) and is_numeric(frame[name])
        return row_number, not vocabulary.may_be_id(name), not is_distinct(name)

    def is_distinct(name: str) -> bool:
        return frame[name].head(1000).is_unique

    other = vocabulary.REPEATS | vocabulary.TRUTHS
    groups = [name for fact, name in roles.facts.items() if fact == "group"]
    labels = [*labels, *filter(vocabulary.may_be_id, groups)]
    labels = [n for n in labels if vocabulary.noun(n) not in other and not vocabulary.is_detail(n)]
    ranked = sorted((n for n in labels if is_distinct(n) or vocabulary.may_be_id(n)), key=rank)
    if not ranked or is_distinct(ranked[0]):
        return ranked[:1]
    # Ids may start again in each task or data set.
    scopes = scopes_among(labels, roles)
    ids = list(dict.fromkeys([*scopes, ranked[0]]))
    return ranked[:1] if frame.duplicated(ids).any() else ids


def _settle_repeats(results: Results, ids: list[str], choices: Choices) -> Results:
    index = results.values.index
    if not ids or choices.groups is not None or index.dropna().is_unique:
        return results
    if choices.repeats == "mean":
        long.refuse_unlabelled(index.to_series(), ids[-1])
        for name in results.values:
            long.refuse_averaging(results.values[name], choices)
        means = results.values.groupby(level=0, sort=False).mean()
        return replace(results, values=means).noting(
            f"Averaged the rows that share an id: {len(index):,} rows became {len(means):,}."
        )
    if results.values.shape[1] > 1:  # a lone one is refused later, or when files are joined
        repeated = index.dropna()[index.dropna().duplicated()]
        choices.warn(
            f"The id {str(repeated[0])!r} is on more than one row, and {len(repeated):,} of "
            f"{len(index):,} rows repeat an id, yet each counts as an independent example. If a "
            f"column names the models, give {option('model_column')}. If the rows are related, "
            f"give {option('groups', ids[-1])} or {option('repeats', 'mean')}."
        )
    return results


def _transposed(frame: pd.DataFrame, choices: Choices) -> pd.DataFrame:
    """Turn a table with a row a predictor. Its text column, if any, names the predictors."""
    models = [name for name in frame if vocabulary.noun(name) in vocabulary.MODELS]
    models = [name for name in frame if name == choices.model_column] + models
    worded = assign_roles(
        frame, replace(choices, id_column=(), groups=None, strata=None, by=None, truth=None)
    ).worded
    labels = models + [
        name
        for name in frame
        if vocabulary.is_id(name)
        or vocabulary.is_unnamed(name)
        or (is_text(frame[name]) and name not in worded)
    ]
    cells = frame.drop(columns=[*labels, *(name for name in choices.ignore if name in frame)])
    names = [f"f{row + 1}" for row in range(len(frame))]
    if labels:
        names = list(as_text(frame[labels[0]]).fillna(""))
    refuse_duplicates(["example_id", *names])
    turned = pd.DataFrame(cells.to_numpy().T, columns=names).infer_objects()
    return pd.concat([pd.DataFrame({"example_id": cells.columns}), turned], axis=1)


def _question_layout(frame: pd.DataFrame, roles: Roles, choices: Choices) -> None:
    """Refuse a table that only seems to have a row an example: a long one, or a transposed one."""
    names, wide = roles.values or roles.worded, option("layout", "wide")
    for label in roles.labels:
        long.refuse_hidden_models(frame, roles, [label], choices)
    text = [name for name in roles.labels if not is_numeric(frame[name])]
    models = [name for name in text if vocabulary.noun(name) in vocabulary.MODELS]
    stem, usual = vocabulary.stem(names), {None, *vocabulary.MODEL_STEMS}
    remedy = f"If each row is a predictor, give {option('layout', 'transposed')}; if not, {wide}."
    if models:
        sign = f"column {models[0]!r} names a model in each row"
    elif len(names) > len(frame) and stem not in usual and text:
        if vocabulary.stem(list(as_text(frame[text[0]].head(1000)).fillna(""))) not in usual:
            return
        sign = f"its columns are numbered like examples ({quoted(names, 2)})"
    else:
        if len(names) > max(9, (3 if stem is None else 2) * len(frame)) and len(frame) > 1:
            size = f"{counted(len(names), 'predictor')} but only {len(frame):,} examples"
            choices.warn(f"The table has {size}. {remedy}")
        return
    if len(names) < 2 or (stem is None and any(map(vocabulary.is_bare_measure, names))):
        raise InputError(
            "The table has one row a model, which looks like results already averaged. How sure "
            "we can be depends on each example, so give each model's result on every example."
        )
    raise InputError(f"The table looks transposed: {sign}. {remedy}")
