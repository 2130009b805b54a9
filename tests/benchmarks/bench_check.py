"""How often the check fails correct draws that someone else made."""

import numpy as np
import pandas as pd
from scipy import special, stats

import ab_pymc as ab
from ab_pymc.inference.judge import z_limit
from tests.chains import LOSSES, risks, uniform_chains

RUNS = 400
PRIOR, X = ab.conjugate.NormalInverseGamma(0, 1, 3, 2), [0.3, 1.2, 2.5, -0.4, 1.0, 1.8]


def of_risks(rng, rho, seed):
    if rho == "NUTS":
        result = ab.compare(LOSSES, False, draws=1000, random_seed=seed, progressbar=False)
        return result.check(idata=result.idata, progressbar=False)
    result = ab.compare(LOSSES, False, method="direct", draws=1, random_seed=seed)
    return result.check(idata={"risk": risks(rng, rho=rho)}, progressbar=False)


def of_family(rng, rho, seed):
    if rho == "NUTS":
        tree = PRIOR.sample(X, draws=1000, random_seed=seed, progressbar=False)
        return PRIOR.check(X, idata=tree)
    exact, uniform = PRIOR.update(X), uniform_chains(rng, rho, (4, 1000, 2))
    variance = stats.invgamma(exact.alpha, scale=exact.beta).ppf(uniform[..., 0])
    mu = exact.mu + np.sqrt(variance / exact.kappa) * special.ndtri(uniform[..., 1])
    return PRIOR.check(X, idata={"mu": mu, "variance": variance})


if __name__ == "__main__":
    for make in (of_risks, of_family):
        for rho in (0.9, -0.5, -0.9, "NUTS"):
            rng = np.random.default_rng(0)
            checks = [make(rng, rho, seed) for seed in range(RUNS)]
            tables = [check.table for check in checks]
            loose = sum(each["z"].abs().max() > z_limit(0.05, len(each)) for each in tables)
            spreads = pd.concat(tables).groupby("kind")["z"].agg(lambda z: np.sqrt((z**2).mean()))
            print(
                f"{make.__name__}, {rho}: of {RUNS}, failed at 0.1%: "
                f"{sum(not each['passed'].all() for each in tables)}; at 5%: {loose}; "
                f"not passed: {sum(not check for check in checks)}; {spreads.round(2).to_dict()}",
                flush=True,
            )
