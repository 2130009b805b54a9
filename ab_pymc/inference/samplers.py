"""Any sampler on any model: compiled once, and then run with any seed.

The starts, and the model's variables at many draws, are read off without compiling. This module
loads PyMC.
"""

from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pymc.model.transform.conditioning import remove_value_transforms
from pytensor.graph import Variable, rewrite_graph, vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from xarray import DataTree

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.external import held_variables
from ab_pymc.inference.modelling import PYMC_LOCK, as_datatree, compiling_repeatably, unflattened
from ab_pymc.inference.nuts import TUNE, compile_for_nuts, refuse_too_few_draws, run_nuts
from ab_pymc.inference.sampling import Sampling
from ab_pymc.inference.user_sampler import (
    Arrays,
    FlatDensity,
    UserSampler,
    draws_in,
    statistics_in,
    vectors_in,
)
from ab_pymc.io.chains import whole_variables
from ab_pymc.messages import option, warn
from ab_pymc.progress import progress, quiet_pymc
from ab_pymc.wording import quoted

type Prepared = Callable[[Sampling], DataTree]
type SamplerChoice = str | Callable[..., Any]

_STEP_TUNE = 1000
# One run of SMC gives one evidence, so its error is known only from the spread of several.
_FEWEST_RUNS = 12
_FEWEST_PARTICLES = 500

_GIBBS_TUNE = 200
# The names by which ArviZ knows these statistics.
_RENAMED = {
    "depth": "tree_depth",
    "tree_size": "n_steps",
    "mean_tree_accept": "acceptance_rate",
    "model_logp": "lp",
}

UNCOMPILED = "FAST_COMPILE"
_TRIES = 100


def prepare(model: pm.Model, sampler: SamplerChoice, settings: Mapping[str, Any]) -> Prepared:
    """The sampler, with its own settings. It reads the model's data anew in each run."""
    name = name_of(sampler)
    if "seed" in settings:
        raise InputError("Give random_seed in place of seed. Each run's own seed is made from it.")
    with compiling_repeatably(), model, quiet_pymc():
        if callable(sampler):
            call = UserSampler(sampler, settings)
            return (_users_flat if call.is_flat else _users)(model, call)
        if model.discrete_value_vars and name not in ("metropolis", "smc"):
            raise InputError(f"{name!r} cannot sample discrete variables. Use 'metropolis'.")
        try:
            return _SAMPLERS[name](model, **settings)
        except TypeError as error:
            if "argument" not in str(error):
                raise
            raise InputError(f"The sampler {name!r} cannot take these settings: {error}.") from None


def name_of(sampler: SamplerChoice) -> str:
    """A sampler as the output names it. An unknown one is refused."""
    if callable(sampler):
        return getattr(sampler, "__name__", "your function")
    return arguments.choice("sampler", sampler, _SAMPLERS)


def _nutpie(
    model: pm.Model, tune: int = TUNE, target_accept: float = 0.8, initvals: Any = None, **own: Any
) -> Prepared:
    tune = arguments.whole_number("tune", tune, at_least=1)
    target_accept = arguments.number("target_accept", target_accept, above=0, below=1)
    starts, compiled = Starts(model, initvals), compile_for_nuts(model, shown_variables(model))
    if len(starts) > 1:
        raise InputError("nutpie takes one dict of initvals. For one a chain, use 'pymc-nuts'.")

    def start(seed: int) -> Any:
        point = starts.jittered(0, np.random.default_rng(seed))
        return np.concatenate([point[each.name].ravel() for each in model.value_vars])

    def sample(sampling: Sampling) -> DataTree:
        return run_nuts(compiled.with_present_data(), sampling, tune, target_accept, start, **own)

    return sample


def _by_steps(
    method: Any, model: pm.Model, tune: int = _STEP_TUNE, initvals: Any = None, **own: Any
) -> Prepared:
    """Run a step method as ``pm.sample`` does, but compile nothing anew for each run."""
    step, tune = method(**own), arguments.whole_number("tune", tune)
    starts, outputs = Starts(model, initvals), at_draws(model, shown_variables(model))
    untuned = step.sampling_state

    def sample(sampling: Sampling) -> DataTree:
        refuse_too_few_draws(sampling)
        label = f"Sampling {sampling.chains} chains of {sampling.draws:,} draws"
        length, points, statistics = tune + sampling.draws, [], []
        with (
            PYMC_LOCK,
            progress(label, sampling.chains * length, sampling.progressbar) as report,
            np.errstate(all="ignore"),  # a wild proposal overflows, and is rejected
        ):
            for chain, point in enumerate(starts.of_chains(sampling)):
                step.sampling_state = deepcopy(untuned)
                seed = sampling.rng("steps", chain).integers(2**63)
                step.setup_chain(np.random.default_rng(seed), tune, sampling.draws)
                for number in range(length):
                    if number == tune:
                        step.stop_tuning()
                    point, said = step.step(point)
                    if number >= tune:
                        points.append(point)
                        statistics.append(said)
                    report(chain * length + number + 1)
        shape = sampling.chains, sampling.draws
        values = {name: np.array([point[name] for point in points]) for name in points[0]}
        values = {name: x.reshape(*shape, *x.shape[1:]) for name, x in values.items()}
        return _tree(model, outputs(values), sample_stats=_gathered(statistics, shape))

    return sample


def _smc(model: pm.Model, kernel: Any = pm.smc.IMH, **own: Any) -> Prepared:
    """Each chain is a population of particles, moved from the prior to the posterior."""
    particles, outputs = kernel(model=model, **own), at_draws(model, shown_variables(model))
    # The kernel's own would copy its compiled functions, and compile its draws from the prior.
    particles.set_rng = lambda rng: None
    make = pm.initial_point.make_initial_point_fn
    from_prior = make(model=without_initvals(model), default_strategy="prior")

    def population(sampling: Sampling, chain: int) -> Any:
        rng, particles.draws = sampling.rng("smc", chain), sampling.draws
        points = [from_prior(int(seed)) for seed in rng.integers(2**63, size=sampling.draws)]
        particles.initialize({name: [each[name] for each in points] for name in points[0]}, rng)
        while particles.beta < 1:
            particles.update_beta_and_weights()
            particles.step()
        return particles.tempered_posterior

    def sample(sampling: Sampling) -> DataTree:
        with PYMC_LOCK, np.errstate(all="ignore"):
            points = np.array([population(sampling, chain) for chain in range(sampling.chains)])
        values, start = {}, 0
        for name, (shape, size) in particles.var_info.items():
            values[name] = points[..., start : start + size].reshape(*points.shape[:2], *shape)
            start += size
        return _tree(model, outputs(values))

    return sample


def _advi(model: pm.Model, n: int = 20_000, full_rank: bool = False, **own: Any) -> Prepared:
    """One fit of ``n`` steps. All the chains are then independent draws from it."""
    n, kind = arguments.whole_number("n", n, at_least=1), pm.FullRankADVI if full_rank else pm.ADVI
    inference, outputs = kind(model=model, random_seed=0), at_draws(model, shown_variables(model))
    # Without the score, PyMC's step uses the same noise every time, and the fit runs away.
    step, group = inference.objective.step_function(score=True, **own), inference.approx.groups[0]
    changing = [each.variable for each in step.maker.inputs if each.update is not None]
    at_first = [deepcopy(each.get_value()) for each in changing]
    moments = pytensor.function([], [group.mean, group.cov], mode=UNCOMPILED)

    def sample(sampling: Sampling) -> DataTree:
        rng = sampling.rng("advi")
        with PYMC_LOCK:
            for each, value in zip(changing, at_first, strict=True):
                is_rng = isinstance(value, np.random.Generator)
                each.set_value(np.random.default_rng(rng.integers(2**63)) if is_rng else value)
            for _ in range(n):
                step()
            mean, covariance = moments()
        if not np.isfinite([*mean, *covariance.ravel()]).all():
            raise FloatingPointError("ADVI's fit overflowed.")
        points = rng.multivariate_normal(mean, covariance, (sampling.chains, sampling.draws))
        values = {
            name: points[..., part].reshape(*points.shape[:2], *shape)
            for name, part, shape, _ in group.ordering.values()
        }
        return _tree(model, outputs(values))

    return sample


def _users(model: pm.Model, call: UserSampler) -> Prepared:
    """The function gives draws of the free variables, from which the rest follow."""
    plain = untransformed(model)
    outputs, point = at_draws(plain, shown_variables(plain)), plain.initial_point(0)
    layout = {
        name: [
            model.coords.get(dim) or range(size)
            for dim, size in zip(
                model.named_vars_to_dims.get(name) or x.shape, x.shape, strict=True
            )
        ]
        for name, x in point.items()
    }

    def sample(sampling: Sampling) -> DataTree:
        with model:
            reply = call(sampling, model=model)
        posterior = outputs(draws_in(reply, layout))
        if isinstance(reply, DataTree) and "sample_stats" in reply:
            tree = _tree(model, posterior)
            tree["sample_stats"] = reply["sample_stats"].to_dataset()
            return tree
        held = held_variables(reply)
        others = {n: held[n] for n in whole_variables(held) if n not in model.named_vars}
        return _with_statistics(model, posterior, others)

    return sample


def _users_flat(model: pm.Model, call: UserSampler) -> Prepared:
    """The function moves among flat vectors of the transformed variables."""
    density, starts = FlatDensity(model), Starts(model, call.initvals)
    outputs = at_draws(model, shown_variables(model))

    def sample(sampling: Sampling) -> DataTree:
        start = np.array([density.joined(point) for point in starts.of_chains(sampling)])
        reply = call(sampling, logp=density.logp, grad=density.grad, start=start)
        vectors, statistics = vectors_in(reply, density.size)
        return _with_statistics(model, outputs(density.split(vectors)), statistics)

    return sample


def _with_statistics(model: pm.Model, posterior: Arrays, said: Mapping[str, Any]) -> DataTree:
    found = statistics_in(said, next(iter(posterior.values())).shape[:2])
    return _tree(model, posterior, **({"sample_stats": found} if found else {}))


def _tree(model: pm.Model, posterior: Arrays, **others: Arrays) -> DataTree:
    return as_datatree({"posterior": posterior, **others}, model.named_vars_to_dims, model.coords)


_SAMPLERS: dict[str, Callable[..., Prepared]] = {
    "nuts": _nutpie,
    "nutpie": _nutpie,
    "pymc-nuts": partial(_by_steps, pm.NUTS),
    "metropolis": partial(_by_steps, pm.Metropolis),
    "slice": partial(_by_steps, pm.Slice),
    "smc": _smc,
    "advi": _advi,
}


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
        steps = [_Gibbs([model[categorical]], proposal="proportional"), *others]
        method = partial(pm.step_methods.CompoundStep, steps)
        trace = _by_steps(method, model, _GIBBS_TUNE, {categorical: start})(sampling)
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


def log_evidence_runs(model: pm.Model, sampling: Sampling) -> Floats:
    """Independent estimates of the model's log evidence. The runs share the draws asked for."""
    runs = max(sampling.chains, _FEWEST_RUNS)
    particles = max(sampling.total // runs, _FEWEST_PARTICLES)
    label = f"Estimating the evidence by SMC: {runs} runs of {particles:,} particles"
    with compiling_repeatably(), progress(label, None, sampling.progressbar), quiet_pymc():
        try:
            with np.errstate(invalid="raise"):
                trace = pm.sample_smc(
                    particles,
                    model=model,
                    chains=runs,
                    cores=1,
                    random_seed=int(sampling.rng("smc").integers(2**63)),
                    progressbar=False,
                    compute_convergence_checks=False,
                    return_inferencedata=False,
                )
        except (ValueError, FloatingPointError) as error:
            raise InputError(
                "SMC could not estimate the evidence. It starts from draws of the prior, which "
                "overflow if that is very vague. Use a less vague prior, or leave out "
                f"{option('evidence', True)}."
            ) from error
    # Each run reports once for every stage, and only its last stage has the estimate.
    return np.array([stages[-1] for stages in trace.report.log_marginal_likelihood], dtype=float)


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

    def of_chains(self, sampling: Sampling) -> list[Arrays]:
        """The same for each chain, drawn again until it has some density."""
        if len(self) not in (1, sampling.chains):
            raise InputError(
                f"initvals has {len(self)} starts for {sampling.chains} chains. Give one each."
            )
        return [self._possible(at, sampling.rng("start", at)) for at in range(sampling.chains)]

    def _possible(self, chain: int, rng: np.random.Generator) -> Arrays:
        for _ in range(_TRIES):
            with PYMC_LOCK, np.errstate(all="ignore"):
                if np.isfinite(self._log_density(point := self.jittered(chain, rng))):
                    return point
        raise RuntimeError("The model has no density where its chains start. Give initvals.")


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
