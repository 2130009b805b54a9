"""Classical Bayes: finite tables, conjugate pairs, learning over predictors, and decisions.

Names load on first use, so that :func:`decide` needs NumPy alone.
"""

import lazy_loader

# The public names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
