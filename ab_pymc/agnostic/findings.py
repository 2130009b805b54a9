"""A result with all that was asked of it, and each way to give it: text, JSON, table, report."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ab_pymc.agnostic import description
from ab_pymc.agnostic.description import LEVEL, difference_of
from ab_pymc.agnostic.exact.closed_forms import Pair
from ab_pymc.agnostic.margins import Gate, prob_cheapest, prob_within
from ab_pymc.agnostic.run import Run, library_versions
from ab_pymc.agnostic.sample_size import Outlook, forecast
from ab_pymc.agnostic.warnings import FEW_DIFFERENCES
from ab_pymc.arguments import Floats
from ab_pymc.inference.check import Check, brief_check_blocks, check_blocks, check_json
from ab_pymc.inference.diagnostics import Diagnostics, diagnostics_blocks, diagnostics_json
from ab_pymc.render.blocks import Block, Code, Grid, Paragraph, warning_blocks
from ab_pymc.render.documents import PaperTable, as_page, is_report, write_table
from ab_pymc.wording import counted
from ab_pymc.writing import PathLike, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ENDS = ("mean", "lower", "upper")  # what JSON gives of a difference
_MOST_RANKED_IN_JSON = 200
_MOST_DIAGNOSED = 10
_MEANING = (
    "Pr(best) is the probability that a predictor would do best on average over all examples like "
    "these, given the ones seen. It says how sure the lead is, not how large."
)
_SENSITIVITY = (
    "A line that stays level shows an answer that does not hang on the setting. Lines that "
    "still cross as the last examples are added show a ranking that more could overturn."
)


@dataclass(frozen=True, eq=False)
class Findings:
    """``top`` is how many predictors to show, and ``command`` what the user typed, if anything."""

    run: Run
    check: Check | None = None
    pair: Pair | None = None
    top: int | None = None
    command: str | None = None
    margin: float = 0.0
    gate: Gate | None = None
    more: Outlook | None = None
    parts: Mapping[str, Run] | None = None
    costs: Floats | None = None

    @cached_property
    def ranking(self) -> tuple[Grid, Paragraph]:
        top = self.top or description.MOST_ROWS
        return description.ranking_blocks(self.run, top, self.margin, self.costs)

    @cached_property
    def cost_columns(self) -> pd.DataFrame:
        """By predictor, its cost and its chance of being the cheapest, if there are costs."""
        if self.costs is None:
            return pd.DataFrame()
        chances = prob_cheapest(self.run, self.costs, self.margin)
        return pd.DataFrame({"cost": self.costs, "prob_cheapest": chances}, self.run.names)

    @property
    def conclusion_blocks(self) -> list[Block]:
        """A sentence on the best or the pair, and one on each further question."""
        blocks = description.conclusion_blocks(self.run, self.pair)
        if self.costs is not None:
            blocks += description.cheapest_blocks(self.run, self.costs, self.margin)
        return blocks + ([] if self.gate is None else description.gate_blocks(self.run, self.gate))

    @cached_property
    def shown_pair(self) -> Pair:
        """The one that was asked for, or else the two leaders."""
        return self.pair or self.run.leading_pair

    @cached_property
    def shown_more(self) -> Outlook:
        """What more examples would settle: as it was asked for, or else as usual."""
        pair = list(map(self.run.problem.column, self.pair.names if self.pair else ()))
        return self.more or forecast(self.run, pair, None, LEVEL, self.margin)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        from ab_pymc.agnostic.figures import every_figure

        pair, more = self.shown_pair, self.shown_more
        return every_figure(self.run, self.check, pair, self.top, more, self.costs, self.margin)

    @property
    def parts_blocks(self) -> list[Block]:
        return description.parts_blocks(self.run, self.parts) if self.parts else []

    def blocks(self, details: bool = False) -> list[Block]:
        """The answer, the check and any warnings; with ``details``, what the answer rests on."""
        answer = [
            *self.ranking,
            *self.parts_blocks,
            *([] if self.more is None else self.more._blocks()),
            *([] if self.pair is None else description.pair_blocks(self.run, self.pair)),
            *self.conclusion_blocks,
        ]
        basis = warning_blocks(self.run.warnings)
        if details:
            basis = [description.columns_block(self.run), *description.assumption_blocks(self.run)]
        return around_the_check(answer, basis, self.check, details)

    def json(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        run, pair, more, present = self.run, self.pair, self.more, self.run.problem.present
        is_small = len(run.names) <= _MOST_RANKED_IN_JSON
        return {
            "prob_best": _by_name(run, run.prob_best),
            "mcse": _by_name(run, run.mcse),
            "best_set": run.best_set(LEVEL),
            "method": run.method,
            "summary": run.summary(LEVEL).to_dict("index"),
            "ranks": _by_name(run, run.rank_chances) if is_small else None,
            "rank_intervals": _by_name(run, run.rank_intervals(LEVEL)),
            "margin": self.margin,
            "prob_within": _by_name(run, prob_within(run, self.margin)[0]),
            "costs": self.cost_columns.to_dict().get("cost"),
            "cheapest": self.cost_columns.to_dict().get("prob_cheapest"),
            "rows": len(run.problem.table.values),
            "rows_available": None if present is None else _by_name(run, present.sum(axis=0)),
            "groups": None if run.problem.grouping is None else run.problem.examples,
            "settings": run.settings,
            "diagnostics": diagnostics_json(run.diagnostics),
            "notes": [*run.problem.table.notes, *description.notes_of(run)],
            "direction_note": None,  # a released key, which the manual promises to keep
            "warnings_by_name": dict(run.warnings),
            "pair": pair and asdict(pair) | {"difference": picked(difference_of(run, pair), ENDS)},
            "require": self.gate and asdict(self.gate) | {"met": self.gate.met},
            "more": more and _more_json(more),
            "by": self.parts and {label: _part_json(part) for label, part in self.parts.items()},
            "check": None if self.check is None else check_json(self.check),
        }

    def write(self, path: PathLike) -> None:
        """Write the report or the table, as the name's ending says."""
        if is_report(path):
            write_text(report_page(self), path)
        else:
            write_table(paper_table(self), path)


def picked(record: Any, fields: Sequence[str]) -> dict[str, Any]:
    """These fields of a record, for ``--json``."""
    return {name: getattr(record, name) for name in fields}


def _by_name(run: Run, values: Any) -> dict[str, Any]:
    return dict(zip(run.names, values.tolist(), strict=True))


def _more_json(more: Outlook) -> dict[str, Any]:
    fields = ("names", "leader", "probability", "margin", "unit", "needed", "notes")
    return picked(more, fields) | {"chances": more.table.reset_index().to_dict("records")}


def _part_json(part: Run) -> dict[str, Any]:
    return {
        "rows": len(part.problem.table.values),
        "prob_best": _by_name(part, part.prob_best),
        "observed": _by_name(part, part.problem.observed),
        "best_set": part.best_set(LEVEL),
        "few": FEW_DIFFERENCES in part.warnings,
    }


def around_the_check(
    answer: list[Block], basis: list[Block], check: Check | None, details: bool
) -> list[Block]:
    """The check goes between the two. A failure is repeated last, where a terminal leaves it."""
    if check is None:
        return answer + basis
    checked = check_section(check, brief=not details)
    return answer + checked + basis + ([] if check.passed else checked[:1])


def paper_table(findings: Findings) -> PaperTable:
    run, grid = findings.run, findings.ranking[0]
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
    caption += description.further_columns_text(
        problem, findings.margin, findings.costs is not None
    )
    if len(rows) < len(run.names):
        caption.append(f"Only the first {len(rows)} are shown.")
    if pair := findings.pair:
        caption.append(description.about_a_pair(run, pair))
    caption.append(f"Model: {description.model_text(problem)}")
    caption += failure_in_a_caption(findings.check)
    provenance = [*(block.text for block in description.method_blocks(run)), *run.notes]
    summary = run.summary(LEVEL).join(findings.cost_columns)
    return PaperTable(header, rows, " ".join(caption), provenance, run.warnings, summary, spare=2)


def failure_in_a_caption(check: Check | None) -> list[str]:
    return (
        [] if check is None or check.passed else ["Warning: these draws did not pass their check."]
    )


def report_page(findings: Findings) -> str:
    """The whole page, conclusion first."""
    run, pair = findings.run, findings.shown_pair

    def figures(*names: str) -> list[Figure]:
        return [findings.figures[name] for name in names if name in findings.figures]

    varied = figures("prior_strength", "ess_ratio", "examples")
    sections: dict[str, list[Block | Figure]] = {
        "Ranking": [
            *findings.ranking,
            description.columns_block(run),
            *figures("prob_best", "risks", "ranks"),
        ],
        "Cost": [*figures("cost")],
        "Parts": [*findings.parts_blocks],
        "Head to head": [
            *description.pair_blocks(run, pair),
            Paragraph(description.about_a_pair(run, pair)),
            *figures("pair", "pairwise"),
        ],
        f"More {run.problem.unit}s": [*findings.shown_more._blocks(), *figures("more")],
        "Assumptions": [
            description.independence_block(run.problem),
            *description.assumption_blocks(run),
        ],
        "Sensitivity": [Paragraph(_SENSITIVITY), *varied] if varied else [],
        "Diagnostics": [*_diagnostics(run.diagnostics)],
        "Checks": [*check_section(findings.check), *figures("check")],
        "Reproduce": [*reproduction(findings.command, _python_call(run), run.versions)],
    }
    return as_page("Which predictor is best?", _opening(findings), sections)


def _opening(findings: Findings) -> list[Block]:
    """The conclusion, and straight after it anything that limits it."""
    data, direction, _ = description.problem_blocks(findings.run, reading=False)
    return [
        *findings.conclusion_blocks,
        data,
        direction,
        *description.message_blocks(findings.run),
        check_section(findings.check, brief=True)[0],
        Paragraph(_MEANING, tone="quiet"),
    ]


def check_section(check: Check | None, *, brief: bool = False) -> list[Block]:
    """What a report says of the check, even if there was none."""
    if check is None:
        return [Paragraph("The draws were not checked against other routes.")]
    return (brief_check_blocks if brief else check_blocks)(check)


def _diagnostics(diagnostics: Diagnostics | None) -> list[Block]:
    if diagnostics is None:
        return [Paragraph("The draws are direct and independent: there are no chains to diagnose.")]
    table = diagnostics.table
    worst = table.sort_values("r_hat", ascending=False).head(_MOST_DIAGNOSED)
    rows = [
        [str(name), f"{r_hat:.3f}", f"{bulk:,.0f}", f"{tail:,.0f}"]
        for name, r_hat, bulk, tail in worst[["r_hat", "ess_bulk", "ess_tail"]].itertuples()
    ]
    blocks = diagnostics_blocks(diagnostics)
    blocks.append(Grid(["predictor", "R-hat", "bulk ESS", "tail ESS"], rows))
    if len(worst) < len(table):
        text = f"These are the {len(worst)} highest R-hats of {len(table):,}."
        blocks.append(Paragraph(text, tone="quiet"))
    return blocks


def reproduction(
    command: str | None, call: Sequence[Block] = (), versions: Mapping[str, str] | None = None
) -> list[Block]:
    """A report's last section. The versions are by default those installed."""
    typed: list[Block] = [] if command is None else [Paragraph("The command:"), Code(command)]
    used = ", ".join(f"{name} {x}" for name, x in (versions or library_versions()).items())
    return [*typed, *call, Paragraph(f"{used}.", "Versions")]


def _python_call(run: Run) -> list[Block]:
    given = ["table,", *(f"{name}={value!r}," for name, value in run.settings.items())]
    if run.problem.metric is not None:
        given.insert(1, "None,  # the table has the truth")
    if run.problem.table.groups is not None:
        given.append("groups=groups,  # each row's group")
    if run.problem.table.nesting:
        given.append("strata=levels,  # each row's stratum at each level")
    elif run.problem.table.strata is not None:
        given.append("strata=strata,  # each row's stratum")
    function = "compare" if run.problem.metric is None else "compare_metric"
    call = "\n    ".join([f"import ab_pymc as ab\n\nresult = ab.{function}(", *given]) + "\n)"
    where = "In Python, with the same table (a saved result keeps it, as ab.load(path).table):"
    return [Paragraph(where), Code(call)]
