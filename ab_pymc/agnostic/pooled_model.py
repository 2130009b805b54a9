"""The pooled model: the predictors come from one population, whose spread the data decide.

A flat prior on each risk takes the luckiest of many close predictors for the best. Here

    spread ~ HalfCauchy,   offset_f ~ StudentT(2, 0, spread),   risk_f = centre + offset_f,

and the observed means are normal about the risks. Everything is in units of a typical predictor's
standard error, in which the prior is the same for every table.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ab_pymc.agnostic.draws import Draws
from ab_pymc.arguments import Floats
from ab_pymc.inference.modelling import new_model
from ab_pymc.inference.sampler import sample_nuts
from ab_pymc.inference.sampling import Sampling

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree

# Tails this heavy let a clear leader stand out, and a broken predictor leave the rest alone.
DEGREES = 2.0
SPREAD_SCALE = 0.15
LEVEL_SCALE = 1000.0  # standard errors: all but flat
# No pair is taken to be so alike that less than this share of their noise is their own.
LEAST_SHRINKAGE = 0.05
# A predictor keeps at least half of its own variance, up to this many times the typical one. A mean
# that one large loss has raised is then known to be unsure.
MOST_KEPT = 25.0
_UNLIKE = 6  # typical standard errors
_BURN_IN, _THINNING, _DRAWS_A_CHAIN, _ROUNDS = 25, 4, 5, 3


@dataclass(frozen=True, eq=False)
class Means:
    """The distinct predictors' mean losses are ``origin + unit * values``.

    ``covariance`` is that of the values' noise, and ``which`` finds each column among them.
    """

    values: Floats
    covariance: Floats
    origin: float
    unit: float
    which: Any

    @cached_property
    def own_scales(self) -> Floats:
        """0 for a predictor of the population, and else a scale so wide that its prior is flat.

        One whose mean is far noisier than the others' is not like them, and the population would
        swallow it whatever its mean was.
        """
        whole = np.linalg.inv(self.covariance)
        noise = 1 / (np.diag(whole) - whole.sum(axis=0) ** 2 / whole.sum())
        return np.where(noise > _UNLIKE**2, 100 * (np.sqrt(noise) + np.abs(self.values)), 0.0)

    def draws(self, risks: Floats) -> Draws:
        risks = self.unit * risks[:, self.which]
        return Draws(self.origin + risks, risks - risks.min(axis=1, keepdims=True))


def whitening_of(means: Means) -> Floats:
    return np.linalg.inv(np.linalg.cholesky(means.covariance))


def pooled_model(means: Means, names: tuple[str, ...], sign: float) -> pm.Model:
    """A Student's t offset is a normal one whose precision has a Gamma ``weight``."""
    axes = range(len(means.values))
    coords = {"predictor": names, "distinct": axes, "axis": axes}
    with new_model(coords) as model:
        import pymc as pm

        from ab_pymc.agnostic.pooled_transform import BetweenCentrings

        y = pm.Data("means_data", means.values, dims="distinct")
        whiten = pm.Data("whitening", whitening_of(means), dims=("axis", "distinct"))
        # The weighted mean of the means that is least noisy, and what noise each has beside it.
        sums = whiten.sum(axis=1) @ whiten
        shares, error = sums / sums.sum(), 1 / pm.math.sqrt(sums.sum())
        noise = 1 / ((whiten**2).sum(axis=0) - sums * shares)

        spread = pm.HalfCauchy("spread", SPREAD_SCALE)
        weight = pm.Gamma("weight", DEGREES / 2, DEGREES / 2, dims="distinct")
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


def by_nuts(
    means: Means, model: pm.Model, sampling: Sampling, keep: Any = ()
) -> tuple[Draws, DataTree]:
    trace = sample_nuts(model, sampling, ["standard", *keep], target_accept=0.9)
    return means.draws(trace["posterior"]["standard"].to_numpy().reshape(sampling.total, -1)), trace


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
    weight, kept = (DEGREES + 1) / (DEGREES + y**2 / spread**2), []
    for sweep in range(-_BURN_IN, _THINNING * (_DRAWS_A_CHAIN - 1) + 1):
        prior, matrices = (
            1 / _variances(means, spread, weight),
            np.tile(precision, (shape[0], 1, 1)),
        )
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
        return (DEGREES * (np.log(weight) - weight) - np.log(variance) - squares / variance) / 2

    def of_all(spread: Floats, weight: Floats) -> Floats:
        prior = np.log(spread) - np.log1p((spread / SPREAD_SCALE) ** 2)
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
