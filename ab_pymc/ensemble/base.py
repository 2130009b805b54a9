"""What the classifier and the regressor share: candidates in, weights and refitted members out."""

from abc import ABCMeta, abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils import Tags, check_consistent_length, get_tags, indexable
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from ab_pymc import arguments
from ab_pymc.agnostic.compare import METHODS, compare_problem
from ab_pymc.agnostic.problem import MIN_ESS_RATIO, Problem
from ab_pymc.arguments import Floats
from ab_pymc.ensemble.folds import (
    Fitter,
    HeldOut,
    Predict,
    Workers,
    fit_clone,
    predict_fold,
    splits_of,
    tune_ratio,
)
from ab_pymc.ensemble.guards import refuse_frozen, refuse_reordered, refusing_weights
from ab_pymc.errors import InputError
from ab_pymc.inference.sampling import Sampling
from ab_pymc.tables.table import Table

PARAMETERS = """
    estimators
        A list of ``(name, estimator)`` pairs, or one estimator with a ``param_grid``.
    cv
        A number of folds, any scikit-learn splitter, or a list of (train, test) indices. With
        ``"prefit"`` the estimators are already fitted, and ``fit`` takes a held-out set.
    ess_ratio
        What each example counts for. A smaller ratio spreads the weight over more candidates.
        ``"auto"`` tunes it on the held-out predictions, without fitting anything again.
    param_grid
        A grid or a list of grids, as in ``GridSearchCV``. With named estimators each key starts
        with a name, as in ``"svm__C"``, and each estimator is expanded by its own keys.
    model, method, draws, chains
        As in :func:`ab_pymc.compare`. The Dirichlet model has no prior here, so that a candidate
        that is never better gets nothing and duplicates share one weight.
    n_jobs
        How many fits run at once, through joblib and so on any of its backends.
    random_state
        Seeds the posterior draws. The candidates and the splitter keep their own seeds.
    progressbar
        Whether a fit that takes more than a few seconds shows progress on standard error.

    Attributes
    ----------
    weights_ : pandas.Series
        Each candidate's probability of being the best, by name.
    estimators_ : dict
        The members, by name: the candidates with weight, fitted on all the data.
    ess_ratio_ : float
        The ratio that was used.
    result_ : ab_pymc.Comparison
        The comparison behind the weights; None if only one candidate could be fitted.
"""


@dataclass(eq=False, repr=False)
class AgnosticBayes(MetaEstimatorMixin, BaseEstimator, metaclass=ABCMeta):
    """Subclasses say how a member predicts, and what a prediction loses."""

    estimators: Any
    cv: Any = 5
    ess_ratio: float | str = "auto"
    _: KW_ONLY
    param_grid: Any = None
    model: str = "dirichlet"
    method: str = "direct"
    draws: int = 1000
    chains: int = 4
    n_jobs: int | None = None
    random_state: Any = None
    progressbar: bool = True

    @refusing_weights
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Weigh the candidates by their held-out losses, and refit those with weight.

        Rows with one label in ``groups`` stay in one fold, and count as one example. Give it by
        name: it is not ``sample_weight``. Rows are paired by position, as in scikit-learn.
        """
        sampling = self._checked_settings()
        candidates = expand(self.estimators, self.param_grid)
        if not self._is_prefit:
            refuse_frozen(candidates)
        refuse_reordered(X=X, y=y, groups=groups)
        validate_data(self, X, y, skip_check_array=True)
        check_consistent_length(X, y, groups)
        (X,) = indexable(X)
        y = self._prepare(column_or_1d(y, warn=True), candidates)
        workers = Workers(self.n_jobs, self.progressbar)
        held_out = self._held_out(candidates, X, y, groups, workers)
        while True:
            self._weigh(held_out, sampling)
            wanted = {name: candidates[name] for name in self.weights_.index[self.weights_ > 0]}
            self.estimators_ = wanted if self._is_prefit else self._refit(wanted, X, y, workers)
            if len(self.estimators_) == len(wanted):
                return self
            held_out = held_out.without(wanted.keys() - self.estimators_.keys())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, with each named estimator's under its name, as in ``svm__C``."""
        params = super().get_params(deep=deep)
        for name, estimator in named_estimators(self.estimators).items() if deep else ():
            if name not in params:
                nested = estimator.get_params(deep=True).items()
                params |= {name: estimator} | {f"{name}__{key}": value for key, value in nested}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters; a named estimator is replaced through its name."""
        self.estimators = params.pop("estimators", self.estimators)
        named = named_estimators(self.estimators)
        if replaced := (named.keys() & params.keys()) - self.get_params(deep=False).keys():
            self.estimators = [
                (n, params.pop(n) if n in replaced else e) for n, e in self.estimators
            ]
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        members = named_estimators(self.estimators).values() or [self.estimators]
        inputs = [get_tags(m).input_tags for m in members if isinstance(m, BaseEstimator)]
        # A candidate that refuses the input is dropped, so one that takes it is enough.
        tags.input_tags.sparse = any(each.sparse for each in inputs)
        tags.input_tags.allow_nan = any(each.allow_nan for each in inputs)
        return tags

    @abstractmethod
    def _prepare(self, y: NDArray[Any], candidates: dict[str, Any]) -> NDArray[Any]:
        """Check the targets and the loss, and learn what ``_predictor`` needs."""

    @abstractmethod
    def _predictor(self) -> Predict:
        """A function of a fitted member and rows: the numbers that the ensemble averages."""

    @abstractmethod
    def _losses(self, name: str, outputs: Floats, y: NDArray[Any]) -> Floats:
        """The loss on each example of one member's outputs, or of a weighted mean of them."""

    def _fold_fitter(self) -> Fitter:
        return fit_clone

    @property
    def _is_prefit(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "prefit"

    def _checked_settings(self) -> Sampling:
        arguments.choice("model", self.model, ("dirichlet", "t", "bootstrap"))
        arguments.choice("method", self.method, METHODS)
        if self.ess_ratio != "auto":
            arguments.number("ess_ratio", self.ess_ratio, at_least=MIN_ESS_RATIO, at_most=1)
        if self._is_prefit and self.param_grid:
            raise InputError("With cv='prefit' nothing is fitted, so leave param_grid out.")
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = int(seed.randint(2**31 - 1))
        return Sampling.of(self.draws, self.chains, seed, self.progressbar)

    def _held_out(
        self, candidates: dict[str, Any], x: Any, y: NDArray[Any], groups: Any, workers: Workers
    ) -> HeldOut:
        predict = self._predictor()
        if self._is_prefit:
            rows = np.arange(len(y))
            tasks: dict[str, list[Any]] = {name: [(each, x)] for name, each in candidates.items()}
            outputs = workers.attempt("Predicting the held-out set", predict, tasks)
        else:
            splits = splits_of(self, x, y, groups)
            rows, fit = np.concatenate([test for _, test in splits]), self._fold_fitter()
            tasks = {
                name: [(fit, predict, estimator, x, y, split) for split in splits]
                for name, estimator in candidates.items()
            }
            label = f"Fitting {len(candidates):,} candidates on {len(splits):,} folds"
            outputs = workers.attempt(label, predict_fold, tasks)
        joined = {name: np.concatenate(parts) for name, parts in outputs.items()}
        return HeldOut.of(joined, rows, y, groups, self._losses)

    def _weigh(self, held_out: HeldOut, sampling: Sampling) -> None:
        names = list(held_out.outputs)
        self.ess_ratio_ = 1.0 if self.ess_ratio == "auto" else float(self.ess_ratio)
        if len(names) == 1:
            self.result_, self.weights_ = None, pd.Series(1.0, index=names, name="weight")
            return
        table = Table(held_out.losses, names, higher_is_better=False, groups=held_out.groups)
        problem = Problem.of(
            table, prior_strength=None if self.model == "t" else 0, ess_ratio=1, model=self.model
        )
        if self.ess_ratio == "auto":
            self.ess_ratio_ = tune_ratio(problem, held_out, sampling)
        problem = replace(problem, ess_ratio=self.ess_ratio_)
        self.result_ = compare_problem(problem, sampling, self.method)
        self.weights_ = self.result_.prob_best.rename("weight")

    def _refit(self, wanted: dict[str, Any], x: Any, y: Any, workers: Workers) -> dict[str, Any]:
        tasks: dict[str, list[Any]] = {name: [(each, x, y)] for name, each in wanted.items()}
        spare = len(self.weights_) > len(wanted)
        label = f"Refitting {len(wanted):,} members"
        return {n: own[0] for n, own in workers.attempt(label, fit_clone, tasks, spare).items()}

    def _mean_output(self, x: Any) -> Floats:
        check_is_fitted(self)
        predict = self._predictor()
        # The members see the rows first, because their own errors name a fault best.
        outputs = (
            self.weights_[name] * predict(each, x) for name, each in self.estimators_.items()
        )
        mean = sum(outputs, next(outputs))
        validate_data(self, x, reset=False, skip_check_array=True)
        return mean


def named_estimators(estimators: Any) -> dict[str, Any]:
    """The list of (name, estimator) as a dict; empty for anything else, such as one estimator."""
    if isinstance(estimators, list | tuple) and all(map(_is_named, estimators)):
        return dict(estimators)
    return {}


def expand(estimators: Any, param_grid: Any) -> dict[str, Any]:
    """Every candidate by name. The grid's keys are those that ``set_params`` would take."""
    grids = [param_grid] if isinstance(param_grid, Mapping) else list(param_grid or [])
    if hasattr(estimators, "fit"):
        return dict(_variants(type(estimators).__name__, estimators, grids))
    named = named_estimators(estimators)
    if not named:
        raise InputError(
            "estimators must be a list of (name, estimator) pairs, or one estimator with a "
            f"param_grid, not {estimators!r}."
        )
    if len(named) < len(estimators) or any("__" in name for name in named):
        raise InputError("Give each estimator a name of its own, without a double underscore.")
    for key in (key for grid in grids for key in grid):
        if key.partition("__")[0] not in named or "__" not in key:
            raise InputError(
                f"The param_grid key {key!r} must start with an estimator's name, as in "
                f"'{next(iter(named))}__{key.rpartition('__')[2]}'."
            )
    variants = []
    for name, estimator in named.items():
        prefix = f"{name}__"
        own = [
            {k.removeprefix(prefix): v for k, v in g.items() if k.startswith(prefix)} for g in grids
        ]
        variants += _variants(name, estimator, list(filter(None, own)))
    return dict(variants)


def _is_named(item: Any) -> bool:
    is_pair = isinstance(item, list | tuple) and len(item) == 2
    return is_pair and isinstance(item[0], str) and hasattr(item[1], "fit")


def _variants(name: str, estimator: Any, grids: list[Any]) -> list[tuple[str, Any]]:
    if not any(grids):
        return [(name, estimator)]
    variants, seen = [], Counter[str]()
    try:
        for settings in ParameterGrid(grids):
            shown = ", ".join(f"{key}={value!r}" for key, value in settings.items())
            title = f"{name}({' '.join(shown.split())})"
            seen[title] += 1  # two settings can print alike
            title += f" #{seen[title]}" if seen[title] > 1 else ""
            variants.append((title, clone(estimator).set_params(**clone(settings, safe=False))))
    except (TypeError, ValueError) as error:
        raise InputError(f"The param_grid does not suit {name}: {error}") from error
    return variants
