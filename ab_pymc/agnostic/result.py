"""The result of a comparison."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ab_pymc import arguments
from ab_pymc.agnostic import combining, margins
from ab_pymc.agnostic.check import check_external, check_run
from ab_pymc.agnostic.defaults import IN_BLOCKS, with_rows
from ab_pymc.agnostic.description import notes_of
from ab_pymc.agnostic.exact.closed_forms import Pair
from ab_pymc.agnostic.findings import Findings
from ab_pymc.agnostic.metrics import Asked, Metric, positive_among
from ab_pymc.agnostic.models.posterior import Chains, Posterior
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.reported import arguments_kept, numbers_read
from ab_pymc.agnostic.run import Run, library_versions, posterior_of
from ab_pymc.agnostic.sample_size import Outlook, forecast
from ab_pymc.agnostic.warnings import convergence_warning, warnings_about
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check
from ab_pymc.inference.diagnostics import Diagnostics
from ab_pymc.inference.external import AnyDraws, VarNames, refuse_names_without_draws
from ab_pymc.inference.judge import FALSE_ALARM
from ab_pymc.inference.sampling import Sampling
from ab_pymc.messages import merged, warn
from ab_pymc.old_pickles import reading_warnings, sorted_out
from ab_pymc.render.blocks import Block, Described, Displayed
from ab_pymc.render.documents import export_options
from ab_pymc.tables.frames import labels_for
from ab_pymc.tables.table import Table, part_labels

if TYPE_CHECKING:
    import os

    import pymc as pm
    from xarray import Dataset, DataTree


PICKLE_FORMAT = 4


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """What :func:`compare` found. Print it, or leave it as the last line of a notebook cell.

    Risks are in the units of the table: with ``higher_is_better`` they are true mean scores.
    """

    _run: Run
    _asked: Mapping[str, Any] = MappingProxyType({})  # the call's arguments

    @property
    def notes(self) -> tuple[str, ...]:
        """Why the method was chosen, and any warning about the data."""
        return notes_of(self._run)

    @property
    def warnings(self) -> dict[str, str]:
        """By name, every warning about the table, the comparison and its chains."""
        return dict(self._run.warnings)

    @property
    def table(self) -> Table:
        """The table that was compared."""
        return self._run.problem.table

    @property
    def method(self) -> str:
        """The method that ran, which is ``"mcmc"`` or ``"direct"``."""
        return self._run.method

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting, so that ``compare(result.table, **result.settings)`` repeats the run."""
        return self._run.settings

    @property
    def versions(self) -> dict[str, str]:
        """The versions of the libraries that made the draws."""
        return dict(self._run.versions or library_versions())

    @property
    def diagnostics(self) -> Diagnostics | None:
        """R-hat, effective sample sizes and divergences; None without MCMC."""
        return self._run.diagnostics

    @cached_property
    def idata(self) -> DataTree:
        """The draws, for ArviZ. ``posterior["risk"]`` is (chain, draw, predictor).

        These are the risks alone. For ``az.loo``, ``az.psense`` or predictive checks, use
        :meth:`to_arviz`.
        """
        from ab_pymc.agnostic.tree import to_datatree

        return to_datatree(self._run)

    @property
    def prob_best(self) -> pd.Series:
        """The probability that each predictor is truly the best, with ties shared equally."""
        return self._series(self._run.prob_best, "prob_best")

    @property
    def mcse(self) -> pd.Series:
        """The Monte Carlo standard error of :attr:`prob_best`. It is never 0."""
        return self._series(self._run.mcse, "mcse")

    def summary(self, probability: float = 0.95) -> pd.DataFrame:
        """One row a predictor, the most probably best first.

        The columns are the ``observed`` mean; the posterior mean ``risk``, its ``sd``, and the
        ``lower`` and ``upper`` ends of its equal-tailed interval of this ``probability``,
        stretched to hold the observed mean, and on the long side of very skewed losses;
        ``prob_best`` and its ``mcse``; and the ``expected_regret``, which is how far short of the
        best the predictor is expected to fall.
        """
        return self._run.summary(arguments.number("probability", probability, above=0, below=1))

    def best_set(self, probability: float = 0.95) -> list[str]:
        """The predictors that hold the best with this probability, likeliest first.

        They are the likeliest up to that much of :attr:`prob_best`, and any other that no rival
        beats by more than luck among so many allows. If the draws are too few to vouch for so high
        a probability, no predictor is left out.
        """
        probability = arguments.number("probability", probability, above=0, at_most=1)
        return self._run.best_set(probability)

    def pair(self, first: str, second: str, rope: float = 0.0) -> Pair:
        """The probabilities that ``first`` is better, that the two are equivalent, or the reverse.

        Differences of at most ``rope`` count as equivalent. The answer is exact where it has
        a formula. For Efron's bootstrap, strata, gaps, the pooled model and metrics it comes from
        the draws, and has an ``mcse``.
        """
        rope = margins.checked_width(self._run.problem, "rope", rope)
        return self._run.pair(*self._two(first, second), rope)

    def difference(self, first: str, second: str, probability: float = 0.95) -> margins.Difference:
        """The risk of ``first`` less that of ``second``: its ``mean``, ``lower`` and ``upper``."""
        probability = arguments.number("probability", probability, above=0, below=1)
        return margins.difference(self._run, *self._two(first, second), probability)

    def _two(self, first: str, second: str) -> tuple[int, int]:
        i, j = map(self._run.problem.column, (first, second))
        if i == j:
            raise InputError(f"Both names are {first!r}. Give two different predictors.")
        return i, j

    def pairwise(self, rope: float = 0.0) -> pd.DataFrame:
        """The probability that the row beats the column by more than ``rope``, as :meth:`pair`."""
        rope = margins.checked_width(self._run.problem, "rope", rope)
        exact, columns = self._run.exact, range(len(self._index))
        beats = exact.pairwise(rope) if exact.has_pairs else self._run.drawn_pairwise(columns, rope)
        return pd.DataFrame(beats, index=self._index, columns=self._index.rename("rival"))

    def ranks(self) -> pd.DataFrame:
        """The probability of each rank, from 1 for the best. Those that tie share their ranks."""
        ranks = pd.RangeIndex(1, len(self._index) + 1, name="rank")
        return pd.DataFrame(self._run.rank_chances, self._index, ranks, copy=True)

    def rank_intervals(self, probability: float = 0.95) -> pd.DataFrame:
        """The ``lower`` and ``upper`` ends of each predictor's interval of rank.

        It holds this much of :meth:`ranks`, and any further rank that luck could have hidden.
        """
        probability = arguments.number("probability", probability, above=0, below=1)
        ends = self._run.rank_intervals(probability)
        return pd.DataFrame(ends, self._index, ["lower", "upper"])

    def prob_within(self, margin: float) -> pd.Series:
        """The probability that each is no worse than every other by more than ``margin``."""
        margin = margins.checked_width(self._run.problem, "margin", margin)
        return self._series(margins.prob_within(self._run, margin)[0], "prob_within")

    def cheapest(self, costs: Mapping[str, float] | pd.Series, margin: float = 0.0) -> pd.Series:
        """The probability that each is the cheapest of those within ``margin`` of the best.

        ``costs`` has one for each predictor, in any unit. Those of equal cost share the chance.
        """
        margin = margins.checked_width(self._run.problem, "margin", margin)
        paid = margins.checked_costs(self.table.names, costs)
        return self._series(margins.prob_cheapest(self._run, paid, margin), "prob_cheapest")

    def more_examples(
        self,
        first: str | None = None,
        second: str | None = None,
        *,
        most: int | None = None,
        probability: float = 0.95,
        margin: float = 0.0,
    ) -> Outlook:
        """The chance that further examples would settle which is the best, or the better of two.

        Parameters
        ----------
        first, second
            A pair. Without one, the question is about all the predictors.
        most
            The most further examples, or groups, that you could afford. By default 100 times as
            many as there are.
        probability, margin
            It is settled once one predictor is the best, or within ``margin`` of it, with this
            probability.
        """
        if (first is None) != (second is None):
            raise InputError("Name both predictors, or neither to ask about the best of all.")
        pair = [] if first is None or second is None else list(self._two(first, second))
        if most is not None:
            most = arguments.whole_number("most", most, at_least=1, at_most=10**11)
        probability = arguments.number("probability", probability, above=0.5, below=1)
        margin = margins.checked_width(self._run.problem, "margin", margin)
        return forecast(self._run, pair, most, probability, margin)

    def by(self, labels: ArrayLike | pd.Series | None = None) -> dict[str, Comparison]:
        """The answer within each part of the table, by direct draws, as if it stood alone.

        ``labels`` has one for each row. By default the parts are those that ``read_table(by=)``
        read, or else the strata, or else the groups. A part may have a single row.
        """
        run, table = self._run, self.table
        own = next((x for x in (table._parts, table.strata, table.groups) if x is not None), None)
        if labels is None and own is None:
            raise InputError("The table has no parts. Give by() a label for each row.")
        labels = own if labels is None else labels_for(table, "by", labels)
        named = pd.Series(part_labels("by", labels, len(table.values)))  # type: ignore[arg-type]
        parts = {}
        for label, rows in named.groupby(named, sort=False).indices.items():
            sampling = replace(run.sampling.branch("by", label), progressbar=False)
            try:
                problem = with_rows(run.problem, rows, self._asked)
                if problem.metric is not None:
                    problem.metric.refuse_if_undefined(problem.table)
                part = Run.of(_posterior_of_part(problem), sampling)
                part = part.saying(merged(table.warnings, warnings_about(part)))
                parts[label] = Comparison(part, self._stated)
            except InputError as error:
                warn("part-left-out", f"The part {label!r} is left out. {error}")
        return parts

    def moments(self) -> tuple[pd.Series, pd.DataFrame]:
        """The exact mean and covariance of the risks."""
        exact, columns = self._run.exact, np.arange(len(self._index))
        if (mean := exact.mean()) is None:
            raise InputError(f"{exact.why_no_moments} Use summary(), which reads the draws.")
        covariance = pd.DataFrame(exact.covariance(columns, columns), self._index, self._index)
        return self._series(mean, "risk"), covariance

    def model(self) -> pm.Model:
        """The PyMC model that was sampled, or would be under MCMC. See :func:`loss_model`.

        Each call builds it anew, so it is yours to change. Its draws are in :meth:`to_arviz`.
        """
        return self._run.posterior.model()

    def to_arviz(self) -> DataTree:
        """The draws with all that ArviZ needs to criticise the model.

        The groups are ``posterior`` and ``prior``, each with the risks and the free variables of
        :meth:`model`; their two predictive groups; ``log_likelihood``, an example at a time;
        ``log_prior``; and ``observed_data``. Where one cannot exist, a warning says why, and so
        does the tree's ``attrs["notes"]``.

        A result keeps only its risks, so the run is repeated from its seed. With the versions and
        the machine that made the result, the risks are then the very same draws.
        """
        run = self._run
        return run.posterior.to_arviz(replace(run.sampling, progressbar=False), run.method)

    def check(
        self,
        *,
        idata: AnyDraws | None = None,
        var_names: VarNames = None,
        false_alarm: float = FALSE_ALARM,
        progressbar: bool = True,
    ) -> Check:
        """Compare the draws with exact results and with independent direct draws.

        Both start from the table's raw rows and the call's arguments, and share no step with the
        run. The numbers that the result gives and prints are then held against those draws. Correct
        draws fail with probability at most ``false_alarm``, however large the table.

        Parameters
        ----------
        idata
            Anyone's draws, to be judged in place of this result's: a DataTree, or
            ``{"risk": array}`` of chains by draws by predictors.
        var_names
            What those draws call the risks, if not ``"risk"``: ``{"risk": "r"}``, or
            ``{"risk": ["r_a", "r_b"]}`` with a variable for each predictor.
        """
        if idata is not None:
            return check_external(self._run, idata, var_names, false_alarm, progressbar)
        refuse_names_without_draws(var_names)
        risk = self.idata["posterior"]["risk"].to_numpy()
        ends = [arguments_kept(self, self._asked), *numbers_read(self, self._run)]
        return check_run(self._run, risk, ends, false_alarm, progressbar)

    def average(self, predictions: Mapping[str, ArrayLike] | pd.DataFrame | ArrayLike) -> Floats:
        """New predictions, weighted by :attr:`prob_best`: a mean, or a mixture of probabilities.

        ``predictions`` is a dict or a DataFrame by name, or an array with the predictors on its
        second axis in the table's order. By name, predictors without weight may be left out.
        """
        return combining.average(self.prob_best, predictions)

    def vote(
        self,
        predictions: Mapping[str, ArrayLike] | pd.DataFrame | ArrayLike,
        *,
        cost: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> NDArray[Any]:
        """The label for each new example, from labels or probabilities weighted by Pr(best).

        Each predictor gives labels, or examples by classes. Without ``cost[truth, action]`` the
        heaviest label wins; with it, the label of least expected cost. A tie goes to the earlier
        of ``classes``, which are by default the sorted labels.
        """
        return combining.vote(self.prob_best, predictions, cost, classes)

    def save(self, path: str | os.PathLike[str], *, cells: bool = False) -> None:
        """Write a netCDF file for :func:`load` and ArviZ; with ``cells``, every cell's draws."""
        from ab_pymc.io.saved import write_result  # here, as it loads xarray

        tree = self.idata
        if not arguments.flag("cells", cells):
            tree = tree.drop_nodes("cells", errors="ignore")
        write_result(path, tree, **self._described())

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        top: int | None = None,
        pair: Pair | None = None,
        check: bool = True,
        margin: float = 0.0,
        costs: Mapping[str, float] | pd.Series | None = None,
    ) -> None:
        """Write the summary as .csv, .md or .tex, or a self-contained report as .html.

        Parameters
        ----------
        top
            How many predictors to show: by default 60 in a table, 50 in a plot, and all in CSV.
        pair
            What :meth:`pair` returned, for the report to show in place of the two leaders.
        check
            Whether the report runs :meth:`check` and shows it.
        margin
            Adds a column of :meth:`prob_within`.
        costs
            Adds columns of these and of :meth:`cheapest`, and to the report their plot.
        """
        run, (needs_check, top) = self._run, export_options(path, check, top)
        margin = margins.checked_width(run.problem, "margin", margin)
        run = run.saying(margins.width_warning(run.problem, "margin", margin))
        if pair is not None:
            if not isinstance(pair, Pair):
                raise InputError(
                    f"pair must be what result.pair(first, second) returns, not {pair!r}."
                )
            pair = run.pair(*self._two(*pair.names), pair.rope)  # so it cannot be another result's
            run = run.saying(margins.width_warning(run.problem, "rope", pair.rope))
        paid = None if costs is None else margins.checked_costs(run.names, costs)
        checked = self.check() if needs_check else None
        Findings(run, checked, pair, top, margin=margin, costs=paid).write(path)

    def details(self) -> object:
        """The printed answer with all that it rests on: what was read, the model and the method."""
        return Described(Findings(self._run).blocks(details=True))

    def _blocks(self) -> list[Block]:
        return Findings(self._run).blocks()

    @property
    def _stated(self) -> dict[str, float]:
        """Those arguments that replace a default which a part of the table would choose anew."""
        chosen = ("prior_strength", "prior_spread", "ess_ratio", IN_BLOCKS)
        return {name: float(self._asked[name]) for name in chosen if name in self._asked}

    def _described(self) -> dict[str, Any]:
        """What is stored besides the draws. What follows from these is worked out again."""
        return {
            "table": self.table,
            "observed": self._run.problem.observed,
            "settings": self.settings,
            "versions": self.versions,
            "notes": self._run.notes,
            "warnings": self.warnings,
            "stated": self._stated,
        }

    def __getstate__(self) -> dict[str, Any]:
        run = self._run
        chains = run.chains and (run.chains.sample_stats, run.chains.cells)
        drawn = {"risk": run.risk, "regret": run.regret, "chains": chains}
        return {"format": PICKLE_FORMAT, **self._described(), **drawn}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_run" in state:  # format 1 held the objects themselves, of which these fields count
            run = replace(state["_run"], notes=state["notes"], warnings={})
            state = Comparison(run).__getstate__() | {"versions": run.versions, "warnings": None}
            del state["stated"]
        if (version := state.pop("format")) > PICKLE_FORMAT:
            raise InputError(
                f"This result was pickled in format {version}, and this ab_pymc reads up to "
                f"{PICKLE_FORMAT}. Upgrade ab_pymc."
            )
        vars(self).update(vars(restored(**state)))

    @property
    def _index(self) -> pd.Index:
        return pd.Index(self.table.names, name="predictor")

    def _series(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(values, index=self._index, name=name, copy=True)


def load(path: str | os.PathLike[str]) -> Comparison:
    """Open a result that :meth:`Comparison.save` wrote. Nothing is sampled again.

    Returns
    -------
    Comparison
        The result as it was saved, with its table, settings, warnings and draws.
    """
    from ab_pymc.io.saved import read_result  # here, as it loads xarray

    with read_result(path) as stored:
        return restored(**stored)


def run_of(result: Comparison) -> Run:
    """The one way into a result, for the code that draws or writes it."""
    if not isinstance(result, Comparison):
        raise InputError(f"Give the result of compare() or load(), not a {type(result).__name__}.")
    return result._run


def _posterior_of_part(problem: Problem) -> Posterior:
    if problem.model == "pooled":
        with suppress(InputError):  # it may be too small to pool
            return posterior_of(problem)
        problem = replace(problem, model="dirichlet")
    return posterior_of(problem)


def _stored_metric(
    table: Any, settings: Mapping[str, Any], observed: Floats | None
) -> Metric | None:
    if "metric" not in settings:
        return None
    name, positive = settings["metric"], settings.get("positive")
    asked = Asked(name, positive, settings["higher_is_better"])
    if name.endswith("()"):
        return Metric(name[:-2], "function", stored_values=observed, asked=asked)
    metric, strays = Metric.of(name), settings.get("stray_labels")
    if "prior_strength" not in settings and name.startswith("macro"):  # before there was a choice
        strays = "classes"
    place = positive_among(table, metric, positive)
    return replace(metric, positive=place, stray_labels=strays, asked=asked)


def restored(
    table: Table,
    settings: Mapping[str, Any],
    versions: Mapping[str, str] | None,
    notes: Sequence[str],
    risk: Floats,
    regret: Floats,
    chains: tuple[Dataset, Dataset | None] | None,
    observed: Floats | None = None,
    warnings: Mapping[str, str] | None = None,
    stated: Mapping[str, float] | None = None,
) -> Comparison:
    """A stored result. Its settings count as stored, since later defaults may differ.

    Formats 1 and 2 have no ``warnings``, so those are found again from the run and the notes.
    """
    if warnings is None:
        table = table._part(warnings=reading_warnings(table.notes))
    if settings["higher_is_better"]:  # so that it cannot be compared again as losses, unasked
        table = table._part(_given_as_losses=False)
    problem = Problem(
        table,
        settings["model"],
        settings["higher_is_better"],
        settings.get("prior_strength") or 0.0,
        settings.get("bounds") and tuple(settings["bounds"]),
        settings["ess_ratio"],
        settings.get("prior_size"),
        settings.get("strata_weights", "proportional"),
        _stored_metric(table, settings, observed),
        settings.get("prior_spread"),
    )
    tuning = settings.get("tune"), settings.get("target_accept")
    sampling = Sampling(
        settings["draws"], settings["chains"], settings["random_seed"], False, *tuning
    )
    if not risk.shape == regret.shape == (sampling.chains, sampling.draws, len(table.names)):
        raise ValueError("its draws do not match its settings")
    sampled = None if chains is None else Chains(*chains)
    run = Run(posterior_of(problem), sampling, risk, regret, sampled, versions)
    if warnings is None:
        notes, warnings = sorted_out(notes, warnings_about(run))
        warnings = merged(convergence_warning(run.diagnostics), table.warnings, warnings)
    if stated is None:  # then the prior was fixed, and only groups brought a discount
        stated, grouping = {"prior_strength": problem.prior_strength}, problem.grouping
        if grouping is None or problem.ess_ratio != grouping.discount(problem.model):
            stated |= {"ess_ratio": problem.ess_ratio}
    return Comparison(run.saying(warnings, notes), stated)
