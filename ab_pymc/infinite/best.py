"""The posterior of the best predictor in a class, with no model of the noise."""

from collections import Counter
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ab_pymc import arguments
from ab_pymc.agnostic.compare import METHODS
from ab_pymc.agnostic.defaults import FEW_GROUPS, for_few_examples
from ab_pymc.agnostic.models.cells import Weights
from ab_pymc.agnostic.models.dirichlet import DirichletPosterior
from ab_pymc.agnostic.models.posterior import block_size
from ab_pymc.agnostic.models.weights import RowCells
from ab_pymc.agnostic.order import in_chosen_blocks, is_sorted
from ab_pymc.agnostic.problem import GroupLabels, Problem, StrataWeights, in_blocks
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.modelling import refuse_if_too_large
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling
from ab_pymc.infinite.classes import (
    COSTLY_BLOCK,
    Fits,
    Parametric,
    PredictorClass,
    Thresholds,
    fitted,
)
from ab_pymc.infinite.inputs import Call, Features, class_of
from ab_pymc.infinite.result import BestInClass
from ab_pymc.messages import option, warn
from ab_pymc.tables.labels import framed, same_rows
from ab_pymc.tables.predictions import labels_of
from ab_pymc.tables.table import Table
from ab_pymc.wording import counted

_FEWEST_PER_PARAMETER = 10
_FEW_PER_PARAMETER = 50


def best_in_class(
    X: ArrayLike | pd.DataFrame | None,
    y: ArrayLike,
    loss: str | Callable[..., Any] | Any = "squared",
    intercept: bool = True,
    *,
    quantile: float | None = None,
    predictor: Callable[..., Any] | None = None,
    start: ArrayLike | None = None,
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
    n_jobs: int | None = None,
) -> BestInClass:
    """The posterior of the best predictor in an infinite class, such as all straight lines.

    Each draw of the weights on the examples is a possible world, and has its own best predictor.
    This is the loss-likelihood bootstrap of Lyddon, Holmes and Walker. The arguments not listed
    here are those of :func:`compare`.

    Parameters
    ----------
    X
        Examples by features, or None for the class of constants.
    y
        The value or label of each example.
    loss
        ``"squared"``, ``"absolute"``, ``"pinball"`` or ``"logistic"``, for linear predictors.
        ``"zero-one"``, for thresholds on one feature. A function ``loss(y, predictions)`` that
        returns a loss for each example. Or a scikit-learn estimator that takes ``sample_weight``.
    intercept
        Whether a linear predictor has one. It is then the first parameter.
    quantile
        The level of the pinball loss, by default 1/2.
    predictor, start
        Your own class: ``predictor(theta, X)`` returns the predictions, and the search for the best
        theta begins at ``start``. A local search gives the posterior of what it finds.
    n_jobs
        How many costly fits run at once, through joblib. The draws do not depend on it.

    Returns
    -------
    BestInClass
        Draws of the best predictor's parameters, with their summary, predictions and check.

    Examples
    --------
    >>> x = np.arange(1, 31)
    >>> line = best_in_class(x, 3 + 2 * x + np.sin(x), method="direct", random_seed=0)
    >>> line.summary()["mean"].round().to_dict()
    {'intercept': 3.0, 'x': 2.0}
    """
    arguments.choice("method", method, METHODS)
    sampling = Sampling.of(draws, chains, random_seed, progressbar, tune, target_accept)
    labels = {"groups": groups, "strata": strata}
    if names := [what for what, each in labels.items() if isinstance(each, str)]:
        raise InputError(
            f"Give {names[0]} as a label for each example, and not as a column's name."
        )
    y, X, groups, strata = same_rows({"y": y, "X": X} | labels, "refuse")
    # Copies, since the result may outlive a change to the caller's arrays.
    X, y, groups, strata, start = deepcopy((framed(X), labels_of("y", y), groups, strata, start))
    weighting = ess_ratio, groups, blocks, strata, strata_weights
    given = Call(X, y, loss, intercept, quantile, predictor, start, *weighting)
    features = Features.of(X, arguments.flag("intercept", intercept))
    family, classes = class_of(features, X, y, loss, quantile, predictor, start)
    if isinstance(family, Thresholds):
        family.refuse_if_reversed()
    refuse_if_too_large(sampling.total, len(family.names), "parameters", "Ask for fewer draws.")
    table = in_blocks(Table(_contents(family), groups=groups, strata=strata), blocks, groups)
    if groups is None and blocks is None and ess_ratio is None:
        table = _in_blocks_if_a_series(table, family)
    problem = _weighed(table, ess_ratio, strata_weights)
    rows = RowCells(problem, apart=True)
    posterior, notes, statistics = DirichletPosterior(rows.problem), [*problem.table.notes], None
    log_g = None
    if method == "auto" and (obstacle := posterior.why_not_mcmc(sampling)):
        notes.append(f"The draws are direct, without MCMC: {obstacle}.")
    elif method != "direct":
        refuse_if_too_large(sampling.total, len(rows.cells), "weights", "Use method 'direct'.")
        log_g, statistics = posterior.sampled_weights(sampling)

    def weights(size: int) -> Iterator[Floats]:
        for first in range(0, sampling.total, size):
            some = slice(first, min(first + size, sampling.total))
            if log_g is None:
                drawn = posterior.direct_weights(sampling.rng("block", first), some)
            else:
                drawn = Weights.from_logs(log_g.reshape(sampling.total, -1)[some])
            block = rows.row_weights(drawn)
            yield block / block.sum(axis=1, keepdims=True)

    size = (
        COSTLY_BLOCK
        if family.is_costly
        else block_size(8 * len(table.values) + len(family.names) ** 2)
    )
    fits = fitted(family, weights(size), sampling, n_jobs)
    warnings = (
        _failures(fits) | family.warnings(next(weights(size)), fits) | _too_few(family, problem)
    )
    said = (
        tuple(notes),
        n_jobs,
        tuple(warnings.items()),
        given,
        _widening(family, problem, ess_ratio),
    )
    result = BestInClass(family, features, classes, problem, sampling, fits, statistics, *said)
    for name, text in warnings.items():
        warn(name, text)
    if result.diagnostics is not None:
        result.diagnostics.warn()
    return result


def _in_blocks_if_a_series(table: Table, family: PredictorClass) -> Table:
    """With the blocks that ``compare`` would choose for the errors of the plain fit."""
    y, count = np.asarray(family.y), len(family.y)
    fit = family.fit(np.full((1, count), 1 / count), np.random.default_rng(0))
    outcomes = table.values[:, 0]
    # Rows that were sorted by their outcome are no series, unless a feature rises with it.
    features = pd.DataFrame(family.x).select_dtypes("number").to_numpy().T
    is_trend = len(np.unique(outcomes)) > count / 2 and any(map(is_sorted, features))
    if (is_sorted(outcomes) and not is_trend) or fit.faults:
        return table
    predicted = family.predict(fit, family.x)[0]
    if isinstance(family, Parametric) and (y.dtype.kind not in "biuf" or predicted.ndim > 1):
        errors = family.losses(fit.theta[0])
    elif predicted.ndim > 1:  # of several classes, the last
        errors = (y == max(y)) - predicted[:, -1]
    else:
        errors = outcomes - predicted
    if np.ptp(errors) <= 1e-9 * np.abs(outcomes).min():  # they are only rounding
        return table
    # Their ranks, so that an outlier hides nothing.
    series = table._part(values=np.column_stack([pd.Series(errors).rank(), np.zeros(count)]))
    chosen = in_chosen_blocks(Problem(series, "dirichlet", False, 0, None, 1.0))
    return chosen._part(values=table.values)


def _weighed(table: Table, ess_ratio: float | None, strata_weights: StrataWeights) -> Problem:
    """The weights' problem, with the discount that few groups or tiny strata need."""
    problem = Problem(table, "dirichlet", False, 0, None, 1.0).weighed(ess_ratio, strata_weights)
    if ess_ratio is not None:
        return problem
    grouping = problem.grouping
    if grouping is not None and not grouping.are_repeats and problem.examples < FEW_GROUPS:
        raise InputError(
            f"There are only {counted(problem.examples, 'group')}, which cannot show how much the "
            "best predictor varies between groups. Give at least five. If they are fixed parts of "
            f"the data, and no sample of others like them, give them as {option('strata')}."
        )
    return for_few_examples(problem, {"prior_strength"})


def _contents(family: PredictorClass) -> Floats:
    """Two numbers for each example, from which groups can tell how alike their rows are."""
    y = np.asarray(family.y)
    values = y.astype(float) if y.dtype.kind in "biuf" else pd.factorize(y)[0] * 1.0
    rows = pd.util.hash_pandas_object(pd.DataFrame(family.x), index=False).to_numpy()
    return np.column_stack([values, pd.factorize(rows)[0]])


def _failures(fits: Fits) -> dict[str, str]:
    if not fits.faults:
        return {}
    (commonest, _), total = Counter(fits.faults).most_common(1)[0], len(fits.theta)
    if 2 * len(fits.faults) > total:
        raise InputError(f"{len(fits.faults):,} of {total:,} fits failed, mostly as {commonest}.")
    text = (
        f"{len(fits.faults):,} of {total:,} fits failed, mostly as {commonest}. Those draws are "
        "NaN in idata, and are left out of the summary and the predictions, which may be biased "
        "by that."
    )
    return {"failed-fits": text}


def _parameters(family: PredictorClass) -> int:
    return len(family.names) if getattr(family, "anchors", None) is None else 1


def _widening(
    family: PredictorClass, problem: Problem, ess_ratio: float | None
) -> tuple[int, float] | None:
    """On few rows, Student's degrees of freedom and the factor by which the draws are too narrow.

    Half of that factor, in logs, is what the weights lose. The other half allows for the small
    errors of the rows that pull the fit towards them. Groups and strata have their discount.
    """
    rows, count = problem.examples, _parameters(family)
    is_plain = ess_ratio is None and problem.ess_ratio == 1
    if not is_plain or rows >= _FEW_PER_PARAMETER * count:
        return None
    return (degrees := max(rows - count, 1)), (rows + 1) / degrees


def _too_few(family: PredictorClass, problem: Problem) -> dict[str, str]:
    count = _parameters(family)
    if len(problem.table.values) >= _FEWEST_PER_PARAMETER * count and problem.examples >= 5:
        return {}
    text = (
        f"There are only {counted(problem.examples, problem.unit)} for "
        f"{counted(count, 'parameter')}, and no prior allows for examples unlike them, so the "
        "intervals are too narrow where a few rows hold most of the noise."
    )
    return {"few-examples": text}
