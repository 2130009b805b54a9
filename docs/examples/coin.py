import pymc as pm

with pm.Model() as model:
    p = pm.Beta("p", 1, 1)
    pm.Binomial("heads", 10, p, observed=7)
