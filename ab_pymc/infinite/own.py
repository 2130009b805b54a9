"""The user's own classes: a parametric predictor with a loss, or a scikit-learn estimator."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.infinite.classes import NOT_UNIQUE, PROBED, Fits, PredictorClass

_FLAT = 1e-7
_LOCAL = (
    "From another start the search found a lower loss, so these draws are of a local minimum. Give "
    "a better start."
)


@dataclass(frozen=True, eq=False)
class Parametric(PredictorClass):
    """``predictor(theta, x)`` under ``loss(y, predictions)``, searched for from ``start``."""

    predictor: Callable[..., Any] | None = None  # linear
    loss: Callable[..., Any] = np.subtract
    start: Any = None

    title = "Your predictors under your loss"
    is_costly = is_local = True

    def predicted(self, theta: Floats, x: Any) -> Any:
        if self.predictor is None:
            return x @ theta
        predicted = np.asarray(self.predictor(theta, x))
        return predicted if predicted.ndim else np.full(len(x), predicted)

    def losses(self, theta: Floats) -> Floats:
        return np.column_stack([self.loss(self.y, self.predicted(each, self.x)) for each in theta])

    def predict(self, fits: Fits, x: Any) -> Any:
        return np.array([self.predicted(each, x) for each in fits.theta])

    @cached_property
    def centre(self) -> Floats | str:
        """The best member on the table as it is, from which every draw's search starts."""
        even = np.full(len(self.y), 1 / len(self.y))
        first = self._search(even, self.start, abs(self._risk(self.start, even)) or 1.0)
        return first if isinstance(first, str) else self._search(even, first, self._scale(first))

    def fit(self, weights: Floats, rng: np.random.Generator) -> Fits:
        start = self.centre
        assert not isinstance(start, str)
        found = [self._search(each, start, self._scale(start)) for each in weights]
        faults = tuple(each for each in found if isinstance(each, str))
        return Fits(np.array([np.nan * start if isinstance(x, str) else x for x in found]), faults)

    def _scale(self, theta: Floats) -> float:
        return float(self.losses(theta[None]).std()) or 1.0

    def _risk(self, theta: Floats, weights: Floats) -> float:
        with np.errstate(all="ignore"):  # a search may stray where the loss is not defined
            risk = float(weights @ self.losses(theta[None])[:, 0])
        return risk if np.isfinite(risk) else np.inf

    def _search(self, weights: Floats, start: Floats, scale: float) -> Floats | str:
        """By gradients, and by the simplex where those fail, as at the kinks of a loss."""
        units = np.where(start == 0, 1, np.abs(start)).clip(1e-3 * np.abs(start).max())

        def risk(z: Floats) -> float:
            return self._risk(start + units * z, weights) / scale

        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                found = optimize.minimize(risk, 0 * start, method="BFGS", jac="3-point", tol=1e-7)
                if not found.success or not found.nit:
                    simplex = found.x + 0.1 * np.eye(len(start) + 1, len(start))
                    limits = {"xatol": 1e-7, "fatol": 1e-10, "maxfev": 2000 * len(start)}
                    options = {"initial_simplex": simplex, "maxiter": 10**9, **limits}
                    found = optimize.minimize(risk, found.x, method="Nelder-Mead", options=options)
        except Exception as error:  # it is anyone's code
            return f"{type(error).__name__}: {error}"
        if not found.success or np.abs(found.x).max() > 1e8:
            return "the search did not converge"
        return start + units * found.x

    def warnings(self, weights: Floats, fits: Fits) -> dict[str, str]:
        """Search again from other starts. Another end is as good, or better."""
        rng, found = np.random.default_rng(0), {}
        for each, theta in list(zip(weights, fits.theta, strict=False))[: PROBED // 4]:
            if np.isnan(theta).any():
                continue
            scale, size = self._scale(theta), np.abs(theta) + np.abs(theta).mean() + 1e-3
            for _ in range(4):
                other = self._search(each, theta + size * rng.normal(size=len(theta)), scale)
                if not isinstance(other, str) and (np.abs(other - theta) > 0.02 * size).any():
                    gain = (self._risk(theta, each) - self._risk(other, each)) / scale
                    if gain > _FLAT:
                        found["local-minimum"] = _LOCAL
                    elif gain > -_FLAT:
                        found["not-unique"] = NOT_UNIQUE
        return dict(sorted(found.items()))


@dataclass(frozen=True, eq=False)
class Estimators(PredictorClass):
    """What a scikit-learn ``estimator`` can fit. Its loss is its own."""

    estimator: Any = None
    anchors: Any = None  # rows whose predictions stand in for parameters, if it has none

    is_costly = is_local = True

    @property
    def title(self) -> str:
        return f"What {type(self.estimator).__name__} fits"

    @property
    def predicts_probability(self) -> bool:  # type: ignore[override]
        from sklearn.base import is_classifier

        return is_classifier(self.estimator)

    def fit(self, weights: Floats, rng: np.random.Generator) -> Fits:
        seeds = rng.integers(2**31, size=len(weights)).tolist()
        found = [self.member(*each) for each in zip(weights, seeds, strict=True)]
        faults = tuple(each for each in found if isinstance(each, str))
        nothing = np.full(len(self.names), np.nan)
        theta = [nothing if isinstance(each, str) else self.theta_of(each) for each in found]
        return Fits(np.array(theta), faults, tuple(found))

    def member(self, weights: Floats, seed: int) -> Any:
        """The fitted estimator, or why there is none. Weights of mean 1 keep a penalty as it is."""
        from sklearn.base import clone
        from sklearn.exceptions import ConvergenceWarning

        member = clone(self.estimator)
        unseeded = [
            k for k, v in member.get_params().items() if k.endswith("random_state") and v is None
        ]
        member.set_params(**dict.fromkeys(unseeded, seed))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", ConvergenceWarning)
                return member.fit(
                    self.x, self.y, **{weight_keyword(member): weights * len(weights)}
                )
        except Exception as error:  # it is anyone's code
            return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"

    def theta_of(self, member: Any) -> Floats:
        if self.anchors is None:
            return np.append(member.intercept_, member.coef_)
        predicted = self._predicted(member, self.anchors)
        return predicted if predicted.ndim == 1 else predicted[:, -1]

    def predict(self, fits: Fits, x: Any) -> Any:
        return np.array([self._predicted(member, x) for member in fits.members or ()])

    def _predicted(self, member: Any, x: Any) -> Floats:
        """Numbers, or examples by classes."""
        if not self.predicts_probability:
            return np.asarray(member.predict(x), dtype=float)
        if hasattr(member, "predict_proba"):
            return member.predict_proba(x)
        return 1.0 * (member.predict(x)[:, None] == member.classes_)


def weight_keyword(estimator: Any) -> str:
    """What ``fit`` calls the weights. A pipeline hands them to its last step."""
    from sklearn.utils.validation import has_fit_parameter

    if steps := getattr(estimator, "steps", None):
        return f"{steps[-1][0]}__{weight_keyword(steps[-1][1])}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(
            f"{type(estimator).__name__}.fit takes no sample_weight, so it cannot be asked for its "
            "best member under other weights. Choose an estimator that does."
        )
    return "sample_weight"
