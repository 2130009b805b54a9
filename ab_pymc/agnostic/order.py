"""Whether a table's rows are a series, whose neighbours are related, and what blocks then suit."""

import numpy as np

from ab_pymc.agnostic.problem import Problem, in_blocks
from ab_pymc.arguments import Floats
from ab_pymc.tables.table import Table
from ab_pymc.wording import counted

_FEWEST_ROWS = 30
_SPANS = (1, 8, 64)
_SURE = 3.0  # standard errors
# Independent rows' intervals still hold nine times in ten with this much more variance.
_LEAST_INFLATION = 1.3
_MEMORIES_IN_BLOCK = 10
_FEWEST_BLOCKS = 6


def in_chosen_blocks(problem: Problem) -> Table:
    """The table, with a note and with blocks as its groups if its rows depend on their order."""
    table, inflation = problem.table, _inflation(problem)
    rows = len(table.values)
    longest = np.bincount(problem.example_strata).min() // (2 if problem.shares[1:].size else 1)
    size = min(round(_MEMORIES_IN_BLOCK * inflation), rows // _FEWEST_BLOCKS, int(longest))
    if inflation < _LEAST_INFLATION or size < 2:
        return table
    size = -(-rows // (rows // size))  # so that no short block is left over
    said = (
        f"Neighbouring rows are related, so the {rows:,} are worth about {rows / inflation:,.0f} "
        f"independent ones. Each block of {counted(size, 'consecutive row')} is one group."
    )
    return in_blocks(table, size)._part(notes=(*table.notes, said))


def _inflation(problem: Problem) -> float:
    """How many times its variance under independence the leaders' gap has, or their level."""
    values, (first, second) = problem.table.values, problem.leaders
    keys = [values[:, 0], values[:, -1], values.sum(axis=1)]
    series = [problem.row_gaps(first, second)]
    if problem.metric is None:
        series.append(values[:, first] + values[:, second])
    else:
        keys.append(problem.table.truth)  # type: ignore[attr-defined]
    if len(values) < _FEWEST_ROWS or _is_sorted(values[:, [first, second]], keys):
        return 1.0
    strata, found = problem.example_strata, [1.0]
    for each in series:
        centred = each - (np.bincount(strata, each) / np.bincount(strata))[strata]
        centred = centred[np.argsort(strata, kind="stable")]
        spans = [span for span in _SPANS if 8 * span <= len(values)]
        if np.ptp(centred) > 1e-12 * np.abs(values[:, first]).max():  # more than rounding
            centred /= np.abs(centred).max()
            if any(_leans_on_the_past(centred, span) for span in spans):
                found.append(_summed_autocorrelation(centred))
    return max(found)


def _is_sorted(pair: Floats, keys: list[Floats]) -> bool:
    """A table that is sorted by its results or classes, or written from counts, is no series."""
    changes = (pair[1:] != pair[:-1]).any(axis=1).sum()
    keys = [*pair.T, pair[:, 0] - pair[:, 1], *keys]
    steps = (np.diff(key) for key in keys if np.ptp(key))
    is_in_runs = changes < min(16, len(pair) / 8) and changes < 2 * len(np.unique(pair, axis=0))
    return is_in_runs or any((step >= 0).all() or (step <= 0).all() for step in steps)


def _leans_on_the_past(series: Floats, span: int) -> bool:
    """Judged by the products' own spread, which holds for sparse and heavy-tailed rows too."""
    sums = np.cumsum(np.append(0, series))
    products = series[span:] * (sums[span:-1] - sums[: -span - 1])
    return bool(products.sum() > _SURE * np.sqrt(products @ products))


def _summed_autocorrelation(series: Floats) -> float:
    """Geyer's sum over all lags, up to the first pair of them that is negative."""
    spectrum = np.abs(np.fft.rfft(series, 2 * len(series))) ** 2
    covariances = np.fft.irfft(spectrum)[: len(series) // 4 * 2]
    pairs = np.append(covariances.reshape(-1, 2).sum(axis=1), -1)
    return float(2 * pairs[: np.argmax(pairs < 0)].sum() / covariances[0] - 1)
