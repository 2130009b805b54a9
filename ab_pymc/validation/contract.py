"""The calling contract: what a caller counts on, besides the right distribution."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from ab_pymc.arguments import Floats
from ab_pymc.validation.cases import Question
from ab_pymc.validation.exact_targets import ExactCase, exact_replies
from ab_pymc.validation.examination import FEWEST_CALLS, Examination, request
from ab_pymc.validation.implementation import CaseError, Function, Implementation, Request
from ab_pymc.validation.replies import prob_best_of, reply_array
from ab_pymc.wording import listed

_DRAWS = 2000
_SEEDS = (0, 1, 2**31 - 2)  # `seed or None` forgets 0
_CALLS = 10
_SAME = 1e-6
_MOST_INFLATION = 1.4  # shown beyond doubt. Two threads that share one stream have 2

# The same numbers, as callers hold them. Those after the second suit zero-one losses alone.
LAYOUTS: dict[str, Callable[[Floats], Any]] = {
    "column-major": np.asfortranarray,
    "strided": lambda losses: np.pad(losses[::-1], ((0, 0), (1, 1))).repeat(2, axis=1)[
        ::-1, 2:-2:2
    ],
    "integer": lambda losses: losses.astype(np.int64),
    "8-bit": lambda losses: losses.astype(np.uint8),
    "boolean": lambda losses: losses.astype(bool),
}
CLAUSES: tuple[str, ...] = (
    "a seed repeats its answer",
    "different seeds differ",
    "the input survives",
    "any layout gives the same answer",
    "no state leaks between calls",
    "the draws are worth their number",
)
EXACT_CLAUSES: tuple[str, ...] = CLAUSES[2:5]
_CHANGED = "it changed the array that it was given"


def contract_table(rows: int, predictors: int) -> Floats:
    """A close contest, with more errors in a column than 8 bits can count if there are the rows."""
    rng = np.random.default_rng(0)
    errors = rows // 2 + np.arange(predictors) * round(rows**0.5 / 3)
    return np.column_stack([rng.permutation(rows) < count for count in errors]).astype(float)


def breaches(examination: Examination, question: Question) -> dict[str, str]:
    """By clause, how it was broken, or "" if it was kept. Those that cannot apply are left out."""
    contract = _Contract(examination, question)
    is_function = isinstance(examination.implementation, Function)
    tests = [
        contract.repeats,
        None if examination.precision.is_formula else contract.seeds_differ,
        contract.input_survives if is_function else None,
        contract.layouts if is_function else None,
        contract.no_state,
        contract.sample_size if examination.precision.seeded else None,
    ]
    found: dict[str, str] = {}
    for clause, test in zip(CLAUSES, tests, strict=True):
        try:
            found |= {} if test is None else {clause: test()}
        except CaseError as error:
            found[clause] = f"while this was tested, {error}"
            if error.fatal:
                break
    return found


class _Contract:
    def __init__(self, examination: Examination, question: Question) -> None:
        self._examination, self._question = examination, question
        self._implementation, self._precision = examination.implementation, examination.precision
        self._draws = min(_DRAWS, examination.draws_for(question))

    def repeats(self) -> str:
        answers = self._answers([self._request(seed) for seed in _SEEDS for _ in range(2)])
        gaps = np.abs(answers[::2] - answers[1::2]).max(axis=1)
        if moved := [str(seed) for seed, gap in zip(_SEEDS, gaps, strict=True) if gap > _SAME]:
            return f"two calls with one seed gave different answers (seed {listed(moved)})"
        return ""

    def seeds_differ(self) -> str:
        if not self._precision.seeded:
            return "every seed gave the same answer"
        answers = self._answers([self._request(seed) for seed in range(1, 2 * _CALLS + 1)])
        mean = answers.mean(axis=0)
        steps = (np.diff(answers, axis=0) ** 2).sum(axis=1).mean() / 2
        usual = (mean * (1 - mean)).sum() * self._precision.inflation / self._draws
        # A stream of `seed + draw` shares all but one draw with the next seed's.
        if not self._precision.fixed_draws and not self._precision.step and steps < usual / 50:
            return "consecutive seeds gave nearly the same answer, so their random streams overlap"
        return ""

    def input_survives(self) -> str:
        assert isinstance(self._implementation, Function)
        return _CHANGED * self._implementation.changed_its_input

    def layouts(self) -> str:
        faults = []
        for name, lay_out in _layouts_for(self._question.losses).items():
            try:
                if self._differs(lay_out, 1) and self._differs(lay_out, _CALLS):
                    faults.append(f"{name} input gave another answer")
            except CaseError as error:
                faults.append(f"on {name} input {error}")
        return "; ".join(faults)

    def no_state(self) -> str:
        question, first = self._question, self._request(1)
        # The same shape, and a last column that is surely the best.
        losses = np.full_like(question.losses, question.losses.max())
        losses[:, -1] = question.losses.min()
        settings = (
            {"ess_ratio": 0.5, "prior_strength": 40} if question.target == "dirichlet" else {}
        )
        taken = {k: v for k, v in settings.items() if k in self._implementation.options}
        other = replace(question, losses=losses)
        between = [request(other, self._draws, 1), request(replace(other, options=taken), 300, 2)]
        before, again, stale, _, after = self._answers([first, first, *between, first])
        if np.abs(before - again).max() <= _SAME < np.abs(before - after).max():
            return "the same call gave another answer after calls on another table"
        if _is_stale(before, stale):
            return "a new table of the same shape got the answer of the one before"
        if not isinstance(self._implementation, Function):
            return ""
        buffer = question.losses.copy()
        reused = replace(first, positional={"losses": buffer}, as_is=True)
        (reply,) = self._implementation.replies([reused])
        kept = np.array(reply)
        buffer[:] = losses
        if _is_stale(before, self._answers([reused])[0]):
            return "an array that was filled anew got the answer of its old values"
        return "" if np.array_equal(kept, reply) else "a later call overwrote an earlier reply"

    def sample_size(self) -> str:
        """Judged over the small cases together, and then case by case."""
        seen = [x for x in self._examination.seen if x.inflation and len(x.values) >= FEWEST_CALLS]
        pools = [[each for each in seen if each.case.question.group == "small"]]
        for pool in filter(None, [*pools, *([each] for each in seen)]):
            degrees = sum(len(each.values) - 1 for each in pool)
            inflation = float(np.mean([each.inflation for each in pool]))
            if inflation * degrees / special.chdtri(degrees, 1e-7) > _MOST_INFLATION:
                where = "the small cases" if pool[1:] else f"'{pool[0].case.question.name}'"
                draws = pool[0].draws
                return f"on {where}, {draws:,} draws were worth about {draws / inflation:,.0f}"
        return ""

    def _differs(self, lay_out: Callable[[Floats], Any], calls: int) -> bool:
        """One call shows whether the draws are the very same, and more whether they agree."""
        plain = [self._request(seed) for seed in range(calls)]
        laid_out = [
            replace(each, positional={"losses": lay_out(self._question.losses.copy())}, as_is=True)
            for each in plain
        ]
        usual, theirs = self._answers(plain), self._answers(laid_out)
        noise = np.zeros(usual.shape[1])
        if calls > 1 and not self._precision.is_formula:
            mean = (usual.mean(axis=0) + theirs.mean(axis=0)) / 2
            noise = np.maximum(
                mean * (1 - mean) / self._precision.sample_size(self._draws), usual.var(axis=0)
            )
            noise /= calls if self._precision.seeded else 1
        gaps = np.abs(usual.mean(axis=0) - theirs.mean(axis=0))
        return bool((gaps > 6 * np.sqrt(2 * noise) + _SAME + self._precision.step).any())

    def _request(self, seed: int) -> Request:
        return request(self._question, self._draws, seed)

    def _answers(self, requests: Sequence[Request]) -> Floats:
        replies = zip(requests, self._implementation.replies(requests), strict=True)
        arrays = (
            reply_array(reply, self._question, each.named["draws"]) for each, reply in replies
        )
        return np.array([prob_best_of(values, self._question) for values in arrays])


def _is_stale(before: Floats, after: Floats) -> bool:
    return bool(np.abs(before - after).max() <= _SAME and after[-1] < 0.5)


def exact_breaches(
    implementation: Implementation, tried: Sequence[tuple[ExactCase, Any]]
) -> dict[str, str]:
    """The clauses that apply to a formula, given the cases with its first replies."""

    def differs(case: ExactCase, first: dict[str, Floats]) -> bool:
        again = next(exact_replies(implementation, [case]))
        return not isinstance(again, dict) or any(
            not np.allclose(again.get(name, np.nan), values, _SAME, _SAME)
            for name, values in first.items()
        )

    survives, layouts, no_state = EXACT_CLAUSES
    case, first = min(tried, key=lambda each: abs(np.prod(each[0].size) - 2000))
    found = {no_state: "the same call gave another answer later" * differs(case, first)}
    if not isinstance(implementation, Function):
        return found
    found[survives] = _CHANGED * implementation.changed_its_input
    name = next((k for k, v in case.request.positional.items() if np.ndim(v) == 2), None)
    if name is not None and not found[no_state]:
        table, faults = case.request.positional[name], []
        for layout, lay_out in _layouts_for(table).items():
            positional = deepcopy(dict(case.request.positional)) | {name: lay_out(table.copy())}
            if differs(
                replace(case, request=replace(case.request, positional=positional, as_is=True)),
                first,
            ):
                faults.append(layout)
        found[layouts] = f"{listed(faults)} input gave another answer, or none" * bool(faults)
    return found


def _layouts_for(table: Floats) -> dict[str, Callable[[Floats], Any]]:
    return dict(list(LAYOUTS.items())[: None if np.isin(table, (0, 1)).all() else 2])
