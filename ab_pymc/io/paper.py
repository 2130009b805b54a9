"""A ranking as a paper prints it: the columns that a reader needs, and a caption."""

from dataclasses import dataclass

import pandas as pd

from ab_pymc.agnostic import description
from ab_pymc.agnostic.description import LEVEL
from ab_pymc.algorithms import comparison
from ab_pymc.algorithms.comparison import AlgorithmComparison
from ab_pymc.inference.check import Check
from ab_pymc.io.findings import Findings
from ab_pymc.render.blocks import Block, Grid, Paragraph
from ab_pymc.wording import counted

_FAILED = "Warning: these draws did not pass their check."


@dataclass(frozen=True, eq=False)
class PaperTable:
    """``provenance`` repeats the run, and ``summary`` is the unrounded table.

    ``spare`` is the column that a narrow page can do without.
    """

    header: list[str]
    rows: list[list[str]]
    caption: str
    provenance: list[str]
    summary: pd.DataFrame
    spare: int | None = None


def of_predictors(findings: Findings) -> PaperTable:
    run, grid = findings.run, findings.ranking[0]
    assert isinstance(grid, Grid)
    problem, measure = run.problem, description.measure_of(run.problem)
    header, *rows = ([row[0].removeprefix("  "), *row[1:]] for row in (grid.header, *grid.rows))
    order = "higher" if problem.higher_is_better else "lower"
    caption = [
        f"A comparison of {counted(len(run.names), 'predictor')} on "
        f"{description.size_text(problem)}; a {order} {measure} is better. Intervals hold the true "
        f"{measure} and the true rank with posterior probability {LEVEL:g}. Pr(best) is the "
        "probability of being truly the best, and the starred set holds the best with probability "
        f"{LEVEL:g}."
    ]
    if findings.margin:
        caption.append(
            f"The last column is the probability of being within {findings.margin:g} of it."
        )
    if len(rows) < len(run.names):
        caption.append(f"Only the first {len(rows)} are shown.")
    if pair := findings.pair:
        caption.append(description.about_a_pair(run, pair))
    caption.append(f"Model: {description.model_text(problem)}")
    provenance = description.assumption_blocks(run, reading=False)[3:]
    caption += _warnings(provenance, findings.check)
    return PaperTable(header, rows, " ".join(caption), _texts(provenance), run.summary(LEVEL), 2)


def of_algorithms(result: AlgorithmComparison, check: Check | None, top: int | None) -> PaperTable:
    grid = comparison.ranking_blocks(result, top or description.MOST_ROWS)[0]
    assert isinstance(grid, Grid)
    header, *rows = (list(row[1:]) for row in (grid.header, *grid.rows))
    order = "higher" if result.higher_is_better else "lower"
    what = (
        "rank on this data set"
        if result.test == "correlated-t"
        else "mean rank over all such data sets"
    )
    caption = [
        result.data.partition(". ")[0].rstrip(".")
        + f"; a {order} mean is better, and rank 1 is the "
        f"best. Intervals hold the true {what} with posterior probability {LEVEL:g}, and Pr(best) "
        "is the probability of having the best one."
    ]
    if len(rows) < len(result.prob_best):
        caption.append(f"Only the first {len(rows)} are shown.")
    provenance = comparison.assumption_blocks(result, ())[3:]
    summary = result.summary()
    if (ends := result._rank_ends) is not None:
        summary = summary.join(ends.add_prefix("rank_"))
    caption += _warnings(provenance, check)
    return PaperTable(header, rows, " ".join(caption), _texts(provenance), summary)


def _texts(blocks: list[Block]) -> list[str]:
    return [block.text for block in blocks if isinstance(block, Paragraph)]


def _warnings(blocks: list[Block], check: Check | None) -> list[str]:
    has_bad_chains = any(isinstance(b, Paragraph) and b.label == "Warning" for b in blocks)
    chains = ["Warning: the chains show signs of trouble."] * has_bad_chains
    return chains + [_FAILED] * (check is not None and not check.passed)
