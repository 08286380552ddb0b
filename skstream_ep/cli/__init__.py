"""The ``skstream-ep`` command. NumPy and the rest load only once there is work to do."""

import atexit
import gc
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from skstream_ep.cli._arguments import parser
from skstream_ep.cli._signals import Stopped, stopping_on_signals
from skstream_ep.cli._terminal import describe_error, print_message, show_warning

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command.

    Parameters
    ----------
    argv : list of str, optional
        The arguments. By default, those of the process.

    Returns
    -------
    int
        The exit status: 0 for success, 1 for an error, 2 for wrong arguments, 3 if `drift` finds
        any, and 128 plus the signal's number for an interrupted run.
    """
    try:
        arguments = parser().parse_args(argv)
    except SystemExit as done:
        return int(done.code or 0)
    try:
        with warnings.catch_warnings(), stopping_on_signals():
            warnings.showwarning = show_warning
            status = _run(arguments, owns_process=argv is None)
            sys.stdout.flush()
    except Stopped as stop:
        print_message("interrupted")
        return 128 + stop.signal
    except BrokenPipeError:
        # The reader, such as `head`, has left. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if arguments.traceback:
            raise
        print_message(f"error: {describe_error(error)}")
        return 1
    return status or 0


def _run(arguments: Namespace, owns_process: bool) -> int | None:
    if owns_process:
        # Looking for garbage among the libraries' objects would take a third of a short run.
        gc.disable()
        atexit.register(gc.freeze)
    command = import_module(f"skstream_ep.cli._{arguments.command}")
    if owns_process:
        gc.freeze()
        gc.enable()
    if arguments.command == "models":
        return command.run(arguments)
    from skstream_ep.cli._compiling import compilation_notice

    with compilation_notice():
        return command.run(arguments)
