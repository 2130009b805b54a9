"""The exact side for a metric: Beta laws where they exist, and draws made the plain way.

The weights go straight on the raw rows, and each metric is written out again from its definition.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ab_pymc.agnostic.exact.closed_forms import ClosedForm, gamma_weights, strata_of
from ab_pymc.agnostic.problem import Problem
from ab_pymc.arguments import Floats


class RawWeights:
    """Dirichlet or resampled weights on a table's rows, with its groups and strata."""

    def __init__(self, problem: Problem) -> None:
        rows = np.arange(len(problem.table.values))
        numbered = problem.table._part(ids=rows)
        self._parts = [
            (share, part.ids, pd.factorize(part.ids if part.groups is None else part.groups)[0])
            for share, part in strata_of(numbered, problem.strata_weights)
        ]
        self._problem, self.rows = problem, len(rows)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Draws by rows, each summing to 1."""
        weights, ratio = np.zeros((count, self.rows)), self._problem.ess_ratio
        for share, rows, group in self._parts:
            examples = group.max() + 1
            if self._problem.model == "bootstrap":
                picks = int(np.ceil(round(ratio * examples, 8)))
                drawn = rng.multinomial(picks, np.full(examples, 1 / examples), count).astype(float)
            else:
                drawn = gamma_weights(rng, np.full(examples, ratio), count)
            drawn = drawn if examples == len(group) else drawn[:, group]
            if len(group) == self.rows:
                return drawn / drawn.sum(axis=1, keepdims=True)
            weights[:, rows] = share * drawn / drawn.sum(axis=1, keepdims=True)
        return weights


class MetricReference(ClosedForm):
    has_pairs = False
    why_no_pairs = "A difference in a metric has no formula"
    why_no_moments = "A metric's moments have no formula."

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._problem, self._weights = problem, RawWeights(problem)
        self._table: Any = problem.table
        self.width, self.is_costly = 4 * self._weights.rows, problem.metric.kind == "function"

    def quantile(self, column: int, level: float) -> float | None:
        """Precision, recall and accuracy are Beta, and F1 is 2J / (1 + J) for a Beta J."""
        problem, table, name = self._problem, self._table, self._problem.metric.name
        is_plain = problem.model == "dirichlet" and table.groups is None and table.strata is None
        if problem.metric.kind != "labels" or not is_plain:
            return None
        predicted = table.values[:, column]
        true, said = (each == problem.metric.positive for each in (table.truth, predicted))
        counts = {
            "precision": (true & said, said & ~true),
            "recall": (true & said, true & ~said),
            "f1": (true & said, true != said),
            "accuracy": (table.truth == predicted, table.truth != predicted),
        }.get("accuracy" if name.startswith("micro") else name)
        if counts is None or not all(each.any() for each in counts):
            return None
        a, b = (problem.ess_ratio * each.sum() for each in counts)
        value = float(special.betaincinv(a, b, level))
        return 2 * value / (1 + value) if name == "f1" else value

    def fresh_draws(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        weights, metric = self._weights.draw(rng, count), self._problem.metric
        if metric.kind == "function":
            values = metric.scorer(self._table)(weights)
        else:
            by_definition = {"labels": _of_labels, "scores": _of_scores}.get(
                metric.kind, _of_values
            )
            with np.errstate(divide="ignore", invalid="ignore"):
                columns = [
                    by_definition(metric, self._table.truth, each, weights)
                    for each in self._table.values.T
                ]
            values = np.nan_to_num(np.column_stack(columns), posinf=0, neginf=0)
        best = values.max(axis=1) if self._higher else values.min(axis=1)
        regret = np.abs(values - best[:, None])
        return values, np.where(regret <= 1e-12 * np.abs(best[:, None]), 0.0, regret)


def _of_labels(metric: Any, truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    pairs, which = np.unique(np.column_stack([truth, predicted]), axis=0, return_inverse=True)
    order = np.argsort(which, kind="stable")
    confusion = np.add.reduceat(
        weights[:, order], np.searchsorted(which[order], range(len(pairs))), 1
    )
    classes = np.unique(pairs) if metric.positive is None else [metric.positive]
    true, said = (pairs[:, [side]] == classes for side in (0, 1))
    hits, misses, alarms = (confusion @ x for x in (true & said, true & ~said, said & ~true))
    support, called, accuracy = hits + misses, hits + alarms, hits.sum(axis=1)
    chance = (support * called).sum(axis=1)
    average, _, base = metric.name.rpartition("-")
    if base == "kappa":
        return 1 - (1 - accuracy) / (1 - chance)
    if base == "mcc":
        spreads = [1 - (each**2).sum(axis=1) for each in (support, called)]
        return np.where(
            np.min(spreads, 0) > 1e-14, (accuracy - chance) / np.sqrt(np.prod(spreads, 0)), 0
        )
    if average == "balanced":
        return np.nanmean(hits / support, axis=1)
    if base == "accuracy" or average == "micro":
        return accuracy
    wrong = {"precision": alarms, "recall": misses, "f1": (alarms + misses) / 2}[base]
    each = np.nan_to_num(hits / (hits + wrong))
    return (each * support).sum(axis=1) if average == "weighted" else each.mean(axis=1)


def _of_scores(metric: Any, truth: Floats, scores: Floats, weights: Floats) -> Floats:
    """The points of the curve, one for each distinct score from the highest down."""
    order = np.argsort(-scores)
    last = np.append(np.diff(scores[order]) != 0, True)
    ordered = weights[:, order]
    called = np.cumsum(ordered, axis=1)[:, last]
    found = np.cumsum(ordered * (truth[order] == metric.positive), axis=1)[:, last]
    gained = np.diff(found, prepend=0) / found[:, -1:]
    if metric.name == "average-precision":
        return np.nansum(gained * found / called, axis=1)
    false = called - found
    middle = (false - np.diff(false, prepend=0) / 2) / false[:, -1:]
    return 1 - np.where(false[:, -1] > 1e-14, np.nansum(gained * middle, axis=1), 0)


def _of_values(metric: Any, truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    if metric.kind == "sums":
        return weights @ predicted / (weights @ truth)
    error = weights @ (truth - predicted) ** 2
    if metric.name == "rmse":
        return np.sqrt(error)
    return 1 - error / (weights * (truth - (weights @ truth)[:, None]) ** 2).sum(axis=1)
