"""``check``: anyone's draws of a PyMC model, against its integral. This module loads PyMC."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from operator import itemgetter
from typing import Any

import numpy as np
import pymc as pm

from ab_pymc import arguments
from ab_pymc.arguments import Floats, Seed
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check, Panel
from ab_pymc.inference.external import (
    DATA_TWICE,
    MOST_PANELS,
    NO_JACOBIAN,
    PRIOR_LEFT_OUT,
    AnyDraws,
    ExternalDraws,
    LikelyCause,
    VarNames,
    held_variables,
)
from ab_pymc.inference.integral import Integral, ModelVariables
from ab_pymc.inference.integration import chosen_variables, integral_of
from ab_pymc.inference.judge import (
    FALSE_ALARM,
    Direct,
    Mean,
    Probability,
    Quantity,
    Reference,
    below,
)
from ab_pymc.inference.modelling import end_to_end
from ab_pymc.inference.weighted import MAX_ERROR, LogWeights, WeightedMarginal, effective
from ab_pymc.wording import listed

_SOURCE = "integration"
_RESAMPLED, _MOST_PAIRED = 2**16, 60
# Each mistake multiplies the density by these powers of the prior, likelihood and Jacobian.
_MISTAKES = {PRIOR_LEFT_OUT: (-1, 0, 0), DATA_TWICE: (0, 1, 0), NO_JACOBIAN: (0, 0, -1)}


def check(
    model: pm.Model | Integral,
    idata: AnyDraws,
    *,
    var_names: VarNames | Sequence[str] = None,
    false_alarm: float = FALSE_ALARM,
    random_seed: Seed = 0,
) -> Check:
    """Whether draws from any sampler have the posterior of a small PyMC model.

    Their means, variances, quantiles and dependence are held against :func:`integrate`'s answer,
    whose own error is allowed for. That finds errors which R-hat and ESS cannot see.

    Parameters
    ----------
    model
        The model, or what :func:`integrate` returned for it. That saves integrating again, but
        only with the model do the draws help in the search for modes.
    idata
        Draws of every free variable. Any deterministics among them are judged too.
    var_names
        Your name for each variable that has another, as ``{"mu": "intercept"}``. Or a list of the
        only variables to judge.
    false_alarm
        Correct draws fail with at most this probability.
    random_seed
        For the integration. By default the same draws always get the same verdict.

    Returns
    -------
    Check
        Its ``passed`` is the verdict, ``slips`` has the likely causes, and ``plot()`` shows it.

    Raises
    ------
    InputError
        If the draws cannot be read, or :func:`integrate` refuses the model.
    """
    false_alarm = arguments.number("false_alarm", false_alarm, above=0, below=1)
    only = list(var_names) if isinstance(var_names, list | tuple) else None
    known = model._variables if isinstance(model, Integral) else chosen_variables(model, only)
    renamed: Any = var_names if only is None else None
    judged = _to_judge(known, idata, only, renamed)
    layout = {name: [labels for _, labels in axes] for name, axes in judged.axes.items()}
    theirs = ExternalDraws.of(idata, layout, renamed).for_judging()
    if isinstance(answer := model, pm.Model):
        hints = end_to_end(theirs.variables) if set(known.free) <= set(layout) else None
        answer = integral_of(model, known.only([*known.free, *layout]), random_seed, hints)
    judged = judged.only(answer._variables.axes)
    theirs = replace(theirs, variables={name: theirs.variables[name] for name in judged.axes})
    return against_integral(answer, judged, theirs, false_alarm)


def _to_judge(known: ModelVariables, idata: AnyDraws, only: Any, renamed: Any) -> ModelVariables:
    if only is not None:
        if not only or not set(only) <= set(known.axes):
            raise InputError(f"var_names must list some of {listed(list(known.axes), 12)}.")
        return known.only(only)
    if isinstance(renamed, str):
        return known.only(known.free)
    held = held_variables(idata)
    # A deterministic may be infinite or have no value in some right draws.
    present = [n for n in known.axes if n in held and all(np.isfinite(x).all() for x in held[n])]
    return known.only([*known.free, *present, *(renamed or ())])


@np.errstate(all="ignore")
def against_integral(
    answer: Integral, judged: ModelVariables, theirs: ExternalDraws, false_alarm: float
) -> Check:
    """The verdict on draws that have been read, and that hold just the ``judged`` variables."""
    draws = judged.elements(theirs.variables)
    margins = {label: answer._margins[label] for label in draws}
    columns = answer._variables.columns(judged)
    scales = [label for n in judged.axes if n in answer._scales for label in judged.labels(n)]

    def against(
        weights: LogWeights, margins: Mapping[str, WeightedMarginal]
    ) -> tuple[Reference, Any]:
        reference = _reference(answer, judged, weights, margins)
        ends = [each for n in scales for each in _unreached(n, draws[n], margins[n], weights)]
        assert reference.direct
        read = reference.direct.read(theirs.variables)
        return reference._replace(quantities=[*reference.quantities, *ends]), read

    def causes() -> Iterator[LikelyCause]:
        for words, powers in _MISTAKES.items():
            change = answer._parts[:, np.flatnonzero(powers)[0]] * sum(powers)
            logs = answer._weights.logs
            weights = LogWeights(np.where(np.isfinite(logs + change), logs + change, -np.inf))
            # The same points serve, if they cover what the mistake would give.
            if weights.log_integral.error < 3 * MAX_ERROR and weights.settles():
                values = (answer._values[:, at] for at in columns)
                mistaken = {
                    n: WeightedMarginal(x, weights) for n, x in zip(draws, values, strict=True)
                }
                yield words, *against(weights, mistaken)

    # Only these never repeat a value unless a draw is repeated.
    continuous = [name for name in judged.free if judged.dtypes[name].startswith("float")]
    check = theirs.check(
        *against(answer._weights, margins),
        false_alarm,
        scalars=draws,
        causes=causes(),
        continuous=continuous,
    )
    rows = check.table[~check.table["passed"]].sort_values("z", key=abs, ascending=False)
    failed = [n for row in rows["quantity"] for n in draws if f"{row},".startswith(f"{n},")]
    suspects = [] if check.passed else dict.fromkeys([*failed, *scales])
    missed = (_missed(n, draws[n], margins[n], n in scales) for n in suspects)
    slips = (*[words for words in missed if words][:1], *check.slips)
    varying = [n for n in dict.fromkeys([*failed, *draws]) if np.ptp(margins[n].ppf([0, 1])) > 0]
    panels = {n: Panel(draws[n], margins[n], "integral") for n in varying[:MOST_PANELS]}
    return replace(check, slips=slips, _panels=panels)


def _reference(
    answer: Integral,
    judged: ModelVariables,
    weights: LogWeights,
    margins: Mapping[str, WeightedMarginal],
) -> Reference:
    """Its statistics read a (chain, draw) array under each element's label."""

    def draw(size: int) -> dict[str, Floats]:
        rows = answer._values[weights.resampled((1, size), np.random.default_rng(answer.seed))]
        return {n: x for n, x in answer._variables.split(rows).items() if n in judged.axes}

    def read(variables: Mapping[str, Floats]) -> dict[Any, Floats]:
        elements = judged.elements(variables)
        return elements | {("score", n): margins[n].normal_score(elements[n]) for n in varying}

    # The deterministics add nothing to the dependence, unless they stand in for a free variable.
    paired = judged.free if judged.free == answer._variables.free else judged.axes
    labels = (label for name in paired for label in judged.labels(name))
    varying = [n for n in labels if np.ptp(margins[n].ppf([0.01, 0.99])) > 0][:_MOST_PAIRED]
    quantities = [each for name, margin in margins.items() for each in _of_margin(name, margin)]
    direct = read(draw(_RESAMPLED))
    precision = np.sqrt(1 / _RESAMPLED + 1 / effective(weights.shares))
    for name, statistic in _dependence(varying, direct):
        value, sd = (values := statistic(direct)).mean(), values.std()
        # Between functions of each other, as p and 1 - p, only the scores' own roughness is left.
        how = {"sd": sd, "error": sd * precision, "tolerance": 0.01 if value < 0.05 else 0}
        quantities.append(Mean("dependence", name, statistic, value, source=_SOURCE, **how))
    return Reference(quantities, answer.notes, Direct(draw, read))


def _of_margin(name: str, margin: WeightedMarginal) -> Iterator[Quantity]:
    (mean, error), (sd, sd_error) = margin.mean, margin.sd
    # The error of an average is known only if the thing averaged has a variance itself.
    if np.isfinite(sd):
        how: dict[str, Any] = {"sd": sd, "error": error}
        rounding = 1e-6 * max(abs(mean), 1) if sd == 0 else 0  # as in single precision
        yield Mean("mean", name, itemgetter(name), mean, source=_SOURCE, tolerance=rounding, **how)
    if np.isfinite(margin.kurtosis) and margin.kurtosis > 1.01:  # 1 if the square is a constant
        how = {"sd": np.sqrt(margin.kurtosis - 1), "error": 2 * sd_error / sd}
        text = f"{name}, as a share of the exact"
        yield Mean(
            "variance", text, lambda x: ((x[name] - mean) / sd) ** 2, 1, source=_SOURCE, **how
        )
    for cut, (share, error) in dict(zip(margin.cuts, margin.below, strict=True)).items():
        if 0 < share < 1 and np.isfinite(cut):
            how = {"source": _SOURCE, "sample_size": share * (1 - share) / error**2}
            yield Probability("quantile", f"{name}, {share:.1%}", below(cut, name), share, **how)


def _unreached(
    name: str, draws: Floats, margin: WeightedMarginal, weights: LogWeights
) -> Iterator[Quantity]:
    """What lies beyond all the draws, such as a funnel's neck.

    The draws set these cuts. Still, the chance of leaving so much out is that of having no hit.
    """
    low, high = draws.min(), draws.max()
    events = {"below": lambda x: x[name] < low, "above": lambda x: x[name] > high}
    how: dict[str, Any] = {"source": _SOURCE, "sample_size": effective(weights.shares)}
    for (side, event), share in zip(events.items(), margin.outside(low, high), strict=True):
        yield Probability("support", f"{name}, {side} every draw", event, share, **how)


def _dependence(
    names: Sequence[str], direct: Mapping[Any, Floats]
) -> Iterator[tuple[str, Callable[[Any], Floats]]]:
    """Statistics of the normal scores, which have every moment whatever the quantities' tails."""

    def size_of(factors: Mapping[str, float]) -> Callable[[Any], Floats]:
        return lambda x: np.abs(sum(factor * x["score", n] for n, factor in factors.items()))

    def spread_by(first: str, second: str) -> Callable[[Any], Floats]:
        return lambda x: abs(x["score", first]) * np.tanh(x["score", second])

    if (count := len(names)) < 2:
        return
    scores = np.vstack([direct["score", name] for name in names])
    correlations: Any = np.corrcoef(np.vstack([scores, abs(scores)]))
    # A difference shows the width of a thin ridge, which a product would hardly change.
    for (i, first), (j, second) in combinations(enumerate(names), 2):
        yield f"{first} with {second}", size_of({first: 1, second: -np.sign(correlations[i, j])})
    if count > 2:
        thinnest = np.linalg.eigh(correlations[:count, :count])[1][:, 0]
        yield "the thinnest direction", size_of(dict(zip(names, thinnest, strict=True)))
    # Funnels and bends, where one quantity sets how far another strays.
    strength = np.nan_to_num(abs(correlations[count:, :count])) - 2 * np.eye(count)
    for i, j in enumerate(strength.argmax(axis=1)):
        yield f"the spread of {names[i]} with {names[j]}", spread_by(names[i], names[j])


def _missed(name: str, draws: Floats, margin: WeightedMarginal, is_scale: bool) -> str | None:
    """The part of the posterior that the draws seldom reach, if it is a mode or a funnel's neck."""
    levels = np.linspace(0.005, 0.995, 100)
    widths = np.diff(quantiles := margin.ppf(levels))
    # A valley is a stretch that is much wider than some of equal probability on either side.
    left, right = np.minimum.accumulate(widths), np.minimum.accumulate(widths[::-1])[::-1]
    is_valley = (widths > 5 * np.maximum(left, right)) & (widths.min() > 0)
    for at in sorted(np.flatnonzero(is_valley), key=lambda at: -widths[at]):
        cut = quantiles[at : at + 2].mean()
        due, seen = float(margin.cdf(cut)), (draws < cut).mean()
        for side, share, ours in [("below", seen, due), ("above", 1 - seen, 1 - due)]:
            if share < ours / 2:
                return (
                    f"A mode was missed: {ours:.0%} of the posterior has {name} {side} {cut:.3g}, "
                    f"and {share:.0%} of the draws. Start chains in each mode, or use SMC."
                )
    low, high = margin.ppf([0.025, 0.975])
    tails = {f"below {low:.3g}": (draws < low).mean(), f"above {high:.3g}": (draws > high).mean()}
    (side, fewer), (_, more) = sorted(tails.items(), key=itemgetter(1))
    if is_scale and fewer < 0.005 and more > 0.01:
        return (
            f"The sampler did not reach the end of a funnel: 2.5% of the posterior has {name} "
            f"{side}, and {fewer:.1%} of the draws. Try a non-centred form, "
            "or a centred one if it is that already."
        )
    return None
