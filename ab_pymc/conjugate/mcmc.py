"""A family's PyMC model, and sampling it with one compilation for each family and size."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from ab_pymc.arguments import Floats
from ab_pymc.blocks import Block, Grid, Paragraph, number_texts
from ab_pymc.errors import InputError
from ab_pymc.inference.diagnostics import Diagnostics, diagnose
from ab_pymc.inference.packing import packed, swappable
from ab_pymc.inference.sampler import Sampler, compile_model
from ab_pymc.inference.sampling import Sampling

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree

    from ab_pymc.conjugate.family import Data, Family, Points

_TARGET_ACCEPT = 0.95  # these models are tiny, so careful steps cost little
_samplers: dict[tuple[Any, ...], Sampler] = {}


@dataclass(frozen=True, eq=False)
class Conditioning:
    """A prior, clean data, and the posterior that the closed form gives."""

    prior: Family
    data: Data
    posterior: Family

    @property
    def observations(self) -> int:
        return len(self.data[self.prior._OBSERVED])

    @property
    def log_evidence(self) -> float:
        return self.prior.log_evidence(**self.data)


@dataclass(frozen=True, eq=False)
class Fit:
    """One diagnosed MCMC run on a problem.

    ``parameters`` holds the chains end to end; ``quantities`` holds each marginal's draws, as
    chains by draws.
    """

    problem: Conditioning
    sampling: Sampling
    idata: DataTree
    parameters: Points
    quantities: Points
    diagnostics: Diagnostics


def build_model(problem: Conditioning, *, reusable: bool = False) -> pm.Model:
    """The model. In a ``reusable`` one, even the transforms' constants can be swapped."""
    import pymc as pm

    prior = problem.prior
    coords = {"observation": range(problem.observations), **problem.posterior._coords()}
    with pm.Model(coords=coords) as model:
        transforms = problem.posterior._transforms(prior)
        if reusable:
            tensors = swappable(_all_constants(problem))
            given = {name: tensors[f"prior_{name}"] for name in prior._constants()}
            for name, transform in transforms.items():
                own = {key: tensors[f"{name}_{key}"] for key in _constants(transform)}
                transforms[name] = replace(transform, **own)
        else:
            given = {name: pm.Data(f"prior_{name}", x) for name, x in prior._constants().items()}
        for name, values in problem.data.items():
            given[name] = pm.Data(f"{name}_data", values, dims=prior._DATA_DIMS[name])
        prior._declare(SimpleNamespace(**given), transforms)
    return model


def fit(problem: Conditioning, sampling: Sampling) -> Fit:
    """Sample the problem's model by NUTS, diagnose the chains, and warn of any trouble."""
    sampler = _sampler(problem, sampling.progressbar)
    try:
        idata = sampler.sample(sampling, _inputs(problem), target_accept=_TARGET_ACCEPT)
    except RuntimeError as error:
        raise InputError(
            f"NUTS could not sample the model of {problem.prior}: its density may overflow. "
            "Use a less extreme prior or rescale the data. The closed form is not affected."
        ) from error
    _label(idata, problem)
    chains = {name: idata["posterior"][name].to_numpy() for name in problem.prior._PARAMETERS}
    parameters = {name: x.reshape(-1, *x.shape[2:]) for name, x in chains.items()}
    quantities = {
        name: x.reshape(sampling.chains, sampling.draws)
        for name, x in problem.posterior._quantities(parameters).items()
    }
    diagnostics = diagnose(quantities, idata["sample_stats"]["diverging"])
    diagnostics.warn()
    return Fit(problem, sampling, idata, parameters, quantities, diagnostics)


def _sampler(problem: Conditioning, progressbar: bool) -> Sampler:
    # The number of observations may change after compiling; the number of parameters may not.
    key = type(problem.prior), *map(np.shape, _all_constants(problem).values())
    if key not in _samplers:
        model = build_model(problem, reusable=True)
        sampler = compile_model(model, problem.prior._PARAMETERS, progressbar=progressbar)
        # nutpie would start every later run from the numbers that it was compiled with.
        start = partial(_starting_point, sampler.compiled.n_dim)
        _samplers[key] = replace(
            sampler, compiled=replace(sampler.compiled, initial_point_func=start)
        )
    return _samplers[key]


def _starting_point(size: int, seed: int) -> Floats:
    return np.random.default_rng(seed).uniform(-2, 2, size)


def _inputs(problem: Conditioning) -> dict[str, Any]:
    """The values of every ``pm.Data`` of the reusable model."""
    data = {f"{name}_data": np.array(x, order="C") for name, x in problem.data.items()}
    return data | packed(_all_constants(problem))


def _all_constants(problem: Conditioning) -> dict[str, Any]:
    constants = {f"prior_{name}": x for name, x in problem.prior._constants().items()}
    for name, transform in problem.posterior._transforms(problem.prior).items():
        constants |= {f"{name}_{key}": x for key, x in _constants(transform).items()}
    return constants


def _constants(transform: Any) -> dict[str, Floats]:
    return {f.name: np.asarray(getattr(transform, f.name), dtype=float) for f in fields(transform)}


def _label(idata: DataTree, problem: Conditioning) -> None:
    """Give the trace this problem's labels and data, in place of those of the first compiled."""
    import xarray as xr

    coords, name = problem.posterior._coords(), problem.prior._OBSERVED
    posterior = idata["posterior"].to_dataset()[list(problem.prior._PARAMETERS)]
    idata["posterior"] = posterior.assign_coords(coords)
    dims = problem.prior._DATA_DIMS[name]
    labels = {"observation": np.arange(problem.observations), **coords}
    idata["observed_data"] = xr.Dataset(
        {name: (dims, problem.data[name])}, coords={dim: labels[dim] for dim in dims}
    )


def update_blocks(problem: Conditioning, probability: float) -> list[Block]:
    """Prior, posterior and evidence, then a summary of each marginal."""
    rows = []
    for name, row in problem.posterior.summary(probability).iterrows():
        texts = number_texts(row.tolist(), (row["upper"] - row["lower"]) / 200)
        rows.append([str(name), *("none" if text == "nan" else text for text in texts)])
    ends = [f"{100 * level:.10g}%" for level in ((1 - probability) / 2, (1 + probability) / 2)]
    return [
        Paragraph(_briefly(problem.prior), "Prior"),
        Paragraph(_briefly(problem.posterior), "Posterior", "strong"),
        Paragraph(f"{problem.log_evidence:.3f} (log)", "Evidence"),
        Grid(["", "mean", "sd", "mode", "median", *ends], rows),
    ]


def update_json(problem: Conditioning, probability: float) -> dict[str, Any]:
    """The same, for ``--json``."""
    return {
        "family": type(problem.prior).__name__,
        "prior": problem.prior._fields(),
        "posterior": problem.posterior._fields(),
        "log_evidence": problem.log_evidence,
        "probability": probability,
        "summary": problem.posterior.summary(probability).to_dict("index"),
    }


def _briefly(family: Family) -> str:
    parameters = ", ".join(f"{name}={value:.12g}" for name, value in family._fields().items())
    return f"{type(family).__name__}({parameters})"
