"""The candidates' held-out predictions, their loss table, and the ratio that suits them best."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.run import Run, posterior_of
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.sampling import Sampling

type Scorer = Callable[[str, Floats, NDArray[Any]], Floats]

# The weights were fitted on the very predictions that score them, which flatters large ratios.
# Leaving those out did as well as cross-fitting the weights, at a fraction of the cost.
RATIOS = (0.015, 0.03, 0.06, 0.125, 0.25)
# With fewer effective examples than this, weight goes to whoever was lucky on one of them.
FEWEST_EXAMPLES = 5
_DRAWS = 1000


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each prediction is of the example numbered in ``example``; a splitter may test one twice."""

    outputs: dict[str, Floats]
    truth: NDArray[Any]
    example: NDArray[np.intp]
    groups: NDArray[Any] | None
    loss: Scorer

    @classmethod
    def of(
        cls,
        outputs: dict[str, Floats],
        rows: NDArray[np.intp],
        y: NDArray[Any],
        groups: Any,
        loss: Scorer,
    ) -> Self:
        """From predictions of these ``rows`` of the data."""
        tested, example = np.unique(rows, return_inverse=True)
        if len(tested) < 2:
            raise InputError("Only one example was held out. Hold out at least two.")
        return cls(
            outputs, y[rows], example, None if groups is None else np.asarray(groups)[tested], loss
        )

    @property
    def losses(self) -> Floats:
        """Examples by candidates. Repeats of an example are averaged: they are not new examples."""
        return np.column_stack([self.by_example(*item) for item in self.outputs.items()])

    def by_example(self, name: str, outputs: Floats) -> Floats:
        """The mean loss of these outputs on each example."""
        totals = np.bincount(self.example, self.loss(name, outputs, self.truth))
        return totals / np.bincount(self.example)

    def without(self, names: Collection[str]) -> Self:
        kept = {name: values for name, values in self.outputs.items() if name not in names}
        return type(self)(kept, self.truth, self.example, self.groups, self.loss)


def tune_ratio(problem: Problem, held_out: HeldOut, sampling: Sampling) -> float:
    """The ratio whose ensemble has the least held-out loss; of several, the smallest."""
    sampling = replace(sampling.branch("tuning"), draws=_DRAWS, chains=1)

    def held_out_loss(ratio: float) -> float:
        weights = Run.of(posterior_of(replace(problem, ess_ratio=ratio)), sampling).prob_best
        members = zip(weights, held_out.outputs.values(), strict=True)
        mean = np.asarray(sum(weight * outputs for weight, outputs in members if weight))
        return float(held_out.by_example("the ensemble", mean).mean())

    floor = min(FEWEST_EXAMPLES / problem.examples, 1.0)
    return min(sorted({max(ratio, floor) for ratio in RATIOS}), key=held_out_loss)
