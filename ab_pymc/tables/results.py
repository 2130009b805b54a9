"""Results by example and predictor, which may still have gaps."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.tables.choices import option, quoted
from ab_pymc.wording import counted, listed


@dataclass(frozen=True)
class Results:
    """A column a predictor. The index has a name if, and only if, it holds the examples' ids.

    ``facts`` are what is known of each example whatever the predictor: its "group", its "truth",
    or the "content" by which a log shows that an id means the same example everywhere.
    """

    values: pd.DataFrame
    facts: dict[str, pd.Series] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    metric: str | None = None
    higher_is_better: bool | None = None

    @property
    def has_ids(self) -> bool:
        return self.values.index.name is not None

    def noting(self, *notes: str) -> Self:
        """The same results, with more notes."""
        return replace(self, notes=(*self.notes, *notes))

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
            facts = {name: fact[kept] for name, fact in self.facts.items()}
            rest = replace(self, values=self.values[kept], facts=facts)
            which = f"missing from {self._counts(gaps)}"
        else:
            kept, what = ~gaps.any(axis=0), "model"
            rest = replace(self, values=self.values.loc[:, kept])
            which = quoted(self.values.columns[~kept])
        if kept.sum() < 2:
            raise InputError(
                f"Dropping the {what}s with missing results leaves {counted(kept.sum(), what)}, "
                f"too few to compare. Results are missing from {self._counts(gaps)}."
            )
        return rest.noting(
            f"Dropped {(~kept).sum():,} of {counted(len(kept), what)} for lack of results: {which}."
        )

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
