"""Random weights on the cells, and from them the risks, or a metric, and who is best in each draw.

Ties are real (duplicate columns, Efron's resamples) and so are tiny differences (a small weight on
the one row that parts two predictors). Rounding can fake either, so wherever it could have
decided the winner, the draw is worked out again from the rows on which the contenders differ.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ab_pymc.agnostic.models.cells import Cells, Weights, cell_of_each_example, cells_of
from ab_pymc.agnostic.models.posterior import Draws, draw_in_blocks
from ab_pymc.agnostic.models.unseen import Inside, with_imaginary_rows
from ab_pymc.agnostic.problem import EPSILON, Problem
from ab_pymc.arguments import Floats
from ab_pymc.inference.sampling import Sampling

# Below this shape a Gamma variable can underflow to 0 often enough to matter.
_SMALL_SHAPE = 0.05
# A binomial draw for a cell costs about as much as picking this many examples one by one.
_BINOMIAL_COST = 12
_PICKS_AT_ONCE = 2**15
# On many cells, weights are made and used a tile at a time, so that they never leave the cache. The
# width gives a block 128 draws, however long the table, and they share each reading of it.
_MOST_UNTILED, TILE, _TILED_WIDTH = 2**13, 2**11, 2**15

_SUM_ERROR = 1e-12  # well above the relative error of a long sum
_TINY = float(np.finfo(float).tiny)

_ROUNDING = 1e-12


def dirichlet_weights(
    rng: np.random.Generator, masses: Floats, draws: int, least: float | None = None
) -> Weights:
    """Independent Gamma(mass) variables, which are a Dirichlet draw once normalised.

    ``least`` is the least mass that can decide a draw, if that is more than the least of all.
    """
    shape = (draws, len(masses))
    if (least or masses.min()) < _SMALL_SHAPE:
        # Gamma(a) is Gamma(a + 1) times a uniform variable to the power 1 / a.
        logs = np.log(rng.standard_gamma(masses + 1, shape))
        return Weights.from_logs(logs - rng.standard_exponential(shape) / masses)
    others = np.flatnonzero(masses != 1)
    if len(others) > len(masses) / 2:
        return Weights(rng.standard_gamma(masses, shape))
    # Gamma(1) is the exponential, which is several times cheaper drawn as such.
    weights = rng.standard_exponential(shape)
    weights[:, others] = rng.standard_gamma(masses[others], (draws, len(others)))
    return Weights(weights)


@dataclass(frozen=True, eq=False)
class TiledWeights:
    """Dirichlet weights on many cells, which are never all held. Each tile has a seed of its own,
    so the few that a close draw needs can be made again.

    ``factors``, tiles by draws, give each stratum its share.
    """

    masses: Floats
    edges: NDArray[np.intp]
    seeds: NDArray[np.int64]
    factors: Floats
    logs = None

    @classmethod
    def of(cls, rng: np.random.Generator, masses: Floats, edges: Any, draws: int) -> Self:
        tiles = len(edges) - 1
        return cls(masses, edges, rng.integers(2**63, size=tiles), np.ones((tiles, draws)))

    def tile(self, number: int) -> Floats:
        rng = np.random.Generator(np.random.SFC64(self.seeds[number]))
        masses = self.masses[self.edges[number] : self.edges[number + 1]]
        return dirichlet_weights(rng, masses, self.factors.shape[1], least=1).linear

    @property
    def linear(self) -> Floats:
        return np.hstack([self.tile(number) for number in range(len(self.seeds))])

    def logs_at(self, draws: NDArray[np.intp], cells: NDArray[np.intp]) -> Floats:
        tiles, found = (
            np.searchsorted(self.edges, cells, "right") - 1,
            np.empty((len(draws), len(cells))),
        )
        for number in np.unique(tiles):
            own = np.ix_(draws, cells[tiles == number] - self.edges[number])
            found[:, tiles == number] = self.tile(number)[own] * self.factors[number, draws, None]
        with np.errstate(divide="ignore"):  # a stratum may count for nothing
            return np.log(found)


def tile_edges(cells: Cells, least: float) -> NDArray[np.intp] | None:
    """Where the tiles start and end, each within a stratum. None where they would not serve.

    ``least`` is as for :func:`dirichlet_weights`, whose logarithms need all the cells at once.
    """
    if len(cells) <= _MOST_UNTILED or least < _SMALL_SHAPE:
        return None
    changes = np.flatnonzero(np.diff([0] if cells.strata is None else cells.strata)) + 1
    edges = np.unique([*range(0, len(cells), TILE), *changes, len(cells.vectors), len(cells)])
    return edges if len(edges) < 8 * len(cells) / TILE else None


def resample_weights(rng: np.random.Generator, counts: Floats, size: int, draws: int) -> Weights:
    """How often each cell turns up among ``size`` examples picked with replacement."""
    if len(counts) * _BINOMIAL_COST < size:
        return Weights(rng.multinomial(size, counts / counts.sum(), draws).astype(float))
    cell_of_example = np.repeat(np.arange(len(counts)), counts.astype(int))
    weights, step = np.empty((draws, len(counts))), max(_PICKS_AT_ONCE // size, 1)
    for part in np.split(weights, range(step, draws, step)):
        picked = cell_of_example[rng.integers(len(cell_of_example), size=(len(part), size))]
        picked += len(counts) * np.arange(len(part))[:, None]  # each draw counts into its own row
        part[:] = np.bincount(picked.ravel(), minlength=part.size).reshape(part.shape)
    return Weights(weights)


@dataclass(frozen=True, eq=False)
class _Block:
    weights: Weights | TiledWeights
    totals: Floats
    merged_means: Floats | None  # of all the merged cells together


class RiskMap:
    """Turns weights into :class:`Draws`. With ``whole_weights``, sums that look equal are equal."""

    def __init__(self, cells: Cells, *, whole_weights: bool = False) -> None:
        self._cells = cells
        self._whole_weights = whole_weights
        vectors = cells.vectors
        # Any typical value will do: it only keeps an offset out of the sums.
        self._centre = np.median(vectors[:: max(len(vectors) // 50, 1)], axis=0)
        low, high = vectors.min(axis=0), vectors.max(axis=0)
        for merged in cells.merged[:1]:
            low, high = np.full_like(low, merged.low), np.full_like(high, merged.high)
        self._can_cancel = 2 * np.minimum(high - self._centre, self._centre - low)

    def draw(
        self,
        weights: Callable[[np.random.Generator, slice], Weights | TiledWeights],
        sampling: Sampling,
        *,
        tiled: bool = False,
    ) -> Draws:
        """The risks, where ``weights(rng, rows)`` gives the weights for those rows of the draws."""
        vectors = self._cells.vectors
        # Centred losses and a last column of ones, each row times its size.
        design = np.ones((len(vectors), vectors.shape[1] + 1))
        np.subtract(vectors, self._centre, out=design[:, :-1])
        design *= self._cells.sizes[:, None]
        return draw_in_blocks(
            lambda rng, rows: self._block(*self._summed(weights(rng, rows), design), rng),
            sampling,
            predictors=vectors.shape[1],
            width=_TILED_WIDTH if tiled else len(vectors),
        )

    def rounding(self, risk: Floats, column: int | slice = slice(None)) -> Floats:
        """How far rounding may have moved these risks."""
        summed = np.abs(risk - self._centre[column]) + self._can_cancel[column]
        return _SUM_ERROR * summed + EPSILON * np.abs(risk)

    def _summed(
        self, weights: Weights | TiledWeights, design: Floats
    ) -> tuple[Weights | TiledWeights, Floats, Floats]:
        """The weights once balanced, their product with the design, and the merged cells' own."""
        cells, listed = self._cells, len(design)
        if isinstance(weights, Weights):
            weights = cells.balanced(weights)
            # Stored by column, which makes the minima over a few predictors several times faster.
            return weights, (design.T @ weights.linear[:, :listed].T).T, weights.linear[:, listed:]
        strata = np.zeros(len(cells), np.intp) if cells.strata is None else cells.strata
        shares, draws = (
            np.ones(1) if cells.shares is None else cells.shares,
            weights.factors.shape[1],
        )
        sums, merged = np.zeros((len(shares), draws, design.shape[1])), np.empty((draws, 0))
        for number, (start, end) in enumerate(pairwise(weights.edges)):
            if start < listed:
                sums[strata[start]] += weights.tile(number) @ design[start:end]
            else:
                merged = np.hstack([merged, weights.tile(number)])
        totals = sums[..., -1].copy()
        totals[strata[listed:]] += (merged * cells.all_sizes[listed:]).T
        factors = shares[:, None] / totals
        weights = replace(weights, factors=factors[strata[weights.edges[:-1]]])
        return weights, np.einsum("hd,hdp->dp", factors, sums), merged * factors[strata[listed:]].T

    def _block(
        self, weights: Weights | TiledWeights, sums: Floats, rest: Floats, rng: np.random.Generator
    ) -> Draws:
        merged_means: Any = None
        if merged := self._cells.merged:
            shares = np.maximum(rest, _TINY)
            total = shares.sum(axis=1, keepdims=True)
            parts = zip(merged, (shares / total).T, strict=True)
            merged_means = sum(x[:, None] * cell.draw_means(rng, len(sums)) for cell, x in parts)
            total *= merged[0].size
            sums[:, :-1] += total * (merged_means + (merged[0].low - self._centre))
            sums[:, -1:] += total
        deviations = sums[:, :-1] / sums[:, -1:]
        risk = self._centre + deviations
        regret = (self._centre - self._centre.min()) + deviations
        error = self.rounding(risk) + EPSILON * np.abs(regret)
        contenders = regret - error <= (regret + error).min(axis=1, keepdims=True)
        regret -= regret.min(axis=1, keepdims=True)
        block = _Block(weights, sums[:, -1], merged_means)
        self._settle(block, np.arange(len(risk)), np.arange(risk.shape[1]), contenders, regret)
        return Draws(risk, regret)

    def _settle(
        self,
        block: _Block,
        draws: NDArray[np.intp],
        columns: NDArray[np.intp],
        contenders: NDArray[np.bool_],
        regret: Floats,
    ) -> None:
        """Rewrite ``regret`` in each draw that has several contenders."""
        same_contenders: dict[bytes, list[int]] = {}
        for position in np.flatnonzero(contenders.sum(axis=1) > 1):
            same_contenders.setdefault(contenders[position].tobytes(), []).append(int(position))
        for positions in same_contenders.values():
            rows, rivals = draws[positions], columns[contenders[positions[0]]]
            regret[np.ix_(rows, rivals)] = closer = self._regret_among(block, rows, rivals)
            tied = closer == 0
            narrowed = ~tied.all(axis=1)
            self._settle(block, rows[narrowed], rivals, tied[narrowed], regret)

    def _regret_among(
        self, block: _Block, draws: NDArray[np.intp], rivals: NDArray[np.intp]
    ) -> Floats:
        vectors = self._cells.vectors[:, rivals]
        excess = vectors - vectors.min(axis=1, keepdims=True)
        differ = np.flatnonzero(excess.any(axis=1))
        used = np.append(differ, np.arange(len(vectors), len(self._cells)))
        logs = block.weights.logs_at(draws, used)
        shift = logs.max(axis=1, keepdims=True, initial=-1e300)
        weights = np.exp(logs - shift)
        sized = weights[:, : len(differ)] * self._cells.sizes[differ]
        sums = sized @ excess[differ]
        if block.merged_means is not None:
            means = block.merged_means[np.ix_(draws, rivals)]
            total = weights[:, len(differ) :] @ self._cells.all_sizes[len(vectors) :, None]
            sums += total * (means - means.min(axis=1, keepdims=True))
        least = sums.min(axis=1, keepdims=True)
        slack = _SUM_ERROR * least
        if self._whole_weights:  # 0.1 + 0.2 is not 0.3 in binary, however carefully it is summed
            slack += EPSILON * sized @ np.abs(vectors[differ]).max(axis=1, keepdims=True)
        regret = (sums - least) * np.exp(shift) / block.totals[draws, None]
        return np.where(sums - least <= slack, 0.0, np.maximum(regret, _TINY))


class RowCells:
    """A cell for each group, or each distinct row, or with ``apart`` each row.

    ``problem`` has those cells, and ``rows`` are the table's rows that stand for them all. With a
    prior, ``cells`` end with one of imaginary examples for each stratum.
    """

    def __init__(self, problem: Problem, *, apart: bool = False) -> None:
        table, codes = problem.table, problem.group_codes
        if codes is None and apart:
            codes = np.arange(len(table.values))
        elif codes is None:
            contents = (
                table._part(columns=problem.column_order) if problem.prior_strength else table
            )
            codes = np.unique(contents._row_contents(), axis=0, return_inverse=True)[1]
        numbered = table._part(values=np.column_stack([codes, codes]) * 1.0, names=("", " "))
        self.problem = replace(
            problem, table=numbered, metric=None, higher_is_better=False, prior_strength=0.0
        )
        self.cells, self.cell_of = cells_of(self.problem), cell_of_each_example(self.problem)
        if problem.group_codes is not None:
            self.rows, self.cell_of = np.arange(len(codes)), self.cell_of[codes]
        elif apart:
            self.rows = np.arange(len(codes))
        else:
            self.rows = np.unique(self.cell_of, return_index=True)[1]
            self.cell_of = self.cell_of[self.rows]
        self._real, self._imaginary_rows = len(self.cells), 0.0
        if problem.prior_strength:
            self.cells = _with_imaginary_cells(self.cells, problem)
            self._imaginary_rows = problem.prior_cell_size * len(table.values) / problem.examples

    def row_weights(self, weights: Weights) -> Floats:
        """Draws by ``rows``, not normalised."""
        return self.split(weights)[0]

    def split(self, weights: Weights) -> tuple[Floats, Floats]:
        """The same, and in each draw the weight of all the imaginary rows together."""
        real, imaginary = np.hsplit(self.cells.balanced(weights).linear, [self._real])
        is_in_order = np.array_equal(self.cell_of, np.arange(self._real))
        by_row = real if is_in_order else real[:, self.cell_of]
        return by_row, self._imaginary_rows * imaginary.sum(axis=1)


def _with_imaginary_cells(cells: Cells, problem: Problem) -> Cells:
    strata = np.flatnonzero(problem.shares)
    nothing = np.zeros(len(strata))
    return replace(
        cells,
        vectors=np.pad(cells.vectors, ((0, len(strata)), (0, 0))),
        sizes=np.append(cells.sizes, nothing + problem.prior_cell_size),
        counts=np.append(cells.counts, nothing),
        prior=np.append(cells.prior, problem.prior_strength * problem.shares[strata]),
        strata=None if cells.strata is None else np.append(cells.strata, strata),
    )


class MetricMap:
    """Turns weights into draws of a metric, as a ``RiskMap`` turns them into risks."""

    def __init__(self, problem: Problem, rows: RowCells) -> None:
        self._problem, self._rows = problem, rows

    @cached_property
    def _scoring(self) -> tuple[list[Any], Inside | None]:
        """Made on first use, since a stored result opens without the user's function."""
        problem, rows = self._problem, self._rows.rows
        table: Any = problem.table
        if not problem.prior_strength:
            return problem.metric.scorers(table._part(rows)), None
        longer = with_imaginary_rows(table, rows, problem.metric)
        kinds = (len(longer.truth) - len(rows)) // 2
        inside = Inside(table, problem.metric, problem.prior_strength, kinds, problem.column_order)
        return problem.metric.scorers(longer), inside

    def _values(self, weights: Weights, rng: np.random.Generator) -> Floats:
        (scorers, inside), (real, imaginary) = self._scoring, self._rows.split(weights)
        if inside is None:
            by_row = np.ascontiguousarray(real.T)
            return np.column_stack([score(by_row) for score in scorers])
        values, count = np.empty((len(real), len(scorers))), real.shape[1]
        by_row = np.empty((count + inside.rows, len(real)))
        by_row[:count] = real.T
        for column, own in inside.draw(rng, imaginary):
            by_row[count:] = own
            values[:, column] = scorers[column](by_row)
        return values

    def draw(
        self, weights: Callable[[np.random.Generator, slice], Weights], sampling: Sampling
    ) -> Draws:
        problem = self._problem

        def block(rng: np.random.Generator, rows: slice) -> Draws:
            return _with_near_ties(problem.sign * self._values(weights(rng, rows), rng))

        return draw_in_blocks(
            block,
            sampling,
            predictors=len(problem.names),
            width=8 * len(self._rows.rows),  # small blocks stay in the processor's cache
            costly=problem.metric.kind == "function",
        )

    def rounding(self, risk: Floats, column: int) -> Floats:
        return _ROUNDING * np.abs(risk)


def _with_near_ties(risk: Floats, origin: float = 0.0) -> Draws:
    """Draws of risks that are measured from ``origin``, and tie if only rounding parts them."""
    least = risk.min(axis=1, keepdims=True)
    regret = np.where(risk - least <= _ROUNDING * np.abs(least), 0.0, risk - least)
    return Draws(origin + risk, regret)


class RaggedMap:
    """Turns weights into risks where results are missing.

    Within a stratum, a risk is the weighted sum of the predictor's losses over the weight of the
    rows that it has. All share the weights, so two predictors stay paired on the rows of both.
    """

    def __init__(self, cells: Cells, present: Floats) -> None:
        self._cells, self._rows = cells, present * cells.all_sizes[:, None]
        # Measured from the least loss, so that an offset costs no digits and no sum cancels.
        known = cells.vectors[present[: len(cells.vectors)] > 0]
        self._origin = min([known.min(), *(merged.low for merged in cells.merged)])

    def draw(
        self, weights: Callable[[np.random.Generator, slice], Weights], sampling: Sampling
    ) -> Draws:
        cells, listed = self._cells, len(self._cells.vectors)
        losses = np.pad(cells.vectors - self._origin, ((0, len(cells.merged)), (0, 0)))
        design = np.hstack([self._rows * losses, self._rows])
        strata = np.zeros(len(cells)) if cells.strata is None else cells.strata
        shares = np.ones(1) if cells.shares is None else cells.shares
        insides = {h: np.flatnonzero(strata == h) for h in np.flatnonzero(shares)}
        parts = [(shares[h], inside, design[inside]) for h, inside in insides.items()]

        def block(rng: np.random.Generator, rows: slice) -> Draws:
            linear, risk = weights(rng, rows).linear, np.zeros(1)
            for share, inside, summands in parts:
                own = np.maximum(linear[:, inside], 1e-300)  # so that no ratio is 0 / 0
                sums, totals = np.hsplit(own @ summands, 2)
                if inside[-1] >= listed:
                    merged = cells.merged[inside[-1] - listed]
                    means = merged.draw_means(rng, len(own)) + (merged.low - self._origin)
                    sums += merged.size * own[:, -1:] * means
                risk = risk + share * sums / totals
            return _with_near_ties(risk, self._origin)

        return draw_in_blocks(block, sampling, predictors=losses.shape[1], width=2 * len(cells))

    def rounding(self, risk: Floats, column: int) -> Floats:
        return _ROUNDING * np.abs(risk - self._origin) + EPSILON * np.abs(risk)


def weighed(
    problem: Problem, *, whole_weights: bool = False
) -> tuple[Problem, Cells, RiskMap | RaggedMap | MetricMap]:
    """The problem whose cells get the weights, those cells, and what turns weights into draws."""
    if problem.metric is None:
        problem.refuse_wide_gaps()
        cells = cells_of(problem)
        if cells.present is not None:
            return problem, cells, RaggedMap(cells, cells.present)
        return problem, cells, RiskMap(cells, whole_weights=whole_weights)
    # A user's function may hold something of its own for each row.
    rows = RowCells(problem, apart=problem.metric.kind == "function")
    return rows.problem, rows.cells, MetricMap(problem, rows)
