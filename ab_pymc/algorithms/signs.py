"""The sign and signed-rank tests: Dirichlet weights on one difference for each data set."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ab_pymc.agnostic.models.weights import dirichlet_weights
from ab_pymc.algorithms.check import Given, printed_difference
from ab_pymc.algorithms.differences import FEW_DATASETS, Differences, tied, valid_strength
from ab_pymc.algorithms.result import (
    LEVEL,
    REGIONS,
    Evidence,
    Result,
    answer,
    diagnosed,
    largest,
    naming_test,
    outcomes,
)
from ab_pymc.arguments import Floats, Seed
from ab_pymc.errors import InputError
from ab_pymc.inference.judge import Probability, Quantity, Reference, below
from ab_pymc.inference.nuts import sample_nuts
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling
from ab_pymc.messages import collecting
from ab_pymc.wording import counted, listed

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure

# Takes weights of any total, values by draws, with the imaginary zero first. Gives each draw's
# shares of (first, equivalent, second).
type Rule = Callable[[Floats], Floats]

_CELLS_AT_ONCE = 2**15  # small enough to stay in the processor's cache
# With fewer untied data sets, the signed-rank test decides nothing that the sign test does not.
FEWEST_FOR_RANKS = 6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SignResult(Result):
    """The answer of :func:`sign` or :func:`signed_rank`.

    Attributes
    ----------
    shares
        (chain, draw, 3): the weight that each draw gives to first, equivalent and second. The
        answer is how often each of the three is the largest.
    prior_strength
        The imaginary data sets that were added, half below all the real ones and half above.
    """

    differences: Differences
    shares: Floats
    prior_strength: float = 0.0
    _PLOTS = ("simplex",)

    def model(self) -> pm.Model:
        """The PyMC model.

        Its ``weights`` are the imaginary zero's, each data set's, and then those of the prior.
        """
        count = len(self.differences.sets)
        return _model(_masses(self.test, count, self.prior_strength), count)

    def _evidence(self, sampling: Sampling) -> Evidence:
        from scipy import stats

        given = self._as_given(1)
        model = _model(given.masses(self.test), len(given.sets))
        trace = sample_nuts(model, sampling, ["weights"], target_accept=0.95)
        sampled = given.shares(self.test, trace["posterior"]["weights"].to_numpy())
        named = {f"the share of {region}": sampled[..., k] for k, region in enumerate(REGIONS)}
        arrays = dict(zip(REGIONS, np.moveaxis(sampled, -1, 0), strict=True))
        drawn = partial(Probability, sample_size=self.shares[..., 0].size, source="direct draws")
        answered = partial(Probability, source="quadrature") if self.test == "sign" else drawn
        found: list[Quantity] = []
        for k, (region, (_, shown)) in enumerate(zip(REGIONS, outcomes(self), strict=True)):
            arrays[f"{region} wins"] = sampled.argmax(axis=-1) == k
            found.append(answered("answer", region, itemgetter(f"{region} wins"), shown))
            direct = self.shares[..., k]
            for edge in np.quantile(direct, [0.1, 0.5, 0.9]) - 1e-9:  # clear of a share of 0 or 1
                name = f"{region} below {edge:.3f}"
                found.append(drawn("share", name, below(edge, region), (direct < edge).mean()))
        means = np.array([gaps.mean() for gaps in given.gaps])
        ends = stats.t.ppf([0.5, 0.025, 0.975], len(means) - 1) * means.std(ddof=1)
        found += printed_difference(self.difference(), means.mean() + ends / np.sqrt(len(means)))
        return Reference(found), arrays, diagnosed(trace, named)

    def _plot(self, kind: str) -> Figure:
        from ab_pymc.render.algorithm_figures import simplex

        return simplex(self.shares, self._in_words())

    @property
    def _overconfident(self) -> bool:
        if self.test == "signed-rank":
            return self._rests_on_few and not self.prior_strength
        # Counts move in steps, and just past 0.95 equal outcomes reach it in up to 18% of runs.
        _, rival, leader = np.sort(self.differences.mean_regions.sum(axis=0))
        return special.betainc(leader, rival + 1, 0.5) > 1 - LEVEL

    @property
    def _rests_on_few(self) -> bool:
        means = self.differences.means
        names_a_winner = self.equivalent < max(self.first, self.second)
        return int(np.count_nonzero(means) if names_a_winner else len(means)) < FEWEST_FOR_RANKS


def sign(
    a: ArrayLike,
    b: ArrayLike,
    *,
    rope: float = 0.0,
    higher_is_better: bool = False,
    names: Sequence[str] | None = None,
    prior_strength: float | None = None,
    draws: int = DRAWS,
    chains: int = CHAINS,
    random_seed: Seed = None,
    progressbar: bool = True,
) -> SignResult:
    """Is a win, a tie or a loss the most common outcome on data sets like these?

    Only the side of the rope on which each difference falls counts. The three probabilities are
    exact; the draws serve the plot and the check.

    Parameters
    ----------
    a, b
        One score for each data set, such as its cross-validation mean. NaN marks a gap.
    rope, higher_is_better, names
        As in :func:`correlated_t`.
    prior_strength
        Imaginary data sets, half below all the real ones and half above. 0 is the published test.
        By default there is one where fewer than 30 data sets would make that test too sure.
    draws, chains, random_seed, progressbar
        As in :func:`ab_pymc.compare`.

    Returns
    -------
    SignResult
        The probabilities ``first``, ``equivalent`` and ``second`` that each outcome is the most
        common.

    Examples
    --------
    >>> round(sign([0.1, 0.2, 0.3], [0.2, 0.3, 0.5]).first, 6)
    0.875
    """
    with collecting() as said:
        differences = Differences.of(a, b, "one score a data set", rope, higher_is_better, names)
        given = Given.of(
            a, b, "one score a data set", None, names, rope, higher_is_better, prior_strength
        )
    sampling = Sampling.of(draws, chains, random_seed, progressbar)
    result = sign_result("sign", differences, valid_strength(prior_strength), sampling)
    return result._warned(said.warnings, given)


def signed_rank(
    a: ArrayLike,
    b: ArrayLike,
    *,
    rope: float = 0.0,
    higher_is_better: bool = False,
    names: Sequence[str] | None = None,
    prior_strength: float | None = None,
    draws: int = DRAWS,
    chains: int = CHAINS,
    random_seed: Seed = None,
    progressbar: bool = True,
) -> SignResult:
    """Like :func:`sign`, but for the mean of two data sets' differences, so that size counts.

    The arguments are those of :func:`sign`. The answer comes from direct draws.

    Returns
    -------
    SignResult
        The probabilities ``first``, ``equivalent`` and ``second``, with their Monte Carlo error.

    Examples
    --------
    >>> a = [0.10, 0.21, 0.30, 0.18, 0.25, 0.12, 0.40, 0.33]
    >>> b = [0.15, 0.20, 0.38, 0.22, 0.31, 0.16, 0.47, 0.36]
    >>> signed_rank(a, b, rope=0.01, random_seed=0).first > 0.95
    True
    """
    with collecting() as said:
        differences = Differences.of(a, b, "one score a data set", rope, higher_is_better, names)
        given = Given.of(
            a, b, "one score a data set", None, names, rope, higher_is_better, prior_strength
        )
    sampling = Sampling.of(draws, chains, random_seed, progressbar)
    result = sign_result("signed-rank", differences, valid_strength(prior_strength), sampling)
    return result._warned(said.warnings, given)


def enough_for_ranks(sets: Sequence[Floats]) -> bool:
    """Whether enough data sets, each folds by algorithms, are untied for the signed-rank test."""
    means = [np.ma.masked_invalid(scores).mean(axis=0).compressed() for scores in sets]
    return sum(not tied(each.min(), each.max()) for each in means) >= FEWEST_FOR_RANKS


def sign_result(
    test: str, differences: Differences, prior_strength: float | None, sampling: Sampling
) -> SignResult:
    """Either test on validated differences."""
    if len(differences.sets) < 2:
        raise InputError(
            f"The {test} test compares across data sets, but {listed(differences.names)} share "
            "only one data set. Use the correlated t-test on its folds, "
            f"{naming_test('correlated-t')}."
        )
    strength = _default_strength(test, differences) if prior_strength is None else prior_strength
    masses = _masses(test, len(differences.sets), strength)
    weighed = _with_extremes(differences) if strength else differences
    drawn = draw(_TESTS[test][1](weighed), masses, sampling)
    if test == "sign":
        totals = masses @ _regions(weighed)
        fields = answer(differences, differences.by_winner(probability_largest(totals)))
    else:
        fields = answer(differences, largest(drawn).mean(axis=(0, 1)), sampling.total)
    result = SignResult(**fields, test=test, shares=drawn, prior_strength=strength)
    if test == "signed-rank" and prior_strength == 0 and result._overconfident:
        text = (
            f"{listed(differences.names)} differ on only "
            f"{counted(int(np.count_nonzero(differences.means)), 'data set')}. Without a prior the "
            "signed-rank test is then overconfident: it often names a winner between equals."
        )
        return result._after({"few-for-signed-rank": text})
    return result


def _default_strength(test: str, differences: Differences) -> float:
    """Without a prior, a side that no data set shows gets no weight at all."""
    untied = np.count_nonzero(differences.means)
    if test == "signed-rank" or not untied:
        return float(0 < untied < FEW_DATASETS)
    # The sign test's imaginary zero already stands against a winner, but it favours equivalence.
    below, within, above = differences.mean_regions.sum(axis=0)
    return float(len(differences.sets) < FEW_DATASETS and within > max(below, above))


def _masses(test: str, sets: int, strength: float) -> Floats:
    return np.r_[_TESTS[test][0], np.ones(sets), [strength / 2] * (2 if strength else 0)]


def _with_extremes(differences: Differences) -> Differences:
    """With a data set on each side, so far out that its mean with any real one is there too."""
    far = differences.orientation * (4 * (np.abs(differences.means).max() + differences.rope) or 1)
    sets = (*differences.sets, np.array([far]), np.array([-far]))
    return replace(differences, sets=sets, roundings=(*differences.slack, 0.0, 0.0))


def _model(masses: Floats, sets: int) -> pm.Model:
    from ab_pymc.algorithms import models

    seen = np.zeros(len(masses))
    seen[1 : sets + 1] = 1
    return models.weights_model({"prior": masses - seen, "seen": seen})


def _regions(differences: Differences) -> Floats:
    """The side of the rope of the imaginary zero, and then of each data set."""
    return np.vstack([[0.0, 1.0, 0.0], differences.mean_regions])


def of_differences(differences: Differences) -> Rule:
    """The sign test's shares: those of the single differences."""
    regions = differences.by_winner(_regions(differences))
    return lambda weights: (weights.T @ regions) / weights.sum(axis=0)[:, None]


def of_pair_means(differences: Differences) -> Rule:
    """The signed-rank test's shares: those of the means of all ordered pairs of differences.

    With the values sorted, the partners that take one of them below an edge are a leading run,
    whose weight is a cumulative sum. So a draw costs one pass over the data sets, not their square.
    """
    if not differences.means.any():  # without a rope, the two sides would tie in every draw
        return of_differences(differences)
    values = differences.orientation * np.append(0.0, differences.means)
    slack, edges = np.append(0.0, differences.slack), (-differences.rope, differences.rope)
    # A pair is below an edge if it is so with both values rounded up, and below or on it if it is
    # so with both rounded down. The mean of the two counts a pair on the edge half.
    passes: list[tuple[Any, list[Any]]] = []
    for moved, side in ((values + slack, "left"), (values - slack, "right")):
        order = np.argsort(moved, kind="stable")
        passes.append(
            (order, [moved[order].searchsorted(2 * edge - moved, side) for edge in edges])
        )

    orders_differ = (passes[0][0] != passes[1][0]).any()

    def rule(weights: Floats) -> Floats:
        below = np.zeros((2, weights.shape[1]))
        running = np.zeros((len(weights) + 1, weights.shape[1]))
        for k, (order, runs) in enumerate(passes):
            if k == 0 or orders_differ:
                np.cumsum(weights[order], axis=0, out=running[1:])
            below += [np.einsum("ij,ij->j", weights, running[run]) for run in runs]
        low, high = below / (2 * running[-1] ** 2)
        regions = np.column_stack([low, high - low, 1 - high]).clip(0, 1)
        return differences.by_winner(regions if differences.orientation > 0 else regions[:, ::-1])

    return rule


def draw(rule: Rule, masses: Floats, sampling: Sampling) -> Floats:
    """Direct draws of the shares, as (chain, draw, 3)."""
    rng, step = sampling.rng("data set weights"), max(_CELLS_AT_ONCE // len(masses), 16)
    sizes = (min(step, sampling.total - done) for done in range(0, sampling.total, step))
    drawn = np.concatenate([rule(dirichlet_weights(rng, masses, size).linear.T) for size in sizes])
    return drawn.reshape(sampling.chains, sampling.draws, 3)


def probability_largest(masses: Floats) -> Floats:
    """The probability that each part of a Dirichlet vector is the largest, by quadrature.

    The parts are independent Gamma variables over their sum: integrate one's density times the
    others' distribution functions. The integrand is smooth in log x, where the trapezoid rule is
    exact to rounding.
    """
    shapes, top = masses[masses > 0, None], masses.max()
    reach = 12 / np.sqrt(top)
    log_x = np.log(top) + np.linspace(-reach - 30 / top, np.log1p(reach + 30 / top), 600)
    below = special.gammainc(shapes, np.exp(log_x))
    density = np.exp(shapes * log_x - np.exp(log_x) - special.gammaln(shapes))
    areas = np.zeros(len(masses))
    areas[masses > 0] = [
        density[k] @ np.delete(below, k, axis=0).prod(axis=0) for k in range(len(shapes))
    ]
    return areas / areas.sum()


# For each test: the prior mass of the imaginary zero difference, and how weights become shares.
_TESTS: dict[str, tuple[float, Callable[[Differences], Rule]]] = {
    "sign": (1.0, of_differences),
    "signed-rank": (0.5, of_pair_means),
}
