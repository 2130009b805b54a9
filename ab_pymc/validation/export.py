"""The reference cases as one JSON file, for a test suite in any language."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ab_pymc import __version__, conjugate
from ab_pymc.agnostic.exact.pairs import prob_beats
from ab_pymc.inference.judge import FALSE_ALARM, z_limit
from ab_pymc.inference.sampling import Sampling
from ab_pymc.validation.cases import DRAWS, TARGETS, Case, Question, answer, cases, shape_questions
from ab_pymc.validation.exact_targets import (
    THEOREM,
    TOLERANCE,
    UPDATES,
    exact_cases,
    pairwise_case,
    parameters_of,
)
from ab_pymc.validation.examination import RESOLUTION
from ab_pymc.validation.family import Limits, design
from ab_pymc.validation.recipes import PLANTED
from ab_pymc.validation.shrinking import runs_of
from ab_pymc.validation.validate import ALL_TARGETS
from ab_pymc.writing import PathLike, replacing

FORMAT_VERSION = 1
_DRAWS = {"small": 1_000_000, "large": 10_000}
_OTHER_DRAWS = 200_000
_RELATIVE_TOLERANCE = 1e-9
_MOST_NUMBERS = 30_000  # in one entry. Larger ones would make the file too heavy to vendor


def export_cases(path: PathLike, target: str | None = None) -> int:
    """Write the cases of one target or of all; return how many there are."""
    targets = [target] if target else ALL_TARGETS
    samplers = [each for each in targets if each in TARGETS]
    exact = [each for each in targets if each not in TARGETS]
    sections = {
        "cases": [_sampled(case, len(cases(each))) for each in samplers for case in cases(each)],
        "sized_cases": [entry for each in samplers for entry in _sized(each)],
        "theorem_4_1": [_theorem(**case) for case in THEOREM],
        "conjugate": [_update(*case) for case in UPDATES],
        "exact_cases": [entry for each in exact for entry in _exact(each)],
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
            "The same holds for 'sized_cases', where each row of 'rows' stands 'repeats' times. "
            "The other sections are exact, to within their tolerance."
        ),
    }
    parts = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in head.items()]
    for key, items in sections.items():  # a case a line, so that a vendored copy diffs well
        lines = ",\n".join(json.dumps(item, default=lambda array: array.tolist()) for item in items)
        parts.append(f'"{key}": [\n{lines}\n]')
    with replacing(path) as scratch:
        scratch.write_text("{\n" + ",\n".join(parts) + "\n}\n", encoding="utf-8")
    return sum(map(len, sections.values()))


def _sampled(case: Case, among: int, draws: int | None = None) -> dict[str, Any]:
    question, p = case.question, case.prob_best
    draws = draws or _DRAWS.get(question.group, _OTHER_DRAWS)
    z = z_limit(FALSE_ALARM / among, len(p))
    # The second term is for rare events, whose counts are far from normal.
    tolerance = z * np.sqrt(p * (1 - p) / draws + case.mcse**2) + z**2 / (2 * draws) + RESOLUTION
    return {
        "name": question.name,
        "target": question.target,
        "group": question.group,
        "options": dict(question.options),
        "prob_best": p,
        "draws": draws,
        "tolerance": (tolerance + case.slack).round(6),
        "source": dict(case.source),
        "losses": question.losses,
    }


def _sized(target: str) -> Iterator[dict[str, Any]]:
    # A long table has few runs of equal rows only if it is empty but for what was planted.
    recipes = [
        replace(each, density=0.0) if each.rows > 300 and each.contest in PLANTED else each
        for each in design(target, Limits())
        if not each.earlier
    ]
    by_name = {each.name: each for each in recipes}
    questions = [*shape_questions(target), *(each.question() for each in by_name.values())]
    for question in questions:
        rows, repeats = runs_of(question.losses)
        if rows.size <= _MOST_NUMBERS:
            draws = round(DRAWS * question.effort) * (question.screen or 10)
            case = answer(question, 10 * draws, Sampling(1, 1, 0, False))
            entry = _sampled(case, len(questions), draws)
            del entry["losses"]
            yield entry | {"repeats": repeats, "rows": rows}


def _exact(target: str) -> Iterator[dict[str, Any]]:
    for each in exact_cases(target, Limits()):
        case = pairwise_case(each) if isinstance(each, Question) else each
        rows, columns = case.size
        size = max(rows, columns * (target == "pairwise")) * columns
        if size <= _MOST_NUMBERS / 10 and not case.request.before:
            request = {**case.request.positional, **case.request.named}
            entry = {"name": case.name, "target": target, "tolerance": TOLERANCE}
            yield entry | {"request": request, "reply": case.answer()}


def _theorem(
    only_first_errs: float, only_second_errs: float, prior: tuple[float, float] = (1, 1)
) -> dict[str, Any]:
    return {
        "only_first_errs": only_first_errs,
        "only_second_errs": only_second_errs,
        "prior": prior,
        "first_beats_second": prob_beats(only_first_errs, only_second_errs, prior=prior),
        "relative_tolerance": _RELATIVE_TOLERANCE,
        "source": {"kind": "exact", "method": "the Beta CDF at 1/2"},
    }


def _update(prior: conjugate.Family, data: dict[str, Any]) -> dict[str, Any]:
    return {
        "family": type(prior).__name__,
        "prior": parameters_of(prior),
        "data": data,
        "posterior": parameters_of(prior.update(**data)),
        "log_evidence": prior.log_evidence(**data),
        "relative_tolerance": _RELATIVE_TOLERANCE,
        "source": {"kind": "exact", "method": "the conjugate update"},
    }
