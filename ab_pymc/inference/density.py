"""Any PyMC model as a function of points in flat, unconstrained coordinates.

Three changes make its posterior easier to cover, and none changes the answer. Bounded variables
are transformed. Discrete ones are summed over, or rounded from a real coordinate if they have
too many values. Group effects are measured from where their prior and their data put them, which
straightens a funnel. This module loads PyMC.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.distributions import transforms
from pymc.initial_point import make_initial_point_expression
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pytensor.compile import Mode, SharedVariable
from pytensor.graph import Variable, clone_replace, graph_replace
from pytensor.graph.traversal import ancestors
from scipy import special

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.effects import ByDiagonal, Effect, effects_of
from ab_pymc.inference.integral import ModelVariables
from ab_pymc.inference.modelling import compiling_repeatably, new_model
from ab_pymc.wording import quoted

MAX_PARAMETERS = 50
MAX_STATES = 1024
_REACH = 128  # a variable with over twice as many values is rounded, and not summed over
_FAR = 25  # not far beyond this, a logit or a logarithm may run out of digits
_PRIOR_DRAWS = 255
_UNCOMPILED = Mode(linker="py", optimizer=None)


class Unconstrained:
    """A model's free variables, each with a transform and a variable for its transformed value."""

    def __init__(self, model: pm.Model) -> None:
        self._rvs = rvs = model.free_RVs
        self._transforms = {rv: _transform(rv, model.rvs_to_transforms[rv]) for rv in rvs}
        self._start = start = dict(zip(rvs, _initial_point(model, self._transforms), strict=True))
        self._values = {rv: pt.tensor(dtype=rv.dtype, shape=start[rv].shape) for rv in rvs}
        self._observed = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}

    def _of_values(self, graphs: Sequence[Variable]) -> list[Variable]:
        """Graphs of the random variables, as graphs of their unconstrained values."""
        return replace_rvs_by_values(
            graphs, rvs_to_values=self._values | self._observed, rvs_to_transforms=self._transforms
        )

    def _log_densities(self) -> list[Variable]:
        """Of the transformed free variables, and then of the observed ones."""
        return transformed_conditional_logp(
            [*self._rvs, *self._observed],
            rvs_to_values=self._values | self._observed,
            rvs_to_transforms=self._transforms,
        )

    def _draw_prior(self, rng: np.random.Generator) -> tuple[list[Any], list[Variable]]:
        """The initial point and then draws, and the flat variables, which are only scattered."""
        start, values, scattered = self._start, list(self._values.values()), []
        rows = [uncompiled(values, self._of_values(self._rvs))(*start.values())]
        for at, rv in enumerate(self._rvs):
            if not attempted(_drawing(self._rvs[:at], [rv], rng), *rows[0][:at]):
                scattered.append(rv)
        draw = _drawing(scattered, self._rvs, rng)
        backward = uncompiled(values, self._of_values(scattered))
        for _ in range(_PRIOR_DRAWS):
            moved = [
                x + rng.normal(0, 10 ** rng.uniform(-1, 1 if self._transforms[rv] else 4), x.shape)
                for rv, x in start.items()
            ]
            given = backward(*(np.asarray(x, rv.dtype) for x, rv in zip(moved, start, strict=True)))
            if row := attempted(draw, *given):
                rows.append(row)
        return rows, scattered


class Density(Unconstrained):
    """The log density of ``model`` and the values of its ``variables``, at many points at once.

    ``names`` has the variable that each coordinate belongs to. ``states`` has a row for each joint
    value of the discrete variables that are summed over.
    """

    def __init__(
        self, model: pm.Model, variables: Sequence[Variable], rng: np.random.Generator
    ) -> None:
        super().__init__(model)
        rvs, start = self._rvs, self._start
        _refuse_if_many({rv: x for rv, x in start.items() if not is_discrete(rv)})
        self._prior_draws, flat = self._draw_prior(rng)
        self.has_proper_prior = not flat and not model.potentials
        supports = _supports(rvs, self._prior_draws)
        self.states = np.array(list(product(*(x for rv in supports for x in supports[rv]))), float)
        moving = {rv: x for rv, x in start.items() if rv not in supports}
        _refuse_if_many(moving)
        self.names = np.array([rv.name for rv, x in moving.items() for _ in range(x.size)] or [""])
        self._rounded = np.isin(self.names, [rv.name for rv in moving if is_discrete(rv)])
        self._is_transformed = np.isin(self.names, [rv.name for rv in rvs if self._transforms[rv]])
        # What the data say of each group effect: a precision, and that times their estimate.
        self.information = np.zeros((2, len(self.names)))

        point, state, information = inputs = [pt.dvector(), pt.dvector(), pt.dmatrix()]
        own, told = _split(point, moving), [_split(information[k], moving) for k in (0, 1)]
        self._effects = {
            rv: effect.informed(told[0][rv], told[1][rv])
            for rv, effect in effects_of(model, self._transforms, start).items()
        }
        self.has_effects = bool(self._effects)
        self.scales = {
            each.name
            for e in self._effects.values()
            for each in ancestors([e.scale])
            if each in rvs
        }
        parts = _split(state, {rv: start[rv] for rv in supports}) | own
        of_point = self._substitution(parts)
        terms = of_point(self._terms(model))
        if not moving:  # A spare coordinate, with an integral of 1, lets the same steps serve.
            terms[0] += pm.logp(pm.Normal.dist(), point[0])
        if _is_random(terms):
            raise InputError(
                "The model's log density is itself random, as with pm.Minibatch or pm.Simulator, "
                "so it has no exact posterior to integrate. Give it all the data and a likelihood."
            )
        flat = pt.concatenate(
            [x.ravel().astype(float) for x in of_point(self._of_values(variables))]
        )
        self._fill = _looped(_compiled(inputs, pt.stack(terms)), len(self.states))
        self._values_at = _compiled(inputs, flat)
        self._to_point = uncompiled([*rvs, information], [self._coordinates(moving)])
        measured = [self._effects[rv].measured(own[rv]) for rv in self._effects]
        self._measured = uncompiled(inputs, of_point(self._of_values(measured)))
        self._limits = np.full((2, len(self.names)), np.inf)
        self._limits = self._where_rounding_takes_over()

    def __call__(self, points: Floats) -> Floats:
        """The log density at each point, summed over the states."""
        logs = self._by_state(points)[..., 0]
        return logs[:, 0] if len(self.states) == 1 else special.logsumexp(logs, axis=1)

    def smoothed(self, points: Floats) -> Floats:
        """The same with ramps between whole numbers, which a climb can follow."""
        nearest = np.where(self._rounded, points.round(), points)
        logs = level = self(nearest)
        for step in np.eye(len(self.names))[self._rounded]:
            part = (points - nearest) @ step
            rise = self(nearest + np.outer(np.sign(part), step)) - level
            logs = logs + abs(part) * np.nan_to_num(rise, posinf=0, neginf=-10)
        return logs

    def weigh(self, points: Floats, log_q: Floats, uniforms: Floats) -> tuple[Floats, ...]:
        """Each point's log weight, a state that is drawn given it, and the density's parts there.

        The parts are the log prior, the log likelihood and the log Jacobian of the transforms.
        """
        terms = self._by_state(points)
        totals = special.logsumexp(terms[..., 0], axis=1)
        below = np.exp(terms[..., 0] - totals[:, None]).cumsum(axis=1)
        chosen = (below[:, :-1] < uniforms[:, None]).sum(axis=1)
        return totals - log_q, self.states[chosen], terms[np.arange(len(points)), chosen, 1:]

    def drop_idle_states(self, points: Floats, log_q: Floats) -> None:
        """Save the work of summing over states that have no weight at any of these points."""
        logs = (self._by_state(points)[..., 0] - log_q[:, None]).max(axis=0)
        self.states = self.states[logs >= logs.max() - 20]

    def values(self, points: Floats, states: Floats, columns: NDArray[np.intp]) -> Floats:
        """A row for each point, with these columns of the variables laid end to end."""
        values = np.full((len(points), len(columns)), np.nan, order="F")
        for point, state, row in zip(points, states, values, strict=True):
            if found := attempted(self._values_at, point, state, self.information):
                row[:] = found[0].take(columns)
        return values

    def starts(self, draws: Mapping[str, Floats] | None = None, most: int = 1000) -> Floats:
        """These draws of the free variables as points; by default those of the prior."""
        rows = self._prior_draws
        if draws is not None:
            rows = list(zip(*(draws[rv.name].astype(rv.dtype) for rv in self._rvs), strict=True))
        rows = rows[:: -(-len(rows) // most)]
        points = (attempted(self._to_point, *row, self.information) for row in rows)
        return np.array([each[0] if each else np.full(len(self.names), np.nan) for each in points])

    def cut_off(self, draws: Floats) -> str | None:
        """A variable whose posterior runs on to where the density overflows or is noise."""
        edges = np.minimum(0.85 * self._limits, np.where(self._is_transformed, _FAR, np.inf))
        for at, name in enumerate(self.names.tolist()):
            further = draws[(-draws[:, at] > edges[0, at]) | (draws[:, at] > edges[1, at])]
            further[:, at] *= 1.25
            if np.isinf(self(further)).sum() > 2:
                return name
        return None

    def learn_effects(self, mode: Floats, curvature: Floats) -> None:
        """Take what the data say of each group effect from the density's curvature at a mode."""
        state = self.states[self._by_state(mode[None])[0, :, 0].argmax()]
        for rv, at in zip(
            self._effects, self._measured(mode, state, self.information), strict=True
        ):
            own = self.names == rv.name
            self.information[:, own] = Effect.information(curvature[own], *at)

    def _by_state(self, points: Floats) -> Floats:
        terms = np.full((len(points), len(self.states), 4), np.nan)
        self._fill(terms, np.ascontiguousarray(points), self.states, self.information)
        # As for PyMC's samplers, a point where the density has no value is impossible.
        terms[~np.isfinite(terms[..., 0]), 0] = -np.inf
        terms[
            ((-points > self._limits[0]) | (points > self._limits[1])).any(axis=1), :, 0
        ] = -np.inf
        return terms

    def _where_rounding_takes_over(self) -> Floats:
        """How far down and up each coordinate may go before the density is noise.

        With a parameter of exp(40), a beta or a negative binomial density is a difference of huge
        terms. Its rounding errors would pass for peaks.
        """
        start, limits = np.nan_to_num(self.starts(most=1)[0]), self._limits.copy()
        far = np.arange(20.0, 50, 2) + 1 / np.pi  # off any step in the density
        for side, at in np.ndindex(limits.shape):
            points = np.tile(start + 0.1, (len(far), 6, 1))
            points[..., at] = (2 * side - 1) * np.add.outer(far, 1e-7 * np.arange(6))
            logs = self(points.reshape(-1, len(start))).reshape(len(far), 6)
            noise = np.median(abs(np.diff(logs, 2)), axis=1)
            is_noisy = np.isfinite(noise) & (noise > 0.05 + 1e-6 * abs(logs[:, 0]))
            limits[side, at] = far[is_noisy].min(initial=np.inf)
        return limits

    def _terms(self, model: pm.Model) -> list[Variable]:
        logs = self._log_densities()
        jacobians = [
            transform.log_jac_det(self._values[rv], *rv.owner.inputs)
            for rv, transform in self._transforms.items()
            if transform
        ]
        stretches = [effect.log_jacobian for effect in self._effects.values()]
        priors, data = logs[: len(self._rvs)], logs[len(self._rvs) :]
        prior, likelihood = _total(priors), _total([*data, *self._of_values(model.potentials)])
        jacobian, stretch = (_total(self._of_values(each)) for each in (jacobians, stretches))
        return [prior + likelihood + stretch, prior - jacobian, likelihood, jacobian]

    def _substitution(self, parts: dict[Variable, Variable]) -> Callable[..., list[Variable]]:
        """What turns graphs of the unconstrained values into graphs of a point and a state."""
        known: dict[Variable, Variable] = {}

        def substituted(graphs: Sequence[Variable]) -> list[Variable]:
            return graph_replace(list(graphs), known, strict=False) if graphs else []

        for rv in [*(rv for rv in self._rvs if rv not in self._effects), *self._effects]:
            value = pt.round(parts[rv]) if is_discrete(rv) else parts[rv]
            if rv in self._effects:
                [value] = substituted(self._of_values([self._effects[rv].value(value)]))
            known[self._values[rv]] = self._values[rv].type.filter_variable(value.astype(rv.dtype))
        return substituted

    def _coordinates(self, moving: Mapping[Variable, Floats]) -> Variable:
        parts = [pt.zeros(0 if moving else 1)]
        for rv in moving:
            transform = self._transforms[rv]
            value = transform.forward(rv, *rv.owner.inputs) if transform else rv
            parts.append((self._effects[rv].own(value) if rv in self._effects else value).ravel())
        return pt.concatenate(parts)


def variables_of(model: pm.Model) -> ModelVariables:
    """The free variables and the deterministics, but for those with a randomness of their own."""
    named = [*model.free_RVs, *model.deterministics]
    if not all(isinstance(each.type, pt.TensorType) for each in named):
        raise InputError("Variables of pymc.dims cannot be integrated. Use PyMC's ordinary ones.")
    graphs = dict(zip(named, model.replace_rvs_by_values(named), strict=True))
    random = [each.name for each, graph in graphs.items() if _is_random([graph])]
    graphs = {each: graph for each, graph in graphs.items() if each.name not in random}
    shapes = uncompiled(model.value_vars, [graph.shape for graph in graphs.values()])
    axes = {}
    with np.errstate(all="ignore"):
        found = shapes(*_initial_point(model, model.rvs_to_transforms))
    for each, shape in zip(graphs, found, strict=True):
        dims = model.named_vars_to_dims.get(each.name) or [None] * len(shape)
        dims = [dim or f"{each.name}_dim_{axis}" for axis, dim in enumerate(dims)]
        labels = [model.coords.get(dim) or () for dim in dims]
        axes[each.name] = [
            (dim, list(own if len(set(own)) == size else range(size)))
            for dim, own, size in zip(dims, labels, shape, strict=True)
        ]
    notes = [f"{quoted(random)}: left out, as it is not a function of the parameters."] * bool(
        random
    )
    free = tuple(rv.name for rv in model.free_RVs)
    return ModelVariables(axes, {each.name: each.dtype for each in graphs}, free, tuple(notes))


def attempted(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception:  # such as a matrix that cannot be factored, or a variable with no sampler
        return None


def is_discrete(rv: Variable) -> bool:
    return not rv.dtype.startswith("float")


def _is_random(graphs: Sequence[Variable]) -> bool:
    return any(isinstance(x.type, pt.random.type.RandomType) for x in ancestors(graphs))


def _transform(rv: Variable, given: Any) -> Any:
    """The model's transform or the usual one, but for two that would not serve."""
    transform = given or transforms._default_transform(rv.owner.op, rv)
    if isinstance(transform, transforms.CholeskyCovPacked):
        return ByDiagonal()
    is_angle = isinstance(transform, type(transforms.circular))  # which would repeat for ever
    return transforms.Interval(-np.pi, np.pi) if is_angle else transform


def _initial_point(model: pm.Model, chosen: Mapping[Variable, Any]) -> list[Floats]:
    point = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=chosen,
        initval_strategies=model.rvs_to_initial_values,
        return_transformed=True,
    )
    return _drawing([], point, np.random.default_rng(0))()


def _refuse_if_many(start: Mapping[Variable, Floats]) -> None:
    if (count := sum(x.size for x in start.values())) > MAX_PARAMETERS:
        largest = max(start, key=lambda rv: start[rv].size)
        raise InputError(
            f"The model has {count:,} parameters, {start[largest].size:,} of them in "
            f"{largest.name!r}, and at most {MAX_PARAMETERS} can be integrated. Try it with fewer "
            "groups or predictors, or integrate some variables out by hand."
        )


def _supports(rvs: Sequence[Variable], draws: Sequence[Any]) -> dict[Variable, list[Any]]:
    """The values of each element of the discrete variables that have few enough to sum over."""
    supports = {}
    for at, rv in enumerate(rvs):
        if not is_discrete(rv):
            continue
        if rv.owner.op.ndim_supp:
            raise InputError(
                f"{rv.name!r} is a discrete vector whose elements are tied together. Write it as "
                "separate counts, such as a chain of binomials."
            )
        seen = np.array([row[at] for row in draws])
        tried = np.arange(-_REACH, _REACH + 1) + int(seen.min() + seen.max()) // 2
        grid = np.add.outer(tried, np.zeros(seen.shape[1:], int))
        logs = uncompiled(rvs[:at], [pm.logp(rv, grid, warn_rvs=False)])
        found = filter(None, (attempted(logs, *row[:at]) for row in draws))
        allowed = sum((np.isfinite(x[0]) for x in found), 0 * grid).reshape(len(tried), -1).T
        own = [np.flatnonzero(times) for times in allowed]
        # An end that few of the prior's draws allow is set by another variable, and may go further.
        if np.ptp(seen) < 2 * _REACH and all(
            len(x) and not times[[0, -1]].any() and times[x[[0, -1]]].min() > len(draws) / 2
            for x, times in zip(own, allowed, strict=True)
        ):
            supports[rv] = [range(tried[x[0]], tried[x[-1]] + 1) for x in own]
    if (count := math.prod(len(x) for each in supports.values() for x in each)) > MAX_STATES:
        raise InputError(
            f"The discrete parameters ({quoted(rv.name for rv in supports)}) have "
            f"{f'{count:,}' if count < 1e9 else 'over a billion'} joint values, and at most "
            f"{MAX_STATES:,} can be summed over. Sum them out in the model, as pm.Mixture does."
        )
    return supports


def _split(vector: Variable, like: Mapping[Variable, Floats]) -> dict[Variable, Variable]:
    ends = np.cumsum([x.size for x in like.values()], dtype=int).tolist()
    return {
        rv: vector[end - x.size : end].reshape(x.shape) if x.ndim else vector[end - 1]
        for (rv, x), end in zip(like.items(), ends, strict=True)
    }


def _total(terms: Sequence[Variable]) -> Variable:
    return sum((each.sum() for each in terms), pt.constant(0.0, dtype="float64"))


def uncompiled(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> Callable[..., Any]:
    return pytensor.function(inputs, outputs, mode=_UNCOMPILED, on_unused_input="ignore")


def _drawing(
    inputs: Sequence[Variable], outputs: Sequence[Variable], rng: np.random.Generator
) -> Callable[..., Any]:
    """Random draws from generators of our own, so that the model's are left as they were."""
    theirs = [x for x in ancestors(outputs) if isinstance(x, SharedVariable) and _is_random([x])]
    given = [each.type() for each in inputs]
    ours = {x: pytensor.shared(rng.spawn(1)[0]) for x in theirs}
    outputs = clone_replace(outputs, ours | dict(zip(inputs, given, strict=True)))
    seed = int(rng.integers(2**31))
    return pm.compile(given, outputs, seed, mode=_UNCOMPILED, on_unused_input="ignore")


def _looped(function: Callable[..., Any], states: int) -> Callable[..., None]:
    def fill(terms: Floats, points: Floats, states: Floats, information: Floats) -> None:
        for i in range(len(points)):
            for j in range(len(states)):
                try:
                    found = function(points[i], states[j], information)[0]
                except Exception:
                    continue
                terms[i, j] = found

    return numba.njit(fill) if states > 4 else fill  # Compiling the loop takes seconds.


def _compiled(inputs: Sequence[Variable], output: Variable) -> Callable[..., Any]:
    """Machine code, with the data fixed as they now are."""
    data = (x for x in ancestors([output]) if isinstance(x, SharedVariable))
    fixed = {x: pt.constant(x.get_value(), dtype=x.dtype) for x in data}
    output = clone_replace(output, fixed, rebuild_strict=False)
    with compiling_repeatably(), new_model():  # where a bad parameter gives a density of zero
        return pm.compile(inputs, [output], mode="NUMBA", on_unused_input="ignore").vm.jit_fn
