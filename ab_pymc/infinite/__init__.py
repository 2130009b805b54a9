"""The best member of an infinite class of predictors, which the tutorial leaves open."""
