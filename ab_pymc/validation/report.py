"""The result of validating an implementation."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from ab_pymc.messages import on_command_line, option
from ab_pymc.render.blocks import Block, Code, Displayed, Grid, Paragraph
from ab_pymc.validation.cases import TARGETS
from ab_pymc.validation.examination import POWER, CaseRow, Outcome
from ab_pymc.wording import counted, listed, printable

_MOST_ROWS, _MOST_COLUMNS = 12, 4
_MOST_FAILURES = 12
_LONGEST_TEST = 4000


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Displayed):
    """What :func:`validate` found. It is true if it passed.

    Attributes
    ----------
    target, false_alarm
        As given.
    not_tested
        Why each case that did not run was left out, by name.
    suggestions
        Known mistakes that would give the same answers as the implementation.
    notes
        What limited the test.
    test_to_paste
        The shrunk table of a failure, as a test in Python.
    pattern
        What the shrunk table has that a passing one lacks.
    """

    target: str
    false_alarm: float
    not_tested: Mapping[str, str]
    suggestions: tuple[str, ...]
    notes: tuple[str, ...]
    _outcomes: tuple[Outcome | CaseRow, ...]
    _breaches: tuple[tuple[str, str], ...] = ()
    test_to_paste: str | None = None
    pattern: str | None = None

    @property
    def passed(self) -> bool:
        """Whether every case that ran passed, and any did run."""
        tested = [row for row in self._rows if row.group != "contract"]
        return bool(tested) and not any(row.reason for row in self._rows)

    @property
    def findings(self) -> dict[str, str]:
        """How each broken clause of the calling contract was broken. Under ``strict`` they fail."""
        return dict(self._breaches)

    @property
    def table(self) -> pd.DataFrame:
        """One row a case, with the largest ``error`` in its answer and the least ``detectable``."""
        columns = ["case", "group", "rows", "predictors", "passed", "error", "detectable", "reason"]
        rows = [
            [r.name, r.group, *r.size, not r.reason, r.error, r.detectable, r.reason]
            for r in self._rows
        ]
        return pd.DataFrame(rows, columns=columns).set_index("case")

    @property
    def detectable(self) -> float:
        """An error this large, on any small case, would be caught 95 times in 100.

        Without small cases, as on your own tables, it is the largest of any case.
        """
        return float(_sharpest(self.table)["detectable"].max())

    @property
    def smallest_failure(self) -> dict[str, Any] | None:
        """A dict of ``case``, ``losses``, ``options``, ``expected``, ``got`` and ``reason``.

        For an exact target it also has ``given``, the arguments of the call. If the failure needs
        an earlier call, ``before`` has the ``losses`` and ``options`` of that.
        """
        failed = [row for row in self._rows if row.reason]
        if not failed:
            return None
        row = min(failed, key=lambda r: (not r.shown, r.name != "shrunk", np.prod(r.size)))
        shown = {"losses": None, "options": {}, "expected": None, "got": None, **row.shown}
        return {"case": row.name, **deepcopy(shown), "reason": row.reason}

    def assert_passed(self) -> None:
        """Raise an AssertionError that holds the whole report, unless it passed."""
        __tracebackhide__ = True  # pytest then points at the caller
        if not self.passed:
            raise AssertionError(repr(self))

    def __bool__(self) -> bool:
        return self.passed

    @property
    def _rows(self) -> list[CaseRow]:
        return [outcome.row for outcome in self._outcomes]

    def _blocks(self) -> list[Block]:
        """Each group of cases, the failures with their likely cause, and last the verdict."""
        table = self.table
        rows = [
            [
                str(group),
                f"{part['passed'].sum()} of {len(part)}",
                *(_span(part[key][part[key] > 0], ",.0f") for key in ("rows", "predictors")),
                _span(part["detectable"].dropna(), ".2g"),
            ]
            for group, part in table.groupby("group", sort=False)
        ]
        blocks: list[Block] = [Grid(["cases", "passed", "rows", "predictors", "detectable"], rows)]
        failed = table[~table["passed"].astype(bool) & (table["group"] != "contract")]
        if len(failed):
            rows = [
                [str(name), f"{rows:,} x {columns}", "" if np.isnan(error) else f"{error:.2g}"]
                for name, rows, columns, error in failed[
                    ["rows", "predictors", "error"]
                ].itertuples()
            ]
            more = [[f"and {len(rows) - _MOST_FAILURES} more", "", ""]] * (
                len(rows) > _MOST_FAILURES
            )
            blocks.append(Grid(["FAIL", "size", "error"], rows[:_MOST_FAILURES] + more))
        for why in dict.fromkeys(self.not_tested.values()):
            names = [f"'{name}'" for name, reason in self.not_tested.items() if reason == why]
            blocks.append(Paragraph(f"{listed(names, 2)}: {why}.", "Not tested"))
        blocks += [Paragraph(note, "Note") for note in self.notes]
        blocks += [
            Paragraph(f"A caller expects that {clause}, but {breach.removesuffix('.')}.", "Finding")
            for clause, breach in self.findings.items()
        ]
        if len(failed) and (failure := self.smallest_failure):
            blocks += _failure_blocks(self, failure)
            blocks += [Paragraph(self.pattern, "Pattern")] if self.pattern else []
        blocks += [Paragraph(f"{mistake}.", "Looks like") for mistake in self.suggestions]
        return [*blocks, _verdict(self)]


def validation_json(report: Validation) -> dict[str, Any]:
    """The report, for ``--json``."""
    return {
        "passed": report.passed,
        "target": report.target,
        "false_alarm": report.false_alarm,
        "detectable": report.detectable,
        "cases": report.table.to_dict("index"),
        "smallest_failure": report.smallest_failure,
        "suggestions": report.suggestions,
        "not_tested": dict(report.not_tested),
        "notes": report.notes,
        "findings": dict(report.findings),
        "test_to_paste": report.test_to_paste,
        "pattern": report.pattern,
    }


def validation_junit(report: Validation) -> bytes:
    """The report as JUnit XML, with a test for each case. Findings and notes are its output."""
    rows, name = report._rows, f"ab_pymc.validate.{report.target}"
    if not rows:
        rows = [CaseRow("any case", "all", "no case could be tested")]
    counts = {
        "tests": len(rows) + len(report.not_tested),
        "failures": sum(bool(row.reason) for row in rows),
        "errors": 0,
        "skipped": len(report.not_tested),
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {k: str(v) for k, v in counts.items()})
    suite.set("name", name)
    tests = [(row.name, row.group, "failure", row.reason) for row in rows]
    tests += [(case, "not tested", "skipped", why) for case, why in report.not_tested.items()]
    for case, group, kind, message in tests:
        names = {"classname": f"{name}.{group}", "name": printable(case)}
        element = ElementTree.SubElement(suite, "testcase", names)
        if message:
            ElementTree.SubElement(element, kind, message=printable(message))
    output = ElementTree.SubElement(suite, "system-out")
    output.text = "\n".join(map(printable, repr(report).split("\n")))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def _span(values: pd.Series, style: str) -> str:
    ends = [f"{end:{style}}" for end in (values.min(), values.max())] if len(values) else []
    return " to ".join(dict.fromkeys(ends))


def _sharpest(table: pd.DataFrame) -> pd.DataFrame:
    small = table[table["group"] == "small"]
    return small if len(small) else table[table["group"] != "contract"]


def _failure_blocks(report: Validation, failure: dict[str, Any]) -> list[Block]:
    sentence = f"The smallest failure is '{failure['case']}': {failure['reason'].rstrip('.')}."
    blocks: list[Block] = [Paragraph(sentence, tone="strong")]
    losses, test = failure["losses"], report.test_to_paste
    if test is not None and len(test) <= _LONGEST_TEST:
        how = "As a test, with numpy as np, ab_pymc as ab and your function as fn:"
        return [*blocks, Paragraph(how), Code(test)]
    if report.target not in TARGETS or len(losses) > _MOST_ROWS or losses.shape[1] > _MOST_COLUMNS:
        where = option("json") if on_command_line.get() else "smallest_failure"
        return [*blocks, Paragraph(f"Its input is in {where}.")]
    rows = [[f"row {i + 1}", *(f"{x:.14g}" for x in row)] for i, row in enumerate(losses)]
    for title, key in (("right Pr(best)", "expected"), ("its Pr(best)", "got")):
        if failure[key] is not None:
            rows.append([title, *(f"{p:.4f}" for p in failure[key])])
    return [*blocks, Grid(["", *(f"f{j + 1}" for j in range(losses.shape[1]))], rows)]


def _verdict(report: Validation) -> Paragraph:
    table = report.table
    rate = f"A correct implementation fails with probability at most {100 * report.false_alarm:g}%."
    if table["passed"].all() and not report.passed:
        return Paragraph("FAILED: no case could be tested, for the reasons above.", tone="bad")
    if not report.passed:
        groups = table.groupby("group", sort=False)["passed"]
        counts = [f"{(~ok).sum()} of {len(ok)} in '{name}'" for name, ok in groups if not ok.all()]
        text = f"FAILED for the target '{report.target}': {listed(counts, 12)}."
        return Paragraph(f"{text} {rate}" if report.target in TARGETS else text, tone="bad")
    text = f"Passed all {counted(len(table), 'case')} for the target '{report.target}'"
    if report.target not in TARGETS:
        return Paragraph(f"{text}, to within {report.detectable:g}.", tone="good")
    sharpest = _sharpest(table)
    others = table.drop(sharpest.index)["detectable"].dropna()
    which = (
        f"the {len(sharpest)} small cases, of up to {sharpest['rows'].max()} rows and "
        f"{sharpest['predictors'].max()} predictors,"
        if len(others)
        else "these cases"
    )
    text += (
        f". On {which} an error of {report.detectable:.4f} in Pr(best) would have been caught with "
        f"probability {POWER:.0%}."
    )
    if len(others):
        text += f" On the other {len(others)} it takes an error of {_span(others, '.2g')}."
    return Paragraph(f"{text} {rate}", tone="good")
