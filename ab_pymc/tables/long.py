"""Tables with a row a result: example, model and value."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError, warn
from ab_pymc.tables import limits, vocabulary
from ab_pymc.tables.choices import Choices, find, option, quoted
from ab_pymc.tables.columns import Roles, assign_roles, is_numeric, is_text
from ab_pymc.tables.results import Results, as_ids, as_text
from ab_pymc.wording import counted


def model_column(frame: pd.DataFrame, choices: Choices) -> str | None:
    """The column that names the models, if the table is a long one."""
    if choices.layout in ("wide", "transposed"):
        return None
    if choices.model_column is not None:
        return find(choices.model_column, frame.columns)
    taken = {*choices.ignore, *choices.id_column, choices.groups}
    found = [
        name
        for name in frame
        if vocabulary.noun(name) in vocabulary.MODELS
        and name not in taken
        and (choices.layout == "long" or _lists_models(frame[name]))
    ]
    found = [name for name in found if frame[name].nunique() > 1] or found[:1]
    if len(found) > 1 and frame.groupby(found, sort=False).ngroups > frame[found[0]].nunique():
        raise InputError(
            f"Each of {quoted(found)} could name the models. Choose with {option('model_column')}."
        )
    if not found and choices.layout == "long":
        raise InputError(
            f"Say which of {quoted(frame.columns)} names the models, with {option('model_column')}."
        )
    return found[0] if found else None


def from_long(frame: pd.DataFrame, model: str, choices: Choices) -> Results:
    """Find the ids and the values, and give each model a column."""
    frame, choices, measured = _one_metric(frame, choices)
    if choices.metric is not None:
        choices = replace(choices, metric=find(choices.metric, frame.columns))
    roles = assign_roles(frame, replace(choices, predictors=(), labels=(model, *choices.labels)))
    refuse_unlabelled(frame[model], model)
    value = choices.metric or value_column(roles.values, predictions=choices.truth is not None)
    ids = roles.ids or _id_columns(frame, model, value, roles)
    for name in ids:
        refuse_unlabelled(frame[name], name)
    question_folds(ids, choices)
    facts = {fact: frame[name] for fact, name in roles.facts.items()}
    results = pivot(as_ids(frame[ids]), as_text(frame[model]), frame[value], facts, choices)
    notes = [f"Examples are named by {quoted(ids)}, models by {model!r}, values by {value!r}."]
    unused = [name for name in frame if name not in {model, value, *ids, *roles.facts.values()}]
    if unused:
        notes.append(f"Ignored {counted(len(unused), 'column')}: {quoted(unused, 10)}.")
    if measured is not None:
        notes.append(f"Only the rows of the metric {measured!r} were read.")
    return replace(results, notes=(*notes, *results.notes), metric=measured or value)


def pivot(
    ids: pd.Index, models: pd.Series, values: pd.Series, facts: dict[str, pd.Series], how: Choices
) -> Results:
    """Put each value in its example's row and its model's column, in order of appearance."""
    rows, examples = ids.factorize()
    columns, names = models.factorize()
    examples = examples.rename(ids.name)
    limits.check_shape(len(examples), len(names))
    cells = values.set_axis(rows * len(names) + columns)
    notes = []
    if not cells.index.is_unique:
        row = int(cells.index.duplicated().argmax())
        if how.repeats == "refuse":
            raise InputError(
                f"Model {models.iloc[row]!r} has more than one result for example "
                f"{str(ids[row])!r} (row {row + 1}). If they are repeated trials, give "
                f"{option('repeats', 'mean')}. If they are different examples, name every column "
                f"that tells them apart with {option('id_column')}."
            )
        refuse_averaging(values, how)
        cells = cells.groupby(level=0).mean(skipna=False)
        notes.append(f"Averaged repeats: {len(values):,} results became {len(cells):,}.")
    kind = float if is_numeric(cells) else object
    grid = np.full(len(examples) * len(names), np.nan, dtype=kind)
    grid[cells.index] = cells.to_numpy(dtype=kind, na_value=np.nan)
    table = pd.DataFrame(grid.reshape(len(examples), len(names)), examples, list(names), copy=False)
    known = {fact: one_per_example(column.set_axis(ids), fact) for fact, column in facts.items()}
    known = {fact: column.reindex(examples) for fact, column in known.items()}
    return Results(table.infer_objects(), known, tuple(notes))


def one_per_example(labels: pd.Series, fact: str) -> pd.Series:
    """Each example's label, from a Series in which its id may come many times."""
    labels = labels.dropna()
    first = labels[~labels.index.duplicated()]
    differs = labels.to_numpy() != first.reindex(labels.index).to_numpy()
    if differs.any():
        example = labels.index[differs.argmax()]
        if fact == "content":
            raise InputError(
                f"Example {str(example)!r} is not the same question in every log, so the results "
                "cannot be paired. Evaluate every model on the same data in the same order. If "
                f"only the wording differs, give {option('id_column', 'id')} to trust the ids."
            )
        raise InputError(
            f"Example {str(example)!r} has more than one {fact}: "
            f"{quoted(labels.loc[[example]].unique())}. Check that an id always means one example."
        )
    return first


def value_column(names: list[str], *, predictions: bool) -> str:
    """The one column of a model's results, or of its predictions, among those that could be."""
    if not names:
        raise InputError(f"No column holds numbers. Name the values with {option('metric')}.")
    outputs = list(filter(vocabulary.is_prediction, names))
    others = [name for name in names if vocabulary.plain(name) not in vocabulary.TRUTHS]
    others = [name for name in others if name not in outputs]
    measures = list(filter(vocabulary.is_measure, others))
    if not predictions and not measures and (outputs or len(others) < len(names)):
        raise InputError(
            f"The columns {quoted(names)} look like predictions, not losses. Give "
            f"{option('truth')} and {option('loss')}, or name the losses with {option('metric')}."
        )
    found = (outputs if predictions else []) or measures or others
    if len(found) != 1:
        raise InputError(
            f"The values could be in any of {quoted(names, 10)}. Choose with {option('metric')}, "
            f"or give {option('layout', 'wide')} if each is a predictor."
        )
    return found[0]


def refuse_unlabelled(labels: pd.Series, name: str) -> None:
    """A result without its id or its model cannot be placed."""
    if labels.hasnans:
        row = int(labels.isna().to_numpy().argmax())
        raise InputError(f"Row {row + 1}, column {name!r} is missing. Label it, or remove it.")


def refuse_averaging(values: pd.Series, choices: Choices) -> None:
    """Only losses and scores can be averaged."""
    if choices.truth is not None:
        raise InputError(
            "Repeated predictions cannot be averaged, since the loss of a mean is not the mean "
            "loss. Give the losses themselves, or one prediction an example."
        )
    if not is_numeric(values):
        faulty = pd.to_numeric(values.astype("str"), errors="coerce").isna() & values.notna()
        row = int(faulty.to_numpy().argmax())
        raise InputError(
            f"Row {row + 1}, column {values.name!r} holds {str(values.iloc[row])[:40]!r}, which "
            "is not a number. Correct it."
        )


def question_folds(labels: Iterable[str], choices: Choices) -> None:
    """Warn if the rows are folds: their scores are correlated, as examples' losses are not."""
    labels = list(labels)
    folds = any(vocabulary.noun(name) == "fold" for name in labels)
    if folds and choices.groups is None and not any(map(_names_examples, labels)):
        warn(
            "The rows look like cross-validation folds, which are not independent examples, so "
            "this answer is too sure. `ab-pymc algorithms` (ab_pymc.algorithms) allows for that."
        )


def _names_examples(name: str) -> bool:
    other = vocabulary.SCOPES | vocabulary.REPEATS | vocabulary.MODELS
    return vocabulary.may_be_id(name) and vocabulary.noun(name) not in other


def _lists_models(column: pd.Series) -> bool:
    # A column of numbers called "model" is a predictor, perhaps beside one called "baseline".
    if is_numeric(column):
        return vocabulary.is_id(str(column.name)) and not column.is_unique
    names = pd.Series(column.dropna().unique())
    numbers = pd.to_numeric(names.astype("str"), errors="coerce").notna()
    return not column.is_unique and (is_text(column) or numbers.mean() < 0.5)


def _one_metric(frame: pd.DataFrame, choices: Choices) -> tuple[pd.DataFrame, Choices, str | None]:
    """Keep the rows of one metric, if a column says which metric each row holds."""
    for name in frame:
        if vocabulary.noun(name) in ("metric", "measure") and is_text(frame[name]):
            refuse_unlabelled(frame[name], name)
            labels = as_text(frame[name])
            metrics = list(labels.unique())
            if choices.metric in metrics:
                return (
                    frame[labels == choices.metric],
                    replace(choices, metric=None),
                    choices.metric,
                )
            if len(metrics) > 1:
                raise InputError(
                    f"The rows hold the metrics {quoted(metrics)}. Choose with {option('metric')}."
                )
            return frame, choices, metrics[0]
    return frame, choices, None


def _id_columns(frame: pd.DataFrame, model: str, value: str, roles: Roles) -> list[str]:
    """The fewest columns that name an example, the same for every model."""
    several = frame[model].nunique() > 1
    groups = [name for fact, name in roles.facts.items() if fact == "group"]
    shared = [
        name
        for name in (*roles.labels, *groups, *roles.values)
        if name not in (model, value)
        and not vocabulary.is_unnamed(name)
        and vocabulary.plain(name) not in vocabulary.DETAILS | vocabulary.TRUTHS
        and frame[name].nunique() > 1
        and not (several and frame.groupby(name, sort=False)[model].nunique().max() == 1)
    ]
    named = sorted(filter(_names_examples, shared), key=lambda name: -frame[name].nunique())
    scopes = [name for name in shared if vocabulary.noun(name) in vocabulary.SCOPES]
    runs = [name for name in shared if vocabulary.noun(name) in vocabulary.REPEATS]
    others = [name for name in shared if name not in {*named, *scopes, *runs, *roles.values}]
    if named:
        options = [named[:1], [*scopes, named[0]], [*scopes, *named]]
    elif any(vocabulary.noun(name) == "fold" for name in scopes):
        options = [[name for name in shared if name in scopes or name in runs]]
    else:
        spare = [name for name in shared if name in roles.values and frame[name].dtype.kind == "i"]
        options = [[name] for name in (*scopes, *others, *spare)] + [scopes or others[:1]]
    for ids in filter(None, options):
        if not frame.duplicated([model, *ids]).any():
            return ids
    if not options[-1]:
        raise InputError(
            "No column names the examples alike for every model, and results are never paired by "
            f"position. Add a column of ids, or name it with {option('id_column')}."
        )
    return options[-1]
