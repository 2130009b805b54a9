"""What an implementation replies, checked for form and reduced to the numbers that are judged."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from ab_pymc.agnostic.best import Wins
from ab_pymc.agnostic.problem import EPSILON
from ab_pymc.arguments import Floats
from ab_pymc.validation.cases import Case

# Risks that differ by less than this share of the table's spread count as tied. It is a few
# times the rounding of float32, so that single precision after centring is judged fairly.
_TIE = 1e-6
_SUM_TOLERANCE = 1e-3
_DEEPLY_CHECKED = 4  # predictors, spread over the table


class CaseError(Exception):
    """The implementation gave no usable reply. ``fatal`` ones would recur on every later case."""

    def __init__(self, reason: str, *, fatal: bool = False) -> None:
        super().__init__(reason)
        self.fatal = fatal


@dataclass(frozen=True, eq=False)
class Quantity:
    """A mean over draws. ``sd`` is that of one draw, or None for the frequency of an event."""

    name: str
    of_draws: Callable[[Floats], Any]
    expected: float
    sd: float | None = None


class Reader:
    """Reads the replies to one case."""

    def __init__(self, case: Case, draws: int) -> None:
        losses = case.question.losses
        self._case, self._draws, self._predictors = case, draws, losses.shape[1]
        spread = np.abs(losses - np.median(losses)).mean()
        self._tie = _TIE * spread + 4 * EPSILON * np.abs(losses).max()
        self.quantities = self._quantities()

    def read(self, reply: Any) -> Floats:
        """Pr(best), followed by the mean of each of ``quantities`` if the reply holds risks."""
        values = self._array(reply)
        if values.ndim == 1:
            if values.min() < 0 or abs(values.sum() - 1) > _SUM_TOLERANCE:
                raise CaseError(
                    f"its probabilities sum to {values.sum():.4g} and the least is "
                    f"{values.min():.4g}. They must sum to 1, with each tie shared equally"
                )
            return values
        risks = np.ascontiguousarray(values.T)
        prob_best = Wins(risks.T, self._tie).prob_best()
        with np.errstate(over="ignore"):
            deeper = [np.mean(quantity.of_draws(risks)) for quantity in self.quantities]
        return np.append(prob_best, np.clip(deeper, -1e100, 1e100))

    def _array(self, reply: Any) -> Floats:
        rows, predictors = self._case.question.losses.shape
        try:
            if np.iscomplexobj(reply):
                raise TypeError
            values = np.asarray(reply, dtype=float)
        except (TypeError, ValueError, OverflowError):
            raise CaseError(f"its reply is not an array of numbers: {reply!r:.80}") from None
        # A sampler with several chains may round the number of draws.
        is_draws = values.ndim == 2 and values.shape[1] == predictors and len(values) > 0
        if values.shape != (predictors,) and not is_draws:
            hint = (
                " Is the table transposed? Rows are examples."
                if values.shape[-1:] == (rows,)
                else ""
            )
            raise CaseError(
                f"its reply has shape {values.shape}, not ({predictors},) for Pr(best) or "
                f"({self._draws}, {predictors}) for risks.{hint}"
            )
        if not (np.abs(values) < 1e100).all():
            raise CaseError("its reply holds NaN or infinite values")
        return values

    def _quantities(self) -> list[Quantity]:
        exact = self._case.question.exact
        columns = sorted(
            {*np.linspace(0, self._predictors - 1, _DEEPLY_CHECKED).astype(int).tolist()}
        )
        # Quantiles have a formula for the t model alone, whose tails are too heavy for moments.
        found = [
            _quantile(j, level, cut)
            for j in columns
            for level in (0.05, 0.5, 0.95)
            if (cut := exact.quantile(j, level)) is not None
        ] or self._moments(columns)
        if exact.has_pairs:
            found += [self._pair(i, j) for i, j in combinations(columns, 2)]
        return found

    def _moments(self, columns: list[int]) -> list[Quantity]:
        exact = self._case.question.exact
        mean = exact.mean()
        assert mean is not None  # no case has groups

        def deviation(j: int) -> Quantity:
            sd = max(np.sqrt(exact.covariance([j], [j]).item()), self._tie)
            return Quantity(
                f"the error in the mean risk of f{j + 1}", lambda r: r[j] - mean[j], 0, sd
            )

        def product(i: int, j: int) -> Quantity:
            name = (
                f"the variance of f{i + 1}"
                if i == j
                else f"the covariance of f{i + 1} and f{j + 1}"
            )
            expected = exact.covariance([i], [j]).item()
            sd = max(np.sqrt(max(exact.fourth_moment(i, j) - expected**2, 0)), self._tie**2)
            return Quantity(name, lambda r: (r[i] - mean[i]) * (r[j] - mean[j]), expected, sd)

        products = [product(i, j) for i in columns for j in columns if i <= j]
        return [*map(deviation, columns), *products]

    def _pair(self, i: int, j: int) -> Quantity:
        exact, tie = self._case.question.exact.pair(i, j), self._tie

        def wins(risks: Floats) -> float:  # a tie counts half
            lead = risks[j] - risks[i]
            return (np.count_nonzero(lead > tie) + np.count_nonzero(lead >= -tie)) / (2 * len(lead))

        return Quantity(f"Pr(f{i + 1} beats f{j + 1})", wins, exact.first + exact.equivalent / 2)


def _quantile(j: int, level: float, cut: float) -> Quantity:
    return Quantity(
        f"the share of f{j + 1} below its {level:.0%} quantile", lambda r: r[j] < cut, level
    )
