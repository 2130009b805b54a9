"""Two algorithms' paired scores, validated once and reduced to their differences."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from ab_pymc import arguments
from ab_pymc.agnostic.warnings import warn_of
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import option, warn
from ab_pymc.tables.labels import by_name, framed, same_rows
from ab_pymc.tables.table import MAX_MAGNITUDE
from ab_pymc.tables.units import mixed_units_warning, refuse_mixed_units, rope_warning
from ab_pymc.wording import counted, listed

# Relative to the two scores, a gap this small is rounding: 0.81 - 0.80 lies on a rope of 0.01.
ROUNDING = 1e-13
# The hierarchical priors on deviations reach this many times the observed ones.
SIGMA_LIMIT = 1000.0
# On fewer data sets than this, Dirichlet weights need a prior to hold their rate of false winners.
FEW_DATASETS = 30

type Shape = Literal["one data set", "one score a data set", "data sets by scores"]


@dataclass(frozen=True, eq=False)
class Differences:
    """The first algorithm's scores minus the second's, for each data set, in the user's units."""

    sets: tuple[Floats, ...]
    labels: tuple[str, ...]
    folds: tuple[int, ...]
    names: tuple[str, str]
    rope: float
    higher_is_better: bool
    rounding: float
    # Each data set's own rounding. Older pickles lack it, and use the largest for all.
    roundings: tuple[float, ...] = ()

    @classmethod
    def of(
        cls,
        a: Any,
        b: Any,
        shape: Shape,
        rope: float,
        higher_is_better: bool,
        names: Sequence[str] | None,
        folds: Any = None,
    ) -> Self:
        """Validate the arguments of a two-algorithm test, and warn of what looks unintended."""
        rope = arguments.number("rope", rope, at_least=0)
        higher_is_better = arguments.flag("higher_is_better", higher_is_better)
        pair = pair_names(names, a, b)
        sets, labels, counts = paired_scores(a, b, shape, folds)
        missing = sum(int(np.isnan(scores).any(axis=1).sum()) for scores in sets)
        if missing:
            text = f"Left out {counted(missing, 'pair')} of scores with a missing value (NaN)."
            warn("missing-scores", text)
        differences = cls.between(sets, labels, counts, pair, rope, higher_is_better)
        warn_of(rope_warning(np.concatenate(sets), rope, higher_is_better))
        if higher_is_better:  # a loss may well be a hundred times another
            refuse_mixed_units(np.concatenate(sets), pair)
        warn_of(mixed_units_warning(sets, labels, pair, higher_is_better))
        return differences

    @classmethod
    def between(
        cls,
        sets: Sequence[Floats],
        labels: tuple[str, ...],
        folds: tuple[int, ...],
        names: tuple[str, str],
        rope: float,
        higher_is_better: bool,
    ) -> Self:
        """From each data set's two columns of scores, without the rows that have a gap."""
        whole = [scores[~np.isnan(scores).any(axis=1)] for scores in sets]
        gaps, roundings = zip(*map(_gaps, whole), strict=True)
        return cls(
            gaps, labels, folds, names, rope, higher_is_better, max(roundings), roundings
        ).with_at_least(1)

    def with_at_least(self, scores: int) -> Self:
        """Only the data sets that have this many paired scores."""
        kept = [i for i, gaps in enumerate(self.sets) if len(gaps) >= scores]
        if not kept:
            raise InputError(
                f"{listed(self.names)} need at least {counted(scores, 'score')} each on the same "
                "folds of one data set. Give more folds, or fill the gaps."
            )
        return replace(
            self,
            sets=tuple(self.sets[i] for i in kept),
            labels=tuple(self.labels[i] for i in kept),
            folds=self.folds and tuple(self.folds[i] for i in kept),
            roundings=tuple(self.slack[kept]),
        )

    def with_spread(self) -> tuple[Self, dict[str, str]]:
        """The data sets whose deviation can be estimated, and a warning of the others."""
        single = [x for x, gaps in zip(self.labels, self.sets, strict=True) if len(gaps) < 2]
        text = f"Left out data set {listed(single)}: one paired score shows no spread."
        return self.with_at_least(2), {"single-score": text} if single else {}

    @property
    def slack(self) -> Floats:
        """How far rounding may have moved each data set's differences."""
        return np.array(self.roundings or [self.rounding] * len(self.sets))

    @cached_property
    def counts(self) -> Floats:
        return np.array([len(gaps) for gaps in self.sets], dtype=float)

    @cached_property
    def means(self) -> Floats:
        means = np.array([gaps.mean() for gaps in self.sets])
        return np.where(np.abs(means) <= self.slack, 0.0, means)

    @cached_property
    def deviations(self) -> Floats:
        """Sample standard deviations; exactly 0 where only rounding parts the differences."""
        sets = zip(self.sets, self.slack, strict=True)
        return np.array([x.std(ddof=1) if np.ptp(x) > slack else 0.0 for x, slack in sets])

    @cached_property
    def orientation(self) -> float:
        """A sign that swapping the algorithms flips. Drawing in it makes the swap exact."""
        return next((float(np.sign(x)) for x in [*self.means, *np.concatenate(self.sets)] if x), 1)

    @property
    def standard_errors(self) -> Floats:
        """The scale of each data set's correlated t."""
        return self.deviations * np.sqrt(correlated_variance(self.counts, np.array(self.folds)))

    def statistics(self, unit: float) -> dict[str, Floats]:
        """What suffices of equally correlated normal differences, measured in ``unit``.

        ``mean`` is normal with variance ``noise`` sigma^2, and ``squares`` is sigma^2 times a
        chi-squared variable with these ``degrees``.
        """
        correlation, degrees = 1 / np.array(self.folds), self.counts - 1
        return {
            "mean": self.means / unit,
            "noise": (1 + degrees * correlation) / self.counts,
            "squares": degrees * (self.deviations / unit) ** 2 / (1 - correlation),
            "degrees": degrees,
        }

    @property
    def mean_regions(self) -> Floats:
        """:meth:`regions` of each data set's mean, judged by that data set's own rounding."""
        return self.regions(self.means, self.slack)

    def regions(self, values: Floats, slack: Floats | None = None) -> Floats:
        """For each value, whether it lies below, within or above the rope, ends included."""
        edge = self.rope + (self.slack.min() if slack is None else slack)
        sides = values < -edge, np.abs(values) <= edge, values > edge
        return np.stack(sides, axis=-1, dtype=float)

    def by_winner(self, regions: Floats) -> Floats:
        """Reorder a last axis of (below, within, above) as (first, equivalent, second)."""
        return regions[..., ::-1] if self.higher_is_better else regions


def paired_scores(
    a: Any, b: Any, shape: Shape, folds: Any
) -> tuple[list[Floats], tuple[str, ...], tuple[int, ...]]:
    """Each data set's two columns of scores, its label, and its folds in one run."""
    sets = _paired(_sets("a", a, shape), _sets("b", _in_order_of(a, b), shape))
    index = a.index if isinstance(a, pd.Series | pd.DataFrame) else range(1, len(sets) + 1)
    labels = ("1",) if shape == "one data set" else tuple(map(str, index))
    return sets, labels, () if shape == "one score a data set" else fold_counts(folds, sets, labels)


def valid_strength(strength: float | None) -> float | None:
    """The argument ``prior_strength``, in imaginary data sets."""
    if strength is None:
        return None
    return arguments.number("prior_strength", strength, at_least=0, at_most=1e9)


def tied(first: Floats, second: Floats) -> Any:
    """Whether only rounding parts two scores, on the scale of those two."""
    return np.abs(first - second) <= ROUNDING * np.maximum(np.abs(first), np.abs(second))


def _gaps(scores: Floats) -> tuple[Floats, float]:
    """Two columns' differences, and their rounding. A tie adds none, however large its scores."""
    first, second = scores.T
    ties = tied(first, second)
    return np.where(ties, 0.0, first - second), ROUNDING * np.abs(scores[~ties]).max(initial=0)


def correlated_variance(scores: Any, folds: Any) -> Any:
    """The squared scale of the posterior mean, over the sample variance: 1/n + c / (1 - c)."""
    return 1 / scores + 1 / (folds - 1)


def pair_names(names: Sequence[str] | None, a: Any = None, b: Any = None) -> tuple[str, str]:
    """The two names as given, or else those of two Series, or else "first" and "second"."""
    if names is None:
        one, other = (getattr(scores, "name", None) for scores in (a, b))
        named = isinstance(one, str) and isinstance(other, str) and one != other
        return (str(one), str(other)) if named else ("first", "second")
    if np.shape(names) != (2,):
        raise InputError(f"names must be two names, not {names!r}.")
    return str(names[0]), str(names[1])


def fold_counts(folds: Any, sets: Sequence[Floats], labels: Sequence[str]) -> tuple[int, ...]:
    """The folds in one run of each data set, from one number or from one for each."""
    if folds is None:
        raise InputError(
            f"How many folds does one run of the cross-validation have? Give {option('folds')}: 10 "
            "for 10-fold cross-validation, however often it was repeated. The scores cannot tell, "
            "and repeated runs taken for more folds would overstate the evidence."
        )
    folds = by_name("folds", folds, "the data sets", labels)
    given = list(folds) if np.ndim(folds) == 1 else [folds] * len(sets)
    if len(given) != len(sets):
        raise InputError(f"folds has {len(given)} numbers for {counted(len(sets), 'data set')}.")
    counts = tuple(arguments.whole_number("folds", count, at_least=2) for count in given)
    odd = [x for x, scores, k in zip(labels, sets, counts, strict=True) if len(scores) % k]
    if odd:
        where = f" on data set {listed(odd)}" if len(sets) > 1 else ""
        warn(
            "partial-runs",
            f"The scores{where} do not fill whole runs of that many folds. They are taken for "
            "random splits, or for a part of a run.",
        )
    return counts


def score_array(name: str, values: Any, ndim: int, wanted: str) -> Floats:
    """Real numbers, with NaN for a gap."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("complex numbers have no order")
        if isinstance(values, pd.Series | pd.DataFrame):
            values = values.to_numpy(dtype=float, na_value=np.nan)
        array = np.ma.filled(np.ma.array(values, dtype=float, copy=True), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be real numbers, {wanted} ({error}).") from None
    if array.ndim != ndim or not array.size:
        raise InputError(f"{name} must be {wanted}, but its shape is {array.shape}.")
    if (np.abs(array) > MAX_MAGNITUDE).any():
        raise InputError(f"{name} holds an infinite or enormous score. Cap it, or make it NaN.")
    return array


def _sets(name: str, scores: Any, shape: Shape) -> list[Floats]:
    if shape == "one data set":
        return [score_array(name, scores, 1, "one data set's scores (for several: hierarchical)")]
    if shape == "one score a data set":
        return list(score_array(name, scores, 1, "one mean score for each data set")[:, None])
    wanted = "a row of scores for each data set (for one data set: correlated_t)"
    if isinstance(scores, list | tuple) and scores and np.iterable(scores[0]):
        return [score_array(f"{name}[{i}]", row, 1, wanted) for i, row in enumerate(scores)]
    return list(score_array(name, scores, 2, wanted))


def _paired(first: list[Floats], second: list[Floats]) -> list[Floats]:
    if len(first) != len(second):
        raise InputError(f"a has {len(first)} data sets and b has {len(second)}. Give the same.")
    for position, (one, other) in enumerate(zip(first, second, strict=True), start=1):
        if len(one) != len(other):
            where = f" on data set {position}" if len(first) > 1 else ""
            raise InputError(
                f"a has {counted(len(one), 'score')} and b has {len(other)}{where}. Scores are "
                "paired by position: use the same folds for both, with NaN for a missing score."
            )
    return [np.column_stack(pair) for pair in zip(first, second, strict=True)]


def _in_order_of(a: Any, b: Any) -> Any:
    """Pair data sets and folds by label. Row numbers left by a filter pair by position."""
    if all(isinstance(x, list | tuple) for x in (a, b)) and len(a) == len(b):
        return [_in_order_of(*rows) for rows in zip(a, b, strict=True)]
    _, b = same_rows({"a": a, "b": b}, "accept")
    a, frame = framed(a), framed(b)
    if isinstance(a, pd.DataFrame) and isinstance(frame, pd.DataFrame):
        return by_name("b", frame, "the columns of a", a.columns)
    return b
