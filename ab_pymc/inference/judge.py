"""The one judge of estimates against a reference answer.

A :class:`Reference` is a set of quantities, each with its value and its own error. :func:`judge`
turns the gap to each :class:`Estimate` into a standard normal score, and shares one false-alarm
rate among them. ``check``, the laboratory, ``validate`` and the course's marking differ only in
their references, and in how they find the effective sample size of an estimate.

A plain (estimate - value) / error is far from normal for a rare event, which is where most
probabilities of being best lie. The scores here keep their false-alarm rate there.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from ab_pymc import arguments
from ab_pymc.arguments import Floats

FALSE_ALARM = 0.001


@dataclass(frozen=True, eq=False)
class Quantity:
    """One number of a reference answer: the expectation of ``statistic(draws)``.

    ``kind`` groups it in a report, and ``source`` says where its ``value`` came from. A gap of up
    to ``tolerance`` is put down to rounding.
    """

    kind: str
    name: str
    statistic: Callable[[Any], Any]
    value: float
    _: KW_ONLY
    source: str = "closed form"
    tolerance: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Mean(Quantity):
    """A mean, with the standard ``error`` of its value. A variance is a mean of squares.

    Give the true ``sd`` of the statistic where it is known. Draws that miss the long tail of a
    skewed one underestimate its mean and its error alike, which would raise false alarms.
    """

    sd: float = 0.0
    error: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Probability(Quantity):
    """The probability of an event. A quantile is judged as the event of lying below it.

    The value is exact, or is the share of ``sample_size`` independent draws. With ``upper``, it is
    only known to lie from ``value`` to that. ``undecided(draws)`` marks the draws, not among the
    hits, in which rounding hides whether the event happened.
    """

    sample_size: float = np.inf
    upper: float | None = None
    undecided: Callable[[Any], Any] | None = None


class Direct(NamedTuple):
    """Independent draws of a reference answer.

    ``draw(size)`` gives about that many of each variable, as (chain, draw, ...) arrays by name.
    ``read`` turns such arrays into what the quantities' statistics take.
    """

    draw: Callable[[int], dict[str, Floats]]
    read: Callable[[dict[str, Floats]], Any]


class Reference(NamedTuple):
    """A reference answer. Its ``notes`` say what it leaves out.

    With ``direct``, it can be rounded as someone's draws were.
    """

    quantities: Sequence[Quantity]
    notes: Sequence[str] = ()
    direct: Direct | None = None


class Estimate(NamedTuple):
    """A Monte Carlo estimate, as precise as one from ``sample_size`` independent draws.

    ``sd`` is the spread seen in one draw. ``degrees`` of freedom are finite if the error is itself
    an estimate. ``undecided`` is the share of the draws that may or may not be hits.
    """

    value: float
    sample_size: float
    sd: float = 0.0
    degrees: float = np.inf
    undecided: float = 0.0


class Verdict(NamedTuple):
    """For each quantity: the two numbers, the standard error of their gap, and its score."""

    estimate: Floats
    reference: Floats
    mcse: Floats
    z: Floats
    limit: float

    @property
    def passed(self) -> NDArray[np.bool_]:
        """Whether each score is within the limit. A NaN is not."""
        return np.abs(self.z) <= self.limit


def below(cut: float, part: Any = ...) -> Callable[[Any], Any]:
    """The event that ``draws[part]`` lies below the cut."""
    return lambda draws: draws[part] < cut


def judge(
    reference: Reference, estimates: Sequence[Estimate], false_alarm: float = FALSE_ALARM
) -> Verdict:
    """Hold an estimate against each quantity.

    Correct estimates fail anywhere with probability at most ``false_alarm``.
    """
    false_alarm = arguments.number("false_alarm", false_alarm, above=0, below=1)
    pairs = list(zip(reference.quantities, estimates, strict=True))
    columns = np.full((4, len(pairs)), np.nan)
    for kind, scored in ((Mean, _scored_means), (Probability, _scored_probabilities)):
        if places := [at for at, (quantity, _) in enumerate(pairs) if isinstance(quantity, kind)]:
            with np.errstate(all="ignore"):  # a wild estimate overflows, and fails
                columns[:, places] = scored([pairs[at] for at in places])
    estimate, value, mcse, z = columns
    degrees = np.array([each.degrees for each in estimates])
    z = np.where(np.isfinite(degrees), _student_z(z, degrees), z)
    return Verdict(estimate, value, mcse, z, z_limit(false_alarm, len(pairs)))


def _scored_means(pairs: Sequence[tuple[Any, Estimate]]) -> list[Floats]:
    value, tolerance, error, estimate, size, sd = np.transpose(
        [(q.value, q.tolerance, q.error, e.value, e.sample_size, max(e.sd, q.sd)) for q, e in pairs]
    )
    mcse, gap = np.hypot(sd / np.sqrt(size), error), estimate - value
    excess = gap - np.clip(gap, -tolerance, tolerance)
    return [estimate, value, mcse, np.where(excess == 0, 0.0, excess / mcse)]


def _scored_probabilities(pairs: Sequence[tuple[Any, Estimate]]) -> list[Floats]:
    lower, upper, tolerance, own_size = np.transpose(
        [
            (q.value, q.value if q.upper is None else q.upper, q.tolerance, q.sample_size)
            for q, _ in pairs
        ]
    )
    share, size, undecided = np.transpose([(e.value, e.sample_size, e.undecided) for _, e in pairs])
    # Where either number is a range, the two points that lie nearest are compared.
    value = np.minimum(np.fmax(share, lower), upper)
    share = np.clip(value, share, share + undecided)
    seen = np.clip(value, share - tolerance, share + tolerance).clip(0, 1)
    is_exact = np.isinf(own_size)
    z = np.where(is_exact, binomial_z(seen, size, value), two_sample_z(seen, size, value, own_size))
    p = np.where(is_exact, value, (share + value) / 2).clip(0, 1)
    return [share, value, np.sqrt(p * (1 - p) * (1 / size + 1 / own_size)), z]


def z_limit(false_alarm: float, comparisons: int) -> float:
    """The score that correct draws exceed anywhere with probability at most ``false_alarm``."""
    return float(-special.ndtri(false_alarm / (2 * max(comparisons, 1))))


def detectable_z(limit: float, degrees: float, power: float) -> float:
    """The true error, in standard errors, that exceeds ``limit`` with probability ``power``."""
    return float(special.ndtri(power) - special.stdtrit(degrees, special.ndtr(-limit)))


def binomial_z(share: ArrayLike, draws: ArrayLike, probability: ArrayLike) -> Floats:
    """The normal score of seeing ``share`` in (effective) ``draws``, from the binomial's tail."""
    share, draws, probability = np.broadcast_arrays(share, draws, np.clip(probability, 0, 1))
    above = share > probability
    hits = np.where(above, share, 1 - share) * draws
    tail = special.betainc(
        np.maximum(hits, 1e-300), draws - hits + 1, np.where(above, probability, 1 - probability)
    )
    return np.where(share == probability, 0.0, np.where(above, 1, -1) * _score(tail))


def two_sample_z(
    first: ArrayLike, first_draws: ArrayLike, second: ArrayLike, second_draws: ArrayLike
) -> Floats:
    """The normal score of two shares of one event: the signed root of the likelihood ratio."""
    p, n, q, k = (np.asarray(x, dtype=float) for x in (first, first_draws, second, second_draws))
    pooled = (p * n + q * k) / (n + k)
    # Continuity correction: move half a hit from the larger share to the smaller.
    excess = np.sign(p - q) * np.maximum(np.abs(p - pooled) * n - 0.5, 0)
    ratio = n * _divergence(pooled + excess / n, pooled) + k * _divergence(
        pooled - excess / k, pooled
    )
    return np.sign(excess) * np.sqrt(2 * np.maximum(ratio, 0))


def _student_z(t: Floats, degrees: Floats) -> Floats:
    """The normal score of a ratio whose standard error is itself estimated."""
    return np.sign(t) * _score(special.stdtr(degrees, -np.abs(t)))


def _divergence(p: Floats, q: Floats) -> Floats:
    p, q = np.clip(p, 0, 1), np.clip(q, 0, 1)
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def _score(tail: Floats) -> Floats:
    return np.maximum(-special.ndtri(np.maximum(tail, 1e-300)), 0)
