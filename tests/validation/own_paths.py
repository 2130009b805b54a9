"""Our own public function, in the form that validate takes."""

import ab_pymc as ab
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.run import Run, posterior_of
from ab_pymc.inference.sampling import Sampling


def through_compare(target, method):
    def risks(losses, draws, seed, ess_ratio=1.0, prior_strength=None, bounds=None, groups=None):
        is_rubin = target == "bayesian-bootstrap"
        if target == "dirichlet" and bounds is not None and prior_strength is None:
            prior_strength = 4  # the paper's, which the default lightens between far bounds
        if target == "t" and bounds is not None:  # compare sets far ones aside, and has no option
            problem = Problem.of(losses, False, None, bounds, ess_ratio, groups, "t")
            run = Run.of(posterior_of(problem), Sampling.of(draws // 2, 2, seed, False), method)
            return run.risk.reshape(-1, losses.shape[1])
        result = ab.compare(
            losses,
            False,
            model="dirichlet" if is_rubin else target,
            method=method,
            prior_strength=0 if is_rubin else prior_strength,
            ess_ratio=ess_ratio,
            bounds=bounds,
            groups=groups,
            draws=draws // 2,
            chains=2,
            random_seed=seed,
            progressbar=False,
        )
        return result.idata["posterior"]["risk"].to_numpy().reshape(-1, losses.shape[1])

    return risks
