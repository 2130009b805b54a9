"""Whether higher or lower is better. It is stated or asked for, and never assumed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import Reading, ask, option, refusing, warn
from ab_pymc.tables.names import MERITS, direction_of, words

# Questions that arise only if higher is better (True), or only if lower is.
type OpenQuestions = tuple[tuple[bool, str, tuple[Reading, ...]], ...]


@dataclass(frozen=True)
class Direction:
    """What a table says of its direction. ``values`` has a column for each of the ``names``.

    ``stated`` is the source's own word, and ``metric`` what it calls the values. ``given_as`` is
    "losses" for an array or a dict that came to an argument of that name, "scores" for those of
    algorithms, and "table" for any other.
    """

    values: Floats
    names: Sequence[str]
    stated: bool | None
    metric: str | None
    given_as: Literal["losses", "scores", "table"]
    questions: OpenQuestions = ()

    def settle(self, asked: bool | None) -> bool:
        """What the caller asks for, or else what the table says. Refuse if neither says."""
        higher = self.ask_if_open(asked)
        if self._own() not in (None, higher):
            source = "The table" if self.stated is not None else f"The name {self.metric!r}"
            warn(
                "direction",
                f"{source} says that {'lower' if higher else 'higher'} is better, but it is "
                "ranked the other way, as asked.",
            )
        return bool(higher)

    def ask_if_open(self, asked: bool | None) -> bool | None:
        """The same, without the warning."""
        higher = self._own() if asked is None else arguments.flag("higher_is_better", asked)
        with refusing():
            if higher is None:
                objection = self._objection()
                if self.given_as == "losses" and objection is None:
                    higher = False
                else:
                    ask_direction(
                        self._question(objection), self.names, pd.DataFrame(self.values).mean()
                    )
            for where, text, readings in self.questions:
                if higher is None:
                    ask(f"Only if {'higher' if where else 'lower'} is better: {text}", *readings)
                elif where == higher:
                    ask(text, *readings)
        return higher

    def _own(self) -> bool | None:
        if self.stated is not None:
            return self.stated
        named = direction_of(self.metric)
        return None if named is False and _mostly_ones(self.values) else named

    def _objection(self) -> str | None:
        """Why these may not be losses."""
        if _mostly_ones(self.values):
            return "Most of the values are 1, and as losses each would be an error."
        if self.metric is not None:
            return f"The values are called {self.metric!r}, which does not settle it."
        merits = [name for name in self.names if not MERITS.isdisjoint(words(name))]
        return f"{merits[0]!r} is named like a score." if merits else None

    def _question(self, objection: str | None) -> str:
        text = f"Is higher or lower better? {objection or 'Nothing in the table says.'}"
        if self.given_as != "table" or self.metric or np.isin(self.values, (0, 1)).all():
            return text
        return f"{text} If these are predictions of one column, name it with {option('truth')}."


def ask_direction(question: str, names: Sequence[str], means: Any) -> None:
    """Ask, and show who would lead each way."""
    if np.isnan(means).all():
        raise InputError("Every result is missing. Give the table's numbers.")
    ways = (("scores", True, int(np.nanargmax(means))), ("losses", False, int(np.nanargmin(means))))
    ask(
        question,
        *(
            (f"as {kind}, {names[at]!r} leads with {means[at]:.4g}", {"higher_is_better": higher})
            for kind, higher, at in ways
        ),
    )


def _mostly_ones(values: Floats) -> bool:
    """Whether zeros and ones are ones more often than not, by two standard errors."""
    if not np.isin(np.nan_to_num(values[:100]), (0, 1)).all():
        return False
    ones, zeros = np.count_nonzero(values == 1), np.count_nonzero(values == 0)
    known = np.count_nonzero(~np.isnan(values))
    return ones + zeros == known and ones - zeros > 2 * np.sqrt(known)
