"""A teacher's model: what an answer to it must name, and its posterior, which is found once."""

import pickle
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self
from weakref import WeakKeyDictionary

import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph.traversal import ancestors

from ab_pymc.course.densities import Parametrised, part_of
from ab_pymc.course.names import Element
from ab_pymc.errors import InputError
from ab_pymc.inference.density import variables_of
from ab_pymc.inference.external import Layout
from ab_pymc.inference.integral import Integral, ModelVariables
from ab_pymc.inference.integration import chosen_variables, integral_of

# By model: the state that it was in, and its integral or the refusal, with and without its data.
_KNOWN: WeakKeyDictionary[pm.Model, tuple[bytes, dict[bool, Any]]] = WeakKeyDictionary()


class SolutionError(InputError):
    """The solution cannot serve, which is no fault of the answer."""


@dataclass(frozen=True)
class Solution:
    """With ``only``, just those variables are asked for and judged."""

    model: pm.Model
    variables: ModelVariables
    only: Sequence[str] | None

    @classmethod
    def of(cls, model: pm.Model, only: Sequence[str] | None) -> Self:
        if not isinstance(model, pm.Model):
            raise InputError(f"The solution must be a pm.Model, not a {type(model).__name__}.")
        if only is not None and not only:
            raise InputError("var_names must name at least one of the solution's variables.")
        chosen_variables(model, only or ())  # which refuses a name that the model lacks
        return cls(model, variables_of(model), only)

    @property
    def layout(self) -> Layout:
        return layout_of(self.variables)

    @property
    def results(self) -> list[str]:
        """The variables that the likelihood does not use, such as predictions."""
        used = set(ancestors([*self.model.observed_RVs, *self.model.potentials]))
        return [name for name in self.variables.axes if self.model[name] not in used]

    def elements(self, names: Collection[str]) -> list[Element]:
        return [(name, at) for name in names for at in range(self.variables.size(name))]

    def basis(self, shared: Collection[str]) -> tuple[list[str], list[str]]:
        """The shared variables that pin the parameters down, and the parameters that they leave.

        A deterministic stands in for a free variable, as a group's effect does for its offset.
        """
        free = self.variables.free
        basis = [name for name in free if name in shared]
        if len(basis) == len(free):
            return basis, []

        def left_by(names: list[str]) -> list[str]:
            return (
                Parametrised(self.model, self.elements(names)).undetermined() if names else [*free]
            )

        # One with a value for each row of the data would not do, as rows may be in any order.
        most = 2 * sum(self.variables.size(name) for name in free if name not in basis)
        others = [name for name in shared if name not in free and self.variables.size(name) <= most]
        others.sort(key=self.variables.size)
        left = left_by([*basis, *others])
        for name in others[::-1]:
            if left_by([*basis, *(rest := [each for each in others if each != name])]) == left:
                others = rest
        return [*basis, *others], left

    def integral(self, names: Collection[str] = (), *, with_data: bool = True) -> Integral:
        """The posterior, or else the prior, with these deterministics among others."""
        state = self._state()
        if _KNOWN.get(self.model, [None])[0] != state:
            _KNOWN[self.model] = state, {}
        known = _KNOWN[self.model][1]
        held = (
            known[with_data]._variables.axes if isinstance(known.get(with_data), Integral) else ()
        )
        if with_data not in known or (held and not set(names) <= set(held)):
            variables = self.variables.only([*self.variables.free, *held, *names])
            model = part_of(self.model, variables.axes, with_data=with_data)
            try:
                known[with_data] = integral_of(model, variables, 0)
            except InputError as error:
                known[with_data] = str(error)
        if isinstance(known[with_data], str):
            raise SolutionError(f"The solution cannot be integrated. {known[with_data]}")
        return known[with_data]

    def _state(self) -> bytes:
        """What changes when the model gains a variable, or pm.set_data gives it other data."""
        model = self.model
        graphs = [*model.named_vars.values(), *(model.rvs_to_values[x] for x in model.observed_RVs)]
        shared = (x for x in ancestors(graphs) if isinstance(x, SharedVariable))
        data = [x.get_value().tobytes() for x in shared if hasattr(x, "dtype")]
        return pickle.dumps([list(model.named_vars), data])


def layout_of(variables: ModelVariables) -> Layout:
    return {name: [labels for _, labels in axes] for name, axes in variables.axes.items()}
