"""The loss table of predictions against the truth."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import ask, collecting, note, warn
from ab_pymc.tables.choices import LOSSES, Choices
from ab_pymc.tables.columns import is_mostly_numbers
from ab_pymc.tables.labels import as_text, matching
from ab_pymc.tables.predictions import (
    class_list,
    class_probabilities,
    in_class_order,
    labels_of,
    named_predictions,
    positions,
    refuse_other_kinds,
    two_classes,
)
from ab_pymc.tables.results import Results, as_numbers
from ab_pymc.tables.table import Table

type Loss = str | ArrayLike | Callable[[Any, Any], ArrayLike]


def loss_table(
    predictions: Mapping[Any, ArrayLike] | pd.DataFrame | ArrayLike,
    truth: ArrayLike,
    loss: Loss = "zero-one",
    *,
    classes: ArrayLike | None = None,
    positive: Any = None,
) -> Table:
    """Each predictor's loss on each example, ready for :func:`compare`.

    Parameters
    ----------
    predictions
        A dict from name to predictions, or examples by predictors as a DataFrame or array.
        For ``"log"`` and ``"brier"`` each predictor gives examples by classes, or, with two
        classes, the probability of the ``positive`` one.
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
    positive
        The class of which a single probability is given. It is not needed for 0 and 1, or for no
        and yes, nor if ``classes`` lists it second.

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
    for name, predicted in named.items():
        if len(predicted) != len(labels):
            raise InputError(
                f"{name!r} has {len(predicted):,} predictions for {len(labels):,} examples. "
                "Give one for each."
            )
    is_of_chances = isinstance(loss, str) and loss in ("log", "brier")
    single = {name: each for name, each in named.items() if is_of_chances and each.ndim == 1}
    if positive is not None and not single:
        raise InputError("positive names the class of a single probability. Leave it out.")
    orders: dict[str, Any] = dict.fromkeys(named, classes)
    if single and (classes is None or positive is not None):
        chances = {
            n: arguments.finite_array(f"the predictions of {n!r}", x) for n, x in single.items()
        }
        orders |= dict.fromkeys(single, two_classes(labels, chances, positive))
    columns = []
    with collecting() as said:
        for name, predicted in named.items():
            if isinstance(predicted, pd.DataFrame) and not callable(loss):
                predicted = in_class_order(name, predicted, class_list(classes, labels))
            elif isinstance(predicted, pd.DataFrame):
                # The function is given plain arrays, so all predictors' columns must mean the same.
                known = _columns_for_function(named, labels, classes)
                predicted = in_class_order(name, predicted, known)
            columns.append(example_losses(name, predicted, labels, loss, orders[name]))
            if is_of_chances and loss == "log":
                _warn_if_capped(name, columns[-1], predicted)
    values = np.column_stack(columns)
    return Table(values, list(named), higher_is_better=False, warnings=said.warnings)


def scored(results: Results, choices: Choices) -> Results:
    """The losses of the predictions that were read, with the same gaps."""
    loss = choices.loss or "zero-one"
    if choices.loss is None and is_mostly_numbers(results.facts["truth"]):
        meanings = {"zero-one": "labels", "squared": "numbers", "absolute": "numbers"}
        meanings |= dict.fromkeys(["brier", "log"], "probabilities")
        ask(
            "How are the predictions to be scored? For a metric such as f1 or auc, give --measure "
            "or use compare_metric.",
            *((f"they are {meaning}", {"loss": name}) for name, meaning in meanings.items()),
        )
        loss = "squared"
    truth, predictions = comparable(results, as_labels=loss == "zero-one")
    known, classes, of = truth.to_numpy(), None, ""
    if loss in ("log", "brier"):
        chances = {str(name): column.to_numpy() for name, column in predictions.items()}
        classes = two_classes(known, chances, choices.positive)
        of = f", each taken as the probability that it is {str(classes[1])!r}"
    elif loss != "zero-one" and truth.dtype.kind not in "biuf":
        known = Results(truth.to_frame(choices.truth)).numeric().values.to_numpy()[:, 0]
    values = np.full(predictions.shape, np.nan)
    for at, (name, column) in enumerate(predictions.items()):
        if (given := column.notna().to_numpy()).any():
            own = column[given].to_numpy()
            values[given, at] = example_losses(str(name), own, known[given], loss, classes)
        if loss == "log":
            _warn_if_capped(str(name), values[:, at], column.to_numpy())
    note(f"The values are the {loss} losses of predictions of {choices.truth!r}{of}.")
    losses = pd.DataFrame(values, predictions.index, predictions.columns)
    return replace(results, values=losses, metric=None, higher_is_better=False)


def comparable(results: Results, *, as_labels: bool) -> tuple[pd.Series, pd.DataFrame]:
    """The truth and the predictions as numbers; or as text, where labels are no whole numbers."""
    truth = results.facts["truth"]
    numbers = as_numbers(truth.to_frame()).iloc[:, 0]
    are_codes = as_labels and (numbers % 1 > 0).any()  # as the classes 1.1 and 1.10
    are_codes |= as_labels and as_text(truth).str.match(r"0\d").any()
    if numbers.hasnans or are_codes:
        truth = as_text(truth)
        return truth, results.values.apply(as_text) if as_labels else results.numeric().values
    if as_labels and (as_numbers(results.values).isna() & results.values.notna()).any(axis=None):
        return as_text(truth), results.values.apply(as_text)  # "none" is a wrong answer, no fault
    is_whole = (numbers % 1 == 0).all() and numbers.abs().max() < 2**53
    return (numbers.astype(int) if is_whole else numbers), results.numeric().values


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
        predicted = labels_of(what, predicted)
        refuse_other_kinds(what, predicted, truth)
        return (predicted.astype(object) != truth.astype(object)).astype(float)
    if loss in ("squared", "absolute"):
        errors = arguments.finite_array(what, predicted, ndim=1)
        errors = errors - arguments.finite_array("truth", truth)
        return errors**2 if loss == "squared" else np.abs(errors)
    known = class_list(classes, truth)
    probabilities = class_probabilities(what, predicted, len(known))
    happened = positions("truth", truth, known)[:, None] == np.arange(len(known))
    if loss == "log":
        return -np.log(np.maximum(probabilities[happened], _least_probability(predicted)))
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


def _least_probability(predicted: NDArray[Any]) -> float:
    """The log loss of 0 is infinite. As in scikit-learn, the floor is the numbers' precision."""
    is_short = predicted.dtype in (np.float16, np.float32)
    return float(np.finfo(predicted.dtype if is_short else float).eps)


def _warn_if_capped(name: str, losses: Floats, predicted: NDArray[Any]) -> None:
    cap = -np.log(least := _least_probability(predicted))
    if capped := int((losses >= cap).sum()):
        warn(
            "capped-loss",
            f"{name!r} gave the truth a probability of 0, or under {least:.1g}, on {capped:,} of "
            f"the examples. That log loss was capped at {cap:.0f}, as scikit-learn caps it, so "
            "its risk is understated.",
        )
