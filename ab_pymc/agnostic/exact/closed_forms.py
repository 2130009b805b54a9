"""The exact side: each posterior's formulas, worked out from the table's raw rows.

``check()`` holds a run to these, so they share no step with what is sampled. They read only the
validated table and settings: not the cells, nor the sign, groups and examples that a ``Problem``
derives. What has no formula comes from ``fresh_draws``, which starts from the same raw rows.

Everything here is in the table's own units: with ``higher_is_better``, a risk is a mean score.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from ab_pymc.agnostic.exact.pairs import beta_below_half, sign_probabilities
from ab_pymc.agnostic.problem import EPSILON, Problem
from ab_pymc.arguments import Floats
from ab_pymc.tables.table import Table

# Below this many degrees of freedom a sample variance has too heavy a tail to be judged.
_SETTLED_DF = 30
_SUM_ERROR = 1e-11
_SMALL_MASS = 0.1
_WIDEST, _STRETCH = 2**15, 2**11


@dataclass(frozen=True)
class Pair:
    """Probabilities that sum to one.

    Attributes
    ----------
    first
        The first is better by more than ``rope``.
    equivalent
        The two differ by no more than ``rope``.
    second
        The second is better by more than ``rope``.
    mcse
        The largest Monte Carlo standard error of the three; 0 where a formula gave them.
    names
        What was compared.
    rope
        The half-width of the region of practical equivalence, in the units of the data.
    """

    first: float
    equivalent: float
    second: float
    mcse: float = 0.0
    names: tuple[str, str] = ("first", "second")
    rope: float = 0.0


class ClosedForm(ABC):
    """What is known of a distribution over the risks without sampling it."""

    has_pairs = True
    why_no_pairs = "Efron's bootstrap has no exact pairs"
    why_no_moments = "With groups a risk is a ratio, and not all of its moments have a formula."
    moments_settle = True  # whether the tails are light enough for draws' moments to be judged
    is_costly = False  # whether a fresh draw calls the user's code
    width: int  # about how many numbers one fresh draw takes

    def __init__(self, problem: Problem) -> None:
        self._names, self._higher = problem.table.names, problem.higher_is_better
        self._given = problem

    def observed(self) -> Floats:
        """Each predictor's value on the table as it is."""
        strata = strata_of(self._given.table, self._given.strata_weights)
        return np.sum([share * np.nanmean(rows.values, axis=0) for share, rows in strata], axis=0)

    def mean(self) -> Floats | None:
        """The exact mean, or None if the moments have no formula."""
        return None

    def covariance(self, rows: ArrayLike, columns: ArrayLike) -> Floats:
        """These rows and columns of the exact covariance."""
        raise NotImplementedError("only where there is a mean")

    def fourth_moment(self, first: int, second: int) -> float:
        """The mean squared product of two centred risks, which sets a covariance's error."""
        raise NotImplementedError("only where there is a mean, and the moments settle")

    def quantile(self, column: int, level: float) -> float | None:
        """One risk's exact quantile, or None if it has no formula."""
        return None

    def marginal(self, column: int) -> Any:
        """One risk's SciPy distribution, or None if it has no formula."""
        return None

    def beyond(self, first: int, second: int, rope: float) -> tuple[float, float]:
        """Pr(the first's risk less the second's is below -rope), and Pr(it is above rope)."""
        raise NotImplementedError("only where has_pairs")

    def pair(self, first: int, second: int, rope: float = 0.0) -> Pair:
        """The exact three-way answer for two columns."""
        wins, loses = self.beyond(first, second, rope)[:: -1 if self._higher else 1]
        # Without a rope the two are equivalent either surely or never.
        equivalent = max(1 - wins - loses, 0.0) if rope else float(wins + loses == 0)
        names = self._names[first], self._names[second]
        return Pair(wins, equivalent, loses, names=names, rope=rope)

    def pairwise(self, rope: float) -> Floats:
        """Pr(row beats column by more than ``rope``)."""
        below = self._all_below(rope)
        return below.T if self._higher else below

    @abstractmethod
    def fresh_draws(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        """Draws by predictors of the risks, and of the regret, which is 0 if it may be 0."""

    def is_settled(self, regret: Floats) -> NDArray[np.bool_]:
        """The fresh draws whose zeros are true ties, and not differences too small to show."""
        return np.ones(len(regret), dtype=bool)

    def _all_below(self, rope: float) -> Floats:
        below = np.zeros((len(self._names),) * 2)
        for i, j in combinations(range(len(below)), 2):
            below[i, j], below[j, i] = self.beyond(i, j, rope)
        return below


class _Weighted(ClosedForm):
    """Risks that are means of the examples, and of the corners of the bounds, under random weights.

    Their moments follow from those of one loss vector picked at random, by its mass.
    """

    def __init__(self, problem: Problem, ratio: float, imaginary: Floats | None = None) -> None:
        """``imaginary`` has a row for each further cell: see ``imaginary_examples``."""
        super().__init__(problem)
        means, sizes = _examples(problem.table.values, problem.table.groups)
        rows = np.column_stack([means, sizes])
        as_bytes = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}").ravel()
        _, first, self._counts = np.unique(as_bytes, return_index=True, return_counts=True)
        self._rows, self._sizes = np.asfortranarray(means[first]), sizes[first]
        self._masses: Floats = ratio * self._counts.astype(float)
        if imaginary is not None:
            typical = len(problem.table.values) / len(means)
            self._rows = np.asfortranarray(np.vstack([self._rows, imaginary[:, : means.shape[1]]]))
            self._sizes = np.append(self._sizes, imaginary[:, -2] / typical)
            self._masses = np.append(self._masses, imaginary[:, -1])
        self._strength = problem.prior_strength
        self._total = float(self._masses.sum() + self._strength)
        self._bounds = np.array(problem.bounds or (0.0, 0.0))
        self._sums_round = problem.table.groups is not None  # 0.1 + 0.2 is not 0.3 in binary
        self.width = len(self._rows)
        self._prior_size = _prior_size(problem, len(means)) if self._strength else 1.0
        # Whether every weight stands for as many rows, so that no risk is a ratio.
        self._is_even = self.moments_settle = (
            bool((self._sizes == 1).all()) and self._prior_size == 1
        )

    def mean(self) -> Floats | None:
        return self._mean if self._is_even else None

    @cached_property
    def _mean(self) -> Floats:
        mean, middle = np.zeros(len(self._names)), self._bounds.mean()
        for _ in range(2):  # the second pass recovers the digits that a large offset cost the first
            excess = self._masses @ (self._rows - mean) + self._strength * (middle - mean)
            mean += excess / self._total
        return mean

    def _covariance_of_one(self, rows: ArrayLike, columns: ArrayLike) -> Floats:
        rows, columns = np.asarray(rows), np.asarray(columns)
        left, right = (self._rows[:, which] - self._mean[which] for which in (rows, columns))
        shift, half_width = self._bounds.mean() - self._mean, np.ptp(self._bounds) / 2
        prior = np.outer(shift[rows], shift[columns])
        prior += half_width**2 * np.equal.outer(rows, columns)
        return ((left.T * self._masses) @ right + self._strength * prior) / self._total

    def _fourth_of_one(self, first: int, second: int) -> tuple[float, float]:
        """E[x^2 y^2] for two centred coordinates, and what it would be if they were normal."""
        x, y = (self._rows[:, column] - self._mean[column] for column in (first, second))
        u, v = ((self._bounds - self._mean[column]) ** 2 for column in (first, second))
        prior = (u * v).mean() if first == second else u.mean() * v.mean()
        actual = (self._masses @ (x * y) ** 2 + self._strength * prior) / self._total
        (a, c), (_, b) = self._covariance_of_one([first, second], [first, second])
        return actual, a * b + 2 * c * c

    def _summands(self, rows: Floats) -> Floats:
        """How far each value is behind the best of its row; then that best, and a 1.

        Who wins depends on the first part alone, whose sums cannot cancel.
        """
        best = rows.max(axis=1) if self._higher else rows.min(axis=1)
        return np.column_stack([np.abs(rows - best[:, None]), best, np.ones(len(rows))])

    @cached_property
    def _sized_summands(self) -> Floats:
        summands = self._summands(self._rows)
        summands *= self._sizes[:, None]
        return summands

    def _risk_and_regret(self, sums: Floats) -> tuple[Floats, Floats]:
        behind, best = sums[:, :-2] / sums[:, -1:], sums[:, -2:-1] / sums[:, -1:]
        least = behind.min(axis=1, keepdims=True)
        slack = _SUM_ERROR * least + self._sums_round * 4 * EPSILON * np.abs(best)
        regret = np.where(behind - least <= slack, 0.0, behind - least)
        return best - behind if self._higher else best + behind, regret


class DirichletReference(_Weighted):
    """The weights are Dirichlet: ess_ratio on each example, and the prior over the corners."""

    def __init__(self, problem: Problem, imaginary: Floats | None = None) -> None:
        super().__init__(problem, problem.ess_ratio, imaginary)
        predictors = len(self._names)
        # Enough pieces of the prior that the last is about exp(-20) of the whole.
        self._pieces = math.ceil(20 * self._strength) + 10 if self._strength else 0
        self._lists_corners = predictors <= 20 and 2**predictors <= self._pieces
        # Weights that need no logarithms are made and summed a stretch at a time, within the cache.
        self._stretch = self.width
        if self.width > _WIDEST and self._masses.min() >= _SMALL_MASS:
            self._stretch, self.width = _STRETCH, _WIDEST
        self.width += 2**predictors if self._lists_corners else self._pieces * predictors // 4

    def mean(self) -> Floats:
        return self._mean if self._is_even else self._ratio[0]

    def covariance(self, rows: ArrayLike, columns: ArrayLike) -> Floats:
        if self._is_even:
            return self._covariance_of_one(rows, columns) / (self._total + 1)
        (_, factors, own), rows, columns = self._ratio, np.asarray(rows), np.asarray(columns)
        return factors[:, rows].T @ factors[:, columns] + own * np.equal.outer(rows, columns)

    @cached_property
    def _ratio(self) -> tuple[Floats, Floats, float]:
        """The mean of a ratio of Gamma sums; and its covariance, as factors and a diagonal.

        1 / x and 1 / x^2 are integrals over t of exp(-x t) and t exp(-x t), whose means factorise.
        """
        values = np.vstack([self._rows, np.full(len(self._names), self._bounds.mean())])
        masses = np.append(self._masses, self._strength)
        sizes, which = np.unique(np.append(self._sizes, self._prior_size), return_inverse=True)
        step = 0.2  # in log t
        t = np.exp(np.arange(-30 - np.log(masses @ sizes[which]), 40 - np.log(sizes[0]), step))
        tilted = np.outer(t, sizes) / (1 + np.outer(t, sizes))
        weights = step * np.exp(-np.log1p(np.outer(t, sizes)) @ np.bincount(which, masses))
        weights[-1] /= -np.expm1(-step * self._total)  # beyond the end it falls geometrically
        mean = values[0] + (masses * (weights @ tilted)[which]) @ (values - values[0])
        by_size = np.zeros((len(sizes), len(mean)))
        np.add.at(by_size, which, masses[:, None] * (values - mean))
        alone = masses * (weights @ tilted**2)[which]
        factors = [
            np.sqrt(weights)[:, None] * tilted @ by_size,
            np.sqrt(alone)[:, None] * (values - mean),
        ]
        return mean, np.vstack(factors), alone[-1] * (np.ptp(self._bounds) / 2) ** 2

    def fourth_moment(self, first: int, second: int) -> float:
        (actual, normal), mass = self._fourth_of_one(first, second), self._total
        return (6 * actual + mass * normal) / ((mass + 1) * (mass + 2) * (mass + 3))

    def beyond(self, first: int, second: int, rope: float) -> tuple[float, float]:
        ours, theirs = self._rows[:, first], self._rows[:, second]
        # Whatever the number of predictors, the prior has three differences for a pair.
        differences = np.append(ours - theirs, np.array([-1, 0, 1]) * np.ptp(self._bounds))
        masses = np.append(self._masses, np.array([1, 2, 1]) * self._strength / 4)
        sizes = np.append(self._sizes, [self._prior_size] * 3)
        if rope or self._sums_round:
            ends = np.abs(self._bounds).sum()
            slack = EPSILON * np.append(np.abs(ours) + np.abs(theirs), [ends, 0, ends])
            differences[np.abs(differences) <= self._sums_round * slack] = 0
        if rope == 0:
            return sign_probabilities(sizes * differences, masses)
        # A difference that only rounding parts from the rope is on it: 0.4 - 0.3 against 0.1.
        on_rope = (np.abs(np.abs(differences) - rope) <= slack) & (differences != 0)
        differences[on_rope] = np.copysign(rope, differences[on_rope])
        return (
            sign_probabilities(sizes * (differences + rope), masses)[0],
            sign_probabilities(sizes * (differences - rope), masses)[1],
        )

    def marginal(self, column: int) -> Any:
        from scipy import stats

        low, high = (self._rows[:, column] == bound for bound in self._bounds)
        a, b = (self._masses @ at + self._strength / 2 for at in (high, low))
        is_beta = self._is_even and (low != high).all() and a * b > 0
        return stats.beta(a, b, self._bounds[0], np.ptp(self._bounds)) if is_beta else None

    def _all_below(self, rope: float) -> Floats:
        at_low, at_high = (self._rows == bound for bound in self._bounds)
        if rope or not (self._is_even and (at_low | at_high).all()):
            return super()._all_below(rope)
        # Theorem 4.1, for all pairs at once.
        only_row_is_high = (at_high.T * self._masses) @ ~at_high + self._strength / 4
        below = beta_below_half(only_row_is_high, only_row_is_high.T)
        np.fill_diagonal(below, 0)
        return below

    def fresh_draws(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        # The prior is one more example, which is a new mixture of the corners in each draw.
        masses = np.append(self._masses, self._strength) if self._strength else self._masses
        summands, step = self._sized_summands, self._stretch
        last = (len(summands) - 1) // step * step
        weights = gamma_weights(rng, masses[last:], count, scaled=not last)
        sums = weights[:, : len(summands) - last] @ summands[last:]
        for at in range(0, last, step):
            sums += gamma_weights(rng, masses[at : at + step], count) @ summands[at : at + step]
        if self._strength:
            corners = self._summands(self._mixed_corners(rng, count))
            sums += self._prior_size * weights[:, -1:] * corners
        return self._risk_and_regret(sums)

    def _mixed_corners(self, rng: np.random.Generator, count: int) -> Floats:
        """Draws of the risks under the prior alone."""
        predictors = len(self._names)
        if self._lists_corners:
            corners = np.array(list(product([0.0, 1.0], repeat=predictors)))
            masses = np.full(len(corners), self._strength / len(corners))
            at_high = rng.dirichlet(masses, count) @ corners
        else:  # break a stick, and give each piece to any corner
            taken = rng.beta(1, self._strength, (count, self._pieces))
            taken[:, 1:] *= np.cumprod(1 - taken[:, :-1], axis=1)
            octets = rng.integers(256, size=(*taken.shape, -(-predictors // 8)), dtype=np.uint8)
            at_high = np.einsum("dp,dpb->db", taken, np.unpackbits(octets, -1, predictors))
        return self._bounds[0] + np.ptp(self._bounds) * at_high

    def is_settled(self, regret: Floats) -> NDArray[np.bool_]:
        return (regret == 0).sum(axis=1) == self._copies[regret.argmin(axis=1)]

    @cached_property
    def _copies(self) -> NDArray[np.int_]:
        """How many columns tie with each in every draw. Under a prior, none does but itself."""
        keys = [hash((column + 0.0).tobytes()) for column in self._rows.T]
        copies = Counter(keys)
        return np.array([1 if self._strength else copies[key] for key in keys])


class RaggedReference(ClosedForm):
    """Each risk is a mean over the predictor's own rows and the prior's, under shared weights."""

    has_pairs = False
    why_no_pairs = "With gaps a pair has no formula"
    why_no_moments = "With gaps the risks are ratios, and their covariances have no formula."

    def __init__(self, problem: Problem, imaginary: Floats | None = None) -> None:
        super().__init__(problem)
        table = problem.table
        self._origin = (np.nanmax if self._higher else np.nanmin)(table.values)
        labels = np.arange(len(table.values)) if table.groups is None else table.groups
        grouped = pd.DataFrame(table.values - self._origin).groupby(labels)
        self._sums, self._rows = grouped.sum().to_numpy(), grouped.count().to_numpy(float)
        self._masses, self._prior_rows = np.full(len(self._rows), problem.ess_ratio), 1.0
        if table.groups is not None:
            self._prior_rows = problem.prior_size or len(labels) / len(self._rows)
        self._is_plain = table.groups is None and imaginary is None
        if imaginary is not None:
            values, parts = np.hsplit(imaginary[:, :-2], 2)
            rows = parts * imaginary[:, -2:-1]
            self._sums = np.vstack([self._sums, rows * (values - self._origin)])
            self._rows = np.vstack([self._rows, rows])
            self._masses = np.append(self._masses, imaginary[:, -1])
        blank = table._part([0], values=np.zeros((1, len(self._names))))
        self._prior = DirichletReference(replace(problem, table=blank))
        self.width = len(self._rows) + self._prior.width

    def fresh_draws(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        strength = self._given.prior_strength
        masses = np.append(self._masses, strength) if strength else self._masses
        weights, prior = np.hsplit(gamma_weights(rng, masses, count) + 1e-300, [len(self._rows)])
        sums, rows = weights @ self._sums, weights @ self._rows
        if strength:
            corners = self._prior._mixed_corners(rng, count) - self._origin
            sums, rows = sums + self._prior_rows * prior * corners, rows + self._prior_rows * prior
        losses = sums / rows * (-1 if self._higher else 1)
        least = losses.min(axis=1, keepdims=True)
        is_tied = losses - least <= _SUM_ERROR * np.abs(least)
        return self._origin + sums / rows, np.where(is_tied, 0.0, losses - least)

    def is_settled(self, regret: Floats) -> NDArray[np.bool_]:
        return (regret == 0).sum(axis=1) == self._copies[regret.argmin(axis=1)]

    @cached_property
    def _copies(self) -> NDArray[np.int_]:
        return DirichletReference(self._given)._copies

    def marginal(self, column: int) -> Any:
        """That of the predictor alone, on the rows that it has."""
        table = self._given.table
        own = table._part(~np.isnan(table.values[:, column]), [column])
        return (
            DirichletReference(replace(self._given, table=own)).marginal(0)
            if self._is_plain
            else None
        )

    def quantile(self, column: int, level: float) -> float | None:
        law = self.marginal(column) if self._given.prior_strength >= 1 else None
        return law and float(law.ppf(level))


class EfronReference(_Weighted):
    """The weights count how often each example is among ceil(ess_ratio x examples) picks."""

    has_pairs = False

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, 1.0)
        self._sums_round = True
        # Rounded first, because 0.07 * 100 is a little over 7.
        self.picks = math.ceil(round(problem.ess_ratio * self._total, 8))

    def covariance(self, rows: ArrayLike, columns: ArrayLike) -> Floats:
        return self._covariance_of_one(rows, columns) / self.picks

    def fourth_moment(self, first: int, second: int) -> float:
        actual, normal = self._fourth_of_one(first, second)
        return (actual + (self.picks - 1) * normal) / self.picks**3

    def fresh_draws(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        if self._counts.max() > 1:
            times = rng.multinomial(self.picks, self._counts / self._total, count)
        else:  # the same distribution, several times sooner
            picked = (rng.integers(self.width, size=self.picks) for _ in range(count))
            times = np.array([np.bincount(each, minlength=self.width) for each in picked])
        return self._risk_and_regret(times.astype(float) @ self._sized_summands)


class StudentReference(ClosedForm):
    """Multivariate t, with the scale matrix T / (kappa df). The prior is worth one example."""

    why_no_moments = "With so few examples the t model's tails are too heavy for its moments."

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        # Measured from the first row, so that an offset costs no digits and a constant stays one.
        self._origin = problem.table.values[0]
        means, sizes = _examples(problem.table.values - self._origin, problem.table.groups)
        observed = sizes @ means / len(means)
        deviations = sizes[:, None] * (means - observed) / np.sqrt(len(means))
        n = problem.ess_ratio * len(means)
        self._kappa = self.df = n + 1
        self.moments_settle, self.width = self.df > _SETTLED_DF, 2 * len(observed)
        if problem.bounds:
            size = _prior_size(problem, len(means))
            gap = size * (np.mean(problem.bounds) - self._origin - observed)
            self._prior_spreads = np.full(len(gap), size * np.ptp(problem.bounds) / 2)
        else:
            gap, spreads = 0 * observed, np.linalg.norm(deviations, axis=0)
            scales = spreads if spreads.any() else np.diff(np.unique(self._origin))
            least = scales[scales > 0].min() if scales.any() else 1.0
            self._prior_spreads = np.maximum(spreads, 1e-6 * least)
        self._centre = observed + gap / self._kappa
        # T is the prior's diagonal plus the products of these rows.
        self._rows = np.sqrt(n) * np.vstack([deviations, gap / np.sqrt(self._kappa)])

    def mean(self) -> Floats | None:
        return self._origin + self._centre if self.df > 2 else None

    def scale_matrix(self, rows: ArrayLike, columns: ArrayLike) -> Floats:
        rows, columns = np.asarray(rows), np.asarray(columns)
        prior = np.equal.outer(rows, columns) * self._prior_spreads[columns] ** 2
        return (prior + self._rows[:, rows].T @ self._rows[:, columns]) / (self._kappa * self.df)

    def covariance(self, rows: ArrayLike, columns: ArrayLike) -> Floats:
        return self.scale_matrix(rows, columns) * self.df / (self.df - 2)

    def fourth_moment(self, first: int, second: int) -> float:
        (a, c), (_, b) = self.covariance([first, second], [first, second])
        return float((a * b + 2 * c * c) * (self.df - 2) / (self.df - 4))

    def quantile(self, column: int, level: float) -> float:
        step = np.sqrt(self.scale_matrix([column], [column]).item()) * special.stdtrit(
            self.df, level
        )
        return float(self._origin[column] + (self._centre[column] + step))

    def marginal(self, column: int) -> Any:
        from scipy import stats

        scale = np.sqrt(self.scale_matrix([column], [column]).item())
        return stats.t(self.df, self._origin[column] + self._centre[column], scale)

    def beyond(self, first: int, second: int, rope: float) -> tuple[float, float]:
        # From the differences of the rows: two close predictors have nearly equal entries in T.
        origin, centre, rows = (
            each[..., first] - each[..., second]
            for each in (self._origin, self._centre, self._rows)
        )
        scatter = rows @ rows + (self._prior_spreads[[first, second]] ** 2).sum()
        scale, mean = np.sqrt(scatter / (self._kappa * self.df)), origin + centre
        below, above = special.stdtr(self.df, np.array([-mean - rope, mean - rope]) / scale)
        return float(below), float(above)

    def fresh_draws(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        normal = rng.standard_normal((count, len(self._short_rows))) @ self._short_rows
        normal += rng.standard_normal(normal.shape) * self._prior_spreads
        steps = self._centre + normal / np.sqrt(self._kappa * rng.chisquare(self.df, (count, 1)))
        losses = (self._origin - self._origin[0] + steps) * (-1 if self._higher else 1)
        return self._origin + steps, losses - losses.min(axis=1, keepdims=True)

    @cached_property
    def _short_rows(self) -> Floats:
        """At most a row for each predictor, with the same products."""
        return np.linalg.qr(self._rows, mode="r")


def strata_of(table: Table, weights: str | Mapping[str, float]) -> Iterator[tuple[float, Table]]:
    """Each stratum that counts: its share, and its rows."""
    labels = pd.Series(0 if table.strata is None else table.strata, range(len(table.values)))
    rows = labels.groupby(labels).indices
    paths = {label: (table.nesting or {}).get(str(label), (str(label),)) for label in rows}
    branches = {path[:end] for path in paths.values() for end in range(1, len(path) + 1)}
    children = Counter(branch[:-1] for branch in branches)

    def size(label: Any) -> float:
        if table.strata is None or weights == "proportional":
            return len(rows[label])
        if isinstance(weights, Mapping) and label in weights:
            return weights[label]
        path = paths[label]
        outermost = weights[path[0]] if isinstance(weights, Mapping) else 1
        return outermost / math.prod(children[path[:end]] for end in range(1, len(path)))

    total = sum(map(size, rows)) or 1
    for label, own in rows.items():
        if share := size(label) / total:
            yield share, table._part(own, strata=None)


def _prior_size(problem: Problem, examples: int) -> float:
    """That of one of the prior's examples, over the mean size of a real one."""
    return (problem.prior_size or 0) / (len(problem.table.values) / examples) or 1.0


def _examples(values: Floats, groups: NDArray | None) -> tuple[Floats, Floats]:
    """The mean row of each group, or else the rows; and the size of each over the mean size."""
    if groups is None:
        return values, np.ones(len(values))
    grouped = pd.DataFrame(values).groupby(groups, sort=False)
    sizes = grouped.size().to_numpy()
    return grouped.mean().to_numpy(), sizes / sizes.mean()


def gamma_weights(
    rng: np.random.Generator, masses: Floats, count: int, scaled: bool = True
) -> Floats:
    """Rows that are Dirichlet(masses) once each is divided by its total.

    Only if they may be ``scaled`` are small masses kept from underflow.
    """
    shape = (count, len(masses))
    if (
        scaled and masses.min() < _SMALL_MASS
    ):  # these underflow, but Gamma(a) is Gamma(a + 1) U^(1 / a)
        logs = np.log(rng.gamma(masses + 1, size=shape)) + np.log1p(-rng.random(shape)) / masses
        return np.exp(logs - logs.max(axis=1, keepdims=True))
    weights = rng.standard_exponential(shape)  # Gamma(1), which most long tables need, is quickest
    weights[:, masses != 1] = rng.gamma(masses[masses != 1], size=(count, (masses != 1).sum()))
    return weights
