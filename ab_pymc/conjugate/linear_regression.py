"""A linear relation whose weights and noise are both unknown."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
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
    inverse_root,
    log_gamma_integral,
    means,
    student,
    triangle,
    variances,
)
from ab_pymc.errors import InputError
from ab_pymc.tables.labels import is_labelled, same_rows
from ab_pymc.wording import counted


@dataclass(frozen=True, eq=False, repr=False)
class LinearRegression(Family):
    """A joint prior on the ``weight`` of each feature and the ``variance`` of the noise.

    Model::

        variance ~ InverseGamma(alpha, beta)
        weight ~ MvNormal(mu, variance * inverse of precision)
        y ~ Normal(x @ weight, sqrt(variance))

    Update: ``precision`` gains ``x' x`` and ``alpha`` gains ``n / 2``. The new ``mu`` is the w
    that minimises ``|y - x w|^2 + (w - mu)' precision (w - mu)``, as in ridge regression, and
    ``beta`` gains half of that minimum. No intercept is added: give x a column of ones.

    Parameters
    ----------
    mu
        The guess at each feature's weight.
    precision
        The weights' precision matrix **in units of the noise's precision**: an imaginary ``x' x``.
        A number or a vector gives its diagonal.
    alpha, beta
        The shape and the **scale** of the variance, whose mean is ``beta / (alpha - 1)``.
    names
        The features' names. By default the first labelled data supply them.

    Examples
    --------
    >>> prior = LinearRegression(mu=[0, 0], precision=0.001, alpha=1, beta=1)
    >>> posterior = prior.update([[1, 1], [1, 2], [1, 3]], [3, 5, 7])
    >>> posterior.mu.round(2)
    array([1., 2.])
    """

    mu: Floats
    precision: Floats
    alpha: float
    beta: float
    names: Sequence[str] | None = field(default=None, kw_only=True)
    # Upper triangular, with root' root = precision. Updates work on this, since x' x loses twice
    # as many digits as x when a feature lies far from zero.
    _root: Floats = field(init=False)

    _PARAMETERS = ("weight", "variance")
    _OBSERVED = "y"
    _DATA_DIMS: ClassVar = {"x": ("observation", "feature"), "y": ("observation",)}

    def __post_init__(self) -> None:
        inputs.name_parameters(self, "mu", "precision")
        self._clean(inputs.vector, "mu")
        self._clean(inputs.positive_definite, "precision", size=len(self.mu))
        self._clean(inputs.positive, "alpha", "beta")
        self._clean(inputs.names, "names", size=len(self.mu))
        object.__setattr__(self, "_root", linalg.cholesky(self.precision))

    def update(self, x: Any = (), y: ArrayLike = ()) -> Self:
        """The posterior after the rows of features ``x`` and their outcomes ``y``."""
        data = self._data(x, y)
        root, mu, squares = self._solve(data)
        posterior = copy(self)
        vars(posterior).update(
            mu=arguments.finite_array("mu", mu),
            precision=arguments.finite_array("precision", self.precision + data["x"].T @ data["x"]),
            alpha=self.alpha + len(data["y"]) / 2,
            beta=self.beta + squares / 2,
            names=inputs.labelled("x", x, self.names, len(mu))[1],
            _root=root,
        )
        return posterior

    def log_evidence(self, x: Any = (), y: ArrayLike = ()) -> float:
        """The log density of the outcomes ``y``, given the features ``x``."""
        data = self._data(x, y)
        (root, _, squares), half = self._solve(data), len(data["y"]) / 2
        narrowing = np.log(np.diag(root) / np.diag(self._root)).sum()
        integral = log_gamma_integral(self.alpha, self.beta, half, squares / 2)
        return float(integral - half * LOG_2PI - narrowing)

    def predictive(self, x: Any) -> Any:
        """Student's t for the outcome of each new row of ``x``, taken one at a time."""
        rows = self._features(x)
        leverage = (linalg.solve_triangular(self._root, rows.T, trans="T") ** 2).sum(axis=0)
        return student(self.alpha, rows @ self.mu, self.beta * (1 + leverage))

    @property
    def distribution(self) -> Joint:
        """The joint distribution of ``weight`` and ``variance``, whose summaries come in pairs."""
        marginals = list(self.marginals.values())
        centres, spreads = means(marginals), variances(marginals)
        return Joint(self, (centres[:-1], centres[-1]), (spreads[:-1], spreads[-1]))

    @property
    def marginals(self) -> dict[str, Marginal]:
        """Student's t for each ``weight``, and the inverse Gamma for ``variance``."""
        scales = self.beta * (inverse_root(self._root) ** 2).sum(axis=1)
        weights = zip(self._coords()["feature"], self.mu, scales, strict=True)
        return {f"weight[{name}]": student(self.alpha, mu, s) for name, mu, s in weights} | {
            "variance": stats.invgamma(a=self.alpha, scale=self.beta)
        }

    def _solve(self, data: Data) -> tuple[Floats, Floats, float]:
        """The new root, mean and sum of squares: least squares, with the prior as extra rows."""
        if not len(data["y"]):
            return self._root, self.mu, 0.0
        rows = np.vstack([self._root, data["x"]])
        misfit = np.concatenate([np.zeros(len(self.mu)), data["y"] - data["x"] @ self.mu])
        solved = triangle(np.column_stack([rows, misfit]))
        root = solved[:-1, :-1]
        mu = self.mu + linalg.solve_triangular(root, solved[:-1, -1])
        return root, mu, float(solved[-1, -1] ** 2)

    def _coords(self) -> dict[str, list[str]]:
        return {"feature": inputs.labels(self.names, len(self.mu))}

    def _constants(self) -> dict[str, Any]:
        return {
            "mu": self.mu,
            "precision_root": self._root.T,
            "alpha": self.alpha,
            "beta": self.beta,
        }

    def _features(self, x: Any) -> Floats:
        values = inputs.reals("x", inputs.labelled("x", x, self.names, len(self.mu))[0], (0, 1, 2))
        return inputs.rows("x", values, len(self.mu))

    def _data(self, x: Any = (), y: ArrayLike = ()) -> Data:
        # The rows of a dict are those of its first labelled column; a Series may be a single row.
        first = next(filter(is_labelled, x.values()), None) if isinstance(x, Mapping) else x
        _, y = same_rows({"x": first, "y": y})
        rows, outcomes = self._features(x), inputs.reals("y", y)
        if len(rows) != len(outcomes):
            raise InputError(
                f"x has {counted(len(rows), 'row')} and y has {counted(len(outcomes), 'value')}. "
                "Give one outcome for each row."
            )
        return {"x": rows, "y": outcomes}

    def _declare(self, data: Any, transforms: dict[str, Any]) -> None:
        import pymc as pm

        from ab_pymc.conjugate.transforms import mv_normal

        variance = pm.InverseGamma(
            "variance", data.alpha, data.beta, default_transform=transforms["variance"]
        )
        weight = mv_normal(
            "weight",
            data.mu,
            data.precision_root / variance**0.5,
            data.textbook,
            dims="feature",
            default_transform=transforms["weight"],
        )
        pm.Normal("y", data.x @ weight, variance**0.5, observed=data.y, dims="observation")

    def _transforms(self, prior: Self) -> dict[str, Any]:
        from ab_pymc.conjugate.transforms import Locations, Positive

        shrink = linalg.solve_triangular(self._root, prior._root.T, trans="T").T
        return {
            "weight": Locations(self.mu, shrink),
            "variance": Positive.for_inverse_gamma(self.alpha, self.beta),
        }

    def _draw(self, rng: np.random.Generator, size: int) -> Points:
        variance = self.beta / rng.standard_gamma(self.alpha, size)
        steps = linalg.solve_triangular(self._root, rng.standard_normal((len(self.mu), size)))
        return {"weight": self.mu + (steps * variance**0.5).T, "variance": variance}

    def _log_density(self, draws: Points) -> Floats:
        variance = draws["variance"]
        scores = (draws["weight"] - self.mu) @ self._root.T
        weights = stats.norm.logpdf(scores, scale=np.abs(variance[:, None]) ** 0.5).sum(axis=1)
        noise = self.marginals["variance"].logpdf(variance)
        return noise + weights + np.log(np.diag(self._root)).sum()

    def _log_likelihood(self, draws: Points, data: Data) -> Floats:
        fitted = draws["weight"] @ data["x"].T
        return stats.norm.logpdf(data["y"], fitted, draws["variance"][:, None] ** 0.5)

    def _simulate(self, truth: Points, like: Data, rng: np.random.Generator) -> Data:
        return like | {"y": rng.normal(like["x"] @ truth["weight"], truth["variance"] ** 0.5)}

    def _bootstrap(self, data: Data, rng: np.random.Generator, size: int) -> Points:
        fits = checking.bootstrap_least_squares(data["x"], data["y"], rng, size)
        return {} if fits is None else self._quantities({"weight": fits[0], "variance": fits[1]})

    def _probes(self, draws: Points) -> Probes:
        scores = (draws["weight"] - self.mu) @ self._root.T
        distance = (scores**2).sum(axis=1) / draws["variance"]
        return {"weight given variance": (distance, stats.chi2(len(self.mu)))}
