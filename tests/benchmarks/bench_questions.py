"""The speed of other questions of the same weights: metrics, least squares, strata and groups."""

import warnings
from functools import partial

import numpy as np
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LinearRegression

import ab_pymc as ab
from tests.benchmarks.timing import report, seconds
from tests.tables import direct, real_valued, zero_one

DRAWS, TIMED = 10_000, 200  # the slow ways make TIMED draws, and their time is scaled up
DIRECT = {"method": "direct", "random_seed": 0, "progressbar": False}


def of_metrics(rng):
    truth = rng.integers(10, size=5000)
    labels = np.where(rng.random((2, 5000)) < 0.8, truth, rng.integers(10, size=(2, 5000)))
    scores = (truth < 3) + rng.normal(size=(2, 5000))
    cases = {
        "macro-f1": (truth, labels, partial(metrics.f1_score, average="macro"), 100),
        "auc": (truth < 3, scores, metrics.roc_auc_score, 15),
    }
    for name, (y, columns, score, target) in cases.items():
        ours = seconds(partial(ab.compare_metric, columns.T, y, name, **DIRECT))

        def both(y, *columns, sample_weight=None, score=score):
            return [score(y, each, sample_weight=sample_weight) for each in columns]

        def loop(y=y, columns=columns):
            return [
                both(y, *columns, sample_weight=rng.exponential(size=5000)) for _ in range(TIMED)
            ]

        resampling = {
            "n_resamples": TIMED,
            "paired": True,
            "vectorized": False,
            "method": "percentile",
        }
        rivals = {
            "scikit-learn": loop,
            "scipy.stats.bootstrap": partial(stats.bootstrap, (y, *columns), both, **resampling),
        }
        for (rival, job), least in zip(rivals.items(), (target, 1), strict=True):
            ratio = seconds(job, 2) * DRAWS / TIMED / ours
            report(
                f"{name} against {rival}, times faster",
                ratio,
                at_least=least,
                detail=f"[{ours:.2g} s]",
            )


def of_least_squares(rng):
    x = rng.normal(size=(1000, 10))
    y = x.sum(axis=1) + rng.normal(size=1000)
    ours = seconds(lambda: ab.best_in_class(x, y, "squared", **DIRECT))
    loop = seconds(
        lambda: [LinearRegression().fit(x, y, rng.exponential(size=1000)) for _ in range(TIMED)]
    )
    report(
        "least squares, times faster",
        loop * DRAWS / TIMED / ours,
        at_least=10,
        detail=f"[{ours:.2g} s]",
    )


def of_strata_and_groups(rng):
    tables = {
        "10,000 x 20 real": real_valued(10_000, 20),
        "10,000 x 50 zero-one": zero_one(10_000, 50),
        "10,000 x 5 zero-one": zero_one(10_000, 5),
    }
    strata = rng.integers(57, size=10_000)
    labels = {
        "57 strata": {"strata": strata},
        "5 strata": {"strata": strata % 5},
        "40 groups": {"groups": strata % 40},
        "2,000 groups": {"groups": rng.integers(2000, size=10_000)},
    }
    for title, losses in tables.items():
        plain = seconds(partial(direct, losses))
        for name, given in labels.items():
            taken = seconds(partial(direct, losses, **given))
            report(
                f"{name} on {title}, over plain",
                taken / plain,
                at_most=2,
                detail=f"[{taken:.2g} s]",
            )


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        for part in (of_metrics, of_least_squares, of_strata_and_groups):
            part(np.random.default_rng(0))
