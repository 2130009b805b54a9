"""Draws that someone else made: reading them, checking them, and naming a likely cause."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.check import POWER, Check, check_draws
from ab_pymc.inference.diagnostics import diagnose
from ab_pymc.inference.judge import Reference, detectable_z
from ab_pymc.inference.nuts import MIN_DRAWS
from ab_pymc.messages import on_command_line, option
from ab_pymc.tables.labels import name_order
from ab_pymc.wording import counted, quoted

if TYPE_CHECKING:
    from xarray import DataArray, Dataset, DataTree

# ArviZ's tree, one of its groups, or arrays of (chain, draw, ...) by name.
type AnyDraws = DataTree | Dataset | Mapping[str, Any]
# For each of our names, the user's own: one variable, or one for each element.
type VarNames = Mapping[str, str | Sequence[str]] | str | None
# For each variable, the labels along each of its own axes.
type Layout = Mapping[str, Sequence[Sequence[Any]]]

_CHAIN, _DRAW = {"chain", "chains"}, {"draw", "draws", "iteration", "iter", "sample", "step"}
_DIVERGING = ("diverging", "divergent", "divergent__", "numerical_error")

# A mistake in words, the reference answer that it would give, and the draws as that reads them.
type LikelyCause = tuple[str, Reference, Any]

PRIOR_LEFT_OUT = "The prior was left out."
DATA_TWICE = "The data were counted twice."
NO_JACOBIAN = "The Jacobian of a transform (log, logit or softmax) was forgotten."
MOST_PANELS = 6
# Beyond this the chains describe different distributions, and no error estimate holds.
HOPELESS_R_HAT = 1.1
_OF_MARGINALS = ["mean", "variance", "quantile", "support"]


@dataclass(frozen=True, eq=False)
class ExternalDraws:
    """``variables`` are (chain, draw, ...). ``epsilon`` is the precision that they came in."""

    variables: dict[str, Floats]
    diverging: Floats | None
    epsilon: float
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, idata: AnyDraws, layout: Layout, var_names: VarNames = None) -> Self:
        """Find each variable, match its labels, and refuse by name whatever cannot be judged."""
        held, names = held_variables(idata), _names(var_names, list(layout))
        variables, epsilon = {}, float(np.finfo(float).eps)
        for ours, axes in layout.items():
            theirs = names.get(ours, ours)
            parts = [theirs] if isinstance(theirs, str) else list(theirs)
            if missing := [name for name in parts if name not in held]:
                raise InputError(
                    f"The draws have no variable {missing[0]!r}, only {quoted(held, 12) or 'none'}."
                    f" Say which of them is {ours!r}, with {_renaming(ours)}."
                )
            if any(getattr(held[name], "dtype", None) == np.float32 for name in parts):
                epsilon = float(np.finfo(np.float32).eps)
            if isinstance(theirs, str):
                variables[ours] = _array(theirs, held[theirs], axes)
            else:
                variables[ours] = _stacked(ours, {n: _array(n, held[n], ()) for n in parts}, axes)
        _refuse_unequal(variables)
        flags = next((held[name] for name in _DIVERGING if name in held), None)
        return cls(variables, None if flags is None else np.asarray(flags, dtype=float), epsilon)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of chains, and of draws in each."""
        return next(iter(self.variables.values())).shape[:2]

    def without_copies(self) -> Self:
        """Chains that were run with one seed would count several times over."""
        chains = self.shape[0]
        rows = np.hstack([values.reshape(chains, -1) for values in self.variables.values()])
        kept = sorted({row.tobytes(): at for at, row in enumerate(rows)}.values())
        if len(kept) == chains:
            return self
        note = (
            f"{counted(chains - len(kept), 'chain')} only repeated another, and did not count. "
            "Give each chain its own seed."
        )
        variables = {name: values[kept] for name, values in self.variables.items()}
        return replace(self, variables=variables, notes=(note,))

    def check(
        self,
        reference: Reference,
        draws: Any,
        false_alarm: float,
        *,
        scalars: Mapping[str, Floats],
        causes: Iterable[LikelyCause],
        continuous: bool = True,
    ) -> Check:
        """The verdict, with what was judged, how finely, and the ``causes`` that fit a failure.

        ``draws`` are these, as the reference reads them. ``scalars`` are the (chain, draw) arrays
        to diagnose. ``causes`` is read only after a failure, so it may be a costly generator.
        """
        diagnostics = diagnose(scalars, False if self.diverging is None else self.diverging > 0)
        # Resampling repeats draws far apart, which no autocorrelation shows.
        max_ess = min(map(_distinct, scalars.values())) if continuous else np.inf
        judged = partial(
            check_draws, diagnostics=diagnostics, false_alarm=false_alarm, max_ess=max_ess
        )
        check, r_hat = judged(reference, draws), diagnostics.table["r_hat"]
        if r_hat.max() > HOPELESS_R_HAT:
            obstacle = f"the chains disagree about {r_hat.idxmax()} (R-hat {r_hat.max():.2f})"
            check = replace(check, obstacle=obstacle)
        elif not check.table["passed"].all():
            fits = [words for words, *mistaken in causes if judged(*mistaken).passed]
            check = replace(check, slips=(*dict.fromkeys(fits), *_shape_of_failure(check.table)))
        divergences = counted(diagnostics.divergences, "divergence")
        size = (
            f"The draws are {counted(self.shape[0], 'chain')} of {self.shape[1]:,}, worth at least "
            f"{check.effective_draws:,.0f} independent ones, with R-hat at most {r_hat.max():.3f} "
            f"and {'no sampler statistics' if self.diverging is None else divergences}."
        )
        return replace(check, notes=(size, *self.notes, *_how_finely(check), *check.notes))


def refuse_names_without_draws(var_names: VarNames) -> None:
    """Or our own draws would be checked, and pass for the user's."""
    if var_names:
        raise InputError("var_names names the variables of your own draws. Give those as idata.")


def held_variables(idata: Any) -> dict[str, Any]:
    """Every variable by name. A risk that was drawn forward is in ``posterior_predictive``."""
    import xarray as xr

    if isinstance(idata, str | os.PathLike):
        raise InputError(f"To check the draws in a file, give az.from_netcdf({str(idata)!r}).")
    if not isinstance(idata, Mapping):
        raise InputError(
            "The draws must be ArviZ's DataTree, or a dict of arrays by name, such as "
            f"{{'p': draws}}, not a {type(idata).__name__}."
        )
    groups = [idata.get(name) for name in ("sample_stats", "posterior_predictive", "posterior")]
    held: dict[str, Any] = {}
    for group in (idata, *groups):
        variables = getattr(group, "data_vars", group if isinstance(group, Mapping) else {})
        held |= {
            str(n): x for n, x in variables.items() if not isinstance(x, Mapping | xr.DataTree)
        }
    return held


def _renaming(ours: str) -> str:
    if on_command_line.get():
        return option("var_name", f"{ours}=NAME")
    return option("var_names", {ours: "NAME"})


def _names(var_names: VarNames, ours: list[str]) -> Mapping[str, str | Sequence[str]]:
    if isinstance(var_names, str) and len(ours) == 1:
        return {ours[0]: var_names}
    if var_names is None or (isinstance(var_names, Mapping) and set(var_names) <= set(ours)):
        return var_names or {}
    raise InputError(
        f"var_names must give your name for each of ours ({quoted(ours)}), such as "
        f"{{{ours[0]!r}: 'theta'}}, not {var_names!r}."
    )


def _array(name: str, value: Any, axes: Sequence[Sequence[Any]]) -> Floats:
    own = tuple(map(len, axes))
    value, labelled = _by_dimension(name, value, axes) if hasattr(value, "dims") else (value, False)
    array = arguments.finite_array(name, value)
    if array.ndim == len(own) + 1 and array.shape[1:] == own:
        array = array[np.newaxis]  # a single chain
    if array.ndim != len(own) + 2 or array.shape[2:] != own:
        wanted = ", ".join(["chain", "draw", *map(str, own)])
        raise InputError(f"{name!r} has the shape {array.shape}, but must be ({wanted}).")
    chains, draws = array.shape[:2]
    if draws < MIN_DRAWS or not chains or (chains > draws and not labelled):
        raise InputError(
            f"{name!r} has the shape {array.shape}, which is {counted(chains, 'chain')} of "
            f"{counted(draws, 'draw')}. Put the chains first, or name the dimensions chain and "
            f"draw. Each chain needs at least {MIN_DRAWS} draws."
        )
    return array


def _by_dimension(name: str, value: DataArray, axes: Sequence[Sequence[Any]]) -> tuple[Any, bool]:
    """With chains and draws first if they are named, and the other labels in our order."""
    words = {dim: str(dim).lower().strip(".") for dim in value.dims}
    first = [dim for kind in (_CHAIN, _DRAW) for dim in value.dims if words[dim] in kind]
    if first and words[first[-1]] in _DRAW:
        value = value.transpose(*first, ...)
    for dim, wanted in zip(value.dims[::-1], axes[::-1], strict=False):
        if dim in value.indexes and dim not in first and value.sizes[dim] == len(wanted):
            labels = value.indexes[dim]
            if list(labels) != list(range(1, len(labels) + 1)):  # as Stan, R and Julia number them
                order = name_order(repr(name), labels, "the model's", wanted, unrelated="warn")
                value = value.isel({dim: order})
    return value.to_numpy(), len(first) == 2


def _stacked(ours: str, parts: dict[str, Floats], axes: Sequence[Sequence[Any]]) -> Floats:
    own = tuple(map(len, axes))
    if len(parts) != np.prod(own):
        raise InputError(
            f"{ours!r} has {counted(int(np.prod(own)), 'element')}, but var_names gives it "
            f"{counted(len(parts), 'different name')}."
        )
    _refuse_unequal(parts)
    stacked = np.stack(list(parts.values()), axis=-1)
    return stacked.reshape(*stacked.shape[:2], *own)


def _refuse_unequal(variables: Mapping[str, Floats]) -> None:
    shapes = {name: array.shape[:2] for name, array in variables.items()}
    if len(set(shapes.values())) > 1:
        raise InputError(f"The variables differ in their chains and draws: {shapes}.")


def _distinct(values: Floats) -> float:
    """Kish's count of the draws, if equal ones are one. Many true draws do round to 0 or to 1."""
    _, times = np.unique(values[(values != 0) & (values != 1)], return_counts=True)
    return (
        values.size**2 / ((times**2).sum() + values.size - times.sum())
        if np.ptp(values)
        else np.inf
    )


def _how_finely(check: Check) -> list[str]:
    if not check.passed:
        return []
    shares = check.table.loc[check.table["kind"] == "quantile", "mcse"].max()
    error = shares * detectable_z(check.limit, np.inf, POWER)
    errors = [f"{error:.2g} in the probability below a quantile"]
    if (check.table["kind"] == "mean").any():
        errors.insert(0, f"{check.smallest_error:.2g} posterior standard deviations in a mean")
    return [
        f"The smallest error that would have been caught, nine times in ten, is "
        f"{', or '.join(errors)}. Four times the draws would halve that."
    ]


def _shape_of_failure(table: pd.DataFrame) -> list[str]:
    failed = table[~table["passed"]]
    if not failed["kind"].isin(_OF_MARGINALS).any():
        return ["Each quantity is right alone, but not their dependence, as if drawn separately."]
    variances = failed[failed["kind"] == "variance"]
    widths = np.sqrt(variances["estimate"] / variances["reference"])
    if (widths < 1).any():
        return [f"The draws are too narrow: {widths.min():.2g} times the exact spread."]
    if np.isfinite(widths).any() and not (failed["kind"] == "mean").any():
        return [f"The draws are too wide: {widths.max():.2g} times the exact spread."]
    return []
