"""Agnostic Bayes in PyMC: how probable is it that each predictor is truly the best?

Start with :func:`compare`. Names load on first use, so that importing the package is instant.
"""

import lazy_loader

from ab_pymc.compile_cache import fall_back_if_read_only
from ab_pymc.old_pickles import keep_former_modules

__version__ = "0.1.0"

fall_back_if_read_only()
keep_former_modules()

# The public names are listed in __init__.pyi.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# Without the subpackages, or `from ab_pymc import *` would need scikit-learn and load PyMC.
_PACKAGES = "algorithms classical conjugate ensemble examples laboratory plots reference"
__all__ = [name for name in _names if name not in _PACKAGES.split()]
