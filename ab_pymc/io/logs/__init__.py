"""The logs of lm-evaluation-harness and Inspect, read as their tools score them.

``harness`` and ``inspect`` each turn a file into a :class:`Log`. ``runs`` says which task and which
predictor each log is, and ``results`` chooses one score of them all.
"""

from collections.abc import Iterator
from typing import Any

from ab_pymc.io.logs import harness, inspect
from ab_pymc.io.logs.inspect import from_inspect
from ab_pymc.io.logs.log import Companion, Log, flat, under
from ab_pymc.io.logs.results import log_results, note_pooling
from ab_pymc.io.source import File

__all__ = ["Companion", "Log", "flat", "from_inspect", "from_json", "log_results", "note_pooling"]


def from_json(
    first: Any, values: Iterator[Any], path: File, fields: dict[str, str]
) -> Log | Companion | None:
    """The log that a file's JSON values make, if they are a tool's and not a table."""
    given = under(first), values, path, fields
    return harness.from_json(*given) or inspect.from_json(*given)
