"""Exact probabilities that one predictor beats another."""

import math

import numpy as np
from scipy import special

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError

_NEGLIGIBLE = -35.0  # the log of a term that no longer changes the integral
_SERIES_RADIUS = 0.55
_SERIES_TERMS = 54  # 0.55^54 is 1e-14
_FEW_TERMS, _SMALL_RADIUS = 20, 0.2  # so is 0.2^20, and most factors are smaller than that
_TOLERANCE = 1e-11
_MOST_NODES = 2**24
_VALUES_AT_ONCE = 2**20


def prob_beats(
    only_first_errs: float, only_second_errs: float, *, prior: tuple[float, float] = (1.0, 1.0)
) -> float:
    """The probability that the first of two classifiers has the lower error rate.

    This is Theorem 4.1 of Lacoste, Laviolette and Marchand (2012). Examples on which the two
    agree do not matter, and the answer is the CDF of a Beta distribution at 1/2.

    Parameters
    ----------
    only_first_errs, only_second_errs
        The numbers of examples on which just that classifier is wrong. They may be fractional.
    prior
        Imaginary examples added to those two counts, in that order.

    Returns
    -------
    float
        The posterior probability that the first classifier's risk is below the second's.

    Examples
    --------
    >>> prob_beats(1, 2)
    0.6875
    """
    counts = [
        arguments.number("only_first_errs", only_first_errs, at_least=0),
        arguments.number("only_second_errs", only_second_errs, at_least=0),
    ]
    imaginary = arguments.finite_array("prior", prior)
    if imaginary.shape != (2,) or imaginary.min() < 0:
        raise InputError(f"prior must be two counts of at least 0, not {prior!r}.")
    first, second = imaginary + counts
    if first == second == 0:
        raise InputError("Nothing tells the two apart. Give a count or a prior above 0.")
    return float(beta_below_half(np.array(first), np.array(second)))


def beta_below_half(first: Floats, second: Floats) -> Floats:
    """Pr(Gamma(first) < Gamma(second)), where a shape of 0 stands for the constant 0."""
    both = (first > 0) & (second > 0)
    return np.where(
        both, special.betainc(np.where(both, first, 1), np.where(both, second, 1), 0.5), second > 0
    )


def sign_probabilities(values: Floats, masses: Floats) -> tuple[float, float]:
    """Pr(S < 0) and Pr(S > 0), where S = sum of w_j values_j and w ~ Dirichlet(masses)."""
    matters = (values != 0) & (masses > 0)
    if not matters.all():
        values, masses = values[matters], masses[matters]
    lowest, highest = values.min(initial=0.0), values.max(initial=0.0)
    if lowest == 0 or highest == 0:
        return float(lowest < 0), float(highest > 0)
    at_lowest, at_highest = values == lowest, values == highest
    if (at_lowest | at_highest).all():
        down, up, span = masses @ at_lowest, masses @ at_highest, highest - lowest
        below, above = special.betainc([up, down], [down, up], [-lowest / span, highest / span])
        return float(below), float(above)
    # Integrate the side away from the mean, so that a far tail keeps its digits.
    if masses @ values <= 0:
        above = _prob_positive(values / highest, masses)
        return 1 - above, above
    below = _prob_positive(values / lowest, masses)
    return below, 1 - below


def _prob_positive(x: Floats, a: Floats) -> float:
    """Pr(sum of x_j Gamma(a_j) > 0), where the largest x is 1.

    The sum has the moment generating function M(s) = prod (1 - s x_j)^-a_j, and the probability is
    the integral of M(s) / (2 pi i s) up any line Re s = c with 0 < c < 1. On the line through the
    saddle point the integrand hardly oscillates, and it equals M(c) / c times
    prod (1 - i t y_j)^-a_j, with y_j = x_j / (1 - c x_j) and one more term, y = -1 / c of mass 1.
    """
    c = _saddle_point(x, a)
    log_height = -float(a @ np.log1p(-c * x))
    if log_height < -745:  # M(c) bounds the probability, and is below the smallest float
        return 0.0
    y, a = np.append(x / (1 - c * x), -1 / c), np.append(a, 1.0)
    scale = max(math.sqrt(a @ (y * y)), np.abs(y).max())
    probability = math.exp(log_height) * _line_integral(y / scale, a) / (math.pi * c * scale)
    return float(np.clip(probability, 0, 1))


def _saddle_point(x: Floats, a: Floats) -> float:
    """Roughly where M(c) / c is least, by Newton's method kept within a bracket."""
    low, high = 0.0, 1.0
    c = min(1 / math.sqrt(a @ (x * x)), 0.5)
    for _ in range(200):
        y = x / (1 - c * x)
        slope, curvature = float(a @ y) - 1 / c, float(a @ (y * y)) + 1 / c**2
        if slope**2 < 0.01 * curvature or high - low < 1e-12 * high:
            break
        low, high = (c, high) if slope < 0 else (low, c)
        c -= slope / curvature
        if not low < c < high:
            c = (low + high) / 2
    return c


def _line_integral(y: Floats, a: Floats) -> float:
    """The integral over t > 0 of Re prod (1 - i t y_j)^-a_j.

    With t = sinh(u) the trapezoid rule converges exponentially, so the step is halved until the
    sum stops changing.
    """
    reach, is_cut = _reach(y, a)
    product = _Product(y, a, reach)

    def integrand(u: Floats) -> Floats:
        return product.real_part(np.sinh(u)) * np.cosh(u)

    end = math.asinh(reach)
    # Small masses decay too slowly to be cut off, but past the end they decay geometrically.
    last, rate = (0.0 if is_cut else integrand(np.array([end]))[0]), a[:-1].sum()
    nodes = math.ceil(end / 0.2)
    inner = 0.5 + integrand(np.arange(1, nodes, dtype=float) * (end / nodes)).sum()
    previous = math.inf
    while nodes < _MOST_NODES:
        step = end / nodes
        total = step * (inner - last / math.expm1(-rate * step))
        if abs(total - previous) <= _TOLERANCE * abs(total):
            return float(total)
        inner += integrand((np.arange(nodes) + 0.5) * step).sum()
        previous, nodes = total, 2 * nodes
    raise ArithmeticError("The integral for this pair did not converge.")


def _reach(y: Floats, a: Floats) -> tuple[float, bool]:
    """How far to integrate, and whether the integrand is negligible there or only a plain power."""
    reach = 12.0
    while math.log(reach) - a @ np.log1p((reach * y) ** 2) / 2 > _NEGLIGIBLE:
        if reach > 1e140 or reach * np.abs(y).min() > 1e15:
            return reach, False
        reach *= 2 if reach < 1e3 else 1e3
    return reach, True


class _Product:
    """prod (1 - i t y_j)^-a_j for t up to ``reach``.

    In a long table nearly every t y_j is small. Those factors enter by the power series of their
    logarithm, whose coefficients are summed once for all t.
    """

    def __init__(self, y: Floats, a: Floats, reach: float) -> None:
        scaled = y * reach
        small = np.abs(scaled) < _SERIES_RADIUS
        scaled, term = scaled[small], a[small]
        sums = np.empty(_SERIES_TERMS)
        for power in range(_SERIES_TERMS):
            if power == _FEW_TERMS:
                (alive,) = np.nonzero(np.abs(scaled) > _SMALL_RADIUS)
                scaled, term = scaled[alive], term[alive]
            sums[power] = term @ scaled
            term *= scaled
        self._powers = np.arange(1, _SERIES_TERMS + 1)
        self._series = sums * 1j**self._powers / self._powers
        self._reach = reach
        self._large, which = np.unique(y[~small], return_inverse=True)
        self._masses = np.bincount(which, a[~small])

    def real_part(self, t: Floats) -> Floats:
        step = max(_VALUES_AT_ONCE // (len(self._large) + _SERIES_TERMS), 1)
        return np.concatenate([self._at(t[i : i + step]) for i in range(0, len(t), step)])

    def _at(self, t: Floats) -> Floats:
        series = (
            np.vander(t / self._reach, _SERIES_TERMS + 1, increasing=True)[:, 1:] @ self._series
        )
        ty = np.outer(t, self._large)
        log_size = series.real - np.log1p(ty * ty) @ self._masses / 2
        return np.exp(log_size) * np.cos(series.imag + np.arctan(ty) @ self._masses)
