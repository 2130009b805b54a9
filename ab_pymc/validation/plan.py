"""Which cases an implementation gets: ours or the user's, and random ones, within its limits."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ab_pymc import arguments
from ab_pymc.errors import InputError
from ab_pymc.inference.judge import FALSE_ALARM
from ab_pymc.inference.sampling import Sampling
from ab_pymc.tables.frames import as_table
from ab_pymc.validation.cases import FEWEST_DRAWS, TARGETS, Case, Question, cases
from ab_pymc.validation.exact_targets import EXACT_TARGETS, ExactCase, exact_cases, random_case
from ab_pymc.validation.examination import FEWEST_CALLS
from ab_pymc.validation.search import Limits, random_question, with_effort
from ab_pymc.validation.sizes import sized_questions

DRAWS = 25_000
CALLS = 40
ALL_TARGETS = (*TARGETS, "pairwise", *EXACT_TARGETS)
_MOST_PER_CELL = 9  # predictors. Beyond, a prior of so many cells swamps any table
_AT_THE_LIMIT = 12  # random tables of exactly min_rows

type AnyCase = Case | Question | ExactCase


@dataclass(frozen=True, eq=False)
class Plan:
    """The validated arguments of :func:`ab_pymc.validate`. In ``sampling`` a call is a chain."""

    target: str
    sampling: Sampling
    false_alarm: float
    limits: Limits
    tables: tuple[Question, ...]
    search: int
    tolerance: float | None
    strict: bool
    prior_per_cell: float | None

    @classmethod
    def of(
        cls,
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
    ) -> Self:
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
        return cls(
            target,
            Sampling.of(draws, calls, random_seed, progressbar),
            arguments.number("false_alarm", false_alarm, above=0, below=1),
            limits,
            () if tables is None else tuple(_own_questions(tables, target)),
            arguments.whole_number("search", search, at_most=100_000),
            tolerance,
            arguments.flag("strict", strict),
            prior_per_cell,
        )

    @property
    def is_sampler(self) -> bool:
        return self.target in TARGETS

    def cases(self, options: Collection[str]) -> tuple[list[Any], dict[str, str]]:
        """The cases for an implementation that takes these ``options``, and why not the others."""
        if self.prior_per_cell:
            options = set(options) - {"prior_strength"}
        chosen, not_tested = [], {}
        for case in self._candidates(options):
            question = case.question if isinstance(case, Case) else case
            needed = question.request.named if isinstance(question, ExactCase) else question.options
            missing = [option for option in needed if option not in options]
            excuse = f"it does not take {missing[0]}" if missing else None
            if isinstance(question, Question):
                excuse = excuse or self.limits.excuse(question.losses)
                if self.prior_per_cell:  # no stored answer holds, and no column is hopeless
                    case = replace(question, prior_per_cell=self.prior_per_cell, core=None)
            if excuse and question.group == "own":
                raise InputError(f"The table {question.name!r} cannot be tried: {excuse}.")
            if excuse:
                not_tested[question.name] = excuse
            else:
                chosen.append(case)
        return chosen, not_tested

    def _candidates(self, options: Collection[str]) -> Iterator[AnyCase]:
        target, limits, rng = self.target, self.limits, self.sampling.rng("search")
        if self.tables:
            yield from self.tables
        elif self.is_sampler:
            yield from cases(target)
            yield from sized_questions(target, limits.max_predictors)
        else:
            yield from exact_cases(target, limits.max_predictors)
        if limits.min_rows > 2 and not self.tables:  # where a claim is at its weakest
            edge = replace(limits, max_rows=limits.min_rows)
            for number in range(1, _AT_THE_LIMIT + 1):
                question = random_question(f"at the limit {number}", target, options, edge, rng)
                yield with_effort(replace(question, group="claim", screen=4 * (number > 2)))
        for number in range(1, self.search + 1):
            if target in EXACT_TARGETS:
                yield random_case(f"random {number}", target, rng)
            else:
                yield random_question(f"random {number}", target, options, limits, rng)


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
