"""How much the forecast of ``more_examples`` moves with the seed, beside the error that it states.

AB_PYMC_DATA names the data's folder.
"""

import time

import numpy as np
import pandas as pd

import ab_pymc as ab
from tests.benchmarks.bench_coverage import TABLES

SEEDS = 12


def cases():
    close = np.repeat([[1, 0], [0, 1], [0, 0]], [61, 44, 395], axis=0)
    yield "a pair at 0.950", close, False
    third = np.random.default_rng(0).random(500) < 0.15
    yield "the same, with a third rival", np.column_stack([close, third]), False
    for name in ("humaneval_plus", "cruxeval_output"):
        yield f"`{name}`", ab.read_table(TABLES / f"{name}.csv").values, True
    yield (
        "`wmt20_ende`, 150 rows",
        ab.read_table(TABLES / "wmt20_ende.csv").values[::9][:150],
        False,
    )


if __name__ == "__main__":
    for title, values, higher in cases():
        tables, seconds = [], 0.0
        for seed in range(SEEDS):
            options = {"method": "direct", "blocks": 1, "random_seed": seed, "progressbar": False}
            result = ab.compare(values, higher, **options)
            seconds -= time.process_time()
            usual = result.more_examples().table.iloc[1:]
            seconds += time.process_time()
            few = result.more_examples(most=len(values) // 10).table.tail(1)
            tables.append(pd.concat([few, usual]))
        settled, stated = (np.array([each[x] for each in tables]) for x in ("settled", "mcse"))
        moved, said = settled.std(axis=0, ddof=1), np.sqrt(np.mean(stated**2, axis=0))
        cells = [f"{x:.3f}" for x in (moved.max(), said.max(), moved.mean(), said.mean())]
        print("|", " | ".join([title, *cells, f"{seconds / SEEDS:.1f}"]), "|", flush=True)
