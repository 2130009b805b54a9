"""Signs that predictions are not what their metric takes them for, or are too few for it."""

import numpy as np
import pandas as pd

from ab_pymc.agnostic.metrics.metric import Metric
from ab_pymc.messages import option, warn
from ab_pymc.tables.choices import spelled_alike
from ab_pymc.tables.predictions import Predictions
from ab_pymc.wording import counted, quoted

_MANY_STRAYS = 0.1  # of a predictor's labels. Fewer may be honest mistakes or abstentions
RARE = 30  # examples of a class. With fewer, 95% intervals can hold the truth under 90% of the time


def warn_about_predictions(table: Predictions, metric: Metric) -> None:
    """Give a warning for each sign."""
    # Letters that differ in case are commonly classes of their own, so one warning is enough.
    for text in spelled_alike(table.classes, "classes")[:1]:
        warn("spelled-alike", text)
    if metric.kind == "labels":
        _never_true(table, metric)
    if metric.kind == "scores":
        _reversed(table, metric)
        hard = [n for n, x in zip(table.names, table.values.T, strict=True) if len(set(x)) == 2]
        if hard and len(table.truth) > 10:
            warn(
                "hard-scores",
                f"{quoted(hard)} gives only two values, like labels. {metric.name} is for scores "
                "or probabilities, and understates a classifier that is given by its labels.",
            )
    if (
        not table.classes
        or metric.name == "accuracy"
        or metric.name.startswith(("micro", "weighted"))
    ):
        return
    truth = table.truth.astype(int)
    counts = np.bincount(truth, minlength=len(table.classes)).astype(float)
    if metric.positive is not None:
        others = len(truth) - counts[metric.positive] if metric.name == "auc" else np.inf
        counts = np.where(np.arange(len(counts)) == metric.positive, counts, others)
    rarest = int(np.where(counts > 0, counts, np.inf).argmin())
    if counts[rarest] < RARE:
        warn(
            "rare-class",
            f"The class {table.classes[rarest]!r} is rare, with only "
            f"{counted(int(counts[rarest]), 'example')}. Nothing allows for mistakes on it that "
            f"have not been seen, so the intervals of {metric.name} may be too narrow. Add "
            "examples of it.",
        )


def _never_true(table: Predictions, metric: Metric) -> None:
    """Another coding of the classes, or one slip, which takes a whole class off a macro average."""
    is_macro, strays = metric.name.startswith("macro"), ~np.isin(table.values, table.truth)
    strays &= strays.mean(axis=0) > (0 if is_macro else _MANY_STRAYS)
    if not strays.any():
        return
    names = [name for name, own in zip(table.names, strays.T, strict=True) if own.any()]
    labels = [table.classes[int(code)] for code in np.unique(table.values[strays])]
    cost = f" Each counts as a whole class that scores 0 in its {metric.name}, however seldom."
    warn(
        "stray-labels",
        f"Some labels are never true ({quoted(labels)}), but are predicted by {quoted(names)}."
        f"{cost * is_macro} Check that the classes are written as they are in the truth.",
    )


def _reversed(table: Predictions, metric: Metric) -> None:
    """Scores of the other class rank the positive examples lower, by far more than chance."""
    is_positive = table.truth == metric.positive
    ranks = pd.DataFrame(table.values).rank(pct=True).to_numpy()
    error = np.sqrt((~is_positive).mean() / (12 * max(is_positive.sum(), 1)))
    lows = (ranks.mean(axis=0) - ranks[is_positive].mean(axis=0)) > 3 * error + 1e-12
    if not lows.any():
        return
    names = [name for name, is_low in zip(table.names, lows, strict=True) if is_low]
    warn(
        "reversed-scores",
        f"The scores of {quoted(names)} are lower for the positive class than for the rest. If "
        "they are scores of another class, negate them, or name that class with "
        f"{option('positive')}.",
    )
