"""Tables, warnings and errors as the terminal shows them."""

import re
import sys
from collections.abc import Collection, Sequence
from typing import Any

from skstream_ep.cli._arguments import FILE_OPTIONS, PROGRAM

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_OPTION = re.compile(f"`({'|'.join(FILE_OPTIONS)})`")


def printable(text: str) -> str:
    """Spell out control characters, by which a file's text could command the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def print_lines(*lines: str) -> None:
    """Print lines, also where the terminal's encoding lacks some of their characters."""
    encoding = sys.stdout.encoding or "utf-8"
    print("\n".join(map(printable, lines)).encode(encoding, "backslashreplace").decode(encoding))


def print_table(rows: Sequence[Sequence[str]], left: Collection[int] = (0,)) -> None:
    """Print the columns in `left` flush left, and the others flush right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.ljust(widths[i]) if i in left else cell.rjust(widths[i])
            for i, cell in enumerate(row)
        )
        print_lines("  ".join(cells).rstrip())


def print_message(message: str) -> None:
    """Print one line to standard error, with `read_stream`'s parameters as the command's flags."""
    message = _OPTION.sub(_as_flag, " ".join(message.splitlines()))
    clear_progress_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
    print(f"{clear_progress_bar}{PROGRAM}: {printable(message)}", file=sys.stderr)


def _as_flag(match: re.Match[str]) -> str:
    return "--header or --no-header" if match[1] == "header" else f"--{match[1].replace('_', '-')}"


def show_warning(message: Any, *where: Any, **more: Any) -> None:
    print_message(f"warning: {message}")


def describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, ValueError):
        return str(error)
    return f"{type(error).__name__}: {error} (--traceback shows where)"
