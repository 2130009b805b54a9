"""Pointwise log scores from ArviZ's cross-validation results, read without importing ArviZ."""

from collections.abc import Mapping
from itertools import permutations
from typing import Any

import numpy as np

from ab_pymc.errors import InputError
from ab_pymc.messages import warn
from ab_pymc.tables.labels import matching
from ab_pymc.tables.table import Table
from ab_pymc.wording import counted, listed, quoted

_TO_LOG_SCALE = {"log": 1.0, "negative_log": -1.0, "deviance": -0.5}


def is_result(value: Any) -> bool:
    """Whether this is what ``az.loo`` or one of its relatives returns."""
    return hasattr(value, "elpd_i") and hasattr(value, "n_data_points")


def pointwise_table(results: Mapping[Any, Any]) -> Table:
    """Each model's expected log predictive density of each observation left out."""
    scores = {name: _pointwise(name, result) for name, result in results.items()}
    (first_name, template), *_ = scores.items()
    axes = sorted(range(template.ndim), key=lambda axis: str(template.dims[axis]))
    columns: dict[Any, Any] = {}
    warnings = _warnings(results)
    for name, own in scores.items():
        ways = _ways_to_pair(own, template)
        if len(ways) > 1:
            raise InputError(
                f"The dimensions {ways[0]} of {name!r} fit {template.dims} of {first_name!r} in "
                "several ways, and may be transposed. Give every model the same dims."
            )
        column = own.transpose(*(ways[0][axis] for axis in axes)).to_series() if ways else None
        first = columns.setdefault(first_name, column)
        order = None if column is None else matching(column.index, first.index)
        if column is None or order is None:
            raise InputError(
                f"{first_name!r} and {name!r} were scored on different observations "
                f"({template.size:,} and {own.size:,}, matched by their coordinates). Fit every "
                "model to the same data, with the same coords."
            )
        columns[name] = column.iloc[order]
    notes = ["The values are pointwise log scores (elpd) from ArviZ; higher is better."]
    for text in warnings:
        warn("loo", text)
    ids = first.index
    return Table(
        np.column_stack(list(columns.values())),
        list(columns),
        higher_is_better=True,
        ids=[" / ".join(map(str, key)) for key in ids] if ids.nlevels > 1 else ids.to_numpy(),
        notes=notes,
        warnings={"loo": " ".join(warnings)} if warnings else {},
        metric="elpd",
    )


def _pointwise(name: Any, result: Any) -> Any:
    if not is_result(result) or result.elpd_i is None:
        raise InputError(
            f"{name!r} has no pointwise log scores. Give az.loo(idata, pointwise=True) for every "
            "model."
        )
    if getattr(result, "subsample_size", None) is not None:
        raise InputError(
            f"{name!r} was scored on a subsample of the observations. Give az.loo's result."
        )
    scores = result.elpd_i
    if scores.ndim == 0:
        raise InputError(f"{name!r} was scored on a single observation, too few to compare on.")
    return scores * _TO_LOG_SCALE[result.scale]


def _ways_to_pair(scores: Any, template: Any) -> list[tuple[Any, ...]]:
    """The orders of its dimensions that fit the template's, by their names or else their labels."""

    def fits(ours: Any, theirs: Any) -> bool:
        if ours in template.dims or theirs in scores.dims:
            return bool(ours == theirs)
        return matching(scores.get_index(ours), template.get_index(theirs)) is not None

    orders = permutations(scores.dims) if scores.ndim == template.ndim else ()
    return [dims for dims in orders if all(map(fits, dims, template.dims))]


def _warnings(results: Mapping[Any, Any]) -> list[str]:
    warnings, unreliable = [], []
    for name, result in results.items():
        if result.pareto_k is not None and result.good_k is not None:
            bad = int((np.asarray(result.pareto_k) > result.good_k).sum())
            if bad:
                unreliable.append(f"{counted(bad, 'observation')} of {name!r}")
    if unreliable:
        warnings.append(
            f"Pareto k is too high for {listed(unreliable)}, so those log scores are unreliable. "
            "Mend them with az.loo_moment_match or az.reloo, or use az.loo_kfold."
        )
    kinds = {str(getattr(result, "kind", None)) for result in results.values()}
    if len(kinds) > 1:
        warnings.append(
            f"The log scores come from different methods, {quoted(sorted(kinds))}, which can "
            "favour one model. Use one method for all."
        )
    return warnings
