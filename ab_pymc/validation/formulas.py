"""Exact probabilities of being the best, for the tables that have them."""

import math
from itertools import combinations

import numpy as np
from scipy import special

from ab_pymc.agnostic.exact.closed_forms import EfronReference
from ab_pymc.agnostic.exact.composite import closed_form_of
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.ranks import Wins
from ab_pymc.arguments import Floats
from ab_pymc.tables.table import Table

_MOST_RESAMPLES = 100_000
_MOST_ROWS_COMPARED = 50


def exact_prob_best(problem: Problem) -> tuple[Floats, str] | None:
    """The answer and how it was found, or None if it takes sampling."""
    losses = problem.table.values
    is_plain = problem.table.groups is None
    if is_plain and _is_symmetric(losses):
        return np.full(losses.shape[1], 1 / losses.shape[1]), "symmetry"
    if problem.model == "bootstrap":
        return _efron(losses, EfronReference(problem).picks) if is_plain else None
    if losses.shape[1] == 2:
        pair = closed_form_of(problem).pair(0, 1)
        return np.array([pair.first, pair.second]) + pair.equivalent / 2, "the pair's closed form"
    is_rubin = problem.model == "dirichlet" and problem.prior_strength == 0
    if is_plain and is_rubin and len(losses) <= _MOST_ROWS_COMPARED:
        return _without_twins_and_dominated(problem)
    return None


def _is_symmetric(losses: Floats) -> bool:
    """Whether rotating the columns only reorders the rows."""
    if np.ptp(losses.sum(axis=0)):
        return False
    return sorted(losses.tolist()) == sorted(np.roll(losses, 1, axis=1).tolist())


def _without_twins_and_dominated(problem: Problem) -> tuple[Floats, str] | None:
    """Without a prior, twins split one share and a dominated column has none."""
    columns, which, twins = np.unique(
        problem.table.values.T, axis=0, return_inverse=True, return_counts=True
    )
    alive = np.array([(columns <= column).all(axis=1).sum() == 1 for column in columns])
    if not 1 < alive.sum() < len(which):
        return None
    smaller = Problem.of(Table(columns[alive].T), False, 0, None, problem.ess_ratio)
    if (found := exact_prob_best(smaller)) is None:
        return None
    shares = np.zeros(len(columns))
    shares[alive] = found[0]
    return (shares / twins)[which], f"{found[1]}, without duplicate and dominated columns"


def _efron(losses: Floats, size: int) -> tuple[Floats, str] | None:
    rows, counts = np.unique(losses - losses[:, :1], axis=0, return_counts=True)
    if rows.tolist() == [[0, -1], [0, 0], [0, 1]]:
        return _efron_zero_one_pair(counts / len(losses), size), "binomial sums"
    is_dyadic = (losses * 2**30 % 1 == 0).all()  # or equal sums could round apart
    if not is_dyadic or math.comb(size + len(rows) - 1, size) > _MOST_RESAMPLES:
        return None
    # Stars and bars: every way to pick ``size`` rows, as counts of the distinct ones.
    bars = np.array(list(combinations(range(size + len(rows) - 1), len(rows) - 1)), dtype=int)
    picks = np.diff(bars, axis=1, prepend=-1, append=size + len(rows) - 1) - 1
    logs = special.gammaln(size + 1) - special.gammaln(picks + 1).sum(axis=1)
    chances = np.exp(logs + picks @ np.log(counts / len(losses)))
    return Wins(picks @ rows).prob_best(chances), "enumeration"


def _efron_zero_one_pair(shares: Floats, size: int) -> Floats:
    from scipy.stats import binom

    only_first_errs, agree, _ = shares
    differ = np.arange(size + 1)
    errors = binom(differ, only_first_errs / (1 - agree))
    wins = (errors.cdf((differ - 1) // 2) + errors.cdf(differ // 2)) / 2  # a tie counts half
    first = binom(size, 1 - agree).pmf(differ) @ wins
    return np.array([first, 1 - first])
