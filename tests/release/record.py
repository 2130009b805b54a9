"""Records a release: ``python -m tests.release.record FOLDER``, with that release installed.

The folder is committed and never changed. Every later release is tested against it.
"""

import gzip
import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score

import ab_pymc as ab
from tests.release import surface
from tests.tables import TUTORIAL, real_valued, zero_one

SHORT = {"draws": 60, "chains": 2, "random_seed": 0, "progressbar": False}


def comparisons():
    groups, tasks = np.sqrt(np.arange(40)).astype(int), np.arange(40) % 2
    labels, direct = zero_one(200, 3), SHORT | {"method": "direct"}
    guesses = {"a": labels[:, 1], "b": labels[:, 2]}
    frame = pd.DataFrame(zero_one(40, 3), columns=["a", "b", "c"]).assign(task=tasks)
    frame.loc[0, "c"] = np.nan
    return {
        "dirichlet": ab.compare(zero_one(40, 8), **SHORT),
        "groups": ab.compare(1 - zero_one(40, 3), True, groups=groups, ess_ratio=0.5, **SHORT),
        "t": ab.compare(real_valued(40, 3), model="t", **SHORT),
        "bootstrap": ab.compare(real_valued(40, 3), model="bootstrap", **SHORT),
        "pooled": ab.compare(real_valued(40, 4), False, model="pooled", **direct),
        "strata": ab.compare(
            zero_one(40, 3), False, strata=tasks, strata_weights="equal", **direct
        ),
        "metric": ab.compare_metric(guesses, labels[:, 0], "f1", **direct),
        "rare": ab.compare_metric(labels[:40, 1:], labels[:40, 0], "f1", **direct),
        "few": ab.compare(real_valued(6, 2), False, **direct),
        "dropped": ab.compare(
            ab.read_table(frame, missing="drop-models", by="task"), False, **direct
        ),
    }


def other_results():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 2))
    y = x @ [1, -1] + rng.normal(size=60)
    a, b = rng.normal([[[10]], [[11]]], size=(2, 4, 5))
    folds = {"fold": range(5), "a": a[0], "b": b[0], "c": b[1]}
    tables = [zero_one(20, 3, seed) for seed in range(5)]
    few = {"draws": 60, "chains": 2, "random_state": 0}
    used = ab.compare(TUTORIAL, method="direct", **SHORT)
    repr(used), used.idata  # a result that was looked at also holds what it worked out
    line = ab.best_in_class(x, y, method="direct", **SHORT)
    repr(line)
    coin = stats.beta(8, 4).rvs((2, 100), random_state=0)
    return {
        "used": used,
        "line": line,
        "logistic": ab.best_in_class(x, y > 0, "logistic", method="direct", **SHORT),
        "threshold": ab.best_in_class(x[:, 0], y > 0, "zero-one", method="direct", **SHORT),
        "median": ab.best_in_class(x, y, "absolute", method="direct", **SHORT),
        "own metric": ab.compare_metric(x, y, r2_score, method="direct", **SHORT),
        "difference": used.difference("f1", "f2"),
        "outlook": used.more_examples(),
        "given check": ab.conjugate.BetaBinomial(1, 1).check(7, 10, idata={"p": coin}),
        "scores": ab.algorithms.read_scores(pd.DataFrame(folds)),
        "study": ab.laboratory.study("two-predictors", replications=2, draws=50, random_seed=0),
        "mark": ab.course.check("next-toss", 0.8),
        "classifier": ab.ensemble.AgnosticBayesClassifier(
            LogisticRegression(), param_grid={"C": [0.01, 1]}, loss="log", **few
        ).fit(x, y > 0),
        "regressor": ab.ensemble.AgnosticBayesRegressor(
            Ridge(), param_grid={"alpha": [0.1, 10]}, **few
        ).fit(x, y),
        "table": ab.Table(TUTORIAL, ["a", "b"], ids=list("uvwxyz")),
        "pair": used.pair("f1", "f2"),
        "check": used.check(),
        "algorithms": ab.algorithms.compare(folds, higher_is_better=False, **SHORT),
        "tables": ab.algorithms.compare_tables(tables, **SHORT),
        "correlated": ab.algorithms.correlated_t(a[0], b[0], folds=5),
        "sign": ab.algorithms.signed_rank(a[:, 0], b[:, 0], **SHORT),
        "hierarchical": ab.algorithms.hierarchical(a, b, folds=5, **SHORT),
        "wins": ab.algorithms.win_rate([0.6, 0.9]),
        "family": ab.conjugate.LinearRegression([0, 0], 1, 1, 1).update(x, y),
        "joint": ab.conjugate.NormalWishart([0, 0], 1, 2, 1).distribution,
        "classical": ab.classical.learn(TUTORIAL, [0] * 6, ab.classical.LabelFlips()),
        "softmin": ab.classical.learn(TUTORIAL, [0] * 6, ab.classical.LossBased(1)),
        "joint table": ab.classical.JointTable([[1, 2], [3, 4]]),
        "calibration": ab.calibrate("beta-binomial", "direct", simulations=20, random_seed=0),
        "validation": ab.validate(
            lambda losses, draws, seed: [0.5, 0.5], max_predictors=2, max_rows=12, calls=10
        ),
        "experiment": ab.laboratory.too_few_draws(),
    }


def record(folder):
    folder.mkdir(exist_ok=True)
    saved = comparisons()
    for name, result in saved.items():
        result.save(folder / f"{name}.nc", cells=True)
    stored = saved | other_results()
    pickles = {name: pickle.dumps(thing) for name, thing in stored.items()}
    (folder / "pickles.gz").write_bytes(gzip.compress(pickle.dumps(pickles), mtime=0))
    facts = {
        "signatures": surface.signatures(),
        "flags": surface.flags(),
        "json": {command: surface.json_keys(command) for command in surface.COMMANDS},
        "answers": {name: surface.answers(thing) for name, thing in stored.items()},
    }
    for name, content in facts.items():
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(x)}" for key, x in content.items())
        (folder / f"{name}.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ab.ConvergenceWarning)  # short runs keep the files small
    warnings.simplefilter("ignore", ab.DataWarning)  # some results are meant to have one
    record(Path(sys.argv[1]))
