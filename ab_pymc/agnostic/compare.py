"""The main entry point: from a table of losses to "which predictor is best?"."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ab_pymc import arguments
from ab_pymc.agnostic.problem import GroupLabels, Losses, Problem, StrataWeights
from ab_pymc.agnostic.result import Comparison
from ab_pymc.agnostic.run import Run, posterior_of
from ab_pymc.agnostic.warnings import convergence_warning, notes_about, warn_of, warnings_about
from ab_pymc.inference.datatree import refuse_if_too_large
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling
from ab_pymc.messages import collecting, merged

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
        wherever there is a PyMC model and the table is small enough for it.
    prior_strength
        The Dirichlet prior's total number of imaginary examples. By default 4 where there are
        bounds, and otherwise 0, which is Rubin's Bayesian bootstrap.
    bounds
        The lowest and highest possible value. A table of only 0s and 1s has bounds (0, 1).
    ess_ratio
        What each row or group counts for: 1 on a held-out set, less under cross-validation. By
        default 1, but with few groups the discount that gives their intervals the right width.
    groups
        A label for each row, or the name of a column of them. Each group gets one weight.
    blocks
        Make a group of each run of this many consecutive rows, as for a time series.
    prior_size
        With groups, how many rows each of the prior's examples is as large as. By default the prior
        weighs as much as that many independent examples would.
    strata
        Likewise a label for each row: its fixed part of the benchmark, such as its task.
    strata_weights
        What each stratum counts for: ``"proportional"`` to its rows, ``"equal"``, or a dict.
    counts
        How many examples each row stands for, or the name of a column of those numbers.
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
        )
    return answer(problem, sampling, method, said.warnings)


def answer(
    problem: Problem, sampling: Sampling, method: str, raised: Mapping[str, str]
) -> Comparison:
    """Draw, and warn of whatever limits the answer.

    ``raised`` are the warnings that were given while the problem was set up. The result keeps
    them with the table's and its own.
    """
    run = _run(problem, sampling, method)
    warn_of(found := warnings_about(run))
    return Comparison(run.saying(merged(problem.table.warnings, raised, found), notes_about(run)))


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
) -> pm.Model:
    """The ``pm.Model`` of a loss table, written as prior and likelihood.

    ``form="textbook"`` is a Dirichlet and a Multinomial over all 2^d zero-one loss vectors.
    ``form="gamma"`` gives the same posterior from Gamma weights and Poisson counts, and scales.
    The other arguments are those of :func:`compare`.

    This is the model that :func:`compare` samples. The recipe below works for every table::

        with ab.loss_model(losses):
            idata = pm.sample()
            forward = pm.sample_posterior_predictive(idata, var_names=["risk"])
        risk = forward.posterior_predictive["risk"]

    When the loss vectors that no example showed are many, the Gamma form merges them into one
    cell. The data say nothing of what lies inside it, so ``risk`` must be drawn forward, after
    NUTS. PyMC draws forward only what is observed, so ``risk`` is then marked as observed. That is
    a label: it adds nothing to the log density.

    Give ``pm.sample_posterior_predictive`` a tree that holds ``g``, from ``pm.sample`` or from
    :meth:`Comparison.to_arviz`. Given ``result.idata``, it silently draws from the prior.

    Returns
    -------
    pymc.Model
        The model, which has not been sampled.
    """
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
    )
    return posterior_of(problem).model(form)
