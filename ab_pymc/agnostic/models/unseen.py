"""A metric's prior: imaginary examples, on which each predictor may do well or badly.

Weights on the rows alone take a mistake that was not seen to be impossible, so a recall of 10 in 10
would be certain. The imaginary examples are one more cell. As with the merged cell of a loss table,
the data say nothing of what lies inside it, so that is drawn from the prior: how its weight falls
among the kinds of example, and how much of each kind finds a predictor at either of two ends.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ab_pymc import arguments
from ab_pymc.agnostic.metrics import Metric
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import option
from ab_pymc.tables.predictions import Predictions

REACH = 4.0  # how many times the typical error an imaginary one is
NO_CLASS = -1.0  # a label that is none of the table's
_NORMAL = np.linspace(-6, 6, 2401)


def with_imaginary_rows(table: Predictions, rows: Any, metric: Metric) -> Predictions:
    """These rows of the table, then each kind of imaginary example at one end, and at the other."""
    if table.vectors is not None:
        return _with_imaginary_vectors(table, table.vectors, rows)
    truth, one, other = _KINDS[metric.takes](table, metric)
    ends = [np.broadcast_to(end, (len(truth), len(table.names))) for end in (one, other)]
    return table._part(
        truth=np.concatenate([table.truth[rows], truth, truth]),
        values=np.vstack([table.values[rows], *ends]),
    )


def _with_imaginary_vectors(table: Predictions, vectors: Floats, rows: Any) -> Predictions:
    """An example of each class. Its class scores lowest and the rest highest, or the reverse."""
    truth, low, high = np.unique(table.truth), vectors.min(axis=0), vectors.max(axis=0)
    is_own = truth[:, None, None] == np.arange(vectors.shape[2])
    return table._part(
        truth=np.concatenate([table.truth[rows], truth, truth]),
        vectors=np.vstack(
            [vectors[rows], np.where(is_own, low, high), np.where(is_own, high, low)]
        ),
    )


def _of_labels(table: Predictions, metric: Metric) -> tuple[Floats, Floats, Floats]:
    """An example of each class, which a predictor gets right or takes for another class."""
    truth = np.unique(table.truth) if metric.positive is None else np.array([metric.positive * 1.0])
    if len(truth) == 1 and metric.kind != "function":
        if metric.positive is None:
            return truth, truth[:, None], np.array([NO_CLASS])
        truth = np.append(truth, NO_CLASS)
    right, wrong = truth[:, None], np.roll(truth, 1)[:, None]
    # A class that is never predicted has a precision of 0. Silence must not earn more.
    if metric.name == "precision" and metric.kind != "function":
        is_said = (table.values == metric.positive).any(axis=0)
        right, wrong = (np.where(is_said, labels, NO_CLASS) for labels in (right, wrong))
    elif len(truth) > 2 if metric.kind == "function" else metric.name.endswith("precision"):
        ends = []
        for labels in (right, wrong):
            is_said = np.column_stack([np.isin(labels, own) for own in table.values.T])
            ends.append(np.where(is_said, labels, pd.DataFrame(table.values).mode().iloc[0]))
        right, wrong = ends
    return truth, right, wrong


def _of_scores(table: Predictions, metric: Metric) -> tuple[Floats, Floats, Floats]:
    """An example of each class, which gets a predictor's lowest score or its highest."""
    truth = np.unique(table.truth) if metric.positive is None else [metric.positive, NO_CLASS]
    return np.array(truth), table.values.min(axis=0), table.values.max(axis=0)


def _of_numbers(table: Predictions, metric: Metric) -> tuple[Floats, Floats, Floats]:
    """A central example and an outlying one, on which a predictor is exact or far off."""
    truth = table.truth.mean() + np.array([0, REACH * table.truth.std()])
    reach = REACH * np.sqrt(_squared_errors(table).mean(axis=0))
    return truth, truth[:, None], truth[:, None] + reach


def _of_sums(table: Predictions, metric: Metric) -> tuple[Floats, Floats, Floats]:
    """An example of the mean size, with a count far below a predictor's rate or far above it."""
    counts, total = table.values, table.truth.mean()
    own = _off_the_rate(table).std(axis=0)
    # A count that is low by luck also seems steady, so the others' spread may double its own.
    reach = REACH * np.clip(own.max(), own, 2 * own)
    reach = np.maximum(reach, 1 * (counts % 1 == 0).all())
    least = 0 if counts.min() >= 0 else -np.inf
    most = total if metric.name == "share" and (counts <= table.truth[:, None]).all() else np.inf
    low, high = ((counts.mean(axis=0) + step).clip(least, most) for step in (-reach, reach))
    return np.array([total]), low, high


_KINDS: dict[Any, Any] = {
    "labels": _of_labels,
    "scores": _of_scores,
    "numbers": _of_numbers,
    "sums": _of_sums,
}


def _squared_errors(table: Predictions) -> Floats:
    return np.square(table.values - table.truth[:, None])


def _off_the_rate(table: Predictions) -> Floats:
    return table.values - np.outer(table.truth / table.truth.sum(), table.values.sum(axis=0))


def likeness(table: Predictions, metric: Metric) -> Floats:
    """The correlation between the predictors on the real examples, less what chance may have given.

    The imaginary examples keep it, or they would swamp the difference between two near-copies.
    """
    if metric.takes == "scores":
        ranks = pd.DataFrame(table.values).rank()
        classes = table.truth if metric.positive is None else table.truth == metric.positive
        results = (ranks - ranks.groupby(classes).transform("mean")).to_numpy()
    else:
        results = _off_the_rate(table) if metric.takes == "sums" else _squared_errors(table)
        results = results - results.mean(axis=0)
    lengths = np.linalg.norm(results, axis=0)
    results = results / np.where(lengths > 0, lengths, 1)
    examples = metric.class_size(table)
    correlation = results.T @ results * examples / (examples + 2)
    np.fill_diagonal(correlation, 1.0)
    return correlation


class Inside:
    """Draws what lies inside the imaginary cell, whose prior mass is ``strength``.

    The kinds share it as a Dirichlet, and a predictor's two ends share each kind as a Beta. So for
    each predictor every imaginary row has the same mass, and the Beta laws of a metric still hold.
    """

    def __init__(
        self, table: Predictions, metric: Metric, strength: float, kinds: int, order: Any
    ) -> None:
        self._kinds, self._mass, self._order = kinds, strength / kinds / 2, order
        self.rows, self._root = 2 * kinds, None
        if metric.takes != "labels":  # labels that have always agreed may yet differ outright
            self._root = np.linalg.cholesky(likeness(table, metric)[np.ix_(order, order)])
            self._quantiles = special.betaincinv(self._mass, self._mass, special.ndtr(_NORMAL))

    def draw(self, rng: np.random.Generator, weight: Floats) -> Iterator[tuple[int, Floats]]:
        """Each predictor's column and its weights, imaginary rows by draws, given the cell's."""
        shape = (self._kinds, len(weight))
        each = weight * rng.dirichlet(np.full(self._kinds, 2 * self._mass), len(weight)).T
        if self._root is None:
            shares = (rng.beta(self._mass, self._mass, shape) for _ in self._order)
        else:
            normal = np.tensordot(self._root, rng.standard_normal((len(self._order), *shape)), 1)
            shares = (np.interp(own, _NORMAL, self._quantiles) for own in normal)
        for column, share in zip(self._order, shares, strict=True):
            yield column, np.vstack([each * (1 - share), each * share])


def prior_strength_of(table: Predictions, metric: Metric, stated: Any, model: str) -> float:
    """The number of imaginary examples, as the user stated it or by default."""
    if stated is not None:
        stated = arguments.number("prior_strength", stated, at_least=0, at_most=1e9)
    if stated == 0 or (stated is None and model != "dirichlet"):
        return 0.0
    if model == "dirichlet" and _takes_imaginary_rows(table, metric):
        return stated or metric.prior_strength(table)
    if stated is None:
        return 0.0
    whose = f"The function {metric.name}" if model == "dirichlet" else "Efron's bootstrap"
    raise InputError(f"{whose} takes no imaginary examples. Leave {option('prior_strength')} out.")


def _takes_imaginary_rows(table: Predictions, metric: Metric) -> bool:
    """Whether the metric is known, or is a function of the weighted examples and of nothing else.

    A user's function may hold something of its own for each row. It then fails, or gives another
    value, when the rows are shuffled and some of no weight are added.
    """
    if metric.kind != "function":
        return True
    if metric.takes is None:
        return False
    rng = np.random.default_rng(0)
    weights, order = rng.exponential(size=len(table.truth)), rng.permutation(len(table.truth))
    longer = with_imaginary_rows(table, order, metric)
    padded = np.append(weights[order], np.zeros(len(longer.truth) - len(order)))
    try:
        moved, _ = metric.scorer(longer)(np.array([padded, padded + 1]))
    except Exception:  # whatever the function raises, it has no use for those rows
        return False
    return np.allclose(moved, metric.scorer(table)(weights[None])[0], rtol=1e-6, atol=0)
