"""A comparison in words and numbers: what was assumed, the ranking, and what it means."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc.agnostic.closed_forms import Pair
from ab_pymc.agnostic.run import Run
from ab_pymc.blocks import Block, Grid, Paragraph, number_texts, probability_text
from ab_pymc.inference.diagnostics import diagnostics_blocks, diagnostics_json
from ab_pymc.tables.direction import is_guess
from ab_pymc.wording import counted, listed

LEVEL = 0.95
MOST_ROWS = 60
_WIDEST_SPREADS = 1000
_LONGEST_NUMBER = 18


def comparison_blocks(run: Run, *, top: int = MOST_ROWS) -> list[Block]:
    """Everything that a reader needs, with the conclusion last, where a terminal leaves it."""
    return [*assumption_blocks(run), *ranking_blocks(run, top), *conclusion_blocks(run)]


def assumption_blocks(run: Run, *, reading: bool = True) -> list[Block]:
    """The data, direction, model, prior and method, then diagnostics and notes.

    ``reading`` is whether to say how the table was read, which a paper has no use for.
    """
    settings = run.settings
    draws = f"{settings['chains']} x {settings['draws']:,} draws, seed {settings['random_seed']}"
    method = "MCMC (NUTS on the PyMC model)" if run.method == "mcmc" else "Direct"
    return [
        *problem_blocks(run, reading=reading),
        Paragraph(f"{method}, {draws}.", "Method"),
        *diagnostics_blocks(run.diagnostics),
        *(Paragraph(note, "Note") for note in run.notes if not is_guess(note)),
    ]


def problem_blocks(run: Run, *, reading: bool = True) -> list[Block]:
    """The data, the direction, and the model with its prior."""
    settings, problem = run.settings, run.problem
    rows = counted(len(problem.table.values), "row")
    size = f"{counted(len(problem.names), 'predictor')} on {rows}"
    if run.problem.table.groups is not None:
        size += f" in {counted(problem.examples, 'group')}"
    if problem.ess_ratio != 1:
        size += f", each counting for {problem.ess_ratio:.3g} of an example"
    direction = (
        "Higher is better: scores." if problem.higher_is_better else "Lower is better: losses."
    )
    return [
        Paragraph(" ".join([f"{size}.", *(run.problem.table.notes if reading else ())]), "Data"),
        Paragraph(direction, "Direction"),
        Paragraph(_model_text(settings), "Model"),
    ]


def ranking_blocks(run: Run, top: int = MOST_ROWS) -> list[Block]:
    """The first ``top`` predictors, with a mark on those in the best set."""
    summary, best = run.summary(LEVEL), set(run.best_set(LEVEL))
    shown = summary.head(top)
    texts = _risk_texts(shown)
    draws = run.effective_draws
    rows = [
        [
            f"{'*' if name in best else ' '} {name}",
            risk,
            f"{lower} to {upper}",
            probability_text(row["prob_best"], draws),
            f"{row['mcse']:.3f}" if row["mcse"] >= 0.0005 else "",
        ]
        for (name, row), (risk, lower, upper) in zip(shown.iterrows(), texts, strict=True)
    ]
    measure = "score" if run.settings["higher_is_better"] else "risk"
    legend = (
        f"* In the set that holds the best with {LEVEL:.0%} probability. The {measure} is the "
        "estimated mean over all such examples; ± is Monte Carlo error, blank under 0.0005."
    )
    if hidden := len(summary) - len(shown):
        rest = probability_text(summary["prob_best"].iloc[top:].sum(), draws)
        legend += f" Not shown: {counted(hidden, 'more predictor')}, with Pr(best) {rest} in all."
        if len(best) > top:
            legend += f" The set takes in {len(best) - top:,} of them."
    header = ["  predictor", measure, f"{LEVEL:.0%} interval", "Pr(best)", "±"]
    return [Grid(header, rows), Paragraph(legend, tone="quiet")]


def conclusion_blocks(run: Run) -> list[Block]:
    """What the ranking means, in a plain sentence, and any guess of direction that it rests on."""
    best, prob_best = run.best_set(LEVEL), pd.Series(run.prob_best, run.names)
    chance = probability_text(prob_best[best[0]], run.effective_draws)
    level = [name for name in best if prob_best[name] == prob_best[best[0]]]
    if len(best) == 1:
        text = f"{best[0]} is very probably the best of these predictors (probability {chance})."
    else:
        lead = (
            f"{listed(level)} are level" if len(level) > 1 else f"{best[0]} is the likeliest best"
        )
        contenders = listed(best) if len(best) <= 3 else f"the first {len(best):,} in the ranking"
        doubt = (
            f"no predictor can be ruled out with {LEVEL:.0%} probability"
            if len(best) == len(prob_best)
            else f"with {LEVEL:.0%} probability the best is one of {contenders}"
        )
        text = (
            f"{lead} (probability {chance}{' each' if len(level) > 1 else ''}), but these examples "
            f"do not settle it: {doubt}."
        )
    return [Paragraph(text, tone="strong"), *map(Paragraph, filter(is_guess, run.notes))]


def pair_blocks(run: Run, pair: Pair) -> list[Block]:
    """The three-way answer for two predictors."""
    source = f"Monte Carlo error at most {pair.mcse:.3f}" if pair.mcse else "exact"
    rows = [[outcome, chance] for outcome, chance in pair_outcomes(run, pair, pair.names)]
    return [Grid([f"pair ({source})", "probability"], rows)]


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


def comparison_json(run: Run) -> dict[str, Any]:
    """The result, for ``--json``."""
    return {
        "prob_best": dict(zip(run.names, run.prob_best.tolist(), strict=True)),
        "mcse": dict(zip(run.names, run.mcse.tolist(), strict=True)),
        "best_set": run.best_set(LEVEL),
        "method": run.method,
        "summary": run.summary(LEVEL).to_dict("index"),
        "rows": len(run.problem.table.values),
        "settings": run.settings,
        "diagnostics": diagnostics_json(run.diagnostics),
        "notes": [*run.problem.table.notes, *(note for note in run.notes if not is_guess(note))],
        "direction_note": next(filter(is_guess, run.notes), None),
    }


def _risk_texts(summary: pd.DataFrame) -> list[list[str]]:
    """Each risk and its interval: in one format, unless the rows lie on very different scales."""
    values = summary[["risk", "lower", "upper"]].to_numpy()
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


def _model_text(settings: dict[str, Any]) -> str:
    bounds = settings["bounds"] and "between {:.14g} and {:.14g}".format(*settings["bounds"])
    if settings["model"] == "bootstrap":
        return "Efron's bootstrap, which has no prior."
    if settings["model"] == "t":
        where = bounds or "like each predictor's own"
        return f"Multivariate t, with a prior of one imaginary example {where}."
    if strength := settings["prior_strength"]:
        return f"Dirichlet, with a prior of {strength:g} imaginary examples {bounds}."
    return "Dirichlet with no prior, which is Rubin's Bayesian bootstrap."
