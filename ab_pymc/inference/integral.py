"""What ``integrate`` returns."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ab_pymc import arguments
from ab_pymc.arguments import Floats, Seed
from ab_pymc.inference.modelling import as_datatree
from ab_pymc.inference.weighted import LEVELS, REPLICATES, LogWeights, WeightedMarginal
from ab_pymc.render.blocks import Block, Displayed, Grid, Paragraph, number_texts
from ab_pymc.wording import listed

if TYPE_CHECKING:
    from xarray import DataTree

_MOST_ROWS = 40
_COLUMNS = ["mean", "sd", *(f"{100 * level:g}%" for level in LEVELS)]


@dataclass(frozen=True)
class ModelVariables:
    """The variables of an answer, whose elements are laid end to end. The free ones come first.

    ``axes`` has the labels along each variable's axes, by the name of the dimension.
    """

    axes: dict[str, list[tuple[str, list[Any]]]]
    dtypes: dict[str, str]
    free: tuple[str, ...]
    notes: tuple[str, ...] = ()

    def only(self, names: Collection[str]) -> Self:
        axes = {name: x for name, x in self.axes.items() if name in names}
        return replace(self, axes=axes, free=tuple(name for name in self.free if name in axes))

    def within(self, most: int, remedy: str) -> Self:
        """The free variables, and the smaller deterministics up to ``most`` numbers."""
        others = sorted((name for name in self.axes if name not in self.free), key=self.size)
        fits = np.cumsum([self.size(name) for name in others]) <= most
        large = [name for name, fit in zip(others, fits, strict=True) if not fit]
        notes = [f"{listed(large)}: left out for size. {remedy}"] if large else []
        return replace(self.only(set(self.axes) - set(large)), notes=(*self.notes, *notes))

    def columns(self, some: Self) -> Any:
        """Where the elements of some of the variables lie among all."""
        marks = [name in some.axes for name in self.axes]
        return np.flatnonzero(np.repeat(marks, [self.size(name) for name in self.axes]))

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(len(labels) for _, labels in self.axes[name])

    def size(self, name: str) -> int:
        return math.prod(self.shape(name))

    def labels(self, name: str) -> list[str]:
        """As ArviZ names the elements."""
        places = product(*(labels for _, labels in self.axes[name]))
        return [f"{name}[{', '.join(map(str, at))}]" if at else name for at in places]

    def split(self, rows: Floats) -> dict[str, Floats]:
        """Each variable's (chain, draw, ...) array, from the (chain, draw, element) one of all."""
        parts = np.split(rows, np.cumsum([self.size(name) for name in self.axes])[:-1], axis=2)
        named = zip(self.axes, parts, strict=True)
        return {name: x.reshape(rows.shape[:2] + self.shape(name)) for name, x in named}

    def elements(self, variables: Mapping[str, Floats]) -> dict[Any, Floats]:
        """Each element's (chain, draw) array, by its label."""
        return {
            label: variables[name][:, :, *at]
            for name in self.axes
            for label, at in zip(self.labels(name), np.ndindex(self.shape(name)), strict=True)
        }


@dataclass(frozen=True, eq=False, repr=False)
class Integral(Displayed):
    """The posterior of a model, as :func:`integrate` found it.

    Attributes
    ----------
    log_evidence, log_evidence_error
        The log of the marginal likelihood, and its standard error.
    notes
        What was left out, and why.
    seed
        The seed that repeats this answer.
    """

    log_evidence: float
    log_evidence_error: float
    notes: tuple[str, ...]
    seed: int
    _variables: ModelVariables
    _values: Floats
    _weights: LogWeights
    _margins: dict[str, WeightedMarginal]
    _parts: Floats
    _scales: Collection[str]

    def summary(self) -> pd.DataFrame:
        """A row for each quantity: its ``mean``, ``sd``, quantiles and ``error``.

        The error is the standard error of the mean, or of the median if there is no mean. A moment
        that does not exist, or that could not be found precisely, is NaN.
        """
        errors = self.errors()
        return self._table(0).assign(error=errors["mean"].fillna(errors["50%"]))

    def errors(self) -> pd.DataFrame:
        """The standard error of every number in :meth:`summary`."""
        return self._table(1)

    def correlations(self) -> pd.DataFrame:
        """The correlation of each pair of quantities that have a standard deviation."""
        return self._correlations(slice(None))

    def correlation_errors(self) -> pd.DataFrame:
        """The standard error of every number in :meth:`correlations`."""
        runs = np.split(np.arange(len(self._values)), REPLICATES)
        each = [self._correlations(run) for run in runs]
        errors = np.std(each, axis=0, ddof=1) / np.sqrt(REPLICATES)
        return pd.DataFrame(errors, each[0].index, each[0].columns)

    def to_arviz(self, draws: int = 1000, chains: int = 4, random_seed: Seed = None) -> DataTree:
        """Draws for ArviZ, resampled from the weighted points in random order.

        They have the Monte Carlo error of any draws, so :meth:`summary` is more precise. A few
        of them may be repeats.
        """
        shape = tuple(
            arguments.whole_number(name, x, at_least=1)
            for name, x in [("chains", chains), ("draws", draws)]
        )
        rng = np.random.default_rng(
            arguments.seed(self.seed if random_seed is None else random_seed)
        )
        rows = self._values[self._weights.resampled(shape, rng)]
        variables = self._variables
        posterior = {n: x.astype(variables.dtypes[n]) for n, x in variables.split(rows).items()}
        dims = {name: [dim for dim, _ in axes] for name, axes in variables.axes.items()}
        coords = dict(axis for axes in variables.axes.values() for axis in axes)
        return as_datatree({"posterior": posterior}, dims, coords)

    @property
    def _free_margins(self) -> list[WeightedMarginal]:
        return list(self._margins.values())[: sum(map(self._variables.size, self._variables.free))]

    def _table(self, part: int) -> pd.DataFrame:
        rows = [[x[part] for x in (m.mean, m.sd, *m.quantiles)] for m in self._margins.values()]
        return pd.DataFrame(rows, list(self._margins), _COLUMNS)

    def _correlations(self, rows: Any) -> pd.DataFrame:
        varies = np.array([margin.sd.value > 0 for margin in self._margins.values()])
        values, shares = self._values[rows][:, varies], self._weights.shares[rows]
        covariance = np.atleast_2d(np.cov(values, rowvar=False, aweights=shares))
        sd, labels = np.sqrt(covariance.diagonal()), pd.Index(self._margins)[varies]
        return pd.DataFrame(covariance / np.outer(sd, sd), labels, labels)

    def _blocks(self) -> list[Block]:
        table, rows = self.summary(), []
        for name, row in table.head(_MOST_ROWS).iterrows():
            spread = np.fmin(row["sd"], (row["97.5%"] - row["2.5%"]) / 4 or np.nan)
            texts = number_texts(list(row[["mean", "sd", "2.5%", "50%", "97.5%"]]), spread / 100)
            rows.append([str(name), *(x.replace("nan", "-") for x in texts), f"{row['error']:.1g}"])
        more = [f"summary() has all {len(table):,} rows."] if len(table) > _MOST_ROWS else []
        evidence = number_texts([self.log_evidence], self.log_evidence_error)[0]
        method = (
            f"The log evidence is {evidence} ± {self.log_evidence_error:.1g}. This is from "
            f"{len(self._values):,} weighted points, and the error is the mean's standard error."
        )
        return [
            Grid(["", "mean", "sd", "2.5%", "50%", "97.5%", "error"], rows),
            *(Paragraph(text, tone="quiet") for text in (method, *more, *self.notes)),
        ]


def integral_from(
    variables: ModelVariables,
    values: Floats,
    weights: LogWeights,
    parts: Floats,
    scales: Collection[str],
    seed: int,
) -> Integral:
    """``values`` has a row for each point. ``parts`` and ``scales`` serve to explain a failure."""
    labels = [label for name in variables.axes for label in variables.labels(name)]
    free = sum(map(variables.size, variables.free))
    rounding = 1e-13 * abs(values[weights.shares.argmax(), :free]).max()
    margins = {
        label: WeightedMarginal(
            column if at < free else _without_rounding(column, weights, rounding), weights
        )
        for at, (label, column) in enumerate(zip(labels, values.T, strict=True))
    }
    missing = {
        "no value in part of the posterior": lambda m: np.isnan(m.quantiles[0].value),
        "no mean or deviation, as the tails are too long": lambda m: np.isnan(m.mean.value),
        "no deviation, as the tails are too long": lambda m: np.isnan(m.sd.value),
    }
    notes, rest = list(variables.notes), dict(margins)
    for text, applies in missing.items():
        if names := [name for name in list(rest) if applies(rest[name]) and rest.pop(name)]:
            notes.append(f"{listed(names)}: {text}.")
    return Integral(
        *weights.log_integral,
        tuple(notes),
        seed,
        variables,
        values,
        weights,
        margins,
        parts,
        scales,
    )


def _without_rounding(column: Floats, weights: LogWeights, rounding: float) -> Floats:
    """A constant, such as the sum of a simplex, varies in its last digits. This changes it."""
    usual = column[weights.shares > 1e-3 / len(column)]
    middle = np.median(usual)
    if np.ptp(usual) <= 1e-13 * abs(middle):
        column[:] = middle
    elif np.ptp(usual) <= rounding and len(np.unique(usual)) < len(usual) / 10:
        column[:] = 0
    return column
