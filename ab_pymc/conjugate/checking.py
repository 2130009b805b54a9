"""Our draws or anyone's against the closed form, with the Bayesian bootstrap beside ours."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc.arguments import Floats
from ab_pymc.conjugate.marginals import Marginal, has_moment, mean
from ab_pymc.errors import InputError
from ab_pymc.inference import external
from ab_pymc.inference.check import Agreement, Check, Panel
from ab_pymc.inference.external import (
    DATA_TWICE,
    NO_JACOBIAN,
    PRIOR_LEFT_OUT,
    AnyDraws,
    ExternalDraws,
    VarNames,
)
from ab_pymc.wording import listed

_LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)
MOST_BOOTSTRAP_DRAWS = 4000
BOOTSTRAP_NOTE = (
    "The Bayesian bootstrap uses neither the prior nor the likelihood. It is a different "
    "distribution, which nears the posterior only with much data that suit the model."
)

type Change = Callable[[Any], Any]

_NOTHING = 1e-12  # stands for 0, which no prior may have
_RATE_FOR_SCALE = "A rate was given where a scale belongs, or the reverse."
_INVERSE = "A precision was given where a variance belongs, or the reverse."
_SQUARE = "A standard deviation was given where a variance belongs, or the reverse."

# Draws may be right, and of another quantity. These changes would make them the one asked for.
MISNAMED: list[tuple[str, str, Change]] = [
    ("variance", _SQUARE, np.square),
    ("variance", _INVERSE, np.reciprocal),
    ("precision", _INVERSE, np.linalg.pinv),
    ("rate", _RATE_FOR_SCALE, np.reciprocal),
]


def compare_draws(
    agreement: Agreement,
    draws: Mapping[str, Floats],
    marginals: dict[str, Marginal],
    probes: Mapping[str, tuple[Floats, Marginal]],
) -> list[str]:
    """Compare each marginal's chains, and each probe of dependence; say what had to be left out."""
    for name, marginal in marginals.items():
        _compare_moments(agreement, name, draws[name], marginal)
        _compare_quantiles(agreement, "quantile", name, draws[name], marginal)
    shape = next(iter(draws.values())).shape
    for name, (values, exact) in probes.items():
        _compare_quantiles(agreement, "dependence", name, values.reshape(shape), exact)
    return _heavy_tail_notes(marginals)


def check_external(problem: Any, idata: AnyDraws, var_names: VarNames, false_alarm: float) -> Check:
    """Judge anyone's draws by the posterior of a ``Conditioning``."""
    given, notes = external.without_copies(ExternalDraws.of(idata, problem.layout(), var_names))
    parameters = {name: x.reshape(-1, *x.shape[2:]) for name, x in given.variables.items()}

    def quantities_of(draws: Mapping[str, Floats]) -> dict[str, Floats]:
        return {n: x.reshape(given.shape) for n, x in problem.posterior._quantities(draws).items()}

    def judge(posterior: Any, draws: Mapping[str, Floats] = parameters) -> Check:
        quantities, marginals = quantities_of(draws), posterior.marginals
        agreement = external.agreement_for(given, quantities)
        named = dict(zip(quantities, marginals.values(), strict=True))  # a slip may lose the names
        for name, values in quantities.items():
            low, high = named[name].support()
            if not (inside := (values >= low) & (values <= high)).all():
                agreement.probability("support", f"{name}, from {low:g} to {high:g}", inside, 1.0)
        told = compare_draws(agreement, quantities, named, posterior._probes(draws))
        return agreement.verdict(false_alarm, notes=told)

    def slips() -> Iterator[external.Slip]:
        for words, other in slipped_posteriors(problem.prior, problem.data):
            yield words, partial(judge, other)
        for name, words, change in MISNAMED:
            if name in parameters and np.isfinite(changed := change(parameters[name])).all():
                yield words, partial(judge, problem.posterior, parameters | {name: changed})

    with np.errstate(all="ignore"):  # wrong draws may lie where the formulas have no value
        try:
            quantities, marginals = quantities_of(parameters), problem.posterior.marginals
        except np.linalg.LinAlgError:
            raise InputError("Some draws of 'precision' are singular matrices.") from None
        check = judge(problem.posterior)
        failed = " ".join(check.table.loc[~check.table["passed"], "quantity"])
        shown = sorted(marginals, key=lambda name: name not in failed)[: external.MOST_PANELS]
        panels = {name: Panel(quantities[name], marginals[name]) for name in shown}
        return external.explained(check, given, notes, slips(), panels)


def _compare_moments(agreement: Agreement, name: str, values: Floats, exact: Marginal) -> None:
    # The error of an average is known only if the thing averaged has a variance itself.
    if not has_moment(exact, 2):
        return
    centre, sd = float(exact.mean()), float(exact.std())
    rounding = _rounding(centre)
    agreement.mean("mean", name, values, centre, sd=sd, rounding=rounding)
    if has_moment(exact, 4):
        agreement.mean(
            "variance",
            f"{name}, as a share of the exact",
            ((values - centre) / sd) ** 2,
            1.0,
            sd=float(np.sqrt(exact.stats("k") + 2)),
            rounding=(rounding / sd) ** 2,
        )


def _compare_quantiles(
    agreement: Agreement, kind: str, name: str, values: Floats, exact: Marginal
) -> None:
    for level, quantile in zip(_LEVELS, exact.ppf(_LEVELS), strict=True):
        # Beta(1, 0.01) has most of its mass too near 1 for a float to tell on which side it lies.
        margin = _rounding(quantile)
        below, maybe_below = values < quantile - margin, values <= quantile + margin
        undecided = float(maybe_below.mean() - below.mean())
        agreement.probability(kind, f"{name}, {level:.1%}", below, level, undecided=undecided)


def _rounding(value: float) -> float:
    if not np.isfinite(value):
        return 0.0
    return float(2 * np.spacing(abs(value)) + np.finfo(float).tiny)


def _heavy_tail_notes(marginals: dict[str, Marginal]) -> list[str]:
    no_mean = [name for name, m in marginals.items() if not has_moment(m, 2)]
    no_variance = [n for n, m in marginals.items() if not has_moment(m, 4) and n not in no_mean]
    return [
        f"The tails of {listed(names)} are too heavy for draws to estimate {what} with a known "
        "error, so the quantiles stand in."
        for names, what in [(no_mean, "a mean or a variance"), (no_variance, "a variance")]
        if names
    ]


def beside(
    marginals: Mapping[str, Marginal], draws: Mapping[str, Floats], bootstrap: Mapping[str, Floats]
) -> pd.DataFrame:
    """The mean and the deviation of each marginal, by all three routes."""
    rows = {
        name: [
            *(mean(marginals[name]), draws[name].mean(), values.mean()),
            *(marginals[name].std(), draws[name].std(), values.std()),
        ]
        for name, values in bootstrap.items()
    }
    columns = [f"{by} {what}" for what in ("mean", "sd") for by in ("exact", "MCMC", "bootstrap")]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns)


def slipped_posteriors(prior: Any, data: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each slip in words, with its posterior where that is a proper one."""
    for words, make in _slips(prior, data):
        with suppress(InputError):
            yield words, make()


def _slips(prior: Any, data: dict[str, Any]) -> Iterator[tuple[str, Callable[[], Any]]]:
    fields, posterior = prior._fields(), prior.update(**data)
    of_variance = "variance" in prior._PARAMETERS

    def changed(family: Any, **changes: Change) -> Any:
        own = {name: change for name, change in changes.items() if name in fields}
        return replace(family, **{n: change(getattr(family, n)) for n, change in own.items()})

    def before(**changes: Change) -> Any:
        return changed(prior, **changes).update(**data)

    def without_prior() -> Any:
        weights = dict.fromkeys(["alpha", "beta", "kappa", "precision", "scatter"], _vanishing)
        return before(**weights, sd=lambda sd: sd / _NOTHING, nu=lambda _: len(prior.mu))

    def with_more(make: Callable[[], Any], count: float) -> Any:
        """With the density times (the parameter) ** count, as a flat prior or a Jacobian has it."""
        shapes = ["alpha", "beta"] if prior._PARAMETERS == ("p",) else ["alpha"]
        step = -count if of_variance else count
        return changed(make(), **dict.fromkeys(shapes, lambda shape: shape + step))

    yield DATA_TWICE, lambda: posterior.update(**data)
    yield "The data were left out.", lambda: prior
    yield PRIOR_LEFT_OUT, without_prior
    if "alpha" in fields:
        # Under a flat prior, each mean that is integrated out costs the variance half a count.
        means = np.size(fields.get("mu", ()))
        yield PRIOR_LEFT_OUT, partial(with_more, without_prior, 1 + means / 2)
        yield NO_JACOBIAN, partial(with_more, lambda: posterior, -1)
    if of_variance or prior._PARAMETERS == ("rate",):
        yield _RATE_FOR_SCALE, partial(before, beta=np.reciprocal)
        yield _RATE_FOR_SCALE, partial(changed, posterior, beta=np.reciprocal)
    for name in fields.keys() & {"precision", "scatter"}:
        yield _INVERSE, partial(before, **{name: np.linalg.inv})
        yield _INVERSE, partial(changed, posterior, **{name: np.linalg.inv})
    if "sd" in fields:
        for change in (np.square, np.sqrt):
            yield _SQUARE, partial(changed, posterior, sd=change)
            for names in (["sd"], ["noise_sd"], ["sd", "noise_sd"]):
                yield _SQUARE, partial(before, **dict.fromkeys(names, change))


def _vanishing(weight: Any) -> Any:
    return _NOTHING * weight
