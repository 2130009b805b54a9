"""The hierarchical t-test: two algorithms cross-validated on many data sets.

The model has no closed form. But under the true posterior, a variable's conditional distribution
function at its own draw is uniform, and that is the check. The conditionals come from the model as
published, with every true difference in it, so they also test the mixture by which the PyMC model
integrates those out.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from ab_pymc import arguments
from ab_pymc.agnostic.warnings import convergence_warning
from ab_pymc.algorithms.check import Given, printed_difference
from ab_pymc.algorithms.differences import SIGMA_LIMIT, Differences
from ab_pymc.algorithms.result import (
    REGIONS,
    Evidence,
    Result,
    answer,
    largest,
    naming_test,
    outcomes,
)
from ab_pymc.arguments import Floats, Seed
from ab_pymc.errors import InputError
from ab_pymc.inference.check import recomputed
from ab_pymc.inference.diagnostics import Diagnostics, diagnose, effective_draws
from ab_pymc.inference.judge import Mean, Probability, Quantity, Reference, below
from ab_pymc.inference.nuts import sample_nuts
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling
from ab_pymc.messages import collecting
from ab_pymc.wording import counted, listed

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure
    from xarray import Dataset, DataTree

_POPULATION = ("delta0", "sigma0", "nu")
# (thinning, target_accept). A second, longer run with shorter steps follows only if the first
# fails its diagnostics: nu has two modes when it is doubtful whether a data set is an outlier.
_RUNS = ((1, 0.9), (6, 0.97))

_LEVELS = (0.1, 0.5, 0.9)
_AGAINST = "exact conditional"
_NOTE = (
    "This model has no closed form. Conditionals reveal a wrong shape, but not a mode that no "
    "chain found."
)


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
        return models.hierarchical_model(model_data(self.differences, unit))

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

    def _evidence(self, sampling: Sampling) -> Evidence:
        from scipy import stats

        given, posterior = self._as_given(2), self.idata["posterior"]
        drawn = {str(name): values.to_numpy() for name, values in posterior.data_vars.items()}
        found, levels = conditionals(drawn, given, self.differences.labels, sampling.rng("check"))
        new = stats.t(drawn["nu"], drawn["delta0"], drawn["sigma0"])
        low, high = new.cdf(-given.rope), new.sf(given.rope)
        sides = [low, (1 - low - high) * (given.rope > 0), high]
        likeliest = np.argmax(sides[::-1] if given.higher_is_better else sides, axis=0)
        for k, (_, shown) in enumerate(outcomes(self)):
            found.append(recomputed("answer", REGIONS[k], shown, np.mean(likeliest == k), 1e-3))
        centre = [drawn["delta0"].mean(), *np.percentile(drawn["delta0"], [2.5, 97.5])]
        found += printed_difference(self.difference(), centre)
        summary, tolerance = self.summary(), 1e-9 * np.abs(drawn["delta"]).max()
        each = drawn["delta"].reshape(-1, len(summary))
        columns = given.by_data_set["mean"], each.mean(0), *np.percentile(each, [2.5, 97.5], 0)
        for name, values in zip(("observed", "shrunk", "lower", "upper"), columns, strict=True):
            gap = np.abs(summary[name].to_numpy() - values).max()
            found.append(recomputed("summary", f"largest error of {name}", gap, 0, tolerance))
        return Reference(found, [_NOTE]), levels, self.diagnostics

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
            a, b, "data sets by scores", rope, higher_is_better, names, folds
        )
        given = Given.of(a, b, "data sets by scores", folds, names, rope, higher_is_better)
    return hierarchical_result(differences, sampling)._warned(said.warnings, given)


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
    fit = sample(differences, sampling)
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


@dataclass(frozen=True, eq=False)
class HierarchicalRun:
    """One run of the model. Times ``unit``, which has a sign, its differences are the user's."""

    trace: DataTree
    data: dict[str, Floats]
    unit: float
    labels: tuple[str, ...]
    sampling: Sampling
    diagnostics: Diagnostics

    def __getitem__(self, name: str) -> Floats:
        return self.trace["posterior"][name].to_numpy()

    @cached_property
    def delta(self) -> Floats:
        """Each data set's true difference: pick a normal of the mixture, then update it."""
        from ab_pymc.algorithms.models import normal_mixture

        rng = self.sampling.rng("true differences")
        centre = self["delta0"]
        weights, variances = normal_mixture(self["nu"][..., None])
        variances = variances * self["sigma0"][..., None] ** 2
        noises = self["sigma"] ** 2 * self.data["noise"]
        delta = np.empty_like(noises)
        for i, mean in enumerate(self.data["mean"]):
            noise = noises[..., i]
            total = variances + noise[..., None]
            odds = weights * np.exp(-((mean - centre)[..., None] ** 2) / (2 * total)) / total**0.5
            running = odds.cumsum(axis=-1)
            picked = (running < rng.random((*centre.shape, 1)) * running[..., -1:]).sum(axis=-1)
            prior = np.take_along_axis(variances, picked[..., None], axis=-1)[..., 0]
            trust = prior / (prior + noise)
            delta[..., i] = rng.normal(centre + trust * (mean - centre), np.sqrt(trust * noise))
        return delta

    @cached_property
    def idata(self) -> DataTree:
        """The draws in the user's units."""
        idata = self.trace.copy()
        each, size = ("chain", "draw", "dataset"), abs(self.unit)
        population = self.trace["posterior"].to_dataset()[list(_POPULATION)]
        idata["posterior"] = population.assign(
            delta0=self.unit * population["delta0"],
            sigma0=size * population["sigma0"],
            delta=(each, self.unit * self.delta),
            sigma=(each, size * self["sigma"]),
        ).assign_coords(dataset=list(self.labels))
        return idata


def model_data(differences: Differences, unit: float) -> dict[str, Floats]:
    """The sufficient statistics and the limits of the uniform priors, measured in ``unit``."""
    size = abs(unit)
    deviations = differences.deviations / size
    between = differences.means.std(ddof=1) / size
    return {
        **differences.statistics(unit),
        "delta0_limit": np.array(np.abs(np.concatenate(differences.sets)).max() / size),
        # Equal means would otherwise leave sigma0 no room at all.
        "sigma0_limit": np.array(max(SIGMA_LIMIT * between, 1.0)),
        # Without a floor, zero variance makes the posterior improper.
        "sigma_floor": np.where(deviations > 0, 0.0, deviations[deviations > 0].min()),
    }


def sample(differences: Differences, sampling: Sampling) -> HierarchicalRun:
    """Run NUTS on differences of which at least one data set's vary."""
    from ab_pymc.algorithms import models

    unit = differences.orientation * float(differences.deviations.mean())
    data = model_data(differences, unit)
    model, keep = models.hierarchical_model(data), [*_POPULATION, "sigma"]
    for thinning, target_accept in _RUNS:
        longer = replace(sampling, draws=thinning * sampling.draws)
        whole = sample_nuts(model, longer, keep, target_accept=target_accept)
        trace = whole.isel(draw=slice(None, None, thinning)).map_over_datasets(_renumbered)
        posterior = trace["posterior"]
        diagnostics = diagnose(
            {name: posterior[name] for name in _POPULATION}, whole["sample_stats"]["diverging"]
        )
        if diagnostics.passed:
            break
    return HierarchicalRun(trace, data, unit, differences.labels, sampling, diagnostics)


def _renumbered(group: Dataset) -> Dataset:
    """A thinned group, copied so that the whole run can be freed."""
    if "draw" not in group.dims:
        return group
    return group.assign_coords(draw=np.arange(group.sizes["draw"])).copy(deep=True)


def conditionals(
    drawn: dict[str, Floats], given: Given, labels: Sequence[str], rng: np.random.Generator
) -> tuple[list[Quantity], dict[Any, Floats]]:
    """Where delta0, sigma0 and each sigma lie in their conditionals, all in the user's units."""
    data, delta, sigma = given.statistics(1.0), drawn["delta"], drawn["sigma"]
    deviations = given.by_data_set["sd"].to_numpy()
    nu, delta0, sigma0 = (drawn[name][..., None] for name in ("nu", "delta0", "sigma0"))
    # The t as a normal with a Gamma precision, whose conditional is Gamma again.
    precision = rng.gamma((nu + 1) / 2, 2 / (nu + ((delta - delta0) / sigma0) ** 2))

    weight = 1 / (sigma0**2 / precision + sigma**2 * data["noise"])
    centre, scale = (weight * data["mean"]).sum(-1) / weight.sum(-1), weight.sum(-1) ** -0.5
    limit = max(np.abs(gaps).max() for gaps in given.gaps)
    low, at, high = (special.ndtr((x - centre) / scale) for x in (-limit, drawn["delta0"], limit))
    between = (precision * (delta - delta0) ** 2).sum(-1)
    widest = max(SIGMA_LIMIT * data["mean"].std(ddof=1), deviations.mean())
    population = {
        "delta0": (at - low) / (high - low),
        "sigma0": _deviation_level(drawn["sigma0"], delta.shape[-1], between, 0.0, widest),
    }
    within = data["squares"] + (data["mean"] - delta) ** 2 / data["noise"]
    floors = (deviations == 0) * deviations[deviations > 0].min()
    sigmas = _deviation_level(
        sigma, data["degrees"] + 1, within, floors, SIGMA_LIMIT * deviations.mean()
    )

    found: list[Quantity] = [
        Probability(name, f"{level:.0%}", below(level, name), level, source=_AGAINST)
        for name in population
        for level in _LEVELS
    ]
    for i, label in enumerate(labels):
        found.append(Mean("sigma", label, itemgetter(i), 0.5, sd=12**-0.5, source=_AGAINST))
    return found, population | dict(enumerate(np.moveaxis(sigmas, -1, 0)))


def _deviation_level(
    sigma: Floats, count: Floats | int, squares: Floats, low: Floats | float, high: Floats | float
) -> Floats:
    """The distribution function of a normal's deviation under a uniform prior on (low, high)."""
    with np.errstate(divide="ignore"):  # a lower limit of 0 is an infinite precision
        start, at, end = (
            special.gammainc((count - 1) / 2, squares / (2 * np.square(x)))
            for x in (low, sigma, high)
        )
        # Under a floor far above the data all three underflow; there the density is a power.
        power = 1 - (np.asarray(low) / sigma) ** (count - 1)
    usable = start > 1e-280
    return np.where(usable, (start - at) / np.where(usable, start - end, 1), power)
