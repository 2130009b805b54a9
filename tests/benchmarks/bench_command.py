"""The command as a whole, in new processes with warm caches.

An argument names a table of scores to use in place of the simulated one of 164 x 49.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from ab_pymc import examples
from tests.benchmarks.timing import report, seconds
from tests.tables import zero_one

TEN_LINES = """
import arviz as az
import numpy as np
import pymc as pm

with pm.Model():
    q = pm.Dirichlet("q", np.ones(4))
    pm.Multinomial("counts", 6, q, observed=[2, 2, 1, 1])
    idata = pm.sample(2500, chains=4, cores=2, random_seed=0, nuts_sampler="nutpie")
q = idata.posterior["q"].to_numpy()
print((q[..., 1] > q[..., 2]).mean(), az.summary(idata))
"""
LIBRARIES = "import gc; gc.disable(); import arviz_stats, numba, pymc; gc.freeze()"
COIN = """
import arviz as az
import pymc as pm

with pm.Model():
    p = pm.Beta("p", 1, 1)
    pm.Binomial("successes", 10, p, observed=7)
    idata = pm.sample(2500, chains=4, cores=2, random_seed=0, nuts_sampler="nutpie")
print(az.summary(idata))
"""


def race(what, ours, theirs, at_most, repeats=5):
    def timed(words):
        def run():
            subprocess.run([sys.executable, *words], check=True, capture_output=True)

        run()
        return seconds(run, repeats)

    mine, other = timed(["-m", "ab_pymc", *ours]), timed(["-c", theirs])
    report(what, mine / other, at_most=at_most, detail=f"[{mine:.3g} s against {other:.3g} s]")


def main(path):
    race("--help over importing NumPy", ["--help"], "import numpy", 2, repeats=10)
    race(
        "--method direct over importing pandas, xarray and scipy.stats",
        ["compare", path, "--higher-is-better", "--method", "direct", "--seed", "0"],
        "import pandas, xarray, scipy.stats",
        1.5,
    )
    words = ["compare", examples.path("tutorial"), "--seed", "0"]
    race("MCMC on the six rows over a ten-line PyMC script", words, TEN_LINES, 0.3, repeats=3)
    race("that over only importing what it needs", words, LIBRARIES, None, repeats=3)
    words = ["conjugate", "beta-binomial", "--successes", "7", "--trials", "10", "--seed", "0"]
    race("the conjugate command over a PyMC script for the coin", words, COIN, 0.6, repeats=3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        simulated = Path(folder, "scores.csv")
        frame = pd.DataFrame(1 - zero_one(164, 49).astype(int)).add_prefix("model-")
        frame.to_csv(simulated, index_label="example_id")
        main(sys.argv[1] if sys.argv[1:] else simulated)
