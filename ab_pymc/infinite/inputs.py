"""From the arguments of ``best_in_class`` to a class of predictors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.infinite.classes import (
    Estimators,
    LeastSquares,
    Logistic,
    Parametric,
    Pinball,
    PredictorClass,
    Thresholds,
    weight_keyword,
)
from ab_pymc.tables.labels import by_name, framed
from ab_pymc.tables.predictions import class_list, labels_of, positions
from ab_pymc.wording import quoted

LOSSES = ("squared", "absolute", "pinball", "logistic", "zero-one")
_ANCHORS = 5


@dataclass(frozen=True, eq=False)
class Call:
    """The arguments of ``best_in_class`` that bear on its answer, for the check and for saving."""

    X: Any
    y: Any
    loss: Any
    intercept: bool
    quantile: float | None = None
    predictor: Callable[..., Any] | None = None
    start: Any = None
    ess_ratio: float | None = None
    groups: Any = None
    blocks: int | None = None
    strata: Any = None
    strata_weights: Any = "proportional"

    @property
    def has_code(self) -> bool:
        """Whether a function or an estimator of the user's is among them."""
        return not isinstance(self.loss, str) or self.predictor is not None


@dataclass(frozen=True)
class Features:
    """The features' names, or None for constants. ``are_labelled`` if the names are the user's."""

    names: tuple[str, ...] | None
    intercept: bool
    are_labelled: bool = False

    @classmethod
    def of(cls, X: Any, intercept: bool) -> Self:
        if X is None:
            if not intercept:
                raise InputError("Without X and without an intercept there is nothing to fit.")
            return cls(None, True)
        if isinstance(X := framed(X), pd.Series):
            X = X.to_frame("x" if X.name is None else X.name)
        if isinstance(X, pd.DataFrame):
            return cls(tuple(map(str, X.columns)), intercept, True)
        shape = np.shape(X)
        return cls(
            ("x",) if len(shape) < 2 else tuple(f"x{j + 1}" for j in range(shape[1])), intercept
        )

    def matched(self, X: Any) -> Any:
        """New examples, with a frame's columns in the order that was fitted."""
        X = framed(X)
        is_frame = isinstance(X, pd.DataFrame) and self.are_labelled
        return by_name("X", X, "the features", self.names or ()) if is_frame else X

    def matrix(self, X: Any) -> Floats:
        """Examples by features."""
        values = arguments.finite_array("X", self.matched(X), ndim=(1, 2))
        values = values[:, None] if values.ndim == 1 else values
        if values.shape[1] != len(self.names or ()):
            raise InputError(
                f"X has shape {values.shape}, but must be examples by {len(self.names or ())} "
                "features."
            )
        return values

    def design(self, X: Any, rows: int = 1) -> Floats:
        """The same, after a column of ones if there is an intercept."""
        if self.names is None:
            return np.ones((rows if X is None else len(X), 1))
        values = self.matrix(X)
        return np.column_stack([np.ones(len(values)), values]) if self.intercept else values

    @property
    def parameters(self) -> tuple[str, ...]:
        return ("constant",) if self.names is None else ("intercept",) * self.intercept + self.names


def class_of(
    features: Features, X: Any, y: Any, loss: Any, quantile: Any, predictor: Any, start: Any
) -> tuple[PredictorClass, pd.Index | None]:
    """The class, and the labels if it predicts any."""
    y = labels_of("y", y)
    if X is not None and len(X) != len(y):
        raise InputError(f"X has {len(X):,} examples and y has {len(y):,}. Give one y for each.")
    if len(y) < 2:
        raise InputError("There is a single example. Give at least two.")
    is_pinball = isinstance(loss, str) and loss == "pinball"
    if quantile is not None and not is_pinball:
        raise InputError("quantile belongs to the loss 'pinball'. Give that, or leave it out.")
    level = 0.5 if quantile is None else arguments.number("quantile", quantile, above=0, below=1)
    if hasattr(loss, "fit"):
        if predictor is not None or start is not None or X is None:
            raise InputError("An estimator needs X, and takes neither predictor nor start.")
        return _estimators(loss, features, framed(X), y)
    if not callable(loss):
        arguments.choice("loss", loss, LOSSES)
    if callable(loss) or predictor is not None:
        return _parametric(features, X, y, _as_function(loss, level), predictor, start), None
    if start is not None:
        raise InputError(f"The loss {loss!r} needs no start. Leave it out.")
    classes = _two_classes(y, loss) if loss in ("logistic", "zero-one") else None
    y = arguments.finite_array("y", y) if classes is None else positions("y", y, classes) * 1.0
    if loss == "zero-one":
        if len(features.names or ()) != 1 or not np.ptp(x := features.matrix(X)):
            raise InputError(
                "The loss 'zero-one' is for thresholds on a line, so X must be one feature that "
                "varies. For more, use 'logistic'."
            )
        return Thresholds(x, y, ("threshold",)), classes
    given = features.design(X, len(y)), y, features.parameters
    _refuse_if_collinear(given[0], given[2])
    if loss == "logistic":
        (logistic := Logistic(*given)).refuse_if_separable()
        return logistic, classes
    return LeastSquares(*given) if loss == "squared" else Pinball(*given, level), None


def _two_classes(y: Any, loss: str) -> pd.Index:
    if len(pd.unique(y)) != 2:
        raise InputError(
            f"The loss {loss!r} needs examples of two classes, but y holds {quoted(pd.unique(y))}. "
            "For more classes, give a scikit-learn estimator."
        )
    return class_list(None, y)


def _refuse_if_collinear(design: Floats, names: tuple[str, ...]) -> None:
    if len(design) <= len(names):
        raise InputError(
            f"{len(names):,} parameters can fit all {len(design):,} examples exactly, under any "
            "weights, so the draws would show no uncertainty at all. Give more examples."
        )
    lengths = np.linalg.norm(design, axis=0)
    _, values, axes = np.linalg.svd(design / np.where(lengths > 0, lengths, 1), full_matrices=False)
    if values[-1] <= 1e-11 * values[0]:
        tied = [name for name, part in zip(names, axes[-1], strict=True) if abs(part) > 1e-6]
        raise InputError(
            f"The features are collinear: {quoted(tied, 10)} cannot be told apart, so the best "
            "predictor's parameters are not unique. Leave one of them out."
        )


def _as_function(loss: Any, level: float) -> Callable[..., Any]:
    if callable(loss):
        return loss
    if loss in ("logistic", "zero-one"):
        raise InputError(
            "With your own predictor, give that loss as a function loss(y, predictions)."
        )
    return _squared if loss == "squared" else partial(_pinball, level)


def _squared(y: Floats, predicted: Floats) -> Floats:
    return (y - predicted) ** 2


def _pinball(level: float, y: Floats, predicted: Floats) -> Floats:
    return np.maximum(level * (y - predicted), (level - 1) * (y - predicted))


def _parametric(
    features: Features, X: Any, y: Any, loss: Any, predictor: Any, start: Any
) -> Parametric:
    if predictor is None:
        x, names = features.design(X, len(y)), features.parameters
        _refuse_if_collinear(x, names)
        start = np.zeros(len(names)) if start is None else start
    elif start is None:
        raise InputError("Your own predictor needs start: a first guess at each of its parameters.")
    else:
        x = np.ones(len(y)) if X is None else X if isinstance(X, pd.DataFrame) else np.asarray(X)
        labelled = isinstance(start, dict | pd.Series)
        start = pd.Series(start) if labelled else start
        names = (
            tuple(map(str, start.index))
            if labelled
            else tuple(f"theta{j + 1}" for j in range(np.size(start)))
        )
    start = np.atleast_1d(arguments.finite_array("start", start, ndim=(0, 1)))
    if len(start) != len(names):
        raise InputError(f"start has {len(start)} values for the parameters {quoted(names)}.")
    family = Parametric(x, y, names, predictor, loss, start)
    found = arguments.finite_array("The losses at start", loss(y, family.predicted(start, x)))
    if found.shape != y.shape:
        raise InputError(
            f"The loss function returned shape {found.shape}. It must return one loss for each of "
            f"the {len(y):,} examples, not their average."
        )
    if isinstance(family.centre, str):
        raise InputError(f"The fit to the table as it is failed, as {family.centre}. Check start.")
    return family


def _estimators(
    estimator: Any, features: Features, X: Any, y: Any
) -> tuple[Estimators, pd.Index | None]:
    weight_keyword(estimator)
    X = X if isinstance(X, pd.DataFrame) else np.asarray(X).reshape(len(y), -1)
    family = Estimators(X, y, (), estimator)
    if isinstance(member := family.member(np.full(len(y), 1 / len(y)), 0), str):
        raise InputError(f"The fit to the table as it is failed, with {member}")
    classes = pd.Index(member.classes_) if family.predicts_probability else None
    names = features.names or ()
    if hasattr(member, "intercept_") and np.size(getattr(member, "coef_", ())) == len(names):
        if type(estimator).__name__ == "LinearRegression":  # which has no penalty to choose by
            plain = replace(features, intercept=estimator.fit_intercept)
            _refuse_if_collinear(plain.design(X), plain.parameters)
        return replace(family, names=("intercept", *names)), classes
    rows = np.unique(np.linspace(0, len(y) - 1, _ANCHORS).astype(int))
    anchors = X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]
    return replace(
        family, names=tuple(f"prediction on row {i + 1}" for i in rows), anchors=anchors
    ), classes
