"""Whether two likelihoods that differ were given different data.

Right answers may hold their data in another form, so this only explains a rejection.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pymc as pm
from pytensor.compile import SharedVariable
from pytensor.graph import Constant
from pytensor.graph.traversal import ancestors

from ab_pymc.arguments import Floats
from ab_pymc.inference.density import uncompiled

NOT_OBSERVED = "Look at the data: nothing is observed. The likelihood needs them, as observed=."


@dataclass(frozen=True)
class Observations:
    """The ``observed`` arrays, their distributions' names, and the other columns beside them."""

    observed: list[Floats]
    families: frozenset[str] = frozenset()
    columns: tuple[Floats, ...] = ()

    @classmethod
    def of(cls, model: pm.Model) -> Self:
        rvs = model.observed_RVs
        observed = uncompiled([], [model.rvs_to_values[rv] for rv in rvs])() if rvs else []
        inputs = [x for rv in rvs for x in rv.owner.inputs]
        arrays = (
            np.asarray(x.get_value() if isinstance(x, SharedVariable) else x.data)
            for x in ancestors(inputs, blockers=model.free_RVs)
            if isinstance(x, SharedVariable | Constant)
        )
        rows = observed[0].size if len(observed) == 1 else 0
        tables = (x for x in arrays if x.dtype.kind in "biuf" and rows > 1 and rows in x.shape)
        columns = (np.moveaxis(x, x.shape.index(rows), -1).reshape(-1, rows) for x in tables)
        varying = tuple(_rounded(x) for each in columns for x in each if len(set(x)) > 1)
        return cls(observed, frozenset(str(rv.owner.op.name) for rv in rvs), varying)

    @property
    def values(self) -> Counter[float]:
        return Counter(x for each in self.observed for x in _rounded(each).tolist())

    def has_other_rows_than(self, ours: Self) -> bool:
        """Whether these are the same data, but for some rows that are left out or repeated."""
        theirs, wanted = self.values, ours.values
        is_part = theirs < wanted or (theirs > wanted and set(theirs) == set(wanted))
        return bool(theirs) and is_part and self.families <= ours.families

    def fault(self, ours: Self) -> str | None:
        """Where to look, or None if the data are the solution's."""
        theirs, wanted = self.values, ours.values
        if not theirs or not wanted:
            return "Look at the likelihood, and at the data that go into it."
        if theirs != wanted and self.families and self.families != ours.families:
            return (
                "Look at the likelihood and at the data. Yours has another distribution and other "
                "observed values, which is right only if it says the same in another form."
            )
        if self.has_other_rows_than(ours):
            how = "missing" if theirs < wanted else "counted more than once"
            return f"Look at the data: some of the observations are {how}."
        if theirs != wanted:
            aside = " If you summed them up or transformed them, look at the likelihood too."
            return f"Look at the data: the observed values are not those of the exercise.{aside}"
        if not (self.columns and ours.columns):
            return None
        if _sets(map(np.sort, self.columns)) != _sets(map(np.sort, ours.columns)):
            return (
                "Look at the data that the likelihood takes beside the observed values, such as "
                "predictors, and at what it does with them."
            )
        if self._pairs() != ours._pairs():
            return "Look at the data: the columns are right, but their rows do not line up."
        return None

    def _pairs(self) -> set[tuple[Any, ...]]:
        observed = _rounded(self.observed[0])
        return _sets(sorted(zip(observed, column, strict=True)) for column in self.columns)


def _rounded(values: Any) -> Floats:
    """To single precision, so that the way in which they were worked out does not matter."""
    return np.ravel(values).astype(np.float32)


def _sets(columns: Iterable[Any]) -> set[tuple[Any, ...]]:
    return set(map(tuple, columns))
