"""The result of a comparison."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ab_pymc import arguments
from ab_pymc.agnostic import combining
from ab_pymc.agnostic.best import share_error
from ab_pymc.agnostic.posterior import BayesianPosterior, Pair
from ab_pymc.agnostic.run import Run, library_versions
from ab_pymc.arguments import Floats
from ab_pymc.blocks import Block, Displayed
from ab_pymc.errors import InputError
from ab_pymc.inference.agreement import Check
from ab_pymc.inference.diagnostics import Diagnostics
from ab_pymc.inference.significance import FALSE_ALARM
from ab_pymc.tables.table import Table

if TYPE_CHECKING:
    import os

    from xarray import DataTree


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Displayed):
    """What :func:`compare` found. Print it, or leave it as the last line of a notebook cell.

    Risks are in the units of the table: with ``higher_is_better`` they are true mean scores.

    Attributes
    ----------
    notes
        Why the method was chosen, and any warning about the data.
    """

    _run: Run
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> Table:
        """The table that was compared."""
        return self._run.problem.table

    @property
    def method(self) -> str:
        """The method that ran: ``"mcmc"`` or ``"direct"``."""
        return self._run.method

    @property
    def settings(self) -> dict[str, Any]:
        """Every default filled in: ``compare(result.table, **result.settings)`` repeats the run."""
        problem, sampling = self._run.problem, self._run.sampling
        return {
            "higher_is_better": problem.higher_is_better,
            "model": problem.model,
            "method": self.method,
            "prior_strength": problem.prior_strength if problem.model == "dirichlet" else None,
            "bounds": problem.bounds,
            "ess_ratio": problem.ess_ratio,
            "draws": sampling.draws,
            "chains": sampling.chains,
            "random_seed": sampling.seed,
        }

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
        """The draws, for ArviZ. ``posterior["risk"]`` is (chain, draw, predictor)."""
        return self._run.to_datatree()

    @property
    def prob_best(self) -> pd.Series:
        """The probability that each predictor is truly the best, with ties shared equally."""
        return self._series(self._run.prob_best, "prob_best")

    @property
    def mcse(self) -> pd.Series:
        """The Monte Carlo standard error of :attr:`prob_best`. It is never 0."""
        return self._series(self._mcse, "mcse")

    def summary(self, probability: float = 0.95) -> pd.DataFrame:
        """One row a predictor, the most probably best first.

        The columns are the ``observed`` mean; the posterior mean ``risk``, its ``sd``, and the
        ``lower`` and ``upper`` ends of its equal-tailed interval of this ``probability``;
        ``prob_best`` and its ``mcse``; and the ``expected_regret``, which is how far short of the
        best the predictor is expected to fall.
        """
        tail = (1 - arguments.number("probability", probability, above=0, below=1)) / 2
        run = self._run
        risk = run.risk.reshape(run.sampling.total, -1)
        # A column at a time, so that no copy of all the draws is made.
        described = np.array([_describe(column, tail) for column in risk.T])
        columns = {
            "observed": self.table.values.mean(axis=0),
            **dict(zip(("risk", "sd", "lower", "upper"), described.T, strict=True)),
            "prob_best": run.prob_best,
            "mcse": self._mcse,
            "expected_regret": run.expected_regret,
        }
        return pd.DataFrame(columns, index=self._index).iloc[run.ranking]

    def best_set(self, probability: float = 0.95) -> list[str]:
        """The fewest predictors that hold the best with this probability, likeliest first.

        If the draws are too few to vouch for so high a probability, no predictor is left out.
        """
        probability = arguments.number("probability", probability, above=0, at_most=1)
        ranking = self._run.ranking
        if probability <= 1 - 1 / self._run.effective_draws:
            enough = np.cumsum(self._run.prob_best[ranking]) >= probability - 1e-12
            ranking = ranking[: enough.argmax() + 1]
        return [self.table.names[column] for column in ranking]

    def pair(self, first: str, second: str, rope: float = 0.0) -> Pair:
        """The probabilities that ``first`` is better, that the two are equivalent, or the reverse.

        Differences of at most ``rope`` count as equivalent. The answer is exact, except for
        Efron's bootstrap, where it comes from the draws and has an ``mcse``.
        """
        rope = arguments.number("rope", rope, at_least=0)
        problem, posterior = self._run.problem, self._run.posterior
        i, j = problem.column(first), problem.column(second)
        if i == j:
            raise InputError(f"Both names are {first!r}. Give two different predictors.")
        if isinstance(posterior, BayesianPosterior):
            return posterior.pair(i, j, rope)
        wins, loses = self._run.beats(i, j, rope), self._run.beats(j, i, rope)
        outcomes = [hits.astype(float) for hits in (wins, ~(wins | loses), loses)]
        ahead, level, behind = (float(hits.mean()) for hits in outcomes)
        mcse = max(share_error(hits, None) for hits in outcomes)
        return Pair(ahead, level, behind, mcse, (problem.names[i], problem.names[j]), rope)

    def pairwise(self, rope: float = 0.0) -> pd.DataFrame:
        """The probability that the row beats the column by more than ``rope``, as :meth:`pair`."""
        rope = arguments.number("rope", rope, at_least=0)
        if isinstance(self._run.posterior, BayesianPosterior):
            beats = self._run.posterior.pairwise(rope)
        else:
            beats = np.zeros((len(self._index),) * 2)
            for i, j in permutations(range(len(beats)), 2):
                beats[i, j] = self._run.beats(i, j, rope).mean()
        return pd.DataFrame(beats, index=self._index, columns=self._index.rename("rival"))

    def moments(self) -> tuple[pd.Series, pd.DataFrame]:
        """The exact mean and covariance of the risks."""
        columns = np.arange(len(self._index))
        posterior = self._run.posterior
        if (mean := posterior.mean()) is None:
            raise InputError(f"{posterior.why_no_moments} Use summary(), which reads the draws.")
        return (
            self._series(self._run.problem.sign * mean, "risk"),
            pd.DataFrame(
                posterior.covariance(columns, columns), index=self._index, columns=self._index
            ),
        )

    def check(self, *, false_alarm: float = FALSE_ALARM, progressbar: bool = True) -> Check:
        """Compare the draws with exact results and with independent direct draws.

        Correct draws fail with probability at most ``false_alarm``, however large the table.
        """
        from ab_pymc.agnostic.check import check_run

        risk = self.idata["posterior"]["risk"].to_numpy()
        return check_run(self._run, risk, false_alarm, progressbar)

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
        from ab_pymc.io.saved import save

        save(self, path, cells=arguments.flag("cells", cells))

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        top: int | None = None,
        pair: Pair | None = None,
        check: bool = True,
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
        """
        from ab_pymc.io.export import export

        export(self, path, top=top, pair=pair, check=check)

    def _blocks(self) -> list[Block]:
        from ab_pymc.agnostic.description import comparison_blocks

        return comparison_blocks(self)

    @cached_property
    def _mcse(self) -> Floats:
        by_predictor = np.moveaxis(self._run.regret, -1, 0)
        ties = (self._run.regret == 0).sum(axis=-1)
        return np.array([share_error((r == 0) / ties, self.diagnostics) for r in by_predictor])

    @property
    def _index(self) -> pd.Index:
        return pd.Index(self.table.names, name="predictor")

    def _series(self, values: Floats, name: str) -> pd.Series:
        return pd.Series(values, index=self._index, name=name, copy=True)


def _describe(draws: Floats, tail: float) -> tuple[float, float, float, float]:
    draws = np.sort(draws)
    lower, upper = np.quantile(draws, [tail, 1 - tail])
    centred = draws - lower  # a large offset would otherwise cost digits
    return lower + centred.mean(), centred.std(), lower, upper
