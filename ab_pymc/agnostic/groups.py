"""The defaults that groups need: a discount when they are few, and a size for the prior's examples.

Dirichlet weights on a few groups are too narrow, as a normal interval is beside Student's. And an
imaginary example as large as a whole group would outweigh hundreds of rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from ab_pymc.arguments import Floats

LEAST_DISCOUNT = 0.1
_NO_DISCOUNT = 0.95  # beyond this it changes nothing that shows, and whole counts suit ArviZ
# Kish's effective number of groups is for groups that are all repeats, and their plain number is
# for equal ones. This share of the way to Kish's held coverage and power on simulated benchmarks.
_KISH = 0.73
# 1 would match Student's interval if the draws were normal. With five groups they cannot reach
# beyond the groups' own means, which takes a little more.
_MARGIN = 1.15
_TIMES = np.exp(np.linspace(-25, 45, 400))


@dataclass(frozen=True, eq=False)
class Grouping:
    """Rows of ``values`` in groups, which lie in strata of these ``shares``. Codes count from 0."""

    values: Floats
    group: NDArray[np.intp]
    stratum: NDArray[np.intp]
    shares: Floats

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

    def discount(self, model: str) -> float:
        """The ``ess_ratio`` at which intervals are as wide as the cluster-robust t's."""
        if self.are_repeats or model == "bootstrap":
            return 1.0
        strata = self.stratum[self._first_rows]
        weights = self.shares[strata] * self.sizes / np.bincount(strata, self.sizes)[strata]
        groups = (weights @ weights) ** -_KISH * np.count_nonzero(weights) ** (1 - _KISH)
        parts = 1 / (self.shares @ self.shares)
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
