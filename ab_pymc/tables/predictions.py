"""Predictions as users give them: labels, numbers or probabilities, by predictor."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.tables.labels import by_name, framed, same_rows

_SUM_TOLERANCE = 1e-3  # probabilities that were saved to a few decimals


def named_predictions(predictions: Any, index_of: Any = None) -> dict[str, Any]:
    """Predictions by name, from a dict, a frame, or an array whose second axis is the predictors.

    Their rows are in the order of ``index_of``, or else of the first that has labels. A frame of
    class probabilities stays a DataFrame, for :func:`in_class_order`; the rest become arrays.
    """
    table = framed(predictions)
    if isinstance(table, pd.DataFrame | Mapping):
        pairs = list(table.items())
    else:
        array = np.asarray(predictions)
        if array.ndim < 2:
            raise InputError("predictions must be examples by predictors, or a dict by name.")
        pairs = [(f"f{j + 1}", array[:, j]) for j in range(array.shape[1])]
    # Other libraries' frames have no row labels: the numbers that pandas gives them mean nothing.
    given = {str(n): v if table is predictions else v.to_numpy() for n, v in pairs}
    _, *columns = same_rows({"truth": index_of} | {repr(n): v for n, v in given.items()}, "refuse")
    named = {
        name: values if isinstance(values, pd.DataFrame) else np.atleast_1d(np.asarray(values))
        for name, values in zip(given, map(framed, columns), strict=True)
    }
    if not named or len(named) < len(pairs):
        raise InputError("predictions must hold predictors, each with a name of its own.")
    return named


def in_class_order(name: str, predicted: Any, classes: pd.Index) -> NDArray[Any]:
    """One predictor's predictions as an array, with a frame's columns matched to the classes."""
    return np.asarray(by_name(repr(name), predicted, "the classes", classes))


def labels_of(what: str, labels: Any) -> NDArray[Any]:
    """One label or value an example, none of them missing."""
    array = np.asarray(labels)
    if array.ndim != 1 or len(array) == 0:
        raise InputError(f"Expected one value an example in {what}, not shape {array.shape}.")
    if (missing := pd.isna(array)).any():
        raise InputError(f"Row {missing.argmax() + 1} of {what} is missing. Remove that example.")
    return array


def class_list(classes: ArrayLike | None, labels: NDArray[Any]) -> pd.Index:
    """The classes as given, or else the sorted labels; labels of 0 or 1 imply both."""
    if classes is not None:
        known = pd.Index(labels_of("classes", classes))
        if not known.is_unique:
            raise InputError("classes names a class twice. Name each once.")
        return known
    try:
        known = pd.Index(pd.unique(labels)).sort_values()
    except TypeError:
        raise InputError("The labels mix text and numbers. Make them all one kind.") from None
    if len(known) == 1 and known[0] in (0, 1):
        return pd.Index(np.array([0, 1]).astype(labels.dtype))
    return known


def positions(what: str, labels: NDArray[Any], classes: pd.Index) -> NDArray[np.intp]:
    """Where each label stands among the classes. True and 1 are the same label."""
    position_of = {label: position for position, label in enumerate(classes)}
    codes, distinct = pd.factorize(labels)
    for label in distinct.tolist():
        if label not in position_of:
            raise InputError(
                f"{label!r} in {what} is not one of the classes {classes.tolist()[:10]}. "
                "Name them all, in order, in classes."
            )
    return np.array([position_of[label] for label in distinct.tolist()])[codes]


def class_probabilities(what: str, predicted: ArrayLike, classes: int | None = None) -> Floats:
    """Examples by classes. A single column is the probability of the second of two classes."""
    probabilities = arguments.finite_array(what, predicted, ndim=(1, 2))
    if probabilities.min() < -1e-9 or probabilities.max() > 1 + 1e-6:
        raise InputError(f"Expected probabilities from 0 to 1 in {what}. Divide percent by 100.")
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    if classes is not None and probabilities.shape[1] != classes:
        raise InputError(
            f"There are {classes} classes, but {what} give probabilities for "
            f"{probabilities.shape[1]}. Give a column for each, and name them in classes."
        )
    if (gaps := np.abs(probabilities.sum(axis=1) - 1)).max() > _SUM_TOLERANCE:
        raise InputError(f"Row {gaps.argmax() + 1} of {what} does not sum to 1. Normalise it.")
    return probabilities.clip(0, 1)
