"""Opening a PyMC model of our own, whatever else the caller or other threads have open."""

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
