"""Sampling the hierarchical model, and checking the run by the model's exact conditionals.

The model has no closed form. But under the true posterior, a variable's conditional distribution
function at its own draw is uniform. The conditionals come from the model as published, with every
true difference in it, so they also test the mixture by which the PyMC model integrates those out.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ab_pymc.algorithms.differences import SIGMA_LIMIT, Differences
from ab_pymc.arguments import Floats
from ab_pymc.inference.check import Check, check_draws
from ab_pymc.inference.diagnostics import Diagnostics, diagnose
from ab_pymc.inference.judge import Mean, Probability, Quantity, Reference, below
from ab_pymc.inference.nuts import sample_nuts
from ab_pymc.inference.sampling import Sampling

if TYPE_CHECKING:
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
    unit = differences.orientation * float(differences.deviations.mean())
    return sample_data(model_data(differences, unit), unit, differences.labels, sampling)


def sample_data(
    data: dict[str, Floats], unit: float, labels: tuple[str, ...], sampling: Sampling
) -> HierarchicalRun:
    """Run NUTS on the model's own data."""
    from ab_pymc.algorithms import models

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
    return HierarchicalRun(trace, data, unit, labels, sampling, diagnostics)


def _renumbered(group: Dataset) -> Dataset:
    """A thinned group, copied so that the whole run can be freed."""
    if "draw" not in group.dims:
        return group
    return group.assign_coords(draw=np.arange(group.sizes["draw"])).copy(deep=True)


def check_conditionals(fit: HierarchicalRun, rng: np.random.Generator) -> Check:
    """Compare delta0, sigma0 and every data set's sigma with their conditional distributions."""
    data, delta = fit.data, fit.delta
    nu, delta0, sigma0 = (fit[name][..., None] for name in ("nu", "delta0", "sigma0"))
    # The t as a normal with a Gamma precision, whose conditional is Gamma again.
    precision = rng.gamma((nu + 1) / 2, 2 / (nu + ((delta - delta0) / sigma0) ** 2))

    weight = 1 / (sigma0**2 / precision + fit["sigma"] ** 2 * data["noise"])
    centre, scale = (weight * data["mean"]).sum(-1) / weight.sum(-1), weight.sum(-1) ** -0.5
    limit = data["delta0_limit"]
    low, at, high = (special.ndtr((x - centre) / scale) for x in (-limit, fit["delta0"], limit))
    between = (precision * (delta - delta0) ** 2).sum(-1)
    population = {
        "delta0": (at - low) / (high - low),
        "sigma0": _deviation_level(
            fit["sigma0"], delta.shape[-1], between, 0.0, data["sigma0_limit"]
        ),
    }
    within = data["squares"] + (data["mean"] - delta) ** 2 / data["noise"]
    sigmas = _deviation_level(
        fit["sigma"], data["degrees"] + 1, within, data["sigma_floor"], SIGMA_LIMIT
    )

    found: list[Quantity] = [
        Probability(name, f"{level:.0%}", below(level, name), level, source=_AGAINST)
        for name in population
        for level in _LEVELS
    ]
    for i, label in enumerate(fit.labels):
        found.append(Mean("sigma", label, itemgetter(i), 0.5, sd=12**-0.5, source=_AGAINST))
    levels = population | dict(enumerate(np.moveaxis(sigmas, -1, 0)))
    return check_draws(Reference(found, [_NOTE]), levels, fit.diagnostics)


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
