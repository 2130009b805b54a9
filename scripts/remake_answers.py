"""Remakes the reference answers that have no formula: ``make answers``.

Each is a long run of direct draws. It is kept only if a second route agrees with it: NUTS on the
PyMC model, or for Efron's bootstrap, which has no model, resampling written out plainly.
"""

import json
from operator import methodcaller
from typing import Any

import numpy as np

from ab_pymc.agnostic.ranks import Wins
from ab_pymc.agnostic.run import Run, library_versions
from ab_pymc.inference.check import check_draws
from ab_pymc.inference.diagnostics import Diagnostics, diagnostics_json
from ab_pymc.inference.judge import Probability, Reference
from ab_pymc.inference.sampling import Sampling
from ab_pymc.validation.cases import ANSWERS, TARGETS, Question, exact_prob_best, questions
from ab_pymc.writing import replacing

FORMAT_VERSION = 1
SEED = 2013
_BATCH = 100_000
_BATCHES = {"small": 200, "options": 100, "large": 10}


def long_run(question: Question) -> dict[str, Any]:
    """The answer to one question, with its evidence."""
    sampling = Sampling(_BATCH, 1, SEED, False)
    batches = range(_BATCHES[question.group])
    runs = (Run.of(question.posterior, sampling.branch(question.key, i)) for i in batches)
    prob_best = np.mean([run.prob_best for run in runs], axis=0)
    route, wins, diagnostics = _second_route(question, Sampling(20_000, 4, SEED, False))
    draws = _BATCH * len(batches)
    shares = [
        Probability("Pr(best)", f"f{j + 1}", methodcaller("shares", j), share, sample_size=draws)
        for j, share in enumerate(prob_best)
    ]
    check = check_draws(Reference(shares), wins, diagnostics, 1e-4)
    if not check.passed or (diagnostics is not None and not diagnostics.passed):
        raise RuntimeError(f"{question.key}: the routes disagree.\n{check}\n{diagnostics}")
    second = {
        "method": route,
        "draws": wins.ties.size,
        "largest_gap": round(float(check.table["z"].abs().max()), 2),
        "diagnostics": diagnostics_json(diagnostics),
    }
    largest_mcse = float(np.sqrt((prob_best * (1 - prob_best)).max() / draws))
    return {
        "fingerprint": question.fingerprint,
        "prob_best": prob_best.round(9).tolist(),
        "source": {"draws": draws, "seed": SEED, "mcse": largest_mcse, "agrees_with": second},
    }


def _second_route(question: Question, sampling: Sampling) -> tuple[str, Wins, Diagnostics | None]:
    if question.target != "bootstrap":
        run = Run.of(question.posterior, sampling, "mcmc")
        return "NUTS on the PyMC model", Wins(run.regret), run.diagnostics
    losses, rng = question.losses, sampling.rng("plain")
    picks = (rng.integers(len(losses), size=len(losses)) for _ in range(sampling.total))
    sums = np.array([[losses[rows].sum(axis=0) for rows in picks]])
    return "plain resampling", Wins(sums), None


def main() -> None:
    answers = {}
    for question in (question for target in TARGETS for question in questions(target)):
        if exact_prob_best(question.problem) is None:
            answers[question.key] = long_run(question)
            print(question.key, answers[question.key]["source"]["agrees_with"], flush=True)
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(each)}" for key, each in answers.items())
    head = f'"format_version": {FORMAT_VERSION},\n"versions": {json.dumps(library_versions())}'
    with replacing(ANSWERS) as scratch:  # an answer a line, so that a change reads well in a diff
        scratch.write_text(f'{{{head},\n"answers": {{\n{lines}\n}}}}\n', encoding="utf-8")


if __name__ == "__main__":
    main()
