"""Combining new predictions, each predictor weighted by its probability of being the best."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import ask
from ab_pymc.tables.labels import framed
from ab_pymc.tables.losses import cost_matrix
from ab_pymc.tables.predictions import (
    class_list,
    class_probabilities,
    in_class_order,
    labels_of,
    named_predictions,
    positions,
)
from ab_pymc.wording import listed


def average(weights: pd.Series, predictions: Any) -> Floats:
    """The weighted mean of numbers, or of class probabilities."""
    named = _by_name(weights, predictions)
    if (columns := _columns(named)) is not None:
        named = {name: in_class_order(name, values, columns) for name, values in named.items()}
    return np.sum(
        [
            weight * arguments.finite_array(f"the predictions of {name!r}", named[name])
            for name, weight in weights[weights > 0].items()
        ],
        axis=0,
    )


def vote(
    weights: pd.Series, predictions: Any, cost: Any, classes: ArrayLike | None
) -> NDArray[Any]:
    """The label of most weight, or of least expected ``cost[truth, action]``."""
    from ab_pymc.classical.decisions import decide

    named = _by_name(weights, predictions)
    known = _classes(named, cost, classes)
    named = {name: in_class_order(name, values, known) for name, values in named.items()}
    support = average(
        weights, {name: class_support(name, values, known) for name, values in named.items()}
    )
    support /= support.sum(axis=1, keepdims=True)
    chosen = support.argmax(axis=1) if cost is None else decide(support, cost_matrix(cost, known))
    return known.to_numpy()[chosen]


def class_support(name: str, predicted: NDArray[Any], classes: pd.Index) -> Floats:
    """Examples by classes: the probabilities as given, or all of the weight on the label."""
    what = f"the predictions of {name!r}"
    if predicted.ndim > 1:
        return class_probabilities(what, predicted, len(classes))
    chosen = positions(what, labels_of(what, predicted), classes)
    return (chosen[:, None] == np.arange(len(classes))).astype(float)


def _columns(named: dict[str, Any]) -> pd.Index | None:
    """The columns of the first frame of class probabilities, if there is one."""
    return next((each.columns for each in named.values() if isinstance(each, pd.DataFrame)), None)


def _classes(named: dict[str, Any], cost: Any, classes: ArrayLike | None) -> pd.Index:
    first = next(iter(named.values()))
    if classes is None and isinstance(cost, pd.DataFrame):
        classes = cost.index
    if classes is not None:
        return class_list(classes, first)
    if (columns := _columns(named)) is not None:
        known = class_list(None, columns.to_numpy())
        if cost is None and all(isinstance(each, pd.DataFrame) for each in named.values()):
            return known
        if not known.equals(columns):
            orders = {"as the first frame lists them": columns, "sorted": known}
            ask(
                "In which order do the arrays without labels list the classes?",
                *((meaning, {"classes": order.tolist()}) for meaning, order in orders.items()),
            )
        return columns
    if first.ndim > 1:
        return pd.RangeIndex(first.shape[1])
    labels = np.concatenate(list(named.values()))
    if labels.dtype.kind == "f" and (labels % 1 > 0).any():
        raise InputError(
            "These predictions look like numbers or probabilities, not labels. Use average(), or "
            "give each predictor's probabilities as examples by classes."
        )
    return class_list(None, labels_of("the predictions", labels))


def _by_name(weights: pd.Series, predictions: Any) -> dict[str, Any]:
    named = named_predictions(predictions)
    if not isinstance(framed(predictions), Mapping | pd.DataFrame):
        if len(named) != len(weights):
            raise InputError(
                f"The array has {len(named)} predictors on its second axis, and the result has "
                f"{len(weights)}. Give examples by predictors, or a dict by name."
            )
        named = dict(zip(weights.index, named.values(), strict=True))
    if missing := [repr(name) for name in weights.index[weights > 0] if name not in named]:
        raise InputError(f"There are no predictions for {listed(missing)}, which have weight.")
    named = {name: values for name, values in named.items() if name in weights.index}
    if len(shapes := {values.shape for values in named.values()}) > 1:
        raise InputError(f"The predictions differ in shape, {sorted(shapes)}. Make them alike.")
    return named
