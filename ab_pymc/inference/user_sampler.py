"""A sampler that the user wrote: how it is called, and what its reply holds.

It takes either the PyMC model, or a log density on flat vectors. This module loads PyMC.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike, NDArray
from pymc.pytensorf import join_nonshared_inputs, rewrite_pregrad

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.external import DIVERGING, ExternalDraws, Layout, held_variables
from ab_pymc.inference.modelling import PYMC_LOCK, compiling_repeatably
from ab_pymc.inference.sampling import Sampling

type Arrays = dict[str, NDArray[Any]]

_FLAT = ("logp", "grad", "start", "draws", "seed")
_OF_A_RUN = ("draws", "chains", "seed", "random_seed")
_FORMS = "function(model, draws, chains, seed) or function(logp, grad, start, draws, seed)"


class BrokenDraws(InputError):
    """The sampler broke down in this run, which is no mistake in the call."""


class UserSampler:
    """Which of our values goes to each of the function's parameters. A mismatch is refused."""

    def __init__(self, function: Callable[..., Any], settings: Mapping[str, Any]) -> None:
        self._function, self._settings = function, dict(settings)
        signature = inspect.signature(function)
        named, takes_any = _named(signature)
        self.is_flat = next(iter(named), None) in _FLAT[:3]
        offered = (*_FLAT, *_OF_A_RUN) if self.is_flat else _OF_A_RUN
        self._roles = {name: name for name in named if name in offered}
        self.initvals = None
        if self.is_flat:
            for (name, parameter), role in zip(named.items(), _FLAT, strict=False):
                is_open = parameter.default is parameter.empty and name not in (*offered, *settings)
                self._roles |= {name: role} if is_open and role not in named else {}
            if "initvals" not in named:
                self.initvals = self._settings.pop("initvals", None)
        elif "model" in list(named)[1:]:  # as in pm.sample
            self._roles["model"] = "model"
        if takes_any:
            seed = "seed" if "seed" in named else "random_seed"
            usual = _FLAT if self.is_flat else ("draws", "chains", seed)
            self._roles |= {role: role for role in usual if role not in self._roles.values()}
        self._first = ["model"] * (not self.is_flat and "model" not in self._roles)
        if taken := [name for name in settings if name in self._roles]:
            raise InputError(
                f"{taken[0]!r} is given to your function in each run, so it is no setting. To "
                "choose where the chains start, give initvals."
            )
        if unknown := [name for name in self._settings if not (takes_any or name in named)]:
            raise InputError(
                f"Neither the target nor your function takes the setting {unknown[0]!r}."
            )
        try:
            signature.bind(*self._first, **self._roles, **self._settings)
        except TypeError as error:
            raise InputError(
                f"Your function cannot be called: {error}. Give that as a setting if it is one. "
                f"A sampler is {_FORMS}, with those names."
            ) from None

    def __call__(self, sampling: Sampling, **ours: Any) -> Any:
        seed = int(sampling.rng("function").integers(2**31))
        ours |= dict(zip(_OF_A_RUN, (sampling.draws, sampling.chains, seed, seed), strict=True))
        keywords = {name: ours[role] for name, role in self._roles.items()}
        return self._function(*(ours[role] for role in self._first), **keywords, **self._settings)


def _named(signature: inspect.Signature) -> tuple[dict[str, inspect.Parameter], bool]:
    """The parameters but for ``**keywords``, and whether there is that."""
    named = {n: x for n, x in signature.parameters.items() if x.kind is not x.VAR_KEYWORD}
    return named, len(named) < len(signature.parameters)


class FlatDensity:
    """The log density of the transformed variables, laid end to end, with their Jacobian."""

    def __init__(self, model: pm.Model) -> None:
        if model.discrete_value_vars:
            raise InputError(
                f"{model.discrete_value_vars[0].name!r} is discrete, so it has no place in a flat "
                "vector. Sum it out, or write a sampler that takes the model."
            )
        point = model.initial_point(0)
        self._shapes = {each.name: point[each.name].shape for each in model.value_vars}
        self.size = sum(point[name].size for name in self._shapes)
        (logp,), self._input = join_nonshared_inputs(point, [model.logp()], model.value_vars)
        self._graph = rewrite_pregrad(logp)

    def logp(self, x: ArrayLike) -> Any:
        """Of one vector, or of each along the last axis. It is -inf outside the support."""
        return np.fmax(self._each(self._logp, x), -np.inf)  # which turns NaN into that

    def grad(self, x: ArrayLike) -> Floats:
        """The gradient of :meth:`logp`, in the shape of ``x``."""
        return self._each(self._grad, x)

    def joined(self, point: Mapping[str, Any]) -> Floats:
        return np.concatenate([np.ravel(point[name]) for name in self._shapes])

    def split(self, vectors: Floats) -> Arrays:
        """The transformed variables, from a (chain, draw, element) array."""
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self._shapes.values()])
        parts = zip(self._shapes.items(), np.split(vectors, ends[:-1], axis=2), strict=True)
        return {name: x.reshape(x.shape[:2] + shape) for (name, shape), x in parts}

    @cached_property
    def _logp(self) -> Any:
        return self._compiled(self._graph)

    @cached_property  # only once it is asked for, as a model may have no gradient
    def _grad(self) -> Any:
        return self._compiled(pt.grad(self._graph, self._input))

    def _compiled(self, output: Any) -> Any:
        with compiling_repeatably():
            return pm.compile([self._input], output, trust_input=True)

    def _each(self, function: Any, given: ArrayLike) -> Any:
        x = np.array(given, self._input.dtype, order="C", ndmin=1)
        if x.shape[-1] != self.size:
            raise InputError(
                f"logp and grad take vectors of {self.size} numbers along the last axis, and were "
                f"given the shape {x.shape}."
            )
        with PYMC_LOCK:
            found = np.array([function(row) for row in x.reshape(-1, self.size)])
        return found.reshape(x.shape[:-1] + found.shape[1:])


def vectors_in(reply: Any, size: int) -> tuple[Floats, Mapping[str, Any]]:
    """A flat sampler's (chain, draw, element) array, and the statistics that came with it."""
    has_statistics = isinstance(reply, tuple) and len(reply) == 2 and isinstance(reply[1], Mapping)
    vectors, statistics = reply if has_statistics else (reply, {})
    if vectors is None or isinstance(vectors, Mapping):
        raise InputError(
            f"Your function returned {'None' if vectors is None else 'a dict'}. Return an array of "
            f"(chains, draws, {size}), or a pair of that and a dict of statistics."
        )
    return draws_in({"draws": vectors}, {"draws": [range(size)]})["draws"], statistics


def draws_in(reply: Any, layout: Layout) -> Arrays:
    """The (chain, draw, ...) array of each variable in the ``layout``."""
    held = held_variables(reply)
    for name in held.keys() & layout.keys():
        if isinstance(x := getattr(held[name], "values", held[name]), np.ndarray | list):
            chains = (np.asarray(chain) for chain in x)
            if any(x.dtype.kind == "f" and not np.isfinite(x).all() for x in chains):
                raise BrokenDraws(f"Some draws are NaN or infinite, in {name!r}.")
    return ExternalDraws.of(held, layout).variables


def statistics_in(held: Mapping[str, Any], shape: tuple[int, ...]) -> Arrays:
    """What the sampler said of each draw. A number for the run or for each chain is repeated."""
    found = {}
    for name, given in held.items():
        name = "diverging" if name in DIVERGING else name
        try:
            values = np.asarray(given)
        except ValueError:  # lists of unequal lengths
            values = np.array(None)
        if values.shape in ((), shape[:1]):
            values = np.broadcast_to(values.reshape(-1, 1), shape).copy()
        elif shape[0] == 1 and values.shape == shape[1:]:
            values = values[np.newaxis]
        if values.shape[:2] == shape and values.dtype.kind in "fiub":
            found[name] = values > 0 if name == "diverging" else values
        elif name in ("diverging", "energy"):  # which the diagnostics would silently go without
            raise InputError(
                f"Your function's {name!r} has the shape {values.shape}, but its draws have "
                f"{shape}. Give one number for each chain and draw."
            )
    return found
