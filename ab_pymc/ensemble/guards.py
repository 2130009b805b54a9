"""Calls that scikit-learn's habits invite, and that would give weights which mean nothing."""

from collections.abc import Callable
from functools import wraps
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from ab_pymc.errors import InputError
from ab_pymc.tables.labels import is_labelled, matching

_FEWEST_GROUPS = 5  # fewer may be the weights of classes


def refuse_frozen(candidates: dict[str, Any]) -> None:
    """Cross-validation cannot refit what is frozen, and might score it on its training rows."""
    for name, candidate in candidates.items():
        nested = candidate.get_params(deep=True) if isinstance(candidate, BaseEstimator) else {}
        if any(isinstance(part, FrozenEstimator) for part in (candidate, *nested.values())):
            raise InputError(
                f"The candidate {name} is, or holds, a FrozenEstimator. Cross-validation cannot "
                "refit it, and would score it on rows that it may have been trained on. Unfreeze "
                'it, or give fitted candidates with cv="prefit" and a held-out set. Give a step '
                "that was fitted on other rows as FunctionTransformer(step.transform)."
            )


def refuse_reordered(**given: Any) -> None:
    """Rows go by position, unless their labels suggest another pairing."""
    labels = {name: value.index for name, value in given.items() if is_labelled(value)}
    for (first, ours), (second, theirs) in combinations(labels.items(), 2):
        if not ours.equals(theirs) and matching(theirs, ours) is not None:
            raise InputError(
                f"{first} and {second} have the same row labels in different orders. Give "
                f"{second}.to_numpy() to pair them by position, as scikit-learn does, or "
                f"{second}.loc[{first}.index] to pair them by label."
            )


def refusing_weights[Fit: Callable[..., Any]](fit: Fit) -> Fit:
    """Most estimators take ``sample_weight`` third, where this ``fit`` takes ``groups``."""

    @wraps(fit)
    def guarded(self: Any, *data: Any, **named: Any) -> Any:
        if len(data) > 2 and _may_be_weights(np.ravel(data[2])):
            raise InputError(
                "The third argument of fit could be sample weights, which are not supported. If "
                "these numbers label groups, give them by name: fit(X, y, groups=...)."
            )
        return fit(self, *data, **named)

    return guarded  # type: ignore[return-value]


def _may_be_weights(values: np.ndarray) -> bool:
    """Any numbers may be, unless they number groups in the order in which those first appear."""
    if values.dtype.kind not in "iuf":
        return False
    codes, labels = pd.factorize(values)
    return not (_FEWEST_GROUPS <= len(labels) < len(values) and (values == values[0] + codes).all())
