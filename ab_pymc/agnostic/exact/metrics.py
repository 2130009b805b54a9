"""The exact side for a metric: Beta laws where they exist, and draws made the plain way.

All starts again from the table's raw rows and from the user's own arguments. The weights go
straight on the rows, and each metric and its imaginary examples are written out again.
"""

from dataclasses import dataclass, replace
from functools import cached_property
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
        groups = problem.table.groups
        self._size = 1 if groups is None else problem.prior_size or len(rows) / len(set(groups))

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Draws by rows. Each sums to 1, less what the prior's imaginary examples take."""
        weights, problem = np.zeros((count, self.rows)), self._problem
        for share, rows, group in self._parts:
            examples, imaginary = group.max() + 1, np.zeros((count, 1))
            masses = np.full(examples, problem.ess_ratio)
            if problem.model == "bootstrap":
                picks = int(np.ceil(round(problem.ess_ratio * examples, 8)))
                drawn = rng.multinomial(picks, np.full(examples, 1 / examples), count).astype(float)
            elif problem.prior_strength:
                masses = np.append(masses, share * problem.prior_strength)
                drawn, imaginary = np.hsplit(gamma_weights(rng, masses, count), [examples])
            else:
                drawn = gamma_weights(rng, masses, count)
            drawn = drawn if examples == len(group) else drawn[:, group]
            drawn = drawn / (drawn.sum(axis=1, keepdims=True) + self._size * imaginary)
            if len(group) == self.rows:
                return drawn
            weights[:, rows] = share * drawn
        return weights


@dataclass(frozen=True)
class _Definition:
    """What the user asked to be measured. ``positive`` is that class's code in the table."""

    name: str
    kind: str
    takes: str | None
    positive: float | None
    with_strays: bool


class MetricReference(ClosedForm):
    has_pairs = False
    why_no_pairs = "A difference in a metric has no formula"
    why_no_moments = "A metric's moments have no formula."

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._problem, self._weights = problem, RawWeights(problem)
        table: Any = problem.table
        self._table: Any = table
        self._columns = table.values.T
        if table.vectors is not None:
            self._columns = [table.vectors[:, j] for j in range(len(table.names))]
        metric, asked = problem.metric, problem.metric.asked
        self.width, self.is_costly = 4 * self._weights.rows, metric.kind == "function"
        self._higher = asked.higher_is_better
        if self._higher is None:
            self._higher = not metric.name.endswith(("rmse", "wer", "_error", "_loss"))
        positive = None
        if metric.positive is not None:
            wanted = 1 if asked.positive is None else asked.positive
            positive = [_is_same(label, wanted) for label in table.classes].index(True)
        strays = metric.stray_labels == "classes"
        self._metric = _Definition(metric.name, metric.kind, metric.takes, positive, strays)

    def quantile(self, column: int, level: float) -> float | None:
        """Precision, recall and accuracy are Beta, and F1 is 2J / (1 + J) for a Beta J."""
        problem, table, name = self._problem, self._table, self._metric.name
        is_plain = problem.model == "dirichlet" and table.groups is None and table.strata is None
        if self._metric.kind != "labels" or not is_plain:
            return None
        predicted = table.values[:, column]
        true, said = (each == self._metric.positive for each in (table.truth, predicted))
        # The rows on each side, with their share of the prior.
        sides = {
            "precision": [(true & said, 1 / 4), (said & ~true, 1 / 4)],
            "recall": [(true & said, 1 / 4), (true & ~said, 1 / 4)],
            "f1": [(true & said, 1 / 4), (true != said, 1 / 2)],
            "accuracy": [(table.truth == predicted, 1 / 2), (table.truth != predicted, 1 / 2)],
        }.get("accuracy" if name.startswith("micro") else name)
        if sides is None or (name == "precision" and not said.any()):
            return None
        a, b = (problem.ess_ratio * x.sum() + share * problem.prior_strength for x, share in sides)
        value = float(special.betaincinv(a, b, level))
        if not 1e-9 < value < 1 - 1e-9:  # there is no law, or the draws round to the end
            return None
        return 2 * value / (1 + value) if name == "f1" else value

    def observed(self) -> Floats:
        """Each predictor's metric on the table as it is."""
        table, weights = self._table, np.zeros((1, len(self._table.truth)))
        numbered = table._part(ids=np.arange(len(table.truth)))
        for share, part in strata_of(numbered, self._problem.strata_weights):
            weights[0, part.ids] = share / len(part.values)
        return np.concatenate([self._values(table.truth, x, weights) for x in self._columns])

    def fresh_draws(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        weights, table = self._weights.draw(rng, count), self._table
        if self._problem.prior_strength:
            columns = list(self._with_prior(rng, weights))
        else:
            columns = [self._values(table.truth, each, weights) for each in self._columns]
        values = np.column_stack(columns)
        best = values.max(axis=1) if self._higher else values.min(axis=1)
        regret = np.abs(values - best[:, None])
        return values, np.where(regret <= 1e-12 * np.abs(best[:, None]), 0.0, regret)

    @cached_property
    def _imagined(self) -> list[tuple[Any, Any]]:
        truth, columns = self._table.truth, self._columns
        return [_imagined(self._metric, truth, each, columns) for each in columns]

    def _with_prior(self, rng: np.random.Generator, weights: Floats) -> Any:
        """Each predictor's values, once the imaginary examples have the rest of the weight."""
        metric, truth, columns = self._metric, self._table.truth, self._table.values.T
        if self.is_costly:
            self._problem.metric.own_function()  # which refuses if it was not stored
        imagined = self._imagined
        count, kinds = len(weights), len(imagined[0][0]) // 2
        mass = self._problem.prior_strength / kinds
        shares = gamma_weights(rng, np.full(kinds, mass), count)
        shares *= (1 - weights.sum(axis=1, keepdims=True)).clip(0) / shares.sum(1, keepdims=True)
        if metric.takes != "labels":
            related = _correlation(metric, truth, columns)
            normal = rng.multivariate_normal(np.zeros(len(columns)), related, (count, kinds))
        for j, (more_truth, more) in enumerate(imagined):
            if metric.takes == "labels":
                second = rng.beta(mass / 2, mass / 2, (count, kinds))
            else:
                second = special.betaincinv(mass / 2, mass / 2, special.ndtr(normal[..., j]))
            own = np.hstack([weights, shares * (1 - second), shares * second])
            predicted = np.concatenate([self._columns[j], more])
            yield self._values(np.append(truth, more_truth), predicted, own)

    def _values(self, truth: Floats, predicted: Floats, weights: Floats) -> Floats:
        if self._metric.kind == "function":
            return self._called(truth, predicted, weights)
        by_definition = {"labels": _of_labels, "scores": _of_scores}.get(
            self._metric.kind, _of_values
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            values = by_definition(self._metric, truth, predicted, weights)
        return np.nan_to_num(values, posinf=0, neginf=0)

    def _called(self, truth: Floats, predicted: Floats, weights: Floats) -> Floats:
        """The user's function, given the labels themselves and weights that average 1."""
        self._problem.metric.own_function()  # which refuses if it was not stored
        table, function = self._table, self._problem.metric.asked.metric
        labels = pd.Series(dict(enumerate(table.classes)))
        truth = labels[truth].to_numpy() if table.classes else truth
        predicted = labels[predicted].to_numpy() if table.predicts_labels else predicted
        return np.array([function(truth, predicted, sample_weight=w / w.mean()) for w in weights])


def _is_same(label: Any, wanted: Any) -> bool:
    """A command gives every label as text."""
    if isinstance(label, str) or not isinstance(wanted, str):
        return bool(label == wanted)
    return wanted == str(label) or pd.to_numeric(wanted, errors="coerce") == label


def _imagined(metric: _Definition, truth: Floats, own: Floats, everyone: Floats) -> tuple[Any, Any]:
    """The truth of the imaginary rows, and one predictor's predictions on them."""
    classes = sorted(set(truth)) if metric.positive is None else [metric.positive, -1]
    if own.ndim > 1:
        ends, places = np.sort(own, axis=0)[[0, -1]], np.arange(own.shape[1])
        wrong = [ends[1 * (places != label), places] for label in classes]
        return classes * 2, wrong + [ends[1 * (places == label), places] for label in classes]
    if metric.takes == "scores":
        return classes * 2, np.repeat([min(own), max(own)], len(classes))
    if metric.takes == "labels":
        is_alone = len(classes) == 1 and metric.kind != "function"
        said = classes + ([-1] if is_alone else [classes[k - 1] for k in range(len(classes))])
        if metric.kind != "function" and metric.name == "precision":
            said = said if metric.positive in own else [-1] * 4
        elif len(classes) > 2 if metric.kind == "function" else "precision" in metric.name:
            labels, times = np.unique(own, return_counts=True)
            said = [label if label in labels else labels[times.argmax()] for label in said]
        return classes * 2, said
    if metric.takes == "numbers":
        values = np.array([truth.mean(), truth.mean() + 4 * truth.std()])
        error = 4 * np.linalg.norm(own - truth) / np.sqrt(len(own))
        return [*values, *values], [*values, *(values + error)]
    mine, *spreads = (np.std(x - truth * x.sum() / truth.sum()) for x in (own, *everyone))
    reach = min(4 * max(spreads), 8 * mine)
    reach = max(reach, 1) if np.array_equal(everyone, everyone.round()) else reach
    low, high = own.mean() - reach, own.mean() + reach
    low = max(low, 0) if (everyone >= 0).all() else low
    high = min(high, truth.mean()) if metric.name == "share" and (everyone <= truth).all() else high
    return [truth.mean()] * 2, [low, high]


def _correlation(metric: _Definition, truth: Floats, columns: Floats) -> Floats:
    """Between the predictors, as if two of the examples had shown none."""
    examples = float(len(truth))
    if metric.takes == "scores":
        results = pd.DataFrame(columns.T).rank().to_numpy(copy=True)
        classes = truth if metric.positive is None else truth == metric.positive
        members = [classes == each for each in np.unique(classes)]
        for rows in members:
            results[rows] -= results[rows].mean(axis=0)
        examples = len(members) / sum(1 / rows.sum() for rows in members)
    elif metric.takes == "sums":
        results = np.array([own - truth * own.sum() / truth.sum() for own in columns]).T
    else:
        results = np.array([(own - truth) ** 2 for own in columns]).T
    found = pd.DataFrame(results).corr().fillna(0).to_numpy() * examples / (examples + 2)
    return found + np.diag(1 - np.diag(found))


def _of_labels(metric: _Definition, truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    pairs, which = np.unique(np.column_stack([truth, predicted]), axis=0, return_inverse=True)
    order = np.argsort(which, kind="stable")
    confusion = np.add.reduceat(
        weights[:, order], np.searchsorted(which[order], range(len(pairs))), 1
    )
    classes = np.unique(pairs) if metric.positive is None else np.array([metric.positive])
    true, said = (pairs[:, [side]] == classes for side in (0, 1))
    hits, misses, alarms = (confusion @ x for x in (true & said, true & ~said, said & ~true))
    support, called, accuracy = hits + misses, hits + alarms, hits.sum(axis=1)
    chance = (support * called).sum(axis=1)
    average, _, base = metric.name.rpartition("-")
    if base in ("kappa", "mcc"):
        # Class by class, in a form that is exactly 0 for a predictor that always says one label.
        covariance = (hits * (confusion @ (~true & ~said)) - misses * alarms).sum(axis=1)
        spreads = [(x * (confusion @ ~y)).sum(axis=1) for x, y in ((support, true), (called, said))]
        return covariance / (1 - chance if base == "kappa" else np.sqrt(np.prod(spreads, axis=0)))
    if average == "balanced":
        return np.nanmean(hits / support, axis=1)
    if base == "accuracy" or average == "micro":
        return accuracy
    wrong = {"precision": alarms, "recall": misses, "f1": (alarms + misses) / 2}[base]
    each = np.nan_to_num(hits / (hits + wrong))
    if average == "weighted":
        return (each * support).sum(axis=1)
    counts = true.any(axis=0) | (metric.with_strays & (classes != -1)) | (not average)
    return each[:, counts].mean(axis=1)


def _of_scores(metric: _Definition, truth: Floats, scores: Floats, weights: Floats) -> Floats:
    """The points of the curve, one for each distinct score from the highest down."""
    if scores.ndim > 1:
        each = [(replace(metric, positive=c), truth, scores[:, int(c)]) for c in np.unique(truth)]
        return np.average([_of_scores(*one, weights) for one in each], axis=0)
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


def _of_values(metric: _Definition, truth: Floats, predicted: Floats, weights: Floats) -> Floats:
    if metric.kind == "sums":
        return weights @ predicted / (weights @ truth)
    error = weights @ (truth - predicted) ** 2
    if metric.name == "rmse":
        return np.sqrt(error)
    return 1 - error / (weights * (truth - (weights @ truth)[:, None]) ** 2).sum(axis=1)
