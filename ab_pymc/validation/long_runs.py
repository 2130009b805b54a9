"""The answer to a question that has none stored: exact, or from as many draws as it needs."""

from dataclasses import replace

import numpy as np

from ab_pymc.agnostic.models.posterior import Draws, draw_in_blocks
from ab_pymc.agnostic.ranks import Wins
from ab_pymc.inference.sampling import Sampling
from ab_pymc.validation.cases import Case, Question
from ab_pymc.validation.formulas import exact_prob_best

_RISKS_AT_ONCE = 2**22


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
