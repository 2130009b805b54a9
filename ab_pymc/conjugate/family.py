"""The contract of every conjugate family, and everything that follows from it."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ab_pymc import arguments
from ab_pymc.arguments import Floats, Seed
from ab_pymc.conjugate import checking, mcmc
from ab_pymc.conjugate.marginals import Marginal, summarise
from ab_pymc.errors import InputError
from ab_pymc.inference.agreement import Check
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure
    from xarray import DataTree

# Clean data under the names that update() takes, with observations along the first axis.
type Data = dict[str, NDArray[Any]]
# Values under the names of the model's parameters, with draws along the first axis.
type Points = dict[str, Floats]
# Functions of the parameters, by name: their draws and their exact distribution.
type Probes = dict[str, tuple[Floats, Marginal]]


class Family(ABC):
    """A prior, or equally a posterior, that stays in its family when it meets data.

    A family is a frozen record of its parameters. Every method that takes data takes it just as
    the family's ``update`` does, and treats this record as the prior.
    """

    _PARAMETERS: ClassVar[tuple[str, ...]]  # the model's free variables
    _OBSERVED: ClassVar[str]  # the part of the data that the likelihood describes
    _DATA_DIMS: ClassVar[dict[str, tuple[str, ...]]]

    @abstractmethod
    def update(self, *data: Any, **named: Any) -> Self:
        """The posterior. Several batches give the same as one, and no data gives the prior."""

    @abstractmethod
    def log_evidence(self, *data: Any, **named: Any) -> float:
        """The log probability (or density) of the data, with the parameters averaged out."""

    @abstractmethod
    def predictive(self, *what: Any, **named: Any) -> Any:
        """The SciPy distribution of a new observation, with the parameters averaged out."""

    @property
    @abstractmethod
    def distribution(self) -> Any:
        """The distribution of the parameters, as a frozen SciPy distribution."""

    @property
    def marginals(self) -> dict[str, Marginal]:
        """The SciPy distribution of each single number, by name."""
        return {self._PARAMETERS[0]: self.distribution}

    def summary(self, probability: float = 0.95) -> pd.DataFrame:
        """Each marginal's mean, sd, mode, median and equal-tailed interval of this ``probability``.

        A moment that diverges is infinite. One that is undefined is NaN, as is the mode of a
        density with no single highest point.
        """
        return summarise(
            self.marginals, arguments.number("probability", probability, above=0, below=1)
        )

    def interval(self, probability: float = 0.95) -> pd.DataFrame:
        """The ``lower`` and ``upper`` ends of each marginal's equal-tailed interval."""
        return self.summary(probability)[["lower", "upper"]]

    def log_bayes_factor(self, other: Family, /, *data: Any, **named: Any) -> float:
        """The log of how much better this prior predicted the data than ``other`` did."""
        if not isinstance(other, Family) or other._DATA_DIMS != self._DATA_DIMS:
            raise InputError(
                f"other must be a prior for the same kind of data as {type(self).__name__}, "
                f"not {other!r}."
            )
        return self.log_evidence(*data, **named) - other.log_evidence(*data, **named)

    def model(self, *data: Any, **named: Any) -> pm.Model:
        """The PyMC model: this prior, and the likelihood of the data."""
        return mcmc.build_model(self._problem(*data, **named))

    def sample(
        self,
        *data: Any,
        draws: int = DRAWS,
        chains: int = CHAINS,
        random_seed: Seed = None,
        progressbar: bool = True,
        **named: Any,
    ) -> DataTree:
        """Sample :meth:`model` by NUTS, for ArviZ. Only the first call of a family compiles."""
        sampling = Sampling.of(draws, chains, random_seed, progressbar)
        return mcmc.fit(self._problem(*data, **named), sampling).idata

    def check(
        self,
        *data: Any,
        evidence: bool = False,
        draws: int = DRAWS,
        chains: int = CHAINS,
        random_seed: Seed = None,
        progressbar: bool = True,
        **named: Any,
    ) -> Check:
        """Sample :meth:`model` by NUTS and compare the draws with the closed form.

        Means, variances and quantiles are compared, or quantiles alone under heavy tails. The
        Bayesian bootstrap is shown beside them. With ``evidence=True``, the log evidence that
        sequential Monte Carlo estimates is compared with the exact one too.
        """
        sampling = Sampling.of(draws, chains, random_seed, progressbar)
        evidence = arguments.flag("evidence", evidence)
        return checking.check(mcmc.fit(self._problem(*data, **named), sampling), evidence)

    def plot(
        self,
        *data: Any,
        sample: bool = True,
        draws: int = DRAWS,
        chains: int = CHAINS,
        random_seed: Seed = None,
        progressbar: bool = True,
        **named: Any,
    ) -> Figure:
        """Draw prior, likelihood and posterior, with MCMC draws unless ``sample`` is False."""
        from ab_pymc.plots.conjugate import plot_update

        sampling = Sampling.of(draws, chains, random_seed, progressbar)
        problem = self._problem(*data, **named)
        fit = mcmc.fit(problem, sampling) if arguments.flag("sample", sample) else None
        return plot_update(problem, fit)

    # What each family supplies besides. The documentation explains how to add one.

    @abstractmethod
    def _data(self, *data: Any, **named: Any) -> Data:
        """Validate the arguments of ``update``."""

    @abstractmethod
    def _declare(self, given: Any, transforms: dict[str, Any]) -> None:
        """Add prior and likelihood to the open PyMC model. ``given`` holds constants and data."""

    @abstractmethod
    def _transforms(self, prior: Self) -> dict[str, Any]:
        """Coordinates in which this posterior is easy for NUTS. They cannot change the answer."""

    @abstractmethod
    def _draw(self, rng: np.random.Generator, size: int) -> Points:
        """Independent draws of the parameters."""

    @abstractmethod
    def _log_density(self, draws: Points) -> Floats:
        """The log density of the parameters, at each draw."""

    @abstractmethod
    def _log_likelihood(self, draws: Points, data: Data) -> Floats:
        """The log likelihood, as draws by observations."""

    @abstractmethod
    def _simulate(self, truth: Points, like: Data, rng: np.random.Generator) -> Data:
        """New data from one value of the parameters, of the size and design of ``like``."""

    def _bootstrap(self, data: Data, rng: np.random.Generator, size: int) -> Points:
        """Bayesian bootstrap draws, by marginal's name, or nothing where it does not apply."""
        return {}

    def _quantities(self, draws: Points) -> Points:
        """Draws of the parameters as draws of the marginals."""
        columns = np.column_stack([draws[name] for name in self._PARAMETERS])
        return dict(zip(self.marginals, columns.T, strict=True))

    def _probes(self, draws: Points) -> Probes:
        """Quantities that reveal how the parameters depend on each other."""
        return {}

    def _coords(self) -> dict[str, list[str]]:
        """The labels of the parameters' dimensions."""
        return {}

    def _constants(self) -> dict[str, Any]:
        """The numbers that the model reads."""
        return {name: value for name, value in self._fields().items() if name != "names"}

    def _problem(self, *data: Any, **named: Any) -> mcmc.Conditioning:
        signature = inspect.signature(self._data)
        try:
            signature.bind(*data, **named)
        except TypeError as error:
            wanted = ", ".join(signature.parameters)
            raise InputError(f"{type(self).__name__} takes data as ({wanted}): {error}.") from None
        return mcmc.Conditioning(self, self._data(*data, **named), self.update(*data, **named))

    def _clean(self, check: Callable[..., Any], *names: str, **limits: Any) -> None:
        for name in names:
            object.__setattr__(self, name, check(name, getattr(self, name), **limits))

    def _fields(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.init}  # type: ignore[arg-type]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        return all(np.array_equal(x, getattr(other, name)) for name, x in self._fields().items())

    def __hash__(self) -> int:
        return hash(tuple(tuple(np.ravel(x)) for x in self._fields().values()))

    def __repr__(self) -> str:
        given = {name: value for name, value in self._fields().items() if value is not None}
        parts = (f"{name}={np.asarray(value).tolist()!r}" for name, value in given.items())
        return f"{type(self).__name__}({', '.join(parts)})"
