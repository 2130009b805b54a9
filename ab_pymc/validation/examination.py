"""Putting cases to a sampler, each with no more calls than it takes to settle it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from ab_pymc.inference.sampling import Sampling
from ab_pymc.validation.cases import FEWEST_DRAWS, Case, Question
from ab_pymc.validation.habits import Habits, habits_of
from ab_pymc.validation.implementation import CaseError, Implementation, Request
from ab_pymc.validation.long_runs import answer
from ab_pymc.validation.replies import Replies, read_replies
from ab_pymc.validation.verdict import Outcome, judge

FEWEST_CALLS = 10
_SECOND_LOOK = 0.005  # how often a right implementation is asked again about one case
_COARSEST_STEP = 1 / 30  # of the spread of the difference that decides a case
_MOST_FIXED_WORK = 1e8
_MOST_REFERENCE_WORK = {True: 2e7, False: 1e9}  # for a screened case, and for any other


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
        kinds = Counter(bool(each.screen) for each in self.questions)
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
    def habits(self) -> Habits:
        def probe(case: Case, draws: int, calls: int) -> Replies:
            return self._ask(case, draws, calls, "probe")

        may_invent = any(each.group == "small" for each in self.questions)
        return habits_of(self.usable, probe, may_invent=may_invent)

    @property
    def is_answering(self) -> bool:
        """Whether asking more could show anything."""
        return bool(self.usable) and not self._is_stuck

    def thorough(self, question: Question) -> Replies | Outcome | str:
        """All the calls of a case that is not screened. The habits are learnt from these."""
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
        return judge(replies, self.habits, self.tolerance, self._rates[False])

    def is_suspicious(self, question: Question, rate: float) -> bool:
        """Whether a first look alone is this surprising."""
        if self._obstacle(question):
            return False
        replies = self._look(question, question.screen)
        if isinstance(replies, Replies):
            replies = judge(replies, self.habits, self.tolerance, rate, first_look=True)
        return isinstance(replies, Outcome) and bool(replies.reason)

    def draws_for(self, question: Question) -> int:
        return max(round(self.sampling.draws * question.effort), FEWEST_DRAWS)

    def _screened(self, question: Question) -> Outcome | str:
        sooner = [FEWEST_CALLS] * (question.screen < FEWEST_CALLS < self.sampling.chains)
        stages = [question.screen, *sooner, self.sampling.chains]
        detectable, rate = 0.0, self._rates.get(True, min(self._rates.values())) / (len(stages) - 1)
        for stage, calls in enumerate(stages):
            replies = self._look(question, calls, stage)
            if not isinstance(replies, Replies):
                return replies
            if replies.are_identical and not self.habits.seeded:  # asking again would add nothing
                return judge(replies, self.habits, self.tolerance, rate)
            look = judge(replies, self.habits, self.tolerance, _SECOND_LOOK, first_look=True)
            outcome = look
            if stage:
                outcome = judge(replies, self.habits, self.tolerance, rate)
            detectable = max(detectable, look.detectable)
            if not look.reason or (stage and outcome.reason):
                break
        else:
            detectable = max(detectable, outcome.detectable)
        return replace(outcome, detectable=detectable)

    def _obstacle(self, question: Question) -> str | None:
        habits = self.habits
        if question.screen and not self.is_answering:
            how = "did not end" if self._is_stuck else "gave no usable reply"
            return f"an earlier case {how}"
        if habits.risk_step > _COARSEST_STEP * question.scale:
            return f"its risks are rounded to {habits.risk_step:g}, too coarse for the table"
        # Without a seed, all that is known of its draws is a lower limit.
        made = habits.fixed_draws and max(habits.fixed_draws, 10_000 * (not habits.seeded))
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
        if calls >= FEWEST_CALLS:
            self.seen.append(replies)
        return replies

    def _case(self, question: Question, total: int) -> Case:
        """With an answer so precise that it adds little to the error of ``total`` draws."""
        if question in self._known:
            return self._known[question]
        wanted = max(6 * total, (4 / self.tolerance) ** 2 if self.tolerance else 0)
        affordable = _MOST_REFERENCE_WORK[bool(question.screen)] / question.decisive.exact.width
        return answer(question, int(max(min(wanted, affordable, 1e7), 2 * total)), self.sampling)

    def _ask(self, case: Case, draws: int, calls: int, purpose: str | int) -> Replies:
        question = case.question
        seeds = self.sampling.rng(question.name, purpose).choice(2**31 - 1, calls, replace=False)
        replies = self.implementation.replies([request(question, draws, s) for s in seeds.tolist()])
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
    return Request(question.target, {"losses": question.losses}, named)
