"""Marking draws: the one check against the solution's integral, told without its numbers."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from ab_pymc.course.marking import Mark, right, wrong
from ab_pymc.course.names import Match
from ab_pymc.course.observations import NOT_OBSERVED, Observations
from ab_pymc.course.solution import Solution, SolutionError
from ab_pymc.errors import InputError
from ab_pymc.inference.check import MIN_EFFECTIVE_DRAWS, Check
from ab_pymc.inference.diagnostics import MAX_R_HAT, MIN_ESS, Diagnostics
from ab_pymc.inference.external import (
    DATA_TWICE,
    DIVERGING,
    HOPELESS_R_HAT,
    NO_JACOBIAN,
    PRIOR_LEFT_OUT,
    ExternalDraws,
    Layout,
    held_variables,
)
from ab_pymc.inference.model_check import against_integral
from ab_pymc.io.chains import CHAIN, DRAW, equally_long, named, whole_variables
from ab_pymc.wording import counted, listed, quoted

# A class of a hundred does some thirty of these each, and hardly any should be marked down wrongly.
_FALSE_ALARM = 1e-4
_FEW_DIVERGENCES = 0.01  # as a share of the draws
_CAUSES = {
    PRIOR_LEFT_OUT: "Look at the prior: the draws are what a flat one would give.",
    DATA_TWICE: "Look at the data: the draws are what counting them twice would give.",
    NO_JACOBIAN: "Look at the prior: the draws lack the Jacobian of a transform.",
}


class DrawsAnswer:
    """Draws in any form that ``check`` reads, with the predictions from their own group.

    If ``healthy``, the exercise is about the sampler, so a divergence or a high R-hat fails even
    draws that are right.
    """

    def __init__(self, given: Any, solution: Solution, healthy: bool = False) -> None:
        self._healthy = healthy
        self.disagrees = False  # with the solution, as the last marking found
        predicted, statistics = (_group(given, name) for name in ("predictions", "sample_stats"))
        held = predicted | held_variables(given)
        held |= {n: x for n, x in predicted.items() if n not in _group(given, "posterior")}
        if _group(given, "prior") and not held:
            raise InputError(
                "These are draws of the prior, without the data. Give those of pm.sample."
            )
        self._diverging = {name: held[name] for name in DIVERGING if name in held}
        self._arrays = {
            name: array
            for name in whole_variables(held)
            if not (name in statistics or name in DIVERGING or name.endswith("__"))
            and not named([name], (*CHAIN, *DRAW))
            and (array := _by_draw(held[name], solution.layout.get(name))) is not None
        }
        self.layout: Layout = {
            name: [list(x[dim].values) for dim in x.dims[2:]] for name, x in self._arrays.items()
        }
        self.predictions = [name for name in predicted if name in self._arrays]
        simulated = {*predicted, *_group(given, "posterior_predictive")}
        posterior = _group(given, "posterior")
        self.parameters = [n for n in self._arrays if n in posterior or n not in simulated]
        self._observed = [np.asarray(x) for x in _group(given, "observed_data").values()]

    def mark(self, solution: Solution, match: Match, judged: Sequence[str]) -> Mark:
        theirs = self._read(solution, match, judged)
        check = checked(theirs, solution)
        assert check.diagnostics is not None
        variables = solution.variables.only(judged)
        continuous = [name for name in variables.free if variables.dtypes[name].startswith("float")]
        ess = min(check.diagnostics.least_ess, theirs.distinct(continuous))
        faults, asides = _of_chains(check.diagnostics, math.prod(theirs.shape), ess, self._healthy)
        if check.obstacle and not faults:
            faults = [f"The draws cannot be judged: {check.obstacle}."]
        if check.effective_draws < MIN_EFFECTIVE_DRAWS and not faults:
            faults = [_too_few(check.effective_draws)]
        can_judge = check.effective_draws >= MIN_EFFECTIVE_DRAWS and check.obstacle is None
        self.disagrees = can_judge and not check.passed and not (self._healthy and faults)
        if self.disagrees:
            off = what_is_off(check, theirs, solution)
            return wrong(self._where(check, theirs, solution), off, *faults, *asides)
        if faults:
            return wrong(*faults, *asides, *theirs.notes)
        told = f"Your draws agree with the exact posterior. {how_finely(check)}"
        return right(told, *asides, *theirs.notes)

    def fits(self, solution: Solution, match: Match, judged: Sequence[str]) -> bool:
        """Whether the draws have this model's posterior."""
        return checked(self._read(solution, match, judged), solution).passed

    def _read(self, solution: Solution, match: Match, judged: Sequence[str]) -> ExternalDraws:
        used = {name: self._arrays[name] for ours in judged for name, _ in match[ours]}
        own_dims = {dim for x in used.values() for dim in x.dims[2:]}
        try:  # Predictions are often made from only some of the draws.
            used = dict(zip(used, xr.align(*used.values(), exclude=own_dims), strict=True))
        except ValueError:
            raise InputError("The variables differ in their chains and draws.") from None
        flat = {name: x.to_numpy().reshape(*x.shape[:2], -1) for name, x in used.items()}
        arrays = {}
        for ours in judged:
            x = np.stack([flat[name][..., at] for name, at in match[ours]], axis=-1)
            x = x.reshape(*x.shape[:2], *solution.variables.shape(ours))
            is_bare = used[match[ours][0][0]].attrs.get("is_bare")  # so its axes may be mixed up
            arrays[ours] = x if is_bare else _labelled(x)
        layout = {name: solution.layout[name] for name in judged}
        return ExternalDraws.of(arrays | self._diverging, layout).for_judging()

    def _where(self, check: Check, theirs: ExternalDraws, solution: Solution) -> str:
        """Draws do not hold their model, so often they can only narrow it down."""
        if causes := [_CAUSES[each] for each in check.slips if each in _CAUSES]:
            return causes[0]
        steps = [name for name in theirs.variables if name not in solution.results]
        failing = _failing(check, theirs, solution)
        if steps and failing and not set(failing.values()) & set(steps):
            names = quoted(dict.fromkeys(failing.values()))
            return f"The parameters are right. Look at how you work out {names}."
        if _only_dependence(check):
            return (
                "Look at how the likelihood or the prior ties the variables together, and keep the "
                "values of each draw together."
            )
        ours = Observations.of(solution.model)
        if ours.observed and max(_widths(theirs, solution).values()) > 1.1:
            with suppress(SolutionError):  # an improper prior has no draws
                if checked(theirs, solution, with_data=False).passed:
                    return f"These are draws of the prior. {NOT_OBSERVED}"
        given, more = Observations(self._observed), "Marking the model itself would say which."
        if given.observed and given.values == ours.values:
            return (
                f"Look at the prior and at the likelihood, as you observed the right values. {more}"
            )
        if given.observed and ours.observed:
            if given.has_other_rows_than(ours):
                return str(given.fault(ours))
            return (
                "Look at the data: your observed values are not the solution's. If they only have "
                f"another form, look at the prior and at the likelihood. {more}"
            )
        return f"Look at the prior, the likelihood and the data, or else at the sampler. {more}"


def checked(theirs: ExternalDraws, solution: Solution, with_data: bool = True) -> Check:
    integral = solution.integral(theirs.variables, with_data=with_data)
    judged = integral._variables.only(theirs.variables)
    if set(judged.axes) != set(theirs.variables):
        raise SolutionError("The solution has too many numbers to judge. Name fewer in var_names.")
    return against_integral(integral, judged, theirs, _FALSE_ALARM)


def how_finely(check: Check) -> str:
    return (
        f"A mean that was off by {check.smallest_error:.2f} posterior standard deviations would "
        "have been caught."
    )


def what_is_off(check: Check, theirs: ExternalDraws, solution: Solution) -> str:
    """The worst failure and its direction. Its size would give the solution's value away."""
    failed = check.table[~check.table["passed"]].sort_values("z", key=abs, ascending=False)
    if _only_dependence(check):
        return (
            f"Each quantity is right alone, but not their dependence: {failed['quantity'].iloc[0]}."
        )
    draws = solution.variables.only(theirs.variables).elements(theirs.variables)
    names = list(_failing(check, theirs, solution))
    name, margin = names[0], solution.integral(theirs.variables)._margins[names[0]]
    others = f" Also off: {listed(names[1:])}." if names[1:] else ""
    shift = (draws[name].mean() - margin.mean.value) / margin.sd.value
    width = draws[name].std() / margin.sd.value - 1
    noise = 3 / np.sqrt(check.effective_draws)
    if abs(shift) > max(abs(width), noise):
        return f"The mean of {name} is too {'high' if shift > 0 else 'low'}.{others}"
    if abs(width) > noise:
        return f"The posterior of {name} is too {'wide' if width > 0 else 'narrow'}.{others}"
    return f"The posterior of {name} has the wrong shape.{others}"


def _failing(check: Check, theirs: ExternalDraws, solution: Solution) -> dict[str, str]:
    """The elements that are wrong even alone, the worst first, each with its variable."""
    failed = check.table[~check.table["passed"] & (check.table["kind"] != "dependence")]
    rows = failed.sort_values("z", key=abs, ascending=False)["quantity"]
    owners = {each: name for name in theirs.variables for each in solution.variables.labels(name)}
    return {n: owners[n] for row in rows for n in owners if f"{row},".startswith(f"{n},")}


def _only_dependence(check: Check) -> bool:
    return bool((check.table["passed"] | (check.table["kind"] == "dependence")).all())


def _widths(theirs: ExternalDraws, solution: Solution) -> dict[str, float]:
    """Each element's middle 80%, as a share of the exact."""
    margins = solution.integral(theirs.variables)._margins
    draws = solution.variables.only(theirs.variables).elements(theirs.variables)
    return {
        name: np.ptp(np.quantile(x, [0.1, 0.9])) / (np.ptp(margins[name].ppf([0.1, 0.9])) or np.inf)
        for name, x in draws.items()
    }


def _group(given: Any, name: str) -> dict[str, Any]:
    group = given.get(name) if isinstance(given, Mapping) else None
    variables = getattr(group, "data_vars", group if isinstance(group, Mapping) else {})
    return {str(each): x for each, x in variables.items()}


def _by_draw(value: Any, ours: Sequence[Sequence[Any]] | None) -> xr.DataArray | None:
    """With its chains and draws first, or None if it is no array of draws."""
    if isinstance(value, xr.DataArray) and (draw := named(value.dims, DRAW)[:1]):
        chain = named(value.dims, CHAIN)[:1]
        if not chain:  # as from az.extract, whose one dimension holds both
            labels = {dim: value[dim].to_numpy() for dim in value.dims if dim not in draw}
            value = xr.DataArray(value.variable, labels).expand_dims(chain := ["chain"])
        value = value.reset_coords(drop=True).transpose(*chain, *draw, ...)
        return value.rename({chain[0]: "chain", draw[0]: "draw"})
    if isinstance(value, list | tuple) and value and all(map(np.iterable, value)):
        value = equally_long(value)
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    if array.ndim == 1 or (ours and array.shape[1:] == tuple(map(len, ours)) and array.ndim > 1):
        array = array[np.newaxis]  # a single chain
    if array.ndim < 2:
        return None
    return _labelled(array).assign_attrs(is_bare=True)


def _labelled(array: Any) -> xr.DataArray:
    return xr.DataArray(array, dims=["chain", "draw", *map(str, range(array.ndim - 2))])


def _of_chains(
    chains: Diagnostics, draws: int, ess: float, healthy: bool
) -> tuple[list[str], list[str]]:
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
    few = [_too_few(ess)] if ess < MIN_ESS else []
    if chains.divergences and (healthy or many):
        return symptoms[-1:], []  # More draws would not cure the rest while these last.
    if healthy or r_hat.max() > HOPELESS_R_HAT:
        return symptoms + few, []
    return few, symptoms


def _too_few(ess: float) -> str:
    return (
        f"The draws are worth only {ess:.0f} independent ones, and at least {MIN_ESS} are needed."
    )
