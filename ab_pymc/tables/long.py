"""Tables with a row a result: example, model and value."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.messages import Reading, ask, note, option, warn
from ab_pymc.tables import limits, recurring, runs
from ab_pymc.tables.choices import Choices, among, find, strata_among
from ab_pymc.tables.columns import (
    SAMPLE,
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
from ab_pymc.tables.results import Results, as_ids, as_numbers, one_per_example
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
    ask_about_folds(ids, choices, frame)
    facts = {k: frame[n] for k, n in recurring.with_question(frame, ids, roles).facts.items()}
    keys = [model, *ids, *run_key(roles)]
    if frame.duplicated(keys).any():
        others = [name for name in (*roles.labels, *candidates) if name != value]
        run = None if "run" in facts else runs.run_column(frame, keys, others, model)
        if choices.repeats == "refuse":
            _ask_about_repeats(frame, keys, ids, others, run)
            choices = replace(choices, repeats="mean")
        if run is not None:
            runs.refuse_mean_prediction(choices)
            facts["run"] = frame[run]
    note_unused(frame, {model, value, *ids, *(str(column.name) for column in facts.values())})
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
    """Put each value in its example's row and its model's column, in order of appearance.

    With the fact "run", or with repeats, an example has a row for each.
    """
    rows, examples = ids.factorize()
    columns, names = models.factorize()
    examples, places = examples.set_names(ids.names), rows * len(names) + columns
    facts = dict(facts)
    run = runs.numbered(facts.pop("run"), models).to_numpy() if "run" in facts else 0 * rows
    is_repeated = pd.Index(places * (run.max() + 1) + run).duplicated()
    if is_repeated.any():
        row = int(is_repeated.argmax())
        if how.repeats == "refuse":
            ask(
                f"Model {models.iloc[row]!r} has more than one result for example "
                f"{str(ids[row])!r}. If they are different examples, name every column that tells "
                f"them apart with {option('id_column')}. If they are training runs, name their "
                f"column with {option('runs')}.",
                *runs.readings(None),
            )
        values = runs.averageable(values.to_frame(), how).iloc[:, 0]
        if how.runs is None:
            run = values.groupby(places).cumcount().to_numpy()
        else:
            note("Averaged the repeats within each run.")
            values = values.groupby([places, run]).transform("mean", skipna=False)
    known = {fact: one_per_example(column.set_axis(ids), fact) for fact, column in facts.items()}
    known = {fact: column.reindex(examples) for fact, column in known.items()}
    if run.any() or how.runs is not None:
        if how.runs is None:  # a repeat that is empty, and not just absent, leaves no mean
            values = values.mask(values.isna().groupby(places).transform("any"))
        rows, pairs = pd.factorize(rows * (run.max() + 1) + run)
        at, run = np.divmod(pairs, run.max() + 1)
        examples, known = examples[at], {fact: column.iloc[at] for fact, column in known.items()}
        known["run"] = pd.Series(run, examples)
    limits.check_shape(len(examples), len(names))
    kind = float if is_numeric(values) else object
    grid = np.full((len(examples), len(names)), np.nan, dtype=kind)
    grid[rows, columns] = values.to_numpy(dtype=kind, na_value=np.nan)
    return Results(pd.DataFrame(grid, examples, list(names), copy=False).infer_objects(), known)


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


def run_key(roles: Roles) -> list[str]:
    """The column of training runs, if one was named."""
    return [roles.facts["run"]] if "run" in roles.facts else []


def refuse_unlabelled(labels: pd.Series, name: str) -> None:
    """A result without its id or its model cannot be placed."""
    if labels.hasnans:
        row = int(labels.isna().to_numpy().argmax())
        raise InputError(f"Row {row + 1}, column {name!r} is missing. Label it, or remove it.")


def note_unused(frame: pd.DataFrame, used: set[str]) -> None:
    """Say which columns played no part."""
    if unused := [name for name in frame if name not in used]:
        note(f"Not used: {counted(len(unused), 'column')}, {quoted(unused, 10)}.")


def ask_about_folds(ids: list[str], choices: Choices, frame: pd.DataFrame | None = None) -> None:
    """Folds' scores are correlated, as examples' losses are not. Their header or labels say so."""

    def role(name: str) -> str | None:
        labels = () if frame is None else frame[name].head(SAMPLE)
        starts = {role_of(re.split(r"\d", str(label))[0]) for label in labels}
        # One label for each number: "fold3" is a fold, and "fold3_img17" an example within one.
        numbers = {tuple(re.findall(r"(?i)(?:fold|split|rep)\W?\d+", str(x))) for x in labels}
        return "fold" if starts == {"fold"} and len(numbers) == len(set(labels)) else role_of(name)

    roles = set(map(role, ids))
    if "fold" not in roles or roles - {"fold", "run", "dataset"} or choices.groups is not None:
        return
    text = (
        "The rows look like cross-validation folds. Those are not independent examples, so an "
        "answer that takes them for examples is too sure."
    )
    if choices.id_column:
        warn("folds", text)
    else:
        ask(
            f"{text} Compare folds with `ab-pymc algorithms` (ab_pymc.algorithms).",
            ("they are examples all the same", {"id_column": ids}),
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
    keys += run_key(roles)
    return any(is_crossed(frame, name, others) for others in (keys, *([key] for key in keys)))


def _id_columns(frame: pd.DataFrame, model: str, roles: Roles, values: list[str]) -> list[str]:
    """The fewest columns that name an example, the same for every model."""
    several, keys = frame[model].nunique() > 1, [model, *run_key(roles)]
    scopes = strata_among(roles.facts)
    scopes += [roles.facts[fact] for fact in ("part", "group") if fact in roles.facts]
    shared = [
        name
        for name in dict.fromkeys([*roles.labels, *scopes])
        if name != model
        and not is_unnamed(name)
        and frame[name].nunique() > 1
        and not (several and frame.groupby(name, sort=False)[model].nunique().max() == 1)
    ]
    shared.sort(key=lambda name: (role_of(name) != "id", -frame[name].nunique()))
    seeds = [name for name in shared if role_of(name) == "run"]
    scopes = [name for name in shared if role_of(name) in ("dataset", "fold") or name in scopes]
    # Whole numbers name the examples, under any header, if every model has each of them once.
    numbers = [
        name
        for name in roles.values
        if name not in values and frame[name].dtype.kind == "i" and len(roles.values) > 1
    ]
    singles = [name for name in shared if name not in seeds]
    singles += [name for name in numbers if is_crossed(frame, name, keys)]
    named = [name for name in shared if role_of(name) == "id"]
    options = [[*scopes, name] for name in named[:1]] + [[*scopes, *named]] * bool(named)
    if not named:
        has_folds = "fold" in map(role_of, scopes)
        options = [[*scopes, name] for name in singles] + [scopes + seeds] * has_folds
    for ids in ([name] for name in named[:1] or singles), map(dict.fromkeys, options):
        for each in map(list, ids):
            if not frame.duplicated([*keys, *each]).any():
                return each
    if not singles:
        raise InputError(
            "No column names the examples alike for every model, and results are never paired by "
            f"position. Add a column of ids, or name it with {option('id_column')}."
        )
    return list(dict.fromkeys([*scopes, singles[0]]))


def _ask_about_repeats(
    frame: pd.DataFrame, keys: list[str], ids: list[str], others: list[str], run: str | None
) -> None:
    row = int(frame.duplicated(keys).argmax())
    parting = [
        name
        for name in others
        if name not in keys
        and not is_unnamed(name)
        and frame[name].nunique() <= len(frame) / 2
        and not frame.duplicated([*keys, name]).any()
    ]
    hint = f" If they are training runs, label those in a column, for {option('runs')}."
    ask(
        f"Model {as_text(frame[keys[0]]).iloc[row]!r} has more than one result for example "
        f"{str(as_ids(frame[ids])[row])!r} (row {row + 1})."
        + hint
        * (run is None and len(keys) == len(ids) + 1),
        *runs.readings(run),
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
