"""What an implementation replies: the numbers that are judged, and how precise they are."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

from ab_pymc.agnostic.ranks import Wins
from ab_pymc.arguments import Floats
from ab_pymc.inference.judge import Mean, Probability, Quantity, below
from ab_pymc.messages import option
from ab_pymc.validation.cases import FEWEST_DRAWS, Case, Question, exact_prob_best
from ab_pymc.validation.implementation import CaseError

_SUM_TOLERANCE = 1e-3
_DEEPLY_CHECKED = 4  # predictors spread over the table, besides the two leaders
_FEWEST_FIXED_DRAWS = 100  # a square reply with fewer rows is a matrix of pairs
_DIGITS_SEEN = 200
_LAGS_TRIED = 8

FORMULA_TOLERANCE = 0.001
_PROBES = 30

# Given a case, the draws for each call and the number of calls.
type Probe = Callable[[Case, int, int], Replies]


@dataclass(frozen=True, eq=False, kw_only=True)
class Moment(Mean):
    """Any rounding of the risks moves it by up to ``leverage`` times as much."""

    leverage: float


@dataclass(frozen=True, eq=False)
class Replies:
    """Calls by quantities: Pr(best) of each predictor, then any deeper ``quantities``.

    ``draws`` were asked for, and ``digits`` are some of the numbers as they came.
    """

    case: Case
    values: Floats
    quantities: list[Quantity]
    draws: int
    digits: Floats
    risks_returned: int = 0

    @property
    def prob_best(self) -> Floats:
        return self.values[:, : len(self.case.prob_best)]

    @property
    def are_identical(self) -> bool:
        """But for the last digits, which the order of a parallel sum can move."""
        sds = [1.0] * len(self.case.prob_best) + [getattr(q, "sd", 1.0) for q in self.quantities]
        return bool((np.ptp(self.values, axis=0) <= 1e-6 * np.array(sds)).all())

    @property
    def one_draw(self) -> float:
        """The total variance of Pr(best) from a single draw."""
        means = (self.prob_best.mean(axis=0), self.case.prob_best)
        return float(max((p * (1 - p)).sum() for p in means))

    @property
    def inflation(self) -> float:
        """The variance of Pr(best) between calls, over that of independent draws."""
        if self.are_identical or self.one_draw <= 0:
            return 0.0
        return float(self.prob_best.var(axis=0, ddof=1).sum() * self.draws / self.one_draw)

    @property
    def least_inflation(self) -> float:
        """A lower limit, which is too high once in a thousand times."""
        degrees = len(self.values) - 1
        return self.inflation and self.inflation * degrees / special.chdtri(degrees, 1e-3)


def read_replies(case: Case, draws: int, replies: Iterable[Any], *, deep: bool) -> Replies:
    """Reduce each reply as it comes, so that the draws of all the calls are never held."""
    question = case.question
    quantities: list[Quantity] = []
    rows, digits, returned = [], [], []
    for reply in replies:
        # By columns, which is several times quicker for the long and narrow.
        values = np.asfortranarray(reply_array(reply, question, draws))
        digits.append(values[:_DIGITS_SEEN].ravel()[:_DIGITS_SEEN].copy())
        returned.append(len(values) if values.ndim == 2 else 0)
        row = prob_best_of(values, question)
        if values.ndim == 2 and (period := _period(values)):
            raise CaseError(
                f"its draws repeat after every {period:,}, as if each chunk had one seed"
            )
        if values.ndim == 2 and deep:
            quantities = quantities or _deeper_quantities(case)
            with np.errstate(over="ignore"):
                deeper = [
                    np.add.reduce(each.statistic(values.T), None) / len(values)
                    for each in quantities
                ]
            row = np.append(row, np.clip(deeper, -1e100, 1e100))
        rows.append(row)
    if any(returned) and not all(returned):
        raise CaseError("it gave Pr(best) for some seeds and risks for others")
    return Replies(case, np.array(rows), quantities, draws, np.concatenate(digits), min(returned))


def _period(risks: Floats) -> int:
    """After how many draws they all come again, or 0. Chance cannot repeat so many changes."""
    for lag in np.flatnonzero((risks == risks[0]).all(axis=1))[1 : 1 + _LAGS_TRIED].tolist():
        if (risks[lag : lag + 50] == risks[: len(risks) - lag][:50]).all():
            changes = np.diff(risks[lag:], axis=0).any(axis=1).sum()
            return lag if changes > 40 and np.array_equal(risks[lag:], risks[:-lag]) else 0
    return 0


def prob_best_of(values: Floats, question: Question) -> Floats:
    """From a reply of either form."""
    return Wins(values, question.tie).prob_best() if values.ndim == 2 else values.copy()


def step_of(values: Floats, decimals: Iterable[int]) -> float:
    """The step to which all these numbers were rounded, or 0 if none of these decimals fits."""
    for places in decimals:
        scaled = values * 10.0**places
        if (np.abs(scaled - scaled.round()) < 1e-3).all() and np.abs(scaled).max() < 1e11:
            return 10.0**-places
    return 0.0


def numbers(reply: Any) -> Floats:
    """A reply as an array of finite floats."""
    try:
        if np.iscomplexobj(reply):
            raise TypeError
        values = np.asarray(reply, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise CaseError(f"its reply is not an array of numbers: {reply!r:.80}") from None
    if reply is not None and not (np.abs(values) < 1e100).all():
        raise CaseError("its reply holds NaN or infinite values")
    return values


def reply_array(reply: Any, question: Question, draws: int) -> Floats:
    """Pr(best), or draws by predictors of the risks."""
    values, (rows, predictors) = numbers(reply), question.losses.shape
    if values.shape == (predictors,):
        rounding = predictors * step_of(values, (2, 3)) / 2
        if values.min() < -1e-9 or abs(values.sum() - 1) > _SUM_TOLERANCE + rounding:
            raise CaseError(
                f"its probabilities sum to {values.sum():.4g} and the least is "
                f"{values.min():.4g}. They must sum to 1, with each tie shared equally"
            )
        return values
    is_square = values.shape == (predictors, predictors) and predictors < _FEWEST_FIXED_DRAWS
    # A sampler with several chains may round the number of draws.
    if values.ndim == 2 and values.shape[1] == predictors and len(values) and not is_square:
        return values
    hint = ""
    if is_square:
        hint = " If it holds Pr(row beats column), validate it with the target 'pairwise'."
    elif values.shape == (predictors, draws):
        hint = " Transpose it: rows are draws."
    elif values.shape[-1:] == (rows,):
        hint = " Is the table transposed? Rows are examples."
    raise CaseError(
        f"its reply has shape {values.shape}, not ({predictors},) for Pr(best) or "
        f"({draws}, {predictors}) for risks.{hint}"
    )


def _deeper_quantities(case: Case) -> list[Quantity]:
    """What risks are held to, beyond Pr(best). A statistic may give its sum over the draws."""
    question, exact = case.question, case.question.exact
    every, leaders = range(len(case.prob_best)), np.argsort(-case.prob_best)[:2].tolist()
    spread = np.linspace(0, every[-1], 2 if question.recipe else _DEEPLY_CHECKED).astype(int)
    columns = sorted({*spread.tolist(), *leaders})
    # Quantiles have a formula for the t model alone, whose tails are too heavy for moments.
    if exact.quantile(0, 0.5) is None:
        found = _moments(question, columns)
    else:
        levels = [(j, 0.5) for j in every] + [(j, level) for j in columns for level in (0.05, 0.95)]
        found = [_quantile(j, level, exact.quantile(j, level)) for j, level in sorted(levels)]
    if exact.has_pairs and not question.recipe:  # whose Pr(best) says as much, at less cost
        found += [_pair(question, i, j) for i, j in combinations(columns, 2)]
    return found


def _moments(question: Question, columns: Sequence[int]) -> list[Quantity]:
    """The mean of every column, and the covariances of these."""
    exact, tie = question.exact, question.tie
    if (mean := exact.mean()) is None:
        return []
    blocks = np.array_split(np.arange(len(mean)), -(-len(mean) // 32))
    sds = np.sqrt(np.hstack([exact.covariance(each, each).diagonal() for each in blocks])).clip(tie)

    def deviation(j: int) -> Moment:
        name = f"the error in the mean risk of f{j + 1}"
        return Moment("mean", name, lambda r: r[j] - mean[j], 0, sd=sds[j], leverage=1)

    def product(i: int, j: int) -> Moment:
        name = f"the variance of f{i + 1}" if i == j else f"the covariance of f{i + 1} and f{j + 1}"
        expected = exact.covariance([i], [j]).item()
        sd = max(np.sqrt(max(exact.fourth_moment(i, j) - expected**2, 0)), tie**2)
        return Moment(
            "covariance",
            name,
            lambda r: (r[i] - mean[i]) @ (r[j] - mean[j]),
            expected,
            sd=sd,
            leverage=sds[i] + sds[j],
        )

    products = [product(i, j) for i in columns for j in columns if i <= j]
    return [*map(deviation, range(len(mean))), *products]


def _pair(question: Question, i: int, j: int) -> Quantity:
    tie = question.tie
    exact, close = (question.exact.pair(i, j, rope) for rope in (0, tie))

    def wins(risks: Floats) -> float:  # a tie counts half
        lead = risks[j] - risks[i]
        return (np.count_nonzero(lead > tie) + np.count_nonzero(lead >= -tie)) / 2

    name, expected = f"Pr(f{i + 1} beats f{j + 1})", exact.first + exact.equivalent / 2
    near_ties = max(close.equivalent - exact.equivalent, 0)
    return Probability("pair", name, wins, expected, tolerance=near_ties)


def _quantile(j: int, level: float, cut: Any) -> Quantity:
    name = f"the share of f{j + 1} below its {level:.0%} quantile"
    return Probability("quantile", name, below(cut, j), level)


@dataclass(frozen=True)
class Precision:
    """How precise its replies are, right or wrong, as the long cases showed.

    The verdict allows for this, and the report says how it limited the test.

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

    def sample_size(self, draws: int) -> float:
        """The independent draws that one call is taken to equal: never more than asked for."""
        return min(draws, self.fixed_draws or draws / max(self.inflation, 1))

    def notes(self, tolerance: float | None) -> list[str]:
        notes = []
        if self.is_formula and tolerance is None:
            notes.append(
                "Its replies depend on neither the seed nor the draws, and show no noise, so they "
                f"were judged as a formula, to within {FORMULA_TOLERANCE}. Give "
                f"{option('tolerance')} to state another claim."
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


def precision_of(thorough: Sequence[Replies], probe: Probe, *, may_invent: bool) -> Precision:
    """``may_invent`` says whether the implementation can be given small tables of our own."""
    # Where one predictor is all but sure to win, any sampler gives one reply.
    thorough = [each for each in thorough if each.one_draw * each.draws > 2]
    if not thorough:
        return Precision()
    precision = Precision(
        inflation=float(np.median([each.inflation for each in thorough if each.inflation] or [1])),
        seeded=not all(each.are_identical for each in thorough),
    )
    precision = replace(precision, **_steps(thorough))
    fullest = max(each.draws for each in thorough)
    longest = [each for each in thorough if each.draws == fullest]
    try:
        if returned := _fixed_number_of_risks(thorough):
            return replace(precision, fixed_draws=returned / _repeats(longest, returned))
        if precision.seeded:
            return replace(precision, fixed_draws=_sample_size_if_fixed(longest, probe))
        if longest[0].risks_returned or any(_follows_draws(each, probe) for each in longest):
            return precision
        chances, errors = _series(longest[0], probe) if may_invent else np.zeros((2, _PROBES))
    except CaseError:  # the cases will show it
        return precision
    # Third differences of independent errors have a median size of three standard deviations.
    if np.median(np.abs(np.diff(errors, 3))) / 3 > precision.step / 2 + 2e-5:
        return replace(precision, fixed_draws=_draws_behind(chances))
    return replace(precision, is_formula=True)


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


def _sample_size_if_fixed(longest: Sequence[Replies], probe: Probe) -> float | None:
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
