"""Rows and columns that sum up the others, and so are neither examples nor predictors.

Arithmetic finds them. A label such as "mean" only lowers the bar that the arithmetic must clear.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from ab_pymc.arguments import Floats
from ab_pymc.messages import option
from ab_pymc.tables import vocabulary
from ab_pymc.tables.choices import Choices, among
from ab_pymc.tables.results import as_numbers, as_text
from ab_pymc.wording import quoted

type Match = Callable[
    [float, Floats, float], bool
]  # a figure, the cells it may sum up, its rounding

_TOTALS: list[Callable] = [np.nanmean, np.nansum, lambda x, **k: 100 * np.nanmean(x, **k)]
_OTHERS: list[Callable] = [np.nanmin, np.nanmax, np.nanmedian, np.nanstd]
_OTHERS += [partial(np.nanstd, ddof=1), partial(np.nanvar, ddof=1), np.size]
_WORDS = vocabulary.STATISTICS - {"n", "all"}
_SOUNDS = rf"(?i)(?:^|[^a-z])(?:{'|'.join(sorted(_WORDS))})(?:[^a-z]|$)|^(?:n|all)$"
_FILLER = vocabulary.STATISTICS | {"grand", "column", "of", "rate", "examples", "items", "dev"}
_CLOSING = 8  # the last rows, in which a summary covers only what is above it
_MOST_COLUMNS = 12


def without_summary_rows(frame: pd.DataFrame, choices: Choices) -> tuple[pd.DataFrame, list[str]]:
    """The frame without its rows of means, totals and the like, and a note on those that went."""
    search, gone = _Search(frame, among(choices.id_column, list(frame))), []
    insisted = choices.layout == "wide" or (choices.of_algorithms and bool(choices.id_column))
    keep = option("dataset_column") if choices.of_algorithms else option("layout", "wide")
    for name, label, rows in search.suspects:
        settled = search.found[rows].all() or label in choices.predictors
        settled = settled or (~search.found).sum() <= len(rows)
        verdict = None if settled else search.judge(name, label, rows)
        place = "The last row" if rows[0] == len(frame) - 1 else f"Row {rows[0] + 1}"
        sounds = re.search(_SOUNDS, label)
        remedy = "rename it" if sounds else f"give {keep}"
        if verdict == "named" or (verdict == "likely" and insisted and not sounds):
            choices.warn(f"{place} is labelled {label!r}, but was kept. Remove it if it sums up.")
        elif verdict is not None:
            search.found[rows] = True
            gone.append(label or f"row {rows[0] + 1}")
            if verdict == "likely":
                choices.warn(
                    f"{place} is the mean or the sum of other rows, or looks like such a summary, "
                    f"so {gone[-1]!r} was left out. If it is no summary, {remedy}."
                )
    if not gone:
        return frame, []
    # A summary's label may have turned a column of numbers into text.
    rest = frame[~search.found].reset_index(drop=True).infer_objects()
    return rest, [f"Left out the summary rows {quoted(gone, _CLOSING)}."]


def sums_up(column: pd.Series, others: pd.DataFrame, *, named: bool) -> bool:
    """Whether the column is one statistic of the others. Unless so named, it must be plainly so."""
    rows = (np.isfinite(others).sum(axis=1) > 1) & np.isfinite(column)
    own, across = column[rows].to_numpy(), others[rows].to_numpy()
    if len(own) < (1 if named else 5) or (not named and (own == across.T).all(axis=1).any()):
        return False
    slack = min(_rounding(own), 0.051 if named else 0.02 * own.std())
    return any(np.abs(own - f(across, axis=1)).max() <= slack for f in _TOTALS + _OTHERS * named)


class _Search:
    """A frame's labels and figures, the rows that may be summaries, and those found to be."""

    def __init__(self, frame: pd.DataFrame, ids: list[str]) -> None:
        count, kinds = len(frame), dict(frame.dtypes)
        self.frame, self.found, self.worded = frame, np.zeros(count, bool), np.zeros(count, bool)
        keys = [n for n in frame if n in ids or vocabulary.may_be_id(n) or vocabulary.is_key(n)]
        keys += filter(vocabulary.is_unnamed, frame.columns[:1])
        text = [name for name in frame if kinds[name].kind == "O"]
        models = [name for name in frame if vocabulary.noun(name) in vocabulary.MODELS]
        # The first text names the rows, unless a column before it does.
        before = frame.loc[:, : text[0]].columns.difference(["index", "Unnamed: 0"]) if text else []
        naming = [*text[: set(keys).isdisjoint(before)], *keys]
        self.naming, self.models = [name for name in naming if name not in models], models
        self.labels = list(dict.fromkeys([*text, *keys, *models]))[:_MOST_COLUMNS]
        mixed = [name for name in frame.columns[1:] if kinds[name] == np.dtype(object)]
        names = [n for n in frame if (kinds[n].kind in "biuf" or n in mixed) and n not in keys]
        cells = frame[names[:_MOST_COLUMNS]]
        for name in cells.columns.intersection(mixed):
            cells[name] = cells[name].map(lambda x: vocabulary.OUTCOMES.get(str(x).lower(), x))
        self.cells = as_numbers(cells).to_numpy()
        # Suspect each label that sounds like a summary, is blank, or stands where one would.
        ends, suspects = sorted({0, *range(max(count - 4, 0), count)}), []
        for name in self.labels:
            labels = as_text(frame[name]) if name in text else frame[name]
            suspects.append((name, "", np.flatnonzero(labels.isna())))
            if name in text:
                short = labels[labels.str.len() <= 40]
                sounding = short[short.str.contains(_SOUNDS)].unique()[-50:]
                self.worded |= labels.isin(sounding).to_numpy()
                for label in dict.fromkeys([*sounding, *labels.iloc[ends].dropna()]):
                    suspects.append((name, label, np.flatnonzero(labels == label)))
        suspects.sort(key=lambda each: (each[2][:1].sum(), not re.search(_SOUNDS, each[1])))
        suspects += [("(none)", "", np.array([row])) for row in ends[1:]]
        self.suspects = [each for each in suspects if 0 < len(each[2]) <= count / 2]

    def judge(self, name: str, label: str, rows: np.ndarray) -> str | None:
        """Whether the rows are a summary: "sure", "likely", "named" so without proof, or None."""
        naming, words = name in self.naming, vocabulary.words(label)
        others = as_text(self.frame[name].head(1000)) if naming else pd.Series([""])
        shapes = others[others != label].dropna().str.replace(r"\d+", "0", regex=True)
        shape, numbered = re.sub(r"\d+", "0", label), shapes[shapes.str.contains("0")]
        usual = not naming or (numbered == shape).any()  # as q7 is among q1 to q6
        pattern = numbered.value_counts().head(1).sum() >= max(3, 0.6 * len(shapes))
        odd = not usual and (pattern or not label)
        closing, after = rows[-1] >= len(self.frame) - _CLOSING, bool(self.found[rows - 1].all())
        # "Mean accuracy" and "Total (n=20)" say nothing else, unlike "mean_of_list".
        pure = all(w in _FILLER or w.isdigit() or vocabulary.is_measure(w) for w in words)
        placed = closing or after or len(rows) > 1 or rows[0] == 0
        sounds = bool(re.search(_SOUNDS, label)) and (pure or placed)
        sounds &= not usual or (pure and name in self.models)
        total = sounds and pure and naming and not (vocabulary.TOTALS | {"rank"}).isdisjoint(words)
        follows = closing and after and not usual
        # A row called "min" that is near the mean is no summary: label and figures must agree.
        other = sounds and pure and (vocabulary.TOTALS | {"sum", "all"}).isdisjoint(words)
        statistics = _TOTALS * (not other) + _OTHERS * bool(follows or (other and placed))

        def exact(figure: float, cells: Floats, slack: float) -> bool:
            return any(abs(figure - statistic(cells)) <= slack for statistic in statistics)

        def rough(figure: float, cells: Floats, slack: float) -> bool:
            near = abs(figure - cells.mean()) <= max(slack, cells.std() / 2)
            return _is_foreign(figure, cells) or bool(
                total and (near or 0 < 5 * figure < min(cells))
            )

        chance = self._chance(name, rows, exact, sounds)
        if sounds and (follows or chance < (1 if total else 0.01)):
            return "sure"
        if chance < (0.3 if sounds or odd or follows else 0.0005 if usual else 0.002):
            return "likely"
        if closing and (total or follows or odd):
            unreadable = total and np.isnan(self.cells[rows]).all()
            if unreadable or self._chance(name, rows, rough, False) < 1:
                return "likely"
        last = rows[-1] == len(self.frame) - 1 and bool(label)
        hinted = total or follows or (odd and (sounds or last)) or (not usual and chance < 0.05)
        return "named" if hinted else None

    def _chance(self, name: str, rows: np.ndarray, fits: Match, lenient: bool) -> float:
        """Roughly how probable it is that ordinary rows would fit as well as these do."""
        pool = ~self.found
        pool[rows] = False
        pools = [pool & ~self.worded] if self.worded.any() else []
        if len(rows) == 1 and rows[0] >= max(len(pool) - _CLOSING, 2):
            pool[rows[0] :] = False
        chance = 1.0
        for row in rows[:: len(rows) // 6 + 1]:
            options = (each for p in [pool, *pools] for each in self._peers(name, row, p, lenient))
            chance *= min(_row_chance(self.cells, row, peers, fits, lenient) for peers in options)
            if chance > 1:
                break
        return chance

    def _peers(self, name: str, row: int, pool: np.ndarray, lenient: bool) -> Iterator[np.ndarray]:
        """The rows that a summary could cover: all, those that share its labels, or its block."""
        columns = [self.frame[other] for other in self.labels if other != name]
        shared = [pool & (c == c.iloc[row]).to_numpy(dtype=bool, na_value=False) for c in columns]
        shared = [peers for peers in shared if peers.sum() > 1]
        yield from [pool, np.logical_and.reduce(shared)] if shared else [pool]
        if lenient:
            start, places = np.flatnonzero(self.worded[:row])[-1:].sum(), np.arange(len(pool))
            yield from [*shared, pool & (places >= start) & (places < row)]


def _row_chance(table: Floats, row: int, peers: np.ndarray, fits: Match, lenient: bool) -> float:
    """The same for one row, and infinite if it does not fit. Leniency lets some figures miss."""
    chances, misses, rounding = [], 0, _rounding(table[row])
    for figure, column in zip(table[row], table.T, strict=True):
        cells = column[peers & np.isfinite(column)]
        if not np.isfinite(figure) or len(cells) < (2 if lenient else 3):
            continue
        slack = min(rounding, max(0.25 * cells.std(), min(abs(figure) / 100, 0.51), 0.0051))
        if not fits(figure, cells, slack):
            if not lenient:
                return np.inf
            misses += 1
        elif _is_foreign(figure, cells):
            chances.append(0.01)
        elif len(np.unique(cells[:1000])) <= 2 and (figure in cells or not cells.std()):
            chances.append(1.0)  # among zeros and ones, any example is the least or the greatest
        else:
            near = (np.abs(cells - figure) <= slack).mean()
            chances.append(min(0.9, max(near, slack / cells.std(), 1e-5)))
    return float(np.prod(chances)) if len(chances) >= max(1 + bool(misses), misses) else np.inf


def _is_foreign(figure: float, cells: Floats) -> bool:
    """Whether no example would have this figure: it is far too large, or a fraction of counts."""
    top = np.abs(cells).max()
    beyond = len(cells) > 2 and (abs(figure) >= 2 * top > 0 or (top <= 1 and figure > 1.2))
    return bool(beyond or (figure % 1 and not (cells % 1).any()))


def _rounding(figures: Floats) -> float:
    """Half a unit in the last decimal place that the figures show."""
    figures = figures[np.isfinite(figures)]
    shown = (d for d in range(6) if np.allclose(figures, figures.round(d), rtol=0, atol=1e-12))
    return 0.51 * 10.0 ** -next(shown, 6)
