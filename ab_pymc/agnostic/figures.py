"""What each figure of a comparison shows, worked out from the run and handed to ``render``."""

from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from ab_pymc.agnostic.description import LEVEL, difference_of, measure_of, pair_outcomes
from ab_pymc.agnostic.exact.closed_forms import Pair
from ab_pymc.agnostic.exact.composite import closed_form_of
from ab_pymc.agnostic.problem import with_predictors
from ab_pymc.agnostic.ranks import rank_ends, share_error
from ab_pymc.agnostic.run import Run
from ab_pymc.agnostic.sample_size import Outlook
from ab_pymc.agnostic.sensitivity import plot_sensitivity, settings_of
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check
from ab_pymc.render import comparison_figures as draw
from ab_pymc.render.comparison_figures import Spread
from ab_pymc.render.figures import Leaders

TOP = 50
CHECKED = 10
_MOST_POINTS, _FEWEST_POINTS = 150, 30
_CURVE_WORK = 3e6  # points times cells
_MOST_SPIKES = 150
_EXACT_WORK = 2e7  # pairs times examples


def every_figure(
    run: Run, check: Check | None, pair: Pair, top: int | None, more: Outlook
) -> dict[str, Figure]:
    """The figures by name. They are closed, so no window or notebook shows them."""
    top = top or TOP
    with plt.ioff():
        figures = {
            "prob_best": plot_prob_best(run, top),
            "risks": plot_risks(run, LEVEL, top),
            "ranks": plot_ranks(run, top),
            "pair": plot_pair(run, pair),
            "pairwise": plot_pairwise(run, pair.rope, max(top, 2)),
            "more": more.plot(),
            **{setting: plot_sensitivity(run, setting) for setting in settings_of(run)},
        }
        if check is not None:
            figures["check"] = plot_check(run, check, min(max(top, 2), CHECKED))
    for figure in figures.values():
        plt.close(figure)
    return figures


def plot_prob_best(run: Run, top: int) -> Figure:
    leaders = Leaders.of(run.names, run.ranking, top)
    chances, errors = run.prob_best[leaders.columns], run.mcse[leaders.columns]
    in_set = len(run.best_set(LEVEL))
    return draw.prob_best(leaders, chances, errors, in_set, LEVEL, run.effective_draws)


def plot_risks(run: Run, probability: float, top: int) -> Figure:
    leaders, problem = Leaders.of(run.names, run.ranking, top), run.problem
    risk, observed = run.risk[..., leaders.columns], problem.observed[leaders.columns]
    return draw.risks(
        leaders, risk, observed, probability, measure_of(problem), problem.higher_is_better
    )


def plot_ranks(run: Run, top: int) -> Figure:
    leaders = Leaders.of(run.names, run.ranking, top)
    chances = run.rank_chances[leaders.columns]
    return draw.ranks(leaders, chances, rank_ends(chances, LEVEL), LEVEL)


def plot_pair(run: Run, pair: Pair) -> Figure:
    i, j = map(run.problem.column, pair.names)
    # Regrets keep the digits that a large offset takes from the risks.
    draws = run.problem.sign * (run.regret[..., i] - run.regret[..., j]).ravel()
    side, measure = "right" if run.problem.higher_is_better else "left", measure_of(run.problem)
    axis = f"{measure} of A minus {measure} of B (A is better to the {side})"
    chances = [chance for _, chance in pair_outcomes(run, pair, "AB")]
    outcomes = ("A is better", "equivalent" if pair.rope else "equal", "B is better")
    parts = [f"{outcome}: {chance}" for outcome, chance in zip(outcomes, chances, strict=True)]
    title = "     ".join(parts if pair.rope or pair.equivalent else parts[::2])
    size = f"A minus B is {difference_of(run, pair)} with {LEVEL:.0%} probability."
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
    if run.problem.model == "dirichlet":  # two columns alone have far fewer distinct rows
        exact, (i, j) = closed_form_of(with_predictors(run.problem, [i, j])), (0, 1)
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
    if (
        not isinstance(check, Check)
        or check.beside is None
        or {*check.beside.index} != {*run.names}
    ):
        raise InputError("check must be what result.check() returned for this same result.")
    chances = check.beside.loc[[run.names[column] for column in leaders.columns]]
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
