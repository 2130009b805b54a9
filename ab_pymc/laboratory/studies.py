"""Many runs of the laboratory, and how well each diagnostic told the wrong ones from the right."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from xarray import DataTree

from ab_pymc import arguments
from ab_pymc.errors import InputError
from ab_pymc.laboratory import storing
from ab_pymc.laboratory.alarms import (
    BUILT_IN,
    KINDS,
    Alarm,
    auc,
    rates,
    rates_by_threshold,
    users_values,
    with_changes,
)
from ab_pymc.messages import warn
from ab_pymc.render.blocks import Block, Displayed, Grid, Paragraph
from ab_pymc.wording import counted, quoted
from ab_pymc.writing import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Study(Displayed):
    """What :func:`study` found.

    Attributes
    ----------
    table
        A row a run: the grid's settings, the ``replication``, and the ``seed`` with which
        :func:`run` repeats it. Then its ``failure``, if it crashed; whether it was ``wrong``; its
        ``largest_gap``; the share of its answers that were ``covered`` by two claimed errors; and
        the worst value of each diagnostic, which is NaN where the sampler has none.
    answers
        A row for each run and answer, with the columns of :attr:`Experiment.table`.
    target, sampler, grid, random_seed
        The names of what was run and of the settings that varied, and the seed.
    alarms
        Each diagnostic's name, and the side of which threshold raises its alarm.
    idata
        With ``keep_draws``, the draws of each row of the table, or None where the run failed.
    source
        Where the true answers came from, if not from a formula.
    """

    table: pd.DataFrame
    answers: pd.DataFrame
    target: str
    sampler: str
    grid: tuple[str, ...]
    random_seed: int
    alarms: tuple[Alarm, ...] = BUILT_IN
    idata: tuple[DataTree | None, ...] | None = None
    source: str = ""

    def scorecard(self, **thresholds: Any) -> pd.DataFrame:
        """How often each diagnostic raised an alarm, in the wrong runs and in the right ones.

        There is a row for each setting and diagnostic, and one for ``"any"`` of them. Each share
        has a 95% interval, from ``..._low`` to ``..._high``. ``auc`` needs no threshold: it is the
        chance that a wrong run looks worse than a right one. A share of no runs is NaN.

        Give other thresholds by name, as ``r_hat_rank=1.05`` or ``mine=("<", 400)``.
        """
        scored, rows = self.rescore(thresholds), []
        for setting, runs in self._by_setting(scored._finished):
            raised, wrong = {}, runs["wrong"]
            for alarm in scored._alarms.values():
                raised[alarm.name] = alarm.raised(values := runs[alarm.name])
                about = {"diagnostic": alarm.name, "threshold": alarm.threshold}
                score = {"auc": auc(alarm, values, wrong)}
                rows.append(setting | about | rates(raised[alarm.name], wrong) | score)
            any_raised = pd.DataFrame(raised).max(axis=1)
            rows.append(setting | {"diagnostic": "any"} | rates(any_raised, wrong))
        columns = ["diagnostic", "threshold", *rates(pd.Series(), pd.Series()), "auc"]
        return pd.DataFrame(rows, columns=[*self.grid, *columns])

    def pooled(self) -> Study:
        """The same runs without their grid, so that every score is over all of them."""
        return replace(self, grid=())

    def curve(self, diagnostic: str) -> pd.DataFrame:
        """The same shares for one diagnostic at every threshold, over all the runs together."""
        runs, name = self._finished, arguments.choice("diagnostic", diagnostic, self._alarms)
        return rates_by_threshold(self._alarms[name], runs[name], runs["wrong"])

    def rescore(
        self, diagnostics: Mapping[str, Any] | None = None, *, max_gap: float | None = None
    ) -> Study:
        """The same runs under other diagnostics or another standard. Nothing is sampled.

        Parameters
        ----------
        diagnostics
            New ones as in :func:`study`, which need ``keep_draws``. Or, for one that is there, a
            threshold or ``(side, threshold)``.
        max_gap
            Count a run as wrong if its ``largest_gap`` exceeds this. A gap of 20 in a mean is one
            posterior standard deviation.
        """
        taken = self.table.columns.difference(list(self._alarms))
        alarms, functions = with_changes(self.alarms, diagnostics, taken)
        table = self.table.assign(**self._measured(functions))
        if max_gap is not None:
            gaps = table["largest_gap"].astype("Float64")
            table["wrong"] = gaps > arguments.number("max_gap", max_gap, above=0)
        return replace(self, table=table, alarms=alarms)

    def save(self, path: PathLike) -> None:
        """Write a netCDF file that :func:`ab_pymc.load` opens, with the draws if they were kept."""
        storing.save(path, {each.name: getattr(self, each.name) for each in fields(self)})

    def coverage(self) -> pd.DataFrame:
        """For each setting and answer, the share of runs whose error was ``covered`` by two MCSE.

        An honest MCSE gives 0.95. ``spread`` is the root mean square of error over MCSE, due 1.
        """
        ratios = self.answers["error"] / _claimed(self.answers)
        answers = self.answers.assign(covered=covered(self.answers), ratio=ratios**2)
        groups = answers.groupby([*self.grid, "answer"], sort=False, dropna=False)
        found = groups.agg(runs=("covered", "size"), covered=("covered", "mean"))
        return found.assign(spread=np.sqrt(groups["ratio"].mean())).reset_index()

    def plot(self, kind: str = "errors") -> Figure:
        """Draw ``"errors"`` against each diagnostic, their ``"alarms"``, or ``"coverage"``."""
        from ab_pymc.render.check_figures import study_alarms, study_coverage, study_errors

        if self._finished.empty:
            raise InputError("Every run failed, so there is nothing to draw. See table['failure'].")
        title = f"{self.target}, by {self.sampler}: {len(self.table):,} runs"
        if arguments.choice("kind", kind, ("errors", "alarms", "coverage")) == "errors":
            thresholds = {name: alarm.threshold for name, alarm in self._alarms.items()}
            return study_errors(self._finished, thresholds, title)
        if kind == "coverage":
            parts = self._by_setting(self.coverage())
            return study_coverage(
                {_setting_text(s).rstrip(":") or "found": x for s, x in parts}, title
            )
        if self._finished["wrong"].nunique() < 2:
            raise InputError("This plot needs both wrong runs and right ones. Try kind='errors'.")
        shares = ["alarms_when_right", "alarms_when_wrong"]
        usual = self.pooled().scorecard().set_index("diagnostic")[shares]
        curves = {
            name: (self.curve(name)[shares].dropna().to_numpy(), usual.loc[name].to_numpy())
            for name in self._alarms
        }
        return study_alarms(curves, title)

    def _measured(self, functions: Mapping[str, Any]) -> dict[str, list[float]]:
        if not functions:
            return {}
        if self.idata is None:
            raise InputError(
                "A new diagnostic needs the draws. Run the study with keep_draws=True."
            )
        rows: list[dict[str, float]] = []
        faults: list[str] = []
        for idata in self.idata:
            values, own = ({}, []) if idata is None else users_values(functions, idata, not rows)
            rows.append(values)
            faults += own
        warn_of_faults(faults)
        return {name: [row.get(name, np.nan) for row in rows] for name in functions}

    @property
    def _alarms(self) -> dict[str, Alarm]:
        runs = self._finished
        return {x.name: x.with_threshold(runs[x.name], runs["wrong"]) for x in self.alarms}

    @property
    def _finished(self) -> pd.DataFrame:
        return self.table[self.table["failure"].isna()]

    def _by_setting(self, rows: pd.DataFrame) -> Iterable[tuple[dict[str, Any], pd.DataFrame]]:
        if not self.grid:
            return [({}, rows)]
        groups = rows.groupby(list(self.grid), sort=False, dropna=False)
        return [(dict(zip(self.grid, values, strict=True)), part) for values, part in groups]

    def _blocks(self) -> list[Block]:
        what = f"{self.target}, by {self.sampler}; seed {self.random_seed}."
        blocks: list[Block] = [Paragraph(what, "Study")]
        cards = {str(s): card for s, card in self._by_setting(self.scorecard())}
        for setting, runs in self._by_setting(self.table):
            done = runs[runs["failure"].isna()]
            said = f"{counted(len(runs), 'run')}: {done['wrong'].sum():,} wrong, and "
            said += f"{len(runs) - len(done):,} failed."
            if len(done):
                said += f" {done['covered'].mean():.0%} of errors were within two claimed errors."
            blocks.append(Paragraph(f"{_setting_text(setting)} {said}".strip(), tone="strong"))
            if len(done):
                blocks.append(self._card_grid(cards[str(setting)], done))
        if (done := self._finished).empty:
            return blocks
        if self.grid:
            blocks.append(Paragraph("All the settings together:", tone="strong"))
            blocks.append(self._card_grid(self.pooled().scorecard(), done))
        notes = [
            "Each share has its 95% interval. AUC is the chance that a wrong run looks worse than "
            f"a right one. {self.source}".strip()
        ]
        if unset := [alarm.name for alarm in self.alarms if np.isnan(alarm.threshold)]:
            notes.append(
                f"For {quoted(unset)}, larger values were taken as worse, and the threshold was "
                f"set from these runs. To say otherwise: rescore({{{unset[0]!r}: ('<', 400)}})."
            )
        return blocks + [Paragraph(note, tone="quiet") for note in notes]

    def _card_grid(self, card: pd.DataFrame, runs: pd.DataFrame) -> Grid:
        rows, alarms = [], self._alarms
        for row in card.to_dict("records"):
            if (name := row["diagnostic"]) == "any" or runs[name].notna().any():
                has_rule = not np.isnan(row["threshold"])
                rule = f"{name} {alarms[name].side} {row['threshold']:.4g}" if has_rule else name
                score = "" if np.isnan(row["auc"]) else f"{row['auc']:.2f}"
                rows.append([rule, *(_share_text(row, kind) for kind in KINDS), score])
        return Grid(["diagnostic", "alarms when wrong", "alarms when right", "AUC"], rows)


def _setting_text(setting: Mapping[str, Any]) -> str:
    """One point of the grid, as in "draws=100, tune=50:"; nothing if there is no grid."""
    return ", ".join(f"{name}={value}" for name, value in setting.items()) + ":" * bool(setting)


def covered(answers: pd.DataFrame) -> pd.Series:
    """Whether each true error is within two claimed ones."""
    return answers["error"].abs() <= 2 * _claimed(answers)


def warn_of_faults(faults: Sequence[str]) -> None:
    """Say why a user's diagnostic has no value in some runs."""
    if faults:
        lost = counted(len(faults), "value")
        warn("failed-runs", f"The table lacks {lost}, which its scores leave out. {faults[0]}")


def _claimed(answers: pd.DataFrame) -> pd.Series:
    return (answers["mcse"] ** 2 + answers.get("reference_error", 0) ** 2) ** 0.5


def _share_text(row: Mapping[Any, Any], kind: str) -> str:
    share, low, high = (row[f"alarms_when_{kind}{end}"] for end in ("", "_low", "_high"))
    return "" if np.isnan(share) else f"{share:.0%} ({100 * low:.0f}-{100 * high:.0f})"
