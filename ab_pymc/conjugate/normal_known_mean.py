"""The unknown variance of normal data whose mean is known."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from ab_pymc.arguments import Floats
from ab_pymc.conjugate import checking, inputs
from ab_pymc.conjugate.family import Data, Family, Points
from ab_pymc.conjugate.formulas import LOG_2PI, log_gamma_integral, student


@dataclass(frozen=True, eq=False, repr=False)
class NormalKnownMean(Family):
    """An inverse Gamma prior on the ``variance`` of normal data.

    Model::

        variance ~ InverseGamma(alpha, beta)
        x ~ Normal(known_mean, sqrt(variance))

    Update: ``alpha`` gains ``n / 2`` and ``beta`` gains ``sum((x - known_mean)^2) / 2``.

    Parameters
    ----------
    alpha
        The shape: half the number of imaginary observations.
    beta
        The **scale** of the variance, which is the rate of ``1 / variance``: half the imaginary
        sum of squares. The mean is ``beta / (alpha - 1)``.
    known_mean
        The mean of every observation.

    Examples
    --------
    >>> NormalKnownMean(alpha=1, beta=1, known_mean=0).update([1, 2, 3])
    NormalKnownMean(alpha=2.5, beta=8.0, known_mean=0.0)
    """

    alpha: float
    beta: float
    known_mean: float

    _PARAMETERS = ("variance",)
    _OBSERVED = "x"
    _DATA_DIMS: ClassVar = {"x": ("observation",)}

    def __post_init__(self) -> None:
        self._clean(inputs.positive, "alpha", "beta")
        self._clean(inputs.location, "known_mean")

    def update(self, x: ArrayLike = ()) -> Self:
        """The posterior after the observations ``x``."""
        squares = self._squares(x)
        return replace(
            self, alpha=self.alpha + len(squares) / 2, beta=self.beta + squares.sum() / 2
        )

    def log_evidence(self, x: ArrayLike = ()) -> float:
        """The log density of the observations ``x``."""
        squares = self._squares(x)
        half = len(squares) / 2
        return log_gamma_integral(self.alpha, self.beta, half, squares.sum() / 2) - half * LOG_2PI

    def predictive(self) -> Any:
        """The Student's t distribution of a new observation."""
        return student(self.alpha, self.known_mean, self.beta)

    @property
    def distribution(self) -> Any:
        """The inverse Gamma distribution of ``variance``."""
        return stats.invgamma(a=self.alpha, scale=self.beta)

    def _squares(self, x: ArrayLike) -> Floats:
        return (self._data(x)["x"] - self.known_mean) ** 2

    def _data(self, x: ArrayLike = ()) -> Data:
        return {"x": inputs.reals("x", x)}

    def _declare(self, data: Any, transforms: dict[str, Any]) -> None:
        import pymc as pm

        variance = pm.InverseGamma(
            "variance", data.alpha, data.beta, default_transform=transforms["variance"]
        )
        pm.Normal("x", data.known_mean, variance**0.5, observed=data.x, dims="observation")

    def _transforms(self, prior: Self) -> dict[str, Any]:
        from ab_pymc.conjugate.transforms import Positive

        return {"variance": Positive.for_inverse_gamma(self.alpha, self.beta)}

    def _draw(self, rng: np.random.Generator, size: int) -> Points:
        return {"variance": self.beta / rng.standard_gamma(self.alpha, size)}

    def _log_likelihood(self, draws: Points, data: Data) -> Floats:
        return stats.norm.logpdf(data["x"], self.known_mean, draws["variance"][:, None] ** 0.5)

    def _simulate(self, truth: Points, like: Data, rng: np.random.Generator) -> Data:
        return {"x": rng.normal(self.known_mean, truth["variance"] ** 0.5, len(like["x"]))}

    def _bootstrap(self, data: Data, rng: np.random.Generator, size: int) -> Points:
        squares = self._squares(data["x"])
        return (
            {"variance": checking.bootstrap_averages(squares, rng, size)}
            if len(squares) > 1
            else {}
        )
