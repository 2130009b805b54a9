"""The contract of every conjugate family, and everything that follows from it."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

from ab_pymc import arguments
from ab_pymc.arguments import Floats, Seed
from ab_pymc.conjugate import checking
from ab_pymc.conjugate.formulas import Marginal, summarise
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check, check_draws
from ab_pymc.inference.diagnostics import Diagnostics, diagnose
from ab_pymc.inference.external import AnyDraws, VarNames, refuse_names_without_draws
from ab_pymc.inference.judge import FALSE_ALARM
from ab_pymc.inference.modelling import (
    Groups,
    as_datatree,
    end_to_end,
    new_model,
    refuse_if_too_large,
    unflattened,
)
from ab_pymc.inference.nuts import sample_nuts
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling
from ab_pymc.render.blocks import Block, Grid, Paragraph, number_texts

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

_TARGET_ACCEPT = 0.95  # these models are tiny, so careful steps cost little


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

    def model(self, *data: Any, form: str = "tuned", **named: Any) -> pm.Model:
        """The PyMC model: this prior, and the likelihood of the data.

        ``form="tuned"`` is what :meth:`sample` runs: its transforms suit the data's units and
        origin. ``form="textbook"`` is the same distribution as one would type it, with PyMC's own
        distributions and default transforms.
        """
        textbook = arguments.choice("form", form, ("tuned", "textbook")) == "textbook"
        return self._problem(*data, **named).model(textbook)

    def sample(
        self,
        *data: Any,
        draws: int = DRAWS,
        chains: int = CHAINS,
        random_seed: Seed = None,
        progressbar: bool = True,
        tune: int | None = None,
        target_accept: float | None = None,
        **named: Any,
    ) -> DataTree:
        """Sample :meth:`model` by NUTS. For more than the posterior, see :meth:`to_arviz`.

        By default each chain first takes 400 steps to ``tune``, with a ``target_accept`` of 0.95.
        """
        sampling = Sampling.of(draws, chains, random_seed, progressbar, tune, target_accept)
        return self._problem(*data, **named).fit(sampling).idata

    def to_arviz(
        self,
        *data: Any,
        draws: int = DRAWS,
        chains: int = CHAINS,
        random_seed: Seed = None,
        progressbar: bool = True,
        tune: int | None = None,
        target_accept: float | None = None,
        **named: Any,
    ) -> DataTree:
        """The draws of :meth:`sample`, with all that ArviZ needs to criticise the model.

        The further groups are ``prior``, the two predictive ones, ``log_likelihood`` and
        ``log_prior``. ``az.loo`` leaves out one observation at a time, so give the data one by one.
        """
        sampling = Sampling.of(draws, chains, random_seed, progressbar, tune, target_accept)
        problem = self._problem(*data, **named)
        size = problem.data[self._OBSERVED].size
        refuse_if_too_large(sampling.total, size, "observed values", "Ask for fewer draws.")
        fit, model = problem.fit(sampling), problem.model()
        groups = self._criticism(end_to_end(fit.chains), problem.data, sampling)
        tree = as_datatree(groups, model.named_vars_to_dims, model.coords)
        tree["sample_stats"] = fit.idata["sample_stats"].to_dataset()
        return tree

    def check(
        self,
        *data: Any,
        idata: AnyDraws | None = None,
        var_names: VarNames = None,
        false_alarm: float = FALSE_ALARM,
        evidence: bool = False,
        draws: int = DRAWS,
        chains: int = CHAINS,
        random_seed: Seed = None,
        progressbar: bool = True,
        tune: int | None = None,
        target_accept: float | None = None,
        **named: Any,
    ) -> Check:
        """Sample :meth:`model` by NUTS and compare the draws with the closed form.

        Means, variances and quantiles are compared, or quantiles alone under heavy tails, and
        then the summary and the evidence as printed. The Bayesian bootstrap is shown beside them.
        With ``evidence=True``, the log evidence that
        sequential Monte Carlo estimates is compared with the exact one too.

        Given ``idata``, anyone's draws are judged instead, and nothing is sampled. That is a
        DataTree, or arrays of chains by draws under the parameters' names, as ``{"p": draws}``.
        ``var_names`` gives your own name for each parameter, as ``{"p": "theta"}``. Correct draws
        fail with probability at most ``false_alarm``.
        """
        sampling = Sampling.of(draws, chains, random_seed, progressbar, tune, target_accept)
        evidence = arguments.flag("evidence", evidence)
        problem = self._problem(*data, **named)
        if idata is None:
            refuse_names_without_draws(var_names)
            return problem.fit(sampling).check(evidence, false_alarm)
        if evidence:
            raise InputError("Draws of the posterior do not show the evidence. Leave evidence out.")
        return checking.check_external(problem, idata, var_names, false_alarm)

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
        sampling = Sampling.of(draws, chains, random_seed, progressbar)
        problem = self._problem(*data, **named)
        fit = problem.fit(sampling) if arguments.flag("sample", sample) else None
        return problem.plot(fit)

    # What each family supplies besides. The documentation explains how to add one.

    @abstractmethod
    def _data(self, *data: Any, **named: Any) -> Data:
        """Validate the arguments of ``update``."""

    @abstractmethod
    def _declare(self, data: Any, transforms: dict[str, Any]) -> None:
        """Add prior and likelihood to the open PyMC model. ``data`` has the constants too."""

    @abstractmethod
    def _transforms(self, prior: Self) -> dict[str, Any]:
        """Coordinates in which this posterior is easy for NUTS. They cannot change the answer."""

    @abstractmethod
    def _draw(self, rng: np.random.Generator, size: int) -> Points:
        """Independent draws of the parameters."""

    @abstractmethod
    def _log_likelihood(self, draws: Points, data: Data) -> Floats:
        """The log likelihood, as draws by observations."""

    @abstractmethod
    def _simulate(self, truth: Points, like: Data, rng: np.random.Generator) -> Data:
        """New data from one value of the parameters, of the size and design of ``like``."""

    def _log_density(self, draws: Points) -> Floats:
        """The log density of the parameters, at each draw."""
        return self.distribution.logpdf(*(draws[name] for name in self._PARAMETERS))

    def _bootstrap(self, data: Data, rng: np.random.Generator, size: int) -> Points:
        """Bayesian bootstrap draws, by marginal's name, or nothing where it does not apply."""
        return {}

    def _quantities(self, draws: Points) -> Points:
        """Draws of the parameters as draws of the marginals."""
        columns = np.column_stack([draws[name] for name in self._PARAMETERS])
        return dict(zip(self.marginals, columns.T, strict=True))

    def _marginal_chains(self, chains: Points) -> Points:
        """The same for (chain, draw, ...) arrays."""
        shape = chains[self._PARAMETERS[0]].shape[:2]
        return {name: x.reshape(shape) for name, x in self._quantities(end_to_end(chains)).items()}

    def _probes(self, draws: Points) -> Probes:
        """Quantities that reveal how the parameters depend on each other."""
        return {}

    def _coords(self) -> dict[str, list[str]]:
        """The labels of the parameters' dimensions."""
        return {}

    def _constants(self) -> dict[str, Any]:
        """The numbers that the model reads."""
        return {name: value for name, value in self._fields().items() if name != "names"}

    def _criticism(
        self, posterior: Points, data: Data, sampling: Sampling, *, with_data: bool = True
    ) -> Groups:
        """ArviZ's groups around these draws; those that describe data only ``with_data``."""
        observed, rng = self._OBSERVED, sampling.rng("criticism")
        log_prior = unflattened(self._log_density(posterior), sampling.rng("jitter"))
        groups: Groups = {
            "posterior": posterior,
            "prior": self._draw(rng, sampling.total),
            "log_prior": {"_and_".join(self._PARAMETERS): log_prior},
        }
        if with_data:
            log_likelihood = unflattened(
                self._log_likelihood(posterior, data), sampling.rng("jitter")
            )
            groups["log_likelihood"] = {observed: log_likelihood}
            for group in ("prior", "posterior"):
                points = groups[group]
                each = ({name: x[i] for name, x in points.items()} for i in range(sampling.total))
                with threadpool_limits(1):  # threads would only wait on each other's tiny matrices
                    new = [self._simulate(truth, data, rng)[observed] for truth in each]
                groups[f"{group}_predictive"] = {observed: np.array(new)}
        shape = sampling.chains, sampling.draws
        return {
            group: {name: x.reshape(*shape, *x.shape[1:]) for name, x in variables.items()}
            for group, variables in groups.items()
        } | {"observed_data": {observed: data[observed]}}

    def _problem(self, *data: Any, **named: Any) -> Conditioning:
        signature = inspect.signature(self._data)
        try:
            signature.bind(*data, **named)
        except TypeError as error:
            wanted = ", ".join(signature.parameters)
            raise InputError(f"{type(self).__name__} takes data as ({wanted}): {error}.") from None
        return Conditioning(self, self._data(*data, **named), self.update(*data, **named))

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


@dataclass(frozen=True, eq=False)
class Joint:
    """Two parameters together, with the methods of ``scipy.stats.normal_inverse_gamma``.

    It stands in where SciPy has no such distribution. Arguments and results come in pairs: the
    location, then the variance or the precision.
    """

    family: Family
    _means: tuple[Floats, Floats]
    _variances: tuple[Floats, Floats]

    def mean(self) -> tuple[Floats, Floats]:
        """The mean of every entry."""
        return self._means

    def var(self) -> tuple[Floats, Floats]:
        """The variance of every entry."""
        return self._variances

    def rvs(self, size: int = 1, random_state: arguments.Seed = None) -> tuple[Floats, ...]:
        """Independent draws, along the first axis."""
        rng = np.random.default_rng(arguments.seed(random_state))
        draws = self.family._draw(rng, arguments.whole_number("size", size, at_least=1))
        return tuple(draws[name] for name in self.family._PARAMETERS)

    def logpdf(self, location: ArrayLike, spread: ArrayLike) -> Floats:
        """The log density at one point, or at each of several along the first axis."""
        given = zip(self.family._PARAMETERS, (location, spread), self._means, strict=True)
        points = {}
        for name, value, example in given:
            values, shape = arguments.finite_array(name, value), np.shape(example)
            if shape not in (values.shape, values.shape[1:]):
                raise InputError(f"{name} must have the shape {shape}, not {values.shape}.")
            points[name] = values.reshape(-1, *shape)
        if len({len(values) for values in points.values()}) > 1:
            raise InputError(f"Give as many points for {' as for '.join(points)}.")
        try:
            return self.family._log_density(points).reshape(np.shape(location)[:-1])[()]
        except np.linalg.LinAlgError:
            raise InputError("precision must be positive definite at every point.") from None

    def pdf(self, location: ArrayLike, spread: ArrayLike) -> Floats:
        """The density, at points given as for :meth:`logpdf`."""
        return np.exp(self.logpdf(location, spread))

    def __repr__(self) -> str:
        return f"Joint distribution of {' and '.join(self.family._PARAMETERS)} in {self.family}"


@dataclass(frozen=True, eq=False)
class Conditioning:
    """A prior, clean data, and the posterior that the closed form gives."""

    prior: Family
    data: Data
    posterior: Family

    @property
    def log_evidence(self) -> float:
        return self.prior.log_evidence(**self.data)

    def plot(self, fit: Fit | None) -> Figure:
        from ab_pymc.render.posterior_figures import prior_to_posterior

        priors, family = self.prior.marginals.values(), type(self.prior).__name__
        draws = None if fit is None else fit.quantities
        return prior_to_posterior(priors, self.posterior.marginals, draws, family)

    def model(self, textbook: bool = False) -> pm.Model:
        """Prior and likelihood. The closed form only tunes the transforms."""
        prior, observations = self.prior, range(len(self.data[self.prior._OBSERVED]))
        with new_model({"observation": observations, **self.posterior._coords()}) as model:
            import pymc as pm

            from ab_pymc.conjugate.transforms import swappable

            data = {name: pm.Data(f"prior_{name}", x) for name, x in prior._constants().items()}
            for name, values in self.data.items():
                # As floats, because pm.Data cuts whole numbers to 32 bits.
                floats = pm.Data(f"{name}_data", values.astype(float), dims=prior._DATA_DIMS[name])
                is_observed = name == prior._OBSERVED  # which would be cut again, if whole
                data[name] = floats if is_observed else floats.astype(values.dtype.name)
            transforms = {
                name: pm.util.UNSET if textbook else swappable(transform)
                for name, transform in self.posterior._transforms(prior).items()
            }
            prior._declare(SimpleNamespace(**data, textbook=textbook), transforms)
        return model

    def fit(self, sampling: Sampling) -> Fit:
        """Sample :meth:`model` by NUTS, diagnose the chains, and warn of any trouble."""
        model, names, observed = self.model(), self.prior._PARAMETERS, self.prior._OBSERVED
        try:
            idata = sample_nuts(model, sampling, names, target_accept=_TARGET_ACCEPT)
        except RuntimeError as error:
            raise InputError(
                f"NUTS could not sample the model of {self.prior}: its density may overflow. "
                "Use a less extreme prior or rescale the data. The closed form is not affected."
            ) from error
        groups = {"observed_data": {observed: self.data[observed]}}
        idata.update(as_datatree(groups, model.named_vars_to_dims, model.coords))
        chains = {name: idata["posterior"][name].to_numpy() for name in names}
        quantities = self.posterior._marginal_chains(chains)
        diagnostics = diagnose(quantities, idata["sample_stats"]["diverging"])
        diagnostics.warn()
        return Fit(self, sampling, idata, chains, quantities, diagnostics)

    def layout(self) -> dict[str, list[list[str]]]:
        """The labels along each parameter's own axes. A family has at most one kind of label."""
        labels = next(iter(self.posterior._coords().values()), [])
        one = self.posterior._draw(np.random.default_rng(0), 1)
        return {name: [labels] * (one[name].ndim - 1) for name in self.prior._PARAMETERS}

    def blocks(self, probability: float) -> list[Block]:
        """Prior, posterior and evidence, then a summary of each marginal."""
        rows = []
        for name, row in self.posterior.summary(probability).iterrows():
            texts = number_texts(row.tolist(), (row["upper"] - row["lower"]) / 200)
            rows.append([str(name), *("none" if text == "nan" else text for text in texts)])
        ends = [f"{100 * level:.10g}%" for level in ((1 - probability) / 2, (1 + probability) / 2)]
        return [
            Paragraph(_briefly(self.prior), "Prior"),
            Paragraph(_briefly(self.posterior), "Posterior", "strong"),
            Paragraph(f"{self.log_evidence:.3f} (log)", "Evidence"),
            Grid(["", "mean", "sd", "mode", "median", *ends], rows),
        ]

    def json(self, probability: float) -> dict[str, Any]:
        """The same, for ``--json``."""
        return {
            "family": type(self.prior).__name__,
            "prior": self.prior._fields(),
            "posterior": self.posterior._fields(),
            "log_evidence": self.log_evidence,
            "probability": probability,
            "summary": self.posterior.summary(probability).to_dict("index"),
        }


@dataclass(frozen=True, eq=False)
class Fit:
    """One diagnosed MCMC run, with the ``chains`` of each parameter and of each marginal."""

    problem: Conditioning
    sampling: Sampling
    idata: DataTree
    chains: Points
    quantities: Points
    diagnostics: Diagnostics

    def check(self, evidence: bool = False, false_alarm: float = FALSE_ALARM) -> Check:
        """Judge the run, and if ``evidence`` is set also an estimate of the log evidence by SMC."""
        problem, posterior, sampling = self.problem, self.problem.posterior, self.sampling
        reference, draws = checking.posterior_reference(posterior, self.chains, self.quantities)
        reference = checking.with_the_printed(reference, problem, self.chains)
        if evidence:
            from ab_pymc.inference.samplers import log_evidence_runs

            runs = log_evidence_runs(problem.model(), sampling)
            reference = checking.with_log_evidence(reference, problem.log_evidence, runs)
        check = check_draws(reference, draws, self.diagnostics, false_alarm)
        size = min(sampling.total, checking.MOST_BOOTSTRAP_DRAWS)
        bootstrap = posterior._bootstrap(problem.data, sampling.rng("bootstrap"), size)
        if not bootstrap:
            return check
        beside = checking.beside(posterior.marginals, self.quantities, bootstrap)
        return replace(check, beside=beside, notes=(checking.BOOTSTRAP_NOTE, *check.notes))


def _briefly(family: Family) -> str:
    parameters = ", ".join(f"{name}={value:.12g}" for name, value in family._fields().items())
    return f"{type(family).__name__}({parameters})"
