"""``mark``: a student's model or draws, against a teacher's model."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from ab_pymc.course.answer_draws import DrawsAnswer
from ab_pymc.course.answer_model import ModelAnswer
from ab_pymc.course.marking import UNFINISHED, Mark, wrong
from ab_pymc.course.names import Match, Renamed, in_order, matched, size, unused
from ab_pymc.course.solution import Solution, SolutionError
from ab_pymc.errors import InputError
from ab_pymc.inference.modelling import PYMC_LOCK
from ab_pymc.messages import option
from ab_pymc.wording import quoted

type _Answer = ModelAnswer | DrawsAnswer


def mark(
    answer: Any,
    solution: pm.Model,
    *,
    var_names: Mapping[str, str | Sequence[str]] | Sequence[str] | None = None,
) -> Mark:
    """Whether a model, or draws of one, has the posterior of the ``solution``.

    Any way of writing the model passes. A wrong answer is told where to look, and none of the
    solution's numbers. A wrong, unfinished or unreadable answer raises no error.

    Parameters
    ----------
    answer
        A ``pm.Model``, or draws in any form that :func:`ab_pymc.check` reads. A model is marked
        more finely, since draws hide any mistake that is smaller than their Monte Carlo error.
    solution
        The right model. The answer must have its parameters by name, as free variables or as
        deterministics, or else deterministics of the solution that settle them.
    var_names
        The answer's name for each variable that has another, as ``{"rate": "p"}`` or
        ``{"beta": ["a", "b"]}``. Or a list of the only variables that are asked for and judged.

    Returns
    -------
    Mark
        Its ``passed`` is the verdict, and its ``remarks`` say why.

    Raises
    ------
    InputError
        If the solution is no model, or if its posterior is needed and cannot be integrated.

    Examples
    --------
    >>> import pymc as pm
    >>> def coin(alpha):
    ...     with pm.Model() as model:
    ...         pm.Binomial("heads", 10, pm.Beta("p", alpha, 2), observed=7)
    ...     return model
    >>> mark(coin(3), solution=coin(2))
    Not yet. Look at the prior of 'p'.
    """
    only = [var_names] if isinstance(var_names, str) else var_names
    renamed = var_names if isinstance(var_names, Mapping) else {}
    with PYMC_LOCK:
        known = Solution.of(solution, None if only is None or only is renamed else list(only))
    if unknown := [name for name in renamed if name not in known.layout]:
        raise InputError(f"var_names must start from the solution's names, and has {unknown[0]!r}.")
    return marked(answer, known, renamed)


def marked(
    given: Any,
    solution: Solution,
    renamed: Renamed | None = None,
    mistakes: Iterable[tuple[str, Solution]] = (),
    healthy: bool = False,
) -> Mark:
    """A wrong answer that fits one of the ``mistakes`` is told its words.

    If ``healthy``, the exercise is about the sampler: it takes only draws, and good chains.
    """
    if given is ... or given is None:
        return wrong(UNFINISHED)
    is_model = isinstance(given, pm.Model) and not healthy
    if not (is_model or isinstance(given, Mapping | pd.DataFrame | os.PathLike | str | list)):
        wanted = "the draws that pm.sample returns" + " or the model" * (not healthy)
        return wrong(f"Give {wanted}, and not a {type(given).__name__}.")
    try:
        with PYMC_LOCK, np.errstate(all="ignore"):
            answer = ModelAnswer(given) if is_model else DrawsAnswer(given, solution, healthy)
            return _marked(answer, solution, renamed or {}, mistakes)
    except SolutionError:
        raise
    except InputError as error:
        return wrong(str(error))


def _marked(
    answer: _Answer, solution: Solution, renamed: Renamed, mistakes: Iterable[tuple[str, Solution]]
) -> Mark:
    match = matched(solution.layout, answer.layout, renamed)
    judged, missing = _judged(solution, match)
    if missing:
        return _with_a_guess(answer, solution, renamed, match, missing)
    verdict = answer.mark(solution, match, judged)
    # Draws that agree with the solution, but are too few, would fit a slight mistake too.
    if verdict or (isinstance(answer, DrawsAnswer) and not answer.disagrees):
        return verdict
    for words, mistake in mistakes:
        own = matched(mistake.layout, answer.layout, renamed)
        with suppress(SolutionError):
            if answer.fits(mistake, own, judged):
                return wrong(words, *verdict.remarks[isinstance(answer, DrawsAnswer) :])
    return verdict


def _judged(solution: Solution, match: Match) -> tuple[list[str], list[str]]:
    """The variables to judge, and those that are needed and that the answer lacks.

    A deterministic on the way to the likelihood is not judged: its rows may be in any order.
    """
    if solution.only:
        names = [name for name in solution.layout if name in solution.only]
        return names, [name for name in names if name not in match]
    basis, left = solution.basis(match)
    return [name for name in match if name in basis or name in solution.results], left


def _with_a_guess(
    answer: _Answer, solution: Solution, renamed: Renamed, match: Match, missing: list[str]
) -> Mark:
    """Ask which variable is which, unless the answer only holds the same numbers in another form.

    That is so of a prediction in its own group, and of scalars for a vector, if they prove right.
    """
    spare = unused(answer.layout, match)
    ours = {name: solution.layout[name] for name in missing}
    predicted = {name: spare[name] for name in answer.predictions if name in spare}
    if len(ours) == 1 and missing[0] in solution.results:
        alike = [name for name, x in predicted.items() if size(x) == size(ours[missing[0]])]
        if len(alike) == 1:
            return _marked(answer, solution, {**renamed, missing[0]: alike[0]}, ())
    theirs = {name: spare[name] for name in answer.parameters if name in spare}
    guess = in_order(ours, theirs)
    is_regrouped = guess and len(ours) != len(theirs)
    if is_regrouped and (verdict := _marked(answer, solution, {**renamed, **guess}, ())):
        return Mark(True, (*verdict.remarks, f"It was read with {option('var_names', guess)}."))
    return wrong(
        *_questions(answer, solution, missing, spare, {**renamed, **guess} if guess else {})
    )


def _questions(
    answer: _Answer, solution: Solution, missing: list[str], spare: Any, guess: Renamed
) -> list[str]:
    if resized := [name for name in missing if name in spare]:
        wanted, found = (size(x[resized[0]]) for x in (solution.layout, spare))
        return [f"Look at the prior: the size of {resized[0]!r} must be {wanted}, and is {found}."]
    others = f"You have {quoted(spare, 12)}." if spare else "You have no other."
    shared = [name for name in solution.layout if name not in missing and name in answer.layout]
    stand_ins = [
        name
        for name in solution.layout
        if not solution.only
        and name not in (*solution.variables.free, *shared)
        and not solution.basis([*shared, name])[1]
    ]
    instead = f" It would also do to have {stand_ins[0]!r}." if stand_ins else ""
    remarks = [
        f"Which of your variables {'is' if len(missing) == 1 else 'are'} {quoted(missing, 12)}? "
        f"{others}{instead}",
        "A variable's name is the text in quotation marks that you give to PyMC. A quantity that "
        "you work out from others has a name only if it is a pm.Deterministic.",
    ]
    if spare and not solution.only:
        example = guess or dict.fromkeys(missing, "NAME")
        remarks.append(f"Rename yours, or mark it with {option('var_names', example)}.")
    return remarks
