"""Whether every random part is drawn afresh in each draw.

A part that is drawn once in a call leaves the answer right on average over the seeds, so no case
can fail it. But its noise stays, however many draws are asked for.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from ab_pymc.validation.cases import FEWEST_DRAWS
from ab_pymc.validation.examination import NOISY, Examination, Outcome, request
from ab_pymc.validation.implementation import CaseError, replies_to
from ab_pymc.validation.replies import read_replies

FRESH = "more draws, less noise"
_CALLS = 40
_MOST_WORK = 2e7  # in one call
_MARGIN = 1.25  # a Markov chain is worth a little more, draw for draw, in a short run


def freshness(examination: Examination) -> Outcome | str:
    """Ask the noisiest case so far for few draws and for many, with the same seeds."""
    precision = examination.precision
    # A Markov chain may mix slowly on a large table, and needs some draws to show its noise.
    is_chain = precision.inflation > NOISY
    looks = [
        each
        for each in examination.seen
        if each.one_draw > 0.02
        and each.case.question.work * 10 * FEWEST_DRAWS < _MOST_WORK
        and (each.case.question.group == "small" or not is_chain)
    ]
    if not (looks and examination.is_answering and precision.seeded):
        return "no case showed any noise"
    seen = max(looks, key=lambda each: max(each.least_inflation, NOISY / 2))
    question = seen.case.question
    case = replace(seen.case, question=replace(question, name=FRESH, group="later calls"))
    many = min(examination.sampling.draws, int(_MOST_WORK / question.work))
    few = max(many // 25 * is_chain, FEWEST_DRAWS)
    if many < 5 * few:
        return f"it takes at least {5 * few:,} draws"
    seeds = examination.sampling.rng(FRESH).choice(2**31 - 1, _CALLS, replace=False).tolist()
    requests = [request(question, draws, seed) for seed in seeds for draws in (few, many)]
    requests += [request(question, draws, seeds[0]) for draws in (many, many // 2)]
    try:
        replies = replies_to(examination.implementation, requests)
        each = [read_replies(case, many, [reply], deep=False) for reply in replies]
    except CaseError as error:
        return Outcome(case, str(error))
    values = np.vstack([one.values for one in each])
    short = replace(each[0], values=values[:-2:2], draws=few)
    long = replace(each[1], values=values[1:-2:2])

    limit = _MARGIN * special.fdtri(_CALLS - 1, _CALLS - 1, 1 - examination.rate(screened=True))
    rounding = values.shape[1] * precision.step**2 / 4 * many / long.one_draw
    cause = ""
    if long.inflation > limit * (max(short.inflation, 1) + rounding):
        # To make fewer draws than were asked for is only a breach of the contract.
        repeats, ignores = (np.allclose(values[1], other, 0, 1e-6) for other in values[-2:])
        was_finer = not question.screen and long.inflation > 20 * seen.inflation * many / seen.draws
        if was_finer and np.array_equal(short.values, long.values):
            cause = "It repeats its reply to the call before: a cache leaves out draws"
        elif long.risks_returned > 0.8 * many if long.risks_returned else repeats and not ignores:
            cause = "Some random part is drawn once, and used for many draws"
    worth = [f"{x.draws:,} are worth {x.draws / max(x.inflation, 1):,.0f}" for x in (short, long)]
    reason = f"of its draws on '{question.name}', {' and '.join(worth)}. {cause}"
    return Outcome(case, reason * bool(cause), long.values.mean(axis=0))
