"""NUTS on the Gamma-Poisson form: against the textbook form, on hard tables, and compiled once."""

import time

import arviz as az
import numpy as np
import nutpie

import ab_pymc as ab
from ab_pymc.agnostic.models.cells import cells_of
from ab_pymc.agnostic.problem import Problem
from ab_pymc.inference.nuts import sample_nuts
from ab_pymc.inference.sampling import Sampling
from tests.benchmarks.timing import report, seconds
from tests.tables import direct, mcmc, real_valued, zero_one


def effective_draws_a_second(run, draws=2500):
    """The least bulk ESS of the risks over the time of 4 chains; the median of 3 seeds."""
    rates = []
    for seed in range(3):
        start = time.perf_counter()
        risks = run(Sampling(draws, 4, seed, False))
        elapsed = time.perf_counter() - start
        rates.append(min(az.ess(risk) for risk in np.moveaxis(risks(), -1, 0)) / elapsed)
    return np.median(rates)


def sampler_of(losses, form):
    """Compiled beforehand. The merged cell is left out of the risks, as its noise would add ESS."""
    model = ab.loss_model(losses, form) if form == "textbook" else direct(losses).model()
    cells = cells_of(Problem.of(losses))
    name = "risk" if form == "textbook" else "q"
    sample_nuts(model, Sampling(10, 1, 0, False), [name])

    def run(sampling):
        drawn = sample_nuts(model, sampling, [name])["posterior"][name].to_numpy()
        return lambda: drawn if form == "textbook" else drawn[..., :-1] @ cells.vectors

    return run


def users_sampler_of(losses, form):
    """The same, by nutpie's own compiler and with its own settings."""
    compiled = nutpie.compile_pymc_model(ab.loss_model(losses, form))
    vectors = cells_of(Problem.of(losses)).vectors

    def run(sampling):
        settings = {"draws": sampling.draws, "chains": sampling.chains, "seed": sampling.seed}
        drawn = nutpie.sample(compiled, **settings, progress_bar=False)["posterior"]
        if form == "textbook":
            return drawn["risk"].to_numpy
        return lambda: drawn["q"].to_numpy()[..., :-1] @ vectors

    return run


def main():
    first = seconds(lambda: mcmc(zero_one(500, 8)), 1)
    second = seconds(lambda: mcmc(zero_one(480, 8, seed=1)), 1)
    detail = f"[{second:.2g} s against {first:.2g} s]"
    report("a second compare, times faster", first / second, at_least=3, detail=detail)

    for path, sampler, draws in [
        ("our path", sampler_of, 2500),
        ("nutpie", users_sampler_of, 1000),
    ]:
        tuned, textbook = (
            effective_draws_a_second(sampler(zero_one(500, 8), form), draws)
            for form in ("gamma", "textbook")
        )
        title = f"effective draws a second by {path}, 4 x {draws:,}, over the textbook form"
        detail = f"[{tuned:,.0f} against {textbook:,.0f}]"
        report(title, tuned / textbook, at_least=200, detail=detail)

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
