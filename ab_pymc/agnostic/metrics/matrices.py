"""Each built-in metric in matrix form: weights of examples by draws in, a value for each draw out.

Every one is a few weighted sums, so one sparse product serves a whole block of draws. Where a ratio
has nothing to divide by it is 0, as in scikit-learn.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ab_pymc.arguments import Floats

type OfWeights = Callable[[Floats], Floats]


def _sums_by(codes: Any, count: int, where: Any = True) -> Any:
    """The matrix that adds up the weights of the chosen examples, by code."""
    from scipy import sparse  # here, as it would slow the start of every comparison

    chosen = np.flatnonzero(np.broadcast_to(where, len(codes)))
    entries = np.ones(len(chosen)), (codes[chosen].astype(np.intp), chosen)
    return sparse.csr_array(entries, shape=(count, len(codes)))


def _over(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def of_labels(name: str, truth: Floats, predicted: Floats, positive: int | None) -> OfWeights:
    """From the weight of each class: that was true, that was predicted, and that was both."""
    from scipy import sparse

    classes, codes = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    if positive is not None:  # the positive class first, and the others as one
        classes, codes = np.arange(2), classes[codes] != positive
    actual, said = codes.reshape(2, -1)
    parts = (actual, True), (said, True), (said, said == actual)
    matrix = sparse.vstack([_sums_by(each, len(classes), where) for each, where in parts], "csr")
    average, _, base = name.rpartition("-")

    def score(weights: Floats) -> Floats:
        true, called, right = (matrix @ weights).reshape(3, len(classes), -1)
        total, agreed = true.sum(axis=0), right.sum(axis=0)
        if name == "accuracy" or average == "micro":
            return agreed / total
        if name == "balanced-accuracy":
            return _over(right, true).sum(axis=0) / (true > 0).sum(axis=0)
        if name in ("kappa", "mcc"):
            chance = (true * called).sum(axis=0)
            spreads = [(each * (total - each)).sum(axis=0) for each in (true, called)]
            scale = total**2 - chance if name == "kappa" else np.sqrt(np.prod(spreads, axis=0))
            return _over(agreed * total - chance, scale)
        each = _over(right, {"precision": called, "recall": true, "f1": (true + called) / 2}[base])
        if average == "weighted":
            return (each * true).sum(axis=0) / total
        return each.mean(axis=0) if average else each[0]

    return score


def of_scores(name: str, truth: Floats, scores: Floats, positive: int | None) -> OfWeights:
    """Going down the positives' scores, the weight of the negatives that are at least as high."""
    is_positive = truth == positive
    levels = np.unique(-scores[is_positive])
    count, place = len(levels), np.searchsorted(levels, -scores)
    is_tied = ~is_positive & (np.append(levels, np.inf)[place] == -scores)
    positives, negatives = (_sums_by(place, count + 1, x) for x in (is_positive, ~is_positive))
    tied = _sums_by(place, count + 1, is_tied)

    def score(weights: Floats) -> Floats:
        found, false = positives @ weights, np.cumsum(negatives @ weights, axis=0)
        total = found.sum(axis=0)
        if name == "auc":
            ahead = false - tied @ weights / 2 if tied.nnz else false
            return 1 - _over(np.einsum("ld,ld->d", found, ahead), total * false[-1])
        true = np.cumsum(found, axis=0)
        return _over(np.einsum("ld,ld->d", found, _over(true, true + false)), total)

    return score


def of_numbers(name: str, truth: Floats, predicted: Floats, positive: None) -> OfWeights:
    """From the weighted sums of the squared errors, and of the truth and its square."""
    centred = truth - truth.mean()
    matrix = np.array([(predicted - truth) ** 2, centred, centred**2, np.ones(len(truth))])

    def score(weights: Floats) -> Floats:
        errors, first, second, total = matrix @ weights
        if name == "rmse":
            return np.sqrt(errors / total)
        spread = second - first**2 / total
        return np.where(spread > 1e-14 * second, 1 - _over(errors, spread), errors == 0)

    return score


def of_sums(name: str, totals: Floats, counts: Floats, positive: None) -> OfWeights:
    return lambda weights: _over(counts @ weights, totals @ weights)
