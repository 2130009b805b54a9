"""What opens the results that earlier releases stored.

A pickle names each class by its module, so the classes that have moved still answer there.
A former module or package needs only its lines in the table. A module that is still there, and
that a class has left, also says ``__getattr__ = moved_from(__name__)``.
"""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Self

# Where each class was when it could be pickled, and where it is now.
MOVED = {
    "agnostic.cells.Cells": "agnostic.models.cells.Cells",
    "agnostic.cells.UnseenCorners": "agnostic.models.cells.UnseenCorners",
    "agnostic.closed_forms.DirichletForm": "agnostic.exact.closed_forms.DirichletReference",
    "agnostic.closed_forms.EfronForm": "agnostic.exact.closed_forms.EfronReference",
    "agnostic.closed_forms.StudentForm": "agnostic.exact.closed_forms.StudentReference",
    "agnostic.closed_forms.Pair": "agnostic.exact.closed_forms.Pair",
    "agnostic.corners.UnseenCorners": "agnostic.models.cells.UnseenCorners",
    "agnostic.dirichlet.DirichletPosterior": "agnostic.models.dirichlet.DirichletPosterior",
    "agnostic.efron.EfronBootstrap": "agnostic.models.efron.EfronBootstrap",
    "agnostic.groups.Grouping": "agnostic.problem.Grouping",
    "agnostic.moments.VectorMoments": "old_pickles.Retired",
    "agnostic.outlook.Outlook": "agnostic.sample_size.Outlook",
    "agnostic.pair.Pair": "agnostic.exact.closed_forms.Pair",
    "agnostic.posterior.Chains": "agnostic.models.posterior.Chains",
    "agnostic.risks.RiskMap": "agnostic.models.weights.RiskMap",
    "agnostic.standing.Difference": "agnostic.margins.Difference",
    "agnostic.student.StudentPosterior": "agnostic.models.student.StudentPosterior",
    "agnostic.student.Update": "old_pickles.Retired",
    "classical.pairs.ConjugatePair": "classical.joint_table.ConjugatePair",
    "conjugate.joint.Joint": "conjugate.family.Joint",
    "inference.agreement.Check": "inference.check.Check",
    "inference.agreement.Panel": "inference.check.Panel",
    "infinite.built_in.LeastSquares": "infinite.classes.LeastSquares",
    "infinite.built_in.Logistic": "infinite.classes.Logistic",
    "infinite.built_in.Pinball": "infinite.classes.Pinball",
    "infinite.built_in.Thresholds": "infinite.classes.Thresholds",
    "infinite.own.Estimators": "infinite.classes.Estimators",
    "infinite.own.Parametric": "infinite.classes.Parametric",
    "validation.verdict.CaseRow": "validation.examination.CaseRow",
    "validation.verdict.Outcome": "validation.examination.Outcome",
    "metrics.metric.Predictions": "tables.predictions.Predictions",
    "agnostic.table.Table": "tables.table.Table",
    "algorithms.hierarchical_fit.Fit": "algorithms.hierarchical_t.HierarchicalRun",
    "algorithms.hierarchical_run.HierarchicalRun": "algorithms.hierarchical_t.HierarchicalRun",
    "algorithms.loss_tables.LossTables": "algorithms.wins.LossTables",
    "classical.label_flips.LabelFlips": "classical.noise.LabelFlips",
}

# Formats 1 and 2 kept warnings among the notes, without names. These are their words, which can
# no longer change, and no other code reads a message.
STORED_WARNING = "stored-warning"
_DROPPED = re.compile(r"Dropped [\d,]+ of [\d,]+ models for lack of results")
_NAMED = {
    "few-differences": "The leaders, ",
    "heavy-prior": "The prior moves ",
    "few-groups": r"There are only \d groups",
    "small-strata": "Some strata are too small",
    "spelled-alike": ".* count as two strata",
}
_NO_WARNING = re.compile(
    r"The draws are direct|Efron's bootstrap makes no|Not pooled|[\d,]+ predictors are close"
    r"|(Higher|Lower) was taken as better, from the name"
)


def reading_warnings(notes: Sequence[str]) -> dict[str, str]:
    """The warnings among the notes of a table that was stored in format 1 or 2."""
    dropped = " ".join(filter(_DROPPED.search, notes))
    return {"dropped-predictors": dropped} if dropped else {}


def sorted_out(notes: Sequence[str], found: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The notes of format 1 or 2, as notes and warnings. ``found`` are the warnings found anew."""
    warnings: dict[str, str] = {}
    for note in notes:
        if not _NO_WARNING.match(note):
            name = next((x for x, words in _NAMED.items() if re.match(words, note)), STORED_WARNING)
            warnings[name] = f"{warnings.get(name, '')} {note}".strip()
    return list(filter(_NO_WARNING.match, notes)), dict(found) | warnings


class Retired:
    """Stands in for a class that only held steps of the work, which are now worked out again."""

    def __new__(cls, *fields: Any) -> Self:
        return super().__new__(cls)


def moved_from(module: str) -> Callable[[str], Any]:
    """The ``__getattr__`` of a module that classes have left."""

    def find(name: str) -> Any:
        if (home := MOVED.get(f"{module}.{name}".removeprefix("ab_pymc."))) is None:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        package, _, name = home.rpartition(".")
        return getattr(import_module(f"ab_pymc.{package}"), name)

    return find


class _FormerModules:
    """Python's last resort for an import, so that it never hides a module that exists."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if any(f"ab_pymc.{former}".startswith(f"{name}.") for former in MOVED):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave it to Python."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = moved_from(module.__name__)


def keep_former_modules() -> None:
    """Let ``pickle`` find the former modules. Nothing is imported until it asks for a class."""
    sys.meta_path.append(_FormerModules())
