"""Opening a saved result of any kind."""

from typing import Any

from ab_pymc.agnostic.result import load as load_comparison
from ab_pymc.writing import PathLike


def load(path: PathLike) -> Any:
    """Open what the ``save`` of a result wrote. Nothing is sampled again, and no code is run.

    Returns
    -------
    Comparison, BestInClass or laboratory.Study
        The result as it was saved, with its data, settings, warnings and draws.
    """
    from ab_pymc.io.saved import COMPARISON, STUDY, kind_of, read_tree  # here, as it loads xarray

    if (kind := kind_of(path)) == COMPARISON:
        return load_comparison(path)
    if kind == STUDY:
        from ab_pymc.laboratory import Study, storing

        with read_tree(path, STUDY) as (tree, stored):
            return Study(**storing.restored(tree, **stored))
    from ab_pymc.infinite.result import BestInClass
    from ab_pymc.infinite.storing import KIND, restored

    with read_tree(path, KIND) as (tree, stored):
        return BestInClass(**restored(tree, **stored))
