"""One model's run on one task, whichever tool logged it."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io.cells import number
from ab_pymc.io.source import File
from ab_pymc.tables.labels import as_text


@dataclass(frozen=True)
class LoggedMetric:
    """A metric's value on each example, by id. ``fault`` says why they cannot be compared."""

    values: pd.Series = field(default_factory=pd.Series)
    higher_is_better: bool | None = None
    fault: str | None = None
    notes: tuple[str, ...] = ()
    # The tool's figure for each group of tasks that this task is in, by the group's tasks.
    group_totals: dict[frozenset[str], float] = field(default_factory=dict)


@dataclass(frozen=True)
class Log:
    """A run, with every way in which it was scored.

    ``metrics`` are by filter and then by name. A filter of the harness extracts an answer, and one
    of Inspect is a reducer of epochs. ``filter`` and ``headline`` are the filter and the metric
    that the log itself puts first, if it does.
    """

    tool: str
    path: File
    model: str
    task: str | None
    examples: pd.DataFrame  # as examples_of makes them
    metrics: dict[str, dict[str, LoggedMetric]]
    settings: dict[str, Any]
    run: str = ""  # the same for the tasks that one command ran
    label: str = ""  # what the user called the file
    full_name: str | None = None  # the model's own name, where ``model`` is its folder's
    task_args: dict[str, Any] = field(default_factory=dict)
    status: str = "success"
    filter: str | None = None
    headline: str | None = None
    headline_fault: str | None = None  # why the tool's first figure is none of ``metrics``

    @property
    def questions(self) -> set[tuple[str, str]]:
        """Each example's id, with the digest of its question."""
        return set(self.examples["content"].fillna("").items())

    @property
    def scored(self) -> dict[str, LoggedMetric]:
        """The metrics under ``filter``, once that is chosen."""
        return self.metrics[str(self.filter)]


@dataclass(frozen=True)
class Companion:
    """A file that a tool writes beside its logs, and what to say if it comes without them."""

    path: File
    refusal: str


def examples_of(rows: Iterable[tuple[Any, ...]], fields: dict[str, str]) -> pd.DataFrame:
    """A frame by id, from rows of an id, a digest of its question and its :func:`labels`."""
    frame = pd.DataFrame(list(rows), columns=["id", "content", *fields], dtype=object)
    frame = frame.drop_duplicates(["id", "content"]).set_index("id")
    if not frame.index.is_unique:
        raise InputError(
            "One id stands for different questions, as when the logs of several tasks are put in "
            "one file. Give each task's log as a file of its own."
        )
    return frame.apply(as_text)


def labels(example: dict[str, Any], fields: dict[str, str]) -> list[Any]:
    """An example's values of the fields that were asked for."""
    values = map(example.get, fields.values())
    return [str(value) if isinstance(value, list | dict) else value for value in values]


def id_of(record: Any, key: str, place: str) -> str:
    """A record's id as text, in which 7 and 7.0 are one id."""
    value = under(record).get(key)
    if not isinstance(value, int | float | str):
        raise InputError(f"{place} of the log has no {key}.")
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def as_score(value: Any) -> float:
    """A logged value as a number, and NaN for none. A ValueError says what else it is."""
    if (score := math.nan if value is None else number(value)) is None:
        raise ValueError(f"has the value {str(value)[:40]!r}, not a grade or a number")
    return score


def mismatch(ours: float, total: Any) -> str | None:
    """Both figures, if the log has a total that is not ours. Tools may sum in single precision."""
    theirs = number(total)
    if (
        theirs is None
        or math.isnan(theirs)
        or math.isclose(ours, theirs, rel_tol=1e-5, abs_tol=1e-8)
    ):
        return None
    return f"is {theirs:.6g} by the log's own total, but its examples give {ours:.6g}"


def digest(text: str) -> str:
    """A question in a form that is quick to compare."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def under(value: Any, *keys: str | None) -> dict[str, Any]:
    """The object under these keys, or an empty one if the file has something else there."""
    for key in keys:
        value = under(value).get(str(key))
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    """A list, or an empty one if the file has something else there."""
    return value if isinstance(value, list) else []


def flat(row: dict[str, Any], depth: int = 4) -> dict[str, Any]:
    """{"score": {"a": 1}} as {"score.a": 1}."""
    found: dict[str, Any] = {}
    for key, value in row.items():
        if isinstance(value, dict) and depth:
            found |= {f"{key}.{inner}": item for inner, item in flat(value, depth - 1).items()}
        else:
            found[key] = "[...]" if isinstance(value, dict | list) else value
    return found
