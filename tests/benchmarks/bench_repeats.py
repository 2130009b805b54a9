"""What the reader makes of repeats: python -m tests.benchmarks.bench_repeats [--toy]

Two predictors are truly equal, and all of their difference is noise, which is the hardest case.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import ab_pymc as ab

ROWS = 200


def runs(rng, count, spread):
    """Right or wrong, with the runs' true accuracies varying by this deviation."""
    ease = rng.uniform(0.2, 0.8, (ROWS, 1)) + spread * rng.normal(size=(count, 1, 2))
    return rng.random((count, ROWS, 2)) < ease


def tasks(rng, count, share):
    """The same ids in each task, on this share of which a predictor repeats its first result."""
    correct = rng.random((count, ROWS, 2)) < 0.5
    return np.where(rng.random((ROWS, 1)) < share, correct[0], correct)


def rates(trials, world, count, size):
    """How often the reader finds runs or groups, and how often there is a false winner."""
    rng, found = np.random.default_rng(0), []
    column, options = ("seed", {"repeats": "mean"}) if world is runs else ("task", {})
    labels = {column: np.repeat(np.arange(count), ROWS), "id": np.tile(np.arange(ROWS), count)}
    for trial in range(trials):
        a, b = 1.0 * world(rng, count, size).reshape(-1, 2).T
        table = ab.read_table(pd.DataFrame(labels | {"a": a, "b": b}), predictors="*", **options)
        result = ab.compare(
            table, higher_is_better=True, method="direct", draws=250, random_seed=trial
        )
        is_found = table.runs is not None or table.groups is not None
        found.append([is_found, result.prob_best.max() > 0.95])
    return np.mean(found, axis=0)


def main(trials):
    warnings.simplefilter("ignore", ab.DataWarning)
    worlds = [(runs, 3, spread) for spread in (0, 0.03, 0.05, 0.1)]
    worlds += [(runs, 2, 0.05), (runs, 5, 0.05)]
    worlds += [(tasks, 2, share) for share in (0, 0.15, 1)]
    for world, count, size in worlds:
        found, false = rates(trials, world, count, size)
        print(f"{count} {world.__name__}, {size}: found {found:.1%}, false winners {false:.1%}")


if __name__ == "__main__":
    main(2 if "--toy" in sys.argv else 300)
