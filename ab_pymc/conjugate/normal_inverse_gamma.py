"""Normal data whose mean and variance are both unknown."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from ab_pymc.arguments import Floats
from ab_pymc.conjugate import checking, inputs
from ab_pymc.conjugate.family import Data, Family, Points, Probes
from ab_pymc.conjugate.formulas import (
    LOG_2PI,
    Marginal,
    blend,
    centred,
    log_gamma_integral,
    student,
)


@dataclass(frozen=True, eq=False, repr=False)
class NormalInverseGamma(Family):
    """A joint prior on the mean ``mu`` and the ``variance`` of normal data.

    Model::

        variance ~ InverseGamma(alpha, beta)
        mu ~ Normal(the field mu, sqrt(variance / kappa))
        x ~ Normal(mu, sqrt(variance))

    Update, for n observations with mean m and sum of squared deviations s::

        beta  += (s + (m - mu)^2 * n * kappa / (kappa + n)) / 2
        mu     = (kappa * mu + n * m) / (kappa + n)
        kappa += n
        alpha += n / 2

    Parameters
    ----------
    mu, kappa
        The guess at the mean, and how many observations that guess is worth.
    alpha, beta
        The shape and the **scale** of the variance, whose mean is ``beta / (alpha - 1)``.

    Examples
    --------
    >>> NormalInverseGamma(mu=0, kappa=1, alpha=1, beta=1).update([1, 2, 3])
    NormalInverseGamma(mu=1.5, kappa=4.0, alpha=2.5, beta=3.5)
    """

    mu: float
    kappa: float
    alpha: float
    beta: float

    _PARAMETERS = ("mu", "variance")
    _OBSERVED = "x"
    _DATA_DIMS: ClassVar = {"x": ("observation",)}

    def __post_init__(self) -> None:
        self._clean(inputs.location, "mu")
        self._clean(inputs.positive, "kappa", "alpha", "beta")

    def update(self, x: ArrayLike = ()) -> Self:
        """The posterior after the observations ``x``."""
        n, mean, squares = self._statistics(x)
        return replace(
            self,
            mu=float(blend(self.mu, self.kappa, mean, n)),
            kappa=self.kappa + n,
            alpha=self.alpha + n / 2,
            beta=self.beta + squares / 2,
        )

    def log_evidence(self, x: ArrayLike = ()) -> float:
        """The log density of the observations ``x``."""
        n, _, squares = self._statistics(x)
        integral = log_gamma_integral(self.alpha, self.beta, n / 2, squares / 2)
        return float(integral - (n * LOG_2PI + np.log1p(n / self.kappa)) / 2)

    def predictive(self) -> Any:
        """The Student's t distribution of a new observation."""
        return student(self.alpha, self.mu, self.beta * (1 + 1 / self.kappa))

    @property
    def distribution(self) -> Any:
        """The joint distribution of ``mu`` and ``variance``, whose summaries come in pairs."""
        return stats.normal_inverse_gamma(self.mu, self.kappa, self.alpha, self.beta)

    @property
    def marginals(self) -> dict[str, Marginal]:
        """Student's t for ``mu``, and the inverse Gamma for ``variance``."""
        return {
            "mu": student(self.alpha, self.mu, self.beta / self.kappa),
            "variance": stats.invgamma(a=self.alpha, scale=self.beta),
        }

    def _statistics(self, x: ArrayLike) -> tuple[int, float, float]:
        """The count, the mean, and the squares within the data and between data and prior."""
        mean, deviations = centred(self._data(x)["x"])
        n = len(deviations)
        between = (mean - self.mu) ** 2 * n * (self.kappa / (self.kappa + n))
        return n, float(mean), float(deviations @ deviations + between)

    def _data(self, x: ArrayLike = ()) -> Data:
        return {"x": inputs.reals("x", x)}

    def _declare(self, data: Any, transforms: dict[str, Any]) -> None:
        import pymc as pm

        variance = pm.InverseGamma(
            "variance", data.alpha, data.beta, default_transform=transforms["variance"]
        )
        mu = pm.Normal(
            "mu", data.mu, (variance / data.kappa) ** 0.5, default_transform=transforms["mu"]
        )
        pm.Normal("x", mu, variance**0.5, observed=data.x, dims="observation")

    def _transforms(self, prior: Self) -> dict[str, Any]:
        from ab_pymc.conjugate.transforms import Location, Positive

        return {
            "mu": Location(self.mu, (prior.kappa / self.kappa) ** 0.5),
            "variance": Positive.for_inverse_gamma(self.alpha, self.beta),
        }

    def _draw(self, rng: np.random.Generator, size: int) -> Points:
        variance = self.beta / rng.standard_gamma(self.alpha, size)
        return {"mu": rng.normal(self.mu, (variance / self.kappa) ** 0.5), "variance": variance}

    def _log_likelihood(self, draws: Points, data: Data) -> Floats:
        return stats.norm.logpdf(data["x"], draws["mu"][:, None], draws["variance"][:, None] ** 0.5)

    def _simulate(self, truth: Points, like: Data, rng: np.random.Generator) -> Data:
        return {"x": rng.normal(truth["mu"], truth["variance"] ** 0.5, len(like["x"]))}

    def _bootstrap(self, data: Data, rng: np.random.Generator, size: int) -> Points:
        if len(data["x"]) < 2:
            return {}
        mu, variance = checking.bootstrap_moments(data["x"][:, None], rng, size)
        return self._quantities({"mu": mu, "variance": variance})

    def _probes(self, draws: Points) -> Probes:
        score = (draws["mu"] - self.mu) * (self.kappa / draws["variance"]) ** 0.5
        return {"mu given variance": (score, stats.norm())}
