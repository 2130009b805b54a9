"""Logs as results by example and predictor, under one filter and on one metric."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io.logs.log import Companion, Log, mismatch
from ab_pymc.io.logs.runs import grouped, runs_of
from ab_pymc.io.source import shown
from ab_pymc.messages import Reading, ask, note, on_command_line, option
from ab_pymc.tables.choices import Choices, find
from ab_pymc.tables.long import pivot
from ab_pymc.tables.names import direction_of
from ab_pymc.tables.results import Results
from ab_pymc.wording import counted, listed, quoted

type ByPredictor = pd.Series | dict[str, float]


def log_results(
    logs: list[Log],
    companions: Sequence[Companion],
    choices: Choices,
    log_filter: str | None,
    task: Sequence[str] | None,
) -> Results:
    """The results. They have the fact "task" if the weights of several tasks are still open."""
    if choices.truth is not None:
        raise InputError(f"A log holds scores, not predictions. Leave out {option('truth')}.")
    logs = runs_of(logs, companions, task or (), trust_ids=bool(choices.id_column))
    for log in logs:
        if not _names([log]):
            raise InputError(
                f"The log of {log.model!r} has no scores. Score the run, and try again."
            )
    filters = _filters(log_filter, logs)
    metric = None if choices.metric is None else find(choices.metric, _names(logs), "metric")
    # While the metric is open, any task may be read, so the filter is asked of them all.
    logs = _with_filters(logs if metric is None else _with_metric(logs, metric), filters)
    metric = _one_metric(logs, metric)
    logs = _with_metric(logs, metric)
    tasks = _tasks(logs)
    note(f"The values are {logs[0].tool}'s {metric!r}" + f" on {quoted(tasks)}" * bool(tasks) + ".")
    rows = pd.concat([_rows(log, metric, choices, several_tasks=len(tasks) > 1) for log in logs])
    _check_questions(rows, choices)
    facts = {fact: rows[fact] for fact in choices.labelling}
    if choices.groups is None and (same := _same_questions(rows)) is not None:
        facts["group"] = same
    if len(tasks) > 1 and not choices.strata and not _weighed_as_group(logs, metric):
        facts["task"] = rows["task"]
    found = pivot(rows.index, rows["model"], rows["value"], facts, choices)
    return replace(found, metric=metric, higher_is_better=_direction(logs, metric))


def note_pooling(results: Results) -> Results:
    """Say that the tasks' examples are pooled, or ask if a mean over tasks has another leader."""
    by_task = results.values.groupby(results.facts["task"].to_numpy())
    pooled, even = results.values.mean(), by_task.mean().mean()
    if by_task.ngroups < 2 or pooled.hasnans:
        return results
    told = f"The examples of {by_task.ngroups} tasks are pooled, so a larger task counts for more."
    if not np.allclose(pooled, even):
        told += f" With each task counting the same, the means would be {_means(even)}."
    signs = {True: [1], False: [-1], None: [1, -1]}[results.higher_is_better]
    if all(np.isclose(even[(s * pooled).idxmax()], s * (s * even).max()) for s in signs):
        note(told)
    else:
        _ask_weights("The leader depends on how the tasks are weighted.", pooled, even)
    return results


def _names(logs: Iterable[Log]) -> list[str]:
    """The metrics, under any filter."""
    return list(dict.fromkeys(n for log in logs for own in log.metrics.values() for n in own))


def _tasks(logs: Iterable[Log]) -> list[str]:
    return list(dict.fromkeys(log.task for log in logs if log.task is not None))


def _having(logs: list[Log], metric: str) -> list[Log]:
    """All the logs of the tasks that have the metric."""
    tasks = {log.task for log in logs if metric in _names([log])}
    return [log for log in logs if log.task in tasks]


def _with_metric(logs: list[Log], metric: str) -> list[Log]:
    kept = _having(logs, metric)
    if lacking := [task for task in _tasks(logs) if task not in _tasks(kept)]:
        note(f"Tasks left out for lack of {metric!r}: {quoted(lacking)}.")
    return kept


def _filters(asked: str | None, logs: list[Log]) -> list[str]:
    """The filters that the user names, with commas between them."""
    known = dict.fromkeys(name for log in logs for name in log.metrics)
    names = [] if asked is None else [asked] if asked in known else str(asked).split(",")
    return [find(name, known, "filter") for name in names]


def _with_filters(logs: list[Log], asked: list[str]) -> list[Log]:
    """The logs, each with its filter. A task takes the first of those asked for that it has."""
    kept, undecided = [], {}
    for task, runs in grouped(lambda log: log.task, logs).items():
        shared = [name for name in runs[0].metrics if all(name in log.metrics for log in runs)]
        wanted = [name for name in asked if any(name in log.metrics for log in runs)]
        if not wanted and all(len(log.metrics) == 1 for log in runs):
            kept += [replace(log, filter=next(iter(log.metrics))) for log in runs]
            continue
        if not wanted and {log.filter for log in runs} == {runs[0].filter} - {None}:
            wanted = [str(runs[0].filter)]
        chosen = next(iter(wanted or shared), None)
        if chosen not in shared:
            offers = dict.fromkeys(", ".join(log.metrics) for log in runs)
            raise InputError(
                f"{f'The filter {chosen!r} is not' if chosen else 'No filter is'} in every log of "
                f"{task!r}, which have {quoted(offers)}. Give logs with the same filters, or leave "
                f"the task out with {option('task')}."
            )
        if not wanted:
            undecided[task or runs[0].model] = shared
        elif any(log.filter is None for log in runs) and len(shared) > 1:
            note(f"The filter is {chosen!r}.")
        kept += [replace(log, filter=chosen) for log in runs]
    if undecided:
        _ask_filter(undecided, asked)
    return kept


def _ask_filter(offers: dict[str, list[str]], asked: list[str]) -> None:
    """Offer each filter, in a remedy that also settles the tasks that lack that one."""
    readings: dict[frozenset[str], Reading] = {}
    for first in dict.fromkeys(name for offer in offers.values() for name in offer):
        names, tasks = [first], dict[str, list[str]]()
        for task, offer in offers.items():
            names += [] if set(names) & set(offer) else offer[:1]
            tasks.setdefault(next(name for name in names if name in offer), []).append(task)
        meaning = "; ".join(f"{name!r} for {quoted(own, 3)}" for name, own in tasks.items())
        readings.setdefault(frozenset(tasks), (meaning, {"log_filter": ",".join([*asked, *names])}))
    text = f"The logs of {quoted(offers)} have different filters, or reducers of epochs."
    ask(f"{text} Which is meant?", *readings.values())


def _one_metric(logs: list[Log], asked: str | None) -> str:
    """The metric that is asked for, or the logs' headline, or their only one."""
    faults = {name: _fault(_having(logs, name), name) for name in _names(logs)}
    usable = [name for name, fault in faults.items() if fault is None]
    doubts = [f"{shown(log.path)}: {log.headline_fault}" for log in logs if log.headline_fault]
    headlines = {log.headline for log in logs}
    chosen = asked or (headlines.pop() if len(headlines) == 1 else None)
    if chosen is None and len(faults) == 1 and not (doubts and usable):
        (chosen,) = faults
    if chosen in usable:
        if others := [name for name in usable if name != chosen and asked is None]:
            note(
                f"{chosen!r} is the logs' headline; {option('metric')} can choose {quoted(others)}."
            )
        return chosen
    if chosen is not None:
        text = str(faults[chosen])
    else:
        found = f"The logs hold {counted(len(faults), 'metric')}: {quoted(faults, 12)}."
        reasons = [*doubts[:1], found, *list(filter(None, faults.values()))[:3]]
        text = " ".join(reasons + ["Which is meant?"] * bool(usable))
    if not usable:
        advice = "Score the run again, or give its scores as a table."
        raise InputError(f"{text} No metric is left to compare. {advice}")
    return _ask_metric(text, {name: _having(logs, name) for name in usable})


def _ask_metric(text: str, offers: dict[str, list[Log]]) -> str:
    """Ask, and return the metric to go on with.

    The direction is asked of that one alone, so the remedy for another may have to hold its own.
    """
    directed = [name for name, logs in offers.items() if _direction(logs, name) is not None]
    readings: list[Reading] = []
    for name, logs in offers.items():
        meaning = "the mean over the examples" + f" of {quoted(_tasks(logs), 3)}" * bool(
            _tasks(logs)
        )
        if directed and name not in directed and on_command_line.get():
            readings += [(meaning, {"metric": name, "higher_is_better": h}) for h in (True, False)]
        else:
            readings.append((meaning, {"metric": name}))
    ask(text, *readings)
    return next(iter(directed or offers))


def _fault(logs: list[Log], metric: str) -> str | None:
    """Why the logs cannot be compared on this metric."""
    for log in logs:
        fault = log.scored[metric].fault if metric in log.scored else "is not in the log"
        if fault is not None:
            return f"In {shown(log.path)}, {metric!r} {fault}."
    return None


def _direction(logs: list[Log], metric: str) -> bool | None:
    stated = {log.scored[metric].higher_is_better for log in logs} - {None}
    if not stated:
        return direction_of(metric.rpartition(".")[2])  # Inspect's scorer.key is named by its key
    return stated.pop() if len(stated) == 1 else None


def _rows(log: Log, metric: str, choices: Choices, *, several_tasks: bool) -> pd.DataFrame:
    """A row for each value, by an id that tells the tasks apart."""
    values = log.scored[metric].values
    for told in log.scored[metric].notes:
        note(told)
    if absent := len(log.examples) - values.index.nunique():
        note(f"{metric!r} does not apply to {counted(absent, 'example')} of {log.task!r}.")
    rows = log.examples.loc[values.index].assign(value=values.array, model=log.model, task=log.task)
    prefix = f"{log.task} / " if several_tasks else ""
    ids = pd.Index([prefix + name for name in rows.index], name="id")
    for fact, field in choices.labelling.items():
        if field in ("task", "row") and rows[fact].isna().all():
            rows[fact] = log.task if field == "task" else ids
        if rows[fact].isna().all():
            raise InputError(
                f"No example of {log.model!r} has a field {field!r} to group by. Name a field of "
                "the examples, or 'task'."
            )
    return rows.set_axis(ids)


def _check_questions(rows: pd.DataFrame, choices: Choices) -> None:
    """An id must be one question for every model."""
    asked = rows[["task", "content"]].dropna(subset="content").reset_index().drop_duplicates()
    if len(differing := asked["id"][asked["id"].duplicated()]) and not choices.id_column:
        ask(
            f"Example {differing.iloc[0]!r} is not the same question in every log, so the results "
            "cannot be paired. Evaluate every model on the same data in the same order.",
            ("only the wording differs, so trust the ids", {"id_column": "id"}),
        )


def _same_questions(rows: pd.DataFrame) -> pd.Series | None:
    """Each row's question, by its first id, if the tasks share enough of them to matter."""
    asked = rows.loc[~rows.index.duplicated(), ["task", "content"]].dropna().reset_index()
    # One wording may serve many questions of a task, as when they differ by a picture.
    asked["turn"] = asked.groupby(["task", "content"]).cumcount()
    again = asked.duplicated(["content", "turn"], keep=False)
    if again.sum() <= len(asked) / 10:
        return None
    first = asked.groupby(["content", "turn"])["id"].transform("first").set_axis(asked["id"])
    groups = rows.index.to_series().map(first).fillna(rows.index.to_series())
    note(
        f"The tasks {quoted(asked['task'][again].unique())} ask the same questions, which are no "
        f"new examples, so the rows form {groups.nunique():,} groups."
    )
    return groups


def _weighed_as_group(logs: list[Log], metric: str) -> bool:
    """Whether the tasks are a group with its own figure. If that is not the pooled mean, ask."""
    tasks, totals, pooled, even = frozenset(_tasks(logs)), {}, {}, {}
    for model, runs in grouped(lambda log: log.model, logs).items():
        values = [log.scored[metric].values for log in runs]
        pooled[model], even[model] = pd.concat(values).mean(), np.mean([v.mean() for v in values])
        total = runs[0].scored[metric].group_totals.get(tasks)
        if total is not None and len(runs) == len(tasks):
            totals[model] = total
    if any(mismatch(pooled[model], total) for model, total in totals.items()):
        text = f"The log's own totals for these tasks as a group are {_means(totals)}."
        _ask_weights(f"{text} How are the tasks to be weighted?", pooled, even)
    elif totals:
        note(f"The examples of {len(tasks)} tasks are pooled, as in the log's total for the group.")
    return bool(totals)


def _ask_weights(text: str, pooled: ByPredictor, even: ByPredictor) -> None:
    by_task = f"each task counts the same: {_means(even)}"
    equal: Reading = by_task, {"strata": "task", "strata_weights": "equal"}
    if not on_command_line.get():  # where the weights are no argument of the reader
        equal = (
            f"then compare with {option('strata_weights', 'equal')}, and {by_task}",
            {"strata": "task"},
        )
    ask(text, (f"each example counts the same: {_means(pooled)}", {"strata": "task"}), equal)


def _means(means: ByPredictor) -> str:
    return listed([f"{name} {mean:.3g}" for name, mean in means.items()], 6)
