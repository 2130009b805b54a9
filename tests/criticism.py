"""Helpers for the tests of PyMC models and of the trees that ``to_arviz`` gives."""

import warnings

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
from pytensor.compile.mode import Mode

from tests.tables import SIGMAS

UNCOMPILED = Mode(linker="py", optimizer="fast_compile")


def evaluate(model, output, point):
    """At a point that gives each free variable's transformed value by name."""
    (graph,) = model.replace_rvs_by_values([output])
    values = {model.rvs_to_values[model[name]]: value for name, value in point.items()}
    return graph.eval(values, mode=UNCOMPILED, on_unused_input="ignore")


def assert_arviz_works(tree, observed, parameters):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=FutureWarning, module="arviz")  # from xarray
        warnings.filterwarnings("ignore", "Detected at least one discrete variable")  # advice
        warnings.filterwarnings("ignore", "Variables .* look binary")  # likewise
        sensitivity = az.psense_summary(tree, var_names=parameters)
        assert (sensitivity[["prior", "likelihood"]].to_numpy(dtype=float) >= 0).all()
        for plot in (
            az.plot_prior_posterior(tree, var_names=parameters),
            az.plot_ppc_dist(tree, var_names=observed, kind="ecdf", num_samples=3),
            az.plot_ppc_dist(
                tree, var_names=observed, kind="ecdf", num_samples=3, group="prior_predictive"
            ),
        ):
            assert plot.viz["figure"].item().axes[0].has_data()
    plt.close("all")


def assert_loo(tree, exact, light_tails=True):
    """Each example that ArviZ itself trusts has its exact score, within Monte Carlo error.

    ArviZ only estimates a tail. Where theory says which are light, ``light_tails`` names those.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Estimated shape parameter")  # judged just below
        loo = az.loo(tree, pointwise=True)
    (log_likelihood,) = tree["log_likelihood"].data_vars.values()
    weights = np.exp(-(log_likelihood - log_likelihood.min(["chain", "draw"])))
    # The score is minus the log of a mean of these, so its error is that mean's relative error.
    error = [az.mcse(each) / each.mean() for each in np.moveaxis(weights.to_numpy(), -1, 0)]
    trusted = (loo.pareto_k.to_numpy() < 0.5) & light_tails  # above it the weights have no variance
    assert trusted.sum() >= 2
    gaps = np.abs(loo.elpd_i.to_numpy() - exact)
    assert (gaps <= SIGMAS * np.nan_to_num(error) + 1e-9)[trusted].all(), (gaps, error)
