"""How much the forecast of ``more_examples`` moves with the seed, beside the error that it states.

AB_PYMC_DATA names the data's folder.
"""

import time

import numpy as np

import ab_pymc as ab
from tests.benchmarks.bench_coverage import TABLES

SEEDS = 12


def cases():
    close = np.repeat([[1, 0], [0, 1], [0, 0]], [61, 44, 395], axis=0)
    yield "a pair at 0.950", close, False, ()
    yield (
        "three, two of them at 0.950",
        np.column_stack([close, np.arange(500) % 5 == 0]),
        False,
        (),
    )
    for name, higher in (
        ("humaneval_plus", True),
        ("cruxeval_output", True),
        ("wmt20_ende", False),
    ):
        yield f"`{name}`", ab.read_table(TABLES / f"{name}.csv").values, higher, ()


if __name__ == "__main__":
    for title, values, higher, pair in cases():
        tables, seconds = [], 0.0
        for seed in range(SEEDS):
            options = {"method": "direct", "blocks": 1, "random_seed": seed, "progressbar": False}
            result = ab.compare(values, higher, **options)
            seconds -= time.process_time()
            tables.append(result.more_examples(*pair).table.iloc[1:])
            seconds += time.process_time()
        settled, stated = (np.array([each[x] for each in tables]) for x in ("settled", "mcse"))
        moved, said = settled.std(axis=0, ddof=1), np.sqrt(np.mean(stated**2, axis=0))
        worst = moved.argmax()
        print(
            f"| {title} | {moved[worst]:.3f} | {said[worst]:.3f} | {seconds / SEEDS:.1f} |",
            flush=True,
        )
