"""The result of comparing many algorithms at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ab_pymc import arguments
from ab_pymc.algorithms.result import (
    QUESTIONS,
    TITLES,
    Result,
    answer_blocks,
    setting_blocks,
    size_of,
)
from ab_pymc.arguments import Floats, Seed
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check
from ab_pymc.inference.diagnostics import Diagnostics, diagnostics_blocks, diagnostics_json
from ab_pymc.inference.sampling import Sampling
from ab_pymc.messages import warn
from ab_pymc.progress import progress
from ab_pymc.render.blocks import Block, Displayed, Grid, Paragraph, number_texts, probability_text
from ab_pymc.tables.choices import find
from ab_pymc.wording import counted, listed
from ab_pymc.writing import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NOTES = 3
MOST_ROWS = 30
MOST_IN_MATRIX = 8


@dataclass(frozen=True, eq=False, repr=False)
class AlgorithmComparison(Displayed):
    """What :func:`compare` or :func:`compare_tables` found.

    Attributes
    ----------
    test, reason
        The test behind every pair, and why it was chosen.
    data
        What was compared, in words.
    rope, higher_is_better
        The settings used.
    notes
        What the pairs' tests left out or assumed.
    diagnostics
        The diagnostics of all the pairs' MCMC runs together; None without MCMC.
    draws
        The least effective number of draws behind a pair; infinite if all are exact.
    """

    test: str
    reason: str
    data: str
    rope: float
    higher_is_better: bool
    notes: tuple[str, ...]
    diagnostics: Diagnostics | None
    draws: float
    _sampling: Sampling
    _ranking: pd.DataFrame
    _beats: Floats
    _equivalent: Floats
    _test_pair: Callable[[int, int], Result]
    _leaders: Result
    _direction_note: str | None = None

    @classmethod
    def _of(
        cls,
        test_pair: Callable[[int, int], Result],
        ranking: pd.DataFrame,
        sampling: Sampling,
        **settings: Any,
    ) -> Self:
        """Test every pair. Only the leaders' draws are kept; the seed brings back any other's."""
        size = len(ranking)
        order = ranking.index.get_indexer(_best_first(ranking).index)
        pairs = list(combinations(order.tolist(), 2))
        beats, equivalent = np.zeros((size, size)), np.eye(size)
        notes: list[str] = []
        runs, draws = {}, np.inf
        label = f"Running the {settings['test']} test on {counted(len(pairs), 'pair')}"
        with progress(label, len(pairs), sampling.progressbar) as report:
            for done, (i, j) in enumerate(pairs):
                result = test_pair(i, j)
                if not done:
                    leaders = result
                beats[i, j], beats[j, i] = result.first, result.second
                equivalent[i, j] = equivalent[j, i] = result.equivalent
                notes += [note for note in result.notes if note not in notes[-_MOST_NOTES:]]
                draws = min(draws, result.draws)
                if result.diagnostics is not None:
                    runs[listed(result.names)] = result.diagnostics
                report(done + 1)
        comparison = cls(
            **settings,
            notes=_few(notes),
            diagnostics=_together(runs),
            draws=draws,
            _sampling=sampling,
            _ranking=ranking,
            _beats=beats,
            _equivalent=equivalent,
            _test_pair=test_pair,
            _leaders=leaders,
        )
        for note in comparison.notes:
            warn("data", note)
        if comparison.diagnostics is not None:
            comparison.diagnostics.warn()
        return comparison

    @property
    def random_seed(self) -> int:
        """The seed, given or not, that repeats the run."""
        return self._sampling.seed

    @property
    def prob_best(self) -> pd.Series:
        """The probability that each algorithm has the best mean rank, with ties shared equally.

        On a single data set that is the best true score. It does not depend on the test or rope.
        """
        return self._ranking["prob_best"].copy()

    @property
    def mcse(self) -> pd.Series:
        """The Monte Carlo standard error of :attr:`prob_best`."""
        return self._ranking["mcse"].copy()

    def summary(self) -> pd.DataFrame:
        """The observed ``mean`` and ``mean_rank``, ``prob_best`` and its ``mcse``, by mean rank."""
        return _best_first(self._ranking[["mean", "mean_rank", "prob_best", "mcse"]])

    def rank_intervals(self) -> pd.DataFrame:
        """The ``lower`` and ``upper`` ends of the 95% interval of each true mean rank."""
        if self._rank_ends is None:
            raise InputError("This result was stored without intervals of rank. Run it again.")
        return self._rank_ends

    @property
    def _rank_ends(self) -> pd.DataFrame | None:
        return self._ranking[["lower", "upper"]] if "lower" in self._ranking else None

    def pairwise(self) -> pd.DataFrame:
        """The probability that the row beats the column by more than the rope."""
        return self._matrix(self._beats)

    def equivalence(self) -> pd.DataFrame:
        """The probability that the row and the column are equivalent."""
        return self._matrix(self._equivalent)

    def pair(self, first: str, second: str) -> Result:
        """The full result for two of the algorithms, with its own ``check()`` and ``plot()``."""
        names = list(self._ranking.index)
        i, j = (names.index(find(str(name), names, "algorithm")) for name in (first, second))
        if i == j:
            raise InputError(f"Both names are {first!r}. Give two different algorithms.")
        known = (names[i], names[j]) == self._leaders.names
        return self._leaders if known else self._test_pair(i, j)

    def check(self, *, random_seed: Seed = None, progressbar: bool = True) -> Check:
        """Check the test of the two leading algorithms. Use :meth:`pair` to check another."""
        return self._leaders.check(random_seed=random_seed, progressbar=progressbar)

    def plot(self, kind: str = "matrix") -> Figure:
        """Draw :meth:`pairwise` beside :attr:`prob_best`, or with ``"ranks"`` the rank diagram.

        That shows each mean rank with its interval, and joins those that cannot be told apart.
        """
        from ab_pymc.plots.algorithms import plot_comparison, plot_rank_diagram

        is_matrix = arguments.choice("kind", kind, ("matrix", "ranks")) == "matrix"
        return (plot_comparison if is_matrix else plot_rank_diagram)(self)

    def export(self, path: PathLike, *, top: int | None = None, check: bool = True) -> None:
        """Write the summary as .csv, .md or .tex, or a self-contained report as .html.

        ``top`` is how many algorithms to show, and ``check`` whether the report runs :meth:`check`.
        """
        from ab_pymc.io.export import export_algorithms

        export_algorithms(self, path, top, check)

    def _matrix(self, values: Floats) -> pd.DataFrame:
        index = self._ranking.index
        return pd.DataFrame(values, index, index.rename("rival"), copy=True)

    def _blocks(self) -> list[Block]:

        return comparison_blocks(self, self._leaders)


def _best_first(ranking: pd.DataFrame) -> pd.DataFrame:
    return ranking.sort_values("mean_rank", kind="stable")


def _few(notes: list[str]) -> tuple[str, ...]:
    if len(notes) <= _MOST_NOTES:
        return tuple(notes)
    more = f"There are {len(notes) - 2:,} more such notes; each pair shows its own (--pair A B)."
    return (*notes[:2], more)


def _together(runs: dict[str, Diagnostics]) -> Diagnostics | None:
    if not runs:
        return None
    tables = [
        run.table.rename(index=lambda x, p=pair: f"{x} for {p}") for pair, run in runs.items()
    ]
    return Diagnostics(pd.concat(tables), sum(run.divergences for run in runs.values()))


def comparison_blocks(
    result: AlgorithmComparison, detail: Result, checks: Sequence[Block] = ()
) -> list[Block]:
    """The ranking, the matrix and the answer for one pair; then what was read and chosen."""
    return [
        *ranking_blocks(result),
        *(matrix_blocks(result) if len(result.prob_best) > 2 else []),
        *answer_blocks(detail),
        *map(Paragraph, filter(None, [result._direction_note])),
        *checks,
        *assumption_blocks(result, detail.notes),
    ]


def assumption_blocks(result: AlgorithmComparison, notes: Sequence[str]) -> list[Block]:
    sampling, test = result._sampling, result.test
    return [
        Paragraph(result.data, "Data"),
        *setting_blocks(result),
        Paragraph(f"{TITLES[test]}: {QUESTIONS[test]}.", "Test"),
        Paragraph(result.reason, "Why"),
        Paragraph(f"{sampling.chains} x {sampling.draws:,}, seed {sampling.seed}.", "Draws"),
        *diagnostics_blocks(result.diagnostics),
        *(Paragraph(note, "Note") for note in dict.fromkeys(notes)),
    ]


def comparison_json(result: AlgorithmComparison, detail: Result) -> dict[str, Any]:
    """The result, for ``--json``."""
    fields = ("names", "first", "equivalent", "second", "mcse", "notes")
    ends, found = result._rank_ends, size_of(detail)
    size = found and {name: getattr(found[0], name) for name in ("mean", "lower", "upper")}
    return {
        "test": result.test,
        "reason": result.reason,
        "data": result.data,
        **{name: column.to_dict() for name, column in result.summary().items()},
        "pairwise": result.pairwise().to_dict("index"),
        "equivalence": result.equivalence().to_dict("index"),
        "rank_intervals": None
        if ends is None
        else dict(zip(ends.index, ends.to_numpy(), strict=True)),
        "pair": {field: getattr(detail, field) for field in fields} | {"difference": size},
        "settings": {
            "rope": result.rope,
            "higher_is_better": result.higher_is_better,
            "draws": result._sampling.draws,
            "chains": result._sampling.chains,
            "random_seed": result._sampling.seed,
        },
        "diagnostics": diagnostics_json(result.diagnostics),
        "notes": result.notes,
        "direction_note": result._direction_note,
    }


def ranking_blocks(result: AlgorithmComparison, top: int = MOST_ROWS) -> list[Block]:
    summary = _best_first(result._ranking)
    shown, has_ends = summary.head(top), "lower" in summary
    style = ".0f" if result.test == "correlated-t" else ".2f"
    means = number_texts(shown["mean"].tolist(), shown["mean"].abs().max() / 1000)
    rows = [
        [
            str(place),
            str(name),
            mean,
            f"{row['mean_rank']:.2f}",
            *([f"{row['lower']:{style}} to {row['upper']:{style}}"] if has_ends else []),
            probability_text(row["prob_best"], result._sampling.total),
        ]
        for place, ((name, row), mean) in enumerate(zip(shown.iterrows(), means, strict=True), 1)
    ]
    best = "true score" if result.test == "correlated-t" else "mean rank over all such data sets"
    legend = (
        f"Pr(best) is the probability of the best {best}, with a Monte Carlo error of at most "
        f"{summary['mcse'].max():.3f}."
    )
    if hidden := len(summary) - len(shown):
        legend += f" Not shown: {counted(hidden, 'more algorithm')}."
    header = ["", "algorithm", "mean", "mean rank", *["95% interval"] * has_ends, "Pr(best)"]
    return [Grid(header, rows, text_columns=2), Paragraph(legend, tone="quiet")]


def matrix_blocks(result: AlgorithmComparison) -> list[Block]:
    names = list(result.summary().index[:MOST_IN_MATRIX])
    beats = result.pairwise().loc[names, names].to_numpy()
    rows = [
        [
            str(i + 1),
            name,
            *("" if i == j else probability_text(p, result.draws) for j, p in enumerate(beats[i])),
        ]
        for i, name in enumerate(names)
    ]
    legend = "The probability that the row beats the column. What a cell and its mirror image "
    legend += "leave of 1 is the probability of equivalence."
    if len(result.prob_best) > len(names):
        legend += f" These are the first {len(names)}; --json and pairwise() give all."
    header = ["", "beats", *(str(place + 1) for place in range(len(names)))]
    return [Grid(header, rows, text_columns=2), Paragraph(legend, tone="quiet")]
