"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Any:
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return njit(**options)(function)


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, release the GIL; division by zero follows NumPy."""
    return _compile(function)


def borrowing_kernel(function: Function) -> Function:
    """A kernel that neither makes nor returns arrays, and so counts no references.

    Reference counts are atomic: passing arrays between ordinary kernels can cost more than
    the work on a row.
    """
    return _compile(function, _nrt=False)


def inlined_kernel(function: Function) -> Function:
    """A borrowing kernel that is merged into its callers, for steps too short to be calls."""
    return _compile(function, _nrt=False, forceinline=True)


def vector_kernel(function: Function) -> Function:
    """A borrowing kernel whose sums may be reordered for SIMD. NaN tests still work."""
    return _compile(function, _nrt=False, fastmath={"reassoc", "contract"})
