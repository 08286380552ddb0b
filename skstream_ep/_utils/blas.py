"""Keeping matrix products on one thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = Lock()
_limits: list[Any] = []  # one for each caller inside; the first holds the user's own setting


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """NumPy and SciPy each bring a BLAS, whose idle threads spin and slow small products.

    The limit holds for the whole process, so only the last caller to leave lifts it.
    """
    with _lock:
        _limits.append(None if _limits else _controller().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if limit := _limits.pop():
                limit.restore_original_limits()


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
