"""Solutions, and right and wrong answers to them. A wrong one has the words that it must hear."""

from functools import cache

import numpy as np
import pymc as pm
import pytensor.tensor as pt

_rng = np.random.default_rng(0)
X = _rng.normal(size=(40, 2))
Y = 1 + X @ [2, -1] + _rng.normal(0, 0.8, 40)
ORDER = _rng.permutation(40)
DOSE, TRIED, DIED = np.array([-0.9, -0.3, 0, 0.7]), np.full(4, 8), np.array([1, 2, 5, 7])
ROWS = np.concatenate([np.arange(n) < k for n, k in zip(TRIED, DIED, strict=True)]).astype(int)
GAINS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
SCHOOLS = np.array(list("ABCDEFGH"))
WAITS = np.array([0.8, 2.9, 0.3, 1.6, 3.9])
COUNTS = np.array([4, 5, 3, 6, 4, 1, 0, 2, 1, 0])


def built(define, *arguments, **options):
    with pm.Model() as model:
        define(*arguments, **options)
    return model


def coin(prior=lambda: pm.Beta("p", 2, 2), seen=lambda p: pm.Binomial("k", 20, p, observed=14)):
    seen(p := prior())
    pm.Deterministic("odds", p / (1 - p))


def waiting(
    prior=lambda: pm.Gamma("rate", 2, 4),
    seen=lambda rate: pm.Exponential("w", rate, observed=WAITS),
):
    seen(prior())


def line(
    beta=lambda: pm.Normal("beta", 0, 5, shape=2),
    sigma=lambda: pm.LogNormal("sigma", 0, 1),
    seen=lambda mu, sigma, y: pm.Normal("y", mu, sigma, observed=y),
    x=X,
    y=Y,
    as_data=False,
):
    x, y = (pm.Data("x", x), pm.Data("y_data", y)) if as_data else (x, y)
    seen(pm.Deterministic("mu", pm.Normal("alpha", 0, 10) + pt.dot(x, beta())), sigma(), y)


def assay(seen=lambda eta: pm.Binomial("died", TRIED, pm.math.sigmoid(eta), observed=DIED)):
    seen(pm.Normal("a", 0, 2) + pm.Normal("b", 0, 10) * DOSE)


def schools(offset=None, tau=lambda: pm.HalfCauchy("tau", 5), errors=ERRORS, order=slice(None)):
    pm.modelcontext(None).add_coord("school", SCHOOLS[order])
    mu, tau = pm.Normal("mu", 0, 5), tau()
    if offset:
        theta = pm.Deterministic("theta", mu + tau * offset(), dims="school")
    else:
        theta = pm.Normal("theta", mu, tau, dims="school")
    pm.Normal("gains", theta, errors[order], observed=GAINS[order])


def change(before=lambda t, at: t < at):
    at, early, late = pm.DiscreteUniform("at", 1, 9), *(pm.Exponential(n, 0.5) for n in "el")
    pm.Poisson("counts", pt.switch(before(np.arange(10), at), early, late), observed=COUNTS)


def die(prior=lambda: pm.Dirichlet("q", [2, 2, 2]), rolls=None):
    if rolls:
        pm.Categorical("rolls", prior(), observed=np.repeat([0, 1, 2], rolls))
    else:
        pm.Multinomial("counts", 15, prior(), observed=[4, 9, 2])


def normalised(masses):
    g = pm.Gamma("g", masses, 1)
    return pm.Deterministic("q", g / g.sum())


def flat_on_logs():
    log_rate = pm.Flat("log_rate")
    pm.Potential("prior", 2 * log_rate - 4 * pt.exp(log_rate))
    return pm.Deterministic("rate", pt.exp(log_rate))


def predicting(mu, sigma, y):
    pm.Normal("y", mu, sigma, observed=y)
    pm.Normal("y_new", pt.tile(mu, 3), sigma)
    pm.Deterministic("residual", y - mu)


def scalars(*names):
    return lambda: pt.stack([pm.Normal(name, 0, 5) for name in names])


def standard(name, sd=1):
    return lambda: pm.Normal(name, 0, sd, dims="school")


def as_precision(sd=2):
    return pm.Deterministic("sigma", pm.LogNormal("precision", 0, sd) ** -0.5)


def inverted_odds():
    pm.Binomial("k", 20, p := pm.Beta("p", 2, 2), observed=14)
    pm.Deterministic("odds", (1 - p) / p)


def fit(family, **fixed):
    return lambda mu, sigma, y: family("y", mu=mu, sigma=sigma, observed=y, **fixed)


@cache
def solution(name):
    if name == "offsets":
        return built(schools, standard("z"))
    return built(globals()[name])


# Each is the solution's name, and what the answer changes in it.
RIGHT = {
    "the same": ("coin", {}),
    "Bernoulli rows": (
        "coin",
        {"seen": lambda p: pm.Bernoulli("t", p, observed=[1] * 14 + [0] * 6)},
    ),
    "shape=1": (
        "coin",
        {
            "prior": lambda: pm.Beta("p", 2, 2, shape=1),
            "seen": lambda p: pm.Binomial("k", 20, p, observed=[14]),
        },
    ),
    "mean and deviation": ("coin", {"prior": lambda: pm.Beta("p", mu=0.5, sigma=0.2236)}),
    "tails": ("coin", {"seen": lambda p: pm.Binomial("tails", 20, 1 - p, observed=6)}),
    "potential": (
        "coin",
        {"seen": lambda p: pm.Potential("k", 14 * pt.log(p) + 6 * pt.log1p(-p))},
    ),
    "no transform": ("coin", {"prior": lambda: pm.Beta("p", 2, 2, default_transform=None)}),
    "complement": ("coin", {"prior": lambda: pm.Deterministic("p", 1 - pm.Beta("q", 2, 2))}),
    "conjugate update": ("coin", {"prior": lambda: pm.Beta("p", 16, 8), "seen": lambda p: None}),
    "sufficient statistic": (
        "waiting",
        {"seen": lambda rate: pm.Gamma("total", 5, rate, observed=WAITS.sum())},
    ),
    "scale": (
        "waiting",
        {"prior": lambda: pm.Deterministic("rate", 1 / pm.InverseGamma("scale", 2, 4))},
    ),
    "prior as a potential": ("waiting", {"prior": flat_on_logs}),
    "both as potentials": (
        "waiting",
        {"prior": flat_on_logs, "seen": lambda r: pm.Potential("w", pt.log(r) - r * WAITS)},
    ),
    "an observed for each row": (
        "waiting",
        {"seen": lambda r: [pm.Exponential(f"w{i}", r, observed=w) for i, w in enumerate(WAITS)]},
    ),
    "reordered rows": ("line", {"x": X[ORDER], "y": Y[ORDER]}),
    "pm.Data": ("line", {"as_data": True}),
    "single precision": ("line", {"x": X.astype("f"), "y": Y.astype("f")}),
    "precision": ("line", {"seen": lambda mu, s, y: pm.Normal("o", mu, tau=s**-2, observed=y)}),
    "prior on the precision": ("line", {"sigma": as_precision}),
    "log scale": ("line", {"sigma": lambda: pm.Deterministic("sigma", pt.exp(pm.Normal("u")))}),
    "predictions": ("line", {"seen": predicting}),
    "scalars from 0": ("line", {"beta": scalars("beta_0", "beta_1")}),
    "scalars from 1": ("line", {"beta": scalars("beta1", "beta2")}),
    "scalars by any name": ("line", {"beta": scalars("age", "height")}),
    "multivariate prior": ("line", {"beta": lambda: pm.MvNormal("beta", [0, 0], 25 * np.eye(2))}),
    "logit_p": ("assay", {"seen": lambda e: pm.Binomial("d", TRIED, logit_p=e, observed=DIED)}),
    "Bernoulli rows by dose": (
        "assay",
        {"seen": lambda eta: pm.Bernoulli("d", logit_p=pt.repeat(eta, 8), observed=ROWS)},
    ),
    "non-centred": ("schools", {"offset": standard("z")}),
    "labels in another order": ("schools", {"order": slice(None, None, -1)}),
    "half-Student": ("schools", {"tau": lambda: pm.HalfStudentT("tau", nu=1, sigma=5)}),
    "folded": ("schools", {"tau": lambda: pm.Deterministic("tau", abs(pm.Cauchy("c", 0, 5)))}),
    "centred": ("offsets", {}),
    "another offset": ("offsets", {"offset": standard("eta")}),
    "discrete": ("change", {"before": lambda t, at: at >= t + 1}),
    "categorical rows": ("die", {"rolls": [4, 9, 2]}),
    "normalised gammas": ("die", {"prior": lambda: normalised([2, 2, 2])}),
}

_LIKELIHOOD, _DATA = "Look at the likelihood:", "Look at the data"
WRONG = {
    "slightly wrong prior": ("coin", {"prior": lambda: pm.Beta("p", 2.1, 2)}, "prior of 'p'"),
    "flat prior": ("coin", {"prior": lambda: pm.Uniform("p")}, "prior of 'p'"),
    "one head more": ("coin", {"seen": lambda p: pm.Binomial("k", 20, p, observed=15)}, _DATA),
    "one toss more": (
        "coin",
        {"seen": lambda p: pm.Binomial("k", 21, p, observed=14)},
        "ikelihood",
    ),
    "observed forgotten": ("coin", {"seen": lambda p: pm.Binomial("k", 20, p)}, "nothing is obs"),
    "a Bernoulli row short": (
        "coin",
        {"seen": lambda p: pm.Bernoulli("t", p, observed=[1] * 14 + [0] * 5)},
        "at the data",
    ),
    "impossible data": ("coin", {"seen": lambda p: pm.Binomial("k", 14, p, observed=20)}, _DATA),
    "rate for scale": ("waiting", {"prior": lambda: pm.Gamma("rate", 2, 1 / 4)}, "prior of 'rate'"),
    "scale for rate": (
        "waiting",
        {"seen": lambda r: pm.Exponential("w", scale=r, observed=WAITS)},
        _LIKELIHOOD,
    ),
    "a bound in the tail": (
        "waiting",
        {"prior": lambda: pm.Truncated("rate", pm.Gamma.dist(2, 4), upper=1.5)},
        "Look at the prior",
    ),
    "swamped prior": ("line", {"beta": lambda: pm.Normal("beta", 0, 5.2, shape=2)}, "of 'beta'"),
    "variance in the prior": (
        "line",
        {"beta": lambda: pm.Normal("beta", 0, 25, shape=2)},
        "'beta'",
    ),
    "wrong prior on the precision": ("line", {"sigma": lambda: as_precision(1)}, "at the prior"),
    "another family of prior": ("line", {"sigma": lambda: pm.HalfNormal("sigma", 2)}, "of 'sigma'"),
    "variance for sd": (
        "line",
        {"seen": lambda mu, s, y: pm.Normal("y", mu, s**2, observed=y)},
        _LIKELIHOOD,
    ),
    "heavy tails": ("line", {"seen": fit(pm.StudentT, nu=30)}, _LIKELIHOOD),
    "a dropped row": ("line", {"x": X[1:], "y": Y[1:]}, "observations are missing"),
    "a repeated row": (
        "line",
        {"x": X[[*range(40), 3]], "y": Y[[*range(40), 3]]},
        "more than once",
    ),
    "swapped columns": ("line", {"x": X[:, ::-1]}, "changed places"),
    "outcome for predictor": ("line", {"x": np.c_[Y, X[:, 1]], "y": X[:, 0]}, _DATA),
    "one column sorted": ("line", {"y": np.sort(Y)}, "do not line up"),
    "centred predictors": ("line", {"x": X - X.mean(axis=0)}, _DATA),
    "probit": (
        "assay",
        {"seen": lambda e: pm.Binomial("d", TRIED, pm.math.invprobit(e), observed=DIED)},
        _LIKELIHOOD,
    ),
    "wider hyperprior": ("schools", {"tau": lambda: pm.HalfCauchy("tau", 6)}, "prior of 'tau'."),
    "offsets too wide": ("schools", {"offset": standard("z", 1.1)}, "Look at the prior."),
    "variances for errors": ("offsets", {"errors": ERRORS**2}, "the likelihood takes"),
    "off by one": ("change", {"before": lambda t, at: t <= at}, _LIKELIHOOD),
    "wrong gammas": ("die", {"prior": lambda: normalised([1, 1, 1])}, "Look at the prior"),
}


def answer(name, changes):
    return built(globals()["schools" if name == "offsets" else name], **changes)
