"""From beliefs to an action: take the one whose expected cost is least."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.tables import labels

_SUM_TOLERANCE = 1e-5  # room for probabilities computed in single precision
_TIE = 1e-12


def decide(
    probabilities: ArrayLike, cost: ArrayLike | str, *, weights: ArrayLike | None = None
) -> Any:
    """The action of least expected cost.

    Parameters
    ----------
    probabilities
        The probability of each truth: one vector, or one row for each case. If ``cost`` names a
        loss, these are draws of the unknown number instead, again along the last axis.
    cost
        ``cost[truth, action]``, with any number of actions; or ``"squared"`` or ``"absolute"``.
        If both arguments are pandas objects, the truths are matched by label.
    weights
        With a named loss, the weight of each draw, matched by label if both have labels. They are
        equal by default.

    Returns
    -------
    int, float or array
        For a matrix, the position of the best action (the first, in a tie). For squared loss the
        mean of the draws, and for absolute loss their median. Rows give an array, one for each.

    Examples
    --------
    Rain is unlikely, but being caught in it costs ten times as much as carrying an umbrella:

    >>> decide([0.8, 0.2], cost=[[0, 1], [10, 1]])
    1
    >>> decide([1, 2, 9], "squared"), decide([1, 2, 9], "absolute")
    (4.0, 2.0)
    """
    probabilities = labels.framed(probabilities)
    if isinstance(cost, str):
        loss = arguments.choice("cost", cost, ["squared", "absolute"])
        best = _estimate(probabilities, loss, weights)
    elif weights is not None:
        raise InputError("weights go with draws and a named loss, not with a cost matrix.")
    else:
        best = _cheapest(probabilities, _in_order_of(probabilities, cost))
    return best if best.ndim else best.item()


def distributions(name: str, value: ArrayLike, ndim: int | tuple[int, ...]) -> Floats:
    """Probabilities that sum to one along their last axis."""
    values = non_negative(name, value, ndim)
    totals = np.atleast_1d(values.sum(axis=-1))
    wrong = np.flatnonzero(np.abs(totals - 1) > _SUM_TOLERANCE)
    if len(wrong):
        place = f"{name}[{wrong[0]}]" if values.ndim > 1 else name
        raise InputError(
            f"{place} must sum to 1, not {totals[wrong[0]]:g}. If it holds counts or weights, "
            "divide it by its sum."
        )
    return values / values.sum(axis=-1, keepdims=True)


def non_negative(name: str, value: ArrayLike, ndim: int | tuple[int, ...]) -> Floats:
    """Finite numbers, none below zero."""
    values = arguments.finite_array(name, value, ndim=ndim)
    if (values < 0).any():
        raise InputError(f"{name} must not be negative, but holds {values.min():g}.")
    return values


def _cheapest(probabilities: ArrayLike, cost: ArrayLike) -> Any:
    beliefs = distributions("probabilities", probabilities, (1, 2))
    costs = arguments.finite_array("cost", cost, ndim=2)
    if len(costs) != beliefs.shape[-1] or not costs.size:
        raise InputError(
            f"cost[truth, action] must have a row for each of {beliefs.shape[-1]} truths and at "
            f"least one column, but its shape is {costs.shape}."
        )
    # What a truth costs whatever is done cannot change the choice, but could drown the rest.
    regret = beliefs @ (costs - costs.min(axis=1, keepdims=True))
    return (regret <= regret.min(axis=-1, keepdims=True) * (1 + _TIE)).argmax(axis=-1)


def _in_order_of(probabilities: Any, cost: Any) -> Any:
    """A labelled cost matrix with its rows in the order of labelled probabilities."""
    if not (labels.is_labelled(probabilities) and labels.is_labelled(cost)):
        return cost
    truths = probabilities.axes[-1]
    if labels.is_numbering(truths) and labels.matching(cost.index, truths) is None:
        return cost
    return cost.iloc[
        labels.name_order("The list of rows of cost", cost.index, "the truths", truths)
    ]


def _estimate(draws: Any, loss: str, weights: ArrayLike | None) -> Any:
    if labels.is_labelled(draws):
        _, weights = labels.same_rows({"the draws": draws.T, "weights": weights})
    values = arguments.finite_array("draws", draws, ndim=(1, 2))
    count = values.shape[-1]
    if not count:
        raise InputError("There are no draws. Give at least one.")
    mass = np.ones(count) if weights is None else non_negative("weights", weights, 1)
    if len(mass) != count or not mass.any():
        raise InputError(f"weights must hold one value for each of {count:,} draws, not all zero.")
    if loss == "squared":
        return np.average(values, axis=-1, weights=mass)
    # Everything between the lower and the upper median is as good; the middle favours no side.
    lower, upper = (
        sign * np.quantile(sign * values, 0.5, axis=-1, weights=mass, method="inverted_cdf")
        for sign in (1, -1)
    )
    return (lower + upper) / 2
