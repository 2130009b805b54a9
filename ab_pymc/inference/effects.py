"""The group effects of a hierarchical model, and coordinates in which they form no funnel.

An effect is ``location + scale * z``, where the location and the scale depend on other
parameters and z is about standard normal. A centred model names the effect, and a non-centred one
names z. Each has a funnel: the first where the data say little, the second where they say much.

If the data's say is a normal likelihood with some precision, then z given the other parameters is
normal too, with a known mean and deviation. Measured from that mean in those deviations, z has no
funnel at either end. Where the likelihood is not normal these coordinates are less straight, and
as valid. This module loads PyMC.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.graph import FunctionGraph, Variable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.subtensor import AdvancedSubtensor

from ab_pymc.arguments import Floats

# By distribution and transform: the rough location and scale of the transformed variable.
_LOCATION_AND_SCALE: dict[tuple[str, str | None], Any] = {
    **{(name, None): lambda m, s: (m, s) for name in ("normal", "cauchy", "laplace", "logistic")},
    ("t", None): lambda nu, m, s: (m, s),
    ("lognormal", "log"): lambda m, s: (m, s),
    ("gamma", "log"): lambda shape, scale: (pt.log(shape * scale), shape**-0.5),
    ("beta", "logodds"): lambda a, b: (pt.log(a / b), pt.sqrt(1 / a + 1 / b)),
    ("multivariate_normal", None): lambda m, cov: (m, pt.sqrt(pt.diagonal(cov, 0, -2, -1))),
    ("ZeroSumNormal", "zerosum"): lambda s, shape: (0 * s, s),
}


@dataclass(frozen=True)
class Effect:
    """``is_centred`` if the model's variable is the effect, and not z.

    Given the other parameters, z has about this ``mean`` and ``sd``.
    """

    location: Variable
    scale: Variable
    is_centred: bool
    mean: Any = 0.0
    sd: Any = 1.0

    def informed(self, precision: Variable, weighted_estimate: Variable) -> Self:
        """The normal prior of z, updated by the data's normal likelihood for the effect."""
        variance = 1 / (1 + precision * self.scale**2)
        mean = variance * self.scale * (weighted_estimate - precision * self.location)
        return replace(self, mean=mean, sd=pt.sqrt(variance))

    def value(self, own: Variable) -> Variable:
        """The model's variable, from our own coordinates."""
        z = self.mean + self.sd * own
        return self.location + self.scale * z if self.is_centred else z

    def own(self, value: Variable) -> Variable:
        """The inverse of :meth:`value`."""
        z = (value - self.location) / self.scale if self.is_centred else value
        return (z - self.mean) / self.sd

    @property
    def log_jacobian(self) -> Variable:
        return pt.log(self.sd * self.scale if self.is_centred else self.sd)

    def measured(self, own: Variable) -> Variable:
        """What :meth:`information` needs to know at a mode."""
        parts = self.location, self.scale, self.sd, self.mean + self.sd * own
        return pt.stack([each.ravel() for each in pt.broadcast_arrays(*parts)])

    @staticmethod
    def information(curvature: Floats, location: Any, scale: Any, sd: Any, z: Any) -> Floats:
        """The data's curvature is what the prior's leaves over. Their slope cancels the prior's."""
        precision = np.maximum(curvature / sd**2 - 1, 0) / scale**2
        estimate = np.where(precision > 0, precision * (location + scale * z) + z / scale, 0)
        return np.nan_to_num([precision, estimate], posinf=0, neginf=0)


class ByDiagonal(Transform):
    """A packed Cholesky factor, as the log of its diagonal and the rest of each row over that.

    PyMC leaves the rest as it is, which makes a funnel, since a row shrinks with its deviation.
    """

    name, ndim_supp = "by-diagonal", 1

    def forward(self, value: Variable, *inputs: Variable) -> Variable:
        diagonal, is_diagonal = self._diagonal(value)
        return pt.switch(is_diagonal, pt.log(diagonal), value / diagonal)

    def backward(self, value: Variable, *inputs: Variable) -> Variable:
        logs, is_diagonal = self._diagonal(value)
        return pt.exp(logs) * pt.switch(is_diagonal, 1, value)

    def log_jac_det(self, value: Variable, *inputs: Variable) -> Variable:
        return self._diagonal(value)[0].sum(axis=-1)

    @staticmethod
    def _diagonal(packed: Variable) -> tuple[Variable, Variable]:
        """The last entry of each entry's row, and whether it is that entry."""
        places = pt.arange(packed.shape[-1])
        rows = pt.floor((pt.sqrt(8.0 * places + 1.5) - 1) / 2).astype("int64")
        return packed[..., (last := rows * (rows + 3) // 2)], pt.eq(last, places)


def effects_of(
    model: Any, transforms: Mapping[Variable, Any], start: Mapping[Variable, Floats]
) -> dict[Variable, Effect]:
    """The model's group effects, each after those that it depends on."""
    outputs = [*model.basic_RVs, *model.potentials, *model.deterministics]
    uses = FunctionGraph(outputs=outputs, clone=False).clients
    free = set(model.free_RVs)
    effects: dict[Variable, Effect] = {}
    needs = {rv: free.intersection(ancestors(rv.owner.inputs)) for rv in model.free_RVs}
    for rv in model.free_RVs:
        kind = getattr(rv.owner.op, "name", None), getattr(transforms[rv], "name", None)
        if kind not in _LOCATION_AND_SCALE:
            continue
        location, scale = _LOCATION_AND_SCALE[kind](*rv.owner.op.dist_params(rv.owner))
        effect = _scaled_later(rv, uses, start[rv].shape) if start[rv].size > 1 else None
        if needs[rv]:
            effect = Effect(location, scale, is_centred=True)
        elif not (effect and free.intersection(ancestors([effect.scale]))):
            continue
        parents = needs[rv] | free.intersection(ancestors([effect.location, effect.scale]))
        try:  # The Jacobian is triangular only if nothing depends on itself.
            TopologicalSorter(needs | {rv: parents}).prepare()
        except CycleError:
            continue
        effects[rv], needs[rv] = effect, parents
    order = TopologicalSorter({rv: sorted(x, key=str) for rv, x in needs.items()}).static_order()
    return {rv: effects[rv] for rv in order if rv in effects}


def _scaled_later(rv: Variable, uses: Any, shape: tuple[int, ...]) -> Effect | None:
    """The effect that a model writes as ``location + scale * rv``, or with ``rv[group]``."""

    def partner(x: Variable, op: Any) -> tuple[Variable, Variable] | None:
        """The other operand, if it has one value or one for each element, and the result."""
        for node, at in uses[x]:
            if node.op == op and len(node.inputs) == 2 and node.outputs[0].ndim == rv.ndim:
                other = node.inputs[1 - at]
                sizes = zip(other.type.shape, shape, strict=True)
                if all(size == 1 or (size == ours and not is_indexed) for size, ours in sizes):
                    return other, node.outputs[0]
        return None

    indexed = (node.outputs[0] for node, _ in uses[rv] if isinstance(node.op, AdvancedSubtensor))
    for x in (rv, *indexed):
        is_indexed = x is not rv
        if product := partner(x, pt.mul):
            location = partner(product[1], pt.add)
            return Effect(location[0] if location else pt.zeros(()), product[0], is_centred=False)
    return None
