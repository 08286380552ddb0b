"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
Index = int | np.integer  # an unsigned index spares numba its test for negative ones


def _compile(function: Function, **options: Any) -> Any:
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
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


def inner_kernel(function: Function, **options: Any) -> Function:
    """A borrowing kernel for other kernels to call, and so quicker to compile.

    Called from Python, it runs as plain Python.
    """
    # Left unset, `forceinline` is inherited, and the callee compiled again for each kind of caller.
    options = {"_nrt": False, "error_model": "numpy", "forceinline": False, **options}
    return register_jitable(**options)(function)


def inlined_kernel(function: Function) -> Function:
    """An inner kernel that is merged into its callers, for steps too short to be calls."""
    return inner_kernel(function, forceinline=True)


def vector_kernel(function: Function) -> Function:
    """A borrowing kernel whose sums may be reordered for SIMD. NaN tests still work."""
    return _compile(function, _nrt=False, fastmath={"reassoc", "contract"})
