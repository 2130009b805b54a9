"""What the logs of evaluation tools have in common, and their results by example and model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.tables.choices import Choices, find, option, quoted
from ab_pymc.tables.long import pivot
from ab_pymc.tables.results import Results, as_text


@dataclass(frozen=True, slots=True)
class Sample:
    """One answer to one example. A score is a number, NaN if absent, or text that says why not."""

    id: str
    scores: dict[str, float | str]
    content: str | None = None
    group: Any = None
    filter: str = "none"


@dataclass(frozen=True)
class Log:
    """One model's run on one task. ``directions`` says, by metric, whether higher is better."""

    tool: str
    model: str
    task: str | None
    samples: list[Sample]
    directions: dict[str, bool | None]
    has_epochs: bool = False
    notes: tuple[str, ...] = ()
    metric_notes: dict[str, str] = field(default_factory=dict)


def log_results(logs: Sequence[Log], choices: Choices, log_filter: str | None) -> list[Results]:
    """Each log's results, on one metric and one filter that are the same for all."""
    if choices.truth is not None:
        raise InputError(f"A log holds scores, not predictions. Leave out {option('truth')}.")
    filters = [list(dict.fromkeys(sample.filter for sample in log.samples)) for log in logs]
    chosen_filter, filter_notes = _choose(filters, log_filter, "filter", "log_filter")
    kept = [
        replace(log, samples=[s for s in log.samples if chosen_filter in (s.filter, None)])
        for log in logs
    ]
    metric, metric_notes = _choose(list(map(_metrics, kept)), choices.metric, "metric", "metric")
    assert metric is not None
    directions = {log.directions.get(metric) for log in logs} - {None}
    higher = directions.pop() if len(directions) == 1 else None
    sense = {True: "; higher is better", False: "; lower is better", None: ""}[higher]
    tasks = list(dict.fromkeys(log.task for log in logs if log.task is not None))
    about = f" on {quoted(tasks)}" if tasks else ""
    notes = (f"The values are {logs[0].tool}'s {metric!r}{about}{sense}.", *metric_notes)
    return [
        replace(
            results := _results(log, metric, choices, several_tasks=len(tasks) > 1),
            notes=(*notes, *filter_notes, *log.notes, *results.notes),
            # With no known direction, the word makes Table.direction ask for one.
            metric=metric if higher is not None else f"{metric} score",
            higher_is_better=higher,
        )
        for log in kept
    ]


def _metrics(log: Log) -> list[str]:
    """The log's metrics, those with a number for each example first."""
    usable: dict[str, bool] = {}
    for sample in log.samples:
        for name, score in sample.scores.items():
            usable[name] = usable.get(name, True) and not isinstance(score, str)
    if not usable:
        raise InputError(f"The log of {log.model!r} has no scores. Score the run, and try again.")
    return sorted(usable, key=lambda name: not usable[name])


def _choose(
    offers: list[list[str]], asked: str | None, what: str, argument: str
) -> tuple[str | None, list[str]]:
    shared = [name for name in offers[0] if all(name in offer for offer in offers)]
    if not shared:
        if what == "filter" and asked is None and all(len(offer) == 1 for offer in offers):
            return None, []  # each task has its own single filter
        found = dict.fromkeys(name for offer in offers for name in offer)
        raise InputError(
            f"No {what} is in every log; they have {quoted(found)}. Give logs that share one."
        )
    chosen = shared[0] if asked is None else find(asked, shared, what)
    others = [name for name in shared if name != chosen]
    note = f"Read the {what} {chosen!r}; {option(argument)} can choose {quoted(others)}."
    return chosen, [note] * bool(others)


def _results(log: Log, metric: str, choices: Choices, *, several_tasks: bool) -> Results:
    scores = [sample.scores.get(metric, np.nan) for sample in log.samples]
    for sample, score in zip(log.samples, scores, strict=True):
        if isinstance(score, str):
            raise InputError(
                f"For {log.model!r}, {metric!r} of example {sample.id!r} {score}. Choose another "
                f"with {option('metric')}."
            )
    prefix = f"{log.task} / " if several_tasks else ""
    rows = pd.DataFrame(
        {
            "value": np.array(scores, dtype=float),
            "content": pd.Series([sample.content for sample in log.samples], dtype="str"),
            "group": as_text(pd.Series([sample.group for sample in log.samples], dtype=object)),
        }
    ).set_axis(pd.Index([prefix + sample.id for sample in log.samples], name="id"))
    if choices.groups == "task" and rows["group"].isna().all():
        rows["group"] = log.task
    elif choices.groups is not None and rows["group"].isna().all():
        raise InputError(
            f"No example of {log.model!r} has a field {choices.groups!r} to group by. Name a field "
            "of the examples, or 'task'."
        )
    notes = [log.metric_notes[metric]] if metric in log.metric_notes else []
    if log.has_epochs and not rows.index.is_unique:
        notes.append("An example's epochs were averaged, since they are not new examples.")
        by_example = rows.groupby(level=0, sort=False)
        unscored = int((rows["value"].isna() & (by_example["value"].transform("count") > 0)).sum())
        if unscored:
            notes.append(f"Epochs of {log.model!r} left out for lack of a score: {unscored:,}.")
        rows = by_example.agg({"value": "mean", "content": "first", "group": "first"})
    wanted = ["content"] * (not choices.id_column) + ["group"] * (choices.groups is not None)
    models = pd.Series([log.model] * len(rows))
    facts = {fact: rows[fact] for fact in wanted}
    return pivot(rows.index, models, rows["value"], facts, choices).noting(*notes)


def field_of(fields: Any, name: str | None) -> Any:
    """A label among an example's own fields, or None."""
    value = fields.get(name) if isinstance(fields, dict) else None
    return str(value) if isinstance(value, list | dict) else value
