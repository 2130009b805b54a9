"""A pickle names each class by its module, so the classes that have moved still answer there."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any, Self

# Where each class was when it could be pickled, and where it is now. The old module is gone.
_MOVED = {
    "agnostic.corners.UnseenCorners": "agnostic.cells.UnseenCorners",
    "agnostic.moments.VectorMoments": "old_pickles.Retired",
    "agnostic.pair.Pair": "agnostic.closed_forms.Pair",
    "algorithms.hierarchical_fit.Fit": "algorithms.hierarchical_run.HierarchicalRun",
    "algorithms.loss_tables.LossTables": "algorithms.wins.LossTables",
    "classical.label_flips.LabelFlips": "classical.noise.LabelFlips",
    "agnostic.table.Table": "tables.table.Table",
}


class Retired:
    """Stands in for a class that only held steps of the work, which are now worked out again."""

    def __new__(cls, *fields: Any) -> Self:
        return super().__new__(cls)


class _FormerModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        home = _MOVED.get(f"{self.__name__}.{name}".removeprefix("ab_pymc."))
        if home is None:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        module, _, name = home.rpartition(".")
        return getattr(import_module(f"ab_pymc.{module}"), name)


def keep_former_modules() -> None:
    """Let ``pickle`` find the former modules. Nothing is imported until it asks for a class."""
    for former in _MOVED:
        name = f"ab_pymc.{former.rpartition('.')[0]}"
        sys.modules.setdefault(name, _FormerModule(name))
