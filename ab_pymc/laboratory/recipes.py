"""Seven recipes: a control, and runs that are broken on purpose."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from ab_pymc import arguments, examples
from ab_pymc.agnostic.compare import loss_model
from ab_pymc.arguments import Seed
from ab_pymc.inference.modelling import new_model
from ab_pymc.laboratory import catalogue
from ab_pymc.laboratory.experiment import Experiment, run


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
