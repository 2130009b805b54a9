"""Whether higher or lower is better: one policy for every table."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.messages import warn
from ab_pymc.tables import vocabulary

# Warnings that a reader could not give, since each holds in one direction only.
type Stakes = tuple[tuple[bool, str], ...]

_TAKEN = "was taken as better"
_REMEDY = (
    "Give higher_is_better=True (--higher-is-better) if they are scores, or "
    "higher_is_better=False (--lower-is-better) if they are losses."
)


@dataclass(frozen=True)
class Direction:
    """The direction that a table suggests.

    ``basis`` is what tells it, if anything does. ``note`` is there unless the source stated it.
    ``doubt`` is a reason to think that it may be wrong.
    """

    higher: bool
    basis: str | None = None
    note: str | None = None
    doubt: str | None = None

    @classmethod
    def of(
        cls,
        stated: bool | None,
        metric: str | None,
        values: Floats,
        likely: bool | None = None,
        *,
        scores: bool = False,
    ) -> Self:
        """Follow the source, else the metric's name. ``scores`` are seldom losses by default."""
        if stated is not None:
            return cls(stated, "The table")
        name = metric or ""
        higher = vocabulary.is_merit(name) if likely is None else likely
        taken = f"{'Higher' if higher else 'Lower'} {_TAKEN}"
        ones = None if higher else _mostly_ones(values)
        if vocabulary.direction_of(name) is higher:
            return cls(higher, f"The name {name!r}", f"{taken}, from the name {name!r}.", ones)
        doubt = None
        if vocabulary.plain(name) not in ("", "value") and not vocabulary.is_detail(name):
            doubt = f"The values are called {name!r}, which could go either way"
        elif scores:
            doubt = "Nothing says whether high or low values are better"
        if doubt:
            doubt += f", so they are taken for {'scores' if higher else 'losses'}."
        return cls(higher, None, f"{taken}, by assumption: nothing says so.", doubt or ones)

    def settle(self, asked: bool | None, stakes: Stakes) -> bool:
        """What the caller asks for, or else this direction, with the warnings that it calls for."""
        higher = self.higher if asked is None else arguments.flag("higher_is_better", asked)
        for caution in self.cautions(asked, stakes):
            warn("data", caution)
        return higher

    def cautions(self, asked: bool | None, stakes: Stakes) -> list[str]:
        """The warnings of :meth:`settle`."""
        higher = self.higher if asked is None else asked
        found = [f"{self.doubt} {_REMEDY}"] if asked is None and self.doubt else []
        if self.basis and higher != self.higher:
            found.append(
                f"{self.basis} says that {'higher' if self.higher else 'lower'} is better, but it "
                "is ranked the other way, as asked. Leave the direction out to follow the table."
            )
        return found + [message for direction, message in stakes if direction == higher]


def is_guess(note: str) -> bool:
    """Whether this is a ``Direction.note``, which belongs beside the conclusion."""
    return note.startswith((f"Higher {_TAKEN}", f"Lower {_TAKEN}"))


def _mostly_ones(values: Floats) -> str | None:
    """Errors are seldom the rule. Columns of another kind beside them do not change that."""
    zero_one = values[:, ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)]
    ones, known = (zero_one == 1).sum(), (~np.isnan(zero_one)).sum()
    if zero_one.shape[1] < 2 or ones <= known / 2:
        return None
    return f"{ones / known:.0%} of the zero-one values are ones, and each was counted as an error."


def direction_of(name: str | None) -> bool | None:
    """Whether higher is better, if this is the exact name of a measure."""
    return vocabulary.direction_of(name or "")
