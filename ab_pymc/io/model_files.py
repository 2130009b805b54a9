"""Tables from several files, where each file may hold one model and be named after it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io.source import naming
from ab_pymc.tables import vocabulary
from ab_pymc.tables.choices import Choices
from ab_pymc.tables.columns import Roles, assign_roles
from ab_pymc.tables.interpretation import interpret
from ab_pymc.tables.long import model_column, question_rivals, value_column
from ab_pymc.tables.results import Results
from ab_pymc.tables.summaries import without_summary_rows


def interpret_files(
    frames: Sequence[pd.DataFrame], paths: Sequence[str], names: Sequence[str], choices: Choices
) -> list[Results]:
    """Each file's results. ``names`` are what to call a model that only its file names."""
    if len(frames) == 1:
        with naming(paths[0]):
            return [interpret(frames[0], choices)]
    files_with = Counter(column.casefold() for frame in frames for column in frame)
    parts, models = [], {}
    for frame, path, name in zip(frames, paths, names, strict=True):
        own = _for_file(frame, choices, files_with)
        with naming(path):
            rows, notes = without_summary_rows(frame, own)
            roles = assign_roles(rows, own)
            value = _sole_value(rows, roles, replace(own, truth=choices.truth), files_with)
            if value is None:
                parts.append(interpret(frame, own))
            else:
                parts.append(_one_model(rows, value, name, own).noting(*notes))
                models[name], chosen = rows, (value, roles)
    if len(models) > 1:
        rows = pd.concat(models)
        question_rivals(rows, rows.index.get_level_values(0).to_series(), *chosen, choices)
    return parts


def _for_file(frame: pd.DataFrame, choices: Choices, files_with: Counter[str]) -> Choices:
    """The truth, the groups and the predictions need not be in every file."""

    def here(name: str | None) -> str | None:
        elsewhere = name is not None and files_with[name.casefold()] > 0
        absent = elsewhere and str(name).casefold() not in map(str.casefold, frame)
        return None if absent else name

    metric = choices.metric if choices.truth is None else here(choices.metric)
    return replace(
        choices,
        truth=here(choices.truth),
        groups=here(choices.groups),
        strata=here(choices.strata),
        by=here(choices.by),
        metric=metric,
        predictors=(),
    )


def _sole_value(
    frame: pd.DataFrame, roles: Roles, choices: Choices, files_with: Counter[str]
) -> str | None:
    """The column of values in one model's file, or None if the file names its own models."""
    if choices.layout == "transposed" or model_column(frame, replace(choices, truth=None)):
        return None
    outputs = list(filter(vocabulary.is_prediction, frame))
    if choices.truth is not None and choices.metric is None and len(outputs) == 1:
        return outputs[0]
    found = [*roles.values, *roles.worded] or list(filter(vocabulary.is_detail, roles.aside))
    shared = any(files_with[column.casefold()] > 1 for column in found)
    sole = shared or (len(found) == 1 and vocabulary.is_measure(found[0]))
    if choices.metric is not None or (sole and not (choices.layout == "wide" and len(found) > 1)):
        return value_column(frame, roles, choices)
    return None


def _one_model(frame: pd.DataFrame, value: str, name: str, choices: Choices) -> Results:
    part = interpret(frame, replace(choices, metric=None, predictors=(value,)))
    if value not in part.values:
        raise InputError(f"Column {value!r} holds the values, so give it no other role.")
    note = f"Each file's {value!r} is one model, named after the file."
    metric = value if vocabulary.is_measure(value) else part.metric or value
    return replace(part, values=part.values.set_axis([name], axis=1), metric=metric).noting(note)
