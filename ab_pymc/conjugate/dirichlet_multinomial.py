"""Unknown probabilities of several categories."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special, stats

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.conjugate import checking, inputs
from ab_pymc.conjugate.family import Data, Family, Points
from ab_pymc.conjugate.formulas import Marginal, log_rising
from ab_pymc.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class DirichletMultinomial(Family):
    """A Dirichlet prior on the probabilities ``p`` of two or more categories.

    Model::

        p ~ Dirichlet(alpha)
        counts ~ Multinomial(sum of the counts, p)

    Update: ``alpha`` gains the counts.

    Parameters
    ----------
    alpha
        An imaginary count for each category, above zero. All ones is the uniform prior.
    names
        The categories' names. By default the first labelled data supply them.

    Examples
    --------
    >>> DirichletMultinomial([1, 1, 1]).update([0, 5, 0]).distribution.mean()
    array([0.125, 0.75 , 0.125])
    """

    alpha: Floats
    names: Sequence[str] | None = field(default=None, kw_only=True)

    _PARAMETERS = ("p",)
    _OBSERVED = "counts"
    _DATA_DIMS: ClassVar = {"counts": ("observation", "category")}

    def __post_init__(self) -> None:
        inputs.name_parameters(self, "alpha")
        self._clean(arguments.finite_array, "alpha", ndim=1)
        inputs.require("alpha", self.alpha, self.alpha > 0, "must be above 0")
        if len(self.alpha) < 2:
            raise InputError("alpha must have a value for each of at least two categories.")
        self._clean(inputs.names, "names", size=len(self.alpha))

    def update(self, counts: Any = ()) -> Self:
        """The posterior after a count for each category, or after several rows of them."""
        totals = self._data(counts)["counts"].sum(axis=0, dtype=float)
        _, names = inputs.labelled("counts", counts, self.names, len(self.alpha))
        return replace(self, alpha=self.alpha + totals, names=names)

    def log_evidence(self, counts: Any = ()) -> float:
        """The log probability of these counts, in any order of the trials within each row."""
        rows = self._data(counts)["counts"]
        totals = rows.sum(axis=0, dtype=float)
        return float(
            _log_orders(rows).sum()
            + log_rising(self.alpha, totals).sum()
            - log_rising(self.alpha.sum(), totals.sum())
        )

    def predictive(self, trials: int = 1) -> Any:
        """The Dirichlet-multinomial distribution of the counts in new ``trials``."""
        return stats.dirichlet_multinomial(self.alpha, arguments.whole_number("trials", trials))

    @property
    def distribution(self) -> Any:
        """The Dirichlet distribution of ``p``."""
        return stats.dirichlet(self.alpha)

    @property
    def marginals(self) -> dict[str, Marginal]:
        """The Beta distribution of each category's probability."""
        # The total less one value would lose a small remainder beside a large value.
        return {
            f"p[{name}]": stats.beta(a=self.alpha[i], b=np.delete(self.alpha, i).sum())
            for i, name in enumerate(self._coords()["category"])
        }

    def _coords(self) -> dict[str, list[str]]:
        return {"category": inputs.labels(self.names, len(self.alpha))}

    def _data(self, counts: Any = ()) -> Data:
        ordered, _ = inputs.labelled("counts", counts, self.names, len(self.alpha))
        values = inputs.counts("counts", ordered, (1, 2))
        return {"counts": inputs.rows("counts", values, len(self.alpha))}

    def _declare(self, data: Any, transforms: dict[str, Any]) -> None:
        import pymc as pm

        p = pm.Dirichlet("p", data.alpha, dims="category", default_transform=transforms["p"])
        trials = data.counts.sum(axis=1)
        pm.Multinomial("counts", trials, p, observed=data.counts, dims=self._DATA_DIMS["counts"])

    def _transforms(self, prior: Self) -> dict[str, Any]:
        from ab_pymc.conjugate.transforms import Shares

        return {"p": Shares.for_dirichlet(self.alpha)}

    def _draw(self, rng: np.random.Generator, size: int) -> Points:
        return {"p": rng.dirichlet(self.alpha, size)}

    def _log_density(self, draws: Points) -> Floats:
        return np.atleast_1d(self.distribution.logpdf(draws["p"].T))

    def _log_likelihood(self, draws: Points, data: Data) -> Floats:
        counts = data["counts"]
        return _log_orders(counts) + special.xlogy(counts, draws["p"][:, None]).sum(axis=-1)

    def _simulate(self, truth: Points, like: Data, rng: np.random.Generator) -> Data:
        return {"counts": rng.multinomial(like["counts"].sum(axis=1), truth["p"])}

    def _bootstrap(self, data: Data, rng: np.random.Generator, size: int) -> Points:
        totals = data["counts"].sum(axis=0, dtype=float)
        if totals.sum() < 2:
            return {}
        return self._quantities({"p": checking.bootstrap_shares(totals, rng, size)})


def _log_orders(rows: Floats) -> Floats:
    """The log of each row's multinomial coefficient."""
    trials = rows.sum(axis=1, dtype=float)
    return special.gammaln(trials + 1) - special.gammaln(rows + 1).sum(axis=1)
