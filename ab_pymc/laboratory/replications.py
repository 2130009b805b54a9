"""``study``: the same run under many seeds, for each setting of a grid."""

import uuid
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
from joblib import Parallel, delayed, wrap_non_picklable_objects
from xarray import DataTree

from ab_pymc import arguments
from ab_pymc.arguments import Seed
from ab_pymc.errors import InputError
from ab_pymc.inference import samplers
from ab_pymc.inference.modelling import PYMC_LOCK, refuse_if_too_large
from ab_pymc.inference.sampling import CHAINS, Sampling
from ab_pymc.inference.user_sampler import BrokenDraws
from ab_pymc.laboratory.alarms import (
    BUILT_IN,
    Diagnostic,
    built_in_values,
    users_values,
    with_changes,
)
from ab_pymc.laboratory.catalogue import as_target
from ab_pymc.laboratory.experiment import DRAWS, Bench, Experiment, solve, with_dials
from ab_pymc.laboratory.studies import Study, covered, warn_of_faults
from ab_pymc.laboratory.target import Target
from ab_pymc.messages import warn
from ab_pymc.parallel import results_of
from ab_pymc.progress import progress
from ab_pymc.wording import counted

_OUTCOMES = ["replication", "seed", "failure", "wrong", "largest_gap", "covered"]
_ANSWERS = ["answer", "estimate", "mcse", "exact", "reference_error", "error", "gap"]
_BATCH = 5  # runs that travel to a worker together
_MOST_BENCHES = 32

# In each process, what was last compiled, under the key of its study and its settings.
_benches: dict[Hashable, Bench] = {}


class _Run(NamedTuple):
    """What comes back from a worker. ``faults`` say why a diagnostic has no value."""

    place: tuple[int, int]
    row: dict[str, Any]
    answers: pd.DataFrame | None = None
    idata: DataTree | None = None
    faults: Iterable[str] = ()


@dataclass(frozen=True)
class _Setting:
    """One point of the grid, with all that a worker needs to run it."""

    number: int
    shown: dict[str, Any]
    key: Hashable
    target: Target
    sampler: samplers.SamplerChoice
    own: dict[str, Any]
    sampling: Sampling
    diagnostics: dict[str, Diagnostic]
    criticism: bool
    keep_draws: bool

    def bench(self) -> Bench:
        with PYMC_LOCK:
            if self.key not in _benches:
                if len(_benches) >= _MOST_BENCHES:
                    del _benches[next(iter(_benches))]
                _benches[self.key] = Bench(self.target, self.sampler, self.own)
            return _benches[self.key]

    def runs(self, seeds: Mapping[int, int]) -> list[_Run]:
        return [self._run(self.bench(), *each) for each in seeds.items()]

    def _run(self, bench: Bench, replication: int, seed: int) -> _Run:
        place, labels = (self.number, replication), self.shown | {"replication": replication}
        row = labels | {"seed": seed}
        try:
            experiment = bench.run(replace(self.sampling, seed=seed), self.criticism)
            row |= _outcome(experiment)
        except BaseException as error:  # a panic in nutpie's Rust is no Exception
            is_refusal = isinstance(error, InputError) and not isinstance(error, BrokenDraws)
            if (is_refusal and not replication) or isinstance(error, KeyboardInterrupt):
                raise
            first_line = str(error).strip().partition("\n")[0]
            return _Run(place, row | {"failure": f"{type(error).__name__}: {first_line}"})
        values, faults = users_values(self.diagnostics, experiment.idata, not replication)
        answers = experiment.table.reset_index(names="answer").assign(**labels)
        kept = experiment.idata if self.keep_draws else None
        return _Run(place, row | values, answers, kept, faults)


def study(
    target: str | Target | pm.Model,
    sampler: samplers.SamplerChoice = "nuts",
    replications: int = 200,
    random_seed: Seed = None,
    *,
    grid: Mapping[str, Iterable[Any]] | None = None,
    diagnostics: Mapping[str, Any] | None = None,
    reference: Any = None,
    keep_draws: bool = False,
    criticism: bool = False,
    n_jobs: int | None = None,
    progressbar: bool = True,
    **settings: Any,
) -> Study:
    """Repeat :func:`run` under many seeds, and score every diagnostic against the truth.

    Every setting is run once before any is repeated, so that a mistake in the call is an error at
    once. A run in which the sampler crashes is a row of the table, with its ``failure``.

    Parameters
    ----------
    target, sampler, reference, criticism, **settings
        As in :func:`run`.
    replications
        The number of runs of each setting.
    grid
        Values to try in every combination, by name: of dials, of the sampler's settings, of
        ``draws`` and ``chains``, or of the ``sampler`` itself.
    diagnostics
        Your own, by name. Each is a function from a run's ``idata`` to one number, which is larger
        when the run looks worse. Its threshold is then that which 95% of the right runs keep to.
        To set the alarm yourself, give ``(function, ">", threshold)``, or the same with ``"<"``.
    keep_draws
        Whether to keep every run's ``idata``, so that :meth:`Study.rescore` can try more
        diagnostics later.
    n_jobs
        The number of joblib's workers. Under ``joblib.parallel_config(backend="dask")`` they are
        the cluster's. The results are the same wherever they run.
    random_seed
        The seed from which each run's own seed is made.
    progressbar
        Whether to show progress on standard error.

    Returns
    -------
    Study
        A ``table`` with a row for each run, and the scores of the diagnostics.
    """
    replications = arguments.whole_number("replications", replications, at_least=1)
    target, seeds = as_target(target, reference), Sampling.of(1, 1, random_seed, progressbar)
    combinations = _combinations(grid, settings)
    alarms, functions = with_changes(BUILT_IN, diagnostics, [*combinations[0], *_OUTCOMES])
    flags = arguments.flag("criticism", criticism), arguments.flag("keep_draws", keep_draws)
    fixed = {"sampler": sampler, "draws": DRAWS, "chains": CHAINS} | settings
    each_seed = [int(seeds.rng("run", at).integers(2**31)) for at in range(replications)]
    try:
        points = _settings(target, fixed, combinations, functions, *flags)
        points[0].bench()  # so that a mistake in the settings shows before a long integral
        ready = [_solved(point, seeds.progressbar) for point in points]
        runs = _all_runs(ready, each_seed, n_jobs, seeds.progressbar)
    finally:
        _benches.clear()
    names = list(combinations[0])
    columns = [*names, *_OUTCOMES, *(alarm.name for alarm in alarms)]
    table = pd.DataFrame([run.row for run in runs], columns=columns)
    table = table.astype({"failure": "str", "wrong": "boolean"})
    if len(failures := table["failure"].dropna()):
        warn(
            "failed-runs",
            f"{len(failures):,} of {counted(len(runs), 'run')} failed, the first with "
            f"{failures.iloc[0]}",
        )
    warn_of_faults([fault for run in runs for fault in run.faults])
    answers = [run.answers for run in runs if run.answers is not None]
    tidy = pd.concat(answers, ignore_index=True) if answers else pd.DataFrame(columns=_ANSWERS)
    tidy = tidy.reindex(columns=[*names, "replication", *(x for x in _ANSWERS if x in tidy)])
    used = ", ".join(dict.fromkeys(samplers.name_of(point.sampler) for point in points))
    kept = tuple(run.idata for run in runs) if keep_draws else None
    source = " ".join(dict.fromkeys(point.target._known.source for point in points))
    return Study(table, tidy, target.name, used, tuple(names), seeds.seed, alarms, kept, source)


def _combinations(grid: Any, settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    wanted = "grid must give a list of values for each name, such as {'draws': [100, 1000]}."
    if not isinstance(grid := {} if grid is None else grid, Mapping):
        raise InputError(wanted)
    if any(isinstance(x, str | Mapping) or not isinstance(x, Iterable) for x in grid.values()):
        raise InputError(wanted)
    lists = {name: list(values) for name, values in grid.items()}
    for name, values in lists.items():
        if name in (*settings, *_OUTCOMES, *_ANSWERS, *(alarm.name for alarm in BUILT_IN)):
            raise InputError(f"{name!r} cannot vary in the grid: it is fixed, or names a column.")
        if not values or len(set(map(_shown, values))) < len(values):
            raise InputError(f"The grid must list different values of {name!r}, with own names.")
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def _shown(value: Any) -> Any:
    return value if np.isscalar(value) else getattr(value, "__name__", str(value))


def _settings(
    target: Target, fixed: dict[str, Any], combinations: list[dict[str, Any]], *shared: Any
) -> list[_Setting]:
    """Those that differ only in their draws or chains share what is compiled."""
    study_key, points = uuid.uuid4(), []
    targets: dict[Hashable, Target] = {}
    for number, varied in enumerate(combinations):
        turned, own = with_dials(target, fixed | varied)
        sampling = Sampling.of(own.pop("draws"), own.pop("chains"), 0, progressbar=False)
        samplers.name_of(sampler := own.pop("sampler"))
        shown = {name: _shown(value) for name, value in varied.items()}
        turned = targets.setdefault(tuple(x for n, x in shown.items() if n in target.dials), turned)
        key = study_key, *(x for name, x in shown.items() if name not in ("draws", "chains"))
        points.append(_Setting(number, shown, key, turned, sampler, own, sampling, *shared))
    return points


def _solved(point: _Setting, progressbar: bool) -> _Setting:
    """With the answers in its target, so that a worker needs no integral and no reference."""
    solve(target := point.target, progressbar)
    return replace(point, target=replace(target, marginals=target._quantities, reference=None))


def _all_runs(
    points: list[_Setting], seeds: list[int], n_jobs: int | None, progressbar: bool
) -> list[_Run]:
    numbered, total = list(enumerate(seeds)), len(seeds) * len(points)
    batches = [dict(numbered[at : at + _BATCH]) for at in range(1, len(seeds), _BATCH)]
    # joblib's own pickler cannot take a pm.Model.
    wrapped = [wrap_non_picklable_objects(point, keep_wrapper=False) for point in points]
    tasks = [delayed(_Setting.runs)(point, {0: seeds[0]}) for point in wrapped]
    tasks += [delayed(_Setting.runs)(point, batch) for point in wrapped for batch in batches]
    runs: list[_Run] = []
    with progress(f"Running {points[0].target.name} {total:,} times", total, progressbar) as report:
        for some in results_of(tasks, Parallel, n_jobs):
            runs += some
            report(len(runs))
            if len(runs) == len(points):
                values = sum(run.idata.nbytes // 8 for run in runs if run.idata is not None)
                remedy = "Leave out keep_draws, or make fewer runs."
                refuse_if_too_large(len(seeds), values, "values each, one for each seed,", remedy)
    return sorted(runs, key=lambda run: run.place)


def _outcome(experiment: Experiment) -> dict[str, Any]:
    if experiment.diagnostics.table["r_hat"].hasnans:
        raise FloatingPointError("Some draws are NaN or infinite.")
    return {
        "wrong": experiment.wrong,
        "largest_gap": experiment.table["gap"].abs().max(),
        "covered": covered(experiment.table).mean(),
        **built_in_values(experiment),
    }
