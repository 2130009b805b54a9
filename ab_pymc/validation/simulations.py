"""One round of simulation-based calibration: a truth from the prior, data from it, and a fit."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from ab_pymc import arguments, conjugate
from ab_pymc.agnostic.models.dirichlet import DirichletPosterior
from ab_pymc.agnostic.problem import PRIOR_STRENGTH, Problem
from ab_pymc.agnostic.ranks import Wins
from ab_pymc.agnostic.run import Run
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.diagnostics import Diagnostics, diagnose
from ab_pymc.inference.external import ExternalDraws
from ab_pymc.inference.modelling import PYMC_LOCK
from ab_pymc.inference.sampling import Sampling

if TYPE_CHECKING:
    import pymc as pm

    from ab_pymc.inference.samplers import SamplerChoice

_MOST_ELEMENTS = 8  # of any one variable of a user's model, that are tested
# Enough predictors that most corners go unseen and are merged, as in real tables.
_CORNERS = np.array(list(product([0.0, 1.0], repeat=8)))
_ROWS = 30
_TEN = np.zeros(10)
# Each prior, and data that only give the size and the design of what is simulated.
FAMILIES: dict[str, tuple[conjugate.Family, dict[str, Any]]] = {
    "beta-binomial": (conjugate.BetaBinomial(2, 3), {"successes": 0, "trials": 20}),
    "dirichlet-multinomial": (
        conjugate.DirichletMultinomial(np.arange(1.0, 4)),
        {"counts": [20, 0, 0]},
    ),
    "gamma-poisson": (conjugate.GammaPoisson(3, 0.5), {"counts": _TEN}),
    "normal-known-variance": (conjugate.NormalKnownVariance(1, 2, 3), {"x": _TEN}),
    "normal-known-mean": (conjugate.NormalKnownMean(3, 2, 1), {"x": _TEN}),
    "normal-inverse-gamma": (conjugate.NormalInverseGamma(1, 0.5, 3, 2), {"x": _TEN}),
    "normal-wishart": (
        conjugate.NormalWishart(np.array([1.0, -1]), 0.5, 5, np.array([[2.0, 1], [1, 3]])),
        {"x": np.zeros((10, 2))},
    ),
    "linear-regression": (
        conjugate.LinearRegression(np.array([1.0, 0]), np.diag([0.5, 2]), 3, 2),
        {"x": np.vander(np.linspace(-1, 2, 10), 2), "y": _TEN},
    ),
}


@dataclass(frozen=True, eq=False)
class Simulation:
    """Each test quantity at the truth, followed by its value at every posterior draw.

    For the Dirichlet model, ``claims`` holds Pr(best) and ``best`` who truly was.
    """

    quantities: dict[str, Floats]
    diagnostics: Diagnostics | None
    claims: Floats | None = None
    best: int | None = None


def simulate_dirichlet(sampling: Sampling, method: str | Callable[..., Any]) -> Simulation:
    """The truth is drawn as the textbook would, over all the corners, by no code of the fit's."""
    rng = sampling.rng("truth")
    q = rng.dirichlet(np.full(len(_CORNERS), PRIOR_STRENGTH / len(_CORNERS)))
    losses, truth = rng.choice(_CORNERS, _ROWS, p=q), q @ _CORNERS
    if callable(method):
        diagnostics, draws = None, _users_draws(method, losses, sampling)
    else:
        run = Run.of(DirichletPosterior(Problem.of(losses, False)), sampling, method)
        diagnostics, draws = run.diagnostics, run.risk.reshape(sampling.total, -1)
    risk, errors = np.vstack([truth, draws]), losses.sum(axis=0)
    inside = risk.clip(1e-300, 1)
    likelihood = special.xlogy(errors, inside) + special.xlog1py(_ROWS - errors, -inside)
    quantities = {
        "risk of f1": risk[:, 0],
        "f1 less f2": risk[:, 0] - risk[:, 1],
        "least risk": risk.min(axis=1),
        "log likelihood": likelihood.sum(axis=1),
    }
    claims = Wins(draws).prob_best()
    return Simulation(quantities, diagnostics, claims, int(truth.argmin()))


def design_for(prior: conjugate.Family, data: Any) -> dict[str, Any]:
    """Clean data, of which only the size and the design count: the user's, or ten observations."""
    if data is not None:
        if not isinstance(data, Mapping):
            wanted = ", ".join(f"{name!r}: ..." for name in prior._DATA_DIMS)
            raise InputError(f"data must be a dict of what update takes: {{{wanted}}}.")
        return prior._problem(**data).data
    size = len(next(iter(prior._coords().values()), ()))
    if isinstance(prior, conjugate.DirichletMultinomial):
        return prior._data(20 * np.eye(size)[0])
    if isinstance(prior, conjugate.NormalWishart):
        return prior._data(np.zeros((10, size)))
    if isinstance(prior, conjugate.LinearRegression):
        return prior._data(np.cos(np.outer(np.linspace(0, 3, 10), range(size))), _TEN)
    return prior._data(0, 20) if isinstance(prior, conjugate.BetaBinomial) else prior._data(_TEN)


def simulate_family(
    prior: conjugate.Family,
    design: dict[str, Any],
    sampling: Sampling,
    method: str | Callable[..., Any],
) -> Simulation:
    rng = sampling.rng("truth")
    truth = prior._draw(rng, 1)
    data = prior._simulate({key: x[0] for key, x in truth.items()}, prior._data(**design), rng)
    problem = prior._problem(**data)
    if callable(method):
        reply = method(dict(data), draws=sampling.total, seed=_seed(sampling))
        theirs = ExternalDraws.of(reply, problem.layout())
        draws = {name: x.reshape(-1, *x.shape[2:]) for name, x in theirs.variables.items()}
        chains = {name: x.reshape(theirs.shape) for name, x in prior._quantities(draws).items()}
        diagnostics = diagnose(chains, False)
    elif method == "mcmc":
        fit = problem.fit(sampling)
        diagnostics, draws = fit.diagnostics, fit.parameters
    else:
        diagnostics, draws = None, problem.posterior._draw(sampling.rng("direct"), sampling.total)
    both = {key: np.concatenate([truth[key], draws[key]]) for key in truth}
    likelihood = prior._log_likelihood(both, problem.data).sum(axis=1)
    return Simulation(prior._quantities(both) | {"log likelihood": likelihood}, diagnostics)


def _seed(sampling: Sampling) -> int:
    return int(sampling.rng("seed").integers(2**31))


def _users_draws(fn: Callable[..., Any], losses: Floats, sampling: Sampling) -> Floats:
    reply = fn(losses.copy(), draws=sampling.total, seed=_seed(sampling))
    draws = arguments.finite_array("the reply of method", reply)
    if draws.shape != (sampling.total, losses.shape[1]):
        raise InputError(
            f"method returned shape {draws.shape}. Calibration needs draws of the risks, of shape "
            f"({sampling.total}, {losses.shape[1]})."
        )
    return draws


class ModelSimulator:
    """Gives a copy of the model new data in each round. The user's own model is never changed."""

    def __init__(
        self, model: pm.Model, sampler: SamplerChoice, settings: Mapping[str, Any]
    ) -> None:
        import pymc as pm

        from ab_pymc.inference import evaluating, samplers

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
        from pymc.pytensorf import find_rng_nodes, reseed_rngs

        reseed_rngs(find_rng_nodes(self._forward), seed)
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
    import pytensor
    from pymc.model.fgraph import clone_model

    from ab_pymc.inference import evaluating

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
        for at in np.unique(np.linspace(0, len(places) - 1, _MOST_ELEMENTS).round().astype(int)):
            label = f"{name}{list(places[at])}" if places[at] else name
            found[label] = values[(..., *places[at])]
    return found
