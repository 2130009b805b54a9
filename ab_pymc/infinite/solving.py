"""Fitting a class under each block of weights: here if that is cheap, and else through joblib."""

from collections.abc import Iterable

import numpy as np

from ab_pymc.arguments import Floats
from ab_pymc.inference.sampling import Sampling
from ab_pymc.infinite.classes import Fits, PredictorClass
from ab_pymc.progress import progress


def fitted(
    family: PredictorClass, blocks: Iterable[Floats], sampling: Sampling, n_jobs: int | None
) -> Fits:
    """Each block has its own seed, so where it is fitted changes nothing."""
    tasks = ((weights, sampling.rng("fit", number)) for number, weights in enumerate(blocks))
    if family.is_costly:
        from joblib import Parallel, delayed

        run = Parallel(n_jobs, return_as="generator")
        results = run(delayed(family.fit)(*task) for task in tasks)
    else:
        results = (family.fit(*task) for task in tasks)
    label, parts, done = f"Finding the best predictor in {sampling.total:,} draws", [], 0
    with progress(label, sampling.total, sampling.progressbar, delay=2) as report:
        for part in results:
            parts.append(part)
            report(done := done + len(part.theta))
    members = tuple(member for part in parts for member in part.members or ()) or None
    faults = tuple(fault for part in parts for fault in part.faults)
    return Fits(np.concatenate([part.theta for part in parts]), faults, members)
