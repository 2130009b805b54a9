"""How often 95% statements hold, on real tables and in simulated worlds. It prints the docs' table.

A real table is taken for the whole population, and its rows are resampled. Name any of the
PARTS to run it alone. AB_PYMC_DATA names the data's folder.
"""

import os
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import signal, stats

import ab_pymc as ab

RUNS = 400
DIRECT = {"method": "direct", "draws": 1000, "chains": 1, "progressbar": False}
TABLES = (
    Path(os.environ.get("AB_PYMC_DATA", Path(__file__).parents[3] / "shared" / "data")) / "tables"
)
REPOSITORIES = [231, 75, 44, 34, 32, 22, 22, 19, 10, 8, 2, 1]


def means(one_run, runs=RUNS):
    def some(seeds):
        with warnings.catch_warnings(action="ignore"):  # the bad cells are measured too
            return [one_run(np.random.default_rng(seed)) for seed in seeds]

    parts = Parallel(-1)(delayed(some)(range(start, runs, 4)) for start in range(4))
    return np.mean(np.concatenate(parts), axis=0)


def row(*cells):
    print(
        "| "
        + " | ".join(f"{100 * x:.0f}" if isinstance(x, float) else str(x) for x in cells)
        + " |"
    )


def held(world, rng, **options):
    """Risks, the difference of the two truly best, ranks and the best set; and the set's size."""
    losses, truth, labels = world(rng)
    result = ab.compare(losses, False, **labels, **options, **DIRECT, random_seed=rng)
    summary, names = result.summary().loc[list(result.table.names)], result.table.names
    first, second = np.argsort(truth, kind="stable")[:2]
    gap, best = result.difference(names[first], names[second]), truth == truth.min()
    ranks, best_set = result.rank_intervals(), result.best_set()
    lowest, highest = (stats.rankdata(truth, method) for method in ("min", "max"))
    return [
        ((summary["lower"] <= truth) & (truth <= summary["upper"])).mean(),
        gap.lower <= truth[first] - truth[second] <= gap.upper,
        ((ranks["lower"] <= highest) & (lowest <= ranks["upper"]))[best].mean(),
        summary.loc[best].index.isin(best_set).any(),
        len(best_set),
    ]


def line(title, world, runs=RUNS, **options):
    shape = world(np.random.default_rng(0))[0].shape
    *shares, size = means(partial(held, world, **options), runs)
    row(title, *shape, *shares, f"{size:.1f}")


def resampled(name, rows, sign=1):
    values = ab.read_table(TABLES / f"{name}.csv").values
    values = values if sign > 0 else 1 - values
    return lambda rng: (rng.choice(values, rows), values.mean(axis=0), {})


def real():
    for rows in (20, 100, 500):
        line("`humaneval_plus`", resampled("humaneval_plus", rows, -1))
    for rows in (20, 500):
        line("`cruxeval_output`", resampled("cruxeval_output", rows, -1))
    line("`tool_use`", resampled("tool_use", 20, -1))
    for rows in (20, 100, 500):
        line("`wmt20_ende`", resampled("wmt20_ende", rows))
    line("`wmt20_ende`, with bounds of 0 and 25", resampled("wmt20_ende", 20), bounds=(0, 25))


# Each of these worlds has two predictors, and takes the second one's true excess loss.


def few(rows, ties=0):
    """Rows that share most of their variation; and others on which the two agree."""

    def world(lead, rng):
        shared = 5 * rng.normal(size=(rows + ties, 1))
        gaps = np.append(rng.normal(lead * (rows + ties) / rows, 1, rows), np.zeros(ties))
        losses = shared + np.outer(rng.permutation(gaps), [-0.5, 0.5])
        return losses, np.array([-lead, lead]) / 2, {}

    return world, stats.t.ppf(0.95, rows - 1) * rows**0.5 / (rows + ties)


def series(correlation, rows, **labels):
    def world(lead, rng):
        noise = rng.normal(size=(rows + 500, 2)) * (1 - correlation**2) ** 0.5
        losses = signal.lfilter([1], [1, -correlation], noise, axis=0)[500:]
        return losses + np.array([0, lead]), np.array([0, lead]), labels

    return world, 1.645 * (2 * (1 + correlation) / (1 - correlation) / rows) ** 0.5


def grouped(sizes, real=False, given=True):
    """Probit errors near 20%, with effects of each group, shared and per classifier."""
    groups = np.repeat(np.arange(len(sizes)), sizes)

    def world(lead, rng):
        truth = np.array([0.2, 0.2 + lead])
        centres = stats.norm.ppf(truth) * np.sqrt(1 + 0.5**2 + 0.15**2)
        effects = 0.5 * rng.normal(size=(len(sizes), 1)) + 0.15 * rng.normal(size=(len(sizes), 2))
        latent = centres + effects[groups] + rng.normal(size=(len(groups), 2))
        losses, truth = (latent, centres) if real else (1.0 * (latent > 0), truth)
        return losses, truth, {"groups": groups} if given else {}

    return world, 0.05


def stratified(sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    level = np.random.default_rng(0).uniform(0.1, 0.6, (len(sizes), 1))

    def world(lead, rng):
        rates = level + np.array([0, lead])
        losses = 1.0 * (rng.random((len(labels), 2)) < rates[labels])
        return losses, rates.mean(axis=0), {"strata": labels, "strata_weights": "equal"}

    return world, 1.645 * (0.42 * np.sum(1 / np.array(sizes))) ** 0.5 / len(sizes)


def trained(runs, told):
    """Each run's error rate strays from its method's by 3 points, on 500 examples."""
    labels = {"run": np.repeat(np.arange(runs), 500), "id": np.tile(np.arange(500), runs)}

    def world(lead, rng):
        truth = np.array([0.3, 0.3 + lead])
        rates = np.repeat(truth + 0.03 * rng.normal(size=(runs, 2)), 500, axis=0)
        luck = stats.norm.cdf(
            0.8 * np.tile(rng.normal(size=(500, 1)), (runs, 2)) + 0.6 * rng.normal(size=rates.shape)
        )
        frame = pd.DataFrame(1.0 * (luck < rates), columns=["f1", "f2"]).assign(**labels)
        how = {"runs": "run"} if told else {"repeats": "mean", "ignore": ["run"]}
        return ab.read_table(frame, **how), truth, {}

    return world, 0.045


def winner(world, rng):
    losses, _, labels = world(rng)
    return ab.compare(losses, False, **labels, **DIRECT, random_seed=rng).prob_best > 0.95


def pair_line(title, made, runs=RUNS):
    """``made`` is a world, and the least lead that could be called sure. Twice that is tried."""
    world, lead = made[0], 2 * made[1]
    risks, gap, *_ = means(partial(held, partial(world, lead)), runs)
    false = means(partial(winner, partial(world, 0.0)), runs).sum()
    row(
        title,
        risks,
        gap,
        false,
        f"{lead:.2g}",
        means(partial(winner, partial(world, lead)), runs)[0],
    )


def small():
    for rows in (3, 5, 8, 20):
        pair_line(f"{rows} real-valued rows", few(rows), 600)
    for rows in (5, 15):
        pair_line(f"{rows} that differ, among 200 ties", few(rows, 200), 600)
    for runs in (2, 3, 5):
        pair_line(f"{runs} training runs", trained(runs, True))
    pair_line('3 training runs, as `repeats="mean"`', trained(3, False))


def ordered():
    for correlation, rows in [(0.6, 1000), (0.9, 1000), (0.9, 200), (0.98, 2000), (0.6, 60)]:
        pair_line(
            f"{rows:,} rows in time, autocorrelation {correlation}", series(correlation, rows)
        )
    weekdays = series(0.9, 700, strata=np.arange(700) % 7)
    pair_line("700 rows in time, autocorrelation 0.9, weekdays as strata", weekdays)
    pair_line("12 groups of 40 in order, not given", grouped([40] * 12, given=False))


def groups():
    for sizes in ([100] * 2, [100] * 3, [100] * 5, [40] * 12, [12] * 40):
        pair_line(f"{len(sizes)} groups of {sizes[0]}", grouped(sizes))
    pair_line("3 groups of 100, real-valued", grouped([100] * 3, real=True))
    zipf = (300 / np.arange(1, 41) ** 1.2).astype(int)
    for sizes in ([300, 100, 50, 30, 20], REPOSITORIES, zipf, [900] + [10] * 10):
        pair_line(f"{len(sizes)} groups of {sizes[-1]} to {sizes[0]}", grouped(sizes))


def strata():
    pair_line("10 strata of 10 to 190", stratified(range(10, 200, 20)))
    pair_line("50 strata of 3", stratified([3] * 50))
    pair_line("75 strata of 2", stratified([2] * 75))
    pair_line("3 strata of 3, 200 and 200", stratified([3, 200, 200]))


def with_gaps(made, kept):
    """The same world, in which ``kept(rows, labels, rng)`` says which results the second has."""
    whole, lead = made

    def world(lead, rng):
        losses, truth, labels = whole(lead, rng)
        losses[~kept(len(losses), labels, rng), 1] = np.nan
        return losses, truth, labels | {"missing": "available"}

    return world, lead


def some(count):
    return lambda rows, labels, rng: rng.permutation(rows) < count


def ragged():
    for name, sign in (("humaneval_plus", -1), ("wmt20_ende", 1)):

        def world(rng, whole=resampled(name, 300, sign)):  # noqa: B008
            losses, truth, _ = whole(rng)
            losses[rng.random(losses.shape) > rng.uniform(0.1, 0.9, len(truth))] = np.nan
            return losses, truth, {"missing": "available"}

        line(f"`{name}`, each predictor with 10 to 90% of the rows", world, 100)
    normal = series(0, 200)[0]
    for count in (3, 10, 50):
        lead = stats.t.ppf(0.95, count - 1) * (1 / count + 1 / 200) ** 0.5
        pair_line(f"{count} of 200 real-valued rows", with_gaps((normal, lead), some(count)), 200)
    for count in (3, 10):
        made = grouped([12] * 40)[0], 0.4 / count**0.5 / 2
        first = lambda rows, labels, rng, count=count: labels["groups"] < count  # noqa: E731
        pair_line(f"{count} of 40 groups of 12", with_gaps(made, first), 200)
    uneven = lambda rows, labels, rng: np.arange(rows) % 50 < 3 + 5 * labels["strata"]  # noqa: E731
    pair_line("3 to 48 rows in 10 strata of 50", with_gaps(stratified([50] * 10), uneven), 200)


def close_worlds():
    spread = np.linspace(0, 0.12, 49)
    leading = np.append(-0.35, spread[1:])
    skewed = 1.01 ** np.arange(49)
    return {
        "close normal losses": lambda rng: (rng.normal(spread, 1, (100, 49)), spread, {}),
        "close lognormal losses": lambda rng: (
            skewed * rng.lognormal(-(1.5**2) / 2, 1.5, (100, 49)),
            skewed,
            {},
        ),
        "one clear leader": lambda rng: (rng.normal(leading, 1, (100, 49)), leading, {}),
    }


def close():
    for title, world in close_worlds().items():
        line(title, world)


def pooled():
    for title, world in close_worlds().items():
        line(f"{title}, pooled", world, 300, model="pooled")


def slope_held(rows, rng):
    x = rng.normal(size=rows)
    y = 1 + 2 * x + np.abs(x) * rng.normal(size=rows)
    ours = ab.best_in_class(x, y, "squared", **DIRECT, random_seed=rng).summary().loc["x"]
    line = stats.linregress(x, y)
    classical = abs(line.slope - 2) <= stats.t.ppf(0.975, rows - 2) * line.stderr
    return [classical, ours["lower"] <= 2 <= ours["upper"]]


def classes():
    for rows in (200, 1000):
        row(f"{rows:,}", *means(partial(slope_held, rows), 2000))


PARTS = {
    "real": real,
    "close": close,
    "pooled": pooled,
    "small": small,
    "ordered": ordered,
    "groups": groups,
    "strata": strata,
    "ragged": ragged,
    "classes": classes,
}

if __name__ == "__main__":
    for name, part in PARTS.items():
        if name in sys.argv or not sys.argv[1:]:
            part()
