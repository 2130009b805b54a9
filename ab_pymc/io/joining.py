"""The results of several files as one table, joined by example id and never by position."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io.source import plain_name, shown
from ab_pymc.messages import option, warn
from ab_pymc.tables import limits, vocabulary
from ab_pymc.tables.long import one_per_example
from ab_pymc.tables.results import Results, as_text
from ab_pymc.wording import quoted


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


def join(parts: Sequence[Results], paths: Sequence[str], *, ids_given: bool) -> Results:
    """A column for each model of each file. A model's files of different examples are stacked."""
    if len(parts) == 1:
        return parts[0]
    for part, path in zip(parts, paths, strict=True):
        _refuse_unjoinable(part, path, ids_given)
    if len({part.values.index.dtype for part in parts}) > 1:
        parts = [_with_text_ids(part) for part in parts]
    ids = parts[0].values.index.append([part.values.index for part in parts[1:]]).unique()
    ids = ids.rename(parts[0].values.index.name)
    _refuse_strangers(parts, paths)
    pieces = _pieces(parts, short_names(paths))
    limits.check_shape(len(ids), len(pieces))
    columns = {name: pd.concat(found).reindex(ids) for name, found in pieces.items()}
    facts = {
        fact: one_per_example(
            pd.concat([part.facts[fact] for part in parts if fact in part.facts]), fact
        ).reindex(ids)
        for fact in dict.fromkeys(fact for part in parts for fact in part.facts)
    }
    notes = dict.fromkeys(note for part in parts for note in part.notes)
    directions = {part.higher_is_better for part in parts}
    return Results(
        pd.DataFrame(columns, index=ids),
        facts,
        ("The files were joined by example id.", *notes),
        _metric(parts),
        directions.pop() if len(directions) == 1 else None,
        tuple(stake for part in parts for stake in part.stakes),
    )


def _refuse_unjoinable(part: Results, path: str, trusted: bool) -> None:
    ids = part.values.index
    # The unnamed index that pandas and R save is only the rows' positions.
    numbering = (pd.RangeIndex(start, start + len(ids)) for start in (0, 1))
    positions = vocabulary.is_unnamed(str(ids.name)) and any(map(ids.equals, numbering))
    if not part.has_ids or (positions and not trusted):
        raise InputError(
            f"{shown(path)}: No column names the examples, and files are never joined by position. "
            f"Add a column of ids, or name it with {option('id_column')}."
        )
    if ids.hasnans:
        raise InputError(f"{shown(path)}: Row {ids.isna().argmax() + 1} has no id. Give it one.")
    if not ids.is_unique:
        raise InputError(
            f"{shown(path)}: The id {str(ids[ids.duplicated()][0])!r} is on more than one row. If "
            f"these are repeated trials, give {option('repeats', 'mean')}; if not, name every "
            f"column that tells the examples apart with {option('id_column')}."
        )


def _refuse_strangers(parts: Sequence[Results], paths: Sequence[str]) -> None:
    """Refuse two models that have no example in common, which no option could mend."""
    models = Counter(name for part in parts for name in part.values)
    if max(models.values(), default=0) > 1:
        return
    first = parts[0].values.index
    for part, path in zip(parts[1:], paths[1:], strict=True):
        if not part.values.index.isin(first).any():
            raise InputError(
                f"{shown(paths[0])} and {shown(path)} have no example in common: their ids are "
                f"{quoted(first[:2])} against {quoted(part.values.index[:2])}. Give results on "
                "the same examples, under the same ids."
            )


def _with_text_ids(part: Results) -> Results:
    ids = pd.Index(as_text(part.values.index.to_series()), name=part.values.index.name)
    facts = {fact: labels.set_axis(ids) for fact, labels in part.facts.items()}
    return replace(part, values=part.values.set_axis(ids), facts=facts)


def _pieces(parts: Sequence[Results], files: list[str]) -> dict[str, list[pd.Series]]:
    """Each model's columns. Two runs of one model on the same examples are two predictors."""
    by_model: dict[str, dict[str, pd.Series]] = {}
    for part, file in zip(parts, files, strict=True):
        for name, column in part.values.items():
            by_model.setdefault(str(name), {})[file] = column
    pieces: dict[str, list[pd.Series]] = {}
    for name, runs in by_model.items():
        columns = list(runs.values())
        if pd.concat(columns).index.is_unique:
            pieces[name] = columns
        else:
            pieces |= {f"{name} ({file})": [column] for file, column in runs.items()}
    return pieces


def _metric(parts: Sequence[Results]) -> str | None:
    metrics = list(dict.fromkeys(part.metric for part in parts if part.metric is not None))
    scores = list(filter(vocabulary.is_score, metrics))
    if scores and any(vocabulary.is_loss(name) for name in metrics if name not in scores):
        raise InputError(
            f"The files hold different metrics, {quoted(metrics)}, of which some are losses and "
            "some scores. Give the same metric for every model."
        )
    if len({vocabulary.measures_in(name) for name in metrics}) > 1:
        warn(
            "data",
            f"The files' values are called {quoted(metrics)}, but are compared as one measure.",
        )
    return next(iter(scores or metrics), None)
