"""Which predictor is best by a metric that is no mean of losses, such as F1 or AUC."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ab_pymc import arguments
from ab_pymc.agnostic.compare import METHODS, answer
from ab_pymc.agnostic.metrics.metric import Metric, positive_among
from ab_pymc.agnostic.metrics.warnings import warn_about_predictions
from ab_pymc.agnostic.problem import GroupLabels, Problem, StrataWeights, in_blocks
from ab_pymc.agnostic.result import Comparison
from ab_pymc.errors import InputError
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling
from ab_pymc.messages import collecting, refusing
from ab_pymc.tables.choices import Choices, find
from ab_pymc.tables.frames import from_frame, relabelled
from ab_pymc.tables.labels import framed, is_labelled, refuse_by_position, same_rows
from ab_pymc.tables.names import TRUTHS, role_of, suggests
from ab_pymc.tables.predictions import Predictions, long_model_column, named_predictions
from ab_pymc.wording import quoted


def compare_metric(
    predictions: Mapping[Any, ArrayLike] | pd.DataFrame | ArrayLike,
    truth: ArrayLike | str | None,
    metric: str | Callable[..., float],
    *,
    higher_is_better: bool | None = None,
    positive: Any = None,
    model: str = "dirichlet",
    method: str = "auto",
    ess_ratio: float | None = None,
    groups: GroupLabels = None,
    blocks: int | None = None,
    strata: GroupLabels = None,
    strata_weights: StrataWeights = "proportional",
    draws: int = DRAWS,
    chains: int = CHAINS,
    random_seed: arguments.Seed = None,
    progressbar: bool = True,
    tune: int | None = None,
    target_accept: float | None = None,
) -> Comparison:
    """How probable it is that each predictor is truly the best by a metric, such as F1 or AUC.

    Each draw of the weights on the examples is a possible world, in which the metric has a value.
    There is no prior, so this is Rubin's Bayesian bootstrap. In the result, a predictor's "risk" is
    its true value of the metric. The arguments not listed here are those of :func:`compare`.

    Parameters
    ----------
    predictions
        A dict from name to predictions, or examples by predictors as a DataFrame or an array.
        A DataFrame that holds the truth may also be long, with a row for each example and model.
    truth
        The true label or value of each example, or the name of its column. With a result's own
        ``table`` as the predictions, it is None.
    metric
        For labels: ``"precision"``, ``"recall"`` or ``"f1"``, each also after ``"macro-"``,
        ``"micro-"`` or ``"weighted-"``; ``"accuracy"``, ``"balanced-accuracy"``, ``"mcc"`` or
        ``"kappa"``. For scores: ``"auc"`` or ``"average-precision"``. For numbers: ``"rmse"`` or
        ``"r2"``. For the sum of the predictions over the sum of the truth: ``"wer"``, ``"share"``
        or ``"ratio"``. Or a function ``f(truth, prediction, sample_weight=)``.
    higher_is_better
        Needed for ``"ratio"``, and for any function that is not one of scikit-learn's.
    positive
        The class that a binary metric is about. By default 1 or True, if those are the labels.
    model
        ``"dirichlet"``, or ``"bootstrap"`` for Efron's.

    Returns
    -------
    Comparison
        As from :func:`compare`, with the metric's true values in place of the risks.

    Examples
    --------
    >>> truth = [1, 1, 1, 1, 0, 0, 0, 0, 0, 0] * 10
    >>> guesses = {"a": [1, 1, 1, 0, 1, 0, 0, 0, 0, 0] * 10, "b": ([1, 1] + [0] * 8) * 10}
    >>> result = compare_metric(guesses, truth, "f1", method="direct", random_seed=0)
    >>> result.summary()["observed"].round(3).to_dict()
    {'a': 0.75, 'b': 0.667}
    """
    arguments.choice("method", method, METHODS)
    arguments.choice("model", model, ("dirichlet", "bootstrap"))
    sampling = Sampling.of(draws, chains, random_seed, progressbar, tune, target_accept)
    with collecting() as said:
        chosen = Metric.of(metric)
        with refusing():
            table = in_blocks(_table(predictions, truth, chosen, groups, strata), blocks)
            chosen = replace(chosen, positive=positive_among(table, chosen, positive))
            chosen.refuse_if_undefined(table)
            higher = chosen.direction(higher_is_better, table)
        problem = Problem(table, model, higher, 0, None, 1.0, metric=chosen)
        problem = problem.weighed(ess_ratio, strata_weights)
        warn_about_predictions(table, chosen)
    return answer(problem, sampling, method, said.warnings)


def _table(predictions: Any, truth: Any, metric: Metric, groups: Any, strata: Any) -> Predictions:
    given = {"truth": truth, "groups": groups, "strata": strata}
    given = {what: labels for what, labels in given.items() if labels is not None}
    frame = framed(predictions)
    are_names = all(isinstance(name, str) for name in given.values()) and "truth" in given
    if isinstance(frame, pd.DataFrame) and are_names and long_model_column(frame) is not None:
        choices = Choices(**given, loss=metric.like_loss)
        predictions, given = from_frame(frame, choices, unscored=True), {}
    if isinstance(predictions, Predictions):
        if "truth" in given:
            raise InputError("This table has its own truth. Give None in its place.")
        labels, columns = predictions.as_given()
        kept = {
            k: getattr(predictions, k) for k in ("groups", "strata", "ids", "notes", "warnings")
        }
        named = dict(zip(predictions.names, columns, strict=True))
        table = Predictions.of(named, labels, metric.kind, **kept)._part(_parts=predictions._parts)
        return relabelled(table, **given)
    if truth is None:
        raise InputError("truth is missing. Give the true label or value of each example.")
    if isinstance(framed(predictions), Mapping | pd.DataFrame):
        predictions = _without_other_columns(framed(predictions), predictions, given)
    elif names := [what for what, labels in given.items() if isinstance(labels, str)]:
        raise InputError(f"{names[0]} names a column, but only a DataFrame or a dict has columns.")
    parts = predictions.values() if isinstance(predictions, Mapping) else [predictions]
    first = next(filter(is_labelled, [given["truth"], *parts]), None)
    _, *aligned = same_rows({"the predictions": first} | given, "refuse")
    refuse_by_position([*parts, given["truth"]], given)
    given = dict(zip(given, aligned, strict=True))
    named = named_predictions(predictions, index_of=first)
    return Predictions.of(named, given.pop("truth"), metric.kind, **given)


def _without_other_columns(frame: Any, original: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Put in ``given`` the columns that it names, and return the predictors' columns."""
    columns = {str(k): x if frame is original else x.to_numpy() for k, x in frame.items()}
    if len(columns) < len(list(frame.items())):
        raise InputError("predictions must hold predictors, each with a name of its own.")
    taken = set()
    for what, labels in given.items():
        name = (
            find(labels, columns) if isinstance(labels, str) else str(getattr(labels, "name", ""))
        )
        if isinstance(labels, str):
            given[what] = columns[name]
        if name in columns and np.array_equal(given[what], columns[name]):
            taken.add(name)
    rest = {name: column for name, column in columns.items() if name not in taken}
    suspects = [
        name
        for name, column in rest.items()
        if (role_of(name) == "id" and pd.Series(column).is_unique)
        or (suggests(name, TRUTHS) and np.array_equal(column, given["truth"]))
    ]
    if suspects:
        raise InputError(
            f"{quoted(suspects)} looks like no predictor, but every column of predictions is taken "
            "for one. Leave it out, or rename it."
        )
    return rest
