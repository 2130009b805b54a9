"""Both error rates of validate, and the full calibration of our own models.

Name any of these to run it alone: speed, false_alarms, power, own_paths, calibration.
"""

import sys
import time
import warnings

import numpy as np
from joblib import Parallel, delayed

import ab_pymc as ab
from ab_pymc.validation.calibrate import MODELS
from ab_pymc.validation.cases import TARGETS
from tests.benchmarks.timing import report, seconds
from tests.validation import by_value, fast, unseen
from tests.validation.implementations import RIGHT, RUBIN, WRONG
from tests.validation.own_paths import through_compare

SEEDS = 200


RIGHT = RIGHT | {
    "a fast library with every option": ("dirichlet", fast.dirichlet),
    "the same without a prior": ("bayesian-bootstrap", fast.rubin),
    "a stream that ignores the seed": (
        RUBIN,
        lambda x, draws, seed: by_value.rubin(x, draws, None),
    ),
    "Efron's Pr(best)": ("bootstrap", by_value.efron),
}


def alarms(name, seed):
    target, fn = RIGHT[name]
    result = ab.validate(fn, target, random_seed=seed, progressbar=False)
    findings = [] if "autocorrelated" in name or "ignores" in name else list(result.findings)
    return list(result.table.query("not passed").index), findings


def false_alarms():
    """The right implementations take the seeds in turn, at the default draws and calls."""
    names = [list(RIGHT)[seed % len(RIGHT)] for seed in range(SEEDS)]
    runs = Parallel(-1)(delayed(alarms)(name, seed) for seed, name in enumerate(names))
    for what, found in zip(("alarms", "findings"), zip(*runs, strict=True), strict=True):
        detail = str([(names[seed], seed, each) for seed, each in enumerate(found) if each])
        report(f"false {what} in {SEEDS} seeds", sum(map(bool, found)), at_most=2, detail=detail)


def speed():
    """In CPU seconds, over those of a fixed job: 500 million plain bootstrap weights."""

    def plain(losses, draws, seed, ess_ratio=1.0):
        weights = np.random.default_rng(seed).dirichlet(np.full(len(losses), ess_ratio), draws)
        return weights @ losses

    def cpu(job):
        start = time.process_time()
        return job(), time.process_time() - start

    ab.validate(plain, RUBIN, max_rows=3)  # to load the modules
    unit = cpu(lambda: [plain(np.ones((10_000, 4)), 1000, 0).sum() for _ in range(50)])[1]
    result, passing = cpu(lambda: ab.validate(plain, RUBIN, progressbar=False))
    result.assert_passed()
    detail = f"[{passing:.3g} s against {unit:.3g} s; {len(result.table)} cases]"
    report("a passing run over the fixed job", passing / unit, at_most=3.5, detail=detail)
    failing = {
        "on many tables": (by_value.is_whole, by_value.narrowed("u1")),
        "on the longest alone": (lambda x: len(x) > 2**16, lambda x: x[: 2**16]),
    }
    for where, fault in failing.items():
        fn = by_value.misreading(*fault, plain)
        result, taken = cpu(lambda fn=fn: ab.validate(fn, RUBIN, progressbar=False))
        what, detail = f"a run that fails {where}", f"[{taken:.3g} s. {result.pattern}]"
        report(f"{what}, over a passing one", taken / passing, at_most=3, detail=detail)


def power():
    wrong = {name: each[:2] for name, each in WRONG.items()}
    wrong |= fast.FAULTY | by_value.FAULTY | unseen.FAULTY
    missed = [n for n, (target, fn) in wrong.items() if ab.validate(fn, target, progressbar=False)]
    report(f"wrong implementations missed, of {len(wrong)}", len(missed), at_most=0, detail=missed)


def own_paths():
    """MCMC makes each call a run of its own, so it gets shorter calls and smaller tables."""
    for target in TARGETS:
        routes = {"direct": {}, "mcmc": {"draws": 10_000, "max_predictors": 9, "max_rows": 300}}
        for method, options in list(routes.items())[: 1 if target == "bootstrap" else 2]:
            with warnings.catch_warnings(action="ignore"):  # of few examples, and of short chains
                result = ab.validate(through_compare(target, method), target, **options)
            detail = f"[{len(result.table)} cases, detectable {result.detectable:.4f}]"
            failed = (~result.table["passed"]).sum()
            report(f"{target} by {method}: failed cases", failed, at_most=0, detail=detail)


def calibration():
    from ab_pymc.inference.sampling import Sampling
    from ab_pymc.validation.calibrate import simulate_dirichlet

    first = seconds(lambda: simulate_dirichlet(Sampling(1000, 2, 0, False), "mcmc"), 1)
    rest = seconds(lambda: ab.calibrate(simulations=199, random_seed=1, progressbar=False), 1)
    detail = f"[{first + rest:.3g} s against {first:.3g} s]"
    report("200 MCMC fits over the first", (first + rest) / first, at_most=10, detail=detail)
    for model in MODELS:
        for method, simulations in {"mcmc": 500, "direct": 2000}.items():
            result = ab.calibrate(
                model, method, simulations=simulations, random_seed=0, progressbar=False
            )
            detail = f"[passed: {result.passed}; {result.divergences} divergences]"
            report(
                f"{model} by {method}: least p-value", result.table["p_value"].min(), detail=detail
            )
            if result.reliability is not None:
                print(result.reliability.round(3))


if __name__ == "__main__":
    for part in [
        calibration,
        speed,
        power,
        own_paths,
        false_alarms,
    ]:  # the first must find nothing compiled
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
