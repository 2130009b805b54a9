"""The files that lm-evaluation-harness writes with ``--log_samples``.

Each is ``<model>/samples_<task>_<date>.jsonl``, with a line for each document and filter.
"""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ab_pymc.errors import InputError
from ab_pymc.io.cells import number
from ab_pymc.io.logs import Log, Sample, field_of
from ab_pymc.io.source import Source
from ab_pymc.tables import vocabulary

_NAME = re.compile(r"samples_(?P<task>.+)_(?P<date>\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl")
_NOT_METRICS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter"}
_NOT_METRICS |= {"doc_hash", "prompt_hash", "target_hash", "metrics"}
# Under these names the harness logs a document's log-likelihood, of which more is better.
_LIKELIHOODS = ("perplexity", "word_perplexity", "byte_perplexity", "bits_per_byte")


def read_lm_eval_log(lines: Iterable[Any], source: Source, groups: str | None) -> Log:
    """One model's scores on one task. The texts are dropped as they are read."""
    samples = [_sample(at, line, groups) for at, line in enumerate(lines, 1)]
    model, task, declared = Path(source.name).stem, None, {}
    if source.path is not None and (named := _NAME.fullmatch(source.name)):
        model, task = source.path.absolute().parent.name, named["task"]
        declared = _declared(source.path.with_name(f"results_{named['date']}.json"), task)
    metrics = {name for sample in samples for name in sample.scores}
    return Log(
        "lm-evaluation-harness",
        model,
        task,
        samples,
        {name: _direction(name, declared) for name in metrics},
        metric_notes={
            name: f"Each value is a document's log-likelihood, which ranks models as {name} does."
            for name in _LIKELIHOODS
        },
    )


def _sample(at: int, line: Any, groups: str | None) -> Sample:
    if not isinstance(line, dict) or not isinstance(line.get("doc_id"), int | float | str):
        raise InputError(f"Record {at:,} has no doc_id, as each line of a sample log must.")
    names = line.get("metrics")
    if not isinstance(names, list):  # older versions do not list them
        names = [key for key in line if key not in _NOT_METRICS]
    content = line.get("doc_hash")
    return Sample(
        str(line["doc_id"]).removesuffix(".0"),
        {str(name): _score(str(name), line.get(str(name))) for name in names},
        content if isinstance(content, str) else None,
        field_of(line.get("doc"), groups),
        str(line.get("filter", "none")),
    )


def _score(name: str, value: Any) -> float | str:
    if value is None:
        return np.nan
    if isinstance(value, list) and len(value) == 2:
        if name in _LIKELIHOODS:
            value = value[0]  # the other is the document's length, the same for every model
        elif name == "brier_score" and isinstance(value[1], list):
            truth, chances = number(value[0]), [number(chance) for chance in value[1]]
            if truth in range(len(chances)) and all(p is not None and 0 <= p <= 1 for p in chances):
                return sum(((p or 0) - (at == truth)) ** 2 for at, p in enumerate(chances))
    if isinstance(value, list):
        return "is not one number: the metric is computed over all examples at once"
    score = number(value)
    return f"is {str(value)[:40]!r}, not a number" if score is None else score


def _declared(results: Path, task: str) -> dict[str, Any]:
    """The directions in the run's file of results, if that is still beside the samples."""
    try:
        return dict(json.loads(results.read_bytes())["higher_is_better"][task])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return {}


def _direction(name: str, declared: dict[str, Any]) -> bool | None:
    if name in _LIKELIHOODS:
        return True
    if isinstance(declared.get(name), bool):
        return declared[name]
    if vocabulary.is_loss(name):
        return False
    return True if vocabulary.is_merit(name) else None
