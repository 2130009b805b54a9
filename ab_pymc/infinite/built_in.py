"""Constants, linear predictors and thresholds. Each is solved in batches where it can be."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize, sparse, special

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.infinite.classes import NOT_UNIQUE, PROBED, Fits, PredictorClass

_NEWTON_STEPS = 100
_SETTLED = 1e-9


class _Linear(PredictorClass):
    @property
    def _family(self) -> str:
        return "Constants" if self.names == ("constant",) else "Linear predictors"

    @cached_property
    def _basis(self) -> tuple[Floats, Floats]:
        """Orthonormal features, in which every solver is well conditioned; and the way back."""
        basis, triangle = np.linalg.qr(self.x)
        return basis * np.sqrt(len(basis)), np.linalg.inv(triangle).T * np.sqrt(len(basis))

    def _gram(self, weights: Floats) -> Floats:
        """For each draw, the weighted sum of the examples' outer products."""
        basis = self._basis[0]
        if basis.size * basis.shape[1] > 2e7:
            return np.array([(basis.T * each) @ basis for each in weights])
        return (weights @ self._outer).reshape(len(weights), basis.shape[1], -1)

    @cached_property
    def _outer(self) -> Floats:
        basis = self._basis[0]
        return (basis[:, :, None] * basis[:, None, :]).reshape(len(basis), -1)

    def _solved(self, gram: Floats, right: Floats) -> Floats:
        """NaN where a draw's weights leave some direction all but undetermined."""
        diagonal = np.arange(gram.shape[1])
        ridge = np.zeros_like(gram)
        ridge[:, diagonal, diagonal] = (
            1e-15 * gram[:, diagonal, diagonal].max(axis=1)[:, None] + 1e-300
        )
        first = np.linalg.solve(gram + ridge, right[..., None])
        # One step of refinement is as large as the ridge's share in the answer.
        drift = np.abs(np.linalg.solve(gram + ridge, ridge @ first)).max(axis=(1, 2))
        is_lost = drift > 1e-4 * np.abs(first).max(axis=(1, 2))
        return np.where(is_lost[:, None], np.nan, first[..., 0])


class LeastSquares(_Linear):
    @property
    def title(self) -> str:
        return f"{self._family} under squared loss"

    def fit(self, weights: Floats, rng: np.random.Generator) -> Fits:
        basis, back = self._basis
        start = basis.T @ self.y / len(basis)  # the residuals keep digits that an offset would take
        steps = self._solved(
            self._gram(weights), weights @ (basis * (self.y - basis @ start)[:, None])
        )
        lost = int(np.isnan(steps[:, 0]).sum())
        return Fits((start + steps) @ back, ("the weights left the features collinear",) * lost)

    def losses(self, theta: Floats) -> Floats:
        return (self.y[:, None] - self.x @ theta.T) ** 2

    def slopes(self, theta: Floats) -> Floats:
        return self.x @ theta - self.y

    def graph(self, weights: Any) -> Any:
        import pytensor.tensor as pt

        weighted = self.x.T * weights
        return pt.linalg.solve(weighted @ self.x, weighted @ self.y, assume_a="pos", b_ndim=1)


class Logistic(_Linear):
    """``y`` is 0 or 1, and a prediction is the probability of 1."""

    predicts_probability = True

    @property
    def title(self) -> str:
        return f"{self._family} under logistic loss"

    def fit(self, weights: Floats, rng: np.random.Generator) -> Fits:
        """Newton's method for all the draws at once, with a step halved until the loss falls."""
        (basis, back), signs = self._basis, 2 * self.y - 1
        theta, alive = np.zeros((len(weights), basis.shape[1])), np.arange(len(weights))
        if len(weights) > 1:
            theta += self._start

        def loss(theta: Floats, weights: Floats) -> Floats:
            return -np.einsum("de,de->d", weights, special.log_expit(signs * (theta @ basis.T)))

        for _ in range(_NEWTON_STEPS):
            own, now = weights[alive], theta[alive]
            p = special.expit(now @ basis.T)
            step = self._solved(self._gram(own * p * (1 - p)), (own * (self.y - p)) @ basis)
            far = np.flatnonzero(np.abs(step).max(axis=1) > 0.5)
            for _ in range(30):
                far = far[loss(now[far] + step[far], own[far]) > loss(now[far], own[far])]
                if not len(far):
                    break
                step[far] /= 2
            theta[alive] += step
            alive = alive[np.abs(step).max(axis=1) > np.sqrt(_SETTLED)]
            if not len(alive):
                break
        theta[alive] = np.nan
        lost = int(np.isnan(theta[:, 0]).sum())
        return Fits(theta @ back, ("the weights all but separated the classes",) * lost)

    @cached_property
    def _start(self) -> Floats:
        even = self.fit(np.full((1, len(self.y)), 1 / len(self.y)), np.random.default_rng(0))
        return np.nan_to_num(np.linalg.solve(self._basis[1].T, even.theta[0]))

    def refuse_if_separable(self) -> None:
        """A linear programme seeks a direction that some example favours and none objects to."""
        margins = (2 * self.y - 1)[:, None] * self._basis[0]
        found = optimize.linprog(
            -margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1)
        )
        if -found.fun > 1e-6:
            raise InputError(
                "The classes are separable: some boundary misclassifies no example, so the "
                "logistic loss has no minimiser, and the coefficients would be infinite. Add "
                "examples, leave out the feature that separates them, or give a penalised "
                "estimator such as scikit-learn's LogisticRegression()."
            )

    def predict(self, fits: Fits, x: Any) -> Floats:
        return special.expit(fits.theta @ x.T)

    def losses(self, theta: Floats) -> Floats:
        return -special.log_expit((2 * self.y - 1)[:, None] * (self.x @ theta.T))

    def slopes(self, theta: Floats) -> Floats:
        return special.expit(self.x @ theta) - self.y

    def graph(self, weights: Any) -> Any:
        import pytensor.tensor as pt

        if self.names != ("constant",):
            return None
        return pt.stack([pt.log(weights @ self.y) - pt.log(weights @ (1 - self.y))])


@dataclass(frozen=True, eq=False)
class Pinball(_Linear):
    """The absolute loss is twice this one at the ``level`` 1/2."""

    level: float = 0.5

    @property
    def is_costly(self) -> bool:  # type: ignore[override]
        return self.names != ("constant",)

    @property
    def title(self) -> str:
        loss = "absolute loss" if self.level == 0.5 else f"pinball loss at {self.level:g}"
        return f"{self._family} under {loss}"

    def fit(self, weights: Floats, rng: np.random.Generator) -> Fits:
        if not self.is_costly:
            order = np.argsort(self.y)
            places = (np.cumsum(weights[:, order], axis=1) < self.level).sum(axis=1)
            return Fits(self.y[order][np.minimum(places, len(order) - 1), None])
        found = [self._programme(each) for each in weights]
        faults = tuple(each for each in found if isinstance(each, str))
        nothing = np.full(len(self.names), np.nan)
        return Fits(np.array([nothing if isinstance(x, str) else x for x in found]), faults)

    def _programme(self, weights: Floats, tilt: float = 0.0) -> Floats | str:
        """The dual has a constraint for each parameter, and its multipliers are the best member."""
        (basis, back), scale = self._basis, self.y.std() or 1.0
        start = basis.T @ self.y / len(basis)
        bounds = len(weights) * np.outer(weights, [self.level - 1, self.level])
        found = optimize.linprog(
            (basis @ start - self.y) / scale,
            A_eq=sparse.csr_array(basis.T),
            b_eq=tilt * np.cos(np.arange(1, len(back) + 1)),
            bounds=bounds,
            options={"presolve": False},
        )
        return (start - scale * found.eqlin.marginals) @ back if found.success else found.message

    def losses(self, theta: Floats) -> Floats:
        errors = self.y[:, None] - self.x @ theta.T
        return np.maximum(self.level * errors, (self.level - 1) * errors)

    def graph(self, weights: Any) -> Any:
        import pytensor.tensor as pt

        if self.is_costly:
            return None
        order = np.argsort(self.y)
        place = pt.minimum((pt.cumsum(weights[order]) < self.level).sum(), len(order) - 1)
        return pt.as_tensor(self.y[order])[pt.stack([place])]

    def warnings(self, weights: Floats, fits: Fits) -> dict[str, str]:
        """Among equally good members, a slight tilt of the loss picks very different ones."""
        for each in weights[:PROBED]:
            low, high = (self._programme(each, tilt) for tilt in (-1e-6, 1e-6))
            if isinstance(low, str) or isinstance(high, str):
                continue
            if np.abs(self.x @ (low - high)).max() > 1e-4 * self.y.std():
                return {"not-unique": NOT_UNIQUE}
        return {}


class Thresholds(PredictorClass):
    """Predict 1 above theta. ``x`` is one feature, and ``y`` is 0 or 1.

    Every threshold between two neighbouring values is as good as any other, and the middle stands
    for them all. Beyond the ends it is as far out as half the usual gap.
    """

    title = "Thresholds on a line under zero-one loss"
    predicts_probability = True

    @cached_property
    def places(self) -> Floats:
        values = np.unique(self.x)
        reach = np.median(np.diff(values)) / 2
        return np.concatenate(
            [[values[0] - reach], (values[1:] + values[:-1]) / 2, [values[-1] + reach]]
        )

    @cached_property
    def _crossings(self) -> Any:
        """What each example adds to the loss, once the threshold has passed it."""
        place, signs = np.searchsorted(self.places, self.x[:, 0]), 2.0 * self.y - 1
        shape = len(self.places), len(signs)
        return sparse.csr_array((signs, (place, np.arange(len(signs)))), shape=shape)

    def _best(self, weights: Floats) -> Any:
        risks = np.cumsum(self._crossings @ weights.T, axis=0).T
        return risks <= risks.min(axis=1, keepdims=True) + 1e-15

    def fit(self, weights: Floats, rng: np.random.Generator) -> Fits:
        best = self._best(weights)
        return Fits(self.places[(best * rng.random(best.shape)).argmax(axis=1), None])

    def predict(self, fits: Fits, x: Any) -> Floats:
        """Between two neighbouring values, a draw's threshold is equally likely to be anywhere."""
        ends = np.concatenate([self.places[:1], np.unique(self.x), self.places[-1:]])
        place = np.searchsorted(self.places, fits.theta)
        return ((x[:, 0] - ends[place]) / (ends[place + 1] - ends[place])).clip(0, 1)

    def losses(self, theta: Floats) -> Floats:
        return 1.0 * ((self.x > theta.T) != self.y[:, None])

    def graph(self, weights: Any) -> Any:
        import pytensor.tensor as pt

        place = np.searchsorted(self.places, self.x[:, 0])
        risks = pt.cumsum(pt.zeros(len(self.places))[place].inc((2.0 * self.y - 1) * weights))
        return pt.as_tensor(self.places)[pt.stack([pt.argmin(risks)])]

    def warnings(self, weights: Floats, fits: Fits) -> dict[str, str]:
        found = {}
        if (self._best(weights).sum(axis=1) > 1).any():
            found["not-unique"] = (
                "In some draws separate thresholds are equally good, so the minimiser is not "
                "unique. One was picked at random."
            )
        if np.isin(fits.theta, self.places[[0, -1]]).mean() > 0.5:
            found["one-class"] = (
                "In most draws the best threshold lies beyond all the examples, and so predicts "
                "one class for them all. These thresholds predict the later class above theta: if "
                "it lies below, give -X."
            )
        return found
