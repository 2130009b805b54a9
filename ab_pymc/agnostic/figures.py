"""What each figure of a comparison shows, worked out from the run and handed to ``render``."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from ab_pymc import arguments
from ab_pymc.agnostic.description import LEVEL, difference_of, pair_outcomes, quantity_of
from ab_pymc.agnostic.exact.closed_forms import Pair
from ab_pymc.agnostic.exact.composite import closed_form_of
from ab_pymc.agnostic.margins import prob_cheapest
from ab_pymc.agnostic.problem import PRIOR_STRENGTH, Problem, with_examples, with_predictors
from ab_pymc.agnostic.ranks import share_error
from ab_pymc.agnostic.run import Run, posterior_of
from ab_pymc.agnostic.sample_size import Outlook
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check
from ab_pymc.inference.sampling import Sampling
from ab_pymc.render import comparison_figures as draw
from ab_pymc.render.blocks import number_texts
from ab_pymc.render.comparison_figures import Spread
from ab_pymc.render.figures import Leaders, finish

TOP = 50
CHECKED = 10
_MOST_POINTS, _FEWEST_POINTS = 150, 30
_CURVE_WORK = 3e6  # points times cells
_MOST_SPIKES = 150
_SHORTEST_BAR = 0.005  # of the longest. A shorter one could not be seen
_EXACT_WORK = 2e7  # pairs times examples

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


def every_figure(
    run: Run,
    check: Check | None,
    pair: Pair,
    top: int | None,
    more: Outlook,
    costs: Floats | None,
    margin: float,
) -> dict[str, Figure]:
    """The figures by name. They are closed, so no window or notebook shows them."""
    top = top or TOP
    with plt.ioff(), plt.rc_context({"figure.max_open_warning": 0}):
        figures = {
            "prob_best": plot_prob_best(run, top),
            "risks": plot_risks(run, LEVEL, top),
            "ranks": plot_ranks(run, top),
            "pair": plot_pair(run, pair),
            "pairwise": plot_pairwise(run, pair.rope, max(top, 2)),
            "more": more.plot(),
            **{setting: plot_sensitivity(run, setting) for setting in settings_of(run)},
        }
        if costs is not None:
            figures["cost"] = plot_cost(run, costs, margin)
        if check is not None:
            figures["check"] = plot_check(run, check, min(max(top, 2), CHECKED))
    for figure in figures.values():
        plt.close(figure)
    return figures


def plot_prob_best(run: Run, top: int) -> Figure:
    visible = np.count_nonzero(run.prob_best >= _SHORTEST_BAR * run.prob_best.max())
    top = min(arguments.whole_number("top", top, at_least=1), max(int(visible), 2))
    leaders, best = Leaders.of(run.names, run.ranking, top), run.best_set(LEVEL)
    chances, errors = run.prob_best[leaders.columns], run.mcse[leaders.columns]
    in_set = np.isin(np.array(run.names)[leaders.columns], best)
    return draw.prob_best(leaders, chances, errors, in_set, len(best), LEVEL, run.effective_draws)


def plot_risks(run: Run, probability: float, top: int) -> Figure:
    leaders, problem = Leaders.of(run.names, run.ranking, top), run.problem
    risk, observed = run.risk[..., leaders.columns], problem.observed[leaders.columns]
    return draw.risks(
        leaders, risk, observed, probability, quantity_of(problem), problem.higher_is_better
    )


def plot_ranks(run: Run, top: int) -> Figure:
    leaders = Leaders.of(run.names, run.ranking, top)
    chances = run.rank_chances[leaders.columns]
    return draw.ranks(leaders, chances, run.rank_intervals(LEVEL)[leaders.columns], LEVEL)


def plot_cost(run: Run, costs: Floats, margin: float) -> Figure:
    table = run.summary(LEVEL).loc[list(run.names)]
    table = table.assign(cost=costs, chance=prob_cheapest(run, costs, margin))
    higher = run.problem.higher_is_better
    return draw.cost(table, margin, LEVEL, quantity_of(run.problem), higher, run.effective_draws)


def plot_pair(run: Run, pair: Pair) -> Figure:
    i, j = map(run.problem.column, pair.names)
    # Regrets keep the digits that a large offset takes from the risks.
    draws = run.problem.sign * (run.regret[..., i] - run.regret[..., j]).ravel()
    side, gap = "right" if run.problem.higher_is_better else "left", difference_of(run, pair)
    unit = ", where a point is 0.01" * gap.in_points
    axis = f"{quantity_of(run.problem)} of A minus that of B{unit} (A is better to the {side})"
    chances = [chance for _, chance in pair_outcomes(run, pair, "AB")]
    outcomes = ("A is better", "equivalent" if pair.rope else "equal", "B is better")
    parts = [f"{outcome}: {chance}" for outcome, chance in zip(outcomes, chances, strict=True)]
    title = "     ".join(parts if pair.rope or pair.equivalent else parts[::2])
    size = f"A minus B is {gap} with {LEVEL:.0%} probability."
    spread = _spread(run, draws, i, j)
    return draw.difference(draws, spread, pair.names, pair.rope, axis, title, size)


def _spread(run: Run, draws: Floats, i: int, j: int) -> Spread:
    low, high = np.quantile(draws, [0.001, 0.999])
    name = "MCMC draws" if run.method == "mcmc" else "direct draws"
    if high - low <= 1e-11 * max(run.regret[..., [i, j]].max(), np.finfo(float).tiny):
        gap = float(np.median(draws))
        note = f"The difference is {gap:z.6g} in practically every draw."
        return Spread(name, (gap, gap), note, spikes=(np.array([gap]), np.ones(1)))
    if not run.exact.has_pairs and run.problem.model != "bootstrap":
        return Spread(name, (low, high), f"{run.exact.why_no_pairs}: all comes from the draws.")
    if not run.exact.has_pairs:
        # Resampled zero-one losses lie on a lattice, which bins would turn into false peaks.
        rounded = np.round(draws / (high - low), 8) * (high - low)
        values, counts = np.unique(rounded, return_counts=True)
        spikes = (values, counts / len(draws)) if len(values) <= _MOST_SPIKES else None
        note = "Efron's bootstrap has no exact curve: all comes from the resamples."
        return Spread("resamples", (low, high), note, spikes)
    # The t model's tails can be so heavy that its peak would fall in one bin.
    lower, upper = np.quantile(draws, [0.1, 0.9])
    if run.problem.model == "t":
        low, high = max(low, lower - 3 * (upper - lower)), min(high, upper + 3 * (upper - lower))
    note = "The probabilities and the curve are exact: they use no draws."
    return Spread(name, (low, high), note, curve=_exact_density(run, i, j, low, high))


def _exact_density(run: Run, i: int, j: int, low: float, high: float) -> tuple[Floats, Floats]:
    """The slope of the exact CDF, which is a pair's probability as its rope moves."""
    exact, cost = run.exact, run.problem.examples
    if run.problem.model == "dirichlet":  # a few columns alone have far fewer distinct rows
        columns = [i, j]
        if run.problem.prior_spread is not None and not run.problem.prior_strength:
            columns += [leader for leader in run.problem.leaders if leader not in columns]
        exact, (i, j) = closed_form_of(with_predictors(run.problem, columns)), (0, 1)
        cost = exact.width

    def cdf(x: float) -> float:
        below, above = exact.beyond(i, j, abs(x))
        return below if x < 0 else 1 - above

    points = int(np.clip(_CURVE_WORK / cost, _FEWEST_POINTS, _MOST_POINTS))
    edges = np.linspace(low, high, points + 1)
    return (edges[:-1] + edges[1:]) / 2, np.diff([cdf(x) for x in edges]) / np.diff(edges)


def plot_pairwise(run: Run, rope: float, top: int) -> Figure:
    leaders = Leaders.of(run.names, run.ranking, top, fewest=2)
    beats, source = _beats(run, leaders.columns, rope)
    return draw.pairwise(leaders, beats, rope, source)


def _beats(run: Run, columns: list[int], rope: float) -> tuple[Floats, str]:
    pairs = list(combinations(range(len(columns)), 2))
    if run.exact.has_pairs and len(pairs) * run.problem.examples <= _EXACT_WORK:
        beats, source = np.empty((len(columns),) * 2), "The values are exact."
        for i, j in pairs:
            pair = run.exact.pair(columns[i], columns[j], rope)
            beats[i, j], beats[j, i] = pair.first, pair.second
    else:
        beats, error = run.drawn_pairwise(columns, rope), 0.5 / np.sqrt(run.effective_draws)
        source = f"The values come from the draws, with Monte Carlo errors up to {error:.3f}."
    np.fill_diagonal(beats, np.nan)
    return beats, source


def plot_check(run: Run, check: Check, top: int) -> Figure:
    leaders = Leaders.of(run.names, run.ranking, top, fewest=2)
    beside = check.beside if isinstance(check, Check) else None
    if beside is None or {*beside.index} != {*run.names}:
        raise InputError("check must be what result.check() returned for this same result.")
    chances = beside.loc[[run.names[column] for column in leaders.columns]]
    errors = ((chances * (1 - chances)).clip(lower=0) / run.sampling.total) ** 0.5
    errors.iloc[:, 0] = run.mcse[leaders.columns]
    failed = not check.table["passed"].all()
    verdict = "passed" if check.passed else "FAILED" if failed else "is inconclusive"
    if not run.exact.has_pairs:
        return draw.routes(leaders, chances, errors, None, verdict, f"{run.exact.why_no_pairs}.")
    (leader, *rivals), pairs = leaders.columns, []
    for rival in rivals:
        wins, exact = run.beats(leader, rival).astype(float), run.exact.pair(leader, rival).first
        pairs.append((wins.mean(), share_error(wins, run.diagnostics), exact))
    return draw.routes(leaders, chances, errors, np.array(pairs), verdict, "")


@dataclass(frozen=True)
class Sweep:
    """The values that one setting takes. ``own`` is the result's, if it is among them."""

    values: Floats
    own: float | None
    note: str = ""


def settings_of(run: Run) -> list[str]:
    """Those that a report varies. A user's function may be slow."""
    metric = run.problem.metric
    return [] if metric is not None and metric.kind == "function" else list(SETTINGS)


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
        if not (settings_of(run) or problem.prior_strength):
            raise InputError("This function has no prior. Give to='ess_ratio' or to='examples'.")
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
    if is_small or not (run.exact.has_pairs or _is_plain_bootstrap(problem)):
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
    figure = draw.sensitivity(sweep.values, sweep.own, chances, names, leader, _DRAWS, axis)
    return finish(figure, f"How the answer moves with {subject}", sweep.note, own, note)


def _is_plain_bootstrap(problem: Problem) -> bool:
    """Rubin's exact pairs can stand in for those of Efron's bootstrap of plain losses."""
    parts = (problem.metric, problem.table.strata, problem.table.runs)
    return problem.model == "bootstrap" and all(each is None for each in parts)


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
        reason = {
            "t": "The t model's prior is fixed",
            "pooled": "The pooled model has no imaginary examples",
            "bootstrap": "This bootstrap has no prior",
        }[problem.model]
        notes.append(f"{reason}, so this is the Dirichlet model on the same table.")
    if problem.bounds is None and problem.metric is None:
        low, high = (float(end(problem.table.values)) for end in (np.nanmin, np.nanmax))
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
