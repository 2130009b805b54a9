"""Which task and which predictor each log stands for."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from ab_pymc.errors import InputError
from ab_pymc.io.logs.harness import HARNESS
from ab_pymc.io.logs.log import Companion, Log
from ab_pymc.io.source import located, plain_name, shown
from ab_pymc.messages import note, option, warn
from ab_pymc.tables.choices import find
from ab_pymc.wording import quoted

# Settings that must not end up in a predictor's name.
_SECRET = re.compile(r"(?i)(key|token|secret|password|headers?)$")


def runs_of(
    logs: list[Log], companions: Sequence[Companion], tasks: Sequence[str], *, trust_ids: bool
) -> list[Log]:
    """The logs to compare, each with its task, and with its predictor's name for its model."""
    _account_for(companions, logs)
    logs = _finished(_with_tasks(logs))
    return _as_predictors(_chosen_tasks(logs if trust_ids else _split_by_arguments(logs), tasks))


def grouped[K: Hashable](key: Callable[[Log], K], logs: Iterable[Log]) -> dict[K, list[Log]]:
    """The logs by their value of ``key``, in order of appearance."""
    groups: dict[K, list[Log]] = {}
    for log in logs:
        groups.setdefault(key(log), []).append(log)
    return groups


def _account_for(companions: Sequence[Companion], logs: list[Log]) -> None:
    """A file of averages with no samples beside it is a run that the comparison lacks."""
    runs = {(located(log.path).parent, log.run * (log.tool == HARNESS)) for log in logs}
    for companion in companions:
        file = located(companion.path)
        if not any(folder == file.parent and run in file.name for folder, run in runs):
            warn("dropped-predictors", f"{shown(companion.path)} is left out. {companion.refusal}")
    if names := dict.fromkeys(plain_name(companion.path) for companion in companions):
        note(f"No examples are in {quoted(names, 3)}.")


def _with_tasks(logs: list[Log]) -> list[Log]:
    """Part an old ``<model_args>_<task>``: the task ends the name of each log of its questions."""

    def questions(log: Log) -> str | None:
        return min((content for _, content in log.questions), default=None)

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

    same_questions, known = grouped(questions, logs), {log.task for log in logs}
    return list(map(parted, logs))


def _finished(logs: list[Log]) -> list[Log]:
    """Without the runs that failed and were run again."""
    kept = []
    for log in logs:
        told = f"The run of {log.model!r} did not finish: its status is {log.status!r}."
        reruns = [
            other.settings | other.task_args
            for other in (logs if log.status != "success" else ())
            if (other.model, other.task, other.status) == (log.model, log.task, "success")
            and log.questions <= other.questions
        ]
        left_out = f"{told} {shown(log.path)} is left out for a finished run of the same task"
        if log.settings | log.task_args in reruns:
            note(f"{left_out}.")
        elif reruns:
            warn("dropped-predictors", f"{left_out}, which has other settings.")
        elif log.examples.empty:
            raise InputError(
                f"{shown(log.path)}: The Inspect log has no samples. Run the evaluation to its end "
                "without --no-log-samples, and export it without --header-only."
            )
        else:
            kept.append(log)
            if log.status != "success":
                note(told)  # for the refusal of its gaps
                warn(
                    "unfinished-run",
                    f"{told} The examples that it reached may be the quicker ones.",
                )
    return kept


def _split_by_arguments(logs: list[Log]) -> list[Log]:
    """Arguments that change a task's questions make other tasks. The rest are settings."""
    split = []
    for task, runs in grouped(lambda log: log.task, logs).items():
        keys = _differing([log.task_args for log in runs])
        for key in keys[::-1]:
            fewer = [other for other in keys if other != key]
            asked = {
                (name, *question)
                for log in runs
                for name in [_spelt(log.task_args, fewer)]
                for question in log.questions
            }
            if len(asked) == len({question[:2] for question in asked}):
                keys = fewer
        if keys:
            note(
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


def _chosen_tasks(logs: list[Log], patterns: Sequence[str]) -> list[Log]:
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
        note(f"Tasks left out as asked: {quoted(others)}.")
    return [log for log in logs if log.task in wanted or not patterns]


def _as_predictors(logs: list[Log]) -> list[Log]:
    """The logs, each with its predictor's name for its model."""
    folders = grouped(lambda log: log.model, logs)

    def model_of(log: Log) -> str:
        # With --output_path x.json the harness makes no folder for each model.
        neighbours = {other.full_name for other in folders[log.model]} - {None}
        shared = len(folders) == 1 or len(neighbours) > 1
        return log.full_name if shared and log.full_name else log.model

    named = []
    for model, runs in grouped(model_of, logs).items():
        if not _overlap(runs):
            named += [replace(log, model=model) for log in runs]
            continue
        splits = [grouped(naming, runs) for naming in _namings(runs)]
        fewest = min((split for split in splits if not any(map(_overlap, split.values()))), key=len)
        named += [replace(log, model=f"{model} ({how})") for how in fewest for log in fewest[how]]
        note(f"{model!r} was run again on the same examples, so is {len(fewest)} predictors.")
    return named


def _overlap(runs: list[Log]) -> bool:
    examples = [(log.task, at) for log in runs for at in log.examples.index]
    return len(set(examples)) < len(examples)


def _namings(runs: list[Log]) -> list[Callable[[Log], str]]:
    """The ways to tell one model's runs apart, the most telling first."""
    tasks = grouped(lambda log: log.task, runs).values()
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
