"""The correlated t-test: two algorithms cross-validated on one data set."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ab_pymc.algorithms.check import Given
from ab_pymc.algorithms.differences import Differences
from ab_pymc.algorithms.result import REGIONS, Evidence, Result, answer, diagnosed, outcomes
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.judge import Probability, Reference, below
from ab_pymc.inference.nuts import sample_nuts
from ab_pymc.inference.sampling import Sampling
from ab_pymc.messages import collecting
from ab_pymc.wording import listed

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure

_FEWEST_ALIKE = 5  # so many differences of one sign would satisfy the sign test too


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CorrelatedResult(Result):
    """The exact answer of :func:`correlated_t`."""

    differences: Differences

    @property
    def distribution(self) -> Any:
        """The posterior of the first algorithm's true score minus the second's, from SciPy."""
        from scipy import stats

        gaps = self._varying()
        return stats.t(gaps.counts[0] - 1, gaps.means[0], gaps.standard_errors[0])

    def model(self) -> pm.Model:
        """The PyMC model, whose ``delta`` has :attr:`distribution` as its posterior."""
        from ab_pymc.algorithms import models

        return models.correlated_t_model(_only(self._varying().statistics(1.0)))

    def _plot(self, kind: str) -> Figure:
        from ab_pymc.render.algorithm_figures import exact_difference

        (error,), higher = self.differences.standard_errors, self.differences.higher_is_better
        return exact_difference(self.distribution, error, higher, self._in_words())

    def _size(self) -> tuple[Floats, str]:
        (scores,), (error,) = self.differences.sets, self.differences.standard_errors
        reach = error * special.stdtrit(len(scores) - 1, 0.975)
        return scores.mean() + reach * np.array([0, -1, 1]), "On this data set"

    @property
    def _overconfident(self) -> bool:
        gaps = self.differences
        return bool(gaps.means[0] and not gaps.deviations[0] and gaps.counts[0] < _FEWEST_ALIKE)

    def _evidence(self, sampling: Sampling) -> Evidence:
        from ab_pymc.algorithms import models

        exact, size, given = self.distribution, self.difference(), self._as_given(2)
        unit = given.by_data_set["sd"].item()
        model = models.correlated_t_model(_only(given.statistics(unit)))
        trace = sample_nuts(model, sampling, ["delta"], target_accept=0.97)
        delta = unit * trace["posterior"]["delta"].to_numpy()

        def answer(k: int) -> Probability:
            shown = outcomes(self)[k][1]
            return Probability("answer", REGIONS[k], lambda x: given.outcomes(x)[..., k], shown)

        cuts = {0.025: size.lower, 0.25: exact.ppf(0.25), 0.5: size.mean}
        cuts |= {0.75: exact.ppf(0.75), 0.975: size.upper}
        quantiles = [Probability("quantile", f"{p:.1%}", below(cut), p) for p, cut in cuts.items()]
        reference = Reference([*map(answer, range(3)), *quantiles])
        return reference, delta, diagnosed(trace, {"the difference": delta})

    def _varying(self) -> Differences:
        if not self.differences.deviations[0]:
            raise InputError(
                f"The differences have zero variance, so the posterior is the single point "
                f"{self.differences.means[0]:g}: there is no density to sample or to draw."
            )
        return self.differences


def _only(statistics: dict[str, Floats]) -> dict[str, Floats]:
    return {name: np.array(values[0]) for name, values in statistics.items()}


def correlated_t(
    a: ArrayLike,
    b: ArrayLike,
    *,
    folds: int | None = None,
    rope: float = 0.0,
    higher_is_better: bool = False,
    names: Sequence[str] | None = None,
) -> CorrelatedResult:
    """Which of two algorithms is better on one data set, from their cross-validation scores?

    Folds share training data, so their differences are given the correlation ``1 / folds``.

    Parameters
    ----------
    a, b
        The two algorithms' scores on the same folds, all runs together. NaN marks a gap.
    folds
        The folds in one run: 10 for 10-fold cross-validation, however often it was repeated.
        It must be given.
    rope
        Differences up to this size, in the scores' units, count as equivalent.
    higher_is_better
        True for scores such as accuracy, False for losses.
    names
        What to call the two.

    Returns
    -------
    CorrelatedResult
        The probabilities ``first``, ``equivalent`` and ``second``, which are exact.

    Examples
    --------
    >>> result = correlated_t([0.10, 0.12, 0.08, 0.11], [0.13, 0.12, 0.12, 0.15], folds=4)
    >>> round(result.first, 3)
    0.923
    """
    with collecting() as said:
        differences = Differences.of(a, b, "one data set", rope, higher_is_better, names, folds)
        given = Given.of(a, b, "one data set", folds, names, rope, higher_is_better)
    return correlated_result(differences)._warned(said.warnings, given)


def correlated_result(differences: Differences) -> CorrelatedResult:
    """The test on validated differences of one data set."""
    differences = differences.with_at_least(2)
    return CorrelatedResult(
        **answer(differences, correlated_probabilities(differences)[0]),
        test="correlated-t",
        warnings=zero_variance_warning(differences),
    )


def correlated_probabilities(differences: Differences) -> Floats:
    """(first, equivalent, second) on each data set by itself."""
    mean, rope, degrees = differences.means, differences.rope, differences.counts - 1
    varies = differences.deviations > 0
    scale = np.where(varies, differences.standard_errors, 1.0)
    below = special.stdtr(degrees, (-rope - mean) / scale)
    above = special.stdtr(degrees, (mean - rope) / scale)
    # Taken on the side where both terms are small, so that a far tail keeps its digits.
    within = special.stdtr(degrees, (rope - np.abs(mean)) / scale) - np.minimum(below, above)
    regions = np.column_stack([below, within, above])
    return differences.by_winner(np.where(varies[:, None], regions, differences.mean_regions))


def zero_variance_warning(differences: Differences) -> dict[str, str]:
    """A warning of the data sets whose difference is the same on every fold."""
    constant = [differences.labels[i] for i in np.flatnonzero(differences.deviations == 0)]
    where = f" on data set {listed(constant)}" if len(differences.sets) > 1 else ""
    text = (
        f"The difference between {listed(differences.names)} is the same on every fold{where} "
        "(zero variance), so it is taken as known exactly. Few or small folds can do this by "
        "chance."
    )
    return {"zero-variance": text} if constant else {}
