"""The result of comparing many algorithms at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ab_pymc import arguments
from ab_pymc.agnostic.findings import (
    ENDS,
    around_the_check,
    check_section,
    failure_in_a_caption,
    picked,
    reproduction,
)
from ab_pymc.agnostic.warnings import about_the_data, convergence_warning, warn_of
from ab_pymc.algorithms.check import Given, printed_ranking
from ab_pymc.algorithms.result import (
    LEVEL,
    QUESTIONS,
    TITLES,
    Result,
    answer_blocks,
    outcomes,
    prior_blocks,
    setting_blocks,
    size_of,
    with_named_warnings,
)
from ab_pymc.arguments import Floats, Seed
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check, check_json, recomputed
from ab_pymc.inference.diagnostics import Diagnostics, diagnostics_json
from ab_pymc.inference.judge import Quantity
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling
from ab_pymc.messages import merged
from ab_pymc.progress import progress
from ab_pymc.render.blocks import (
    Block,
    Displayed,
    Grid,
    Paragraph,
    number_texts,
    probability_text,
    warning_blocks,
)
from ab_pymc.render.documents import PaperTable, as_page, export_options, is_report, write_table
from ab_pymc.tables.choices import find
from ab_pymc.wording import counted, listed
from ab_pymc.writing import PathLike, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_TEXTS = 3
MOST_ROWS = 30
MOST_IN_MATRIX = 8
_MOST_IN_A_PAPER = 60
_INDEPENDENT_SETS = "The data sets are independent of one another, and are like those to come."
_ONE_SET = "The folds share their training rows, and any two are equally correlated."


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
    warnings
        By name, every warning about the scores, the ranking, the pairs' tests and their chains.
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
    warnings: Mapping[str, str]
    diagnostics: Diagnostics | None
    draws: float
    _sampling: Sampling
    _ranking: pd.DataFrame
    _beats: Floats
    _equivalent: Floats
    _test_pair: Callable[[int, int], Result]
    _leaders: Result
    _raised: Mapping[str, str]  # the warnings that came before the pairs, and hold for each
    _size: str  # how much was compared, in words
    _given: Given | None = None  # which only the check reads

    @classmethod
    def _of(
        cls,
        test_pair: Callable[[int, int], Result],
        given: Given,
        ranking: pd.DataFrame,
        raised: Mapping[str, str],
        sampling: Sampling,
        **settings: Any,
    ) -> Self:
        """Test every pair. Only the leaders' draws are kept; the seed brings back any other's."""
        size = len(ranking)
        order = ranking.index.get_indexer(_best_first(ranking).index)
        pairs = list(combinations(order.tolist(), 2))
        beats, equivalent = np.zeros((size, size)), np.eye(size)
        texts: dict[str, dict[str, None]] = {}
        runs, draws = {}, np.inf
        label = f"Running the {settings['test']} test on {counted(len(pairs), 'pair')}"
        with progress(label, len(pairs), sampling.progressbar) as report:
            for done, (i, j) in enumerate(pairs):
                result = test_pair(i, j)
                if not done:
                    leaders = result
                beats[i, j], beats[j, i] = result.first, result.second
                equivalent[i, j] = equivalent[j, i] = result.equivalent
                for name, text in about_the_data(result.warnings).items():
                    texts.setdefault(name, {})[text] = None
                draws = min(draws, result.draws)
                if result.diagnostics is not None:
                    runs[listed(result.names)] = result.diagnostics
                report(done + 1)
        warn_of(found := {name: _few(list(own)) for name, own in texts.items()})
        if (diagnostics := _together(runs)) is not None:
            diagnostics.warn()
        return cls(
            **settings,
            warnings=merged(raised, found, convergence_warning(diagnostics)),
            diagnostics=diagnostics,
            draws=draws,
            _sampling=sampling,
            _ranking=ranking,
            _beats=beats,
            _equivalent=equivalent,
            _test_pair=test_pair,
            _leaders=leaders._after(raised, given.pair(*pairs[0])),
            _given=given,
            _raised=raised,
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out or assumed. Each was also raised as a warning."""
        return tuple(about_the_data(self.warnings).values())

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
        if (names[i], names[j]) == self._leaders.names:
            return self._leaders
        return self._test_pair(i, j)._after(self._raised, self._given and self._given.pair(i, j))

    def check(self, *, random_seed: Seed = None, progressbar: bool = True) -> Check:
        """Check the ranking, and the two leading algorithms' test. :meth:`pair` checks another."""
        return self._check(self._leaders, Sampling.of(DRAWS, CHAINS, random_seed, progressbar))

    def _check(self, pair: Result, sampling: Sampling) -> Check:
        (first, second), beats = pair.names, self.pairwise()
        cells = beats[second][first], self.equivalence()[second][first], beats[first][second]
        more: list[Quantity] = [
            recomputed("matrix", text, cell, chance, 1e-9, "the pair's test")
            for cell, (text, chance) in zip(cells, outcomes(pair), strict=True)
        ]
        if self._given is not None:  # a pickle of an earlier release has not kept the scores
            printed = self.summary().join(self.rank_intervals())
            more += printed_ranking(self._given, printed, self._sampling.total, sampling.rng("new"))
        return pair._check(sampling, more)

    def plot(self, kind: str = "matrix") -> Figure:
        """Draw :meth:`pairwise` beside :attr:`prob_best`, or with ``"ranks"`` the rank diagram.

        That shows each mean rank with its interval, and joins those that cannot be told apart.
        """
        from ab_pymc.render.algorithm_figures import pairwise, rank_diagram

        summary, title = _best_first(self._ranking), TITLES[self.test]
        if arguments.choice("kind", kind, ("matrix", "ranks")) == "ranks":
            return rank_diagram(summary, self.pairwise(), title, self.rope, LEVEL)
        best = "score" if self.test == "correlated-t" else "mean rank"
        return pairwise(summary, self.pairwise(), title, self.rope, best)

    def export(self, path: PathLike, *, top: int | None = None, check: bool = True) -> None:
        """Write the summary as .csv, .md or .tex, or a self-contained report as .html.

        ``top`` is how many algorithms to show, and ``check`` whether the report runs :meth:`check`.
        """
        (needs_check, top), verdict = export_options(path, check, top), None
        if needs_check:
            with suppress(InputError):  # with nothing to sample, the report says "not checked"
                verdict = self.check(random_seed=self._sampling.branch("check").seed)
        write_comparison(self, self._leaders, verdict, path, top)

    def __setstate__(self, state: dict[str, Any]) -> None:
        before_format_3 = {"_raised": {}, "_size": state["data"].partition(". ")[0]}
        vars(self).update(before_format_3 | with_named_warnings(state))

    def _matrix(self, values: Floats) -> pd.DataFrame:
        index = self._ranking.index
        return pd.DataFrame(values, index, index.rename("rival"), copy=True)

    def _blocks(self) -> list[Block]:
        return comparison_blocks(self, self._leaders)


def _best_first(ranking: pd.DataFrame) -> pd.DataFrame:
    return ranking.sort_values("mean_rank", kind="stable")


def _few(texts: list[str]) -> str:
    """The pairs' warnings of one name."""
    if len(texts) > _MOST_TEXTS:
        texts = [*texts[:2], f"There are {len(texts) - 2:,} more such; each pair shows its own."]
    return " ".join(texts)


def _together(runs: dict[str, Diagnostics]) -> Diagnostics | None:
    if not runs:
        return None
    tables = [
        run.table.rename(index=lambda x, p=pair: f"{x} for {p}") for pair, run in runs.items()
    ]
    return Diagnostics(pd.concat(tables), sum(run.divergences for run in runs.values()))


def comparison_blocks(
    result: AlgorithmComparison, detail: Result, check: Check | None = None, details: bool = False
) -> list[Block]:
    """The ranking, the matrix and the answer for one pair; then what was read and chosen."""
    matrix = matrix_blocks(result) if len(result.prob_best) > 2 else []
    answer = [*ranking_blocks(result), *matrix, *answer_blocks(detail)]
    return around_the_check(answer, _assumption_blocks(result, detail), check, details)


def _assumption_blocks(result: AlgorithmComparison, detail: Result) -> list[Block]:
    warnings = warning_blocks(_with_the_pair_s(result, detail))
    data = Paragraph(result.data, "Data")
    return [
        data,
        *setting_blocks(result),
        *_method_blocks(result),
        *prior_blocks(detail),
        *warnings,
    ]


def _method_blocks(result: AlgorithmComparison) -> list[Paragraph]:
    sampling, test = result._sampling, result.test
    return [
        Paragraph(f"{TITLES[test]}: {QUESTIONS[test]}.", "Test"),
        Paragraph(result.reason, "Why"),
        Paragraph(f"{sampling.chains} x {sampling.draws:,}, seed {sampling.seed}.", "Draws"),
        *([Paragraph(f"{result.diagnostics}.", "Chains")] if result.diagnostics else []),
    ]


def _with_the_pair_s(result: AlgorithmComparison, detail: Result) -> dict[str, str]:
    """The result's warnings, and the words of this pair's where the result only counts them."""
    own = about_the_data(detail.warnings).items()
    return merged(result.warnings, {k: x for k, x in own if x not in result.warnings.get(k, "")})


def comparison_json(
    result: AlgorithmComparison, detail: Result, check: Check | None
) -> dict[str, Any]:
    """The result, for ``--json``."""
    fields = ("names", "first", "equivalent", "second", "mcse", "notes")
    ends, found = result._rank_ends, size_of(detail)
    size = found and picked(found[0], ENDS)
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
        "pair": picked(detail, fields)
        | {"difference": size, "prior_strength": getattr(detail, "prior_strength", None)},
        "settings": {
            "rope": result.rope,
            "higher_is_better": result.higher_is_better,
            "draws": result._sampling.draws,
            "chains": result._sampling.chains,
            "random_seed": result._sampling.seed,
        },
        "diagnostics": diagnostics_json(result.diagnostics),
        "notes": result.notes,
        "direction_note": None,  # a released key, which the manual promises to keep
        "warnings_by_name": _with_the_pair_s(result, detail),
        "check": None if check is None else check_json(check),
    }


def ranking_blocks(result: AlgorithmComparison, top: int = MOST_ROWS) -> tuple[Grid, Paragraph]:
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
    return Grid(header, rows, text_columns=2), Paragraph(legend, tone="quiet")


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
        legend += f" These are the first {len(names)}; the JSON and pairwise() give all."
    header = ["", "beats", *(str(place + 1) for place in range(len(names)))]
    return [Grid(header, rows, text_columns=2), Paragraph(legend, tone="quiet")]


def write_comparison(
    result: AlgorithmComparison,
    detail: Result,
    check: Check | None,
    path: PathLike,
    top: int | None = None,
    command: str | None = None,
) -> None:
    """Write the table, or the report with the pair ``detail``, as the name's ending says."""
    if is_report(path):
        write_text(_report_page(result, detail, check, top, command), path)
    else:
        write_table(_paper_table(result, check, top), path)


def _paper_table(result: AlgorithmComparison, check: Check | None, top: int | None) -> PaperTable:
    grid = ranking_blocks(result, top or _MOST_IN_A_PAPER)[0]
    header, *rows = (list(row[1:]) for row in (grid.header, *grid.rows))
    order = "higher" if result.higher_is_better else "lower"
    is_one = result.test == "correlated-t"
    what = "rank on this data set" if is_one else "mean rank over all such data sets"
    caption = [
        f"{result._size.rstrip('.')}; a {order} mean is better, and rank 1 is the best. Intervals "
        f"hold the true {what} with probability {LEVEL:g}, and Pr(best) is the "
        "probability of having the best one."
    ]
    if len(rows) < len(result.prob_best):
        caption.append(f"Only the first {len(rows)} are shown.")
    caption += failure_in_a_caption(check)
    provenance, summary = [block.text for block in _method_blocks(result)], result.summary()
    if (ends := result._rank_ends) is not None:
        summary = summary.join(ends.add_prefix("rank_"))
    return PaperTable(header, rows, " ".join(caption), provenance, result.warnings, summary)


def _report_page(
    result: AlgorithmComparison,
    detail: Result,
    check: Check | None,
    top: int | None,
    command: str | None,
) -> str:
    import matplotlib.pyplot as plt

    with plt.ioff():
        ranks, matrix, pair = result.plot("ranks"), result.plot("matrix"), []
        with suppress(InputError):  # a difference that never varies has no density to draw
            pair.append(detail.plot())
            pair[0].set_label("The pair's posterior")
    matrix.set_label("Who beats whom")
    for figure in (ranks, matrix, *pair):
        plt.close(figure)
    basis = _assumption_blocks(result, detail)
    warnings = warning_blocks(_with_the_pair_s(result, detail))
    assumed = _ONE_SET if result.test == "correlated-t" else _INDEPENDENT_SETS
    sections: dict[str, list[Block | Figure]] = {
        "Ranking": [*ranking_blocks(result, top or MOST_ROWS), ranks],
        "Pairs": [*matrix_blocks(result), matrix],
        "Head to head": [*answer_blocks(detail), *pair],
        "Assumptions": [Paragraph(assumed, "Assumed"), *basis],
        "Checks": [*check_section(check)],
        "Reproduce": [*reproduction(command)],
    }
    verdict = check_section(check, brief=True)[0]
    opening = [answer_blocks(detail)[-1], *basis[:2], *warnings, verdict]
    return as_page("Which algorithm is best?", opening, sections)
