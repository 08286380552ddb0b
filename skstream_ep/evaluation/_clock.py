"""A clock that stops while kernels are compiled or loaded, which says nothing of a model."""

import threading
from time import perf_counter

from numba.core import event


class _CompilerTimer(threading.local, event.TimingListener):
    def __init__(self) -> None:  # runs in each thread; there is no duration before a first event
        event.TimingListener.__init__(self)
        self.on_start(None)
        self.on_end(None)


_compiler = _CompilerTimer()
event.register("numba:compiler_lock", _compiler)


def working_seconds() -> float:
    return perf_counter() - _compiler.duration
