"""Draws that were written with few digits.

Rounding changes a distribution, so such draws are held against the reference rounded in the same
way. That keeps the false-alarm rate, and loses no more power than the digits themselves did.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ab_pymc.arguments import Floats
from ab_pymc.inference.judge import Estimate, Mean, Probability, Quantity, Reference
from ab_pymc.wording import counted

_EPSILON = float(np.finfo(float).eps)
_MOST_FIGURES = 15
# Arithmetic leaves a constant, such as a sum of weights, within this many epsilons of itself.
_NOISE = 16
# An element this much narrower than the widest of its variable need not show its spread.
_AS_CONSTANT = 1e-5
_SCREENED = 64  # so many draws are enough to show that there was no rounding
# So many direct draws for each of the user's that their own error hardly counts, within limits.
_TIMES, _FEWEST_DRAWS, _MOST_VALUES = 10, 20_000, 4_000_000


class Rounded(NamedTuple):
    """A reference answer after rounding.

    ``blur`` is the most that rounding widens any element, as a ratio, and ``changed`` marks the
    elements of each variable whose spread it changes.
    """

    reference: Reference
    blur: float = 1.0
    changed: Mapping[str, Any] = {}


@dataclass(frozen=True, eq=False)
class Digits:
    """For each element of each variable, the decimals and significant figures that its draws have.

    Both are infinite where nothing was rounded.
    """

    decimals: dict[str, Floats]
    figures: dict[str, Floats]

    @classmethod
    def of(cls, variables: Mapping[str, Floats], epsilon: float) -> Self:
        """The fewest digits that hold every one of the (chain, draw, ...) draws."""
        found = {
            name: np.apply_along_axis(_digits, 0, x.reshape(-1, *x.shape[2:]), epsilon)
            for name, x in variables.items()
        }
        # One value says little of how it was written: a constant has the digits of the rest.
        varies = {name: np.ptp(x, axis=(0, 1)) > 0 for name, x in variables.items()}
        decimals, figures = (
            {
                name: np.where(varies[name], own[kind], np.maximum(own[kind], finest))
                for name, own in found.items()
            }
            for kind in (0, 1)
            for finest in [max(np.max(found[n][kind], where=varies[n], initial=0) for n in found)]
        )
        return cls(decimals, figures)

    def step(self, name: str, values: Floats) -> Floats:
        """The gap between neighbouring values that can be written, or 0 without rounding."""
        return 10.0 ** -self._places(name, values)

    def round(self, variables: Mapping[str, Floats], nudge: float = 0.0) -> dict[str, Floats]:
        """Other draws as these were written, after moving them by the share ``nudge``."""
        rounded = {}
        for name, x in variables.items():
            moved = _round(x + nudge * np.abs(x), self._places(name, x))
            rounded[name] = np.where(np.isfinite(moved), moved, x)
        return rounded

    def applied(self, reference: Reference, draws: int) -> Rounded:
        """What right draws give with these digits, as precisely as so many ``draws`` need."""
        if reference.direct is None or np.isinf(self._all(self.figures)).all():
            return Rounded(reference)
        draw, read = reference.direct
        room = _MOST_VALUES // self._all(self.figures).size
        exact = draw(max(min(max(_TIMES * draws, _FEWEST_DRAWS), room), draws))
        rounded = self.round(exact)
        # Programs differ on a value that lies just half way, so both ways are allowed for.
        others = (self.round(exact, sign * 4 * _NOISE * _EPSILON) for sign in (-1, 1))
        others = (each for each in others if (self._all(each) != self._all(rounded)).any())
        readings = [read(each) for each in (exact, rounded, *others)]
        quantities = [_rounded(each, readings) for each in reference.quantities]
        changed, blur = {}, 1.0
        for name, x in exact.items():
            noise = 4 * _NOISE * _EPSILON * np.abs(x).max(axis=(0, 1))
            error, spread = ((x - other).std(axis=(0, 1)) for other in (rounded[name], x[0, 0]))
            changed[name] = (error > noise) & (spread > _AS_CONSTANT * spread.max())
            ratios = error / np.where(changed[name], spread, np.inf)
            blur = max(blur, float(np.hypot(1, ratios.max())))
        notes = [self._note(changed)] if any(map(np.any, changed.values())) else []
        return Rounded(Reference(quantities, [*notes, *reference.notes]), blur, changed)

    def _places(self, name: str, values: Floats) -> Floats:
        return np.minimum(self.decimals[name], self.figures[name] - _magnitude(values))

    def _note(self, changed: Mapping[str, Any]) -> str:
        decimals, figures = (
            self._all(kind)[self._all(changed)].max() for kind in (self.decimals, self.figures)
        )
        digits = counted(int(min(decimals, figures)), "decimal")
        if figures < decimals or (figures == decimals > 4):
            digits = counted(int(figures), "significant figure")
        return f"The draws have at most {digits}, so the reference was rounded in the same way."

    def _all(self, of_elements: Mapping[str, Any]) -> Any:
        return np.concatenate([np.ravel(of_elements[name]) for name in self.figures])


def without_noise(values: Floats, epsilon: float) -> Floats:
    """The (chain, draw, ...) draws, with each element that is constant but for noise made so."""
    middle = np.median(values, axis=(0, 1))
    is_constant = np.abs(values - middle).max(axis=(0, 1)) <= _NOISE * epsilon * np.abs(middle)
    return np.where(is_constant, middle, values)


def spread_out(draws: Floats) -> Floats:
    """Rounded draws, each moved at random among the values that it stands for. Counts stay."""
    steps = Digits.of({"": draws}, _EPSILON).step("", draws) * (draws % 1).any()
    return draws + steps * np.random.default_rng(0).uniform(-0.5, 0.5, draws.shape)


def _magnitude(values: Floats) -> Floats:
    """How many digits stand before the decimal point; -1 for 0.05."""
    return np.floor(np.log10(np.abs(np.where(values == 0, 1.0, values)))) + 1


def _round(values: Floats, places: Any) -> Floats:
    """Unlike np.round, it takes an array of places. It is NaN where they are out of range."""
    with np.errstate(all="ignore"):
        up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
        return np.rint(values * up / down) * down / up


def _digits(values: Floats, epsilon: float) -> tuple[float, float]:
    """The decimals and the figures of one element's draws, which came with this precision."""
    if not len(values := values[values != 0]):
        return 0, 1
    magnitudes = _magnitude(values)

    def fits(places: Any, count: int | None = None) -> bool:
        # The second term is for what was worked out from rounded draws, as 1 - 0.99.
        x, at = values[:count], np.broadcast_to(places, values.shape)[:count]
        slack = 2 * epsilon * np.abs(x) + 1e-12 * 10.0 ** -np.maximum(at, 1 - magnitudes[:count])
        return bool((np.abs(_round(x, at) - x) <= slack).all())

    most = _MOST_FIGURES if epsilon <= _EPSILON else int(-np.log10(epsilon)) - 1
    if not fits(most - magnitudes, _SCREENED):
        return np.inf, np.inf
    figures = next((n for n in range(1, most + 1) if fits(n - magnitudes)), None)
    if figures is None:
        return np.inf, np.inf
    last = max(int(figures - magnitudes.min()), 0)
    return next((n for n in range(max(last - most, 0), last) if fits(n)), last), figures


def _rounded(quantity: Quantity, readings: Sequence[Any]) -> Quantity:
    """The quantity of rounded draws, from direct ones: as they are, and then rounded each way."""
    if isinstance(exact := quantity.statistic(readings[0]), Estimate):
        return quantity
    ways = np.array([quantity.statistic(each) for each in readings[1:]], float)
    if (ways == exact).all():
        return quantity
    low, high = ways.min(axis=0), ways.max(axis=0)
    if isinstance(quantity, Probability):
        size = min(low.size, quantity.sample_size)
        return replace(
            quantity, value=low.mean(), upper=high.mean(), sample_size=size, undecided=None
        )
    assert isinstance(quantity, Mean)
    # Only the change comes from the direct draws, so a slight one adds only a slight error.
    change = (low + high) / 2 - exact
    doubt = (high - low).mean() / 2 + _NOISE * _EPSILON * np.abs(change).mean()
    return replace(
        quantity,
        value=quantity.value + change.mean(),
        error=np.hypot(quantity.error, change.std() / np.sqrt(change.size)),
        tolerance=quantity.tolerance + doubt,
    )
