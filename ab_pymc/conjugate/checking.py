"""Our draws or anyone's against the closed form, with the Bayesian bootstrap beside ours."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc.arguments import Floats
from ab_pymc.conjugate.marginals import Marginal, has_moment, mean
from ab_pymc.conjugate.slips import MISNAMED, slipped_posteriors
from ab_pymc.errors import InputError
from ab_pymc.inference import judging
from ab_pymc.inference.agreement import Agreement, Check, Panel
from ab_pymc.inference.given import AnyDraws, GivenDraws, VarNames
from ab_pymc.wording import listed

_LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)
MOST_BOOTSTRAP_DRAWS = 4000
BOOTSTRAP_NOTE = (
    "The Bayesian bootstrap uses neither the prior nor the likelihood. It is a different "
    "distribution, which nears the posterior only with much data that suit the model."
)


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


def check_given(problem: Any, idata: AnyDraws, var_names: VarNames, false_alarm: float) -> Check:
    """Judge anyone's draws by the posterior of a ``Conditioning``."""
    given, notes = judging.without_copies(GivenDraws.of(idata, problem.layout(), var_names))
    parameters = {name: x.reshape(-1, *x.shape[2:]) for name, x in given.variables.items()}

    def quantities_of(draws: Mapping[str, Floats]) -> dict[str, Floats]:
        return {n: x.reshape(given.shape) for n, x in problem.posterior._quantities(draws).items()}

    def judge(posterior: Any, draws: Mapping[str, Floats] = parameters) -> Check:
        quantities, marginals = quantities_of(draws), posterior.marginals
        agreement = judging.agreement_for(given, quantities)
        named = dict(zip(quantities, marginals.values(), strict=True))  # a slip may lose the names
        for name, values in quantities.items():
            low, high = named[name].support()
            if not (inside := (values >= low) & (values <= high)).all():
                agreement.probability("support", f"{name}, from {low:g} to {high:g}", inside, 1.0)
        told = compare_draws(agreement, quantities, named, posterior._probes(draws))
        return agreement.verdict(false_alarm, notes=told)

    def slips() -> Iterator[judging.Slip]:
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
        shown = sorted(marginals, key=lambda name: name not in failed)[: judging.MOST_PANELS]
        panels = {name: Panel(quantities[name], marginals[name]) for name in shown}
        return judging.explained(check, given, notes, slips(), panels)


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
