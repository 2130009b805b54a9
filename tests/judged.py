"""Short ways to hold arrays of draws to known values, by the package's judge."""

from ab_pymc.inference.check import check_draws
from ab_pymc.inference.judge import Mean, Probability, Reference


def mean(values, exact, **more):
    return Mean("mean", "", lambda _: values, exact, **more)


def probability(hits, exact, **more):
    return Probability("probability", "", lambda _: hits, exact, **more)


def judged(quantities, diagnostics=None, **more):
    return check_draws(Reference(quantities), None, diagnostics, **more)
