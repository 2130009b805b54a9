"""The statistical test of one case.

An implementation's draws may be autocorrelated, so their error is measured from the spread of
calls with different seeds. That estimate is noisy, and blind where an event is rare, so the error
is never taken below that of independent draws, nor below what other quantities and cases show.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from ab_pymc.arguments import Floats
from ab_pymc.inference.significance import binomial_z, student_z, two_sample_z, z_limit
from ab_pymc.validation.cases import Case
from ab_pymc.validation.habits import FORMULA_TOLERANCE, Habits
from ab_pymc.validation.replies import Replies

# Smaller gaps are never counted, so that single precision and printing to a few digits do no harm.
# It is a probability, or a share of one draw's standard deviation.
RESOLUTION = 2e-4
POWER = 0.95
# A call that is worth fewer independent draws than this could hide any error in its own noise.
_LEAST_WORTH = 10
_ONE_REPLY_DEGREES = 39  # a margin for the autocorrelation that one reply cannot show
_SETTLED_DRAWS = 2000  # with fewer in all, a sample variance is too skewed to be judged


@dataclass(frozen=True, eq=False)
class Outcome:
    """How one case of a sampler went. ``reason`` is empty if it passed."""

    case: Case
    reason: str
    prob_best: Floats | None = None
    effective_draws: float = 0.0
    detectable: float = np.nan

    @property
    def error(self) -> float:
        """The largest gap in Pr(best)."""
        if self.prob_best is None:
            return np.nan
        return float(np.abs(self.prob_best - self.case.prob_best).max())

    @property
    def row(self) -> "CaseRow":
        question = self.case.question
        shown = {
            "losses": question.losses,
            "options": question.options,
            "expected": self.case.prob_best,
            "got": self.prob_best,
        }
        size = question.losses.shape
        return CaseRow(
            question.name, question.group, self.reason, size, self.error, self.detectable, shown
        )


@dataclass(frozen=True, eq=False)
class CaseRow:
    """Any case as the report shows it. ``shown`` is what was given, expected and got."""

    name: str
    group: str
    reason: str
    size: tuple[int, ...] = (0, 0)
    error: float = np.nan
    detectable: float = np.nan
    shown: Mapping[str, Any] = field(default_factory=dict)

    @property
    def row(self) -> "CaseRow":
        return self


def judge(
    replies: Replies,
    habits: Habits,
    tolerance: float | None,
    false_alarm: float,
    *,
    first_look: bool = False,
) -> Outcome:
    """Test every quantity of a case, sharing ``false_alarm`` among them.

    A ``first_look`` trusts the habits for the noise, so it can only call for a second one.
    """
    case, deeper, calls = replies.case, replies.quantities, len(replies.values)
    predictors = len(case.prob_best)
    names = [f"Pr(f{j + 1} is best)" for j in range(predictors)] + [q.name for q in deeper]
    expected = np.append(case.prob_best, [q.expected for q in deeper])
    sd = np.array([np.nan] * predictors + [np.nan if q.sd is None else q.sd for q in deeper])
    is_event, estimate = np.isnan(sd), replies.values.mean(axis=0)
    halfway = np.clip((estimate + expected) / 2, 1e-12, 1 - 1e-12)
    one_draw = np.where(is_event, halfway * (1 - halfway), sd**2)

    is_one_reply = replies.are_identical and not habits.seeded
    is_claim = tolerance is not None and not replies.risks_returned
    worth = np.full(len(names), habits.worth(replies.draws))
    if not first_look:
        noise = replies.values.var(axis=0, ddof=1) / one_draw
        worth = 1 / np.maximum(noise, max(1 / worth[0], replies.inflation / replies.draws))
    ess = worth if is_one_reply else calls * worth
    if is_exact := is_one_reply and (habits.is_formula or is_claim):
        ess = np.full(len(names), 1e14)
        tolerance = FORMULA_TOLERANCE if tolerance is None else tolerance

    slack = _slack(replies, habits, tolerance, sd)
    seen = estimate - np.clip(estimate - expected, -slack, slack)
    score = np.where(
        is_event,
        binomial_z(seen.clip(0, 1), ess, expected),
        (seen - expected) * np.sqrt(ess / one_draw) * (ess >= _SETTLED_DRAWS * is_one_reply),
    )
    if case.draws < np.inf:  # our answer has an error too
        score[:predictors] = two_sample_z(
            seen[:predictors], ess[:predictors], case.prob_best, case.draws
        )
    degrees = (
        np.inf if first_look or is_exact else _ONE_REPLY_DEGREES if is_one_reply else calls - 1
    )
    z, limit = np.abs(student_z(score, degrees)), z_limit(false_alarm, len(names))

    critical = -special.stdtrit(degrees, special.ndtr(-limit)) + special.ndtri(POWER)
    detectable = min(_detectable(case, ess[:predictors], critical) + slack[:predictors].max(), 1)
    reason = ""
    if not (z <= limit).all():
        # Name Pr(best) if it is wrong: it is what users of the implementation see.
        worst = (
            z[:predictors].argmax() if z[:predictors].max() > limit else (~(z <= limit)).argmax()
        )
        reason = f"{names[worst]} is {estimate[worst]:.4g}, not {expected[worst]:.4g}"
        reason += f", beyond the tolerance of {tolerance:g}" if tolerance else ""
    # The other cases ask for so few draws that an honest Markov chain could be this noisy there.
    elif case.question.group == "small" and replies.inflation > replies.draws / _LEAST_WORTH:
        reason = (
            f"its replies vary {replies.inflation:,.0f} times as much as {replies.draws:,} "
            "independent draws would, which is too much to judge. Ask for more draws"
        )
    least = float(ess[:predictors].min())
    return Outcome(case, reason, estimate[:predictors], least, float(detectable))


def _slack(replies: Replies, habits: Habits, tolerance: float | None, sd: Floats) -> Floats:
    """The gap in each quantity that is put down to ties, rounding or the stated tolerance."""
    case, step = replies.case, habits.risk_step
    blur = 2 * step / case.question.scale if step else 0.0  # how often rounding makes a tie
    own = np.maximum(RESOLUTION, tolerance or 0) + habits.step / 2 + blur + case.slack
    deeper = [
        RESOLUTION + blur + q.slack if q.sd is None else RESOLUTION * q.sd + step * q.leverage
        for q in replies.quantities
    ]
    slack = np.append(np.broadcast_to(own, case.prob_best.shape), deeper)
    return slack + np.where(np.isnan(sd), 0, step**2)


def _detectable(case: Case, ess: Floats, critical: float) -> float:
    """The error in any Pr(best) that would be caught with probability POWER."""
    per_draw = 1 / ess + 1 / case.draws
    error = np.zeros_like(ess)
    for _ in range(10):  # the spread depends on the wrong value, which depends on the spread
        wrong = np.minimum(np.minimum(case.prob_best, 1 - case.prob_best) + error, 0.5)
        error = critical * np.sqrt(wrong * (1 - wrong) * per_draw + per_draw**2)
    return float(error.max())
