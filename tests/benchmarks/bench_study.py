"""What a study of 200 runs costs, over its first run in a new process: bench_study [SAMPLER...]."""

import sys
from time import perf_counter

from ab_pymc import laboratory

if __name__ == "__main__":
    for sampler in sys.argv[1:] or ["nuts"]:
        seconds = []
        for replications in (1, 200):
            start = perf_counter()
            laboratory.study("two-predictors", sampler, replications, 0, progressbar=False)
            seconds.append(perf_counter() - start)
        print(f"{sampler}: {seconds[0]:.1f} s, then {seconds[1]:.1f} s for 200: ", end="")
        print(f"{seconds[1] / seconds[0]:.1f} times", flush=True)
