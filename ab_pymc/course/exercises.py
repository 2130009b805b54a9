"""The course's exercises, in its order: each one's solution, and its common mistakes.

The data are those of the starter cells in ``notebooks/text``, and ``make check-course`` shows that
the two agree. ``registry`` says how an exercise is entered.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pymc as pm
from scipy import special, stats

from ab_pymc import examples
from ab_pymc.arguments import Floats
from ab_pymc.course.datasets import dataset
from ab_pymc.course.marking import (
    Mark,
    Trial,
    called,
    mark_choice,
    mark_function,
    mark_number,
    numbers,
    right,
    wrong,
)
from ab_pymc.course.registry import EXERCISES, ModelExercise, exercise, model_exercise

type _Two = tuple[float, float]

_NO_PRIOR = "That is the answer under a flat prior. Did you use the prior of the exercise?"
_SWAPPED = "The prior's two numbers are the wrong way round."


# 1. Coins


@exercise
def _next_toss(answer: Any) -> Mark:
    mistakes = {
        "That is the share of heads so far. The prior counts too.": 12 / 15,
        "That is the answer for the notebook's coin. This one has 12 heads in 15.": 2 / 3,
    }
    return mark_number(answer, 13 / 17, mistakes)


@model_exercise(
    "rate",
    mistakes={
        _SWAPPED: {"prior": (9, 1)},
        "You observed the right answers, but the rate is of errors.": {"errors": 28},
    },
)
def _error_rate(prior: _Two = (1, 9), errors: int = 2) -> None:
    pm.Binomial("errors", 30, pm.Beta("rate", *prior), observed=errors)


@model_exercise("gain", mistakes={"That is the old chance minus the new one.": {"sign": -1}})
def _two_coins(sign: int = 1) -> None:
    old, new = pm.Beta("old", 1, 1), pm.Beta("new", 1, 1)
    pm.Binomial("old sign-ups", 40, old, observed=12)
    pm.Binomial("new sign-ups", 44, new, observed=20)
    pm.Deterministic("gain", sign * (new - old))


# 2. Conjugacy


@model_exercise("q", mistakes={_NO_PRIOR: {"prior": 1}})
def _die(prior: float = 5) -> None:
    pm.Multinomial("counts", 15, pm.Dirichlet("q", np.full(3, prior)), observed=[4, 9, 2])


@exercise
def _normal_by_hand(answer: Any) -> Mark:
    mistakes = {
        "The second number must be a variance, and yours is its root.": [8 / 7, (12 / 7) ** 0.5],
        "The second number must be a variance, and yours is a precision.": [8 / 7, 7 / 12],
        "You took 4 and 9 for standard deviations, and they are variances.": [32 / 43, 432 / 43],
        "Each of the three measurements adds its own precision.": [8 / 13, 36 / 13],
    }
    return mark_number(answer, [8 / 7, 12 / 7], mistakes)


@model_exercise(
    "variance",
    mistakes={"pm.Normal takes a standard deviation, and you gave it the variance.": {"power": 1}},
)
def _known_mean(power: float = 0.5) -> None:
    errors = [1.9, -3.1, 0.4, 2.6, -1.2, -2.8, 3.5, -0.7, 1.5, -2.2, 4.1, -1.6]
    pm.Normal("errors", 0, pm.InverseGamma("variance", 4, 6) ** power, observed=errors)


@model_exercise(
    "rate",
    mistakes={
        "PyMC's beta is the number of imaginary weeks, and yours is a half.": {"prior": (4, 0.5)},
        _SWAPPED: {"prior": (2, 4)},
    },
)
def _failure_rate(prior: _Two = (4, 2)) -> None:
    pm.Poisson("failures", pm.Gamma("rate", *prior), observed=[3, 0, 5])


# 3. Learning a function


@exercise
def _threshold(answer: Any) -> Mark:
    mistakes = {
        "The two costs are the wrong way round.": 1 / 4,
        "One half is right only if both mistakes cost the same.": 1 / 2,
    }
    return mark_number(answer, 3 / 4, mistakes)


@model_exercise(
    "flip",
    mistakes={
        "The rate must stay below 0.5.": {"top": 1},
        "That is the rate if the best window were known to be the true one.": {"only_best": True},
    },
)
def _flip_rate(top: float = 0.5, only_best: bool = False) -> None:
    doses = (np.arange(20) + 0.5) / 20
    worked = np.array([0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1, 1, 0, 1, 0, 0, 1, 0, 0, 0])
    windows = combinations(np.linspace(0, 1, 21), 2)
    errors = np.array([(((a <= doses) & (doses < b)) != worked).sum() for a, b in windows])
    errors = errors.min(keepdims=True) if only_best else errors
    flip = pm.Uniform("flip", 0, top)
    logs = errors * pm.math.log(flip) + (20 - errors) * pm.math.log(1 - flip)
    pm.Potential("y", pm.math.logsumexp(logs))  # summed over the windows


# 4. Two predictors


@exercise
def _first_is_better(answer: Any) -> Mark:
    trials = [
        Trial(f"only_first_errs={a} and only_second_errs={b}", (a, b))
        for a, b in [(1, 2), (0, 3), (4, 4), (12, 2), (0, 0)]
    ]
    mistakes = {
        "That is the probability that the second is better.": lambda a, b: _beats(b, a),
    }
    return mark_function(answer, trials, _beats, mistakes)


@exercise
def _unbeaten(answer: Any) -> Mark:
    return mark_number(answer, 6, {"Seven are enough, but they are not the fewest.": 7})


@model_exercise(
    "risk", mistakes={"The two predictors are the wrong way round.": {"counts": (60, 4, 11, 25)}}
)
def _loss_vectors(counts: tuple[int, ...] = (60, 11, 4, 25)) -> None:
    q = pm.Dirichlet("q", np.ones(4))
    pm.Multinomial("counts", 100, q, observed=np.array(counts))
    pm.Deterministic("risk", q @ np.array([[0, 0], [0, 1], [1, 0], [1, 1]]))


def _beats(only_first_errs: float, only_second_errs: float) -> float:
    return float(special.betainc(1 + only_first_errs, 1 + only_second_errs, 0.5))


# 5. How MCMC works

_GAMMA = ModelExercise(lambda: pm.Gamma("x", 3, 1), ("x",))


@exercise
def _metropolis(answer: Any) -> Mark:
    def log_density(x: float) -> float:
        return 2 * np.log(x) - x if x > 0 else -np.inf

    def chain(seed: int) -> Floats:
        given = (log_density, 3.0, 4.0, 10_000, np.random.default_rng(seed))
        return numbers(called(answer, Trial("a Gamma density", given)), (10_000,), "A chain")

    chains = np.array([chain(seed) for seed in range(4)])
    mark = _GAMMA({"x": chains})
    if mark.passed:
        return mark
    repeats = "No draw repeats the one before it. What should a refused proposal leave behind?"
    rule = "Compare the proposal and the rule for accepting it with those of the notebook."
    return wrong(mark.remarks[-1], repeats if np.diff(chains).all() else rule)


@exercise
def _split_r_hat(answer: Any) -> Mark:
    from arviz_stats.base import array_stats

    noise = np.random.default_rng(0).normal(size=(4, 200))
    trials = [
        Trial("four chains that all drift upwards", (noise + np.linspace(0, 4, 200),)),
        Trial("four chains of which one lies apart", (noise + np.array([[0], [0], [0], [2]]),)),
        Trial("two healthy chains of 20 draws", (noise[:2, :20],)),
    ]
    unsplit = "That is the R-hat of the chains as they are, before they are cut in two."
    mistakes = {unsplit: partial(array_stats.rhat, method="identity")}
    return mark_function(answer, trials, partial(array_stats.rhat, method="split"), mistakes)


@exercise
def _jacobian(answer: Any) -> Mark:
    def rise(log_density: Callable[[float], float]) -> Callable[[float], float]:
        return lambda u: log_density(u) - log_density(0.0)  # so that no constant matters

    called(answer, Trial("u=0", (0.0,)))
    trials = [Trial(f"the rise from u=0 to u={u}", (u,)) for u in (1.0, -1.0, 2.0)]
    mistakes = {
        "That is the density of the rate, at exp(u). The Jacobian is missing.": rise(
            lambda u: 11 * u - 5 * np.exp(u)
        ),
        "The log of the Jacobian must be added, and you took it away.": rise(
            lambda u: 10 * u - 5 * np.exp(u)
        ),
    }
    return mark_function(rise(answer), trials, rise(lambda u: 12 * u - 5 * np.exp(u)), mistakes)


_PAIR = ModelExercise(lambda: pm.Normal("y", 0.8 * pm.Normal("x"), 0.6), ("x", "y"))


@exercise
def _gibbs(answer: Any) -> Mark:
    def chain(seed: int) -> Floats:
        trial = Trial("r=0.8", (0.8, 5000, np.random.default_rng(seed)))
        return numbers(called(answer, trial), (5000, 2), "A chain")

    x, y = np.moveaxis(np.array([chain(seed) for seed in range(4)]), 2, 0)
    mark = _PAIR({"x": x, "y": y})
    if mark.passed:
        return mark
    return wrong(mark.remarks[-1], "Compare what each draw is given with its full conditional.")


# 6. The diagnostics laboratory

_SIGNS = {
    "too few draws": "the chains are short, and otherwise look like the healthy ones",
    "stuck chain": "one chain is a flat line, far from the others",
    "slow random walk": "every chain moves in small steps, and its autocorrelation lasts long",
    "divergences": "PyMC reports divergences, and they gather in one place",
}


def _diagnosis(fault: str, answer: Any) -> Mark:
    replies = {name: f"With that fault, {sign}. Look again." for name, sign in _SIGNS.items()}
    return mark_choice(answer, fault, replies | {fault: f"Here {_SIGNS[fault]}."})


_HEALTHY_SERVER = ModelExercise(_failure_rate, ("rate",), healthy=True)
EXERCISES |= {
    "diagnose-a": partial(_diagnosis, "slow random walk"),
    "repair-a": _HEALTHY_SERVER,
    "diagnose-b": partial(_diagnosis, "too few draws"),
    "repair-b": _HEALTHY_SERVER,
    "diagnose-c": partial(_diagnosis, "stuck chain"),
    "repair-c": _HEALTHY_SERVER,
    "diagnose-d": partial(_diagnosis, "divergences"),
}


@model_exercise("rate", healthy=True)
def _repair_d() -> None:
    pm.Poisson("failures", pm.TruncatedNormal("rate", 1, 1, lower=0), observed=[0, 0, 0])


# 7. Regression


@exercise
def _interval(answer: Any) -> Mark:
    draws = stats.gamma(3).ppf((np.arange(4000) + 0.5) / 4000).reshape(1000, 4).T
    trials = [Trial(f"skewed draws and probability={p}", (draws, p)) for p in (0.9, 0.6, 0.95)]
    mistakes = {
        "Each tail should hold only half of what is left out.": lambda x, p: np.quantile(
            x, [1 - p, p]
        ),
        "That would suit a normal distribution, and these draws are skewed.": lambda x, p: (
            stats.norm(x.mean(), x.std()).interval(p)
        ),
    }
    exact = lambda x, p: np.quantile(x, [(1 - p) / 2, (1 + p) / 2])  # noqa: E731
    # A quantile may be taken as either neighbouring draw, or as anything between them.
    return mark_function(answer, trials, exact, mistakes, within=0.03)


@model_exercise(
    "intercept",
    "slope",
    "sigma",
    mistakes={
        "Use the sizes as they are, and not centred.": {"centre": 5.5},
        "pm.Normal takes a standard deviation, and you gave it a variance.": {"prior_sd": 0.25},
    },
)
def _line(centre: float = 0, prior_sd: float = 0.5) -> Any:
    intercept, slope = pm.Normal("intercept", 5, prior_sd), pm.Normal("slope", 2, prior_sd)
    sigma = pm.HalfNormal("sigma", 3)
    seconds = [7.9, 8.1, 13.6, 13.0, 18.8, 17.9, 24.3, 23.1, 29.5, 28.4]
    pm.Normal("seconds", intercept + slope * (np.arange(1, 11) - centre), sigma, observed=seconds)
    return intercept, slope, sigma


@model_exercise(
    "new",
    mistakes={"That is the mean time of such copies. One copy also has noise.": {"noise": 0}},
)
def _prediction(noise: float = 1) -> None:
    intercept, slope, sigma = _line()
    pm.Deterministic("new", intercept + slope * 12 + noise * sigma * pm.Normal("new_z"))


# 8. Criticising a model


@exercise
def _diagnose_e(answer: Any) -> Mark:
    replies = {
        "bad chains": "R-hat and the effective sample size are good, and nothing diverged.",
        "wrong mean": "The observed mean lies in the middle of the simulated ones.",
        "too little spread": "The real weeks vary far more than any that the model simulates.",
        "too much spread": "Which is the larger: the observed spread, or the simulated ones?",
    }
    return mark_choice(answer, "too little spread", replies)


@model_exercise("rate", mistakes={"That is still the Poisson model's answer.": {"poisson": True}})
def _repair_e(poisson: bool = False) -> None:
    counts = [0, 1, 0, 9, 2, 0, 14, 1, 0, 3, 7, 0, 1, 11, 0, 2, 5, 0, 1, 3]
    family = pm.Poisson if poisson else partial(pm.NegativeBinomial, alpha=1)
    family("failures", mu=pm.Gamma("rate", 4, 2), observed=counts)


@exercise
def _diagnose_f(answer: Any) -> Mark:
    replies = {
        "bad chains": "R-hat and the effective sample size are good, and nothing diverged.",
        "weak prior": "A weak prior would leave the posterior near the observed rate of 0.1.",
        "strong prior": "The posterior follows the prior, and lies far from the observed rate.",
    }
    return mark_choice(answer, "strong prior", replies)


@model_exercise(
    "rate",
    mistakes={
        "The prior still counts for a thousand examples.": {"prior": (300, 700)},
        _SWAPPED: {"prior": (7, 3)},
    },
)
def _repair_f(prior: _Two = (3, 7)) -> None:
    pm.Binomial("errors", 100, pm.Beta("rate", *prior), observed=10)


@exercise
def _leave_one_out(answer: Any) -> Mark:
    def score(heads: float, tails: float) -> float:
        return float(7 * np.log(heads) + 3 * np.log(tails))

    mistakes = {
        "That predicts each toss from all ten, itself among them.": score(8 / 12, 4 / 12),
        "That leaves out the prior's two imaginary tosses.": score(6 / 9, 2 / 9),
        "That is the mean of the ten scores. Add them up.": score(7 / 11, 3 / 11) / 10,
    }
    return mark_number(answer, score(7 / 11, 3 / 11), mistakes)


# 9. Hierarchical models

_EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
_ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


@model_exercise(
    "mu",
    mistakes={"Each school has its own standard error, and you gave them all 1.": {"errors": 1}},
)
def _one_effect(errors: Any = _ERRORS) -> None:
    pm.Normal("gains", pm.Normal("mu", 0, 10), errors, observed=_EFFECTS)


@exercise
def _diagnose_g(answer: Any) -> Mark:
    replies = {
        "small tau": "The divergences gather at the narrow end, and no draw gets beyond them.",
        "large tau": "Look at where the marked draws lie on the axis of log tau.",
        "everywhere": "Most of the marked draws lie at one end of the axis of log tau.",
    }
    return mark_choice(answer, "small tau", replies)


@model_exercise("mu", "tau", "theta", healthy=True)
def _repair_g() -> Any:
    mu, tau = pm.Normal("mu", 0, 10), pm.HalfNormal("tau", 10)
    pm.Normal("gains", pm.Normal("theta", mu, tau, shape=8), _ERRORS, observed=_EFFECTS)
    return mu, tau


@model_exercise(
    "new",
    mistakes={"That is the mean of all schools. One school also differs from it.": {"noise": 0}},
)
def _new_school(noise: float = 1) -> None:
    mu, tau = _repair_g()
    pm.Deterministic("new", mu + noise * tau * pm.Normal("new_z"))


@exercise
def _exchangeable(answer: Any) -> Mark:
    replies = {
        "hospitals": "They differ, but does a code name tell you which rate is the higher?",
        "doses": "The label is the dose, which says something about the effect.",
        "cards": "They are not independent, but is any order likelier than another?",
    }
    return mark_choice(answer, "doses", replies)


# 10. Multiple regression


@exercise
def _adjust_for(answer: Any) -> Mark:
    replies = {
        "age": "It is a cause of both exercise and heart disease.",
        "weight": "Would you still see the whole effect among people of one weight?",
        "hospital stays": "Which way do the arrows point at a stay in hospital?",
        "all three": "One more input can add a bias as well as remove one.",
    }
    return mark_choice(answer, "age", replies)


@model_exercise(
    "b_length",
    "b_male",
    mistakes={
        "b_male is still its prior. Does it enter the mean?": {"male": 0},
        "The indicator is the wrong way round.": {"male": -1},
    },
)
def _heavy_birds(male: float = 1) -> None:
    birds = dataset("penguins").query("species == 'Adelie'")
    length, males = (birds["bill_length"].to_numpy() - 39) / 10, birds["sex"].to_numpy() == "male"
    intercept, b_length, b_male = (
        pm.Normal("intercept", 4, 1),
        pm.Normal("b_length"),
        pm.Normal("b_male"),
    )
    mean = intercept + b_length * length + b_male * (male * males)
    pm.Normal("mass", mean, pm.HalfNormal("sigma", 1), observed=birds["body_mass"] / 1000)


@exercise
def _interaction(answer: Any) -> Mark:
    mistakes = {
        "The product of the two inputs counts in both answers.": [0.5, 1.2],
        "The gap between two lines that are not parallel depends on the length.": [0.8, 1.2],
        "The interaction is a difference of two slopes, and not a slope.": [0.3, 1.8],
    }
    return mark_number(answer, [0.8, 1.8], mistakes)


# 11. Generalised linear models


@model_exercise(
    "intercept",
    "slope",
    mistakes={
        "The intercept should belong to the middle of the scale of leanings.": {"centre": 0},
        "That is the chance of a vote for Clinton.": {"sign": -1},
    },
)
def _election(centre: float = 4, sign: float = 1) -> None:
    leaning, voters, dole = dataset("votes").to_numpy().T
    logit = pm.Normal("intercept") + pm.Normal("slope") * (leaning - centre)
    pm.Binomial("dole", voters, logit_p=sign * logit, observed=dole)


def _chance_of_male() -> None:
    birds = dataset("penguins").query("species == 'Adelie' and year < 2009")
    bills, typical = birds[["bill_length", "bill_depth"]].to_numpy(), np.array([39, 18])
    intercept, b = pm.Normal("intercept", 0, 1.5), pm.Normal("b", shape=2)
    pm.Bernoulli("male", logit_p=intercept + (bills - typical) @ b, observed=birds["sex"] == "male")
    pm.Deterministic("chance", pm.math.invlogit(intercept + ([42, 17] - typical) @ b))


_ONE_BIRD = ModelExercise(_chance_of_male, ("chance",))


@exercise
def _new_penguin(answer: Any) -> Mark:
    # The model is the notebook's own, so advice on its prior or its likelihood would mislead.
    return _ONE_BIRD(answer) or wrong(
        "These are not draws of that one bird's chance.",
        "Look at what you gave to pm.set_data: its rows, the order of its columns, and what the "
        'function bills does to them. Then predict, with "chance" among the var_names.',
    )


@exercise
def _odds_ratio(answer: Any) -> Mark:
    mistakes = {
        "That multiplies the chance, and not the odds.": 0.6,
        "Those are the new odds, and not yet a chance.": 0.75,
        "The chance of 0.2 is not the odds that you start from.": 0.375,
    }
    return mark_number(answer, 3 / 7, mistakes)


# 12. Varying slopes


@model_exercise(
    "gamma",
    "mu_b",
    "tau_b",
    mistakes={"gamma is still its prior. Does it enter the slopes?": {"used": 0}},
)
def _firm_size(used: float = 1) -> None:
    logs = np.log(dataset("firms").set_index(["firm", "year"]))
    growth = logs.groupby("firm").diff().dropna()
    names = growth.index.unique("firm")
    size = logs["value"].groupby("firm").mean()[names].to_numpy()
    mean = pm.Normal("mu_b") + pm.Normal("gamma", 0, 0.5) * (used * (size - size.mean()))
    x, y = (growth[name].to_numpy().reshape(len(names), -1) for name in ("value", "invest"))
    off = y - pm.Normal("a", 0, 0.2) - mean[:, None] * x
    # Each firm's own slope is marginalised by formula, which leaves five unknowns to integrate.
    spread, noise = pm.HalfNormal("tau_b", 0.5) ** 2, pm.HalfNormal("sigma", 0.5) ** 2
    along = noise + spread * (x**2).sum(axis=1)
    squares = (off**2).sum(axis=1) - spread * (off * x).sum(axis=1) ** 2 / along
    logs = (x.shape[1] - 1) * pm.math.log(noise) + pm.math.log(along)
    pm.Potential("y", -(logs + squares / noise) / 2)


@exercise
def _more_firms(answer: Any) -> Mark:
    years, firms = np.sqrt([(0.3**2 + 0.1**2) / 11, (0.3**2 + 0.2**2) / 44])
    mistakes = {
        "More years measure each firm better, but do not make the firms more alike.": [firms] * 2,
        "The two plans are the wrong way round.": [firms, years],
    }
    return mark_number(answer, [years, firms], mistakes)


# 13. Many predictors


def _first_two(merged: bool = True) -> None:
    """The model of the digits, with its cells added up to the four of the first two predictors."""
    losses, vectors = examples.load("digits").to_numpy(), np.array([[0, 0], [0, 1], [1, 0], [1, 1]])

    def by_cell(rows: Floats) -> Floats:
        return (rows[:, None, :2] == vectors).all(axis=2).sum(axis=0)

    prior = np.ones(4) if merged else by_cell(np.unique(losses, axis=0)) / 64
    pm.Deterministic("risk", pm.Dirichlet("q", prior + by_cell(losses)) @ vectors)


_FIRST_TWO = ModelExercise(
    _first_two,
    ("risk",),
    {"The empty cells' prior is missing. The merged cell must get all of it.": {"merged": False}},
)


@exercise
def _merged_cells(answer: Any) -> Mark:
    risk = answer.get("risk") if isinstance(answer, dict) else None
    return _FIRST_TWO({"risk": risk[..., :2]} if isinstance(risk, np.ndarray) else answer)


@exercise
def _twins(answer: Any) -> Mark:
    mistakes = {
        "The twins always tie, so they must share what one of them would get.": [1 / 4] * 4,
        "A tie is shared equally. It does not go to the first.": [1 / 3, 1 / 3, 1 / 3, 0],
    }
    return mark_number(answer, [1 / 3, 1 / 3, 1 / 6, 1 / 6], mistakes)


@model_exercise(
    "f1",
    mistakes={
        "The true positives count twice, above and below the line.": {"errors_count": (1, 1)},
        "That is the precision.": {"errors_count": (1, 0)},
        "That is the recall.": {"errors_count": (0, 1)},
    },
)
def _f1(errors_count: _Two = (0.5, 0.5)) -> None:
    q = pm.Dirichlet("q", np.ones(4))
    pm.Multinomial("kinds", 100, q, observed=[18, 4, 9, 69])
    pm.Deterministic("f1", q[0] / (q[0] + q[1:3] @ np.array(errors_count)))


@model_exercise(
    "slope",
    mistakes={
        "The weights are Dirichlet(2, ..., 2). Dirichlet(1, ..., 1) is already the posterior.": {
            "mass": 2
        }
    },
)
def _best_slope(mass: float = 1) -> None:
    x, y = np.arange(1, 7), np.array([1, 3, 2, 5, 4, 9])
    q = pm.Dirichlet("q", np.full(6, mass))
    pm.Deterministic("slope", (q @ (x * y)) / (q @ x**2))


# 14. Algorithms


@model_exercise(
    "delta",
    mistakes={
        "That takes the twenty differences to be independent.": {"c": 0},
        "The correlation is one over the folds of one run, and not of all four.": {"c": 1 / 20},
        "There are four runs, but the correlation goes by the five folds.": {"c": 1 / 4},
        "That is the correlation for ten folds, and here there are five.": {"c": 1 / 10},
    },
)
def _correlated_folds(c: float = 1 / 5) -> None:
    runs = [
        [2.1, -0.4, 3.0, 1.2, 0.3],
        [1.7, 2.6, -1.1, 0.9, 2.2],
        [0.1, 3.4, 1.5, -0.6, 1.9],
        [2.8, 0.5, 1.0, 2.4, -0.2],
    ]
    delta, sigma = pm.Flat("delta"), pm.math.exp(pm.Flat("log_sigma"))
    root = sigma * np.linalg.cholesky((1 - c) * np.eye(20) + c)
    pm.MvNormal("differences", delta * np.ones(20), chol=root, observed=np.ravel(runs))


@model_exercise(
    "w",
    mistakes={
        "Add the chances of a win and of a loss first, and then take the log.": {
            "logs_first": True
        },
        "That counts seven sure wins and one sure loss.": {"sure": True},
    },
)
def _win_rate(logs_first: bool = False, sure: bool = False) -> None:
    p = np.array([0.95, 0.8, 0.99, 0.6, 0.3, 0.9, 0.85, 0.7]).round(0 if sure else 2)
    w, log = pm.Beta("w", 5, 5), pm.math.log
    logs = p * log(w) + (1 - p) * log(1 - w) if logs_first else log(w * p + (1 - w) * (1 - p))
    pm.Potential("data sets", logs)


# 15. The winner's curse


@exercise
def _vote(answer: Any) -> Mark:
    answers = np.array([[1, 0, 0], [0, 1, 1], [0, 1, 0], [1, 1, 0]])
    trials = [
        Trial(f"answers={answers.tolist()} and weights={weights}", (answers, np.array(weights)))
        for weights in ([0.6, 0.3, 0.1], [0.4, 0.35, 0.25], [0.1, 0.1, 0.8], [0.5, 0.25, 0.25])
    ]
    mistakes = {
        "That gives every candidate the same say.": lambda x, w: x.mean(axis=1) > 0.5,
        "Exactly half of the weight is not more than half.": lambda x, w: x @ w >= 0.5,
        "That asks the likeliest candidate alone.": lambda x, w: x[:, w.argmax()],
        "That is the weight behind class 1. Turn it into a class.": lambda x, w: x @ w,
    }
    return mark_function(answer, trials, lambda x, w: x @ w > 0.5, mistakes)


@model_exercise(
    "z",
    mistakes={
        "PyMC has cut the counts 0.75 and 3.5 down to 0 and 3.": {"counts": (0, 3)},
        "Every row still counts for a whole example.": {"counts": (3, 11)},
        "The potential must replace the binomial, and you kept both.": {"counts": (0.75, 5.75)},
    },
)
def _fractional_rows(counts: _Two = (0.75, 2.75)) -> None:
    z = pm.Beta("z", 1, 1)
    pm.Potential("errors", counts[0] * pm.math.log(z) + counts[1] * pm.math.log(1 - z))


@exercise
def _shrunk_leader(answer: Any) -> Mark:
    mistakes = {
        "The weights go by variances, and you used standard deviations.": 20 - 5 / 3,
        "The two weights are the wrong way round.": 16,
    }
    return mark_number(answer, 19, mistakes)


@model_exercise("tau", "risk")
def _pooled_risks() -> None:
    observed = [15.9, 18.2, 18.8, 19.5, 20.1, 20.4, 21.0, 21.7, 22.3, 23.6]
    risk = pm.Normal("risk", pm.Normal("mu", 20, 10), pm.HalfNormal("tau", 3), shape=10)
    pm.Normal("observed", risk, 2, observed=observed)


# 16. A study of your own


def _help_desk(power: float = 1) -> None:
    pm.Exponential("waits", pm.Gamma("rate", 2, 1) ** power, observed=[0.8, 2.9, 0.3, 1.6, 3.9])


_HELP_DESK = ModelExercise(
    _help_desk,
    ("rate",),
    {"The rate is one over the mean wait, and you took it for the mean.": {"power": -1}},
)


@exercise
def _own_target(answer: Any) -> Mark:
    from ab_pymc import laboratory

    if not isinstance(answer, laboratory.Target):
        return wrong(f"Give the laboratory.Target, and not a {type(answer).__name__}.")
    exact = stats.gamma(7, scale=1 / 10.5)
    draws = laboratory.run(answer, random_seed=0, progressbar=False, criticism=False).idata
    model = _HELP_DESK(draws)
    stated = answer.exact.reindex(["mean rate", "sd of rate"])
    if model.passed and not np.allclose(stated, [exact.mean(), exact.std()], rtol=1e-3):
        return wrong(
            "The model is right, but the target's exact answer for 'rate' is not its posterior.",
            "SciPy's gamma takes a shape and scale=, and the scale is one over the rate.",
        )
    return model


@exercise
def _own_study(answer: Any) -> Mark:
    from ab_pymc import laboratory

    if not isinstance(answer, laboratory.Study):
        return wrong(f"Give what laboratory.study returns, and not a {type(answer).__name__}.")
    runs = answer.table
    if runs["failure"].notna().any():
        return wrong(f"Some runs failed, the first with {runs['failure'].dropna().iloc[0]}")
    replications = runs["replication"].nunique()
    if len(runs) == replications:
        return wrong("The study has one setting. Give a grid with at least two values.")
    if replications < 20:
        return wrong(f"Each setting has {replications} runs, and needs at least 20.")
    if runs["wrong"].nunique() == 1:
        how = "wrong" if runs["wrong"].all() else "right"
        return wrong(f"Every run was {how}, so no diagnostic was put to the test. Widen the grid.")
    return right(f"Of your {len(runs)} runs, {runs['wrong'].sum()} were wrong and the rest right.")


@exercise
def _ties(answer: Any) -> Mark:
    from ab_pymc.validation.validate import validate

    called(answer, Trial("a table of two rows", (np.eye(2), 10, 0)))
    report = validate(answer, "bayesian-bootstrap", draws=2000, max_rows=30, progressbar=False)
    if (failure := report.smallest_failure) is None:
        return right(f"Your function passes all {len(report.table)} cases of ab.validate.")
    fits = [f"It looks like {mistake}." for mistake in report.suggestions]
    if report.table["passed"].get("identical columns"):
        fits = ["If you find ties with a tolerance, such as np.isclose, use == instead.", *fits]
    return wrong(f"The case {failure['case']!r} fails: {failure['reason']}.", *fits)


@model_exercise(
    "risk",
    mistakes={
        "Each example counts twice: once in the prior, and once in the likelihood.": {"mass": 2}
    },
)
def _counted_once(mass: float = 1) -> None:
    pm.Deterministic("risk", pm.Dirichlet("q", np.full(6, mass)) @ np.array([1, 2, 4, 8, 16, 32]))


@exercise
def _rank_histogram(answer: Any) -> Mark:
    replies = {
        "too narrow": "Draws that are too narrow pile the ranks up at both ends.",
        "too wide": "Draws that are too wide pile the ranks up in the middle.",
        "too high": "Few draws lie below the truth, so its rank is too often low.",
        "too low": "Draws that are too low lie below the truth, which makes its rank high.",
    }
    return mark_choice(answer, "too high", replies)
