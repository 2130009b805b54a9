"""Is this implementation of Agnostic Bayes right?"""

from collections.abc import Callable
from typing import Any

from ab_pymc import arguments
from ab_pymc.inference.significance import FALSE_ALARM
from ab_pymc.validation.exact_targets import EXACT_TARGETS
from ab_pymc.validation.implementation import Function
from ab_pymc.validation.plan import CALLS, DRAWS, Plan
from ab_pymc.validation.report import Validation
from ab_pymc.validation.session import session_of


def validate(
    fn: Callable[..., Any],
    target: str = "dirichlet",
    *,
    draws: int = DRAWS,
    calls: int = CALLS,
    false_alarm: float = FALSE_ALARM,
    max_predictors: int | None = None,
    random_seed: arguments.Seed = 0,
    progressbar: bool = True,
    tables: Any = None,
    search: int = 0,
    tolerance: float | None = None,
    strict: bool = False,
    min_rows: int | None = None,
    max_rows: int | None = None,
    prior_per_cell: float | None = None,
) -> Validation:
    """Test an implementation on the reference cases, or on your own tables. No MCMC is run.

    Parameters
    ----------
    fn
        For a sampler, ``fn(losses, draws=, seed=)`` takes a float array of examples by predictors.
        It returns Pr(best) of each predictor, or a draws by predictors array of risks, which is
        checked more deeply. If it names ``ess_ratio``, ``prior_strength``, ``bounds`` or
        ``groups``, the cases that need them run too. The manual lists the other targets' calls.
    target
        What ``fn`` implements. The samplers are ``"dirichlet"`` (zero-one losses under the default
        prior), ``"bayesian-bootstrap"``, ``"bootstrap"`` (Efron's) and ``"t"``. The exact targets
        are ``"pairwise"``, ``"theorem-4.1"``, ``"poisson-binomial"``, ``"average"``, ``"vote"``,
        ``"decision"``, and each conjugate family, as ``"beta-binomial"``.
    draws, calls
        Each small case makes ``calls`` calls, each with its own seed and for ``draws`` draws.
        Other cases ask for fewer. The result states the error that this could detect.
    false_alarm
        The most probability with which a correct implementation fails, over all the cases.
    max_predictors, min_rows, max_rows
        The sizes of table that the implementation claims to handle. Others are left out.
    tables
        A list or dict of your own tables, to be tried in place of ours. Their values are taken as
        losses. An entry may be ``(table, options)``, with a dict such as ``{"ess_ratio": 0.5}``.
    search
        How many random cases to add. The smallest failing table is then shrunk.
    tolerance
        The error that is allowed in each answer. A sampler's Monte Carlo error is allowed on top,
        and with a tolerance it need not take ``draws`` and ``seed``.
    strict
        Whether a breach of the calling contract fails. Otherwise it is among the ``findings``.
    prior_per_cell
        Declares a prior of this many imaginary examples in each of the 2^d cells, as in the papers.
    random_seed
        The seed from which the seeds of the calls are made.
    progressbar
        Whether to show progress on standard error.

    Returns
    -------
    Validation
        The verdict, with a ``table`` of the cases and the mistakes that would explain a failure.

    Examples
    --------
    >>> import numpy as np
    >>> def rubin(losses, draws, seed):
    ...     return np.random.default_rng(seed).dirichlet(np.ones(len(losses)), draws) @ losses
    >>> validate(rubin, "bayesian-bootstrap", draws=1000, max_rows=100).assert_passed()
    """
    plan = Plan.of(
        target,
        draws=draws,
        calls=calls,
        false_alarm=false_alarm,
        max_predictors=max_predictors,
        random_seed=random_seed,
        progressbar=progressbar,
        tables=tables,
        search=search,
        tolerance=tolerance,
        strict=strict,
        min_rows=min_rows,
        max_rows=max_rows,
        prior_per_cell=prior_per_cell,
    )
    return session_of(_function(fn, plan), plan).report()


def as_tests(fn: Callable[..., Any], target: str = "dirichlet", **options: Any) -> Any:
    """A pytest test with one parameter for each case of :func:`validate`, whose options it takes.

    Give it a name that pytest collects: ``test_mine = ab.as_tests(fn, "bayesian-bootstrap")``.
    Each case runs when its test does. One that cannot be tried is skipped, with the reason.

    Returns
    -------
    function
        The test, to be given a name in a test file.
    """
    import pytest

    plan = Plan.of(target, **{"progressbar": False} | options)
    session = session_of(_function(fn, plan), plan)

    @pytest.mark.parametrize("case", session.names)
    def test(case: str) -> None:
        __tracebackhide__ = True
        if isinstance(outcome := session.outcome(case), str):
            pytest.skip(outcome)
        if outcome.reason:
            pytest.fail(f"{case}: {outcome.reason}.", pytrace=False)

    return test


def _function(fn: Callable[..., Any], plan: Plan) -> Function:
    if plan.target in EXACT_TARGETS:
        return Function(fn, EXACT_TARGETS[plan.target].given, ())
    if not plan.is_sampler or plan.tolerance is not None:
        return Function(fn, ["losses"], ())
    hint = "If it is a formula, give a tolerance, and it need take the losses alone."
    return Function(fn, ["losses"], ["draws", "seed"], hint)
