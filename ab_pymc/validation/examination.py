"""Putting cases to a sampler, each with no more calls than it takes to settle it.

An implementation's draws may be autocorrelated, so their error is measured from the spread of
calls with different seeds. That estimate is noisy, and blind where an event is rare, so the error
is never taken below that of independent draws, nor below what other quantities and cases show.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

import numpy as np

from ab_pymc.arguments import Floats
from ab_pymc.inference.judge import Estimate, Probability, Quantity, Reference, detectable_z, judge
from ab_pymc.inference.sampling import Sampling
from ab_pymc.validation.cases import FEWEST_DRAWS, Case, Question, answer
from ab_pymc.validation.implementation import CaseError, Implementation, Request, replies_to
from ab_pymc.validation.replies import (
    FORMULA_TOLERANCE,
    Moment,
    Precision,
    Replies,
    precision_of,
    read_replies,
)

# Smaller gaps are never counted, so that single precision and printing to a few digits do no harm.
# It is a probability, or a share of one draw's standard deviation.
RESOLUTION = 2e-4
POWER = 0.95
# A call that is worth fewer independent draws than this could hide any error in its own noise.
_LEAST_SAMPLE_SIZE = 10
_ONE_REPLY_DEGREES = 39  # a margin for the autocorrelation that one reply cannot show
_SETTLED_DRAWS = 2000  # with fewer in all, a sample variance is too skewed to be judged

FEWEST_CALLS = 10
NOISY = 3  # times the variance of independent draws
_SECOND_LOOK = 0.005  # how often a right implementation is asked again about one case
_COARSEST_STEP = 1 / 30  # of the spread of the difference that decides a case
_MOST_FIXED_WORK = 1e8
_MOST_REFERENCE_WORK = {True: 5e6, False: 1e9}  # for a screened case, and for any other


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
        if before := question.before:
            shown["before"] = {"losses": before.losses, "options": before.options}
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


def outcome_of(
    replies: Replies,
    precision: Precision,
    tolerance: float | None,
    false_alarm: float,
    *,
    first_look: bool = False,
) -> Outcome:
    """Find the sample size behind every quantity of a case, and judge them together.

    A ``first_look`` trusts ``precision`` for the noise, so it can only call for a second one.
    """
    case, calls, predictors = replies.case, len(replies.values), len(replies.case.prob_best)
    is_one_reply = replies.are_identical and not precision.seeded
    is_claim = tolerance is not None and not replies.risks_returned
    if is_exact := is_one_reply and (precision.is_formula or is_claim):
        tolerance = FORMULA_TOLERANCE if tolerance is None else tolerance
    quantities, estimate = _quantities(replies, precision, tolerance), replies.values.mean(axis=0)

    ess = np.full(len(quantities), precision.sample_size(replies.draws))
    if not first_look:
        halfway = np.clip((estimate + [q.value for q in quantities]) / 2, 1e-12, 1 - 1e-12)
        sd = np.array([getattr(q, "sd", np.nan) for q in quantities])
        one_draw = np.where(np.isnan(sd), halfway * (1 - halfway), sd**2)
        noise = replies.values.var(axis=0, ddof=calls > 1) / one_draw
        ess = 1 / np.maximum(noise, max(1 / ess[0], replies.inflation / replies.draws))
    degrees: float = _ONE_REPLY_DEGREES if is_one_reply else calls - 1
    if is_exact:
        ess[:] = 1e14
    elif not is_one_reply:
        ess *= calls
    else:
        quantities = [
            replace(q, tolerance=np.inf) if isinstance(q, Moment) and n < _SETTLED_DRAWS else q
            for q, n in zip(quantities, ess, strict=True)
        ]
    if first_look or is_exact:
        degrees = np.inf
    estimates = [Estimate(x, n, degrees=degrees) for x, n in zip(estimate, ess, strict=True)]
    verdict = judge(Reference(_allowing_ties(quantities, replies)), estimates, false_alarm)

    critical = detectable_z(verdict.limit, degrees, POWER)
    slack = quantities[0].tolerance + np.max(case.slack)
    detectable = min(_detectable(case, ess[:predictors], critical) + slack, 1)
    reason = ""
    if not (passed := verdict.passed).all():
        # Name Pr(best) if it is wrong: it is what users of the implementation see.
        z = np.abs(verdict.z[:predictors])
        worst = passed.argmin() if passed[:predictors].all() else z.argmax()
        name, value = quantities[worst].name, quantities[worst].value
        reason = f"{name} is {estimate[worst]:.4g}, not {value:.4g}"
        reason += f", beyond the tolerance of {tolerance:g}" if tolerance else ""
    # The other cases ask for so few draws that an honest Markov chain could be this noisy there.
    elif case.question.group == "small" and replies.inflation > replies.draws / _LEAST_SAMPLE_SIZE:
        reason = (
            f"its replies vary {replies.inflation:,.0f} times as much as {replies.draws:,} "
            "independent draws would, which is too much to judge. Ask for more draws"
        )
    least = float(ess[:predictors].min())
    return Outcome(case, reason, estimate[:predictors], least, float(detectable))


def _quantities(replies: Replies, precision: Precision, tolerance: float | None) -> list[Quantity]:
    """Pr(best) and the deeper quantities, which allow for rounding and any tolerance."""
    case, step = replies.case, precision.risk_step
    blunt = step + case.question.tie  # a constant column has no spread to set a scale
    blur = 2 * step / case.question.scale if step else 0.0  # how often rounding makes a tie
    allowed = max(RESOLUTION, tolerance or 0) + precision.step / 2 + blur
    found: list[Quantity] = [
        Probability(
            "Pr(best)",
            f"Pr(f{j + 1} is best)",
            itemgetter(j),
            p,
            tolerance=allowed,
            sample_size=case.draws,
        )
        for j, p in enumerate(case.prob_best)
    ]
    for q in replies.quantities:
        if isinstance(q, Moment):
            found.append(replace(q, tolerance=RESOLUTION * q.sd + blunt * q.leverage + step**2))
        else:
            found.append(replace(q, tolerance=RESOLUTION + blur))
    return found


def _allowing_ties(quantities: Sequence[Quantity], replies: Replies) -> list[Quantity]:
    """Near ties come by chance, so they widen the right value, and are no fixed tolerance.

    Beside a probability of 1, a single one more than was due would otherwise be proof of a fault.
    """
    case = replies.case
    ties = [*np.broadcast_to(case.slack, case.prob_best.shape)]
    ties += [q.tolerance for q in replies.quantities]
    return [
        replace(q, value=max(q.value - share, 0), upper=min(q.value + share, 1))
        if isinstance(q, Probability)
        else q
        for q, share in zip(quantities, ties, strict=True)
    ]


def _detectable(case: Case, ess: Floats, critical: float) -> float:
    """The error in any Pr(best) that would be caught with probability POWER."""
    per_draw = 1 / ess + 1 / case.draws
    error = np.zeros_like(ess)
    for _ in range(10):  # the spread depends on the wrong value, which depends on the spread
        wrong = np.minimum(np.minimum(case.prob_best, 1 - case.prob_best) + error, 0.5)
        error = critical * np.sqrt(wrong * (1 - wrong) * per_draw + per_draw**2)
    return float(error.max())


class Examination:
    """One sampler and its cases. In ``sampling`` each call is a chain.

    A screened case gets a first look of a few calls. Only if that is suspicious is it asked again,
    with fresh seeds, and only those later calls can fail it. So the first look costs no false
    alarms, and a right implementation is seldom kept long on a large table.
    """

    def __init__(
        self,
        implementation: Implementation,
        cases: Sequence[Case | Question],
        sampling: Sampling,
        false_alarm: float,
        tolerance: float | None,
    ) -> None:
        self.implementation, self.sampling, self.tolerance = implementation, sampling, tolerance
        self.questions = [each.question if isinstance(each, Case) else each for each in cases]
        # The thorough cases get half of the rate, so that many screened ones do not blunt them.
        # The test of fresh draws counts among the screened.
        kinds = Counter(bool(each.screen) for each in self.questions)
        kinds.update([True] * any(each.group != "own" for each in self.questions[:1]))
        self._rates = {kind: false_alarm / len(kinds) / count for kind, count in kinds.items()}
        self.seen: list[Replies] = []
        self._known = {each.question: each for each in cases if isinstance(each, Case)}
        self._thorough: dict[Question, Replies | Outcome | str] = {}
        self._is_stuck = False

    @cached_property
    def usable(self) -> list[Replies]:
        """The replies to the cases that are not screened."""
        replies = (self.thorough(each) for each in self.questions if not each.screen)
        return [each for each in replies if isinstance(each, Replies)]

    @cached_property
    def precision(self) -> Precision:
        def probe(case: Case, draws: int, calls: int) -> Replies:
            return self._ask(case, draws, calls, "probe")

        may_invent = any(each.group == "small" for each in self.questions)
        return precision_of(self.usable, probe, may_invent=may_invent)

    @property
    def is_answering(self) -> bool:
        """Whether asking more could show anything."""
        return bool(self.usable) and not self._is_stuck

    def rate(self, *, screened: bool) -> float:
        """The share of the false alarms that one such case has."""
        return self._rates.get(screened, min(self._rates.values()))

    def thorough(self, question: Question) -> Replies | Outcome | str:
        """All the calls of a case that is not screened. Its precision is learnt from these."""
        if question not in self._thorough:
            self._thorough[question] = self._look(question, self.sampling.chains)
        return self._thorough[question]

    def outcome(self, question: Question) -> Outcome | str:
        """The verdict, or why the case was not tested."""
        if obstacle := self._obstacle(question):
            return obstacle
        if question.screen:
            return self._screened(question)
        replies = self.thorough(question)
        if not isinstance(replies, Replies):
            return replies
        return outcome_of(replies, self.precision, self.tolerance, self.rate(screened=False))

    def is_suspicious(self, question: Question, rate: float) -> bool:
        """Whether a first look alone is this surprising."""
        if self._obstacle(question):
            return False
        replies = self._look(question, question.screen)
        if isinstance(replies, Replies):
            replies = outcome_of(replies, self.precision, self.tolerance, rate, first_look=True)
        return isinstance(replies, Outcome) and bool(replies.reason)

    def is_noisy_on(self, question: Question) -> bool:
        """Whether its replies vary far more with the seed than they do on other cases."""
        replies = self._look(question, FEWEST_CALLS)
        return isinstance(replies, Replies) and self._is_noisy(replies)

    def _is_noisy(self, replies: Replies) -> bool:
        return replies.least_inflation > NOISY * max(self.precision.inflation, 1)

    def draws_for(self, question: Question) -> int:
        return max(round(self.sampling.draws * question.effort), FEWEST_DRAWS)

    def _screened(self, question: Question) -> Outcome | str:
        sooner = [FEWEST_CALLS] * (question.screen < FEWEST_CALLS < self.sampling.chains)
        stages = [question.screen, *sooner, self.sampling.chains]
        detectable, rate = 0.0, self.rate(screened=True) / (len(stages) - 1)
        for stage, calls in enumerate(stages):
            replies = self._look(question, calls, stage)
            if not isinstance(replies, Replies):
                return replies
            judged = partial(outcome_of, replies, self.precision, self.tolerance)
            if replies.are_identical and not self.precision.seeded:
                return judged(rate)  # asking again would add nothing
            look = judged(_SECOND_LOOK, first_look=True)
            outcome = judged(rate) if stage else look
            detectable = max(detectable, look.detectable)
            # More calls would not settle a case that is this noisy. The test of freshness will.
            if not look.reason or (stage and (outcome.reason or self._is_noisy(replies))):
                break
        else:
            detectable = max(detectable, outcome.detectable)
        return replace(outcome, detectable=detectable)

    def _obstacle(self, question: Question) -> str | None:
        precision = self.precision
        if question.screen and not self.is_answering:
            how = "did not end" if self._is_stuck else "gave no usable reply"
            return f"an earlier case {how}"
        if precision.risk_step > _COARSEST_STEP * question.scale:
            return f"its risks are rounded to {precision.risk_step:g}, too coarse for the table"
        # Without a seed, all that is known of its draws is a lower limit.
        made = precision.fixed_draws and max(precision.fixed_draws, 10_000 * (not precision.seeded))
        if question.screen and made and made * question.work > _MOST_FIXED_WORK:
            return "it ignores draws, and so many would not fit in memory"
        return None

    def _look(self, question: Question, calls: int, stage: int = 0) -> Replies | Outcome | str:
        if self._is_stuck:
            return "an earlier case did not end"
        draws = self.draws_for(question)
        case = self._case(question, draws * calls)
        try:
            replies = self._ask(case, draws, calls, stage)
        except CaseError as error:
            return Outcome(case, str(error))
        self.seen.append(replies)
        return replies

    def _case(self, question: Question, total: int) -> Case:
        """With an answer so precise that it adds little to the error of ``total`` draws."""
        if question in self._known:
            return self._known[question]
        wanted = max(
            (3 if question.screen else 6) * total,
            (4 / self.tolerance) ** 2 if self.tolerance else 0,
        )
        affordable = _MOST_REFERENCE_WORK[bool(question.screen)] / question.decisive.exact.width
        return answer(question, int(max(min(wanted, affordable, 1e7), 2 * total)), self.sampling)

    def _ask(self, case: Case, draws: int, calls: int, purpose: str | int) -> Replies:
        question = case.question
        seeds = self.sampling.rng(question.name, purpose).choice(2**31 - 1, calls, replace=False)
        requests = [request(question, draws, seed) for seed in seeds.tolist()]
        replies = replies_to(self.implementation, requests)
        # A tolerance is a claim about Pr(best), and groups leave the prior's size a convention.
        deep = self.tolerance is None and "groups" not in question.options
        try:
            return read_replies(case, draws, replies, deep=deep)
        except CaseError as error:
            self._is_stuck |= error.fatal
            raise


def request(question: Question, draws: int, seed: int) -> Request:
    """One call of a sampler."""
    named = {"seed": seed, "draws": draws, **question.options}
    before = request(question.before, draws, seed) if question.before else None
    return Request(question.target, {"losses": question.losses}, named, before=before)
