"""Draws that someone else made: reading them, checking them, and naming a likely cause."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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
from ab_pymc.inference.rounding import Digits, without_noise
from ab_pymc.messages import collecting, on_command_line, option
from ab_pymc.tables.labels import matching, name_order
from ab_pymc.wording import counted, quoted
from ab_pymc.writing import PathLike

if TYPE_CHECKING:
    from xarray import DataArray, Dataset, DataTree

# ArviZ's tree, one of its groups, arrays of (chain, draw, ...) by name, or frames or files.
type AnyDraws = (
    DataTree
    | Dataset
    | Mapping[str, Any]
    | pd.DataFrame
    | PathLike
    | Sequence[pd.DataFrame | PathLike]
)
# For each of our names, the user's own: one variable, or one for each element.
type VarNames = Mapping[str, str | Sequence[str]] | str | None
# For each variable, the labels along each of its own axes.
type Layout = Mapping[str, Sequence[Sequence[Any]]]

DIVERGING = ("diverging", "divergent", "divergent__", "numerical_error")

# A mistake in words, the reference answer that it would give, and the draws as that reads them.
type LikelyCause = tuple[str, Reference, Any]

PRIOR_LEFT_OUT = "The prior was left out."
DATA_TWICE = "The data were counted twice."
NO_JACOBIAN = "The Jacobian of a transform (log, logit or softmax) was forgotten."
MOST_PANELS = 6
# Beyond this the chains describe different distributions, and no error estimate holds.
HOPELESS_R_HAT = 1.1
_OF_MARGINALS = ["mean", "variance", "quantile", "support"]
# By this many standard errors, a later autocorrelation must exceed the earlier ones to be real.
_STANDS_OUT = 5
# Values that lie this many steps of their rounding apart seldom meet by chance.
_SPARSE = 4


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
        with collecting() as said:
            held, names = held_variables(idata), _names(var_names, list(layout))
            variables, epsilon = {}, float(np.finfo(float).eps)
            for ours, axes in layout.items():
                theirs = _found(ours, names, axes, held)
                parts = [theirs] if isinstance(theirs, str) else theirs
                if any(getattr(held[name], "dtype", None) == np.float32 for name in parts):
                    epsilon = float(np.finfo(np.float32).eps)
                if isinstance(theirs, str):
                    variables[ours] = _array(theirs, held[theirs], axes)
                else:
                    elements = {name: _array(name, held[name], ()) for name in parts}
                    variables[ours] = _stacked(ours, elements, axes)
            _refuse_unequal(variables)
            flags = next((_even(held[name]) for name in DIVERGING if name in held), None)
        diverging = None if flags is None else np.asarray(flags, dtype=float)
        return cls(variables, diverging, epsilon, tuple(said.notes))

    @property
    def shape(self) -> tuple[int, int]:
        """The number of chains, and of draws in each."""
        return next(iter(self.variables.values())).shape[:2]

    @cached_property
    def digits(self) -> Digits:
        """How the draws were rounded, if they were."""
        return Digits.of(self.variables, self.epsilon)

    def for_judging(self) -> Self:
        """Each chain once and on its own, without the noise of arithmetic in its last digits."""
        steady = {name: without_noise(x, self.epsilon) for name, x in self.variables.items()}
        theirs = replace(self, variables=steady)._unwoven().without_copies()
        return replace(theirs, variables=theirs.digits.round(theirs.variables))

    def _unwoven(self) -> Self:
        """Chains whose rows take turns would seem to have no autocorrelation."""
        (chains, draws), turns = self.shape, _turns(self._elements())
        if turns == 1:
            return self
        variables = {
            name: x[:, : draws - draws % turns]
            .reshape(chains, -1, turns, *x.shape[2:])
            .swapaxes(1, 2)
            .reshape(chains * turns, -1, *x.shape[2:])
            for name, x in self.variables.items()
        }
        note = (
            f"Each draw is most like the one {turns} before it, so they were read as {turns} "
            "chains whose rows take turns."
        )
        return replace(self, variables=variables, notes=(*self.notes, note))

    def _elements(self) -> list[Floats]:
        """A (chain, draw) array for each element of each variable."""
        flat = (x.reshape(*self.shape, -1) for x in self.variables.values())
        return [element for x in flat for element in np.moveaxis(x, -1, 0)]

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
        return replace(self, variables=variables, notes=(*self.notes, note))

    def check(
        self,
        reference: Reference,
        draws: Any,
        false_alarm: float,
        *,
        scalars: Mapping[str, Floats],
        causes: Iterable[LikelyCause],
        continuous: bool | Collection[str] = True,
    ) -> Check:
        """The verdict, with what was judged, how finely, and the ``causes`` that fit a failure.

        ``draws`` are these, as the reference reads them. ``scalars`` are the (chain, draw) arrays
        to diagnose. ``causes`` is read only after a failure, so it may be a costly generator.
        If only some of the variables are ``continuous``, that names them.
        """
        diagnostics = diagnose(scalars, False if self.diverging is None else self.diverging > 0)
        max_ess = self.distinct(self.variables if continuous is True else continuous or ())
        total = int(np.prod(self.shape))

        def judged(reference: Reference, draws: Any) -> Check:
            rounded = self.digits.applied(reference, total)
            check = check_draws(rounded.reference, draws, diagnostics, false_alarm, max_ess=max_ess)
            return replace(check, obstacle=self._too_coarse(rounded.changed), _blur=rounded.blur)

        check, r_hat = judged(reference, draws), diagnostics.table["r_hat"]
        if r_hat.max() > HOPELESS_R_HAT:
            obstacle = f"the chains disagree about {r_hat.idxmax()} (R-hat {r_hat.max():.2f})"
            check = replace(check, obstacle=obstacle)
        elif not check.table["passed"].all():
            fits = [words for words, *mistaken in causes if judged(*mistaken).passed]
            check = replace(
                check, slips=(*dict.fromkeys(fits), *_shape_of_failure(check.table, scalars))
            )
        divergences = counted(diagnostics.divergences, "divergence")
        size = (
            f"The draws are {counted(self.shape[0], 'chain')} of {self.shape[1]:,}, worth at least "
            f"{check.effective_draws:,.0f} independent ones, with R-hat at most {r_hat.max():.3f} "
            f"and {'no sampler statistics' if self.diverging is None else divergences}."
        )
        return replace(check, notes=(size, *self.notes, *_how_finely(check), *check.notes))

    def distinct(self, names: Collection[str]) -> float:
        """A limit on the effective draws. Resampling repeats them, which no autocorrelation shows.

        Rounding repeats them too, so an element counts only if most values that it could have
        been rounded to are not taken.
        """
        least = np.inf
        for name in names:
            values = self.variables[name]
            ranked = np.sort(values.reshape(-1, *values.shape[2:]), axis=0)
            gaps, steps = np.diff(ranked, axis=0), self.digits.step(name, ranked[1:])
            sparse = (gaps > _SPARSE * steps).sum(axis=0) > (gaps > 0).sum(axis=0) / 2
            for element in ranked.reshape(len(ranked), -1).T[np.ravel(sparse)]:
                least = min(least, _kish(element))
        return least

    def _too_coarse(self, changed: Mapping[str, Any]) -> str | None:
        """Two values cannot show both where a distribution lies and how wide it is."""
        for name, marks in changed.items():
            elements = self.variables[name].reshape(-1, np.size(marks)).T[np.ravel(marks)]
            if any(len(np.unique(element)) < 3 for element in elements):
                return f"{name!r} is written with too few digits to show its spread"
        return None


def refuse_names_without_draws(var_names: VarNames) -> None:
    """Or our own draws would be checked, and pass for the user's."""
    if var_names:
        raise InputError("var_names names the variables of your own draws. Give those as idata.")


def held_variables(idata: AnyDraws) -> dict[str, Any]:
    """Every variable by name, from memory or from files."""
    from ab_pymc.io.draws import read_draws  # which loads xarray

    return read_draws(idata)


def _found(
    ours: str,
    names: Mapping[str, str | Sequence[str]],
    axes: Sequence[Sequence[Any]],
    held: dict[str, Any],
) -> str | list[str]:
    """Their name for a variable, or their names for its elements, which may be its labels."""
    from ab_pymc.io.chains import whole_variables

    theirs = names.get(ours, ours)
    labels = [str(label) for label in axes[0]] if len(axes) == 1 else []
    if ours not in names and ours not in held and labels and set(labels) <= set(held):
        return labels
    parts = [theirs] if isinstance(theirs, str) else list(theirs)
    if missing := [name for name in parts if name not in held]:
        only = sorted(whole_variables(held), key=lambda name: name.endswith("__"))
        raise InputError(
            f"The draws have no variable {missing[0]!r}, only {quoted(only, 12) or 'none'}."
            f" Say which of them is {ours!r}, with {_renaming(ours)}."
            + " Or give a name for each of its elements, in order."
            * bool(axes)
        )
    return theirs if isinstance(theirs, str) else parts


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
    if labelled and value.ndim == 2 and np.prod(own) == 1:
        value = value.reshape(*value.shape, *own)  # JAGS gives no index to a lone element
    array = arguments.finite_array(name, _unpadded(name, value) if labelled else _even(value))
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


def _even(value: Any) -> Any:
    """A list of chains with their lengths made equal, and anything else as it is."""
    from ab_pymc.io.chains import equally_long

    is_list = isinstance(value, list | tuple) and all(np.iterable(chain) for chain in value)
    return equally_long(value) if is_list and value else value


def _unpadded(name: str, values: Any) -> Any:
    """xarray pads a shorter chain with NaN, but a sampler that broke down leaves the same."""
    if values.dtype.kind == "f" and values.size:
        gaps = np.isnan(values).reshape(*values.shape[:2], -1).all(axis=2)
        lengths = (~gaps).sum(axis=1)
        if np.ptp(lengths) and (np.diff(gaps.astype(int)) >= 0).all():
            raise InputError(
                f"A chain of {name!r} is NaN after its first {lengths.min():,} draws. If the "
                f"chains only differ in length, cut them with .isel(draw=slice({lengths.min()}))."
            )
    return values


def _by_dimension(name: str, value: DataArray, axes: Sequence[Sequence[Any]]) -> tuple[Any, bool]:
    """With chains and draws first if they are named, and the other labels in our order."""
    from ab_pymc.io.chains import CHAIN, DRAW, named

    draw = named(value.dims, DRAW)[:1]
    first = named(value.dims, CHAIN)[:1] + draw
    if draw:
        value = value.transpose(*first, ...)
    for dim, wanted in zip(value.dims[::-1], axes[::-1], strict=False):
        if dim in value.indexes and dim not in first and value.sizes[dim] == len(wanted):
            value = value.isel({dim: _order(name, value.indexes[dim], wanted)})
    return value.to_numpy(), len(first) == 2


def _order(name: str, labels: pd.Index, wanted: Sequence[Any]) -> Any:
    """Mere numbers are positions, from 0 or, as Stan, R and Julia count, from 1."""
    from_0, from_1 = (list(range(start, start + len(labels))) for start in (0, 1))
    is_numbered = set(labels) in (set(from_0), set(from_1))
    if list(labels) == from_1 or (is_numbered and matching(labels, pd.Index(wanted)) is None):
        return labels.argsort()
    return name_order(repr(name), labels, "the model's", wanted, loosely=True)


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


def _turns(elements: Sequence[Floats]) -> int:
    """How many chains take turns along the draws of these (chain, draw) arrays.

    In one reversible chain no autocorrelation is larger than that at lag 2. Among k chains that
    take turns, the first is at lag k. The effective sample size itself allows for k = 2.
    """
    from scipy import signal, stats  # which are slow to load

    draws = elements[0].shape[1]
    strongest = np.zeros(max(draws // MIN_DRAWS, 3))  # by lag, from 1
    for element in filter(np.ptp, elements):
        ranks = stats.rankdata(element).reshape(element.shape)
        # Chains that are antithetic in their sign may still be slow in their size.
        for x in (ranks, np.abs(ranks - ranks.mean())):
            x = x - x.mean()
            sums = signal.fftconvolve(x, x[:, ::-1], axes=1).sum(axis=0)[draws - 1 :]
            if sums[0] > 0:
                strongest = np.maximum(strongest, np.abs(sums[1 : len(strongest) + 1]) / sums[0])
    lag = int(strongest.argmax()) + 1
    margin = _STANDS_OUT / np.sqrt(elements[0].size)
    return lag if lag > 2 and strongest[lag - 1] > strongest[: lag - 1].max() + margin else 1


def _kish(values: Floats) -> float:
    """Kish's count of the draws, if equal ones are one. Many true draws do round to 0 or to 1."""
    _, times = np.unique(values[(values != 0) & (values != 1)], return_counts=True)
    return values.size**2 / ((times**2).sum() + values.size - times.sum())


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


def _shape_of_failure(table: pd.DataFrame, scalars: Mapping[str, Floats]) -> list[str]:
    failed = table[~table["passed"]]
    if not failed["kind"].isin(_OF_MARGINALS).any():
        return ["Each quantity is right alone, but not their dependence, as if drawn separately."]
    variances = failed[failed["kind"] == "variance"]
    widths = np.sqrt(variances["estimate"] / variances["reference"])
    # Those variances are about the exact mean, so a shift of the draws would pass for width.
    for mean in table[table["kind"] == "mean"].itertuples():
        if (draws := scalars.get(str(mean.quantity))) is not None and np.ptp(draws):
            is_own = (variances["quantity"] + ",").str.startswith(f"{mean.quantity},")
            widths[is_own] *= draws.std() / np.sqrt(np.mean((draws - mean.reference) ** 2))
    is_shifted = (failed["kind"] == "mean").any()
    if (widths < (0.9 if is_shifted else 1)).any():
        return [f"The draws are too narrow: {widths.min():.2g} times the exact spread."]
    if np.isfinite(widths).any() and not is_shifted:
        return [f"The draws are too wide: {widths.max():.2g} times the exact spread."]
    return []
