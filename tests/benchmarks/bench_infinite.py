"""How often the intervals of ``best_in_class`` hold on few rows, and on rows in order."""

import warnings

import numpy as np
from scipy import signal

import ab_pymc as ab

RUNS = 300
rng = np.random.default_rng(0)


def world(rows, memory, is_uneven):
    """A line of slope 1/2. Feature and noise have unit variance, and this autocorrelation."""
    series = signal.lfilter(
        [np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(2, 200 + rows))
    )
    x, noise = series[:, 200:]
    return x, x / 2 + noise * (np.abs(x) if is_uneven else 1)


def cell(data, **settings):
    quick = {"method": "direct", "draws": 2000, "chains": 1, "random_seed": rng}
    found = (ab.best_in_class(x, y, **quick, **settings).summary().loc["x"] for x, y in data)
    lower, upper = np.transpose([(each["lower"], each["upper"]) for each in found])
    return f"{100 * np.mean((lower < 0.5) & (upper > 0.5)):.0f} / {100 * np.mean(lower > 0):.0f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore", ab.DataWarning)
    print("| noise | rows | by default: holds / finds the slope | with `ess_ratio=1` |")
    worlds = [(rows, 0, uneven) for uneven in (False, True) for rows in (5, 10, 20, 50)]
    for rows, memory, uneven in [*worlds, (100, 0.9, False), (500, 0.6, False), (500, 0.9, False)]:
        data = [world(rows, memory, uneven) for _ in range(RUNS)]
        noise = f"AR(1) {memory}" if memory else "uneven" if uneven else "even"
        print(f"| {noise} | {rows} | {cell(data)} | {cell(data, ess_ratio=1)} |", flush=True)
