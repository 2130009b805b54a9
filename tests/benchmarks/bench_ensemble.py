"""The ensembles against other ways to choose or combine, on real data. About 15 minutes.

Every default was settled on the data sets at even positions, under other splits than these. The
odd positions are reported apart, as the untouched half. Predictions are kept in .bench/.
"""

import warnings

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import Pipeline

import ab_pymc as ab
from ab_pymc.ensemble import AgnosticBayesClassifier, AgnosticBayesRegressor
from ab_pymc.ensemble.base import expand
from tests.benchmarks import ensemble_data as data
from tests.benchmarks.ensemble_rivals import RIVALS, losses
from tests.benchmarks.timing import report, seconds

SPLITS = range(3)
OURS = "agnostic_bayes"
ENSEMBLES = {"classification": AgnosticBayesClassifier, "regression": AgnosticBayesRegressor}
TARGETS = {
    "classification": {
        "pick_the_best": 0.9,
        "greedy_selection": 0.5,
        "stacking_non_negative": 0.5,
        "stacking_default": 0.5,
    },
    "regression": {"pick_the_best": 0.9},
}
TIMED = {"classification": ["wine", "vehicle"], "regression": ["slump_test", "concrete"]}


class Replay(BaseEstimator):
    """Gives stored predictions for row numbers, so that all methods see the very same ones."""

    def __init__(self, stored):
        self.stored = stored

    def fit(self, x, y):
        return self

    def predict(self, x):
        return self.stored[x[:, 0]]


def folds(task):
    return (KFold if task == "regression" else StratifiedKFold)(5, shuffle=True, random_state=0)


@Memory(".bench", verbose=0).cache
def predictions(task, name, seed):
    """Each candidate's out-of-fold predictions, followed by those of its refit on the test rows."""
    x, y, x_test, y_test = data.split(task, name, seed)
    with warnings.catch_warnings(action="ignore"):  # rare classes, and rough candidates
        stored = {
            title: np.append(
                cross_val_predict(each, x, y, cv=folds(task)), clone(each).fit(x, y).predict(x_test)
            )
            for title, each in expand(*data.candidates(task, x.shape[1])).items()
        }
    return stored, y, y_test


def replayed(task, stored, y):
    members = [(title, Replay(values)) for title, values in stored.items()]
    ensemble = ENSEMBLES[task](members, cv="prefit", random_state=0, progressbar=False)
    return ensemble.fit(np.arange(len(y))[:, None], y)


def losses_on_test(task, name, seed):
    """Test rows by methods."""
    stored, y, y_test = predictions(task, name, seed)
    ours = replayed(task, stored, y).predict(len(y) + np.arange(len(y_test))[:, None])

    def outputs(values):
        is_label = task == "classification"
        return np.eye(max(y.max(), y_test.max()) + 1)[values] if is_label else values[..., None]

    held, new = np.split(outputs(np.array(list(stored.values()))), [len(y)], axis=1)
    answers = {rival.__name__: rival(held, outputs(y), new) for rival in RIVALS}
    answers = {OURS: outputs(ours), **answers}
    return pd.DataFrame({key: losses(each, outputs(y_test)) for key, each in answers.items()})


def outcome(task, name):
    """Each method's mean test loss, and the probability that ours beats it, over the splits."""
    tables = [losses_on_test(task, name, seed) for seed in SPLITS]

    def ours_wins(table, rival):
        both = ab.Table(table[[OURS, rival]].to_numpy(), [OURS, rival])
        with warnings.catch_warnings(action="ignore", category=ab.DataWarning):  # near twins
            pair = ab.compare(both, False, method="direct", draws=1).pair(OURS, rival)
        return pair.first + pair.equivalent / 2

    # The splits share examples, so their probabilities are averaged and their rows never pooled.
    wins = {r: np.mean([ours_wins(table, r) for table in tables]) for r in tables[0].columns[1:]}
    return pd.concat(tables).mean(), pd.Series(wins)


def summary(outcomes):
    risks, wins = (pd.DataFrame(part) for part in zip(*outcomes, strict=True))
    beats = {rival: ab.algorithms.poisson_binomial(p.tolist()).first for rival, p in wins.items()}
    columns = {"test loss": risks.mean(), "mean rank": rankdata(risks, axis=1).mean(axis=0)}
    return pd.DataFrame(columns).assign(**{"ours is better": pd.Series(beats)})


def cost(task, name):
    x, y, *_ = data.split(task, name, 0)
    estimators, grid = data.candidates(task, x.shape[1])
    ensemble = ENSEMBLES[task](
        estimators, folds(task), param_grid=grid, random_state=0, progressbar=False
    )
    members = list(expand(estimators, grid).values())
    search = GridSearchCV(Pipeline([("one", members[0])]), {"one": members}, cv=folds(task))
    ratio = seconds(lambda: ensemble.fit(x, y), 2) / seconds(lambda: search.fit(x, y), 2)
    report(f"{name}: fitting time over GridSearchCV's", ratio, at_most=1.5)
    replay = replayed(task, *predictions(task, name, 0)[:2])
    gap = (ensemble.weights_ - replay.weights_).abs().max()
    report(f"{name}: largest gap between the weights of the real fit and of the replay", gap)


def main():
    for task in ENSEMBLES:
        outcomes = Parallel(-1)(delayed(outcome)(task, name) for name in data.names(task))
        parts = {"development half": outcomes[::2], "untouched half": outcomes[1::2]}
        for title, part in {**parts, "all": outcomes}.items():
            table = summary(part)
            print(f"\n{task}, {title}: {len(part)} data sets\n{table.round(4)}")
        for rival, target in TARGETS[task].items():
            report(f"Pr(better than {rival})", table.loc[rival, "ours is better"], at_least=target)
    for task, names in TIMED.items():
        for name in names:
            cost(task, name)


if __name__ == "__main__":
    main()
