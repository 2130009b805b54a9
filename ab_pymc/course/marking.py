"""The verdict on a student's answer, and how a number, a choice or a function earns one."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.render.blocks import Block, Displayed, Paragraph
from ab_pymc.wording import quoted

# The exercises ask for three decimals.
_WITHIN = 0.001
UNFINISHED = "Put your answer in place of the three dots, and run both cells again."


@dataclass(frozen=True, eq=False, repr=False)
class Mark(Displayed):
    """What :func:`mark` or :func:`check` makes of an answer. It is true if the answer is right.

    Attributes
    ----------
    passed
        Whether the answer is right.
    remarks
        What is off, and any common mistake that would explain it. For a right answer, what was
        compared. They hold none of a solution's numbers.
    """

    passed: bool
    remarks: tuple[str, ...]

    def __bool__(self) -> bool:
        return self.passed

    def _blocks(self) -> list[Block]:
        first, *others = self.remarks
        verdict = (
            Paragraph(f"Right. {first}", tone="good")
            if self.passed
            else Paragraph(f"Not yet. {first}", tone="bad")
        )
        return [verdict, *map(Paragraph, others)]


class Trial(NamedTuple):
    """One call of a student's function: what it is called with, in words and in fact."""

    words: str
    arguments: tuple[Any, ...]


def right(*remarks: str) -> Mark:
    return Mark(True, remarks)


def wrong(*remarks: str) -> Mark:
    return Mark(False, remarks)


def mark_number(answer: Any, exact: ArrayLike, mistakes: Mapping[str, ArrayLike]) -> Mark:
    """One number or several. A wrong one is told its direction, and never the right value."""
    exact = np.asarray(exact, dtype=float)
    theirs = numbers(answer, exact.shape, "The answer")
    if _close(theirs, exact):
        return right("It matches the exact answer.")
    at = int(np.abs(theirs - exact).argmax())
    furthest = f"The furthest off is number {at + 1} of yours: " if exact.ndim else ""
    side = "high" if theirs.flat[at] > exact.flat[at] else "low"
    fits = [words for words, value in mistakes.items() if _close(theirs, value)]
    if _close(theirs / 100, exact):
        fits = ["Give a fraction, and not a percentage."]
    elif not fits and _close(theirs, exact, 10 * _WITHIN):
        fits = ["It is close. If you rounded it, give three decimals."]
    return wrong(f"{furthest}{theirs.flat[at]:.4g} is too {side}.", *fits)


def mark_choice(answer: Any, correct: str, replies: Mapping[str, str]) -> Mark:
    """One of the keys of ``replies``, each of which says what speaks for or against it."""
    choice = " ".join(str(answer).lower().split()).rstrip(".")
    if choice not in replies:
        return wrong(f"Answer with one of {quoted(replies)}, in quotation marks.")
    return Mark(choice == correct, (replies[choice],))


def mark_function(
    answer: Any,
    trials: Iterable[Trial],
    exact: Callable[..., ArrayLike],
    mistakes: Mapping[str, Callable[..., ArrayLike]],
    within: float = _WITHIN,
) -> Mark:
    """A function with no randomness in it, against the ``exact`` one on every trial."""
    trials = list(trials)
    wanted = [np.asarray(exact(*trial.arguments), dtype=float) for trial in trials]
    found = [
        numbers(called(answer, trial), value.shape, f"For {trial.words}, the result")
        for trial, value in zip(trials, wanted, strict=True)
    ]
    fits = [
        words
        for words, mistake in mistakes.items()
        if all(_close(x, mistake(*t.arguments), within) for x, t in zip(found, trials, strict=True))
    ]
    for trial, theirs, value in zip(trials, found, wanted, strict=True):
        if not _close(theirs, value, within):
            side = "wrong" if value.ndim else "too high" if theirs > value else "too low"
            yours = np.round(theirs, 4).tolist()
            return wrong(f"For {trial.words}, your function gives {yours}, which is {side}.", *fits)
    return right(f"Your function gives the exact answer in all {len(trials)} trials.")


def called(function: Any, trial: Trial) -> Any:
    """What the student's function returns. Whatever goes wrong in it is the student's to hear."""
    if not callable(function):
        raise InputError("Give the function itself, by its name and without brackets.")
    try:
        result = function(*deepcopy(trial.arguments))
    except Exception as error:
        raise InputError(
            f"For {trial.words}, your function raised {type(error).__name__}: {error}"
        ) from error
    if result is None or result is ...:
        raise InputError("Your function returns nothing yet. End it with return and the result.")
    return result


def numbers(value: Any, shape: tuple[int, ...], what: str) -> Floats:
    """Finite numbers of this shape, from whatever holds them."""
    wanted = f"{np.prod(shape, dtype=int):,} numbers" if shape else "one number"
    try:
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be {wanted}, and is {value!r:.60}.") from None
    if array.size != np.prod(shape):
        raise InputError(f"{what} must be {wanted}, and has {array.size:,}.")
    if not np.isfinite(array).all():
        raise InputError(f"{what} must be finite, and holds NaN or infinity.")
    return array.reshape(shape)


def _close(theirs: ArrayLike, exact: ArrayLike, within: float = _WITHIN) -> bool:
    return bool(np.allclose(theirs, exact, rtol=0, atol=within))
