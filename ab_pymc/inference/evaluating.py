"""What is read off any PyMC model without compiling it: starts, and its variables at many draws.

This module loads PyMC.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from numpy.typing import NDArray
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.model.transform.conditioning import remove_value_transforms
from pytensor.graph import Variable, rewrite_graph, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from xarray import DataTree

from ab_pymc.errors import InputError
from ab_pymc.inference.datatree import unflattened
from ab_pymc.inference.modelling import PYMC_LOCK
from ab_pymc.inference.sampling import Sampling
from ab_pymc.messages import warn
from ab_pymc.progress import quiet_pymc
from ab_pymc.wording import quoted

type Arrays = dict[str, NDArray[Any]]

UNCOMPILED = "FAST_COMPILE"
_TRIES = 100


def at_draws(model: pm.Model, outputs: Mapping[str, Variable]) -> Callable[[Arrays], Arrays]:
    """A function from (chain, draw, ...) arrays of the model's value variables to the outputs."""
    many = {
        each: pytensor.tensor.tensor(dtype=each.dtype, shape=(None, *each.type.shape))
        for each in model.value_vars
    }
    graphs = model.replace_rvs_by_values(list(outputs.values()))
    # A parameter out of its range then costs that draw its density, and not every draw an error.
    checks = in2out(local_check_parameter_to_ninf_switch)
    graphs = rewrite_graph(graphs, include=(), custom_rewrite=checks)
    results = vectorize_graph(graphs, many)
    function = pytensor.function(
        list(many.values()), results, mode=UNCOMPILED, on_unused_input="ignore"
    )

    def evaluate(values: Arrays) -> Arrays:
        given = [np.asarray(values[each.name], each.dtype) for each in many]
        sample = given[0].shape[:2]
        with PYMC_LOCK, np.errstate(all="ignore"):
            found = function(*(x.reshape(-1, *x.shape[2:]) for x in given))
        arrays = {}
        for (name, output), x in zip(outputs.items(), found, strict=True):
            own = x.shape[x.ndim - output.ndim :]  # one that ignores the draws has no other axis
            arrays[name] = (
                np.broadcast_to(x, (sample[0] * sample[1], *own)).reshape(*sample, *own).copy()
            )
        return arrays

    return evaluate


def shown_variables(model: pm.Model) -> dict[str, Variable]:
    """What a posterior holds: the free variables and the deterministics."""
    return {each.name: each for each in (*model.free_RVs, *model.deterministics)}


def untransformed(model: pm.Model) -> pm.Model:
    """A copy whose value variables are the free variables themselves."""
    with model:  # or the copy would join a model that the caller has open
        return remove_value_transforms(without_initvals(model))


def without_initvals(model: pm.Model) -> pm.Model:
    """A shallow copy. PyMC refuses to rewrite a model whose variables have an ``initval``."""
    other = object.__new__(type(model))
    other.__dict__ = model.__dict__ | {"rvs_to_initial_values": dict.fromkeys(model.free_RVs)}
    return other


class Starts:
    """Where chains start, in the transformed variables: as given, or else near PyMC's own point."""

    def __init__(self, model: pm.Model, initvals: Any = None) -> None:
        given = initvals if isinstance(initvals, list | tuple) else [initvals or {}]
        names = {each.name: model.rvs_to_values[each].name for each in model.free_RVs}
        if not all(isinstance(each, Mapping) and set(each) <= set(names) for each in given):
            raise InputError(
                f"initvals must be a dict of values for {quoted(names)}, or a list with one such "
                "dict for each chain."
            )
        make = pm.initial_point.make_initial_point_fn
        self._centres = [make(model=model, overrides=dict(each))(0) for each in given]
        self._fixed = [{names[name] for name in each} for each in given]
        self._log_density = model.compile_logp(mode=UNCOMPILED)

    def __len__(self) -> int:
        return len(self._centres)

    def jittered(self, chain: int, rng: np.random.Generator) -> Arrays:
        """Within 1 of the centre, as in ``pm.sample``."""
        centre, fixed = self._centres[chain % len(self)], self._fixed[chain % len(self)]
        return {
            name: x.copy()
            if name in fixed or x.dtype.kind != "f"
            else np.asarray(x + rng.uniform(-1, 1, x.shape))
            for name, x in centre.items()
        }

    def possible(self, chain: int, rng: np.random.Generator) -> Arrays:
        """The same, drawn again until it has some density."""
        for _ in range(_TRIES):
            with np.errstate(all="ignore"):
                if np.isfinite(self._log_density(point := self.jittered(chain, rng))):
                    return point
        raise RuntimeError("The model has no density where its chains start. Give initvals.")

    def refuse_other_than(self, chains: int) -> None:
        if len(self) not in (1, chains):
            raise InputError(f"initvals has {len(self)} starts for {chains} chains. Give one each.")


def with_criticism(idata: DataTree, model: pm.Model, sampling: Sampling) -> DataTree:
    """Add the groups that predictive checks, LOO and prior sensitivity read."""
    seed, how = sampling.branch("predictive").seed, {"compile_kwargs": {"mode": UNCOMPILED}}
    with PYMC_LOCK, without_initvals(model), quiet_pymc(), np.errstate(all="ignore"):
        pm.stats.compute_log_prior(idata, progressbar=False, **how)
        if model.observed_RVs:
            pm.compute_log_likelihood(idata, progressbar=False, **how)
        try:
            if model.potentials:
                raise NotImplementedError("it has a Potential")
            idata.update(pm.sample_prior_predictive(sampling.draws, random_seed=seed, **how))
            if model.observed_RVs:
                new = pm.sample_posterior_predictive(
                    idata, random_seed=seed + 1, progressbar=False, **how
                )
                idata.update(new)
        except NotImplementedError as error:
            warn(
                "groups-left-out",
                f"The tree has no predictive groups, as the model cannot be simulated ({error}).",
            )
    for group in ("log_prior", "log_likelihood"):
        for logs in idata[group].data_vars.values() if group in idata else ():
            flat = logs.to_numpy().reshape(sampling.total, -1)
            logs[...] = unflattened(flat, sampling.rng("jitter"), always=True).reshape(logs.shape)
    return idata


def unravelled(model: pm.Model, points: NDArray[Any], shapes: Sequence[tuple[int, ...]]) -> Arrays:
    """The value variables, from (chain, draw, position) with all of them end to end."""
    parts = np.split(points, np.cumsum([np.prod(shape, dtype=int) for shape in shapes])[:-1], -1)
    return {
        each.name: part.reshape(*points.shape[:2], *shape)
        for each, part, shape in zip(model.value_vars, parts, shapes, strict=True)
    }
