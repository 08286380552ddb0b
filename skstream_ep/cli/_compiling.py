"""Saying why the first run is slow."""

from contextlib import AbstractContextManager
from typing import Any

from numba.core import event

from skstream_ep.cli._terminal import print_message


class _Notice(event.Listener):
    def __init__(self) -> None:
        self.is_given = False

    def on_start(self, _: Any) -> None:
        if not self.is_given:
            self.is_given = True
            print_message("compiling for this machine; later runs use the saved result")

    def on_end(self, _: Any) -> None:
        pass


def compilation_notice() -> AbstractContextManager[Any]:
    """Print one line when the first kernel is compiled, but not if all come from the cache."""
    return event.install_listener("numba:compile", _Notice())
