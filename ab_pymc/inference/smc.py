"""The log evidence by sequential Monte Carlo, which moves particles from prior to posterior."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Agreement, _Row
from ab_pymc.inference.judge import student_z
from ab_pymc.inference.modelling import compiling_repeatably
from ab_pymc.inference.sampling import Sampling
from ab_pymc.progress import progress, quiet_pymc

if TYPE_CHECKING:
    import pymc as pm

# One run gives one number, so its error is known only from the spread of several.
_FEWEST_RUNS = 12
_FEWEST_PARTICLES = 500
_ROUNDING = 1e-9


def log_evidence_runs(model: pm.Model, sampling: Sampling) -> Floats:
    """Independent estimates of the model's log evidence. The runs share the draws asked for."""
    import pymc as pm

    runs = max(sampling.chains, _FEWEST_RUNS)
    particles = max(sampling.total // runs, _FEWEST_PARTICLES)
    label = f"Estimating the evidence by SMC: {runs} runs of {particles:,} particles"
    with compiling_repeatably(), progress(label, None, sampling.progressbar), quiet_pymc():
        try:
            with np.errstate(invalid="raise"):
                trace = pm.sample_smc(
                    particles,
                    model=model,
                    chains=runs,
                    cores=1,
                    random_seed=int(sampling.rng("smc").integers(2**63)),
                    progressbar=False,
                    compute_convergence_checks=False,
                    return_inferencedata=False,
                )
        except (ValueError, FloatingPointError) as error:
            raise InputError(
                "SMC could not estimate the evidence. It starts from draws of the prior, which "
                "overflow if that is very vague. Use a less vague prior, or leave out evidence "
                "(--evidence)."
            ) from error
    # Each run reports once for every stage, and only its last stage has the estimate.
    return np.array([stages[-1] for stages in trace.report.log_marginal_likelihood], dtype=float)


class EvidenceAgreement(Agreement):
    """An :class:`Agreement` that can also judge estimates of the log evidence."""

    def log_evidence(self, runs: Floats, exact: float) -> str:
        """Compare independent estimates with the exact value, and describe them in a sentence."""
        # It is the evidence that each run estimates without bias, not its logarithm.
        estimate = float(special.logsumexp(runs) - np.log(len(runs)))
        mcse = float(max(runs.std(ddof=1) / np.sqrt(len(runs)), _ROUNDING))
        z = float(student_z((estimate - exact) / mcse, len(runs) - 1))
        # The few runs are allowed for in z, and say nothing of the chains' effective draws.
        self._rows.append(
            _Row("log evidence", "SMC", "closed form", estimate, exact, mcse, z, ess=np.inf)
        )
        return f"The log evidence is {exact:.3f} exactly, and {estimate:.3f} +- {mcse:.3f} by SMC."
