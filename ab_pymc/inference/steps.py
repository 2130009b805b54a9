"""MCMC by PyMC's own step methods, for what nutpie's NUTS cannot do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ab_pymc.inference.modelling import PYMC_LOCK
from ab_pymc.inference.sampler import refuse_too_few_draws
from ab_pymc.inference.sampling import Sampling
from ab_pymc.progress import progress

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree

_TUNE = 200


def sample_steps(
    model: pm.Model, steps: Sequence[Any], sampling: Sampling, *, tune: int, initvals: Any = None
) -> DataTree:
    """Run the chains one after another. Diagnose the result next."""
    import pymc as pm

    refuse_too_few_draws(sampling)
    label = f"Sampling {sampling.chains} chains of {sampling.draws:,} draws"
    total, done = sampling.chains * (tune + sampling.draws), 0
    with PYMC_LOCK, model, progress(label, total, sampling.progressbar) as report:

        def on_draw(**_: Any) -> None:
            nonlocal done
            done += 1
            report(done)

        trace = pm.sample(
            sampling.draws,
            tune=tune,
            chains=sampling.chains,
            cores=1,
            step=list(steps),
            initvals=initvals,
            random_seed=int(sampling.rng("steps").integers(2**63)),
            callback=on_draw,
            quiet=True,
            compute_convergence_checks=False,
        )
    if done < total:  # PyMC swallows Ctrl-C and returns what it has
        raise KeyboardInterrupt
    return trace


def sample_gibbs(
    model: pm.Model, categorical: str, start: int, sampling: Sampling
) -> dict[str, NDArray[Any]]:
    """(chain, draw) arrays by name: Gibbs steps for ``categorical``, slice steps for the rest."""
    import pymc as pm

    with PYMC_LOCK, model:
        others = [pm.Slice([rv]) for rv in model.free_RVs if rv.name != categorical]
        steps = [_gibbs_step(model[categorical]), *others]
    trace = sample_steps(model, steps, sampling, tune=_TUNE, initvals={categorical: start})
    return {rv.name: trace["posterior"][rv.name].to_numpy() for rv in model.free_RVs}


def _gibbs_step(variable: Any) -> Any:
    import pymc as pm

    class Gibbs(pm.CategoricalGibbsMetropolis):
        """Draws from the full conditional.

        PyMC's uniform proposals mix slowly among many categories, and its proportional ones
        divide by zero once a single category has all the probability.
        """

        def metropolis_proportional(self, q: Any, logp: Any, _: float, dim: int, k: int) -> float:
            logs = np.empty(k)
            for category in range(k):
                q.data[dim] = category
                logs[category] = logp(q)
            q.data[dim] = chosen = np.argmax(logs - logs.max() + self.rng.gumbel(size=k))
            return float(logs[chosen])

    return Gibbs([variable], proposal="proportional")
