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
from sklearn.linear_model import LogisticRegression, Ridge

import ab_pymc as ab
from tests.release import surface
from tests.tables import TUTORIAL, real_valued, zero_one

SHORT = {"draws": 60, "chains": 2, "random_seed": 0, "progressbar": False}


def comparisons():
    groups = np.sqrt(np.arange(40)).astype(int)
    return {
        "dirichlet": ab.compare(zero_one(40, 8), **SHORT),
        "groups": ab.compare(1 - zero_one(40, 3), True, groups=groups, ess_ratio=0.5, **SHORT),
        "t": ab.compare(real_valued(40, 3), model="t", **SHORT),
        "bootstrap": ab.compare(real_valued(40, 3), model="bootstrap", **SHORT),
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
    return {
        "used": used,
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
        "validation": ab.validate(lambda losses, draws, seed: [0.5, 0.5], "t", max_predictors=2),
        "experiment": ab.laboratory.too_few_draws(),
    }


def record(folder):
    folder.mkdir()
    saved = comparisons()
    for name, result in saved.items():
        result.save(folder / f"{name}.nc", cells=True)
    stored = saved | other_results()
    pickles = {name: pickle.dumps(thing) for name, thing in stored.items()}
    (folder / "pickles.gz").write_bytes(gzip.compress(pickle.dumps(pickles), mtime=0))
    received = {}
    for name, thing in stored.items():
        received |= surface.members(name, type(thing))
    facts = {
        "signatures": surface.signatures(),
        "received": {name: given for name, given in received.items() if "." in name},
        "flags": surface.flags(),
        "json": {command: surface.json_keys(command) for command in surface.COMMANDS},
        "answers": {name: surface.answers(thing) for name, thing in stored.items()},
    }
    for name, content in facts.items():
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(x)}" for key, x in content.items())
        (folder / f"{name}.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ab.ConvergenceWarning)  # short runs keep the files small
    record(Path(sys.argv[1]))
