"""Is this implementation of Agnostic Bayes right?"""

import inspect
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np

from ab_pymc import arguments
from ab_pymc.errors import InputError
from ab_pymc.inference.sampling import Sampling
from ab_pymc.inference.significance import FALSE_ALARM
from ab_pymc.progress import progress
from ab_pymc.validation.cases import OPTIONS, TARGETS, Case, Question, cases
from ab_pymc.validation.mistakes import suggestions
from ab_pymc.validation.replies import CaseError, Reader
from ab_pymc.validation.report import Validation
from ab_pymc.validation.verdict import Outcome, Replies, judge

DRAWS = 25_000
CALLS = 40
_FEWEST_DRAWS = 200

# Given a question, the draws for each call and a seed for each call: a reply for each call.
type Ask = Callable[[Question, int, Sequence[int]], Iterable[Any]]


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
) -> Validation:
    """Test an implementation on the reference cases. No MCMC is run.

    Parameters
    ----------
    fn
        ``fn(losses, draws=, seed=)`` takes a float array of examples by predictors. It returns
        Pr(best) of each predictor, or a draws by predictors array of risks, which is checked more
        deeply. If it names ``ess_ratio`` or ``prior_strength``, the cases that need them run too.
    target
        What ``fn`` implements: ``"dirichlet"`` (zero-one losses under the default prior),
        ``"bayesian-bootstrap"``, ``"bootstrap"`` (Efron's) or ``"t"``.
    draws, calls
        Each small case makes ``calls`` calls, each with its own seed and for ``draws`` draws.
        Other cases ask for fewer draws. The result states the error that this could detect.
    false_alarm
        The most probability with which a correct implementation fails, over all the cases.
    max_predictors
        Leave out wider tables, for an implementation that does not claim to handle them.

    Examples
    --------
    >>> import numpy as np
    >>> def rubin(losses, draws, seed):
    ...     return np.random.default_rng(seed).dirichlet(np.ones(len(losses)), draws) @ losses
    >>> validate(rubin, "bayesian-bootstrap", draws=1000).assert_passed()
    """
    if not callable(fn):
        raise InputError(f"fn must be a function fn(losses, draws=, seed=), not {fn!r:.60}.")

    def ask(question: Question, draws: int, seeds: Sequence[int]) -> Iterable[Any]:
        for seed in seeds:
            try:
                yield fn(question.losses.copy(), draws=draws, seed=seed, **question.options)
            except (Exception, SystemExit) as error:  # it is anyone's code
                raise CaseError(f"it raised {type(error).__name__}: {error!s:.300}") from error

    sampling = checked_sampling(draws, calls, random_seed, progressbar)
    return run_cases(ask, target, _named_options(fn), sampling, false_alarm, max_predictors)


def checked_sampling(draws: int, calls: int, seed: arguments.Seed, progressbar: bool) -> Sampling:
    """The settings, in which each call is a chain."""
    calls = arguments.whole_number("calls", calls, at_least=10, at_most=1000)
    draws = arguments.whole_number("draws", draws, at_least=_FEWEST_DRAWS)
    return Sampling.of(draws, calls, seed, progressbar)


def run_cases(
    ask: Ask,
    target: str,
    supports: Collection[str],
    sampling: Sampling,
    false_alarm: float,
    max_predictors: int | None,
) -> Validation:
    """Put every case that applies to an implementation, and judge the replies."""
    false_alarm = arguments.number("false_alarm", false_alarm, above=0, below=1)
    chosen, not_tested = _applicable(
        arguments.choice("target", target, TARGETS), supports, max_predictors
    )
    replies: list[Replies | Outcome] = []
    with progress(
        f"Running {len(chosen)} cases", len(chosen), sampling.progressbar, delay=5
    ) as report:
        for done, case in enumerate(chosen, start=1):
            try:
                replies.append(_replies(ask, case, sampling))
            except CaseError as error:
                replies.append(Outcome(case, str(error)))
                if error.fatal:
                    not_tested |= {
                        c.question.name: "an earlier case did not end" for c in chosen[done:]
                    }
                    break
            report(done)
    usable = [each for each in replies if isinstance(each, Replies)]
    usual = float(np.median([each.inflation for each in usable if each.inflation > 0] or [1]))
    seeded = not all(each.are_identical for each in usable)
    outcomes = [
        judge(each, usual, false_alarm / len(chosen), seeded) if isinstance(each, Replies) else each
        for each in replies
    ]
    notes = []
    if usable and not seeded:
        notes.append("Every seed gave the same reply, so the calls of a case were counted as one.")
    if usable and not any(each.quantities for each in usable):
        notes.append("Only Pr(best) was tested. Return the draws of the risks for a deeper test.")
    return Validation(
        target, false_alarm, not_tested, tuple(suggestions(outcomes)), tuple(notes), tuple(outcomes)
    )


def _applicable(
    target: str, supports: Collection[str], max_predictors: int | None
) -> tuple[list[Case], dict[str, str]]:
    if max_predictors is not None:
        max_predictors = arguments.whole_number("max_predictors", max_predictors, at_least=2)
    chosen, not_tested = [], {}
    for case in cases(target):
        if missing := [option for option in case.question.options if option not in supports]:
            not_tested[case.question.name] = f"it does not take {missing[0]}"
        elif max_predictors is not None and len(case.prob_best) > max_predictors:
            not_tested[case.question.name] = f"more than {max_predictors} predictors"
        else:
            chosen.append(case)
    return chosen, not_tested


def _replies(ask: Ask, case: Case, sampling: Sampling) -> Replies:
    draws = max(round(sampling.draws * case.question.effort), _FEWEST_DRAWS)
    seeds = sampling.rng(case.question.name).choice(2**31 - 1, sampling.chains, replace=False)
    reader = Reader(case, draws)
    values = [reader.read(reply) for reply in ask(case.question, draws, seeds.tolist())]
    if len({len(each) for each in values}) > 1:
        raise CaseError("it gave Pr(best) for some seeds and risks for others")
    deeper = reader.quantities if len(values[0]) > len(case.prob_best) else []
    return Replies(case, np.array(values), deeper, draws)


def _named_options(fn: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(fn).parameters
    except (TypeError, ValueError):  # compiled functions may have no signature
        return []
    return [option for option in OPTIONS if option in parameters]
