"""Held-out predictions: splitting the rows, fitting the candidates, and their table of losses.

The fits run through joblib, and go on when a candidate fails.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed

from ab_pymc import arguments
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.run import Run, posterior_of
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.sampling import Sampling
from ab_pymc.messages import warn
from ab_pymc.parallel import results_of
from ab_pymc.progress import progress

type Split = tuple[NDArray[np.intp], NDArray[np.intp]]
type Predict = Callable[[Any, Any], NDArray[Any]]
type Fitter = Callable[[Any, Any, Any], Any]
type Scorer = Callable[[str, Floats, NDArray[Any]], Floats]

_QUIET_SECONDS = 3  # a fit that ends sooner shows no progress

# The weights were fitted on the very predictions that score them, which flatters large ratios.
# Leaving those out did as well as cross-fitting the weights, at a fraction of the cost.
RATIOS = (0.015, 0.03, 0.06, 0.125, 0.25)
# With fewer effective examples than this, weight goes to whoever was lucky on one of them.
FEWEST_EXAMPLES = 5
_DRAWS = 1000


@dataclass(frozen=True)
class Workers:
    """How to run many fits."""

    n_jobs: int | None
    progressbar: bool

    def attempt(
        self,
        label: str,
        job: Callable[..., Any],
        tasks: dict[str, list[tuple[Any, ...]]],
        others_remain: bool = False,
    ) -> dict[str, list[Any]]:
        """``job(*task)`` for each task of each candidate. One that fails anywhere is dropped."""
        flat = [(name, task) for name, own in tasks.items() for task in own]
        outcomes: dict[str, list[Any]] = {name: [] for name in tasks}
        with progress(label, len(flat), self.progressbar, delay=_QUIET_SECONDS) as report:
            calls = (delayed(_outcome)(job, *task) for _, task in flat)
            results = results_of(calls, Parallel, self.n_jobs)
            for done, (result, (name, _)) in enumerate(zip(results, flat, strict=True), start=1):
                outcomes[name].append(result)
                report(done)
        errors = {name: error for name, own in outcomes.items() for error in _errors(own)}
        if len(errors) == len(tasks) and not others_remain:
            # Then the fault is the data's, and the first candidate's own error says it best.
            name, error = next(iter(errors.items()))
            error.add_note(f"Every candidate failed. This is the error of {name}.")
            raise error
        for name, error in errors.items():
            failed, tried = len(list(_errors(outcomes[name]))), len(outcomes[name])
            where = f", as it failed on {failed} of {tried} folds" if tried > 1 else ""
            warn(
                "failed-candidates",
                f"The candidate {name} was dropped{where}: {type(error).__name__}: {error}",
                FitFailedWarning,
            )
        return {name: own for name, own in outcomes.items() if name not in errors}


def fit_clone(estimator: Any, x: Any, y: Any) -> Any:
    return clone(estimator).fit(x, y)


def predict_fold(
    fit: Fitter, predict: Predict, estimator: Any, x: Any, y: NDArray[Any], split: Split
) -> NDArray[Any]:
    """Predictions for the split's test rows, by a fit on its training rows."""
    train, test = split
    return predict(fit(estimator, _safe_indexing(x, train), y[train]), _safe_indexing(x, test))


def _outcome(job: Callable[..., Any], *task: Any) -> Any:
    try:
        return job(*task)
    except Exception as error:  # a candidate is anyone's code
        return error


def _errors(outcomes: Iterable[Any]) -> Iterable[Exception]:
    return (outcome for outcome in outcomes if isinstance(outcome, Exception))


def splits_of(ensemble: Any, x: Any, y: NDArray[Any], groups: Any) -> list[Split]:
    """The splits of ``ensemble.cv``. A number of folds keeps groups whole and classes balanced."""
    cv = 5 if ensemble.cv is None else ensemble.cv
    if isinstance(cv, Integral):
        folds = arguments.whole_number("cv", cv, at_least=2)
        if len(y) < folds:
            raise InputError(f"n_samples={len(y)} is too few for {folds} folds. Lower cv.")
        balance = is_classifier(ensemble) and np.unique(y, return_counts=True)[1].max() >= folds
        if groups is None:
            cv = StratifiedKFold(folds) if balance else KFold(folds)
        else:
            cv = StratifiedGroupKFold(folds) if balance else GroupKFold(folds)
    rows = np.arange(len(y))
    splits = [(rows[train], rows[test]) for train, test in check_cv(cv).split(x, y, groups)]
    splits = [(train, test) for train, test in splits if len(test)]
    if not splits or any(np.intersect1d(train, test).size for train, test in splits):
        raise InputError("cv must give test rows, and none that its fold is also trained on.")
    return splits


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each prediction is of the example numbered in ``example``; a splitter may test one twice."""

    outputs: dict[str, Floats]
    truth: NDArray[Any]
    example: NDArray[np.intp]
    groups: NDArray[Any] | None
    loss: Scorer

    @classmethod
    def of(
        cls,
        outputs: dict[str, Floats],
        rows: NDArray[np.intp],
        y: NDArray[Any],
        groups: Any,
        loss: Scorer,
    ) -> Self:
        """From predictions of these ``rows`` of the data."""
        tested, example = np.unique(rows, return_inverse=True)
        if len(tested) < 2:
            raise InputError("Only one example was held out. Hold out at least two.")
        return cls(
            outputs, y[rows], example, None if groups is None else np.asarray(groups)[tested], loss
        )

    @property
    def losses(self) -> Floats:
        """Examples by candidates. Repeats of an example are averaged: they are not new examples."""
        return np.column_stack([self.by_example(*item) for item in self.outputs.items()])

    def by_example(self, name: str, outputs: Floats) -> Floats:
        """The mean loss of these outputs on each example."""
        totals = np.bincount(self.example, self.loss(name, outputs, self.truth))
        return totals / np.bincount(self.example)

    def without(self, names: Collection[str]) -> Self:
        kept = {name: values for name, values in self.outputs.items() if name not in names}
        return replace(self, outputs=kept)


def tune_ratio(problem: Problem, held_out: HeldOut, sampling: Sampling) -> float:
    """The ratio whose ensemble has the least held-out loss; of several, the smallest."""
    sampling = replace(sampling.branch("tuning"), draws=_DRAWS, chains=1)

    def held_out_loss(ratio: float) -> float:
        weights = Run.of(posterior_of(replace(problem, ess_ratio=ratio)), sampling).prob_best
        members = zip(weights, held_out.outputs.values(), strict=True)
        mean = np.asarray(sum(weight * outputs for weight, outputs in members if weight))
        return float(held_out.by_example("the ensemble", mean).mean())

    floor = min(FEWEST_EXAMPLES / problem.examples, 1.0)
    return min(sorted({max(ratio, floor) for ratio in RATIOS}), key=held_out_loss)
