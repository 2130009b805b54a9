"""The reference cases as one JSON file, for a test suite in any language."""

import json
from typing import Any

import numpy as np

from ab_pymc import __version__, conjugate
from ab_pymc.agnostic.exact import prob_beats
from ab_pymc.inference.significance import FALSE_ALARM, z_limit
from ab_pymc.validation.cases import TARGETS, Case, cases
from ab_pymc.validation.verdict import RESOLUTION
from ab_pymc.writing import PathLike, replacing

FORMAT_VERSION = 1
_DRAWS = {"small": 1_000_000, "large": 10_000}
_OTHER_DRAWS = 200_000
_RELATIVE_TOLERANCE = 1e-9

_THEOREM = [
    (1, 2, (1, 1)),
    (2, 1, (1, 1)),
    (0, 3, (1, 1)),
    (0, 0, (1, 1)),
    (0.5, 1, (1, 1)),
    (1, 2, (0.5, 3)),
    (250, 270, (1, 1)),
    (60, 2, (1, 1)),
    (1_000_000, 1_001_000, (1, 1)),
]
_FAR = [1e6 + 1, 1e6 + 2, 1e6 + 3]  # a sum of raw squares loses its digits here
_UPDATES: list[tuple[conjugate.Family, dict[str, Any]]] = [
    (conjugate.BetaBinomial(1, 1), {"successes": 7, "trials": 10}),
    (conjugate.BetaBinomial(0.5, 2), {"successes": 0, "trials": 4}),
    (conjugate.DirichletMultinomial(np.ones(3)), {"counts": [0, 5, 0]}),
    (conjugate.GammaPoisson(2, 0.5), {"counts": [0, 3, 4]}),
    (conjugate.NormalKnownVariance(0, 2, 3), {"x": [1, 2, 3]}),
    (conjugate.NormalKnownMean(2, 3, 1), {"x": [1, 2, 4]}),
    (conjugate.NormalInverseGamma(0, 1, 1, 1), {"x": [1, 2, 3]}),
    (conjugate.NormalInverseGamma(1e6, 1, 1, 1), {"x": [x + 0.1 for x in _FAR]}),
    (conjugate.NormalWishart(np.zeros(2), 1, 2, np.eye(2)), {"x": [[1, 2], [2, 1], [3, 3]]}),
    (
        conjugate.LinearRegression(np.zeros(2), np.eye(2), 2, 1),
        {"x": [[1, 0], [1, 1], [1, 2]], "y": [1, 3, 4]},
    ),
]


def export_cases(path: PathLike, target: str | None = None) -> int:
    """Write the cases of one target or of all, with the exact ones; return how many there are."""
    sections = {
        "cases": [
            _sampled(case) for each in ([target] if target else TARGETS) for case in cases(each)
        ],
        "theorem_4_1": [_theorem(*case) for case in _THEOREM],
        "conjugate": [_update(*case) for case in _UPDATES],
    }
    head = {
        "format": "ab_pymc validation cases",
        "format_version": FORMAT_VERSION,
        "ab_pymc_version": __version__,
        "false_alarm": FALSE_ALARM,
        "about": (
            "In 'cases', rows of losses are examples. An estimate of prob_best from 'draws' "
            "independent draws must lie within 'tolerance' of it, for each predictor. A correct "
            "implementation then fails a target's cases with probability at most false_alarm. "
            "The other sections are exact, to within relative_tolerance."
        ),
    }
    parts = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in head.items()]
    for key, items in sections.items():  # a case a line, so that a vendored copy diffs well
        lines = ",\n".join(json.dumps(item, default=np.ndarray.tolist) for item in items)
        parts.append(f'"{key}": [\n{lines}\n]')
    with replacing(path) as scratch:
        scratch.write_text("{\n" + ",\n".join(parts) + "\n}\n", encoding="utf-8")
    return sum(map(len, sections.values()))


def _sampled(case: Case) -> dict[str, Any]:
    question, p = case.question, case.prob_best
    draws = _DRAWS.get(question.group, _OTHER_DRAWS)
    z = z_limit(FALSE_ALARM / len(cases(question.target)), len(p))
    # The second term is for rare events, whose counts are far from normal.
    tolerance = z * np.sqrt(p * (1 - p) / draws + case.mcse**2) + z**2 / (2 * draws) + RESOLUTION
    return {
        "name": question.name,
        "target": question.target,
        "group": question.group,
        "options": dict(question.options),
        "prob_best": p,
        "draws": draws,
        "tolerance": tolerance.round(6),
        "source": dict(case.source),
        "losses": question.losses,
    }


def _theorem(first: float, second: float, prior: tuple[float, float]) -> dict[str, Any]:
    return {
        "only_first_errs": first,
        "only_second_errs": second,
        "prior": prior,
        "first_beats_second": prob_beats(first, second, prior=prior),
        "relative_tolerance": _RELATIVE_TOLERANCE,
        "source": {"kind": "exact", "method": "the Beta CDF at 1/2"},
    }


def _update(prior: conjugate.Family, data: dict[str, Any]) -> dict[str, Any]:
    def fields(family: conjugate.Family) -> dict[str, Any]:
        return {name: value for name, value in family._fields().items() if value is not None}

    return {
        "family": type(prior).__name__,
        "prior": fields(prior),
        "data": data,
        "posterior": fields(prior.update(**data)),
        "log_evidence": prior.log_evidence(**data),
        "relative_tolerance": _RELATIVE_TOLERANCE,
        "source": {"kind": "exact", "method": "the conjugate update"},
    }
