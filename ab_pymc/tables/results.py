"""Results by example and predictor, which may still have gaps."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.messages import option
from ab_pymc.tables.direction import Stakes
from ab_pymc.wording import counted, listed, quoted


@dataclass(frozen=True)
class Results:
    """A column a predictor. The index has a name if, and only if, it holds the examples' ids.

    ``facts`` are what is known of each example whatever the predictor: its "group", "stratum",
    "part" or "truth", or the "content" by which a log shows that an id means the same example
    everywhere. ``whole`` is what the results were before those with gaps were dropped. ``guessed``
    says that the source did not state ``higher_is_better``.
    """

    values: pd.DataFrame
    facts: dict[str, pd.Series] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    metric: str | None = None
    higher_is_better: bool | None = None
    stakes: Stakes = ()
    whole: "Results | None" = None
    guessed: bool = False

    @property
    def has_ids(self) -> bool:
        return self.values.index.name is not None

    def noting(self, *notes: str) -> Self:
        """The same results, with more notes."""
        return replace(self, notes=(*self.notes, *notes))

    def rows(self, kept: np.ndarray) -> Self:
        """Only some of the examples."""
        facts = {name: fact[kept] for name, fact in self.facts.items()}
        return replace(self, values=self.values[kept], facts=facts)

    def place(self, row: int) -> str:
        """A row as messages name it."""
        label = self.values.index[row]
        return f"Row {row + 1}" + (f" (id {label})" if self.has_ids and pd.notna(label) else "")

    def without_gaps(self, missing: str) -> Self:
        """Refuse missing results, or drop the examples or the models that have them."""
        gaps = self.values.isna().to_numpy(dtype=bool)
        if not gaps.any():
            return self
        if missing == "refuse":
            raise InputError(self._describe(gaps))
        if missing == "drop-examples":
            kept, what = ~gaps.any(axis=1), "example"
            rest, which = self.rows(kept), f"missing from {self._counts(gaps)}"
        else:
            kept, what = ~gaps.any(axis=0), "model"
            rest = replace(self, values=self.values.loc[:, kept])
            which = quoted(self.values.columns[~kept])
        if kept.sum() < 2:
            raise InputError(
                f"Dropping the {what}s with missing results leaves {counted(kept.sum(), what)}, "
                f"too few to compare. Results are missing from {self._counts(gaps)}."
            )
        return replace(rest, whole=self).noting(
            f"Dropped {(~kept).sum():,} of {counted(len(kept), what)} for lack of results: {which}."
        )

    def stakes_of_dropping(self) -> Stakes:
        """A warning for each direction in which what was dropped speaks for another leader."""
        if self.whole is None:
            return ()
        whole, stakes = as_numbers(self.whole.values), []
        for higher in (False, True):
            merits = whole if higher else -whole
            leader = (as_numbers(self.values).mean() * (1 if higher else -1)).idxmax()
            lead, where = merits.sub(merits[leader], axis=0).mean(), "the examples that both have"
            if not lead.max() > 1e-12 and len(whole) > len(self.values):
                lead, where = merits.mean() - merits[leader].mean(), "average over all its results"
            if lead.max() > 1e-12:
                message = (
                    f"Dropping results with gaps changed the leader: {lead.idxmax()!r} is ahead of "
                    f"{leader!r} on {where}. Fill the gaps, or try the other {option('missing')}."
                )
                stakes.append((higher, message))
        return tuple(stakes)

    def _counts(self, gaps: np.ndarray) -> str:
        counts = pd.Series(gaps.sum(axis=0), self.values.columns)
        counts = counts[counts > 0].sort_values(ascending=False, kind="stable")
        return listed([f"{name!r} ({count:,})" for name, count in counts.items()], 10)

    def _describe(self, gaps: np.ndarray) -> str:
        row, column = divmod(int(gaps.argmax()), gaps.shape[1])
        examples, models = int(gaps.any(axis=1).sum()), int(gaps.any(axis=0).sum())
        return (
            f"{self.place(row)}, column {self.values.columns[column]!r} is missing. Of "
            f"{counted(len(gaps), 'example')}, results are missing from {self._counts(gaps)}. "
            f"Fill them in, or give {option('missing', 'drop-examples')} to lose "
            f"{counted(examples, 'example')}, or {option('missing', 'drop-models')} to lose "
            f"{counted(models, 'model')}."
        )


def as_numbers(cells: pd.DataFrame) -> pd.DataFrame:
    """The cells as floats, with NaN for those that are no number."""
    if any(kind.kind not in "biuf" for kind in cells.dtypes):
        cells = cells.astype(object).apply(pd.to_numeric, errors="coerce")
    return cells.astype(float)


def as_text(labels: pd.Series) -> pd.Series:
    """Labels as text, in which 7, 7.0 and "7" are one label. Missing ones stay missing."""
    if isinstance(labels.dtype, pd.StringDtype) or labels.dtype.kind in "iu":
        return labels.astype("str")
    return labels.astype(object).map(_label, na_action="ignore").astype("str")


def as_ids(labels: pd.DataFrame) -> pd.Index:
    """One id a row, from one column of labels or several."""
    name = " / ".join(labels.columns)
    first, *others = (labels[column] for column in labels)
    if not others and first.dtype.kind in "iu":
        return pd.Index(first, name=name)
    ids = as_text(first)
    for other in others:
        ids = ids + " / " + as_text(other)
    return pd.Index(ids, name=name)


def _label(value: Any) -> str:
    whole = isinstance(value, bool | np.bool_) or (isinstance(value, float) and value.is_integer())
    return str(int(value) if whole else value)
