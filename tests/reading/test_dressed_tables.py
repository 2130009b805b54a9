"""Tables with a known answer, dressed up: each is read rightly, at once or after one refusal."""

import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from ab_pymc import DataWarning, InputError, read_table
from ab_pymc.algorithms import read_scores
from tests.reading.remedies import answers

PLAIN = ["svm", "knn", "tree", "ridge", "gpt-4o", "net v2"]
AWKWARD = [
    *["max", "mean", "avg", "median", "sum", "time", "length", "count", "sample", "seed", "model"],
    *["index", "test", "split", "rank", "se", "weight", "user", "key", "cv", "0.5", "n", "total"],
]
SUMMARIES = ["mean", "Total (n=9)", "Mean accuracy", "Keskiarvo", "AVG.", "Razem", "平均", None]
# Each name of a measure, with whether higher is truly better.
MEASURES = dict.fromkeys(["accuracy", "kappa", "ERR@10", "error_free", "score", "gain"], True)
MEASURES |= dict.fromkeys(["loss", "test_error", "accuracy_drop", "1-acc", "time_to_pass"], False)
EXTRAS = {
    "count": lambda rng, rows: rng.integers(300, 9000, rows),
    "setting": lambda rng, rows: np.resize(np.repeat([0.05, 0.9], 3), rows),
    "seconds": lambda rng, rows: rng.uniform(2000, 3000, rows).round(1),
    "text": lambda rng, rows: rng.choice(["total", "cat", "mean", "dog"], rows),
}


def known_table(rng, folds, names):
    rows = int(rng.integers(8, 11) if folds else rng.integers(12, 40))
    shape = rows, len(names)
    kinds = [rng.uniform(0.5, 0.95, shape).round(3), rng.integers(20, 90, shape)]
    kinds += [] if folds else [(rng.random(shape) < 0.4).astype(int)]
    labels = np.arange(1, rows + 1) if rng.random() < 0.5 else [f"q{at}" for at in range(rows)]
    index = pd.Index(labels, name="fold" if folds else "id")
    return pd.DataFrame(kinds[rng.integers(len(kinds))], index, names)


def dressed(rng, truth):
    """The table as a user might hold it, and the name of its measure if it is long."""
    frame, measure = truth.astype(float), None
    if rng.random() < 0.5:
        summary = frame.mean().round(3) if rng.random() < 0.6 else frame.sum()
        label = pd.Index([SUMMARIES[rng.integers(len(SUMMARIES))]], name=frame.index.name)
        frame = pd.concat([frame, pd.DataFrame([summary], label)])
    frame = frame.reset_index()
    if rng.random() < 0.4:
        measure = str(rng.choice(list(MEASURES)))
        frame = frame.melt(truth.index.name, var_name="method", value_name=measure)
    for name in rng.choice(["size", "latency", "Aufwand", "eta"], rng.integers(3), replace=False):
        cells = pd.Series(EXTRAS[rng.choice(list(EXTRAS))](rng, len(frame)))
        summary = ~frame[truth.index.name].isin(truth.index)
        frame.insert(rng.integers(1, frame.shape[1] + 1), str(name), cells.mask(summary))
    return frame, measure


def is_right(frame, folds, truth, measure, higher_is_better=None, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # which is no excuse for a misreading
        table = (read_scores if folds else read_table)(frame, **options)
        stated = MEASURES.get(measure, True)
        try:
            higher = table.direction(higher_is_better)
        except InputError:
            higher = table.direction(stated)
    values = table.values[0] if folds else table.values
    is_same = table.names == tuple(truth) and np.array_equal(values, truth.to_numpy())
    return is_same and higher == stated


def outcome(frame, folds, truth, measure):
    try:
        return "right" if is_right(frame, folds, truth, measure) else "wrong"
    except InputError as refusal:
        for options in answers(refusal):
            with suppress(InputError):
                if is_right(frame, folds, truth, measure, **options):
                    return "right after one refusal"
        return "refused"


def dressed_outcome(seed, folds):
    rng = np.random.default_rng([seed, folds])
    names = [str(name) for name in rng.choice(PLAIN, rng.integers(2, 5), replace=False)]
    if rng.random() < 0.5:
        names[rng.integers(len(names))] = str(rng.choice(AWKWARD))
    truth = known_table(rng, folds, names)
    frame, measure = dressed(rng, truth)
    return outcome(frame, folds, truth, measure), frame


def plain_outcome(seed, folds):
    rng = np.random.default_rng([seed, folds])
    truth = known_table(rng, folds, PLAIN[: rng.integers(2, 7)])
    return outcome(truth.reset_index(), folds, truth, None), truth


@pytest.mark.parametrize("folds", [False, True], ids=["compare", "algorithms"])
def test_no_table_is_misread(folds):
    outcomes = [dressed_outcome(seed, folds)[0] for seed in range(40)]
    assert [seed for seed, found in enumerate(outcomes) if found == "wrong"] == []
    # Refusing everything would pass the line above.
    assert sum(found.startswith("right") for found in outcomes) > 0.9 * len(outcomes)


@pytest.mark.parametrize("folds", [False, True], ids=["compare", "algorithms"])
def test_plain_tables_are_read_without_a_question(folds):
    assert {plain_outcome(seed, folds)[0] for seed in range(15)} == {"right"}
