"""Which columns of a table name the data set, the run, the fold and the algorithm."""

import re
from dataclasses import dataclass

import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.tables import vocabulary
from ab_pymc.tables.choices import find, option, quoted
from ab_pymc.tables.columns import is_numeric, is_text

_NOUNS = {
    "dataset": {"dataset", "data set", "datasets", "data", "db", "task", "benchmark", "problem"},
    "run": {*vocabulary.REPEATS, "runs", "iter", "repeats", "random state"},
    "fold": {"fold", "folds", "cv fold", "kfold", "k fold", "split", "resample", "cv"},
    "algorithm": {*vocabulary.MODELS, "algorithms", "algo", "alg", "clf"},
}
_NUMBERED_FOLD = r"(?i)(fold|split|cv|resample)[ _-]?\d+.*"


@dataclass(frozen=True)
class Columns:
    """What the user has said about the table: the arguments of ``read_scores``."""

    dataset: str | None = None
    run: str | None = None
    fold: str | None = None
    algorithm: str | None = None
    metric: str | None = None
    algorithms: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()


@dataclass(frozen=True)
class FoldRoles:
    """Column names by what they hold.

    ``folds_are_named`` is False for splits and resamples, which need not be the folds of one run.
    """

    dataset: str | None
    run: str | None
    fold: str | None
    algorithm: str | None
    values: list[str]
    unused: list[str]
    folds_are_named: bool

    @property
    def folds_across(self) -> bool:
        """Whether each fold has a column of its own."""
        return bool(self.algorithm) and len(self.values) > 1

    def notes(self) -> tuple[str, ...]:
        """How the columns were read."""
        named = {"data sets": self.dataset, "runs": self.run, "folds": self.fold}
        named["algorithms"] = self.algorithm
        parts = [f"{role} in {name!r}" for role, name in named.items() if name]
        parts.append(f"scores in {quoted(self.values)}")
        notes = [f"Found {', '.join(parts)}."]
        if self.algorithm and not (self.fold or self.folds_across):
            notes.append("Several scores on one data set are paired by their order.")
        if self.unused:
            notes.append(f"Left out {quoted(self.unused)}.")
        return tuple(notes)


def assign_roles(frame: pd.DataFrame, columns: Columns) -> FoldRoles:
    """Follow what was said, and judge the other columns by name and content."""
    said = {role: getattr(columns, role) for role in _NOUNS}
    found = {role: find(name, frame.columns) for role, name in said.items() if name is not None}
    free = [name for name in frame if name not in found.values()]
    for role in _NOUNS:
        if role not in found and (name := _named(role, frame, free)):
            found[role] = name
            free.remove(name)
    text = [name for name in free if is_text(frame[name])]
    for name in text:
        numbered = frame[name].dropna().astype(str).str.fullmatch(_NUMBERED_FOLD).all()
        role = "fold" if numbered else "dataset"
        # A lone column of text names the data sets, whatever it is called.
        if role not in found and (numbered or len(text) == 1):
            found[role] = name
            free.remove(name)
    values = [name for name in free if name not in text and not _is_detail(name, frame)]
    if "algorithm" in found:
        values = _score_columns(frame, values, columns.metric, "fold" in found)
    elif columns.metric is not None:
        raise InputError(
            f"{option('metric')} chooses the scores of a long table, but no column names the "
            f"algorithms. Give it with {option('algorithm_column')}."
        )
    unused = [n for n in free if n not in values and not vocabulary.is_unnamed(n)]
    _refuse_unclear(frame, found, values, [name for name in unused if name in text])
    folds = [found["fold"]] if "fold" in found else values * ("algorithm" in found)
    named = columns.fold is not None or all("fold" in name.lower() for name in folds)
    dataset, run, fold, algorithm = map(found.get, _NOUNS)
    return FoldRoles(dataset, run, fold, algorithm, values, unused, bool(folds) and named)


def _named(role: str, frame: pd.DataFrame, free: list[str]) -> str | None:
    """The column whose name says that it has this role, unless it holds scores."""
    names = [
        name
        for name in free
        if vocabulary.noun(name) in _NOUNS[role]
        and not (is_numeric(frame[name]) and (frame[name].dropna() % 1).any())
    ]
    varying = [name for name in names if frame[name].nunique() > 1] or names[:1]
    if len(varying) > 1:
        raise InputError(
            f"Columns {quoted(varying)} could each name the {role}. Choose one with "
            f"{option(f'{role}_column')}, and leave out any other with {option('ignore')}."
        )
    return varying[0] if varying else None


def _is_detail(name: str, frame: pd.DataFrame) -> bool:
    """Whether a column of numbers is an id, a timing or a summary, and so no one's scores."""
    aside = vocabulary.DETAILS | vocabulary.WEIGHTS | vocabulary.STATISTICS - {"accuracy"}
    timing = vocabulary.words(name)[-1:] in [("time",), ("seconds",)]
    numbering = frame[name].tolist() in (list(range(len(frame))), list(range(1, len(frame) + 1)))
    return (
        timing
        or vocabulary.is_id(name)
        or vocabulary.is_unnamed(name)
        or vocabulary.plain(name) in aside
        or (numbering and len(frame) > 3 and name == frame.columns[0])
    )


def _score_columns(
    frame: pd.DataFrame, values: list[str], metric: str | None, has_folds: bool
) -> list[str]:
    """The one column of a long table's scores, or a column for each fold."""
    if metric is not None:
        return [find(metric, frame.columns)]
    across = [name for name in values if re.fullmatch(_NUMBERED_FOLD, name)]
    if len(across) > 1 and not has_folds:
        return across
    measures = list(filter(vocabulary.is_measure, values)) or values
    if len(measures) != 1:
        raise InputError(
            f"Which column holds the scores? Choose one of {quoted(measures or frame.columns, 12)} "
            f"with {option('metric')}. If each column is a data set, transpose the table."
        )
    return measures


def _refuse_unclear(
    frame: pd.DataFrame, found: dict[str, str], values: list[str], text: list[str]
) -> None:
    varying = [name for name in text if frame[name].nunique() > 1]
    if varying and "dataset" not in found:
        raise InputError(
            f"What do columns {quoted(varying)} name? Say so with {option('dataset_column')} or "
            f"{option('algorithm_column')}, or leave them out with {option('ignore')}."
        )
    if "algorithm" not in found and values and all(map(_is_bare_measure, values)):
        raise InputError(
            f"No algorithms found: {quoted(values)} names a measure. Give the column that names "
            f"the algorithms with {option('algorithm_column')}."
        )


def _is_bare_measure(name: str) -> bool:
    """True of "accuracy", but not of "svm_accuracy"."""
    words = [word for word in vocabulary.words(name) if word not in ("test", "train")]
    return bool(words) and all(map(vocabulary.is_measure, words))
