"""Signs that percentages and fractions were mixed up. They cannot be proved, so they warn."""

from collections.abc import Sequence

import numpy as np

from ab_pymc.arguments import Floats
from ab_pymc.wording import listed

_CLEARLY_PERCENT = 10  # a typical score above this is no fraction
_FRACTION_ROPE = 0.05  # no one means so narrow a rope in percentage points
_HUNDREDFOLD = 30  # a ratio of typical scores that suggests a factor of 100

# How every caution on the rope begins, for code that must not say it a second time.
ROPE_CAUTION = "The scores (lie between 0 and 1|look like percent), but the (rope|margin)"


def rope_cautions(scores: Floats, rope: float, higher_is_better: bool) -> list[str]:
    """A sentence if the rope seems to be in other units than the scores (NaN for a gap)."""
    if not rope or np.nanmin(scores) < 0 or (top := np.nanmax(scores)) > 100:
        return []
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
        return []
    return [
        f"The scores {seen}, but the rope is {rope:g}, which looks like {unit}. The rope is in the "
        f"scores' units: did you mean rope={meant:g} (--rope {meant:g})?"
    ]


def unit_cautions(
    sets: Sequence[Floats],
    labels: Sequence[str],
    names: Sequence[str],
    rope: float,
    higher_is_better: bool,
) -> list[str]:
    """Sentences on suspect units, given each data set's scores by algorithm (NaN for a gap)."""
    scores = np.concatenate(sets)
    if np.nanmin(scores) < 0 or np.nanmax(scores) > 100:
        return []
    found = rope_cautions(scores, rope, higher_is_better)
    # Losses may well differ a hundredfold between data sets; accuracies do not.
    groups = [("", names, list(scores.T))] + [("data set ", labels, list(sets))] * higher_is_better
    for kind, members, parts in groups:
        if fractions := _fractions_among_percent(members, parts):
            found.append(
                f"The scores of {kind}{listed(fractions)} look like fractions and the others like "
                "percent. If so the answer is wrong: put them all in one unit."
            )
    return found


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
