"""Efron's bootstrap: a distribution over the risks with no prior and no likelihood."""

import math
from typing import NoReturn

from ab_pymc.agnostic.cells import cells_of
from ab_pymc.agnostic.draws import Draws, resample_weights
from ab_pymc.agnostic.posterior import Posterior
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.risks import RiskMap
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.sampling import Sampling

_NO_MODEL = "Efron's bootstrap has no prior or likelihood to sample"


class EfronBootstrap(Posterior):
    """Each draw is the mean of ceil(ess_ratio x examples) examples, picked with replacement."""

    free_variables = 0

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._cells = cells_of(problem)
        self._risks = RiskMap(self._cells, whole_weights=True)
        # Rounded first, because 0.07 * 100 is a little over 7.
        self.resample_size = math.ceil(round(problem.ess_ratio * problem.examples, 8))

    def draw(self, sampling: Sampling) -> Draws:
        counts, size = self._cells.counts, self.resample_size
        return self._risks.draw(
            lambda rng, rows: resample_weights(rng, counts, size, rows.stop - rows.start), sampling
        )

    def rounding(self, risk: Floats, column: int) -> Floats:
        return self._risks.rounding(risk, column)

    def why_not_mcmc(self, sampling: Sampling) -> str:
        return _NO_MODEL

    def sample(self, sampling: Sampling) -> NoReturn:
        raise InputError(f"MCMC cannot run: {_NO_MODEL}. Use method 'direct' or 'auto'.")

    def model(self, form: str = "gamma") -> NoReturn:
        raise InputError("Efron's bootstrap has no PyMC model. Use model 'dirichlet' or 't'.")

    def to_arviz(self, sampling: Sampling, method: str) -> NoReturn:
        raise InputError(
            "Efron's bootstrap has no prior, likelihood or free variables for ArviZ. Its draws of "
            "the risks are in idata; for the rest, use model 'dirichlet' or 't'."
        )
