"""Agnostic Bayes, whole, in the symbols of the papers. It is written to be read, not to be fast.

    L      the loss table: a row for each of m examples, a column for each of d predictors
    k      how many rows of L fall in each cell. A cell is one possible row: a loss vector
    alpha  the prior's imaginary count in each cell; s is their total
    rho    what each row counts for: 1 on a held-out set, less under cross-validation
    q      the unknown probability of each cell
    r      the risks, which are the mean losses under q

Nothing here uses the rest of the package, and the tests hold the rest to these answers.
"""

from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betainc

if TYPE_CHECKING:
    import pymc as pm

__all__ = ["count", "draw", "model", "prob_beats", "prob_best"]

type Array = NDArray[np.float64]
type Bounds = tuple[float, float] | None


def count(L: ArrayLike, bounds: Bounds = None) -> tuple[Array, Array]:
    """The cells, one a row, and the number k of examples in each.

    The cells are the rows seen, and the 2^d corners at which every loss is at one of its
    ``bounds``. A table of 0s and 1s has the bounds (0, 1).

    >>> cells, k = count([[0, 0], [0, 1], [1, 0], [0, 0], [1, 1], [0, 1]])
    >>> cells.tolist(), k.tolist()
    ([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]], [2.0, 2.0, 1.0, 1.0])
    """
    L, bounds = _checked(L, bounds)
    corners = list(product(bounds, repeat=L.shape[1])) if bounds else []
    cells = np.unique([*L, *corners], axis=0)
    k = np.array([(cell == L).all(axis=1).sum() for cell in cells], dtype=float)
    return cells, k


def _cells_with_prior(
    L: ArrayLike, s: float | None, rho: float, bounds: Bounds
) -> tuple[Array, Array, Array]:
    """The cells, k and alpha. Each corner has s / 2^d, and any other cell has nothing.

    With bounds, s is 4 by default, which gives every pair of predictors a uniform prior on its
    four cells. Without them s is 0, and the method is Rubin's Bayesian bootstrap.
    """
    L, bounds = _checked(L, bounds)
    if s is None:
        s = 4 if bounds else 0
    if not (s >= 0 and rho > 0) or (s > 0 and not bounds):
        raise ValueError("rho must be above 0 and s at least 0, and s above 0 needs bounds.")
    cells, k = count(L, bounds)
    is_corner = np.isin(cells, bounds or []).all(axis=1)
    alpha = is_corner * s * 0.5 ** L.shape[1]
    possible = alpha + k > 0
    return cells[possible], k[possible], alpha[possible]


def model(
    L: ArrayLike, *, s: float | None = None, rho: float = 1.0, bounds: Bounds = None
) -> "pm.Model":
    """The prior q ~ Dirichlet(alpha), the likelihood k ~ Multinomial(q), and r = q @ cells."""
    import pymc as pm

    cells, k, alpha = _cells_with_prior(L, s, rho, bounds)
    with pm.Model(model=None) as agnostic_bayes:
        if alpha.min() > 0:
            q = pm.Dirichlet("q", alpha)
        else:  # pm.Dirichlet refuses a count of 0, so start flat and add the log density
            q = pm.Dirichlet("q", np.ones(len(cells)))
            pm.Potential("prior", (alpha - 1) @ pm.math.log(q))
        if rho == 1:
            pm.Multinomial("k", int(k.sum()), q, observed=k)
        else:  # pm.Multinomial would cut the counts rho * k to whole numbers
            pm.Potential("k", rho * k @ pm.math.log(q))
        pm.Deterministic("risk", q @ cells)
    return agnostic_bayes


def draw(
    L: ArrayLike,
    draws: int = 10_000,
    seed: int | None = None,
    *,
    s: float | None = None,
    rho: float = 1.0,
    bounds: Bounds = None,
) -> Array:
    """Draws of the risks r, one a row, from the posterior q ~ Dirichlet(alpha + rho k)."""
    cells, k, alpha = _cells_with_prior(L, s, rho, bounds)
    q = np.random.default_rng(seed).dirichlet(alpha + rho * k, size=draws)
    return q @ cells


def prob_best(r: ArrayLike) -> Array:
    """How often each predictor has the least risk among the draws r. A tie is shared equally.

    >>> prob_best([[0.1, 0.2], [0.3, 0.3]]).tolist()
    [0.75, 0.25]
    """
    r = np.asarray(r, dtype=float)
    r = r.reshape(-1, r.shape[-1])  # MCMC gives chains by draws by predictors
    least = r.min(axis=1, keepdims=True)
    is_best = r <= least + 1e-14 * abs(least)  # the sums of equal columns may round apart
    return (is_best / is_best.sum(axis=1, keepdims=True)).mean(axis=0)


def prob_beats(k_h: float, k_g: float, alpha_h: float = 1.0, alpha_g: float = 1.0) -> float:
    """Theorem 4.1: the probability that h has a lower error rate than g.

    Only h errs on k_h examples, and only g on k_g. The share of such examples that falls to h is
    Beta(alpha_h + k_h, alpha_g + k_g), and h is the better if that share is below 1/2. Under the
    prior above, each alpha is s / 4, and each k is multiplied by rho.

    >>> prob_beats(1, 2)
    0.6875
    """
    return float(betainc(alpha_h + k_h, alpha_g + k_g, 0.5))


def _checked(L: ArrayLike, bounds: Bounds) -> tuple[Array, Bounds]:
    L = np.asarray(L, dtype=float)
    if L.ndim != 2 or L.size == 0 or not np.isfinite(L).all():
        raise ValueError("L must hold a finite loss for each example (row) and predictor (column).")
    if bounds is None and np.isin(L, (0, 1)).all():
        bounds = (0, 1)
    if bounds and not bounds[0] <= L.min() <= L.max() <= bounds[1]:
        raise ValueError(f"L has a loss outside the bounds {bounds}. Widen them.")
    if bounds and L.shape[1] > 16:
        raise ValueError("Past 16 predictors the 2^d corners are too many. Use ab_pymc.compare.")
    return L, bounds
