"""Agnostic Bayes in PyMC: how probable is it that each predictor is truly the best?

Start with :func:`compare`. Names load on first use, so that importing the package is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ab_pymc.compile_cache import fall_back_if_read_only
from ab_pymc.errors import ConvergenceWarning, DataWarning, InputError
from ab_pymc.old_pickles import keep_former_modules

if TYPE_CHECKING:
    from ab_pymc.agnostic.compare import compare, loss_model
    from ab_pymc.agnostic.exact import prob_beats
    from ab_pymc.agnostic.posterior import Pair
    from ab_pymc.agnostic.result import Comparison
    from ab_pymc.classical.decisions import decide
    from ab_pymc.inference.agreement import Check
    from ab_pymc.inference.diagnostics import Diagnostics
    from ab_pymc.io.reader import read_table
    from ab_pymc.io.saved import load
    from ab_pymc.tables.losses import loss_table
    from ab_pymc.tables.table import Table
    from ab_pymc.validation.calibrate import Calibration, calibrate
    from ab_pymc.validation.report import Validation
    from ab_pymc.validation.validate import validate

__version__ = "0.1.0"

fall_back_if_read_only()
keep_former_modules()

_HOMES = {
    "Calibration": "validation.calibrate",
    "Check": "inference.agreement",
    "Comparison": "agnostic.result",
    "Diagnostics": "inference.diagnostics",
    "Pair": "agnostic.posterior",
    "Table": "tables.table",
    "Validation": "validation.report",
    "calibrate": "validation.calibrate",
    "compare": "agnostic.compare",
    "decide": "classical.decisions",
    "load": "io.saved",
    "loss_model": "agnostic.compare",
    "loss_table": "tables.losses",
    "prob_beats": "agnostic.exact",
    "read_table": "io.reader",
    "validate": "validation.validate",
}
_PACKAGES = ("algorithms", "classical", "conjugate", "ensemble", "examples", "laboratory", "plots")

__all__ = [
    "Calibration",
    "Check",
    "Comparison",
    "ConvergenceWarning",
    "DataWarning",
    "Diagnostics",
    "InputError",
    "Pair",
    "Table",
    "Validation",
    "calibrate",
    "compare",
    "decide",
    "load",
    "loss_model",
    "loss_table",
    "prob_beats",
    "read_table",
    "validate",
]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*__all__, *_PACKAGES])
