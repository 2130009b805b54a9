"""The posterior of a class's best member, and the predictions that average over it."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ab_pymc import arguments
from ab_pymc.agnostic.description import LEVEL, size_text
from ab_pymc.agnostic.models.dirichlet import DirichletPosterior
from ab_pymc.agnostic.models.weights import RowCells
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.warnings import convergence_warning
from ab_pymc.arguments import Floats
from ab_pymc.classical.decisions import decide
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check, check_draws
from ab_pymc.inference.diagnostics import Diagnostics, diagnose, diagnostics_blocks
from ab_pymc.inference.judge import FALSE_ALARM, Reference
from ab_pymc.inference.modelling import PYMC_LOCK, as_datatree
from ab_pymc.inference.sampling import Sampling
from ab_pymc.infinite import check, storing
from ab_pymc.infinite.classes import (
    NEEDS_CODE,
    Estimators,
    Fits,
    Parametric,
    PredictorClass,
    Thresholds,
    Unsaved,
)
from ab_pymc.infinite.inputs import Call, Features
from ab_pymc.infinite.refits import Refitter, weighted_as_given
from ab_pymc.render.blocks import Block, Displayed, Grid, Paragraph, number_texts, warning_blocks
from ab_pymc.tables.losses import cost_matrix
from ab_pymc.writing import PathLike

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure
    from xarray import Dataset, DataTree

_VALUES_AT_ONCE = 2**23
_LEAST_TAIL = 0.001  # further out, an end would rest on a draw or two
_MOST_ROWS = 40
_NOT_UNIQUE = "The minimiser is not unique, so two correct solvers may disagree."


@dataclass(frozen=True, eq=False, repr=False)
class BestInClass(Displayed):
    """What :func:`best_in_class` found. Print it, or end a notebook cell with it."""

    _family: PredictorClass
    _features: Features
    _classes: pd.Index | None
    _problem: Problem
    _sampling: Sampling
    _fits: Fits
    _statistics: Dataset | None
    _notes: tuple[str, ...]
    _n_jobs: int | None
    _warnings: tuple[tuple[str, str], ...] = ()
    _given: Call | None = None  # None where a saved file lacks the user's own code
    _widening: tuple[int, float] | None = None  # of the intervals, on few rows

    @property
    def notes(self) -> tuple[str, ...]:
        """Why the method was chosen, and any warning about the data or the fits."""
        return (*self._notes, *(text for _, text in self._warnings))

    @property
    def warnings(self) -> dict[str, str]:
        """By name, every warning about the data, the fits and the chains."""
        return dict(self._warnings) | convergence_warning(self.diagnostics)

    @property
    def method(self) -> str:
        """Whether the weights were drawn by ``"mcmc"`` or are ``"direct"``."""
        return "direct" if self._statistics is None else "mcmc"

    @property
    def random_seed(self) -> int:
        """The seed, given or not, that repeats the run."""
        return self._sampling.seed

    @property
    def failed(self) -> int:
        """How many fits failed. Their draws are NaN, and nothing here averages over them."""
        return len(self._fits.faults)

    @cached_property
    def idata(self) -> DataTree:
        """The draws, for ArviZ. ``posterior["theta"]`` is (chain, draw, parameter)."""
        groups = {"posterior": {"theta": self._theta}}
        if self._statistics is not None:
            groups["sample_stats"] = {str(k): x.to_numpy() for k, x in self._statistics.items()}
        return as_datatree(groups, {"theta": ["parameter"]}, {"parameter": self._family.names})

    @cached_property
    def diagnostics(self) -> Diagnostics | None:
        """R-hat, effective sample sizes and divergences; None without MCMC."""
        if self._statistics is None:
            return None
        theta = np.where(np.isnan(self._theta), np.nanmedian(self._theta, axis=(0, 1)), self._theta)
        named = dict(zip(self._family.names, np.moveaxis(theta, -1, 0), strict=True))
        return diagnose(named, self._statistics["diverging"])

    def summary(self, probability: float = 0.95) -> pd.DataFrame:
        """Each parameter's posterior ``mean`` and ``sd``, and its ``lower`` and ``upper`` ends.

        On few rows the ends reach further into the draws' tails, as Student's interval does.
        """
        return _described(self._good.theta, self._tail(probability)).set_axis(
            pd.Index(self._family.names, name="parameter")
        )

    def predict(self, X: ArrayLike | pd.DataFrame | None = None) -> Floats:
        """The mean over the draws of the best predictor's prediction, for each new example.

        For two classes it is the probability of the later one, and for more it is examples by
        classes. Constants need no ``X``.
        """
        return np.concatenate([draws.mean(axis=0) for draws in self._predictions(X)])

    def band(
        self, X: ArrayLike | pd.DataFrame | None = None, probability: float = 0.95
    ) -> pd.DataFrame:
        """The ``mean`` of :meth:`predict`, with its ``sd``, ``lower`` and ``upper``, by example.

        The band holds the best predictor's prediction. A new y varies about that, and needs more.
        """
        if self._classes is not None and len(self._classes) > 2:
            raise InputError("With more than two classes a prediction is no single number.")
        parts = [_described(draws, self._tail(probability)) for draws in self._predictions(X)]
        band = pd.concat(parts, ignore_index=True)
        return band.set_axis(X.index) if isinstance(X, pd.DataFrame | pd.Series) else band

    def decide(self, X: ArrayLike | pd.DataFrame | None = None, cost: Any = None) -> Any:
        """The action of least expected cost, for each new example.

        For classes, ``cost[truth, action]`` is a matrix, and without one the likeliest label wins.
        For numbers it is ``"squared"``, for the mean of the predictions, or ``"absolute"``.
        """
        if self._classes is None:
            cost = "squared" if cost is None else cost
            arguments.choice("cost", cost, ("squared", "absolute"))
            return np.concatenate([decide(draws.T, cost) for draws in self._predictions(X)])
        chances = self.predict(X)
        chances = np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances
        costs = 1 - np.eye(len(self._classes)) if cost is None else cost_matrix(cost, self._classes)
        return self._classes.to_numpy()[decide(chances.clip(0, 1), costs)]

    def model(self) -> pm.Model:
        """The PyMC model of the weights, with ``theta`` as a Deterministic if it has a formula.

        ``row_weights`` are each example's, and give theta to an optimiser where it has none.
        """
        import pymc as pm

        rows = RowCells(self._problem, apart=True)
        model = DirichletPosterior(rows.problem).weights_model()
        with PYMC_LOCK, model:
            model.add_coords({"example": range(len(rows.rows)), "parameter": self._family.names})
            spread = (model["weights"] / rows.cells.sizes)[rows.cell_of]
            weights = pm.Deterministic("row_weights", spread / spread.sum(), dims="example")
            if (theta := self._family.graph(weights)) is not None:
                pm.Deterministic("theta", theta, dims="parameter")
        return model

    def check(self, *, false_alarm: float = FALSE_ALARM, progressbar: bool = True) -> Check:
        """Compare the draws, the summary and some predictions with fits by another method.

        Those start again from the arguments. A class of one parameter has exact laws too.
        """
        if (given := self._given) is None:
            raise InputError(NEEDS_CODE)
        if self.failed:  # the rest are no longer whole chains
            theta, diagnostics = self._good.theta[None], None
        else:
            theta, diagnostics = self.idata["posterior"]["theta"].to_numpy(), self.diagnostics
        sampling = replace(self._sampling.branch("check"), progressbar=progressbar)
        draws, summary = np.concatenate(theta), self.summary(LEVEL)
        refitter, problem = Refitter(given, draws), weighted_as_given(given, self._problem)
        fresh, predicted = check.fresh_fits(refitter, problem, sampling, self._n_jobs)
        found = [
            *check.of_the_draws(refitter, problem, fresh, summary.index, sampling),
            *check.of_the_summary(summary, draws, self._widening),
            check.of_the_text(self._blocks()[0].rows, summary),  # type: ignore[union-attr]
        ]
        if predicted.ndim == 2 and predicted.dtype.kind in "iuf":
            size = len(draws) if diagnostics is None else min(diagnostics.least_ess, len(draws))
            found += check.of_the_predictions(self, refitter, predicted, size)
        notes = [_NOT_UNIQUE] * ("not-unique" in self.warnings)
        return check_draws(Reference(found, notes), theta, diagnostics, false_alarm)

    def save(self, path: PathLike) -> None:
        """Write a netCDF file for :func:`load` and ArviZ.

        It holds no code. With your own function or estimator, the loaded result has its draws and
        summary, and cannot predict or be checked. A pickle keeps everything.
        """
        storing.save(path, self.idata, self._fields)

    def plot(self) -> Figure:
        """Draw each parameter's posterior and, with one feature, the predictions over the data."""
        from ab_pymc.render.posterior_figures import Curve, best_in_class

        family, classes, features = self._family, self._classes, self._features.names or ()
        if isinstance(family, Unsaved):
            return best_in_class(self._good.theta, family.names, None, family.title)
        x, y, curve = np.asarray(family.x).reshape(len(family.y), -1)[:, -1], family.y, None
        if len(features) == 1 and x.dtype.kind in "biuf" and (classes is None or len(classes) == 2):
            if classes is not None and not (y.dtype.kind == "f" and set(y) <= {0, 1}):
                y = classes.get_indexer(y)
            grid = np.linspace(float(x.min()), float(x.max()), 200)
            new: Any = grid.reshape(-1, *[1] * (np.ndim(family.x) - 1))
            if isinstance(family.x, pd.DataFrame):
                new = pd.DataFrame(new, columns=family.x.columns)
            outcome = "y" if classes is None else f"Pr({classes[1]})"
            curve = Curve(x.astype(float), y, self.band(new).set_axis(grid), features[0], outcome)
        return best_in_class(self._good.theta, family.names, curve, family.title)

    @property
    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __getstate__(self) -> dict[str, Any]:
        return storing.pickled(self._fields)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(storing.unpickled(state))

    def _tail(self, probability: float) -> float:
        """The share of the draws that lies beyond each end of an interval."""
        tail = (1 - arguments.number("probability", probability, above=0, below=1)) / 2
        if self._widening is None:
            return tail
        degrees, factor = self._widening
        widened = float(special.ndtr(factor * special.stdtrit(degrees, tail)))
        return max(widened, min(tail, _LEAST_TAIL))

    @property
    def _theta(self) -> Floats:
        return self._fits.theta.reshape(self._sampling.chains, self._sampling.draws, -1)

    @cached_property
    def _good(self) -> Fits:
        fits, kept = self._fits, ~np.isnan(self._fits.theta).any(axis=1)
        members = fits.members and tuple(m for m, ok in zip(fits.members, kept, strict=True) if ok)
        return Fits(fits.theta[kept], (), members)

    def _predictions(self, X: Any) -> Any:
        """Draws by new examples, a few examples at a time."""
        family, features = self._family, self._features
        if isinstance(family, Unsaved):
            raise InputError(NEEDS_CODE)
        if X is None and features.names is not None:
            raise InputError("Give X, the features of the examples to predict.")
        if isinstance(family, Estimators):
            x = features.matched(X)
            x = x if isinstance(x, pd.DataFrame) else np.asarray(x).reshape(len(x), -1)
        elif isinstance(family, Parametric) and family.predictor is not None:
            x = np.ones(1) if X is None else features.matched(X)
            x = x if isinstance(X, pd.DataFrame) else np.asarray(x)
        else:
            x = features.matrix(X) if isinstance(family, Thresholds) else features.design(X)
        if not len(x):
            raise InputError("X has no examples. Give at least one.")
        step = max(_VALUES_AT_ONCE // len(self._good.theta), 1)
        for first in range(0, len(x), step):
            draws = family.predict(self._good, getattr(x, "iloc", x)[first : first + step])
            yield draws[..., 1] if draws.ndim == 3 and draws.shape[2] == 2 else draws

    def _blocks(self) -> list[Block]:
        summary, sampling = self.summary(LEVEL), self._sampling
        rows = []
        for name, row in summary.head(_MOST_ROWS).iterrows():
            mean, sd, lower, upper = number_texts(row.tolist(), row["sd"] / 10)
            rows.append([str(name), mean, sd, f"{lower} to {upper}"])
        legend = "The posterior of the predictor that would do best over all such examples."
        if isinstance(self._family, Thresholds):
            legend += " A threshold stands for all those between the same two neighbouring values."
        if self._family.is_local:
            legend += " The optimiser is local, so this is the posterior of what it finds."
        if self._widening is not None:
            share = f"{1 - 2 * self._tail(LEVEL):.1%}"
            legend += f" The rows are few, so each interval spans {share} of the draws."
        if len(summary) > _MOST_ROWS:
            legend += f" These are the first {_MOST_ROWS} parameters of {len(summary):,}."
        method = "MCMC (NUTS on the PyMC model)" if self.method == "mcmc" else "Direct"
        return [
            Grid(["parameter", "mean", "sd", f"{LEVEL:.0%} interval"], rows),
            Paragraph(legend, tone="quiet"),
            Paragraph(f"{self._family.title}.", "Class"),
            Paragraph(f"{size_text(self._problem)}.", "Data"),
            Paragraph(
                f"{method}, {sampling.chains} x {sampling.draws:,} draws, seed {sampling.seed}.",
                "Method",
            ),
            *diagnostics_blocks(self.diagnostics),
            *(Paragraph(note, "Note") for note in self._notes),
            *warning_blocks(dict(self._warnings)),
        ]


def _described(draws: Floats, tail: float) -> pd.DataFrame:
    lower, upper = np.quantile(draws, [tail, 1 - tail], axis=0)
    return pd.DataFrame(
        {"mean": draws.mean(axis=0), "sd": draws.std(axis=0), "lower": lower, "upper": upper}
    )
