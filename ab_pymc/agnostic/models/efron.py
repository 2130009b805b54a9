"""Efron's bootstrap: a distribution over the risks with no prior and no likelihood."""

import math
from typing import NoReturn

import numpy as np

from ab_pymc.agnostic.models.cells import Weights
from ab_pymc.agnostic.models.posterior import Draws, Posterior
from ab_pymc.agnostic.models.weights import resample_weights, weighed
from ab_pymc.agnostic.problem import Problem
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.sampling import Sampling

_NO_MODEL = "Efron's bootstrap has no prior or likelihood to sample"


class EfronBootstrap(Posterior):
    """Each draw is the mean of ceil(ess_ratio x examples) examples, picked with replacement.

    With strata, each is resampled on its own.
    """

    free_variables = 0

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        _, self._cells, self._risks = weighed(problem, whole_weights=True)
        # Rounded first, because 0.07 * 100 is a little over 7.
        sizes = np.bincount(problem.example_strata).tolist()
        self._picks = [math.ceil(round(problem.ess_ratio * size, 8)) for size in sizes]

    def draw(self, sampling: Sampling) -> Draws:
        cells = self._cells
        ends = np.flatnonzero(np.diff([0] if cells.strata is None else cells.strata)) + 1
        strata = list(zip(np.split(cells.counts, ends), self._picks, strict=True))

        def weights(rng: np.random.Generator, rows: slice) -> Weights:
            parts = [resample_weights(rng, *each, rows.stop - rows.start) for each in strata]
            return Weights(np.hstack([each.linear for each in parts])) if parts[1:] else parts[0]

        return self._risks.draw(weights, sampling)

    def rounding(self, risk: Floats, column: int) -> Floats:
        return self._risks.rounding(risk, column)

    def why_not_mcmc(self, sampling: Sampling) -> str:
        return _NO_MODEL

    def sample(self, sampling: Sampling) -> NoReturn:
        raise InputError(f"MCMC cannot run: {_NO_MODEL}. Use method 'direct' or 'auto'.")

    def model(self) -> NoReturn:
        raise InputError("Efron's bootstrap has no PyMC model. Use model 'dirichlet' or 't'.")

    def to_arviz(self, sampling: Sampling, method: str) -> NoReturn:
        raise InputError(
            "Efron's bootstrap has no prior, likelihood or free variables for ArviZ. Its draws of "
            "the risks are in idata; for the rest, use model 'dirichlet' or 't'."
        )
