"""What the checks of the tests share: they start from the scores as given, and end as printed.

Differences, ties, sides of the rope and ranks are worked out again here, in the plainest way. What
this repeats of the tests' own steps is repeated on purpose.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ab_pymc.algorithms.differences import FEW_DATASETS, ROUNDING, Shape, pair_names, paired_scores
from ab_pymc.arguments import Floats
from ab_pymc.inference.check import recomputed
from ab_pymc.inference.judge import Estimate, Probability, Quantity

_AGAIN = "the scores again"
_FRESH = "fresh draws"


@dataclass(frozen=True, eq=False)
class Given:
    """The user's arguments. Each of ``sets`` is folds by algorithms, with NaN for a gap."""

    names: Sequence[str]
    sets: Sequence[Floats]
    folds: Sequence[int]
    rope: float
    higher_is_better: bool
    prior_strength: float | None = None

    @classmethod
    def of(cls, a: Any, b: Any, shape: Shape, folds: Any, names: Any, *settings: Any) -> Self:
        """From the arguments of a test of two algorithms."""
        sets, _, counts = paired_scores(a, b, shape, folds)
        return cls(pair_names(names, a, b), sets, counts, *settings)

    def pair(self, first: int, second: int) -> Self:
        sets = [scores[:, [first, second]] for scores in self.sets]
        return replace(self, names=(self.names[first], self.names[second]), sets=sets)

    def whole(self, at_least: int) -> Self:
        """The folds without a gap, of the data sets that have this many."""
        sets = [scores[np.isfinite(scores).all(axis=1)] for scores in self.sets]
        kept = [i for i, scores in enumerate(sets) if len(scores) >= at_least]
        folds = [self.folds[i] for i in kept] if self.folds else []
        return replace(self, sets=[sets[i] for i in kept], folds=folds)

    @cached_property
    def gaps(self) -> list[Floats]:
        """On each data set, the first algorithm's scores less the second's."""
        gaps = ((x[:, 0] - x[:, 1], ROUNDING * np.abs(x).max(axis=1)) for x in self.sets)
        return [gap * (np.abs(gap) > rounding) for gap, rounding in gaps]

    @cached_property
    def by_data_set(self) -> pd.DataFrame:
        """The differences' ``count``, ``mean`` and ``sd``, and how far ``rounding`` reaches."""
        rows = []
        for scores, gaps in zip(self.sets, self.gaps, strict=True):
            rounding = ROUNDING * np.abs(scores[gaps != 0]).max(initial=0)
            mean = gaps.mean() * (abs(gaps.mean()) > rounding)
            sd = gaps.std(ddof=1) if np.ptp(gaps) > rounding else 0.0
            rows.append((len(gaps), mean, sd, rounding))
        return pd.DataFrame(rows, columns=["count", "mean", "sd", "rounding"], dtype=float)

    def statistics(self, unit: float) -> dict[str, Floats]:
        """What the models of folds observe, in this ``unit``."""
        count, mean, sd, _ = self.by_data_set.to_numpy().T
        folds = np.array(self.folds)
        return {
            "mean": mean / unit,
            "noise": 1 / count + (count - 1) / (count * folds),
            "squares": (count - 1) * (sd / unit) ** 2 * folds / (folds - 1),
            "degrees": count - 1,
        }

    def outcomes(self, gaps: Floats, rounding: Any = 0.0, on_edge: float = 0.0) -> Floats:
        """Along a new last axis, whether a difference says first, equivalent or second."""
        lead = gaps if self.higher_is_better else -gaps
        first, second = (
            np.where(np.abs(x - self.rope) <= rounding, on_edge, x > self.rope)
            for x in (lead, -lead)
        )
        return np.stack([first, 1 - first - second, second], axis=-1)

    def masses(self, test: str) -> Floats:
        """Of the imaginary zero, the data sets, and the imaginary ones below and above them all."""
        _, means, _, rounding = self.by_data_set.to_numpy().T
        first, within, second = self.outcomes(means, rounding).sum(axis=0)
        is_needed = 0 < int(np.count_nonzero(means)) < FEW_DATASETS
        if test == "sign":
            is_needed = len(means) < FEW_DATASETS and within > max(first, second) and means.any()
        strength = float(is_needed) if self.prior_strength is None else self.prior_strength
        zero, each_way = 1.0 if test == "sign" else 0.5, [strength / 2] * 2 * bool(strength)
        return np.array([zero, *np.ones(len(means)), *each_way])

    def shares(self, test: str, weights: Floats) -> Floats:
        """The weights of the three outcomes, with every pair of data sets written out."""
        _, means, _, rounding = self.by_data_set.to_numpy().T
        far, count = 1e3 * (np.abs(means).max() + self.rope) or 1.0, weights.shape[-1]
        values, rounding = np.r_[0, means, -far, far][:count], np.r_[0, rounding, 0, 0][:count]
        if test == "sign" or not values.any():
            return weights @ self.outcomes(values, rounding)
        pairs = self.outcomes(
            (values[:, None] + values) / 2, (rounding[:, None] + rounding) / 2, 0.5
        )
        return np.stack([(weights @ pairs[..., k] * weights).sum(-1) for k in range(3)], axis=-1)

    def win_probabilities(self) -> Floats:
        """The first's chance on each data set by the correlated t-test; a tie counts half."""
        from scipy import stats

        own = self.whole(2)
        count, mean, sd, _ = own.by_data_set.to_numpy().T
        lead = mean if self.higher_is_better else -mean
        error = sd * np.sqrt(1 / count + 1 / (np.array(own.folds) - 1))
        varying = stats.t.cdf(lead / np.where(sd > 0, error, 1), count - 1)
        return np.where(sd > 0, varying, np.heaviside(lead, 0.5))


def printed_difference(found: Any, expected: Sequence[float]) -> Iterator[Quantity]:
    """The mean and the two ends of a result's ``difference()``."""
    tolerance = 1e-6 * np.ptp(expected) + 1e-9 * np.abs(expected).max()
    for name, value in zip(("mean", "lower", "upper"), expected, strict=True):
        yield recomputed("difference", name, getattr(found, name), value, tolerance, _AGAIN)


def printed_ranking(
    given: Given, printed: pd.DataFrame, draws: int, rng: np.random.Generator
) -> Iterator[Quantity]:
    """``printed`` has each algorithm's summary and interval, by name."""
    printed = printed.loc[list(given.names)]
    sets, sign = given.whole(1).sets, -1 if given.higher_is_better else 1
    # Taken from each fold's best, so that a fold on which all diverge alike drowns no other.
    losses = [sign * x - (sign * x).min(axis=1, keepdims=True) for x in sets]
    ranks = np.array([_ranks(*each) for each in zip(losses, sets, strict=True)])
    expected = {"mean": np.mean([x.mean(axis=0) for x in sets], 0), "mean_rank": ranks.mean(0)}
    if len(sets) > 1:
        drawn, ends = _across(ranks, given.prior_strength, draws, rng)
        for end, level, values in zip(("lower", "upper"), (0.025, 0.975), ends, strict=True):
            for (name, cut), own in zip(printed[end].items(), values.T, strict=True):
                below, up_to = (own < cut - 1e-9).mean(), (own < cut + 1e-9).mean()
                yield _drawn(f"{end} rank", name, level, draws, below, up_to)
    else:
        drawn, ends = _within(losses[0], given.folds[0], draws, rng)
        if given.prior_strength != 0:
            expected |= {"lower": ends[0], "upper": ends[1]}
    for column, values in expected.items():
        for (name, shown), value in zip(printed[column].items(), values, strict=True):
            yield recomputed(column.replace("_", " "), str(name), shown, value, source=_AGAIN)
    least = drawn.min(axis=1, keepdims=True)
    is_best = drawn <= least + 1e-9 * np.abs(least)
    chances = (is_best / is_best.sum(axis=1, keepdims=True)).mean(axis=0)
    for (name, shown), chance in zip(printed["prob_best"].items(), chances, strict=True):
        yield _drawn("Pr(best)", name, shown, draws, chance, chance)


def _drawn(kind: str, name: Any, shown: float, draws: int, low: float, high: float) -> Probability:
    found = Estimate(shown, draws)
    return Probability(
        kind, str(name), lambda _: found, low, upper=high, sample_size=draws, source=_FRESH
    )


def _ranks(losses: Floats, scores: Floats) -> Floats:
    """One more than the rivals that are ahead on this data set, where a tie counts half."""
    mean = losses.mean(axis=0)
    size = np.abs((scores * losses.any(axis=1, keepdims=True)).mean(axis=0))
    gaps = mean[:, None] - mean
    return 0.5 + np.where(np.abs(gaps) <= ROUNDING * size[:, None], 0.5, gaps > 0).sum(axis=1)


def _across(
    ranks: Floats, strength: float | None, draws: int, rng: np.random.Generator
) -> tuple[Floats, Any]:
    """Draws of the mean ranks behind Pr(best), and behind the intervals' two ends."""
    (sets, count), each_way = ranks.shape, 1.0 if strength is None else strength / 2

    def mean_ranks(*imaginary: Any) -> Floats:
        weights = rng.dirichlet([1] * sets + [each_way] * len(imaginary) * (each_way > 0), draws)
        extra = zip(weights.T[sets:, :, None], imaginary, strict=False)
        return weights[:, :sets] @ ranks + sum(weight * row for weight, row in extra)

    first, second = sorted(range(count), key=lambda j: ranks[:, j].sum())[:2]
    differ = np.flatnonzero(ranks[:, first] - ranks[:, second])
    if not len(differ) or (strength is None and len(differ) >= FEW_DATASETS):
        return mean_ranks(), (mean_ranks(1), mean_ranks(count))
    picked, exchanged = rng.choice(differ, draws), ranks.copy()
    for row, own in zip(exchanged, ranks, strict=True):
        row[own == own[first]], row[own == own[second]] = own[second], own[first]
    return mean_ranks(ranks[picked], exchanged[picked]), (mean_ranks(1), mean_ranks(count))


def _within(losses: Floats, folds: int, draws: int, rng: np.random.Generator) -> tuple[Floats, Any]:
    """Draws of the true losses on one data set, and the ends of the ranks."""
    from scipy import stats

    (rows, count), mean = losses.shape, losses.mean(axis=0)
    factor = np.sqrt(1 / rows + 1 / (folds - 1))
    noise = stats.multivariate_t(shape=np.eye(rows), df=rows - 1).rvs(draws, rng).reshape(-1, rows)
    drawn = mean + noise @ (losses - mean) * factor / np.sqrt(rows - 1)
    reach = factor * stats.t.isf(0.025 / (count - 1), rows - 1)
    gaps = (losses[:, [j]] - losses for j in range(count))
    behind = np.array([x.mean(axis=0) > reach * x.std(axis=0, ddof=1) for x in gaps])
    behind &= ~np.isclose(mean[:, None], mean, rtol=1e-9, atol=1e-13)
    return drawn, (1 + behind.sum(axis=1), count - behind.sum(axis=0))
