"""The check of a comparison, on draws of the risks that someone else made."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

from ab_pymc.agnostic.check import compare_run
from ab_pymc.agnostic.problem import PRIOR_STRENGTH, Problem
from ab_pymc.agnostic.run import Run, posterior_of
from ab_pymc.arguments import Floats
from ab_pymc.inference import judging
from ab_pymc.inference.agreement import Check, Panel
from ab_pymc.inference.given import AnyDraws, GivenDraws, VarNames
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling

_MOST_FRESH_VALUES = 4e6  # in each chain of the fresh draws that stand in for a formula


def check_given(
    run: Run, idata: AnyDraws, var_names: VarNames, false_alarm: float, progressbar: bool
) -> Check:
    """Judge the draws by the problem of ``run``, whose own draws play no part."""
    problem, names = run.problem, run.names
    given, notes = judging.without_copies(GivenDraws.of(idata, {"risk": [names]}, var_names))
    risk = given.variables["risk"]
    # Enough fresh draws that their own error hardly matters beside that of the given ones.
    draws = max(min(risk[..., 0].size, int(_MOST_FRESH_VALUES / len(names))), DRAWS)
    sampling = Sampling(draws, CHAINS, run.sampling.branch("given").seed, progressbar)
    columns = dict(zip(names, np.moveaxis(risk, -1, 0), strict=True))
    empty = judging.agreement_for(given, columns, continuous=problem.model != "bootstrap")

    def judge(problem: Problem, risk: Floats = risk) -> Check:
        agreement = replace(empty)
        theirs = Run(posterior_of(problem), sampling, risk, _regret(problem, risk, given.epsilon))
        told, _ = compare_run(agreement, theirs, risk, progressbar, given.epsilon)
        return agreement.verdict(false_alarm, notes=told)

    slips: list[judging.Slip] = [(words, partial(judge, other)) for words, other in _slips(problem)]
    if problem.bounds and problem.metric is None:
        words = "Losses were taken for scores, or the reverse."
        slips.append((words, lambda: judge(problem, np.sum(problem.bounds or 0) - risk)))
    check = judge(problem)
    return judging.explained(check, given, notes, slips, _panels(run, check, columns, sampling))


def _regret(problem: Problem, risk: Floats, epsilon: float) -> Floats:
    """Without a prior there are true ties, which another program's rounding may have parted."""
    losses = problem.sign * risk
    regret = losses - losses.min(axis=-1, keepdims=True)
    return np.where(regret <= 16 * epsilon * np.abs(risk), 0.0, regret)


def _slips(problem: Problem) -> Iterator[tuple[str, Problem]]:
    yield judging.DATA_TWICE, replace(problem, ess_ratio=2 * problem.ess_ratio)
    if problem.ess_ratio != 1:
        yield "ess_ratio was left out.", replace(problem, ess_ratio=1.0)
    strength, cells = problem.prior_strength, 2.0 ** min(len(problem.names), 64)
    if problem.model != "dirichlet" or not strength:
        return
    yield judging.PRIOR_LEFT_OUT, replace(problem, prior_strength=0.0)
    if not np.isin(problem.table.values, problem.bounds or ()).all():
        return
    if strength >= cells:  # softmax without its Jacobian takes one from the mass of every cell
        yield judging.NO_JACOBIAN, replace(problem, prior_strength=strength - cells)
    if strength != cells <= 64 * PRIOR_STRENGTH:
        words = "The prior was left flat: one imaginary example in every cell."
        yield words, replace(problem, prior_strength=cells)


def _panels(
    run: Run, check: Check, columns: dict[str, Floats], sampling: Sampling
) -> dict[str, Panel]:
    """The predictors whose means are furthest off, or else the leaders."""
    off = check.table[(check.table["kind"] == "mean") & ~check.table["passed"]]
    names = [*off.sort_values("z", key=abs, ascending=False)["quantity"]]
    names += [run.names[column] for column in run.problem.column_order]
    varying = [name for name in dict.fromkeys(names) if np.ptp(columns[name])]
    panels, fresh = {}, None
    for name in varying[: judging.MOST_PANELS]:
        column = run.names.index(name)
        if (exact := run.exact.marginal(column)) is not None:
            panels[name] = Panel(columns[name], exact)
            continue
        if fresh is None:
            fresh = Run.of(run.posterior, replace(sampling.branch("plot"), draws=DRAWS)).risk
        histogram = stats.rv_histogram(np.histogram(fresh[..., column], 200), density=False)
        panels[name] = Panel(columns[name], histogram, "direct draws")
    return panels
