"""scikit-learn classifiers for data streams that drift, recur and are imbalanced."""

import lazy_loader

from skstream_ep._version import __version__ as __version__

# The public names are listed in __init__.pyi. Each loads on first use, so the command starts fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
