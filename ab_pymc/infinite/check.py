"""The check of a best predictor's posterior: against exact laws, a fine grid, and fresh fits.

The laws come from the raw examples, and use neither the run's weights nor its solver.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from ab_pymc.agnostic.compare import compare_problem
from ab_pymc.agnostic.exact.closed_forms import DirichletReference
from ab_pymc.agnostic.exact.metrics import RawWeights
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.result import run_of
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.judge import Estimate, Mean, Probability, Quantity, Reference, below
from ab_pymc.inference.sampling import Sampling
from ab_pymc.infinite.classes import (
    COSTLY_BLOCK,
    LeastSquares,
    Pinball,
    PredictorClass,
    Thresholds,
    fitted,
)

_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
_MOST_PARAMETERS = 8
_MOST_THRESHOLDS = 200
_GRID = 101
_FRESH_FITS = 1000
_NO_LOSS = (
    "An estimator's loss is not known, so its fits were compared only with fresh fits by itself."
)


def reference_for(
    family: PredictorClass,
    problem: Problem,
    theta: Floats,
    sampling: Sampling,
    n_jobs: int | None,
) -> Reference:
    """The reference for ``theta``, which is chains by draws by parameters."""
    total = min(sampling.total, _FRESH_FITS) if family.is_costly else sampling.total
    few = replace(sampling.branch("check"), draws=total, chains=1)
    raw = RawWeights(problem)
    size = COSTLY_BLOCK if family.is_costly else max(2**19 // len(family.y), 1)
    blocks = (raw.draw(few.rng(i), min(size, total - i)) for i in range(0, total, size))
    fresh = fitted(family, blocks, few, n_jobs).theta
    fresh = fresh[~np.isnan(fresh).any(axis=1)]
    if not len(fresh):
        raise InputError("Every fresh fit failed, so the draws cannot be checked. Ask for more.")
    # The cuts come from a part of the fresh fits that is then set aside, so they favour neither.
    apart = max(len(fresh) // 5, 1)
    cuts, fresh = _between_atoms(fresh[:apart]), fresh[apart:] if len(fresh) > 1 else fresh
    tested = np.unique(np.linspace(0, len(family.names) - 1, _MOST_PARAMETERS).astype(int))
    found: list[Quantity] = [
        Probability(
            "quantile",
            f"{level:.0%} of {family.names[j]}",
            below(cut, (..., j)),
            (fresh[:, j] < cut).mean(),
            sample_size=len(fresh),
            source="fresh fits",
        )
        for j in tested
        for level, cut in zip(_LEVELS, cuts[:, j], strict=True)
    ]
    if len(family.names) == 1:
        found += _exact_laws(family, problem, cuts[:, 0])
    if family.losses(cuts[:1]) is None:
        return Reference(found, [_NO_LOSS])
    if isinstance(family, Thresholds):
        found += _thresholds(family, problem, theta[..., 0], few)
    elif len(family.names) == 1 and not family.is_local:
        found += _grid(family, problem, cuts[:, 0], few)
    else:
        found.append(_no_member_is_better(family, problem, cuts, few))
    return Reference(found)


def _between_atoms(fresh: Floats) -> Floats:
    """Levels by parameters, each just above any value that many draws share."""
    cuts = np.quantile(fresh, _LEVELS, axis=0, method="nearest")
    return cuts + 1e-6 * np.ptp(fresh, axis=0) + 1e-9 * np.abs(cuts) + 1e-300


def _with_columns(problem: Problem, columns: Floats) -> Problem:
    names = tuple(map(str, range(columns.shape[1])))
    return replace(problem, table=problem.table._part(values=columns, names=names))


def _exact_laws(family: PredictorClass, problem: Problem, cuts: Floats) -> Iterator[Quantity]:
    if problem.table.strata is not None or family.is_local or isinstance(family, Thresholds):
        return
    x, y, is_constant = family.x[:, 0], family.y, family.names == ("constant",)
    if is_constant and isinstance(family, LeastSquares) and problem.table.groups is None:
        mean, variance = y.mean(), y.var() / (problem.ess_ratio * len(y) + 1)
        rounding, sd = 1e-12 * np.abs(y).max(), np.sqrt(variance)
        yield Mean("mean", "constant", lambda theta: theta[..., 0], mean, sd=sd, tolerance=rounding)
        fourth = DirichletReference(_with_columns(problem, np.column_stack([y, y]))).fourth_moment(
            0, 0
        )
        yield Mean(
            "variance",
            "constant",
            lambda theta: (theta[..., 0] - mean) ** 2,
            variance,
            sd=np.sqrt(max(fourth - variance**2, 0)),
            tolerance=rounding**2,
        )
    for cut in np.unique(cuts):
        law = partial(Probability, "below", f"{cut:.4g}", below(cut, (..., 0)))
        if isinstance(family, Pinball):
            slopes = (y < x * cut) - family.level
            if is_constant and problem.table.groups is None and problem.ess_ratio == 1:
                lower = int((y < cut).sum())
                exact = special.bdtr(lower - 1, len(y) - 1, family.level) if lower else 0.0
                yield law(exact, source="binomial law")
                continue
        else:
            slopes = family.slopes(np.array([cut]))
        # The best is below the cut exactly when the weighted loss is rising there.
        pair = _with_columns(problem, np.column_stack([np.zeros(len(y)), slopes * x]))
        yield law(DirichletReference(pair).pair(0, 1).first, source="pair integral")


def _winners(
    family: PredictorClass, problem: Problem, members: Floats, sampling: Sampling
) -> Floats:
    """Pr(best) of each of these members among them, by ``compare``."""
    losses = family.losses(members)
    assert losses is not None
    return run_of(
        compare_problem(_with_columns(problem, losses), sampling.branch("grid"), "direct")
    ).prob_best


def _thresholds(
    family: Thresholds, problem: Problem, theta: Floats, sampling: Sampling
) -> Iterator[Probability]:
    """They fall into finitely many kinds, so ``compare`` gives the very same answer."""
    values = np.unique(family.x)
    members = np.append(values[0] - 1 - abs(values[0]), values)[:, None]
    if len(members) > _MOST_THRESHOLDS:  # those that could win, and the draws' own
        errors = np.concatenate(
            [family.losses(part).sum(axis=0) for part in np.array_split(members, 50)]
        )
        near = np.argsort(errors, kind="stable")[: 5 * _MOST_THRESHOLDS]
        members = members[np.union1d(near, np.searchsorted(values, theta))]
    chances = np.cumsum(_winners(family, problem, members, sampling))
    # A threshold is of a member's kind up to and including the next member.
    ends = np.nextafter(np.append(members[1:, 0], np.inf), np.inf)
    for place in np.unique(np.searchsorted(chances, _LEVELS)):
        yield Probability(
            "below",
            f"{members[place, 0]:.4g}",
            below(ends[place], (..., 0)),
            min(chances[place], 1),
            sample_size=sampling.total,
            source="compare",
        )


def _grid(
    family: PredictorClass, problem: Problem, cuts: Floats, sampling: Sampling
) -> Iterator[Probability]:
    """Under a convex loss, the best of a grid is one of the best member's two neighbours."""
    reach = np.ptp(cuts) or abs(cuts[0]) or 1.0
    grid = np.linspace(cuts[0] - reach, cuts[-1] + reach, _GRID)
    chances = np.cumsum(_winners(family, problem, grid[:, None], sampling)).clip(0, 1)
    for place in np.unique(np.searchsorted(grid, cuts).clip(1, _GRID - 2)):
        yield Probability(
            "below",
            f"{grid[place]:.4g}",
            below(float(grid[place]), (..., 0)),
            chances[place - 1],
            upper=chances[place],
            sample_size=sampling.total,
            source="compare on a grid",
        )


def _no_member_is_better(
    family: PredictorClass, problem: Problem, cuts: Floats, sampling: Sampling
) -> Mean:
    """A whole grid would be too large, so try one about each of some fits, by the loss alone."""
    rng, spread = sampling.rng("neighbours"), np.ptp(cuts, axis=0)
    weights = RawWeights(problem).draw(rng, 60)
    beaten = []
    for each, theta in zip(weights, family.fit(weights, rng).theta, strict=True):
        steps = np.vstack(
            [np.eye(len(theta)), -np.eye(len(theta)), rng.normal(size=(20, len(theta)))]
        )
        members = np.vstack([theta, theta + 0.01 * spread * steps])
        losses = None if np.isnan(theta).any() else family.losses(members)
        risks = np.zeros(2) if losses is None else each @ losses
        beaten.append(np.nanmin(risks[1:]) < risks[0] - 1e-9 * abs(risks[0]))
    found = Estimate(float(np.mean(beaten)), len(beaten))  # with no error, so that one is too many
    source = "a grid about each fit"
    return Mean("minimum", "no neighbour is better", lambda _: found, 0.0, source=source)
