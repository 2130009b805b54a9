"""Known ways to get Agnostic Bayes wrong, each reproduced, so that a failure can be named."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ab_pymc.agnostic.exact.closed_forms import StudentReference
from ab_pymc.agnostic.ranks import Wins
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.judge import two_sample_z
from ab_pymc.inference.sampling import Sampling
from ab_pymc.messages import option
from ab_pymc.validation.cases import TARGETS, Question
from ab_pymc.validation.examination import Outcome

_DRAWS = 20_000
_SAMPLING = Sampling(_DRAWS, 1, 0, False)
_MATCH = 4.5  # standard errors
_REPRODUCED = ("small", "options", "invariance", "large")
_MOST_PREDICTORS = 4  # the reproductions list all 2^d corners


@dataclass(frozen=True)
class Mistake:
    """``prob_best`` is what an implementation with just this mistake would answer."""

    description: str
    prob_best: Callable[[Question], Floats]
    targets: tuple[str, ...] = TARGETS


def suggestions(outcomes: Sequence[Outcome]) -> list[str]:
    """The mistakes that would give the same answers, right and wrong, as the implementation."""
    failed = [outcome for outcome in outcomes if outcome.reason]
    if failed and all(outcome.case.question.group == "precision" for outcome in failed):
        return [
            "precision: single-precision sums without centring the losses first, or a tolerance "
            "for ties that does not scale with the differences"
        ]
    evidence = [
        outcome
        for outcome in outcomes
        if outcome.prob_best is not None
        and len(outcome.prob_best) <= _MOST_PREDICTORS
        and outcome.case.question.group in _REPRODUCED
        and not outcome.case.question.prior_per_cell
        and "bounds" not in outcome.case.question.options
    ]
    evidence.sort(key=lambda outcome: (not outcome.reason, -outcome.error))
    if not evidence or not evidence[0].reason:
        return []
    target = evidence[0].case.question.target
    found = [m.description for m in MISTAKES if target in m.targets and _explains(m, evidence)]
    return [text.format(declared=option("prior_per_cell", 1)) for text in found]


def _explains(mistake: Mistake, evidence: Sequence[Outcome]) -> bool:
    for outcome in evidence:
        try:
            mistaken = mistake.prob_best(outcome.case.question)
        except InputError:  # the mistake leaves no table to compare
            continue
        assert outcome.prob_best is not None
        z = two_sample_z(outcome.prob_best, outcome.effective_draws, mistaken, _DRAWS)
        closer = np.abs(outcome.prob_best - mistaken).max() < outcome.error / 2
        if np.abs(z).max() > _MATCH or (outcome is evidence[0] and not closer):
            return False
    return True


def _rng() -> np.random.Generator:
    return _SAMPLING.rng("mistake")


def _best(risks: Floats) -> Floats:
    return Wins(risks.round(12)).prob_best()


def _risks(question: Question) -> Floats:
    return question.posterior.draw(_SAMPLING).risk


def _instead(question: Question, **changes: object) -> Floats:
    return _best(_risks(replace(question, **changes)))  # type: ignore[arg-type]


def _with_option(question: Question, **options: float) -> Floats:
    return _instead(question, options={**question.options, **options})


def _ties_to(question: Question, step: int) -> Floats:
    winners = _risks(question).round(12)[:, ::step].argmin(axis=1)
    return np.bincount(winners, minlength=question.losses.shape[1])[::step] / _DRAWS


def _normal(question: Question) -> Floats:
    """The right mean and covariance; for the t model, the scale matrix as the covariance."""
    columns, is_t = np.arange(question.losses.shape[1]), question.target == "t"
    spread = StudentReference(question.problem).scale_matrix if is_t else question.exact.covariance
    covariance = spread(columns, columns)
    return _best(
        _rng().multivariate_normal(_risks(question).mean(axis=0), covariance, _DRAWS).round(6)
    )


def _t_with_nu(question: Question) -> Floats:
    exact, columns = StudentReference(question.problem), np.arange(question.losses.shape[1])
    centre = [exact.quantile(j, 0.5) for j in range(len(columns))]
    root = np.linalg.cholesky(exact.df * exact.scale_matrix(columns, columns))
    chi = np.sqrt(_rng().chisquare(exact.df + len(columns) - 1, (_DRAWS, 1)))
    return _best(centre + _rng().spawn(1)[0].standard_normal((_DRAWS, len(root))) @ root.T / chi)


def _dirichlet(
    question: Question,
    masses: Callable[[Floats, float], Floats] = lambda counts, ratio: counts * ratio,
    unseen_at_mean: bool = False,
) -> Floats:
    """A plain Dirichlet draw, with other data ``masses`` or the unseen corners at their mean."""
    problem = question.problem
    rows, counts = np.unique(question.losses, axis=0, return_counts=True)
    weights, d = masses(counts.astype(float), problem.ess_ratio), rows.shape[1]
    if problem.prior_strength:
        corners = (np.arange(2**d)[:, None] >> np.arange(d) & 1).astype(float)
        unseen = ~(corners[:, None] == rows).all(axis=2).any(axis=1)
        if unseen_at_mean and unseen.any():
            corners[unseen] = corners[unseen].mean(axis=0)
        rows = np.vstack([rows, corners])
        weights = np.append(weights, np.full(2**d, problem.prior_strength / 2**d))
    return _best(_rng().standard_gamma(weights, (_DRAWS, len(weights))) @ rows)


def _uniform_weights(question: Question) -> Floats:
    rows, counts = np.unique(question.losses, axis=0, return_counts=True)
    rng = _rng()
    sums = [  # a sum of many uniform numbers is as good as normal
        rng.random((n, _DRAWS)).sum(axis=0)
        if n < 50
        else rng.normal(n / 2, (n / 12) ** 0.5, _DRAWS)
        for n in counts
    ]
    return _best(np.transpose(sums) @ rows)


def _wrapped_counts(question: Question) -> Floats:
    rows, counts = np.unique(question.losses, axis=0, return_counts=True)
    return _instead(question, losses=rows.repeat(counts % 256, axis=0))


_WEIGHTED = ("dirichlet", "bayesian-bootstrap")
_PRIOR = ("dirichlet",)
MISTAKES = [
    Mistake(
        "correlation ignored: each predictor is drawn on its own, where all must share the weights",
        lambda q: _best(_rng().permuted(_risks(q), axis=0)),
    ),
    Mistake("ties given to the first column, as argmin does", lambda q: _ties_to(q, 1)),
    Mistake("ties given to the last column", lambda q: _ties_to(q, -1)),
    Mistake("the largest risk taken for the best", lambda q: _best(-_risks(q))),
    Mistake(
        "Efron's bootstrap (resampled rows) in place of Dirichlet weights",
        lambda q: _instead(
            q, target="bootstrap", options={"ess_ratio": q.options.get("ess_ratio", 1)}
        ),
        _WEIGHTED,
    ),
    Mistake(
        "Rubin's bootstrap (Dirichlet weights) in place of the target",
        lambda q: _instead(q, target="bayesian-bootstrap"),
        ("bootstrap", "t"),
    ),
    Mistake(
        "a prior of 1 for each of the 2^d cells, where 4 is the total over all of them. If that "
        "is meant, declare it with {declared}",
        lambda q: _with_option(
            q, prior_strength=q.options.get("prior_strength", 2 ** q.losses.shape[1])
        ),
        _PRIOR,
    ),
    Mistake(
        "the prior left out, or replaced by its mean",
        lambda q: _with_option(q, prior_strength=0),
        _PRIOR,
    ),
    Mistake("prior_strength ignored", lambda q: _with_option(q, prior_strength=4), _PRIOR),
    Mistake(
        "the prior on unseen loss vectors replaced by its mean",
        lambda q: _dirichlet(q, unseen_at_mean=True),
        _PRIOR,
    ),
    Mistake(
        "fractional counts truncated: ess_ratio times a count must stay a real number",
        lambda q: _dirichlet(q, lambda counts, ratio: np.floor(counts * ratio)),
        _WEIGHTED,
    ),
    Mistake("ess_ratio ignored", lambda q: _with_option(q, ess_ratio=1)),
    Mistake(
        "rows de-duplicated without their counts",
        lambda q: _instead(q, losses=np.unique(q.losses, axis=0)),
    ),
    Mistake("overflow: counts of rows kept in 8-bit integers", _wrapped_counts),
    Mistake("a normal approximation in place of the distribution", _normal),
    Mistake(
        "uniform numbers as weights, where a Dirichlet draw needs exponential ones",
        _uniform_weights,
        ("bayesian-bootstrap",),
    ),
    Mistake("degrees of freedom nu, where they are nu - d + 1", _t_with_nu, ("t",)),
]
