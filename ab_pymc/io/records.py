"""JSON Lines, and the shapes in which JSON holds a table."""

import json
from collections import Counter
from collections.abc import Generator, Iterable
from typing import Any

import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.io import cells
from ab_pymc.io.formats import Format
from ab_pymc.io.source import Text
from ab_pymc.io.workbooks import from_grid
from ab_pymc.tables import limits
from ab_pymc.tables.choices import quoted
from ab_pymc.tables.columns import refuse_duplicates

_DEEPEST = 4


def json_values(text: Text) -> Generator[Any]:
    """Each line's value, or the one value of a document. A list of objects counts as its items."""
    with text.open() as stream:
        lines = ((at, line) for at, line in enumerate(stream, 1) if line.strip())
        if text.lines < 2:
            limits.check_size(text.source.size, limits.MAX_DOCUMENT_BYTES)
        at, first = next(lines, (0, ""))
        if not first:
            return
        try:
            value = _loads(first, at)
        except InputError:
            limits.check_size(text.source.size, limits.MAX_DOCUMENT_BYTES)
            value = _loads(first + stream.read(), at)
        second = next(lines, None)
        if second is None:
            yield from value if isinstance(value, list) else [value]
            return
        yield value
        yield _loads(second[1], second[0])
        yield from (_loads(line, at) for at, line in lines)


def read_records(values: Iterable[Any], form: Format) -> tuple[pd.DataFrame, list[str]]:
    """The typed table of objects or lists, one a row, or of one object that holds the columns."""
    rows = [row for row in values if row != {}]
    if len(rows) == 1 and isinstance(rows[0], dict):
        rows = _unwrapped(rows[0])
    if rows and all(isinstance(row, list) for row in rows):
        limits.check_shape(len(rows), max(map(len, rows)))
        return from_grid(rows, form, keep_empty=True)
    for at, row in enumerate(rows):
        if not isinstance(row, dict):
            raise InputError(f"Item {at + 1} is not an object. Give one object for each row.")
        rows[at] = _flat(row)
    keys = list(dict.fromkeys(key for row in rows for key in row))
    limits.check_shape(len(rows), len(keys))
    names = [cells.tidy(key) for key in keys]
    refuse_duplicates(names)
    frame = pd.DataFrame([[row.get(key) for key in keys] for row in rows], None, names, object)
    return cells.typed(frame, form.decimal)


def _loads(text: str, line: int) -> Any:
    try:
        value = _DECODER.decode(text)
        if "\\ud" in text or "\\uD" in text:  # half an emoji, which no output could hold
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        return value
    except json.JSONDecodeError as error:
        at = line + min(error.lineno - 1, text.rstrip().count("\n"))
        problem = f"Line {at:,} is not valid JSON ({error.msg}, column {error.colno})"
    except InputError as error:
        problem = f"From line {line:,}, {error}"
    except (RecursionError, ValueError):
        problem = f"From line {line:,}, the JSON is nested too deeply or has too long a number"
    raise InputError(f"{problem}. Correct it, or write the file again.")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        repeated = [key for key, times in Counter(key for key, _ in pairs).items() if times > 1]
        raise InputError(f"an object has the duplicate key {quoted(repeated)}")
    return content


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _flat(row: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """{"score": {"a": 1}} as {"score.a": 1}."""
    flat: dict[str, Any] = {}
    for key, value in row.items():
        if isinstance(value, dict) and depth < _DEEPEST:
            flat |= {f"{key}.{inner}": item for inner, item in _flat(value, depth + 1).items()}
        else:
            flat[key] = "[...]" if isinstance(value, dict | list) else value
    return flat


def _unwrapped(document: dict[str, Any]) -> list[Any]:
    """The rows of a document such as DataFrame.to_json writes, in any of its orientations."""
    if "results" in document and "n-shot" in document:
        raise InputError(
            "These are lm-evaluation-harness's averages. Run it with --log_samples, and give the "
            "samples_*.jsonl files."
        )
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if {"columns", "data"} <= set(lists) and all(isinstance(row, list) for row in lists["data"]):
        index = lists.get("index", [])
        if len(index) != len(lists["data"]):
            return [lists["columns"], *lists["data"]]
        rows = ([label, *row] for label, row in zip(index, lists["data"], strict=True))
        return [["", *lists["columns"]], *rows]
    records = [value for value in lists.values() if value and isinstance(value[0], dict)]
    if len(records) == 1:
        return records[0]
    if lists and len(lists) == len(document) and not records:
        if len({len(value) for value in lists.values()}) > 1:
            raise InputError(f"The lists {quoted(lists)} differ in length. Give one value a row.")
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if document and all(isinstance(value, dict) for value in document.values()):
        ids = list(dict.fromkeys(key for column in document.values() for key in column))
        limits.check_shape(len(ids), len(document))
        return [
            {"Unnamed: 0": key} | {name: column.get(key) for name, column in document.items()}
            for key in ids
        ]
    return [document]
