"""The loss table of predictions against the truth."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import warn
from ab_pymc.tables.labels import matching
from ab_pymc.tables.predictions import (
    class_list,
    class_probabilities,
    in_class_order,
    labels_of,
    named_predictions,
    positions,
)
from ab_pymc.tables.table import Table

LOSSES = ("zero-one", "squared", "absolute", "log", "brier")
# The log loss of a probability of 0 is infinite; this floor caps it at about 36.
LEAST_PROBABILITY = float(np.finfo(float).eps)

type Loss = str | ArrayLike | Callable[[Any, Any], ArrayLike]


def loss_table(
    predictions: Mapping[Any, ArrayLike] | pd.DataFrame | ArrayLike,
    truth: ArrayLike,
    loss: Loss = "zero-one",
    *,
    classes: ArrayLike | None = None,
) -> Table:
    """Each predictor's loss on each example, ready for :func:`compare`.

    Parameters
    ----------
    predictions
        A dict from name to predictions, or examples by predictors as a DataFrame or array.
        For ``"log"`` and ``"brier"`` each predictor gives examples by classes, or, with two
        classes, the probability of the second.
    truth
        The true label or value of each example. pandas rows, and the columns of a frame of
        probabilities, are matched by label.
    loss
        ``"zero-one"``, ``"squared"``, ``"absolute"``, ``"log"`` (in nats), ``"brier"``, a matrix
        ``cost[truth, prediction]``, or a function ``loss(truth, predictions)`` of whole arrays
        that returns a loss an example. The Brier loss is the sum of squared errors over the
        classes, halved for two classes, where it is the usual ``(p - y) ** 2``.
    classes
        The order of the classes in probabilities and in a cost matrix; by default, sorted.

    Returns
    -------
    Table
        The losses, with a row for each example and a column for each predictor.

    Examples
    --------
    >>> loss_table({"a": ["cat", "dog"], "b": ["cat", "cat"]}, ["cat", "dog"]).to_frame()
         a    b
    0  0.0  0.0
    1  0.0  1.0
    """
    named = named_predictions(predictions, index_of=truth)
    labels = labels_of("truth", truth)
    columns = []
    for name, predicted in named.items():
        if len(predicted) != len(labels):
            raise InputError(
                f"{name!r} has {len(predicted):,} predictions for {len(labels):,} examples. "
                "Give one for each."
            )
        if isinstance(predicted, pd.DataFrame) and not callable(loss):
            predicted = in_class_order(name, predicted, class_list(classes, labels))
        elif isinstance(predicted, pd.DataFrame):
            # The function is given plain arrays, so every predictor's columns must mean the same.
            known = _columns_for_function(named, labels, classes)
            predicted = in_class_order(name, predicted, known)
        columns.append(example_losses(name, predicted, labels, loss, classes))
        if isinstance(loss, str) and loss == "log":
            _warn_if_capped(name, columns[-1])
    return Table(np.column_stack(columns), list(named), higher_is_better=False)


def example_losses(
    name: str, predicted: NDArray[Any], truth: NDArray[Any], loss: Loss, classes: ArrayLike | None
) -> Floats:
    """One predictor's loss on each example."""
    what = f"the predictions of {name!r}"
    if callable(loss):
        losses = arguments.finite_array(f"the losses of {name!r}", loss(truth, predicted))
        if losses.shape != truth.shape:
            raise InputError(
                f"The loss function returned shape {losses.shape}. It must return one loss for "
                f"each of the {len(truth):,} examples, not their average."
            )
        return losses
    if not isinstance(loss, str):
        predicted = labels_of(what, predicted)
        known = class_list(classes, truth)
        cost = cost_matrix(loss, known)
        return cost[positions("truth", truth, known), positions(what, predicted, known)]
    if arguments.choice("loss", loss, LOSSES) == "zero-one":
        return _zero_one(what, labels_of(what, predicted), truth)
    if loss in ("squared", "absolute"):
        errors = arguments.finite_array(what, predicted, ndim=1)
        errors = errors - arguments.finite_array("truth", truth)
        return errors**2 if loss == "squared" else np.abs(errors)
    known = class_list(classes, truth)
    probabilities = class_probabilities(what, predicted, len(known))
    happened = positions("truth", truth, known)[:, None] == np.arange(len(known))
    if loss == "log":
        return -np.log(np.maximum(probabilities[happened], LEAST_PROBABILITY))
    return ((probabilities - happened) ** 2).sum(axis=1) / (2 if len(known) == 2 else 1)


def cost_matrix(cost: Any, classes: pd.Index) -> Floats:
    """``cost[truth, prediction]`` in the order of ``classes``; a DataFrame goes by its labels."""
    if isinstance(cost, pd.DataFrame):
        rows = positions("the classes", classes.to_numpy(), cost.index)
        cost = cost.iloc[rows, positions("the classes", classes.to_numpy(), cost.columns)]
    matrix = arguments.finite_array("cost", cost, ndim=2)
    if matrix.shape != (len(classes),) * 2:
        raise InputError(
            f"The cost matrix has shape {matrix.shape}, but there are {len(classes)} classes. "
            "Give cost[truth, prediction], and name all its classes, in order, in classes."
        )
    return matrix


def _columns_for_function(
    named: Mapping[str, Any], truth: NDArray[Any], classes: ArrayLike | None
) -> pd.Index:
    """The classes, if the frames are of classes; else the first frame's columns, as quantiles."""
    first = next(each.columns for each in named.values() if isinstance(each, pd.DataFrame))
    known = class_list(classes, truth)
    return first if classes is None and matching(first, known) is None else known


def _zero_one(what: str, predicted: NDArray[Any], truth: NDArray[Any]) -> Floats:
    wrong = predicted.astype(object) != truth.astype(object)
    strangers = predicted[pd.Index(pd.unique(truth.astype(object))).get_indexer(predicted) < 0]
    is_text = isinstance(truth[0], str)
    for label in pd.unique(strangers):
        if isinstance(label, str) != is_text or not (is_text or float(label).is_integer()):
            raise InputError(
                f"Zero-one loss compares labels, but {what} hold {label} where the truth holds "
                f"{'text' if is_text else 'labels'} such as {truth[0]}. For probabilities use the "
                "loss 'brier' or 'log'; for numbers, 'squared' or 'absolute'."
            )
    return wrong.astype(float)


def _warn_if_capped(name: str, losses: Floats) -> None:
    cap = -np.log(LEAST_PROBABILITY)
    if capped := int((losses >= cap).sum()):
        warn(
            "capped-loss",
            f"{name!r} gave probability 0 to the truth on {capped:,} of the examples. That log "
            f"loss is infinite and was capped at {cap:.0f}; the Brier loss needs no cap.",
        )
