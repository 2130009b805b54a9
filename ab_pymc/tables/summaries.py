"""Rows and columns that sum up the others, and so are neither examples nor predictors."""

import numpy as np
import pandas as pd

from ab_pymc.errors import warn
from ab_pymc.tables import vocabulary
from ab_pymc.tables.choices import option, quoted
from ab_pymc.tables.columns import is_numeric

_MOST = 8  # closing rows
_LEAST = 5  # rows, below which a last row can equal the sum or the mean by accident


def without_summary_rows(
    frame: pd.DataFrame, *, unlabelled: bool = True
) -> tuple[pd.DataFrame, list[str]]:
    """The frame without its "mean" or "total" rows, and notes on those that went."""
    if len(frame) < 2:
        return frame, []
    text = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biufMm"]
    closing: list[str] = []
    while len(closing) < min(_MOST, len(frame) - 1):
        label = _summary_label(frame, text, -1 - len(closing))
        if label is None:
            break
        closing.append(label)
    # "max" or "all" alone may well be an example's name, so its figures must bear it out.
    named = any(_is_total(label) for label in closing)
    if closing and (named or _sums_up(frame.iloc[-len(closing)], frame.iloc[: -len(closing)])):
        note = f"Left out as a summary, not an example: the closing {_rows(closing[::-1])}."
        return _retyped(frame.iloc[: -len(closing)], text), [note]
    opening = _summary_label(frame, text, 0)
    if opening is not None and _sums_up(frame.iloc[0], frame.iloc[1:]):
        note = f"Left out as a summary, not an example: the opening {_rows([opening])}."
        return _retyped(frame.iloc[1:], text), [note]
    if unlabelled and _ends_in_bare_summary(frame, text):
        note = "The last row is the mean or the sum of the rows above it, so it was left out."
        warn(f"{note} If it is an example, give {option('layout', 'wide')}.")
        return frame.iloc[:-1], [note]
    return frame, []


def question_inner_totals(labels: pd.DataFrame) -> None:
    """Warn of subtotals among the examples, which cannot be told from examples for sure."""
    terms = ["mean", "average", "total", "subtotal", "overall"]
    spellings = [spell(term) for term in terms for spell in (str.lower, str.title, str.upper)]
    for name in labels:
        found = labels[name].isin(spellings).to_numpy()
        if found.any():
            row = int(found.argmax())
            warn(
                f"Row {row + 1} is labelled {labels[name].iloc[row]!r}, but counts as an example. "
                "If it sums up other rows, remove it."
            )
            return


def summary_columns(values: pd.DataFrame) -> list[str]:
    """Columns called "mean" or the like that are just that. A baseline called "mean" stays."""
    named = [name for name in values if vocabulary.plain(name) in vocabulary.STATISTICS]
    if not named:
        return []
    others = values.head(1000).drop(columns=named).select_dtypes(["number", "bool"])
    if others.shape[1] < 2 or others.empty:
        return []
    across = others.to_numpy(dtype=float, na_value=np.nan).T
    return [
        name
        for name in named
        if is_numeric(values[name])
        and _matches(values[name].head(1000).to_numpy(dtype=float, na_value=np.nan), across)
    ]


def _rows(labels: list[str]) -> str:
    return f"row{'s' if len(labels) > 1 else ''} {quoted(labels, _MOST)}"


def _is_total(label: str) -> bool:
    parts = vocabulary.words(label)
    return vocabulary.plain(label) in vocabulary.TOTALS or (
        len(parts) > 1 and _is_total_phrase(parts)
    )


def _is_total_phrase(parts: tuple[str, ...]) -> bool:
    """Whether the words are like "mean loss" or "column total", unlike "mean of 3 and 5"."""
    filler = {"column", "all", "of", "rate", "examples", "items"}
    return not vocabulary.TOTALS.isdisjoint(parts) and all(
        part in vocabulary.TOTALS or part in filler or vocabulary.is_measure(part) for part in parts
    )


def _summary_label(frame: pd.DataFrame, text: list[str], row: int) -> str | None:
    for name in text:
        cell = frame[name].iloc[row]
        if not isinstance(cell, str) or len(cell) > 40:
            continue
        summary = _is_total(cell) or vocabulary.plain(cell) in vocabulary.STATISTICS
        # A label that recurs is a category, or a model called "mean" in a long table.
        if summary and (frame[name] == cell).sum() == 1:
            return cell
    return None


def _retyped(frame: pd.DataFrame, text: list[str]) -> pd.DataFrame:
    """Restore a column of numbers that a summary's label had turned into text."""
    frame = frame.copy(deep=False)
    for name in text:
        frame[name] = frame[name].infer_objects()
    return frame


def _figures(row: pd.Series, rest: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    names = [
        name
        for name in rest.select_dtypes(["number", "bool"], exclude=["timedelta", "complex"])
        if not vocabulary.is_id(name) and pd.notna(row[name])
    ]
    return row[names].to_numpy(dtype=float), rest[names].to_numpy(dtype=float, na_value=np.nan)


def _sums_up(row: pd.Series, rest: pd.DataFrame) -> bool:
    figures, cells = _figures(row, rest)
    return len(figures) > 0 and _matches(figures, cells)


@np.errstate(all="ignore")
def _matches(figures: np.ndarray, cells: np.ndarray) -> bool:
    """Whether the figures are one statistic of each column of cells, up to their rounding."""
    mean = cells.mean(axis=0)
    statistics = [mean, 100 * mean, cells.sum(axis=0), cells.min(axis=0), cells.max(axis=0)]
    return any((np.abs(figures - exact) <= _rounding(figures)).all() for exact in statistics)


def _rounding(figures: np.ndarray) -> float:
    for decimals in range(2, 7):
        if np.allclose(figures, figures.round(decimals), rtol=0, atol=1e-12):
            break
    return 0.51 * 10.0**-decimals


@np.errstate(all="ignore")
def _ends_in_bare_summary(frame: pd.DataFrame, text: list[str]) -> bool:
    last = frame.iloc[-1]
    ids = [name for name in frame if name in text or vocabulary.is_id(name)]
    # An id with a digit in it is an example's; a blank, or a word unknown to us, may not be.
    numbered = any(char.isdigit() for label in last[ids].dropna() for char in str(label))
    if numbered or len(frame) <= (3 if ids else _LEAST):
        return False
    # One column at a time: the first nearly always settles it, and nothing large is copied.
    is_sum = is_mean = True
    telling_sums = telling_means = 0
    for name in frame:
        if name in ids or not is_numeric(frame[name]) or pd.isna(last[name]):
            continue
        cells = frame[name].to_numpy(dtype=float, na_value=np.nan)
        figure, above, slack = cells[-1], cells[:-1], _rounding(cells[-1:])
        is_sum &= bool(abs(figure - above.sum()) <= slack)
        is_mean &= bool(abs(figure - above.mean()) <= slack)
        if not (is_sum or is_mean):
            return False
        telling_sums += abs(figure) > np.abs(above).max()
        telling_means += slack < 0.02 * above.std() and figure not in above
    return (is_sum and telling_sums >= 2) or (is_mean and telling_means >= 2)
