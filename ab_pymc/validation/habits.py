"""How an implementation replies, right or wrong: with how much noise, and with how many digits.

The verdict allows for each habit, and the report says how it limited the test.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from ab_pymc.arguments import Floats
from ab_pymc.validation.cases import FEWEST_DRAWS, Case, Question
from ab_pymc.validation.formulas import exact_prob_best
from ab_pymc.validation.implementation import CaseError
from ab_pymc.validation.replies import Replies, step_of

FORMULA_TOLERANCE = 0.001
_PROBES = 30

# Given a case, the draws for each call and the number of calls.
type Probe = Callable[[Case, int, int], Replies]


@dataclass(frozen=True)
class Habits:
    """What the long cases showed.

    Attributes
    ----------
    inflation
        The variance between calls, over that of as many independent draws as were asked for.
    seeded
        Whether the seed changes the reply.
    fixed_draws
        What a call is worth, if that does not depend on the draws asked for.
    is_formula
        Whether the replies hold no Monte Carlo noise at all.
    step, risk_step
        To what Pr(best), or the risks, are rounded; 0 if they are not.
    """

    inflation: float = 1.0
    seeded: bool = True
    fixed_draws: float | None = None
    is_formula: bool = False
    step: float = 0.0
    risk_step: float = 0.0

    def worth(self, draws: int) -> float:
        """The independent draws that one call is taken to equal: never more than asked for."""
        return min(draws, self.fixed_draws or draws / max(self.inflation, 1))

    def notes(self, tolerance: float | None) -> list[str]:
        notes = []
        if self.is_formula and tolerance is None:
            notes.append(
                "Its replies depend on neither the seed nor the draws, and show no noise, so they "
                f"were judged as a formula, to within {FORMULA_TOLERANCE}. Give tolerance "
                "(--tolerance) to state another claim."
            )
        elif not self.seeded and tolerance is None:
            notes.append(
                "Every seed gave the same reply, so the calls of a case were counted as one."
            )
        if self.fixed_draws:
            notes.append(
                "Whatever draws are asked for, a call is taken to be worth about "
                f"{self.fixed_draws:,.0f}, so asking for more cannot sharpen the test."
            )
        if step := self.step or self.risk_step:
            what = "probabilities" if self.step else "risks"
            notes.append(f"Its {what} come in steps of {step:g}, so finer errors cannot show.")
        return notes


def habits_of(thorough: Sequence[Replies], probe: Probe, *, may_invent: bool) -> Habits:
    """``may_invent`` says whether the implementation can be given small tables of our own."""
    # Where one predictor is all but sure to win, any sampler gives one reply.
    thorough = [each for each in thorough if each.one_draw * each.draws > 2]
    if not thorough:
        return Habits()
    habits = Habits(
        inflation=float(np.median([each.inflation for each in thorough if each.inflation] or [1])),
        seeded=not all(each.are_identical for each in thorough),
    )
    habits = replace(habits, **_steps(thorough))
    fullest = max(each.draws for each in thorough)
    longest = [each for each in thorough if each.draws == fullest]
    try:
        if returned := _fixed_number_of_risks(thorough):
            return replace(habits, fixed_draws=returned / _repeats(longest, returned))
        if habits.seeded:
            return replace(habits, fixed_draws=_worth_if_fixed(longest, probe))
        if longest[0].risks_returned or any(_follows_draws(each, probe) for each in longest):
            return habits
        chances, errors = _series(longest[0], probe) if may_invent else np.zeros((2, _PROBES))
    except CaseError:  # the cases will show it
        return habits
    # Third differences of independent errors have a median size of three standard deviations.
    if np.median(np.abs(np.diff(errors, 3))) / 3 > habits.step / 2 + 2e-5:
        return replace(habits, fixed_draws=_draws_behind(chances))
    return replace(habits, is_formula=True)


def _steps(thorough: Sequence[Replies]) -> dict[str, Any]:
    # A mean of ten resampled rows has one decimal, though nothing rounded it.
    telling = [
        each
        for each in thorough
        if not (each.risks_returned and 10**9 % getattr(each.case.question.exact, "picks", 3) == 0)
    ]
    if not telling:
        return {}
    digits = np.concatenate([each.digits for each in telling])
    if telling[0].risks_returned:
        return {"risk_step": step_of(digits, range(2, 10))}
    step = step_of(digits, (2, 3))  # a share of 1,000 draws has three decimals too
    return {"step": step if step * max(each.draws for each in telling) > 1 else 0.0}


def _fixed_number_of_risks(thorough: Sequence[Replies]) -> int:
    returned = {each.risks_returned for each in thorough}
    is_fixed = len(returned) == 1 and any(
        not 0.8 < max(returned) / e.draws < 1.25 for e in thorough
    )
    return returned.pop() if is_fixed else 0


def _repeats(longest: Sequence[Replies], returned: int) -> float:
    """How many of the rows returned make one independent draw."""
    inflation = np.median([each.inflation for each in longest])
    return max(float(inflation) * returned / longest[0].draws, 1.0)


def _worth_if_fixed(longest: Sequence[Replies], probe: Probe) -> float | None:
    """Fewer draws should be noisier. If they are not, the number asked for is ignored."""
    noisy = [each for each in longest if each.inflation]
    if not noisy or noisy[0].draws < 25 * FEWEST_DRAWS or noisy[0].risks_returned:
        return None
    many = max(noisy, key=lambda each: each.one_draw)
    few = probe(many.case, FEWEST_DRAWS, _PROBES)
    if few.inflation / few.draws > 5 * many.inflation / many.draws:
        return None
    return many.draws / float(np.median([each.inflation for each in noisy]))


def _follows_draws(replies: Replies, probe: Probe) -> bool:
    other = probe(replies.case, replies.draws + 97, 1)
    return bool(np.abs(other.prob_best[0] - replies.prob_best[0]).max() > 1e-6)


def _series(replies: Replies, probe: Probe) -> Floats:
    """Its Pr(first is best) on a series of similar tables, and the errors of those.

    A formula's error changes smoothly from one to the next, however wrong it is. That of a fixed
    seed with a fixed number of draws jumps about.
    """
    found, rng = [], np.random.default_rng(0)
    for size in range(12, 12 + _PROBES):
        losses = rng.permutation(np.repeat([[1.0, 0], [0, 1], [0, 0]], [size, size + 2, 5], axis=0))
        question = Question("a probe", "small", replies.case.question.target, losses)
        exact = exact_prob_best(question.problem)
        assert exact is not None
        chance = probe(Case(question, exact[0], {}), replies.draws, 1).prob_best[0, 0]
        found.append([chance, chance - exact[0][0]])
    return np.transpose(found)


def _draws_behind(shares: Floats) -> float:
    """Shares of n draws are whole multiples of 1 / n, or of half that where there are ties."""
    draws = math.lcm(*(Fraction(share).limit_denominator(10**6).denominator for share in shares))
    return draws / 2 if draws <= 10**6 else FEWEST_DRAWS
