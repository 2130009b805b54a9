"""Inspect's JSON logs: one document a run, with a sample for each example and epoch."""

import hashlib
from typing import Any

import numpy as np

from ab_pymc.errors import InputError, warn
from ab_pymc.io.cells import number
from ab_pymc.io.logs import Log, Sample, field_of
from ab_pymc.io.source import Source
from ab_pymc.tables import vocabulary

# As Inspect's value_to_float: correct, partly correct, incorrect, no answer.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_ANSWERS = {"yes": 1.0, "no": 0.0}


def read_inspect_log(documents: list[Any], source: Source, groups: str | None) -> Log:
    """One model's scores on one task, by scorer."""
    log, *more = documents
    run, samples = log["eval"], log.get("samples")
    if more or not isinstance(run, dict):
        raise InputError("This is not one Inspect log. Give each log as a file of its own.")
    if not isinstance(samples, list) or not samples:
        raise InputError(
            "The Inspect log has no samples. Run the evaluation without --no-log-samples, and "
            "export it without --header-only."
        )
    model = str(run.get("model") or source.name)
    notes = []
    if log.get("status", "success") != "success":
        notes.append(f"The run of {model!r} did not finish: its status is {log['status']!r}.")
        warn(f"{notes[0]} The examples that it reached may be the quicker ones.")
    reducers = field_of(run.get("config"), "epochs_reducer")
    if field_of(run.get("config"), "epochs") not in (None, 1) and "mean" not in (
        reducers or "mean"
    ):
        notes.append(f"Inspect reduced the epochs by {reducers}, so its figures differ from ours.")
    read = [_sample(at, sample, groups) for at, sample in enumerate(samples, 1)]
    # Inspect records no direction; its scores are merits, unless a custom one is named as a loss.
    directions: dict[str, bool | None] = {
        name: not vocabulary.is_loss(name) for sample in read for name in sample.scores
    }
    task = None if run.get("task") is None else str(run["task"])
    return Log("Inspect", model, task, read, directions, has_epochs=True, notes=tuple(notes))


def _sample(at: int, sample: Any, groups: str | None) -> Sample:
    if not isinstance(sample, dict) or not isinstance(sample.get("id"), int | float | str):
        raise InputError(f"Sample {at:,} of the Inspect log has no id.")
    scores: dict[str, float | str] = {}
    by_scorer = sample.get("scores")
    for scorer, score in by_scorer.items() if isinstance(by_scorer, dict) else ():
        value = score.get("value") if isinstance(score, dict) else None
        if isinstance(value, dict):
            scores |= {f"{scorer}.{key}": _score(item) for key, item in value.items()}
        elif _score(value) == _score(value):  # an unscored sample holds null or NaN
            scores[scorer] = _score(value)
    group = field_of(sample.get("metadata"), groups)
    return Sample(str(sample["id"]).removesuffix(".0"), scores, _content(sample), group)


def _score(value: Any) -> float | str:
    if value is None:
        return np.nan
    known = _GRADES.get(value, _ANSWERS.get(value.lower())) if isinstance(value, str) else None
    score = number(value) if known is None else known
    return f"is {str(value)[:40]!r}, not a grade or a number" if score is None else score


def _content(sample: dict[str, Any]) -> str | None:
    """A digest of the question. Messages have random ids, so only the user's words count."""
    question = sample.get("input")
    if isinstance(question, list):
        question = [
            _words(message.get("content"))
            for message in question
            if isinstance(message, dict) and message.get("role") == "user"
        ]
    return hashlib.sha256(ascii(question).encode()).hexdigest() if question else None


def _words(content: Any) -> Any:
    parts = content if isinstance(content, list) else [{"text": content}]
    return [part["text"] for part in parts if isinstance(part, dict) and "text" in part]
