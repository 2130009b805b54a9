"""The search for every mode of a log density, with no gradient and on any scale.

A log density takes an array with a point in each row. ``axes`` is a matrix whose columns each
reach about one standard deviation from a mode.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError

type LogDensity = Callable[[Floats], Floats]

_SCATTERED = 8192
_FEWEST_CLIMBS, _MOST_CLIMBS = 30, 480
_ENOUGH_VISITS = 5
# Shares of the mass. A light mode is kept, since far away it can still move a mean.
_NEGLIGIBLE, _MATTERS = 1e-12, 1e-3


@dataclass(eq=False)
class Mode:
    """A peak, and how many climbs have ended there."""

    point: Floats
    axes: Floats
    height: float
    visits: int = 1

    @property
    def log_mass(self) -> float:
        """Laplace's approximation, but for a constant."""
        return self.height + np.linalg.slogdet(self.axes)[1]

    def distance(self, points: Floats) -> Floats:
        return np.linalg.norm(np.linalg.solve(self.axes, (points - self.point).T), axis=0)


def find_modes(
    f: LogDensity, starts: Floats, hints: Floats | None, rng: np.random.Generator
) -> list[Mode]:
    """Climb from random starts until each mode that matters has been reached several times.

    A narrow mode draws few climbs. So many more points are scattered, and climbs also begin at
    those, and at the ``hints``, that are highest for their distance from the modes known so far.
    """
    points, heights = scatter(f, starts, hints, rng)
    modes: list[Mode] = []
    unused = np.ones(len(points), bool)
    # A climb's cost grows with the square of the number of parameters.
    for climbs in range(max(_FEWEST_CLIMBS, _MOST_CLIMBS * 100 // max(starts.shape[1], 10) ** 2)):
        if climbs % 2:
            at = int(rng.choice(np.flatnonzero(heights >= np.median(heights))))
        else:
            surprise = _surprise(points, heights, modes, far_only=climbs % 4 == 2)
            unused[at := int(np.where(unused, surprise, -np.inf).argmax())] = False
        _visit(f, points[at], modes)
        modes = _with_mass(modes, _NEGLIGIBLE)
        visits = [mode.visits for mode in _with_mass(modes, _MATTERS)]
        if (climbs >= _FEWEST_CLIMBS and min(visits) >= _ENOUGH_VISITS) or visits.count(1) > 50:
            break
    return modes


def _surprise(points: Floats, heights: Floats, modes: list[Mode], far_only: bool) -> Floats:
    """How much higher each point is than a normal peak with long tails at each mode would be."""
    if not modes:
        return heights
    size = points.shape[1]
    distances, near = np.array([mode.distance(points) for mode in modes]), size**0.5 + 3
    drops = np.minimum(distances, near) ** 2 / 2 + (size + 1) * np.log(np.fmax(distances / near, 1))
    surprise = heights - (np.array([[mode.height] for mode in modes]) - drops).max(axis=0)
    return np.where(far_only & (distances.min(axis=0) < 3 * near), -np.inf, surprise)


def refuse_if_more_are_likely(modes: list[Mode]) -> None:
    """Modes that were reached only once or twice suggest others that were never reached."""
    visits = np.array([mode.visits for mode in _with_mass(modes, _MATTERS)])
    if (visits == 1).sum() > 1 or (visits < 3).sum() > 4:
        raise InputError(
            f"The posterior has at least {len(visits)} modes, and the search kept finding more. "
            "If they are relabellings of a mixture's components, order the components. If they "
            "lie along a ridge or in a funnel, try firmer priors or fewer parameters."
        )


def _with_mass(modes: list[Mode], least: float) -> list[Mode]:
    shares = special.softmax([mode.log_mass for mode in modes])
    return [mode for mode, share in zip(modes, shares, strict=True) if share > least]


def scatter(
    f: LogDensity,
    starts: Floats,
    hints: Floats | None,
    rng: np.random.Generator,
    count: int = _SCATTERED,
) -> tuple[Floats, Floats]:
    """The starts, the hints, and points about and between the starts, with their log densities."""
    size = count, starts.shape[1]
    mixed = np.take_along_axis(starts, rng.integers(len(starts), size=size), axis=0)
    mixed = np.where(np.isfinite(mixed), mixed, rng.normal(size=size))
    spread = np.subtract(*np.quantile(mixed, [0.75, 0.25], axis=0)) + 1e-3 * abs(mixed)
    mixed += rng.normal(size=size) * spread * 10 ** rng.triangular(-4, 0, 4, (count, 1))
    near = rng.normal(size=(count // 8, size[1])) * 2 + np.nan_to_num(starts[0])
    points = np.vstack([starts, mixed, near, *([] if hints is None else [hints])])
    points = points[np.isfinite(points).all(axis=1)]
    heights = f(points)
    if not np.isfinite(heights).any():
        raise InputError(
            "The model's density is zero or undefined at every point that was tried. Look for "
            "data that the likelihood cannot give, or a NaN among them; model.debug() may help. "
            "If only a small region is possible, give the variables an initval inside it."
        )
    return points[np.isfinite(heights)], heights[np.isfinite(heights)]


def _visit(f: LogDensity, point: Floats, modes: list[Mode]) -> None:
    """Climb from the point, and count a visit to a known mode or add a new one."""
    axes, height = np.eye(len(point)), -np.inf
    for attempt in range(12):
        before = height
        point, height = climb(f, point, axes := rescaled(f, point, axes))
        for mode in modes:
            if mode.distance(point) < 2 and height < mode.height + 1:
                mode.visits += 1
                return
        if attempt:  # the first restart is cheap, and usually enough
            # Give up far below a known mode, unless a few more such gains would close the gap.
            gain = (height - before) * (3 if attempt < 4 else 0)
            if any(mode.height - height > 100 + gain for mode in modes):
                return
            axes = _curved(f, point, axes)
            if height < before + 0.01 * _unit(height):
                break
    found = Mode(point, axes, height)
    modes[:] = [mode for mode in modes if found.distance(mode.point) > 2 or mode.height > height]
    # Along a wall or a ridge, climbs end in many places with no valley between them.
    for mode in modes:
        between = f(np.linspace(mode.point, point, 12))
        if between.min() > min(mode.height, height) - 1:
            mode.visits, found.visits = mode.visits + 1, _ENOUGH_VISITS
            break
    modes.append(found)


def climb(f: LogDensity, start: Floats, axes: Floats) -> tuple[Floats, float]:
    """BFGS along the axes, with slopes by differences: the highest point seen, and its height."""
    size, best = len(start), (start, f(start[None])[0])
    unit = _unit(best[1])
    steps = np.vstack([np.zeros(size), 1e-3 * axes.T, -1e-3 * axes.T])

    def depth(place: Floats) -> tuple[float, Floats]:
        nonlocal best
        logs = f((point := start + axes @ place) + steps)
        if logs[0] > best[1]:
            best = point, logs[0]
        slopes = np.nan_to_num((logs[1 : size + 1] - logs[size + 1 :]) / 2e-3, posinf=0, neginf=0)
        return -max(logs[0], -1e300) / unit, -slopes / unit

    options = {"gtol": 0.01, "maxiter": 60 + 5 * size}
    optimize.minimize(depth, np.zeros(size), jac=True, method="BFGS", options=options)
    return best


def rescaled(f: LogDensity, point: Floats, axes: Floats) -> Floats:
    """Each axis at the length over which the log density changes by about a half."""
    height = f(point[None])[0]
    low, high = np.full(len(point), -40.0), np.full(len(point), 40.0)
    for _ in range(12):  # bisection, of the length's logarithm
        steps = (axes * np.exp(middle := (low + high) / 2)).T
        changes = abs(f(np.vstack([point + steps, point - steps])) - height).reshape(2, -1)
        # Beside a wall only the open side counts.
        is_short = (
            np.where(np.isinf(changes), changes[::-1], changes).mean(axis=0) < _unit(height) / 2
        )
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    return axes * np.exp(high)


def _unit(height: float) -> float:
    """1, but more so far from a mode that a change of 1 would be lost to rounding."""
    return max(1, 1e-6 * abs(height))


def _curved(f: LogDensity, point: Floats, axes: Floats) -> Floats:
    """The principal axes of the curvature. Each pass resolves a ridge a hundred times thinner."""
    first, second = np.triu_indices(len(point))
    for _ in range(4):
        steps = 0.05 * (axes := rescaled(f, point, axes)).T
        a, b = steps[first], steps[second]
        corners = f(point + np.vstack([a + b, a - b, b - a, -a - b])).reshape(4, -1)
        curvature = np.zeros(axes.shape)
        curvature[second, first] = [-1, 1, 1, -1] @ corners / 0.1**2
        if not np.isfinite(curvature).all():
            break
        sizes, directions = np.linalg.eigh(curvature)
        axes = axes @ directions / np.sqrt(abs(sizes).clip(1e-4, 1e4))
        if abs(sizes).min() > 0.01:
            break
    return rescaled(f, point, axes)
