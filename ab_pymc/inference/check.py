"""Draws against a reference answer, and the verdict as a user reads it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.diagnostics import Diagnostics, effective_draws
from ab_pymc.inference.judge import (
    FALSE_ALARM,
    Estimate,
    Mean,
    Probability,
    Quantity,
    Reference,
    detectable_z,
    judge,
)
from ab_pymc.inference.rounding import spread_out
from ab_pymc.render.blocks import Block, Displayed, Grid, Paragraph, number_texts
from ab_pymc.wording import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# With fewer effective draws than this almost nothing could fail, so nothing counts as a pass.
MIN_EFFECTIVE_DRAWS = 50
# An error estimated from autocorrelations has about one degree of freedom for this many
# effective draws.
_DRAWS_PER_DEGREE = 10

POWER = 0.9  # how often the smallest error that a check claims to catch is caught

_MOST_FAILURES = 8
_MOST_BESIDE = 5


class Panel(NamedTuple):
    """One quantity's draws, and the SciPy distribution that they should have."""

    draws: Floats
    exact: Any
    source: str = "exact"


@dataclass(frozen=True, eq=False, repr=False)
class Check(Displayed):
    """The verdict on a set of draws.

    Attributes
    ----------
    table
        One row for each comparison: the ``kind`` of number and which ``quantity``, the route it
        was compared ``against``, the ``estimate``, the ``reference``, the Monte Carlo standard
        error ``mcse``, the gap ``z`` as a normal score, and whether it ``passed``.
    false_alarm
        Correct draws fail anywhere in the table with at most this probability.
    limit
        The largest ``abs(z)`` that passes.
    effective_draws
        The smallest effective sample size behind any row.
    beside
        Answers from related distributions, such as bootstraps. They are shown, never judged.
    notes
        What was not compared, and why a gap in ``beside`` is expected.
    diagnostics
        The diagnostics of the MCMC run, if there was one.
    slips
        The likely causes, if draws given as ``idata`` fail: common mistakes that would give them.
    obstacle
        Why such draws cannot be judged, besides being too few.
    """

    table: pd.DataFrame
    false_alarm: float
    limit: float
    effective_draws: float
    beside: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()
    diagnostics: Diagnostics | None = None
    slips: tuple[str, ...] = ()
    obstacle: str | None = None
    _panels: dict[str, Panel] | None = None
    _blur: float = 1.0  # how much wider rounding has made the draws

    @property
    def passed(self) -> bool:
        """Whether every comparison agrees, on enough draws for that to mean something."""
        can_judge = self.effective_draws >= MIN_EFFECTIVE_DRAWS and self.obstacle is None
        return bool(self.table["passed"].all() and can_judge)

    @property
    def smallest_error(self) -> float:
        """The least shift of a mean, in posterior standard deviations, that fails 9 times in 10."""
        degrees = _degrees(self.effective_draws, self.diagnostics)
        z = detectable_z(self.limit, degrees, POWER)
        return float(self._blur * z / np.sqrt(self.effective_draws))

    def plot(self) -> Figure:
        """Draw the draws that were given as ``idata`` against the exact distribution."""
        from ab_pymc.render.check_figures import draws_against_exact

        if not self._panels:
            raise InputError("Only a check of varying draws that were given as idata has a plot.")
        failed = not self.table["passed"].all()
        verdict = "passed" if self.passed else "FAILED" if failed else "inconclusive"
        panels = self._panels
        if self._blur > 1:  # or rounding would comb the histogram, and saw the gap
            panels = {n: each._replace(draws=spread_out(each.draws)) for n, each in panels.items()}
        return draws_against_exact(panels, self.limit / self.effective_draws**0.5, verdict)

    def __bool__(self) -> bool:
        return self.passed

    def _blocks(self) -> list[Block]:
        return check_blocks(self)


def check_draws(
    reference: Reference,
    draws: Any,
    diagnostics: Diagnostics | None = None,
    false_alarm: float = FALSE_ALARM,
    *,
    max_ess: float = np.inf,
) -> Check:
    """Estimate every quantity from ``draws``, and judge the estimates together.

    Each statistic makes a (chain, draw) array of the draws, or an :class:`Estimate` if it does not
    rest on them. ``diagnostics`` are those of the MCMC run, or None for independent draws.
    ``max_ess`` is a limit on the effective sample size that autocorrelation does not show.
    """
    quantities, estimates, least_ess = reference.quantities, [], np.inf
    for quantity in quantities:
        if not isinstance(found := quantity.statistic(draws), Estimate):
            found = _estimate(quantity, np.asarray(found, float), draws, diagnostics, max_ess)
            least_ess = min(least_ess, found.sample_size)
        estimates.append(found)
    verdict = judge(reference, estimates, false_alarm)
    table = pd.DataFrame(
        {
            "kind": [each.kind for each in quantities],
            "quantity": [each.name for each in quantities],
            "against": [each.source for each in quantities],
            "estimate": verdict.estimate,
            "reference": verdict.reference,
            "mcse": verdict.mcse,
            "z": verdict.z,
            "passed": verdict.passed,
        }
    )
    notes = tuple(reference.notes)
    return Check(table, float(false_alarm), verdict.limit, least_ess, None, notes, diagnostics)


def recomputed(
    kind: str,
    name: str,
    shown: float,
    value: float,
    tolerance: float | None = None,
    source: str = "the draws",
) -> Mean:
    """A number as it is ``shown``, against its ``value`` by a route without random error."""
    found = Estimate(float(shown), 1)
    tolerance = 1e-9 * abs(value) if tolerance is None else tolerance
    return Mean(kind, name, lambda _: found, float(value), source=source, tolerance=tolerance)


def _estimate(
    quantity: Quantity, values: Floats, draws: Any, diagnostics: Diagnostics | None, max_ess: float
) -> Estimate:
    ess = float(values.size)
    if diagnostics is not None:
        # NUTS can beat independent draws, but crediting that would only narrow the margin.
        ess = float(min(ess, max_ess, np.nan_to_num(effective_draws(values), nan=1.0)))
    if not isinstance(quantity, Probability):
        errors = values - quantity.value  # which keeps their digits far from zero
        return Estimate(
            quantity.value + errors.mean(), ess, errors.std(), _degrees(ess, diagnostics)
        )
    if diagnostics is not None:
        # A rare event has too few hits to reveal its own autocorrelation.
        ess = min(ess, diagnostics.least_ess)
    undecided = np.mean(quantity.undecided(draws)) if quantity.undecided else 0.0
    return Estimate(values.mean(), ess, undecided=undecided)


def _degrees(ess: float, diagnostics: Diagnostics | None) -> float:
    return max(ess if diagnostics is None else ess / _DRAWS_PER_DEGREE, 2)


def check_blocks(check: Check) -> list[Block]:
    """The verdict, what was compared with what, the worst failures, and the routes beside."""
    groups = check.table.groupby(["kind", "against"], sort=False)
    rows = [
        [
            kind,
            against,
            f"{part['passed'].sum():,} of {len(part):,}",
            f"{part['z'].abs().max():.1f}",
        ]
        for (kind, against), part in groups
    ]
    blocks = [_verdict(check), Grid(["compared", "against", "agree", "largest gap"], rows, 2)]
    failures = check.table[~check.table["passed"]].sort_values("z", key=abs, ascending=False)
    if len(failures):
        rows = [
            [
                f"{row.kind}: {row.quantity}",
                *number_texts(
                    [row.estimate, row.reference], abs(row.estimate - row.reference) / 10
                ),
                f"{row.z:+.1f}",
            ]
            for row in failures.head(_MOST_FAILURES).itertuples()
        ]
        blocks.append(Grid(["disagrees", "estimate", "reference", "gap"], rows))
    blocks += [Paragraph(cause, "Fits", "strong") for cause in check.slips]
    if check.beside is not None:
        shown = check.beside.head(_MOST_BESIDE)
        # Probabilities line up best with fixed decimals; anything else may be on any scale.
        style = ".3f" if str(shown.index.name).startswith("Pr(") else "#.4g"
        rows = [[str(name), *(f"{x:{style}}" for x in values)] for name, values in shown.iterrows()]
        blocks.append(Grid([str(shown.index.name or ""), *map(str, shown.columns)], rows))
    return blocks + [Paragraph(note, tone="quiet") for note in check.notes]


def brief_check_blocks(check: Check) -> list[Block]:
    """One line for a pass, and everything for anything else."""
    if not check.passed:
        return check_blocks(check)
    count = counted(len(check.table), "comparison")
    return [
        Paragraph(f"Check passed: {count}. It tests the sampler, not the model's fit.", tone="good")
    ]


def check_json(check: Check) -> dict[str, Any]:
    """The verdict, for ``--json``."""
    return {
        "passed": check.passed,
        "comparisons": len(check.table),
        "false_alarm": check.false_alarm,
        "limit": check.limit,
        "largest_gap": check.table["z"].abs().max(),
        "failures": check.table[~check.table["passed"]].to_dict("records"),
        "beside": None if check.beside is None else check.beside.to_dict(),
        "notes": list(check.notes),
        "effective_draws": check.effective_draws,
        "smallest_error": check.smallest_error,
        "slips": list(check.slips),
    }


def _verdict(check: Check) -> Block:
    failed = int((~check.table["passed"]).sum())
    total = counted(len(check.table), "comparison")
    rule = (
        f"within {check.limit:.1f} Monte Carlo standard errors "
        f"(false-alarm rate {100 * check.false_alarm:g}% over them all)"
    )
    if failed:
        text = f"Check FAILED: {failed:,} of {total} not {rule}. Do not trust these draws."
    elif check.obstacle:
        text = f"Check inconclusive: {check.obstacle}, so these draws cannot be judged."
    elif not check.passed:
        text = (
            f"Check inconclusive: {check.effective_draws:.0f} effective draws are too few to show "
            f"an error (at least {MIN_EFFECTIVE_DRAWS} are needed). Raise draws."
        )
    else:
        return Paragraph(f"Check passed: {total} {rule}.", tone="good")
    return Paragraph(text, tone="bad")
