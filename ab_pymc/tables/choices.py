"""What the user has said about a table's layout."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ab_pymc import arguments
from ab_pymc.errors import InputError
from ab_pymc.messages import option, warn
from ab_pymc.wording import quoted


@dataclass(frozen=True)
class Choices:
    """The arguments of ``read_table`` or ``read_scores`` that say what rows and columns mean."""

    layout: str | None = None
    id_column: tuple[str, ...] = ()
    model_column: str | None = None
    metric: str | None = None
    predictors: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    groups: str | None = None
    truth: str | None = None
    repeats: str = "refuse"
    labels: tuple[str, ...] = ()  # columns known to hold no results, such as a frame's index
    of_algorithms: bool = False  # read_scores has its own names for some options
    hint: str = ""  # where the options go, for a caller that does not take them itself
    strata: str | None = None
    by: str | None = None

    def __post_init__(self) -> None:
        if self.layout is not None:
            arguments.choice("layout", self.layout, ["wide", "long", "transposed"])
        arguments.choice("repeats", self.repeats, ["refuse", "mean"])
        for field in ("model_column", "metric", "groups", "truth", "strata", "by"):
            value = getattr(self, field)
            if not isinstance(value, str | None):
                raise InputError(f"{field} must be a name, not of type {type(value).__name__}.")

    @property
    def labelling(self) -> dict[str, str]:
        """The columns that label the examples, by the fact that each gives."""
        columns = {"group": self.groups, "stratum": self.strata, "part": self.by}
        return {fact: name for fact, name in columns.items() if name is not None}

    def option(self, name: str, value: Any = ...) -> str:
        """An option of ``read_table``, as the reader in use spells it."""
        own = {"predictors": "algorithms", "model_column": "algorithm_column"}
        return option(own.get(name, name) if self.of_algorithms else name, value)

    def warn(self, message: str) -> None:
        """Warn of a guess, in a message that names the options which settle it."""
        warn("data", message + self.hint)


def as_names(names: Any) -> tuple[str, ...]:
    """No name, one name or several, as a tuple."""
    if names is None:
        return ()
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return tuple(map(str, names if several else [names]))


def find(name: str, names: Iterable[str], what: str = "column") -> str:
    """The name as the table spells it, which may differ in case."""
    names = list(names)
    if name in names:
        return name
    alike = [other for other in names if other.casefold() == name.strip().casefold()]
    if len(alike) != 1:
        raise InputError(f"There is no {what} {name!r}. Choose from {quoted(names, 12)}.")
    return alike[0]


def among(wanted: Iterable[str], names: list[str]) -> list[str]:
    """Those of the wanted names that the table has, as it spells them."""
    known = {name.casefold() for name in names}
    return [find(name, names) for name in wanted if name.casefold() in known]


def spelled_alike(labels: Iterable[Any], plural: str) -> list[str]:
    """A warning for each distinct label that differs from an earlier one only as typing does."""
    seen: dict[str, str] = {}
    warnings = []
    for label in map(str, labels):
        folded = unicodedata.normalize("NFKC", label).casefold().strip(" .")
        if (other := seen.setdefault(folded, label)) != label:
            both = f"{other!r} and {label!r}"
            warnings.append(f"{both} count as two {plural}. If they are one, spell them alike.")
    return warnings
