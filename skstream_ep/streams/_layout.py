"""Work out from the top of a delimited text its separator, its header and its first row."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

from skstream_ep.streams._source import check_width, show

# On a tie the comma loses, because it also turns up in numbers and in prose.
_SEPARATORS = "\t;|,"
_FIGURE = re.compile(r"\W{0,3}\d|[A-Za-z]{3,9}\.? \d{1,2}, \d{4}")
_SAY_WHICH = "cannot tell whether line {} names the columns; set `header`"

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
    check_width(width - 1)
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
            if any(cells := [cell.strip() for cell in cells]):
                rows.append((line, cells))
            line = offset + reader.line_num + 1  # type: ignore[attr-defined]
    except csv.Error:
        pass  # The wrong separator, or a fault that reading will report with its line.
    return rows


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(cells) for _, cells in rows)
    return max(widths, key=lambda width: (width > 1, widths[width], width), default=0)


def _filled_width(cells: list[str]) -> int:
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)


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
    lower = [cells for _, cells in rows[(full[0] + len(rows) + 1) // 2 :] if len(cells) == width]
    figures = [
        position
        for position, cells in enumerate(zip(*lower, strict=True))
        if _mostly_figures([cell for cell in cells if cell not in missing])
    ]

    def n_words(index: int) -> int:
        cells = rows[index][1]
        cells = [cells[i] for i in figures if i < len(cells) and cells[i] not in missing]
        return sum(not _FIGURE.match(cell) for cell in cells)

    def names_target(index: int) -> bool:
        return (
            isinstance(target, str)
            and not target.isdigit()
            and target.casefold() in map(str.casefold, rows[index][1])
        )

    # Group names may stand above the header and units below it; both leave more gaps.
    wordy = list(takewhile(lambda i: 2 * n_words(i) > len(figures), full[:5])) or full[:1]
    top = max(wordy, key=lambda i: (names_target(i), sum(map(bool, rows[i][1]))))
    line, cells = rows[top]
    if header or 2 * n_words(top) > len(figures) or len(rows) == 1:
        return top
    numbered = [cell for cell in cells if cell.isdigit()]
    if len(numbered) > 2 and numbered == [str(i) for i in range(len(numbered))]:
        return top
    below = [other for _, other in rows[top + 1 :] if len(other) == width]
    words = [
        (cells[position], column)
        for position, column in enumerate(zip(*below, strict=True))
        if position not in figures and position < len(cells) and cells[position] not in missing
    ]
    recurs = [cell in column for cell, column in words]
    if names_target(top) and not (recurs and all(recurs)):
        return top
    if not figures:
        is_unique = len(set(cells)) == len(cells)
        return top if is_unique and 2 * sum(recurs) < len(recurs) else None
    repetitive = any(10 * len(set(column)) <= len(column) for _, column in words)
    if n_words(top) or (repetitive and not any(recurs)):
        raise ValueError(_SAY_WHICH.format(line))
    return None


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
        is_alone = len(row[1]) == 1 and width > 1 and not _FIGURE.match(first)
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
