"""Is this implementation of Agnostic Bayes right? Which cases it gets, and the run through them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc import arguments
from ab_pymc.errors import InputError
from ab_pymc.inference.judge import FALSE_ALARM
from ab_pymc.inference.sampling import Sampling
from ab_pymc.progress import progress
from ab_pymc.tables.frames import as_table
from ab_pymc.validation import exact_targets as exact
from ab_pymc.validation.cases import (
    DRAWS,
    FEWEST_DRAWS,
    TARGETS,
    Case,
    Question,
    cases,
    shape_questions,
    with_effort,
)
from ab_pymc.validation.contract import (
    CLAUSES,
    EXACT_CLAUSES,
    breaches,
    contract_table,
    exact_breaches,
)
from ab_pymc.validation.exact_targets import EXACT_TARGETS, ExactCase
from ab_pymc.validation.examination import FEWEST_CALLS, CaseRow, Examination, Outcome
from ab_pymc.validation.family import Limits, design, random_recipe
from ab_pymc.validation.freshness import FRESH, freshness
from ab_pymc.validation.implementation import Function, Implementation
from ab_pymc.validation.mistakes import suggestions
from ab_pymc.validation.report import Validation
from ab_pymc.validation.shrinking import as_a_test, shrunk
from ab_pymc.wording import listed

SHRUNK = "shrunk"
_CONTRACT_ROWS, _CONTRACT_PREDICTORS = 600, 3
_STILL_FAILS = 1e-6  # so strict that shrinking does not drift to a failure too faint to confirm
_MOST_CONFIRMED = 3
_SMALL = 50  # cells, in a table that needs no shrinking
_ENOUGH_FAILURES = 8  # of generated tables. Each takes many calls to confirm

CALLS = 40
ALL_TARGETS = (*TARGETS, "pairwise", *EXACT_TARGETS)
_MOST_PER_CELL = 9  # predictors. Beyond, a prior of so many cells swamps any table
_AT_THE_LIMIT = 12  # random tables of exactly min_rows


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
        How many random cases to add. With any, even a failure with a known cause is shrunk.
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
    options = locals().copy()  # the arguments, of which the plan takes all but the function
    del options["fn"]
    plan = Plan(**options)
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

    plan = Plan(target, **{"progressbar": False} | options)
    session = session_of(_function(fn, plan), plan)

    @pytest.mark.parametrize("case", session.names)
    def test(case: str) -> None:
        __tracebackhide__ = True
        if isinstance(outcome := session.outcome(case), str):
            pytest.skip(outcome)
        if outcome.reason:
            pytest.fail(f"{case}: {outcome.reason}.", pytrace=False)

    return test


class Plan:
    """The validated arguments of :func:`validate`, and the cases that they choose."""

    def __init__(
        self,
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
    ) -> None:
        arguments.choice("target", target, ALL_TARGETS)
        calls = arguments.whole_number("calls", calls, at_least=FEWEST_CALLS, at_most=1000)
        draws = arguments.whole_number("draws", draws, at_least=FEWEST_DRAWS)
        sizes = {"min_rows": min_rows, "max_rows": max_rows, "max_predictors": max_predictors}
        given = {name: size for name, size in sizes.items() if size is not None}
        if target in EXACT_TARGETS and (given or tables is not None):
            name = next(iter(given), "tables")
            raise InputError(f"The target {target!r} takes no table of losses. Leave {name} out.")
        limits = Limits(**{k: arguments.whole_number(k, v, at_least=2) for k, v in given.items()})
        if limits.min_rows > min(limits.max_rows, 10**6):
            raise InputError("min_rows must be at most max_rows, and at most 1,000,000.")
        if tolerance is not None:
            tolerance = arguments.number("tolerance", tolerance, at_least=0, below=1)
        if prior_per_cell is not None:
            prior_per_cell = arguments.number(
                "prior_per_cell", prior_per_cell, above=0, at_most=100
            )
            if target not in ("dirichlet", "pairwise"):
                raise InputError(f"The target {target!r} has no cells. Leave prior_per_cell out.")
            limits = replace(limits, max_predictors=min(limits.max_predictors, _MOST_PER_CELL))
        self.target, self.is_sampler, self.limits = target, target in TARGETS, limits
        self.tolerance, self.prior_per_cell = tolerance, prior_per_cell
        self.sampling = Sampling.of(draws, calls, random_seed, progressbar)  # a call is a chain
        self.false_alarm = arguments.number("false_alarm", false_alarm, above=0, below=1)
        self.tables = () if tables is None else tuple(_own_questions(tables, target))
        self.search = arguments.whole_number("search", search, at_most=100_000)
        self.strict = arguments.flag("strict", strict)

    def cases(self, options: Collection[str]) -> tuple[list[Any], dict[str, str]]:
        """The cases for an implementation that takes these ``options``, and why not the others."""
        if self.prior_per_cell:
            options = set(options) - {"prior_strength"}
        chosen, not_tested = [], {}
        for case in self._candidates(options):
            question = case.question if isinstance(case, Case) else case
            needed = question.request.named if isinstance(question, ExactCase) else question.options
            if before := getattr(question, "before", None):
                needed = {**needed, **before.options}
            missing = [option for option in needed if option not in options]
            excuse = f"it does not take {missing[0]}" if missing else None
            if isinstance(question, Question):
                excuse = excuse or self.limits.excuse(*question.losses.shape)
                case = self.under_its_prior(question) if self.prior_per_cell else case
            if excuse and question.group == "own":
                raise InputError(f"The table {question.name!r} cannot be tried: {excuse}.")
            if excuse:
                not_tested[question.name] = excuse
            else:
                chosen.append(case)
        return chosen, not_tested

    def under_its_prior(self, question: Question) -> Question:
        """With a declared prior no stored answer holds, and no column is hopeless."""
        if self.prior_per_cell:
            return replace(question, prior_per_cell=self.prior_per_cell, core=None)
        return question

    def _candidates(self, options: Collection[str]) -> Iterator[Case | Question | ExactCase]:
        target, limits, rng = self.target, self.limits, self.sampling.rng("search")
        if self.tables:
            yield from self.tables
        elif self.is_sampler:
            yield from cases(target)
            yield from shape_questions(target)
            yield from (recipe.question() for recipe in design(target, limits))
        else:
            yield from exact.exact_cases(target, limits)
        if limits.min_rows > 2 and not self.tables:  # where a claim is at its weakest
            edge = replace(limits, max_rows=limits.min_rows)
            for number in range(1, _AT_THE_LIMIT + 1):
                question = random_recipe(target, options, edge, rng).question()
                name, screen = f"at the limit {number}", 4 * (number > 2)
                yield with_effort(replace(question, name=name, group="claim", screen=screen))
        for number in range(1, self.search + 1):
            if target in EXACT_TARGETS:
                yield exact.random_case(f"random {number}", target, rng)
            else:
                question = random_recipe(target, options, limits, rng).question()
                name = f"random {number}"
                yield with_effort(replace(question, name=name, group="search", screen=4))


def _function(fn: Callable[..., Any], plan: Plan) -> Function:
    if plan.target in EXACT_TARGETS:
        return Function(fn, EXACT_TARGETS[plan.target].positional, ())
    if not plan.is_sampler or plan.tolerance is not None:
        return Function(fn, ["losses"], ())
    hint = "If it is a formula, give a tolerance, and it need take the losses alone."
    return Function(fn, ["losses"], ["draws", "seed"], hint)


class Session(ABC):
    """An implementation with its cases, each of which can be judged alone, by name."""

    _clauses: tuple[str, ...]

    def __init__(self, implementation: Implementation, plan: Plan) -> None:
        self._implementation, self._plan = implementation, plan
        self._chosen, self._left_out = plan.cases(implementation.options)
        unanswered = (each.question if isinstance(each, Case) else each for each in self._chosen)
        self._cases = {each.name: each for each in unanswered}

    @property
    def names(self) -> list[str]:
        plan = self._plan
        fresh = [FRESH] * (plan.is_sampler and not plan.tables)
        return [*self._cases, *fresh, *self._left_out, *(self._clauses if plan.strict else ())]

    def outcome(self, name: str) -> Outcome | CaseRow | str:
        """The verdict on one case, or why it was not tested."""
        if name in self._cases or name == FRESH:
            return self._outcome(name)
        if name in self._contract:
            return CaseRow(name, "contract", self._contract[name])
        return self._left_out.get(name, "that clause of the contract does not apply")

    def report(self) -> Validation:
        """Judge every case."""
        plan, found = self._plan, self._outcomes()
        outcomes = [each for each in found.values() if not isinstance(each, str)]
        mistakes = tuple(suggestions([each for each in outcomes if isinstance(each, Outcome)]))
        broken = tuple((clause, breach) for clause, breach in self._contract.items() if breach)
        failed, test = self._failed_tables(found), None
        # Otherwise a known mistake explains it, or a table that is small enough already.
        is_obscure = not mistakes and any(x.recipe or x.losses.size > _SMALL for x in failed)
        with progress("Shrinking the failure", None, plan.sampling.progressbar, delay=5):
            needs = self._noise_needs(found.get(FRESH))
            if not needs and (is_obscure or (failed and plan.search)):
                question = min(failed, key=lambda each: (not each.recipe, each.losses.size))
                if smaller := self._shrunk(question):
                    question, outcome, needs = smaller
                    outcomes.append(outcome)
                claims = {"tolerance": plan.tolerance, "prior_per_cell": plan.prior_per_cell}
                if not question.before:  # tables= makes no earlier call
                    test = as_a_test(replace(question, target=plan.target), claims)
        own = ["Your tables were tried in place of the built-in cases."] * bool(plan.tables)
        return Validation(
            plan.target,
            plan.false_alarm,
            {name: each for name, each in found.items() if isinstance(each, str)},
            mistakes,
            (*own, *self._notes()),
            tuple(outcomes),
            broken,
            test,
            f"It fails once {listed(needs, 9)}." if needs else None,
        )

    def _outcomes(self) -> dict[str, Outcome | CaseRow | str]:
        found: dict[str, Outcome | CaseRow | str] = {}
        label, show = f"Running {len(self._cases)} cases", self._plan.sampling.progressbar
        with progress(label, len(self.names), show, delay=5) as report:
            for done, name in enumerate(self.names, start=1):
                failures = sum(bool(each.recipe) for each in self._failed_tables(found))
                if failures >= _ENOUGH_FAILURES and getattr(self._cases.get(name), "recipe", None):
                    found[name] = f"{failures} generated tables had already failed"
                else:
                    found[name] = self.outcome(name)
                report(done)
        return found

    def _failed_tables(self, found: Mapping[str, Any]) -> list[Question]:
        failed = (self._cases.get(name) for name in found if getattr(found[name], "reason", ""))
        return [each for each in failed if isinstance(each, Question)]

    def _noise_needs(self, outcome: Any) -> list[str]:
        """What a table must have for the test of freshness to fail."""
        return []

    def _shrunk(self, question: Question) -> tuple[Question, Outcome | CaseRow, list[str]] | None:
        """The simplest table that is confirmed to fail, its verdict, and what the failure needs."""
        prepared = self._plan.under_its_prior
        simpler = shrunk(question, self._plan.limits, lambda each: self._fails(prepared(each)))
        for candidate, needs in islice(simpler, _MOST_CONFIRMED):
            # Its new name gives it seeds that played no part in choosing it.
            candidate = replace(prepared(candidate), name=SHRUNK, group=SHRUNK)
            outcome = self._tried(candidate)
            if not isinstance(outcome, str) and outcome.reason:
                return candidate, outcome, needs
        return None

    @abstractmethod
    def _outcome(self, name: str) -> Outcome | CaseRow | str: ...

    @abstractmethod
    def _tried(self, question: Question) -> Outcome | CaseRow | str: ...

    def _fails(self, question: Question) -> bool:
        """A quick verdict, for shrinking."""
        outcome = self._tried(question)
        return not isinstance(outcome, str) and bool(outcome.reason)

    @abstractmethod
    def _notes(self) -> list[str]: ...

    @property
    @abstractmethod
    def _contract(self) -> dict[str, str]:
        """By clause, how it was broken, or "" if it was kept."""


class _SamplerSession(Session):
    _clauses = CLAUSES

    @cached_property
    def _examination(self) -> Examination:
        plan = self._plan
        return Examination(
            self._implementation, self._chosen, plan.sampling, plan.false_alarm, plan.tolerance
        )

    def _outcome(self, name: str) -> Outcome | CaseRow | str:
        return freshness(self._examination) if name == FRESH else self._tried(self._cases[name])

    def _tried(self, question: Question) -> Outcome | CaseRow | str:
        return self._examination.outcome(question)

    def _fails(self, question: Question) -> bool:
        return self._examination.is_suspicious(question, _STILL_FAILS)

    def _noise_needs(self, outcome: Any) -> list[str]:
        is_noisy, plan = self._examination.is_noisy_on, self._plan
        if not (isinstance(outcome, Outcome) and outcome.reason and outcome.case.question.recipe):
            return []
        question = outcome.case.question
        return next(shrunk(question, plan.limits, lambda x: is_noisy(plan.under_its_prior(x))))[1]

    @cached_property
    def _contract(self) -> dict[str, str]:
        plan, limits = self._plan, self._plan.limits
        if not self._examination.is_answering:
            return {}
        if plan.tables:
            question = plan.under_its_prior(plan.tables[0])
        else:
            rows = min(max(_CONTRACT_ROWS, limits.min_rows), limits.max_rows)
            losses = contract_table(rows, min(_CONTRACT_PREDICTORS, limits.max_predictors))
            question = with_effort(Question("contract", "contract", plan.target, losses))
        return breaches(self._examination, question)

    def _notes(self) -> list[str]:
        usable, precision = self._examination.usable, self._examination.precision
        notes = precision.notes(self._plan.tolerance) if usable else []
        if usable and not precision.is_formula and not any(each.risks_returned for each in usable):
            notes.append(
                "Only Pr(best) was tested. Return the draws of the risks for a deeper test."
            )
        return notes


class _ExactSession(Session):
    _clauses = EXACT_CLAUSES

    @cached_property
    def _contract(self) -> dict[str, str]:
        usable = [name for name, reply in self._replies.items() if isinstance(reply, dict)]
        if not usable or len(self._replies) < len(self._exact):
            return {}
        tried = [(self._exact[name], self._replies[name]) for name in usable]
        return exact_breaches(self._implementation, tried)

    @cached_property
    def _exact(self) -> dict[str, ExactCase]:
        return {
            name: exact.pairwise_case(case) if isinstance(case, Question) else case
            for name, case in self._cases.items()
        }

    @cached_property
    def _replies(self) -> dict[str, exact.Reply]:
        replies = exact.exact_replies(self._implementation, list(self._exact.values()))
        return dict(zip(self._exact, replies, strict=False))

    @cached_property
    def _step(self) -> float:
        stated = self._plan.tolerance is not None
        return 0.0 if stated else exact.rounding_of(list(self._replies.values()))

    def _outcome(self, name: str) -> Outcome | CaseRow | str:
        if name not in self._replies:
            return "an earlier case did not end"
        return self._judged(self._exact[name], self._replies[name])

    def _judged(self, case: ExactCase, reply: exact.Reply) -> CaseRow:
        tolerance = exact.TOLERANCE if self._plan.tolerance is None else self._plan.tolerance
        return exact.judge_exactly(case, reply, tolerance, self._step)

    def _tried(self, question: Question) -> Outcome | CaseRow | str:
        if len(self._replies) < len(self._exact):
            return "an earlier case did not end"
        case = exact.pairwise_case(question)
        return self._judged(case, next(exact.exact_replies(self._implementation, [case])))

    def _notes(self) -> list[str]:
        notes = []
        if self._step:
            notes.append(
                f"Its answers come in steps of {self._step:g}, so finer errors cannot show."
            )
        if exact.leaves_out_evidence(self._plan.target, list(self._replies.values())):
            notes.append("It returns no log_evidence, so only the update was tested.")
        return notes


def session_of(implementation: Implementation, plan: Plan) -> Session:
    return (_SamplerSession if plan.is_sampler else _ExactSession)(implementation, plan)


def _own_questions(tables: Any, target: str) -> Iterator[Question]:
    for name, entry in _by_name(tables).items():
        has_options = isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[1], Mapping)
        losses, options = (entry[0], dict(entry[1])) if has_options else (entry, {})
        try:
            yield _own_question(str(name), target, losses, options)
        except InputError as error:
            raise InputError(f"In tables, {name!r}: {error}") from None


def _by_name(tables: Any) -> Mapping[Any, Any]:
    """A list or a dict of tables; or one table, whose parts are rows or columns of numbers."""

    def is_table(entry: Any) -> bool:
        if isinstance(entry, list | tuple):
            return bool(entry) and not np.isscalar(entry[0])
        return getattr(entry, "ndim", 2) > 1

    if not isinstance(tables, list | tuple | Mapping):
        return {"your table": tables}
    if not tables:
        raise InputError("tables is empty. Give at least one table, or leave it out.")
    if not any(map(is_table, tables.values() if isinstance(tables, Mapping) else tables)):
        return {"your table": tables}
    if isinstance(tables, Mapping):
        return tables
    return {f"your table {number}": each for number, each in enumerate(tables, 1)}


def _own_question(name: str, target: str, losses: Any, options: dict[str, Any]) -> Question:
    for option in options:
        arguments.choice("an option", option, ("ess_ratio", "prior_strength", "bounds", "groups"))
    table = as_table(losses, options.get("groups"))
    if table.groups is not None:
        options["groups"] = pd.factorize(table.groups)[0]
    question = Question(name, "own", target, np.array(table.values), options)
    if question.problem.bounds is None and target == "dirichlet":
        raise InputError(
            "the target 'dirichlet' is for zero-one losses, or losses with bounds. Use the target "
            "'bayesian-bootstrap', or give the table as (losses, {'bounds': (low, high)})."
        )
    return with_effort(question)
