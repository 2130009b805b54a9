"""The PyMC model behind a comparison, for users to sample, inspect and extend."""

from typing import Any

import pymc as pm

from ab_pymc import arguments
from ab_pymc.agnostic.cells import cells_of
from ab_pymc.agnostic.dirichlet_model import gamma_model, textbook_model
from ab_pymc.agnostic.problem import Problem
from ab_pymc.agnostic.student import StudentPosterior
from ab_pymc.agnostic.student_model import student_model
from ab_pymc.errors import InputError


def loss_model(
    losses: Any,
    form: str = "gamma",
    *,
    higher_is_better: bool | None = None,
    model: str = "dirichlet",
    prior_strength: float | None = None,
    bounds: tuple[float, float] | None = None,
    ess_ratio: float = 1.0,
    groups: Any = None,
) -> pm.Model:
    """The ``pm.Model`` of a loss table, written as prior and likelihood.

    ``form="textbook"`` is a Dirichlet and a Multinomial over all 2^d zero-one loss vectors.
    ``form="gamma"`` gives the same posterior from Gamma weights and Poisson counts, and scales.
    The other arguments are those of :func:`compare`.

    In the Gamma form the loss vectors that no example showed are merged into one cell when they
    are many, and ``risk`` is then drawn forward after NUTS. This recipe works for every table::

        with ab.loss_model(losses):
            idata = pm.sample()
            forward = pm.sample_posterior_predictive(idata, var_names=["risk"])
        risk = forward.posterior_predictive["risk"]
    """
    arguments.choice("form", form, ("gamma", "textbook"))
    problem = Problem.of(losses, higher_is_better, prior_strength, bounds, ess_ratio, groups, model)
    if model == "bootstrap":
        raise InputError("Efron's bootstrap has no PyMC model. Use model 'dirichlet' or 't'.")
    if model == "t":
        if form == "textbook":
            raise InputError("The t model has one form only. Leave form out.")
        return student_model(StudentPosterior(problem))
    return (
        textbook_model(problem) if form == "textbook" else gamma_model(problem, cells_of(problem))
    )
