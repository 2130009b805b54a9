"""The posteriors that common slips give. In a conjugate family, each is again a closed form."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ab_pymc.errors import InputError
from ab_pymc.inference.judging import DATA_TWICE, NO_JACOBIAN, PRIOR_LEFT_OUT

type Change = Callable[[Any], Any]

_NOTHING = 1e-12  # stands for 0, which no prior may have
_RATE_FOR_SCALE = "A rate was given where a scale belongs, or the reverse."
_INVERSE = "A precision was given where a variance belongs, or the reverse."
_SQUARE = "A standard deviation was given where a variance belongs, or the reverse."

# Draws may be right, and of another quantity. These changes would make them the one asked for.
MISNAMED: list[tuple[str, str, Change]] = [
    ("variance", _SQUARE, np.square),
    ("variance", _INVERSE, np.reciprocal),
    ("precision", _INVERSE, np.linalg.pinv),
    ("rate", _RATE_FOR_SCALE, np.reciprocal),
]


def slipped_posteriors(prior: Any, data: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each slip in words, with its posterior where that is a proper one."""
    for words, make in _slips(prior, data):
        with suppress(InputError):
            yield words, make()


def _slips(prior: Any, data: dict[str, Any]) -> Iterator[tuple[str, Callable[[], Any]]]:
    fields, posterior = prior._fields(), prior.update(**data)
    of_variance = "variance" in prior._PARAMETERS

    def changed(family: Any, **changes: Change) -> Any:
        own = {name: change for name, change in changes.items() if name in fields}
        return replace(family, **{n: change(getattr(family, n)) for n, change in own.items()})

    def before(**changes: Change) -> Any:
        return changed(prior, **changes).update(**data)

    def without_prior() -> Any:
        weights = dict.fromkeys(["alpha", "beta", "kappa", "precision", "scatter"], _vanishing)
        return before(**weights, sd=lambda sd: sd / _NOTHING, nu=lambda _: len(prior.mu))

    def with_more(make: Callable[[], Any], count: float) -> Any:
        """With the density times (the parameter) ** count, as a flat prior or a Jacobian has it."""
        shapes = ["alpha", "beta"] if prior._PARAMETERS == ("p",) else ["alpha"]
        step = -count if of_variance else count
        return changed(make(), **dict.fromkeys(shapes, lambda shape: shape + step))

    yield DATA_TWICE, lambda: posterior.update(**data)
    yield "The data were left out.", lambda: prior
    yield PRIOR_LEFT_OUT, without_prior
    if "alpha" in fields:
        # Under a flat prior, each mean that is integrated out costs the variance half a count.
        means = np.size(fields.get("mu", ()))
        yield PRIOR_LEFT_OUT, partial(with_more, without_prior, 1 + means / 2)
        yield NO_JACOBIAN, partial(with_more, lambda: posterior, -1)
    if of_variance or prior._PARAMETERS == ("rate",):
        yield _RATE_FOR_SCALE, partial(before, beta=np.reciprocal)
        yield _RATE_FOR_SCALE, partial(changed, posterior, beta=np.reciprocal)
    for name in fields.keys() & {"precision", "scatter"}:
        yield _INVERSE, partial(before, **{name: np.linalg.inv})
        yield _INVERSE, partial(changed, posterior, **{name: np.linalg.inv})
    if "sd" in fields:
        for change in (np.square, np.sqrt):
            yield _SQUARE, partial(changed, posterior, sd=change)
            for names in (["sd"], ["noise_sd"], ["sd", "noise_sd"]):
                yield _SQUARE, partial(before, **dict.fromkeys(names, change))


def _vanishing(weight: Any) -> Any:
    return _NOTHING * weight
