"""Tables, warnings and errors as the terminal shows them."""

import json
import re
import sys
from collections.abc import Collection, Sequence
from math import isfinite
from typing import Any

from skstream_ep.cli._arguments import FILE_OPTIONS, PROGRAM

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FLAGS = (*FILE_OPTIONS, "allow_absent", "add_columns", "keep")
_OPTION = re.compile(f"`({'|'.join(_FLAGS)})`")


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


def print_json(records: list[dict[str, Any]]) -> None:
    """Print a list of objects. JSON has only null for NaN and infinity."""
    records = [
        {key: None if isinstance(x, float) and not isfinite(x) else x for key, x in record.items()}
        for record in records
    ]
    print(json.dumps(records, indent=2))


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def listed(names: Sequence[Any], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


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
