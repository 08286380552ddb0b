"""Stopping cleanly on Ctrl-C and on `kill`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_received: list[int] = []


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.signal = number


def check_signals() -> None:
    """Raise again: an exception is lost if it lands in a callback from compiled code."""
    if _received:
        raise Stopped(_received[0])


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    def stop(number: int, frame: object) -> None:
        _received.append(number)
        check_signals()

    is_main = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM] if is_main else []
    handlers = {
        number: signal.signal(number, stop)
        for number in numbers
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield
    except Exception:
        check_signals()
        raise
    finally:
        _received.clear()
        for number, handler in handlers.items():
            signal.signal(number, handler)
