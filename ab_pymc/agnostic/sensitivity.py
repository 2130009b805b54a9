"""How the answer moves with the prior, the effective sample size ratio and the examples."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure

from ab_pymc import arguments
from ab_pymc.agnostic.exact.composite import closed_form_of
from ab_pymc.agnostic.problem import PRIOR_STRENGTH, Problem, with_examples, with_predictors
from ab_pymc.agnostic.run import Run, posterior_of
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.sampling import Sampling
from ab_pymc.render.blocks import number_texts
from ab_pymc.render.comparison_figures import sensitivity
from ab_pymc.render.figures import (
    Leaders,
    finish,
)

SETTINGS = {
    "prior_strength": ("the prior strength", "prior strength (imaginary examples)"),
    "ess_ratio": ("the effective sample size ratio", "what each row counts for"),
    "examples": ("the number of examples", "examples used"),
}
_MOST_LINES = 5
_DRAWS = 2000
# Beyond these, draws for every predictor at every setting would cost more than the result did.
_MOST_DRAWN_EXAMPLES, _MOST_DRAWN_PREDICTORS = 5000, 100
_MOST_PAIRED_VALUES = 1e6

_STRENGTHS = (0, 1, 2, 4, 8, 16, 32)
_RATIOS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1)
_SIZES = 8
_FEWEST_EXAMPLES = 10


@dataclass(frozen=True)
class Sweep:
    """The values that one setting takes. ``own`` is the result's, if it is among them."""

    values: Floats
    own: float | None
    note: str = ""


def settings_of(run: Run) -> list[str]:
    """Those that a report varies. A metric has no prior, and a user's function may be slow."""
    metric = run.problem.metric
    if metric is None:
        return list(SETTINGS)
    return [] if metric.kind == "function" else list(SETTINGS)[1:]


def plot_sensitivity(run: Run, to: str) -> Figure:
    """The leaders' chances as the setting ``to`` changes and the others stay."""
    leaders = Leaders.of(run.names, run.ranking, _MOST_LINES)
    subject, axis = SETTINGS[arguments.choice("to", to, SETTINGS)]
    problem = run.problem
    if problem.table.groups is not None and to != "prior_strength":
        subject, axis = (
            x.replace("example", "group").replace("row", "group") for x in (subject, axis)
        )
    if to == "prior_strength":
        if problem.metric is not None:
            raise InputError("A metric has no prior. Give to='ess_ratio' or to='examples'.")
        problem, sweep = prior_sweep(problem)
    else:
        sweep = (ratio_sweep if to == "ess_ratio" else size_sweep)(problem)

    def varied(base: Problem) -> Iterable[Problem]:
        for value in sweep.values.tolist():
            if to == "examples":
                yield with_examples(base, int(value), run.sampling.rng("subsets"))
            else:
                yield replace(base, **{to: value})

    is_small = (
        problem.examples <= _MOST_DRAWN_EXAMPLES and len(problem.names) <= _MOST_DRAWN_PREDICTORS
    )
    has_pairs = (
        problem.metric is None and problem.table.strata is None and problem.model != "pooled"
    )
    if is_small or not has_pairs:
        sampling = Sampling(_DRAWS, 1, run.sampling.branch("sensitivity").seed, False)
        chances = np.array([_prob_best(each, sampling) for each in varied(problem)])
        chances, names, leader = chances[:, leaders.columns], leaders.labels, None
        note = (
            f"Each point is {_DRAWS:,} direct draws; bands reach two Monte Carlo standard errors. "
            + leaders.left_out
        )
    else:
        count = max(int(_MOST_PAIRED_VALUES // len(problem.table.values)), 2)
        few, note = _for_exact_pairs(problem, leaders.columns[:count])
        chances = np.array([_leader_wins(each) for each in varied(few)])
        names, leader = leaders.labels[1:count], leaders.labels[0]
    own = "" if sweep.own is None else "The dotted line marks this result's setting."
    figure = sensitivity(sweep.values, sweep.own, chances, names, leader, _DRAWS, axis)
    return finish(figure, f"How the answer moves with {subject}", sweep.note, own, note)


def _prob_best(problem: Problem, sampling: Sampling) -> Floats:
    """NaN where the examples are too few to give an answer, which leaves a gap in the lines."""
    try:
        if problem.metric is not None:
            problem.metric.refuse_if_undefined(problem.table)
        return Run.of(posterior_of(problem), sampling).prob_best
    except InputError:
        return np.full(len(problem.names), np.nan)


def _for_exact_pairs(problem: Problem, columns: list[int]) -> tuple[Problem, str]:
    note = "The table is large, so exact pairs of the leaders stand in for Pr(best) among all."
    if problem.model == "bootstrap":
        note += " They are those of Rubin's bootstrap, since Efron's has none."
        problem = replace(problem, model="dirichlet")
    return with_predictors(problem, columns), note


def _leader_wins(problem: Problem) -> list[float]:
    exact = closed_form_of(problem)
    pairs = (exact.pair(0, rival) for rival in range(1, len(problem.names)))
    return [pair.first + pair.equivalent / 2 for pair in pairs]  # a tie is shared, as in Pr(best)


def prior_sweep(problem: Problem) -> tuple[Problem, Sweep]:
    """Only the Dirichlet model with bounds has a prior strength, so any other gives way to it."""
    notes, own = [], problem.prior_strength if problem.model == "dirichlet" else None
    if own is None:
        reason = (
            "The t model's prior is fixed"
            if problem.model == "t"
            else "The pooled model has no imaginary examples"
            if problem.model == "pooled"
            else "This bootstrap has no prior"
        )
        notes.append(f"{reason}, so this is the Dirichlet model on the same table.")
    if problem.bounds is None:
        low, high = float(problem.table.values.min()), float(problem.table.values.max())
        high = high if high > low else low + max(abs(low), 1)
        notes.append(
            "A prior needs bounds and none were given, so this one spans the range of the table, "
            f"{' to '.join(number_texts([low, high], (high - low) / 100))}."
        )
        problem = replace(problem, bounds=(low, high))
    values, problem = np.union1d(_STRENGTHS, [own or 0.0]), replace(problem, model="dirichlet")
    if problem.grouping is not None and not own:
        size = problem.grouping.prior_size("dirichlet", PRIOR_STRENGTH, problem.ess_ratio)
        problem = replace(problem, prior_size=size)
    return problem, Sweep(values, own, " ".join(notes))


def ratio_sweep(problem: Problem) -> Sweep:
    """From rows that are nearly redundant to rows that are independent."""
    note = f"Below 1 each {problem.unit} counts for less, as under cross-validation."
    return Sweep(np.union1d(_RATIOS, [problem.ess_ratio]), problem.ess_ratio, note)


def size_sweep(problem: Problem) -> Sweep:
    """From a few of the examples to all."""
    total = problem.examples
    fewest = max(min(_FEWEST_EXAMPLES, total // 4), total // 1000, 2)
    what = "examples" if problem.group_codes is None else "groups"
    note = f"The {what} are added in one random order; another order would take another path."
    return Sweep(np.unique(np.geomspace(fewest, total, _SIZES).round()), total, note)
