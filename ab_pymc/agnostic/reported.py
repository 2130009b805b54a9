"""The two ends of the check: the arguments as they were given, and the numbers as they are read.

Draws can follow the model exactly, and the answer still be wrong: a setting may be lost before the
model is built, or a column be reversed after it is sampled. So each argument is held against the
settings that the references are built from, and each number that a result gives or prints is worked
out again from the checked draws, in the plainest way.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ab_pymc.agnostic.description import LEVEL, about_a_pair
from ab_pymc.agnostic.findings import Findings
from ab_pymc.agnostic.margins import prob_cheapest, prob_within
from ab_pymc.agnostic.run import SKEW_OF_MEAN, Run
from ab_pymc.arguments import Floats
from ab_pymc.inference.check import recomputed
from ab_pymc.inference.judge import Probability, Quantity
from ab_pymc.render.blocks import Grid, Paragraph
from ab_pymc.tables.labels import as_text, levels_of
from ab_pymc.tables.table import Table, part_labels
from ab_pymc.wording import listed

_MOST_PAIRED = 2000  # examples, beyond which every exact pair would take seconds
_MOST_LOOKED_AT = 12  # predictors whose ranks are counted, since each costs a pass over the draws


def as_given(arguments: Mapping[str, Any], table: Table) -> dict[str, Any]:
    """What the check keeps of a call: its settings, and whether its data are in the ``table``.

    That is settled now, because the caller may go on to change them.
    """
    kept: dict[str, Any] = {n: x for n, x in arguments.items() if np.isscalar(x) and x != "auto"}
    if "bounds" in arguments:
        kept["bounds"] = tuple(np.ravel(arguments["bounds"]).tolist())
    if hasattr(weights := arguments.get("strata_weights", ""), "items"):
        labels = as_text(pd.Series([label for label, _ in weights.items()], dtype=object))
        kept["strata_weights"] = dict(zip(labels, (x for _, x in weights.items()), strict=True))
    rows, lost = len(table.values), []
    strata = table._parts if table.strata is None else table.strata  # if they gave way
    for name, own in {"groups": table.groups, "strata": strata}.items():
        given: Any = arguments.get(name)
        is_plain = isinstance(given, np.ndarray | list) and np.shape(given) == (rows,)
        is_plain = is_plain and rows > 2  # two labels could be the names of two columns
        if name == "strata" and levels_of(given, rows)[1:]:
            lost += ["nested strata"] * (table.nesting is None)
        if given is not None and own is None:
            lost.append(name)
        elif is_plain and own is not None and not {"counts", "runs"} & arguments.keys():
            # A group may have been split, but no two that were given may have been joined.
            joined = pd.Series(part_labels(name, given, rows)).groupby(own).nunique() > 1
            lost += [name] * bool(joined.any())
    if np.ndim(runs := arguments.get("runs", "")):
        lost += ["runs"] * (table.runs is None and len(pd.unique(np.ravel(runs))) > 1)
    elif arguments.get("missing") == "drop-examples":
        pass  # which leaves fewer rows than were given
    elif np.ndim(counts := arguments.get("counts", "")):
        lost += ["counts"] * bool(np.asarray(counts, dtype=float).sum() != rows)
    elif "counts" not in arguments and hasattr(losses := arguments.get("losses", ""), "get"):
        for name, own in zip(table.names, table.values.T, strict=True):
            column = losses.get(name)
            if isinstance(column, list | np.ndarray | pd.Series) and np.shape(column) == (rows,):
                is_numeric = np.asarray(column).dtype.kind in "biuf"
                if is_numeric and not np.array_equal(np.sort(column), np.sort(own), equal_nan=True):
                    lost.append(name)
    return kept | {"lost": lost}


def arguments_kept(result: Any, asked: Mapping[str, Any]) -> Quantity:
    """Whether each stated argument is among the settings, from which the references start."""
    table, used = result.table, result.settings
    sizes = [1] if table.groups is None else pd.Series(table.groups).value_counts()
    used["blocks"] = max(sizes) if table.strata is None else max(*sizes, asked.get("blocks", 1))
    # The t model may set far bounds aside, a metric's own check starts from its arguments, and
    # the table shows what became of any gaps.
    free = {"metric", "positive", "missing", "bounds" * (used["model"] == "t")}
    lost = [name for name in asked.keys() - free if used.get(name) not in (None, asked[name])]
    lost += ["bounds"] * ("bounds" in asked.keys() - free and used["bounds"] is None)
    lost += asked.get("lost", [])
    name = f"lost: {listed(lost or ['none'])}"
    return recomputed("arguments", name, len(lost), 0, source="the call")


def numbers_read(result: Any, run: Run) -> Iterator[Quantity]:
    """What the attributes, the JSON and the text say."""
    findings, exact = Findings(run), run.exact.observed()
    names, higher = list(result.table.names), result.settings["higher_is_better"]
    risk, regret = (
        result.idata[group][name].sel(predictor=names).to_numpy().reshape(-1, len(names))
        for group, name in (("posterior", "risk"), ("regret", "regret"))
    )
    wins, digits = regret == 0, 1e-9 * np.ptp(risk, axis=0) + 1e-12 * np.abs(risk).max(axis=0)
    lower, upper = np.quantile(risk, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
    if result.settings.get("prior_spread") == 0 and not result.settings.get("prior_strength"):
        table = result.table.to_frame()
        more = 2 * (np.array([table.min(), table.max()]) - exact) / (table.count().to_numpy() + 2)
        table -= table.min()
        table = (table - table.mean()) / table.max()
        skew = ((table**3).sum() / (table**2).sum() ** 1.5).to_numpy()
        lower, upper = [lower, upper] + more * [skew < -SKEW_OF_MEAN, skew > SKEW_OF_MEAN]
    elif result.settings.get("prior_spread") and (bounds := result.settings.get("bounds")):
        lower, upper = np.clip([lower, upper], *bounds)
    right = pd.DataFrame(
        {
            "observed": exact,
            "risk": risk.mean(axis=0),
            "sd": risk.std(axis=0),
            "lower": np.minimum(lower, exact),
            "upper": np.maximum(upper, exact),
            "prob_best": (1 / wins.sum(axis=1)) @ wins / len(wins),
            "expected_regret": regret.mean(axis=0),
        },
        names,
    )
    best = risk.max(axis=1) if higher else risk.min(axis=1)
    yield _worst("regret", regret[:100], np.abs(risk[:100] - best[:100, None]), 2 * digits.max())
    summary, json = result.summary(LEVEL), findings.json()
    printed = _printed(findings.ranking[0])
    slacks = {"prob_best": 1e-9, "expected_regret": digits.max()}
    for column, values in right.items():
        slack = pd.Series(slacks.get(str(column), digits), names)
        in_json = {name: row[column] for name, row in json["summary"].items()}
        shown = [summary[column], in_json]
        if column == "prob_best":
            shown += [result.prob_best, json["prob_best"]]
        yield _worst(str(column), [pd.Series(x)[names] for x in shown], values, slack)
        if column in printed:
            middle, reach = np.transpose(printed[column].tolist())
            rows = printed.index
            yield _worst(f"printed {column}", middle, values[rows], reach + slack[rows])
    order, chances = list(summary.index), right["prob_best"]
    yield _worst("order", chances[order], np.sort(chances)[::-1], 1e-9)
    yield from _ranks(result, json, printed, regret)
    yield from _pairs(result, run, *order[:2])
    spreads = np.sqrt((1 / wins.sum(axis=1) ** 2) @ wins / len(wins) - chances**2 + 1e-12)
    errors = result.mcse[names] * len(wins) ** 0.5
    yield _worst("mcse", np.minimum(errors, spreads), spreads, 1e-3)  # chains only add to it
    within = [json["prob_within"][name] for name in names]
    yield _worst("within no margin", within, prob_within(run, 0)[0], 1e-9)
    yield _cheapest(run, regret)
    yield _worst("sentences", _wrong_sentences(result, run, findings, printed), 0, 0)


def _cheapest(run: Run, regret: Floats) -> Quantity:
    """With made-up costs, by which the better are the dearer."""
    by_cost, margin = run.problem.column_order[::-1], float(np.median(regret[:100])) / 2.7
    chosen = by_cost[(regret[:, by_cost] <= margin).argmax(axis=1)]
    right = np.bincount(chosen, minlength=len(by_cost)) / len(chosen)
    shown = prob_cheapest(run, np.argsort(by_cost).astype(float), margin)
    if len(by_cost) == 2:  # where it is the chance of being within the margin, which is checked
        right[by_cost] = np.abs([0, 1] - prob_within(run, margin)[0][by_cost[0]])
    return _worst("cheapest", shown, right, 1e-9)


def _wrong_sentences(result: Any, run: Run, findings: Findings, printed: pd.DataFrame) -> int:
    """The verdict, the leaders' pair and the direction must say what the numbers do."""
    paragraphs = [block for block in findings.blocks(details=True) if isinstance(block, Paragraph)]
    verdict, leader = next(x.text for x in paragraphs if x.tone == "strong"), printed.index[0]
    chance = _range([*re.findall(r"\(probability ([<>]?[\d.]+)", verdict), "nan"][0])
    pair = result.pair(*printed.index[:2])
    better = pair.names[pair.second > pair.first]
    way = "Higher" if result.settings["higher_is_better"] else "Lower"
    right = [
        verdict.startswith((f"{leader} ", f"{leader}, ")),
        chance == printed.loc[leader, "prob_best"],
        verdict.startswith(f"{leader} is very probably") == (len(result.best_set(LEVEL)) == 1),
        pair.equivalent > min(0.3, max(pair.first, pair.second))
        or about_a_pair(run, pair).startswith(f"{better} is "),
        sum(x.text.startswith(f"{way} is better") for x in paragraphs) == 2,  # legend and details
    ]
    return right.count(False)


def _ranks(
    result: Any, json: Mapping[str, Any], printed: pd.DataFrame, regret: Floats
) -> Iterator[Quantity]:
    """The set and the intervals must hold what the draws ask of them, and not much else."""
    names, best = list(result.table.names), result.best_set(LEVEL)
    starred = printed.index[printed["star"]]
    in_text = [name for name in best if name in printed.index]
    yield _worst("printed set", list(starred) == in_text and json["best_set"] == best, True, 0)
    yield _worst("share in the set", min(result.prob_best[best].sum(), LEVEL), LEVEL, 1e-9)
    ends, chances, faults = result.rank_intervals(LEVEL), result.ranks(), []
    some = regret[:: max(regret.size // 10**6, 1)] / (regret.max() or 1)
    is_pooled, share = result.settings["model"] == "pooled", result.prob_best[best].cumsum()
    for name in printed.index[:: -(-len(printed) // _MOST_LOOKED_AT)]:
        lead = near_ties = 0.0
        for piece in np.array_split(regret, regret.size // 10**6 + 1):  # to bound the memory
            own = piece[:, [names.index(name)]]
            lead += np.sign(own - piece).sum() / len(regret)
            near_ties += ((own != piece) & np.isclose(own, piece, 1e-10, 0)).sum() / len(regret)
        mean_rank = chances.loc[name] @ chances.columns.to_numpy()
        faults.append(abs(mean_rank - (1 + len(names) + lead) / 2) > 1e-6 + near_ties)
        faults.append(
            json["ranks"] is not None and json["ranks"][name] != chances.loc[name].tolist()
        )
        lower, upper = ends.loc[name]
        faults.append(chances.loc[name, lower:upper].sum() < LEVEL - 1e-9)
        faults.append([lower, upper] != json["rank_intervals"][name])
        faults.append([lower, upper] != printed.loc[name, "rank"])
        # How often luck alone would put some rival as far ahead as the furthest is.
        behind = some[:, [names.index(name)]] - some
        sd = behind.std(axis=0) + 1e-11 * np.abs(behind).max(axis=0) + 1e-300
        luck = ((behind.mean(axis=0) - behind) / sd)[:, np.ptp(behind, axis=0) > 0]
        furthest = (behind.mean(axis=0) / sd).max()
        excess = luck.max(axis=1, initial=0) - furthest
        least, chance = (excess > 1e-6).mean(), (excess > -1e-6).mean()  # resamples can tie
        if least > 2.5 * (1 - LEVEL) and not is_pooled:
            faults += [name not in best, lower > 1]
        elif name in best and chance < (1 - LEVEL) / 5 / max(len(names) / 20, 1) ** 2:
            is_needed = share[name] - result.prob_best[name] < LEVEL or len(regret) < 1000
            faults.append(not is_needed and len(best) < len(names))
        # No allowance for luck can leave the first place open to one that is this far behind.
        is_hopeless = furthest > 2 * luck.max(initial=5)
        faults.append(lower == 1 and is_hopeless and len(regret) >= 1000)
    yield _worst("faults in the set and the ranks", sum(faults), 0, 0)


def _pairs(result: Any, run: Run, first: str, second: str) -> Iterator[Quantity]:
    """The two leaders. Where a formula gives the number, the draws are held against it."""
    i, j = columns = [result.table.names.index(name) for name in (first, second)]
    ours, theirs = (run.regret[..., column] for column in columns)
    gaps = (ours - theirs) * (-1 if result.settings["higher_is_better"] else 1)
    shown, ends = (
        result.difference(first, second),
        np.quantile(gaps, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]),
    )
    slack = 1e-9 * np.abs(gaps).max()
    yield _worst("difference", [shown.mean, shown.lower, shown.upper], [gaps.mean(), *ends], slack)
    chance = result.pair(first, second).first
    yield _worst("pair", chance, run.pair(i, j, 0.0).first, 1e-12)
    if len(run.names) <= _MOST_LOOKED_AT and run.problem.examples <= _MOST_PAIRED:
        in_matrix = result.pairwise().loc[first, second]
        yield _worst("pairwise", in_matrix, chance, 1e-6)
    width = np.median(np.abs(gaps)) / np.e  # which lies on no lattice of resampled values
    if width > 1e-6 * np.abs(run.risk[..., columns]).max():
        for name, value, hits in [
            ("pair with a rope", run.pair(i, j, width).first, theirs - ours > width),
            ("within a margin", prob_within(run, width)[0][j], theirs <= width),
        ]:
            yield Probability("reported", name, lambda _, x=hits: x, value, source="the draws")  # type: ignore[misc]


def _printed(grid: Grid) -> pd.DataFrame:
    """The ranking's cells, read back as a user reads them."""
    rows = {}
    for name, observed, risk, interval, rank, chance, *_ in grid.rows:
        numbers = dict(zip(("lower", "upper"), interval.split(" to "), strict=True))
        numbers |= {"observed": observed, "risk": risk, "prob_best": chance}
        ranks = [int(end) for end in rank.split("-")]
        rows[name[2:]] = {"star": name[0] == "*", "rank": [ranks[0], ranks[-1]]}
        rows[name[2:]] |= {column: _range(text) for column, text in numbers.items()}
    return pd.DataFrame.from_dict(rows, "index")


def _range(text: str) -> tuple[float, float]:
    """The middle of what a printed number may stand for, and how far that reaches each way."""
    if text[0] in "<>":
        low, high = (0, float(text[1:])) if text[0] == "<" else (float(text[1:]), 1)
        return (low + high) / 2, (high - low) / 2
    digits, _, power = text.partition("e")
    return float(text), 0.5 * 10.0 ** (int(power or 0) - len(digits.partition(".")[2]))


def _worst(name: str, shown: ArrayLike, right: ArrayLike, slack: ArrayLike) -> Quantity:
    """Of numbers that should agree, the two that are furthest apart."""
    each = np.broadcast_arrays(*(np.asarray(x, dtype=float) for x in (shown, right, slack)))
    ours, theirs, allowed = (x.flat[np.argmax(np.abs(each[0] - each[1]) - each[2])] for x in each)
    return recomputed("reported", name, ours, theirs, allowed)
