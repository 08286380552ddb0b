"""Work out from the top of a delimited text its separator, its header and its first row."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any

from skstream_ep.io._source import check_width, show

# On a tie the comma loses, because it also turns up in numbers and in prose.
_SEPARATORS = "\t;|,"
_FIGURE = re.compile(r"\W{0,3}\d|[A-Za-z]{3,9}\.? \d{1,2}, \d{4}")
_EXPONENT = re.compile(r"[eE](?=[-+]?\d)")

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    width: int  # cells in a line, which may end in unnamed empty ones
    first_line: int
    header_text: str | None


def split_rows(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_layout(
    head: list[str],
    separator: str | None,
    header: bool | None,
    skip_lines: int,
    target: str | int | None,
    missing: Collection[str],
) -> Layout:
    """Lay out the table whose lines, after the `skip_lines` first, begin with `head`."""
    if head and (hint := re.fullmatch(r'"?sep=(.)"?[,;\s]*', head[0])):
        separator, head, skip_lines = separator or hint[1], head[1:], skip_lines + 1
    if not any(line.strip() for line in head):
        raise ValueError("it is empty")
    separator = separator or _find_separator(head)
    rows = _rows(head, separator, skip_lines)
    width = _usual_width(rows)
    if width < 2:
        raise ValueError(
            f"it has one column only, starting {show(head[0].strip())}; a table needs features "
            "and a target. If it has more, set `separator`"
        )
    check_width(max(_filled_width(cells[:width]) for _, cells in rows))
    top = _find_header(rows, width, header, target, missing)
    body = rows[top + 1 :] if top is not None else _below_titles(rows, width)
    if not body:
        raise ValueError("it has a header but no rows")
    used = max(_filled_width(cells[:width]) for _, cells in body)
    if top is None:
        return Layout(separator, [""] * used, width, body[0][0], None)
    line, names = rows[top]
    names = names[: _filled_width(names)]
    if used == len(names) + 1 == width and len(rows[top][1]) < width:
        _check_row_names(body, line)
        names = ["", *names]
    names += [""] * (used - len(names))
    return Layout(separator, names, width, body[0][0], head[line - skip_lines - 1])


def _rows(head: list[str], separator: str, offset: int = 0) -> list[Row]:
    """Split into numbered rows, without the empty ones."""
    rows: list[Row] = []
    reader = split_rows(head, separator)
    line = offset + 1
    try:
        for cells in reader:
            if any(cells := list(map(str.strip, cells))):
                rows.append((line, cells))
            line = offset + reader.line_num + 1  # type: ignore[attr-defined]
    except csv.Error:
        pass  # The wrong separator, or a fault that reading will report with its line.
    return rows


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(cells) for _, cells in rows)
    return max(widths, key=lambda width: (width > 1, widths[width], width), default=0)


def _filled_width(cells: list[str]) -> int:
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1]), 0)


def _find_separator(head: list[str]) -> str:
    def regularity(separator: str) -> float:
        rows = _rows(head, separator)
        width = _usual_width(rows)
        rows = rows[len(rows) // 2 :] if len(rows) > 20 else rows
        return sum(len(cells) == width for _, cells in rows) / len(rows) if width > 1 else 0

    def in_every_row(separator: str) -> bool:
        return all(len(cells) > 1 for _, cells in _rows(head, separator))

    scores = {s: (regularity(s), in_every_row(s)) for s in _SEPARATORS if s in "".join(head)}
    best = max(scores, key=scores.__getitem__, default=",")
    if scores.get(best, (0,))[0] < 0.3 and regularity(" ") > 0.9:
        return " "
    return best


def _find_header(
    rows: list[Row],
    width: int,
    header: bool | None,
    target: str | int | None,
    missing: Collection[str],
) -> int | None:
    """Return the header's index in `rows`, or None if the table has no header."""
    if header is False:
        return None
    full = [i for i, (_, cells) in enumerate(rows) if _could_be_header(cells, width)]
    if not full:
        return 0 if header else None
    evidence = _Evidence(rows, width, target, missing, full[0])
    above_data = filter(evidence.is_wordy, takewhile(evidence.may_be_above_data, full[:5]))
    top = max(above_data, key=evidence.merit, default=full[0])
    return top if header or len(rows) == 1 or evidence.is_header(top) else None


class _Evidence:
    """Compares the top rows with the columns below them. Rows are given by index."""

    def __init__(
        self, rows: list[Row], width: int, target: Any, missing: Collection[str], start: int
    ) -> None:
        self.rows, self.width, self.target, self.missing = rows, width, target, missing
        self.figure_columns = {
            position: set(cells)
            for position, cells in enumerate(self._columns((start + len(rows) + 1) // 2))
            if _mostly_figures([cell for cell in cells if cell not in missing])
        }

    def merit(self, index: int) -> tuple[bool, int, bool]:
        """Group names and units leave more gaps than a header; a title is set off from it."""
        line, cells = self.rows[index]
        is_set_off = all(below > line + 1 for below, _ in self.rows[index + 1 : index + 2])
        return self.names_target(index), sum(map(bool, cells)), not is_set_off

    def names_target(self, index: int) -> bool:
        if not isinstance(self.target, str) or self.target.isdigit():
            return False
        return self.target.casefold() in map(str.casefold, self.rows[index][1])

    def is_wordy(self, index: int) -> bool:
        """Whether the row has words over most figures or, failing any, words of its own only."""
        if self.figure_columns:
            return 2 * sum(self._words_over_figures(index)) > len(self.figure_columns)
        return not any(cell in column for cell, column in self._words_over_words(index))

    def may_be_above_data(self, index: int) -> bool:
        return self.is_wordy(index) or (
            bool(self.figure_columns) and all(self._words_over_figures(index))
        )

    def is_header(self, index: int) -> bool:
        line, cells = self.rows[index]
        if self.figure_columns and self.is_wordy(index):
            return True
        words = self._words_over_words(index)
        recurs = [cell in column for cell, column in words]
        if self.names_target(index) and not (recurs and all(recurs)):
            return True
        if not self.figure_columns:
            names = [cell for cell in cells if cell]
            return len(set(names)) == len(names) and 2 * sum(recurs) < len(recurs)
        # Data frames number the columns that have no name.
        figures = [cell for cell in cells if _FIGURE.match(cell)]
        counts_from = [i for i in (0, 1) if figures == [str(i + j) for j in range(len(figures))]]
        is_numbered = bool(counts_from) and len(figures) > 2 and not any(recurs)
        n_unique = 0 if any(recurs) else sum(_repeats(column) for _, column in words)
        n_signs = n_unique + sum(self._words_over_figures(index))
        if (n_unique and n_signs > 1) or (is_numbered and (n_signs or len(figures) > 5)):
            return True
        if n_signs or (is_numbered and counts_from == [0]):
            raise ValueError(f"cannot tell whether line {line} names the columns; set `header`")
        return False

    def _columns(self, start: int) -> list[tuple[str, ...]]:
        return list(zip(*(c for _, c in self.rows[start:] if len(c) == self.width), strict=True))

    def _present(self, index: int) -> list[tuple[int, str]]:
        return [(i, cell) for i, cell in enumerate(self.rows[index][1]) if cell not in self.missing]

    def _words_over_figures(self, index: int) -> list[bool]:
        return [
            not _is_like(cell, self.figure_columns[i])
            for i, cell in self._present(index)
            if i in self.figure_columns
        ]

    def _words_over_words(self, index: int) -> list[tuple[str, tuple[str, ...]]]:
        below = self._columns(index + 1)
        return [
            (cell, below[i])
            for i, cell in self._present(index)
            if i not in self.figure_columns and i < len(below)
        ]


def _is_like(cell: str, figures: set[str]) -> bool:
    return cell in figures or bool(_FIGURE.match(cell) and _marks([cell]) <= _marks(figures))


def _marks(cells: Iterable[str]) -> set[str]:
    """What tells "1st" or "=1+1" from the numbers below it. All letters count as one."""
    found = set(_EXPONENT.sub("", " ".join(cells))).difference(" .,'+-()\u2212\u00a0\u202f")
    return {"a" if mark.isalpha() else mark for mark in found if not mark.isdigit()}


def _repeats(column: tuple[str, ...]) -> bool:
    return 10 * len(set(column)) <= len(column)


def _could_be_header(cells: list[str], width: int) -> bool:
    """Tell a row from a title, which a spreadsheet may have padded with separators."""
    n_filled = sum(map(bool, cells))
    if len(cells) < width - 1 or _filled_width(cells) > width or cells[0].endswith(":"):
        return False
    return n_filled > (2 if width > 4 and not any(cells[2:]) else 1)


def _mostly_figures(cells: list[str]) -> bool:
    return 2 * sum(bool(_FIGURE.match(cell)) for cell in cells) > len(cells)


def _below_titles(rows: list[Row], width: int) -> list[Row]:
    """Without a header to mark the top, only lines that cannot be rows are passed over."""

    def is_title(row: Row) -> bool:
        first = row[1][0]
        is_padded = width > 3 and not any(row[1][1:])
        is_alone = (len(row[1]) == 1 or is_padded) and not _FIGURE.match(first)
        return is_alone or (first.startswith("#") and len(row[1]) != width)

    titles = list(takewhile(is_title, rows))
    if titles:
        warnings.warn(
            f"The table has no header and starts below line {titles[-1][0]}; "
            f"{show(titles[0][1][0])} was taken for a title",
            stacklevel=2,
        )
    return rows[len(titles) :]


def _check_row_names(body: list[Row], line: int) -> None:
    """R writes no name above its row names, which leaves the header one cell short."""
    firsts = [cells[0] for _, cells in islice(body, 100)]
    if len(set(firsts)) < len(firsts):
        raise ValueError(f"the header in line {line} has one name fewer than the rows have cells")
