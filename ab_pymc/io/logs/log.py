"""The files that lm-evaluation-harness and Inspect write, each as one model's run on one task."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from glob import escape
from pathlib import Path
from typing import Any

import numpy as np

from ab_pymc.errors import InputError
from ab_pymc.io.cells import number
from ab_pymc.io.source import DATED, File, located, plain_name, read_bytes

HARNESS = "lm-evaluation-harness"
# Under these names the harness logs a document's log-likelihood, of which more is better.
LIKELIHOODS = ("perplexity", "word_perplexity", "byte_perplexity", "bits_per_byte")
_NOT_METRICS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter"}
_NOT_METRICS |= {"doc_hash", "prompt_hash", "target_hash", "metrics"}
# As Inspect's value_to_float: correct, partly correct, incorrect, no answer.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_ANSWERS = {"yes": 1.0, "no": 0.0}


@dataclass(frozen=True, slots=True)
class Sample:
    """One answer to one example. A score is a number, NaN if absent, or text that says why not."""

    id: str
    scores: dict[str, float | str]
    content: str | None = None  # a digest of the question
    labels: tuple[Any, ...] = ()  # its values of the fields that were asked for
    filter: str = "none"


@dataclass(frozen=True)
class Log:
    """One model's run on one task."""

    tool: str
    path: File
    model: str
    task: str | None
    samples: list[Sample]
    directions: dict[str, bool]  # by metric, whether the log shows that higher is better
    settings: dict[str, Any]
    run: str = ""  # the same for the tasks that one command ran
    label: str = ""  # what the user called the file
    full_name: str | None = None  # the model's own name, where ``model`` is its folder's
    task_args: dict[str, Any] = field(default_factory=dict)
    status: str = "success"
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Companion:
    """A file that a tool writes beside its logs, and what to say if it comes without them."""

    path: File
    refusal: str


def from_json(
    first: Any, values: Iterator[Any], path: File, fields: dict[str, str]
) -> Log | Companion | None:
    """The log that a file's JSON values make, if they are a tool's and not a table."""
    keys = set(first) if isinstance(first, dict) else set()
    if {"doc_id", "filtered_resps"} <= keys:
        return _from_harness(values, path, fields)
    if {"eval", "status"} <= keys or {"eval", "plan"} <= keys:
        if len(list(values)) > 1:
            raise InputError("This is not one Inspect log. Give each log as a file of its own.")
        samples = first.get("samples")
        return from_inspect(first, samples if isinstance(samples, list) else [], path, fields)
    if {"results", "n-shot"} <= keys:
        advice = "Run it with --log_samples, and give the samples_*.jsonl files."
        return Companion(path, f"These are {HARNESS}'s averages. {advice}")
    listing = keys and all(
        re.search(r"\.(eval|json)$", k) and "status" in _at(first, k) for k in keys
    )
    if {"eval_set_id", "tasks"} <= keys or listing:
        return Companion(
            path, "This is Inspect's list of its logs. Give the logs, or their folder."
        )
    return None


def flat(row: dict[str, Any], depth: int = 4) -> dict[str, Any]:
    """{"score": {"a": 1}} as {"score.a": 1}."""
    found: dict[str, Any] = {}
    for key, value in row.items():
        if isinstance(value, dict) and depth:
            found |= {f"{key}.{inner}": item for inner, item in flat(value, depth - 1).items()}
        else:
            found[key] = "[...]" if isinstance(value, dict | list) else value
    return found


def _from_harness(lines: Iterable[Any], path: File, fields: dict[str, str]) -> Log:
    """``samples_<task>_<date>.jsonl``, or up to version 0.4.2 ``<model_args>_<task>.jsonl``."""
    folder, name = located(path).parent, plain_name(path)
    model, task, run, label, about = Path(name).stem, None, "", Path(name).stem, {}
    if name.startswith("samples_") and (dated := DATED.fullmatch(name)):
        model, task, run = folder.name, dated["stem"].removeprefix("samples_"), dated["date"]
        for file, results in _results_in(folder, f"*_{escape(run)}.json*"):
            label, about = file.name.partition(f"_{run}")[0], results
    elif path != "-":
        for _, results in _results_in(folder, "results*.json"):
            start = re.sub("[/=]", "__", str(_at(results, "config").get("model_args"))) + "_"
            if model.startswith(start) and model.removeprefix(start) in _at(results, "configs"):
                task, about = model.removeprefix(start), results
                model = start[:-1].removeprefix("pretrained__") or folder.name
                break
    samples = [_harness_sample(at, line, fields) for at, line in enumerate(lines, 1)]
    declared = _at(about, "higher_is_better", task) | dict.fromkeys(LIKELIHOODS, True)
    directions = {"brier_score": False} | {k: v for k, v in declared.items() if isinstance(v, bool)}
    samples = _with_filters(samples, _at(about, "configs", task).get("filter_list"))
    full_name = str(about.get("model_name") or "") or None
    settings = _harness_settings(about, str(task))
    return Log(HARNESS, path, model, task, samples, directions, settings, run, label, full_name)


def _harness_settings(results: dict[str, Any], task: str) -> dict[str, Any]:
    config = _at(results, "config")  # its model_args are a dict, or text such as "a=1,b=2"
    return {
        **(
            _at(config, "model_args")
            or dict(re.findall(r"([^,=]+)=([^,]*)", str(config.get("model_args"))))
        ),
        **_at(results, "configs", task, "generation_kwargs"),
        "num_fewshot": _at(results, "n-shot").get(task),
        "chat_template": bool(results.get("chat_template")),
        "system_instruction": results.get("system_instruction"),
        "backend": config.get("model"),
        "seed": config.get("random_seed"),
    }


def _results_in(folder: Path, pattern: str) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The run's averages and settings, if their file is still beside the samples."""
    for file in folder.glob(pattern):
        if plain_name(file).endswith(".json"):
            with suppress(OSError, ValueError, RecursionError):
                yield file, _at(json.loads(read_bytes(file)))


def _harness_sample(at: int, line: Any, fields: dict[str, str]) -> Sample:
    if not isinstance(_at(line).get("doc_id"), int | float | str):
        raise InputError(f"Record {at:,} has no doc_id, as each line of a sample log must.")
    names = line.get("metrics")
    if not isinstance(names, list):  # older versions do not list them
        names = [key for key in line if key not in _NOT_METRICS]
    scores = {name: _harness_score(name, line.get(name)) for name in map(str, names)}
    content = line.get("doc_hash")
    if content is None and "doc" in line:  # as the harness has computed it since 0.4.3
        content = _digest(json.dumps(line["doc"], indent=2, ensure_ascii=False))
    return Sample(
        str(line["doc_id"]).removesuffix(".0"),
        # RULER has a metric for each length of text, and logs -1 under the other lengths.
        {name: score for name, score in scores.items() if not (name.isdigit() and score == -1)},
        content if isinstance(content, str) else None,
        _labels(_at(line, "doc"), fields),
        str(line.get("filter", "")),
    )


def _with_filters(samples: list[Sample], declared: Any) -> list[Sample]:
    """Up to version 0.4.6 no line names its filter: each document comes once for each in turn."""
    seen: Counter[tuple[str, str | None]] = Counter()
    turns = []
    for sample in samples:
        turns.append(seen[sample.id, sample.content])
        seen[sample.id, sample.content] += not sample.filter
    names = (
        [str(_at(entry).get("name")) for entry in declared] if isinstance(declared, list) else []
    )
    if len(names) != (count := max(turns) + 1):
        names = [str(at + 1) for at in range(count)] if count > 1 else ["none"]
    return [
        s if s.filter else replace(s, filter=names[at])
        for s, at in zip(samples, turns, strict=True)
    ]


def _harness_score(name: str, value: Any) -> float | str:
    if isinstance(value, list) and len(value) == 2:
        if name in LIKELIHOODS:
            value = value[0]  # the other is the document's length, the same for every model
        elif name == "brier_score":  # the probabilities are logged as NumPy prints an array
            truth = number(value[0])
            chances = [number(chance) for chance in re.findall(r"[^\s,\[\]]+", str(value[1]))]
            if truth in range(len(chances)) and all(p is not None and 0 <= p <= 1 for p in chances):
                return sum(((p or 0) - (at == truth)) ** 2 for at, p in enumerate(chances))
            return "is not an answer and the probability of each choice"
    if isinstance(value, list):
        return "is not one number: the metric is computed over all examples at once"
    return _score(value, "a number")


def from_inspect(
    log: dict[str, Any], samples: Iterable[Any], path: File, fields: dict[str, str]
) -> Log:
    """A run of Inspect, from its header and a sample for each example and epoch."""
    run, read, graded = _at(log, "eval"), [], set()
    model = str(run.get("model") or plain_name(path))
    for at, sample in enumerate(samples, 1):
        if not isinstance(_at(sample).get("id"), int | float | str):
            raise InputError(f"Sample {at:,} of the Inspect log has no id.")
        by_scorer = _at(sample, "scores") or {"score": sample.get("score")}  # the first format
        values = flat({name: _at(score).get("value") for name, score in by_scorer.items()})
        graded |= {name for name, value in values.items() if value in _GRADES}
        scores = {name: _inspect_score(value) for name, value in values.items()}
        scores = {name: score for name, score in scores.items() if score == score}  # scored
        if sample.get("invalidation"):
            scores = dict.fromkeys(scores, np.nan)
        labels = _labels(_at(sample, "metadata"), fields)
        read.append(Sample(str(sample["id"]).removesuffix(".0"), scores, _question(sample), labels))
    reducers, notes = _at(run, "config").get("epochs_reducer") or ["mean"], []
    if _at(run, "config").get("epochs") not in (None, 1) and "mean" not in str(reducers):
        notes.append(f"Inspect reduced the epochs by {reducers}, so its figures differ from ours.")
    settings = _at(run, "model_args") | _at(run, "model_generate_config") | _at(run, "solver_args")
    return Log(
        "Inspect",
        path,
        model,
        None if run.get("task") is None else str(run["task"]),
        read,
        dict.fromkeys(graded, True),
        settings | {key: run.get(key) for key in ("solver", "task_version")},
        run=str(run.get("run_id", "")),
        label=Path(plain_name(path)).stem,
        task_args=_at(run, "task_args"),
        status=str(log.get("status", "success")),
        notes=tuple(notes),
    )


def _inspect_score(value: Any) -> float | str:
    known = _GRADES.get(value, _ANSWERS.get(str(value).lower()))
    return _score(value, "a grade or a number") if known is None else known


def _score(value: Any, wanted: str) -> float | str:
    score = np.nan if value is None else number(value)
    return f"is {str(value)[:40]!r}, not {wanted}" if score is None else score


def _question(sample: dict[str, Any]) -> str | None:
    """Messages have random ids, so only the user's words count."""
    question = sample.get("input")
    if isinstance(question, list):
        said = [
            message.get("content") for message in question if _at(message).get("role") == "user"
        ]
        parts = [
            part for one in said for part in (one if isinstance(one, list) else [{"text": one}])
        ]
        question = [part["text"] for part in parts if "text" in _at(part)]
    return _digest(ascii(question)) if question else None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _at(value: Any, *keys: str | None) -> dict[str, Any]:
    """The object under these keys, or an empty one if the file has something else there."""
    for key in keys:
        value = _at(value).get(str(key))
    return value if isinstance(value, dict) else {}


def _labels(example: dict[str, Any], fields: dict[str, str]) -> tuple[Any, ...]:
    values = map(example.get, fields.values())
    return tuple(str(value) if isinstance(value, list | dict) else value for value in values)
