"""An unknown rate of events."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from ab_pymc.arguments import Floats
from ab_pymc.conjugate import checking, inputs
from ab_pymc.conjugate.family import Data, Family, Points
from ab_pymc.conjugate.formulas import log_gamma_integral
from ab_pymc.tables.labels import same_rows


@dataclass(frozen=True, eq=False, repr=False)
class GammaPoisson(Family):
    """A Gamma prior on the ``rate`` of events in one unit of exposure (time, area, people).

    Model::

        rate ~ Gamma(alpha, beta)
        counts ~ Poisson(rate * exposure)

    Update: ``alpha`` gains the counts and ``beta`` the exposure.

    Parameters
    ----------
    alpha
        The shape: imaginary events, above zero.
    beta
        The Gamma's **rate**, not its scale: imaginary exposure. The mean is ``alpha / beta``.

    Examples
    --------
    >>> posterior = GammaPoisson(2, 1).update([3, 0, 5])
    >>> posterior
    GammaPoisson(alpha=10.0, beta=4.0)
    >>> print(posterior.distribution.mean())
    2.5
    """

    alpha: float
    beta: float

    _PARAMETERS = ("rate",)
    _OBSERVED = "counts"
    _DATA_DIMS: ClassVar = {"counts": ("observation",), "exposure": ("observation",)}

    def __post_init__(self) -> None:
        self._clean(inputs.positive, "alpha", "beta")

    def update(self, counts: ArrayLike = (), exposure: ArrayLike = 1.0) -> Self:
        """The posterior after one count or several. ``exposure`` is that of each count."""
        events, exposed = _totals(self._data(counts, exposure))
        return replace(self, alpha=self.alpha + events, beta=self.beta + exposed)

    def log_evidence(self, counts: ArrayLike = (), exposure: ArrayLike = 1.0) -> float:
        """The log probability of these counts."""
        data = self._data(counts, exposure)
        constants = data["counts"] * np.log(data["exposure"]) - special.gammaln(data["counts"] + 1)
        return float(constants.sum()) + log_gamma_integral(self.alpha, self.beta, *_totals(data))

    def predictive(self, exposure: float = 1.0) -> Any:
        """The negative binomial distribution of the count in a new ``exposure``."""
        exposure = inputs.positive("exposure", exposure)
        return stats.nbinom(self.alpha, self.beta / (self.beta + exposure))

    @property
    def distribution(self) -> Any:
        """The Gamma distribution of ``rate``."""
        return stats.gamma(a=self.alpha, scale=1 / self.beta)

    def _data(self, counts: ArrayLike = (), exposure: ArrayLike = 1.0) -> Data:
        counts, exposure = same_rows({"counts": counts, "exposure": exposure})
        events, exposed = inputs.counts("counts", counts), inputs.reals("exposure", exposure)
        inputs.require("exposure", exposed, exposed > 0, "must be above 0")
        return {
            "counts": events,
            "exposure": inputs.one_each("exposure", exposed, "counts", events),
        }

    def _declare(self, data: Any, transforms: dict[str, Any]) -> None:
        import pymc as pm

        rate = pm.Gamma("rate", data.alpha, data.beta, default_transform=transforms["rate"])
        pm.Poisson("counts", rate * data.exposure, observed=data.counts, dims="observation")

    def _transforms(self, prior: Self) -> dict[str, Any]:
        from ab_pymc.conjugate.transforms import Positive

        return {"rate": Positive.for_gamma(self.alpha, self.beta)}

    def _draw(self, rng: np.random.Generator, size: int) -> Points:
        return {"rate": rng.standard_gamma(self.alpha, size) / self.beta}

    def _log_likelihood(self, draws: Points, data: Data) -> Floats:
        return stats.poisson.logpmf(data["counts"], draws["rate"][:, None] * data["exposure"])

    def _simulate(self, truth: Points, like: Data, rng: np.random.Generator) -> Data:
        return like | {"counts": rng.poisson(truth["rate"] * like["exposure"])}

    def _bootstrap(self, data: Data, rng: np.random.Generator, size: int) -> Points:
        if len(data["counts"]) < 2:
            return {}
        columns = np.column_stack([data["counts"], data["exposure"]])
        events, exposed = checking.bootstrap_averages(columns, rng, size).T
        return {"rate": events / exposed}


def _totals(data: Data) -> tuple[float, float]:
    return float(data["counts"].sum(dtype=float)), float(data["exposure"].sum())
