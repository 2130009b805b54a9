"""Each exercise's exact answer, and the answers that its common mistakes would give.

They are in the order of the course. The data are those of the starter cells in ``notebooks/text``,
and ``make check-course`` shows that the two agree.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special, stats

from ab_pymc import arguments, examples
from ab_pymc.arguments import Floats
from ab_pymc.conjugate.formulas import Marginal
from ab_pymc.course import laws
from ab_pymc.course.marking import (
    Laws,
    Mark,
    Trial,
    called,
    mark_choice,
    mark_draws,
    mark_function,
    mark_number,
    numbers,
    right,
    wrong,
)
from ab_pymc.errors import InputError

EXERCISES: dict[str, Callable[[Any], Mark]] = {}

_NO_PRIOR = "That is the answer under a flat prior. Did you use the prior of the exercise?"
_NO_DATA = "That is the prior itself. The likelihood needs the data, as observed=."


def check(exercise: str, answer: Any) -> Mark:
    """Mark an answer to one of the course's exercises, and say what is off.

    A wrong or unfinished answer raises no error, so a notebook runs to its end. Right draws are
    marked down less than once in ten thousand checks.

    Parameters
    ----------
    exercise
        The name that the notebook gives, such as ``"error-rate"``.
    answer
        What the exercise asks for: a number, a word, a function, or draws. Draws are the DataTree
        from ``pm.sample``, or a dict with an array of chains by draws for each variable.

    Examples
    --------
    >>> check("next-toss", 12 / 15)
    Not yet. 0.8 is too high.
    <BLANKLINE>
    That is the share of heads so far. The prior counts too.
    """
    mark = EXERCISES[arguments.choice("exercise", exercise, EXERCISES)]
    parts = answer if isinstance(answer, list | tuple) else [answer]
    if any(part is ... or part is None for part in parts):
        return wrong("Put your answer in place of the three dots, and run both cells again.")
    try:
        return mark(answer)
    except InputError as error:
        return wrong(str(error))


def _exercise(mark: Callable[[Any], Mark]) -> Callable[[Any], Mark]:
    EXERCISES[mark.__name__.strip("_").replace("_", "-")] = mark
    return mark


def _gamma(shape: float, rate: float) -> Marginal:
    return stats.gamma(shape, scale=1 / rate)


# 1. Coins


@_exercise
def _next_toss(answer: Any) -> Mark:
    mistakes = {
        "That is the share of heads so far. The prior counts too.": 12 / 15,
        "That is the answer for the notebook's coin. This one has 12 heads in 15.": 2 / 3,
    }
    return mark_number(answer, 13 / 17, mistakes)


@_exercise
def _error_rate(answer: Any) -> Mark:
    mistakes = {
        _NO_PRIOR: stats.beta(3, 29),
        _NO_DATA: stats.beta(1, 9),
        "The prior's two numbers are the wrong way round.": stats.beta(11, 29),
        "You observed the right answers, but the rate is of errors.": stats.beta(29, 11),
    }
    return mark_draws(answer, {"rate": stats.beta(3, 37)}, _of("rate", mistakes))


@_exercise
def _two_coins(answer: Any) -> Mark:
    old, new = stats.beta(13, 29), stats.beta(21, 25)
    mistakes = {
        "That is the old chance minus the new one.": {"gain": laws.beta_difference(old, new)}
    }
    return mark_draws(answer, {"gain": laws.beta_difference(new, old)}, mistakes)


def _of(name: str, mistakes: dict[str, Marginal]) -> dict[str, Laws]:
    return {words: {name: law} for words, law in mistakes.items()}


# 2. Conjugacy


@_exercise
def _die(answer: Any) -> Mark:
    def faces(*masses: float) -> Laws:
        return {f"q[{i}]": stats.beta(a, sum(masses) - a) for i, a in enumerate(masses)}

    mistakes = {_NO_PRIOR: faces(5, 10, 3), _NO_DATA: faces(5, 5, 5)}
    return mark_draws(answer, faces(9, 14, 7), mistakes)


@_exercise
def _normal_by_hand(answer: Any) -> Mark:
    mistakes = {
        "The second number must be a variance, and yours is its root.": [8 / 7, (12 / 7) ** 0.5],
        "The second number must be a variance, and yours is a precision.": [8 / 7, 7 / 12],
        "You took 4 and 9 for standard deviations, and they are variances.": [32 / 43, 432 / 43],
        "Each of the three measurements adds its own precision.": [8 / 13, 36 / 13],
    }
    return mark_number(answer, [8 / 7, 12 / 7], mistakes)


@_exercise
def _known_mean(answer: Any) -> Mark:
    errors = np.array([1.9, -3.1, 0.4, 2.6, -1.2, -2.8, 3.5, -0.7, 1.5, -2.2, 4.1, -1.6])
    prior = stats.invgamma(a=4, scale=6)
    as_sigma = laws.from_density(
        lambda v: prior.logpdf(v) + stats.norm.logpdf(errors[:, None], 0, v).sum(axis=0), 0, 20
    )
    mistakes = {
        "pm.Normal takes a standard deviation, and you gave it the variance.": as_sigma,
        _NO_DATA: prior,
    }
    exact = stats.invgamma(a=4 + len(errors) / 2, scale=6 + errors @ errors / 2)
    return mark_draws(answer, {"variance": exact}, _of("variance", mistakes))


@_exercise
def _failure_rate(answer: Any) -> Mark:
    mistakes = {
        "PyMC's beta is the number of imaginary weeks, and yours is a half.": _gamma(12, 3.5),
        "The prior's two numbers are the wrong way round.": _gamma(10, 7),
        _NO_DATA: _gamma(4, 2),
    }
    return mark_draws(answer, {"rate": _gamma(12, 5)}, _of("rate", mistakes))


# 3. Learning a function


@_exercise
def _threshold(answer: Any) -> Mark:
    mistakes = {
        "The two costs are the wrong way round.": 1 / 4,
        "One half is right only if both mistakes cost the same.": 1 / 2,
    }
    return mark_number(answer, 3 / 4, mistakes)


@_exercise
def _flip_rate(answer: Any) -> Mark:
    doses = (np.arange(20) + 0.5) / 20
    worked = np.array([0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1, 1, 0, 1, 0, 0, 1, 0, 0, 0])
    windows = combinations(np.linspace(0, 1, 21), 2)
    errors = np.array(
        [(((low <= doses) & (doses < high)) != worked).sum() for low, high in windows]
    )

    def up_to(top: float, counts: Floats) -> Marginal:
        logs = lambda r: stats.binom.logpmf(counts[:, None], 20, r)  # noqa: E731
        ways = np.log(special.comb(20, counts))[:, None]
        return laws.from_density(lambda r: special.logsumexp(logs(r) - ways, axis=0), 0, top)

    mistakes = {
        "The rate must stay below 0.5.": up_to(1, errors),
        "That is the rate if the best window were known to be the true one.": up_to(
            0.5, errors.min(keepdims=True)
        ),
        "That is the prior itself. The likelihood must use the rate.": stats.uniform(0, 0.5),
    }
    return mark_draws(answer, {"flip": up_to(0.5, errors)}, _of("flip", mistakes))


# 4. Two predictors


@_exercise
def _first_is_better(answer: Any) -> Mark:
    trials = [
        Trial(f"only_first_errs={a} and only_second_errs={b}", (a, b))
        for a, b in [(1, 2), (0, 3), (4, 4), (12, 2), (0, 0)]
    ]
    mistakes = {
        "That is the probability that the second is better.": lambda a, b: _beats(b, a),
    }
    return mark_function(answer, trials, _beats, mistakes)


@_exercise
def _unbeaten(answer: Any) -> Mark:
    return mark_number(answer, 6, {"Seven are enough, but they are not the fewest.": 7})


@_exercise
def _loss_vectors(answer: Any) -> Mark:
    first, second = stats.beta(31, 73), stats.beta(38, 66)
    exact = {"risk[0]": first, "risk[1]": second, _FIRST: _beats(4, 11)}
    apart = float(laws.beta_difference(first, second).cdf(0))
    mistakes = {
        "The two predictors are the wrong way round.": {"risk[0]": second, "risk[1]": first},
        "That is the answer if the two erred independently.": exact | {_FIRST: apart},
    }
    return mark_draws(answer, exact, mistakes, events={_FIRST: _first_is_lower})


_FIRST = "Pr(risk[0] < risk[1])"


def _first_is_lower(draws: Any) -> Floats:
    return draws["risk"][..., 0] < draws["risk"][..., 1]


def _beats(only_first_errs: float, only_second_errs: float) -> float:
    return float(special.betainc(1 + only_first_errs, 1 + only_second_errs, 0.5))


# 5. How MCMC works


@_exercise
def _metropolis(answer: Any) -> Mark:
    def log_density(x: float) -> float:
        return 2 * np.log(x) - x if x > 0 else -np.inf

    def chain(seed: int) -> Floats:
        given = (log_density, 3.0, 4.0, 10_000, np.random.default_rng(seed))
        return numbers(called(answer, Trial("a Gamma density", given)), (10_000,), "A chain")

    chains = np.array([chain(seed) for seed in range(4)])
    mark = mark_draws({"x": chains}, {"x": _gamma(3, 1)}, {})
    if mark.passed:
        return mark
    repeats = "No draw repeats the one before it. What should a refused proposal leave behind?"
    rule = "Compare the proposal and the rule for accepting it with those of the notebook."
    return wrong(mark.remarks[0], repeats if np.diff(chains).all() else rule)


@_exercise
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


@_exercise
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


def _repair(exact: Marginal, answer: Any) -> Mark:
    return mark_draws(answer, {"rate": exact}, {}, healthy=True)


EXERCISES |= {
    "diagnose-a": partial(_diagnosis, "slow random walk"),
    "repair-a": partial(_repair, _gamma(12, 5)),
    "diagnose-b": partial(_diagnosis, "too few draws"),
    "repair-b": partial(_repair, _gamma(12, 5)),
    "diagnose-c": partial(_diagnosis, "stuck chain"),
    "repair-c": partial(_repair, _gamma(12, 5)),
    "diagnose-d": partial(_diagnosis, "divergences"),
    "repair-d": lambda answer: _repair(stats.truncnorm(2, np.inf, -2, 1), answer),
}


# 7. Regression


@_exercise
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


@cache
def _copying(centre: float = 0.0, prior_sd: float = 0.5) -> dict[str, Marginal]:
    """The time of a copy against its size; the mean time at 12 GB; and one new time there."""
    size = np.arange(1, 11) - centre
    seconds = [7.9, 8.1, 13.6, 13.0, 18.8, 17.9, 24.3, 23.1, 29.5, 28.4]
    rows = np.array([*([1, x] for x in size), [1, 0], [0, 1], [1, 12], [1, 12]])
    noisy = np.diag([1] * 10 + [0, 0, 0, 1])

    def joint(sigma: float) -> tuple[Floats, Floats]:
        return rows @ [5.0, 2.0], prior_sd**2 * rows @ rows.T + sigma**2 * noisy

    names = ["intercept", "slope", "line", "new"]
    return laws.normal_given_scale(joint, seconds, names, {"sigma": stats.halfnorm(scale=3)})


@_exercise
def _line(answer: Any) -> Mark:
    exact = {name: law for name, law in _copying().items() if name not in ("line", "new")}
    mistakes = {
        "Use the sizes as they are, and not centred.": _copying(centre=5.5),
        "pm.Normal takes a standard deviation, and you gave it a variance.": _copying(0, 0.25),
    }
    only = {words: {name: law[name] for name in exact} for words, law in mistakes.items()}
    return mark_draws(answer, exact, only)


@_exercise
def _prediction(answer: Any) -> Mark:
    known = _copying()
    mistakes = {"That is the mean time of such copies. One copy also has noise.": known["line"]}
    return mark_draws(answer, {"new": known["new"]}, _of("new", mistakes))


# 8. Criticising a model


@_exercise
def _diagnose_e(answer: Any) -> Mark:
    replies = {
        "bad chains": "R-hat and the effective sample size are good, and nothing diverged.",
        "wrong mean": "The observed mean lies in the middle of the simulated ones.",
        "too little spread": "The real weeks vary far more than any that the model simulates.",
        "too much spread": "Which is the larger: the observed spread, or the simulated ones?",
    }
    return mark_choice(answer, "too little spread", replies)


@_exercise
def _repair_e(answer: Any) -> Mark:
    counts = np.array([0, 1, 0, 9, 2, 0, 14, 1, 0, 3, 7, 0, 1, 11, 0, 2, 5, 0, 1, 3])

    def log_density(rate: Floats) -> Floats:
        likelihood = stats.nbinom.logpmf(counts[:, None], 1, 1 / (1 + rate)).sum(axis=0)
        return _gamma(4, 2).logpdf(rate) + likelihood

    mistakes = {"That is still the Poisson model's answer.": _gamma(4 + counts.sum(), 22)}
    return mark_draws(
        answer, {"rate": laws.from_density(log_density, 0, 15)}, _of("rate", mistakes)
    )


@_exercise
def _diagnose_f(answer: Any) -> Mark:
    replies = {
        "bad chains": "R-hat and the effective sample size are good, and nothing diverged.",
        "weak prior": "A weak prior would leave the posterior near the observed rate of 0.1.",
        "strong prior": "The posterior follows the prior, and lies far from the observed rate.",
    }
    return mark_choice(answer, "strong prior", replies)


@_exercise
def _repair_f(answer: Any) -> Mark:
    mistakes = {
        "The prior still counts for a thousand examples.": stats.beta(310, 790),
        "The prior's two numbers are the wrong way round.": stats.beta(17, 93),
    }
    return mark_draws(answer, {"rate": stats.beta(13, 97)}, _of("rate", mistakes))


@_exercise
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


def _population(
    y: Floats, errors: Floats, members: str, centre: float, tau_scale: float
) -> dict[str, Marginal]:
    """mu ~ Normal(centre, 10), tau ~ HalfNormal, each member ~ Normal(mu, tau), and a new one."""
    n = len(y)
    own = np.vstack([np.eye(n, n + 1), np.eye(n + 1), np.zeros(n + 1)])
    noise = np.diag([*errors**2, *np.zeros(n + 2)])

    def joint(tau: float) -> tuple[Floats, Floats]:
        return np.full(len(own), centre), 100 + tau**2 * own @ own.T + noise

    names = [*(f"{members}[{i}]" for i in range(n)), "new", "mu"]
    return laws.normal_given_scale(joint, y, names, {"tau": stats.halfnorm(scale=tau_scale)})


@cache
def _schools() -> dict[str, Marginal]:
    return _population(_EFFECTS, _ERRORS, "theta", 0, 10)


@_exercise
def _one_effect(answer: Any) -> Mark:
    def posterior(errors: Floats, prior_precision: float = 0.01) -> Marginal:
        precision = prior_precision + (errors**-2).sum()
        return stats.norm(_EFFECTS @ errors**-2 / precision, precision**-0.5)

    mistakes = {
        _NO_PRIOR: posterior(_ERRORS, 0),
        _NO_DATA: stats.norm(0, 10),
        "Each school has its own standard error, and you gave them all 1.": posterior(np.ones(8)),
    }
    return mark_draws(answer, {"mu": posterior(_ERRORS)}, _of("mu", mistakes))


@_exercise
def _diagnose_g(answer: Any) -> Mark:
    replies = {
        "small tau": "The divergences gather at the narrow end, and no draw gets beyond them.",
        "large tau": "Look at where the marked draws lie on the axis of log tau.",
        "everywhere": "Most of the marked draws lie at one end of the axis of log tau.",
    }
    return mark_choice(answer, "small tau", replies)


@_exercise
def _repair_g(answer: Any) -> Mark:
    exact = {name: law for name, law in _schools().items() if name != "new"}
    return mark_draws(answer, exact, {}, healthy=True)


@_exercise
def _new_school(answer: Any) -> Mark:
    known = _schools()
    mistakes = {"That is the mean of all schools. One school also differs from it.": known["mu"]}
    return mark_draws(answer, {"new": known["new"]}, _of("new", mistakes))


# 10. Many predictors


@_exercise
def _merged_cells(answer: Any) -> Mark:
    losses = examples.load("digits").to_numpy()
    exact: dict[str, Any] = {
        f"risk[{i}]": stats.beta(errors + 2, len(losses) - errors + 2)
        for i, errors in enumerate(losses.sum(axis=0))
    }
    first, second = losses.T[:2]
    exact[_FIRST] = _beats((first > second).sum(), (second > first).sum())
    seen = np.unique(losses, axis=0)
    ones, zeros = (
        x.sum(axis=0) + y.sum(axis=0) / 64 for x, y in [(losses, seen), (1 - losses, 1 - seen)]
    )
    left_out = {f"risk[{i}]": stats.beta(ones[i], zeros[i]) for i in range(len(ones))}
    mistakes = {"The empty cells' prior is missing. The merged cell must get all of it.": left_out}
    return mark_draws(answer, exact, mistakes, events={_FIRST: _first_is_lower})


@_exercise
def _twins(answer: Any) -> Mark:
    mistakes = {
        "The twins always tie, so they must share what one of them would get.": [1 / 4] * 4,
        "A tie is shared equally. It does not go to the first.": [1 / 3, 1 / 3, 1 / 3, 0],
    }
    return mark_number(answer, [1 / 3, 1 / 3, 1 / 6, 1 / 6], mistakes)


# 11. Ensembles


@_exercise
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


@_exercise
def _fractional_rows(answer: Any) -> Mark:
    mistakes = {
        "PyMC has cut the counts 0.75 and 3.5 down to 0 and 3.": stats.beta(1, 4),
        "Every row still counts for a whole example.": stats.beta(4, 12),
        "The potential must replace the binomial, and you kept both.": stats.beta(1.75, 6.75),
    }
    return mark_draws(answer, {"z": stats.beta(1.75, 3.75)}, _of("z", mistakes))


# 12. The winner's curse


@_exercise
def _shrunk_leader(answer: Any) -> Mark:
    mistakes = {
        "The weights go by variances, and you used standard deviations.": 20 - 5 / 3,
        "The two weights are the wrong way round.": 16,
    }
    return mark_number(answer, 19, mistakes)


@_exercise
def _pooled_risks(answer: Any) -> Mark:
    observed = np.array([15.9, 18.2, 18.8, 19.5, 20.1, 20.4, 21.0, 21.7, 22.3, 23.6])
    known = _population(observed, np.full(10, 2.0), "risk", 20, 3)
    exact = {name: law for name, law in known.items() if name not in ("new", "mu")}
    alone = {f"risk[{i}]": stats.norm(x, 2) for i, x in enumerate(observed)}
    return mark_draws(answer, exact, {"Each risk ignores the others: nothing is pooled.": alone})


# 13. Any metric, and infinite classes


@_exercise
def _f1(answer: Any) -> Mark:
    mistakes = {
        "That is the precision.": stats.beta(19, 5),
        "That is the recall.": stats.beta(19, 10),
        "The true positives count twice, above and below the line.": stats.beta(19, 15),
    }
    exact = laws.from_cdf(lambda f1: stats.beta.cdf(f1 / (2 - f1), 19, 15), 0, 1)
    return mark_draws(answer, {"f1": exact}, _of("f1", mistakes))


@_exercise
def _best_slope(answer: Any) -> Mark:
    x, y = np.arange(1, 7), np.array([1, 3, 2, 5, 4, 9])

    def slope(times: int) -> Marginal:
        # The best slope is below t if the weighted loss is already rising at t.
        def below(t: float) -> Floats:
            return laws.weighted_mean_below(np.repeat(x * (y - t * x), times), 0)

        return laws.from_cdf(lambda slopes: [below(t) for t in slopes], min(y / x), max(y / x))

    twice = "The weights are Dirichlet(2, ..., 2). Dirichlet(1, ..., 1) is already the posterior."
    return mark_draws(answer, {"slope": slope(1)}, {twice: {"slope": slope(2)}})


# 14. Algorithms


@_exercise
def _correlated_folds(answer: Any) -> Mark:
    runs = [
        [2.1, -0.4, 3.0, 1.2, 0.3],
        [1.7, 2.6, -1.1, 0.9, 2.2],
        [0.1, 3.4, 1.5, -0.6, 1.9],
        [2.8, 0.5, 1.0, 2.4, -0.2],
    ]

    def posterior(c: float) -> Marginal:
        scale = np.std(runs, ddof=1) * np.sqrt(1 / 20 + c / (1 - c))
        return stats.t(df=19, loc=np.mean(runs), scale=scale)

    mistakes = {
        "That takes the twenty differences to be independent.": posterior(0),
        "The correlation is one over the folds of one run, and not of all four.": posterior(1 / 20),
        "There are four runs, but the correlation goes by the five folds.": posterior(1 / 4),
        "That is the correlation for ten folds, and here there are five.": posterior(1 / 10),
    }
    return mark_draws(answer, {"delta": posterior(1 / 5)}, _of("delta", mistakes))


@_exercise
def _win_rate(answer: Any) -> Mark:
    p = np.array([0.95, 0.8, 0.99, 0.6, 0.3, 0.9, 0.85, 0.7])[:, None]

    def under(prior: Marginal) -> Marginal:
        logs = lambda w: np.log(w * p + (1 - w) * (1 - p)).sum(axis=0)  # noqa: E731
        return laws.from_density(lambda w: prior.logpdf(w) + logs(w), 0, 1)

    mistakes = {
        _NO_PRIOR: under(stats.uniform()),
        "Add the chances of a win and of a loss first, and then take the log.": stats.beta(
            5 + p.sum(), 5 + (1 - p).sum()
        ),
        "That counts seven sure wins and one sure loss.": stats.beta(12, 6),
        "That is the prior itself. The evidence goes into a pm.Potential.": stats.beta(5, 5),
    }
    return mark_draws(answer, {"w": under(stats.beta(5, 5))}, _of("w", mistakes))


# 15. Validating an implementation


@_exercise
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


@_exercise
def _counted_once(answer: Any) -> Mark:
    def mean_of(losses: Any) -> Marginal:
        return laws.from_cdf(partial(laws.weighted_mean_below, losses), 1, 32)

    losses = [1, 2, 4, 8, 16, 32]
    twice = "Each example counts twice: once in the prior, and once in the likelihood."
    return mark_draws(answer, {"risk": mean_of(losses)}, {twice: {"risk": mean_of(losses * 2)}})


@_exercise
def _rank_histogram(answer: Any) -> Mark:
    replies = {
        "too narrow": "Draws that are too narrow pile the ranks up at both ends.",
        "too wide": "Draws that are too wide pile the ranks up in the middle.",
        "too high": "Few draws lie below the truth, so its rank is too often low.",
        "too low": "Draws that are too low lie below the truth, which makes its rank high.",
    }
    return mark_choice(answer, "too high", replies)


# 16. A study of your own


@_exercise
def _own_target(answer: Any) -> Mark:
    from ab_pymc import laboratory

    if not isinstance(answer, laboratory.Target):
        return wrong(f"Give the laboratory.Target, and not a {type(answer).__name__}.")
    exact, waits = _gamma(7, 10.5), np.array([0.8, 2.9, 0.3, 1.6, 3.9])
    draws = laboratory.run(answer, random_seed=0, progressbar=False, criticism=False).idata
    as_mean = laws.from_density(
        lambda r: _gamma(2, 1).logpdf(r) + stats.expon.logpdf(waits[:, None], 0, r).sum(axis=0),
        0,
        20,
    )
    mistakes = {
        "The rate is one over the mean wait, and you took it for the mean.": as_mean,
        _NO_DATA: _gamma(2, 1),
    }
    model = mark_draws(draws, {"rate": exact}, _of("rate", mistakes))
    stated = answer.exact.reindex(["mean rate", "sd of rate"])
    if model.passed and not np.allclose(stated, [exact.mean(), exact.std()], rtol=1e-3):
        return wrong(
            "The model is right, but the target's exact answer for 'rate' is not its posterior.",
            "SciPy's gamma takes a shape and scale=, and the scale is one over the rate.",
        )
    return model


@_exercise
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
