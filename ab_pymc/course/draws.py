"""A student's draws, against the exact posterior of the model that was asked for."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ab_pymc.arguments import Floats
from ab_pymc.blocks import Grid
from ab_pymc.conjugate.checking import compare_draws
from ab_pymc.conjugate.marginals import Marginal
from ab_pymc.course.marking import Mark, wrong
from ab_pymc.inference import judging
from ab_pymc.inference.agreement import MIN_EFFECTIVE_DRAWS, Check
from ab_pymc.inference.diagnostics import MAX_R_HAT, MIN_ESS, Diagnostics
from ab_pymc.inference.given import GivenDraws, held_variables
from ab_pymc.wording import counted, quoted

# The distribution of a variable, of an element such as "risk[0]", or the probability of an event.
type Laws = Mapping[str, Marginal | float]

# A class of a hundred does some thirty of these each, and hardly any should be marked down wrongly.
_FALSE_ALARM = 1e-4
_FEW_DIVERGENCES = 0.01  # as a share of the draws


def mark_draws(
    answer: Any,
    exact: Laws,
    slips: Mapping[str, Laws],
    *,
    events: Mapping[str, Callable[[Mapping[str, Floats]], Any]] | None = None,
    healthy: bool = False,
) -> Mark:
    """Each of ``slips`` is what a common mistake would give in place of ``exact``.

    ``events`` says in which draws each event happens. If ``healthy``, the exercise is about the
    sampler, so a divergence or a high R-hat fails even draws that are right.
    """
    events = events or {}
    layout = _layout([name for name in exact if name not in events])
    if not isinstance(answer, Mapping):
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
    given, notes = judging.without_copies(GivenDraws.of(held, layout))
    values = {name: _element(given, name) for name in exact if name not in events}
    hits = {name: np.asarray(event(given.variables), float) for name, event in events.items()}

    def judge(laws: Laws) -> Check:
        agreement = judging.agreement_for(given, values, continuous=False)
        compare_draws(agreement, values, {n: x for n, x in laws.items() if n in values}, {})
        for name in hits.keys() & laws.keys():
            agreement.probability("event", name, hits[name], laws[name])
        return agreement.verdict(_FALSE_ALARM)

    verdict = judge(exact)
    assert verdict.diagnostics is not None
    faults, asides = _of_chains(verdict.diagnostics, next(iter(values.values())).size, healthy)
    grid = _beside(exact, values | hits)
    can_judge = (
        verdict.effective_draws >= MIN_EFFECTIVE_DRAWS
        and verdict.diagnostics.table["r_hat"].max() <= judging.HOPELESS_R_HAT
    )
    if not can_judge or (healthy and faults):
        return Mark(False, (*faults, *asides, *notes) or (_too_few(verdict.effective_draws),), grid)
    if not verdict.passed:
        fits = [words for words, laws in slips.items() if judge(laws).passed]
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


def _element(given: GivenDraws, name: str) -> Floats:
    variable, _, index = name.rstrip("]").partition("[")
    return given.variables[variable][..., int(index)] if index else given.variables[variable]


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
    if healthy or many or r_hat.max() > judging.HOPELESS_R_HAT:
        return symptoms + few, []
    return few, symptoms


def _too_few(worth: float) -> str:
    return (
        f"The draws are worth only {worth:.0f} independent ones, and at least {MIN_ESS} are needed."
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
