"""What the user has said that a table's rows and columns mean."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import pandas as pd

from ab_pymc import arguments
from ab_pymc.errors import InputError
from ab_pymc.messages import option
from ab_pymc.wording import quoted

LOSSES = ("zero-one", "squared", "absolute", "log", "brier")
MISSING = ("refuse", "available", "drop-examples", "drop-models")
FACT_OPTIONS = ("truth", "groups", "by", "counts", "runs")  # and strata, which may name several
_MOST_LISTED = 6


@dataclass(frozen=True)
class Choices:
    """The arguments of ``read_table`` or ``read_scores``, but for those on a file's format."""

    layout: str | None = None
    id_column: tuple[str, ...] = ()
    model_column: str | None = None
    metric: str | None = None
    predictors: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    # Columns of facts about the examples.
    groups: str | None = None
    strata: tuple[str, ...] = ()  # from the outermost level in
    by: str | None = None
    counts: str | None = None
    runs: str | None = None
    truth: str | None = None
    # How to score predictions of the truth.
    loss: str | None = None
    positive: Any = None
    # What to do where a model has no result on an example, or several.
    missing: str = "refuse"
    repeats: str = "refuse"
    # Set by the caller, and never by the user.
    labels: tuple[str, ...] = ()  # columns known to hold no results, such as a frame's index
    of_algorithms: bool = False  # read_scores has its own names for some options

    def __post_init__(self) -> None:
        strata = self.strata if isinstance(self.strata, list | tuple) else [self.strata]
        if not all(isinstance(name, str | None) for name in strata):
            raise InputError("strata must be the name of a column, or a list of such names.")
        for field in ("id_column", "predictors", "ignore", "strata"):
            object.__setattr__(self, field, as_names(getattr(self, field)))
        for field in ("model_column", "metric", *FACT_OPTIONS):
            value = getattr(self, field)
            if not isinstance(value, str | None):
                raise InputError(f"{field} must be a name, not of type {type(value).__name__}.")
        if self.layout is not None:
            arguments.choice("layout", self.layout, ["wide", "long", "transposed"])
        if self.loss is not None:
            arguments.choice("loss", self.loss, LOSSES)
        arguments.choice("missing", self.missing, MISSING)
        arguments.choice("repeats", self.repeats, ["refuse", "mean"])

    @property
    def labelling(self) -> dict[str, str]:
        """The columns that label the examples, by the fact that each gives."""
        strata = {stratum_fact(level): name for level, name in enumerate(self.strata)}
        columns = {"group": self.groups, **strata, "part": self.by}
        return {fact: name for fact, name in columns.items() if name is not None}

    @property
    def facts(self) -> dict[str, str]:
        """The same, with the columns of true values, of counts and of runs."""
        columns = {"truth": self.truth, "count": self.counts, "run": self.runs}
        return self.labelling | {fact: name for fact, name in columns.items() if name is not None}

    @property
    def predicts_labels(self) -> bool:
        return self.truth is not None and self.loss in (None, "zero-one")

    def naming_models(self, column: str) -> dict[str, Any]:
        """The option that says which column names the models."""
        return {"algorithm_column" if self.of_algorithms else "model_column": column}

    def comparing(self, names: Sequence[str]) -> dict[str, Any]:
        """The option that says that all of these are to be compared."""
        listed = list(names) if len(names) <= _MOST_LISTED else "*"
        return {"algorithms" if self.of_algorithms else "predictors": listed}


def stratum_fact(level: int) -> str:
    """What the labels of this level of the strata are called among the facts."""
    return "stratum" + f" at level {level + 1}" * bool(level)


def strata_among[T](facts: Mapping[str, T]) -> list[T]:
    """Those of the facts that are levels of the strata, the outermost first."""
    return [facts[name] for name in map(stratum_fact, range(len(facts))) if name in facts]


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


def among(wanted: Iterable[str], names: Iterable[str]) -> list[str]:
    """Those of the wanted names that the table has, as it spells them."""
    names = list(names)
    known = {name.casefold() for name in names}
    return [find(name, names) for name in wanted if name.casefold() in known]


def chosen(names: Sequence[str], choices: Choices, what: str = "predictor") -> list[str]:
    """The models that ``predictors`` names or matches, in its order, less those in ``ignore``."""
    ignored, kept = among(choices.ignore, names), [] if choices.predictors else list(names)
    for wanted in (name for name in choices.predictors if name not in choices.ignore):
        matching = [name for name in names if fnmatchcase(name, wanted)]
        kept += among([wanted], names) or matching or [find(wanted, names, what)]
    return [name for name in dict.fromkeys(kept) if name not in ignored]


def refuse_unused(choices: Choices, models: Iterable[str], frames: Sequence[pd.DataFrame]) -> None:
    """An option that changes nothing is a typing error, or a misunderstanding."""
    known = list(dict.fromkeys([*models, *(name for frame in frames for name in frame)]))
    for name in choices.ignore:
        texts = (frame.select_dtypes(exclude="number") for frame in frames)
        if name not in known and not any((labels == name).any(axis=None) for labels in texts):
            find(name, known, "column, row or model")
    if choices.loss is not None and choices.truth is None:
        raise InputError(f"A loss needs the true values. Name them with {option('truth')}.")
    if choices.positive is not None and choices.loss not in ("log", "brier"):
        raise InputError(
            f"{option('positive')} names the class that probabilities are of. Give it with "
            f"{option('loss', 'brier')}, {option('loss', 'log')} or a metric, or leave it out."
        )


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
