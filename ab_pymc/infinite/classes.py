"""A class of predictors, which can find its best member under weights on the examples."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ab_pymc.arguments import Floats
from ab_pymc.inference.sampling import Sampling
from ab_pymc.progress import progress

PROBED = 20  # draws on which a minimiser is tested for being unique
NOT_UNIQUE = (
    "The minimiser is not unique: in some draws different parameters are equally good, so the "
    "draws of theta show the optimiser's choice among them, and not only the data. Remove the "
    "parameters that the data cannot tell apart."
)


@dataclass(frozen=True, eq=False)
class Fits:
    """The best member for each of some draws. A fit that failed has NaN, and a line in ``faults``.

    ``members`` are the fitted objects, for a class whose parameters do not describe them.
    """

    theta: Floats
    faults: tuple[str, ...] = ()
    members: tuple[Any, ...] | None = None


@dataclass(frozen=True, eq=False)
class PredictorClass(ABC):
    """``x`` is examples by features, with any column of ones. ``names`` are the parameters'."""

    x: Any
    y: Any
    names: tuple[str, ...]

    is_costly = False  # whether each draw needs an optimiser of its own
    is_local = False  # whether that may stop at a local minimum
    predicts_probability = False

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def fit(self, weights: Floats, rng: np.random.Generator) -> Fits:
        """``weights`` are draws by examples, and each draw's sum to 1."""

    def predict(self, fits: Fits, x: Any) -> Any:
        """Draws by new examples."""
        return fits.theta @ x.T

    def losses(self, theta: Floats) -> Floats | None:
        """Examples by these members, if the loss is known."""
        return None

    def slopes(self, theta: Floats) -> Floats | None:
        """For a smooth convex loss: each example's derivative in its prediction, at one member."""
        return None

    def graph(self, weights: Any) -> Any:
        """The best member as a PyTensor formula in the weights, if it has one."""
        return None

    def warnings(self, weights: Floats, fits: Fits) -> dict[str, str]:
        """By name, what limits these fits, such as that the minimiser is not unique."""
        return {}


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
