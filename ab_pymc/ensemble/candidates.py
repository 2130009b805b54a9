"""From named estimators and parameter grids to one flat dict of candidates."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import ParameterGrid

from ab_pymc.errors import InputError
from ab_pymc.messages import warn
from ab_pymc.wording import listed


def named_estimators(estimators: Any) -> dict[str, Any]:
    """The list of (name, estimator) as a dict; empty for anything else, such as one estimator."""
    if isinstance(estimators, list | tuple) and all(map(_is_named, estimators)):
        return dict(estimators)
    return {}


def expand(estimators: Any, param_grid: Any) -> dict[str, Any]:
    """Every candidate by name. The grid's keys are those that ``set_params`` would take."""
    grids = [param_grid] if isinstance(param_grid, Mapping) else list(param_grid or [])
    if hasattr(estimators, "fit"):
        return dict(_variants(type(estimators).__name__, estimators, grids))
    named = named_estimators(estimators)
    if not named:
        raise InputError(
            "estimators must be a list of (name, estimator) pairs, or one estimator with a "
            f"param_grid, not {estimators!r}."
        )
    if len(named) < len(estimators) or any("__" in name for name in named):
        raise InputError("Give each estimator a name of its own, without a double underscore.")
    for key in (key for grid in grids for key in grid):
        if key.partition("__")[0] not in named or "__" not in key:
            raise InputError(
                f"The param_grid key {key!r} must start with an estimator's name, as in "
                f"'{next(iter(named))}__{key.rpartition('__')[2]}'."
            )
    variants = []
    for name, estimator in named.items():
        prefix = f"{name}__"
        own = [
            {k.removeprefix(prefix): v for k, v in g.items() if k.startswith(prefix)} for g in grids
        ]
        variants += _variants(name, estimator, list(filter(None, own)))
    return dict(variants)


def refuse_frozen(candidates: dict[str, Any]) -> None:
    """Cross-validation cannot refit what is frozen, and would score it on its training rows."""
    with_frozen_step = []
    for name, candidate in candidates.items():
        nested = candidate.get_params(deep=True) if isinstance(candidate, BaseEstimator) else {}
        frozen = [p for p in (candidate, *nested.values()) if isinstance(p, FrozenEstimator)]
        if any(is_classifier(part) or is_regressor(part) for part in frozen):
            raise InputError(
                f"The candidate {name} is, or holds, a FrozenEstimator. Cross-validation cannot "
                "refit it, and would score it on rows that it may have been trained on. Give "
                'fitted candidates with cv="prefit" and a held-out set, or unfreeze it.'
            )
        with_frozen_step += [name] * bool(frozen)
    if with_frozen_step:
        warn(
            "frozen-step",
            f"A step of {listed(with_frozen_step)} is a FrozenEstimator, which no fold refits. If "
            "it was fitted on these rows, its held-out loss is too low: unfreeze it, or use "
            'cv="prefit" with a held-out set.',
        )


def _is_named(item: Any) -> bool:
    is_pair = isinstance(item, list | tuple) and len(item) == 2
    return is_pair and isinstance(item[0], str) and hasattr(item[1], "fit")


def _variants(name: str, estimator: Any, grids: list[Any]) -> list[tuple[str, Any]]:
    if not any(grids):
        return [(name, estimator)]
    variants, seen = [], Counter[str]()
    try:
        for settings in ParameterGrid(grids):
            shown = ", ".join(f"{key}={value!r}" for key, value in settings.items())
            title = f"{name}({' '.join(shown.split())})"
            seen[title] += 1  # two settings can print alike
            title += f" #{seen[title]}" if seen[title] > 1 else ""
            variants.append((title, clone(estimator).set_params(**clone(settings, safe=False))))
    except (TypeError, ValueError) as error:
        raise InputError(f"The param_grid does not suit {name}: {error}") from error
    return variants
