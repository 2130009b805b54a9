"""NUTS, by nutpie, on the very model that it is given."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ab_pymc.errors import InputError
from ab_pymc.inference.modelling import PYMC_LOCK, as_datatree, compiling_repeatably
from ab_pymc.inference.sampling import Sampling, available_cores
from ab_pymc.progress import progress

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree

    from ab_pymc.inference.compiling import Compiled

TUNE = 400
MIN_DRAWS = 8  # diagnostics split each chain in two, and need four draws in a half
# The statistics that are kept, under the names by which ArviZ knows them.
_STATISTICS = {
    **{name: name for name in ("diverging", "energy", "step_size", "n_steps")},
    "tree_depth": "depth",
    "acceptance_rate": "mean_tree_accept",
    "reached_max_treedepth": "maxdepth_reached",
    "lp": "logp",
}


def sample_nuts(
    model: pm.Model,
    sampling: Sampling,
    keep: Sequence[str] | Mapping[str, Any],
    *,
    target_accept: float = 0.8,
) -> DataTree:
    """The ``posterior`` and the ``sample_stats``. Diagnose them next.

    ``keep`` names the variables to return, or gives names to expressions in them. The user's own
    ``target_accept``, in ``sampling``, comes before the one that suits the model.
    """
    refuse_too_few_draws(sampling)
    outputs = keep if isinstance(keep, Mapping) else {name: model[name] for name in keep}
    with progress("Compiling the PyMC model", None, sampling.progressbar):
        compiled = compile_for_nuts(model, outputs)
    return run_nuts(
        compiled, sampling, sampling.tune or TUNE, sampling.target_accept or target_accept
    )


def compile_for_nuts(model: pm.Model, outputs: Mapping[str, Any]) -> Compiled:
    """The model's machine code, from the cache if a model with its graph came before."""
    with PYMC_LOCK, _without_collecting(), compiling_repeatably():
        # This inspects the whole stack as it loads, which is far slower from inside other imports.
        import arviz_base  # noqa: F401

        from ab_pymc.inference.compiling import Compiled

        return Compiled(model, outputs)


def run_nuts(
    compiled: Compiled,
    sampling: Sampling,
    tune: int,
    target_accept: float,
    start: Callable[[int], Any] | None = None,
    **options: Any,
) -> DataTree:
    """``start`` gives a chain's first position from its seed, and ``options`` go to nutpie."""
    import nutpie

    from ab_pymc.inference.compiling import POSITION

    refuse_too_few_draws(sampling)
    label = f"Sampling {sampling.chains} chains of {sampling.draws:,} draws by NUTS"
    steps = sampling.chains * (tune + sampling.draws)
    with progress(label, steps, sampling.progressbar) as report:

        def on_progress(chains: Sequence[Any]) -> None:
            report(sum(chain.finished_draws for chain in chains))

        # A blocking call would swallow Ctrl-C and return the partial trace as if whole.
        begin = partial(
            nutpie.sample,
            compiled.for_nutpie(start),
            draws=sampling.draws,
            tune=tune,
            chains=sampling.chains,
            cores=min(sampling.chains, available_cores()),
            seed=int(sampling.rng("nuts").integers(2**63)),
            target_accept=target_accept,
            progress_bar=False,
            progress_callback=on_progress if sampling.progressbar else None,
            blocking=False,
            return_raw_trace=True,
        )
        try:
            run = begin(**options)
        except (AttributeError, TypeError, ValueError) as error:
            if not options:
                raise
            raise InputError(f"nutpie cannot take the settings {options}: {error}") from None
        try:
            draws, statistics = run.wait().get_arrow_trace()
        except KeyboardInterrupt:
            run.cancel()
            raise
    positions = _column(draws, POSITION, tune).reshape(sampling.chains, sampling.draws, -1)
    del draws
    return as_datatree(
        {
            "posterior": compiled.outputs(positions),
            "sample_stats": {
                new: _column(statistics, old, tune) for new, old in _STATISTICS.items()
            },
        },
        compiled.model.named_vars_to_dims,
        compiled.model.coords,
    )


def refuse_too_few_draws(sampling: Sampling) -> None:
    if sampling.draws < MIN_DRAWS:
        raise InputError(f"MCMC needs draws of at least {MIN_DRAWS}, not {sampling.draws}.")


def _column(chains: Sequence[Any], name: str, tune: int) -> np.ndarray:
    """One column of nutpie's Arrow tables, by chain and without the tuning draws."""
    import pyarrow as pa

    columns = (pa.array(chain.column(name))[tune:] for chain in chains)
    flat = (each.flatten() if hasattr(each, "flatten") else each for each in columns)
    return np.stack([each.to_numpy(zero_copy_only=False) for each in flat])


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Loading and compiling make millions of objects, and hunting cycles in them costs seconds."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
