"""``check``, and the two ways to enter an exercise for it. The entries are in ``exercises``."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ab_pymc import arguments
from ab_pymc.course.marking import UNFINISHED, Mark, wrong
from ab_pymc.course.models import marked
from ab_pymc.course.solution import Solution
from ab_pymc.errors import InputError
from ab_pymc.inference.modelling import new_model

EXERCISES: dict[str, Callable[[Any], Mark]] = {}


def check(exercise: str, answer: Any) -> Mark:
    """Mark an answer to one of the course's exercises, and say what is off.

    A wrong or unfinished answer raises no error, so a notebook runs to its end. Right draws are
    marked down less than once in ten thousand checks.

    Parameters
    ----------
    exercise
        The name that the notebook gives, such as ``"error-rate"``.
    answer
        What the exercise asks for: a number, a word, a function, or else a model or its draws,
        which are marked as :func:`mark` does.

    Examples
    --------
    >>> check("next-toss", 12 / 15)
    Not yet. 0.8 is too high.
    <BLANKLINE>
    That is the share of heads so far. The prior counts too.
    """
    mark = EXERCISES[arguments.choice("exercise", exercise, EXERCISES)]
    parts = answer if isinstance(answer, list | tuple) else [answer]
    if any(part is ... or part is None for part in parts):
        return wrong(UNFINISHED)
    try:
        return mark(answer)
    except InputError as error:
        return wrong(str(error))


@dataclass(frozen=True)
class ModelExercise:
    """An exercise whose answer is a model, or draws of one. See :func:`model_exercise`."""

    define: Callable[..., Any]
    names: tuple[str, ...]
    mistakes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    healthy: bool = False
    _built: dict[str | None, Solution] = field(default_factory=dict)

    def __call__(self, answer: Any) -> Mark:
        mistakes = ((words, self.solution(words)) for words in self.mistakes)
        return marked(answer, self.solution(), None, mistakes, self.healthy)

    def solution(self, mistake: str | None = None) -> Solution:
        """The right model, or the one with this mistake. Each is built when it is first needed."""
        if mistake not in self._built:
            with new_model() as model:
                self.define(**self.mistakes[mistake] if mistake else {})
            self._built[mistake] = Solution.of(model, self.names or None)
        return self._built[mistake]


def exercise[F: Callable[[Any], Mark]](marker: F) -> F:
    """Enter a function that marks an answer. ``_next_toss`` is the exercise ``"next-toss"``."""
    EXERCISES[_name_of(marker)] = marker
    return marker


def model_exercise[F: Callable[..., Any]](
    *names: str, mistakes: Mapping[str, Mapping[str, Any]] | None = None, healthy: bool = False
) -> Callable[[F], F]:
    """Enter a function that defines the solution's variables, inside a model that is already open.

    ``names`` are the variables that the exercise asks for. Each of the ``mistakes`` has the words
    to say, and the function's arguments that make that mistake. They are tried in order after a
    wrong answer, at a few seconds each. If ``healthy``, the exercise is about the sampler, so a
    divergence or a high R-hat fails even draws that are right.
    """

    def enter(define: F) -> F:
        EXERCISES[_name_of(define)] = ModelExercise(define, names, mistakes or {}, healthy)
        return define

    return enter


def _name_of(function: Callable[..., Any]) -> str:
    return function.__name__.strip("_").replace("_", "-")
