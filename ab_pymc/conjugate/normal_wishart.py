"""Rows of normal data whose mean vector and covariance matrix are both unknown."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, stats

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.conjugate import checking, inputs
from ab_pymc.conjugate.family import Data, Family, Joint, Points, Probes
from ab_pymc.conjugate.formulas import (
    LOG_2PI,
    Marginal,
    blend,
    centred,
    inverse_root,
    log_rising,
    means,
    student,
    variances,
)
from ab_pymc.errors import InputError
from ab_pymc.tables.labels import is_labelled


@dataclass(frozen=True, eq=False, repr=False)
class NormalWishart(Family):
    """A joint prior on the mean vector ``mu`` and the ``precision`` matrix of normal rows.

    Model::

        precision ~ Wishart(nu, inverse of scatter)
        mu ~ MvNormal(the field mu, inverse of (kappa * precision))
        x ~ MvNormal(mu, inverse of precision)

    Update, for n rows with mean m and covariance C (divided by n)::

        scatter += n * C + outer(m - mu, m - mu) * n * kappa / (kappa + n)
        mu       = (kappa * mu + n * m) / (kappa + n)
        kappa   += n
        nu      += n

    Parameters
    ----------
    mu, kappa
        The guess at the mean of each of d columns, and how many rows that guess is worth.
    nu
        The degrees of freedom, above d - 1.
    scatter
        An imaginary sum of squares and products, d by d: the **inverse** of the Wishart's scale
        matrix. A number or a vector gives its diagonal.
    names
        The columns' names. By default the first labelled data supply them.

    Examples
    --------
    >>> posterior = NormalWishart([0, 0], kappa=1, nu=2, scatter=1).update([[1, 2], [2, 1], [3, 3]])
    >>> posterior.mu, posterior.scatter.tolist()
    (array([1.5, 1.5]), [[6.0, 4.0], [4.0, 6.0]])
    """

    mu: Floats
    kappa: float
    nu: float
    scatter: Floats
    names: Sequence[str] | None = field(default=None, kw_only=True)

    _PARAMETERS = ("mu", "precision")
    _OBSERVED = "x"
    _DATA_DIMS: ClassVar = {"x": ("observation", "column")}

    def __post_init__(self) -> None:
        inputs.name_parameters(self, "mu", "scatter")
        self._clean(inputs.vector, "mu")
        self._clean(inputs.positive, "kappa")
        self._clean(arguments.number, "nu", above=len(self.mu) - 1)
        self._clean(inputs.positive_definite, "scatter", size=len(self.mu))
        self._clean(inputs.names, "names", size=len(self.mu))

    def update(self, x: Any = ()) -> Self:
        """The posterior after the rows ``x``."""
        mean, deviations = centred(self._data(x)["x"])
        n = len(deviations)
        named = replace(self, names=inputs.labelled("x", x, self.names, len(self.mu))[1])
        return named.update_from_moments(n, mean, deviations.T @ deviations / max(n, 1))

    def update_from_moments(self, n: float, mean: ArrayLike, covariance: ArrayLike) -> Self:
        """The posterior after rows with this mean and covariance, which are worth ``n`` in all.

        The covariance is divided by the number of rows, not by one less. ``n`` may be fractional.
        """
        n, size = arguments.number("n", n, at_least=0), len(self.mu)
        names = self.names
        if names is None and is_labelled(mean):
            names = inputs.labelled("mean", mean, None, size)[1]
        mean = inputs.shaped("mean", inputs.in_order("mean", mean, names), (size,))
        covariance = inputs.in_order("covariance", covariance, names)
        covariance = inputs.shaped("covariance", covariance, (size, size))
        between = np.outer(mean - self.mu, mean - self.mu) * (self.kappa / (self.kappa + n))
        scatter = self.scatter + n * (covariance + between)
        if not inputs.is_positive_definite(scatter):
            raise InputError(
                "The posterior's scatter matrix is singular to within rounding. Move the prior's "
                "mu nearer to the data, raise its scatter, or drop a column that repeats others."
            )
        mu = blend(self.mu, self.kappa, mean, n)
        return replace(
            self, mu=mu, kappa=self.kappa + n, nu=self.nu + n, scatter=scatter, names=names
        )

    def log_evidence(self, x: Any = ()) -> float:
        """The log density of the rows ``x``."""
        n, size, after = len(self._data(x)["x"]), len(self.mu), self.update(x)
        return float(
            log_rising((self.nu - np.arange(size)) / 2, n / 2).sum()
            + (self.nu * _log_det(self.scatter) - after.nu * _log_det(after.scatter)) / 2
            - size * (n * np.log(np.pi) + np.log1p(n / self.kappa)) / 2
        )

    def predictive(self) -> Any:
        """The multivariate t distribution of a new row."""
        shape = self.scatter * (1 + 1 / self.kappa) / self._df
        try:
            return stats.multivariate_t(self.mu, shape, df=self._df)
        except np.linalg.LinAlgError:
            raise InputError(
                "SciPy's multivariate t cannot hold columns so unequal in scale, or so strongly "
                "correlated. Put the columns of x in similar units."
            ) from None

    @property
    def distribution(self) -> Joint:
        """The joint distribution of ``mu`` and ``precision``, whose summaries come in pairs."""
        locations, scale = list(self.marginals.values())[: len(self.mu)], self._scale()
        spread = self.nu * (scale**2 + np.outer(np.diag(scale), np.diag(scale)))
        return Joint(self, (means(locations), self.nu * scale), (variances(locations), spread))

    @property
    def marginals(self) -> dict[str, Marginal]:
        """Student's t for each column's ``mu``, and the inverse Gamma for its ``variance``."""
        alpha = self._df / 2
        columns = list(zip(self._coords()["column"], self.mu, np.diag(self.scatter), strict=True))
        return {f"mu[{c}]": student(alpha, mu, s / 2 / self.kappa) for c, mu, s in columns} | {
            f"variance[{c}]": stats.invgamma(a=alpha, scale=s / 2) for c, _, s in columns
        }

    @property
    def _df(self) -> float:
        return self.nu - len(self.mu) + 1

    def _root(self) -> Floats:
        """The lower Cholesky factor of the Wishart's scale matrix."""
        return inverse_root(linalg.cholesky(self.scatter))

    def _scale(self) -> Floats:
        return self._root() @ self._root().T

    def _coords(self) -> dict[str, list[str]]:
        labels = inputs.labels(self.names, len(self.mu))
        return {"column": labels, "other_column": labels}

    def _constants(self) -> dict[str, Any]:
        return {"mu": self.mu, "kappa": self.kappa, "nu": self.nu, "scale_root": self._root()}

    def _data(self, x: Any = ()) -> Data:
        values = inputs.reals("x", inputs.labelled("x", x, self.names, len(self.mu))[0], (0, 1, 2))
        return {"x": inputs.rows("x", values, len(self.mu))}

    def _declare(self, data: Any, transforms: dict[str, Any]) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        from ab_pymc.conjugate.transforms import mv_normal

        precision = pm.Wishart(
            "precision",
            data.nu,
            scale_chol=data.scale_root,
            dims=("column", "other_column"),
            default_transform=transforms["precision"],
        )
        root = pt.linalg.cholesky(precision)
        mu = mv_normal(
            "mu",
            data.mu,
            root * data.kappa**0.5,
            data.textbook,
            dims="column",
            default_transform=transforms["mu"],
        )
        mv_normal("x", mu, root, data.textbook, observed=data.x, dims=self._DATA_DIMS["x"])

    def _transforms(self, prior: Self) -> dict[str, Any]:
        from ab_pymc.conjugate.transforms import Locations, PrecisionMatrix

        return {
            "mu": Locations(self.mu, np.eye(len(self.mu)) * (prior.kappa / self.kappa) ** 0.5),
            "precision": PrecisionMatrix.for_wishart(self.nu, self._root()),
        }

    def _draw(self, rng: np.random.Generator, size: int) -> Points:
        # Bartlett's decomposition gives each precision's Cholesky factor directly.
        d = len(self.mu)
        diagonal = np.sqrt(rng.chisquare(self.nu - np.arange(d), (size, d)))
        below = np.tril(rng.standard_normal((size, d, d)), -1)
        roots = self._root() @ (below + np.eye(d) * diagonal[:, None])
        steps = np.linalg.solve(roots.mT, rng.standard_normal((size, d, 1)))[..., 0]
        return {"mu": self.mu + steps / self.kappa**0.5, "precision": roots @ roots.mT}

    def _log_density(self, draws: Points) -> Floats:
        wishart = stats.wishart(self.nu, self._scale()).logpdf(draws["precision"].T)
        return (
            wishart + _log_normal(self.mu[None], draws["mu"], self.kappa * draws["precision"])[:, 0]
        )

    def _log_likelihood(self, draws: Points, data: Data) -> Floats:
        return _log_normal(data["x"], draws["mu"], draws["precision"])

    def _simulate(self, truth: Points, like: Data, rng: np.random.Generator) -> Data:
        noise = rng.standard_normal(like["x"].shape)
        return {"x": truth["mu"] + noise @ inverse_root(linalg.cholesky(truth["precision"])).T}

    def _bootstrap(self, data: Data, rng: np.random.Generator, size: int) -> Points:
        if len(data["x"]) < 2:
            return {}
        columns = np.hstack(checking.bootstrap_moments(data["x"], rng, size))
        return dict(zip(self.marginals, columns.T, strict=True))

    def _quantities(self, draws: Points) -> Points:
        spreads = np.linalg.inv(draws["precision"]).diagonal(axis1=1, axis2=2)
        return dict(zip(self.marginals, np.hstack([draws["mu"], spreads]).T, strict=True))

    def _probes(self, draws: Points) -> Probes:
        step, precision = draws["mu"] - self.mu, draws["precision"]
        distance = self.kappa * np.einsum("ni,nij,nj->n", step, precision, step)
        probes = {"mu given precision": (distance, stats.chi2(len(self.mu)))}
        # For any direction a, a' precision a over a' scale a is chi-squared.
        scale, names = self._scale(), self._coords()["column"]
        units = np.diag(np.diag(scale) ** -0.5)
        for i, j in combinations(range(len(names)), 2):
            a = units[i] + np.copysign(1, scale[i, j]) * units[j]
            ratio = precision @ a @ a / (a @ scale @ a)
            probes[f"precision[{names[i]}, {names[j]}]"] = ratio, stats.chi2(self.nu)
        return probes


def _log_det(matrix: Floats) -> float:
    return float(2 * np.log(np.diag(linalg.cholesky(matrix))).sum())


def _log_normal(rows: Floats, mu: Floats, precision: Floats) -> Floats:
    """The normal log density of each row, under each draw of mean and precision."""
    roots = np.linalg.cholesky(precision)
    squares = (((rows - mu[:, None]) @ roots) ** 2).sum(axis=-1)
    half_log_det = np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
    return half_log_det - (squares + rows.shape[1] * LOG_2PI) / 2
