"""Tables from several files, where each file may hold one model and be named after it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io.source import naming
from ab_pymc.tables import vocabulary
from ab_pymc.tables.choices import Choices, find, quoted
from ab_pymc.tables.columns import assign_roles
from ab_pymc.tables.interpretation import interpret
from ab_pymc.tables.long import model_column, value_column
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
    parts = []
    for frame, path, name in zip(frames, paths, names, strict=True):
        own = _for_file(frame, choices, files_with)
        with naming(path):
            value = _sole_value(frame, own, files_with, predictions=choices.truth is not None)
            parts.append(
                interpret(frame, own) if value is None else _one_model(frame, value, name, own)
            )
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
        metric=metric,
        predictors=(),
    )


def _sole_value(
    frame: pd.DataFrame, choices: Choices, files_with: Counter[str], *, predictions: bool
) -> str | None:
    """The column of values in one model's file, or None if the file names its own models."""
    if choices.layout == "transposed" or model_column(frame, choices) is not None:
        return None
    if choices.metric is not None:
        return find(choices.metric, frame.columns)
    outputs = list(filter(vocabulary.is_prediction, frame))
    if predictions and len(outputs) == 1:
        return outputs[0]
    found = assign_roles(without_summary_rows(frame, unlabelled=False)[0], choices).values
    shared = any(files_with[column.casefold()] > 1 for column in found)
    if choices.layout == "wide" and len(found) > 1:
        return None
    if shared or (len(found) == 1 and vocabulary.is_measure(found[0])):
        return value_column(found, predictions=predictions)
    return None


def _one_model(frame: pd.DataFrame, value: str, name: str, choices: Choices) -> Results:
    part = interpret(frame, replace(choices, metric=None, predictors=(value,)))
    if value not in part.values:
        raise InputError(f"Column {value!r} holds the values, so give it no other role.")
    values = part.values[[value]].set_axis([name], axis=1)
    others = [column for column in part.values if column != value]
    notes = [f"Each file's {value!r} is one model, named after the file."]
    notes += [f"Ignored {quoted(others)}."] * bool(others)
    return replace(part, values=values, metric=value).noting(*notes)
