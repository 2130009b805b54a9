"""How often each test names a winner between equal algorithms, by the number of data sets."""

import warnings

import numpy as np

from ab_pymc import DataWarning
from ab_pymc.algorithms import sign, signed_rank

RUNS = 2000

if __name__ == "__main__":
    warnings.simplefilter("ignore", DataWarning)  # the overconfidence that is being measured
    rng = np.random.default_rng(0)
    print("data sets, then the share of runs at 0.95 and at 0.999: signed-rank, sign")
    for count in (2, 3, 4, 5, 6, 7, 8, 10):
        differences, shares = rng.normal(size=(RUNS, count)), []
        for test, draws in ((signed_rank, 2000), (sign, 1)):
            results = [
                test(gaps, 0 * gaps, draws=draws, chains=1, random_seed=rng) for gaps in differences
            ]
            claims = np.array([max(result.first, result.second) for result in results])
            shares += [(claims >= level).mean() for level in (0.95, 0.999)]
        print(count, *(f"{share:.3f}" for share in shares), flush=True)
