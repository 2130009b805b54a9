"""False alarms and power of the check, on draws as other tools write them."""

import sys
import warnings
from collections import Counter

import numpy as np
from scipy import stats

import ab_pymc as ab
from ab_pymc.inference.judge import z_limit
from tests.chains import COUNTS, LOSSES, figures, risks, uniform_chains

COIN, SHAPE = ab.conjugate.BetaBinomial(3, 5), (4, 1000)
WRITTEN = {
    "in full": lambda x: x,
    "6 figures": lambda x: figures(x, 6),
    "2 decimals": lambda x: x.round(2),
}


def coin(rng, write, shift=0.0, scale=1.0, trials=10, rho=0.5):
    heads = 7 * trials // 10
    exact = stats.beta(3 + heads, 5 + trials - heads)
    draws = exact.ppf(uniform_chains(rng, rho, SHAPE))
    draws = exact.mean() + scale * (draws - exact.mean()) + shift * exact.std()
    return COIN.check(heads, trials, idata={"p": write(draws)})


def table(rng, write, masses=COUNTS + 1, rho=0.5, constant=None):
    losses, draws, options = LOSSES, risks(rng, masses, rho), {}
    if constant is not None:
        weights = rng.dirichlet(masses, SHAPE)
        losses, options = np.c_[LOSSES, np.full(len(LOSSES), constant)], {"prior_strength": 0}
        draws = np.dstack([draws, weights @ np.full(4, constant)])
    seed = int(rng.integers(2**31))
    result = ab.compare(losses, False, method="direct", draws=1, random_seed=seed, **options)
    return result.check(idata={"risk": write(draws)}, progressbar=False)


def in_turns(draws):
    return draws.swapaxes(0, 1).reshape(1, -1, *draws.shape[2:])


CASES = {
    "right: a coin": (coin, {}),
    "right: a coin of 8,000 tosses": (coin, {"trials": 8000}),
    "right: two risks": (table, {}),
    "right: two risks and a constant": (table, {"masses": COUNTS, "constant": 1 / 3}),
    "wrong: a coin, 0.1 sd high": (coin, {"shift": 0.1}),
    "wrong: a coin, 10% narrow": (coin, {"scale": 0.9}),
    "wrong: 8,000 tosses, 0.1 sd high": (coin, {"trials": 8000, "shift": 0.1}),
    "wrong: two risks without the prior": (table, {"masses": COUNTS}),
}


def report(title, runs, make, write, **settings):
    rng = np.random.default_rng(0)
    checks = [make(rng, write, **settings) for _ in range(runs)]
    verdicts = Counter(
        "passed" if each else "inconclusive" if each.table["passed"].all() else "failed"
        for each in checks
    )
    loose = sum(each.table["z"].abs().max() > z_limit(0.05, len(each.table)) for each in checks)
    print(f"{title}: {dict(verdicts)}; failed at 5%: {loose}", flush=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The leaders")  # about the small table, and not the draws
    runs = int(sys.argv[1]) if sys.argv[1:] else 200
    for title, (make, settings) in CASES.items():
        for how, write in WRITTEN.items():
            report(
                f"{title}, {how}", runs if "right" in title else runs // 4, make, write, **settings
            )
    for rho in (0.9, 0.3, -0.8):
        report(f"right: a coin in turns, {rho}", runs, coin, in_turns, rho=rho)
    report("wrong: a coin in turns, 0.1 sd high", runs // 4, coin, in_turns, shift=0.1)
