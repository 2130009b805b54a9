"""The result of validating an implementation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc.blocks import Block, Displayed, Grid, Paragraph
from ab_pymc.validation.verdict import POWER, Outcome
from ab_pymc.wording import counted, listed

_MOST_ROWS, _MOST_COLUMNS = 12, 4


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
    """

    target: str
    false_alarm: float
    not_tested: Mapping[str, str]
    suggestions: tuple[str, ...]
    notes: tuple[str, ...]
    _outcomes: tuple[Outcome, ...]

    @property
    def passed(self) -> bool:
        """Whether every case that ran passed."""
        return not any(outcome.reason for outcome in self._outcomes)

    @property
    def table(self) -> pd.DataFrame:
        """One row a case, with the largest ``error`` in Pr(best) and the least ``detectable``."""
        rows = [
            {
                "case": outcome.case.question.name,
                "group": outcome.case.question.group,
                "rows": outcome.case.question.losses.shape[0],
                "predictors": outcome.case.question.losses.shape[1],
                "passed": not outcome.reason,
                "error": outcome.error,
                "detectable": outcome.detectable,
                "reason": outcome.reason,
            }
            for outcome in self._outcomes
        ]
        return pd.DataFrame(rows).set_index("case")

    @property
    def detectable(self) -> float:
        """An error this large in Pr(best), on any small case, would be caught 95 times in 100."""
        table = self.table
        return float(table.loc[table["group"] == "small", "detectable"].max())

    @property
    def smallest_failure(self) -> dict[str, Any] | None:
        """A dict of ``case``, ``losses``, ``options``, ``expected``, ``got`` and ``reason``."""
        failed = [outcome for outcome in self._outcomes if outcome.reason]
        if not failed:
            return None
        outcome = min(failed, key=lambda each: each.case.question.losses.size)
        return {
            "case": outcome.case.question.name,
            "losses": outcome.case.question.losses.copy(),
            "options": dict(outcome.case.question.options),
            "expected": outcome.case.prob_best.copy(),
            "got": outcome.prob_best,
            "reason": outcome.reason,
        }

    def assert_passed(self) -> None:
        """Raise an AssertionError that holds the whole report, unless it passed."""
        __tracebackhide__ = True  # pytest then points at the caller
        if not self.passed:
            raise AssertionError(repr(self))

    def __bool__(self) -> bool:
        return self.passed

    def _blocks(self) -> list[Block]:

        return validation_blocks(self)


def validation_blocks(report: Validation) -> list[Block]:
    """Each case, then the smallest failure and its likely cause, and last the verdict."""
    table = report.table
    rows = [
        [
            str(name),
            row["group"],
            "pass" if row["passed"] else "FAIL",
            f"{row['rows']:,} x {row['predictors']}",
            *("" if np.isnan(row[key]) else f"{row[key]:.4f}" for key in ("error", "detectable")),
        ]
        for name, row in table.iterrows()
    ]
    blocks: list[Block] = [Grid(["case", "group", "", "size", "error", "detectable"], rows, 3)]
    for why in dict.fromkeys(report.not_tested.values()):
        names = [f"'{name}'" for name, reason in report.not_tested.items() if reason == why]
        blocks.append(Paragraph(f"{listed(names)}: {why}.", "Not tested"))
    blocks += [Paragraph(note, "Note") for note in report.notes]
    if failure := report.smallest_failure:
        blocks += _failure_blocks(failure)
    blocks += [Paragraph(f"{mistake}.", "Looks like") for mistake in report.suggestions]
    return [*blocks, _verdict(report)]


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
    }


def _failure_blocks(failure: dict[str, Any]) -> list[Block]:
    sentence = f"The smallest failure is '{failure['case']}': {failure['reason'].rstrip('.')}."
    blocks: list[Block] = [Paragraph(sentence, tone="strong")]
    losses = failure["losses"]
    if len(losses) > _MOST_ROWS or losses.shape[1] > _MOST_COLUMNS:
        return [*blocks, Paragraph("Its table is in smallest_failure, and in --json and --export.")]
    rows = [[f"row {i + 1}", *(f"{x:.14g}" for x in row)] for i, row in enumerate(losses)]
    for title, key in (("right Pr(best)", "expected"), ("its Pr(best)", "got")):
        if failure[key] is not None:
            rows.append([title, *(f"{p:.4f}" for p in failure[key])])
    return [*blocks, Grid(["", *(f"f{j + 1}" for j in range(losses.shape[1]))], rows)]


def _verdict(report: Validation) -> Paragraph:
    table = report.table
    rate = f"A correct implementation fails with probability at most {100 * report.false_alarm:g}%."
    if report.passed:
        text = (
            f"Passed all {counted(len(table), 'case')} for the target '{report.target}'. On the "
            f"small cases an error of {report.detectable:.4f} in Pr(best) would have been caught "
            f"with probability {POWER:.0%}. {rate}"
        )
        return Paragraph(text, tone="good")
    groups = table.groupby("group", sort=False)["passed"]
    counts = listed([f"{(~ok).sum()} of {len(ok)} {group}" for group, ok in groups if not ok.all()])
    return Paragraph(f"FAILED for the target '{report.target}': {counts} cases. {rate}", tone="bad")
