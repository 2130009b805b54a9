"""A model's marginals where no formula gives them: from its integral, or from reference draws."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pymc as pm

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.diagnostics import diagnose
from ab_pymc.inference.external import AnyDraws, ExternalDraws, held_variables
from ab_pymc.inference.integral import Integral, ModelVariables
from ab_pymc.inference.integration import chosen_variables, integral_of
from ab_pymc.inference.weighted import effective
from ab_pymc.wording import counted, quoted

# From the posterior's (chain, draw, ...) arrays by name to one (chain, draw) array.
type OfDraws = Callable[[Mapping[str, Any]], Any]

_MOST_DETERMINISTICS = 50
_LEVELS = (np.arange(4000) + 0.5) / 4000
# An average of a few hundred values is far from normal once their third absolute moment, in
# standard deviations, passes this. It is 1.6 for a normal distribution.
_MOST_SKEWED = 20


class Marginals(NamedTuple):
    """How to read each quantity and its distribution, by name, and a sentence on their source."""

    quantities: dict[str, tuple[OfDraws, Any]]
    source: str = ""


class Empirical:
    """A distribution that is known from points, as well as from ``sample_size`` independent draws.

    It answers as SciPy's do. A moment that rests on a few far points is given as infinite.
    """

    def __init__(self, values: Floats, shares: Floats, sample_size: float) -> None:
        self.sample_size = sample_size
        self._grid = np.quantile(values, _LEVELS, weights=shares, method="inverted_cdf")
        middle = float(self.ppf(0.5))  # from which the digits are kept far from zero
        with np.errstate(all="ignore"):
            mean = shares @ (values - middle)
            variance = shares @ (squares := (values - middle - mean) ** 2)
            kurtosis = shares @ (squares / variance) ** 2 - 3
            has_mean = _averages_well(values - middle, shares)
            has_sd = has_mean and _averages_well(squares, shares)
        self._moments = {
            "m": middle + mean if has_mean else np.inf,
            "v": variance if has_mean else np.inf,
            "k": kurtosis if has_sd else np.inf,
        }

    def cdf(self, x: Floats | float) -> Floats:
        return np.asarray(np.interp(x, self._grid, _LEVELS, 0, 1))

    def ppf(self, level: Floats | float) -> Floats:
        return np.asarray(np.interp(level, _LEVELS, self._grid))

    def stats(self, moments: str = "mv") -> tuple[float, ...]:
        return tuple(float(self._moments[each]) for each in moments)


def _averages_well(values: Floats, shares: Floats) -> bool:
    gaps = abs(values - shares @ values)
    third = shares @ (gaps / np.sqrt(shares @ gaps**2)) ** 3
    # No sample shows more than the root of its size, however long the tails are.
    return bool(third < min(_MOST_SKEWED, effective(shares) ** 0.5 / 3))


def marginals_of(model: pm.Model, reference: AnyDraws | Integral | None) -> Marginals:
    """With no ``reference``, the model is integrated, and always with the same seed."""
    if reference is None:
        remedy = "To include one, give reference=ab.integrate(model, var_names=...)."
        every = chosen_variables(model, None)
        try:
            reference = integral_of(model, every.within(_MOST_DETERMINISTICS, remedy), 0)
        except InputError as error:
            raise InputError(
                f"There is no true answer to judge runs by, since integrate refuses the model. "
                f"{error} Or give draws that you trust, as reference=."
            ) from None
    if isinstance(reference, Integral):
        return _of_integral(model, reference)
    return _of_draws(model, reference)


def _named(model: pm.Model, names: Collection[str]) -> list[str]:
    """Those of the model's variables that are among these."""
    return [each.name for each in (*model.free_RVs, *model.deterministics) if each.name in names]


def _of_integral(model: pm.Model, answer: Integral) -> Marginals:
    ours = chosen_variables(model, _named(model, answer._variables.axes))
    if ours.axes != answer._variables.axes:
        raise InputError("The reference is the integral of another model. Integrate this one.")
    shares, found = answer._weights.shares, {}
    for (label, read, is_free), values in zip(_elements(ours), answer._values.T, strict=True):
        if shares @ ~(is_finite := np.isfinite(values)) > 1e-9:
            continue  # right draws would have no value for it either
        size = 1 / max(answer._margins[label].worst_error ** 2, 1 / len(shares))
        marginal = Empirical(values[is_finite], shares[is_finite], size)
        if is_free or np.ptp(marginal.ppf(_LEVELS)):
            found[label] = read, marginal
    said = ["The true answers are from integrate.", *answer._variables.notes]
    return Marginals(found, " ".join(said))


def _of_draws(model: pm.Model, draws: AnyDraws) -> Marginals:
    held = held_variables(draws)
    if not (names := _named(model, held)):
        raise InputError(
            f"The reference draws have {quoted(held, 12) or 'no variable'}, and the model has none "
            "of those names. Rename its variables, or add a pm.Deterministic under each name."
        )
    known = chosen_variables(model, names)
    ours = known.only(names)
    layout = {name: [labels for _, labels in axes] for name, axes in ours.axes.items()}
    theirs = ExternalDraws.of(held, layout).for_judging()
    chains = {
        label: (read, values)
        for label, read, is_free in _elements(ours)
        if np.ptp(values := read(theirs.variables)) or is_free
    }
    diagnostics = diagnose({label: values for label, (_, values) in chains.items()}, False)
    if problems := diagnostics.problems:
        raise InputError(f"The reference draws cannot serve as the truth. {problems[0]}")
    total = int(np.prod(theirs.shape))
    sizes = diagnostics.table[["ess_bulk", "ess_tail"]].min(axis=1).clip(upper=total)
    found = {
        label: (read, Empirical(values.ravel(), np.full(total, 1 / total), sizes[label]))
        for label, (read, values) in chains.items()
    }
    source = f"The true answers are from reference draws, worth at least {sizes.min():,.0f}."
    if theirs.diverging is not None and (count := int((theirs.diverging > 0).sum())):
        source += f" They have {counted(count, 'divergence')}, and so may be wrong themselves."
    if unjudged := [name for name in known.free if name not in names]:
        source += f" They lack {quoted(unjudged)}."
    return Marginals(found, source)


def _elements(variables: ModelVariables) -> Iterator[tuple[str, OfDraws, bool]]:
    """Each one's label, how to read it, and whether it is part of a free variable."""
    for name in variables.axes:
        places = np.ndindex(variables.shape(name))
        for label, place in zip(variables.labels(name), places, strict=True):
            yield label, partial(element, name, place), name in variables.free


def element(name: str, place: tuple[int, ...], draws: Mapping[str, Any]) -> Any:
    return draws[name][:, :, *place]
