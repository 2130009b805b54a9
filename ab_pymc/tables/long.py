"""Tables with a row a result: example, model and value."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.messages import Reading, ask, note, option, warn
from ab_pymc.tables import limits
from ab_pymc.tables.choices import Choices, among, find
from ab_pymc.tables.columns import (
    Roles,
    assign_roles,
    decoded,
    is_crossed,
    is_numeric,
    is_text,
    is_worded,
)
from ab_pymc.tables.labels import as_text
from ab_pymc.tables.names import (
    PREDICTIONS,
    TRUTHS,
    direction_of,
    is_like_a_measure,
    is_unnamed,
    role_of,
    suggests,
)
from ab_pymc.tables.predictors import likely_loss
from ab_pymc.tables.results import Results, as_ids, as_numbers, not_a_number
from ab_pymc.wording import counted, quoted


def model_column(frame: pd.DataFrame, choices: Choices) -> str | None:
    """The column that names the models, if the table is a long one."""
    if choices.layout in ("wide", "transposed"):
        return None
    if choices.model_column is not None:
        return find(choices.model_column, frame)
    spoken_for = [*choices.ignore, *choices.id_column, *choices.predictors, *choices.facts.values()]
    taken = {*among(spoken_for, frame), choices.metric}
    free = [name for name in frame if name not in taken]
    found = [n for n in free if role_of(n) == "model" and _lists_models(frame, n, choices)]
    found = [name for name in found if frame[name].nunique() > 1] or found[:1]
    if len(found) > 1 and frame.groupby(found, sort=False).ngroups > frame[found[0]].nunique():
        ask_model_column(f"Each of {quoted(found)} could name the models.", frame, found, choices)
    if not found and choices.layout == "long":
        found = [name for name in free if not frame[name].is_unique] or free
        ask_model_column("Which column names the models?", frame, found, choices)
    return found[0] if found else None


def ask_model_column(
    text: str, frame: pd.DataFrame, names: list[str], choices: Choices, *others: Reading
) -> None:
    """Ask which of these columns names the models."""
    models = {
        name: quoted(as_text(frame[name].drop_duplicates().dropna()), 3) for name in names[:6]
    }
    ask(text, *((f"compares {models[n]}", choices.naming_models(n)) for n in models), *others)


def from_long(frame: pd.DataFrame, model: str, choices: Choices) -> Results:
    """Find the ids and the values, and give each model a column."""
    frame, choices, measured = one_metric(frame, choices)
    named = among([choices.metric or ""], frame)
    roles = assign_roles(
        frame, replace(choices, predictors=tuple(named), labels=(model, *choices.labels))
    )
    refuse_unlabelled(frame[model], model)
    ids = roles.ids or _id_columns(frame, model, roles, named)
    for name in ids:
        refuse_unlabelled(frame[name], name)
    index, models = as_ids(frame[ids]), as_text(frame[model])
    candidates = [name for name in roles.values if name not in ids]
    value = value_column(frame.drop(columns=[model, *ids]), candidates, index, models, choices)
    note(f"Examples are named by {quoted(ids)}, models by {model!r}, values by {value!r}.")
    note_unused(frame, {model, value, *ids, *roles.facts.values()})
    warn_of_folds(ids, choices)
    if choices.repeats == "refuse" and frame.duplicated([model, *ids]).any():
        _ask_about_repeats(frame, model, ids, [*roles.labels, *candidates], value)
        choices = replace(choices, repeats="mean")
    facts = {fact: frame[name] for fact, name in roles.facts.items()}
    cells = decoded(frame[[value]], choices, measured or value)
    results = pivot(index, models, cells.values[value], facts, choices)
    return replace(cells, values=results.values, facts=results.facts)


def value_column(
    frame: pd.DataFrame,
    candidates: list[str],
    places: pd.Index,
    models: pd.Series,
    choices: Choices,
    *others: Reading,
) -> str:
    """The one column of results. A row holds one of the ``models`` at one of the ``places``.

    A column that is the same for every model, or the same on every example, holds none.
    """
    if choices.metric is not None:
        return find(choices.metric, frame)

    def varies_within(name: str, labels: pd.Index | pd.Series) -> bool:
        return bool(frame[name].groupby(np.asarray(labels)).nunique().max() > 1)

    found = candidates
    if len(found) > 1:
        found = [n for n in found if varies_within(n, places)]
        # A model may well be always right, so zeros and ones are not taken for a setting.
        found = [n for n in found if varies_within(n, models) or _is_zero_one(frame[n])]
        found = [n for n in candidates if n in found or is_like_a_measure(n)] or candidates
    if choices.truth is None and not choices.of_algorithms:
        outputs = [name for name in (found or frame) if suggests(name, PREDICTIONS)]
        truths = [name for name in frame if suggests(name, TRUTHS) and name not in found]
        is_measured = any(direction_of(name) is not None for name in found)
        if not is_measured and (outputs or (truths and len(found) < 2)):
            truths = truths or [n for n in frame if not varies_within(n, places)]
            _ask_about_predictions(frame, outputs or found, truths, found)
            found = found[:1]
    if not found:
        raise InputError(f"No column holds numbers. Name the values with {option('metric')}.")
    if len(found) > 1:
        ask(
            f"Which column holds the values? It could be any of {quoted(found, 12)}.",
            *((f"compares the models by {name!r}", {"metric": name}) for name in found[:12]),
            *others,
        )
    return next((name for name in found if direction_of(name) is not None), found[0])


def pivot(
    ids: pd.Index, models: pd.Series, values: pd.Series, facts: dict[str, pd.Series], how: Choices
) -> Results:
    """Put each value in its example's row and its model's column, in order of appearance."""
    rows, examples = ids.factorize()
    columns, names = models.factorize()
    examples = examples.set_names(ids.names)
    limits.check_shape(len(examples), len(names))
    cells = values.set_axis(rows * len(names) + columns)
    if not cells.index.is_unique:
        if how.repeats == "refuse":
            row = int(cells.index.duplicated().argmax())
            ask(
                f"Model {models.iloc[row]!r} has more than one result for example "
                f"{str(ids[row])!r}. If they are different examples, name every column that tells "
                f"them apart with {option('id_column')}.",
                ("they are repeated trials", {"repeats": "mean"}),
            )
        cells = averageable(cells.to_frame(), how).iloc[:, 0].groupby(level=0).mean(skipna=False)
        note(f"Averaged repeats: {len(values):,} results became {len(cells):,}.")
    kind = float if is_numeric(cells) else object
    grid = np.full(len(examples) * len(names), np.nan, dtype=kind)
    grid[cells.index] = cells.to_numpy(dtype=kind, na_value=np.nan)
    table = pd.DataFrame(grid.reshape(len(examples), len(names)), examples, list(names), copy=False)
    known = {fact: one_per_example(column.set_axis(ids), fact) for fact, column in facts.items()}
    known = {fact: column.reindex(examples) for fact, column in known.items()}
    return Results(table.infer_objects(), known)


def one_per_example(labels: pd.Series, fact: str) -> pd.Series:
    """Each example's label, from a Series in which its id may come many times."""
    labels = labels.dropna()
    first = labels[~labels.index.duplicated()]
    differs = labels.to_numpy() != first.reindex(labels.index).to_numpy()
    if differs.any():
        example = labels.index[differs.argmax()]
        raise InputError(
            f"Example {str(example)!r} has more than one {fact}: "
            f"{quoted(labels.loc[[example]].unique())}. Check that an id always means one example."
        )
    return first


def one_metric(frame: pd.DataFrame, choices: Choices) -> tuple[pd.DataFrame, Choices, str | None]:
    """Keep the rows of one metric, if a column says which metric each row holds."""
    for name in frame:
        if role_of(name) == "metric" and is_text(frame[name]):
            refuse_unlabelled(frame[name], name)
            labels = as_text(frame[name])
            metrics = list(labels.unique())
            if choices.metric in metrics:
                metrics, choices = [choices.metric], replace(choices, metric=None)
            if len(metrics) > 1:
                ask(
                    f"The rows hold the metrics {quoted(metrics)}. Which is to be compared?",
                    *((f"only {metric!r}", {"metric": metric}) for metric in metrics[:12]),
                )
            note(f"Read the rows of the metric {metrics[0]!r}.")
            return frame[labels == metrics[0]].reset_index(drop=True), choices, metrics[0]
    return frame, choices, None


def averageable(values: pd.DataFrame, choices: Choices) -> pd.DataFrame:
    """The values as numbers. Only losses and scores can be averaged."""
    if choices.truth is not None:
        raise InputError(
            "Repeated predictions cannot be averaged, since the loss of a mean is not the mean "
            "loss. Give the losses themselves, or one prediction an example."
        )
    numbers = as_numbers(values)
    for row, column in np.argwhere((numbers.isna() & values.notna()).to_numpy())[:1]:
        place = f"Row {row + 1}, column {values.columns[column]!r}"
        raise InputError(f"{place} {not_a_number(values.iat[row, column])}")
    return numbers


def refuse_unlabelled(labels: pd.Series, name: str) -> None:
    """A result without its id or its model cannot be placed."""
    if labels.hasnans:
        row = int(labels.isna().to_numpy().argmax())
        raise InputError(f"Row {row + 1}, column {name!r} is missing. Label it, or remove it.")


def note_unused(frame: pd.DataFrame, used: set[str]) -> None:
    """Say which columns played no part."""
    if unused := [name for name in frame if name not in used]:
        note(f"Not used: {counted(len(unused), 'column')}, {quoted(unused, 10)}.")


def warn_of_folds(ids: list[str], choices: Choices) -> None:
    """Folds' scores are correlated, as examples' losses are not."""
    roles = set(map(role_of, ids))
    if "fold" in roles and roles <= {"fold", "run", "dataset"} and choices.groups is None:
        warn(
            "folds",
            "The rows look like cross-validation folds, which are not independent examples, so "
            "this answer is too sure. `ab-pymc algorithms` (ab_pymc.algorithms) allows for that.",
        )


def _is_zero_one(column: pd.Series) -> bool:
    return is_worded(column) or bool(column.dropna().isin([0, 1]).all())


def _lists_models(frame: pd.DataFrame, name: str, choices: Choices) -> bool:
    """A column called "model" may instead be a predictor, beside one called "baseline"."""
    column, roles = frame[name], assign_roles(frame, replace(choices, predictors=()))
    if choices.layout == "long":
        return True
    if name in roles.labels and is_text(column):  # an algorithm's one row may hold all its folds
        return choices.of_algorithms or not column.is_unique
    keys = [key for key in (*roles.ids, *roles.labels) if key != name and not frame[key].is_unique]
    return any(is_crossed(frame, name, others) for others in (keys, *([key] for key in keys)))


def _id_columns(frame: pd.DataFrame, model: str, roles: Roles, values: list[str]) -> list[str]:
    """The fewest columns that name an example, the same for every model."""
    several = frame[model].nunique() > 1
    scopes = [roles.facts[fact] for fact in ("stratum", "part", "group") if fact in roles.facts]
    shared = [
        name
        for name in dict.fromkeys([*roles.labels, *scopes])
        if name != model
        and not is_unnamed(name)
        and frame[name].nunique() > 1
        and not (several and frame.groupby(name, sort=False)[model].nunique().max() == 1)
    ]
    shared.sort(key=lambda name: (role_of(name) != "id", -frame[name].nunique()))
    runs = [name for name in shared if role_of(name) == "run"]
    scopes = [name for name in shared if role_of(name) in ("dataset", "fold") or name in scopes]
    # Whole numbers name the examples, under any header, if every model has each of them once.
    numbers = [
        name
        for name in roles.values
        if name not in values and frame[name].dtype.kind == "i" and len(roles.values) > 1
    ]
    singles = [name for name in shared if name not in runs]
    singles += [name for name in numbers if is_crossed(frame, name, [model])]
    named = [name for name in shared if role_of(name) == "id"]
    options = [[*scopes, name] for name in named[:1]] + [[*scopes, *named]] * bool(named)
    if not named:
        has_folds = "fold" in map(role_of, scopes)
        options = [[*scopes, name] for name in singles] + [scopes + runs] * has_folds
    for ids in ([name] for name in named[:1] or singles), map(dict.fromkeys, options):
        for each in map(list, ids):
            if not frame.duplicated([model, *each]).any():
                return each
    if not singles:
        raise InputError(
            "No column names the examples alike for every model, and results are never paired by "
            f"position. Add a column of ids, or name it with {option('id_column')}."
        )
    return list(dict.fromkeys([*scopes, singles[0]]))


def _ask_about_repeats(
    frame: pd.DataFrame, model: str, ids: list[str], others: list[str], value: str
) -> None:
    row = int(frame.duplicated([model, *ids]).argmax())
    parting = [
        name
        for name in others
        if name not in (model, value, *ids)
        and not is_unnamed(name)
        and frame[name].nunique() <= len(frame) / 2
        and not frame.duplicated([model, *ids, name]).any()
    ]
    ask(
        f"Model {as_text(frame[model]).iloc[row]!r} has more than one result for example "
        f"{str(as_ids(frame[ids])[row])!r} (row {row + 1}).",
        ("they are repeated trials", {"repeats": "mean"}),
        *(("they are different examples", {"id_column": [*ids, name]}) for name in parting[:3]),
    )


def _ask_about_predictions(
    frame: pd.DataFrame, outputs: list[str], truths: list[str], numbers: list[str]
) -> None:
    readings: list[Reading] = []
    for truth in truths[:3]:
        for output in [name for name in outputs or frame if name != truth][:2]:
            cells = as_numbers(frame[[truth, output]])
            loss = likely_loss(cells[truth], cells[[output]])
            meaning = f"{output!r} predicts {truth!r}"
            readings.append((meaning, {"truth": truth, "metric": output, "loss": loss}))
    ask(
        f"Does {quoted(outputs or list(frame))} hold predictions? They need a column of the true "
        f"values, named with {option('truth')}, to be scored against.",
        *readings,
        *((f"{name!r} holds losses or scores", {"metric": name}) for name in numbers[:3]),
    )
