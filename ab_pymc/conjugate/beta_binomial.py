"""An unknown probability of success."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.conjugate import checking, inputs
from ab_pymc.conjugate.family import Data, Family, Points
from ab_pymc.conjugate.formulas import log_rising
from ab_pymc.errors import InputError
from ab_pymc.tables.labels import same_rows


@dataclass(frozen=True, eq=False, repr=False)
class BetaBinomial(Family):
    """A Beta prior on the probability ``p`` of success.

    Model::

        p ~ Beta(alpha, beta)
        successes ~ Binomial(trials, p)

    Update: ``alpha`` gains the successes and ``beta`` the failures.

    Parameters
    ----------
    alpha, beta
        Imaginary successes and failures, both above zero. One of each is the uniform prior.

    Examples
    --------
    >>> posterior = BetaBinomial(1, 1).update(successes=7, trials=10)
    >>> posterior
    BetaBinomial(alpha=8.0, beta=4.0)
    >>> print(f"{posterior.distribution.sf(0.5):.3f}")
    0.887
    """

    alpha: float
    beta: float

    _PARAMETERS = ("p",)
    _OBSERVED = "successes"
    _DATA_DIMS: ClassVar = {"successes": ("observation",), "trials": ("observation",)}

    def __post_init__(self) -> None:
        self._clean(inputs.positive, "alpha", "beta")

    def update(self, successes: ArrayLike | None = None, trials: ArrayLike | None = None) -> Self:
        """The posterior after one count or several. Without ``trials``, each is a single trial."""
        won, lost = _totals(self._data(successes, trials))
        return replace(self, alpha=self.alpha + won, beta=self.beta + lost)

    def log_evidence(
        self, successes: ArrayLike | None = None, trials: ArrayLike | None = None
    ) -> float:
        """The log probability of these counts, in any order of the trials within each."""
        data = self._data(successes, trials)
        won, lost = _totals(data)
        k, n = data["successes"], data["trials"]
        orders = -np.log1p(n) - special.betaln(k + 1, n - k + 1)
        return float(
            orders.sum()
            + log_rising(self.alpha, won)
            + log_rising(self.beta, lost)
            - log_rising(self.alpha + self.beta, won + lost)
        )

    def predictive(self, trials: int = 1) -> Any:
        """The beta-binomial distribution of the successes in new ``trials``."""
        return stats.betabinom(arguments.whole_number("trials", trials), self.alpha, self.beta)

    @property
    def distribution(self) -> Any:
        """The Beta distribution of ``p``."""
        return stats.beta(a=self.alpha, b=self.beta)

    def _data(self, successes: ArrayLike | None = None, trials: ArrayLike | None = None) -> Data:
        if successes is None and trials is not None:
            raise InputError("trials is given without successes. Give both.")
        successes, trials = same_rows({"successes": successes, "trials": trials})
        k = inputs.counts("successes", () if successes is None else successes)
        n = inputs.counts("trials", 1 if trials is None else trials)
        n = inputs.one_each("trials", n, "successes", k)
        inputs.require("successes", k, k <= n, "cannot exceed trials (which is 1 unless given)")
        return {"successes": k, "trials": n}

    def _declare(self, data: Any, transforms: dict[str, Any]) -> None:
        import pymc as pm

        p = pm.Beta("p", data.alpha, data.beta, default_transform=transforms["p"])
        if not data.textbook:  # a p that rounds to 1 would have no gradient
            p = pm.math.minimum(p, np.nextafter(1, 0))
        pm.Binomial("successes", data.trials, p, observed=data.successes, dims="observation")

    def _transforms(self, prior: Self) -> dict[str, Any]:
        from ab_pymc.conjugate.transforms import UnitInterval

        return {"p": UnitInterval.for_beta(self.alpha, self.beta)}

    def _draw(self, rng: np.random.Generator, size: int) -> Points:
        return {"p": rng.beta(self.alpha, self.beta, size)}

    def _log_likelihood(self, draws: Points, data: Data) -> Floats:
        return stats.binom.logpmf(data["successes"], data["trials"], draws["p"][:, None])

    def _simulate(self, truth: Points, like: Data, rng: np.random.Generator) -> Data:
        return like | {"successes": rng.binomial(like["trials"], truth["p"])}

    def _bootstrap(self, data: Data, rng: np.random.Generator, size: int) -> Points:
        totals = _totals(data)
        return {"p": checking.bootstrap_shares(totals, rng, size)[:, 0]} if sum(totals) > 1 else {}


def _totals(data: Data) -> tuple[float, float]:
    failures = data["trials"] - data["successes"]
    return float(data["successes"].sum(dtype=float)), float(failures.sum(dtype=float))
