"""The parts of the method that have exact answers: their cases, and judging by a tolerance."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import Any

import numpy as np
from scipy import special

from ab_pymc import conjugate
from ab_pymc.agnostic.exact.pairs import prob_beats
from ab_pymc.arguments import Floats
from ab_pymc.validation.cases import Question, questions, shape_questions
from ab_pymc.validation.examination import CaseRow
from ab_pymc.validation.family import Limits, design
from ab_pymc.validation.implementation import CaseError, Implementation, Request, replies_to
from ab_pymc.validation.replies import numbers, step_of

TOLERANCE = 1e-6
# Each target's random cases, by how large they are.
SIZES = (1, 2, 3, 5, 7, 8, 9, 17, 31, 33, 64, 65, 129, 257, 1025)
_EVIDENCE = "log_evidence"


@dataclass(frozen=True, eq=False)
class ExactCase:
    """``answer`` makes the parts of the right reply, by name."""

    name: str
    group: str
    request: Request
    answer: Callable[[], Mapping[str, Any]]
    size: tuple[int, ...] = (1, 1)


@dataclass(frozen=True)
class ExactTarget:
    """``positional`` are a function's arguments. ``random`` makes them and its options, for a size.

    ``answer`` takes both, and ``fixed`` are chosen ones that are always tried.
    """

    positional: tuple[str, ...]
    answer: Callable[..., Mapping[str, Any]]
    random: Callable[[np.random.Generator, int], dict[str, Any]]
    fixed: Sequence[dict[str, Any]] = ()
    measured: str = ""  # the argument whose shape is the case's size


def exact_cases(target: str, limits: Limits) -> list[ExactCase | Question]:
    """The built-in cases. Those of the pairwise matrix are tables, as for a sampler."""
    if target == "pairwise":
        generated = (recipe.question() for recipe in design(target, limits))
        return [*questions("dirichlet"), *shape_questions("dirichlet"), *generated]
    rng, exact = np.random.default_rng(2012), EXACT_TARGETS[target]
    chosen = [_case(target, f"chosen {n + 1}", "chosen", x) for n, x in enumerate(exact.fixed)]
    sized = (
        _case(target, f"size {size}, {turn}", "sizes", exact.random(rng, size))
        for size in SIZES
        for turn in ("first", "second")
    )
    return [*chosen, *sized]


def random_case(name: str, target: str, rng: np.random.Generator) -> ExactCase:
    """One more, for the search."""
    size = int(np.exp(rng.uniform(0, np.log(SIZES[-1]))))
    return _case(target, name, "search", EXACT_TARGETS[target].random(rng, size))


def pairwise_case(question: Question) -> ExactCase:
    """A table as a case of the pairwise matrix."""
    before = pairwise_case(question.before).request if question.before else None
    request = Request("pairwise", {"losses": question.losses}, question.options, before=before)
    return ExactCase(
        question.name,
        question.group,
        request,
        cache(lambda: {"pairwise": question.exact.pairwise(0.0)}),
        question.losses.shape,
    )


def _case(target: str, name: str, group: str, values: dict[str, Any]) -> ExactCase:
    exact = EXACT_TARGETS[target]
    positional = {key: values[key] for key in exact.positional}
    named = {key: value for key, value in values.items() if key not in positional}
    request = Request(target, positional, named)
    measured = values.get(exact.measured, 0)
    measured = next(iter(measured.values())) if isinstance(measured, dict) else measured
    size = (*np.shape(measured), 1, 1)[:2]
    return ExactCase(name, group, request, cache(partial(exact.answer, **values)), size)


type Reply = dict[str, Floats] | CaseError


def exact_replies(implementation: Implementation, cases: Sequence[ExactCase]) -> Iterator[Reply]:
    """Each reply's parts, by name. After a fatal error there are no more."""
    for case in cases:
        try:
            (reply,) = replies_to(implementation, [case.request])
            yield _parts(reply, case.answer())
        except CaseError as error:
            yield error
            if error.fatal:
                return


def rounding_of(replies: Sequence[Reply]) -> float:
    """The step to which all the replies were rounded, if it is coarser than our tolerance."""
    parts = [x.ravel() for each in replies if isinstance(each, dict) for x in each.values()]
    digits = np.concatenate([np.empty(0), *parts])
    return step_of(digits, range(3, 7)) if (digits * 100 % 1 > 1e-6).sum() > 2 else 0.0


def judge_exactly(case: ExactCase, reply: Reply, tolerance: float, step: float = 0.0) -> CaseRow:
    """The tolerance is absolute for numbers up to 1, and relative beyond."""
    expected, request = case.answer(), case.request
    shown = {"losses": request.positional.get("losses"), "given": request.positional}
    shown |= {"options": request.named, "expected": _plain(expected), "got": None}
    if isinstance(reply, CaseError):
        return CaseRow(case.name, case.group, str(reply), case.size, shown=shown)
    error, reason = 0.0, ""
    for name, got in reply.items():
        right = np.asarray(expected[name], dtype=float)
        gaps = np.maximum(np.abs(got - right) - step / 2, 0) / np.maximum(np.abs(right), 1)
        if gaps.max() > max(error, tolerance):
            at = np.unravel_index(gaps.argmax(), gaps.shape)
            where = f"{name}{[int(i) for i in at] or ''}"
            reason = f"{where} is {got[at]:.9g}, not {right[at]:.9g}, to within {tolerance:g}"
        error = max(error, float(gaps.max()))
    shown["got"] = _plain(reply)
    return CaseRow(case.name, case.group, reason, case.size, error, tolerance + step / 2, shown)


def leaves_out_evidence(target: str, replies: Sequence[Reply]) -> bool:
    return target in FAMILIES and any(isinstance(r, dict) and _EVIDENCE not in r for r in replies)


def _plain(parts: Mapping[str, Any]) -> Any:
    return next(iter(parts.values())) if len(parts) == 1 else dict(parts)


def _parts(reply: Any, expected: Mapping[str, Any]) -> dict[str, Floats]:
    if not isinstance(reply, Mapping):
        if len(expected) > 1:
            raise CaseError(f"its reply is {reply!r:.60}, not a dict of {', '.join(expected)}")
        reply = dict.fromkeys(expected, reply)
    if isinstance(reply.get("posterior"), Mapping):
        reply = {**reply, **reply["posterior"]}
    parts = {}
    for name, right in expected.items():
        if name in reply:
            parts[name] = numbers(reply[name]).copy()
            if reply[name] is None or parts[name].shape != np.shape(right):
                raise CaseError(f"{name} has shape {parts[name].shape}, not {np.shape(right)}")
        elif name != _EVIDENCE:
            raise CaseError(f"its reply has no {name!r}")
    return parts


def _theorem(**counts: Any) -> dict[str, Any]:
    return {"first_beats_second": prob_beats(**counts)}


def _random_counts(rng: np.random.Generator, size: int) -> dict[str, Any]:
    first, second = rng.poisson(size**2, 2) * rng.choice([1, 1, 0.35])
    prior = {"prior": tuple(rng.integers(1, 12, 2) / 4)} if rng.random() < 0.3 else {}
    return {"only_first_errs": float(first), "only_second_errs": float(second), **prior}


THEOREM: list[dict[str, Any]] = [
    {"only_first_errs": first, "only_second_errs": second, **({"prior": prior} if prior else {})}
    for first, second, prior in [
        (1, 2, None),
        (2, 1, None),
        (0, 3, None),
        (0, 0, None),
        (0.5, 1, None),
        (1, 2, (0.5, 3)),
        (250, 270, None),
        (60, 2, None),
        (1_000_000, 1_001_000, None),
    ]
]


def _poisson_binomial(probabilities: Floats) -> dict[str, Any]:
    wins = reduce(np.convolve, ([1 - p, p] for p in probabilities), np.ones(1))
    won = np.arange(len(wins))
    return {"first": wins @ special.betainc(won[::-1] + 1, won + 1, 0.5)}


def _random_chances(rng: np.random.Generator, size: int) -> dict[str, Any]:
    chances = rng.beta(0.5, 0.5, size)
    return {"probabilities": np.where(rng.random(size) < 0.1, chances.round(), chances)}


def _average(weights: Floats, predictions: Floats) -> dict[str, Any]:
    return {"average": predictions @ weights}


def _vote(weights: Floats, predictions: Any, cost: Floats | None = None) -> dict[str, Any]:
    classes = np.arange(predictions.max() + 1 if cost is None else len(cost))
    support = (predictions[:, None, :] == classes[:, None]) @ weights
    return {"vote": support.argmax(axis=1) if cost is None else (support @ cost).argmin(axis=1)}


def _decision(probabilities: Floats, cost: Floats) -> dict[str, Any]:
    return {"decision": (probabilities @ cost).argmin(axis=1)}


def _random_predictions(rng: np.random.Generator, size: int, labels: bool) -> dict[str, Any]:
    weights = rng.dirichlet(np.full(min(size + 1, 300), 0.5))
    shape, classes = (int(rng.choice([33, 64, 257])), len(weights)), int(rng.choice([2, 3, 5, 300]))
    if not labels:
        return {"weights": weights, "predictions": rng.normal(2, 3, shape)}
    predictions = classes - 1 - rng.integers(min(classes, 5), size=shape)
    cost = rng.exponential(size=(classes, classes)) * (1 - np.eye(classes))
    options = {"cost": cost} if classes < 300 and rng.random() < 0.5 else {}
    return {"weights": weights, "predictions": predictions, **options}


def _random_decision(rng: np.random.Generator, size: int) -> dict[str, Any]:
    truths = int(rng.integers(2, 10))
    actions = int(rng.choice([truths, truths, truths + 1, 2]))
    probabilities = rng.dirichlet(np.full(truths, 0.5), size + 8)
    return {"probabilities": probabilities, "cost": rng.exponential(size=(truths, actions))}


def parameters_of(family: conjugate.Family) -> dict[str, Any]:
    return {name: value for name, value in family._fields().items() if value is not None}


def _update(kind: Any, prior: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
    family = kind(**prior)
    known = ("noise_sd", "known_mean")  # these are no parameters of the posterior
    posterior = {k: v for k, v in parameters_of(family.update(**data)).items() if k not in known}
    return posterior | {_EVIDENCE: family.log_evidence(**data)}


def _random_update(kind: Any, rng: np.random.Generator, size: int) -> dict[str, Any]:
    a, b, c = (float(each) for each in rng.integers(1, 24, 3) / 4)
    mu, dims = float(rng.integers(-8, 9) / 2), int(rng.integers(2, 5))
    x, root = rng.normal(rng.normal(0, 3), 2, (size, dims)), rng.normal(size=(dims, dims))
    centre, matrix = rng.normal(size=dims), root @ root.T + np.eye(dims)
    shares = rng.dirichlet(np.ones(dims))
    made: dict[Any, tuple[tuple[Any, ...], dict[str, Any]]] = {
        conjugate.BetaBinomial: (
            (a, b),
            {"successes": int(rng.binomial(size**2, shares[0])), "trials": size**2},
        ),
        conjugate.DirichletMultinomial: (
            (1 + centre**2,),
            {"counts": rng.multinomial(size**2, shares)},
        ),
        conjugate.GammaPoisson: ((a, b), {"counts": rng.poisson(c**3, size)}),
        conjugate.NormalKnownVariance: ((mu, a, b), {"x": x[:, 0]}),
        conjugate.NormalKnownMean: ((a, b, mu), {"x": x[:, 0]}),
        conjugate.NormalInverseGamma: ((mu, a, b, c), {"x": x[:, 0]}),
        conjugate.NormalWishart: ((centre, a, dims + b, matrix), {"x": x}),
        conjugate.LinearRegression: (
            (centre, matrix, a, b),
            {"x": x, "y": x @ shares + rng.normal(size=size)},
        ),
    }
    return {"prior": parameters_of(kind(*made[kind][0])), "data": made[kind][1]}


_FAR = [1e6 + 1, 1e6 + 2, 1e6 + 3]  # a sum of raw squares loses its digits here
UPDATES: list[tuple[conjugate.Family, dict[str, Any]]] = [
    (conjugate.BetaBinomial(1, 1), {"successes": 7, "trials": 10}),
    (conjugate.BetaBinomial(0.5, 2), {"successes": 0, "trials": 4}),
    (conjugate.DirichletMultinomial(np.ones(3)), {"counts": np.array([0, 5, 0])}),
    (conjugate.GammaPoisson(2, 0.5), {"counts": np.array([0, 3, 4])}),
    (conjugate.NormalKnownVariance(0, 2, 3), {"x": np.array([1.0, 2, 3])}),
    (conjugate.NormalKnownMean(2, 3, 1), {"x": np.array([1.0, 2, 4])}),
    (conjugate.NormalInverseGamma(0, 1, 1, 1), {"x": np.array([1.0, 2, 3])}),
    (conjugate.NormalInverseGamma(1e6, 1, 1, 1), {"x": np.array(_FAR) + 0.1}),
    (
        conjugate.NormalWishart(np.zeros(2), 1, 2, np.eye(2)),
        {"x": np.array([[1.0, 2], [2, 1], [3, 3]])},
    ),
    (
        conjugate.LinearRegression(np.zeros(2), np.eye(2), 2, 1),
        {"x": np.array([[1.0, 0], [1, 1], [1, 2]]), "y": np.array([1.0, 3, 4])},
    ),
]
FAMILIES = {
    "beta-binomial": conjugate.BetaBinomial,
    "dirichlet-multinomial": conjugate.DirichletMultinomial,
    "gamma-poisson": conjugate.GammaPoisson,
    "normal-known-variance": conjugate.NormalKnownVariance,
    "normal-known-mean": conjugate.NormalKnownMean,
    "normal-inverse-gamma": conjugate.NormalInverseGamma,
    "normal-wishart": conjugate.NormalWishart,
    "linear-regression": conjugate.LinearRegression,
}
EXACT_TARGETS: dict[str, ExactTarget] = {
    "theorem-4.1": ExactTarget(
        ("only_first_errs", "only_second_errs"), _theorem, _random_counts, THEOREM
    ),
    **{
        name: ExactTarget(
            ("prior", "data"),
            partial(_update, kind),
            partial(_random_update, kind),
            [{"prior": parameters_of(f), "data": data} for f, data in UPDATES if type(f) is kind],
            "data",
        )
        for name, kind in FAMILIES.items()
    },
    "poisson-binomial": ExactTarget(
        ("probabilities",),
        _poisson_binomial,
        _random_chances,
        [{"probabilities": np.array(each)} for each in ([0.5], [1.0, 1, 1], [0.0, 1], [0.9, 0.2])],
        "probabilities",
    ),
    "average": ExactTarget(
        ("weights", "predictions"),
        _average,
        partial(_random_predictions, labels=False),
        measured="predictions",
    ),
    "vote": ExactTarget(
        ("weights", "predictions"),
        _vote,
        partial(_random_predictions, labels=True),
        measured="predictions",
    ),
    "decision": ExactTarget(
        ("probabilities", "cost"), _decision, _random_decision, measured="probabilities"
    ),
}
