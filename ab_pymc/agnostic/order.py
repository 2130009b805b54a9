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
MEMORIES_IN_BLOCK = 10
_FEWEST_BLOCKS = 6


def in_chosen_blocks(problem: Problem) -> Table:
    """The table, with a note and with blocks as its groups if its rows depend on their order."""
    table, inflation = problem.table, _inflation(problem)
    rows = len(table.values)
    if inflation < _LEAST_INFLATION:
        return table
    size, strata = (
        min(round(MEMORIES_IN_BLOCK * inflation), rows // _FEWEST_BLOCKS),
        problem.example_strata,
    )
    # Strata that take turns, as days of the week do, share their blocks. Others have their own.
    take_turns = np.count_nonzero(np.diff(strata)) >= 2 * len(problem.shares)
    if not take_turns:
        sizes = np.bincount(strata)
        size = min(
            size, int(np.quantile(sizes, 0.5, weights=problem.shares, method="inverted_cdf")) // 2
        )
    if size < 2:
        return table
    size = -(-rows // (rows // size))  # so that no short block is left over
    said = (
        f"Neighbouring rows are related, so the {rows:,} are worth about {rows / inflation:,.0f} "
        f"independent ones. Each block of {counted(size, 'consecutive row')} is one group."
    )
    blocked = in_blocks(table._part(strata=None) if take_turns else table, size)
    return table._part(groups=blocked.groups, notes=(*table.notes, said))


def _inflation(problem: Problem) -> float:
    """How many times its variance under independence the leaders' gap has, or their level."""
    values, (first, second) = problem.filled, problem.leaders
    pair = values[:, [first, second]]
    if len(values) < _FEWEST_ROWS or _has_lost_its_order(problem, pair):
        return 1.0
    series = [problem.row_gaps(first, second)]
    # Sorting by any result brings like levels together, and leaves the gaps as they were.
    others = values[:, 0], values[:, -1], values.sum(axis=1)
    if problem.metric is None and not any(map(is_sorted, others)):
        series.append(pair.sum(axis=1))
    strata, found = problem.example_strata, [1.0]
    for each in series:
        centred = each - (np.bincount(strata, each) / np.bincount(strata))[strata]
        if np.ptp(centred) > 1e-12 * np.abs(pair[:, 0]).max():  # more than rounding
            centred /= np.abs(centred).max()
            spans = (span for span in _SPANS if 8 * span <= len(values))
            found += [
                _by_sums(centred, span) for span in spans if _leans_on_the_past(centred, span)
            ]
    return max(found)


def is_sorted(key: Floats) -> bool:
    """Whether it varies, and only ever rises or only ever falls."""
    steps = np.diff(key)
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _has_lost_its_order(problem: Problem, pair: Floats) -> bool:
    """Sorted by the leaders' results or by class, or written out from counts."""
    changes = (pair[1:] != pair[:-1]).any(axis=1).sum()
    if changes < min(16, len(pair) / 8) and changes < 2 * len(np.unique(pair, axis=0)):
        return True
    if problem.metric is None:
        return any(map(is_sorted, [*pair.T, pair[:, 0] - pair[:, 1]]))
    has_classes = problem.metric.takes in ("labels", "scores")
    return has_classes and any(map(is_sorted, [*pair.T, problem.table.truth]))  # type: ignore[attr-defined]


def _by_sums(series: Floats, span: int) -> float:
    """The inflation, from sums of ``span`` rows. Those show series that take turns, or are weak."""
    sums = series[: len(series) // span * span].reshape(-1, span).sum(axis=1)
    return (sums**2).mean() / (span * (series**2).mean()) * max(_summed_autocorrelation(sums), 1)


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
