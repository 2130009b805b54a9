"""The targets: each a short PyMC model, and its exact answer by formula or by quadrature."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from scipy import special, stats

from ab_pymc import arguments, conjugate
from ab_pymc.agnostic.exact.pairs import prob_beats
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.modelling import new_model
from ab_pymc.laboratory.target import Quadrature, Target

_CELLS = {"neither errs": (0, 0), "only f2": (0, 1), "only f1": (1, 0), "both err": (1, 1)}
CORNERS = np.array(list(_CELLS.values()))
OUTCOMES = np.repeat(range(4), [150, 14, 6, 30])
COORDS = {"cell": list(_CELLS), "predictor": ["f1", "f2"], "row": range(len(OUTCOMES))}


def targets() -> dict[str, Target]:
    """Every target, by name.

    Returns
    -------
    dict
        The built-in targets, and any from :func:`add_target`.
    """
    return dict(_TARGETS)


def add_target(target: Target) -> Target:
    """Make a target of your own known by its name. :func:`run` also takes it as it is.

    Returns
    -------
    Target
        The target that was given.
    """
    if not isinstance(target, Target):
        raise InputError(f"Give a laboratory.Target, not a {type(target).__name__}.")
    if any(target.name == each.name for each in _BUILT_IN):
        raise InputError(f"{target.name!r} is one of the laboratory's own. Choose another name.")
    _TARGETS[target.name] = target
    return target


def as_target(target: str | Target | pm.Model, reference: Any = None) -> Target:
    if isinstance(target, pm.Model):
        target = Target(target.name or "your model", target)
    elif isinstance(target, str):
        target = _TARGETS[arguments.choice("target", target, _TARGETS)]
    elif not isinstance(target, Target):
        raise InputError(
            f"The target must be a pm.Model, a Target or the name of one, not {target!r}. If a "
            "function builds the model, call it, or make a Target of it."
        )
    return target if reference is None else replace(target, reference=reference)


def _sample(count: Any, name: str = "observations") -> Floats:
    """Data that look standard normal and need no seed: its quantiles, in a scattered order."""
    count = arguments.whole_number(name, count, at_least=2, at_most=100_000)
    return special.ndtri((np.arange(count) + 0.5) / count)[np.sin(np.arange(count) ** 2).argsort()]


# The loss-vector model.


def two_predictor_losses() -> pd.DataFrame:
    """200 rows, on which two classifiers mostly err together."""
    return pd.DataFrame(CORNERS[OUTCOMES], columns=["f1", "f2"])


def of_losses(name: str, losses: pd.DataFrame, build: Any, about: str = "", **dials: Any) -> Target:
    """Any model's ``risk``, held to the loss-vector model of a zero-one table."""
    (first, a), (second, b) = list(losses.items())[:2]
    marginals = {
        f"risk of {predictor}": (
            partial(_risk, column),
            stats.beta(errors + 2, len(losses) - errors + 2),
        )
        for column, (predictor, errors) in enumerate(losses.sum().items())
    }
    beats = lambda x: _risk(0, x) < _risk(1, x), prob_beats((a > b).sum(), (b > a).sum())
    return Target(name, build, marginals, {f"Pr({first} beats {second})": beats}, dials, about)


def _risk(column: int, draws: Any) -> Floats:
    return draws["risk"][..., column]


def two_predictors(prior_strength: float = 4) -> pm.Model:
    with new_model(COORDS) as model:
        q = pm.Dirichlet("q", np.full(4, prior_strength / 4), dims="cell")
        pm.Categorical("outcome", q, observed=OUTCOMES, dims="row")
        pm.Deterministic("risk", q @ CORNERS, dims="predictor")
    return model


def _cells(empty_cells: int) -> tuple[Floats, Floats]:
    """Loss vectors and prior masses. The empty cells share the mass of the four that are seen."""
    count = 4 + arguments.whole_number("empty_cells", empty_cells, at_most=4092)
    corner = np.arange(count) % 4
    return CORNERS[corner], 1 / np.bincount(corner)[corner]


def loss_vector_textbook(empty_cells: int) -> pm.Model:
    vectors, prior_mass = _cells(empty_cells)
    with new_model({"predictor": ["f1", "f2"]}) as model:
        q = pm.Dirichlet("q", prior_mass)
        pm.Categorical("outcome", q, observed=OUTCOMES)
        pm.Deterministic("risk", q @ vectors, dims="predictor")
    return model


def loss_vector_gamma(empty_cells: int) -> pm.Model:
    vectors, prior_mass = _cells(empty_cells)
    with new_model({"predictor": ["f1", "f2"]}) as model:
        g = pm.Gamma("g", prior_mass, 4 / len(OUTCOMES), initval=np.ones(len(vectors)))
        pm.Poisson("counts", g, observed=np.bincount(OUTCOMES, minlength=len(vectors)))
        pm.Deterministic("risk", g @ vectors / g.sum(), dims="predictor")
    return model


# A funnel: eight groups, whose spread the data leave open.


def _group_means(noise: float) -> Floats:
    return 1.2 * arguments.number("noise", noise, at_least=0.01, at_most=100) * _sample(8)


def funnel(noise: float) -> pm.Model:
    with new_model() as model:
        log_tau = pm.Normal("log_tau", 0, 1.5)
        theta = pm.Normal("theta", 0, pm.math.exp(log_tau), shape=8)
        pm.Normal("y", theta, noise, observed=_group_means(noise))
    return model


def funnel_non_centred(noise: float) -> pm.Model:
    with new_model() as model:
        log_tau = pm.Normal("log_tau", 0, 1.5)
        z = pm.Normal("z", 0, 1, shape=8)
        theta = pm.Deterministic("theta", pm.math.exp(log_tau) * z)
        pm.Normal("y", theta, noise, observed=_group_means(noise))
    return model


def _funnel_marginals(noise: float) -> dict[str, Any]:
    """Given tau, each y is Normal(0, tau^2 + noise^2), and each theta is normal too."""
    y, log_tau = _group_means(noise), np.linspace(-12, 10, 2201)
    variance = np.exp(2 * log_tau) + noise**2
    logs = stats.norm(0, 1.5).logpdf(log_tau) - 4 * np.log(variance) - y @ y / (2 * variance)
    shrunk = np.exp(2 * log_tau[::5]) / variance[::5]
    theta = 1e-6 * noise * np.sinh(np.linspace(-17, 17, 6001))
    given_tau = stats.norm.logpdf(theta[:, None], shrunk * y[0], noise * np.sqrt(shrunk))
    return {
        "log_tau": Quadrature(log_tau, logs),
        "theta[0]": Quadrature(theta, special.logsumexp(given_tau + logs[::5], axis=1)),
    }


# A ridge: two features that are nearly one.


def _design(correlation: float) -> tuple[Floats, Floats]:
    r = arguments.number("correlation", correlation, above=-1, below=1)
    first, other, noise = _sample(150).reshape(3, 50)
    x = np.column_stack([first, r * first + np.sqrt(1 - r**2) * other])
    return x, x.sum(axis=1) + noise


def correlated_regression(correlation: float) -> pm.Model:
    x, y = _design(correlation)
    with new_model() as model:
        w = pm.Normal("w", 0, 10, shape=2)
        pm.Normal("y", x @ w, 1, observed=y)
    return model


def _regression_marginals(correlation: float) -> dict[str, Any]:
    x, y = _design(correlation)
    covariance = np.linalg.inv(x.T @ x + np.eye(2) / 100)
    mean = covariance @ x.T @ y
    total = stats.norm(mean.sum(), np.sqrt(covariance.sum()))
    return {
        "w[0]": stats.norm(mean[0], np.sqrt(covariance[0, 0])),
        "w[0] + w[1]": (lambda draws: draws["w"].sum(axis=-1), total),
    }


# Two modes: only the square of theta is measured.


def _squares(distance: float) -> Floats:
    return arguments.number("distance", distance, at_least=0, at_most=10) ** 2 / 4 + _sample(10)


def two_modes(distance: float) -> pm.Model:
    with new_model() as model:
        theta = pm.Normal("theta", 0.3, 1)
        pm.Normal("y", theta**2, 1, observed=_squares(distance))
    return model


def _two_modes_marginals(distance: float) -> dict[str, Any]:
    theta = np.linspace(-8, 8, 32001)
    misfit = ((_squares(distance)[:, None] - theta**2) ** 2).sum(axis=0)
    return {"theta": Quadrature(theta, -((theta - 0.3) ** 2 + misfit) / 2)}


def _positive_mode(distance: float) -> dict[str, Any]:
    above = 1 - _two_modes_marginals(distance)["theta"].cdf(0)
    return {"Pr(theta > 0)": (lambda draws: draws["theta"] > 0, above)}


# Heavy tails: ten successes in ten put no upper limit on the log odds.


def heavy_tails(nu: float) -> pm.Model:
    with new_model() as model:
        log_odds = pm.StudentT("log_odds", nu=nu, mu=0, sigma=2.5)
        pm.Bernoulli("success", logit_p=log_odds, observed=np.ones(10))
    return model


def _heavy_marginals(nu: float) -> dict[str, Any]:
    x, nu = np.sinh(np.linspace(-5, 45, 50001)), arguments.number("nu", nu, at_least=0.5)
    logs = stats.t(nu, 0, 2.5).logpdf(x) + 10 * special.log_expit(x)
    return {"log_odds": Quadrature(x, logs, moments=np.ceil(nu) - 1)}


# A boundary: a quantity that cannot be negative, and whose measurements are.


def _readings(depth: float) -> Floats:
    return _sample(16) - arguments.number("depth", depth, at_least=-5, at_most=30) / 4


def boundary(depth: float, transformed: bool) -> pm.Model:
    log = pm.distributions.transforms.log
    with new_model() as model:
        mass = pm.HalfNormal("mass", 1, default_transform=log if transformed else None)
        pm.Normal("y", mass, 1, observed=_readings(depth))
    return model


def _boundary_marginals(depth: float, transformed: bool) -> dict[str, Any]:
    mean, sd = _readings(depth).sum() / 17, 17**-0.5
    return {"mass": stats.truncnorm(-mean / sd, np.inf, mean, sd)}


# The conjugate families, in the textbook's form.


def _of_family(name: str, prior: conjugate.Family, data: Callable[[Floats], tuple]) -> Target:
    """``data`` makes the family's data from numbers that look standard normal."""

    def model(observations: int) -> pm.Model:
        return prior.model(*data(_sample(observations)), form="textbook")

    def read(posterior: conjugate.Family, label: str, draws: Any) -> Floats:
        return posterior._marginal_chains(draws)[label]

    def marginals(observations: int) -> dict[str, Any]:
        posterior = prior.update(*data(_sample(observations)))
        return {n: (partial(read, posterior, n), x) for n, x in posterior.marginals.items()}

    about = f"The conjugate family {prior}."
    return Target(name, partial(model), marginals, None, {"observations": 20}, about)


_EMPTY = "Its exact answer is that of two-predictors, however many cells are empty."
_FAMILIES: dict[str, tuple[conjugate.Family, Callable[[Floats], tuple]]] = {
    "beta-binomial": (conjugate.BetaBinomial(2, 2), lambda z: (1 * (z > -0.5),)),
    "dirichlet-multinomial": (
        conjugate.DirichletMultinomial(np.full(3, 2.0)),
        lambda z: (np.eye(3)[np.digitize(z, [0, 1])],),
    ),
    "gamma-poisson": (conjugate.GammaPoisson(2, 0.5), lambda z: (np.rint((2 + z / 2) ** 2),)),
    "normal-known-variance": (conjugate.NormalKnownVariance(0, 2, 1), lambda z: (1 + z,)),
    "normal-known-mean": (conjugate.NormalKnownMean(3, 2, 0), lambda z: (1.5 * z,)),
    "normal-inverse-gamma": (conjugate.NormalInverseGamma(0, 0.5, 3, 2), lambda z: (1 + z,)),
    "normal-wishart": (
        conjugate.NormalWishart(np.zeros(2), 0.5, 5, 3 * np.eye(2)),
        lambda z: (np.column_stack([1 + z, z + np.sort(z)]),),
    ),
    "linear-regression": (
        conjugate.LinearRegression(np.zeros(2), 0.5 * np.eye(2), 3, 2),
        lambda z: (np.vander(np.sort(z), 2), 1 + 2 * np.sort(z) + z),
    ),
}
_BUILT_IN = [
    of_losses(
        "two-predictors",
        two_predictor_losses(),
        two_predictors,
        "The loss-vector model of two classifiers on 200 examples.",
    ),
    of_losses(
        "loss-vector-textbook",
        two_predictor_losses(),
        loss_vector_textbook,
        f"The Dirichlet form, with cells that no example fell in. {_EMPTY}",
        empty_cells=60,
    ),
    of_losses(
        "loss-vector-gamma",
        two_predictor_losses(),
        loss_vector_gamma,
        f"The Gamma form, with cells that no example fell in. {_EMPTY}",
        empty_cells=60,
    ),
    *(
        Target(name, build, _funnel_marginals, None, {"noise": 1.0}, about)
        for name, build, about in [
            ("funnel", funnel, "Eight groups. With more noise, more mass lies in the neck."),
            ("funnel-non-centred", funnel_non_centred, "The same. Little noise makes it hard."),
        ]
    ),
    Target(
        "correlated-regression",
        correlated_regression,
        _regression_marginals,
        dials={"correlation": 0.99},
        about="Two features that are nearly the same, so that the weights lie along a ridge.",
    ),
    Target(
        "two-modes",
        two_modes,
        _two_modes_marginals,
        _positive_mode,
        {"distance": 3.0},
        "Only the square of theta is measured, so there are two modes, this distance apart.",
    ),
    Target(
        "heavy-tails",
        heavy_tails,
        _heavy_marginals,
        dials={"nu": 1.0},
        about="Ten successes in ten leave the prior's upper tail, which at nu=1 is Cauchy's.",
    ),
    Target(
        "boundary",
        boundary,
        _boundary_marginals,
        dials={"depth": 2.0, "transformed": False},
        about="A mass whose mean reading lies this many standard errors below zero.",
    ),
    *(_of_family(name, *both) for name, both in _FAMILIES.items()),
]
_TARGETS = {target.name: target for target in _BUILT_IN}
