"""The main entry points: from losses, or predictions and a metric, to "which is best?"."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ab_pymc import arguments
from ab_pymc.agnostic.defaults import IN_BLOCKS, with_defaults
from ab_pymc.agnostic.metrics import Asked, Metric, warn_about_predictions
from ab_pymc.agnostic.models.dirichlet import DirichletPosterior
from ab_pymc.agnostic.models.unseen import prior_strength_of
from ab_pymc.agnostic.problem import GroupLabels, Losses, Problem, StrataWeights, in_blocks
from ab_pymc.agnostic.reported import as_given
from ab_pymc.agnostic.result import Comparison
from ab_pymc.agnostic.run import Run, posterior_of
from ab_pymc.agnostic.warnings import convergence_warning, notes_about, warn_of, warnings_about
from ab_pymc.errors import InputError
from ab_pymc.inference.modelling import refuse_if_too_large
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling
from ab_pymc.messages import collecting, merged, refusing
from ab_pymc.tables.choices import Choices, find
from ab_pymc.tables.frames import by_level, from_frame, pop_levels, relabelled
from ab_pymc.tables.labels import framed, is_labelled, refuse_by_position, same_rows
from ab_pymc.tables.names import TRUTHS, role_of, suggests
from ab_pymc.tables.predictions import Predictions, long_model_column, named_predictions
from ab_pymc.tables.table import strata_fields
from ab_pymc.wording import quoted

if TYPE_CHECKING:
    import pymc as pm

METHODS = ("auto", "mcmc", "direct")


def compare(
    losses: Losses,
    higher_is_better: bool | None = None,
    *,
    model: str = "dirichlet",
    method: str = "auto",
    prior_strength: float | None = None,
    bounds: tuple[float, float] | None = None,
    ess_ratio: float | None = None,
    groups: GroupLabels = None,
    draws: int = DRAWS,
    chains: int = CHAINS,
    random_seed: arguments.Seed = None,
    progressbar: bool = True,
    tune: int | None = None,
    target_accept: float | None = None,
    strata: GroupLabels = None,
    strata_weights: StrataWeights = "proportional",
    blocks: int | None = None,
    prior_size: float | None = None,
    counts: GroupLabels = None,
    runs: GroupLabels = None,
    prior_spread: float | None = None,
    missing: str = "refuse",
) -> Comparison:
    """How probable it is that each predictor is truly the best, given its loss on each example.

    Parameters
    ----------
    losses
        Examples by predictors: an array, a pandas or polars DataFrame, a dict of columns or of
        ArviZ LOO results, or a :class:`Table`.
    higher_is_better
        True for scores, and False for losses. It is needed for a data frame or a file that does
        not say which it holds. An array or a dict holds losses.
    model
        ``"dirichlet"``, the loss-vector model; ``"t"``, normal rows under a Normal-Wishart prior;
        ``"bootstrap"``, Efron's; or ``"pooled"``, which allows for the luck of a leader among many
        close predictors.
    method
        ``"mcmc"`` and ``"direct"`` are two ways to the same distribution. ``"auto"`` is MCMC
        wherever there is a PyMC model that is small enough to be quick.
    prior_strength
        The Dirichlet prior's total number of imaginary examples. By default 4 where there are
        bounds, or fewer if those would swamp the data. 0 is Rubin's Bayesian bootstrap.
    prior_spread
        How far from the observed means two further imaginary examples lie, over the real ones'
        distance. Few or unequal examples get them, unless ``prior_strength`` is given.
    bounds
        The lowest and highest possible value. A table of only 0s and 1s has bounds (0, 1).
    ess_ratio
        What each row or group counts for: 1 on a held-out set, less under cross-validation. By
        default 1, but with few groups or tiny strata the discount that makes intervals hold.
    groups
        A label for each row, or the name of a column of them. Each group gets one weight.
    blocks
        Make a group of each run of this many consecutive rows, as for a time series. By default
        they are chosen if neighbouring rows are related. 1 says that the rows are independent.
    prior_size
        With groups, how many rows each of the prior's examples is as large as. By default the prior
        weighs as much as that many independent examples would.
    strata
        Likewise a label for each row: its fixed part of the benchmark, such as its task. For
        strata within strata, a list of columns or of their names, the outermost first.
    strata_weights
        What each stratum counts for: ``"proportional"`` to its rows, ``"equal"``, or a dict.
        Nested strata are equal at each level, and a dict may give the outermost level's weights.
    missing
        What to do about NaN: ``"refuse"``, ``"drop-examples"``, ``"drop-models"``, or judge each
        predictor on its ``"available"`` results. That assumes that, within a stratum, which
        results are missing has nothing to do with their values.
    counts
        How many examples each row stands for, or the name of a column of those numbers.
    runs
        Likewise a label for each row: its training run. How much the runs vary is then added, so
        that the answer is about the methods, and not about these fitted models.
    draws, chains
        Every method makes ``draws * chains`` draws in all.
    random_seed
        The same seed gives the same answer. The result records the seed, given or not.
    progressbar
        Whether to show progress on standard error.
    tune, target_accept
        For MCMC: the tuning steps in each chain, by default 400, and the acceptance rate that they
        aim at, by default 0.8, or 0.95 where the posterior has long tails.

    Returns
    -------
    Comparison
        Each predictor's ``prob_best``, with the draws of the risks, the pairs and the check.

    Raises
    ------
    InputError
        If the table or an argument cannot be used.

    Examples
    --------
    >>> errors = {"f1": [0, 0, 1, 0, 1, 0], "f2": [0, 1, 0, 0, 1, 1]}
    >>> result = compare(errors, method="direct", random_seed=0)
    >>> result.pair("f1", "f2").first
    0.6875
    >>> result.best_set(0.95)
    ['f1', 'f2']
    """
    asked = _stated(locals())
    arguments.choice("method", method, METHODS)
    sampling = Sampling.of(draws, chains, random_seed, progressbar, tune, target_accept)
    with collecting() as said:
        problem = Problem.of(
            losses,
            higher_is_better,
            prior_strength,
            bounds,
            ess_ratio,
            groups,
            model,
            strata=strata,
            strata_weights=strata_weights,
            blocks=blocks,
            prior_size=prior_size,
            counts=counts,
            runs=runs,
            prior_spread=prior_spread,
            missing=missing,
        )
    return _answer(problem, sampling, method, said.warnings, asked)


def _stated(given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a call that were not left as None."""
    return {name: value for name, value in given.items() if value is not None}


def _answer(
    problem: Problem,
    sampling: Sampling,
    method: str,
    raised: Mapping[str, str],
    asked: Mapping[str, Any],
) -> Comparison:
    """Choose the defaults, draw, and warn of whatever limits the answer.

    ``raised`` are the warnings that were given while the problem was set up. The result keeps
    them with the table's and its own.
    """
    had_groups, problem = problem.table.groups is not None, with_defaults(problem, asked)
    given = as_given(asked, problem.table)
    if problem.table.groups is not None and ("blocks" in asked or not had_groups):
        given[IN_BLOCKS] = True
    run = _run(problem, sampling, method)
    warn_of(found := warnings_about(run))
    run = run.saying(merged(problem.table.warnings, raised, found), notes_about(run))
    return Comparison(run, given)


def compare_problem(problem: Problem, sampling: Sampling, method: str) -> Comparison:
    """As :func:`compare`, for a table of our own making. Only the chains can raise a warning."""
    return Comparison(_run(problem, sampling, method))


def _run(problem: Problem, sampling: Sampling, method: str) -> Run:
    """Choose the method, draw, and warn of any trouble with the chains."""
    refuse_if_too_large(sampling.total, len(problem.names), "risks", "Ask for fewer draws.")
    posterior = posterior_of(problem)
    if method == "direct":
        return Run.of(posterior, sampling)
    if method == "auto" and (obstacle := posterior.why_not_mcmc(sampling)):
        note = f"The draws are direct, without MCMC: {obstacle}."
        return Run.of(posterior, sampling).saying({}, [note])
    remedy = "Use method 'direct', which draws from the same distribution, or fewer draws."
    refuse_if_too_large(sampling.total, posterior.free_variables, "free variables", remedy)
    run = Run.of(posterior, sampling, "mcmc")
    if run.diagnostics is not None:
        run.diagnostics.warn()
    return run.saying(convergence_warning(run.diagnostics))


def loss_model(
    losses: Losses,
    form: str = "gamma",
    *,
    higher_is_better: bool | None = None,
    model: str = "dirichlet",
    prior_strength: float | None = None,
    bounds: tuple[float, float] | None = None,
    ess_ratio: float | None = None,
    groups: GroupLabels = None,
    strata: GroupLabels = None,
    strata_weights: StrataWeights = "proportional",
    blocks: int | None = None,
    prior_size: float | None = None,
    counts: GroupLabels = None,
    runs: GroupLabels = None,
    prior_spread: float | None = None,
    missing: str = "refuse",
) -> pm.Model:
    """The ``pm.Model`` of a loss table, written as prior and likelihood.

    ``form="textbook"`` is a Dirichlet and a Multinomial over all 2^d zero-one loss vectors.
    ``form="gamma"`` gives the same posterior from Gamma weights and Poisson counts, and scales.
    The other arguments are those of :func:`compare`.

    This is the model that :func:`compare` samples, with constants in place of its ``pm.Data``,
    which makes ``pm.sample`` quicker. The recipe below works for every table::

        with ab.loss_model(losses):
            idata = pm.sample()
            forward = pm.sample_posterior_predictive(idata, var_names=["risk"])
        risk = forward.posterior_predictive["risk"]

    When the loss vectors that no example showed are many, the Gamma form merges them into one
    cell. The data say nothing of what lies inside it, so ``risk`` must be drawn forward, after
    NUTS. PyMC draws forward only what is observed, so ``risk`` is then marked as observed. That is
    a label: it adds nothing to the log density.

    Give ``pm.sample_posterior_predictive`` a tree that holds ``g``, from ``pm.sample`` or from
    :meth:`Comparison.to_arviz`. ``result.idata`` holds the risks alone, and is refused.

    Returns
    -------
    pymc.Model
        The model, which has not been sampled.
    """
    asked = _stated(locals())
    arguments.choice("form", form, ("gamma", "textbook"))
    problem = Problem.of(
        losses,
        higher_is_better,
        prior_strength,
        bounds,
        ess_ratio,
        groups,
        model,
        strata=strata,
        strata_weights=strata_weights,
        blocks=blocks,
        prior_size=prior_size,
        counts=counts,
        runs=runs,
        prior_spread=prior_spread,
        missing=missing,
    )
    problem = with_defaults(problem, asked)
    if form == "gamma" and model == "dirichlet":
        return DirichletPosterior(problem).model(frozen=True)
    if form == "gamma" or model == "bootstrap":  # which refuses, as it has no model of any form
        return posterior_of(problem).model()
    if model != "dirichlet":
        raise InputError(f"The {model} model has one form only. Leave form out.")
    from ab_pymc.agnostic.models.dirichlet_pymc import textbook_model

    return textbook_model(problem)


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
    prior_strength: float | None = None,
    prior_size: float | None = None,
    stray_labels: str | None = None,
) -> Comparison:
    """How probable it is that each predictor is truly the best by a metric, such as F1 or AUC.

    Each draw of the weights on the examples is a possible world, in which the metric has a value.
    A few imaginary examples allow for mistakes that have not been seen. In the result, a
    predictor's "risk" is its true value of the metric. The arguments not listed here are those of
    :func:`compare`.

    Parameters
    ----------
    predictions
        A dict from name to predictions, or examples by predictors as a DataFrame or an array.
        A DataFrame that holds the truth may also be long, with a row for each example and model.
        For ``"macro-auc"`` or a function, a predictor may give a vector for each example: a
        matrix in the dict, or a third axis of the array.
    truth
        The true label or value of each example, or the name of its column. With a result's own
        ``table`` as the predictions, it is None. So it may be for a function of vectors, which
        then gets the rows' numbers.
    metric
        For labels: ``"precision"``, ``"recall"`` or ``"f1"``, each also after ``"macro-"``,
        ``"micro-"`` or ``"weighted-"``; ``"accuracy"``, ``"balanced-accuracy"``, ``"mcc"`` or
        ``"kappa"``. For scores: ``"auc"`` or ``"average-precision"``. For a score of each class:
        ``"macro-auc"``. For numbers: ``"rmse"`` or ``"r2"``. For the sum of the predictions over
        the sum of the truth: ``"wer"``, ``"share"`` or ``"ratio"``. Or a function
        ``f(truth, prediction, sample_weight=)``.
    higher_is_better
        Needed for ``"ratio"``, and for any function that is not one of scikit-learn's.
    positive
        The class that a binary metric is about. By default 1 or True, if those are the labels.
    model
        ``"dirichlet"``, or ``"bootstrap"`` for Efron's.
    prior_strength
        The number of imaginary examples: by default from 0.5 to 4, as the metric needs. Unless it
        is given, a small table is also discounted. 0 is Rubin's Bayesian bootstrap.
    stray_labels
        What a predicted label that is never true counts as: a ``"wrong"`` answer, or in a macro
        average also one of the ``"classes"``, as in scikit-learn. It is asked for where it matters.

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
    asked = _stated(locals())
    arguments.choice("method", method, METHODS)
    arguments.choice("model", model, ("dirichlet", "bootstrap"))
    sampling = Sampling.of(draws, chains, random_seed, progressbar, tune, target_accept)
    with collecting() as said:
        chosen = Metric.of(metric)
        with refusing():
            table = in_blocks(_table(predictions, truth, chosen, groups, strata), blocks, groups)
            chosen = chosen.reading(table, positive, stray_labels)
            chosen.refuse_if_undefined(table)
            higher = chosen.direction(higher_is_better, table)
        chosen = replace(chosen, asked=Asked(metric, positive, higher_is_better))
        strength = prior_strength_of(table, chosen, prior_strength, model)
        problem = Problem(table, model, higher, strength, None, 1.0, metric=chosen)
        problem = problem.weighed(ess_ratio, strata_weights, prior_size)
        warn_about_predictions(table, chosen, has_prior=bool(strength))
    return _answer(problem, sampling, method, said.warnings, asked)


def _table(predictions: Any, truth: Any, metric: Metric, groups: Any, strata: Any) -> Predictions:
    given = {"truth": truth, "groups": groups, "strata": strata}
    given = {what: labels for what, labels in given.items() if labels is not None}
    if isinstance(predictions, Predictions):
        if "truth" in given:
            raise InputError("This table has its own truth. Give None in its place.")
        return relabelled(predictions.for_metric(metric.input), **given)
    frame = framed(predictions)
    has_columns = isinstance(frame, Mapping | pd.DataFrame)
    some = next(iter(frame.values()), ()) if isinstance(frame, Mapping) else frame
    given = by_level(given, list(frame) if has_columns else (), len(np.atleast_1d(some)))
    are_names = all(isinstance(name, str) for name in given.values()) and "truth" in given
    if isinstance(frame, pd.DataFrame) and are_names and long_model_column(frame) is not None:
        choices = Choices(strata=pop_levels(given), **given, loss=metric.like_loss)
        return from_frame(frame, choices, unscored=True).for_metric(metric.input)  # type: ignore[attr-defined]
    if has_columns:
        predictions = _without_other_columns(frame, predictions, given)
    elif names := [what for what, labels in given.items() if isinstance(labels, str)]:
        raise InputError(f"{names[0]} names a column, but only a DataFrame or a dict has columns.")
    parts = predictions.values() if isinstance(predictions, Mapping) else [predictions]
    first = next(filter(is_labelled, [given.get("truth"), *parts]), None)
    _, *aligned = same_rows({"the predictions": first} | given, "refuse")
    refuse_by_position([*parts, given.get("truth")], given)
    given = dict(zip(given, aligned, strict=True))
    named, levels = named_predictions(predictions, index_of=first), pop_levels(given)
    table = Predictions.of(named, given.pop("truth", None), metric.input, **given)
    return table._part(**strata_fields(levels, len(table.values))) if levels else table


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
        if (role_of(name) == "id" and np.ndim(column) == 1 and pd.Series(column).is_unique)
        or (suggests(name, TRUTHS) and np.array_equal(column, given.get("truth", ())))
    ]
    if suspects:
        raise InputError(
            f"{quoted(suspects)} looks like no predictor, but every column of predictions is taken "
            "for one. Leave it out, or rename it."
        )
    return rest
