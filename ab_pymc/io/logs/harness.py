"""The logs of lm-evaluation-harness, scored as its ``api/metrics.py`` aggregates them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from glob import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc.io.cells import number
from ab_pymc.io.logs.log import (
    Companion,
    Log,
    LoggedMetric,
    as_score,
    digest,
    examples_of,
    id_of,
    items,
    labels,
    mismatch,
    under,
)
from ab_pymc.io.source import DATED, File, located, plain_name, read_bytes

HARNESS = "lm-evaluation-harness"
# The aggregation of a metric whose task names none. For the rest it is the mean.
_AGGREGATIONS = {
    "perplexity": "perplexity",
    "word_perplexity": "weighted_perplexity",
    "byte_perplexity": "weighted_perplexity",
    "bits_per_byte": "bits_per_byte",
    "brier_score": "brier_score",
    "bypass": "bypass",
}
# These are functions of the mean log-likelihood, for a document or for a unit of its length.
_OF_LIKELIHOOD = {
    "perplexity": lambda mean: np.exp(-mean),
    "weighted_perplexity": lambda mean: np.exp(-mean),
    "bits_per_byte": lambda mean: -mean / np.log(2),
}
_NOT_METRICS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter"}
_NOT_METRICS |= {"doc_hash", "prompt_hash", "target_hash", "metrics"}

type Logged = list[tuple[str, Any]]  # each document's id, and what was logged for it


def from_json(
    first: dict[str, Any], lines: Iterable[Any], path: File, fields: dict[str, str]
) -> Log | Companion | None:
    """A file of samples, or the file of results that is written beside it."""
    if {"results", "n-shot"} <= set(first):
        advice = "Run it with --log_samples, and give the samples_*.jsonl files."
        return Companion(path, f"These are {HARNESS}'s averages. {advice}")
    if not {"doc_id", "filtered_resps"} <= set(first):
        return None
    model, task, run, label, results = _origin(path)
    examples, logged = _samples(lines, fields, under(results, "configs", task))
    metrics = {
        log_filter: {name: _metric(name, log_filter, own[name], results, task) for name in own}
        for log_filter, own in logged.items()
    }
    full_name = str(results.get("model_name") or "") or None
    settings = _settings(results, str(task))
    return Log(HARNESS, path, model, task, examples, metrics, settings, run, label, full_name)


def _origin(path: File) -> tuple[str, str | None, str, str, dict[str, Any]]:
    """The model, task, run and label that a file's name gives, and the run's results."""
    folder, name = located(path).parent, plain_name(path)
    stem = Path(name).stem
    if name.startswith("samples_") and (dated := DATED.fullmatch(name)):
        task, run = dated["stem"].removeprefix("samples_"), dated["date"]
        for file, results in _results_in(folder, f"*_{escape(run)}.json*"):
            return folder.name, task, run, file.name.partition(f"_{run}")[0], results
        return folder.name, task, run, stem, {}
    # Up to version 0.4.2 the name is <model_args>_<task>.
    for _, results in _results_in(folder, "results*.json") if path != "-" else ():
        start = re.sub("[/=]", "__", str(under(results, "config").get("model_args"))) + "_"
        if stem.startswith(start) and (task := stem[len(start) :]) in under(results, "configs"):
            return start[:-1].removeprefix("pretrained__") or folder.name, task, "", stem, results
    return stem, None, "", stem, {}


def _results_in(folder: Path, pattern: str) -> Iterator[tuple[Path, dict[str, Any]]]:
    for file in folder.glob(pattern):
        if plain_name(file).endswith(".json"):
            with suppress(OSError, ValueError, RecursionError):
                yield file, under(json.loads(read_bytes(file)))


def _settings(results: dict[str, Any], task: str) -> dict[str, Any]:
    config = under(results, "config")  # its model_args are a dict, or text such as "a=1,b=2"
    written = dict(re.findall(r"([^,=]+)=([^,]*)", str(config.get("model_args"))))
    return {
        **(under(config, "model_args") or written),
        **under(results, "configs", task, "generation_kwargs"),
        "num_fewshot": under(results, "n-shot").get(task),
        "chat_template": bool(results.get("chat_template")),
        "system_instruction": results.get("system_instruction"),
        "backend": config.get("model"),
        "seed": config.get("random_seed"),
    }


def _samples(
    lines: Iterable[Any], fields: dict[str, str], config: dict[str, Any]
) -> tuple[pd.DataFrame, dict[str, dict[str, Logged]]]:
    """The documents, and what was logged by filter and metric."""
    rows = []
    logged: dict[str | int, dict[str, Logged]] = {}
    turns: Counter[str] = Counter()
    for at, line in enumerate(lines, 1):
        doc_id, content = id_of(line, "doc_id", f"Record {at:,}"), line.get("doc_hash")
        if content is None and "doc" in line:  # as the harness has computed it since 0.4.3
            content = digest(json.dumps(line["doc"], indent=2, ensure_ascii=False))
        rows.append(
            (doc_id, str(content) if content else None, *labels(under(line, "doc"), fields))
        )
        # Up to version 0.4.6 no line names its filter: each document comes once for each in turn.
        turns[doc_id] += 1
        own = logged.setdefault(str(line.get("filter") or "") or turns[doc_id], {})
        for name in items(line.get("metrics")) or [key for key in line if key not in _NOT_METRICS]:
            value = line.get(name := str(name))
            # RULER has a metric for each length of text, and logs -1 under the other lengths.
            if not (name.isdigit() and value == -1):
                own.setdefault(name, []).append((doc_id, value))
    names = [under(entry).get("name") for entry in items(config.get("filter_list"))] or ["none"]
    by_turn: dict[str | int, Any] = dict(enumerate(names, 1)) if len(names) == len(logged) else {}
    return examples_of(rows, fields), {str(by_turn.get(k, k)): own for k, own in logged.items()}


def _metric(
    name: str, log_filter: str, logged: Logged, results: dict[str, Any], task: str | None
) -> LoggedMetric:
    """The documents' values, if the harness's figure is their mean or a function of it."""
    entries = map(under, items(under(results, "configs", task).get("metric_list")))
    entry = next((entry for entry in entries if entry.get("metric") == name), {})
    how = str(entry.get("aggregation") or _AGGREGATIONS.get(name, "mean"))
    key = f"{name},{log_filter}"
    total = under(results, "results", task).get(key)
    # A task's own function is logged as its source. Only the total can show that it is a mean.
    known = how in {"mean", "nanmean", "brier_score", *_OF_LIKELIHOOD}
    if not known and (how.isidentifier() or total is None):
        what = repr(how) if how.isidentifier() else "a function of the task's own"
        return LoggedMetric(fault=f"is aggregated by {what}, which is no mean over examples")
    ids = [doc_id for doc_id, _ in logged]
    try:
        scores, lengths = zip(*(_value(value, name, how) for _, value in logged), strict=True)
    except ValueError as error:
        return LoggedMetric(fault=str(error))
    values = pd.Series(scores, ids).dropna() if how == "nanmean" else pd.Series(scores, ids)
    with np.errstate(all="ignore"):
        figure = _OF_LIKELIHOOD.get(how, float)(values.mean() / np.mean(lengths))
    fault = mismatch(figure, total)
    notes = [] if total is not None else ["The harness's total was not found to check against."]
    if how in _OF_LIKELIHOOD:
        if values.mean() > 0:
            return LoggedMetric(
                fault="is not logged as a log-likelihood, so its aggregation is unknown"
            )
        notes.append(f"Each value is a document's log-likelihood, which ranks as {name} does.")
        return LoggedMetric(values, True, fault, tuple(notes))
    stated = under(results, "higher_is_better", task).get(name, entry.get("higher_is_better"))
    higher = stated if isinstance(stated, bool) else False if how == "brier_score" else None
    return LoggedMetric(values, higher, fault, tuple(notes), _group_totals(results, task, key))


def _value(logged: Any, name: str, how: str) -> tuple[float, float]:
    """A document's value, and its length where the harness divides by that."""
    if not isinstance(logged, list):
        return as_score(logged), 1
    # Only the harness's own lengths, in words or bytes, are sure to be the same for every model.
    if len(logged) == 2 and how in _OF_LIKELIHOOD and name in _AGGREGATIONS:
        return as_score(logged[0]), as_score(logged[1])
    if len(logged) == 2 and how == "brier_score":  # the probabilities are as NumPy prints an array
        truth = as_score(logged[0])
        chances = [as_score(chance) for chance in re.findall(r"[^\s,\[\]]+", str(logged[1]))]
        if truth in range(len(chances)) and all(0 <= chance <= 1 for chance in chances):
            return sum((chance - (at == truth)) ** 2 for at, chance in enumerate(chances)), 1
    raise ValueError("is not one number an example: it is computed over all examples at once")


def _group_totals(
    results: dict[str, Any], task: str | None, key: str
) -> dict[frozenset[str], float]:
    """The file does not record ``weight_by_size``, so only a group's figure can show it."""
    members = under(results, "group_subtasks")

    def tasks_of(name: str, above: tuple[str, ...] = ()) -> frozenset[str]:
        inner = [str(one) for one in items(members.get(name)) if one not in above]
        return frozenset(t for one in inner for t in tasks_of(one, (*above, name))) or frozenset(
            [name]
        )

    totals = {
        tasks_of(group): number(under(results, "results", group).get(key)) for group in members
    }
    return {tasks: total for tasks, total in totals.items() if task in tasks and total is not None}
