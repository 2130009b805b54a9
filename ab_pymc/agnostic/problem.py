"""A table together with what is assumed about it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.tables.frames import as_table
from ab_pymc.tables.table import MAX_MAGNITUDE, Table
from ab_pymc.wording import listed

if TYPE_CHECKING:
    from narwhals.typing import IntoDataFrame

MODELS = ("dirichlet", "t", "bootstrap")
# The total over all cells. It gives every pair the uniform prior on its four cells.
PRIOR_STRENGTH = 4.0
MIN_ESS_RATIO = 1e-6
EPSILON = float(np.finfo(float).eps)

# Examples by predictors. A mapping gives each predictor's column, or its ArviZ LOO result.
type Losses = Table | pd.DataFrame | IntoDataFrame | Mapping[Any, Any] | ArrayLike
# A label for each row, or the name of a column of them.
type GroupLabels = str | pd.Series | ArrayLike | None


@dataclass(frozen=True, eq=False)
class Problem:
    """Validated input. ``bounds`` are in the user's units; the properties speak of losses."""

    table: Table
    model: str
    higher_is_better: bool
    prior_strength: float
    bounds: tuple[float, float] | None
    ess_ratio: float

    @classmethod
    def of(
        cls,
        losses: Losses,
        higher_is_better: bool | None = None,
        prior_strength: float | None = None,
        bounds: tuple[float, float] | None = None,
        ess_ratio: float = 1.0,
        groups: GroupLabels = None,
        model: str = "dirichlet",
    ) -> Self:
        """Validate the arguments of :func:`ab_pymc.compare` and fill in their defaults."""
        model = arguments.choice("model", model, MODELS)
        ess_ratio = arguments.number("ess_ratio", ess_ratio, at_least=MIN_ESS_RATIO, at_most=1)
        table = as_table(losses, groups)
        bounds = _bounds(bounds, table)
        strength = _prior_strength(prior_strength, bounds, model)
        return cls(table, model, table.direction(higher_is_better), strength, bounds, ess_ratio)

    @property
    def names(self) -> tuple[str, ...]:
        return self.table.names

    @property
    def sign(self) -> float:
        """Turns the user's values into losses, and risks back."""
        return -1.0 if self.higher_is_better else 1.0

    @property
    def loss_bounds(self) -> tuple[float, float] | None:
        if self.bounds is None or not self.higher_is_better:
            return self.bounds
        return -self.bounds[1], -self.bounds[0]

    @cached_property
    def column_order(self) -> NDArray[np.intp]:
        """The columns, best mean first.

        Random numbers are dealt out in this order, so that moving a column changes no answer.
        """
        return np.lexsort((np.array(self.names), self.sign * self.table.values.sum(axis=0)))

    @cached_property
    def group_codes(self) -> NDArray[np.intp] | None:
        """Each row's group, numbered from 0."""
        return None if self.table.groups is None else pd.factorize(self.table.groups)[0]

    @property
    def examples(self) -> int:
        """The number of independent examples: rows, or groups of them."""
        codes = self.group_codes
        return len(self.table.values) if codes is None else int(codes.max()) + 1

    def example_values(self) -> tuple[Floats, Floats]:
        """Each example's mean values in the user's units, and its size over the mean size."""
        values, codes = self.table.values, self.group_codes
        if codes is None:
            return values, np.ones(len(values))
        sizes = np.bincount(codes)
        rows = values[np.argsort(codes, kind="stable")]
        totals = np.add.reduceat(rows, np.cumsum(sizes) - sizes, dtype=np.longdouble)
        return _with_ties_kept((totals / sizes[:, None]).astype(float)), sizes / sizes.mean()

    def column(self, name: Any) -> int:
        """The position of the predictor with this name."""
        if str(name) not in self.names:
            known = listed([repr(known) for known in self.names], most=10)
            raise InputError(f"There is no predictor named {name!r}. The names are {known}.")
        return self.names.index(str(name))


def _with_ties_kept(means: Floats) -> Floats:
    """Make equal, within each row, means that only rounding parts: 0.1 + 0.2 against 0.3."""
    order = np.argsort(means, axis=1)
    ranked = np.take_along_axis(means, order, axis=1)
    for column in range(1, ranked.shape[1]):
        previous, current = ranked[:, column - 1], ranked[:, column]
        np.copyto(current, previous, where=current - previous <= 2 * EPSILON * np.abs(current))
    np.put_along_axis(means, order, ranked, axis=1)
    return means


def _bounds(bounds: Any, table: Table) -> tuple[float, float] | None:
    values = table.values
    if bounds is None:
        return (0.0, 1.0) if ((values == 0) | (values == 1)).all() else None
    ends = arguments.finite_array("bounds", bounds)
    if ends.shape != (2,) or not -MAX_MAGNITUDE <= ends[0] < ends[1] <= MAX_MAGNITUDE:
        raise InputError(f"bounds must be (lowest, highest) possible value, not {bounds!r}.")
    low, high = float(ends[0]), float(ends[1])
    if values.min() < low or values.max() > high:
        row, column = np.argwhere((values < low) | (values > high))[0]
        raise InputError(
            f"Row {row + 1}, column {table.names[column]!r} is {values[row, column]}, outside "
            f"bounds ({low:g}, {high:g}). Widen the bounds, or leave them out."
        )
    return low, high


def _prior_strength(strength: Any, bounds: tuple[float, float] | None, model: str) -> float:
    if strength is None:
        return PRIOR_STRENGTH if bounds and model == "dirichlet" else 0.0
    strength = arguments.number("prior_strength", strength, at_least=0, at_most=1e9)
    if model == "t" or (model == "bootstrap" and strength):
        raise InputError(
            f"prior_strength (--prior-strength) belongs to the Dirichlet model, not to model "
            f"{model!r}. Leave it out."
        )
    if strength and bounds is None:
        raise InputError(
            "A prior needs to know the lowest and highest possible loss. Give bounds=(low, high) "
            "(--bounds LOW HIGH), or leave prior_strength out."
        )
    return strength


def with_predictors(problem: Problem, columns: list[int]) -> Problem:
    """The problem for these columns alone. Neither model's pairs depend on the other columns."""
    table = problem.table
    names = [table.names[column] for column in columns]
    return replace(problem, table=Table(table.values[:, columns], names, groups=table.groups))


def with_examples(problem: Problem, count: int, rng: np.random.Generator) -> Problem:
    """The first ``count`` examples of a shuffle, because tables are often sorted."""
    table, codes = problem.table, problem.group_codes
    kept = rng.permutation(problem.examples) < count
    rows = kept if codes is None else kept[codes]
    groups = None if codes is None else codes[rows]
    return replace(problem, table=Table(table.values[rows], table.names, groups=groups))
