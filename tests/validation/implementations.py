"""Implementations as an engineer might write them, right and wrong, with no code of ours."""

from functools import partial

import numpy as np


def shared(risks):
    best = risks == risks.min(axis=1, keepdims=True)
    return (best / best.sum(axis=1, keepdims=True)).mean(axis=0)


def weighted_sums(weights, rows):
    """Equal columns get equal sums, which a matrix product does not promise."""
    keys = [column.tobytes() for column in rows.T]
    return (weights @ rows)[:, [keys.index(key) for key in keys]]


def dirichlet_risks(losses, draws, seed, ess_ratio=1.0, prior_strength=4.0, *, bug=None, pieces=0):
    rng, d = np.random.default_rng(seed), losses.shape[1]
    rows, counts = np.unique(losses, axis=0, return_counts=True)
    counts = {"no counts": counts * 0 + 1, "uint8": counts.astype(np.uint8)}.get(bug, counts)
    masses = (counts * ess_ratio).astype(int if bug == "truncated" else float)
    if bug == "per cell" and prior_strength == 4:
        prior_strength = 2.0 ** min(d, 4)
    if bug == "no prior" or prior_strength == 0:
        return weighted_sums(rng.dirichlet(masses, draws), rows)
    if d <= 4:
        corners = (np.arange(2**d)[:, None] >> np.arange(d) & 1).astype(float)
        if bug == "prior mean":
            corners = np.full((1, d), 0.5)
        masses = np.append(masses, np.full(len(corners), prior_strength / len(corners)))
        return weighted_sums(rng.dirichlet(masses, draws), np.vstack([rows, corners]))
    pieces = pieces or int(20 * prior_strength) + 10
    breaks = rng.beta(1, prior_strength, (draws, pieces))
    breaks[:, -1] = 1
    sticks = breaks * np.cumprod(np.insert(1 - breaks[:, :-1], 0, 1, axis=1), axis=1)
    prior = np.einsum("ns,nsd->nd", sticks, rng.integers(2, size=(draws, pieces, d), dtype=bool))
    if bug in ("prior mean", "prior mean when wide"):
        prior[:] = 0.5
    weights = rng.dirichlet(np.append(masses, prior_strength), draws)
    return weighted_sums(weights[:, :-1], rows) + weights[:, -1:] * prior


def rubin_risks(losses, draws, seed, ess_ratio=1.0):
    weights = np.random.default_rng(seed).dirichlet(np.full(len(losses), ess_ratio), draws)
    return weighted_sums(weights, losses)


def rubin_float32(losses, draws, seed, centre=True):
    rows = (losses - centre * losses.mean()).astype(np.float32)
    weights = np.random.default_rng(seed).standard_exponential((draws, len(rows)), np.float32)
    return shared(weighted_sums(weights, rows))


def rubin_autocorrelated(losses, draws, seed):
    """As a sticky Markov chain would: each draw is held for 20 steps."""
    return rubin_risks(losses, draws // 20, seed).repeat(20, axis=0)


def efron_risks(losses, draws, seed, ess_ratio=1.0):
    size = int(np.ceil(ess_ratio * len(losses)))
    rows, counts = np.unique(losses, axis=0, return_counts=True)
    return np.random.default_rng(seed).multinomial(size, counts / len(losses), draws) @ rows / size


def t_risks(losses, draws, seed, ess_ratio=1.0, *, extra_df=0):
    rng, n, d = np.random.default_rng(seed), ess_ratio * len(losses), losses.shape[1]
    mean, zero_one = losses.mean(axis=0), np.isin(losses, (0, 1)).all()
    gap = mean - 0.5 if zero_one else 0 * mean
    scatter = np.diag(np.full(d, 0.25) if zero_one else losses.var(axis=0))
    scatter += n * np.cov(losses.T, bias=True) + n / (n + 1) * np.outer(gap, gap)
    normal = rng.standard_normal((draws, d)) @ np.linalg.cholesky(scatter / (n + 1)).T
    chi = np.sqrt(rng.chisquare(n + 1 + extra_df * (d - 1), (draws, 1)))
    return mean - gap / (n + 1) + normal / chi


def then(finish, risks=rubin_risks):
    return lambda losses, draws, seed: finish(risks(losses, draws, seed), seed)


def independent(risks, seed):
    return np.random.default_rng(seed).permuted(risks, axis=0)


def first_takes_ties(risks, seed):
    return np.bincount(risks.argmin(axis=1), minlength=risks.shape[1]) / len(risks)


def normal(risks, seed):
    noise = np.random.default_rng(seed).standard_normal((len(risks), risks.shape[1]))
    root = np.linalg.qr(risks - risks.mean(axis=0), mode="r") / np.sqrt(len(risks))
    return risks.mean(axis=0) + noise[:, : len(root)] @ root


def uniform_weights(losses, draws, seed):
    return shared(weighted_sums(np.random.default_rng(seed).random((draws, len(losses))), losses))


def slightly_biased(losses, draws, seed):
    """Off by up to 0.006."""
    answer = shared(rubin_risks(losses, draws, seed))
    return answer + 0.024 * answer * (np.eye(len(answer))[0] - answer[0])


RUBIN = "bayesian-bootstrap"
RIGHT = {
    "Dirichlet risks": ("dirichlet", dirichlet_risks),
    "Rubin in float32": (RUBIN, rubin_float32),
    "Rubin, autocorrelated": (RUBIN, rubin_autocorrelated),
    "Efron risks": ("bootstrap", efron_risks),
    "t risks": ("t", t_risks),
}
# Each has its target, and words that the report must then contain.
WRONG = {
    "correlation ignored": (RUBIN, then(independent), "correlation ignored"),
    "ties to the first": ("bootstrap", then(first_takes_ties, efron_risks), "first column"),
    "ties counted in full": (
        "bootstrap",
        then(lambda r, _: (r == r.min(axis=1, keepdims=True)).mean(axis=0), efron_risks),
        "shared equally",
    ),
    "argmax": (RUBIN, then(lambda risks, _: shared(-risks)), "largest risk"),
    "Efron for Rubin": (RUBIN, efron_risks, "Efron's bootstrap"),
    "Rubin for Efron": ("bootstrap", rubin_risks, "Rubin's bootstrap"),
    "prior per cell": ("dirichlet", partial(dirichlet_risks, bug="per cell"), "each of the 2^d"),
    "prior left out": ("dirichlet", partial(dirichlet_risks, bug="no prior"), "prior left out"),
    "prior at its mean": ("dirichlet", partial(dirichlet_risks, bug="prior mean"), "by its mean"),
    "prior at its mean on wide tables": (
        "dirichlet",
        partial(dirichlet_risks, bug="prior mean when wide"),
        "200 predictors",
    ),
    "counts truncated": ("dirichlet", partial(dirichlet_risks, bug="truncated"), "truncated"),
    "counts dropped": ("dirichlet", partial(dirichlet_risks, bug="no counts"), "de-duplicated"),
    "counts overflow": ("dirichlet", partial(dirichlet_risks, bug="uint8"), "overflow"),
    "ess_ratio ignored": (
        RUBIN,
        lambda losses, draws, seed, ess_ratio=1: rubin_risks(losses, draws, seed),
        "ess_ratio ignored",
    ),
    "normal approximation": (RUBIN, then(normal), "normal approximation"),
    "uniform weights": (RUBIN, uniform_weights, "uniform numbers"),
    "transposed": (
        RUBIN,
        lambda losses, draws, seed: rubin_risks(losses.T, draws, seed),
        "transposed",
    ),
    "float32 without centring": (RUBIN, partial(rubin_float32, centre=False), "precision:"),
    "t with nu degrees": ("t", partial(t_risks, extra_df=1), "degrees of freedom"),
    "risks not normalised": (RUBIN, then(lambda risks, _: 1.01 * risks), "mean risk"),
    "off by 0.006": (RUBIN, slightly_biased, "is best"),
}
