"""Simulation-based calibration: a truth from the prior ranks uniformly among posterior draws."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from ab_pymc import arguments, conjugate
from ab_pymc.agnostic.models.dirichlet import DirichletPosterior
from ab_pymc.agnostic.problem import PRIOR_STRENGTH, Problem
from ab_pymc.agnostic.ranks import Wins
from ab_pymc.agnostic.run import Run
from ab_pymc.arguments import Floats
from ab_pymc.conjugate import Family
from ab_pymc.errors import ConvergenceWarning, InputError
from ab_pymc.inference.diagnostics import Diagnostics, diagnose
from ab_pymc.inference.external import ExternalDraws
from ab_pymc.inference.judge import FALSE_ALARM, binomial_z
from ab_pymc.inference.modelling import PYMC_LOCK, end_to_end
from ab_pymc.inference.sampling import Sampling
from ab_pymc.messages import warn
from ab_pymc.progress import progress
from ab_pymc.render.blocks import Block, Displayed, Grid, Paragraph
from ab_pymc.wording import counted, listed

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure

    from ab_pymc.inference.samplers import SamplerChoice

# Ranks are uniform only among independent draws, so each fit's 2,000 are thinned to 100 or fewer.
_DRAWS, _CHAINS, THINNING = 1000, 2, 20
_FEWEST_KEPT = 8
_CLAIM_EDGES = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)

_MOST_ELEMENTS = 8  # of any one variable of a user's model, that are tested
# Enough predictors that most corners go unseen and are merged, as in real tables.
_CORNERS = np.array(list(product([0.0, 1.0], repeat=8)))
_ROWS = 30
_TEN = np.zeros(10)
_PRIORS: dict[str, Family] = {
    "beta-binomial": conjugate.BetaBinomial(2, 3),
    "dirichlet-multinomial": conjugate.DirichletMultinomial(np.arange(1.0, 4)),
    "gamma-poisson": conjugate.GammaPoisson(3, 0.5),
    "normal-known-variance": conjugate.NormalKnownVariance(1, 2, 3),
    "normal-known-mean": conjugate.NormalKnownMean(3, 2, 1),
    "normal-inverse-gamma": conjugate.NormalInverseGamma(1, 0.5, 3, 2),
    "normal-wishart": conjugate.NormalWishart(
        np.array([1.0, -1]), 0.5, 5, np.array([[2.0, 1], [1, 3]])
    ),
    "linear-regression": conjugate.LinearRegression(np.array([1.0, 0]), np.diag([0.5, 2]), 3, 2),
}
_DESIGNS = {"linear-regression": {"x": np.vander(np.linspace(-1, 2, 10), 2), "y": _TEN}}
MODELS = ("dirichlet", *_PRIORS)


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Displayed):
    """What :func:`calibrate` found. It is true if it passed.

    Attributes
    ----------
    model, method, random_seed, false_alarm
        As given.
    ranks
        Simulations by test quantities: where the truth fell among the draws, from 0 to 1.
    table
        The ``p_value`` of each test, and whether it ``passed``.
    reliability
        For the Dirichlet model, by range of Pr(best): the number of ``claims``, their mean
        ``claimed`` probability, and the share that ``came_true``.
    divergences, flagged_fits
        The divergent transitions in all, and how many fits had any problem in their diagnostics.
    """

    model: str
    method: str
    random_seed: int
    false_alarm: float
    ranks: pd.DataFrame
    table: pd.DataFrame
    reliability: pd.DataFrame | None
    divergences: int
    flagged_fits: int

    @property
    def passed(self) -> bool:
        """Whether every test in ``table`` passed."""
        return bool(self.table["passed"].all())

    def plot(self) -> Figure:
        """ArviZ's plot of each quantity's rank distribution less the uniform one."""
        from ab_pymc.render.check_figures import calibration_ranks

        envelope = 1 - self.false_alarm / len(self.table)
        title = f"{self.model} by {self.method}: {len(self.ranks):,} simulations"
        return calibration_ranks(self.ranks, self.table["p_value"], envelope, title)

    def __bool__(self) -> bool:
        return self.passed

    def _blocks(self) -> list[Block]:
        """What was run, each test, how the claims of Pr(best) fared, and the verdict."""
        run = (
            f"{counted(len(self.ranks), 'simulation')}, fitted by {self.method} and thinned to one "
            f"draw in {THINNING} or more; seed {self.random_seed}."
        )
        blocks: list[Block] = [Paragraph(self.model, "Model"), Paragraph(run, "Run")]
        if self.method == "mcmc" or self.flagged_fits:
            flagged = f"{counted(self.flagged_fits, 'fit')} with any problem in the diagnostics"
            blocks.append(
                Paragraph(f"{counted(self.divergences, 'divergence')}; {flagged}.", "Chains")
            )
        rows = [
            [str(name), "pass" if row["passed"] else "FAIL", f"{row['p_value']:.2g}"]
            for name, row in self.table.iterrows()
        ]
        blocks.append(Grid(["test", "", "p-value"], rows, 2))
        if self.reliability is not None:
            rows = [
                [
                    str(name),
                    f"{row['claims']:,.0f}",
                    f"{row['claimed']:.3f}",
                    f"{row['came_true']:.3f}",
                ]
                for name, row in self.reliability.iterrows()
            ]
            blocks.append(Grid(["Pr(best)", "claims", "mean claim", "came true"], rows))
        rate = f"false-alarm rate {100 * self.false_alarm:g}%"
        if self.passed:
            text = f"Passed: each truth ranks among its draws as one of them would ({rate})."
            return [*blocks, Paragraph(text, tone="good")]
        failed = listed(list(self.table.index[~self.table["passed"]]))
        return [
            *blocks,
            Paragraph(f"FAILED: the draws are not calibrated for {failed} ({rate}).", tone="bad"),
        ]


def calibrate(
    model: str | Family | pm.Model = "dirichlet",
    method: str | Callable[..., Any] = "mcmc",
    *,
    data: Mapping[str, Any] | None = None,
    simulations: int = 200,
    false_alarm: float = FALSE_ALARM,
    random_seed: arguments.Seed = None,
    progressbar: bool = True,
    draws: int = _DRAWS,
    chains: int = _CHAINS,
    **settings: Any,
) -> Calibration:
    """Draw truths from the prior, simulate data, fit, and test where each truth ranks.

    One test quantity is the log likelihood of the simulated data. Without one that depends on the
    data, a sampler that ignored them and returned the prior would pass.

    Parameters
    ----------
    model
        ``"dirichlet"``, the loss-vector model, or a conjugate family, such as ``"beta-binomial"``.
        Or a family with your own prior, as ``conjugate.BetaBinomial(2, 9)``. Or any ``pm.Model``
        with proper priors, whose observed values are replaced by simulated ones.
    method
        ``"mcmc"``, or ``"direct"`` where there is a closed form. For a family or a ``pm.Model``,
        also any sampler that :func:`ab_pymc.laboratory.run` knows, such as ``"advi"``. Or your own:

        - for the Dirichlet model, ``fn(losses, draws=, seed=)``, giving draws of the risks;
        - for a family, ``fn(data, draws=, seed=)``, from a dict to a dict of the parameters' draws;
        - for a ``pm.Model``, a function as in :func:`ab_pymc.laboratory.run`.
    data
        For a family: what ``update`` takes, by name. Only its size and its design count.
    simulations
        How many data sets to simulate and fit. The model is compiled once for them all.
    false_alarm
        The probability with which a correct sampler fails, over all the tests.
    draws, chains, **settings
        The size of each fit, and the sampler's own settings, such as ``tune``.
    progressbar
        Whether to show progress on standard error.

    Returns
    -------
    Calibration
        Whether the sampler ``passed``, with the truths' ``ranks`` and a ``table`` of the tests.

    Examples
    --------
    >>> calibrate("beta-binomial", "direct", simulations=50, random_seed=0).passed
    True
    """
    simulations = arguments.whole_number("simulations", simulations, at_least=20, at_most=10**6)
    false_alarm = arguments.number("false_alarm", false_alarm, above=0, below=1)
    sampling = Sampling.of(draws, chains, random_seed, progressbar)
    name = str(model) if isinstance(model, str | Family) else "your model"
    one_round, is_ours = _simulator(model, method, data, settings)
    if is_ours:
        sampling = Sampling.of(draws, chains, sampling.seed, progressbar, **settings)

    def simulate(number: int) -> Simulation:
        return one_round(replace(sampling.branch(name, number), progressbar=False))

    ranks, rounds = [], []
    label, delay = f"Fitting {simulations:,} simulated data sets ({name})", 2 * (method != "mcmc")
    with (
        progress(label, simulations, sampling.progressbar, delay=delay) as report,
        warnings.catch_warnings(),
        ExitStack() as stack,
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)  # counted, and reported once below
        each: Callable[..., Iterable[Simulation]] = map
        if is_ours and method == "mcmc":  # one fit builds its model while another is in the sampler
            pool = ThreadPoolExecutor(2)
            stack.callback(pool.shutdown, cancel_futures=True)
            each = pool.map
        for number, one in enumerate(each(simulate, range(simulations))):
            ranks.append(_ranks(one, sampling.branch(name, number).rng("ties")))
            rounds.append(replace(one, quantities={}))
            report(number + 1)

    diagnosed = [one.diagnostics for one in rounds if one.diagnostics is not None]
    if divergences := sum(each.divergences for each in diagnosed):
        warn(
            "divergences",
            f"{divergences:,} transitions diverged over the {simulations:,} fits. The verdict "
            "shows whether that biased the draws.",
            ConvergenceWarning,
        )
    frame = pd.DataFrame(ranks)
    reliability = _reliability(rounds) if name == "dirichlet" else None
    return Calibration(
        name,
        method if isinstance(method, str) else "your function",
        sampling.seed,
        false_alarm,
        frame,
        _tests(frame, reliability, false_alarm),
        None if reliability is None else reliability.drop(columns="p_value"),
        divergences,
        sum(not each.passed for each in diagnosed),
    )


def _simulator(
    model: Any, method: str | Callable[..., Any], data: Any, settings: Mapping[str, Any]
) -> tuple[Callable[[Sampling], Simulation], bool]:
    """What runs one round, and whether it takes the package's own path for that model."""
    if isinstance(model, str) and arguments.choice("model", model, MODELS) != "dirichlet":
        data = _DESIGNS.get(model) if data is None else data
        model = _PRIORS[model]
    if data is not None and not isinstance(model, Family):
        raise InputError("data gives the size and design of a family's data. Leave it out.")
    is_ours = callable(method) or method in ("mcmc", "direct")
    if isinstance(model, str) or (isinstance(model, Family) and is_ours):
        if unknown := set(settings) - ({"tune", "target_accept"} if method == "mcmc" else set()):
            raise InputError(f"This method has no setting {unknown.pop()!r}. Leave it out.")
        if isinstance(model, Family):
            return partial(simulate_family, model, design_for(model, data), method=method), True
        if not callable(method):
            arguments.choice("method", method, ("mcmc", "direct"))
        return partial(simulate_dirichlet, method=method), True

    import pymc as pm

    if isinstance(model, Family):
        model = model.model(**design_for(model, data), form="textbook")
    if not isinstance(model, pm.Model):
        kind = type(model).__name__
        raise InputError(f"model must be a name, a conjugate family or a pm.Model, not a {kind}.")
    if method == "direct":
        raise InputError("A pm.Model has no direct draws. Use 'mcmc', or name another sampler.")
    return ModelSimulator(model, "nuts" if method == "mcmc" else method, settings), False


def _ranks(one: Simulation, rng: np.random.Generator) -> dict[str, float]:
    """Among draws so far apart that they are independent, even from a slow sampler."""
    total = len(next(iter(one.quantities.values()))) - 1
    ess = total if one.diagnostics is None else one.diagnostics.least_ess
    step = int(np.clip(2 * total / ess, THINNING, max(total / _FEWEST_KEPT, THINNING)))
    return {name: rank(x[0], x[1::step], rng) for name, x in one.quantities.items()}


def rank(truth: float, draws: Floats, rng: np.random.Generator) -> float:
    """The truth's place among the draws, with ties broken at random: exactly uniform on (0, 1)."""
    return float(
        ((draws < truth).sum() + rng.random() * ((draws == truth).sum() + 1)) / (len(draws) + 1)
    )


def _reliability(rounds: Sequence[Simulation]) -> pd.DataFrame:
    claims = np.array([one.claims for one in rounds])
    true = np.array([one.best for one in rounds])[:, None] == np.arange(claims.shape[1])
    rows = {}
    for low, high in pairwise(_CLAIM_EDGES):
        inside = (claims >= low) & ((claims < high) | (high == 1))
        if count := inside.sum():
            # Only one predictor is the best, so a simulation's claims here are one trial.
            trials, hits = inside.any(axis=1).sum(), true[inside].sum()
            claimed = claims[inside].sum()
            p_value = 2 * special.ndtr(-abs(binomial_z(hits / trials, trials, claimed / trials)))
            rows[f"{low:g} to {high:g}"] = count, claimed / count, hits / count, p_value
    columns = ["claims", "claimed", "came_true", "p_value"]
    table = pd.DataFrame.from_dict(rows, "index", columns=columns)
    return table.rename_axis("Pr(best)")


def _tests(
    ranks: pd.DataFrame, reliability: pd.DataFrame | None, false_alarm: float
) -> pd.DataFrame:
    from arviz_stats.base import array_stats

    p_values = {
        name: float(array_stats.uniformity_test(ranks[name].to_numpy())[0]) for name in ranks
    }
    if reliability is not None:
        p_values["claims of Pr(best)"] = min(reliability["p_value"].min() * len(reliability), 1)
    table = pd.DataFrame({"p_value": p_values}).rename_axis("test")
    return table.assign(passed=table["p_value"] >= false_alarm / len(table))


def calibration_json(result: Calibration) -> dict[str, Any]:
    """The verdict, for ``--json``."""
    return {
        "model": result.model,
        "method": result.method,
        "passed": result.passed,
        "simulations": len(result.ranks),
        "random_seed": result.random_seed,
        "p_values": result.table["p_value"].to_dict(),
        "reliability": None if result.reliability is None else result.reliability.to_dict("index"),
        "divergences": result.divergences,
        "flagged_fits": result.flagged_fits,
    }


@dataclass(frozen=True, eq=False)
class Simulation:
    """Each test quantity at the truth, followed by its value at every posterior draw.

    For the Dirichlet model, ``claims`` holds Pr(best) and ``best`` who truly was.
    """

    quantities: dict[str, Floats]
    diagnostics: Diagnostics | None
    claims: Floats | None = None
    best: int | None = None


def simulate_dirichlet(sampling: Sampling, method: str | Callable[..., Any]) -> Simulation:
    """The truth is drawn as the textbook would, over all the corners, by no code of the fit's."""
    rng = sampling.rng("truth")
    q = rng.dirichlet(np.full(len(_CORNERS), PRIOR_STRENGTH / len(_CORNERS)))
    losses, truth = rng.choice(_CORNERS, _ROWS, p=q), q @ _CORNERS
    if callable(method):
        diagnostics, draws = None, _users_draws(method, losses, sampling)
    else:
        run = Run.of(DirichletPosterior(Problem.of(losses, False)), sampling, method)
        diagnostics, draws = run.diagnostics, run.risk.reshape(sampling.total, -1)
    risk, errors = np.vstack([truth, draws]), losses.sum(axis=0)
    inside = risk.clip(1e-300, 1)
    likelihood = special.xlogy(errors, inside) + special.xlog1py(_ROWS - errors, -inside)
    quantities = {
        "risk of f1": risk[:, 0],
        "f1 less f2": risk[:, 0] - risk[:, 1],
        "least risk": risk.min(axis=1),
        "log likelihood": likelihood.sum(axis=1),
    }
    claims = Wins(draws).prob_best()
    return Simulation(quantities, diagnostics, claims, int(truth.argmin()))


def design_for(prior: Family, data: Any) -> dict[str, Any]:
    """Clean data, of which only the size and the design count: the user's, or ten observations."""
    if data is not None:
        if not isinstance(data, Mapping):
            wanted = ", ".join(f"{name!r}: ..." for name in prior._DATA_DIMS)
            raise InputError(f"data must be a dict of what update takes: {{{wanted}}}.")
        return prior._problem(**data).data
    size = len(next(iter(prior._coords().values()), ()))
    if isinstance(prior, conjugate.DirichletMultinomial):
        return prior._data(20 * np.eye(size)[0])
    if isinstance(prior, conjugate.NormalWishart):
        return prior._data(np.zeros((10, size)))
    if isinstance(prior, conjugate.LinearRegression):
        return prior._data(np.cos(np.outer(np.linspace(0, 3, 10), range(size))), _TEN)
    return prior._data(0, 20) if isinstance(prior, conjugate.BetaBinomial) else prior._data(_TEN)


def simulate_family(
    prior: Family,
    design: dict[str, Any],
    sampling: Sampling,
    method: str | Callable[..., Any],
) -> Simulation:
    rng = sampling.rng("truth")
    truth = prior._draw(rng, 1)
    data = prior._simulate({key: x[0] for key, x in truth.items()}, prior._data(**design), rng)
    problem = prior._problem(**data)
    if callable(method):
        reply = method(dict(data), draws=sampling.total, seed=_seed(sampling))
        theirs = ExternalDraws.of(reply, problem.layout())
        draws = end_to_end(theirs.variables)
        diagnostics = diagnose(prior._marginal_chains(theirs.variables), False)
    elif method == "mcmc":
        fit = problem.fit(sampling)
        diagnostics, draws = fit.diagnostics, end_to_end(fit.chains)
    else:
        diagnostics, draws = None, problem.posterior._draw(sampling.rng("direct"), sampling.total)
    both = {key: np.concatenate([truth[key], draws[key]]) for key in truth}
    likelihood = prior._log_likelihood(both, problem.data).sum(axis=1)
    return Simulation(prior._quantities(both) | {"log likelihood": likelihood}, diagnostics)


def _seed(sampling: Sampling) -> int:
    return int(sampling.rng("seed").integers(2**31))


def _users_draws(fn: Callable[..., Any], losses: Floats, sampling: Sampling) -> Floats:
    reply = fn(losses.copy(), draws=sampling.total, seed=_seed(sampling))
    draws = arguments.finite_array("the reply of method", reply)
    if draws.shape != (sampling.total, losses.shape[1]):
        raise InputError(
            f"method returned shape {draws.shape}. Calibration needs draws of the risks, of shape "
            f"({sampling.total}, {losses.shape[1]})."
        )
    return draws


class ModelSimulator:
    """Gives a copy of the model new data in each round. The user's own model is never changed."""

    def __init__(
        self, model: pm.Model, sampler: SamplerChoice, settings: Mapping[str, Any]
    ) -> None:
        import pymc as pm

        from ab_pymc.inference import samplers

        _refuse_unfit(model)
        with PYMC_LOCK, model:
            self._model, self._data = _with_new_data(model)
            self._forward = [*self._model.free_RVs, *self._model.observed_RVs]
            self._draw = pm.compile([], self._forward, random_seed=0, mode=samplers.UNCOMPILED)
            try:
                self._simulate(0)
            except NotImplementedError as error:
                raise InputError(
                    f"Calibration draws truths from the prior, and data from those, but this model "
                    f"cannot be simulated ({error}). Give every variable a proper prior."
                ) from None
            plain, self._plain_data = _with_new_data(samplers.untransformed(model))
            self._likelihood = samplers.at_draws(plain, {"log likelihood": plain.observedlogp})
        self._sample = samplers.prepare(self._model, sampler, settings)

    def __call__(self, sampling: Sampling) -> Simulation:
        with PYMC_LOCK:
            truth = self._simulate(sampling.branch("truth").seed)
            for name, shared in (*self._data.items(), *self._plain_data.items()):
                shared.set_value(truth[name])
        tree, names = self._sample(sampling), [each.name for each in self._model.free_RVs]
        chains = {name: tree["posterior"][name].to_numpy() for name in names}
        both = {
            name: np.concatenate([truth[name][None], x.reshape(-1, *x.shape[2:])])[None]
            for name, x in chains.items()
        }
        quantities = {name: x[0] for name, x in (_elements(both) | self._likelihood(both)).items()}
        statistics = tree["sample_stats"].data_vars if "sample_stats" in tree else {}
        shape = chains[names[0]].shape[:2]
        sampled = {name: x[1:].reshape(shape) for name, x in quantities.items()}
        return Simulation(quantities, diagnose(sampled, statistics.get("diverging", False)))

    def _simulate(self, seed: int) -> dict[str, Any]:
        from pymc.pytensorf import find_rng_nodes, reseed_rngs

        reseed_rngs(find_rng_nodes(self._forward), seed)
        return {each.name: np.array(x) for each, x in zip(self._forward, self._draw(), strict=True)}


def _refuse_unfit(model: pm.Model) -> None:
    if not (model.observed_RVs and model.free_RVs):
        raise InputError(
            "Calibration needs a model with free variables and observed ones. Give observed= any "
            "data of the right size: they are replaced by simulated ones."
        )
    if model.potentials:
        raise InputError(
            f"The model has a Potential, {model.potentials[0].name!r}, and simulated data would "
            "ignore it. Write it as a distribution, such as a pm.CustomDist with dist=."
        )


def _with_new_data(model: pm.Model) -> tuple[pm.Model, dict[str, Any]]:
    """A copy whose observed values can be set, and those values by name."""
    import pytensor
    from pymc.model.fgraph import clone_model

    from ab_pymc.inference import samplers

    copy, data = clone_model(samplers.without_initvals(model)), {}
    for each, initval in model.rvs_to_initial_values.items():
        if isinstance(initval, str | int | float | list | np.ndarray):
            copy.set_initval(copy[each.name], initval)
    for each in copy.observed_RVs:
        values = copy.rvs_to_values[each].eval(mode=samplers.UNCOMPILED)
        data[each.name] = pytensor.shared(values, each.name, shape=values.shape)
        copy.rvs_to_values[each], copy.values_to_rvs[data[each.name]] = data[each.name], each
    return copy, data


def _elements(variables: Mapping[str, Floats]) -> dict[str, Floats]:
    """Single numbers by name, evenly spread through each (chain, draw, ...) array."""
    found = {}
    for name, values in variables.items():
        places = list(np.ndindex(values.shape[2:]))
        for at in np.unique(np.linspace(0, len(places) - 1, _MOST_ELEMENTS).round().astype(int)):
            label = f"{name}{list(places[at])}" if places[at] else name
            found[label] = values[(..., *places[at])]
    return found
