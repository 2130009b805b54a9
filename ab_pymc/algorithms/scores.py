"""Many algorithms' scores by data set and fold: validated once, then frozen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ab_pymc.algorithms.differences import Differences
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import warn
from ab_pymc.tables.direction import Direction, OpenQuestions
from ab_pymc.wording import counted, listed, quoted


@dataclass(frozen=True, eq=False, repr=False)
class FoldScores:
    """What was read from a table of scores.

    Attributes
    ----------
    values
        For each data set, its folds by the algorithms, with NaN for a gap.
    datasets, names
        What the data sets and the algorithms are called.
    folds
        The folds in one run of each data set; None if the table does not say.
    runs
        The most runs of any data set, as far as the table shows them.
    labelled
        False if nothing says whether the rows are folds or data sets.
    metric, higher_is_better
        What was measured, and its direction if the source states it. See :meth:`direction`.
    notes
        Sentences on what was read and what was left out.
    warnings
        By name, the limits that the scores put on any answer.
    """

    values: tuple[Floats, ...]
    datasets: tuple[str, ...]
    names: tuple[str, ...]
    folds: tuple[int, ...] | None = None
    runs: int = 1
    labelled: bool = True
    metric: str | None = None
    higher_is_better: bool | None = None
    notes: tuple[str, ...] = ()
    warnings: Mapping[str, str] = field(default_factory=dict)
    _questions: OpenQuestions = ()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({"warnings": {}} | state)  # pickles before format 3 have none

    def direction(self, higher_is_better: bool | None = None) -> bool:
        """Whether higher is better, by the rules of :meth:`ab_pymc.Table.direction`."""
        return self._direction.settle(higher_is_better)

    @property
    def _direction(self) -> Direction:
        scores, stated = np.concatenate(self.values), self.higher_is_better
        return Direction(scores, self.names, stated, self.metric, "scores", self._questions)

    def _failures(self, name: str) -> str | None:
        """A sentence on the scores that an algorithm lacks and a rival has, if there are any."""
        absent = np.isnan(np.concatenate(self.values))
        gaps = absent[~absent.all(axis=1), self.names.index(name)]
        if not gaps.any():
            return None
        return (
            f"The leader, {name!r}, has no score in {gaps.sum():,} of {len(gaps):,} cases, "
            "as when a fit fails."
        )

    def _with_the_worst(self, higher_is_better: bool) -> Self:
        """With each gap that a rival does not share filled by its data set's worst score."""
        worst, filled = np.nanmin if higher_is_better else np.nanmax, []
        for scores in self.values:
            gaps = np.isnan(scores) & ~np.isnan(scores).all(axis=1, keepdims=True)
            filled.append(np.where(gaps, worst(scores), scores) if gaps.any() else scores)
        notes = (*self.notes, "A gap counts as the worst score on its data set.")
        return replace(self, values=tuple(filled), notes=notes)

    def usable(self) -> Self:
        """Without the algorithms and data sets that have no score, and with a warning of gaps."""
        present = np.array([~np.isnan(scores).all(axis=0) for scores in self.values])
        columns, sets = present.any(axis=0), np.flatnonzero(present.any(axis=1))
        names = np.array(self.names, dtype=object)
        if columns.sum() < 2:
            raise InputError(
                f"At least two algorithms need scores, but there are scores for "
                f"{quoted(names[columns]) or 'none'}. Give a column for each algorithm, or a "
                "column that names them and a column of scores."
            )
        if not columns.all():
            text = f"Left out {quoted(names[~columns])}: every score is missing."
            warn("dropped-predictors", text)
        gaps = [np.isnan(scores[:, columns]).sum(axis=0) for scores in self.values]
        if total := int(np.sum(gaps)):
            places = [
                f"{names[columns][j]} on {self.datasets[i]}" for i, j in np.argwhere(gaps)[:100]
            ]
            warn(
                "missing-scores",
                f"Gaps: {counted(total, 'score')} missing ({listed(places, 3)}). Each pair is "
                "compared on the folds that both have, and ranks use the folds that all have.",
            )
        return replace(
            self,
            values=tuple(self.values[i][:, columns] for i in sets),
            datasets=tuple(self.datasets[i] for i in sets),
            names=tuple(names[columns]),
            folds=self.folds and tuple(self.folds[i] for i in sets),
        )

    def rows_as_datasets(self) -> Self:
        """The same single table, read as one score for each data set."""
        rows = self.values[0]
        labels = tuple(str(row + 1) for row in range(len(rows)))
        notes = (*self.notes, "Each row is taken for a data set.")
        return replace(self, values=tuple(rows[:, None]), datasets=labels, notes=notes)

    def differences(self, pair: Sequence[int], rope: float, higher_is_better: bool) -> Differences:
        """The differences between two of the algorithms, given by position."""
        names = self.names[pair[0]], self.names[pair[1]]
        sets = [scores[:, list(pair)] for scores in self.values]
        return Differences.between(
            sets, self.datasets, self.folds or (), names, rope, higher_is_better
        )

    def __repr__(self) -> str:
        size = f"{counted(len(self.names), 'algorithm')} on {counted(len(self.values), 'data set')}"
        if max(map(len, self.values)) > 1:
            size += f", each with {span([len(scores) for scores in self.values])} scores"
            size += f" from runs of {span(self.folds)} folds" if self.folds else ""
        return " ".join([f"{size}.", *self.notes])


def span(counts: Sequence[int]) -> str:
    """ "10", or "5 to 10"."""
    return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))
