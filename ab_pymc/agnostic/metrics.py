"""Metrics that are no mean of losses, by name or as the user's function, and their warnings.

Each built-in metric is a few weighted sums, so one sparse product takes a whole block of weights,
examples by draws, to a value for each draw. A ratio with nothing to divide by is 0, as in
scikit-learn.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import ask, option, warn
from ab_pymc.tables.choices import spelled_alike
from ab_pymc.tables.direction import ask_direction
from ab_pymc.tables.predictions import Predictions, place_of
from ab_pymc.wording import counted, quoted

_BINARY = ("precision", "recall", "f1")
_AVERAGED = [f"{how}-{base}" for base in _BINARY for how in ("macro", "micro", "weighted")]
# By name: what the predictions are, and whether higher is better.
METRICS: dict[str, tuple[str, bool | None]] = {
    **dict.fromkeys(
        [*_BINARY, *_AVERAGED, "accuracy", "balanced-accuracy", "mcc", "kappa"], ("labels", True)
    ),
    "auc": ("scores", True),
    "average-precision": ("scores", True),
    "rmse": ("numbers", False),
    "r2": ("numbers", True),
    "ratio": ("sums", None),
    "wer": ("sums", False),
    "share": ("sums", True),
}
_SPELLINGS = {
    **{"-".join(name.split("-")[::-1]): name for name in _AVERAGED},
    **{f"binary-{name}": name for name in _BINARY},
    **dict.fromkeys(["matthews", "matthews-corrcoef", "matthews-correlation"], "mcc"),
    **dict.fromkeys(["cohen-kappa", "cohens-kappa"], "kappa"),
    **dict.fromkeys(["roc-auc", "auroc"], "auc"),
    **dict.fromkeys(["r²", "r-squared"], "r2"),
    "ap": "average-precision",
    "word-error-rate": "wer",
}

type OfWeights = Callable[[Floats], Floats]

_MANY_STRAYS = 0.1  # of a predictor's labels. Fewer may be honest mistakes or abstentions
RARE = 30  # examples of a class. With fewer, 95% intervals can hold the truth under 90% of the time


@dataclass(frozen=True, eq=False)
class Metric:
    """``positive`` is a place among the classes. A function is not stored with a result, which then
    has only its ``stored_values`` on the whole table."""

    name: str
    kind: str
    positive: int | None = None
    function: Callable[..., Any] | None = None
    stored_values: Floats | None = None

    @classmethod
    def of(cls, metric: Any) -> Self:
        if callable(metric):
            inner = getattr(metric, "func", metric)
            return cls(getattr(inner, "__name__", "metric").strip("<>"), "function", None, metric)
        name = str(metric).strip().lower().replace("_", "-").replace(" ", "-")
        if (name := _SPELLINGS.get(name, name)) not in METRICS:
            raise InputError(
                f"There is no metric {metric!r}. Choose from {quoted(METRICS, 30)}, or give a "
                "function f(truth, prediction, sample_weight=)."
            )
        return cls(name, METRICS[name][0])

    @property
    def needs_positive(self) -> bool:
        return self.kind == "scores" or (self.kind == "labels" and self.name in _BINARY)

    @property
    def like_loss(self) -> str:
        """A loss that takes the same kind of predictions, which tells a reader what to expect."""
        return "zero-one" if self.kind == "labels" else "squared"

    @property
    def is_share(self) -> bool:
        """Whether a difference is commonly given in points, of which it has a hundred."""
        return self.kind in ("labels", "scores", "sums")

    def direction(self, higher_is_better: bool | None, table: Predictions) -> bool:
        """A built-in metric's own, or that of a function of scikit-learn's. Others state theirs."""
        own = None if self.kind == "function" else METRICS[self.name][1]
        inner = getattr(self.function, "func", self.function)
        if str(getattr(inner, "__module__", "")).startswith("sklearn.metrics"):
            endings = {"_score": True, "_corrcoef": True, "_error": False, "_loss": False}
            own = next((x for ending, x in endings.items() if self.name.endswith(ending)), None)
        if higher_is_better is None and own is None:
            observed = self.observed(table, np.ones(len(table.truth)))
            ask_direction(f"Is a higher or a lower {self.name} better?", table.names, observed)
        if higher_is_better is None:
            return bool(own)
        stated = arguments.flag("higher_is_better", higher_is_better)
        if own is not None and own != stated:
            warn(
                "direction",
                f"The best is taken to have the {'highest' if stated else 'lowest'} {self.name}, "
                "as you asked, which is the reverse of its usual meaning.",
            )
        return stated

    def scorer(self, table: Predictions) -> Callable[[Floats], Floats]:
        """From weights, draws by rows, to values, draws by predictors."""
        if self.kind == "function":
            return self._calls(table)
        make = _SCORERS[self.kind]
        scorers = [make(self.name, table.truth, x, self.positive) for x in table.values.T]

        def score(weights: Floats) -> Floats:
            by_row = np.ascontiguousarray(weights.T)
            return np.column_stack([each(by_row) for each in scorers])

        return score

    def observed(self, table: Predictions, weights: Floats) -> Floats:
        if self.function is None and self.stored_values is not None:
            return self.stored_values
        return self.scorer(table)(weights[None])[0]

    def row_gaps(self, table: Predictions, first: int, second: int) -> Floats:
        """Roughly what each row adds to the difference between two predictors."""
        pair, truth = table.values[:, [first, second]], table.truth[:, None]
        if table.predicts_labels:
            pair = 1.0 * (pair != truth)
        elif self.kind == "scores":
            pair = np.abs(pd.DataFrame(pair).rank(pct=True).to_numpy() - (truth == self.positive))
        elif self.kind != "sums":
            pair = (pair - truth) ** 2
        return pair[:, 0] - pair[:, 1]

    def refuse_if_undefined(self, table: Predictions) -> None:
        """Refuse a table on which the metric cannot tell predictors apart."""
        truth = table.truth
        if self.kind == "sums" and (truth.min() < 0 or not truth.any()):
            raise InputError(
                f"For {self.name}, truth holds what each example's count is out of, such as its "
                "words. None may be negative, and not all may be 0."
            )
        if self.needs_positive and not (truth == self.positive).any():
            raise InputError(f"No example is of the positive class, so {self.name} has no value.")
        if self.name in ("auc", "average-precision", "mcc", "kappa", "r2") and not np.ptp(truth):
            raise InputError(f"Every example has the same truth, so {self.name} has no value.")
        if self.kind == "function":
            weights = np.random.default_rng(0).gamma(0.5, size=(4, len(truth)))
            if not np.ptp(self.scorer(table)(weights), axis=0).any():
                raise InputError(
                    f"{self.name} gave the same values under different weights, so it seems to "
                    "ignore sample_weight, and every difference would look certain. Make it count "
                    "each example by its weight."
                )

    def _calls(self, table: Predictions) -> Callable[[Floats], Floats]:
        truth, columns = table.as_given()
        for array in (truth, *columns):
            array.flags.writeable = False

        def call(name: str, column: Any, weights: Floats) -> float:
            if (function := self.function) is None:
                raise InputError(
                    f"The function {self.name} was not stored with this result, so nothing new can "
                    "be drawn from it. Give it to compare_metric again, or leave out the check "
                    f"with {option('check', False)}."
                )
            try:
                value = function(truth, column, sample_weight=weights * len(truth) / weights.sum())
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"{self.name}(truth, prediction, sample_weight=) failed for {name!r}: {error}. "
                    f"It takes {_signature(function)}; set other arguments by functools.partial."
                ) from error
            return arguments.number(f"The {self.name} of {name!r}", value)

        pairs = list(zip(table.names, columns, strict=True))
        return lambda weights: np.array([[call(*pair, each) for pair in pairs] for each in weights])


def positive_among(table: Predictions, metric: Metric, positive: Any) -> int | None:
    """The place of the positive class, for a metric that has one."""
    classes = list(table.classes)
    if not metric.needs_positive:
        if positive is not None:
            raise InputError(f"{metric.name} has no positive class. Leave positive out.")
        return None
    if positive is None:
        if not (set(classes) <= {0, 1} or set(classes) <= {-1, 1}):
            other = f" Or use 'macro-{metric.name}'." * (
                len(classes) > 2 and metric.kind == "labels"
            )
            ask(
                f"{metric.name} is about one class. Which?{other}",
                *((f"the class {label!r}", {"positive": label}) for label in classes[:8]),
            )
            return 0
        positive = 1
    return place_of(positive, classes)


def _signature(function: Any) -> str:
    try:
        return str(inspect.signature(function))
    except (TypeError, ValueError):
        return "unknown arguments"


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


_SCORERS: dict[str, Callable[..., OfWeights]] = {
    "labels": of_labels,
    "scores": of_scores,
    "numbers": of_numbers,
    "sums": of_sums,
}


def warn_about_predictions(table: Predictions, metric: Metric) -> None:
    """Warn if the predictions are not what the metric takes them for, or are too few for it."""
    # Letters that differ in case are commonly classes of their own, so one warning is enough.
    for text in spelled_alike(table.classes, "classes")[:1]:
        warn("spelled-alike", text)
    if metric.kind == "labels":
        _never_true(table, metric)
    if metric.kind == "scores":
        _reversed(table, metric)
        hard = [n for n, x in zip(table.names, table.values.T, strict=True) if len(set(x)) == 2]
        if hard and len(table.truth) > 10:
            warn(
                "hard-scores",
                f"{quoted(hard)} gives only two values, like labels. {metric.name} is for scores "
                "or probabilities, and understates a classifier that is given by its labels.",
            )
    if (
        not table.classes
        or metric.name == "accuracy"
        or metric.name.startswith(("micro", "weighted"))
    ):
        return
    truth = table.truth.astype(int)
    counts = np.bincount(truth, minlength=len(table.classes)).astype(float)
    if metric.positive is not None:
        others = len(truth) - counts[metric.positive] if metric.name == "auc" else np.inf
        counts = np.where(np.arange(len(counts)) == metric.positive, counts, others)
    rarest = int(np.where(counts > 0, counts, np.inf).argmin())
    if counts[rarest] < RARE:
        warn(
            "rare-class",
            f"The class {table.classes[rarest]!r} is rare, with only "
            f"{counted(int(counts[rarest]), 'example')}. Nothing allows for mistakes on it that "
            f"have not been seen, so the intervals of {metric.name} may be too narrow. Add "
            "examples of it.",
        )


def _never_true(table: Predictions, metric: Metric) -> None:
    """Another coding of the classes, or one slip, which takes a whole class off a macro average."""
    is_macro, strays = metric.name.startswith("macro"), ~np.isin(table.values, table.truth)
    strays &= strays.mean(axis=0) > (0 if is_macro else _MANY_STRAYS)
    if not strays.any():
        return
    names = [name for name, own in zip(table.names, strays.T, strict=True) if own.any()]
    labels = [table.classes[int(code)] for code in np.unique(table.values[strays])]
    cost = f" Each counts as a whole class that scores 0 in its {metric.name}, however seldom."
    warn(
        "stray-labels",
        f"Some labels are never true ({quoted(labels)}), but are predicted by {quoted(names)}."
        f"{cost * is_macro} Check that the classes are written as they are in the truth.",
    )


def _reversed(table: Predictions, metric: Metric) -> None:
    """Scores of the other class rank the positive examples lower, by far more than chance."""
    is_positive = table.truth == metric.positive
    ranks = pd.DataFrame(table.values).rank(pct=True).to_numpy()
    error = np.sqrt((~is_positive).mean() / (12 * max(is_positive.sum(), 1)))
    lows = (ranks.mean(axis=0) - ranks[is_positive].mean(axis=0)) > 3 * error + 1e-12
    if not lows.any():
        return
    names = [name for name, is_low in zip(table.names, lows, strict=True) if is_low]
    warn(
        "reversed-scores",
        f"The scores of {quoted(names)} are lower for the positive class than for the rest. If "
        "they are scores of another class, negate them, or name that class with "
        f"{option('positive')}.",
    )
