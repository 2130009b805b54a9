"""NUTS on the Gamma-Poisson model, compiled once for all tables of a similar size."""

import numpy as np
import xarray as xr

from ab_pymc.agnostic.cells import Cells
from ab_pymc.agnostic.problem import Problem
from ab_pymc.arguments import Floats
from ab_pymc.inference.sampler import Sampler, compile_model
from ab_pymc.inference.sampling import Sampling

# A compiled model takes new data but not a new size, so tables are padded to a few sizes. The
# weights are independent, so the spare cells leave the real ones alone; they are then dropped.
_FEWEST_CELLS = 64
_LARGEST_STEP = 1024
_SPARE_MASS = 10.0  # nearly normal on the log scale, which costs the sampler least

_SAMPLERS: dict[tuple[int, bool], Sampler] = {}


def sample_log_weights(
    cells: Cells, problem: Problem, sampling: Sampling
) -> tuple[Floats, xr.Dataset]:
    """Draws by cells of log g, which keeps weights that g would round to 0; and the statistics."""
    from ab_pymc.agnostic.dirichlet_model import form_for

    prior, counts = cells.all_prior, cells.all_counts
    long_tails = form_for(prior, counts, problem.ess_ratio)["long_tails"]
    spare = (0, _padded_size(len(cells)) - len(cells))
    data = {
        "prior": np.pad(prior, spare, constant_values=_SPARE_MASS),
        "observed": np.pad(counts, spare),
        "settings": np.array([problem.prior_strength / problem.examples, problem.ess_ratio]),
    }
    sampler = _sampler(len(data["prior"]), long_tails, sampling.progressbar)
    trace = sampler.sample(sampling, data, target_accept=0.95 if long_tails else 0.8)
    logs = trace["posterior"]["log_g"].to_numpy()[..., : len(cells)]
    return logs.reshape(sampling.total, -1), trace["sample_stats"].to_dataset()


def normalised_in_place(logs: Floats, sampling: Sampling) -> xr.Dataset:
    """The cells' probabilities, written over ``logs``, which can be the run's largest array."""
    logs -= logs.max(axis=1, keepdims=True)
    q = np.exp(logs, out=logs)
    q /= q.sum(axis=1, keepdims=True)
    return xr.Dataset(
        {"q": (("chain", "draw", "cell"), q.reshape(sampling.chains, sampling.draws, -1))}
    )


def _padded_size(cells: int) -> int:
    if cells > _LARGEST_STEP:
        return cells + -cells % _LARGEST_STEP
    return max(1 << (cells - 1).bit_length(), _FEWEST_CELLS)


def _sampler(size: int, long_tails: bool, progressbar: bool) -> Sampler:
    import pymc as pm

    from ab_pymc.agnostic.dirichlet_model import gamma_poisson

    key = size, long_tails
    if key not in _SAMPLERS:
        with pm.Model(coords={"cell": range(size)}, check_bounds=False) as model:
            prior, counts = pm.Data("prior", np.ones(size)), pm.Data("observed", np.ones(size))
            rate, ratio = pm.Data("settings", np.ones(2), shape=(2,))
            # With swappable data, the densities' constants would be worked out at every step.
            g = gamma_poisson(prior, counts, rate, ratio, generative=False, long_tails=long_tails)
            pm.Deterministic("log_g", pm.math.log(g))
        _SAMPLERS[key] = compile_model(model, ["log_g"], progressbar=progressbar)
    return _SAMPLERS[key]
