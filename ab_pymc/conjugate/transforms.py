"""Coordinates in which NUTS finds each posterior easy, whatever the data's units and origin.

NUTS moves an unconstrained z, and PyMC maps it to the parameter and adds the log Jacobian. The
defaults (log, log odds, none) leave it tiny scales, long tails and funnels to cope with. These
maps make z roughly standard normal. They are tuned with the closed form, but a change of variables
cannot change a distribution: a wrong closed form would only slow the sampler, and fail the check.

Importing this module loads PyMC.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.distributions.transforms import Transform
from pytensor.assumptions import assume

from ab_pymc.arguments import Floats
from ab_pymc.conjugate.formulas import LOG_2PI


def swappable(transform: Any) -> Any:
    """The transform with names on its numbers, so that one compiled model serves any of them."""
    numbers = {each.name: getattr(transform, each.name) for each in fields(transform)}
    named = {name: pt.constant(x, name, dtype="float64") for name, x in numbers.items()}
    return replace(transform, **named)


@dataclass(frozen=True, eq=False)
class _Bent(Transform):
    """A smooth line near ``centre``, with the slope ``left`` far below it and ``right`` far above.

    The log of a Gamma(a) variable has a left tail of length 1 / a, and a wall on its right. No one
    step size suits both, unless the tail is shortened.
    """

    centre: Any
    left: Any
    right: Any

    def _bend(self, z: Any) -> Any:
        t = pt.arcsinh(z)
        return self.centre + (self.right * pt.exp(t) - self.left * pt.exp(-t)) / 2

    def _unbend(self, u: Any) -> Any:
        t = pt.arcsinh((u - self.centre) / pt.sqrt(self.left * self.right))
        return pt.sinh(t + pt.log(self.left / self.right) / 2)

    def _log_slope(self, z: Any) -> Any:
        t = pt.arcsinh(z)
        return pt.log((self.right * pt.exp(t) + self.left * pt.exp(-t)) / (2 * pt.cosh(t)))


class Positive(_Bent):
    """For a positive number, through its logarithm."""

    name = "bentlog"

    @classmethod
    def for_gamma(cls, shape: float, rate: float) -> Self:
        width = max(shape, 1) ** -0.5
        return cls(np.log(max(shape, 1)) - np.log(rate), max(1 / shape, width), width)

    @classmethod
    def for_inverse_gamma(cls, shape: float, scale: float) -> Self:
        mirrored = cls.for_gamma(shape, scale)
        return cls(-mirrored.centre, mirrored.right, mirrored.left)

    def forward(self, value: Any, *inputs: Any) -> Any:
        return self._unbend(pt.log(value))

    def backward(self, z: Any, *inputs: Any) -> Any:
        return pt.exp(self._bend(z))

    def log_jac_det(self, z: Any, *inputs: Any) -> Any:
        return self._bend(z) + self._log_slope(z)


class UnitInterval(_Bent):
    """For a probability, through its log odds."""

    name = "bentlogodds"

    @classmethod
    def for_beta(cls, a: ArrayLike, b: ArrayLike) -> Self:
        whole_a, whole_b = np.maximum(a, 1.0), np.maximum(b, 1.0)
        width = np.sqrt(1 / whole_a + 1 / whole_b)
        tails = (np.maximum(np.divide(1, shape), width) for shape in (a, b))
        return cls(np.log(whole_a / whole_b), *tails)

    def forward(self, value: Any, *inputs: Any) -> Any:
        return self._unbend(pt.log(value) - pt.log1p(-value))

    def backward(self, z: Any, *inputs: Any) -> Any:
        # The sigmoid, in the form from which PyTensor keeps log(1 - p) exact when p rounds to 1.
        return pt.exp(-pt.softplus(-self._bend(z)))

    def log_jac_det(self, z: Any, *inputs: Any) -> Any:
        odds = self._bend(z)
        return self._log_slope(z) - pt.softplus(odds) - pt.softplus(-odds)


class Shares(UnitInterval):
    """For probabilities that sum to one: each takes a share of what the earlier ones have left."""

    name = "sticks"

    @classmethod
    def for_dirichlet(cls, alpha: ArrayLike) -> Self:
        alpha = np.asarray(alpha)
        return cls.for_beta(alpha[:-1], np.cumsum(alpha[:0:-1])[::-1])

    def forward(self, value: Any, *inputs: Any) -> Any:
        later = pt.cumsum(value[..., :0:-1], axis=-1)[..., ::-1]
        return self._unbend(pt.log(value[..., :-1]) - pt.log(later))

    def backward(self, z: Any, *inputs: Any) -> Any:
        return pt.exp(self._log_shares(z))

    def log_jac_det(self, z: Any, *inputs: Any) -> Any:
        return self._log_shares(z).sum(axis=-1) + self._log_slope(z).sum(axis=-1)

    def _log_shares(self, z: Any) -> Any:
        odds, zero = self._bend(z), pt.zeros((*z.shape[:-1], 1))
        taken = pt.concatenate([-pt.softplus(-odds), zero], axis=-1)
        remaining = pt.concatenate([zero, -pt.cumsum(pt.softplus(odds), axis=-1)], axis=-1)
        return taken + remaining


@dataclass(frozen=True, eq=False)
class Location(Transform):
    """For a normal variable: ``centre + shrink * sd * z``, with the sd of its own prior.

    Where that sd follows an unknown variance, this also removes the funnel between the two.
    """

    centre: Any
    shrink: Any
    name = "standardised"

    def forward(self, value: Any, *inputs: Any) -> Any:
        return (value - self.centre) / (self.shrink * inputs[-1])

    def backward(self, z: Any, *inputs: Any) -> Any:
        return self.centre + self.shrink * inputs[-1] * z

    def log_jac_det(self, z: Any, *inputs: Any) -> Any:
        return pt.log(self.shrink * inputs[-1]) + pt.zeros_like(z)


class Locations(Location):
    """The same for an ``mv_normal`` vector, where ``shrink`` is a triangular matrix."""

    def forward(self, value: Any, *inputs: Any) -> Any:
        scores = ((value - self.centre)[..., None] * _root(inputs)).sum(axis=-2)
        return pt.linalg.solve_triangular(self.shrink, scores, lower=False, b_ndim=1)

    def backward(self, z: Any, *inputs: Any) -> Any:
        scores = (z[..., None, :] * self.shrink).sum(axis=-1)
        step = pt.linalg.solve_triangular(_root(inputs).mT, scores, lower=False, b_ndim=1)
        return self.centre + step

    def log_jac_det(self, z: Any, *inputs: Any) -> Any:
        diagonal = pt.diagonal(_root(inputs), axis1=-2, axis2=-1)
        return pt.log(pt.diagonal(self.shrink) / diagonal).sum(axis=-1)


def _root(inputs: tuple[Any, ...]) -> Any:
    """The precision's factor, which is the only matrix among an ``mv_normal``'s inputs."""
    return max(inputs, key=lambda given: getattr(given, "ndim", 0))


@dataclass(frozen=True, eq=False)
class PrecisionMatrix(_Bent):
    """For a precision matrix ``(root B)(root B)'``, where z fills the lower triangular B.

    In Bartlett's decomposition of a Wishart matrix the entries of B are independent: the squares
    on its diagonal are chi-squared, which the bend suits, and the rest are standard normal.
    """

    root: Any
    name = "bartlett"

    @classmethod
    def for_wishart(cls, nu: float, root: Floats) -> Self:
        rows, _ = np.tril_indices(len(root))
        squares = [Positive.for_gamma((nu - row) / 2, 0.5) for row in rows]
        centre, left, right = np.array([(s.centre, s.left, s.right) for s in squares]).T
        return cls(centre, left, right, root)

    def forward(self, value: Any, *inputs: Any) -> Any:
        _, rows, columns = self._layout()
        b = pt.linalg.solve_triangular(self.root, pt.linalg.cholesky(value), lower=True)
        entries = b[..., rows, columns]
        squares = pt.where(rows == columns, entries**2, 1)
        return pt.where(rows == columns, self._unbend(pt.log(squares)), entries)

    def backward(self, z: Any, *inputs: Any) -> Any:
        size, rows, columns = self._layout()
        entries = pt.where(rows == columns, pt.exp(self._bend(z) / 2), z)
        b = pt.zeros((*z.shape[:-1], size, size))[..., rows, columns].set(entries)
        # Told this, PyTensor uses the factor itself wherever the model asks for a Cholesky.
        factor = assume(self.root @ b, lower_triangular=True)
        return factor @ factor.mT

    def log_jac_det(self, z: Any, *inputs: Any) -> Any:
        size, rows, columns = self._layout()
        by_entry = (size + 1 - rows) * self._bend(z) / 2 + self._log_slope(z)
        from_root = (size + 1) * pt.log(pt.diagonal(self.root)).sum()
        return (by_entry * (rows == columns)).sum(axis=-1) + from_root

    def _layout(self) -> tuple[int, Any, Any]:
        """The size of the matrix, and the row and column of each entry of z."""
        size = self.root.type.shape[0]
        return size, *np.tril_indices(size)


def mv_normal(name: str, mu: Any, precision_root: Any, textbook: bool, **options: Any) -> Any:
    """A normal vector with the precision ``precision_root @ precision_root.T``.

    ``pm.MvNormal`` inverts the precision, which loses half the digits when columns are strongly
    correlated, so it serves the ``textbook`` form alone.
    """
    if textbook:
        return pm.MvNormal(name, mu, tau=precision_root @ precision_root.mT, **options)
    return pm.CustomDist(
        name,
        mu,
        precision_root,
        dist=_draw,
        logp=_logp,
        support_point=lambda value, size, mu, root: pt.zeros_like(value) + mu,
        signature="(n),(n,n)->(n)",
        class_name="MvNormalFromRoot",
        **options,
    )


def _draw(mu: Any, root: Any, size: Any) -> Any:
    batch = () if pm.distributions.shape_utils.rv_size_is_none(size) else tuple(size)
    noise = pm.Normal.dist(shape=(*batch, mu.shape[-1]))
    return mu + pt.linalg.solve_triangular(root.mT, noise, lower=False, b_ndim=1)


def _logp(value: Any, mu: Any, root: Any) -> Any:
    scores = ((value - mu)[..., None] * root).sum(axis=-2)
    log_diagonal = pt.log(pt.diagonal(root, axis1=-2, axis2=-1))
    return (log_diagonal - (scores**2 + LOG_2PI) / 2).sum(axis=-1)
