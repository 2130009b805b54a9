"""Small tables to try the package on. ``python -m ab_pymc.examples.make`` remakes them."""

from pathlib import Path

import pandas as pd

from ab_pymc import arguments

__all__ = ["load", "path"]

_NAMES = ("tutorial", "digits", "diabetes")


def path(name: str) -> Path:
    """Where the CSV file of an example lies, for the command line. See :func:`load`."""
    return Path(__file__).with_name(f"{arguments.choice('name', name, _NAMES)}.csv")


def load(name: str) -> pd.DataFrame:
    """An example's losses, as examples by predictors. The columns' axis is named "loss".

    ``"tutorial"``
        The six rows of zero-one losses in Alexandre Lacoste's tutorial.
    ``"digits"``
        The errors of eight scikit-learn classifiers on 899 held-out handwritten digits, from the
        UCI data of Alpaydin and Kaynak.
    ``"diabetes"``
        The absolute errors of six scikit-learn regressors on 221 held-out patients, from the data
        of Efron, Hastie, Johnstone and Tibshirani.

    Examples
    --------
    >>> load("tutorial").sum().to_dict()
    {'f1': 2, 'f2': 3}
    """
    return pd.read_csv(path(name), index_col="example_id").rename_axis(columns="loss")
