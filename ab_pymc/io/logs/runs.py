"""Evaluation logs as results by example and predictor: which tasks, runs, filter and metric."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io.joining import join
from ab_pymc.io.logs.log import HARNESS, LIKELIHOODS, Companion, Log
from ab_pymc.io.source import located, plain_name, shown
from ab_pymc.messages import option, warn
from ab_pymc.tables import vocabulary
from ab_pymc.tables.choices import Choices, find
from ab_pymc.tables.long import pivot
from ab_pymc.tables.results import Results, as_text
from ab_pymc.wording import counted, listed, quoted

# Settings that must not end up in a predictor's name.
_SECRET = re.compile(r"(?i)(key|token|secret|password|headers?)$")


def log_results(
    logs: list[Log],
    companions: Sequence[Companion],
    choices: Choices,
    log_filter: str | None,
    task: Sequence[str] | None,
) -> Results:
    """The joined results, on one metric. With several tasks, they have the fact "task"."""
    if choices.truth is not None:
        raise InputError(f"A log holds scores, not predictions. Leave out {option('truth')}.")
    notes = _account_for(companions, logs)
    logs = _with_tasks(logs)
    logs = _finished(logs, notes)
    if not choices.id_column:
        logs = _split_by_arguments(logs, notes)
    logs, metric = _one_metric(_chosen_tasks(logs, task or (), notes), choices.metric, notes)
    logs = _as_predictors(_one_filter(logs, log_filter, notes), notes)
    higher, guessed = _direction(logs, metric)
    names = list(dict.fromkeys(log.task for log in logs if log.task is not None))
    about = f" on {quoted(names)}" if names else ""
    notes.insert(0, f"The values are {logs[0].tool}'s {metric!r}{about}.")
    if metric in LIKELIHOODS and logs[0].tool == HARNESS:
        notes.append(f"Each value is a document's log-likelihood, which ranks as {metric} does.")
    parts = [_results(log, metric, choices, several_tasks=len(names) > 1) for log in logs]
    joined = join(parts, [str(log.path) for log in logs], ids_given=bool(choices.id_column))
    joined = replace(joined, metric=metric, higher_is_better=higher, guessed=guessed)
    return replace(joined, notes=(*notes, *joined.notes))


def note_pooling(results: Results) -> Results:
    """Say that the tasks' examples are pooled, and warn if a mean over tasks has another leader."""
    by_task = results.values.groupby(results.facts["task"].to_numpy())
    if by_task.ngroups < 2:
        return results
    if "content" in results.facts and "group" not in results.facts:
        asked = pd.DataFrame(results.facts).dropna().drop_duplicates()
        again = asked[asked["content"].duplicated(keep=False)]
        if len(again) > len(asked) / 10:
            warn(
                "data",
                f"The tasks {quoted(again['task'].unique())} ask the same questions, which count "
                f"as new examples, so the answer is too sure. Choose with {option('task')}.",
            )
    if "stratum" in results.facts:
        return results
    note = f"The examples of {by_task.ngroups} tasks are pooled, so a larger task counts for more."
    pooled, even = results.values.mean(), by_task.mean().mean()
    if not np.allclose(pooled, even):
        means = listed([f"{name} {mean:.3g}" for name, mean in even.items()], 6)
        note += f" With each task counting the same, the means would be {means}."
        sign = 1 if results.higher_is_better else -1
        first, other = (sign * pooled).idxmax(), (sign * even).idxmax()
        if not np.isclose(even[first], even[other]):
            warn(
                "data",
                f"{note} That puts {other!r} ahead of {first!r}. For that mean, give "
                f"{option('strata', 'task')} and {option('strata_weights', 'equal')}. "
                f"{option('task')} chooses tasks.",
            )
    return results.noting(note)


def _by[K: Hashable](key: Callable[[Log], K], logs: Iterable[Log]) -> dict[K, list[Log]]:
    groups: dict[K, list[Log]] = {}
    for log in logs:
        groups.setdefault(key(log), []).append(log)
    return groups


def _account_for(companions: Sequence[Companion], logs: list[Log]) -> list[str]:
    """A file of averages with no samples beside it is a run that the comparison lacks."""
    runs = {(located(log.path).parent, log.run * (log.tool == HARNESS)) for log in logs}
    for companion in companions:
        file = located(companion.path)
        if not any(folder == file.parent and run in file.name for folder, run in runs):
            warn("data", f"{shown(companion.path)} is left out. {companion.refusal}")
    names = quoted(dict.fromkeys(plain_name(companion.path) for companion in companions), 3)
    return [f"No examples are in {names}."] * bool(companions)


def _with_tasks(logs: list[Log]) -> list[Log]:
    """Part an old ``<model_args>_<task>``: the task ends the name of each log of its questions."""

    def questions(log: Log) -> str | None:
        return min((sample.content or "" for sample in log.samples), default=None)

    def parted(log: Log) -> Log:
        alike = same_questions[questions(log)]
        # Renamed files are parted only if they cannot all be of one task.
        several = len(alike) > 1 and len(same_questions) > 1
        if log.tool != HARNESS or log.task is not None or not ("__" in log.model or several):
            return log
        words = log.model.split("__")[-1].split("_")
        ends = ["_".join(words[at:]) for at in range("__" in log.model, len(words))]
        shared = [end for end in ends if all(f"_{x.model}".endswith(f"_{end}") for x in alike)]
        for task in [end for end in ends if end in known] or shared:
            model = log.model.removesuffix(task)[:-1].removeprefix("pretrained__")
            return replace(log, model=model or located(log.path).parent.name, task=task)
        return log

    same_questions, known = _by(questions, logs), {log.task for log in logs}
    return list(map(parted, logs))


def _finished(logs: list[Log], notes: list[str]) -> list[Log]:
    """Without the runs that failed and were run again."""
    kept = []
    for log in logs:
        told = f"The run of {log.model!r} did not finish: its status is {log.status!r}."
        if log.status != "success":
            reached = {(sample.id, sample.content) for sample in log.samples}
            if any(
                (other.model, other.task, other.status) == (log.model, log.task, "success")
                and reached <= {(sample.id, sample.content) for sample in other.samples}
                for other in logs
            ):
                warn(
                    "data",
                    f"{shown(log.path)} is left out for a finished run of the same task. {told}",
                )
                continue
        if not log.samples:
            raise InputError(
                f"{shown(log.path)}: The Inspect log has no samples. Run the evaluation to its end "
                "without --no-log-samples, and export it without --header-only."
            )
        if log.status != "success":
            notes.append(told)
            warn("data", f"{told} The examples that it reached may be the quicker ones.")
        kept.append(log)
    return kept


def _split_by_arguments(logs: list[Log], notes: list[str]) -> list[Log]:
    """Arguments that change a task's questions make other tasks. The rest are settings."""
    split = []
    for task, runs in _by(lambda log: log.task, logs).items():
        keys = _differing([log.task_args for log in runs])
        for key in keys[::-1]:
            fewer = [other for other in keys if other != key]
            asked = {
                (name, sample.id, sample.content)
                for log in runs
                for name in [_spelt(log.task_args, fewer)]
                for sample in log.samples
            }
            if len(asked) == len({question[:2] for question in asked}):
                keys = fewer
        if keys:
            notes.append(
                f"The questions of {task!r} depend on {quoted(keys)}, so each set is a task. If "
                f"only their wording does, give {option('id_column', 'id')} to compare wordings."
            )
            runs = [replace(log, task=f"{task} ({_spelt(log.task_args, keys)})") for log in runs]
        split += runs
    return split


def _differing(settings: list[dict[str, Any]]) -> list[str]:
    keys = dict.fromkeys(key for one in settings for key in one if not _SECRET.search(key))
    return [key for key in keys if any(one.get(key) != settings[0].get(key) for one in settings)]


def _spelt(settings: dict[str, Any], keys: Iterable[str]) -> str:
    return ", ".join(f"{key}={settings.get(key)}" for key in keys)


def _chosen_tasks(logs: list[Log], patterns: Sequence[str], notes: list[str]) -> list[Log]:
    names = [name for name in dict.fromkeys(log.task for log in logs) if name is not None]
    if patterns and not names:
        raise InputError(
            f"These logs name no task. Leave out {option('task')}, and name the files."
        )
    wanted: set[str] = set()
    for pattern in patterns:
        matching = [n for n in names if fnmatchcase(n, pattern) or n.startswith(f"{pattern} (")]
        wanted.update(matching or [find(pattern, names, "task")])
    if patterns and (others := [name for name in names if name not in wanted]):
        notes.append(f"Tasks left out as asked: {quoted(others)}.")
    return [log for log in logs if log.task in wanted or not patterns]


def _one_filter(logs: list[Log], asked: str | None, notes: list[str]) -> list[Log]:
    """Each task's samples under one filter. Two filters are two markings of the same answers."""
    kept, everywhere = [], dict.fromkeys(sample.filter for log in logs for sample in log.samples)
    if asked is not None:
        asked = find(str(asked), everywhere, "filter")
    for task, runs in _by(lambda log: log.task, logs).items():
        offers = [list(dict.fromkeys(sample.filter for sample in log.samples)) for log in runs]
        shared = [name for name in offers[0] if all(name in offer for offer in offers)]
        alone = all(len(offer) == 1 for offer in offers)
        if alone and (shared or asked is None):
            kept += runs
            continue
        chosen = next(iter(shared), None) if asked is None else asked
        if chosen not in shared:
            raise InputError(
                f"{f'The filter {asked!r} is not' if asked else 'No filter is'} in every log of "
                f"{task!r}, which have {quoted(dict.fromkeys(map(', '.join, offers)))}. Give logs "
                f"with the same filters, or leave the task out with {option('task')}."
            )
        others = quoted([name for name in shared if name != chosen])
        note = f"Read the filter {chosen!r}; {option('log_filter')} can choose {others}."
        notes += [note] * (len(shared) > 1 and note not in notes)
        kept += [
            replace(log, samples=[s for s in log.samples if s.filter == chosen]) for log in runs
        ]
    return kept


def _one_metric(logs: list[Log], asked: str | None, notes: list[str]) -> tuple[list[Log], str]:
    """The metric, and the logs of the tasks that have it."""
    offers = list(map(_metrics, logs))
    shared = [name for name in offers[0] if all(name in offer for offer in offers)]
    if asked is None and not shared:
        found = [
            f"{quoted(dict.fromkeys(log.task or log.model for log in same), 3)} with {metrics}"
            for metrics, same in _by(lambda log: quoted(_metrics(log)), logs).items()
        ]
        raise InputError(
            f"No metric is in every log. There is {listed(found, 6)}. Choose with "
            f"{option('metric')} or {option('task')}."
        )
    names = dict.fromkeys(name for offer in offers for name in offer)
    metric = shared[0] if asked is None else find(asked, names, "metric")
    if others := [name for name in shared if name != metric]:
        notes.append(f"Read the metric {metric!r}; {option('metric')} can choose {quoted(others)}.")
    tasks = {log.task for log, offer in zip(logs, offers, strict=True) if metric in offer}
    for log, offer in zip(logs, offers, strict=True):
        if log.task in tasks and metric not in offer:
            raise InputError(
                f"{shown(log.path)}: The log has no metric {metric!r}, only {quoted(offer)}. Leave "
                f"the file out, or choose another with {option('metric')}."
            )
    if lacking := dict.fromkeys(log.task for log in logs if log.task not in tasks):
        notes.append(f"Tasks left out for lack of {metric!r}: {quoted(lacking)}.")
        warn("data", f"{notes[-1]} Name the tasks that you want with {option('task')}.")
    return [log for log in logs if log.task in tasks], metric


def _metrics(log: Log) -> list[str]:
    """The log's metrics, those with a number for each example first."""
    usable: dict[str, bool] = {}
    for sample in log.samples:
        for name, score in sample.scores.items():
            usable[name] = usable.get(name, True) and not isinstance(score, str)
    if not usable:
        raise InputError(f"The log of {log.model!r} has no scores. Score the run, and try again.")
    return sorted(usable, key=lambda name: not usable[name])


def _direction(logs: list[Log], metric: str) -> tuple[bool | None, bool]:
    """Whether higher is better, and whether that is only a guess."""
    declared = {log.directions[metric] for log in logs if metric in log.directions}
    if declared:
        return declared.pop() if len(declared) == 1 else None, False
    if vocabulary.is_loss(metric) or vocabulary.is_merit(metric):
        return vocabulary.is_merit(metric), True
    return None if logs[0].tool == HARNESS else True, True  # Inspect's scorers give scores


def _as_predictors(logs: list[Log], notes: list[str]) -> list[Log]:
    """The logs, each with its predictor's name for its model."""
    folders = _by(lambda log: log.model, logs)

    def model_of(log: Log) -> str:
        # With --output_path x.json the harness makes no folder for each model.
        neighbours = {other.full_name for other in folders[log.model]} - {None}
        shared = len(folders) == 1 or len(neighbours) > 1
        return log.full_name if shared and log.full_name else log.model

    named = []
    for model, runs in _by(model_of, logs).items():
        if not _overlap(runs):
            named += [replace(log, model=model) for log in runs]
            continue
        splits = [_by(naming, runs) for naming in _namings(runs)]
        fewest = min((split for split in splits if not any(map(_overlap, split.values()))), key=len)
        named += [replace(log, model=f"{model} ({how})") for how in fewest for log in fewest[how]]
        notes.append(
            f"{model!r} was run again on the same examples, so is {len(fewest)} predictors."
        )
    return named


def _overlap(runs: list[Log]) -> bool:
    examples = [(log.task, at) for log in runs for at in {sample.id for sample in log.samples}]
    return len(set(examples)) < len(examples)


def _namings(runs: list[Log]) -> list[Callable[[Log], str]]:
    """The ways to tell one model's runs apart, the most telling first."""
    tasks = _by(lambda log: log.task, runs).values()
    settings = ([log.settings | log.task_args for log in same] for same in tasks)
    keys = dict.fromkeys(key for same in settings for key in _differing(same))
    depth = min(len(located(log.path).parents) for log in runs)
    return [
        lambda log: _spelt(log.settings | log.task_args, keys)[:60],
        *(lambda log, up=up: located(log.path).parents[up].name for up in range(depth)),
        lambda log: log.label,
        lambda log: log.run,
        lambda log: str(log.path),
    ]


def _results(log: Log, metric: str, choices: Choices, *, several_tasks: bool) -> Results:
    samples, notes = log.samples, list(log.notes)
    if log.tool == HARNESS:  # which averages a metric over the documents that have it
        samples = [sample for sample in samples if metric in sample.scores]
        if absent := len(log.samples) - len(samples):
            notes.append(
                f"{metric!r} does not apply to {counted(absent, 'example')} of {log.task!r}."
            )
    elif void := sum(pd.isna(sample.scores.get(metric, 0)) for sample in samples):
        warn(
            "data",
            f"{void:,} of the samples of {log.model!r} were invalidated, and count as missing.",
        )
    scores = [sample.scores.get(metric, np.nan) for sample in samples]
    for sample, score in zip(samples, scores, strict=True):
        if isinstance(score, str):
            raise InputError(
                f"For {log.model!r}, {metric!r} of example {sample.id!r} {score}. Choose another "
                f"with {option('metric')}."
            )
    if len({(sample.id, sample.content) for sample in samples}) > len({s.id for s in samples}):
        raise InputError(
            f"{shown(log.path)}: One id stands for different questions, as when the logs of "
            "several tasks are put in one file. Give each task's log as a file of its own."
        )
    prefix = f"{log.task} / " if several_tasks else ""
    rows = pd.DataFrame(
        {
            "value": np.array(scores, dtype=float),
            "content": pd.Series([sample.content for sample in samples], dtype="str"),
            **{
                fact: as_text(pd.Series([sample.labels[at] for sample in samples], dtype=object))
                for at, fact in enumerate(choices.labelling)
            },
            "task": str(log.task),
        }
    ).set_axis(pd.Index([prefix + sample.id for sample in samples], name="id"))
    for fact, field in choices.labelling.items():
        if field == "task" and rows[fact].isna().all():
            rows[fact] = log.task
        elif rows[fact].isna().all():
            raise InputError(
                f"No example of {log.model!r} has a field {field!r} to group by. Name a field of "
                "the examples, or 'task'."
            )
    if log.tool != HARNESS and not rows.index.is_unique:
        notes.append("An example's epochs were averaged, since they are not new examples.")
        by_example = rows.groupby(level=0, sort=False)
        unscored = int((rows["value"].isna() & (by_example["value"].transform("count") > 0)).sum())
        if unscored:
            notes.append(f"Epochs of {log.model!r} left out for lack of a score: {unscored:,}.")
        rows = by_example.first().assign(value=by_example["value"].mean())
    wanted = {"content": not choices.id_column, **choices.labelling, "task": several_tasks}
    facts = {fact: rows[fact] for fact in wanted if wanted[fact]}
    models = pd.Series([log.model] * len(rows))
    return pivot(rows.index, models, rows["value"], facts, choices).noting(*notes)
