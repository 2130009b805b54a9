"""From weights on the cells to risks, and to who is best in each draw.

Ties are real (duplicate columns, Efron's resamples) and so are tiny differences (a small weight on
the one row that parts two predictors). Rounding can fake either, so wherever it could have
decided the winner, the draw is worked out again from the rows on which the contenders differ.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ab_pymc.agnostic.cells import Cells
from ab_pymc.agnostic.draws import Draws, Weights, draw_in_blocks
from ab_pymc.agnostic.problem import EPSILON
from ab_pymc.arguments import Floats
from ab_pymc.inference.sampling import Sampling

_SUM_ERROR = 1e-12  # well above the relative error of a long sum
_TINY = float(np.finfo(float).tiny)


@dataclass(frozen=True, eq=False)
class _Block:
    weights: Weights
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
        self, weights: Callable[[np.random.Generator, slice], Weights], sampling: Sampling
    ) -> Draws:
        """The risks, where ``weights(rng, rows)`` gives the weights for those rows of the draws."""
        vectors = self._cells.vectors
        # Centred losses and a last column of ones, each row times its size.
        design = np.ones((len(vectors), vectors.shape[1] + 1))
        np.subtract(vectors, self._centre, out=design[:, :-1])
        design *= self._cells.sizes[:, None]
        return draw_in_blocks(
            lambda rng, rows: self._block(self._cells.balanced(weights(rng, rows)), design, rng),
            sampling,
            predictors=vectors.shape[1],
            width=len(vectors),
        )

    def rounding(self, risk: Floats, column: int | slice = slice(None)) -> Floats:
        """How far rounding may have moved these risks."""
        summed = np.abs(risk - self._centre[column]) + self._can_cancel[column]
        return _SUM_ERROR * summed + EPSILON * np.abs(risk)

    def _block(self, weights: Weights, design: Floats, rng: np.random.Generator) -> Draws:
        # Stored by column, which makes the minima over a few predictors several times faster.
        sums = (design.T @ weights.linear[:, : len(design)].T).T
        merged_means: Any = None
        if merged := self._cells.merged:
            shares = np.maximum(weights.linear[:, len(design) :], _TINY)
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
