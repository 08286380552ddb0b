"""Keeping a model whole under Ctrl-C, other threads and errors."""

import weakref
from collections.abc import Callable
from functools import wraps
from signal import Signals
from threading import RLock, get_ident
from time import monotonic
from types import FrameType
from typing import Any, Self

from sklearn.exceptions import NotFittedError

from skstream_ep._utils.internals import getsignal, signal

# A Python handler of one of these may raise an exception between any two lines.
HELD_SIGNALS = [int(each) for each in Signals if each.name in ("SIGINT", "SIGTERM", "SIGALRM")]
PATIENCE = 3.0  # seconds, after which a repeated signal is no longer held
MAX_READERS = 16  # further threads take turns

_locks: dict[int, Locks] = {}  # by id(model), so that a model's own state holds no lock


class Locks:
    """One lock for each reading thread, so that they run together. A writer takes them all."""

    __slots__ = ("readers", "writer")

    def __init__(self) -> None:
        self.writer = RLock()
        self.readers: dict[int, RLock] = {}


def _new_locks(model: Any) -> Locks:
    weakref.finalize(model, _locks.pop, id(model), None)
    return _locks.setdefault(id(model), Locks())


def read_lock(model: Any) -> RLock:
    """The lock that this thread holds, in a `with` statement, while it reads the model."""
    locks, thread = _locks.get(id(model)) or _new_locks(model), get_ident()
    lock = locks.readers.get(thread)
    if lock is None:
        if len(locks.readers) >= MAX_READERS:
            return list(locks.readers.values())[hash((thread,)) % MAX_READERS]
        with locks.writer:
            lock = locks.readers[thread] = RLock()
    return lock


def check_usable(model: Any) -> None:
    """Raise unless the model is fitted and whole."""
    if "_broken_by" in model.__dict__:
        raise NotFittedError(
            f"This {type(model).__name__} is unusable: {model._broken_by} stopped it halfway "
            "through learning. Load a saved copy, or call 'fit' to start afresh."
        )
    if not model.__sklearn_is_fitted__():
        raise NotFittedError(
            f"This {type(model).__name__} is not fitted yet. Call 'fit' or 'partial_fit' first."
        )


class Change:
    """A `with` block in which a model changes wholly or not at all.

    Other threads wait until it ends, and so do Ctrl-C and like signals. An exception binds the
    model's attributes again as they were.

    Set `in_place` before changing an array or a part that the model already had. From then on an
    exception other than a `ValueError`, which learners raise only when nothing is half done, marks
    the model unusable. Set `interruptible` while all that changes is new, as in `fit`.
    """

    in_place = interruptible = False
    _held: dict[int, float] = {}  # when each signal first came
    before: dict[str, Any] | None = None  # the attributes to bind again after an exception

    def __init__(self, model: Any) -> None:
        self._model = model

    def __enter__(self) -> Self:
        handlers: dict[int, Any] = {}
        self._handlers = handlers
        for number in HELD_SIGNALS:
            if callable(handler := getsignal(number)):
                handlers[number] = handler
                try:
                    signal(number, self._on_signal)
                except ValueError:  # only the main thread handles signals
                    handlers.clear()
                    break
        locks = _locks.get(id(self._model)) or _new_locks(self._model)
        locks.writer.acquire()
        self._writer, self._readers = locks.writer, [*locks.readers.values()]
        for lock in self._readers:
            lock.acquire()
        self.before = self._model.__dict__.copy()
        return self

    def __exit__(self, kind: type[BaseException] | None, _error: Any, _traceback: Any) -> None:
        before, self.before = self.before, None
        if kind is not None and before is not None:
            if self.in_place and not issubclass(kind, ValueError | Warning):
                before["_broken_by"] = kind.__name__
            self._model.__dict__ = before
        for lock in self._readers:
            lock.release()
        self._writer.release()
        for number, handler in self._handlers.items():
            signal(number, handler)
        for number in self._held:
            self._handlers[number](number, None)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        since = self._held.get(number, monotonic())
        if self.before is None or not (self.interruptible or monotonic() - since > PATIENCE):
            self._held = self._held | {number: since}
            return
        self._held = {each: time for each, time in self._held.items() if each != number}
        was, self.interruptible = self.interruptible, False  # the clean-up must not be cut
        self._handlers[number](number, frame)
        self.interruptible = was


def reads_model[Method: Callable[..., Any]](method: Method) -> Method:
    """Mark a public method that reads learned state: it waits while another thread learns."""

    @wraps(method)
    def reading(model: Any, *arguments: Any, **options: Any) -> Any:
        with read_lock(model):
            check_usable(model)
            return method(model, *arguments, **options)

    return reading  # type: ignore[return-value]


def changes_model[Method: Callable[..., Any]](method: Method) -> Method:
    """Mark a public method that changes a fitted model by rebinding its attributes."""

    @wraps(method)
    def changing(model: Any, *arguments: Any, **options: Any) -> Any:
        with Change(model):
            check_usable(model)
            return method(model, *arguments, **options)

    return changing  # type: ignore[return-value]
