"""Results by example and predictor, which may still have gaps, and the Table that they make."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import Reading, ask, note, warn
from ab_pymc.tables import limits
from ab_pymc.tables.choices import Choices, chosen, strata_among
from ab_pymc.tables.direction import OpenQuestions
from ab_pymc.tables.labels import as_text
from ab_pymc.tables.names import OUTCOMES
from ab_pymc.tables.table import Table, part_labels, strata_fields
from ab_pymc.wording import counted, listed, quoted

QUESTION = "question"  # the fact that may make groups: see recurring.py


@dataclass(frozen=True)
class Results:
    """A column a predictor. The index has a name if, and only if, it holds the examples' ids.

    ``facts`` are what is known of each example whatever the predictor: its "group", "stratum",
    "part", "count" or "truth". With the fact "run", an example has a row for each run. Once those
    are averaged, ``runs`` holds each predictor's examples by runs.
    """

    values: pd.DataFrame
    facts: dict[str, pd.Series] = field(default_factory=dict)
    metric: str | None = None
    higher_is_better: bool | None = None
    questions: OpenQuestions = ()
    runs: dict[str, Floats] = field(default_factory=dict)

    @property
    def has_ids(self) -> bool:
        return self.values.index.name is not None

    def rows(self, kept: np.ndarray) -> Self:
        """Only some of the examples."""
        facts = {name: fact[kept] for name, fact in self.facts.items()}
        runs = {name: own[kept] for name, own in self.runs.items()}
        return replace(self, values=self.values[kept], facts=facts, runs=runs)

    def place(self, row: int) -> str:
        """A row as messages name it."""
        label = self.values.index[row]
        return f"Row {row + 1}" + (f" (id {label})" if self.has_ids and pd.notna(label) else "")

    def selected(self, choices: Choices) -> Self:
        """Only the models that were asked for, wherever their names came from."""
        models = list(self.values.columns)
        wanted = set(chosen(models, choices))
        if len(wanted) == len(models):
            return self
        note(f"Left out as asked: {quoted([name for name in models if name not in wanted])}.")
        rest = replace(self, values=self.values[[name for name in models if name in wanted]])
        # An example on which only the models left out were run is no gap in the others.
        rows = (rest.values.notna().any(axis=1) | self.values.isna().all(axis=1)).to_numpy()
        if not rows.all():
            note(f"Left out {counted(int((~rows).sum()), 'example')} that only those have.")
        return rest.rows(rows)

    def without_gaps(self, missing: str, *, may_stay: bool = True) -> Self:
        """Drop the examples or the models that lack results, or keep the gaps, or ask which."""
        gaps = self.values.isna().to_numpy(dtype=bool)
        if not gaps.any():
            return self
        whole = {"example": ~gaps.any(axis=1), "model": ~gaps.any(axis=0)}
        counts = pd.Series(gaps.sum(axis=0), self.values.columns).sort_values(ascending=False)
        lacking = listed([f"{name!r} ({n:,})" for name, n in counts.items() if n], 10)
        if missing == "available":
            note(
                f"Results are missing from {lacking}, so each predictor is judged on the examples "
                "that it has."
            )
            return self
        if missing == "refuse":
            row, column = divmod(int(gaps.argmax()), gaps.shape[1])
            ways: list[Reading] = [
                (f"loses {counted((~kept).sum(), what)}", {"missing": f"drop-{what}s"})
                for what, kept in whole.items()
                if kept.sum() > 1
            ]
            if not ways and (fewer := list(counts.index[counts == len(gaps)])):
                ways = [("leaves out what has no result", {"ignore": fewer})]
            if may_stay and len(gaps) - counts.max() > 1:
                meaning = "judges each on the examples that it has, if the gaps are accidents"
                ways.append((meaning, {"missing": "available"}))
            ask(
                f"{self.place(row)}, column {self.values.columns[column]!r} is missing. Of "
                f"{counted(len(gaps), 'example')}, results are missing from {lacking}. Fill them "
                f"in{', or choose what to do with the gaps' * bool(ways)}.",
                *ways,
            )
            if not any(kept.sum() > 1 for kept in whole.values()) and may_stay:
                return self
            missing = "drop-examples" if whole["example"].sum() > 1 else "drop-models"
        kept = whole[what := missing.removeprefix("drop-")[:-1]]
        if kept.sum() < 2:
            raise InputError(
                f"Dropping the {what}s with missing results leaves {counted(kept.sum(), what)}, "
                f"too few to compare. Results are missing from {lacking}."
            )
        dropped = f"Dropped {(~kept).sum():,} of {counted(len(kept), what)} for lack of results"
        if what == "example":
            note(f"{dropped}: missing from {lacking}.")
            self._warn_if_reordered(kept)
            return self.rows(kept)
        warn("dropped-predictors", f"{dropped}: {quoted(self.values.columns[~kept])}.")
        questions = (*self.questions, *self._dropped_leaders(kept))
        return replace(self, values=self.values.loc[:, kept], questions=questions)

    def _warn_if_reordered(self, kept: np.ndarray) -> None:
        """A model that fails on the hard examples looks better without them."""
        before, after = self.values.mean(), self.values[kept].mean()
        for end in ("idxmax", "idxmin"):
            one, other = getattr(before, end)(), getattr(after, end)()
            if not np.isclose(before[one], before[other]) and after[one] != after[other]:
                warn(
                    "dropped-examples",
                    f"Dropping the examples with gaps changed the order of {one!r} and {other!r}, "
                    "so the gaps may not be accidents.",
                )
                return

    def _dropped_leaders(self, kept: np.ndarray) -> OpenQuestions:
        """Dropping must not crown a model that a dropped one beats."""
        questions = []
        for higher in (False, True):
            merits = self.values if higher else -self.values
            leader = merits.loc[:, kept].mean().idxmax()
            lead = merits.loc[:, ~kept].sub(merits[leader], axis=0).mean()
            if ahead := list(lead.index[lead > 1e-12]):
                text = (
                    f"{quoted(ahead)} would be dropped for its gaps, but is ahead of {leader!r} "
                    "on the examples that both have."
                )
                readings = (
                    ("compares all on the examples that all have", {"missing": "drop-examples"}),
                    ("leaves it out all the same", {"ignore": ahead}),
                )
                questions.append((higher, text, readings))
        return tuple(questions)

    def numeric(self) -> Self:
        """With floats for cells. A cell that is no number, and no gap, is refused by its place."""
        if all(kind.kind in "iuf" and isinstance(kind, np.dtype) for kind in self.values.dtypes):
            return self
        numbers = as_numbers(self.values)
        faulty = (numbers.isna() & self.values.notna()).to_numpy()
        for column in np.flatnonzero(faulty.any(axis=0))[:3]:
            row, name = int(faulty[:, column].argmax()), self.values.columns[column]
            ask(
                f"{self.place(row)}, column {name!r} {not_a_number(self.values.iat[row, column])}",
                *[("leaves it out", {"ignore": [name]})] * (self.values.shape[1] > 2),
            )
        return replace(self, values=numbers.mask(faulty, 0.0))

    def table(self, *, given_as_losses: bool = False) -> Table:
        """Validate and freeze the numbers. Any gaps that are left stay."""
        facts = {fact: labels.to_numpy() for fact, labels in self.facts.items()}
        values, levels = self.values.to_numpy(dtype=float), strata_among(facts)
        table = Table(
            values,
            list(self.values.columns),
            higher_is_better=self.higher_is_better,
            groups=facts.get("group"),
            ids=self.values.index.to_numpy() if self.has_ids else None,
            metric=self.metric,
            runs=self._stacked_runs(),
            missing="available",
            **(strata_fields(levels, len(values)) if levels else {}),
        )
        parts = part_labels("by", facts["part"], len(table.values)) if "part" in facts else None
        return table._part(
            _parts=parts, _given_as_losses=given_as_losses, _questions=self.questions
        )

    def _stacked_runs(self) -> Floats | None:
        kept = [self.runs[name] for name in self.values] if self.runs else []
        if (most := max((own.shape[1] for own in kept), default=0)) < 2:
            return None
        grid = np.full((*self.values.shape, most), np.nan)
        for column, own in enumerate(kept):
            grid[:, column, : own.shape[1]] = own
        grid[self.values.isna().to_numpy()] = np.nan
        return grid


# What the reader of workbooks puts where a formula has never been worked out.
NOT_CALCULATED = "#NOTCALCULATED!"


def not_a_number(cell: Any) -> str:
    """The end of a sentence on a cell that should hold a number."""
    if cell == NOT_CALCULATED:
        return (
            "is a formula with no stored value, as when a script wrote the workbook. Open it in a "
            "spreadsheet program and save it, so that the formulas are calculated."
        )
    return f"holds {str(cell)[:40]!r}, which is not a number. Correct it."


def repeated[T: Table](table: T, counts: Any) -> T:
    """The table with each row as many times as it counts."""
    numbers = as_numbers(pd.DataFrame({"counts": np.asarray(counts, dtype=object).ravel()}))
    times = numbers["counts"].to_numpy()
    if np.shape(counts) != (len(table.values),):
        raise InputError(f"counts must hold one number for each of {len(table.values):,} rows.")
    with np.errstate(invalid="ignore"):
        faulty = ~((times >= 0) & (times % 1 == 0))
    if faulty.any():
        raise InputError(
            f"Row {faulty.argmax() + 1} has the count {np.asarray(counts)[faulty.argmax()]}. A "
            "count is a whole number of examples, 0 or more. To give parts of a table other "
            "weights, make them strata."
        )
    if times.sum() < 2:
        raise InputError("The counts add up to fewer than two examples. Check them.")
    limits.check_shape(int(times.sum()), len(table.names))
    note(f"The {len(times):,} rows were counted, and stand for {int(times.sum()):,} examples.")
    # Shuffled, or the runs of equal rows would look like a series in time.
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(len(times)), times.astype(int)))
    return table._part(rows, ids=None)


def one_per_example(labels: pd.Series, fact: str) -> pd.Series:
    """Each example's label, from a Series in which its id may come many times."""
    labels = labels.dropna()
    first = labels[~labels.index.duplicated()]
    differs = labels.to_numpy() != first.reindex(labels.index).to_numpy()
    if differs.any() and fact != QUESTION:  # whose wording may differ between models
        example = labels.index[differs.argmax()]
        raise InputError(
            f"Example {str(example)!r} has more than one {fact}: "
            f"{quoted(labels.loc[[example]].unique())}. Check that an id always means one example."
        )
    return first


def as_numbers(cells: pd.DataFrame) -> pd.DataFrame:
    """The cells as floats, with NaN for those that are no number."""
    if any(kind.kind not in "biuf" for kind in cells.dtypes):
        cells = pd.DataFrame({name: _numbers(column) for name, column in cells.items()})
    # One array, since pandas is slow over thousands of separate columns.
    numbers = cells.to_numpy(dtype=float, na_value=np.nan)
    return pd.DataFrame(numbers, cells.index, cells.columns, copy=False)


def outcomes(column: pd.Series) -> pd.Series:
    """1 and 0 for words such as pass and fail, and NaN for any other cell."""
    return as_text(column).str.strip().str.lower().map(OUTCOMES).astype(float)


def _numbers(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biuf":
        return column
    numbers = pd.to_numeric(column.astype(object), errors="coerce")
    return numbers if numbers.dtype.kind in "biuf" else pd.Series(np.nan, column.index)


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
