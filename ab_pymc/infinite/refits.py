"""The check's own way from the user's arguments to a best predictor.

It builds the features, the losses and the weights again, and solves each draw by a plainer and
slower method than ``classes`` does. What it repeats is repeated on purpose.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, sparse, special

from ab_pymc.agnostic.problem import Problem
from ab_pymc.arguments import Floats
from ab_pymc.infinite.classes import weight_keyword
from ab_pymc.infinite.inputs import Call
from ab_pymc.tables.table import Table

_ROWS_PREDICTED = 5
_PRECISION = 1e-3  # of a search, in the draws' deviations


def weighted_as_given(given: Call, used: Problem) -> Problem:
    """A problem with the user's groups, strata and ratio. ``used`` has what was left to choose."""
    rows = len(given.y)
    groups = used.table.groups if given.groups is None and not given.blocks else given.groups
    if (given.blocks or 1) > 1:
        strata = pd.Series(0 if given.strata is None else np.asarray(given.strata), range(rows))
        blocks = strata.groupby(strata).cumcount() // given.blocks
        groups = pd.factorize(strata)[0] * rows + blocks.to_numpy()
    table = Table(np.zeros((rows, 2)), groups=groups, strata=given.strata)
    ratio = given.ess_ratio or used.ess_ratio
    return Problem(table, "dirichlet", False, 0, None, 1.0).weighed(ratio, given.strata_weights)


@dataclass(frozen=True, eq=False)
class Refitter:
    """``draws`` are the result's, which only tell a search where to look."""

    given: Call
    draws: Floats

    @property
    def kind(self) -> str:
        """The name of a loss of ours, or "estimator", or "search" for the user's own functions."""
        if hasattr(loss := self.given.loss, "fit"):
            return "estimator"
        if callable(loss) or self.given.predictor is not None:
            return "search"
        return "pinball" if loss == "absolute" else loss

    @property
    def level(self) -> float:
        return self.given.quantile or 0.5

    @cached_property
    def y(self) -> Any:
        y = np.asarray(self.given.y)
        if self.kind in ("logistic", "zero-one"):
            return 1.0 * (y == max(y))
        return y if self.kind in ("estimator", "search") else y.astype(float)

    @cached_property
    def x(self) -> Any:
        """The features as the user's own code takes them, or else as a matrix."""
        given, ones = self.given, np.ones((len(self.y), 1))
        if given.X is None:
            return ones if given.predictor is None else ones[:, 0]
        if given.predictor is not None:
            return given.X if isinstance(given.X, pd.DataFrame) else np.asarray(given.X)
        if self.kind == "estimator" and isinstance(given.X, pd.DataFrame):
            return given.X
        x = np.asarray(given.X).reshape(len(ones), -1)
        if self.kind == "estimator":
            return x
        return np.hstack([ones] * (given.intercept and self.kind != "zero-one") + [x.astype(float)])

    @cached_property
    def rows(self) -> Any:
        """Those on which predictions are compared."""
        return np.unique(np.linspace(0, len(self.y) - 1, _ROWS_PREDICTED).astype(int))

    @cached_property
    def rounding(self) -> Any:
        """How far two correct solvers may part on each parameter, even where it is 0."""
        if self.kind == "search":
            return 3 * _PRECISION * self._units
        if self.kind != "pinball":
            return 0.0
        return (
            1e-9
            * np.median(np.abs(self.y[self.y != 0] if self.y.any() else 1))
            / self.x.std(axis=0, mean=0.0)
        )

    def predicted(self, theta: Floats) -> Any:
        """One member's predictions on every row."""
        if self.given.predictor is not None:
            predicted = np.asarray(self.given.predictor(theta, self.x))
            return predicted if predicted.ndim else np.full(len(self.y), predicted)
        if self.kind == "zero-one":
            return 1.0 * (self.x[:, 0] > theta[0])
        return special.expit(self.x @ theta) if self.kind == "logistic" else self.x @ theta

    def fit(self, weights: Floats, rng: np.random.Generator) -> list[tuple[Floats, Any]]:
        """For each draw that does not fail: the best member, and its predictions on ``rows``."""
        solvers: dict[str, Callable[[Floats], Floats]] = {
            "squared": self._least_squares,
            "logistic": self._logistic,
            "pinball": self._quantile,
            "zero-one": lambda each: self._threshold(each, rng),
            "search": lambda each: self._search(each, self._centre),
        }
        if self.kind == "estimator":
            return list(filter(None, (self._estimate(each, rng) for each in weights)))
        found = (x for x in map(solvers[self.kind], weights) if np.isfinite(x).all())
        return [(theta, self.predicted(theta)[self.rows]) for theta in found]

    @cached_property
    def _whitened(self) -> tuple[Floats, Floats]:
        """Uncorrelated features of unit size, and the matrix that takes a step in them to theta."""
        lengths = np.linalg.norm(self.x, axis=0)
        left, values, right = np.linalg.svd(self.x / lengths, full_matrices=False)
        return left * len(left) ** 0.5, right.T / values / lengths[:, None] * len(left) ** 0.5

    @cached_property
    def _middle(self) -> Floats:
        return np.median(self.draws, axis=0)

    def _least_squares(self, weights: Floats) -> Floats:
        (x, back), errors = self._whitened, self.y - self.x @ self._middle
        weighted = x.T * weights
        return self._middle + back @ np.linalg.lstsq(weighted @ x, weighted @ errors)[0]

    def _logistic(self, weights: Floats) -> Floats:
        (x, back), offset = self._whitened, self.x @ self._middle

        def risk(step: Floats) -> tuple[float, Floats]:
            odds = offset + x @ step
            slopes = weights * (special.expit(odds) - self.y)
            return weights @ (np.logaddexp(0, odds) - self.y * odds), slopes @ x

        found = optimize.minimize(risk, np.zeros(len(back)), jac=True, method="L-BFGS-B", tol=1e-13)
        return self._middle + back @ found.x

    def _quantile(self, weights: Floats) -> Floats:
        """The primal programme, whose variables are theta and each error's two parts."""
        if self.given.X is None:
            return np.quantile(self.y, [self.level], weights=weights, method="inverted_cdf")
        (x, back), errors, parts = self._whitened, self.y - self.x @ self._middle, len(weights)
        scale = np.median(np.abs(errors)) + 1e-6 * np.median(np.abs(self.y)) or 1.0
        identity = sparse.eye_array(parts)
        found = optimize.linprog(
            parts * np.r_[np.zeros(len(back)), self.level * weights, (1 - self.level) * weights],
            A_eq=sparse.hstack([x, identity, -identity]),
            b_eq=(errors / scale).clip(-1e12, 1e12),
            bounds=[(None, None)] * len(back) + [(0, None)] * 2 * parts,
        )
        return self._middle + (scale * back @ found.x[: len(back)] if found.success else np.nan)

    def _threshold(self, weights: Floats, rng: np.random.Generator) -> Floats:
        values, place = np.unique(self.x[:, 0], return_inverse=True)
        ones, zeros = (np.r_[0, np.bincount(place, weights * y)] for y in (self.y, 1 - self.y))
        risks = ones.cumsum() + zeros.sum() - zeros.cumsum()
        gap, best = np.median(np.diff(values)), np.flatnonzero(risks <= risks.min() + 1e-14)
        ends, chosen = np.r_[values[0] - gap, values, values[-1] + gap], rng.choice(best)
        return ends[chosen : chosen + 2].mean(keepdims=True)

    def _losses(self, theta: Floats) -> Floats:
        if callable(self.given.loss):
            return np.asarray(self.given.loss(self.y, self.predicted(theta)), dtype=float)
        errors = self.y - self.predicted(theta)
        return errors**2 if self.given.loss == "squared" else errors * (self.level - (errors < 0))

    @cached_property
    def _centre(self) -> Floats:
        """The middle of the draws, unless a search from the user's start finds a lower minimum."""
        start = self.given.start
        start = 0 * self._middle if start is None else pd.Series(start).to_numpy(float)
        even = np.full(len(self.y), 1 / len(self.y))
        ends = [self._search(even, each) for each in (self._middle, start)]
        return min(ends, key=lambda x: self._losses(x).sum() if np.isfinite(x).all() else np.inf)

    @cached_property
    def _units(self) -> Floats:
        return self.draws.std(axis=0) + 1e-4 * np.abs(self._middle) + 1e-12

    def _search(self, weights: Floats, start: Floats) -> Floats:
        def gain(step: Floats) -> float:
            change = float(weights @ (self._losses(start + self._units * step) - at_start))
            return change if np.isfinite(change) else np.inf

        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                at_start, steps = self._losses(start), np.eye(len(start) + 1, len(start))
                size = min(abs(gain(x)) + abs(gain(-x)) for x in steps[:-1]) or 1.0
                near = optimize.minimize(
                    lambda step: gain(step) / size, 0 * start, method="SLSQP", options={"eps": 1e-5}
                ).x
                near = near if gain(near) < 0 else 0 * start
                limits = {"xatol": _PRECISION, "fatol": np.inf, "maxfev": 2000 * len(start)}
                options = limits | {
                    "initial_simplex": near + 0.1 * steps,
                    "adaptive": len(near) > 2,
                }
                found = optimize.minimize(gain, near, method="Nelder-Mead", options=options)
        except Exception:  # it is anyone's code
            return np.nan * start
        return start + self._units * found.x

    def _estimate(self, weights: Floats, rng: np.random.Generator) -> tuple[Floats, Any] | None:
        from sklearn.base import clone, is_classifier
        from sklearn.exceptions import ConvergenceWarning

        member = clone(self.given.loss)
        for key, value in member.get_params().items():
            if key.endswith("random_state") and value is None:
                member.set_params(**{key: int(rng.integers(2**31))})
        try:
            with warnings.catch_warnings(action="error", category=ConvergenceWarning):
                member.fit(self.x, self.y, **{weight_keyword(member): weights / weights.mean()})
        except Exception:  # it is anyone's code
            return None
        some = getattr(self.x, "iloc", self.x)[self.rows]
        if is_classifier(member) and hasattr(member, "predict_proba"):
            predicted = member.predict_proba(some)[:, -1]
        else:
            predicted = member.predict(some)
            predicted = 1.0 * (predicted == max(self.y) if is_classifier(member) else predicted)
        if hasattr(member, "intercept_") and np.size(getattr(member, "coef_", ())) == some.shape[1]:
            return np.append(member.intercept_, member.coef_), predicted
        return predicted, predicted
