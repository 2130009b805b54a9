"""The reference cases: a table, a target, the right answer, and where that answer came from."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

from ab_pymc.agnostic.exact.closed_forms import (
    ClosedForm,
    DirichletReference,
    EfronReference,
    StudentReference,
)
from ab_pymc.agnostic.models.posterior import Draws, Posterior, draw_in_blocks
from ab_pymc.agnostic.problem import EPSILON, Problem
from ab_pymc.agnostic.ranks import Wins
from ab_pymc.agnostic.run import posterior_of
from ab_pymc.arguments import Floats
from ab_pymc.inference.sampling import Sampling
from ab_pymc.tables.table import Table

DRAWS = 25_000
FEWEST_DRAWS = 200
ANSWERS = Path(__file__).with_name("answers.json")
GROUPS = ("small", "options", "invariance", "large", "precision")

TARGETS: tuple[str, ...] = ("dirichlet", "bayesian-bootstrap", "bootstrap", "t")
# The large tables, with their targets and the share of the usual draws that each is worth.
_LARGE = {
    "12 predictors": (TARGETS, 0.1),
    "5,000 rows": (TARGETS, 0.004),
    "1,000 real rows": (TARGETS, 0.01),
    "200 predictors": (("dirichlet",), 0.004),
    "200 real predictors": (("bayesian-bootstrap", "bootstrap"), 0.01),
    "120 symmetric predictors": (("t",), 0.01),
}
# Risks that differ by less than this share of the table's spread count as tied. It is a few
# times the rounding of float32, so that single precision after centring is judged fairly.
_TIE = 1e-6

_RISKS_AT_ONCE = 2**22

_MOST_RESAMPLES = 100_000
_MOST_ROWS_COMPARED = 50


@dataclass(frozen=True, eq=False)
class Question:
    """What an implementation is asked.

    Attributes
    ----------
    effort
        The share of the usual draws to ask for.
    screen
        The calls of a first look, after which it is asked again only if in doubt; or 0 for all.
    core
        The columns that can win, with losses for them alone that have the same answer.
    before
        What is asked just before each call, with the same seed. Its reply is not read.
    recipe
        What made the table, if it was generated.
    """

    name: str
    group: str
    target: str
    losses: Floats
    options: Mapping[str, Any] = field(default_factory=dict)
    effort: float = 1.0
    screen: int = 0
    core: tuple[tuple[int, ...], Floats] | None = None
    prior_per_cell: float | None = None
    before: "Question | None" = None
    recipe: Any = None

    @cached_property
    def problem(self) -> Problem:
        model = self.target if self.target in ("bootstrap", "t") else "dirichlet"
        # A stated ratio, because the discount for few groups is no part of any target.
        options: dict[str, Any] = {"ess_ratio": 1.0}
        if self.target == "bayesian-bootstrap":
            options["prior_strength"] = 0
        elif self.prior_per_cell:
            options["prior_strength"] = self.prior_per_cell * 2 ** self.losses.shape[1]
        return Problem.of(Table(self.losses), False, model=model, **options | dict(self.options))

    @cached_property
    def decisive(self) -> "Question":
        """The same question of the core alone."""
        return self if self.core is None else replace(self, losses=self.core[1], core=None)

    @cached_property
    def tie(self) -> float:
        spread = np.abs(self.losses - np.median(self.losses)).mean()
        return float(max(_TIE * spread + 4 * EPSILON * np.abs(self.losses).max(), 1e-60))

    @cached_property
    def scale(self) -> float:
        """About the least spread of a leading risk, or of the difference between two."""
        losses = self.decisive.losses
        leaders = losses[:, np.argsort(losses.sum(axis=0))[:3]]
        spreads = np.hstack([leaders, leaders - np.roll(leaders, 1, axis=1)]).std(axis=0)
        return float(min(spreads[spreads > 0], default=1) / np.sqrt(len(losses)))

    @property
    def work(self) -> float:
        """About how many random numbers one draw takes, done plainly."""
        rows, predictors = self.losses.shape
        strength = self.options.get("prior_strength", 4 * (self.target == "dirichlet"))
        return float(rows + predictors + min(2.0 ** min(predictors, 30), 5 * strength * predictors))

    @cached_property
    def posterior(self) -> Posterior:
        return posterior_of(self.problem)

    @cached_property
    def exact(self) -> ClosedForm:
        return _closed_form(self.problem)

    @property
    def key(self) -> str:
        return f"{self.target}: {self.name}"

    @property
    def fingerprint(self) -> str:
        """Changes with the table or the options, so that a stored answer cannot outlive them."""
        text = json.dumps([self.losses.tolist(), dict(self.options)])
        return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Case:
    """A question with its answer, which is exact, or rests on ``draws`` independent draws.

    ``slack`` is how often each predictor is so close to the best that rounding could decide.
    """

    question: Question
    prob_best: Floats
    source: Mapping[str, Any]
    draws: float = np.inf
    slack: Floats | float = 0.0

    @property
    def mcse(self) -> Floats:
        return np.sqrt(self.prob_best * (1 - self.prob_best) / self.draws + self.draws**-2)


def questions(target: str) -> Iterator[Question]:
    """The questions that need an answer of their own."""
    tables = reference_tables()
    for name, losses in tables.items():
        targets, effort = _LARGE.get(name, (TARGETS, 1.0))
        if target in targets and (target != "dirichlet" or np.isin(losses, (0, 1)).all()):
            group = "large" if name in _LARGE else "small"
            yield Question(name, group, target, losses, effort=effort)
    settings = [("tutorial", "ess_ratio", 0.5), ("uneven counts", "ess_ratio", 0.35)]
    if target == "dirichlet":
        settings += [
            ("tutorial", "prior_strength", 0),
            ("correlated columns", "prior_strength", 10),
        ]
    for name, option, value in settings:
        title = f"{name}, {option}={value}"
        yield Question(title, "options", target, tables[name], {option: value}, effort=0.2)


def with_effort(question: Question) -> Question:
    """About the same work for a table of any size: all the draws if it is small."""
    budget = 12 if question.screen else 100
    return replace(question, effort=min(budget / question.work, 0.4 if question.screen else 1))


def shape_questions(target: str) -> Iterator[Question]:
    """Where code that merges equal rows must draw Gamma variables of large and of small shapes."""

    def shuffled(cells: Any, counts: Any) -> Floats:
        return np.random.RandomState(0).permutation(np.repeat(cells, counts, axis=0) * 1.0)

    # A 16-bit count wraps or sticks, and either changes the winner's lead.
    losses = np.repeat([[0.0, 1], [1, 0]], [2**16 + 700, 2**16 + 364], axis=0)
    yield Question("a row repeated 66,236 times", "shapes", target, losses, effort=0.008, screen=1)
    if target == "t":
        return
    for first, second in ((12, 18), (40, 52), (160, 185)):
        losses, name = shuffled(np.eye(2), [first, second]), f"counts of {first} and {second}"
        yield Question(name, "shapes", target, losses, effort=min(40 / first, 1), screen=3)
    # Two predictors err equally often, the first in one cell and the second in four, which two
    # hopeless columns part. An approximation that loses the large one's skew moves its median.
    cells = [[1, 0, 1, 1], *([0, 1, a, b] for a in (0, 1) for b in (0, 1)), [0, 0, 1, 1]]
    for count, ratio, calls in ((8, 1, 3), (32, 1, 6), (128, 1, 18), (4, 0.1, 2)):
        options, ties = ({}, max(32 - count, 0)) if ratio == 1 else ({"ess_ratio": ratio}, 240)
        losses = shuffled(cells, [count, *[count // 4] * 4, ties])
        name = f"a {'shape' if options else 'count'} of {count * ratio} against four"
        effort, core = 0.2 if options else 1.0, ((0, 1), losses[:, :2])
        if not options or target != "bootstrap":
            yield Question(name, "shapes", target, losses, options, effort, calls, core)


@cache
def cases(target: str) -> tuple[Case, ...]:
    """All the cases of a target, the smallest first."""
    answered = {question.name: _answered(question) for question in questions(target)}
    every = [*answered.values(), *_invariances(answered["correlated columns"])]
    if "heavy tails" in answered:
        every += _rescalings(answered["heavy tails"])
    return tuple(
        sorted(every, key=lambda c: (GROUPS.index(c.question.group), c.question.losses.size))
    )


def _answered(question: Question) -> Case:
    if exact := exact_prob_best(question.problem):
        return Case(question, exact[0], {"kind": "exact", "method": exact[1]})
    stored = json.loads(ANSWERS.read_text(encoding="utf-8"))
    answer = stored["answers"].get(question.key, {})
    if answer.get("fingerprint") != question.fingerprint:
        raise RuntimeError(f"No answer to {question.key}. Run make answers to remake it.")
    source = {"kind": "long run", **answer["source"], "versions": stored["versions"]}
    return Case(question, np.array(answer["prob_best"]), source, source["draws"])


def _derived(case: Case, name: str, group: str, losses: Floats) -> Case:
    question = replace(case.question, name=name, group=group, losses=losses, effort=0.2)
    return replace(case, question=question, source={**case.source, "as": case.question.name})


def _invariances(case: Case) -> list[Case]:
    losses = case.question.losses
    moved = _derived(case, "columns rotated", "invariance", np.roll(losses, 1, axis=1))
    shuffled = losses[np.random.RandomState(0).permutation(len(losses))]
    return [
        replace(moved, prob_best=np.roll(case.prob_best, 1)),
        _derived(case, "rows shuffled", "invariance", shuffled),
    ]


def _rescalings(case: Case) -> list[Case]:
    losses = case.question.losses
    return [
        _derived(case, "shifted and rescaled", "invariance", 64 * losses - 1000),
        _derived(case, "large offset", "precision", losses + 2.0**26),
        _derived(case, "tiny differences", "precision", 1 + losses * 2.0**-25),
        _derived(case, "tiny values", "precision", losses * 2.0**-20),
    ]


@cache
def reference_tables() -> dict[str, Floats]:
    """The tables by name."""
    return {
        "tutorial": _rows("00 01 10 00 11 01"),
        "one row repeated": _rows("01 01 01"),
        "one informative row": _rows("00 11 01 00 11"),
        "identical columns": _rows("00 11 00 11 00"),
        "duplicate column": _rows("1000 0100 0011"),
        "dominated column": _rows("101 010 010 001 001 001 111"),
        "correlated columns": _rows("110 110 110 001 001 001 001 010 000 111"),
        # Every pair differs on several rows. At a small ess_ratio, the weight of a lone row that
        # parted two columns would often be too small for any float to show.
        "uneven counts": _rows("110 110 110 001 001 001 001 010 010 100 101 111"),
        "real values": _dyadic([[0.31, 1.27], [2.9, 0.62], [-0.4, 0.83], [1.1, 1.75]]),
        "one outlier": _dyadic([[0.1 * i, 1.03 * i] for i in range(7)] + [[40, 0]]),
        "heavy tails": _heavy_tailed(8, 3, seed=1),
        "12 predictors": _zero_one(40, 12, seed=2),
        "5,000 rows": np.repeat(_rows("00 01 10 11"), [4000, 270, 250, 480], axis=0),
        "1,000 real rows": _heavy_tailed(1000, 5, seed=3),
        "200 predictors": _with_a_perfect_column(_zero_one(30, 200, seed=4)),
        "200 real predictors": _heavy_tailed(30, 200, seed=5),
        "120 symmetric predictors": _circulant(_heavy_tailed(120, 1, seed=6)[:, 0]),
    }


def _rows(text: str) -> Floats:
    return np.array([list(row) for row in text.split()], dtype=float)


def _dyadic(values: object) -> Floats:
    return np.round(np.array(values, dtype=float) * 1024) / 1024


def _zero_one(rows: int, predictors: int, seed: int) -> Floats:
    random = np.random.RandomState(seed)
    return (random.rand(rows, 1) + random.rand(rows, predictors) > 1.2).astype(float)


def _heavy_tailed(rows: int, predictors: int, seed: int) -> Floats:
    random = np.random.RandomState(seed)
    return _dyadic((random.rand(rows, 1) ** -0.5) * random.rand(rows, predictors) ** -0.4)


def _with_a_perfect_column(losses: Floats) -> Floats:
    """Only the prior can beat it, and it and its rival lie beyond a 64-bit code for a row."""
    losses[:, [100, 150]] = 0
    losses[0, 150] = 1
    return losses


def _circulant(column: Floats) -> Floats:
    return np.column_stack([np.roll(column, shift) for shift in range(len(column))])


def answer(question: Question, draws: int, sampling: Sampling) -> Case:
    """The draws are the check's own, so ``compare`` can be validated like anyone's code."""
    columns, core = list(range(question.losses.shape[1])), question
    if question.core is not None:
        columns, core = list(question.core[0]), question.decisive
    prob_best, slack = np.zeros((2, question.losses.shape[1]))
    # A formula cannot say how often rounding hides the winner, except for a pair.
    if (len(columns) == 2 or question.core) and (exact := exact_prob_best(core.problem)):
        prob_best[columns] = exact[0]
        if len(columns) == 2 and core.exact.has_pairs:
            near, tied = (core.exact.pair(0, 1, rope).equivalent for rope in (question.tie, 0))
            slack[columns] = max(near - tied, 0)
        return Case(question, prob_best, {"kind": "exact", "method": exact[1]}, slack=slack)
    batches = -(-draws * len(columns) // _RISKS_AT_ONCE)
    each = replace(sampling, draws=-(-draws // batches), chains=1, progressbar=False)
    for batch in range(batches):
        regret = draw_in_blocks(
            lambda rng, rows: Draws(*core.exact.fresh_draws(rng, rows.stop - rows.start)),
            each.branch("answer", question.name, draws, batch),
            predictors=len(columns),
            width=core.exact.width,
        ).regret
        close = regret <= question.tie
        prob_best[columns] += Wins(regret).prob_best() / batches
        slack[columns] += (close & (close & (regret > 0)).any(1, keepdims=True)).mean(0) / batches
    source = {"kind": "long run", "draws": each.draws * batches, "seed": sampling.seed}
    return Case(question, prob_best, source, each.draws * batches, slack)


def _closed_form(problem: Problem) -> ClosedForm:
    """The papers' models have no strata to look for."""
    others = {"t": StudentReference, "bootstrap": EfronReference}
    return others.get(problem.model, DirichletReference)(problem)


def exact_prob_best(problem: Problem) -> tuple[Floats, str] | None:
    """The answer and how it was found, or None if it takes sampling."""
    losses = problem.table.values
    is_plain = problem.table.groups is None
    if is_plain and _is_symmetric(losses):
        return np.full(losses.shape[1], 1 / losses.shape[1]), "symmetry"
    if problem.model == "bootstrap":
        return _efron(losses, EfronReference(problem).picks) if is_plain else None
    if losses.shape[1] == 2:
        pair = _closed_form(problem).pair(0, 1)
        return np.array([pair.first, pair.second]) + pair.equivalent / 2, "the pair's closed form"
    is_rubin = problem.model == "dirichlet" and problem.prior_strength == 0
    if is_plain and is_rubin and len(losses) <= _MOST_ROWS_COMPARED:
        return _without_twins_and_dominated(problem)
    return None


def _is_symmetric(losses: Floats) -> bool:
    """Whether rotating the columns only reorders the rows."""
    if np.ptp(losses.sum(axis=0)):
        return False
    return sorted(losses.tolist()) == sorted(np.roll(losses, 1, axis=1).tolist())


def _without_twins_and_dominated(problem: Problem) -> tuple[Floats, str] | None:
    """Without a prior, twins split one share and a dominated column has none."""
    columns, which, twins = np.unique(
        problem.table.values.T, axis=0, return_inverse=True, return_counts=True
    )
    alive = np.array([(columns <= column).all(axis=1).sum() == 1 for column in columns])
    if not 1 < alive.sum() < len(which):
        return None
    smaller = Problem.of(Table(columns[alive].T), False, 0, None, problem.ess_ratio)
    if (found := exact_prob_best(smaller)) is None:
        return None
    shares = np.zeros(len(columns))
    shares[alive] = found[0]
    return (shares / twins)[which], f"{found[1]}, without duplicate and dominated columns"


def _efron(losses: Floats, size: int) -> tuple[Floats, str] | None:
    rows, counts = np.unique(losses - losses[:, :1], axis=0, return_counts=True)
    if rows.tolist() == [[0, -1], [0, 0], [0, 1]]:
        return _efron_zero_one_pair(counts / len(losses), size), "binomial sums"
    is_dyadic = (losses * 2**30 % 1 == 0).all()  # or equal sums could round apart
    if not is_dyadic or math.comb(size + len(rows) - 1, size) > _MOST_RESAMPLES:
        return None
    # Stars and bars: every way to pick ``size`` rows, as counts of the distinct ones.
    bars = np.array(list(combinations(range(size + len(rows) - 1), len(rows) - 1)), dtype=int)
    picks = np.diff(bars, axis=1, prepend=-1, append=size + len(rows) - 1) - 1
    logs = special.gammaln(size + 1) - special.gammaln(picks + 1).sum(axis=1)
    chances = np.exp(logs + picks @ np.log(counts / len(losses)))
    return Wins(picks @ rows).prob_best(chances), "enumeration"


def _efron_zero_one_pair(shares: Floats, size: int) -> Floats:
    from scipy.stats import binom

    only_first_errs, agree, _ = shares
    differ = np.arange(size + 1)
    errors = binom(differ, only_first_errs / (1 - agree))
    wins = (errors.cdf((differ - 1) // 2) + errors.cdf(differ // 2)) / 2  # a tie counts half
    first = binom(size, 1 - agree).pmf(differ) @ wins
    return np.array([first, 1 - first])
