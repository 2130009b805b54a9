"""The pooled model: the predictors come from one population, whose spread the data decide.

A flat prior on each risk takes the luckiest of many close predictors for the best. Here

    spread ~ HalfCauchy,   offset_f ~ StudentT(2, 0, spread),   risk_f = centre + offset_f,

and the observed means are normal about the risks. Everything is in units of a typical predictor's
standard error, in which the prior is the same for every table.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ab_pymc.agnostic.models.posterior import Chains, Draws, Posterior, draw_in_blocks
from ab_pymc.agnostic.problem import Problem
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.modelling import as_datatree, new_model, with_reasons
from ab_pymc.inference.nuts import sample_nuts
from ab_pymc.inference.sampling import Sampling
from ab_pymc.messages import option

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree

MOST_PREDICTORS = 300

# Tails this heavy let a clear leader stand out, and a broken predictor leave the rest alone.
DEGREES = 2.0
SPREAD_SCALE = 0.15
LEVEL_SCALE = 1000.0  # standard errors: all but flat
# No pair is taken to be so alike that less than this share of their noise is their own.
LEAST_SHRINKAGE = 0.05
# A predictor keeps at least half of its own variance, up to this many times the typical one. A mean
# that one large loss has raised is then known to be unsure.
MOST_KEPT = 25.0
# Nor are all so alike that their own noise is less than this beside the noise that they share. The
# covariance could not hold both.
LEAST_UNIT = 1e-5
_UNLIKE = 6  # typical standard errors
_BURN_IN, _THINNING, _DRAWS_A_CHAIN, _ROUNDS = 25, 4, 5, 3


class PooledPosterior(Posterior):
    """It has no closed form: NUTS is one route to it, and Gibbs steps are the other."""

    most_for_auto = np.inf  # its direct draws are checked by NUTS, so they would save nothing

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        if len(problem.names) > MOST_PREDICTORS:
            raise InputError(
                f"The pooled model takes at most {MOST_PREDICTORS} predictors. Leave out those "
                f"that cannot win, or use {option('model', 'dirichlet')}."
            )
        self.means = _means_of(problem)
        self.free_variables = 2 * len(self.means.values) + 2

    def draw(self, sampling: Sampling) -> Draws:
        predictors = len(self.problem.names)
        return draw_in_blocks(
            lambda rng, rows: self._draws(gibbs(self.means, rng, rows.stop - rows.start)),
            sampling,
            predictors=predictors,
            width=predictors**2,
        )

    def model(self) -> pm.Model:
        return pooled_model(self.means, self.problem.names, self.problem.sign)

    def sample(self, sampling: Sampling) -> tuple[Draws, Chains]:
        standard, trace = by_nuts(self.model(), sampling)
        return self._draws(standard), Chains(trace["sample_stats"].to_dataset())

    def _draws(self, standard: Floats) -> Draws:
        risks = self.means.unit * standard[:, self.means.which]
        return Draws(self.means.origin + risks, risks - risks.min(axis=1, keepdims=True))

    def to_arviz(self, sampling: Sampling, method: str) -> DataTree:
        from scipy import stats

        if method != "mcmc":
            raise InputError(
                "The pooled model's Gibbs steps keep only the risks, which are in idata. For its "
                "other variables, use method 'mcmc'."
            )
        model = self.model()
        kept = ["risk", *(variable.name for variable in model.free_RVs)]
        standard, trace = by_nuts(model, sampling, kept)
        free = {name: trace["posterior"][name].to_numpy() for name in kept}
        free["risk"] = self.problem.sign * self._draws(standard).risk.reshape(free["risk"].shape)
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
    effective = min(problem.ess_ratio * len(rows) + len(problem.shares), degrees)
    origin, error = float(np.median(losses)), unit / np.sqrt(effective)
    which = np.array(places)[np.argsort(order)]
    means = (losses - origin) / error
    own = _own_scales(means, covariance)
    return Means(means, covariance, origin, error, which, own, DEGREES, SPREAD_SCALE)


def _own_scales(means: Floats, covariance: Floats) -> Floats:
    """0 for a predictor of the population, and else a scale so wide that its prior is flat.

    One whose mean is far noisier than the others' is not like them, and the population would
    swallow it whatever its mean was.
    """
    whole = np.linalg.inv(covariance)
    noise = 1 / (np.diag(whole) - whole.sum(axis=0) ** 2 / whole.sum())
    return np.where(noise > _UNLIKE**2, 100 * (np.sqrt(noise) + np.abs(means)), 0.0)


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
    typical = max(typical, LEAST_UNIT**2 * variances[-1])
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


@dataclass(frozen=True, eq=False)
class Means:
    """The distinct predictors' mean losses are ``origin + unit * values``.

    ``covariance`` is that of the values' noise, and ``which`` finds each column among them. The
    rest is the prior. The samplers read nothing else, so the check can give them its own figures.
    """

    values: Floats
    covariance: Floats
    origin: float
    unit: float
    which: Any
    own_scales: Floats
    degrees: float
    spread_scale: float


def whitening_of(means: Means) -> Floats:
    return np.linalg.inv(np.linalg.cholesky(means.covariance))


def pooled_model(means: Means, names: tuple[str, ...], sign: float) -> pm.Model:
    """A Student's t offset is a normal one whose precision has a Gamma ``weight``."""
    axes = range(len(means.values))
    coords = {"predictor": names, "distinct": axes, "axis": axes}
    with new_model(coords) as model:
        import pymc as pm

        from ab_pymc.agnostic.models.pooled_transform import BetweenCentrings

        y = pm.Data("means_data", means.values, dims="distinct")
        whiten = pm.Data("whitening", whitening_of(means), dims=("axis", "distinct"))
        # The weighted mean of the means that is least noisy, and what noise each has beside it.
        sums = whiten.sum(axis=1) @ whiten
        shares, error = sums / sums.sum(), 1 / pm.math.sqrt(sums.sum())
        noise = 1 / ((whiten**2).sum(axis=0) - sums * shares)

        spread = pm.HalfCauchy("spread", means.spread_scale)
        weight = pm.Gamma("weight", means.degrees / 2, means.degrees / 2, dims="distinct")
        own = pm.Data("own_scales", means.own_scales, dims="distinct")
        scale = pm.math.where(own > 0, own, spread / pm.math.sqrt(weight))
        transform = BetweenCentrings(y, noise)
        offset = pm.Normal("offset", 0, scale, default_transform=transform, dims="distinct")
        # The centre is all but flat. It is written as the risks' weighted mean, in standard errors.
        level = pm.Normal("level", 0, LEVEL_SCALE)
        centre = shares @ (y - offset) + error * level
        standard = pm.Deterministic("standard", centre + offset, dims="distinct")
        # A multivariate normal likelihood, turned so that its coordinates are independent.
        observed = pm.Data("whitened_data", whitening_of(means) @ means.values, dims="axis")
        pm.Normal("means", whiten @ standard, 1, observed=observed, dims="axis")
        origin, unit = pm.Data("origin", sign * means.origin), pm.Data("unit", sign * means.unit)
        column = pm.Data("column_data", means.which, dims="predictor")
        pm.Deterministic("risk", origin + unit * standard[column], dims="predictor")
    return model


def by_nuts(model: pm.Model, sampling: Sampling, keep: Any = ()) -> tuple[Floats, DataTree]:
    """Draws of the distinct predictors' risks, in the units of the means, and the whole trace."""
    trace = sample_nuts(model, sampling, ["standard", *keep], target_accept=0.9)
    return trace["posterior"]["standard"].to_numpy().reshape(sampling.total, -1), trace


def gibbs(means: Means, rng: np.random.Generator, count: int) -> Floats:
    """Draws of the risks from many short chains at once, so far apart as to be independent.

    Given the scales, the offsets are normal. The scales could hardly move given the offsets, so
    they move given a noisy copy whose coordinates are independent, with the offsets summed out.
    """
    y, whole = means.values, np.linalg.inv(means.covariance)
    shares = whole.sum(axis=0) / whole.sum()
    precision = whole - np.outer(shares, shares) * whole.sum()  # with the centre summed out
    own = np.sqrt(np.diag(precision))
    eigenvalues, axes = np.linalg.eigh(precision / np.outer(own, own))
    noise = 1 / (eigenvalues[-1] * own**2)  # the most that the copy can have
    root = own[:, None] * axes * np.sqrt(eigenvalues.clip(0))
    copy_root = np.sqrt(noise)[:, None] * axes * np.sqrt(1 - eigenvalues / eigenvalues[-1])

    shape, diagonal = (-(-count // _DRAWS_A_CHAIN), len(y)), np.arange(len(y))
    spread = max(np.median(np.abs(y)), 0.3) * rng.lognormal(-0.5, 0.7, (shape[0], 1))
    weight, kept = (means.degrees + 1) / (means.degrees + y**2 / spread**2), []
    for sweep in range(-_BURN_IN, _THINNING * (_DRAWS_A_CHAIN - 1) + 1):
        # Only the prior holds the offsets' common shift, so it must not be lost to rounding.
        prior = np.maximum(1 / _variances(means, spread, weight), 1e-13 * own**2)
        matrices = np.tile(precision, (shape[0], 1, 1))
        matrices[:, diagonal, diagonal] += prior
        first, second, third = rng.standard_normal((3, *shape))
        pull = precision @ y + first @ root.T + np.sqrt(prior) * second
        offset = np.linalg.solve(matrices, pull[..., None])[..., 0]
        if sweep >= 0 and sweep % _THINNING == 0:
            centre = rng.normal((y - offset) @ shares, whole.sum() ** -0.5)
            kept.append(centre[:, None] + offset)
        copy = offset + noise * ((y - offset) @ precision) + third @ copy_root.T
        spread, weight = _new_scales(means, copy**2, noise, spread, weight, rng)
    return np.concatenate(kept)[:count]


def _variances(means: Means, spread: Floats, weight: Floats) -> Floats:
    return np.where(means.own_scales > 0, means.own_scales**2, spread**2 / weight)


def _new_scales(
    means: Means,
    squares: Floats,
    noise: Floats,
    spread: Floats,
    weight: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Metropolis steps in the logarithms: of each weight, of the spread, and of both together."""

    def of_each(spread: Floats, weight: Floats) -> Floats:
        variance = _variances(means, spread, weight) + noise
        prior = means.degrees * (np.log(weight) - weight)
        return (prior - np.log(variance) - squares / variance) / 2

    def of_all(spread: Floats, weight: Floats) -> Floats:
        prior = np.log(spread) - np.log1p((spread / means.spread_scale) ** 2)
        return prior + of_each(spread, weight).sum(axis=1, keepdims=True)

    least = 1 / np.sqrt(len(noise))
    for size in np.geomspace(2, 2 * least, _ROUNDS):
        # The last move leaves each offset's own scale as it is.
        moves = [
            (of_each, weight, 3, 0, 1),
            (of_all, spread, size, 1, 0),
            (of_all, spread, least, 1, 2),
        ]
        for density, moved, step, of_spread, of_weight in moves:
            factor = np.exp(step * rng.standard_normal(moved.shape))
            proposed = spread * factor if of_spread else spread, weight * factor**of_weight
            gain = density(*proposed) - density(spread, weight)
            taken = rng.standard_exponential(gain.shape) > -gain
            spread = np.where(taken, proposed[0], spread) if of_spread else spread
            weight = np.where(taken, proposed[1], weight)
    return spread, weight
