"""Signs that percentages and fractions were mixed up. Those that prove nothing only warn."""

from collections.abc import Sequence

import numpy as np

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import option
from ab_pymc.wording import listed

_CLEARLY_PERCENT = 10  # a typical score above this is no fraction
_FRACTION_ROPE = 0.05  # no one means so narrow a rope in percentage points
_HUNDREDFOLD = 30  # a ratio of typical scores that suggests a factor of 100


def rope_warning(
    scores: Floats, rope: float, higher_is_better: bool, name: str = "rope"
) -> dict[str, str]:
    """A warning if a rope, or a margin, seems in other units than the scores (NaN for a gap).

    One that spans the whole scale is refused, since its answer would not depend on the scores.
    """
    if not rope or np.nanmin(scores) < 0 or (top := np.nanmax(scores)) > 100:
        return {}
    if top <= 1 and rope >= 0.5:
        seen, unit, meant = "lie between 0 and 1", "percent", rope / 100
    elif (
        higher_is_better
        and rope <= _FRACTION_ROPE
        and top > _CLEARLY_PERCENT  # spares most tables the median
        and np.nanmedian(scores) > _CLEARLY_PERCENT
    ):
        seen, unit, meant = "look like percent", "a fraction", rope * 100
    else:
        return {}
    text = (
        f"The scores {seen}, but the {name} is {rope:g}, which looks like {unit}. The {name} is in "
        f"the scores' units: did you mean {option(name, float(f'{meant:g}'))}?"
    )
    if top <= 1 <= rope:
        raise InputError(f"A {name} of {rope:g} spans the whole scale, so all would tie. {text}")
    return {f"{name}-units": text}


def refuse_mixed_units(scores: Floats, names: Sequence[str]) -> None:
    """Refuse one algorithm's merits in fractions beside another's in percent."""
    is_in_range = np.nanmin(scores) >= 0 and np.nanmax(scores) <= 100
    if is_in_range and (fractions := _fractions_among_percent(names, list(scores.T))):
        raise InputError(
            f"The scores of {listed(fractions)} look like fractions and the others like percent. "
            "Put them all in one unit. If they are in one, divide them all by 100."
        )


def mixed_units_warning(
    sets: Sequence[Floats], labels: Sequence[str], names: Sequence[str], higher_is_better: bool
) -> dict[str, str]:
    """A warning of mixed units, given each data set's scores by algorithm (NaN for a gap)."""
    scores = np.concatenate(sets)
    if np.nanmin(scores) < 0 or np.nanmax(scores) > 100:
        return {}
    # Losses may well differ a hundredfold between data sets; accuracies do not.
    groups = [("", names, list(scores.T))] + [("data set ", labels, list(sets))] * higher_is_better
    for kind, members, parts in groups:
        if fractions := _fractions_among_percent(members, parts):
            return {
                "mixed-units": f"The scores of {kind}{listed(fractions)} look like fractions and "
                "the others like percent. If so the answer is wrong: put them all in one unit."
            }
    return {}


def _fractions_among_percent(names: Sequence[str], parts: Sequence[Floats]) -> list[str]:
    seen = {
        name: (np.nanmedian(part), np.nanmax(part))
        for name, part in zip(names, parts, strict=True)
        if not np.isnan(part).all()
    }
    percent = [typical for typical, largest in seen.values() if largest > 1]
    if not percent:
        return []
    usual = np.median(percent)
    return [
        name
        for name, (typical, largest) in seen.items()
        if 0 < largest <= 1 < usual and usual > _HUNDREDFOLD * typical
    ]
