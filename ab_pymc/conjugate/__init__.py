"""Conjugate families, each as a closed form and as a PyMC model. :class:`Family` is their contract.

>>> BetaBinomial(1, 1).update(successes=7, trials=10)
BetaBinomial(alpha=8.0, beta=4.0)
"""

from ab_pymc.conjugate.beta_binomial import BetaBinomial
from ab_pymc.conjugate.dirichlet_multinomial import DirichletMultinomial
from ab_pymc.conjugate.family import Family, Joint
from ab_pymc.conjugate.gamma_poisson import GammaPoisson
from ab_pymc.conjugate.linear_regression import LinearRegression
from ab_pymc.conjugate.normal_inverse_gamma import NormalInverseGamma
from ab_pymc.conjugate.normal_known_mean import NormalKnownMean
from ab_pymc.conjugate.normal_known_variance import NormalKnownVariance
from ab_pymc.conjugate.normal_wishart import NormalWishart

__all__ = [
    "BetaBinomial",
    "DirichletMultinomial",
    "Family",
    "GammaPoisson",
    "Joint",
    "LinearRegression",
    "NormalInverseGamma",
    "NormalKnownMean",
    "NormalKnownVariance",
    "NormalWishart",
]
