"""Correct chains with any autocorrelation, made without the package."""

import numpy as np
from scipy import signal, special

CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]])
COUNTS = np.array([15, 4, 2, 3])
LOSSES = np.repeat(CORNERS, COUNTS, axis=0)


def uniform_chains(rng, rho, shape):
    """(chain, draw, ...) uniform numbers, from a stationary normal autoregression."""
    noise = rng.standard_normal(shape)
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return special.ndtr(signal.lfilter([1], [1, -rho], noise, axis=1))


def risks(rng, masses=COUNTS + 1, rho=0.0, shape=(4, 1000)):
    """The risks of LOSSES, under Dirichlet weights with these masses."""
    g = special.gammaincinv(masses, uniform_chains(rng, rho, (*shape, 4)))
    return g / g.sum(axis=-1, keepdims=True) @ CORNERS


def figures(draws, count):
    """The draws as they are read back after printf has written them with so many figures."""
    return np.char.mod(f"%.{count}g", draws).astype(float)
