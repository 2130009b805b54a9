"""The sign and signed-rank tests: Dirichlet weights on one difference for each data set."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ab_pymc.agnostic.models.weights import dirichlet_weights
from ab_pymc.algorithms.differences import Differences, tied
from ab_pymc.algorithms.result import REGIONS, Result, answer, diagnosed, largest, naming_test
from ab_pymc.arguments import Floats, Seed
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check, check_draws
from ab_pymc.inference.judge import Probability, Reference, below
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
# With fewer untied data sets, the signed-rank test gives one of two equal algorithms 0.95 in over
# a fifth of runs, twice what a calibrated test would: see tests/benchmarks/bench_signed_rank.py.
FEWEST_FOR_RANKS = 6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SignResult(Result):
    """The answer of :func:`sign` or :func:`signed_rank`.

    Attributes
    ----------
    shares
        (chain, draw, 3): the weight that each draw gives to first, equivalent and second. The
        answer is how often each of the three is the largest.
    """

    differences: Differences
    shares: Floats
    _PLOTS = ("simplex",)

    def model(self) -> pm.Model:
        """The PyMC model. Its ``weights`` are the imaginary zero's, then each data set's."""
        from ab_pymc.algorithms import models

        seen = np.append(0.0, np.ones(len(self.differences.sets)))
        return models.weights_model({"prior": _TESTS[self.test][0] * (1 - seen), "seen": seen})

    def check(
        self,
        *,
        draws: int = DRAWS,
        chains: int = CHAINS,
        random_seed: Seed = None,
        progressbar: bool = True,
    ) -> Check:
        """Sample the PyMC model, and compare it with the direct draws and the exact answer."""
        sampling = Sampling.of(draws, chains, random_seed, progressbar)
        trace = sample_nuts(self.model(), sampling, ["weights"], target_accept=0.95)
        weights = trace["posterior"]["weights"].to_numpy()
        rule = _TESTS[self.test][1](self.differences)
        sampled = rule(weights.reshape(sampling.total, -1).T).reshape(*weights.shape[:2], 3)
        named = {f"the share of {region}": sampled[..., k] for k, region in enumerate(REGIONS)}
        diagnostics = diagnosed(trace, named)
        arrays = dict(zip(REGIONS, np.moveaxis(sampled, -1, 0), strict=True))
        wins, direct_wins, found = largest(sampled), largest(self.shares), []
        drawn = partial(Probability, sample_size=direct_wins[..., 0].size, source="direct draws")
        for k, region in enumerate(REGIONS):
            arrays[f"{region} wins"], won = wins[..., k], itemgetter(f"{region} wins")
            if self.test == "sign":
                exact = getattr(self, region)
                found.append(Probability("answer", region, won, exact, source="quadrature"))
            else:
                found.append(drawn("answer", region, won, direct_wins[..., k].mean()))
            direct = self.shares[..., k]
            for edge in np.quantile(direct, [0.1, 0.5, 0.9]):
                name = f"{region} below {edge:.3f}"
                found.append(drawn("share", name, below(edge, region), (direct < edge).mean()))
        return check_draws(Reference(found), arrays, diagnostics)

    def _plot(self, kind: str) -> Figure:
        from ab_pymc.render.algorithm_figures import simplex

        return simplex(self.shares, self._in_words())

    @property
    def _overconfident(self) -> bool:
        return self.test == "signed-rank" and self._rests_on_few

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
    sampling = Sampling.of(draws, chains, random_seed, progressbar)
    return sign_result("sign", differences, sampling)._warned(said.warnings)


def signed_rank(
    a: ArrayLike,
    b: ArrayLike,
    *,
    rope: float = 0.0,
    higher_is_better: bool = False,
    names: Sequence[str] | None = None,
    draws: int = DRAWS,
    chains: int = CHAINS,
    random_seed: Seed = None,
    progressbar: bool = True,
) -> SignResult:
    """Like :func:`sign`, but for the mean of two data sets' differences, so that size counts.

    The arguments are those of :func:`sign`. The answer comes from direct draws. With fewer than
    six data sets on which the two differ it is overconfident, and warns.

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
    sampling = Sampling.of(draws, chains, random_seed, progressbar)
    return sign_result("signed-rank", differences, sampling)._warned(said.warnings)


def enough_for_ranks(sets: Sequence[Floats]) -> bool:
    """Whether enough data sets, each folds by algorithms, are untied for the signed-rank test."""
    means = [np.ma.masked_invalid(scores).mean(axis=0).compressed() for scores in sets]
    return sum(not tied(each.min(), each.max()) for each in means) >= FEWEST_FOR_RANKS


def sign_result(test: str, differences: Differences, sampling: Sampling) -> SignResult:
    """Either test on validated differences."""
    if len(differences.sets) < 2:
        raise InputError(
            f"The {test} test compares across data sets, but {listed(differences.names)} share "
            "only one data set. Use the correlated t-test on its folds, "
            f"{naming_test('correlated-t')}."
        )
    prior_mass, rule_for = _TESTS[test]
    masses = np.append(prior_mass, np.ones(len(differences.sets)))
    drawn = draw(rule_for(differences), masses, sampling)
    if test == "sign":
        totals = masses @ _regions(differences)
        fields = answer(differences, differences.by_winner(probability_largest(totals)))
    else:
        fields = answer(differences, largest(drawn).mean(axis=(0, 1)), sampling.total)
    result = SignResult(**fields, test=test, shares=drawn)
    return result._after(
        {"few-for-signed-rank": _too_few(differences)} if result._overconfident else {}
    )


def _too_few(differences: Differences) -> str:
    count, untied = len(differences.sets), int(np.count_nonzero(differences.means))
    basis = f"There are only {count} data sets"
    if count >= FEWEST_FOR_RANKS:
        basis = f"{listed(differences.names)} differ on only {counted(untied, 'data set')}"
    return (
        f"{basis}. With fewer than {FEWEST_FOR_RANKS} the signed-rank test is overconfident: it "
        f"often names a winner between equal algorithms. Use the sign test, {naming_test('sign')}."
    )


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
