"""The pooled model as a distribution over the risks: from a table to its means and their noise."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ab_pymc.agnostic.draws import Draws, draw_in_blocks
from ab_pymc.agnostic.pooled_model import (
    DEGREES,
    LEAST_SHRINKAGE,
    MOST_KEPT,
    SPREAD_SCALE,
    Means,
    by_nuts,
    gibbs,
    pooled_model,
    whitening_of,
)
from ab_pymc.agnostic.posterior import Chains, Posterior
from ab_pymc.agnostic.problem import Problem
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.datatree import as_datatree, with_reasons
from ab_pymc.inference.sampling import Sampling

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree

MOST_PREDICTORS = 300


class PooledPosterior(Posterior):
    """It has no closed form: NUTS is one route to it, and Gibbs steps are the other."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        if len(problem.names) > MOST_PREDICTORS:
            raise InputError(
                f"The pooled model takes at most {MOST_PREDICTORS} predictors. Leave out those "
                "that cannot win (--ignore), or use model 'dirichlet'."
            )
        self.means = _means_of(problem)
        self.free_variables = 2 * len(self.means.values) + 2

    def draw(self, sampling: Sampling) -> Draws:
        predictors = len(self.problem.names)
        return draw_in_blocks(
            lambda rng, rows: self.means.draws(gibbs(self.means, rng, rows.stop - rows.start)),
            sampling,
            predictors=predictors,
            width=predictors**2,
        )

    def model(self, form: str = "gamma") -> pm.Model:
        if form == "textbook":
            raise InputError("The pooled model has one form only. Leave form out.")
        return pooled_model(self.means, self.problem.names, self.problem.sign)

    def sample(self, sampling: Sampling) -> tuple[Draws, Chains]:
        draws, trace = by_nuts(self.means, self.model(), sampling)
        return draws, Chains(trace["sample_stats"].to_dataset())

    def to_arviz(self, sampling: Sampling, method: str) -> DataTree:
        from scipy import stats

        if method != "mcmc":
            raise InputError(
                "The pooled model's Gibbs steps keep only the risks, which are in idata. For its "
                "other variables, use method 'mcmc'."
            )
        model = self.model()
        kept = ["risk", *(variable.name for variable in model.free_RVs)]
        draws, trace = by_nuts(self.means, model, sampling, kept)
        free = {name: trace["posterior"][name].to_numpy() for name in kept}
        free["risk"] = self.problem.sign * draws.risk.reshape(free["risk"].shape)
        whiten, rng = whitening_of(self.means), sampling.rng("criticism")
        observed = whiten @ self.means.values
        fitted = trace["posterior"]["standard"].to_numpy() @ whiten.T
        own = self.means.own_scales
        scales = np.where(own > 0, own, free["spread"][..., None] / np.sqrt(free["weight"]))
        groups = {
            "posterior": free,
            "sample_stats": {str(k): x.to_numpy() for k, x in trace["sample_stats"].items()},
            "observed_data": {"means": observed},
            "log_likelihood": {"means": stats.norm.logpdf(observed, fitted)},
            "posterior_predictive": {"means": rng.normal(fitted)},
            "log_prior": {
                "spread": stats.halfcauchy.logpdf(free["spread"], scale=SPREAD_SCALE),
                "weight": stats.gamma.logpdf(free["weight"], DEGREES / 2, scale=2 / DEGREES),
                "offset": stats.norm.logpdf(free["offset"], scale=scales),
            },
        }
        reason = (
            "The pooled model's data are the predictors' means, and not the examples, so "
            "az.loo leaves out one mean at a time. For prior draws, give result.model() to "
            "pm.sample_prior_predictive."
        )
        tree = as_datatree(groups, model.named_vars_to_dims, model.coords)
        return with_reasons(tree, [reason])


def _means_of(problem: Problem) -> Means:
    order, values = problem.column_order, problem.table.values
    firsts: dict[bytes, int] = {}
    places = [firsts.setdefault((values[:, j] + 0.0).tobytes(), len(firsts)) for j in order]
    kept = order[np.unique(places, return_index=True)[1]]
    rows, degrees = problem.influences(), problem.examples - len(problem.shares)
    if len(kept) < 2 or degrees < 2:
        raise InputError(
            "The pooled model needs two predictors that differ, and at least two more examples "
            "than strata. Use model 'dirichlet'."
        )
    losses = problem.sign * problem.observed[kept]
    covariance, unit = _shrunk_covariance(problem.sign * rows[:, kept], np.ptp(losses))
    worth = min(problem.ess_ratio * len(rows) + len(problem.shares), degrees)
    origin, error = float(np.median(losses)), unit / np.sqrt(worth)
    which = np.array(places)[np.argsort(order)]
    return Means((losses - origin) / error, covariance, origin, error, which)


def _shrunk_covariance(rows: Floats, span: float) -> tuple[Floats, float]:
    """The covariance of centred rows, in units of the typical spread that is also returned.

    A row is its median plus what each predictor adds to that. Among those parts the correlations
    are shrunk towards 0 and the variances towards their median, each by the share of its spread
    that is noise (Schafer and Strimmer). A sample covariance of many columns is mostly noise.
    """
    level = np.median(rows, axis=1, keepdims=True)
    parts = np.hstack([rows - level, level])
    parts -= parts.mean(axis=0)
    count, variances = len(parts), parts.var(axis=0)
    scores = parts / np.sqrt(np.where(variances > 0, variances, 1))
    correlation, apart = scores.T @ scores / count, ~np.eye(len(variances), dtype=bool)
    noise = ((scores**2).T @ scores**2 / count - correlation**2) / (count - 1)
    share = _noise_share(noise[apart].sum(), (correlation[apart] ** 2).sum())
    correlation = np.where(apart, (1 - max(share, LEAST_SHRINKAGE)) * correlation, 1.0)

    own = variances[:-1]
    typical = float(np.median(own[own > 0])) if own.any() else (1e-6 * span) ** 2
    own = own / typical
    scatter = (parts[:, :-1] ** 2 / typical).var(axis=0).sum() / (count - 1)
    share = _noise_share(float(scatter), ((own - 1) ** 2).sum())
    spreads = np.sqrt(
        np.maximum((1 - share) * own + share, (own / 2).clip(LEAST_SHRINKAGE, MOST_KEPT))
    )
    mix = np.column_stack([np.diag(spreads), np.full(len(own), np.sqrt(variances[-1] / typical))])
    covariance = mix @ correlation @ mix.T
    # Skewed losses give a low mean a low variance, and a level weighted by those would be too low.
    # So as far as the variances are noise, the plain mean is made independent of the contrasts.
    plain = (spreads**2 <= MOST_KEPT) / (spreads**2 <= MOST_KEPT).sum()
    link = covariance @ plain - plain @ covariance @ plain
    return covariance - share * np.add.outer(link, link), np.sqrt(typical)


def _noise_share(noise: float, spread: float) -> float:
    return noise / spread if noise < spread else 1.0
