"""A clock that stops while kernels are compiled or loaded, which says nothing of a model."""

import threading
from time import perf_counter
from typing import Any

from numba.core import event


class _Stoppage(threading.local):
    depth = 0
    since = total = 0.0


class _CompilerListener(event.Listener):
    def on_start(self, _: Any) -> None:
        if not _stoppage.depth:
            _stoppage.since = perf_counter()
        _stoppage.depth += 1

    def on_end(self, _: Any) -> None:
        _stoppage.depth -= 1
        if not _stoppage.depth:
            _stoppage.total += perf_counter() - _stoppage.since


_stoppage = _Stoppage()
event.register("numba:compiler_lock", _CompilerListener())


def working_seconds() -> float:
    return perf_counter() - _stoppage.total
