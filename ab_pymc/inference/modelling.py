"""Opening and compiling a PyMC model, whatever the caller or other threads have open or set."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pymc as pm

# Loading PyMC, building graphs and compiling all change state that threads share. Sampling by
# nutpie does not, and runs outside this lock.
PYMC_LOCK = threading.RLock()


@contextmanager
def new_model(coords: Mapping[str, Sequence[Any]] | None = None) -> Iterator[pm.Model]:
    """Like ``with pm.Model()``, which would add its variables to any model that is already open."""
    with PYMC_LOCK:
        import pymc as pm

        with pm.Model(coords=coords, model=None) as model:
            yield model


@contextmanager
def compiling_repeatably() -> Iterator[None]:
    """Hold the lock, and compile without fast-math, so that a seed repeats its draws.

    Fast-math lets Numba reorder sums, and it orders them differently in fresh code and in code from
    the disk cache. A last digit of the gradient is enough to send NUTS down another path.
    """
    with PYMC_LOCK:
        import pytensor

        with pytensor.config.change_flags(numba__fastmath=False):
            yield
