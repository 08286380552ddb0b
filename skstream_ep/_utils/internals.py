"""The one door to other libraries' private names."""

from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

__all__ = ["FunctionCache", "dumps"]
