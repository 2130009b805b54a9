"""Remakes the example tables from scikit-learn's bundled data. Needs the extra ``ensemble``."""

from typing import Any

import pandas as pd
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LassoCV, LogisticRegression, RidgeCV
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ab_pymc.examples import path
from ab_pymc.tables.losses import loss_table


def tutorial() -> pd.DataFrame:
    return pd.DataFrame({"f1": [0, 0, 1, 0, 1, 0], "f2": [0, 1, 0, 0, 1, 1]}, index=range(1, 7))


def digits() -> pd.DataFrame:
    pixels, labels = datasets.load_digits(return_X_y=True)
    classifiers = {
        "svm": SVC(C=10),
        "nearest-neighbour": KNeighborsClassifier(1),
        "extra-trees": ExtraTreesClassifier(300, random_state=0),
        "random-forest": RandomForestClassifier(300, random_state=0),
        "logistic": LogisticRegression(max_iter=2000),
        "lda": LinearDiscriminantAnalysis(),
        "tree": DecisionTreeClassifier(random_state=0),
        "naive-bayes": GaussianNB(),
    }
    return _held_out_losses(classifiers, pixels / 16, labels, "zero-one").astype(int)


def diabetes() -> pd.DataFrame:
    regressors = {
        "ridge": RidgeCV([0.001, 0.01, 0.1, 1]),
        "lasso": LassoCV(),
        "random-forest": RandomForestRegressor(300, min_samples_leaf=5, random_state=0),
        "boosting": GradientBoostingRegressor(max_depth=2, learning_rate=0.05, random_state=0),
        "15-neighbours": KNeighborsRegressor(15),
        "constant": DummyRegressor(),
    }
    features, progression = datasets.load_diabetes(return_X_y=True)
    return _held_out_losses(regressors, features, progression, "absolute").round(2)


def _held_out_losses(models: dict[str, Any], x: Any, y: Any, loss: str) -> pd.DataFrame:
    train, test = train_test_split(range(len(y)), test_size=0.5, random_state=0)
    predictions = {name: m.fit(x[train], y[train]).predict(x[test]) for name, m in models.items()}
    return loss_table(predictions, y[test], loss).to_frame().set_axis(test).sort_index()


if __name__ == "__main__":
    for make in (tutorial, digits, diabetes):
        make().to_csv(path(make.__name__), index_label="example_id", lineterminator="\n")
