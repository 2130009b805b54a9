"""A result with all that was asked of it, worked out once for every kind of output."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ab_pymc.agnostic import description
from ab_pymc.agnostic.closed_forms import Pair
from ab_pymc.agnostic.result import Comparison, run_of
from ab_pymc.agnostic.run import Run
from ab_pymc.blocks import Block
from ab_pymc.inference.agreement import Check, check_blocks, check_json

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

    @property
    def run(self) -> Run:
        return run_of(self.result)

    @cached_property
    def ranking(self) -> list[Block]:
        return description.ranking_blocks(self.run, self.top or description.MOST_ROWS)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        from ab_pymc.plots.gallery import gallery

        return gallery(self.result, self.check, self.pair, self.top)

    def blocks(self) -> list[Block]:
        """What the terminal shows. It ends with the conclusion, unless that cannot be trusted."""
        checked = [] if self.check is None else check_blocks(self.check)
        failed = self.check is not None and not self.check.passed
        return [
            *description.assumption_blocks(self.run),
            *checked,
            *self.ranking,
            *([] if self.pair is None else description.pair_blocks(self.run, self.pair)),
            *description.conclusion_blocks(self.run),
            *(checked[:1] if failed else []),
        ]

    def json(self) -> dict[str, Any]:
        """What ``--json`` prints."""
        return description.comparison_json(self.run) | {
            "pair": None if self.pair is None else asdict(self.pair),
            "check": None if self.check is None else check_json(self.check),
        }
