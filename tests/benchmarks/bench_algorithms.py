"""The signed-rank and hierarchical tests beside baycomp, on 54 data sets of 100 scores.

``make bench-algorithms`` gives baycomp and PyStan an environment of their own, and runs this.

PyStan needs a C++ compiler. It builds its model once and keeps it; that is never timed. Our own
time is that of a new process: loading PyMC, compiling with a warm disk cache, and sampling.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

from tests.benchmarks.timing import report, seconds

ROOT = Path(__file__).parents[2]
ROPE, RUNS, FOLDS, CHAINS = 1.0, 10, 10, 4
# Like python -m, but with this project's tests in the place of baycomp's.
RUN_THIS_MODULE = """
import runpy, sys, types
sys.modules["tests"] = types.ModuleType("tests")
sys.modules["tests"].__path__ = ["tests"]
runpy.run_module("tests.benchmarks.bench_algorithms", run_name="__main__")
"""


def simulated(datasets):
    """Five algorithms' accuracies in percent, by data set and fold."""
    rng = np.random.default_rng(0)
    skill = rng.normal(0, 1, (5, 1, 1)) + 2 * rng.standard_t(4, (5, datasets, 1))
    noise = rng.normal(0, 0.1**0.5, (5, datasets, 1)) + rng.normal(0, 0.9**0.5, (5, datasets, 100))
    return 70 + skill + rng.uniform(1, 4, (datasets, 1)) * noise


def from_file(path):
    """A long file of 10 runs of 10 folds, with columns dataset, run, fold, model and score."""
    from ab_pymc.algorithms import read_scores

    return np.moveaxis(read_scores(path).values, -1, 0)


def baycomp_signed_rank(scores, draws):
    from baycomp import SignedRankTest

    a, b = scores[:2].mean(axis=2)
    return {"seconds": seconds(lambda: SignedRankTest.probs(a, b, ROPE, nsamples=50 * draws))}


def our_signed_rank(scores, draws):
    from ab_pymc.algorithms import signed_rank

    a, b = scores[:2].mean(axis=2)
    return {"seconds": seconds(lambda: signed_rank(a, b, rope=ROPE, draws=50 * draws, chains=1))}


def baycomp_hierarchical(scores, draws):
    import os

    from baycomp import HierarchicalTest

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # it keeps its last draws in the working folder, and would reuse them
        HierarchicalTest.probs(*scores[2:4, :3, :20], ROPE, runs=2, nsamples=10, chains=1)
        start = time.perf_counter()
        answer = HierarchicalTest.probs(*scores[:2], ROPE, runs=RUNS, nsamples=draws, chains=CHAINS)
        return {"seconds": time.perf_counter() - start, "answer": answer}


def our_hierarchical(scores, draws):
    from ab_pymc.algorithms import hierarchical

    start = time.perf_counter()
    result = hierarchical(*scores[:2], **_settings(draws))
    answer = [result.first, result.equivalent, result.second]
    divergences = result.diagnostics.divergences
    return {"seconds": time.perf_counter() - start, "answer": answer, "divergences": divergences}


def our_ten_pairs(scores, draws):
    from ab_pymc.algorithms import compare
    from ab_pymc.inference.compiling import _compile

    table = {f"f{k + 1}": values.ravel() for k, values in enumerate(scores)}
    table["dataset"] = np.repeat(range(scores.shape[1]), scores.shape[2])
    result = compare(table, test="hierarchical", **_settings(draws))
    return {
        "compilations": _compile.cache_info().misses,
        "divergences": result.diagnostics.divergences,
    }


def _settings(draws):
    sampling = {"draws": draws, "chains": CHAINS, "random_seed": 0, "progressbar": False}
    return {"folds": FOLDS, "rope": ROPE, "higher_is_better": True, **sampling}


def in_new_process(python, job, scores, draws):
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "scores.npy"), scores)
        words = ["--job", job.__name__, folder, "--draws", str(draws)]
        command = [python, "-c", RUN_THIS_MODULE, *words]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{job.__name__} failed:\n{done.stderr[-1500:]}\n{__doc__}")
        return json.loads(Path(folder, "outcome.json").read_text())


def race(what, ours, theirs, at_least):
    detail = f"[{ours['seconds']:.3g} s against {theirs['seconds']:.3g} s]"
    ratio = theirs["seconds"] / ours["seconds"]
    report(f"{what}, times faster than baycomp", ratio, at_least=at_least, detail=detail)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--baycomp-python", default=sys.executable)
    parser.add_argument("--scores", help=from_file.__doc__)
    parser.add_argument("--datasets", type=int, default=54)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--job", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        warnings.simplefilter("ignore")  # constant data sets; divergences are reported below
        name, folder = options.job
        outcome = globals()[name](np.load(Path(folder, "scores.npy")), options.draws)
        Path(folder, "outcome.json").write_text(json.dumps(outcome))
        return
    scores = from_file(options.scores) if options.scores else simulated(options.datasets)

    def run(job):
        theirs = job.__name__.startswith("baycomp")
        python = Path(options.baycomp_python).absolute() if theirs else sys.executable
        return in_new_process(python, job, scores, options.draws)

    race("signed-rank", run(our_signed_rank), run(baycomp_signed_rank), 10)
    pairs = run(our_ten_pairs)  # first, so that it warms the disk cache
    report("compilations for ten pairs", pairs["compilations"], at_most=1)
    report("divergences in ten pairs", pairs["divergences"], at_most=0)
    ours, theirs = run(our_hierarchical), run(baycomp_hierarchical)
    race("hierarchical with compiling", ours, theirs, 8)
    report("divergences", ours["divergences"], at_most=0)
    report(
        "largest gap between the answers",
        np.abs(np.subtract(ours["answer"], theirs["answer"])).max(),
    )


if __name__ == "__main__":
    main()
