"""Rows and columns that sum up the others, and so are neither examples nor predictors.

Only arithmetic leaves one out. A label such as "mean" says where to look, and raises a question
if the arithmetic fails.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from ab_pymc.arguments import Floats
from ab_pymc.messages import ask, note
from ab_pymc.tables.choices import Choices, among
from ab_pymc.tables.columns import SAMPLE, is_mostly_numbers, is_numeric, is_worded
from ab_pymc.tables.labels import as_text
from ab_pymc.tables.names import STATISTICS, TOTALS, is_unnamed, role_of, words
from ab_pymc.tables.results import as_numbers, outcomes
from ab_pymc.wording import quoted

_TOTALS: list[Callable] = [np.nanmean, np.nansum, lambda x, **k: 100 * np.nanmean(x, **k)]
_OTHERS: list[Callable] = [np.min, np.max, np.median, np.std, partial(np.std, ddof=1), np.size]
_OTHERS += [partial(np.quantile, q=q) for q in (0.25, 0.75)]
# A label of a few words, one of them a statistic.
_NAMED = rf"(?i)(\w+\W+)?\W*({'|'.join(sorted(STATISTICS))}|count)\b(\W+\w+){{0,2}}\W*"
_CLOSING = 9  # rows
_MOST_COLUMNS = 12
# How seldom an ordinary last row may fit the arithmetic, for us to leave it out, or to ask.
_SURE, _POSSIBLE = 2e-4, 0.01


def without_totals(frame: pd.DataFrame, choices: Choices) -> pd.DataFrame:
    """The frame without its rows of means and totals, and without the rows that are ignored."""
    naming = _naming_columns(frame, choices)
    texts = {name: as_text(frame[name]) for name in naming if not is_numeric(frame[name])}
    asked = [name for name in choices.ignore if not among([name], frame)]
    gone, ignored = np.zeros(len(frame), bool), []
    for name, labels in texts.items():
        if asked and not _names_models(name, choices):
            gone |= labels.isin(asked).to_numpy()
            ignored += list(labels[labels.isin(asked)].unique())
    if ignored:
        note(f"Left out the rows {quoted(ignored)}, as asked.")
    cells, suspects = _cells(frame, naming), list(_suspects(frame, naming, texts))
    found: list[str] = []
    for name, label, rows, is_odd in suspects:
        if gone[rows].any() or label in choices.predictors:
            continue
        others = frame[[other for other in naming if other != name]]
        follows = bool(found) and gone[rows[0] - 1] and rows[0] >= len(frame) - _CLOSING
        is_other = re.fullmatch(_NAMED, label) and {*TOTALS, "sum"}.isdisjoint(words(label))
        statistics = _TOTALS * (not is_other) + _OTHERS * bool(is_other or follows)
        pool = ~gone
        for column, _, own, _ in suspects:  # a model called "mean" may be a real one
            pool[own] &= column != name and _names_models(column, choices)
        chance = np.prod([_chance(cells, row, pool, others, statistics) for row in rows[:5]])
        is_total = re.fullmatch(_NAMED, label) and not TOTALS.isdisjoint(words(label))
        is_sure = (chance <= 1 and (is_total or follows)) or chance < (0.3 if is_odd else _SURE)
        if is_sure and (is_odd or pool.sum() > 3):
            gone[rows] = True
            found.append(label or f"row {rows[0] + 1}")
        elif not label or _names_models(name, choices) or _is_insisted(name, choices):
            continue
        elif is_total or (
            is_odd and rows[0] >= len(frame) - _CLOSING and (follows or not is_other)
        ):
            gone[rows] = True
            _ask(name, label, rows, choices, "is labelled like one, but its figures do not sum up")
        elif chance < _POSSIBLE and pool.sum() > 3:
            gone[rows] = True
            _ask(name, label, rows, choices, "is, up to rounding, the mean or the sum of")
    if found:
        note(f"Left out {quoted(found, _CLOSING)}, whose figures sum up other rows.")
    # A summary's label may have turned a column of numbers into text.
    return frame[~gone].reset_index(drop=True).infer_objects() if gone.any() else frame


def sums_up(column: pd.Series, others: pd.DataFrame, *, is_headed: bool) -> bool:
    """Whether the column is the mean or the sum of the others, beyond any accident.

    If it is not headed like a total, their least or their greatest counts too.
    """
    rows = (others.count(axis=1) > 1) & column.notna()
    own, across = column[rows].to_numpy(), others[rows].to_numpy()
    if len(own) < (3 if is_headed else 8) or not own.std() or (own == across.T).all(axis=1).any():
        return False
    if np.isin(own, (0, 1)).all() and (is_headed or len(own) < 30):  # which fit by accident
        return False
    slack = min(_rounding(own), (0.2 if is_headed else 0.02) * own.std())
    statistics = _TOTALS + [np.nanmin, np.nanmax] * (not is_headed)
    return any(np.abs(own - each(across, axis=1)).max() <= slack + 1e-12 for each in statistics)


def _naming_columns(frame: pd.DataFrame, choices: Choices) -> list[str]:
    """The columns in which a summary's label would stand: the first, and a layout's."""
    given = among([*choices.id_column, *choices.labels, choices.model_column or ""], frame)
    first = next((name for name in frame if not is_unnamed(name)), None)
    column = frame[first or frame.columns[0]]
    is_labelled = not (is_numeric(column) or is_worded(column))
    is_labelled = is_labelled and (column.is_unique or not is_mostly_numbers(column))
    return [
        name
        for at, name in enumerate(frame)
        if name in given
        or (name == first and is_labelled)
        or (at == 0 and is_unnamed(name))
        or (role_of(name) and not (is_numeric(frame[name]) and _holds_results(frame[name])))
    ]


def _holds_results(column: pd.Series) -> bool:
    return role_of(str(column.name)) == "model" or bool((column.head(SAMPLE) % 1).any())


def _cells(frame: pd.DataFrame, naming: list[str]) -> Floats:
    names = [name for name in frame if name not in naming][:_MOST_COLUMNS]
    cells = as_numbers(frame[names])
    for name in (name for name in names if is_worded(frame[name])):
        cells[name] = cells[name].fillna(outcomes(frame[name]))
    return cells.to_numpy()


def _suspects(
    frame: pd.DataFrame, naming: list[str], texts: dict[str, pd.Series]
) -> Iterator[tuple[str, str, np.ndarray, bool]]:
    """Each label that may be a summary's: its column, its rows, and whether it stands out."""
    found: dict[tuple[str, str], bool] = {}
    for name in naming:
        if frame[name].hasnans:
            found[name, ""] = True
    for name, labels in texts.items():
        shapes = labels.head(SAMPLE).dropna().drop_duplicates().str.replace(r"\d+", "0", regex=True)
        usual = shapes.mode().iloc[0] if len(shapes) else ""
        is_numbered = "0" in usual and (shapes == usual).sum() >= max(2, len(shapes) - _CLOSING)
        is_numbered &= (shapes == usual).mean() > 0.5 and role_of(name) != "model"
        for label in labels[labels.str.fullmatch(_NAMED)].unique()[-50:]:
            found[name, label] = True
        closing = labels.iloc[-_CLOSING:].dropna().drop_duplicates()
        is_named = closing.str.fullmatch(_NAMED)
        if is_named.sum() > 3:  # a description, as pandas' is, with quartiles among its rows
            found |= {(name, label): True for label in closing[is_named.cummax()]}
        for label in closing if is_numbered else ():
            if not re.search(r"\d$", label) and re.sub(r"\d+", "0", label) != usual:
                found[name, label] = True  # as "Wins" is below 1, 2 and 3
    suspects = [
        (name, label, np.flatnonzero(texts[name] == label if label else frame[name].isna()), True)
        for name, label in found
    ]
    yield from sorted((x for x in suspects if len(x[2]) <= len(frame) / 2), key=lambda x: x[2][0])
    if not suspects:
        name = next(iter(texts), "")
        label = texts[name].iloc[-1] if texts and texts[name].is_unique else ""
        yield name, "" if re.search(r"\d$", label) else label, np.array([len(frame) - 1]), False


def _chance(
    cells: Floats, row: int, pool: np.ndarray, labels: pd.DataFrame, statistics: list[Callable]
) -> float:
    """Roughly how often an ordinary row would fit as well as this one; infinite if it does not.

    A summary covers all the other rows; or those that share its other labels, as its data set; or
    those since the summary before it.
    """
    same = [(x == x.iloc[row]).to_numpy(dtype=bool, na_value=False) for _, x in labels.items()]
    places = np.arange(len(pool))
    since = np.flatnonzero(~pool[:row])[-1:].sum()
    peers = [*same, np.logical_and.reduce(same)] if same else []
    peers += [pool, (places >= since) & (places < row)]
    return min(_fit(cells, row, pool & rows, statistics) for rows in peers)


def _fit(cells: Floats, row: int, peers: np.ndarray, statistics: list[Callable]) -> float:
    chances, rounding = [], _rounding(cells[row])
    for figure, column in zip(cells[row], cells.T, strict=True):
        others = column[peers & np.isfinite(column)]
        if not np.isfinite(figure) or len(others) < 2:
            continue
        slack = min(rounding, max(0.25 * others.std(), min(abs(figure) / 100, 0.51), 0.0051))
        if not any(abs(figure - statistic(others)) <= slack for statistic in statistics):
            return np.inf
        top = np.abs(others).max()
        if abs(figure) >= 2 * top > 0 or (figure % 1 and not (others % 1).any()):
            chances.append(0.01)  # no example would have this figure
        elif len(np.unique(others[:SAMPLE])) <= 2:
            chances.append(1.0)  # among zeros and ones, any example is the least or the greatest
        else:
            near = (np.abs(others - figure) <= slack).mean()
            chances.append(min(0.9, max(near, slack / others.std(), 1e-5)))
    return float(np.prod(chances)) if chances else np.inf


def _names_models(name: str, choices: Choices) -> bool:
    return role_of(name) == "model" or name == choices.model_column


def _is_insisted(name: str, choices: Choices) -> bool:
    """Whether the user has said that every label in this column is a real one."""
    return choices.layout == "wide" or bool(among(choices.id_column, [name]))


def _ask(name: str, label: str, rows: np.ndarray, choices: Choices, why: str) -> None:
    role = role_of(name) if role_of(name) in ("run", "fold") else "dataset"
    ask(
        f"Is row {rows[0] + 1}, {label!r}, a summary? It {why} the other rows.",
        ("yes, leave it out", {"ignore": [label]}),
        ("no", {f"{role if choices.of_algorithms else 'id'}_column": name}),
    )


def _rounding(figures: Floats) -> float:
    """Half a unit in the last decimal place that the figures show."""
    figures = figures[np.isfinite(figures)]
    shown = (d for d in range(6) if np.allclose(figures, figures.round(d), rtol=0, atol=1e-12))
    return 0.51 * 10.0 ** -next(shown, 6)
