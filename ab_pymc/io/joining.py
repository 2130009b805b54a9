"""The results of several files as one table, joined by example id and never by position."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io.source import naming, plain_name
from ab_pymc.messages import ask, note, option
from ab_pymc.tables import limits, long, recurring, runs
from ab_pymc.tables.choices import FACT_OPTIONS, Choices, among, as_names
from ab_pymc.tables.columns import Roles, assign_roles, decoded
from ab_pymc.tables.labels import as_text
from ab_pymc.tables.layouts import id_columns, interpret
from ab_pymc.tables.names import (
    MEASURES,
    PREDICTIONS,
    direction_of,
    is_like_a_measure,
    is_unnamed,
    suggests,
)
from ab_pymc.tables.results import Results, as_ids, one_per_example
from ab_pymc.tables.totals import without_totals
from ab_pymc.wording import quoted


def from_files(frames: Mapping[str, pd.DataFrame], choices: Choices) -> Results:
    """The results in files, by path. Each names its own models, or is one model."""
    if len(frames) == 1:
        return interpret(next(iter(frames.values())), choices)
    files_with = Counter(name.casefold() for frame in frames.values() for name in frame)
    if _are_runs_of_one_table(frames, choices):
        note("The files were stacked, as the runs of one table.")
        return interpret(pd.concat(frames.values(), ignore_index=True), choices)
    parts, models = {}, {}
    for (path, frame), name in zip(frames.items(), short_names(list(frames)), strict=True):
        # The truth and the other facts need not be in every file.
        absent: dict[str, Any] = {
            fact: None
            for fact in (*FACT_OPTIONS, "strata")
            for column in as_names(getattr(choices, fact))
            if files_with[column.casefold()] and not among([column], frame)
        }
        own = replace(choices, predictors=(), **absent)
        with naming(path):
            rows = without_totals(frame, own)
            roles = assign_roles(rows, own)
            if "truth" in absent:  # so any text may be a prediction
                roles = replace(
                    roles, values=[n for n in frame if n not in id_columns(rows, roles)]
                )
            if _is_one_model(rows, roles, replace(own, metric=choices.metric), files_with):
                models[name] = _by_id(rows, roles, own)
            else:
                named = among(choices.predictors, frame)
                parts[name] = interpret(frame, replace(own, predictors=tuple(named)))
                _refuse_unjoinable(parts[name].values.index, own)
    if models:
        parts[""] = _as_models(models, choices)
    note("The files were joined by example id.")
    return _joined(parts)


def short_names(paths: Sequence[str]) -> list[str]:
    """The least of each path that tells it from the others: its stem, its folder, or more."""
    files = [Path(path).parent / plain_name(path) for path in paths]
    for names in (
        [file.stem for file in files],
        [file.absolute().parent.name for file in files],
        [f"{file.absolute().parent.name}/{file.stem}" for file in files],
    ):
        if len(set(names)) == len(names):
            return names
    return list(paths)


def _are_runs_of_one_table(frames: Mapping[str, pd.DataFrame], choices: Choices) -> bool:
    """Whether files with a column of runs have the same columns, and name their own models."""
    first, *others = frames.values()
    if not among([choices.runs or ""], first) or any(set(x) != set(first) for x in others):
        return False
    if long.model_column(first, choices) is not None:
        return True
    roles = assign_roles(first, choices)
    labels = [set(as_text(frame[roles.facts["run"]])) for frame in frames.values()]
    is_one_each = len(set.union(*labels)) == sum(map(len, labels))
    is_measured = choices.metric is not None or any(map(is_like_a_measure, roles.values))
    is_wide = choices.layout == "wide" or (is_one_each and not is_measured)
    return is_wide and len(roles.values) > 1 and bool(id_columns(first, roles))


def _is_one_model(
    frame: pd.DataFrame, roles: Roles, choices: Choices, files_with: Counter[str]
) -> bool:
    """Whether the file's columns of values are named for what they hold, and not for models."""
    if choices.layout == "transposed" or long.model_column(frame, choices) is not None:
        return False
    if choices.metric is not None or not roles.values:
        return True
    if len(roles.values) == 1 and suggests(roles.values[0], {*MEASURES, *PREDICTIONS}):
        return (
            direction_of(roles.values[0]) is not None or files_with[roles.values[0].casefold()] > 1
        )
    is_shared = any(files_with[name.casefold()] > 1 for name in roles.values)
    return is_shared and not (choices.layout == "wide" and len(roles.values) > 1)


def _by_id(frame: pd.DataFrame, roles: Roles, choices: Choices) -> tuple[pd.DataFrame, Roles]:
    ids = id_columns(frame, roles)
    index = as_ids(frame[ids]) if ids else pd.RangeIndex(len(frame))
    _refuse_unjoinable(index, choices)
    note(f"Examples are named by {quoted(ids)}.")
    long.ask_about_folds(ids, choices)
    roles = recurring.with_question(frame, ids, roles)
    return frame.drop(columns=[n for n in ids if n not in roles.facts.values()]).set_axis(
        index
    ), roles


def _as_models(files: Mapping[str, tuple[pd.DataFrame, Roles]], choices: Choices) -> Results:
    """Files of one model each are one long table, in which the file names the model."""
    spelling: dict[str, str] = {}
    frames = {
        name: frame.rename(columns=lambda column: spelling.setdefault(column.casefold(), column))
        for name, (frame, _) in files.items()
    }
    ids = _in_one_type([frame.index for frame in frames.values()])
    rows = pd.concat(frames, ignore_index=True)
    models = pd.Series([name for name, frame in frames.items() for _ in range(len(frame))])
    index = ids[0].append(ids[1:]).rename(ids[0].name)
    roles = [own for _, own in files.values()]
    names = dict.fromkeys(spelling.get(n.casefold(), "") for own in roles for n in own.values)
    if len(names.keys() - {""}) > 1 and all(len(own.values) == 1 for own in roles):
        raise InputError(f"The files hold different metrics, {quoted(names)}. Give one for all.")
    facts = {
        fact: rows[spelling[name.casefold()]] for own in roles for fact, name in own.facts.items()
    }
    candidates = [n for n in names if n and n not in (each.name for each in facts.values())]
    wide = ("each column is a predictor, and the files hold different examples", {"layout": "wide"})
    is_stacked = index.is_unique
    value = long.value_column(rows, candidates, index, models, choices, *[wide] * is_stacked)
    if value in (each.name for each in facts.values()):
        raise InputError(f"Column {value!r} holds the values, so give it no other role.")
    note(f"Each file's {value!r} is one model, named after the file.")
    cells = decoded(rows[[value]], choices, value)
    if "run" not in facts and pd.MultiIndex.from_arrays([models, index]).has_duplicates:
        keys = {"(model)": models, "(id)": index}
        others = [name for name in rows if name != value]
        if run := runs.run_column(rows.assign(**keys), list(keys), others, "(model)"):
            if choices.repeats == "refuse":
                ask("A file has several results for one example.", *runs.readings(run))
            runs.refuse_mean_prediction(choices)
            facts["run"] = rows[run]
    long.note_unused(rows, {value, *(str(each.name) for each in facts.values())})
    results = long.pivot(index, models, cells.values[value], facts, choices)
    # A file may only lend its truth or its groups.
    lending = [
        n
        for n, frame in frames.items()
        if files[n][1].facts and frame.shape[1] == len(files[n][1].facts)
    ]
    values = results.values.drop(columns=lending)
    _refuse_strangers(values)
    return replace(cells, values=values, facts=results.facts)


def _joined(parts: Mapping[str, Results]) -> Results:
    """A column for each model of each file. A model's files of different examples are stacked."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    indexes = _in_one_type([part.values.index for part in parts.values()])
    keys = indexes
    if has_runs := any("run" in part.facts for part in parts.values()):
        keys = [
            pd.MultiIndex.from_arrays([index, part.facts.get("run", [0] * len(index))])
            for part, index in zip(parts.values(), indexes, strict=True)
        ]
    rows = keys[0].append(keys[1:]).unique()
    ids = rows.get_level_values(0).rename(indexes[0].name)
    stacks: dict[str, dict[str, pd.Series]] = {}
    known: dict[str, list[pd.Series]] = {}
    for (file, part), index, key in zip(parts.items(), indexes, keys, strict=True):
        if not key.is_unique:
            raise InputError(
                f"{file}: The id {str(index[key.duplicated()][0])!r} is on more than one row. If "
                f"these are repeated trials, give {option('repeats', 'mean')}; if not, name every "
                f"column that tells the examples apart with {option('id_column')}."
            )
        for name, column in part.values.set_axis(key).items():
            stacks.setdefault(str(name), {})[file] = column
        for fact, labels in part.facts.items():
            if fact != "run":
                known.setdefault(fact, []).append(labels.set_axis(index))
    columns: dict[str, pd.Series] = {}
    for name, own in stacks.items():
        stacked = pd.concat(own.values())
        # Two runs of one model on the same examples are two predictors.
        columns |= (
            {name: stacked}
            if stacked.index.is_unique
            else {f"{name} ({k})": x for k, x in own.items()}
        )
    limits.check_shape(len(ids), len(columns))
    values = pd.DataFrame({name: column.reindex(rows) for name, column in columns.items()}, rows)
    values = values.set_axis(ids)
    _refuse_strangers(values)
    facts = {k: one_per_example(pd.concat(x), k).reindex(ids) for k, x in known.items()}
    if has_runs:
        facts["run"] = pd.Series(rows.get_level_values(1), ids)
    metrics = list(dict.fromkeys(part.metric for part in parts.values()))
    if len({str(metric).casefold() for metric in metrics if metric}) > 1:
        named = quoted(filter(None, metrics))
        raise InputError(f"The files hold different metrics, {named}. Give one for all.")
    stated = {part.higher_is_better for part in parts.values()}
    questions = tuple(question for part in parts.values() for question in part.questions)
    metric = metrics[0] if all(metrics) else None
    return Results(values, facts, metric, stated.pop() if len(stated) == 1 else None, questions)


def _in_one_type(indexes: list[pd.Index]) -> list[pd.Index]:
    if len({index.dtype for index in indexes}) == 1:
        return indexes
    return [pd.Index(as_text(index.to_series()), name=index.name) for index in indexes]


def _refuse_unjoinable(ids: pd.Index, choices: Choices) -> None:
    if ids.name is None:
        raise InputError(
            "No column names the examples, and files are never joined by position. Add a column "
            f"of ids, or name it with {option('id_column')}."
        )
    if ids.hasnans:
        raise InputError(f"Row {ids.isna().argmax() + 1} has no id. Give it one.")
    numbering = (pd.RangeIndex(start, start + len(ids)) for start in (0, 1))
    if is_unnamed(str(ids.name)) and any(map(ids.equals, numbering)) and not choices.id_column:
        ask(
            "Only the row numbers that pandas and R save name the examples, and files are never "
            "joined by position. Add a column of ids.",
            ("the rows are in the same order in every file", {"id_column": str(ids.name)}),
        )


def _refuse_strangers(values: pd.DataFrame) -> None:
    """Refuse two models that have no example in common, which no option could mend."""
    known = values.notna().loc[:, values.notna().any()].groupby(level=0, sort=False).any()
    for name in known.columns[1:]:
        if not (known[name] & known.iloc[:, 0]).any():
            first, other = (quoted(known.index[x][:2]) for x in (known.iloc[:, 0], known[name]))
            raise InputError(
                f"{known.columns[0]!r} and {name!r} have no example in common: their ids are "
                f"{first} against {other}. Give results on the same examples, under the same ids."
            )
