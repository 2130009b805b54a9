"""MCMC draws against the closed form, with the Bayesian bootstrap beside them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ab_pymc.arguments import Floats
from ab_pymc.conjugate.marginals import Marginal, has_moment, mean
from ab_pymc.inference.agreement import Agreement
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
