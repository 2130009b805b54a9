"""One run of the laboratory: what its diagnostics say, and how wrong it really is.

Seven recipes follow: a control, and runs that are broken on purpose.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from xarray import DataTree

from ab_pymc import arguments, examples
from ab_pymc.agnostic.compare import loss_model
from ab_pymc.arguments import Seed
from ab_pymc.errors import InputError
from ab_pymc.inference import samplers
from ab_pymc.inference.diagnostics import Diagnostics, diagnose
from ab_pymc.inference.modelling import new_model
from ab_pymc.inference.sampling import CHAINS, Sampling
from ab_pymc.laboratory import catalogue
from ab_pymc.laboratory.target import SAMPLE_SIZE, Target, errors_of, quantities_of
from ab_pymc.progress import progress
from ab_pymc.render.blocks import Block, Displayed, Grid, Paragraph, number_texts

DRAWS = 1000
_MOST_ROWS = 24


@dataclass(frozen=True, eq=False, repr=False)
class Experiment(Displayed):
    """A run, set beside the exact answer.

    Attributes
    ----------
    idata
        The draws, for ArviZ.
    target, sampler, random_seed
        What :func:`run` was given, with the seed that repeats it.
    losses, symptom, cause, cure
        Only from the seven recipes, such as :func:`stuck_chain`, which have no ``target``: the
        zero-one table that was modelled, and a sentence each on the lesson.
    """

    losses: pd.DataFrame | None
    idata: DataTree
    symptom: str
    cause: str
    cure: str
    target: Target | None = None
    sampler: str = ""
    random_seed: int | None = None

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """What the chains say about the quantities whose distribution is known."""
        quantities = quantities_of(self._target, self._posterior)
        if self.target is None:
            quantities = {name.removeprefix("risk of "): x for name, x in quantities.items()}
        return diagnose(quantities, self._statistics.get("diverging", False))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The ``estimate`` and the ``mcse`` it claims, the ``exact`` value, and the ``error``.

        ``gap`` is that error in standard errors of 400 independent draws. An exact value that is
        itself an estimate has a ``reference_error``, which the gap allows for. A recipe's table
        has one probability and one mean, held to the loss-vector model under its default prior.
        """
        errors = self._judged[0]
        return errors if self.target else errors.head(2).drop(columns="gap")

    @property
    def wrong(self) -> bool:
        """Whether some error is larger than 400 independent draws would make, 99 times in 100."""
        return self._judged[1]

    @property  # not kept, since a target holds functions that cannot be pickled
    def _target(self) -> Target:
        return self.target or catalogue.of_losses("", self.losses, None)

    @property
    def _posterior(self) -> dict[str, Any]:
        return {str(name): x.to_numpy() for name, x in self.idata["posterior"].data_vars.items()}

    @property
    def _statistics(self) -> Mapping[Any, Any]:
        return self.idata["sample_stats"].data_vars if "sample_stats" in self.idata else {}

    @cached_property
    def _judged(self) -> tuple[pd.DataFrame, bool]:
        return errors_of(self._target, self._posterior, self.diagnostics)

    def _blocks(self) -> list[Block]:
        numbers, notes = self.table[["estimate", "mcse", "exact", "error"]], []
        if len(numbers) > _MOST_ROWS:
            worst = self.table["gap"].abs().nlargest(_MOST_ROWS // 2).index
            notes.append(f"These are the largest gaps among the table's {len(numbers):,} answers.")
            numbers = numbers.loc[worst]
        rows = [
            [str(name), *number_texts(list(row), min(row["mcse"] / 2 or 1, 1e-4))]
            for name, row in numbers.iterrows()
        ]
        grid = Grid(["", "estimate", "claimed error", "exact", "true error"], rows)
        said = str(self.diagnostics)
        if "diverging" not in self._statistics:
            said = said.partition("divergences, ")[2]
        chains = Paragraph(f"{said}.", "Chains", "good" if self.diagnostics.passed else "bad")
        if self.target is None:
            lesson = {"Symptom": self.symptom, "Cause": self.cause, "Cure": self.cure}
            return [chains, *(Paragraph(text, label) for label, text in lesson.items()), grid]
        what = f"{self.target.name}, by {self.sampler}; seed {self.random_seed}."
        verdict = Paragraph(self._verdict(), tone="strong")
        quiet = (Paragraph(x, tone="quiet") for x in (*notes, self.target._known.source) if x)
        return [Paragraph(what, "Run"), chains, grid, verdict, *quiet]

    def _verdict(self) -> str:
        worst, alarm = self.table["gap"].abs().idxmax(), not self.diagnostics.passed
        truth = f"The answer is as good as {SAMPLE_SIZE} independent draws would give"
        if self.wrong:
            truth = f"The answer is wrong, above all the {worst}".replace("the Pr(", "Pr(")
        link = "and" if alarm == self.wrong else "but"
        return f"{truth}, {link} the diagnostics raise {'an' if alarm else 'no'} alarm."


def run(
    target: str | Target | pm.Model,
    sampler: samplers.SamplerChoice = "nuts",
    *,
    reference: Any = None,
    draws: int = DRAWS,
    chains: int = CHAINS,
    random_seed: Seed = None,
    progressbar: bool = True,
    criticism: bool = True,
    **settings: Any,
) -> Experiment:
    """Sample a target, and set the draws beside its exact answer.

    No :class:`ConvergenceWarning` is raised, since trouble is what the laboratory is for.

    Parameters
    ----------
    target
        A ``pm.Model``, whose truth is :func:`ab_pymc.integrate`'s answer. Or a name from
        :func:`targets`, or a :class:`Target`.
    sampler
        ``"nuts"`` (nutpie's), ``"pymc-nuts"``, ``"metropolis"``, ``"slice"``, ``"smc"`` or
        ``"advi"``. Or a function in one of two forms, which may leave out what it does not need:

        - ``function(logp, grad, start, draws, seed)`` works on flat, unconstrained vectors.
          ``start`` is (chains, d). It returns (chains, draws, d), or a pair of that and a dict of
          its (chains, draws) statistics, such as ``energy`` and ``diverging``.
        - ``function(model, draws, chains, seed)`` returns a DataTree, or a dict with a
          (chain, draw, ...) array for each free variable and each statistic.
    reference
        A model's truth, in place of integrating it: draws that you trust, such as posteriordb's,
        or what :func:`ab_pymc.integrate` returned.
    criticism
        Whether to add the prior, predictive and log-density groups to ``idata``. They take a few
        seconds.
    **settings
        The target's dials, and the sampler's own settings, such as ``tune``, ``target_accept``,
        ``initvals`` or ``scaling``.
    progressbar
        Whether to show progress on standard error.

    Returns
    -------
    Experiment
        The draws in ``idata``, and a ``table`` of each estimate beside its exact value.
    """
    sampling = Sampling.of(draws, chains, random_seed, progressbar)
    target, own = with_dials(catalogue.as_target(target, reference), settings)
    bench, criticism = Bench(target, sampler, own), arguments.flag("criticism", criticism)
    solve(target, sampling.progressbar)
    return bench.run(sampling, criticism)


def with_dials(target: Target, settings: Mapping[str, Any]) -> tuple[Target, dict[str, Any]]:
    """The target at the dials among these settings, and the rest, which are the sampler's."""
    dials = {name: value for name, value in settings.items() if name in target.dials}
    return target.turned(**dials), {n: x for n, x in settings.items() if n not in dials}


def solve(target: Target, progressbar: bool) -> None:
    """Work out the answers, so that a bad dial or reference is refused before any run."""
    is_slow = target.marginals is None and target.reference is None and "_known" not in vars(target)
    with progress("Integrating the model", None, progressbar and is_slow):
        if target.exact.hasnans:
            raise InputError(f"Some exact answers of {target.name!r} are NaN. Check its marginals.")


class Bench:
    """A target and a sampler, compiled once for any number of runs."""

    def __init__(
        self, target: Target, sampler: samplers.SamplerChoice, settings: Mapping[str, Any]
    ) -> None:
        self._target, self._model, self._name = target, target.model(), samplers.name_of(sampler)
        self._sample = samplers.prepare(self._model, sampler, settings)

    def run(self, sampling: Sampling, criticism: bool) -> Experiment:
        idata = self._sample(sampling)
        if criticism:
            sizes = idata["posterior"].sizes
            made = replace(sampling, draws=sizes["draw"], chains=sizes["chain"])
            samplers.with_criticism(idata, self._model, made)
        return Experiment(None, idata, "", "", "", self._target, self._name, sampling.seed)


def healthy(*, draws: int = 1000, random_seed: Seed = 0) -> Experiment:
    """The control: NUTS on a sound model of two predictors.

    Returns
    -------
    Experiment
        The draws in ``idata``, the ``losses``, and the ``symptom``, ``cause`` and ``cure``.
    """
    return Experiment(
        *_run(catalogue.two_predictors, draws=draws, random_seed=random_seed),
        symptom="None. The true error is about as large as the claimed one.",
        cause="A sound model, a tuned sampler and enough draws.",
        cure="None is needed.",
    )


def divergences(*, draws: int = 500, random_seed: Seed = 0) -> Experiment:
    """NUTS on the textbook form, with eight predictors and so 256 cells, most of them empty.

    Returns
    -------
    Experiment
        The draws in ``idata``, the ``losses``, and the ``symptom``, ``cause`` and ``cure``.
    """
    losses = examples.load("digits")
    model = loss_model(losses, "textbook", higher_is_better=False)
    return Experiment(
        *_run(model, losses, draws=draws, random_seed=random_seed),
        symptom="Divergent transitions, and hundreds of steps for every draw.",
        cause="The log of an empty cell's probability has a very long tail on one side and a wall "
        "on the other. No step size suits both.",
        cure="Write the same posterior in other variables, with the empty cells merged into one, "
        "as compare does.",
    )


def too_few_draws(*, draws: int = 20, random_seed: Seed = 0) -> Experiment:
    """A healthy sampler, stopped early.

    Returns
    -------
    Experiment
        The draws in ``idata``, the ``losses``, and the ``symptom``, ``cause`` and ``cure``.
    """
    return Experiment(
        *_run(catalogue.two_predictors, draws=draws, random_seed=random_seed),
        symptom="A small effective sample size, and a Monte Carlo error in the second decimal.",
        cause="Nothing is biased, but the error falls only as the square root of the draws.",
        cure="Raise draws: a hundred times as many buy one more digit.",
    )


def stuck_chain(*, draws: int = 1000, random_seed: Seed = 0) -> Experiment:
    """NUTS without tuning, with one of its four chains started far from the posterior.

    Returns
    -------
    Experiment
        The draws in ``idata``, the ``losses``, and the ``symptom``, ``cause`` and ``cure``.
    """
    starts = [{"g": np.array([150.0, 14, 6, 30])}] * 3 + [{"g": np.array([4000.0, 100, 2000, 500])}]
    settings = {"sampler": "pymc-nuts", "tune": 0, "step_scale": 0.1, "initvals": starts}
    model = loss_model(catalogue.two_predictor_losses(), higher_is_better=False)
    return Experiment(
        *_run(model, draws=draws, random_seed=random_seed, **settings),
        symptom="One chain is a flat line, and R-hat is far above 1.01.",
        cause="Where that chain starts, the density is too steep for the fixed step size, so every "
        "move is rejected.",
        cure="Let the sampler tune, and run several chains, so that a stuck one shows.",
    )


def slow_random_walk(*, draws: int = 1000, random_seed: Seed = 0) -> Experiment:
    """Metropolis without tuning, in steps that are far too short.

    Returns
    -------
    Experiment
        The draws in ``idata``, the ``losses``, and the ``symptom``, ``cause`` and ``cure``.
    """
    start = {"q": np.array([0.7, 0.05, 0.05, 0.2])}
    settings = {"sampler": "metropolis", "tune": 0, "scaling": 0.02, "initvals": start}
    return Experiment(
        *_run(catalogue.two_predictors, draws=draws, random_seed=random_seed, **settings),
        symptom="Long autocorrelation, and thousands of draws that are worth only a few.",
        cause="Nearly every step is accepted, because no step goes anywhere.",
        cure="Use NUTS, or tune the step. Thinning would only throw draws away.",
    )


def swamping_prior(
    *, prior_strength: float = 2000, draws: int = 1000, random_seed: Seed = 0
) -> Experiment:
    """A healthy sampler, under a prior worth many times the 200 rows.

    Returns
    -------
    Experiment
        The draws in ``idata``, the ``losses``, and the ``symptom``, ``cause`` and ``cure``.
    """
    strength = arguments.number("prior_strength", prior_strength, above=0)
    return Experiment(
        *_run(partial(catalogue.two_predictors, strength), draws=draws, random_seed=random_seed),
        symptom="Clean chains, but a posterior far from the data, which moves with the prior.",
        cause=f"The prior counts for {strength:,g} imaginary examples, against 200 real ones.",
        cure="State the prior as a number of examples, and measure the sensitivity to it.",
    )


def wrong_model(*, draws: int = 1000, random_seed: Seed = 0) -> Experiment:
    """A healthy sampler, on a model in which the two predictors err independently.

    Returns
    -------
    Experiment
        The draws in ``idata``, the ``losses``, and the ``symptom``, ``cause`` and ``cure``.
    """
    return Experiment(
        *_run(_independent_coins, draws=draws, random_seed=random_seed),
        symptom="None in the chains. Only data simulated from the model show it.",
        cause="The predictors mostly err on the same rows, and the model cannot express that.",
        cure="Model the pair of losses jointly. Predictive checks and LOO show the need.",
    )


def _run(build: Any, losses: pd.DataFrame | None = None, **settings: Any) -> tuple[Any, Any]:
    """The table, and the draws of a model that is held to its exact answer."""
    losses = catalogue.two_predictor_losses() if losses is None else losses
    target = catalogue.of_losses("recipe", losses, build)
    return losses, run(target, progressbar=False, **settings).idata


def _independent_coins() -> pm.Model:
    """A coin for each predictor, with the same prior on each risk as in the joint model."""
    with new_model(catalogue.COORDS) as model:
        risk = pm.Beta("risk", 2, 2, dims="predictor")
        q = pm.math.where(catalogue.CORNERS, risk, 1 - risk).prod(axis=1)
        pm.Categorical("outcome", q, observed=catalogue.OUTCOMES, dims="row")
    return model
