"""A metric by name or as the user's function, and the table of predictions that it scores."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ab_pymc import arguments
from ab_pymc.agnostic.metrics import matrices
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import ask, option, warn
from ab_pymc.tables.direction import ask_direction
from ab_pymc.tables.predictions import Predictions, place_of
from ab_pymc.wording import quoted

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
_SCORERS: dict[str, Callable[..., matrices.OfWeights]] = {
    "labels": matrices.of_labels,
    "scores": matrices.of_scores,
    "numbers": matrices.of_numbers,
    "sums": matrices.of_sums,
}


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
