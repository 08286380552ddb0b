"""Tell a table's header from the titles above it and the rows below it."""

import re
import warnings
from collections.abc import Collection, Iterable
from functools import cache
from itertools import islice, takewhile
from typing import NamedTuple

from skstream_ep.io._source import show

_FIGURE = re.compile(r"\W{0,3}\d|[A-Za-z]{3,9}\.? \d{1,2}, \d{4}")
_EXPONENT = re.compile(r"[eE](?=[-+]?\d)")
_UNNAMED = re.compile(r"column\d+")
_MAX_COMPARED = 200  # columns


class TextRow(NamedTuple):
    line: int
    cells: list[str]


def filled_width(cells: list[str]) -> int:
    n = len(cells)
    while n and not cells[n - 1]:
        n -= 1
    return n


def find_header(
    rows: list[TextRow],
    width: int,
    is_certain: bool,
    expected: Collection[str],
    missing: Collection[str],
) -> int | None:
    """Return the header's index in `rows`, or None. `expected` are names that it should hold."""
    missing, wanted = set(missing), {name.casefold() for name in expected}
    full = list(islice((i for i, row in enumerate(rows) if _could_be_header(row.cells, width)), 20))
    n_wanted = {i: len(wanted.intersection(map(str.casefold, rows[i].cells))) for i in full}
    if not full:
        return 0 if is_certain else None
    if n_wanted[top := max(full, key=n_wanted.__getitem__)] > 1:
        return top
    if len(wanted) > 1 and not is_certain and all(map(_UNNAMED.fullmatch, wanted)):
        return None  # like the file that the schema comes from
    figures = {
        position: set(cells)
        for position, cells in enumerate(_columns(rows[(full[0] + len(rows) + 1) // 2 :], width))
        if _mostly_figures([cell for cell in cells if cell not in missing][:25])
    }

    @cache
    def compare(index: int) -> tuple[list[bool], list[bool], int]:
        """Which cells differ from the figures below, which words recur, and how many stand out."""
        below = _columns(rows[index + 1 :], width)
        cells = {i: cell for i, cell in enumerate(rows[index].cells) if cell not in missing}
        unlike = [not _is_like(cells[i], figures[i]) for i in figures if i in cells]
        words = [(cells[i], c) for i, c in enumerate(below) if i in cells and i not in figures]
        n_repetitive = sum(10 * len(set(column)) <= len(column) for _, column in words)
        return unlike, [word in column for word, column in words], n_repetitive

    def is_wordy(index: int) -> bool:
        unlike, recurs, _ = compare(index)
        return 2 * sum(unlike) > len(figures) if figures else not any(recurs)

    def merit(index: int) -> tuple[int, int, bool]:
        """Group names and units leave more gaps than a header; a title is set off from it."""
        touches = any(row.line == rows[index].line + 1 for row in rows[index + 1 : index + 2])
        return n_wanted[index], sum(map(bool, rows[index].cells)), touches

    above_data = takewhile(lambda i: is_wordy(i) or (figures and all(compare(i)[0])), full[:5])
    top = max(filter(is_wordy, above_data), key=merit, default=full[0])
    (line, cells), (unlike, recurs, n_repetitive) = rows[top], compare(top)
    is_named = n_wanted[top] and not (recurs and all(recurs))
    if is_certain or len(rows) == 1 or is_named or (figures and is_wordy(top)):
        return top
    if not figures:
        names = [cell for cell in cells if cell]
        return top if len(set(names)) == len(names) and 2 * sum(recurs) < len(recurs) else None
    # Data frames number the columns that have no name.
    numbers = [cell for cell in cells if _FIGURE.match(cell)]
    counts_from = [i for i in (0, 1) if numbers == [str(i + j) for j in range(len(numbers))]]
    is_numbered = bool(counts_from) and len(numbers) > 2 and not any(recurs)
    n_unique = 0 if any(recurs) else n_repetitive
    n_signs = n_unique + sum(unlike)
    if (n_unique and n_signs > 1) or (is_numbered and (n_signs or len(numbers) > 5)):
        return top
    if n_signs or (is_numbered and counts_from == [0]):
        raise ValueError(f"cannot tell whether line {line} names the columns; set `header`")
    return None


def below_titles(rows: list[TextRow], width: int) -> list[TextRow]:
    """Without a header to mark the top, only lines that cannot be rows are passed over."""

    def is_title(row: TextRow) -> bool:
        first, *others = row.cells
        is_alone = (width > 1 and not others) or (width > 3 and not any(others))
        is_comment = first.startswith("#") and len(row.cells) != width
        return is_comment or (is_alone and not _FIGURE.match(first))

    if titles := list(takewhile(is_title, rows)):
        warnings.warn(
            f"The table has no header and starts below line {titles[-1].line}; "
            f"{show(titles[0].cells[0])} was taken for a title",
            stacklevel=2,
        )
    return rows[len(titles) :]


def _could_be_header(cells: list[str], width: int) -> bool:
    """Tell a row from a title, which a spreadsheet may have padded with separators."""
    if len(cells) < width - 1 or filled_width(cells) > width or cells[0].endswith(":"):
        return False
    return width == 1 or sum(map(bool, cells)) > (2 if width > 4 and not any(cells[2:]) else 1)


def _columns(rows: list[TextRow], width: int) -> list[tuple[str, ...]]:
    return list(zip(*(c[:_MAX_COMPARED] for _, c in rows if len(c) == width), strict=True))


def _mostly_figures(cells: list[str]) -> bool:
    return 2 * sum(bool(_FIGURE.match(cell)) for cell in cells) > len(cells)


def _is_like(cell: str, figures: set[str]) -> bool:
    return cell in figures or bool(_FIGURE.match(cell) and _marks([cell]) <= _marks(figures))


def _marks(cells: Iterable[str]) -> set[str]:
    """What tells "1st" or "=1+1" from the numbers below it. All letters count as one."""
    found = set(_EXPONENT.sub("", " ".join(cells))).difference(" .,'+-()\u2212\u00a0\u202f")
    return {"a" if mark.isalpha() else mark for mark in found if not mark.isdigit()}
