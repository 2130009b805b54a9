"""NUTS on the Gamma-Poisson form: against the textbook form, on hard tables, and compiled once."""

import time

import arviz as az
import numpy as np

import ab_pymc as ab
from ab_pymc.agnostic.models.cells import cells_of
from ab_pymc.agnostic.problem import Problem
from ab_pymc.inference.nuts import sample_nuts
from ab_pymc.inference.sampling import Sampling
from tests.benchmarks.timing import report, seconds
from tests.tables import mcmc, real_valued, zero_one


def effective_draws_a_second(run):
    """The least bulk ESS of the risks over the time of 4 x 2,500 draws; the median of 3 seeds."""
    rates = []
    for seed in range(3):
        start = time.perf_counter()
        risks = run(Sampling(2500, 4, seed, False))
        elapsed = time.perf_counter() - start
        rates.append(min(az.ess(risk) for risk in np.moveaxis(risks(), -1, 0)) / elapsed)
    return np.median(rates)


def sampler_of(losses, form):
    """Compiled beforehand. The merged cell is left out of the risks, as its noise would add ESS."""
    model, cells = ab.loss_model(losses, form), cells_of(Problem.of(losses))
    name = "risk" if form == "textbook" else "q"
    sample_nuts(model, Sampling(10, 1, 0, False), [name])

    def run(sampling):
        drawn = sample_nuts(model, sampling, [name])["posterior"][name].to_numpy()
        return lambda: drawn if form == "textbook" else drawn[..., :-1] @ cells.vectors

    return run


def main():
    first = seconds(lambda: mcmc(zero_one(500, 8)), 1)
    second = seconds(lambda: mcmc(zero_one(480, 8, seed=1)), 1)
    detail = f"[{second:.2g} s against {first:.2g} s]"
    report("a second compare, times faster", first / second, at_least=3, detail=detail)

    tuned, textbook = (
        effective_draws_a_second(sampler_of(zero_one(500, 8), form))
        for form in ("gamma", "textbook")
    )
    ratio, detail = tuned / textbook, f"[{tuned:,.0f} against {textbook:,.0f}]"
    report("effective draws a second, over the textbook form", ratio, at_least=100, detail=detail)

    tables = {
        "500 x 8": (zero_one(500, 8), 1),
        "500 x 8 at ess_ratio 0.1": (zero_one(500, 8), 0.1),
        "5,000 x 100": (zero_one(5000, 100), 1),
        "1,000 x 10 real": (real_valued(1000, 10), 1),
        "1,000 x 10 real at ess_ratio 0.1": (real_valued(1000, 10), 0.1),
    }
    for name, (losses, ratio) in tables.items():
        result = mcmc(losses, ess_ratio=ratio, draws=1000)
        detail = f"[check passed: {result.check().passed}]"
        report(f"divergences, {name}", result.diagnostics.divergences, at_most=0, detail=detail)


if __name__ == "__main__":
    main()
