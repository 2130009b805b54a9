"""The table as counts over distinct loss vectors, each with its share of the prior.

The prior spreads its mass evenly over 2^d corners, and those that no example has shown are merged
into one cell. The data say how much weight they have in all, but nothing of how they share it, so
that share is drawn from the prior. Its mean would not do: it would hide the chance that an unseen
corner overturns the ranking.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ab_pymc.agnostic.models.spread import imaginary_cells
from ab_pymc.agnostic.problem import Problem
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError

# Corners at least this heavy are cheaper listed one by one than merged and drawn.
_LISTED_MASS = 1 / 16
_MOST_LISTED = 2**16
# Drawing the merged cell costs prior strength x predictors.
_MOST_MERGED_WORK = 1e6

# A corner is numbered by this many of its bits. With more predictors the other bits are free,
# which moves at most rows / 2^62 of the prior.
CODE_BITS = 62
_BITS_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class UnseenCorners:
    """Corners other than those numbered in ``seen``, with prior ``mass`` in all.

    Predictor j is at ``high`` where bit ``bit_of[j]`` of the corner's number is set.
    """

    mass: float
    seen: NDArray[np.int64]
    bit_of: NDArray[np.intp]
    low: float
    high: float
    size: float = 1.0

    @property
    def code_bits(self) -> int:
        return min(len(self.bit_of), CODE_BITS)

    @property
    def count(self) -> int:
        """How many numbers are not in ``seen``."""
        return 2**self.code_bits - len(self.seen)

    @property
    def unseen_below(self) -> NDArray[np.int64]:
        """For each seen number, how many unseen numbers are smaller."""
        return self.seen - np.arange(len(self.seen))

    @property
    def sticks(self) -> int:
        """Enough pieces that the last, which takes what is left, is about exp(-20) of the whole."""
        return math.ceil(20 * self.mass + min(2 + 8 * math.sqrt(self.mass), 10))

    def vectors(self) -> Floats:
        """All the unseen corners, for when they are few."""
        bits = self._bits(np.arange(self.count))[:, self.bit_of]
        return np.where(bits, self.high, self.low)

    def draw_means(self, rng: np.random.Generator, draws: int) -> Floats:
        """Draws of the cell's mean loss vector less ``low``, to which it could lose its digits."""
        step = max(_BITS_AT_ONCE // (self.sticks * len(self.bit_of)), 1)
        shares = [self._draw_shares(rng, min(step, draws - i)) for i in range(0, draws, step)]
        return (self.high - self.low) * np.concatenate(shares)[:, self.bit_of]

    def _draw_shares(self, rng: np.random.Generator, draws: int) -> Floats:
        """Break a stick of length 1, and give each piece to a random unseen corner."""
        shape = (draws, self.sticks)
        left = np.exp(-np.cumsum(rng.standard_exponential(shape), axis=1) / self.mass)
        pieces = -np.diff(left[:, :-1], axis=1, prepend=1, append=0)
        bits = self._bits(rng.integers(self.count, size=shape))
        if free := len(self.bit_of) - self.code_bits:
            octets = rng.integers(256, size=(*shape, math.ceil(free / 8)), dtype=np.uint8)
            bits = np.concatenate([bits, np.unpackbits(octets, axis=-1, count=free)], axis=-1)
        return np.einsum("ds,dsb->db", pieces, bits)

    def _bits(self, ranks: NDArray[np.int64]) -> NDArray[np.uint8]:
        """The bits of the unseen numbers of these ranks, found by stepping over the seen ones."""
        codes = ranks + np.searchsorted(self.unseen_below, ranks, side="right")
        octets = codes.astype("<u8")[..., None].view(np.uint8)
        return np.unpackbits(octets, axis=-1, count=self.code_bits, bitorder="little")


def corner_codes(at_high: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The number of each corner, given its bits as a row."""
    bits = at_high[:, :CODE_BITS]
    return bits @ (1 << np.arange(bits.shape[1], dtype=np.int64))


@dataclass(frozen=True, eq=False)
class Weights:
    """Draws by cells, not normalised. ``logs`` keep what ``linear`` may lose to underflow."""

    linear: Floats
    logs: Floats | None = None

    @classmethod
    def from_logs(cls, logs: Floats) -> Self:
        logs = logs - logs.max(axis=1, keepdims=True)
        return cls(np.exp(logs), logs)

    def logs_at(self, draws: NDArray[np.intp], cells: NDArray[np.intp]) -> Floats:
        if self.logs is not None:
            return self.logs[np.ix_(draws, cells)]
        with np.errstate(divide="ignore"):  # a resample leaves cells out
            return np.log(self.linear[np.ix_(draws, cells)])


@dataclass(frozen=True, eq=False)
class Cells:
    """One entry a cell, and after those a merged cell for each stratum that has unlisted corners.

    Attributes
    ----------
    vectors
        Cells by predictors: the loss vector, or a group's mean loss vector.
    sizes
        The group's size over the mean size; 1 without groups.
    counts
        How many examples showed the cell.
    prior
        The cell's prior mass.
    strata, shares
        With strata: that of every cell, the merged ones too, and what each stratum counts for.
    present
        With gaps, cells by predictors: the share of its rows that have a result. The vectors then
        hold the means of those, or 0.
    """

    vectors: Floats
    sizes: Floats
    counts: Floats
    prior: Floats
    merged: tuple[UnseenCorners, ...] = ()
    strata: NDArray[np.intp] | None = None
    shares: Floats | None = None
    present: Floats | None = None

    def __len__(self) -> int:
        return len(self.counts) + len(self.merged)

    @property
    def all_counts(self) -> Floats:
        """The counts, with the merged cells' zeros."""
        return np.append(self.counts, np.zeros(len(self.merged)))

    @property
    def all_prior(self) -> Floats:
        return np.append(self.prior, [each.mass for each in self.merged])

    @cached_property
    def all_sizes(self) -> Floats:
        return np.append(self.sizes, [each.size for each in self.merged])

    def log_q(self, log_g: Floats) -> Floats:
        """Weights along the last axis, made to sum to 1 in each stratum."""
        if self.strata is None:
            return special.log_softmax(log_g, axis=-1)
        log_q = np.empty_like(log_g)
        for stratum in np.unique(self.strata):
            inside = self.strata == stratum
            log_q[..., inside] = special.log_softmax(log_g[..., inside], axis=-1)
        return log_q

    def balanced(self, weights: Weights) -> Weights:
        """The weights scaled so that each stratum's rows have its share. Nothing else changes."""
        if self.strata is None or self.shares is None:
            return weights
        logs = None if weights.logs is None else self.log_q(weights.logs)
        linear = weights.linear if logs is None else np.exp(logs)
        starts = np.flatnonzero(np.diff(self.strata, prepend=-1))
        sized = linear if (self.all_sizes == 1).all() else linear * self.all_sizes
        totals = np.zeros((len(self.shares), len(linear)))
        np.add.at(totals, self.strata[starts], np.add.reduceat(sized, starts, axis=1).T)
        factors = (self.shares / totals.T)[:, self.strata[starts]]
        factors = np.repeat(factors, np.diff(starts, append=len(self)), axis=1)
        linear *= factors
        with np.errstate(divide="ignore"):  # a stratum may count for nothing
            return Weights(linear, None if logs is None else logs + np.log(factors))


def is_proper(prior: Floats) -> bool:
    """Whether every cell has prior mass, and enough for a float to hold."""
    return bool(prior.min() > 1e-300)


def cells_of(problem: Problem) -> Cells:
    """Count the distinct examples, and lay the prior over the corners of the bounds."""
    values, sizes = problem.example_values()
    codes = _example_codes(problem, values, sizes)
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    vectors = values.take(first, axis=0)
    vectors *= problem.sign
    seen = Cells(vectors, sizes[first], counts.astype(float), np.zeros(len(first)))
    strata = problem.example_strata[first]
    present = None if problem.present is None else problem.example_presence[first]
    if (imaginary := imaginary_cells(problem)) is not None:
        present = None if present is None else np.vstack([present, imaginary.present])
        seen = Cells(
            np.vstack([seen.vectors, problem.sign * imaginary.values]),
            np.append(seen.sizes, imaginary.sizes),
            np.append(seen.counts, np.zeros(len(imaginary.masses))),
            np.append(seen.prior, imaginary.masses),
        )
        strata = np.append(strata, imaginary.strata)
    if problem.prior_strength and problem.loss_bounds is not None:
        is_whole = seen.counts > 0
        if present is not None:
            is_whole &= (present == 1).all(axis=1)
        seen, strata = _with_prior(seen, strata, is_whole, problem, *problem.loss_bounds)
    if present is not None:  # the prior's examples have every result
        present = np.pad(present, ((0, len(seen) - len(present)), (0, 0)), constant_values=1)
        seen = replace(seen, vectors=np.nan_to_num(seen.vectors), present=present)
    if problem.stratum_codes is None:
        return seen
    return replace(seen, strata=strata, shares=problem.shares)


def cell_of_each_example(problem: Problem) -> NDArray[np.intp]:
    """Where each example is among the cells of :func:`cells_of`."""
    return np.unique(_example_codes(problem, *problem.example_values()), return_inverse=True)[1]


def _example_codes(problem: Problem, values: Floats, sizes: Floats) -> NDArray[np.int64]:
    columns: Iterable[Floats] = (problem.sign * values[:, j] for j in problem.column_order)
    if problem.present is not None:
        columns = chain(
            map(np.nan_to_num, columns), problem.example_presence.T[problem.column_order]
        )
    strata = [] if problem.stratum_codes is None else [problem.example_strata.astype(float)]
    return _row_codes(chain(strata, columns, [sizes]), len(values))


def _row_codes(columns: Iterable[Floats], rows: int) -> NDArray[np.int64]:
    """Integers that sort and tie as the rows do, so that the order of the rows changes nothing.

    Real-valued rows are usually told apart by their first column, and no other is then read.
    """
    codes, span = np.zeros(rows, dtype=np.int64), 1
    for column in columns:
        ranks, levels = _ranks(column)
        codes = codes * levels + ranks
        span *= levels
        if span >= rows:
            distinct, codes = np.unique(codes, return_inverse=True)
            if (span := len(distinct)) == rows:
                break
    return codes


def _ranks(column: Floats) -> tuple[NDArray[Any], int]:
    """Each value's rank among the distinct ones, and their number. Zero-one losses need no sort."""
    at_top = column == column.max()
    if (at_top | (column == column.min())).all():
        return at_top, 2
    levels, ranks = np.unique(column, return_inverse=True)
    return ranks, len(levels)


def _with_prior(
    seen: Cells,
    strata: NDArray[np.intp],
    is_whole: NDArray[np.bool_],
    problem: Problem,
    low: float,
    high: float,
) -> tuple[Cells, NDArray[np.intp]]:
    """The cells and their strata, once each stratum has its share of the prior.

    Only a cell that ``is_whole``, being a real example with every result, can be a corner.
    """
    predictors, size = len(problem.names), problem.prior_cell_size
    at_high = seen.vectors == high
    is_corner = (at_high | (seen.vectors == low)).all(axis=1) & (seen.sizes == size)
    is_corner &= is_whole
    corner_masses = np.ldexp(problem.prior_strength * problem.shares, -predictors)
    listed, merged = {}, {}
    for stratum in np.flatnonzero(problem.shares).tolist():
        shown, corner_mass = at_high[is_corner & (strata == stratum)], corner_masses[stratum]
        unseen = UnseenCorners(
            mass=float(problem.prior_strength * problem.shares[stratum] - corner_mass * len(shown)),
            seen=np.unique(corner_codes(shown[:, problem.column_order])),
            bit_of=np.argsort(problem.column_order),
            low=low,
            high=high,
            size=size,
        )
        if unseen.count <= 1 or (corner_mass >= _LISTED_MASS and unseen.count <= _MOST_LISTED):
            listed[stratum] = unseen.vectors()
        elif unseen.mass * predictors > _MOST_MERGED_WORK:
            raise InputError(
                f"A prior this strong cannot be drawn for {predictors:,} predictors. Keep "
                f"prior_strength below {_MOST_MERGED_WORK / predictors:,.0f}."
            )
        else:
            merged[stratum] = unseen
    added = np.repeat(list(listed), [len(each) for each in listed.values()]).astype(np.intp)
    cells = Cells(
        np.concatenate([seen.vectors, *listed.values()]) if len(added) else seen.vectors,
        np.append(seen.sizes, np.full(len(added), size)),
        np.append(seen.counts, np.zeros(len(added))),
        np.append(seen.prior + corner_masses[strata] * is_corner, corner_masses[added]),
        tuple(merged.values()),
    )
    return cells, np.concatenate([strata, added, np.array(list(merged), dtype=np.intp)])
