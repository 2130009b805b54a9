"""How often 95% statements hold, on real tables and in simulated worlds. It prints the docs' table.

A real table is taken for the whole population, and its rows are resampled. Name any of real,
groups, strata, close, metrics or classes to run it alone. AB_PYMC_DATA names the data's folder.
"""

import os
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from scipy import stats
from sklearn import metrics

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
    """Risks, the difference of the two truly best, and the best set; the claim, and its truth."""
    losses, truth, labels = world(rng)
    result = ab.compare(losses, False, **labels, **options, **DIRECT, random_seed=rng)
    summary, names = result.summary().loc[list(result.table.names)], result.table.names
    first, second = np.argsort(truth, kind="stable")[:2]
    gap, best = result.difference(names[first], names[second]), truth == truth.min()
    return [
        ((summary["lower"] <= truth) & (truth <= summary["upper"])).mean(),
        gap.lower <= truth[first] - truth[second] <= gap.upper,
        summary.loc[best].index.isin(result.best_set()).any(),
        result.prob_best.max(),
        best[result.prob_best.argmax()],
    ]


def line(title, world, runs=RUNS, **options):
    losses, _, labels = world(np.random.default_rng(0))
    groups = len(set(labels["groups"])) if "groups" in labels else ""
    row(title, *losses.shape, groups, *means(partial(held, world, **options), runs))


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
    for strength in (4, 0.5):
        title = f"`wmt20_ende`, bounds 0 to 25, prior strength {strength}"
        line(title, resampled("wmt20_ende", 20), bounds=(0, 25), prior_strength=strength)


def grouped(sizes, real=False):
    """Probit errors of 20% and 30%, with effects of each group, shared and per classifier."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    centres = stats.norm.ppf([0.2, 0.3]) * np.sqrt(1 + 0.5**2 + 0.15**2)

    def world(rng):
        effects = 0.5 * rng.normal(size=(len(sizes), 1)) + 0.15 * rng.normal(size=(len(sizes), 2))
        latent = centres + effects[groups] + rng.normal(size=(len(groups), 2))
        losses, truth = (latent, centres) if real else (1.0 * (latent > 0), np.array([0.2, 0.3]))
        return losses, truth, {"groups": groups}

    return world


def found(world, rng, **options):
    """Whether we find the lead, and whether the cluster-robust t (CR2) does."""
    losses, _, labels = world(rng)
    ours = ab.compare(losses, False, **labels, **options, **DIRECT | {"draws": 1}).pair("f1", "f2")
    gaps, sizes = losses[:, 1] - losses[:, 0], np.bincount(labels["groups"])
    residuals = np.bincount(labels["groups"], gaps - gaps.mean()) / np.sqrt(1 - sizes / len(gaps))
    limit = stats.t.ppf(0.95, len(sizes) - 1) * np.linalg.norm(residuals) / len(gaps)
    return [ours.first > 0.95, gaps.mean() > limit]


DESIGNS = {
    "equal": [[100] * 5, [40] * 12, [12] * 40],
    "very unequal": [
        [300, 100, 50, 30, 20],
        REPOSITORIES,
        (300 / np.arange(1, 41) ** 1.2).astype(int),
    ],
}


def groups():
    designs = [(kind, sizes) for kind, each in DESIGNS.items() for sizes in each]
    for kind, sizes in designs:
        line(f"{kind} groups", grouped(sizes), 1000)
    line("equal groups, real losses", grouped([100] * 5, real=True), 1000)
    line("equal groups, t model", grouped([100] * 5), 1000, model="t")
    line("equal groups, with `ess_ratio=1`", grouped([100] * 5), 1000, ess_ratio=1)
    line("equal groups, too few", grouped([100] * 3), 1000)
    line("related rows, not given as groups", lambda rng: (*grouped([40] * 12)(rng)[:2], {}))
    for kind, sizes in designs:
        ours, theirs = means(partial(found, grouped(sizes)), 1000)
        row(f"{len(sizes)} {kind}", ours, theirs, f"{ours / theirs:.2f}")


def strata():
    def world(sizes, rng):
        rates = np.random.default_rng(0).uniform(0.1, 0.6, (len(sizes), 1)) + np.array([0, 0.03])
        labels = np.repeat(np.arange(len(sizes)), sizes)
        losses = 1.0 * (rng.random((len(labels), 2)) < rates[labels])
        return losses, rates.mean(axis=0), {"strata": labels}

    for title, sizes in {
        "10 strata of 10 to 190 rows": range(10, 200, 20),
        "50 strata of 3 rows": [3] * 50,
    }.items():
        line(title, partial(world, list(sizes)), strata_weights="equal")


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
        "`humaneval_plus`": resampled("humaneval_plus", 20, -1),
        "`humaneval_plus` ": resampled("humaneval_plus", 500, -1),
    }


def close():
    for title, world in close_worlds().items():
        if "humaneval" not in title:
            line(title, world)
        line(f"{title.strip()}, pooled", world, 300, model="pooled")


def metric_held(name, share, rows, rng):
    def examples(count, rng):
        truth = 1 * (rng.random(count) < share)
        scores = (
            truth[:, None] * [2.0, 1.7]
            + 0.7 * rng.normal(size=(count, 1))
            + 0.7 * rng.normal(size=(count, 2))
        )
        return truth, scores if name == "auc" else 1 * (scores > 1.2)

    truth, predictions = examples(rows, rng)
    right = _TRUE_VALUES.get((name, share))
    if right is None:
        score = {
            "auc": metrics.roc_auc_score,
            "f1": metrics.f1_score,
            "mcc": metrics.matthews_corrcoef,
        }[name]
        everyone, theirs = examples(10**6, np.random.default_rng(0))
        right = _TRUE_VALUES[name, share] = [score(everyone, each) for each in theirs.T]
    if not truth.any():
        return [False, False]
    result = ab.compare_metric(predictions, truth, name, **DIRECT, random_seed=rng)
    first, gap = result.summary().loc["f1"], result.difference("f1", "f2")
    return [
        first["lower"] <= right[0] <= first["upper"],
        gap.lower <= right[0] - right[1] <= gap.upper,
    ]


_TRUE_VALUES = {}


def metric_lines():
    for name in ("f1", "mcc", "auc"):
        sizes = [(100, 0.05), (100, 0.3), (1000, 0.01), (1000, 0.3)]
        cells = [means(partial(metric_held, name, share, rows), 600) for rows, share in sizes]
        row(f"`{name}`", *(f"{100 * a:.0f} / {100 * b:.0f}" for a, b in cells))


def slope_held(rows, rng):
    x = rng.normal(size=rows)
    y = 1 + 2 * x + np.abs(x) * rng.normal(size=rows)
    ours = ab.best_in_class(x, y, "squared", **DIRECT, random_seed=rng).summary().loc["x"]
    line = stats.linregress(x, y)
    classical = abs(line.slope - 2) <= stats.t.ppf(0.975, rows - 2) * line.stderr
    return [classical, ours["lower"] <= 2 <= ours["upper"]]


def classes():
    for rows in (50, 200, 1000):
        row(f"{rows:,}", *means(partial(slope_held, rows), 2000))


PARTS = {
    "real": real,
    "groups": groups,
    "strata": strata,
    "close": close,
    "metrics": metric_lines,
    "classes": classes,
}

if __name__ == "__main__":
    for name, part in PARTS.items():
        if name in sys.argv or not sys.argv[1:]:
            part()
