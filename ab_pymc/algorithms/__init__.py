"""Comparing learning algorithms across cross-validation folds and data sets.

:func:`compare` takes a table of any number of algorithms and picks the test. The tests themselves
take two algorithms, and each answers with ``first``, ``equivalent`` and ``second``.
"""

import lazy_loader

# The public names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
