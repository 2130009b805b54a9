"""Models that are meant to trip ``integrate``, with answers that were found without it.

Each function declares a model in the open context. It returns the exact distribution of some
quantities, by label, and perhaps the "log evidence". Those in REFUSED return a part of the message.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from scipy import special, stats

import ab_pymc as ab
from ab_pymc.inference.weighted import WeightedMarginal

SOLVED, REFUSED = {}, {}
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def solved(declare):
    SOLVED[declare.__name__] = declare
    return declare


def refused(declare):
    REFUSED[declare.__name__] = declare
    return declare


def built(declare):
    with pm.Model(model=None) as model:
        return model, declare()


def gaps(answer, exact):
    """A row for each known number: the answer's, the exact one, and how far apart they are."""
    table, errors, rows = answer.summary(), answer.errors(), {}
    for label, known in exact.items():
        if label == "log evidence":
            rows[label] = label, answer.log_evidence, known, answer.log_evidence_error, np.nan
            continue
        numbers = {"mean": known.mean(), "sd": known.std()}
        numbers |= {at: known.ppf(float(at[:-1]) / 100) for at in table if known.ppf and "%" in at}
        for at, number in numbers.items():
            kind, ours = "quantile" if "%" in at else at, table.loc[label, at]
            rows[f"{label} {at}"] = kind, ours, float(number), errors.loc[label, at], known.std()
    found = pd.DataFrame(rows.values(), list(rows), ["kind", "ours", "exact", "error", "sd"])
    gap = found["ours"] - found["exact"]
    return found.assign(z=gap / (found["error"] + 1e-12), **{"in sds": gap / found["sd"]})


def of_target(target):
    """The integral of a laboratory's target, and the exact distributions of its quantities."""
    model, exact = target.model(), {}
    answer = ab.integrate(model, 0)
    # A quantity may be a function of the variables, so its distribution is found here.
    chains = answer._variables.split(answer._values[None])
    margins = {}
    for label, (read, known) in target._quantities.items():
        margins[label] = WeightedMarginal(np.ravel(read(chains)), answer._weights)
        mean, variance = known.stats("mv")
        exact[label] = Moments(float(mean), float(variance) ** 0.5, known.ppf)
    return replace(answer, _margins=margins), exact


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


class OnGrid:
    """A distribution from its log density at evenly spaced points, and the values there."""

    def __init__(self, values, logs):
        order = np.argsort(values, axis=None)
        self.values, self.shares = values.ravel()[order], special.softmax(logs).ravel()[order]

    def mean(self):
        return self.shares @ self.values

    def std(self):
        return np.sqrt(self.shares @ (self.values - self.mean()) ** 2)

    def ppf(self, level):
        return np.interp(level, self.shares.cumsum() - self.shares / 2, self.values)


class Moments:
    def __init__(self, mean, sd, ppf=None):
        self.mean, self.std, self.ppf = lambda: mean, lambda: sd, ppf


def schools_answer(y, errors):
    """Given tau, everything is normal."""
    log_tau = np.linspace(-16, 9, 20001)
    tau = np.exp(log_tau)
    variances = errors**2 + tau[:, None] ** 2
    precision = 1 / 25 + (1 / variances).sum(axis=1)
    mu = (y / variances).sum(axis=1) / precision
    logs = -(np.log(2 * np.pi * variances) + y**2 / variances).sum(axis=1) / 2
    logs += (mu**2 * precision - np.log(25 * precision)) / 2
    logs += stats.halfcauchy(0, 5).logpdf(tau) + log_tau
    shares, pooled = special.softmax(logs), errors[0] ** 2 / variances[:, 0]
    first = pooled * mu + (1 - pooled) * y[0]
    spread = pooled * tau**2 + pooled**2 / precision + (first - shares @ first) ** 2
    return {
        "tau": OnGrid(tau, logs),
        "mu": Moments(shares @ mu, np.sqrt(shares @ (1 / precision + (mu - shares @ mu) ** 2))),
        "theta[0]": Moments(shares @ first, np.sqrt(shares @ spread)),
        "log evidence": special.logsumexp(logs) + np.log(log_tau[1] - log_tau[0]),
    }


def schools(y, errors, centred):
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    if centred:
        theta = pm.Normal("theta", mu, tau, shape=len(y))
    else:
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=len(y)))
    pm.Normal("y", theta, errors, observed=y)
    return schools_answer(y, errors)


@solved
def schools_centred():
    return schools(EFFECTS, ERRORS, centred=True)


@solved
def schools_non_centred():
    return schools(EFFECTS, ERRORS, centred=False)


@solved
def schools_non_centred_with_strong_data():
    return schools(EFFECTS, ERRORS / 100, centred=False)


@solved
def twenty_eight_groups():
    errors = np.geomspace(1, 20, 28)
    return schools(noise(28) * np.hypot(errors, 2), errors, centred=True)


@solved
def neals_funnel():
    v = pm.Normal("v", 0, 3)
    pm.Normal("x", 0, pt.exp(v / 2), shape=9)
    return {"v": stats.norm(0, 3), "x[0]": Moments(0, np.exp(9 / 4)), "log evidence": 0}


@solved
def beta_binomial_groups():
    trials, hits = np.array([20, 20, 19, 18, 25, 40, 12, 30]), np.array([0, 1, 2, 5, 4, 9, 0, 6])
    mean, size = pm.Uniform("mean"), pm.Pareto("size", 1.5, 1)
    pm.Binomial("y", trials, pm.Beta("p", mean * size, (1 - mean) * size, shape=8), observed=hits)
    m, log_size = np.meshgrid(np.linspace(0.001, 0.999, 999), np.arange(0.005, 16, 0.01))
    a, b = m * np.exp(log_size), (1 - m) * np.exp(log_size)
    logs = sum(stats.betabinom.logpmf(k, n, a, b) for k, n in zip(hits, trials, strict=True))
    return {"mean": OnGrid(m[0], special.logsumexp(logs - 1.5 * log_size, axis=0))}


def regression(x, sd, prior_sd):
    y = x @ (noise(x.shape[1]) / abs(x).max(axis=0)) + sd * noise(len(x) + 7)[7:]
    w = pm.Normal("w", 0, prior_sd, shape=x.shape[1])
    pm.Normal("y", pm.Deterministic("line", pm.Data("x", x) @ w), sd, observed=y)
    root = np.linalg.pinv(np.vstack([x / sd, np.eye(x.shape[1]) / prior_sd]), rcond=0)
    means, sds = root[:, : len(x)] @ y / sd, np.linalg.norm(root, axis=1)
    return {f"w[{k}]": stats.norm(means[k], sds[k]) for k in range(x.shape[1])}


@solved
def quadratic_in_years():
    return regression(np.vander(np.arange(1990.0, 2020), 3), 0.5, 1e6)


@solved
def scales_far_apart():
    return regression(noise(40, 3) * [1e-7, 1, 1e8], 1.0, 1e8)


@solved
def unidentified_sum():
    return regression(np.ones((50, 2)), 0.1, 1000.0)


@solved
def thirty_predictors():
    return regression(noise(100, 30) + noise(100, 1), 1.0, 3.0)


@solved
def five_thousand_rows():
    return regression(noise(5000, 4), 1.0, 3.0)


@solved
def unidentified_product():
    a, b = pm.Normal("a", 0, 2), pm.Normal("b", 0, 2)
    pm.Normal("y", a * b, 0.2, observed=2.0)
    x = np.linspace(-14, 14, 40001)
    logs = stats.norm(0, 2).logpdf(x) + stats.norm(0, np.hypot(2 * x, 0.2)).logpdf(2)
    exact = OnGrid(x, logs)
    return {"a": Moments(0, exact.std()), "log evidence": special.logsumexp(logs) + np.log(7e-4)}


@solved
def banana():
    pm.Normal("y", 3 * pm.Normal("x", 0, 1) ** 2, 0.3)
    return {"x": stats.norm(), "y": Moments(3, np.sqrt(18.09)), "log evidence": 0}


@solved
def far_narrow_mode_in_the_prior():
    pm.NormalMixture("x", [0.9, 0.1], [0, 1000], [1, 0.001])
    return {"x": Moments(100, np.sqrt(0.9 + 0.09e6)), "log evidence": 0}


@solved
def far_narrow_mode_in_the_likelihood():
    x = pm.Normal("x", 0, 50)
    pm.NormalMixture("y", [0.5, 0.5], pt.stack([x, x - 40]), [1, 0.01], observed=0.0)
    grid = np.linspace(-10, 45, 550001)
    logs = np.logaddexp(stats.norm.logpdf(grid), stats.norm(40, 0.01).logpdf(grid))
    exact = OnGrid(grid, logs + stats.norm(0, 50).logpdf(grid))
    return {"x": Moments(exact.mean(), exact.std())}


@solved
def spike_on_a_slab():
    pm.NormalMixture("x", [0.5, 0.5], [0, 0.5], [1, 0.001])
    return {"x": Moments(0.25, np.sqrt(0.5 + 0.0625)), "log evidence": 0}


@solved
def aliased_frequency():
    t = np.arange(12.0) + 0.1 * noise(12)
    y, grid = np.sin(2 * t) + 0.5 * noise(24)[12:], np.linspace(0, 20, 200001)
    pm.Normal("y", pt.sin(pm.Uniform("f", 0, 20) * t), 0.5, observed=y)
    exact = OnGrid(grid, stats.norm(np.sin(np.outer(grid, t)), 0.5).logpdf(y).sum(axis=1))
    return {"f": Moments(exact.mean(), exact.std())}


def relabelled(count):
    """The clusters are so far apart that each mean is that of one of them."""
    y = 20 * np.arange(count)[:, None] + noise(count, 15)
    mu = pm.Normal("mu", 30, 40, shape=count)
    pm.NormalMixture("y", np.ones(count) / count, mu, 1, observed=y.ravel())
    precision = 15 + 40**-2
    means = (y.sum(axis=1) + 30 / 40**2) / precision
    return {"mu[0]": Moments(means.mean(), np.sqrt(means.var() + 1 / precision))}


@solved
def three_labels_switch():
    return relabelled(3)


@solved
def four_labels_switch():
    return relabelled(4)


@refused
def six_labels_switch():
    relabelled(6)
    return "order the components"


@solved
def cauchy_and_student():
    pm.Cauchy("cauchy", 0, 1), pm.StudentT("two", 2), pm.StudentT("five", 5), pm.HalfCauchy("h", 1)
    exact = {"cauchy": stats.cauchy(), "two": stats.t(2), "five": stats.t(5)}
    return exact | {"h": stats.halfcauchy(), "log evidence": 0}


@solved
def three_observations_under_flat_priors():
    y, sigma = np.array([1.0, 2, 4]), pm.HalfFlat("sigma")
    pm.Potential("jeffreys", -pt.log(sigma))
    pm.Normal("y", pm.Flat("mu"), sigma, observed=y)
    pm.Deterministic("variance", sigma**2)
    return {
        "mu": stats.t(2, y.mean(), stats.sem(y)),
        "variance": stats.invgamma(1, 0, y.var(ddof=1)),
    }


@solved
def awkward_deterministics():
    x, y, q = pm.Normal("x"), pm.Normal("y"), pm.Dirichlet("q", np.array([0.5, 2, 3]))
    for name, value in {
        "ratio": x / y,
        "positive": x > 0.5,
        "one": q.sum(),
        "fixed": pt.as_tensor(3.0),
        "growth": pt.exp(x),
        "square": x**2,
        "root": pt.sqrt(x),
    }.items():
        pm.Deterministic(name, value)
    return {
        "ratio": stats.cauchy(),
        "positive": stats.bernoulli(stats.norm.sf(0.5)),
        "one": Moments(1, 0),
        "fixed": Moments(3, 0),
        "growth": stats.lognorm(1),
        "square": stats.chi2(1),
        "root": Moments(np.nan, np.nan),
        "q[0]": stats.beta(0.5, 5),
        "log evidence": 0,
    }


@solved
def walls_from_a_potential():
    x = pm.Normal("x", shape=2)
    pm.Potential("wall", pt.switch(x[0] + x[1] > 3, 0, -np.inf))
    pm.Deterministic("sum", x.sum())
    cut = 3 / np.sqrt(2)
    return {
        "sum": stats.truncnorm(cut, np.inf, 0, np.sqrt(2)),
        "log evidence": stats.norm.logsf(cut),
    }


@solved
def flat_in_a_disc():
    x = pm.Flat("x", shape=2)
    pm.Potential("wall", pt.switch((x**2).sum() < 1, 0, -np.inf))
    return {"x[0]": stats.semicircular(), "log evidence": np.log(np.pi)}


@solved
def uniform_up_to_a_parameter():
    pm.Uniform("y", 0, pm.Pareto("top", 2, 1), observed=[3.0, 7, 5, 6.5, 1])
    return {"top": stats.pareto(7, 0, 7)}


@solved
def bounds_that_move():
    pm.Uniform("b", pm.Uniform("a", 0, 1), 1)
    return {"a": stats.uniform(), "b": Moments(0.75, np.sqrt(7) / 12), "log evidence": 0}


@solved
def constrained_vectors():
    ordered = pm.distributions.transforms.ordered
    pm.Normal("sorted", shape=3, transform=ordered, initval=[-1, 0, 1])
    pm.ZeroSumNormal("balanced", 2, shape=4)
    pm.Gamma("bare", 0.5, 1, default_transform=None)
    return {
        "sorted[2]": Moments(1.5 / np.sqrt(np.pi), np.sqrt(1 + (3**0.5 / 2 - 2.25) / np.pi)),
        "balanced[3]": stats.norm(0, np.sqrt(3)),
        "bare": stats.gamma(0.5),
        "log evidence": -np.log(6),
    }


@solved
def lkj():
    pm.LKJCholeskyCov("chol", n=3, eta=2, sd_dist=pm.Exponential.dist(1, shape=3))
    return {
        "chol_corr[0, 2]": stats.beta(2.5, 2.5, -1, 2),
        "chol_corr[1, 1]": Moments(1, 0),
        "chol_stds[1]": stats.expon(),
    }


@solved
def angle():
    pm.VonMises("angle", 3, 2)
    grid = np.linspace(-np.pi, np.pi, 200001)
    exact = OnGrid(grid, 2 * np.cos(grid - 3))
    return {"angle": Moments(exact.mean(), exact.std()), "log evidence": 0}


@solved
def change_point():
    y = np.random.default_rng(1).poisson(np.repeat([3, 1.5], [40, 60]))
    k, rates = pm.DiscreteUniform("k", 0, 99), pm.Exponential("rates", 1, shape=2)
    pm.Poisson("y", pt.switch(np.arange(100) < k, rates[0], rates[1]), observed=y)
    places, early = np.arange(100), 1 + np.r_[0, y.cumsum()[:-1]]
    late = y.sum() + 2 - early
    logs = special.gammaln([early, late]).sum(axis=0) - special.gammaln(y + 1).sum()
    logs -= early * np.log(1 + places) + late * np.log(101 - places) + np.log(100)
    exact = stats.rv_discrete(values=(places, special.softmax(logs)))
    return {"k": exact, "log evidence": special.logsumexp(logs)}


@solved
def only_discrete():
    rain, hose = pm.Bernoulli("rain", 0.2), pm.Categorical("hose", [0.7, 0.3])
    pm.Bernoulli("wet", pt.as_tensor([[0.01, 0.9], [0.8, 0.99]])[rain, hose], observed=1)
    wet, dry = 0.2 * (0.7 * 0.8 + 0.3 * 0.99), 0.8 * (0.7 * 0.01 + 0.3 * 0.9)
    return {"rain": stats.bernoulli(wet / (wet + dry)), "log evidence": np.log(wet + dry)}


@solved
def unbounded_count():
    pm.Binomial("seen", pm.Poisson("n", 30), 0.4, observed=20)
    return {"n": stats.poisson(18, 20), "log evidence": stats.poisson(12).logpmf(20)}


@solved
def count_within_a_count():
    """The data put both far beyond the prior's draws."""
    k = pm.Binomial("k", pm.Poisson("n", 4), 0.5)
    pm.Normal("y", k, 0.5, observed=25.0)
    values = np.arange(60)
    logs = stats.poisson(2).logpmf(values) + stats.norm(25, 0.5).logpdf(values)
    exact = stats.rv_discrete(values=(values, special.softmax(logs)))
    return {"k": exact, "log evidence": special.logsumexp(logs)}


@solved
def continuous_change_point():
    t, grid = np.arange(50), np.arange(-59.9995, 110, 0.001)
    y = (t > 30) * 1.5 + noise(50)
    pm.Normal("y", 1.5 * (t > pm.Normal("when", 25, 10)), 1, observed=y)
    logs = stats.norm(25, 10).logpdf(grid) - ((y - 1.5 * (t > grid[:, None])) ** 2).sum(axis=1) / 2
    return {"when": OnGrid(grid, logs)}


@solved
def missing_counts():
    y = np.ma.masked_less([3, 5, -1, 4, 2, -1], 0)
    pm.Poisson("y", pm.Gamma("rate", 2, 1), observed=y)
    return {"rate": stats.gamma(16, 0, 0.2), "y[2]": stats.nbinom(16, 5 / 6), "y[0]": Moments(3, 0)}


@solved
def missing_values_in_a_nested_model():
    with pm.Model("inner", coords={"day": ["mon", "tue", "wed"]}):
        y = np.ma.masked_invalid([1, np.nan, 2])
        pm.Normal("y", pm.Normal("mu"), 1, observed=y, dims="day")
    return {"inner::mu": stats.norm(1, 3**-0.5), "inner::y[tue]": stats.norm(1, np.sqrt(4 / 3))}


@solved
def vague_gamma_prior():
    pm.Normal("y", 0, tau=pm.Gamma("precision", 0.001, 0.001), observed=(y := noise(4)))
    return {"precision": stats.gamma(2.001, 0, 1 / (0.001 + y @ y / 2))}


@solved
def sparse_dirichlet():
    pm.Multinomial("y", 9, pm.Dirichlet("q", np.full(5, 0.1)), observed=[6, 3, 0, 0, 0])
    return {"q[0]": stats.beta(6.1, 3.4), "q[4]": stats.beta(0.1, 9.4)}


@solved
def far_mode_with_little_mass():
    pm.NormalMixture("x", [1 - 1e-4, 1e-4], [0, 300], [1, 1])
    return {"x": Moments(0.03, np.sqrt(1 + 9 - 0.03**2))}


@refused
def mass_beyond_floats():
    pm.Exponential("wait", 1 / pt.sqrt(pm.Gamma("scale", 0.002, 1)))
    return "too extreme"


@refused
def flat_with_no_data():
    pm.Flat("x"), pm.Normal("y")
    return "improper"


@refused
def flat_ridge():
    pm.Normal("y", pm.Flat("a") + pm.Flat("b"), 1, observed=noise(10))
    return "improper"


@refused
def separated_classes():
    x = np.array([-2.0, -1, 1, 3])
    pm.Bernoulli("y", logit_p=pm.Flat("a") + pm.Flat("b") * x, observed=x > 0)
    return "improper"


@refused
def flat_on_the_log_of_a_group_scale():
    """The plateau towards tau = 0 is far below the mode, and endless."""
    theta = pm.Normal("theta", pm.Flat("mu"), pt.exp(pm.Flat("log_tau")), shape=8)
    pm.Normal("y", theta, ERRORS / 5, observed=EFFECTS)
    return "improper"


@refused
def two_observations_under_flat_priors():
    pm.Normal("y", pm.Flat("mu"), pm.HalfFlat("sigma"), observed=[1.0, 2])
    return "improper"


@refused
def impossible_data():
    pm.Poisson("y", pm.Exponential("rate", 1), observed=[-1])
    return "zero or undefined"


@refused
def too_many_parameters():
    pm.Normal("x", shape=200)
    return "200 parameters"


@refused
def a_label_for_each_row():
    pm.Normal("y", pm.Bernoulli("z", 0.5, shape=40) * pm.Normal("gap"), 1, observed=noise(40))
    return "pm.Mixture"
