"""``integrate``: the posterior of a small PyMC model, without a Markov chain.

The steps are to find the modes, fit a proposal, and weigh ever more points from it until the error
is small. Each can end in a refusal. This module loads PyMC.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm
from threadpoolctl import threadpool_limits

from ab_pymc import arguments
from ab_pymc.arguments import Floats, Seed
from ab_pymc.errors import InputError
from ab_pymc.inference.density import Density, variables_of
from ab_pymc.inference.importance import fit_proposal, refined
from ab_pymc.inference.integral import Integral, ModelVariables, integral_from
from ab_pymc.inference.modelling import PYMC_LOCK
from ab_pymc.inference.modes import (
    Mode,
    climb,
    find_modes,
    refuse_if_more_are_likely,
    rescaled,
    scatter,
)
from ab_pymc.inference.weighted import MAX_ERROR, REPLICATES, LogWeights
from ab_pymc.wording import quoted

# The numbers of points to try in turn, each with the error at which to stop there.
_STAGES = {2**16: 0.002, 2**18: 0.003, 2**20: MAX_ERROR, 2**21: MAX_ERROR}
_HOPELESS = 20  # times the error of as many independent draws
_MOST_BY_DEFAULT, _MOST_VALUES = 300, 150_000_000


def integrate(
    model: pm.Model, random_seed: Seed = None, *, var_names: Sequence[str] | str | None = None
) -> Integral:
    """The posterior of a small PyMC model, by importance sampling and with a stated error.

    No Markov chain is run, so the answer can be held against any sampler's. The model is not
    changed.

    Parameters
    ----------
    model
        Any model with up to 50 parameters. Discrete ones may have up to 1,024 joint values.
    random_seed
        Makes the answer repeatable.
    var_names
        The deterministics to include. By default they all are, up to 300 numbers in all.

    Returns
    -------
    Integral
        The means, deviations, quantiles, correlations and log evidence, with their errors.

    Raises
    ------
    InputError
        If it cannot vouch for an answer. The message says why, and what to try.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     p = pm.Beta("p", 1, 1)
    ...     heads = pm.Binomial("heads", 10, p, observed=7)
    >>> answer = integrate(model, random_seed=0)
    >>> print(f"{answer.summary().loc['p', 'mean']:.2f}, {1 / np.exp(answer.log_evidence):.1f}")
    0.67, 11.0
    """
    return integral_of(model, chosen_variables(model, var_names), random_seed)


def chosen_variables(model: pm.Model, names: Sequence[str] | str | None) -> ModelVariables:
    """The free variables and the deterministics that are named, or else the smaller ones."""
    if not isinstance(model, pm.Model):
        raise InputError(f"Give a pm.Model, not a {type(model).__name__}.")
    if not model.free_RVs:
        raise InputError("The model has no free variable, so it has no posterior.")
    with PYMC_LOCK:
        variables = variables_of(model)
    names = [names] if isinstance(names, str) else names
    if unknown := [name for name in names or () if name not in variables.axes]:
        raise InputError(
            f"The model has no free variable or deterministic {unknown[0]!r}, only "
            f"{quoted(variables.axes, 12)}."
        )
    if names is not None:
        return variables.only([*variables.free, *names])
    return variables.within(_MOST_BY_DEFAULT, "To include one, name it in var_names.")


def integral_of(
    model: pm.Model,
    variables: ModelVariables,
    random_seed: Seed,
    draws: Mapping[str, Floats] | None = None,
) -> Integral:
    """``draws`` of the free variables only suggest more places to look for a mode."""
    rng = np.random.default_rng(seed := arguments.seed(random_seed))
    with PYMC_LOCK, threadpool_limits(1), np.errstate(all="ignore"):
        density = Density(model, [model[name] for name in variables.axes], rng)
        if density.has_effects:
            _straighten(density, rng)
        hints = density.starts(draws) if draws else None
        modes = find_modes(density.smoothed, density.starts(), hints, rng)
        if not density.has_proper_prior:
            _refuse_if_improper(density, modes)
        refuse_if_more_are_likely(modes)
        proposal = fit_proposal(density, modes, rng)
        density.drop_idle_states(*proposal.draw(2**13, rng)[:2])
        # Each stage has fresh points, from a proposal that has learnt from the last.
        for count, aim in _STAGES.items():
            enough = aim if len(density.states) < 10 else MAX_ERROR  # as each point costs more
            drawn = (proposal.draw(count // REPLICATES, rng) for _ in range(REPLICATES))
            replicates = [(each[0], *density.weigh(*each)) for each in drawn]
            points, logs, states, parts = map(np.concatenate, zip(*replicates, strict=True))
            weights, values = LogWeights(logs), points
            if name := density.cut_off(points[weights.resampled(4000, rng)]):
                raise InputError(
                    f"Part of the posterior of {name!r} is too extreme for floating-point numbers "
                    "to hold. Give it a prior that keeps it further from zero and from infinity."
                )
            if (error := weights.log_integral.error) < enough and weights.settles():
                kept = variables.within(_MOST_VALUES // count, "This model needs many points.")
                values = weights.cleaned(density.values(points, states, variables.columns(kept)))
                answer = integral_from(kept, values, weights, parts, density.scales, seed)
                margins = answer._free_margins
                error = max(error, *(margin.worst_error for margin in margins))
                # More points may yet show a deviation.
                is_whole = count >= 2**20 or all(np.isfinite(each.sd.value) for each in margins)
                if error < enough and is_whole:
                    return answer
                values = values[:, : len(margins)]
            if count >= 2**18 and not error < _HOPELESS / count**0.5:
                break
            proposal = refined(proposal, points, weights.logs, values, rng).keeping(modes)
        raise _uncovered(density, points, weights, error)


def _straighten(density: Density, rng: np.random.Generator) -> None:
    """Learn what the data say of the group effects, at the mode, which then moves."""
    for _ in range(3):
        points, heights = scatter(density, density.starts(most=32), None, rng, 256)
        point = points[heights.argmax()]
        for _ in range(3):
            axes = rescaled(density, point, np.eye(len(point)))
            point, height = climb(density, point, axes)
        steps = rescaled(density, point, axes) / 10
        drop = 2 * height - density(point + steps) - density(point - steps)
        density.learn_effects(point, drop / steps.diagonal() ** 2)


def _uncovered(density: Density, points: Floats, weights: LogWeights, error: float) -> InputError:
    """Blame the variable in which the heaviest points lie furthest out."""
    heaviest = weights.logs.argsort()[-20:]
    ranks = np.array([weights.shares @ (points < points[at]) for at in heaviest])
    name = density.names.tolist()[np.log(ranks * (1 - ranks) + 1e-6).mean(axis=0).argmin()]
    improper = "" if density.has_proper_prior else ", or be improper"
    return InputError(
        f"The posterior could not be covered: {len(points):,} points left an error of {error:.2g} "
        f"standard deviations, and a few of them, far out in {name!r}, carry too much weight. It "
        f"may have a funnel, a thin curved ridge or very long tails there{improper}. Try firmer "
        "priors, parameters that the data determine separately, or fewer of them."
    )


def _refuse_if_improper(density: Density, modes: list[Mode]) -> None:
    """Far out along any line from a mode, a proper density falls faster than 1 / distance."""
    mode, distances = max(modes, key=lambda each: each.log_mass), 2.0 ** np.arange(3, 40)
    own = rescaled(density, mode.point, np.eye(len(mode.point)))
    for step in np.hstack([own, -own, mode.axes, -mode.axes]).T:
        logs = density(mode.point + np.outer(distances, step)) + np.log(distances)
        last = logs[np.isfinite(logs)][-4:]
        if len(last) == 4 and (np.diff(last) > -0.01).all():
            name = density.names.tolist()[abs(step / own.diagonal()).argmax()]
            raise InputError(
                f"The posterior seems to be improper: its density does not fall away as {name!r} "
                "goes to an extreme, so it has no finite integral. Give that a proper prior."
            )
