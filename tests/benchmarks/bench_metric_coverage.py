"""How often a metric's 95% statements hold on small tables. It prints the docs' table.

No option is given, and then ``prior_strength=0``. Name some metrics to run them alone.
"""

import sys
import warnings
from functools import partial

import numpy as np
from scipy import special

import ab_pymc as ab

RUNS = 200
DIRECT = {"method": "direct", "draws": 500, "chains": 1, "progressbar": False}


def _noise(rng, rows, shared=0.5):
    own = rng.normal(size=(rows, 2))
    return np.sqrt(shared) * rng.normal(size=(rows, 1)) + np.sqrt(1 - shared) * own


def scores(share, skills, rng, rows, shared=0.5):
    truth = 1 * (rng.random(rows) < share)
    return truth[:, None] * np.array(skills) + _noise(rng, rows, shared), truth


def labels(share, skills, rng, rows):
    values, truth = scores(share, skills, rng, rows)
    return 1 * (values > 1.5), truth


def classes(count, skew, accuracies, rng, rows):
    """Class k is as common as 1 / k^skew, and a mistake is a class picked in those shares."""
    shares = np.arange(1.0, count + 1) ** -skew
    pick = partial(rng.choice, count, p=shares / shares.sum())
    truth, knows = pick(rows), special.ndtr(_noise(rng, rows)) < accuracies
    return np.where(knows, truth[:, None], pick((rows, 2))), truth


def class_scores(count, skills, rng, rows):
    """Examples by predictors by classes. Every class has an example."""
    truth = rng.permutation(np.append(np.arange(count), rng.integers(count, size=rows - count)))
    each = [np.outer(truth == k, skills) + _noise(rng, rows) for k in range(count)]
    return np.stack(each, axis=-1), truth


def numbers(errors, rng, rows, shared=0.5):
    truth = 2 * rng.normal(size=rows)
    return truth[:, None] + np.array(errors) * _noise(rng, rows, shared), truth


def word_errors(rates, rng, rows):
    words = rng.integers(3, 30, rows)
    return rng.poisson(words[:, None] * rng.gamma(2, 0.5, (rows, 1)) * rates), words


def f2(truth, said, sample_weight):
    hits, misses, alarms = (sample_weight @ x for x in (truth & said, truth > said, said > truth))
    return 5 * hits / (5 * hits + 4 * misses + alarms)


def mean_error(truth, prediction, sample_weight):
    return -np.average(np.abs(truth - prediction), weights=sample_weight)


# The metric, the rows, the world in words, the world, and how good each of its two predictors is.
WORLDS = [
    ("recall", 100, "5 positives", partial(labels, 0.05), (3, 1.7)),
    ("recall", 300, "10 positives", partial(labels, 1 / 30), (3.2, 2)),
    ("recall", 100, "20 positives", partial(labels, 0.2), (2.5, 1.5)),
    ("precision", 20, "10 positives", partial(labels, 0.5), (3, 1.5)),
    ("f1", 20, "10 positives", partial(labels, 0.5), (3, 1.5)),
    ("f1", 100, "5 positives", partial(labels, 0.05), (3, 1.7)),
    ("f1", 1000, "300 positives", partial(labels, 0.3), (2, 1.8)),
    ("mcc", 100, "5 positives", partial(labels, 0.05), (3, 1.7)),
    ("kappa", 20, "10 positives", partial(labels, 0.5), (3, 1.5)),
    ("auc", 40, "4 positives", partial(scores, 0.1), (2.5, 1.2)),
    ("auc", 1000, "10 positives", partial(scores, 0.01), (3, 2)),
    ("auc", 150, "30 positives, alike", partial(scores, 0.2, shared=0.95), (1.5, 1.3)),
    ("macro-auc", 60, "5 classes", partial(class_scores, 5), (2, 1.2)),
    ("average-precision", 40, "4 positives", partial(scores, 0.1), (2.5, 1.2)),
    ("average-precision", 200, "10 positives", partial(scores, 0.05), (3, 2)),
    ("balanced-accuracy", 100, "20 equal classes", partial(classes, 20, 0), (0.9, 0.75)),
    ("macro-f1", 20, "3 unequal classes", partial(classes, 3, 1), (0.9, 0.6)),
    ("macro-f1", 100, "5 unequal classes", partial(classes, 5, 2), (0.9, 0.75)),
    ("macro-f1", 100, "20 equal classes", partial(classes, 20, 0), (0.9, 0.75)),
    ("macro-precision", 100, "10 unequal classes", partial(classes, 10, 1), (0.9, 0.75)),
    ("rmse", 3, "normal errors", numbers, (1, 3)),
    ("rmse", 10, "normal errors", numbers, (1, 2)),
    ("rmse", 100, "alike", partial(numbers, shared=0.99), (1, 1.03)),
    ("r2", 5, "normal errors", numbers, (1, 2.5)),
    ("wer", 3, "sentences", word_errors, (0.1, 0.4)),
    ("wer", 10, "sentences", word_errors, (0.03, 0.1)),
    (f2, 100, "5 positives", partial(labels, 0.05), (3, 1.7)),
    (mean_error, 10, "normal errors", numbers, (1, 2)),
]


def compared(metric, table, rng, **options):
    """None for a table that is refused, as is one without positives."""
    options |= {"higher_is_better": True} if callable(metric) else {}
    options |= {"stray_labels": "wrong"} if metric in ("macro-f1", "macro-precision") else {}
    try:
        with warnings.catch_warnings(action="ignore"):  # the bad cells are measured too
            return ab.compare_metric(*table, metric, **DIRECT | options, random_seed=rng)
    except ab.InputError:
        return None


def measured(metric, rows, world, skills, runs=RUNS, **options):
    """Each true value held, and their difference; a false winner among equals; the lead found."""
    everyone = world(skills, np.random.default_rng(0), 200_000)
    whole = compared(metric, everyone, 0, draws=1, prior_strength=0, ess_ratio=1)
    truth, found = whole.summary()["observed"].sort_index(), []
    for rng in map(np.random.default_rng, range(runs)):
        apart, equal = (
            compared(metric, world(each, rng, rows), rng, **options)
            for each in (skills, skills[:1] * 2)
        )
        if apart and equal:
            summary, gap = apart.summary().sort_index(), apart.difference("f1", "f2")
            held = (summary["lower"] <= truth) & (truth <= summary["upper"])
            gap_held = gap.lower <= truth["f1"] - truth["f2"] <= gap.upper
            sure = [equal.prob_best.max() > 0.95, apart.prob_best["f1"] > 0.95]
            found.append([held.mean(), gap_held, *sure])
    return np.mean(found, axis=0)


if __name__ == "__main__":
    for metric, rows, words, world, skills in WORLDS:
        name = getattr(metric, "__name__", metric)
        if name in sys.argv or not sys.argv[1:]:
            ours, rubin = (
                measured(metric, rows, world, skills, prior_strength=x) for x in (None, 0)
            )
            cells = [f"{100 * a:.0f} ({100 * b:.0f})" for a, b in zip(ours, rubin, strict=True)]
            print("|", " | ".join([f"`{name}`", f"{rows:,}", words, *cells]), "|", flush=True)
