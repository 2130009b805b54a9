"""A conjugate pair from any non-negative function, by normalising it each way on a grid."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError


@dataclass(frozen=True, eq=False)
class ConjugatePair:
    """The two distributions inside one function f(a, b).

    Both tables have a row for each a and a column for each b. They hold probabilities for a
    discrete variable and densities for a continuous one, and NaN where the given value makes f
    zero throughout.

    Attributes
    ----------
    a_given_b
        f divided by its total over a: each column is a distribution.
    b_given_a
        f divided by its total over b: each row is a distribution.
    """

    a_given_b: pd.DataFrame
    b_given_a: pd.DataFrame


def conjugate_pair(
    f: Callable[[Floats, Floats], ArrayLike],
    a: ArrayLike,
    b: ArrayLike,
    *,
    discrete: str | None = None,
    log: bool = False,
) -> ConjugatePair:
    """Normalise ``f(a, b)`` over a, and over b.

    Parameters
    ----------
    f
        A non-negative function, which is called once with two arrays.
    a, b
        Increasing grids. They must cover the places where f matters, and finely enough.
    discrete
        ``"a"``, ``"b"`` or ``"both"``: which to sum over. The rest is integrated by the trapezoid
        rule.
    log
        True if ``f`` returns its logarithm, which avoids overflow and underflow.

    Returns
    -------
    ConjugatePair
        The two conditional distributions, ``a_given_b`` and ``b_given_a``.

    Examples
    --------
    One function holds both the binomial and the Beta distribution:

    >>> from scipy.special import comb
    >>> def f(k, q):
    ...     return comb(2, k) * q**k * (1 - q) ** (2 - k)
    >>> pair = conjugate_pair(f, [0, 1, 2], np.linspace(0, 1, 101), discrete="a")
    >>> pair.a_given_b[0.5].tolist()  # Binomial(2, 0.5)
    [0.25, 0.5, 0.25]
    >>> print(pair.b_given_a.loc[1, 0.5].round(3))  # the density of Beta(2, 2)
    1.5
    """
    if discrete is not None:
        arguments.choice("discrete", discrete, ["a", "b", "both"])
    a, a_weights = _grid("a", a, discrete in ("a", "both"))
    b, b_weights = _grid("b", b, discrete in ("b", "both"))
    logs = _log_values(f, a, b, arguments.flag("log", log))
    axes = pd.Index(a, name="a"), pd.Index(b, name="b")
    return ConjugatePair(
        pd.DataFrame(_normalised(logs.T, a_weights).T, *axes),
        pd.DataFrame(_normalised(logs, b_weights), *axes),
    )


def _grid(name: str, values: ArrayLike, discrete: bool) -> tuple[Floats, Floats]:
    """The points, and the weight of each in a sum or an integral."""
    points = arguments.finite_array(name, values, ndim=1)
    gaps = np.diff(points)
    if len(points) < 2 or (gaps <= 0).any():
        raise InputError(f"{name} must be a grid of at least two points, in increasing order.")
    return points, np.ones(len(points)) if discrete else np.convolve(gaps, [0.5, 0.5])


def _log_values(f: Callable[..., ArrayLike], a: Floats, b: Floats, log: bool) -> Floats:
    if not callable(f):
        raise InputError(f"f must be a function of a and b, not {f!r}.")
    values = np.asarray(f(*np.meshgrid(a, b, indexing="ij")), dtype=float)
    if values.shape not in ((), (len(a), len(b))):
        raise InputError(f"f must return one value for each point, not the shape {values.shape}.")
    values = np.broadcast_to(values, (len(a), len(b)))
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = values if log else np.log(values)
    if not (logs < np.inf).all():
        i, j = np.argwhere(~(logs < np.inf))[0]
        raise InputError(
            f"f({a[i]:g}, {b[j]:g}) is {values[i, j]:g}, but the function must be finite and not "
            "negative. Leave that point out of the grid, or if f overflows, use log=True."
        )
    if (logs == -np.inf).all():
        raise InputError("f is zero on the whole grid. Move the grid, or use log=True.")
    return logs


def _normalised(logs: Floats, weights: Floats) -> Floats:
    with np.errstate(invalid="ignore"):  # a row of zeros has no distribution, and becomes NaN
        values = np.exp(logs - logs.max(axis=1, keepdims=True))
    return values / (values @ weights)[:, None]
