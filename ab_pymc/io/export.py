"""A comparison written for people: its summary as a table, or the whole report."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ab_pymc import arguments
from ab_pymc.agnostic.closed_forms import Pair
from ab_pymc.agnostic.result import Comparison
from ab_pymc.errors import InputError
from ab_pymc.io.findings import Findings
from ab_pymc.io.summary_tables import as_csv, as_latex, as_markdown
from ab_pymc.tables.units import ROPE_CAUTION
from ab_pymc.writing import PathLike, check_writable, replacing

_TABLES = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}
_PAGES = (".html", ".htm")


def export(
    result: Comparison,
    path: PathLike,
    *,
    top: int | None = None,
    pair: Pair | None = None,
    check: bool = True,
) -> None:
    """The work of :meth:`Comparison.export`."""
    checked = is_report(path) & arguments.flag("check", check)
    top = None if top is None else arguments.whole_number("top", top, at_least=1)
    if pair is not None:
        if not isinstance(pair, Pair):
            raise InputError(f"pair must be what result.pair(first, second) returns, not {pair!r}.")
        with _rope_already_judged():
            pair = result.pair(*pair.names, pair.rope)  # so that it cannot be another result's
    check_writable([path])
    write(Findings(result, result.check() if checked else None, pair, top), path)


@contextmanager
def _rope_already_judged() -> Iterator[None]:
    """A pair was warned of its rope when it was made."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ROPE_CAUTION)
        yield


def is_report(path: PathLike) -> bool:
    """Whether the name is a report's, or else a table's. Any other ending is refused."""
    ending = Path(path).suffix.lower()
    if ending not in (*_TABLES, *_PAGES):
        raise InputError(
            f"Cannot tell a format from {path}. End it in .csv, .md or .tex for the summary, or in "
            ".html for the report."
        )
    return ending in _PAGES


def write(findings: Findings, path: PathLike) -> None:
    """Write the file whole, or leave what was there."""
    if is_report(path):
        from ab_pymc.io.report import as_report

        with _rope_already_judged():
            text = as_report(findings)
    else:
        text = _TABLES[Path(path).suffix.lower()](findings)
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode(errors="backslashreplace"))
