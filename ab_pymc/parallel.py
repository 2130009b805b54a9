"""Many tasks through joblib, on whichever backend the user has chosen."""

from collections.abc import Callable, Iterable
from typing import Any


def results_of(tasks: Iterable[Any], parallel: Callable[..., Any], n_jobs: int | None) -> Any:
    """The results in order, each as it comes. ``parallel`` is joblib's class, or scikit-learn's."""
    try:
        run = parallel(n_jobs=n_jobs, return_as="generator")
    except ValueError:  # some backends, such as multiprocessing, only return them all at the end
        run = parallel(n_jobs=n_jobs)
    return run(tasks)
