"""Tables with a row an example and a column a predictor."""

from dataclasses import replace

import pandas as pd

from ab_pymc.errors import InputError, warn
from ab_pymc.tables import summaries, vocabulary
from ab_pymc.tables.choices import Choices, option, quoted
from ab_pymc.tables.columns import Roles, assign_roles, is_numeric
from ab_pymc.tables.long import question_folds, refuse_averaging, refuse_unlabelled
from ab_pymc.tables.orientation import question_orientation, refuse_hidden_long
from ab_pymc.tables.results import Results, as_ids
from ab_pymc.wording import counted

NO_IDS = "There is no id column."


def from_wide(frame: pd.DataFrame, choices: Choices) -> Results:
    """Tell the predictors from the ids and from everything else."""
    roles = assign_roles(frame, choices)
    ids = roles.ids or _id_columns(frame, roles)
    names = _with_metric(roles.values, choices.metric)
    if not choices.predictors:
        totals = summaries.summary_columns(frame[names])
        names = [name for name in names if name not in totals]
        _refuse_doubtful(frame, names, choices)
    if choices.layout is None:
        question_orientation(frame, names, roles.labels)
        if not choices.predictors:
            refuse_hidden_long(frame, names, roles.labels)
    summaries.question_inner_totals(frame[[name for name in ids if not is_numeric(frame[name])]])
    question_folds(roles.labels, choices)
    used = {*names, *ids, *roles.facts.values()}
    unused = [name for name in frame if name not in used]
    unasked = [name for name in unused if name not in roles.ignored]
    _question_weights(unasked, frame)
    index = as_ids(frame[ids]) if ids else pd.RangeIndex(len(frame))
    notes = [f"Examples are named by {quoted(ids)}." if ids else NO_IDS]
    if unused:
        notes.append(f"Ignored {counted(len(unused), 'column')}: {quoted(unused, 10)}.")
    notes += _group_hint(frame, unasked, choices)
    results = Results(
        frame[names].set_axis(index),
        {fact: frame[name].set_axis(index) for fact, name in roles.facts.items()},
        tuple(notes),
        names[0] if names and all(map(vocabulary.is_score, names)) else None,
    )
    return _settle_repeats(results, ids, choices)


def _id_columns(frame: pd.DataFrame, roles: Roles) -> list[str]:
    """The best id: one named as such, else distinct text, and a mere row number last."""

    def rank(name: str) -> tuple[bool, bool, bool]:
        return _is_row_number(frame[name]), not vocabulary.may_be_id(name), not is_distinct(name)

    def is_distinct(name: str) -> bool:
        return frame[name].head(1000).is_unique

    other = vocabulary.DETAILS | vocabulary.WEIGHTS | vocabulary.REPEATS | vocabulary.TRUTHS
    groups = [name for fact, name in roles.facts.items() if fact == "group"]
    labels = [*roles.labels, *filter(vocabulary.may_be_id, groups)]
    labels = [name for name in labels if vocabulary.noun(name) not in other]
    ranked = sorted(
        (name for name in labels if is_distinct(name) or vocabulary.may_be_id(name)), key=rank
    )
    if not ranked or is_distinct(ranked[0]):
        return ranked[:1]
    # Ids may start again in each task or data set.
    ids = [*(name for name in labels if vocabulary.noun(name) in vocabulary.SCOPES), ranked[0]]
    ids = list(dict.fromkeys(ids))
    return ranked[:1] if frame.duplicated(ids).any() else ids


def _is_row_number(column: pd.Series) -> bool:
    return (column.name == "index" or vocabulary.is_unnamed(str(column.name))) and is_numeric(
        column
    )


def _refuse_doubtful(frame: pd.DataFrame, names: list[str], choices: Choices) -> None:
    predicted = any("pred" in name.lower() for name in names)
    for name in names:
        plain = vocabulary.plain(name)
        if choices.truth is None and (plain in vocabulary.TRUTHS or (plain == "y" and predicted)):
            raise InputError(
                f"Column {name!r} looks like the true values, not like a predictor's losses. If "
                f"the others are predictions, give {option('truth', name)} and {option('loss')}. "
                f"Otherwise give {option('ignore', name)}, or name all the predictors with "
                f"{option('predictors')}."
            )
        if vocabulary.is_unnamed(name):
            row = int(frame[name].notna().to_numpy().argmax())
            raise InputError(
                f"Row {row + 1} has a value in column {frame.columns.get_loc(name) + 1}, which has "
                "no name. Check that row for a stray separator, or name the column, or give "
                f"{option('ignore', name)}."
            )


def _with_metric(names: list[str], metric: str | None) -> list[str]:
    """Of columns such as a_acc, a_loss, b_acc and b_loss, those of one metric."""
    if metric is None:
        return names
    wanted = f" {vocabulary.plain(metric)} "
    exact = [name for name in names if vocabulary.plain(name) == wanted.strip()]
    kept = exact or [name for name in names if wanted in f" {vocabulary.plain(name)} "]
    if not kept:
        raise InputError(f"No column is named after {metric!r}. There are {quoted(names, 12)}.")
    return kept


def _question_weights(unused: list[str], frame: pd.DataFrame) -> None:
    for name in unused:
        if vocabulary.plain(name) in vocabulary.WEIGHTS and is_numeric(frame[name]):
            warn(
                f"Column {name!r} was ignored: every row counts as one example. Repeat a row to "
                f"count it more than once, or give {option('ignore', name)}."
            )


def _group_hint(frame: pd.DataFrame, unused: list[str], choices: Choices) -> list[str]:
    grouping = {
        "group",
        "cluster",
        "dataset",
        "data set",
        "db",
        "doc",
        "document",
        "patient",
        "user",
    }
    for name in unused if choices.groups is None else ():
        if vocabulary.noun(name) in grouping and 1 < frame[name].nunique() < len(frame):
            return [f"If rows that share a {name!r} are related, give {option('groups', name)}."]
    return []


def _settle_repeats(results: Results, ids: list[str], choices: Choices) -> Results:
    index = results.values.index
    if not ids or choices.groups is not None or index.dropna().is_unique:
        return results
    if choices.repeats == "mean":
        refuse_unlabelled(index.to_series(), ids[-1])
        for name in results.values:
            refuse_averaging(results.values[name], choices)
        means = results.values.groupby(level=0, sort=False).mean()
        return replace(results, values=means).noting(
            f"Averaged the rows that share an id: {len(index):,} rows became {len(means):,}."
        )
    if results.values.shape[1] < 2:
        return results  # refused later, for lack of predictors or when files are joined
    repeated = index.dropna()[index.dropna().duplicated()]
    warn(
        f"The id {str(repeated[0])!r} is on more than one row, and {len(repeated):,} of "
        f"{len(index):,} rows repeat an id, yet each counts as an independent example. If they are "
        f"not, give {option('groups', ids[-1])} or {option('repeats', 'mean')}."
    )
    return results
