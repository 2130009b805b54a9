"""A comparison in words and numbers: the ranking, what it means, and what was assumed."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ab_pymc.agnostic import margins
from ab_pymc.agnostic.exact.closed_forms import Pair
from ab_pymc.agnostic.models.spread import has_spread
from ab_pymc.agnostic.problem import Problem, are_at
from ab_pymc.agnostic.run import Run
from ab_pymc.agnostic.warnings import DROPPED_PREDICTORS, FEW_DIFFERENCES, about_the_data
from ab_pymc.arguments import Floats
from ab_pymc.messages import option
from ab_pymc.render.blocks import (
    Block,
    Code,
    Grid,
    Paragraph,
    number_texts,
    probability_text,
    warning_blocks,
)
from ab_pymc.wording import counted, listed

LEVEL = 0.95
MOST_ROWS = 60
_WIDEST_SPREADS = 1000
_LONGEST_NUMBER = 18


def assumption_blocks(run: Run) -> list[Block]:
    """The data, direction, model, prior and method, then the warnings and notes."""
    return [*problem_blocks(run), *method_blocks(run), *message_blocks(run)]


def columns_block(run: Run) -> Paragraph:
    """What the ranking's numbers are, and in which units."""
    problem = run.problem
    points = " A point is 0.01." * margins.are_shares(problem)
    return Paragraph(
        f"The estimate is of the {quantity_of(problem)} over all such {problem.unit}s, in the "
        f"units of the observed value.{points} The rank is a {LEVEL:.0%} interval too. Monte Carlo "
        f"error in Pr(best) is at most {max(run.mcse.max(), 0.001):.3f}.",
        "Columns",
    )


def method_blocks(run: Run) -> list[Paragraph]:
    """How the draws were made, and the diagnostics of any chains."""
    sampling = run.sampling
    draws = f"{sampling.chains} x {sampling.draws:,} draws, seed {sampling.seed}"
    direct = "Direct, by Gibbs steps" if run.problem.model == "pooled" else "Direct"
    method = "MCMC (NUTS on the PyMC model)" if run.method == "mcmc" else direct
    chains = [] if run.diagnostics is None else [Paragraph(f"{run.diagnostics}.", "Chains")]
    return [Paragraph(f"{method}, {draws}.", "Method"), *chains]


def message_blocks(run: Run) -> list[Block]:
    return [*(Paragraph(note, "Note") for note in run.notes), *warning_blocks(run.warnings)]


def notes_of(run: Run) -> tuple[str, ...]:
    """The notes, and the words of the warnings about the data."""
    return (*run.notes, *about_the_data(run.warnings).values())


def problem_blocks(run: Run, *, reading: bool = True) -> list[Block]:
    """The data, with how it was read if ``reading``; the direction; the model and its prior."""
    problem = run.problem
    kind = "scores" if problem.higher_is_better else "losses"
    if problem.metric is not None:
        positive = run.settings.get("positive")
        kind = measure_of(problem)
        kind += "" if positive is None else f", with {positive!r} as the positive class"
    direction = f"{'Higher' if problem.higher_is_better else 'Lower'} is better: {kind}."
    size = f"{counted(len(problem.names), 'predictor')} on {size_text(problem)}."
    return [
        Paragraph(" ".join([size, *(problem.table.notes if reading else ())]), "Data"),
        Paragraph(direction, "Direction"),
        Paragraph(model_text(problem), "Model"),
    ]


def measure_of(problem: Problem) -> str:
    """What a predictor's true value is called."""
    if problem.metric is not None:
        return problem.metric.name
    return "score" if problem.higher_is_better else "risk"


def quantity_of(problem: Problem) -> str:
    """The same with all that is known of its units, as for an axis."""
    if problem.metric is not None:
        return problem.metric.name
    if problem.table.metric is not None:
        return f"mean {problem.table.metric}"
    if problem.table.runs is None and are_at(problem.table.values, (0, 1)):
        return "success rate" if problem.higher_is_better else "error rate"
    return "mean score" if problem.higher_is_better else "mean loss"


def size_text(problem: Problem) -> str:
    """The rows, with their groups and strata."""
    size = counted(len(problem.table.values), "row")
    if problem.table.groups is not None:
        size += f" in {counted(problem.examples, 'group')}"
        if problem.ess_ratio != 1:
            size += f", each discounted to {problem.ess_ratio:.3g} of a group"
    elif problem.ess_ratio != 1:
        size += f", each counting for {problem.ess_ratio:.3g} of an example"
    if problem.table.runs is not None:
        size += ", over several training runs whose variation is added"
    if problem.table.strata is not None:
        ways = {"equal": "count equally", "proportional": "count by their size"}
        how = ways.get(str(problem.strata_weights), "count by the weights given")
        count = len(problem.shares)
        if problem.table.nesting and problem.strata_weights == "equal":
            how = f"count equally at each of {problem.stratum_paths.shape[1]} levels"
        size += f", from {count:,} strata that {how}" if count > 1 else ", from one stratum"
    return size


def model_text(problem: Problem) -> str:
    bounds = problem.bounds and "between {:.14g} and {:.14g}".format(*problem.bounds)
    weight = ""
    if problem.grouping is not None and (share := problem.prior_share):
        rows = len(problem.table.values) * share / (1 - share)
        weight = f" It weighs as much as {rows:{',.0f' if rows >= 10 else '.2g'}} rows."
    if problem.model == "bootstrap":
        return "Efron's bootstrap, which has no prior."
    if problem.model == "pooled":
        return "Pooled: the predictors come from one population, whose spread the data decide."
    if problem.model == "t":
        where = bounds or "like each predictor's own"
        return f"Multivariate t, with a prior of one imaginary example {where}.{weight}"
    examples = f"{problem.prior_strength:g} imaginary example{'s' * (problem.prior_strength != 1)}"
    where = bounds or "on which each predictor may do well or badly"
    text = f"Dirichlet, with a prior of {examples} {where}."
    if not has_spread(problem):
        rubin = "Dirichlet with no prior, which is Rubin's Bayesian bootstrap."
        return text + weight if problem.prior_strength else rubin
    units, few = f"{problem.unit}s", f"The leaders differ on few {problem.unit}s"
    if problem.prior_spread:
        few = f"The {units} are few" + " or unequal" * (problem.grouping is not None)
    return (
        f"{text if problem.prior_strength else 'Dirichlet.'} {few}, so two imaginary "
        f"{units}, one on each side of the observed means, allow for what has not been seen."
    )


def independence_block(problem: Problem) -> Paragraph:
    """What no check can test."""
    within = " within each stratum" * (problem.table.strata is not None)
    what = "groups" if problem.table.groups is not None else "rows"
    return Paragraph(
        f"The {what} are independent of one another{within}, and are like those to come. The "
        "predictors were not chosen or tuned on them."
        + f" {_gaps_text(problem)}"
        * (problem.present is not None),
        "Assumed",
    )


def ranking_blocks(
    run: Run, top: int = MOST_ROWS, margin: float = 0.0, costs: Floats | None = None
) -> tuple[Grid, Paragraph]:
    """The first ``top`` predictors, with a mark on those in the best set, and their legend."""
    summary, best = run.summary(LEVEL), set(run.best_set(LEVEL))
    shown, draws = summary.head(top), run.effective_draws
    ends = run.rank_intervals(LEVEL)[run.ranking]
    further: dict[str, list[str]] = {}
    if (present := run.problem.present) is not None:
        further["rows"] = [f"{count:,}" for count in present.sum(axis=0)]
    if margin:
        within = margins.prob_within(run, margin)[0]
        further[f"within {margin:g}"] = [probability_text(chance, draws) for chance in within]
    if costs is not None:
        cheapest = margins.prob_cheapest(run, costs, margin)
        further["cost"] = [f"{cost:.6g}" for cost in costs]
        further["cheapest"] = [probability_text(chance, draws) for chance in cheapest]
    rows = [
        [
            f"{'*' if name in best else ' '} {name}",
            observed,
            risk,
            f"{lower} to {upper}",
            "-".join(map(str, dict.fromkeys(ends[place].tolist()))),
            probability_text(shown["prob_best"].iloc[place], draws),
            *(cells[run.ranking[place]] for cells in further.values()),
        ]
        for place, (name, (observed, risk, lower, upper)) in enumerate(
            zip(shown.index, _risk_texts(shown), strict=True)
        )
    ]
    measure = measure_of(run.problem)
    legend = (
        f"{'Higher' if run.problem.higher_is_better else 'Lower'} is better: "
        f"{counted(len(run.names), 'predictor')} on {size_text(run.problem)}. * The set that holds "
        f"the best with {LEVEL:.0%} probability."
    )
    legend = " ".join([legend, *further_columns_text(run.problem, margin, costs is not None)])
    if hidden := len(summary) - len(shown):
        rest = probability_text(summary["prob_best"].iloc[top:].sum(), draws)
        legend += f" Not shown: {counted(hidden, 'more predictor')}, with Pr(best) {rest} in all."
        if unseen := len(best - set(shown.index)):
            legend += f" The set takes in {unseen:,} of them."
    header = ["  predictor", "observed", measure, f"{LEVEL:.0%} interval", "rank", "Pr(best)"]
    return Grid([*header, *further], rows), Paragraph(legend, tone="quiet")


def further_columns_text(problem: Problem, margin: float, has_costs: bool) -> list[str]:
    """A sentence on each column that only some rankings have."""
    said = [_gaps_text(problem)] * (problem.present is not None)
    if margin:
        also = ", and of being the cheapest of those that are" * has_costs
        said.append(f"Also shown is the probability of being within {margin:g} of the best{also}.")
    elif has_costs:
        said.append("The last column is the probability of being the best at the least cost.")
    return said


def _gaps_text(problem: Problem) -> str:
    within = ", within a stratum," * (problem.table.strata is not None)
    return (
        f"Each is judged on the rows that it has, which assumes that{within} which results are "
        "missing has nothing to do with their values."
    )


def cheapest_blocks(run: Run, costs: Floats, margin: float) -> list[Block]:
    """Which is most probably the cheapest of those that are good enough."""
    chances = margins.prob_cheapest(run, costs, margin)
    first = np.lexsort((costs, -chances))[0]
    how = "very probably" if chances[first] >= LEVEL else "most likely"
    good = f"is within {margin:g} of the best" if margin else "is as good as the best"
    chance = probability_text(chances[first], run.effective_draws)
    but = "" if chances[first] >= LEVEL else f", but these {run.problem.unit}s do not settle it"
    text = (
        f"{run.names[first]}, at a cost of {costs[first]:.6g}, is {how} the cheapest that {good} "
        f"(probability {chance}){but}."
    )
    return [Paragraph(text, tone="strong")]


def conclusion_blocks(run: Run, pair: Pair | None = None) -> list[Block]:
    """What it means in a plain sentence, of the pair if there is one."""
    text = _about_the_best(run) if pair is None else about_a_pair(run, pair)
    return [Paragraph(text, tone="strong")]


def _about_the_best(run: Run) -> str:
    best, prob_best = run.best_set(LEVEL), pd.Series(run.prob_best, run.names)
    chance = probability_text(prob_best[best[0]], run.effective_draws)
    level = [name for name in best if prob_best[name] == prob_best[best[0]]]
    if len(best) == 1:
        return f"{best[0]} is very probably the best of these predictors (probability {chance})."
    lead = f"{listed(level)} are level" if len(level) > 1 else f"{best[0]} is the likeliest best"
    contenders = listed(best) if len(best) <= 3 else f"the {len(best):,} that have a star"
    unsettled = (
        f"no predictor can be ruled out with {LEVEL:.0%} probability"
        if len(best) == len(prob_best)
        else f"with {LEVEL:.0%} probability the best is one of {contenders}"
    )
    return (
        f"{lead} (probability {chance}{' each' if len(level) > 1 else ''}), but these "
        f"{run.problem.unit}s do not settle it: {unsettled}."
    )


def about_a_pair(run: Run, pair: Pair) -> str:
    (a, b), chances = pair.names, [pair.first, pair.equivalent, pair.second]
    likeliest = int(np.argmax(chances))
    chance = pair_outcomes(run, pair, pair.names)[likeliest][1]
    by = f" by more than {pair.rope:g}" if pair.rope else ""
    is_sure = chances[likeliest] >= LEVEL
    how = "very probably" if is_sure else "most likely"
    claim = [
        f"{a} is {how} better than {b}{by}",
        f"{a} and {b} are {how} " + (f"within {pair.rope:g}" if pair.rope else "equal"),
        f"{b} is {how} better than {a}{by}",
    ][likeliest]
    but = "" if is_sure else f", but these {run.problem.unit}s do not settle it"
    size = f"{a} minus {b} is {difference_of(run, pair)} with {LEVEL:.0%} probability"
    return f"{claim} (probability {chance}){but}. In {measure_of(run.problem)}, {size}."


def difference_of(run: Run, pair: Pair) -> margins.Difference:
    first, second = map(run.problem.column, pair.names)
    return margins.difference(run, first, second, LEVEL)


def pair_blocks(run: Run, pair: Pair) -> list[Block]:
    """The three-way answer for two predictors."""
    source = f"Monte Carlo error at most {pair.mcse:.3f}" if pair.mcse else "exact"
    return [Grid([f"pair ({source})", "probability"], pair_outcomes(run, pair, pair.names))]


def pair_outcomes(run: Run, pair: Pair, names: Sequence[str]) -> list[tuple[str, str]]:
    """Each outcome in words, with its probability: first better, equivalent, second better."""
    draws = run.effective_draws if pair.mcse else math.inf
    margin = f" by more than {pair.rope:g}" if pair.rope else ""
    outcomes = [
        (f"{names[0]} is better{margin}", pair.first),
        (f"equivalent, within {pair.rope:g}" if pair.rope else "equal", pair.equivalent),
        (f"{names[1]} is better{margin}", pair.second),
    ]
    # A formula's 0 or 1 may be no more than rounding, so certainty is not printed.
    return [(words, probability_text(min(max(p, 1e-9), 1 - 1e-9), draws)) for words, p in outcomes]


def gate_blocks(run: Run, gate: margins.Gate) -> list[Block]:
    """Whether the requirement is met and, if not, whether any model could have met it."""
    by = f" by more than {gate.margin:g}" * bool(gate.margin)
    others = "every other predictor" if len(run.names) > 2 else (set(run.names) - {gate.name}).pop()
    draws = run.effective_draws if gate.mcse else math.inf
    chance = probability_text(min(max(gate.probability, 1e-9), 1 - 1e-9), draws)
    claim = f"{gate.name} is no worse than {others}{by}"
    needed = f"and {gate.required:g} is required"
    if gate.met:
        text = f"Requirement met: {claim} with probability {chance}, {needed}."
    elif gate.probability >= gate.required:
        text = f"Requirement NOT met, because of a warning. Its probability would do, at {chance}."
    else:
        rival = "another predictor" if len(run.names) > 2 else others
        text = (
            f"Requirement NOT met: {gate.name} may be worse than {rival}{by}. The probability that "
            f"it is not is {chance}, {needed}."
        )
    if abs(gate.probability - gate.required) < 2 * gate.mcse:
        text += " That is within Monte Carlo error, so raise draws."
    rows, falls_short = gate.rows_if_unchanged, gate.probability < gate.required
    if falls_short and rows is None and not gate.margin:
        text += " Without a margin, even an unchanged model cannot pass."
    elif falls_short and rows and rows > len(run.problem.table.values):
        text += f" Even an unchanged model would need {rows:,} rows to pass."
    if DROPPED_PREDICTORS in gate.unaccepted:
        text += (
            f" A predictor was dropped, and it may be the best, so no requirement is met beside "
            f"the warning {DROPPED_PREDICTORS}. Give its missing results, or leave it out by name "
            f"with {option('ignore')}."
        )
    elif gate.unaccepted:
        text += " A requirement is not met beside a warning. To accept what it says, add:"
        return [Paragraph(text, tone="bad"), Code(option("accept", list(gate.unaccepted)))]
    return [Paragraph(text, tone="good" if gate.met else "bad")]


def parts_blocks(run: Run, parts: Mapping[str, Run]) -> list[Block]:
    """The answer within each part, beside how the overall leader does there."""
    leader, rows = run.ranking[0], []
    for label, part in parts.items():
        first, best = part.ranking[0], part.best_set(LEVEL)
        is_settled = len(best) == 1 and FEW_DIFFERENCES not in part.warnings
        chances = [
            probability_text(part.prob_best[j], part.effective_draws) for j in (first, leader)
        ]
        size = f"{len(part.problem.table.values):,}"
        rows.append([label, best[0] if is_settled else "not settled", size, *chances])
    legend = (
        "Each part is judged on its own rows alone, and its best is named only if no other "
        f"predictor is in its {LEVEL:.0%} set. The overall leader is {run.names[leader]}."
    )
    header = ["part", "best", "rows", "highest Pr(best)", "overall leader's"]
    return [Grid(header, rows, text_columns=2), Paragraph(legend, tone="quiet")]


def _risk_texts(summary: pd.DataFrame) -> list[list[str]]:
    """Each mean, risk and interval: in one format, unless the rows lie on very different scales."""
    values = summary[["observed", "risk", "lower", "upper"]].to_numpy()
    spreads = summary["sd"].where(summary["sd"] > 1e-14 * summary["risk"].abs())
    if spreads.max() <= _WIDEST_SPREADS * spreads.min():
        resolution = min(spreads.median() / 5, spreads.min())
        texts = number_texts(values.ravel().tolist(), resolution)
        if max(map(len, texts)) <= _LONGEST_NUMBER:
            return np.reshape(texts, values.shape).tolist()
    return [
        number_texts(row, spread / 5) if spread > 0 else [f"{value:z.14g}" for value in row]
        for row, spread in zip(values.tolist(), spreads, strict=True)
    ]
