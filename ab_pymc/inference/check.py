"""Do these draws agree with another route to the same answer? Every ``check()`` asks here."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.diagnostics import Diagnostics, effective_draws
from ab_pymc.inference.judge import FALSE_ALARM, binomial_z, student_z, two_sample_z, z_limit
from ab_pymc.render.blocks import Block, Displayed, Grid, Paragraph, number_texts
from ab_pymc.wording import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# With fewer effective draws than this almost nothing could fail, so nothing counts as a pass.
MIN_EFFECTIVE_DRAWS = 50
# An error estimated from autocorrelations has about one degree of freedom for this many
# effective draws.
_DRAWS_PER_DEGREE = 10

POWER = 1.2816  # an error this many standard errors past the limit is caught nine times in ten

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
        For draws given as ``idata`` that fail: the common mistakes that would explain them.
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

    @property
    def passed(self) -> bool:
        """Whether every comparison agrees, on enough draws for that to mean something."""
        can_judge = self.effective_draws >= MIN_EFFECTIVE_DRAWS and self.obstacle is None
        return bool(self.table["passed"].all() and can_judge)

    @property
    def smallest_error(self) -> float:
        """The least shift of a mean, in posterior standard deviations, that fails 9 times in 10."""
        degrees = _degrees(self.effective_draws, self.diagnostics)
        critical = -special.stdtrit(degrees, special.ndtr(-self.limit))
        return float((critical + POWER) / np.sqrt(self.effective_draws))

    def plot(self) -> Figure:
        """Draw the draws that were given as ``idata`` against the exact distribution."""
        from ab_pymc.render.check_figures import draws_against_exact

        if not self._panels:
            raise InputError("Only a check of varying draws that were given as idata has a plot.")
        failed = not self.table["passed"].all()
        verdict = "passed" if self.passed else "FAILED" if failed else "inconclusive"
        return draws_against_exact(self._panels, self.limit / self.effective_draws**0.5, verdict)

    def __bool__(self) -> bool:
        return self.passed

    def _blocks(self) -> list[Block]:

        return check_blocks(self)


class _Row(NamedTuple):
    kind: str
    quantity: str
    against: str
    estimate: float
    reference: float
    mcse: float
    z: float
    ess: float


@dataclass
class Agreement:
    """Collects comparisons of (chain, draw) arrays with references, then gives one verdict.

    ``diagnostics`` are those of the MCMC run that made the draws, or None for independent draws.
    ``most_ess`` is a limit on their worth that autocorrelation does not show.
    """

    diagnostics: Diagnostics | None
    most_ess: float = np.inf
    _rows: list[_Row] = field(default_factory=list, init=False)

    def mean(
        self,
        kind: str,
        quantity: str,
        values: ArrayLike,
        exact: float,
        *,
        sd: float = 0.0,
        rounding: float = 0.0,
        against: str = "closed form",
    ) -> None:
        """Compare the mean of ``values`` with ``exact``; a variance is a mean of squares.

        Give the true ``sd`` of the values where it is known, or one from independent draws. A run
        that misses the long tail of a skewed quantity underestimates its mean and its error alike,
        which would raise false alarms. A gap of up to ``rounding`` counts as none.
        """
        values = np.asarray(values, dtype=float)
        ess = self._ess(values)
        errors = values - exact
        mcse = max(float(errors.std()), sd) / np.sqrt(ess)
        gap = float(errors.mean())
        excess = max(abs(gap) - rounding, 0.0)
        ratio = excess / mcse if mcse > 0 else (np.inf if excess else 0.0)
        z = float(student_z(np.copysign(ratio, gap), _degrees(ess, self.diagnostics)))
        self._rows.append(_Row(kind, quantity, against, exact + gap, exact, mcse, z, ess))

    def probability(
        self,
        kind: str,
        quantity: str,
        hits: ArrayLike,
        exact: float,
        *,
        undecided: float = 0.0,
        against: str = "closed form",
    ) -> None:
        """Compare how often an event happened with its exact probability.

        A quantile is checked this way too, as the event of lying below it. ``undecided`` is the
        share of draws, not among the hits, in which rounding hides whether the event happened.
        """
        share, ess = self._share(hits)
        share = float(np.clip(exact, share, share + undecided))
        mcse = np.sqrt(max(exact * (1 - exact), 0) / ess)
        z = float(binomial_z(share, ess, exact))
        self._rows.append(_Row(kind, quantity, against, share, exact, mcse, z, ess))

    def two_runs(
        self,
        kind: str,
        quantity: str,
        hits: ArrayLike,
        other_hits: ArrayLike,
        *,
        against: str = "direct draws",
    ) -> None:
        """Compare how often an event happened here and in a run of independent draws."""
        share, ess = self._share(hits)
        other_hits = np.asarray(other_hits, dtype=float)
        other = float(other_hits.mean())
        pooled = (share + other) / 2
        mcse = np.sqrt(pooled * (1 - pooled) * (1 / ess + 1 / other_hits.size))
        z = float(two_sample_z(share, ess, other, other_hits.size))
        self._rows.append(_Row(kind, quantity, against, share, other, mcse, z, ess))

    def fact(self, kind: str, quantity: str, found: float, right: float, *, against: str) -> None:
        """Record something that has no Monte Carlo error, and so is right or wrong."""
        z = 0.0 if found == right else np.inf
        self._rows.append(_Row(kind, quantity, against, found, right, 0.0, z, np.inf))

    def verdict(
        self,
        false_alarm: float = FALSE_ALARM,
        *,
        beside: pd.DataFrame | None = None,
        notes: Iterable[str] = (),
    ) -> Check:
        """Judge all the comparisons together, sharing ``false_alarm`` equally among them."""
        false_alarm = arguments.number("false_alarm", false_alarm, above=0, below=1)
        table = pd.DataFrame(self._rows)
        limit = z_limit(false_alarm, len(table))
        table["passed"] = table["z"].abs() <= limit
        ess = float(table.pop("ess").min())
        return Check(table, false_alarm, limit, ess, beside, tuple(notes), self.diagnostics)

    def _ess(self, values: np.ndarray) -> float:
        if self.diagnostics is None:
            return float(values.size)
        # NUTS can beat independent draws, but crediting that would only narrow the margin.
        return float(
            min(values.size, self.most_ess, np.nan_to_num(effective_draws(values), nan=1.0))
        )

    def _share(self, hits: ArrayLike) -> tuple[float, float]:
        hits = np.asarray(hits, dtype=float)
        ess = self._ess(hits)
        if self.diagnostics is not None:
            # A rare event has too few hits to reveal its own autocorrelation.
            ess = min(ess, self.diagnostics.least_ess)
        return float(hits.mean()), ess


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
    blocks += [Paragraph(slip, "Fits", "strong") for slip in check.slips]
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
