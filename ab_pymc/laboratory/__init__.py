"""Any sampler on any model whose answer is known, and how well the diagnostics notice errors.

:func:`run` gives one :class:`Experiment`, and :func:`study` repeats it. The seven functions from
:func:`healthy` to :func:`wrong_model` are recipes, each with a symptom, a cause and a cure.
"""

from ab_pymc.laboratory.catalogue import add_target, targets
from ab_pymc.laboratory.experiment import (
    Experiment,
    divergences,
    healthy,
    run,
    slow_random_walk,
    stuck_chain,
    swamping_prior,
    too_few_draws,
    wrong_model,
)
from ab_pymc.laboratory.replications import study
from ab_pymc.laboratory.studies import Study
from ab_pymc.laboratory.target import Quadrature, Target

__all__ = [
    "Experiment",
    "Quadrature",
    "Study",
    "Target",
    "add_target",
    "divergences",
    "healthy",
    "run",
    "slow_random_walk",
    "stuck_chain",
    "study",
    "swamping_prior",
    "targets",
    "too_few_draws",
    "wrong_model",
]
