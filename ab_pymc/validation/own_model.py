"""Rounds of simulation-based calibration on a user's own PyMC model. This module loads PyMC."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.model.fgraph import clone_model

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference import evaluating, samplers
from ab_pymc.inference.diagnostics import diagnose
from ab_pymc.inference.modelling import PYMC_LOCK
from ab_pymc.inference.sampling import Sampling
from ab_pymc.validation.simulations import Simulation

MOST_ELEMENTS = 8  # of any one variable, that are tested


class ModelSimulator:
    """Gives a copy of the model new data in each round. The user's own model is never changed."""

    def __init__(
        self, model: pm.Model, sampler: samplers.SamplerChoice, settings: Mapping[str, Any]
    ) -> None:
        _refuse_unfit(model)
        with PYMC_LOCK, model:
            self._model, self._data = _with_new_data(model)
            self._forward = [*self._model.free_RVs, *self._model.observed_RVs]
            self._draw = pm.compile([], self._forward, random_seed=0, mode=evaluating.UNCOMPILED)
            try:
                self._simulate(0)
            except NotImplementedError as error:
                raise InputError(
                    f"Calibration draws truths from the prior, and data from those, but this model "
                    f"cannot be simulated ({error}). Give every variable a proper prior."
                ) from None
            plain, data = _with_new_data(evaluating.untransformed(model))
            self._plain_data = data
            self._likelihood = evaluating.at_draws(plain, {"log likelihood": plain.observedlogp})
        self._sample = samplers.prepare(self._model, sampler, settings)

    def __call__(self, sampling: Sampling) -> Simulation:
        with PYMC_LOCK:
            truth = self._simulate(sampling.branch("truth").seed)
            for name, shared in (*self._data.items(), *self._plain_data.items()):
                shared.set_value(truth[name])
        tree, names = self._sample(sampling), [each.name for each in self._model.free_RVs]
        chains = {name: tree["posterior"][name].to_numpy() for name in names}
        both = {
            name: np.concatenate([truth[name][None], x.reshape(-1, *x.shape[2:])])[None]
            for name, x in chains.items()
        }
        quantities = {name: x[0] for name, x in (_elements(both) | self._likelihood(both)).items()}
        statistics = tree["sample_stats"].data_vars if "sample_stats" in tree else {}
        shape = chains[names[0]].shape[:2]
        sampled = {name: x[1:].reshape(shape) for name, x in quantities.items()}
        return Simulation(quantities, diagnose(sampled, statistics.get("diverging", False)))

    def _simulate(self, seed: int) -> dict[str, Any]:
        pm.pytensorf.reseed_rngs(pm.pytensorf.find_rng_nodes(self._forward), seed)
        return {each.name: np.array(x) for each, x in zip(self._forward, self._draw(), strict=True)}


def _refuse_unfit(model: pm.Model) -> None:
    if not (model.observed_RVs and model.free_RVs):
        raise InputError(
            "Calibration needs a model with free variables and observed ones. Give observed= any "
            "data of the right size: they are replaced by simulated ones."
        )
    if model.potentials:
        raise InputError(
            f"The model has a Potential, {model.potentials[0].name!r}, and simulated data would "
            "ignore it. Write it as a distribution, such as a pm.CustomDist with dist=."
        )


def _with_new_data(model: pm.Model) -> tuple[pm.Model, dict[str, Any]]:
    """A copy whose observed values can be set, and those values by name."""
    copy, data = clone_model(evaluating.without_initvals(model)), {}
    for each, initval in model.rvs_to_initial_values.items():
        if isinstance(initval, str | int | float | list | np.ndarray):
            copy.set_initval(copy[each.name], initval)
    for each in copy.observed_RVs:
        values = copy.rvs_to_values[each].eval(mode=evaluating.UNCOMPILED)
        data[each.name] = pytensor.shared(values, each.name, shape=values.shape)
        copy.rvs_to_values[each], copy.values_to_rvs[data[each.name]] = data[each.name], each
    return copy, data


def _elements(variables: Mapping[str, Floats]) -> dict[str, Floats]:
    """Single numbers by name, evenly spread through each (chain, draw, ...) array."""
    found = {}
    for name, values in variables.items():
        places = list(np.ndindex(values.shape[2:]))
        for at in np.unique(np.linspace(0, len(places) - 1, MOST_ELEMENTS).round().astype(int)):
            label = f"{name}{list(places[at])}" if places[at] else name
            found[label] = values[(..., *places[at])]
    return found
