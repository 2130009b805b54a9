"""The logs of Inspect, scored as its ``_eval/task/results.py`` does: epochs first, then samples."""

import re
import statistics
from collections.abc import Callable, Iterable
from dataclasses import replace
from math import comb, nan
from pathlib import Path
from typing import Any

import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io.logs.log import (
    Companion,
    Log,
    LoggedMetric,
    as_score,
    digest,
    examples_of,
    flat,
    id_of,
    items,
    labels,
    mismatch,
    under,
)
from ab_pymc.io.source import File, plain_name
from ab_pymc.messages import option
from ab_pymc.wording import counted

# As Inspect's value_to_float: correct, partly correct, incorrect, no answer.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_ANSWERS = {"yes": 1.0, "no": 0.0}
# Mode and majority count grades, in an order that the samples do not show, so they are not here.
_REDUCERS: dict[str, Callable[[list[float]], float]] = {
    "mean": statistics.fmean,
    "median": statistics.median,
    "max": max,
    "min": min,
}
# These are named with their k, as "pass_at_5", and count the right epochs among the n scored.
_REDUCERS_OF_K: dict[str, Callable[[int, int, int], float]] = {
    "at_least": lambda right, n, k: right >= k,
    "pass_at": lambda right, n, k: 1 - comb(n - right, k) / comb(n, k) if n >= k else nan,
    "pass_k": lambda right, n, k: comb(right, k) / comb(n, k) if n >= k else nan,
}
# These settings do not make another task in Inspect's eval sets, since they change no answer.
_OPERATIONAL = {"max_retries", "timeout", "attempt_timeout", "stream_idle_timeout", "batch"}
_OPERATIONAL |= {"max_connections", "adaptive_connections", "cache", "cache_prompt"}

type Epochs = dict[str, list[Any]]  # by a sample's id, its value in each epoch
type Scoring = tuple[str, str]  # a reducer, and a scorer or scorer.key


def from_json(
    first: dict[str, Any], values: Iterable[Any], path: File, fields: dict[str, str]
) -> Log | Companion | None:
    """A log in JSON, or a list of logs that is written beside them."""
    if {"eval", "status"} <= set(first) or {"eval", "plan"} <= set(first):
        if len(list(values)) > 1:
            raise InputError("This is not one Inspect log. Give each log as a file of its own.")
        return from_inspect(first, items(first.get("samples")), path, fields)
    listed = (re.search(r"\.(eval|json)$", key) and "status" in under(first, key) for key in first)
    if {"eval_set_id", "tasks"} <= set(first) or (first and all(listed)):
        return Companion(
            path, "This is Inspect's list of its logs. Give the logs, or their folder."
        )
    return None


def from_inspect(
    log: dict[str, Any], samples: Iterable[Any], path: File, fields: dict[str, str]
) -> Log:
    """A run, from its header with its reductions, and a sample for each example and epoch."""
    rows, invalid = [], set()
    logged: dict[str, Epochs] = {}
    for at, sample in enumerate(samples, 1):
        name = id_of(sample, "id", f"Sample {at:,}")
        rows.append((name, _question(sample), *labels(under(sample, "metadata"), fields)))
        scores = under(sample, "scores") or {"score": sample.get("score")}  # the first format
        for metric, value in flat({k: under(s).get("value") for k, s in scores.items()}).items():
            if value is not None and value == value:  # NaN marks it as unscored
                logged.setdefault(metric, {}).setdefault(name, []).append(value)
        if sample.get("invalidation"):
            invalid.add(name)
    run, examples = under(log, "eval"), examples_of(rows, fields)
    model = str(run.get("model") or plain_name(path))
    reducers = list(map(str, items(under(run, "config").get("epochs_reducer")))) or ["mean"]
    reductions, totals = _reductions(log, reducers[0]), _totals(log, reducers[0], logged)
    reducers = list(dict.fromkeys(reducer for reducer, _ in totals)) or reducers
    metrics: dict[str, dict[str, LoggedMetric]] = {reducer: {} for reducer in [*reducers, "mean"]}
    for reducer, own in metrics.items():
        for name, epochs in logged.items():
            one = _metric(epochs, reducer, reductions.get((reducer, name)))
            own[name] = _checked(one, totals.get((reducer, name), {}))
    first_reducer, headline, fault = _headline(log, reducers, metrics)
    for own in metrics.values():  # only now, since Inspect's totals keep the invalidated samples
        own |= {name: _with_gaps(one, examples.index, invalid, model) for name, one in own.items()}
    return Log(
        "Inspect",
        path,
        model,
        None if run.get("task") is None else str(run["task"]),
        examples,
        metrics,
        _settings(run),
        run=str(run.get("run_id", "")),
        label=Path(plain_name(path)).stem,
        task_args=under(run, "task_args"),
        status=str(log.get("status", "success")),
        filter=first_reducer,
        headline=headline,
        headline_fault=fault,
    )


def _settings(run: dict[str, Any]) -> dict[str, Any]:
    generation = under(run, "model_generate_config")
    return {
        **under(run, "model_args"),
        **{key: value for key, value in generation.items() if key not in _OPERATIONAL},
        **under(run, "solver_args"),
        **{key: run.get(key) for key in ("solver", "task_version")},
        "epochs": under(run, "config").get("epochs") or 1,
    }


def _question(sample: dict[str, Any]) -> str | None:
    """Messages have random ids, so only the user's words count."""
    question = sample.get("input")
    if isinstance(question, list):
        said = [one.get("content") for one in question if under(one).get("role") == "user"]
        parts = [part for one in said for part in items(one) or [{"text": one}]]
        question = [part["text"] for part in parts if "text" in under(part)]
    return digest(ascii(question)) if question else None


def _reductions(log: dict[str, Any], default: str) -> dict[Scoring, dict[str, Any]]:
    """Each sample's value as Inspect reduced it. Old versions keep them among the results."""
    found: dict[Scoring, dict[str, Any]] = {}
    for one in map(
        under, items(log.get("reductions") or under(log, "results").get("sample_reductions"))
    ):
        reducer = str(one.get("reducer") or default)
        for sample in items(one.get("samples")):
            name = id_of(sample, "sample_id", "A reduced score")
            for metric, value in flat({str(one.get("scorer")): sample.get("value")}).items():
                found.setdefault((reducer, metric), {})[name] = value
    return found


def _totals(
    log: dict[str, Any], default: str, logged: dict[str, Epochs]
) -> dict[Scoring, dict[str, Any]]:
    """Inspect's figures for each of our metrics, by their own names, such as "accuracy"."""
    found: dict[Scoring, dict[str, Any]] = {}
    for score in _scores(log):
        for figure in map(under, under(score, "metrics").values()):
            scoring = str(score.get("reducer") or default), _metric_of(score, figure, logged)
            name = str(figure.get("name")).rpartition("/")[2]
            found.setdefault(scoring, {}).setdefault(name, figure.get("value"))
    return found


def _scores(log: dict[str, Any]) -> list[dict[str, Any]]:
    """The results by scorer and reducer. The first format has one scorer, and no list."""
    results = under(log, "results")
    only = {"scorer": "score", "metrics": results.get("metrics")}
    return list(map(under, items(results.get("scores")))) or [only] * ("metrics" in results)


def _metric_of(score: dict[str, Any], figure: dict[str, Any], names: Iterable[str]) -> str:
    """What a figure sums up: a scorer, or one key of its values."""
    scorer = str(score.get("scorer") or score.get("name"))
    keys = [score.get("name"), under(figure, "params").get("key")]
    return next((f"{scorer}.{key}" for key in keys if f"{scorer}.{key}" in names), scorer)


def _metric(epochs: Epochs, reducer: str, reduced: dict[str, Any] | None) -> LoggedMetric:
    """Each sample's value. Only ``reduced`` shows a user's own reducer, or a threshold."""
    try:
        numbers = {name: list(map(_number, values)) for name, values in epochs.items()}
        if reduced is None or reducer in _REDUCERS:
            values = {name: _reduce(reducer, own) for name, own in numbers.items()}
        else:
            values = {name: _number(reduced.get(name)) for name in epochs}
    except ValueError as error:
        advice = f". {option('log_filter', 'mean')} averages the epochs" * (reducer != "mean")
        return LoggedMetric(fault=f"{error}{advice}")
    graded = any(value in _GRADES for own in epochs.values() for value in own)
    counts = list(map(len, epochs.values()))
    told = f"An example's epochs are reduced to one value by {reducer!r}."
    if unscored := max(counts) * len(counts) - sum(counts):
        told += f" As in Inspect, that leaves out {counted(unscored, 'epoch')} without a score."
    notes = (told,) * (reducer != "mean" or max(counts) > 1)
    return LoggedMetric(pd.Series(values, dtype=float), graded or None, notes=notes)


def _number(value: Any) -> float:
    return as_score(_GRADES.get(value, _ANSWERS.get(str(value).lower(), value)))


def _reduce(reducer: str, values: list[float]) -> float:
    if reducer in _REDUCERS:
        return _REDUCERS[reducer](values)
    family, _, k = reducer.rpartition("_")
    if family in _REDUCERS_OF_K and k.isdecimal():
        return _REDUCERS_OF_K[family](sum(value >= 1 for value in values), len(values), int(k))
    raise ValueError(f"has its epochs reduced by {reducer!r}, and the log lacks the reduced scores")


def _checked(metric: LoggedMetric, totals: dict[str, Any]) -> LoggedMetric:
    """Hold the mean against the figure that Inspect calls one, or else against its first."""
    if metric.fault is not None:
        return metric
    if not totals:
        return replace(metric, notes=(*metric.notes, "The log has no total to check against."))
    name = next(
        (name for name in totals if name in ("accuracy", "mean", "all")), next(iter(totals))
    )
    fault = mismatch(metric.values.mean(), totals[name])
    return replace(metric, fault=fault and f"{fault}. That total is Inspect's {name!r}")


def _headline(
    log: dict[str, Any], reducers: list[str], metrics: dict[str, dict[str, LoggedMetric]]
) -> tuple[str | None, str | None, str | None]:
    """The reducer and the metric that the log names first, and why its figure is not our mean.

    Versions that record no headline show the first figure, but that chooses nothing for us.
    """
    named = under(log, "results", "headline")
    reducer = str(named.get("reducer") or reducers[0])
    settled = reducer if reducer in metrics and (named or len(reducers) == 1) else None
    keys = {"scorer": "scorer", "score": "name", "reducer": "reducer"}
    for score in _scores(log):
        figures = under(score, "metrics")
        name = str(named.get("metric", next(iter(figures), None)))
        if name in figures and all(named.get(k) in (None, score.get(keys[k])) for k in keys):
            own, figure = metrics.get(reducer, {}), under(figures, name)
            metric = _metric_of(score, figure, own)
            if metric in own and not mismatch(own[metric].values.mean(), figure.get("value")):
                return settled, metric if named else None, None
            fault = f"Its headline figure, {name!r} of {metric!r}, is {figure.get('value')}"
            return settled, None, f"{fault}, which is not the mean of a score."
    return settled, None, None


def _with_gaps(metric: LoggedMetric, ids: pd.Index, invalid: set[str], model: str) -> LoggedMetric:
    """Unscored and invalidated samples are missing."""
    told = f"The log of {model!r} invalidates {counted(len(invalid), 'sample')}, taken as missing."
    values = metric.values.reindex(ids).mask(ids.isin(invalid))
    return replace(metric, values=values, notes=metric.notes + (told,) * bool(invalid))
