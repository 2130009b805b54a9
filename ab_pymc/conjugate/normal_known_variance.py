"""The unknown mean of normal data whose spread is known."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from ab_pymc.arguments import Floats
from ab_pymc.conjugate import checking, inputs
from ab_pymc.conjugate.family import Data, Family, Points
from ab_pymc.conjugate.formulas import LOG_2PI, blend, centred


@dataclass(frozen=True, eq=False, repr=False)
class NormalKnownVariance(Family):
    """A normal prior on the mean ``mu`` of normal data.

    Model::

        mu ~ Normal(the field mu, sd)
        x ~ Normal(mu, noise_sd)

    Update: the precision ``1 / sd^2`` gains ``n / noise_sd^2``, and ``mu`` becomes the mean of
    itself and the data's mean, weighted by those two precisions.

    Parameters
    ----------
    mu, sd
        The mean and the **standard deviation**, not the variance, of the unknown mean.
    noise_sd
        The known standard deviation of one observation.

    Examples
    --------
    >>> posterior = NormalKnownVariance(mu=0, sd=2, noise_sd=3).update([1, 2, 3])
    >>> print(f"{7 * posterior.mu:.0f}/7, {7 * posterior.sd**2:.0f}/7")
    8/7, 12/7
    """

    mu: float
    sd: float
    noise_sd: float

    _PARAMETERS = ("mu",)
    _OBSERVED = "x"
    _DATA_DIMS: ClassVar = {"x": ("observation",)}

    def __post_init__(self) -> None:
        self._clean(inputs.location, "mu")
        self._clean(inputs.deviation, "sd", "noise_sd")

    def update(self, x: ArrayLike = ()) -> Self:
        """The posterior after the observations ``x``."""
        x = self._data(x)["x"]
        gain = len(x) * (self.sd / self.noise_sd) ** 2  # the data's precision over the prior's
        mu = blend(self.mu, 1.0, centred(x)[0], gain)
        return replace(self, mu=float(mu), sd=self.sd / (1 + gain) ** 0.5)

    def log_evidence(self, x: ArrayLike = ()) -> float:
        """The log density of the observations ``x``."""
        mean, deviations = centred(self._data(x)["x"])
        n = len(deviations)
        gain = n * (self.sd / self.noise_sd) ** 2
        squares = deviations @ deviations + n * (mean - self.mu) ** 2 / (1 + gain)
        normaliser = n * (LOG_2PI + 2 * np.log(self.noise_sd)) + np.log1p(gain)
        return float(0 - (normaliser + squares / self.noise_sd**2) / 2)

    def predictive(self) -> Any:
        """The normal distribution of a new observation."""
        return stats.norm(self.mu, np.hypot(self.sd, self.noise_sd))

    @property
    def distribution(self) -> Any:
        """The normal distribution of ``mu``."""
        return stats.norm(loc=self.mu, scale=self.sd)

    def _data(self, x: ArrayLike = ()) -> Data:
        return {"x": inputs.reals("x", x)}

    def _declare(self, data: Any, transforms: dict[str, Any]) -> None:
        import pymc as pm

        mu = pm.Normal("mu", data.mu, data.sd, default_transform=transforms["mu"])
        pm.Normal("x", mu, data.noise_sd, observed=data.x, dims="observation")

    def _transforms(self, prior: Self) -> dict[str, Any]:
        from ab_pymc.conjugate.transforms import Location

        return {"mu": Location(self.mu, self.sd / prior.sd)}

    def _draw(self, rng: np.random.Generator, size: int) -> Points:
        return {"mu": rng.normal(self.mu, self.sd, size)}

    def _log_likelihood(self, draws: Points, data: Data) -> Floats:
        return stats.norm.logpdf(data["x"], draws["mu"][:, None], self.noise_sd)

    def _simulate(self, truth: Points, like: Data, rng: np.random.Generator) -> Data:
        return {"x": rng.normal(truth["mu"], self.noise_sd, len(like["x"]))}

    def _bootstrap(self, data: Data, rng: np.random.Generator, size: int) -> Points:
        return (
            {"mu": checking.bootstrap_averages(data["x"], rng, size)} if len(data["x"]) > 1 else {}
        )
