"""The hierarchical t-test: two algorithms cross-validated on many data sets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from ab_pymc import arguments
from ab_pymc.agnostic.warnings import convergence_warning
from ab_pymc.algorithms import hierarchical_run
from ab_pymc.algorithms.differences import Differences
from ab_pymc.algorithms.hierarchical_run import HierarchicalRun, check_conditionals
from ab_pymc.algorithms.result import Result, answer, largest, naming_test
from ab_pymc.arguments import Floats, Seed
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check
from ab_pymc.inference.diagnostics import effective_draws
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling
from ab_pymc.messages import collecting
from ab_pymc.wording import counted, listed

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure
    from xarray import DataTree


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HierarchicalResult(Result):
    """The answer of :func:`hierarchical`.

    Attributes
    ----------
    shares
        (chain, draw, 3): each draw's probabilities of first, equivalent and second on a new data
        set. The answer is how often each of the three is the largest.
    """

    differences: Differences
    shares: Floats
    _fit: HierarchicalRun | None
    _PLOTS = ("simplex", "posterior", "shrinkage")

    @property
    def idata(self) -> DataTree:
        """Draws of ``delta0``, ``sigma0``, ``nu``, and each data set's ``delta`` and ``sigma``.

        Differences are the first algorithm's score minus the second's, in the scores' units.
        """
        return self._fitted().idata

    def summary(self, probability: float = 0.95) -> pd.DataFrame:
        """Each data set's ``observed`` mean difference, its ``shrunk`` one, and an interval."""
        tail = (1 - arguments.number("probability", probability, above=0, below=1)) / 2
        delta = self.idata["posterior"]["delta"].to_numpy()
        lower, upper = np.quantile(delta, [tail, 1 - tail], axis=(0, 1))
        columns = {"observed": self.differences.means, "shrunk": delta.mean(axis=(0, 1))}
        index = pd.Index(self.differences.labels, name="dataset")
        return pd.DataFrame({**columns, "lower": lower, "upper": upper}, index)

    def model(self) -> pm.Model:
        """The PyMC model, for differences over their mean within-set deviation."""
        from ab_pymc.algorithms import models

        unit = abs(self._fitted().unit)
        return models.hierarchical_model(hierarchical_run.model_data(self.differences, unit))

    def _plot(self, kind: str) -> Figure:
        from ab_pymc.render.algorithm_figures import hierarchical_difference, shrinkage, simplex

        if kind == "simplex":
            return simplex(self.shares, self._in_words())
        posterior, gaps = self.idata["posterior"], self.differences
        delta0, sigma0, nu = (posterior[x].to_numpy().ravel() for x in ("delta0", "sigma0", "nu"))
        if kind == "shrinkage":
            return shrinkage(self.summary(), delta0.mean(), self._in_words())
        # These are not the test's answer, which is about a new data set and so includes the spread.
        centre = self._in_words(gaps.by_winner(gaps.regions(delta0)).mean(axis=0))
        return hierarchical_difference(delta0, sigma0, nu, gaps.higher_is_better, centre)

    def _size(self) -> tuple[Floats, str]:
        centre = self.idata["posterior"]["delta0"].to_numpy()
        ends = np.quantile(centre, [0.025, 0.975])
        return np.append(centre.mean(), ends), "On a typical data set"

    def check(self, *, random_seed: Seed = None, progressbar: bool = True) -> Check:
        """Compare this run's draws with the model's exact conditional distributions."""
        return check_conditionals(
            self._fitted(), np.random.default_rng(arguments.seed(random_seed))
        )

    def _fitted(self) -> HierarchicalRun:
        if self._fit is None:
            raise InputError(f"{listed(self.names)} have identical scores, so nothing was sampled.")
        return self._fit


def hierarchical(
    a: Any,
    b: Any,
    *,
    folds: int | Sequence[int] | None = None,
    rope: float = 0.0,
    higher_is_better: bool = False,
    names: Sequence[str] | None = None,
    draws: int = DRAWS,
    chains: int = CHAINS,
    random_seed: Seed = None,
    progressbar: bool = True,
) -> HierarchicalResult:
    """Which of two algorithms will be better on a new data set, from every fold of many?

    The data sets' true differences come from one Student t, and each is seen through correlated
    folds (Corani et al., 2017). The model is sampled by MCMC.

    Parameters
    ----------
    a, b
        Data sets by scores, all runs together. Rows may differ in length; NaN marks a gap.
    folds
        The folds in one run, for all data sets or for each. It must be given.
    rope, higher_is_better, names
        As in :func:`correlated_t`.
    draws, chains, random_seed, progressbar
        As in :func:`ab_pymc.compare`.

    Returns
    -------
    HierarchicalResult
        The probabilities ``first``, ``equivalent`` and ``second``, with the draws and each data
        set's shrunk difference.
    """
    sampling = Sampling.of(draws, chains, random_seed, progressbar)
    with collecting() as said:
        differences = Differences.of(
            a,
            b,
            "data sets by scores",
            folds=folds,
            rope=rope,
            higher_is_better=higher_is_better,
            names=names,
        )
    return hierarchical_result(differences, sampling)._warned(said.warnings)


def hierarchical_result(differences: Differences, sampling: Sampling) -> HierarchicalResult:
    """The test on validated differences."""
    differences, warnings = differences.with_spread()
    both = listed(differences.names)
    if len(differences.sets) < 2:
        raise InputError(
            f"The hierarchical test learns how data sets differ, but {both} share only one data "
            f"set. Use the correlated t-test, {naming_test('correlated-t')}."
        )
    constant = [differences.labels[i] for i in np.flatnonzero(differences.deviations == 0)]
    if len(constant) == len(differences.sets):
        return _without_spread(differences, sampling, warnings)
    if constant:
        warnings["zero-variance"] = (
            f"The difference between {both} has zero variance on "
            f"{counted(len(constant), 'data set')} ({listed(constant, 3)}). There its deviation is "
            "taken to be at least the smallest seen on another."
        )
    fit = hierarchical_run.sample(differences, sampling)
    shares = differences.by_winner(_new_data_set(fit, differences.rope))
    wins = largest(shares)
    effective = min(sampling.total, *(effective_draws(wins[..., k]) for k in range(3)))
    return HierarchicalResult(
        **answer(differences, wins.mean(axis=(0, 1)), effective),
        test="hierarchical",
        warnings=warnings | convergence_warning(fit.diagnostics),
        diagnostics=fit.diagnostics,
        shares=shares,
        _fit=fit,
    )


def _new_data_set(fit: HierarchicalRun, rope: float) -> Floats:
    """Each draw's probabilities that a new difference is below, within and above the rope."""
    nu, centre, scale = fit["nu"], fit.unit * fit["delta0"], abs(fit.unit) * fit["sigma0"]
    below = special.stdtr(nu, (-rope - centre) / scale)
    above = special.stdtr(nu, (centre - rope) / scale)
    return np.stack([below, (1 - below - above).clip(0) * (rope > 0), above], axis=-1)


def _without_spread(
    differences: Differences, sampling: Sampling, warnings: dict[str, str]
) -> HierarchicalResult:
    both = listed(differences.names)
    if differences.means.any():
        raise InputError(
            f"The difference between {both} has zero variance on every data set, so the noise "
            "that the hierarchical test models has no scale. Use the signed-rank test on the data "
            f"sets' means, {naming_test('signed-rank')}."
        )
    identical = f"{both} have identical scores (zero variance), so they are equivalent."
    equivalent = np.array([0.0, 1.0, 0.0])
    return HierarchicalResult(
        **answer(differences, equivalent),
        test="hierarchical",
        warnings=warnings | {"zero-variance": identical},
        shares=np.broadcast_to(equivalent, (sampling.chains, sampling.draws, 3)),
        _fit=None,
    )
