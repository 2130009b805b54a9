"""One run of a posterior: its draws, how they were made, and what they show."""

from __future__ import annotations

import platform
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ab_pymc import __version__
from ab_pymc.agnostic.exact.closed_forms import ClosedForm, Pair
from ab_pymc.agnostic.exact.composite import closed_form_of
from ab_pymc.agnostic.models.dirichlet import DirichletPosterior
from ab_pymc.agnostic.models.efron import EfronBootstrap
from ab_pymc.agnostic.models.pooled import PooledPosterior
from ab_pymc.agnostic.models.posterior import Chains, Posterior
from ab_pymc.agnostic.models.student import StudentPosterior
from ab_pymc.agnostic.problem import EPSILON, PRIOR_STRENGTH, Problem
from ab_pymc.agnostic.ranks import Contrasts, Wins, rank_chances, rank_ends, share_error
from ab_pymc.arguments import Floats
from ab_pymc.inference.diagnostics import Diagnostics, diagnose
from ab_pymc.inference.sampling import Sampling
from ab_pymc.messages import merged

_POSTERIORS: dict[str, Callable[[Problem], Posterior]] = {
    "dirichlet": DirichletPosterior,
    "t": StudentPosterior,
    "bootstrap": EfronBootstrap,
    "pooled": PooledPosterior,
}
SKEW_OF_MEAN = 0.3  # beyond this skewness of the observed mean, its interval holds too seldom
_LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "pymc", "pytensor", "nutpie", "arviz")


def posterior_of(problem: Problem) -> Posterior:
    """The distribution over the risks that the problem's ``model`` names."""
    return _POSTERIORS[problem.model](problem)


def library_versions() -> dict[str, str]:
    """What is installed now."""
    from importlib.metadata import version

    libraries = {name: version(name) for name in _LIBRARIES}
    return {"ab_pymc": __version__, "python": platform.python_version(), **libraries}


@dataclass(frozen=True, eq=False)
class Run:
    """``risk``, in the user's units, and ``regret`` are (chain, draw, predictor).

    ``chains`` is None for direct draws, and ``versions`` for a run made in this process.
    """

    posterior: Posterior
    sampling: Sampling
    risk: Floats
    regret: Floats
    chains: Chains | None = None
    versions: Mapping[str, str] | None = None
    notes: tuple[str, ...] = ()
    warnings: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, posterior: Posterior, sampling: Sampling, method: str = "direct") -> Self:
        """Draw from the posterior."""
        if method == "mcmc":
            draws, chains = posterior.sample(sampling)
        else:
            draws, chains = posterior.draw(sampling), None
        draws = posterior.with_runs(draws, sampling)
        if posterior.problem.higher_is_better:
            np.subtract(0.0, draws.risk, out=draws.risk)  # unlike a minus sign, makes no -0.0
        shape = (sampling.chains, sampling.draws, -1)
        return cls(
            posterior, sampling, draws.risk.reshape(shape), draws.regret.reshape(shape), chains
        )

    def saying(self, warnings: Mapping[str, str], notes: Sequence[str] = ()) -> Self:
        """The same run with further warnings and notes. It keeps all that it has worked out."""
        run = copy(self)
        vars(run).update(warnings=merged(self.warnings, warnings), notes=(*self.notes, *notes))
        return run

    @property
    def problem(self) -> Problem:
        return self.posterior.problem

    @property
    def names(self) -> tuple[str, ...]:
        return self.problem.names

    @cached_property
    def exact(self) -> ClosedForm:
        """The formulas, which know nothing of these draws."""
        return closed_form_of(self.problem)

    @property
    def settings(self) -> dict[str, Any]:
        problem, sampling = self.problem, self.sampling
        where_set: dict[str, Any] = {"tune": sampling.tune, "target_accept": sampling.target_accept}
        if problem.table.groups is not None and problem.imaginary_examples:
            where_set["prior_size"] = (
                problem.prior_size or len(problem.table.values) / problem.examples
            )
        if problem.table.groups is not None or problem.prior_strength != PRIOR_STRENGTH:
            where_set["prior_spread"] = problem.prior_spread
        if problem.table.strata is not None:
            where_set["strata_weights"] = copy(problem.strata_weights)
        if problem.present is not None:
            where_set["missing"] = "available"
        about: dict[str, Any] = {
            "prior_strength": problem.prior_strength if problem.model == "dirichlet" else None,
            "bounds": problem.bounds,
        }
        if (metric := problem.metric) is not None:
            del about["bounds"]
            about["metric"] = metric.name + "()" * (metric.kind == "function")
            where_set["stray_labels"] = metric.stray_labels
            if metric.positive is not None:
                about["positive"] = problem.table.classes[metric.positive]  # type: ignore[attr-defined]
        return {
            "higher_is_better": problem.higher_is_better,
            "model": problem.model,
            "method": self.method,
            **about,
            "ess_ratio": problem.ess_ratio,
            "draws": sampling.draws,
            "chains": sampling.chains,
            "random_seed": sampling.seed,
            **{name: value for name, value in where_set.items() if value is not None},
        }

    @property
    def method(self) -> str:
        return "direct" if self.chains is None else "mcmc"

    @cached_property
    def diagnostics(self) -> Diagnostics | None:
        if self.chains is None:
            return None
        risks = dict(zip(self.names, np.moveaxis(self.risk, -1, 0), strict=True))
        return diagnose(risks, self.chains.sample_stats["diverging"])

    @property
    def effective_draws(self) -> float:
        total = self.sampling.total
        return total if self.diagnostics is None else min(self.diagnostics.least_ess, total)

    @cached_property
    def prob_best(self) -> Floats:
        return Wins(self.regret).prob_best()

    @cached_property
    def mcse(self) -> Floats:
        return Wins(self.regret).errors(self.diagnostics)

    @cached_property
    def expected_regret(self) -> Floats:
        return self.regret.mean(axis=(0, 1))

    @cached_property
    def rank_chances(self) -> Floats:
        return rank_chances(self.regret)

    @cached_property
    def ranking(self) -> NDArray[np.intp]:
        """The columns by falling Pr(best), then by rising risk."""
        return np.lexsort((np.array(self.names), self.expected_regret, -self.prob_best))

    def summary(self, probability: float) -> pd.DataFrame:
        risk, tail = self.risk.reshape(self.sampling.total, -1), (1 - probability) / 2
        # A column at a time, so that no copy of all the draws is made.
        described = np.array([_describe(column, tail) for column in risk.T])
        described[:, 2:] = _stretched(described[:, 2:], self.problem)
        columns = {
            "observed": self.problem.observed,
            **dict(zip(("risk", "sd", "lower", "upper"), described.T, strict=True)),
            "prob_best": self.prob_best,
            "mcse": self.mcse,
            "expected_regret": self.expected_regret,
        }
        return pd.DataFrame(columns, pd.Index(self.names, name="predictor")).iloc[self.ranking]

    @cached_property
    def _contrasts(self) -> Contrasts:
        return Contrasts(self.regret)

    def best_set(self, probability: float) -> list[str]:
        """The likeliest, up to this much of Pr(best), and any other that no rival surely beats."""
        ranking, kept = self.ranking, np.ones(len(self.names), dtype=bool)
        if probability <= 1 - 1 / self.effective_draws:
            enough = np.cumsum(self.prob_best[ranking]) >= probability - 1e-12
            kept[enough.argmax() + 1 :] = False
            if self.problem.model != "pooled":  # whose Pr(best) has already allowed for luck
                kept |= self._contrasts.rivals(1 - probability)[ranking, 0] == 0
        return [self.names[column] for column in ranking[kept]]

    def rank_intervals(self, probability: float) -> NDArray[np.intp]:
        """The equal-tailed interval, widened to every rank that the contrasts leave open."""
        return self._contrasts.widened(rank_ends(self.rank_chances, probability), probability)

    def pair(self, first: int, second: int, rope: float) -> Pair:
        """By formula where there is one, and otherwise from the draws."""
        if self.exact.has_pairs:
            return self.exact.pair(first, second, rope)
        wins, loses = self.beats(first, second, rope), self.beats(second, first, rope)
        outcomes = [hits.astype(float) for hits in (wins, ~(wins | loses), loses)]
        ahead, level, behind = (float(hits.mean()) for hits in outcomes)
        mcse = max(share_error(hits, None) for hits in outcomes)
        return Pair(ahead, level, behind, mcse, (self.names[first], self.names[second]), rope)

    @property
    def leading_pair(self) -> Pair:
        return self.pair(int(self.ranking[0]), int(self.ranking[1]), 0.0)

    def drawn_pairwise(self, columns: Sequence[int], rope: float) -> Floats:
        """How often each of these columns beats each other by more than ``rope``."""
        beats = np.zeros((len(columns),) * 2)
        for i, j in permutations(range(len(columns)), 2):
            beats[i, j] = self.beats(columns[i], columns[j], rope).mean()
        return beats

    def rounding(self, risk: Floats, column: int) -> Floats:
        """How far rounding may have moved these draws of one risk."""
        return self.posterior.rounding(self.problem.sign * risk, column)

    def beats(self, first: int, second: int, rope: float = 0.0) -> NDArray[np.bool_]:
        """The draws in which ``first`` is better by more than ``rope``, beyond any rounding."""
        ours, theirs = self.regret[..., first], self.regret[..., second]
        rounding = EPSILON * (ours + theirs) + sum(
            self.rounding(self.risk[..., column], column) for column in (first, second)
        )
        if rope == 0:  # who is best has been settled exactly
            rounding[ours == 0] = 0
        return theirs - ours > rope + rounding


def _stretched(ends: Floats, problem: Problem) -> Floats:
    """Predictors by the ends of their intervals, moved where the draws are known to fall short."""
    ends, values, observed = ends.copy(), problem.table.values, problem.observed
    if problem.prior_spread == 0 and not problem.prior_strength:
        # A sample of very skewed losses usually lacks its share of the rare large ones.
        for column, end, mean in zip(values.T, ends, observed, strict=True):
            column = column[~np.isnan(column)]
            gaps = column - column.mean()
            gaps /= np.abs(gaps).max() or 1
            second, third = gaps @ gaps, gaps**2 @ gaps
            if third**2 > SKEW_OF_MEAN**2 * second**3:
                extreme = column.max() if third > 0 else column.min()
                end[int(third > 0)] += 2 * (extreme - mean) / (len(column) + 2)
    # A prior pulls a perfect record away from its bound, which may yet be the truth.
    ends = np.column_stack([np.minimum(ends[:, 0], observed), np.maximum(ends[:, 1], observed)])
    return ends.clip(*problem.bounds) if problem.prior_spread and problem.bounds else ends


def _describe(draws: Floats, tail: float) -> tuple[float, float, float, float]:
    draws = np.sort(draws)
    lower, upper = np.quantile(draws, [tail, 1 - tail])
    centred = draws - lower  # a large offset would otherwise cost digits
    return lower + centred.mean(), centred.std(), lower, upper
