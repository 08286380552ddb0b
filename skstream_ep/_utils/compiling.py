"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numba import njit
from numba.extending import is_jitted, register_jitable

from skstream_ep._utils.internals import set_cache
from skstream_ep._utils.kernel_cache import KernelCache
from skstream_ep._utils.linking import INNER_OPTIONS, OUTER_OPTIONS

Index = int | np.integer  # an unsigned index spares numba its test for negative ones


def _compile(function: Any, **options: Any) -> Any:
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    _note_options(function, options)
    dispatcher = njit(**options, **OUTER_OPTIONS)(function)
    if is_jitted(dispatcher):
        with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
            set_cache(dispatcher, KernelCache(function))
    return dispatcher


def _note_options(function: Any, options: dict[str, Any]) -> None:
    """The options are part of the cache key, so sets are put in order."""
    function.compile_options = {
        name: sorted(value) if isinstance(value, set) else value for name, value in options.items()
    }


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, cache on disk and release the GIL; division by zero follows NumPy.

    The kernel may not make or return arrays. That spares it reference counts, which are atomic
    and can cost more than the work on a row.
    """
    return _compile(function, _nrt=False)


def allocating_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that may make and return arrays."""
    return _compile(function)


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel whose sums may be reordered for SIMD. NaN tests still work."""
    return _compile(function, _nrt=False, fastmath={"reassoc", "contract"})


def inner_kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """A kernel that only other kernels call, and so is quicker to compile.

    Called from Python, it runs as plain Python.
    """
    # Left unset, `forceinline` is inherited, and the callee compiled again for each kind of caller.
    options = {"_nrt": False, "error_model": "numpy", "forceinline": False, **options}
    _note_options(function, options)
    return register_jitable(**options, **INNER_OPTIONS)(function)


def inlined_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """An inner kernel that is merged into its callers, for steps too short to be calls."""
    return inner_kernel(function, forceinline=True)
