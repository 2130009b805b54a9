"""Would more examples settle it? The posterior says what they might show.

With n more examples beside the m seen, the posterior mean moves, and what is left uncertain
shrinks. The two parts add up to today's uncertainty, in the shares n / (m + n) and m / (m + n). So
one draw's departure from the mean, scaled, is a possible move, and the other draws' are the spread
about it. That is exact in mean and covariance for the Dirichlet model, and serves every model.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ab_pymc.agnostic.run import Run
from ab_pymc.agnostic.warnings import FEW_EXAMPLES
from ab_pymc.render.blocks import Block, Displayed, Grid, Paragraph, probability_text
from ab_pymc.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ENOUGH = 0.8  # the chance at which a number of examples is said to be likely to settle it
AFFORDABLE = 100  # by default, times the examples there are
_FUTURES, _DRAWS = 1000, 1000
_MOST_CONTENDERS = 12
_STEPS = np.array([1, 2, 5])


@dataclass(frozen=True, eq=False, repr=False)
class Outlook(Displayed):
    """What :meth:`Comparison.more_examples` found.

    Attributes
    ----------
    table
        By the number of further examples: the chance that they would have ``settled`` it, that it
        would be settled ``for_leader``, and the ``mcse`` of the first.
    names
        The pair, or none if the question is which of all is the best.
    leader
        The one that is ahead today.
    probability, margin
        It is settled once one predictor is the best, or within ``margin`` of it, with this
        probability.
    unit
        ``"example"`` or ``"group"``.
    notes
        What makes these chances rough.
    """

    table: pd.DataFrame
    names: tuple[str, ...]
    leader: str
    probability: float
    margin: float
    unit: str
    notes: tuple[str, ...] = ()

    @property
    def needed(self) -> int | None:
        """The fewest in the table that settle it four times in five; None if none does."""
        enough = self.table.index[self.table["settled"] >= ENOUGH]
        return int(enough[0]) if len(enough) else None

    def plot(self) -> Figure:
        """Draw the chance against the number of further examples."""
        from ab_pymc.render.comparison_figures import more_examples

        what = "the better of the pair" if self.names else "the best"
        within = f", or within {self.margin:g} of it," * bool(self.margin)
        sure = f"with probability {self.probability:g}"
        note = f"It is settled once one predictor is {what}{within} {sure}."
        return more_examples(self.table.iloc[1:], self.leader, self.unit, ENOUGH, note)

    @property
    def _question(self) -> str:
        among = f"which of {listed(self.names)} is better" if self.names else "which is the best"
        return among + f", to within {self.margin:g}," * bool(self.margin)

    def _blocks(self) -> list[Block]:
        rows = [
            [f"{more:,}", *(probability_text(p, _FUTURES) for p in chances)]
            for more, *chances in self.table[["settled", "for_leader"]].itertuples()
        ]
        settle = f"settle {self._question} with probability {self.probability:g}"
        most = int(self.table.index[-1])
        if self.needed == 0:
            text = f"These {self.unit}s already {settle}."
        elif self.needed:
            text = f"About {counted(self.needed, f'more {self.unit}')} would probably {settle}."
        else:
            text = (
                f"No affordable number of {self.unit}s is likely to {settle}: even {most:,} more "
                f"have a chance of only {rows[-1][1]}. A margin would let a near tie count."
            )
        return [
            Grid([f"more {self.unit}s", "chance to settle", "for today's leader"], rows, 0),
            Paragraph(text, tone="strong"),
            *(Paragraph(note, tone="quiet") for note in self.notes),
        ]


def forecast(
    run: Run, pair: list[int], most: int | None, probability: float, margin: float
) -> Outlook:
    problem, rng = run.problem, run.sampling.rng("outlook")
    columns = sorted(pair, key=run.expected_regret.__getitem__) or run.ranking[:_MOST_CONTENDERS]
    regret = run.regret[..., columns].reshape(run.sampling.total, -1)
    regret = regret - regret.min(axis=1, keepdims=True)
    if margin == 0:  # exact copies are one contender, and would otherwise both be sure winners
        regret = regret[:, np.sort(np.unique(regret[:50], axis=1, return_index=True)[1])]
    mean, seen = regret.mean(axis=0), problem.examples + problem.prior_strength
    moves, spread = (rng.permutation(regret)[:count] - mean for count in (_FUTURES, _DRAWS))
    rows = {}
    for more in _numbers(problem.examples, most or AFFORDABLE * problem.examples):
        centres = mean + np.sqrt(more / (seen + more)) * moves
        chances = _chances(centres, np.sqrt(seen / (seen + more)) * spread, margin)
        if more == 0:
            chances = (regret <= margin).mean(axis=0, keepdims=True)
        is_sure = (chances >= probability) & (margin > 0 or len(mean) > 1)
        settled = is_sure.any(axis=1).mean()
        rows[more] = settled, is_sure[:, 0].mean(), np.sqrt(settled * (1 - settled) / len(moves))
    table = pd.DataFrame.from_dict(rows, "index", columns=["settled", "for_leader", "mcse"])
    notes = []
    if np.count_nonzero(problem.row_gaps(*columns[:2])) < FEW_EXAMPLES:
        notes.append("The leaders differ on very few examples, so these chances are rough.")
    if (left_out := 1 - run.prob_best[columns].sum()) > 0.01 and not pair:
        notes.append(
            f"Only the first {len(columns)} predictors were followed. The others hold "
            f"{left_out:.2f} of Pr(best), so these chances are too high."
        )
    names, leader = tuple(run.names[column] for column in pair), run.names[columns[0]]
    return Outlook(
        table.rename_axis("more"), names, leader, probability, margin, problem.unit, tuple(notes)
    )


def _numbers(examples: int, most: int) -> list[int]:
    """0, then round numbers from a quarter of what there is, and the most."""
    rounds = np.outer(10 ** np.arange(12), _STEPS).ravel()
    return [0, *rounds[(rounds >= min(examples, most / 5) / 4) & (rounds < most)].tolist(), most]


def _chances(centres: np.ndarray, spread: np.ndarray, margin: float) -> np.ndarray:
    """For each future, how often each contender is within the margin of the best."""
    found = []
    for some in np.array_split(centres, 20):
        risks = some.T[:, :, None] + spread.T[:, None, :]
        found.append((risks <= risks.min(axis=0) + margin).mean(axis=2).T)
    return np.concatenate(found)
