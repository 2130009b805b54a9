"""Lends ``read_scores`` its public name. Files are a later layer, so no module imports this one."""

from ab_pymc.io.fold_scores import read_scores

__all__ = ["read_scores"]
