"""The classes of predictors, each of which finds its best member under weights on the examples.

Constants, linear predictors and thresholds are solved in batches where they can be. The user's own
class is a parametric predictor with a loss, or a scikit-learn estimator.
"""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize, sparse, special

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.sampling import Sampling
from ab_pymc.parallel import results_of
from ab_pymc.progress import progress

COSTLY_BLOCK = 25  # draws that one task fits, where each needs an optimiser
_PROBED = 20  # draws on which a minimiser is tested for being unique
_NOT_UNIQUE = (
    "The minimiser is not unique: in some draws different parameters are equally good, so the "
    "draws of theta show the optimiser's choice among them, and not only the data. Remove the "
    "parameters that the data cannot tell apart."
)

NEEDS_CODE = (
    "This needs your own function or estimator, which a saved file does not hold. Keep the result "
    "with pickle, or run it again with its random_seed."
)

_FARTHEST = 1e4  # times the typical error, beyond which the linear programme sees no difference
_PASSES = 100

_NEWTON_STEPS = 100
_SETTLED = 1e-9

_FLAT = 1e-7
_LOCAL = (
    "The loss has several minima, and in some draws another start finds a lower one. These are the "
    "draws of the minimum that is lowest on the table as it is."
)


@dataclass(frozen=True, eq=False)
class Fits:
    """The best member for each of some draws. A fit that failed has NaN, and a line in ``faults``.

    ``members`` are the fitted objects, for a class whose parameters do not describe them.
    """

    theta: Floats
    faults: tuple[str, ...] = ()
    members: tuple[Any, ...] | None = None

    @classmethod
    def of(cls, found: Sequence[Floats | str], parameters: int) -> Fits:
        """From each draw's best member, or the reason why it has none."""
        theta = [np.full(parameters, np.nan) if isinstance(each, str) else each for each in found]
        return cls(np.array(theta), tuple(each for each in found if isinstance(each, str)))


@dataclass(frozen=True, eq=False)
class PredictorClass(ABC):
    """``x`` is examples by features, with any column of ones. ``names`` are the parameters'."""

    x: Any
    y: Any
    names: tuple[str, ...]

    is_costly = False  # whether each draw needs an optimiser of its own
    is_local = False  # whether that may stop at a local minimum
    predicts_probability = False

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def fit(self, weights: Floats, rng: np.random.Generator) -> Fits:
        """``weights`` are draws by examples, and each draw's sum to 1."""

    def predict(self, fits: Fits, x: Any) -> Any:
        """Draws by new examples."""
        return fits.theta @ x.T

    def graph(self, weights: Any) -> Any:
        """The best member as a PyTensor formula in the weights, if it has one."""
        return None

    def warnings(self, weights: Floats, fits: Fits) -> dict[str, str]:
        """By name, what limits these fits, such as that the minimiser is not unique."""
        return {}


def fitted(
    family: PredictorClass, blocks: Iterable[Floats], sampling: Sampling, n_jobs: int | None
) -> Fits:
    """Each block has its own seed, so where it is fitted changes nothing."""
    tasks = ((weights, sampling.rng("fit", number)) for number, weights in enumerate(blocks))
    if family.is_costly:
        from joblib import Parallel, delayed

        results = results_of((delayed(family.fit)(*task) for task in tasks), Parallel, n_jobs)
    else:
        results = (family.fit(*task) for task in tasks)
    label, parts, done = f"Finding the best predictor in {sampling.total:,} draws", [], 0
    with progress(label, sampling.total, sampling.progressbar, delay=2) as report:
        for part in results:
            parts.append(part)
            report(done := done + len(part.theta))
    members = tuple(member for part in parts for member in part.members or ()) or None
    faults = tuple(fault for part in parts for fault in part.faults)
    return Fits(np.concatenate([part.theta for part in parts]), faults, members)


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
        found = (self._minimum(each, self._centre) for each in weights)
        theta = [each if isinstance(each, str) else each @ self._basis[1] for each in found]
        return Fits.of(theta, len(self.names))

    @cached_property
    def _centre(self) -> Floats:
        origin = np.zeros(len(self.names))
        found = self._minimum(np.full(len(self.y), 1 / len(self.y)), origin)
        return origin if isinstance(found, str) else found

    def _typical(self, errors: Floats) -> float:
        """The errors' size, which no outlier moves, and which is above rounding in an exact fit."""
        return max(float(np.median(np.abs(errors))), 1e-9 * _typical_size(self.y))

    def _minimum(self, weights: Floats, start: Floats, tilt: float = 0.0) -> Floats | str:
        """The best member in the basis. It is the dual's multipliers, one for each parameter.

        The solver resolves only so many digits of the largest error. But the minimum depends on
        no more than the signs of the far errors, so those are capped, until no step nears a cap.
        """
        basis = self._basis[0]
        bounds = len(weights) * np.outer(weights, [self.level - 1, self.level])
        scale = self._typical(errors := basis @ start - self.y)
        for _ in range(_PASSES):
            found = optimize.linprog(
                (errors / scale).clip(-_FARTHEST, _FARTHEST),
                A_eq=sparse.csr_array(basis.T),
                b_eq=tilt * np.cos(np.arange(1, len(start) + 1)),
                bounds=bounds,
                options={"presolve": False},
            )
            if not found.success:
                return found.message
            moved = basis[np.abs(errors) > _FARTHEST * scale] @ found.eqlin.marginals
            start = start - scale * found.eqlin.marginals
            typical = self._typical(errors := basis @ start - self.y)
            if (np.abs(moved) > _FARTHEST / 2).any():
                scale *= _FARTHEST / 10
            elif typical < scale / 100:
                scale = typical
            else:
                return start
        return "the linear programme did not settle"

    def graph(self, weights: Any) -> Any:
        import pytensor.tensor as pt

        if self.is_costly:
            return None
        order = np.argsort(self.y)
        place = pt.minimum((pt.cumsum(weights[order]) < self.level).sum(), len(order) - 1)
        return pt.as_tensor(self.y[order])[pt.stack([place])]

    def warnings(self, weights: Floats, fits: Fits) -> dict[str, str]:
        """Among equally good members, a slight tilt of the loss picks very different ones."""
        spread = _typical_size(self.y - np.median(self.y))
        for each in weights[:_PROBED]:
            low, high = (self._minimum(each, self._centre, tilt) for tilt in (-1e-6, 1e-6))
            if isinstance(low, str) or isinstance(high, str):
                continue
            if np.abs(self._basis[0] @ (low - high)).max() > 1e-4 * spread:
                return {"not-unique": _NOT_UNIQUE}
        return {}


def _typical_size(values: Floats) -> float:
    return float(np.median(np.abs(values[values != 0]))) if values.any() else 1.0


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

    def refuse_if_reversed(self) -> None:
        """The best would then be to predict one class always, which answers nothing."""
        errors = (1 - self.y).sum() + np.cumsum(self._crossings.sum(axis=1))
        reverse = len(self.y) - errors.max()
        if reverse < errors.min() - 2 * np.sqrt(errors.min()):
            raise InputError(
                "These thresholds predict the later class above theta, but it lies below: the best "
                f"errs on {errors.min():,.0f} examples, and the reverse on {reverse:,.0f}. Give -X."
            )

    def predict(self, fits: Fits, x: Any) -> Floats:
        """Between two neighbouring values, a draw's threshold is equally likely to be anywhere."""
        ends = np.concatenate([self.places[:1], np.unique(self.x), self.places[-1:]])
        place = np.searchsorted(self.places, fits.theta)
        return ((x[:, 0] - ends[place]) / (ends[place + 1] - ends[place])).clip(0, 1)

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
                "one class for them all."
            )
        return found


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
        with np.errstate(all="ignore"):  # a search may stray where the loss is not defined
            return np.asarray(self.loss(self.y, self.predicted(theta, self.x)), dtype=float)

    def predict(self, fits: Fits, x: Any) -> Any:
        return np.array([self.predicted(each, x) for each in fits.theta])

    @cached_property
    def centre(self) -> Floats | str:
        """The best member on the table as it is, from which every draw's search starts."""
        even = np.full(len(self.y), 1 / len(self.y))
        best = self._search(even, self.start, _typical_size(self.losses(self.start)))
        if isinstance(best, str):
            return best
        for other, gain in self._other_ends(even, best, np.random.default_rng(0), _PROBED):
            if gain > _FLAT and self._risk(other, even, self.losses(best)) < 0:
                best = other
        return self._search(even, best, self._scale(best))

    def fit(self, weights: Floats, rng: np.random.Generator) -> Fits:
        start = self.centre
        assert not isinstance(start, str)
        found = [self._search(each, start, self._scale(start)) for each in weights]
        return Fits.of(found, len(self.names))

    def _scale(self, theta: Floats) -> float:
        """The spread of the losses, which no outlier moves."""
        return _typical_size((losses := self.losses(theta)) - np.median(losses))

    def _risk(self, theta: Floats, weights: Floats, baseline: Floats) -> float:
        """The risk above the ``baseline`` losses, which keeps an outlier's size out of the sum."""
        risk = float(weights @ (self.losses(theta) - baseline))
        return risk if np.isfinite(risk) else np.inf

    def _search(self, weights: Floats, start: Floats, scale: float) -> Floats | str:
        """By gradients, and by the simplex where those fail, as at the kinks of a loss."""
        units = np.where(start == 0, 1, np.abs(start)).clip(1e-3 * np.abs(start).max())

        def risk(z: Floats) -> float:
            return self._risk(start + units * z, weights, baseline) / scale

        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                baseline = self.losses(start)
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

    def _other_ends(
        self, weights: Floats, theta: Floats, rng: np.random.Generator, starts: int
    ) -> Iterator[tuple[Floats, float]]:
        """Where searches from other starts end, if not at theta, and how much lower that is."""
        scale, size = self._scale(theta), np.abs(theta) + np.abs(theta).mean() + 1e-3
        for _ in range(starts):
            other = self._search(weights, theta + size * rng.normal(size=len(theta)), scale)
            if not isinstance(other, str) and (np.abs(other - theta) > 0.02 * size).any():
                yield other, self._risk(theta, weights, self.losses(other)) / scale

    def warnings(self, weights: Floats, fits: Fits) -> dict[str, str]:
        """Search again from other starts. Another end is as good, or better."""
        rng, found = np.random.default_rng(0), {}
        for each, theta in list(zip(weights, fits.theta, strict=False))[: _PROBED // 4]:
            for _, gain in self._other_ends(each, theta, rng, 4 * np.isfinite(theta).all()):
                if gain > _FLAT:
                    found["local-minimum"] = _LOCAL
                elif gain > -_FLAT:
                    found["not-unique"] = _NOT_UNIQUE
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
        theta = [each if isinstance(each, str) else self.theta_of(each) for each in found]
        return replace(Fits.of(theta, len(self.names)), members=tuple(found))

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


@dataclass(frozen=True, eq=False)
class Unsaved(PredictorClass):
    """Stands in for the user's own code, which a saved file does not hold."""

    title: str = ""
    is_local = True

    def fit(self, weights: Floats, rng: np.random.Generator) -> Fits:
        raise InputError(NEEDS_CODE)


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
