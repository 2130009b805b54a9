"""A result with all that was asked of it, worked out once for every kind of output."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ab_pymc.agnostic import description
from ab_pymc.agnostic.exact.closed_forms import Pair
from ab_pymc.agnostic.margins import Gate
from ab_pymc.agnostic.result import Comparison, run_of
from ab_pymc.agnostic.run import Run
from ab_pymc.agnostic.sample_size import Outlook, outlook_json
from ab_pymc.inference.check import Check, brief_check_blocks, check_blocks, check_json
from ab_pymc.render.blocks import Block

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Findings:
    """``top`` is how many predictors to show, and ``command`` what the user typed, if anything."""

    result: Comparison
    check: Check | None = None
    pair: Pair | None = None
    top: int | None = None
    command: str | None = None
    margin: float = 0.0
    gate: Gate | None = None
    outlook: Outlook | None = None
    parts: Mapping[str, Comparison] | None = None

    @property
    def run(self) -> Run:
        return run_of(self.result)

    @cached_property
    def ranking(self) -> list[Block]:
        return description.ranking_blocks(self.run, self.top or description.MOST_ROWS, self.margin)

    @cached_property
    def some_outlook(self) -> Outlook:
        """The one that was asked for, or else the usual one."""
        names = self.pair.names if self.pair else ()
        return self.outlook or self.result.more_examples(*names, margin=self.margin)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        from ab_pymc.plots.gallery import gallery

        return gallery(self.result, self.check, self.pair, self.top, self.some_outlook)

    @property
    def gate_blocks(self) -> list[Block]:
        return [] if self.gate is None else description.gate_blocks(self.run, self.gate)

    @property
    def parts_blocks(self) -> list[Block]:
        return description.parts_blocks(self.run, self._part_runs) if self.parts else []

    @property
    def _part_runs(self) -> dict[str, Run]:
        return {label: run_of(part) for label, part in (self.parts or {}).items()}

    def blocks(self, details: bool = False) -> list[Block]:
        """What the terminal shows: the answer, the check, and then what the answer rests on."""
        return [
            *self.ranking,
            *self.parts_blocks,
            *([] if self.outlook is None else self.outlook._blocks()),
            *([] if self.pair is None else description.pair_blocks(self.run, self.pair)),
            *description.conclusion_blocks(self.run, self.pair),
            *self.gate_blocks,
            *(
                []
                if self.check is None
                else (check_blocks if details else brief_check_blocks)(self.check)
            ),
            *description.assumption_blocks(self.run),
            # The last lines are what a terminal leaves in sight.
            *([] if self.check is None or self.check.passed else check_blocks(self.check)[:1]),
        ]

    def json(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        return description.comparison_json(self.run, self.margin) | {
            "pair": self.pair and description.pair_json(self.run, self.pair),
            "require": self.gate and asdict(self.gate) | {"met": self.gate.met},
            "more": self.outlook and outlook_json(self.outlook),
            "by": self.parts and description.parts_json(self._part_runs),
            "check": None if self.check is None else check_json(self.check),
        }
