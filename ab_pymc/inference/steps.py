"""MCMC by PyMC's own step methods. This module loads PyMC."""

from copy import deepcopy
from typing import Any

import numpy as np
import pymc as pm
from xarray import DataTree

from ab_pymc.inference.datatree import as_datatree
from ab_pymc.inference.evaluating import Arrays, Starts, at_draws, shown_variables
from ab_pymc.inference.modelling import PYMC_LOCK, compiling_repeatably
from ab_pymc.inference.sampler import refuse_too_few_draws
from ab_pymc.inference.sampling import Sampling
from ab_pymc.progress import progress

_GIBBS_TUNE = 200
# The names by which ArviZ knows these statistics.
_RENAMED = {
    "depth": "tree_depth",
    "tree_size": "n_steps",
    "mean_tree_accept": "acceptance_rate",
    "model_logp": "lp",
}


class Steps:
    """Runs a step method as ``pm.sample`` does, but compiles nothing anew for each run."""

    def __init__(self, model: pm.Model, step: Any, tune: int, initvals: Any = None) -> None:
        self._model, self._step, self._tune = model, step, tune
        self._untuned = step.sampling_state
        self._starts, self._outputs = (
            Starts(model, initvals),
            at_draws(model, shown_variables(model)),
        )

    def __call__(self, sampling: Sampling) -> DataTree:
        """Run the chains one after another. Diagnose the result next."""
        refuse_too_few_draws(sampling)
        self._starts.refuse_other_than(sampling.chains)
        label = f"Sampling {sampling.chains} chains of {sampling.draws:,} draws"
        step, length, points, statistics = self._step, self._tune + sampling.draws, [], []
        with (
            PYMC_LOCK,
            progress(label, sampling.chains * length, sampling.progressbar) as report,
            np.errstate(all="ignore"),  # a wild proposal overflows, and is rejected
        ):
            for chain in range(sampling.chains):
                point = self._starts.possible(chain, sampling.rng("start", chain))
                step.sampling_state = deepcopy(self._untuned)
                seed = sampling.rng("steps", chain).integers(2**63)
                step.setup_chain(np.random.default_rng(seed), self._tune, sampling.draws)
                for number in range(length):
                    if number == self._tune:
                        step.stop_tuning()
                    point, said = step.step(point)
                    if number >= self._tune:
                        points.append(point)
                        statistics.append(said)
                    report(chain * length + number + 1)
        shape = sampling.chains, sampling.draws
        values = {name: np.array([point[name] for point in points]) for name in points[0]}
        values = {name: x.reshape(*shape, *x.shape[1:]) for name, x in values.items()}
        groups = {"posterior": self._outputs(values), "sample_stats": _gathered(statistics, shape)}
        return as_datatree(groups, self._model.named_vars_to_dims, self._model.coords)


def _gathered(statistics: list[list[dict[str, Any]]], shape: tuple[int, int]) -> Arrays:
    """Each statistic by chain and draw. With a step method for each variable, it is their mean."""
    found: dict[str, list[Any]] = {}
    for method, first in enumerate(statistics[0]):
        for name in first.keys() - {"warning"}:
            values = np.reshape([said[method][name] for said in statistics], shape)
            found.setdefault(_RENAMED.get(name, name), []).append(values)
    return {name: np.mean(x, axis=0) if x[1:] else x[0] for name, x in sorted(found.items())}


def sample_gibbs(model: pm.Model, categorical: str, start: int, sampling: Sampling) -> Arrays:
    """(chain, draw) arrays by name: Gibbs steps for ``categorical``, slice steps for the rest."""
    with compiling_repeatably(), model:
        others = [pm.Slice([rv]) for rv in model.free_RVs if rv.name != categorical]
        step = pm.step_methods.CompoundStep(
            [_Gibbs([model[categorical]], proposal="proportional"), *others]
        )
        trace = Steps(model, step, _GIBBS_TUNE, {categorical: start})(sampling)
    return {rv.name: trace["posterior"][rv.name].to_numpy() for rv in model.free_RVs}


class _Gibbs(pm.CategoricalGibbsMetropolis):
    """Draws from the full conditional.

    PyMC's uniform proposals mix slowly among many categories, and its proportional ones divide by
    zero once a single category has all the probability.
    """

    def metropolis_proportional(self, q: Any, logp: Any, _: float, dim: int, k: int) -> float:
        logs = np.empty(k)
        for category in range(k):
            q.data[dim] = category
            logs[category] = logp(q)
        q.data[dim] = chosen = np.argmax(logs - logs.max() + self.rng.gumbel(size=k))
        return float(logs[chosen])
