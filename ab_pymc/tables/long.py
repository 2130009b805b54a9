"""Tables with a row a result: example, model and value."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.messages import option, warn
from ab_pymc.tables import limits, vocabulary
from ab_pymc.tables.choices import Choices, among, find
from ab_pymc.tables.columns import Roles, assign_roles, decoded, is_numeric, is_text, scopes_among
from ab_pymc.tables.results import Results, as_ids, as_text
from ab_pymc.wording import counted, quoted


def model_column(frame: pd.DataFrame, choices: Choices) -> str | None:
    """The column that names the models, if the table is a long one."""
    if choices.layout in ("wide", "transposed"):
        return None
    if choices.model_column is not None:
        return find(choices.model_column, frame.columns)
    spoken_for = [*choices.ignore, *choices.id_column, *choices.predictors]
    taken = {*among(spoken_for, list(frame)), *choices.labelling.values(), choices.metric}
    found = [
        name
        for name in frame
        if vocabulary.noun(name) in vocabulary.MODELS
        and name not in taken
        and (choices.layout == "long" or _lists_models(frame, name, choices))
    ]
    found = [name for name in found if frame[name].nunique() > 1] or found[:1]
    choose = choices.option("model_column")
    if len(found) > 1 and frame.groupby(found, sort=False).ngroups > frame[found[0]].nunique():
        raise InputError(f"Each of {quoted(found)} could name the models. Choose with {choose}.")
    if not found and choices.layout == "long":
        raise InputError(f"Say which of {quoted(frame.columns)} names the models, with {choose}.")
    return found[0] if found else None


def is_crossed(frame: pd.DataFrame, name: str, labels: list[str]) -> bool:
    """Whether the column takes the same few values, equally often, under each of the labels."""
    column, keys = frame[name], [label for label in labels if not frame[label].is_unique]
    if not keys or column.hasnans or not 1 < column.nunique() <= len(frame) / 2:
        return False
    sizes = frame.groupby([*keys, name], dropna=False).size()
    places = frame.groupby(keys, dropna=False).ngroups
    even = sizes.max() == 1 or (sizes.nunique() == 1 and not column.isin([0, 1]).all())
    return even and len(sizes) > 0.75 * places * column.nunique()


def refuse_hidden_models(frame: pd.DataFrame, roles: Roles, keys: list[str], how: Choices) -> None:
    """Refuse two "predictors" of which one numbers the examples, or the models, of a long table."""
    for name in roles.values if len(roles.values) == 2 and not how.predictors else ():
        crossed = not frame[name].isin([0, 1]).all() and is_crossed(frame, name, keys)
        if crossed and not frame.duplicated([name, *keys]).any():
            raise InputError(
                f"Each value of {name!r} has one row for each {quoted(keys)}, as in a long table. "
                f"If one of these names the models, give {how.option('model_column')}. If {name!r} "
                f"holds results, name all to compare with {how.option('predictors')}."
            )


def from_long(frame: pd.DataFrame, model: str, choices: Choices) -> Results:
    """Find the ids and the values, and give each model a column."""
    frame, choices, measured = one_metric(frame, choices)
    roles = assign_roles(frame, replace(choices, predictors=(), labels=(model, *choices.labels)))
    refuse_unlabelled(frame[model], model)
    value = value_column(frame, roles, choices)
    ids = roles.ids or _id_columns(frame, model, value, roles)
    for name in ids:
        refuse_unlabelled(frame[name], name)
    question_folds(ids, choices)
    question_rivals(frame.drop(columns=ids), frame[model], value, roles, choices)
    facts = {fact: frame[name] for fact, name in roles.facts.items()}
    cells = decoded(frame[[value]], choices, measured or value)
    results = pivot(as_ids(frame[ids]), as_text(frame[model]), cells.values[value], facts, choices)
    notes = [f"Examples are named by {quoted(ids)}, models by {model!r}, values by {value!r}."]
    unused = [name for name in frame if name not in {model, value, *ids, *roles.facts.values()}]
    if unused:
        notes.append(f"Ignored {counted(len(unused), 'column')}: {quoted(unused, 10)}.")
    if measured is not None:
        notes.append(f"Only the rows of the metric {measured!r} were read.")
    return replace(cells, values=results.values, facts=results.facts).noting(*notes, *results.notes)


def pivot(
    ids: pd.Index, models: pd.Series, values: pd.Series, facts: dict[str, pd.Series], how: Choices
) -> Results:
    """Put each value in its example's row and its model's column, in order of appearance."""
    rows, examples = ids.factorize()
    columns, names = models.factorize()
    examples = examples.set_names(ids.names)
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


def value_column(frame: pd.DataFrame, roles: Roles, choices: Choices) -> str:
    """The one column of a model's results, or of its predictions, among those that could be."""
    if choices.metric is not None:
        return find(choices.metric, frame.columns)
    outputs = list(filter(vocabulary.is_prediction, [*roles.values, *roles.worded]))
    truths = [n for n in (*roles.values, *roles.worded) if vocabulary.plain(n) in vocabulary.TRUTHS]
    kinds = [roles.values, roles.worded, list(filter(vocabulary.is_detail, roles.aside))]
    kinds = [[name for name in kind if name not in outputs + truths] for kind in kinds]
    # A loss in training is seldom what is to be compared, so its name earns it no preference.
    measures = [
        [name for name in kind if vocabulary.is_measure(name) and "train" not in name.lower()]
        for kind in kinds[:2]
    ]
    if choices.truth is not None and outputs:
        measures = [outputs]
    elif choices.truth is None and not any(measures) and {*outputs, *truths} & {*roles.values}:
        raise InputError(
            f"The columns {quoted(roles.values)} look like predictions, not losses. Give "
            f"{option('truth')} and {option('loss')}, or name the losses with {option('metric')}."
        )
    found = next(filter(None, [*measures, *kinds]), [])
    if not found:
        raise InputError(f"No column holds numbers. Name the values with {option('metric')}.")
    if len(found) > 1:
        raise InputError(
            f"Which column holds the values? Choose one of {quoted(found, 12)} with "
            f"{option('metric')}. If each is an example or a data set, transpose the table."
        )
    return found[0]


def question_rivals(
    frame: pd.DataFrame, models: pd.Series, value: str, roles: Roles, choices: Choices
) -> None:
    """Warn if other columns tell the models apart too, so that only a name chose ``value``."""
    others = [*roles.values, *roles.worded, *filter(vocabulary.is_detail, roles.aside)]
    if not vocabulary.is_measure(value):  # then the verdicts may be in words unknown to us
        others += [name for name in roles.labels if name in frame and frame[name].nunique() < 4]
    rivals = []
    for name in dict.fromkeys(others) if choices.metric is None else ():
        if name == value or name not in frame or vocabulary.is_prediction(name):
            continue
        cells = frame[name] if is_numeric(frame[name]) else as_text(frame[name]).rank()
        by_model = cells.astype(float).groupby(models.to_numpy())
        means = by_model.mean().dropna().to_numpy()
        setting = by_model.nunique().max() < 2 and name not in roles.worded
        if (vocabulary.is_measure(name) or not setting) and not np.allclose(
            means, means[:1], 1e-9, 0
        ):
            rivals.append(name)
    if rivals:
        choices.warn(
            f"The values were taken from {value!r}, but {quoted(rivals)} could hold them too. "
            f"Name the column to compare with {option('metric')}."
        )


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
            "data",
            "The rows look like cross-validation folds, which are not independent examples, so "
            "this answer is too sure. `ab-pymc algorithms` (ab_pymc.algorithms) allows for that.",
        )


def _names_examples(name: str) -> bool:
    other = vocabulary.SCOPES | vocabulary.REPEATS | vocabulary.MODELS
    return vocabulary.may_be_id(name) and vocabulary.noun(name) not in other


def _lists_models(frame: pd.DataFrame, name: str, choices: Choices) -> bool:
    column = frame[name]
    once = choices.of_algorithms  # an algorithm may have a single row, with a column a fold
    if not is_numeric(column):
        numbers = pd.to_numeric(as_text(column.drop_duplicates().dropna()), errors="coerce")
        if is_text(column) or numbers.notna().mean() < 0.5:
            return once or not column.is_unique
    # A column of numbers called "model" may be a predictor, beside one called "baseline".
    roles = assign_roles(frame.drop(columns=name), choices)
    if once and vocabulary.stem(roles.values) in vocabulary.FOLDS:
        return True
    measured = len(roles.values) == 1 and vocabulary.is_bare_measure(roles.values[0])
    named = vocabulary.is_id(name) or (measured and not roles.labels)
    return (named and not column.is_unique) or is_crossed(frame, name, [*roles.ids, *roles.labels])


def one_metric(frame: pd.DataFrame, choices: Choices) -> tuple[pd.DataFrame, Choices, str | None]:
    """Keep the rows of one metric, if a column says which metric each row holds."""
    for name in frame:
        if vocabulary.noun(name) in ("metric", "measure") and is_text(frame[name]):
            refuse_unlabelled(frame[name], name)
            labels = as_text(frame[name])
            metrics = list(labels.unique())
            if choices.metric in metrics:
                kept = frame[labels == choices.metric].reset_index(drop=True)
                return kept, replace(choices, metric=None), choices.metric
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
    scopes = scopes_among(shared, roles)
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
