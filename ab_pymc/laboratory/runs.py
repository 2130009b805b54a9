"""The experiments. None raises a ConvergenceWarning, since trouble is what was asked for."""

import numpy as np
import pandas as pd
import pymc as pm
from xarray import DataTree

from ab_pymc import arguments, examples
from ab_pymc.agnostic.compare import loss_model
from ab_pymc.arguments import Seed
from ab_pymc.inference.modelling import PYMC_LOCK, new_model
from ab_pymc.inference.sampler import sample_nuts
from ab_pymc.inference.sampling import Sampling
from ab_pymc.inference.steps import sample_steps
from ab_pymc.laboratory.experiment import Experiment
from ab_pymc.progress import quiet_pymc

_CHAINS = 4

_CELLS = {"neither errs": (0, 0), "only f2": (0, 1), "only f1": (1, 0), "both err": (1, 1)}
_CORNERS = np.array(list(_CELLS.values()))
_OBSERVED = np.repeat(range(4), [150, 14, 6, 30])
_COORDS = {"cell": list(_CELLS), "predictor": ["f1", "f2"], "row": range(len(_OBSERVED))}


def healthy(*, draws: int = 1000, random_seed: Seed = 0) -> Experiment:
    """The control: NUTS on a sound model of two predictors."""
    return Experiment(
        two_predictors(),
        fit_with_criticism(joint_model(), _sampling(draws, random_seed)),
        symptom="None. The true error is about as large as the claimed one.",
        cause="A sound model, a tuned sampler and enough draws.",
        cure="None is needed.",
    )


def divergences(*, draws: int = 500, random_seed: Seed = 0) -> Experiment:
    """NUTS on the textbook form, with eight predictors and so 256 cells, most of them empty."""
    losses = examples.load("digits")
    return Experiment(
        losses,
        sample_nuts(loss_model(losses, "textbook"), _sampling(draws, random_seed)),
        symptom="Divergent transitions, and hundreds of steps for every draw.",
        cause="The log of an empty cell's probability has a very long tail on one side and a wall "
        "on the other. No step size suits both.",
        cure="Write the same posterior in other variables: the Gamma form, as compare does.",
    )


def too_few_draws(*, draws: int = 20, random_seed: Seed = 0) -> Experiment:
    """A healthy sampler, stopped early."""
    return Experiment(
        two_predictors(),
        sample_nuts(joint_model(), _sampling(draws, random_seed)),
        symptom="A small effective sample size, and a Monte Carlo error in the second decimal.",
        cause="Nothing is biased, but the error falls only as the square root of the draws.",
        cure="Raise draws: a hundred times as many buy one more digit.",
    )


def stuck_chain(*, draws: int = 1000, random_seed: Seed = 0) -> Experiment:
    """NUTS without tuning, with one of its four chains started far from the posterior."""
    losses = two_predictors()
    starts = [{"g": np.array([150.0, 14, 6, 30])}] * (_CHAINS - 1)
    starts.append({"g": np.array([4000.0, 100, 2000, 500])})
    with PYMC_LOCK, loss_model(losses) as model:
        step = pm.NUTS(step_scale=0.1)
    return Experiment(
        losses,
        sample_steps(model, [step], _sampling(draws, random_seed), tune=0, initvals=starts),
        symptom="One chain is a flat line, and R-hat is far above 1.01.",
        cause="Where that chain starts, the density is too steep for the fixed step size, so every "
        "move is rejected.",
        cure="Let the sampler tune, and run several chains, so that a stuck one shows.",
    )


def slow_random_walk(*, draws: int = 1000, random_seed: Seed = 0) -> Experiment:
    """Metropolis without tuning, in steps that are far too short."""
    with PYMC_LOCK, joint_model() as model:
        step = pm.Metropolis(scaling=0.02)
    start = {"q": np.array([0.7, 0.05, 0.05, 0.2])}
    return Experiment(
        two_predictors(),
        sample_steps(model, [step], _sampling(draws, random_seed), tune=0, initvals=start),
        symptom="Long autocorrelation, and thousands of draws that are worth only a few.",
        cause="Nearly every step is accepted, because no step goes anywhere.",
        cure="Use NUTS, or tune the step. Thinning would only throw draws away.",
    )


def swamping_prior(
    *, prior_strength: float = 2000, draws: int = 1000, random_seed: Seed = 0
) -> Experiment:
    """A healthy sampler, under a prior worth many times the 200 rows."""
    strength = arguments.number("prior_strength", prior_strength, above=0)
    return Experiment(
        two_predictors(),
        fit_with_criticism(joint_model(strength), _sampling(draws, random_seed)),
        symptom="Clean chains, but a posterior far from the data, which moves with the prior.",
        cause=f"The prior counts for {strength:,g} imaginary examples, against 200 real ones.",
        cure="State the prior as a number of examples, and measure the sensitivity to it.",
    )


def wrong_model(*, draws: int = 1000, random_seed: Seed = 0) -> Experiment:
    """A healthy sampler, on a model in which the two predictors err independently."""
    return Experiment(
        two_predictors(),
        fit_with_criticism(independent_model(), _sampling(draws, random_seed)),
        symptom="None in the chains. Only data simulated from the model show it.",
        cause="The predictors mostly err on the same rows, and the model cannot express that.",
        cure="Model the pair of losses jointly. Predictive checks and LOO show the need.",
    )


def _sampling(draws: int, random_seed: Seed) -> Sampling:
    return Sampling.of(draws, _CHAINS, random_seed, progressbar=False)


def two_predictors() -> pd.DataFrame:
    """200 rows, on which two classifiers mostly err together."""
    return pd.DataFrame(_CORNERS[_OBSERVED], columns=["f1", "f2"])


def joint_model(prior_strength: float = 4) -> pm.Model:
    """The loss-vector model, row by row."""
    with new_model(_COORDS) as model:
        q = pm.Dirichlet("q", np.full(4, prior_strength / 4), dims="cell")
        pm.Categorical("outcome", q, observed=_OBSERVED, dims="row")
        pm.Deterministic("risk", q @ _CORNERS, dims="predictor")
    return model


def independent_model() -> pm.Model:
    """A coin for each predictor, with the same prior on each risk as in the joint model."""
    with new_model(_COORDS) as model:
        risk = pm.Beta("risk", 2, 2, dims="predictor")
        q = pm.math.where(_CORNERS, risk, 1 - risk).prod(axis=1)
        pm.Categorical("outcome", q, observed=_OBSERVED, dims="row")
    return model


def fit_with_criticism(model: pm.Model, sampling: Sampling) -> DataTree:
    """NUTS, with the groups that predictive checks, LOO and prior sensitivity read."""
    idata = sample_nuts(model, sampling)
    seed = sampling.branch("predictive").seed
    with PYMC_LOCK, model, quiet_pymc():
        idata.update(pm.sample_posterior_predictive(idata, random_seed=seed, progressbar=False))
        pm.compute_log_likelihood(idata, progressbar=False)
        pm.stats.compute_log_prior(idata, progressbar=False)
    return idata
