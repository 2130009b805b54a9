"""The solutions of seeds.ipynb, which only its hidden tests import. Students do not get this file.

It has its own copy of the data, since a student may have changed the notebook's.
"""

import numpy as np
import pymc as pm

water = np.array([-2, -1, 0, 1, 2])
sprouted = np.array([3, 7, 9, 15, 18])


def one_rate_solution():
    with pm.Model() as model:
        pm.Binomial("sprouted", n=20, p=pm.Beta("rate", 2, 2), observed=sprouted)
    return model


def regression_solution():
    with pm.Model() as model:
        intercept, slope = pm.Normal("intercept", 0, 1.5), pm.Normal("slope", 0, 2)
        pm.Binomial("sprouted", n=20, logit_p=intercept + slope * water, observed=sprouted)
        pm.Deterministic("chance", pm.math.sigmoid(intercept + slope * 3))
    return model
