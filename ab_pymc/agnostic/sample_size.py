"""Would more examples settle it? The posterior says what they might show.

With n more examples beside the m seen, the posterior mean moves, and what is left uncertain
shrinks. The two parts add up to today's uncertainty, in the shares n / (m + n) and m / (m + n). So
one draw's departure from the mean, scaled, is a possible move, and the other draws' are the spread
about it. That is exact in mean and covariance for the Dirichlet model, and serves every model.
How much training runs vary is no matter of examples, so that part stays as it is.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from ab_pymc.agnostic.models.spread import has_spread
from ab_pymc.agnostic.problem import with_predictors
from ab_pymc.agnostic.ranks import share_error
from ab_pymc.agnostic.run import Run, posterior_of
from ab_pymc.agnostic.warnings import FEW_EXAMPLES
from ab_pymc.arguments import Floats
from ab_pymc.render.blocks import Block, Displayed, Grid, Paragraph, probability_text
from ab_pymc.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ENOUGH = 0.8  # the chance at which a number of examples is said to be likely to settle it
AFFORDABLE = 100  # by default, times the examples there are
_MOST_CONTENDERS = 30
# Near the line, a small error in a tail's quantile is a large one in the chance. So the forecast
# makes many more draws than the result did, as far as this many random numbers allow.
_TIMES_THE_DRAWS, _MOST_WORK = 20, 1e8
_BATCHES, _FUTURES, _SPREAD = 10, 1000, 1000  # the last two in each batch
_STEPS = np.array([1, 2, 5])


@dataclass(frozen=True, eq=False, repr=False)
class Outlook(Displayed):
    """What :meth:`Comparison.more_examples` found.

    Attributes
    ----------
    table
        By the number of further examples: the chance that they would have ``settled`` it, that it
        would be settled ``for_leader``, and the ``mcse`` of the first, which is how much it would
        move with the seed.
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
        enough = self.table.index[self.table["settled"].round(3) >= ENOUGH]  # as it is printed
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
            [f"{more:,}", *(probability_text(p, 1000) for p in chances)]
            for more, *chances in self.table[["settled", "for_leader"]].itertuples()
        ]
        settle = f"settle {self._question} with probability {self.probability:g}"
        # Every number in the sentence is a cell of the table above it.
        chances = self.table["settled"].to_numpy()
        if self.needed == 0:
            text, (more, chance, _) = (
                f"These {self.unit}s already {settle}.",
                rows[chances.argmin()],
            )
            if chances.min() < ENOUGH:
                text += (
                    f" But narrowly: after {more} more, the chance that it still is so is {chance}."
                )
        elif self.needed:
            chance = rows[self.table.index.tolist().index(self.needed)][1]
            more = counted(self.needed, f"more {self.unit}")
            text = f"About {more} would probably {settle}: the chance is {chance}."
        else:
            more, chance, _ = rows[len(rows) - 1 - chances[::-1].argmax()]
            text = (
                f"No number of {self.unit}s in the table has a chance of {ENOUGH:g} to {settle}: "
                f"the highest is {chance}, with {more} more. A {'wider ' * bool(self.margin)}"
                "margin would let a near tie count."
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
    columns = sorted(pair, key=run.expected_regret.__getitem__) or _contenders(run, margin)
    if margin == 0:  # exact copies are one contender, and would otherwise both be sure winners
        some = run.regret[0, :50][:, columns]
        columns = [columns[j] for j in np.sort(np.unique(some, axis=1, return_index=True)[1])]
    numbers = _numbers(problem.examples, most or AFFORDABLE * problem.examples)
    rows = np.zeros((len(numbers), 3))
    if margin > 0 or len(columns) > 1:
        seen = problem.examples / (1 - problem.prior_share) + 2 * has_spread(problem)
        shares = [more / (seen + more) for more in numbers[1:]]
        regret = _draws(run, columns)
        batches = [
            _settled(
                batch, problem.luck_of_runs(rng, len(batch), columns), shares, probability, margin
            )
            for batch in np.array_split(regret, min(_BATCHES, len(regret)))
        ]
        rows[0] = _today(run, columns, probability, margin)
        rows[1:, :2] = np.mean(batches, axis=0)
        rows[1:, 2] = np.std(batches, axis=0)[:, 0] / np.sqrt(max(len(batches) - 1, 1))
    table = pd.DataFrame(rows, pd.Index(numbers, name="more"), ["settled", "for_leader", "mcse"])
    names, leader = tuple(run.names[column] for column in pair), run.names[columns[0]]
    notes = _notes(run, columns)
    if len(run.names) > 2 and not (pair or margin):
        notes += ("This is about Pr(best). The verdict also allows for luck, and may need more.",)
    return Outlook(table, names, leader, probability, margin, problem.unit, notes)


def _contenders(run: Run, margin: float) -> list[int]:
    """The likeliest. One that is hardly ever near the best can hardly change the answer."""
    ranking = run.ranking.tolist()
    is_near = (run.regret <= margin).mean(axis=(0, 1)) > 0.001
    return [j for j in ranking if is_near[j] or j in ranking[:3]][:_MOST_CONTENDERS]


def _notes(run: Run, columns: list[int]) -> tuple[str, ...]:
    problem, notes = run.problem, []
    differ = np.count_nonzero(problem.row_gaps(columns[0], columns[:2][-1]))
    if min(int(differ), problem.examples) < FEW_EXAMPLES:
        notes.append(f"The leaders differ on very few {problem.unit}s, so these chances are rough.")
    if (left_out := 1 - run.prob_best[columns].sum()) > 0.01 and len(columns) == _MOST_CONTENDERS:
        notes.append(
            f"Only the first {len(columns)} predictors were followed. The others hold "
            f"{left_out:.2f} of Pr(best), so these chances are too high."
        )
    if problem.table.groups is not None:
        size = len(problem.table.values) / problem.examples
        notes.append(
            f"A further group is like these, of {size:,.{int(size < 10)}f} rows on average."
        )
    if problem.present is not None:
        notes.append(f"Further {problem.unit}s are taken to have gaps as these do.")
    if problem.table.runs is not None:
        notes.append(
            "More examples do not shrink how much the training runs vary. More runs would."
        )
    return tuple(notes)


def _draws(run: Run, columns: list[int]) -> Floats:
    """Draws of these columns' regret, without the luck of training runs."""
    problem, kept = run.problem, list(range(len(run.names)))
    if problem.metric is None:  # the leaders stay, as the prior may depend on them
        kept = sorted({*columns, *problem.leaders})
        problem = with_predictors(problem, kept)
    is_slow = run.exact.is_costly or problem.model == "pooled"
    count = 0
    if not is_slow:
        posterior = posterior_of(replace(problem, table=problem.table._part(runs=None)))
        cells = problem.examples if problem.model == "bootstrap" else posterior.free_variables
        work = cells * (len(kept) if problem.metric else 1) + 100 * len(kept)
        count = int(min(_TIMES_THE_DRAWS * run.sampling.total, _MOST_WORK / work))
    if count <= run.sampling.total and problem.table.runs is None:
        return run.regret[..., columns].reshape(run.sampling.total, -1)
    count = max(count, run.sampling.total)
    sampling = replace(run.sampling.branch("outlook"), draws=count, chains=1, progressbar=False)
    return posterior.draw(sampling).regret[:, [kept.index(column) for column in columns]]


def _today(run: Run, columns: list[int], probability: float, margin: float) -> list[Any]:
    """As the result itself has it. Near the line, another seed may fall on the other side."""
    if len(columns) == 2 and run.exact.has_pairs:
        pair = run.exact.pair(columns[0], columns[1], margin)
        return [min(pair.first, pair.second) <= 1 - probability, pair.second <= 1 - probability, 0]
    regret = run.regret[..., columns]
    hits = regret <= regret.min(axis=-1, keepdims=True) + margin
    chances = hits.mean(axis=(0, 1))
    error = share_error(hits[..., chances.argmax()].astype(float), run.diagnostics)
    again = special.ndtr((chances.max() - probability) / error)
    return [chances.max() >= probability, chances[0] >= probability, np.sqrt(again * (1 - again))]


def _numbers(examples: int, most: int) -> list[int]:
    """0, then round numbers from a quarter of what there is, and the most."""
    rounds = np.outer(10 ** np.arange(12), _STEPS).ravel()
    return [0, *rounds[(rounds >= min(examples, most / 5) / 4) & (rounds < most)].tolist(), most]


def _settled(
    regret: Floats, luck: Floats | None, shares: list[float], probability: float, margin: float
) -> Floats:
    """For each share of the uncertainty that is resolved: Pr(settled), and for the first column."""
    mean = regret.mean(axis=0)
    departures, found = regret - mean, np.zeros((len(shares), 2))
    tails = _tails(departures, probability)
    for row, share in enumerate(shares):
        centres = mean + np.sqrt(share) * departures[-_FUTURES:]
        spread, scale = departures, np.sqrt(1 - share)
        if luck is not None:
            spread = departures + luck / scale
            tails = _tails(spread, probability)
        # How far each contender may fall behind each rival, in the units of the spread.
        rooms = ((margin + centres - centres[:, [j]]) / scale for j in range(len(mean)))
        is_sure = [_is_sure(j, room, spread, tails[j]) for j, room in enumerate(rooms)]
        found[row] = np.any(is_sure, axis=0).mean(), is_sure[0].mean()
    return found


def _tails(spread: Floats, probability: float) -> list[Floats]:
    """For each contender, rivals by the most that it falls behind them, in rising order.

    They are the draws that a sure contender may lose, and one more.
    """
    by_column = np.ascontiguousarray(spread.T)
    first = len(spread) - 1 - int((1 - probability) * len(spread) + 1e-9)
    return [np.sort(np.partition(own - by_column, first)[:, first:]) for own in by_column]


def _is_sure(column: int, room: Floats, spread: Floats, tails: Floats) -> NDArray[np.bool_]:
    """In each future, whether the contender loses few enough of the draws.

    It loses at least as many as to its worst rival, and at most the sum over its rivals. Only
    where that leaves it open are some draws looked at, to see how far those losses overlap.
    """
    is_sure, allowed = (room >= tails[:, 0]).all(axis=1), tails.shape[1] - 1
    futures = np.flatnonzero(is_sure)
    pairs = zip(tails, room[futures].T, strict=True)
    lost = np.array([len(tail) - np.searchsorted(tail, x, "right") for tail, x in pairs])
    is_open = lost.sum(axis=0) > allowed
    futures, lost = futures[is_open], lost[:, is_open]
    behind = (spread[:_SPREAD, [column]] - spread[:_SPREAD]).T
    rivals_ahead = np.zeros((len(futures), behind.shape[1]), dtype=np.int8)
    for rival in np.flatnonzero(lost.any(axis=1)):
        rivals_ahead += behind[rival] > room[futures, rival, None]
    # The sum counts a draw once for each rival that is ahead in it.
    overlap = (rivals_ahead.sum(axis=1) + 1) / (np.count_nonzero(rivals_ahead, axis=1) + 1)
    is_sure[futures] = lost.sum(axis=0) / overlap <= allowed
    return is_sure
