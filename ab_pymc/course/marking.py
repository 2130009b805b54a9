"""The verdict on a student's answer, and how a number, a choice, a function or draws earn one."""

import os
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ab_pymc.arguments import Floats
from ab_pymc.conjugate.checking import marginal_reference
from ab_pymc.conjugate.formulas import Marginal
from ab_pymc.errors import InputError
from ab_pymc.inference.check import MIN_EFFECTIVE_DRAWS, Check
from ab_pymc.inference.diagnostics import MAX_R_HAT, MIN_ESS, Diagnostics
from ab_pymc.inference.external import HOPELESS_R_HAT, ExternalDraws, held_variables
from ab_pymc.inference.judge import Probability, Reference
from ab_pymc.render.blocks import Block, Displayed, Grid, Paragraph
from ab_pymc.wording import counted, quoted

# The exercises ask for three decimals.
_WITHIN = 0.001

# The distribution of a variable, of an element such as "risk[0]", or the probability of an event.
type Laws = Mapping[str, Marginal | float]

# A class of a hundred does some thirty of these each, and hardly any should be marked down wrongly.
_FALSE_ALARM = 1e-4
_FEW_DIVERGENCES = 0.01  # as a share of the draws


@dataclass(frozen=True, eq=False, repr=False)
class Mark(Displayed):
    """What :func:`check` makes of an answer. It is true if the answer is right.

    Attributes
    ----------
    passed
        Whether the answer is right.
    remarks
        What is off, and any common mistake that would explain it. For a right answer, what was
        compared.
    """

    passed: bool
    remarks: tuple[str, ...]
    _grid: Grid | None = None

    def __bool__(self) -> bool:
        return self.passed

    def _blocks(self) -> list[Block]:
        first, *others = self.remarks
        verdict = (
            Paragraph(f"Right. {first}", tone="good")
            if self.passed
            else Paragraph(f"Not yet. {first}", tone="bad")
        )
        return [verdict, *map(Paragraph, others), *([self._grid] if self._grid else [])]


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
            yours, ours = (np.round(x, 4).tolist() for x in (theirs, value))
            told = f"For {trial.words}, your function gives {yours}, and should give {ours}."
            return wrong(told, *fits)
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


def mark_draws(
    answer: Any,
    exact: Laws,
    mistakes: Mapping[str, Laws],
    *,
    events: Mapping[str, Callable[[Mapping[str, Floats]], Any]] | None = None,
    healthy: bool = False,
) -> Mark:
    """Each of ``mistakes`` is what a common mistake would give in place of ``exact``.

    ``events`` says in which draws each event happens. If ``healthy``, the exercise is about the
    sampler, so a divergence or a high R-hat fails even draws that are right.
    """
    events = events or {}
    layout = _layout([name for name in exact if name not in events])
    if not isinstance(answer, Mapping | pd.DataFrame | os.PathLike | str | list):
        return wrong(f"Give the draws that pm.sample returns, and not a {type(answer).__name__}.")
    # The exercises say in which order the elements go, and a student may label them in any way.
    held = {
        name: x.drop_vars(x.coords) if hasattr(x, "coords") else x
        for name, x in held_variables(answer).items()
    }
    if missing := [name for name in layout if name not in held]:
        return wrong(
            f"The draws have no variable named {quoted(missing)}. A variable's name is the text in "
            "quotation marks that you give to PyMC. A quantity that you compute from others is "
            "kept only if it is a pm.Deterministic."
        )
    theirs = ExternalDraws.of(held, layout).for_judging()
    values = {name: _element(theirs, name) for name in exact if name not in events}
    draws = values | {name: np.asarray(of(theirs.variables), float) for name, of in events.items()}

    def reference(laws: Laws) -> Reference:
        marginals = marginal_reference({n: law for n, law in laws.items() if n in values})
        chances = [Probability("event", n, itemgetter(n), laws[n]) for n in events if n in laws]
        return Reference([*marginals.quantities, *chances])

    causes = ((words, reference(laws), draws) for words, laws in mistakes.items())
    verdict = theirs.check(
        reference(exact), draws, _FALSE_ALARM, scalars=values, causes=causes, continuous=False
    )
    assert verdict.diagnostics is not None
    faults, asides = _of_chains(verdict.diagnostics, next(iter(values.values())).size, healthy)
    grid, notes = _beside(exact, draws), theirs.notes
    can_judge = verdict.effective_draws >= MIN_EFFECTIVE_DRAWS and verdict.obstacle is None
    if not can_judge or (healthy and faults):
        return Mark(False, (*faults, *asides, *notes) or (_too_few(verdict.effective_draws),), grid)
    if not verdict.passed:
        fits = [words for words in verdict.slips if words in mistakes]
        hint = [] if fits else ["Compare each line of your model with the words of the exercise."]
        off = _what_is_off(verdict, exact, values)
        return Mark(False, (*fits, off, *hint, *faults, *asides), grid)
    if faults:
        return Mark(False, (*faults, *asides, *notes), grid)
    told = (
        "Your draws agree with the exact posterior. A mean that was off by "
        f"{verdict.smallest_error:.2f} posterior standard deviations would have been caught."
    )
    return Mark(True, (told, *asides, *notes), grid)


def _layout(names: list[str]) -> dict[str, list[range]]:
    variables = [name.partition("[")[0] for name in names]
    return {
        variable: [] if variable in names else [range(variables.count(variable))]
        for variable in variables
    }


def _element(draws: ExternalDraws, name: str) -> Floats:
    variable, _, index = name.rstrip("]").partition("[")
    return draws.variables[variable][..., int(index)] if index else draws.variables[variable]


def _of_chains(chains: Diagnostics, draws: int, healthy: bool) -> tuple[list[str], list[str]]:
    """The faults that fail the draws, and those that are only worth knowing."""
    r_hat, symptoms = chains.table["r_hat"], []
    if r_hat.max() > MAX_R_HAT:
        slight = " That is only a little over, so try more draws." if r_hat.max() < 1.02 else ""
        symptoms.append(
            f"The chains disagree about {r_hat.idxmax()}: R-hat is {r_hat.max():.4f}, and should "
            f"be at most {MAX_R_HAT}.{slight}"
        )
    many = chains.divergences >= _FEW_DIVERGENCES * draws
    if chains.divergences:
        remedy = (
            "That is many, and usually means that the model must be written in another way."
            if many
            else "That is few, so try target_accept=0.95 in pm.sample, and then 0.99."
        )
        found = counted(chains.divergences, "divergence")
        symptoms.append(f"The sampler reported {found} in {draws:,} draws. {remedy}")
    few = [_too_few(chains.least_ess)] if chains.least_ess < MIN_ESS else []
    if healthy or many or r_hat.max() > HOPELESS_R_HAT:
        return symptoms + few, []
    return few, symptoms


def _too_few(ess: float) -> str:
    return (
        f"The draws are worth only {ess:.0f} independent ones, and at least {MIN_ESS} are needed."
    )


def _what_is_off(verdict: Check, exact: Laws, values: Mapping[str, Floats]) -> str:
    """The worst failure of a mean or a spread, which are the plainest, or else of anything."""
    failed = verdict.table[~verdict.table["passed"]]
    plain = failed[failed["kind"].isin(["mean", "variance"])]
    row = failed.loc[(plain if len(plain) else failed)["z"].abs().idxmax()]
    name, side = row["quantity"].partition(", ")[0], "high" if row["z"] > 0 else "low"
    if row["kind"] == "event":
        return f"{name} is too {side}."
    law: Marginal = exact[name]
    ratio, shift = values[name].std() / law.std(), values[name].mean() - law.mean()
    if row["kind"] == "quantile":
        level = row["reference"]
        return f"{row['estimate']:.1%} of the draws of {name} lie below its {level:.1%} quantile."
    # The test of a variance is about the exact mean, so a shift alone fails it too.
    if abs(shift) / law.std() > abs(ratio - 1):
        return f"The mean of {name} is too {'high' if shift > 0 else 'low'}."
    width = "wide" if ratio > 1 else "narrow"
    return f"The draws of {name} are too {width}: {ratio:.2f} times the exact spread."


def _beside(exact: Laws, values: Mapping[str, Floats]) -> Grid:
    rows = []
    for name, law in exact.items():
        if isinstance(law, float):
            rows.append([name, f"{values[name].mean():.3f}", f"{law:.3f}", "", ""])
            continue
        decimals = max(2 - int(np.floor(np.log10(law.std()))), 0)
        found = values[name].mean(), law.mean(), values[name].std(), law.std()
        rows.append([name, *(f"{x:z.{decimals}f}" for x in found)])
    return Grid(["", "your mean", "exact mean", "your sd", "exact sd"], rows)
