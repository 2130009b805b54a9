"""Metrics that are no mean of losses, as functions of weights on the examples."""
