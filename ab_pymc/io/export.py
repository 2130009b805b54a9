"""A comparison written for people: its summary as a table, or the whole report."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ab_pymc import arguments
from ab_pymc.agnostic.exact.closed_forms import Pair
from ab_pymc.agnostic.margins import checked_width
from ab_pymc.agnostic.result import Comparison, run_of
from ab_pymc.algorithms.comparison import AlgorithmComparison
from ab_pymc.algorithms.result import Result
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check
from ab_pymc.io import paper
from ab_pymc.io.findings import Findings
from ab_pymc.io.summary_tables import as_csv, as_latex, as_markdown
from ab_pymc.tables.units import ROPE_CAUTION
from ab_pymc.writing import PathLike, check_writable, replacing

_TABLES = (".csv", ".md", ".tex")
_PAGES = (".html", ".htm")


def export(
    result: Comparison,
    path: PathLike,
    *,
    top: int | None = None,
    pair: Pair | None = None,
    check: bool = True,
    margin: float = 0.0,
) -> None:
    """The work of :meth:`Comparison.export`."""
    checked, top = _settled(path, check, top)
    margin = checked_width(run_of(result).problem, "margin", margin)
    if pair is not None:
        if not isinstance(pair, Pair):
            raise InputError(f"pair must be what result.pair(first, second) returns, not {pair!r}.")
        with rope_already_judged():
            pair = result.pair(*pair.names, pair.rope)  # so that it cannot be another result's
    write(Findings(result, result.check() if checked else None, pair, top, margin=margin), path)


def export_algorithms(
    result: AlgorithmComparison, path: PathLike, top: int | None, check: bool
) -> None:
    """The work of :meth:`AlgorithmComparison.export`."""
    checked, top = _settled(path, check, top)
    verdict = None
    if checked:
        with suppress(InputError):  # with nothing to sample, the report says "not checked"
            verdict = result.check(random_seed=result._sampling.branch("check").seed)
    write_algorithms(result, result._leaders, verdict, path, top)


def _settled(path: PathLike, check: bool, top: int | None) -> tuple[bool, int | None]:
    checked = is_report(path) & arguments.flag("check", check)
    top = None if top is None else arguments.whole_number("top", top, at_least=1)
    check_writable([path])
    return checked, top


@contextmanager
def rope_already_judged() -> Iterator[None]:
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
    if not is_report(path):
        return _write_table(paper.of_predictors(findings), path)
    from ab_pymc.io.report import as_report

    with rope_already_judged():
        return _write_text(as_report(findings), path)


def write_algorithms(
    result: AlgorithmComparison,
    detail: Result,
    check: Check | None,
    path: PathLike,
    top: int | None = None,
    command: str | None = None,
) -> None:
    """Likewise. ``detail`` is the pair that the report shows."""
    if not is_report(path):
        return _write_table(paper.of_algorithms(result, check, top), path)
    from ab_pymc.io.report import algorithms_report

    return _write_text(algorithms_report(result, detail, check, top, command), path)


def _write_table(table: paper.PaperTable, path: PathLike) -> None:
    ending = Path(path).suffix.lower()
    if ending == ".tex":
        return _write_text(as_latex(table, Path(path).stem), path)
    return _write_text((as_csv if ending == ".csv" else as_markdown)(table), path)


def _write_text(text: str, path: PathLike) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode(errors="backslashreplace"))
