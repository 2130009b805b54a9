"""Does one algorithm win on most data sets, when each data set's winner is itself uncertain?"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ab_pymc import arguments
from ab_pymc.agnostic.defaults import with_defaults
from ab_pymc.agnostic.exact.composite import closed_form_of
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.run import Run, posterior_of
from ab_pymc.algorithms.differences import pair_names
from ab_pymc.algorithms.result import Evidence, Result, diagnosed, outcomes
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.check import recomputed
from ab_pymc.inference.diagnostics import Diagnostics
from ab_pymc.inference.judge import Estimate, Probability, Quantity, Reference, below
from ab_pymc.inference.nuts import sample_nuts
from ab_pymc.inference.sampling import Sampling
from ab_pymc.messages import collecting, merged
from ab_pymc.wording import listed

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure


_WITHOUT_FORMULA = Sampling(draws=10_000, chains=1, seed=0, progressbar=False)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WinResult(Result):
    """The exact answer of :func:`poisson_binomial` or :func:`win_rate`.

    ``first`` is the probability that the first algorithm's win rate is above 1/2. The rate is
    never exactly 1/2, so ``equivalent`` is 0.

    Attributes
    ----------
    probabilities
        The probability that the first algorithm wins, on each of the N data sets.
    wins
        The probability that it won 0, 1, ..., N of them. Given k wins, the win rate is
        Beta(k + 1, N - k + 1); the two tests differ only in these weights.
    """

    probabilities: Floats
    wins: Floats
    _source: LossTables | Floats | None = None  # as given, where they were not folds

    def cdf(self, rate: ArrayLike) -> Floats:
        """The probability that the first algorithm's win rate is at most ``rate``."""
        won = np.arange(len(self.wins))
        rates = np.clip(rate, 0, 1)[..., None]
        return special.betainc(won + 1, len(won) - won, rates) @ self.wins

    def model(self) -> pm.Model:
        """The PyMC model of :func:`win_rate`."""
        if self.test != "win-rate":
            raise InputError(
                "The Poisson binomial test is an average of posteriors, not the posterior of one "
                "model. win_rate is the full model, and has a PyMC model."
            )
        from ab_pymc.algorithms import models

        return models.win_rate_model({"wins": self.probabilities})

    def _evidence(self, sampling: Sampling) -> Evidence:
        draw = self._sampled if self.test == "win-rate" else self._simulated
        (_, first), _, (_, second) = outcomes(self)
        found: list[Quantity] = [
            Probability("answer", "first", lambda rates: rates > 0.5, first),
            Probability("answer", "second", below(0.5), second),
            *self._each_data_set(sampling),
        ]
        grid = np.linspace(0, 1, 2001)
        for edge in np.interp([0.05, 0.25, 0.5, 0.75, 0.95], self.cdf(grid), grid):
            exact = float(self.cdf(edge))
            found.append(Probability("win rate", f"below {edge:.3f}", below(edge), exact))
        return Reference(found), *draw(sampling)

    def _each_data_set(self, sampling: Sampling) -> Iterator[Quantity]:
        """The :attr:`probabilities`, against what was given."""
        if isinstance(source := self._source, LossTables):
            drawn = source.drawn_wins(self.names, sampling)
            for label, used, found in zip(source.labels, self.probabilities, drawn, strict=True):
                yield _drawn_win(label, used, found)
            return
        given = source if self._given is None else self._given.win_probabilities()
        for i, value in enumerate(() if given is None else given):
            yield recomputed("win", str(i + 1), self.probabilities[i], value, 1e-9, "as given")

    def _plot(self, kind: str) -> Figure:
        from ab_pymc.render.algorithm_figures import win_rate

        return win_rate(self.cdf, self._in_words())

    def _sampled(self, sampling: Sampling) -> tuple[Floats, Diagnostics | None]:
        trace = sample_nuts(self.model(), sampling, ["win_rate"], target_accept=0.95)
        rates = trace["posterior"]["win_rate"].to_numpy()
        return rates, diagnosed(trace, {"the win rate": rates})

    def _simulated(self, sampling: Sampling) -> tuple[Floats, Diagnostics | None]:
        rng, shape = sampling.rng("wins"), (sampling.chains, sampling.draws)
        won = sum(rng.random(shape) < probability for probability in self.probabilities)
        return rng.beta(won + 1, len(self.probabilities) - won + 1, shape), None


def _drawn_win(label: str, used: float, found: Estimate) -> Probability:
    return Probability("win", label, lambda _: found, used, source="direct draws", tolerance=1e-3)


def poisson_binomial(
    probabilities: Any, *, higher_is_better: bool | None = None, names: Sequence[str] | None = None
) -> WinResult:
    """The Poisson binomial test of Lacoste et al.: does the first algorithm win more often?

    Each data set's winner is drawn with its own probability, whatever happened on the others,
    and the wins update a uniform prior on the win rate.

    Parameters
    ----------
    probabilities
        For each data set, the probability that the first algorithm is the better. Or a list or
        dict of loss tables, one for each data set, as :func:`ab_pymc.compare` takes them.
    higher_is_better
        For loss tables: True if they hold scores.
    names
        What to call the two. With loss tables, the two columns to compare.

    Returns
    -------
    WinResult
        The probabilities that the ``first`` and that the ``second`` wins on more data sets.

    Examples
    --------
    >>> round(poisson_binomial([1, 1, 1]).first, 4)
    0.9375
    >>> table = [[0, 0], [0, 1], [1, 0], [0, 0], [1, 1], [0, 1]]
    >>> round(poisson_binomial([table, table]).first, 4)
    0.6406
    """
    return _two_algorithms("poisson-binomial", probabilities, higher_is_better, names)


def win_rate(
    probabilities: Any, *, higher_is_better: bool | None = None, names: Sequence[str] | None = None
) -> WinResult:
    """The full hierarchical model of the win rate, in which data sets inform one another.

    The arguments are those of :func:`poisson_binomial`. Each probability must come from its own
    data set alone, under a prior that favours neither algorithm.

    Returns
    -------
    WinResult
        The probabilities that the ``first`` and that the ``second`` wins on more data sets.

    Examples
    --------
    >>> weak = [0.6] * 10
    >>> round(poisson_binomial(weak).first, 2), round(win_rate(weak).first, 2)
    (0.67, 0.88)
    """
    return _two_algorithms("win-rate", probabilities, higher_is_better, names)


def win_result(
    test: str, probabilities: Floats, names: tuple[str, str], warnings: Mapping[str, str]
) -> WinResult:
    """Either test on validated probabilities."""
    log_wins = _log_poisson_binomial(probabilities)
    won = np.arange(len(log_wins))
    lost = won[::-1]
    if test == "win-rate":
        # prod(w p + (1 - w)(1 - p)) = sum_k Q(k) w^k (1 - w)^(N - k), a sum of Beta kernels.
        log_wins = log_wins + special.betaln(won + 1, lost + 1)
    wins = special.softmax(log_wins)
    above_half = special.betainc(lost + 1, won + 1, 0.5)
    return WinResult(
        first=min(float(wins @ above_half), 1.0),
        equivalent=0.0,
        second=min(float(wins @ above_half[::-1]), 1.0),
        names=names,
        test=test,
        warnings=warnings,
        probabilities=probabilities,
        wins=wins,
    )


def _log_poisson_binomial(probabilities: Floats) -> Floats:
    # In logs, because the full model multiplies the far tails by up to 2^N.
    logs = np.zeros(1)
    with np.errstate(divide="ignore"):
        for win, loss in zip(np.log(probabilities), np.log1p(-probabilities), strict=True):
            logs = np.logaddexp(np.append(logs + loss, -np.inf), np.append(-np.inf, logs + win))
    return logs


def _two_algorithms(
    test: str, given: Any, higher_is_better: bool | None, names: Sequence[str] | None
) -> WinResult:
    if holds_tables(given):
        with collecting() as said:
            tables = LossTables.of(given, higher_is_better)
        pair = tables.two(names)
        warnings = merged(tables.warnings, said.warnings)
        return tables.result(test, pair)._after(warnings)
    if higher_is_better is not None:
        raise InputError("higher_is_better is for loss tables; a probability has no direction.")
    values = list(given.values()) if isinstance(given, dict) else given
    probabilities = arguments.finite_array("probabilities", values, ndim=1)
    if not probabilities.size:
        raise InputError("probabilities is empty. Give one for each data set.")
    outside = probabilities[(probabilities < 0) | (probabilities > 1)]
    if outside.size:
        raise InputError(
            f"probabilities must lie between 0 and 1, not {outside[0]:g}. Divide percent by 100."
        )
    return replace(win_result(test, probabilities, pair_names(names), {}), _source=probabilities)


@dataclass(frozen=True, eq=False)
class LossTables:
    """Validated tables. Their columns are matched by name, never by position."""

    labels: tuple[str, ...]
    problems: tuple[Problem, ...]

    @classmethod
    def of(cls, tables: Any, higher_is_better: bool | None) -> Self:
        """From a list of tables, or a dict of them by data set."""
        if not holds_tables(tables):
            raise InputError("Give a list or a dict of loss tables, one for each data set.")
        named = tables if isinstance(tables, Mapping) else dict(enumerate(tables, start=1))
        problems = []
        for label, table in named.items():
            try:
                problems.append(with_defaults(Problem.of(table, higher_is_better), ()))
            except InputError as error:
                raise InputError(f"Data set {label}: {error}") from None
        if len({problem.higher_is_better for problem in problems}) > 1:
            raise InputError("Some tables hold scores and others losses. Give them one direction.")
        return cls(tuple(map(str, named)), tuple(problems))

    @property
    def names(self) -> tuple[str, ...]:
        """Every column name, in order of first appearance."""
        return tuple(dict.fromkeys(name for problem in self.problems for name in problem.names))

    @property
    def warnings(self) -> dict[str, str]:
        return merged(*(problem.table.warnings for problem in self.problems))

    def two(self, names: Sequence[str] | None) -> tuple[str, str]:
        """The two columns to compare."""
        if names is None and len(self.names) > 2:
            raise InputError(
                f"The tables hold {listed(self.names)}. Choose two with names, or give them all "
                "to compare_tables."
            )
        return pair_names(self.names if names is None else names)

    def columns(self, names: Sequence[str]) -> list[list[int]]:
        """Where these columns are in each table."""
        found = []
        for label, problem in zip(self.labels, self.problems, strict=True):
            try:
                found.append([problem.column(name) for name in names])
            except InputError as error:
                raise InputError(f"Data set {label}: {error}") from None
        return found

    def result(self, test: str, pair: tuple[str, str]) -> WinResult:
        """Either test, for two of the columns."""
        return replace(win_result(test, self.win_probabilities(*pair), pair, {}), _source=self)

    def drawn_wins(self, pair: Sequence[str], sampling: Sampling) -> Iterator[Estimate]:
        """For the check, :meth:`win_probabilities` by direct draws."""
        for number, problem in enumerate(self.problems):
            run = Run.of(posterior_of(problem), sampling.branch("wins", number))
            i, j = map(problem.names.index, pair)
            lead = run.beats(i, j, 0.0).mean() - run.beats(j, i, 0.0).mean()
            # Halved, since the probability that it is held against may come from draws too.
            yield Estimate((1 + lead) / 2, min(sampling.total, _WITHOUT_FORMULA.total) / 2)

    @cached_property
    def _pairs(self) -> list[Callable[..., Any]]:
        """What gives each table's pairs. With strata or training runs there is no formula."""
        return [
            exact.pair
            if (exact := closed_form_of(problem)).has_pairs
            else Run.of(posterior_of(problem), _WITHOUT_FORMULA).pair
            for problem in self.problems
        ]

    def __getstate__(self) -> dict[str, Any]:
        return {"labels": self.labels, "problems": self.problems}

    def win_probabilities(self, first: str, second: str) -> Floats:
        """The probability that ``first`` is the better on each data set; a tie counts half."""
        pairs = [
            pair_of(*columns, 0.0)
            for pair_of, columns in zip(self._pairs, self.columns([first, second]), strict=True)
        ]
        return np.clip([pair.first + pair.equivalent / 2 for pair in pairs], 0, 1)


def holds_tables(given: Any) -> bool:
    """Whether this is a collection of tables, as opposed to numbers or to a single table."""
    if isinstance(given, np.ndarray):
        return given.ndim == 3 and len(given) > 0
    items = list(given.values()) if isinstance(given, Mapping) else given
    if not isinstance(items, list | tuple) or not items:
        return False
    return not isinstance(items[0], Real | str | np.generic | None)
