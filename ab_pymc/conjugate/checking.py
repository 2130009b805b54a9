"""Our draws or anyone's against the closed form, with Rubin's Bayesian bootstrap beside ours."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import linalg, special

from ab_pymc.arguments import Floats
from ab_pymc.conjugate.formulas import Marginal, has_moment, mean
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check, Panel, recomputed
from ab_pymc.inference.external import (
    DATA_TWICE,
    MOST_PANELS,
    NO_JACOBIAN,
    PRIOR_LEFT_OUT,
    AnyDraws,
    ExternalDraws,
    LikelyCause,
    VarNames,
)
from ab_pymc.inference.judge import Direct, Estimate, Mean, Probability, Quantity, Reference
from ab_pymc.inference.modelling import end_to_end
from ab_pymc.wording import listed

_EVIDENCE_ROUNDING = 1e-9
_POINTS = 20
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
# Each comes with its inverse.
_MISNAMED: list[tuple[str, str, Change, Change]] = [
    ("variance", _SQUARE, np.square, np.sqrt),
    ("variance", _INVERSE, np.reciprocal, np.reciprocal),
    ("precision", _INVERSE, np.linalg.pinv, np.linalg.pinv),
    ("rate", _RATE_FOR_SCALE, np.reciprocal, np.reciprocal),
]

_WEIGHTS_AT_ONCE = 2_000_000
# The same draws always get the same verdict. No user's draws are likely to come from this seed.
_DIRECT_SEED = 2**61 - 1


def marginal_reference(marginals: Mapping[str, Marginal]) -> Reference:
    """Moments and quantiles. The draws are a (chain, draw) array under each marginal's name."""
    quantities: list[Quantity] = []
    for name, marginal in marginals.items():
        quantities += _moments(name, marginal)
        quantities += _quantiles("quantile", name, marginal, itemgetter(name))
    return Reference(quantities, _heavy_tail_notes(marginals))


def posterior_reference(
    posterior: Any, chains: Mapping[str, Floats], scalars: Mapping[str, Floats]
) -> tuple[Reference, dict[Any, Floats]]:
    """A family's marginals and its probes of dependence, with the draws as they read them.

    ``chains`` has each parameter's (chain, draw, ...) array, and ``scalars`` each marginal's.
    """
    # A mistaken posterior may have lost its labels.
    marginals = dict(zip(scalars, posterior.marginals.values(), strict=True))
    draws: dict[Any, Floats] = dict(scalars)
    reference, shape = marginal_reference(marginals), next(iter(scalars.values())).shape
    quantities = [*_strays(marginals, scalars), *reference.quantities]
    for name, (values, exact) in posterior._probes(end_to_end(chains)).items():
        draws["probe", name] = values.reshape(shape)
        quantities += _quantiles("dependence", name, exact, itemgetter(("probe", name)))
    return Reference(quantities, reference.notes), draws


def with_the_printed(reference: Reference, problem: Any, chains: Mapping[str, Floats]) -> Reference:
    """The reference with what a ``Conditioning`` prints besides: its summary and its evidence."""
    prior, posterior, wrong = problem.prior, problem.posterior, 0
    summary = posterior.summary(0.95)
    some = {name: draws[:_POINTS] for name, draws in end_to_end(chains).items()}
    with np.errstate(all="ignore"):  # a draw may have rounded to the edge of its support
        for name, exact in posterior.marginals.items():
            wrong += _misprinted(summary.loc[name], exact)
        # By Bayes' rule this is the log evidence at every point, and it varies only by rounding.
        logs = prior._log_likelihood(some, problem.data).sum(axis=1) + prior._log_density(some)
        logs -= posterior._log_density(some)
    found = [recomputed("summary", "numbers that differ", wrong, 0, source="closed form")]
    if len(logs := logs[np.isfinite(logs)]):
        tolerance = 10 * np.ptp(logs) + 1e-4 + 1e-7 * abs(logs[0])
        shown = problem.log_evidence
        found.append(recomputed("evidence", "its log", shown, logs[0], tolerance, "Bayes' rule"))
    return Reference([*reference.quantities, *found], reference.notes)


def _misprinted(row: pd.Series, exact: Marginal) -> int:
    """How many numbers in a row of the summary are not those of this marginal."""
    quantiles = exact.ppf([0.025, 0.5, 0.975])
    expected = dict(zip(("lower", "median", "upper"), quantiles, strict=True))
    if has_moment(exact, 2):
        expected |= {"mean": exact.mean(), "sd": exact.std()}
    differ = ~np.isclose(row[list(expected)].to_numpy(float), list(expected.values()), 1e-9, 0)
    densities = exact.logpdf(exact.ppf(_LEVELS))
    is_no_peak = (
        exact.logpdf(row["mode"]) < densities[np.isfinite(densities)].max(initial=-np.inf) - 0.01
    )
    return int(differ.sum() + is_no_peak)


def with_log_evidence(reference: Reference, exact: float, runs: Floats) -> Reference:
    """The reference with the log evidence too, of which ``runs`` are independent estimates."""
    # It is the evidence that each run estimates without bias, not its logarithm.
    value, root = special.logsumexp(runs) - np.log(len(runs)), np.sqrt(len(runs))
    mcse = max(runs.std(ddof=1) / root, _EVIDENCE_ROUNDING)
    estimate = Estimate(value, len(runs), mcse * root, degrees=len(runs) - 1)
    note = f"The log evidence is {exact:.3f} exactly, and {value:.3f} +- {mcse:.3f} by SMC."
    evidence = Mean("log evidence", "SMC", lambda _: estimate, exact)
    return Reference([*reference.quantities, evidence], [*reference.notes, note])


def check_external(problem: Any, idata: AnyDraws, var_names: VarNames, false_alarm: float) -> Check:
    """Judge anyone's draws by the posterior of a ``Conditioning``."""
    theirs = ExternalDraws.of(idata, problem.layout(), var_names).for_judging()
    posterior, chains = problem.posterior, theirs.variables

    def against(
        family: Any, name: str = "", change: Change = np.asarray, back: Change = np.asarray
    ) -> tuple[Reference, dict[Any, Floats]]:
        """``change`` makes the draws of ``name`` those of the family, and ``back`` undoes it."""

        def reading(given: Mapping[str, Floats]) -> tuple[Reference, dict[Any, Floats]]:
            meant = {n: change(x) if n == name else x for n, x in given.items()}
            return posterior_reference(family, meant, posterior._marginal_chains(meant))

        def draw(size: int) -> dict[str, Floats]:
            drawn = family._draw(np.random.default_rng(_DIRECT_SEED), size)
            return {n: (back(x) if n == name else x)[np.newaxis] for n, x in drawn.items()}

        reference, draws = reading(chains)
        return reference._replace(direct=Direct(draw, lambda given: reading(given)[1])), draws

    def causes() -> Iterator[LikelyCause]:
        for words, make in _mistakes(problem.prior, problem.data):
            with suppress(InputError):  # the mistake gives no proper posterior
                yield words, *against(make())
        for name, words, change, back in _MISNAMED:
            if name in chains and np.isfinite(change(chains[name])).all():
                yield words, *against(posterior, name, change, back)

    with np.errstate(all="ignore"):  # wrong draws may lie where the formulas have no value
        try:
            scalars, marginals = posterior._marginal_chains(chains), posterior.marginals
            check = theirs.check(*against(posterior), false_alarm, scalars=scalars, causes=causes())
        except np.linalg.LinAlgError:
            raise InputError(
                "Some draws of 'precision' are singular matrices, or could be with so few digits. "
                "If they were rounded, write them in full."
            ) from None
    failed = " ".join(check.table.loc[~check.table["passed"], "quantity"])
    shown = sorted(marginals, key=lambda name: name not in failed)[:MOST_PANELS]
    return replace(check, _panels={name: Panel(scalars[name], marginals[name]) for name in shown})


def _moments(name: str, exact: Marginal) -> Iterator[Mean]:
    # The error of an average is known only if the thing averaged has a variance itself.
    if not has_moment(exact, 2):
        return
    centre, sd = float(exact.mean()), float(exact.std())
    rounding = _rounding(centre)
    yield Mean("mean", name, itemgetter(name), centre, sd=sd, tolerance=rounding)
    if has_moment(exact, 4):
        yield Mean(
            "variance",
            f"{name}, as a share of the exact",
            lambda draws: ((draws[name] - centre) / sd) ** 2,
            1.0,
            sd=float(np.sqrt(exact.stats("k") + 2)),
            tolerance=(rounding / sd) ** 2,
        )


def _quantiles(
    kind: str, name: str, exact: Marginal, read: Callable[[Any], Floats]
) -> Iterator[Probability]:
    def below(level: float, quantile: float) -> Probability:
        # Beta(1, 0.01) has most of its mass too near 1 for a float to tell on which side it lies.
        low, high = quantile - _rounding(quantile), quantile + _rounding(quantile)
        return Probability(
            kind,
            f"{name}, {level:.1%}",
            lambda draws: read(draws) < low,
            level,
            undecided=lambda draws: (low <= read(draws)) & (read(draws) <= high),
        )

    return map(below, _LEVELS, exact.ppf(_LEVELS))


def _strays(
    marginals: Mapping[str, Marginal], draws: Mapping[str, Floats]
) -> Iterator[Probability]:
    """The support of each marginal that some draw leaves. Any other could not fail."""

    def inside(name: str, low: float, high: float, draws: Mapping[str, Floats]) -> Any:
        return (draws[name] >= low) & (draws[name] <= high)

    for name, marginal in marginals.items():
        low, high = marginal.support()
        if not (statistic := partial(inside, name, low, high))(draws).all():
            yield Probability("support", f"{name}, from {low:g} to {high:g}", statistic, 1.0)


def _rounding(value: float) -> float:
    if not np.isfinite(value):
        return 0.0
    return float(2 * np.spacing(abs(value)) + np.finfo(float).tiny)


def _heavy_tail_notes(marginals: Mapping[str, Marginal]) -> list[str]:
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


def _mistakes(prior: Any, data: dict[str, Any]) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Common mistakes, each with the posterior that it gives, which is again a closed form."""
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


def bootstrap_averages(columns: Floats, rng: np.random.Generator, size: int) -> Floats:
    """``size`` averages of the rows of ``columns``, each under new flat Dirichlet weights."""
    step = max(_WEIGHTS_AT_ONCE // len(columns), 1)
    parts = []
    for done in range(0, size, step):
        weights = rng.standard_exponential((min(step, size - done), len(columns)))
        parts.append((weights / weights.sum(axis=1, keepdims=True)) @ columns)
    return np.concatenate(parts)


def bootstrap_moments(x: Floats, rng: np.random.Generator, size: int) -> tuple[Floats, Floats]:
    """Draws of the mean and of the variance of each column of ``x``."""
    centre = x.mean(axis=0)
    moments = bootstrap_averages(np.hstack([x - centre, (x - centre) ** 2]), rng, size)
    shift, square = np.hsplit(moments, 2)
    return centre + shift, square - shift**2


def bootstrap_shares(counts: ArrayLike, rng: np.random.Generator, size: int) -> Floats:
    """Draws of each category's share: the weights of k equal observations sum to a Gamma(k)."""
    counts = np.asarray(counts, dtype=float)
    weights = rng.standard_gamma(counts, (size, len(counts)))
    return weights / weights.sum(axis=1, keepdims=True)


def bootstrap_least_squares(
    x: Floats, y: Floats, rng: np.random.Generator, size: int
) -> tuple[Floats, Floats] | None:
    """Draws of the best weights and their mean squared error, if the data alone settle them."""
    lengths = np.linalg.norm(x, axis=0)
    if len(x) <= x.shape[1] or not lengths.all() or np.linalg.matrix_rank(x / lengths) < x.shape[1]:
        return None
    basis, upper = np.linalg.qr(x)  # orthonormal features keep each weighted fit well conditioned
    plain = basis.T @ y
    residuals = y - basis @ plain
    steps, errors = np.empty((size, x.shape[1])), np.empty(size)
    for draw in range(size):
        weights = rng.standard_exponential(len(y))
        weighted = basis.T * weights
        steps[draw] = np.linalg.solve(weighted @ basis, weighted @ residuals)
        errors[draw] = weights @ (residuals - basis @ steps[draw]) ** 2 / weights.sum()
    return linalg.solve_triangular(upper, (plain + steps).T).T, errors
