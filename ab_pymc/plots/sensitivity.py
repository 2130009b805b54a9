"""How the answer moves with the prior, the effective sample size ratio and the examples."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ab_pymc import arguments
from ab_pymc.agnostic.exact.composite import closed_form_of
from ab_pymc.agnostic.problem import PRIOR_STRENGTH, Problem, with_examples, with_predictors
from ab_pymc.agnostic.result import Comparison, run_of
from ab_pymc.agnostic.run import Run, posterior_of
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.sampling import Sampling
from ab_pymc.render.blocks import number_texts
from ab_pymc.render.figures import (
    BLUE,
    GREEN,
    GREY,
    LINE,
    ORANGE,
    PURPLE,
    SMALL,
    VERMILION,
    Leaders,
    finish,
    new_axes,
)

SETTINGS = {
    "prior_strength": ("the prior strength", "prior strength (imaginary examples)"),
    "ess_ratio": ("the effective sample size ratio", "what each row counts for"),
    "examples": ("the number of examples", "examples used"),
}
_STYLES = ((BLUE, "o"), (ORANGE, "s"), (GREEN, "^"), (VERMILION, "D"), (PURPLE, "v"))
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


def settings_of(result: Comparison) -> list[str]:
    """Those that a report varies. A metric has no prior, and a user's function may be slow."""
    metric = run_of(result).problem.metric
    if metric is None:
        return list(SETTINGS)
    return [] if metric.kind == "function" else list(SETTINGS)[1:]


def plot_sensitivity(result: Comparison, to: str = "prior_strength") -> Figure:
    """How the leaders' chances move as one setting changes and the others stay.

    The plot shows Pr(best) of up to five leaders, from direct draws. With more than 5,000
    examples or 100 predictors it shows the exact probability that the leader beats each of its
    closest rivals. MCMC is never run.

    Parameters
    ----------
    result
        What :func:`ab_pymc.compare` or :func:`ab_pymc.load` returned.
    to
        ``"prior_strength"``, ``"ess_ratio"`` or ``"examples"``. The first always shows the
        Dirichlet model, whose prior spans the range of the table if no bounds were given.

    Returns
    -------
    Figure
        A matplotlib figure, which its ``savefig`` writes to a file.
    """
    leaders, run = (
        Leaders.of(result.table.names, run_of(result).ranking.tolist(), len(_STYLES)),
        run_of(result),
    )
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
        figure, axes = _lines(sweep, chances[:, leaders.columns], leaders.labels, None)
        note = (
            f"Each point is {_DRAWS:,} direct draws; bands reach two Monte Carlo standard errors. "
            + leaders.left_out
        )
    else:
        count = max(int(_MOST_PAIRED_VALUES // len(problem.table.values)), 2)
        few, note = _for_exact_pairs(problem, leaders.columns[:count])
        chances = np.array([_leader_wins(each) for each in varied(few)])
        figure, axes = _lines(sweep, chances, leaders.labels[1:count], leaders.labels[0])
    axes.set_xlabel(axis)
    _scale(axes, to, sweep.values)
    own = "" if sweep.own is None else "The dotted line marks this result's setting."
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


def _lines(
    sweep: Sweep, chances: Floats, names: list[str], leader: str | None
) -> tuple[Figure, Axes]:
    """A line for each name: its exact pair with ``leader`` or, without one, its drawn Pr(best)."""
    heading = None if leader is None else f"{leader}\nagainst"
    key_lines = "\n".join([*names, heading or ""]).count("\n")
    figure, axes = new_axes(7.5, 3.8 + 1.2 * LINE * key_lines)
    lines = []
    for chance, (colour, marker) in zip(chances.T, _STYLES, strict=False):
        lines += axes.plot(sweep.values, chance, color=colour, marker=marker, markersize=5)
        if leader is None:
            error = 2 * np.sqrt((chance * (1 - chance)).clip(0) / _DRAWS)
            band = chance - error, chance + error
            axes.fill_between(sweep.values, *band, color=colour, alpha=0.2, linewidth=0)
    if sweep.own is not None:
        axes.axvline(sweep.own, color=GREY, linestyle=":", zorder=0)
    axes.set(ylim=(-0.03, 1.03), ylabel="Pr(best)" if leader is None else "Pr(leader is better)")
    short = leader is None and sum(map(len, names)) < 50
    axes.legend(
        lines,
        names,
        title=heading,
        ncols=len(names) if short else 1,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        alignment="left",
        frameon=False,
        fontsize=SMALL,
        title_fontsize=SMALL,
    )
    return figure, axes


def _scale(axes: Axes, to: str, values: Floats) -> None:
    if to == "prior_strength":
        axes.set_xscale("symlog", base=2, linthresh=1, linscale=0.5)
        axes.set_xlim(-0.2, 1.15 * values[-1])
    else:
        axes.set_xscale("log")
    # The result's own setting may fall so close to another that their labels would collide.
    places = axes.xaxis.get_transform().transform(values)
    ticks = values[np.diff(places, prepend=-np.inf) >= np.ptp(places) / 14]
    axes.set_xticks(ticks, [f"{tick:,.0f}" if tick >= 100 else f"{tick:.3g}" for tick in ticks])
    axes.minorticks_off()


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
