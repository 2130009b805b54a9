"""The exact side where the answer is made of parts: strata, runs, and the pooled model.

As in ``closed_forms``, all starts again from the table's raw rows.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from ab_pymc.agnostic.exact.closed_forms import (
    ClosedForm,
    DirichletReference,
    EfronReference,
    RaggedReference,
    StudentReference,
    strata_of,
)
from ab_pymc.agnostic.exact.imaginary import imaginary_examples
from ab_pymc.agnostic.exact.metrics import MetricReference
from ab_pymc.agnostic.models.pooled import Means, by_nuts, gibbs, pooled_model
from ab_pymc.agnostic.models.posterior import Draws
from ab_pymc.agnostic.problem import EPSILON, RUN_TAIL, Problem
from ab_pymc.arguments import Floats
from ab_pymc.inference.diagnostics import diagnose
from ab_pymc.inference.sampling import Sampling


def closed_form_of(problem: Problem) -> ClosedForm:
    """The formulas of the distribution that the problem names."""
    if problem.metric is not None:
        return MetricReference(problem)
    if problem.table.runs is not None:
        return RunsReference(problem)
    if problem.model == "pooled":
        return PooledReference(problem)
    if problem.table.strata is not None:
        return StratifiedReference(problem)
    return _of_one_stratum(problem, *imaginary_examples(problem))


def _of_one_stratum(problem: Problem, imaginary: Floats | None) -> ClosedForm:
    if problem.table._is_ragged:
        return RaggedReference(problem, imaginary)
    if problem.model == "dirichlet":
        return DirichletReference(problem, imaginary)
    return StudentReference(problem) if problem.model == "t" else EfronReference(problem)


class RunsReference(ClosedForm):
    """The risks of the runs that were made, and for each predictor an independent t variable."""

    has_pairs = False
    why_no_pairs = "With training runs a pair has no formula"
    why_no_moments = "With training runs the tails are too heavy for the moments."

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._made = closed_form_of(replace(problem, table=problem.table._part(runs=None)))
        strata = strata_of(problem.table, problem.strata_weights)
        parts = [
            share * np.ma.masked_invalid(np.asarray(x.runs)).mean(axis=0) for share, x in strata
        ]
        means = pd.DataFrame(np.sum([part.filled(np.nan) for part in parts], axis=0))
        self._errors = means.sem(axis=1).fillna(0).to_numpy()
        self._degrees, self.width = (means.count(axis=1) - 1).clip(1).to_numpy(), self._made.width

    def fresh_draws(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        return self._with_luck(rng, *self._made.fresh_draws(rng, count))

    def by_nuts(self, sampling: Sampling) -> tuple[Draws, int]:
        """As the pooled model's."""
        draws, effective = self._made.by_nuts(sampling)  # type: ignore[attr-defined]
        return Draws(*self._with_luck(sampling.rng("luck"), draws.risk, draws.regret)), effective

    def _with_luck(
        self, rng: np.random.Generator, risk: Floats, behind: Floats
    ) -> tuple[Floats, Floats]:
        levels = rng.random(risk.shape).clip(RUN_TAIL, 1 - RUN_TAIL)
        luck = self._errors * special.stdtrit(self._degrees, levels)
        behind = behind - luck if self._higher else behind + luck
        return risk + luck, behind - behind.min(axis=1, keepdims=True)

    def is_settled(self, regret: Floats) -> NDArray[np.bool_]:
        return self._made.is_settled(regret) | ((regret == 0).sum(axis=1) == 1)


class StratifiedReference(ClosedForm):
    """The risks are a fixed mixture of the strata's, which are independent."""

    has_pairs = False
    why_no_pairs = "With strata a pair has no formula"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        strata = strata_of(problem.table, problem.strata_weights)
        self._parts = []
        for (share, rows), imaginary in zip(strata, imaginary_examples(problem), strict=True):
            part = replace(problem, table=rows, prior_strength=share * problem.prior_strength)
            self._parts.append((share, _of_one_stratum(part, imaginary)))
        if problem.table._is_ragged:
            self.why_no_moments = RaggedReference.why_no_moments
        self.width = sum(part.width for _, part in self._parts)
        self.moments_settle = all(part.moments_settle for _, part in self._parts)
        self._twins = DirichletReference(replace(problem, table=problem.table._part(strata=None)))
        self._has_true_ties = problem.model == "bootstrap"

    def mean(self) -> Floats | None:
        means = [part.mean() for _, part in self._parts]
        if any(mean is None for mean in means):
            return None
        return np.array([share for share, _ in self._parts]) @ np.array(means)

    def covariance(self, rows: ArrayLike, columns: ArrayLike) -> Floats:
        return np.sum([s**2 * part.covariance(rows, columns) for s, part in self._parts], axis=0)

    def fourth_moment(self, first: int, second: int) -> float:
        """What each part has beyond a normal's is a cumulant, and those add."""

        def if_normal(exact: ClosedForm) -> float:
            (a, c), (_, b) = exact.covariance([first, second], [first, second])
            return float(a * b + 2 * c * c)

        excess = (s**4 * (p.fourth_moment(first, second) - if_normal(p)) for s, p in self._parts)
        return if_normal(self) + sum(excess)

    def fresh_draws(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        drawn = np.zeros((2, count, len(self._names)))
        for share, part in self._parts:
            drawn += share * np.array(part.fresh_draws(rng, count))
        risk, behind = drawn
        least = behind.min(axis=1, keepdims=True)
        return risk, np.where(behind - least <= 1e4 * EPSILON * least, 0.0, behind - least)

    def is_settled(self, regret: Floats) -> NDArray[np.bool_]:
        return self._twins.is_settled(regret) | self._has_true_ties


class PooledReference(ClosedForm):
    """It has no formulas, so its fresh draws come from the sampler that the run did not use.

    All that the sampler is given is worked out anew, with the constants of the model written again.
    """

    has_pairs = False
    why_no_pairs = "The pooled model has no formula for a pair"
    why_no_moments = "The pooled model has no formula for its moments."

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._problem, self.width = problem, len(self._names) ** 2

    def fresh_draws(self, rng: np.random.Generator, count: int) -> tuple[Floats, Floats]:
        draws = self._in_units(gibbs(self.means, rng, count))
        return draws.risk, draws.regret

    def _in_units(self, standard: Floats) -> Draws:
        means = self.means
        losses = (means.origin + means.unit * standard).take(means.which, axis=1)
        behind = means.unit * (standard - standard.min(axis=1, keepdims=True))
        return Draws(-losses if self._higher else losses, behind.take(means.which, axis=1))

    def by_nuts(self, sampling: Sampling) -> tuple[Draws, int]:
        """The other route, and its effective sample size."""
        sampling = replace(
            sampling, draws=max(sampling.draws, 1000), chains=max(sampling.chains, 2)
        )
        drawn, trace = by_nuts(pooled_model(self.means, self._names, 1.0), sampling)
        standard = np.moveaxis(trace["posterior"]["standard"].to_numpy(), -1, 0)
        centred = standard - standard.mean(axis=0)
        chains = diagnose({str(j): x for j, x in enumerate([*centred, standard[0]])}, False)
        effective = int(min(chains.least_ess, sampling.total))
        return self._in_units(drawn), effective

    @cached_property
    def means(self) -> Means:
        mean, pulls, strata = (
            np.zeros(len(self._names)),
            [],
            list(strata_of(self._problem.table, self._problem.strata_weights)),
        )
        for share, part in strata:
            losses = pd.DataFrame(-part.values if self._higher else part.values)
            groups = losses.index if part.groups is None else part.groups
            pulls.append(share * (losses - losses.mean()).groupby(groups).sum() / len(losses))
            mean = mean + share * losses.mean().to_numpy()
        table = pd.DataFrame(self._problem.table.values.T)
        which = table.groupby(list(table), sort=False).ngroup().to_numpy()
        kept = np.unique(which, return_index=True)[1]
        rows, mean = pd.concat(pulls).to_numpy()[:, kept], mean[kept]
        count = len(rows)
        effective = min(self._problem.ess_ratio * count + len(strata), count - len(strata))
        rows = rows * count / np.sqrt(effective)

        level = np.median(rows, axis=1)
        parts = pd.DataFrame(
            np.column_stack([rows.T[j] - level for j in range(len(kept))] + [level])
        )
        parts -= parts.mean()
        variance = (parts**2).mean()
        unit = variance[:-1][variance[:-1] > 0].median()
        unit = (1e-6 * np.ptp(mean)) ** 2 / effective if np.isnan(unit) else unit
        unit = max(unit, 1e-10 * variance.iloc[-1])
        scores = (parts / np.sqrt(variance)).fillna(0).to_numpy()
        found, noise, signal = np.eye(len(variance)), 0.0, 0.0
        for j in range(1, len(found)):
            products = scores[:, :j] * scores[:, [j]]
            found[j, :j] = found[:j, j] = products.mean(axis=0)
            noise += products.var(axis=0).sum() / (count - 1)
            signal += (found[j, :j] ** 2).sum()
        shrinkage = np.clip(noise / signal if signal else 1, 0.05, 1)
        found = (1 - shrinkage) * found + shrinkage * np.eye(len(found))

        ratios = (variance / unit).to_numpy(copy=True)
        noise = ((parts**2 / unit).var(ddof=0)[:-1]).sum() / (count - 1)
        signal = ((ratios[:-1] - 1) ** 2).sum()
        shrinkage = min(noise / signal, 1) if signal else 1
        floor = np.clip(ratios[:-1] / 2, 0.05, 25)
        ratios[:-1] = np.maximum(ratios[:-1] + shrinkage * (1 - ratios[:-1]), floor)
        found *= np.sqrt(np.outer(ratios, ratios))
        covariance = found[:-1, :-1] + found[:-1, -1:] + found[-1:, :-1] + found[-1, -1]
        usual = ratios[:-1] <= 25
        centring = np.eye(len(usual)) - usual / usual.sum()
        unlinked = centring @ covariance @ centring.T + covariance[np.ix_(usual, usual)].mean()
        covariance += shrinkage * (unlinked - covariance)
        origin = float(np.median(mean))
        values = (mean - origin) / np.sqrt(unit)
        # The noise of each mean, once the others have said all that they can about the centre.
        each, quietest = np.eye(len(kept)), ratios[:-1].argmin()
        contrasts = np.delete(each - each[quietest], quietest, axis=0)
        precision = contrasts.T @ np.linalg.solve(contrasts @ covariance @ contrasts.T, contrasts)
        error = np.diag(precision) ** -0.5
        own = (error > 6) * 100 * (error + np.abs(values))
        return Means(values, covariance, origin, np.sqrt(unit), which, own, 2.0, 0.15)
