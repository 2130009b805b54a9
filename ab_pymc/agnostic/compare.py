"""The main entry point: from a table of losses to "which predictor is best?"."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ab_pymc import arguments
from ab_pymc.agnostic.cells import cells_of
from ab_pymc.agnostic.posterior import BayesianPosterior, Posterior
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.result import Comparison
from ab_pymc.agnostic.run import Run, posterior_of
from ab_pymc.agnostic.student import MOST_MCMC_PREDICTORS, StudentPosterior
from ab_pymc.errors import InputError, warn
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling
from ab_pymc.wording import counted

if TYPE_CHECKING:
    import pymc as pm

METHODS = ("auto", "mcmc", "direct")
# The sampler keeps every free variable of every draw.
AUTO_MCMC_VALUES = 5e7
MAX_KEPT_VALUES = 2.5e8
FEW_EXAMPLES = 10


def compare(
    losses: Any,
    higher_is_better: bool | None = None,
    *,
    model: str = "dirichlet",
    method: str = "auto",
    prior_strength: float | None = None,
    bounds: tuple[float, float] | None = None,
    ess_ratio: float = 1.0,
    groups: Any = None,
    draws: int = DRAWS,
    chains: int = CHAINS,
    random_seed: arguments.Seed = None,
    progressbar: bool = True,
) -> Comparison:
    """How probable it is that each predictor is truly the best, given its loss on each example.

    Parameters
    ----------
    losses
        Examples by predictors: an array, a pandas or polars DataFrame, a dict of columns or of
        ArviZ LOO results, or a :class:`Table`.
    higher_is_better
        True for scores. By default, what a Table says, and otherwise False.
    model
        ``"dirichlet"``, the loss-vector model; ``"t"``, normal rows under a Normal-Wishart prior;
        or ``"bootstrap"``, Efron's.
    method
        ``"mcmc"`` and ``"direct"`` are two ways to the same distribution. ``"auto"`` is MCMC
        wherever there is a PyMC model and the table is small enough for it.
    prior_strength
        The Dirichlet prior's total number of imaginary examples. By default 4 where there are
        bounds, and otherwise 0, which is Rubin's Bayesian bootstrap.
    bounds
        The lowest and highest possible value. A table of only 0s and 1s has bounds (0, 1).
    ess_ratio
        What each row counts for: 1 on a held-out set, less under cross-validation.
    groups
        A label for each row, or the name of a column of them. Each group counts as one example.
    draws, chains
        Every method makes ``draws * chains`` draws in all.
    random_seed
        The same seed gives the same answer. The result records the seed, given or not.
    progressbar
        Whether to show progress on standard error.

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
    arguments.choice("method", method, METHODS)
    sampling = Sampling.of(draws, chains, random_seed, progressbar)
    problem = Problem.of(losses, higher_is_better, prior_strength, bounds, ess_ratio, groups, model)
    direction_doubts = [] if higher_is_better is not None else _doubts_about_direction(problem)
    for doubt in direction_doubts:  # now, before the wait for the sampler
        warn(doubt)
    result = compare_problem(problem, sampling, method)
    leader_doubts = _doubts_about_leaders(result._run)
    for doubt in leader_doubts:
        warn(doubt)
    return replace(result, notes=(*result.notes, *direction_doubts, *leader_doubts))


def compare_problem(problem: Problem, sampling: Sampling, method: str) -> Comparison:
    """Choose the method, draw, and warn of any trouble with the chains."""
    _refuse_if_too_large(sampling, len(problem.names), "risks", "Ask for fewer draws.")
    posterior = posterior_of(problem)
    obstacle = _obstacle_to_mcmc(posterior, sampling)
    if method == "mcmc":
        if not isinstance(posterior, BayesianPosterior):
            raise InputError(f"MCMC cannot run: {obstacle}. Use method 'direct' or 'auto'.")
        remedy = "Use method 'direct', which draws from the same distribution, or fewer draws."
        _refuse_if_too_large(sampling, posterior.free_variables, "free variables", remedy)
    if method == "auto" and obstacle:
        note = f"The draws are direct, without MCMC: {obstacle}."
        return Comparison(Run.of(posterior, sampling), (note,))
    run = Run.of(posterior, sampling, "direct" if method == "direct" else "mcmc")
    if run.diagnostics is not None:
        run.diagnostics.warn()
    return Comparison(run)


def _obstacle_to_mcmc(posterior: Posterior, sampling: Sampling) -> str | None:
    if not isinstance(posterior, BayesianPosterior):
        return "Efron's bootstrap has no prior or likelihood to sample"
    if posterior.problem.model == "t" and len(posterior.problem.names) > MOST_MCMC_PREDICTORS:
        return f"the t model has more than {MOST_MCMC_PREDICTORS} predictors"
    if posterior.free_variables * sampling.total > AUTO_MCMC_VALUES:
        return f"the sampler would keep {posterior.free_variables:,} variables for every draw"
    return None


def _refuse_if_too_large(sampling: Sampling, count: int, what: str, remedy: str) -> None:
    if sampling.total * count > MAX_KEPT_VALUES:
        raise InputError(
            f"{sampling.total:,} draws of {count:,} {what} are more than the limit of "
            f"{MAX_KEPT_VALUES:,.0f} values. {remedy}"
        )


def _doubts_about_direction(problem: Problem) -> list[str]:
    table = problem.table
    if table.higher_is_better is not None or problem.bounds != (0, 1):
        return []
    share = table.values.mean()
    if share <= 0.5 or not np.isin(table.values, (0, 1)).all():
        return []
    return [
        f"{share:.0%} of this table is ones, and each was counted as an error. If 1 means correct, "
        "use higher_is_better=True (--higher-is-better); if not, higher_is_better=False "
        "(--lower-is-better) silences this."
    ]


def _doubts_about_leaders(run: Run) -> list[str]:
    problem = run.problem
    if problem.prior_strength > 0 or (problem.model == "t" and problem.bounds):
        return []
    first, second = run.ranking[:2]
    differ = problem.table.values[:, first] != problem.table.values[:, second]
    codes = problem.group_codes
    count = int(differ.sum()) if codes is None else len(np.unique(codes[differ]))
    if count >= FEW_EXAMPLES:
        return []
    return [
        f"The leaders, {problem.names[first]} and {problem.names[second]}, differ on "
        f"{counted(count, 'example')}, and no prior allows for outcomes not yet seen, so the "
        "answer may be overconfident. Give the Dirichlet model bounds=(low, high) "
        "(--bounds LOW HIGH) and its default prior strength, or add examples."
    ]


def loss_model(
    losses: Any,
    form: str = "gamma",
    *,
    higher_is_better: bool | None = None,
    model: str = "dirichlet",
    prior_strength: float | None = None,
    bounds: tuple[float, float] | None = None,
    ess_ratio: float = 1.0,
    groups: Any = None,
) -> pm.Model:
    """The ``pm.Model`` of a loss table, written as prior and likelihood.

    ``form="textbook"`` is a Dirichlet and a Multinomial over all 2^d zero-one loss vectors.
    ``form="gamma"`` gives the same posterior from Gamma weights and Poisson counts, and scales.
    The other arguments are those of :func:`compare`.

    In the Gamma form the loss vectors that no example showed are merged into one cell when they
    are many, and ``risk`` is then drawn forward after NUTS. This recipe works for every table::

        with ab.loss_model(losses):
            idata = pm.sample()
            forward = pm.sample_posterior_predictive(idata, var_names=["risk"])
        risk = forward.posterior_predictive["risk"]
    """
    from ab_pymc.agnostic.dirichlet_model import gamma_model, textbook_model
    from ab_pymc.agnostic.student_model import student_model

    arguments.choice("form", form, ("gamma", "textbook"))
    problem = Problem.of(losses, higher_is_better, prior_strength, bounds, ess_ratio, groups, model)
    if model == "bootstrap":
        raise InputError("Efron's bootstrap has no PyMC model. Use model 'dirichlet' or 't'.")
    if model == "t":
        if form == "textbook":
            raise InputError("The t model has one form only. Leave form out.")
        return student_model(StudentPosterior(problem))
    return (
        textbook_model(problem) if form == "textbook" else gamma_model(problem, cells_of(problem))
    )
