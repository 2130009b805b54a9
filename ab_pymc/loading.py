"""Opening a saved result of either kind."""

from typing import Any

from ab_pymc.agnostic.result import load as load_comparison
from ab_pymc.writing import PathLike


def load(path: PathLike) -> Any:
    """Open what the ``save`` of a result wrote. Nothing is sampled again, and no code is run.

    Returns
    -------
    Comparison or BestInClass
        The result as it was saved, with its data, settings, warnings and draws.
    """
    from ab_pymc.io.saved import COMPARISON, kind_of, read_tree  # here, as it loads xarray

    if kind_of(path) == COMPARISON:
        return load_comparison(path)
    from ab_pymc.infinite.result import BestInClass
    from ab_pymc.infinite.storing import KIND, restored

    with read_tree(path, KIND) as (tree, stored):
        return BestInClass(**restored(tree, **stored))
