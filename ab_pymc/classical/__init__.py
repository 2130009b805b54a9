"""Classical Bayes: finite tables, conjugate pairs, learning over predictors, and decisions.

Names load on first use, so that :func:`decide` needs NumPy alone.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ab_pymc.classical.decisions import decide
    from ab_pymc.classical.joint_table import JointTable
    from ab_pymc.classical.learning import PredictorPosterior, learn
    from ab_pymc.classical.noise import GaussianNoise, LabelFlips, LossBased
    from ab_pymc.classical.pairs import ConjugatePair, conjugate_pair

__all__ = [
    "ConjugatePair",
    "GaussianNoise",
    "JointTable",
    "LabelFlips",
    "LossBased",
    "PredictorPosterior",
    "conjugate_pair",
    "decide",
    "learn",
]

# The lightest first.
_MODULES = ["decisions", "joint_table", "pairs", "noise", "learning"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
