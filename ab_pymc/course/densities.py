"""Two models' priors and likelihoods at the same points, however each is parametrised.

Both models give values to the same named quantities. A point of one is carried to the other by
solving for those values, and each prior is then a density on them, with its Jacobian. Two such
densities are the same if their logs differ by a constant. No Monte Carlo error enters, so this
sees a mistake that hardly moves the posterior. Nothing is compiled, as few points are needed.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import Mode
from pytensor.graph import Variable
from pytensor.graph.traversal import ancestors
from scipy import linalg

from ab_pymc.arguments import Floats
from ab_pymc.course.names import Element
from ab_pymc.inference.density import Unconstrained, attempted, is_discrete, uncompiled
from ab_pymc.inference.modelling import new_model

_STEP = 1e-5
# A step must change the quantities by this share of their size, or rounding would hide the slope.
_RESOLVED = 1e-11
_SOLVED = 1e-9
_POINTS = 12
_MOST_MAGNITUDES = 6


class Logs(NamedTuple):
    """The terms of a log density, each with a value for every point."""

    prior: Floats
    observed: Floats
    potentials: Floats

    def total(self, terms: Iterable[str]) -> Floats:
        return np.sum([getattr(self, term) for term in terms], axis=0)


class Parametrised(Unconstrained):
    """A model as a function of one vector, and the ``elements`` of its variables that are compared.

    A point holds the transformed free variables end to end.
    """

    def __init__(self, model: pm.Model, elements: Sequence[Element]) -> None:
        super().__init__(model)
        self.model, self._elements = model, elements
        self.names = np.array([rv.name for rv, x in self._start.items() for _ in range(x.size)])
        self._moves = np.isin(self.names, [rv.name for rv in self._rvs if not is_discrete(rv)])
        self._origin = _flat(self._start.values())
        self.quantities = self.reader(elements)

    def reader(self, elements: Sequence[Element]) -> Callable[[Floats], Floats]:
        """The function from a point to these elements."""
        names = list(dict.fromkeys(name for name, _ in elements))
        function = self._function(self._of_values([self.model[name] for name in names]))

        def read(point: Floats) -> Floats:
            if not (found := attempted(function, point)):
                return np.full(len(elements), np.nan)
            arrays = dict(zip(names, found, strict=True))
            return np.array([arrays[name].flat[at] for name, at in elements], float)

        return read

    def point(self, values: Iterable[Any]) -> Floats:
        """From a value of each free variable. It is not finite if a transform forbids one."""
        typed = (np.asarray(x, rv.dtype) for x, rv in zip(values, self._rvs, strict=True))
        found = attempted(self._forward, *typed)
        return _flat(found) if found else self._origin * np.nan

    def central_points(self, spread: Any = 0.5) -> list[Floats]:
        """Points about the initial one, where no value is extreme."""
        noise = np.random.default_rng(0).normal(0, spread, (_POINTS, len(self._origin)))
        return list(self._origin + self._moves * noise)

    @cached_property
    def prior_points(self) -> list[Floats]:
        """Some draws of the prior, and the most extreme of many, which find its bounds."""
        rows, _ = self._draw_prior(np.random.default_rng(0))
        points = np.array([self.point(row) for row in rows[1:]])
        points = points[np.isfinite(points).all(axis=1)]
        own = [points[:, self.names == rv.name] for rv in self._rvs]
        ends = [at for x in own for at in (x.min(axis=1).argmin(), x.max(axis=1).argmax())]
        return list(points[sorted({*range(min(_POINTS, len(points))), *ends})])

    def undetermined(self) -> list[str]:
        """The free variables that can change while the compared elements stay as they are."""
        loose = ~self._moves & ~np.isin(self.names, [name for name, _ in self._elements])
        point = self.central_points()[0]
        slopes = np.nan_to_num(self._slopes(point))
        for axis in (1, 0):  # so that no unit matters
            slopes = slopes / (np.linalg.norm(slopes, axis=axis, keepdims=True) + 1e-300)
        if self._moves.any():
            rows = np.vstack([slopes, np.zeros(slopes.shape[1])])
            loose[self._moves] = np.linalg.norm(linalg.null_space(rows, 1e-7), axis=1) > 1e-4
        return list(dict.fromkeys(self.names[loose].tolist()))

    @property
    def dimensions(self) -> tuple[int, int]:
        """The numbers of continuous and of discrete coordinates."""
        return int(self._moves.sum()), int((~self._moves).sum())

    def solve(self, wanted: Floats) -> Floats | None:
        """The point at which the compared elements have these values, or None if there is none.

        It is NaN if they are too far out for the search to tell.
        """
        for start in self._starts:
            values = {rv.name: np.array(x, float) for rv, x in zip(self._rvs, start, strict=True)}
            for (name, at), value in zip(self._elements, wanted, strict=True):
                if name in values:
                    values[name].flat[at] = value
            first = self.point(values.values())
            if (point := self._newton(first, wanted)) is not None:
                return point
        magnitudes = np.log10(_sizes(wanted) / _sizes(self.quantities(first)))
        is_far = np.isfinite(first).all() and (abs(magnitudes) > _MOST_MAGNITUDES).any()
        return first * np.nan if is_far else None

    def _newton(self, point: Floats, wanted: Floats) -> Floats | None:
        sizes = _sizes(wanted)
        for _ in range(60):
            gap = (wanted - self.quantities(point)) / sizes
            if abs(gap).max() < _SOLVED:
                return point
            slopes = self._slopes(point) / sizes[:, None]
            if not (np.isfinite(gap).all() and np.isfinite(slopes).all()):
                return None
            step, lengths = np.zeros(len(point)), np.linalg.norm(slopes, axis=0) + 1e-300
            step[self._moves] = np.linalg.lstsq(slopes / lengths, gap)[0] / lengths
            nearer = (
                each
                for each in (point + step / 2**halvings for halvings in range(50))
                if np.linalg.norm((wanted - self.quantities(each)) / sizes) < np.linalg.norm(gap)
            )
            point = next(nearer, point * np.nan)
        return None

    def logs(self, point: Floats | None, values: Floats | None = None) -> Floats:
        """The three terms of :class:`Logs`. The prior is NaN if rounding hides its Jacobian.

        The compared elements are measured in units of their ``values``, the same in both models.
        """
        if point is None:
            return np.full(3, -np.inf)
        prior, observed, potentials = (_summed(each, point) for each in self._terms)
        units = _sizes(self.quantities(point) if values is None else values)
        slopes = self._slopes(point) / units[:, None]
        if not np.isfinite(slopes).all():
            return np.array([np.nan, observed, potentials])
        steps = _steps(point)[self._moves]
        stretches = linalg.svdvals(slopes * steps)
        volume = np.log(stretches).sum() - np.log(steps).sum()
        is_resolved = (stretches > _RESOLVED).all()
        return np.array([prior - volume if is_resolved else np.nan, observed, potentials])

    def own_prior(self, name: str, points: Iterable[Floats | None]) -> Floats:
        """The log density of one free variable as it is, given the others."""
        rv = self.model[name]
        log = self._log_graphs[self._rvs.index(rv)].sum()
        if transform := self._transforms[rv]:
            jacobian = transform.log_jac_det(self._values[rv], *rv.owner.inputs)
            log -= self._of_values([jacobian])[0].sum()
        function = self._function([log])
        return np.array([-np.inf if x is None else _summed(function, x) for x in points])

    def log_likelihood(self, point: Floats) -> float:
        return sum(_summed(each, point) for each in self._terms[1:])

    @cached_property
    def _log_graphs(self) -> list[Variable]:
        return self._log_densities()

    @cached_property
    def _terms(self) -> list[Callable[[Floats], Any]]:
        """Each on its own, so that a parameter which one of them refuses leaves the others."""
        logs, free = self._log_graphs, len(self._rvs)
        parts = logs[:free], logs[free:], self._of_values(self.model.potentials)
        return [self._function([pt.zeros(()), *part], "stabilize") for part in parts]

    @cached_property
    def _forward(self) -> Callable[..., Any]:
        pairs = self._transforms.items()
        return uncompiled(self._rvs, [t.forward(x, *x.owner.inputs) if t else x for x, t in pairs])

    @cached_property
    def _starts(self) -> list[Any]:
        """A few values of the free variables. The initial one may be a kink, as 0 is of abs."""
        return list(map(self._function(self._of_values(self._rvs)), self.central_points()[:3]))

    def _function(
        self, graphs: Sequence[Variable], rewrites: str | None = None
    ) -> Callable[[Floats], Any]:
        mode = Mode(linker="py", optimizer=rewrites)
        inputs = list(self._values.values())
        function = pytensor.function(inputs, graphs, mode=mode, on_unused_input="ignore")
        ends = np.cumsum([x.size for x in self._start.values()])[:-1]

        def at(point: Floats) -> Any:
            parts = zip(np.split(point, ends), inputs, strict=True)
            return function(*(x.reshape(to.type.shape).astype(to.dtype) for x, to in parts))

        return at

    def _slopes(self, point: Floats) -> Floats:
        """Of the compared elements, with a column for each continuous coordinate."""
        steps = np.diag(_steps(point))[self._moves]
        rises = [(self.quantities(point + x) - self.quantities(point - x)) / x.sum() for x in steps]
        return np.reshape(rises, (len(steps), len(self._elements))).T / 2


class Pairs(NamedTuple):
    """Points of the solution and of the answer that stand for each other, and the logs there.

    A point is None where its model cannot give the other's values.
    """

    our_points: list[Any]
    their_points: list[Any]
    ours: Logs
    theirs: Logs

    def gap(self, *terms: str, relative: float = 0.0) -> float:
        """How far the sum of these terms is from being the same in both models."""
        return gap_between(self.ours.total(terms), self.theirs.total(terms), relative)


def paired(
    ours: Parametrised, theirs: Parametrised, our_points: list[Floats], their_points: list[Floats]
) -> Pairs:
    """Carry each model's points to the other, and drop those at which rounding would decide."""
    rows = []
    for source, target, points in [(ours, theirs, our_points), (theirs, ours, their_points)]:
        for point in points:
            if np.isnan((logs := source.logs(point))[0]):
                continue
            other = target.solve(values := source.quantities(point))
            if np.isnan((other_logs := target.logs(other, values))[0]):
                continue
            row = point, other, logs, other_logs
            rows.append(row if source is ours else (other, point, other_logs, logs))
    columns: list[Any] = [[row[at] for row in rows] for at in range(4)]
    return Pairs(columns[0], columns[1], *(Logs(*np.reshape(x, (-1, 3)).T) for x in columns[2:]))


def gap_between(ours: Any, theirs: Any, relative: float = 0.0) -> float:
    """How far two log densities are from differing by a constant, beyond ``relative`` rounding."""
    possible = np.isfinite(ours)
    if (possible != np.isfinite(theirs)).any() or not possible.any():
        return np.inf
    ours, theirs = ours[possible], theirs[possible]
    slack = relative * (abs(ours) + abs(theirs))
    return max(float((ours - theirs - slack).max() - (ours - theirs + slack).min()), 0.0)


def part_of(model: pm.Model, names: Collection[str], *, with_data: bool = True) -> pm.Model:
    """The model without what bears neither on these variables nor on the data, such as predictions.

    It shares the model's variables, and changes none of them.
    """
    observed, potentials = (model.observed_RVs, model.potentials) if with_data else ([], [])
    needed = set(ancestors([*(model[name] for name in names), *observed, *potentials]))
    kept: Mapping[str, list[Variable]] = {
        "free_RVs": [rv for rv in model.free_RVs if rv in needed],
        "deterministics": [each for each in model.deterministics if each.name in names],
        "observed_RVs": list(observed),
        "potentials": list(potentials),
    }
    with new_model() as part:
        pass
    vars(part).update(vars(model), **kept)
    return part


def _summed(function: Callable[[Floats], Any], point: Floats) -> float:
    """As for a sampler, a point at which a log density has no value is impossible."""
    found = attempted(function, point)
    total = sum(float(each.sum()) for each in found) if found else -np.inf
    return total if np.isfinite(total) else -np.inf


def _flat(arrays: Iterable[Any]) -> Floats:
    return np.concatenate([np.ravel(each) for each in arrays], dtype=float)


def _steps(point: Floats) -> Floats:
    return _STEP * np.maximum(abs(point), 1)


def _sizes(values: Floats) -> Floats:
    return np.where(values == 0, 1, abs(values))
