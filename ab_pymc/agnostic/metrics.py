"""Metrics that are no mean of losses, by name or as the user's function, and their warnings.

Each built-in metric is a few weighted sums, so one sparse product takes a whole block of weights,
examples by draws, to a value for each draw. A ratio with nothing to divide by is 0, as in
scikit-learn.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import ask, is_refusing, option, warn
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
    "macro-auc": ("scores", True),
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
    **dict.fromkeys(["auc-macro", "macro-roc-auc", "roc-auc-ovr"], "macro-auc"),
    **dict.fromkeys(["r²", "r-squared"], "r2"),
    "ap": "average-precision",
    "word-error-rate": "wer",
}

type OfWeights = Callable[[Floats], Floats]

_MANY_STRAYS = 0.1  # of a predictor's labels. Fewer may be honest mistakes or abstentions
# Chosen by simulation, with the discount, for intervals that hold and the most power.
_PRIOR_STRENGTHS = {"labels": 2.0, "scores": 0.5, "numbers": 1.0, "sums": 1.0}
_WITHIN_A_CLASS = ("precision", "recall", "balanced-accuracy")
_NO_DISCOUNT = 0.88  # beyond this it changes little, and whole counts suit ArviZ
_FEW = 30  # examples in a class
_BIASED = ("macro-f1", "weighted-f1", "macro-precision", "weighted-precision")


class Asked(NamedTuple):
    """The user's own arguments, from which the check starts again."""

    metric: Any
    positive: Any
    higher_is_better: bool | None


@dataclass(frozen=True, eq=False)
class Metric:
    """``positive`` is a place among the classes. A function is not stored with a result, which then
    has only its ``stored_values`` on the whole table.

    ``function_takes`` is what a function's predictions are, if the figures show it.
    """

    name: str
    kind: str
    positive: int | None = None
    function: Callable[..., Any] | None = None
    stored_values: Floats | None = None
    stray_labels: str | None = None
    function_takes: str | None = None
    asked: Asked | None = None

    @classmethod
    def of(cls, metric: Any) -> Self:
        if callable(metric):
            inner = getattr(metric, "func", metric)
            return cls(getattr(inner, "__name__", "metric").strip("<>"), "function", None, metric)
        if (name := usual_name(metric)) not in METRICS:
            raise InputError(
                f"There is no metric {metric!r}. Choose from {quoted(METRICS, 30)}, or give a "
                "function f(truth, prediction, sample_weight=)."
            )
        return cls(name, METRICS[name][0])

    def reading(self, table: Predictions, positive: Any, stray_labels: str | None) -> Self:
        """The metric as it applies to this table. It asks whatever that leaves open."""
        metric = replace(self, positive=positive_among(table, self, positive))
        if self.kind == "function":
            metric = replace(metric, function_takes=_taken_by_function(table))
        if self.input == "scores" and positive is None:
            _ask_if_reversed(table, metric)
        return replace(metric, stray_labels=_stray_labels(table, self, stray_labels))

    @property
    def input(self) -> str:
        """How the predictions are to be read."""
        return "class scores" if self.name == "macro-auc" and self.kind == "scores" else self.kind

    @property
    def takes(self) -> str | None:
        """What the predictions are: labels, scores, numbers or sums."""
        return self.function_takes if self.kind == "function" else self.kind

    def prior_strength(self, table: Predictions) -> float:
        """The default number of imaginary examples. A share within one of two classes sees only
        half of them, and gets twice as many. So does a function, which may be such a share."""
        of_two = self.positive is not None or len(np.unique(table.truth)) == 2
        is_within = self.kind == "function" or self.name.removeprefix("macro-") in _WITHIN_A_CLASS
        if self.takes == "labels" and of_two and is_within:
            return 2 * _PRIOR_STRENGTHS["labels"]
        return _PRIOR_STRENGTHS.get(self.takes or "", 0.0)

    @property
    def averages_classes(self) -> bool:
        """Whether a small class counts for as much as a large one."""
        return self.name.startswith(("macro", "balanced"))

    def class_size(self, table: Predictions) -> float:
        """The harmonic mean of the classes' sizes, which sets the noise. Numbers are one class."""
        if self.takes not in ("labels", "scores"):
            return len(table.truth)
        classes = table.truth if self.positive is None else table.truth == self.positive
        return float(1 / np.mean(1 / np.unique(classes, return_counts=True)[1]))

    def discount(self, table: Predictions, rows_an_example: float = 1.0) -> float:
        """What each example counts for. Counts in a two-by-two table need only their prior."""
        of_many = self.averages_classes or self.kind == "function"
        if self.takes == "labels" and not (of_many and len(np.unique(table.truth)) > 2):
            return 1.0
        size = max(self.class_size(table) / rows_an_example, 1)
        lost = 4 if self.takes else 10  # a function of numbers has no imaginary examples to help
        return 1.0 if (ratio := size / (size + lost)) > _NO_DISCOUNT else ratio

    @property
    def needs_positive(self) -> bool:
        return self.input == "scores" or (self.kind == "labels" and self.name in _BINARY)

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

    def scorers(self, table: Predictions) -> list[OfWeights]:
        """For each predictor, a function from weights, rows by draws, to a value for each draw."""
        if self.kind == "function":
            return self._calls(table)
        return [_SCORERS[self.kind](self, table.truth, column) for column in table.columns]

    def scorer(self, table: Predictions) -> Callable[[Floats], Floats]:
        """From weights, draws by rows, to values, draws by predictors."""
        scorers = self.scorers(table)
        return lambda weights: np.column_stack([score(weights.T) for score in scorers])

    def observed(self, table: Predictions, weights: Floats) -> Floats:
        if self.function is None and self.stored_values is not None:
            return self.stored_values
        return self.scorer(table)(weights[None])[0]

    def row_gaps(self, table: Predictions, first: int, second: int) -> Floats:
        """Roughly what each row adds to the difference between two predictors."""
        pair, truth = table.values[:, [first, second]], table.truth[:, None]
        if table.predicts_labels:
            pair = 1.0 * (pair != truth)
        elif table.vectors is not None:
            pair = pd.DataFrame(pair).rank(pct=True).to_numpy() if self.takes else pair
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
        if (self.kind == "scores" or self.name in ("mcc", "kappa", "r2")) and not np.ptp(truth):
            raise InputError(f"Every example has the same truth, so {self.name} has no value.")
        if self.kind == "function":
            weights = np.random.default_rng(0).gamma(0.5, size=(4, len(truth)))
            if not np.ptp(self.scorer(table)(weights), axis=0).any():
                raise InputError(
                    f"{self.name} gave the same values under different weights, so it seems to "
                    "ignore sample_weight, and every difference would look certain. Make it count "
                    "each example by its weight."
                )

    def own_function(self) -> Callable[..., Any]:
        """The user's function, which a stored result no longer has."""
        if self.function is None:
            raise InputError(
                f"The function {self.name} was not stored with this result, so nothing new can "
                "be drawn from it. Give it to compare_metric again, or leave out the check "
                f"with {option('check', False)}."
            )
        return self.function

    def _calls(self, table: Predictions) -> list[OfWeights]:
        function, (truth, columns) = self.own_function(), table.as_given()
        for array in (truth, *columns):
            array.flags.writeable = False

        def call(name: str, column: Any, weights: Floats) -> float:
            try:
                value = function(truth, column, sample_weight=weights * len(truth) / weights.sum())
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"{self.name}(truth, prediction, sample_weight=) failed for {name!r}: {error}. "
                    f"It takes {_signature(function)}; set other arguments by functools.partial."
                ) from error
            return arguments.number(f"The {self.name} of {name!r}", value)

        def scorer(name: str, column: Any) -> OfWeights:
            return lambda weights: np.array([call(name, column, each) for each in weights.T])

        return list(map(scorer, table.names, columns))


def usual_name(metric: Any) -> str:
    """A metric's name as ``METRICS`` would spell it."""
    name = str(metric).strip().lower().replace("_", "-").replace(" ", "-")
    return _SPELLINGS.get(name, name)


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


def _taken_by_function(table: Predictions) -> str | None:
    """Whole numbers are labels if they often equal the truth. Of other numbers nothing is known."""
    if table.vectors is not None:
        return None
    if table.predicts_labels or not (table.classes or (table.values % 1).any()):
        is_text = any(isinstance(label, str) for label in table.classes)
        if is_text or (table.truth == table.values.T).mean(axis=1).max() >= 1 / 3:
            return "labels"
    return "scores" if len(np.unique(table.truth)) == 2 else None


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


def of_labels(metric: Metric, truth: Floats, predicted: Floats) -> OfWeights:
    """From the weight of each class: that was true, that was predicted, and that was both."""
    from scipy import sparse

    classes, codes = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    averaged = np.isin(classes, truth) | ((metric.stray_labels == "classes") & (classes >= 0))
    if metric.positive is not None:  # the positive class first, and the others as one
        classes, codes = np.arange(2), classes[codes] != metric.positive
    actual, said = codes.reshape(2, -1)
    parts = (actual, True), (said, True), (said, said == actual)
    matrix = sparse.vstack([_sums_by(each, len(classes), where) for each, where in parts], "csr")
    average, _, base = (name := metric.name).rpartition("-")

    def score(weights: Floats) -> Floats:
        true, called, right = (matrix @ weights).reshape(3, len(classes), -1)
        total, agreed = called.sum(axis=0), right.sum(axis=0)
        if name == "accuracy" or average == "micro":
            return agreed / total
        if name == "balanced-accuracy":
            return _over(right, true).sum(axis=0) / (true > 0).sum(axis=0)
        if name in ("kappa", "mcc"):
            chance = (true * called).sum(axis=0)
            spreads = [(each * (each.sum(axis=0) - each)).sum(axis=0) for each in (true, called)]
            scale = total**2 - chance if name == "kappa" else np.sqrt(np.prod(spreads, axis=0))
            # Summed by class, so that it is exactly 0 for a predictor that always says one label.
            return _over((right * total - true * called).sum(axis=0), scale)
        each = _over(right, {"precision": called, "recall": true, "f1": (true + called) / 2}[base])
        if average == "weighted":
            return (each * true).sum(axis=0) / total
        return each[averaged].mean(axis=0) if average else each[0]

    return score


def of_scores(metric: Metric, truth: Floats, scores: Floats) -> OfWeights:
    """Going down the positives' scores, the weight of the negatives that are at least as high."""
    if scores.ndim > 1:  # the mean over the classes, each against the rest
        classes = np.unique(truth).astype(int)
        each = [of_scores(Metric("auc", "scores", c), truth, scores[:, c]) for c in classes]
        return lambda weights: np.mean([score(weights) for score in each], axis=0)
    is_positive = truth == metric.positive
    levels = np.unique(-scores[is_positive])
    count, place = len(levels), np.searchsorted(levels, -scores)
    is_tied = ~is_positive & (np.append(levels, np.inf)[place] == -scores)
    positives, negatives = (_sums_by(place, count + 1, x) for x in (is_positive, ~is_positive))
    tied = _sums_by(place, count + 1, is_tied)

    def score(weights: Floats) -> Floats:
        found, false = positives @ weights, np.cumsum(negatives @ weights, axis=0)
        total = found.sum(axis=0)
        if metric.name == "auc":
            ahead = false - tied @ weights / 2 if tied.nnz else false
            return 1 - _over(np.einsum("ld,ld->d", found, ahead), total * false[-1])
        true = np.cumsum(found, axis=0)
        return _over(np.einsum("ld,ld->d", found, _over(true, true + false)), total)

    return score


def of_numbers(metric: Metric, truth: Floats, predicted: Floats) -> OfWeights:
    """From the weighted sums of the squared errors, and of the truth and its square."""
    centred = truth - truth.mean()
    matrix = np.array([(predicted - truth) ** 2, centred, centred**2, np.ones(len(truth))])

    def score(weights: Floats) -> Floats:
        errors, first, second, total = matrix @ weights
        if metric.name == "rmse":
            return np.sqrt(errors / total)
        spread = second - first**2 / total
        return np.where(spread > 1e-14 * second, 1 - _over(errors, spread), errors == 0)

    return score


def of_sums(metric: Metric, totals: Floats, counts: Floats) -> OfWeights:
    return lambda weights: _over(counts @ weights, totals @ weights)


_SCORERS: dict[str, Callable[..., OfWeights]] = {
    "labels": of_labels,
    "scores": of_scores,
    "numbers": of_numbers,
    "sums": of_sums,
}


def _stray_labels(table: Predictions, metric: Metric, stated: str | None) -> str | None:
    """What labels that are never true count as; None if there are none, or it makes no difference.

    Many of them suggest another coding of the classes. And in a macro average a single one, taken
    as a class, would cost its predictor a whole class.
    """
    if stated is not None:
        arguments.choice("stray_labels", stated, ("wrong", "classes"))
        if metric.kind != "labels":
            raise InputError(f"{option('stray_labels')} is for the built-in metrics of labels.")
    if metric.kind != "labels" or not (strays := ~np.isin(table.values, table.truth)).any():
        return None
    is_macro = metric.name.startswith("macro")
    strays &= strays.mean(axis=0) > (0 if is_macro else _MANY_STRAYS)
    if stated is None and strays.any():
        names = [name for name, own in zip(table.names, strays.T, strict=True) if own.any()]
        labels = [table.classes[int(code)] for code in np.unique(table.values[strays])]
        readings = {"wrong": "each is a wrong answer, and no more"}
        if is_macro:
            readings["classes"] = "each is also a whole class that scores 0, as in scikit-learn"
        ask(
            f"Some labels are never true ({quoted(labels)}), but are predicted by {quoted(names)}. "
            "Write them as the truth is written, or say what they count as.",
            *((meaning, {"stray_labels": way}) for way, meaning in readings.items()),
        )
    return stated


def _reversed(table: Predictions, metric: Metric) -> str:
    """Scores of the other class rank the positive examples lower, by far more than chance."""
    if table.vectors is not None:
        places = range(len(table.classes))
        own = (table._part(values=table.vectors[..., place]) for place in places)
        found = map(_reversed, own, (replace(metric, positive=place) for place in places))
        return next(filter(None, found), "")
    if not (is_positive := table.truth == metric.positive).any():
        return ""
    ranks = pd.DataFrame(table.values).rank(pct=True).to_numpy()
    error = np.sqrt((~is_positive).mean() / (12 * is_positive.sum()))
    lows = (ranks.mean(axis=0) - ranks[is_positive].mean(axis=0)) > 3 * error + 1e-12
    names = [name for name, is_low in zip(table.names, lows, strict=True) if is_low]
    label = table.classes[metric.positive or 0]
    return f"The scores of {quoted(names)} are lower for the class {label!r} than for the rest." * (
        bool(names)
    )


def _ask_if_reversed(table: Predictions, metric: Metric) -> None:
    if is_refusing() or not (finding := _reversed(table, metric)):
        return
    readings = []
    for place, label in enumerate(table.classes):
        observed = replace(metric, positive=place).observed(table, np.ones(len(table.truth)))
        meaning = f"{table.names[observed.argmax()]!r} leads with {observed.max():.3g}"
        readings.append((meaning, {"positive": label}))
    ask(f"{finding} Of which class are the scores? Negate any that are of the other.", *readings)


def warn_about_predictions(table: Predictions, metric: Metric, has_prior: bool) -> None:
    """Warn of the limits that the predictions themselves set."""
    # Letters that differ in case are commonly classes of their own, so one warning is enough.
    for text in spelled_alike(table.classes, "classes")[:1]:
        warn("spelled-alike", text)
    columns = dict(zip(table.names, table.values.T, strict=True))
    strays = [name for name, own in columns.items() if not np.isin(own, table.truth).any()]
    if strays and metric.kind == "function" and table.predicts_labels:
        warn("stray-labels", f"No label that {quoted(strays)} predicts is ever true.")
    if metric.kind == "scores":
        if finding := _reversed(table, metric):
            remedy = "If they are another class's, negate them."
            if table.vectors is not None:
                remedy = f"A matrix's columns must be in the order {quoted(table.classes)}."
            warn("reversed-scores", f"{finding} {remedy}")
        hard = [name for name, own in columns.items() if len(np.unique(own)) == 2]
        if hard and len(table.truth) > 10:
            warn(
                "hard-scores",
                f"{quoted(hard)} gives only two values, like labels. {metric.name} is for scores "
                "or probabilities, and understates a classifier that is given by its labels.",
            )
    if limit := _too_few(table, metric, has_prior):
        warn("rare-class", limit)


def _too_few(table: Predictions, metric: Metric, has_prior: bool) -> str | None:
    """Where the intervals are known to miss: with no prior, or over many small classes."""
    if metric.takes not in ("labels", "scores"):
        return None
    codes, sizes = np.unique(table.truth, return_counts=True)
    # Each class's F1 has a bias of order 1 / size, and unlike its noise that does not average out.
    is_curved = metric.kind == "function" or metric.name in _BIASED
    if is_curved and len(sizes) > max(1.5 * (size := metric.class_size(table)), 5):
        return (
            f"There are {len(sizes):,} classes, of about {counted(round(size), 'example')} each. "
            "An average over so many small classes is biased, so each predictor's own interval of "
            f"{metric.name} may miss. The differences between them are less affected."
        )
    if has_prior or metric.name.startswith(("accuracy", "micro", "weighted")):
        return None
    if metric.positive is not None:
        sizes = np.where(codes == metric.positive, sizes, _FEW)
    if sizes.min() >= _FEW:
        return None
    rarest = codes[sizes.argmin()]
    label = repr(table.classes[int(rarest)]) if table.classes else f"{rarest:g}"
    return (
        f"The class {label} is rare, with only {counted(int(sizes.min()), 'example')}. No prior "
        f"allows for mistakes that have not been seen, so the intervals of {metric.name} may be "
        "too narrow."
    )
