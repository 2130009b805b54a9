"""A table together with what is assumed about it, and the defaults that its groups need."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import option
from ab_pymc.tables.frames import as_table, asking, relabelled
from ab_pymc.tables.labels import as_text
from ab_pymc.tables.predictions import Predictions
from ab_pymc.tables.table import MAX_MAGNITUDE, Table
from ab_pymc.wording import listed, quoted

if TYPE_CHECKING:
    from narwhals.typing import IntoDataFrame

MODELS = ("dirichlet", "t", "bootstrap", "pooled")
# The total over all cells. It gives every pair the uniform prior on its four cells.
PRIOR_STRENGTH = 4.0
MIN_ESS_RATIO = 1e-6
LEAST_RATIO = 0.02  # by default; and with gaps, where all of a predictor's weights could underflow
EPSILON = float(np.finfo(float).eps)

# Examples by predictors. A mapping gives each predictor's column, or its ArviZ LOO result.
type Losses = Table | pd.DataFrame | IntoDataFrame | Mapping[Any, Any] | ArrayLike
# A label for each row, or the name of a column of them.
type GroupLabels = str | pd.Series | ArrayLike | None
# "proportional", "equal", or a weight by stratum.
type StrataWeights = str | Mapping[Any, float] | pd.Series

LEAST_VARIANCE_KEPT = 0.85  # a 95% interval then holds 93 times in 100
LEAST_DISCOUNT = 0.1
_NO_DISCOUNT = 0.95  # beyond this it changes nothing that shows, and whole counts suit ArviZ
# Kish's effective number of groups is for groups that are all repeats, and their plain number is
# for equal ones. This share of the way to Kish's held coverage and power on simulated benchmarks.
_KISH = 0.73
# 1 would match Student's interval if the draws were normal. With five groups they cannot reach
# beyond the groups' own means, which takes a little more.
_MARGIN = 1.15
# A t variable on one degree has no mean, so that of the runs stops at this quantile on each side.
RUN_TAIL = 0.001
_TIMES = np.exp(np.linspace(-25, 45, 400))


@dataclass(frozen=True, eq=False)
class Problem:
    """Validated input. ``bounds`` are in the user's units; the properties speak of losses.

    ``prior_size`` is the rows in each of the prior's examples. Without it they are groups of the
    mean size, as in results stored before there was a choice. With a ``metric`` the table holds
    predictions. ``prior_spread`` is None for the paper's model: see ``models.spread``.
    """

    table: Table
    model: str
    higher_is_better: bool
    prior_strength: float
    bounds: tuple[float, float] | None
    ess_ratio: float
    prior_size: float | None = None
    strata_weights: str | Mapping[str, float] = "proportional"
    metric: Any = None
    prior_spread: float | None = None

    @classmethod
    def of(
        cls,
        losses: Losses,
        higher_is_better: bool | None = None,
        prior_strength: float | None = None,
        bounds: tuple[float, float] | None = None,
        ess_ratio: float | None = None,
        groups: GroupLabels = None,
        model: str = "dirichlet",
        *,
        strata: GroupLabels = None,
        strata_weights: StrataWeights = "proportional",
        blocks: int | None = None,
        prior_size: float | None = None,
        counts: GroupLabels = None,
        runs: GroupLabels = None,
        prior_spread: float | None = None,
        missing: str = "refuse",
    ) -> Self:
        """Validate the arguments of :func:`ab_pymc.compare`, with the paper's defaults."""
        model = arguments.choice("model", model, MODELS)
        if isinstance(losses, Predictions):
            raise InputError("This table holds predictions, not losses. Give it to compare_metric.")
        if counts is not None and blocks not in (None, 1):
            raise InputError("Counted rows have no order to make blocks of. Leave blocks out.")
        with asking():
            table = as_table(losses, groups, strata, counts, runs, missing)
            higher = table.direction(higher_is_better)
        table = in_blocks(table, blocks, groups)
        bounds = _bounds(bounds, table)
        strength = _prior_strength(prior_strength, bounds, model)
        if prior_spread is not None:
            prior_spread = arguments.number("prior_spread", prior_spread, at_least=0, at_most=1e3)
            if model != "dirichlet":
                raise InputError("prior_spread belongs to the Dirichlet model. Leave it out.")
        problem = cls(table, model, higher, strength, bounds, 1.0, prior_spread=prior_spread)
        return problem.weighed(ess_ratio, strata_weights, prior_size)

    def weighed(
        self,
        ess_ratio: float | None,
        strata_weights: StrataWeights,
        prior_size: float | None = None,
    ) -> Self:
        """The same with these settings. Where one is None, the groups decide it."""
        problem = replace(self, strata_weights=_strata_weights(strata_weights, self))
        problem = _with_groups_inside_strata(problem)
        problem.refuse_wide_gaps()
        if ess_ratio is not None:
            least = MIN_ESS_RATIO if problem.present is None else LEAST_RATIO
            ess_ratio = arguments.number("ess_ratio", ess_ratio, at_least=least, at_most=1)
        if prior_size is not None:
            prior_size = arguments.number("prior_size", prior_size, at_least=1e-12, at_most=1e12)
        if (grouping := problem.grouping) is None:
            if prior_size is not None:
                raise InputError("prior_size belongs with groups. Leave it out, or give them.")
            return replace(problem, ess_ratio=ess_ratio or 1.0)
        discount = 1.0 if ess_ratio else grouping.discount(self.model)
        if prior_size is None and problem.imaginary_examples:
            prior_size = grouping.prior_size(self.model, problem.imaginary_examples, discount)
        return replace(problem, ess_ratio=ess_ratio or discount, prior_size=prior_size)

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
    def present(self) -> NDArray[np.bool_] | None:
        """Rows by predictors: which results exist. None if all do."""
        return ~np.isnan(self.table.values) if self.table._is_ragged else None

    @cached_property
    def filled(self) -> Floats:
        """The values, with the predictor's mean within the stratum in any gap.

        No risk comes from it. It serves what only looks for patterns, as in the rows' order.
        """
        if self.present is None:
            return self.table.values
        strata = np.zeros(len(self.present)) if self.stratum_codes is None else self.stratum_codes
        means = pd.DataFrame(self.table.values).groupby(strata).transform("mean").fillna(0)
        return np.where(self.present, self.table.values, means)

    @cached_property
    def answered(self) -> NDArray[np.intp]:
        """Strata by predictors: on how many examples each has a result. One column without gaps."""
        if self.present is None:
            return np.bincount(self.example_strata)[:, None]
        has = pd.DataFrame(self.present if self.group_codes is None else self.example_presence > 0)
        return has.groupby(self.example_strata).sum().to_numpy()

    @property
    def example_presence(self) -> Floats:
        """Examples by predictors: the share of its rows on which each has a result."""
        if self.present is None:
            return np.ones((self.examples, len(self.names)))
        has, codes = self.present.astype(float), self.group_codes
        return has if codes is None else pd.DataFrame(has).groupby(codes).mean().to_numpy()

    def refuse_wide_gaps(self) -> None:
        """Refuse gaps that the model cannot take, or that leave a risk without an estimate."""
        if self.present is None:
            return
        if self.model != "dirichlet":
            raise InputError(
                f"The {self.model} model needs every result. Use {option('model', 'dirichlet')}, "
                f"or {option('missing', 'drop-examples')}."
            )
        for stratum, column in np.argwhere((self.answered == 0) & (self.shares > 0)[:, None])[:1]:
            where, remedy = "", ""
            if self.stratum_codes is not None:
                where = f" in the stratum {self.stratum_names[stratum]!r}"
                remedy = ", or merge that stratum with another, or give it a weight of 0"
            raise InputError(
                f"{self.names[column]!r} has no result{where}, so its mean is not known. Leave it "
                f"out with {option('ignore', [self.names[column]])}{remedy}."
            )
        if (counts := self.answered.sum(axis=0)).min() < min(self.examples, 2):
            name = self.names[counts.argmin()]
            raise InputError(
                f"{name!r} has results on a single {self.unit}, which cannot show how much they "
                f"vary. Leave it out with {option('ignore', [name])}."
            )

    @cached_property
    def column_order(self) -> NDArray[np.intp]:
        """The columns, best mean first.

        Random numbers are dealt out in this order, so that moving a column changes no answer.
        """
        return np.lexsort((np.array(self.names), self.sign * self.filled.sum(axis=0)))

    @cached_property
    def leaders(self) -> tuple[int, int]:
        """The predictor that did best, and the next that is no copy of it, if there is one."""
        first, *rest = np.lexsort((np.array(self.names), self.sign * self.observed)).tolist()
        values = self.filled
        return first, next((j for j in rest if (values[:, j] != values[:, first]).any()), rest[0])

    @cached_property
    def run_errors(self) -> tuple[Floats, Floats] | None:
        """The standard error of each mean over training runs, and its degrees of freedom."""
        if self.table.runs is None:
            return None
        if self.present is None:
            means = np.tensordot(self.row_weights, self.table.runs, 1)
        else:
            runs = np.where(self.present[..., None], self.table.runs, 0)
            means = np.einsum("ij,ijr->jr", self.result_weights, runs)
        counts = np.isfinite(means).sum(axis=1)
        degrees = np.maximum(counts - 1.0, 1)
        return np.nanstd(means, axis=1) / np.sqrt(degrees), degrees

    def luck_of_runs(self, rng: np.random.Generator, draws: int, columns: Any) -> Floats | None:
        """Draws by ``columns`` of how far a method's risk is from that of its few training runs."""
        if self.run_errors is None:
            return None
        errors, degrees = (each[columns] for each in self.run_errors)
        limit = special.stdtrit(degrees, 1 - RUN_TAIL)
        return errors * rng.standard_t(degrees, (draws, len(columns))).clip(-limit, limit)

    @cached_property
    def group_codes(self) -> NDArray[np.intp] | None:
        """Each row's group, numbered from 0."""
        return None if self.table.groups is None else pd.factorize(self.table.groups)[0]

    @property
    def examples(self) -> int:
        """The number of independent examples: rows, or groups of them."""
        codes = self.group_codes
        return len(self.table.values) if codes is None else int(codes.max()) + 1

    @property
    def unit(self) -> str:
        """What an independent example is called."""
        return "example" if self.table.groups is None else "group"

    @cached_property
    def _strata(self) -> tuple[Any, Any]:
        return (None, [""]) if self.table.strata is None else pd.factorize(self.table.strata, True)

    @property
    def stratum_codes(self) -> NDArray[np.intp] | None:
        """Each row's place among ``stratum_names``."""
        return self._strata[0]

    @property
    def stratum_names(self) -> list[str]:
        return list(self._strata[1])

    @property
    def stratum_paths(self) -> pd.DataFrame:
        """Strata by levels: each one's labels, from the outermost in."""
        nesting = self.table.nesting or {}
        return pd.DataFrame([nesting.get(name, (name,)) for name in self.stratum_names])

    @cached_property
    def example_strata(self) -> NDArray[np.intp]:
        """Each example's stratum; 0 without strata."""
        strata, codes = np.zeros(self.examples, dtype=np.intp), self.group_codes
        if self.stratum_codes is not None:
            strata[slice(None) if codes is None else codes] = self.stratum_codes
        return strata

    @cached_property
    def shares(self) -> Floats:
        """What each stratum counts for, summing to 1."""
        weights = self.strata_weights
        if self.stratum_codes is None:
            sizes = np.ones(1)
        elif weights == "proportional":
            sizes = np.bincount(self.stratum_codes).astype(float)
        elif isinstance(weights, Mapping) and self.stratum_names[0] in weights:
            sizes = np.array([weights[name] for name in self.stratum_names])
        else:  # each outermost stratum's weight is shared equally at every level within it
            paths = self.stratum_paths
            sizes = np.ones(len(paths)) if weights == "equal" else paths[0].map(weights).to_numpy()
            for level in range(1, paths.shape[1]):
                siblings = paths.groupby(list(range(level)))[level].transform("nunique")
                sizes = sizes / siblings.to_numpy()
        return sizes / sizes.sum() if sizes.any() else np.full(len(sizes), 1 / len(sizes))

    @cached_property
    def row_weights(self) -> Floats:
        """What each row counts for in an observed mean, summing to 1."""
        codes, rows = self.stratum_codes, len(self.table.values)
        return (
            np.full(rows, 1 / rows) if codes is None else (self.shares / np.bincount(codes))[codes]
        )

    @property
    def result_weights(self) -> Floats:
        """The same by rows and predictors, with 0 in the gaps."""
        strata = np.zeros(len(self.filled)) if self.stratum_codes is None else self.stratum_codes
        has = pd.DataFrame(~np.isnan(self.table.values))
        rates = has.groupby(strata).transform("mean").to_numpy()
        return self.row_weights[:, None] * has.to_numpy() / rates.clip(EPSILON)

    @cached_property
    def observed(self) -> Floats:
        """Each predictor's mean, or its metric, on the table as it is."""
        if self.metric is not None:
            return self.metric.observed(self.table, self.row_weights)
        values = self.table.values
        if self.present is not None:
            return np.nansum(self.result_weights * values, axis=0)
        return values.mean(axis=0) if self.stratum_codes is None else self.row_weights @ values

    def row_gaps(self, first: int, second: int) -> Floats:
        """How two predictors' losses differ on each row."""
        if self.metric is not None:
            return self.metric.row_gaps(self.table, first, second)
        return self.filled[:, first] - self.filled[:, second]

    def influences(self) -> Floats:
        """Examples by predictors, in the user's units: rows whose mean errs as the observed one."""
        (values, sizes), strata = self.example_values(), self.example_strata
        rows = np.bincount(strata, sizes)[strata, None]
        totals = pd.DataFrame(values * sizes[:, None]).groupby(strata).transform("sum").to_numpy()
        return (
            len(values) * (self.shares[strata] * sizes)[:, None] / rows * (values - totals / rows)
        )

    @cached_property
    def grouping(self) -> Grouping | None:
        if self.group_codes is None:
            return None
        strata = self.example_strata[self.group_codes]
        contents = self.table._row_contents() if self.present is None else self.filled
        return Grouping(contents, self.group_codes, strata, self.shares, self.present)

    @property
    def imaginary_examples(self) -> float:
        """How many the prior has in the middle of the bounds."""
        return 1.0 if self.model == "t" and self.bounds else self.prior_strength

    @property
    def prior_cell_size(self) -> float:
        """Each one's size, over the mean size of an example."""
        if self.prior_size is None:
            return 1.0
        return self.prior_size / (len(self.table.values) / self.examples)

    @cached_property
    def prior_share(self) -> float:
        """How far the prior moves each estimate, from the observed mean to the bounds' middle."""
        strength, size = self.imaginary_examples, self.prior_cell_size
        if self.model == "t":
            return strength * size / (self.ess_ratio * self.examples + 1)
        if not strength:
            return 0.0
        if self.grouping is not None:
            return self.grouping.prior_share(
                strength, size * self.grouping.sizes.mean(), self.ess_ratio
            )
        masses, rows = strength * self.shares, np.bincount(self.example_strata)
        return float(self.shares @ (masses / (masses + self.ess_ratio * rows)))

    def example_values(self) -> tuple[Floats, Floats]:
        """Each example's mean values in the user's units, and its size over the mean size."""
        values, codes = self.table.values, self.group_codes
        if codes is None:
            return values, np.ones(len(values))
        sizes = np.bincount(codes)
        if self.present is not None:
            return pd.DataFrame(values).groupby(codes).mean().to_numpy(), sizes / sizes.mean()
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


def in_blocks[T: Table](table: T, blocks: int | None, groups: Any = None) -> T:
    """The table with each run of this many consecutive rows, within a stratum, as a group.

    Blocks of 1 say that the rows are independent. ``groups`` are any given in the same call.
    """
    if blocks is None:
        return table
    rows = len(table.values)
    size = arguments.whole_number("blocks", blocks, at_least=1, at_most=max(rows // 2, 1))
    if size == 1 and groups is None:
        return table._part(groups=None)
    if table.groups is not None:
        raise InputError(
            "This table's rows are already in groups, and blocks are a way to make them. Give one "
            "of the two, and not both."
        )
    strata = np.zeros(rows, dtype=int) if table.strata is None else pd.factorize(table.strata)[0]
    places = pd.Series(strata).groupby(strata).cumcount().to_numpy()
    return relabelled(table, groups=pd.factorize(strata * rows + places // size)[0])


def _strata_weights(weights: Any, problem: Problem) -> str | dict[str, float]:
    if problem.table.strata is None:
        if not (isinstance(weights, str) and weights == "proportional"):
            raise InputError(f"{option('strata_weights')} needs {option('strata')}. Give both.")
        return weights
    if problem.model == "t":
        raise InputError("The t model takes no strata. Use model 'dirichlet' or 'pooled'.")
    if not isinstance(weights, Mapping | pd.Series):
        if not (isinstance(weights, str) and weights in ("proportional", "equal")):
            raise InputError(
                "strata_weights must be 'proportional', 'equal', or a dict with a weight for each "
                f"stratum, not {weights!r:.60}."
            )
        return weights
    labels, numbers = zip(*weights.items(), strict=True) if len(weights) else ((), ())
    names, known = as_text(pd.Series(labels, dtype=object)).tolist(), problem.stratum_names
    if set(names).isdisjoint(known):  # the weights of nested strata may be for the outermost level
        known = list(problem.stratum_paths[0].unique())
    faults = {
        "names {} twice": [name for at, name in enumerate(names) if name in names[:at]],
        "names {}, which no row has": [name for name in names if name not in known],
        "has no weight for {}": [name for name in known if name not in names],
    }
    for fault, which in faults.items():
        if which:
            raise InputError(
                f"strata_weights {fault.format(quoted(which))}. Give one weight for each of "
                f"{quoted(known, 10)}."
            )
    clean = {
        name: arguments.number(f"In strata_weights, the weight of {name!r}", number, at_least=0)
        for name, number in zip(names, numbers, strict=True)
    }
    if not any(clean.values()):
        raise InputError("strata_weights are all 0. Give at least one stratum some weight.")
    return clean


def _with_groups_inside_strata[P: Problem](problem: P) -> P:
    """Each stratum has weights of its own, so a group cannot lie in two, as a shared question does.

    A few such groups are split. If they are many, the strata give way.
    """
    table, strata, groups = problem.table, problem.stratum_codes, problem.group_codes
    if strata is None or groups is None or (problem.example_strata[groups] == strata).all():
        return problem
    weights, pieces = problem.row_weights, pd.factorize(groups * len(problem.shares) + strata)[0]
    split, whole = (np.square(np.bincount(codes, weights)).sum() for codes in (pieces, groups))
    if split >= LEAST_VARIANCE_KEPT * whole:
        said = "A few groups have rows in several strata, and count as a group in each."
        return replace(problem, table=table._part(groups=pieces, notes=(*table.notes, said)))
    remedy = "If the groups' labels only start again in each stratum, join its name to them."
    return without_strata(
        problem, "Many groups, or blocks of a series, have rows in several strata", remedy
    )


def without_strata[P: Problem](problem: P, cause: str, remedy: str) -> P:
    """All rows under one set of weights. That only widens the answer, if they count equally."""
    table, weights = problem.table, problem.row_weights
    if problem.present is not None:  # whose gaps are accidents only within a stratum
        raise InputError(f"{cause}, and gaps keep the strata from being taken together. {remedy}")
    if not np.allclose(weights, weights[0], rtol=1e-9, atol=0):
        raise InputError(
            f"{cause}, so the strata cannot each have a weight of their own. {remedy} Or give "
            f"{option('strata_weights', 'proportional')}."
        )
    said = f"{cause}, so the rows of all strata are taken together."
    parts = table.strata if table._parts is None else table._parts
    table = table._part(strata=None, _parts=parts, notes=(*table.notes, said))
    return replace(problem, table=table, strata_weights="proportional")


def are_at(values: Floats, bounds: tuple[float, float]) -> bool:
    """Whether every value, but for the gaps, is one of these two."""
    parts = values[:100], values  # most tables that are not show it at once
    return all(((x == bounds[0]) | (x == bounds[1]) | np.isnan(x)).all() for x in parts)


def _bounds(bounds: Any, table: Table) -> tuple[float, float] | None:
    values = table.values
    if bounds is None:
        return (0.0, 1.0) if are_at(values, (0, 1)) else None
    ends = arguments.finite_array("bounds", bounds)
    if ends.shape != (2,) or not -MAX_MAGNITUDE <= ends[0] < ends[1] <= MAX_MAGNITUDE:
        raise InputError(f"bounds must be (lowest, highest) possible value, not {bounds!r}.")
    low, high = float(ends[0]), float(ends[1])
    if np.nanmin(values) < low or np.nanmax(values) > high:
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
    if model == "t" or (model != "dirichlet" and strength):
        raise InputError(
            f"{option('prior_strength')} belongs to the Dirichlet model, not to model "
            f"{model!r}. Leave it out."
        )
    if strength and bounds is None:
        raise InputError(
            "A prior needs to know the lowest and highest possible loss. Give them as "
            f"{option('bounds')}, or leave {option('prior_strength')} out."
        )
    return strength


def with_predictors(problem: Problem, columns: list[int]) -> Problem:
    """The problem for these columns alone. No pair depends on any others but the leaders."""
    return replace(problem, table=problem.table._part(columns=columns))


def on_its_own(problem: Problem, column: int) -> Problem:
    """The problem of one predictor, on the rows that it has."""
    table = problem.table._part(~np.isnan(problem.table.values[:, column]), [column])
    shares = dict(zip(problem.stratum_names, problem.shares, strict=True))
    return replace(problem, table=table, strata_weights=shares)


def with_examples(problem: Problem, count: int, rng: np.random.Generator) -> Problem:
    """The first ``count`` examples of a shuffle, because tables are often sorted."""
    codes, kept = problem.group_codes, rng.permutation(problem.examples) < count
    return replace(problem, table=problem.table._part(kept if codes is None else kept[codes]))


@dataclass(frozen=True, eq=False)
class Grouping:
    """Rows of ``values`` in groups, which lie in strata of these ``shares``. Codes count from 0.

    Dirichlet weights on a few groups are too narrow, as a normal interval is beside Student's, so
    they get a discount. And an imaginary example as large as a whole group would outweigh hundreds
    of rows, so the prior's examples get a size.
    """

    values: Floats
    group: NDArray[np.intp]
    stratum: NDArray[np.intp]
    shares: Floats
    present: NDArray[np.bool_] | None = None

    @cached_property
    def thinnest(self) -> Grouping:
        """With gaps, the groups of the predictor whose results are worth the fewest."""
        if self.present is None:
            return self
        own = (
            Grouping(
                x[rows, None], pd.factorize(self.group[rows])[0], self.stratum[rows], self.shares
            )
            for x, rows in zip(self.values.T, self.present.T, strict=True)
        )
        return min(own, key=lambda each: each.effective)

    @cached_property
    def sizes(self) -> Floats:
        return np.bincount(self.group).astype(float)

    @cached_property
    def _first_rows(self) -> NDArray[np.intp]:
        return np.unique(self.group, return_index=True)[1]

    @cached_property
    def are_repeats(self) -> bool:
        """Whether the rows of each group are copies of one row."""
        first = self._first_rows[self.group]
        return all((column == column[first]).all() for column in self.values.T)

    @cached_property
    def effective(self) -> float:
        """How many equal groups these are worth."""
        strata = self.stratum[self._first_rows]
        weights = self.shares[strata] * self.sizes / np.bincount(strata, self.sizes)[strata]
        return float((weights @ weights) ** -_KISH * np.count_nonzero(weights) ** (1 - _KISH))

    def discount(self, model: str) -> float:
        """The ``ess_ratio`` at which intervals are as wide as the cluster-robust t's."""
        if self.are_repeats or model == "bootstrap":
            return 1.0
        groups, parts = self.thinnest.effective, 1 / (self.shares @ self.shares)
        each, degrees = groups / parts, max(float(groups - parts), 0.5)
        if model == "t":  # which has heavy tails of its own, and then these very degrees
            ratio = (degrees - 1) / len(self.sizes)
        else:
            narrowing = (special.ndtri(0.975) / special.stdtrit(degrees, 0.975)) ** 2
            ratio = ((each - 1) * narrowing - _MARGIN) / each
        ratio = max(float(ratio), LEAST_DISCOUNT)
        return 1.0 if ratio > _NO_DISCOUNT else float(f"{ratio:.3g}")

    def independent_rows(self) -> float:
        """How many rows make one independent example: the design effect of the differences.

        That is 1 where a group's rows are unrelated, and the whole group where they are repeats.
        """
        rows, count = len(self.group), len(self.sizes)
        if self.are_repeats:
            return rows / count
        gaps = pd.DataFrame(self.values - self.values.mean(axis=1, keepdims=True))
        means = gaps.groupby(self.group).transform("mean")
        strata = gaps.groupby(self.stratum).transform("mean")
        within = np.square(gaps - means).to_numpy().sum() / (rows - count)
        between = np.square(means - strata).to_numpy().sum() / max(count - len(self.shares), 1)
        if between <= within:
            return 1.0
        typical = (rows - self.sizes @ self.sizes / rows) / (count - 1)
        correlation = (between - within) / (between + max(typical - 1, 0) * within)
        return float(f"{1 + (rows / count - 1) * correlation:.3g}")

    def prior_size(self, model: str, strength: float, discount: float) -> float:
        """The size in rows at which the prior weighs what its independent examples should.

        The discount lightens the data, and must not make the prior heavier by comparison.
        """
        rows, example = len(self.group), self.independent_rows()
        if discount == 1:
            return example
        wanted = strength * example / (strength * example + rows)
        if model == "t":
            return float(f"{wanted * (discount + 1 / len(self.sizes)) * rows:.3g}")
        low, high = 1e-9 * example, example
        for _ in range(30):
            size = np.sqrt(low * high)
            too_light = self.prior_share(strength, size, discount) < wanted
            low, high = (size, high) if too_light else (low, size)
        return float(f"{high:.3g}")

    def prior_share(self, strength: float, size: float, ess_ratio: float) -> float:
        """The posterior mean of the weight on the prior's examples, under the Dirichlet model.

        It is the mean of a ratio of Gamma sums, and 1 / x is the integral of exp(-x t) over t.
        """
        masses, growth = strength * self.shares[:, None], np.log1p(size * _TIMES)
        logs = -(masses + 1) * growth - ess_ratio * self._log_growth
        each = np.trapezoid(masses * size * _TIMES * np.exp(logs), np.log(_TIMES))
        return float(self.shares @ each)

    @cached_property
    def _log_growth(self) -> Floats:
        """For each stratum and t, the sum over its groups of log(1 + size t)."""
        sizes, which = np.unique(self.sizes, return_inverse=True)
        counts = np.zeros((len(self.shares), len(sizes)))
        np.add.at(counts, (self.stratum[self._first_rows], which), 1)
        return counts @ np.log1p(np.outer(sizes, _TIMES))
