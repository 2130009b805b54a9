"""From a PyMC model to machine code that nutpie can call, with the package's one cache.

``nutpie.compile_pymc_model`` takes several seconds for every model, and fixes its size. Here
whatever depends on the data alone is worked out first and becomes an input. What is left is the
model's *graph*, which is compiled once and serves every model that has the same one, whatever its
data and its size. PyTensor keeps most of that work on disk, so a later process takes a second.

Data are ``pm.Data``, and named constants in transforms. This module loads PyMC and nutpie.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import count
from typing import Any, Self

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from nutpie.compile_pymc import CompiledPyMCModel
from pymc.initial_point import make_initial_point_expression
from pytensor.compile import Mode, SharedVariable
from pytensor.graph import Variable, clone_replace
from pytensor.graph.traversal import ancestors, toposort

from ab_pymc.arguments import Floats
from ab_pymc.inference.modelling import PYMC_LOCK

POSITION = "position"  # what nutpie calls the free variables, transformed and end to end

_UNCOMPILED = Mode(linker="py", optimizer=None)
_UNUSED_FIELDS = [
    "dims",
    "_coords",
    "_shapes",
    "shared_data",
    "shared_var_keys",
    "logp_func",
    "expand_func",
]
_SIZE, _NUMBERS = numba.int64, numba.types.CPointer(numba.float64)


@dataclass(frozen=True)
class _Graph:
    """The steps from the free variables and the data to the log density and then the outputs.

    Two graphs are equal if they do the same steps, so one can never stand in for another model.
    """

    steps: Hashable
    free: Sequence[Variable] = field(compare=False)
    data: Sequence[Variable] = field(compare=False)
    results: Sequence[Variable] = field(compare=False)


class Compiled:
    """A model ready for ``nutpie.sample``, and the ``outputs`` to be read off its draws."""

    def __init__(self, model: pm.Model, outputs: Mapping[str, Variable]) -> None:
        results = [model.logp(), *model.replace_rvs_by_values(list(outputs.values()))]
        graph = _graph_of(model.value_vars, results)
        starts = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=model.rvs_to_transforms,
            initval_strategies={},
            return_transformed=True,
        )
        self.model, self._names = model, list(outputs)
        self._arrays = pytensor.function([], [*starts, *graph.data], mode=_UNCOMPILED)
        self._read_data()
        with model:  # or PyMC would take its settings from a model that the caller has open
            self._log_density, self._outputs = _compile(graph)
        self._keep_position = _keep_position()

    def with_present_data(self) -> Self:
        """The same code, with whatever the model's data have been set to since."""
        other = copy(self)
        other._read_data()
        return other

    def _read_data(self) -> None:
        # The errors are such as log 0, on the side of a switch that is not taken.
        with PYMC_LOCK, np.errstate(all="ignore"):
            arrays, count = self._arrays(), len(self.model.free_RVs)
        self._size = sum(each.size for each in arrays[:count])
        self._packed = _packed(arrays[:count], arrays[count:])

    def for_nutpie(self, start: Callable[[int], Floats] | None = None) -> CompiledPyMCModel:
        size = self._size
        return CompiledPyMCModel(
            compiled_logp_func=self._log_density,
            compiled_expand_func=self._keep_position,
            # Our transforms put the posterior near 0, where a prior's mean may be far from it.
            initial_point_func=start
            or (lambda seed: np.random.default_rng(seed).uniform(-1, 1, size)),
            user_data=self._packed,
            _n_dim=size,
            n_expanded=size,
            shape_info=([POSITION], None, [(size,)]),
            **dict.fromkeys(_UNUSED_FIELDS),
        )

    def outputs(self, positions: Floats) -> dict[str, Floats]:
        """Each output at every one of the (chain, draw, position) array's positions."""
        data = self._packed, self._packed.view(float)
        first = self._outputs(positions[0, 0], *data)
        record = np.dtype([("", value.dtype, value.shape) for value in first])
        each = (self._outputs(position, *data) for chain in positions for position in chain)
        records = np.fromiter(each, record, positions[..., 0].size).reshape(positions.shape[:2])
        return {name: records[f"f{k}"] for k, name in enumerate(self._names)}


def _graph_of(free: Sequence[Variable], results: Sequence[Variable]) -> _Graph:
    """Cut the graph wherever a step on the free variables takes in something made from data."""
    nodes = list(toposort(results))
    moving = set(free)
    from_data = {each for each in ancestors(results) if _is_data(each)}
    for node in nodes:
        are_arrays = all(isinstance(each.type, pt.TensorType) for each in node.outputs)
        if not (are_arrays and moving.isdisjoint(node.inputs)):
            moving.update(node.outputs)
        elif not from_data.isdisjoint(node.inputs):
            from_data.update(node.outputs)
    nodes = [node for node in nodes if node.outputs[0] not in from_data]
    used = [*(each for node in nodes for each in node.inputs), *results]
    data = list(dict.fromkeys(each for each in used if each in from_data))
    data.sort(key=lambda each: None in each.type.shape)  # those of known size get a fixed place
    made = [*free, *data, *(each for node in nodes for each in node.outputs)]
    place = {each: number for number, each in enumerate(made)}
    steps = (
        len(free),
        tuple(each.type for each in made),
        tuple((node.op, len(node.inputs)) for node in nodes),
        tuple(place[each] if each in place else each.signature() for each in used),
    )
    return _Graph(steps, free, data, results)


def _is_data(variable: Variable) -> bool:
    is_named_constant = isinstance(variable, pt.TensorConstant) and variable.name is not None
    return isinstance(variable, SharedVariable) or is_named_constant


def _packed(free: Sequence[NDArray[Any]], data: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
    """One array of 8-byte words, since nutpie hands back a single pointer.

    It holds its own length, every variable's shape, and then the data, as integers or floats.
    """
    shapes = [length for each in (*free, *data) for length in each.shape]
    words = [
        each.ravel().astype(float if each.dtype.kind == "f" else np.int64).view(np.int64)
        for each in data
    ]
    return np.concatenate([[1 + len(shapes) + sum(map(len, words)), *shapes], *words])


def _unpacked(graph: _Graph, position: Any, integers: Any, floats: Any) -> dict[Variable, Variable]:
    """Each free variable as a part of the position, and the data as parts of the packed words."""
    lengths = (integers[at] for at in count(1))
    header = 1 + sum(each.ndim for each in (*graph.free, *graph.data))
    parts = {}
    for variables, start in ((graph.free, 0), (graph.data, header)):
        for each in variables:
            words = floats if "float" in each.dtype else integers
            source = position if variables is graph.free else words
            shape = [known or read for known, read in zip(each.type.shape, lengths, strict=False)]
            end = start + math.prod(shape)
            value = source[start:end].reshape(shape) if shape else source[start]
            parts[each] = each.type.filter_variable(value.astype(each.dtype))
            start = end
    return parts


@lru_cache(maxsize=32)
def _compile(graph: _Graph) -> tuple[Any, Callable[..., Sequence[Floats]]]:
    """The log density and its gradient as a C function, and the outputs as a Python one."""
    inputs = [position := pt.dvector(), pt.lvector(), pt.dvector()]
    log_density, *outputs = clone_replace(graph.results, _unpacked(graph, *inputs))
    log_density = pm.pytensorf.rewrite_pregrad(log_density)
    evaluate, read = (
        pm.compile(inputs, wanted, mode="NUMBA", on_unused_input="ignore").vm.jit_fn
        for wanted in ([log_density, pt.grad(log_density, position)], outputs)
    )

    @numba.cfunc(_SIZE(_SIZE, _NUMBERS, _NUMBERS, _NUMBERS, numba.types.voidptr))
    def for_nutpie(size: int, point: Any, gradient: Any, result: Any, packed: Any) -> int:
        """0 is success, a positive number a divergence, and a negative one a fatal error."""
        words = numba.carray(packed, 1, np.int64)[0]
        try:
            value, slopes = evaluate(
                numba.carray(point, size),
                numba.carray(packed, words, np.int64),
                numba.carray(packed, words, np.float64),
            )
        except Exception:
            return 1
        result[0] = value.item()
        finite = math.isfinite(result[0])
        for i in range(size):
            gradient[i] = slopes[i]
            finite &= math.isfinite(slopes[i])
        return 0 if finite else 3

    return for_nutpie, read


@cache
def _keep_position() -> Any:
    @numba.cfunc(_SIZE(_SIZE, _SIZE, _NUMBERS, _NUMBERS, numba.types.voidptr))
    def copy(size: int, kept_size: int, point: Any, kept: Any, packed: Any) -> int:
        for i in range(size):
            kept[i] = point[i]
        return 0

    return copy
