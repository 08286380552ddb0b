"""CSV, TSV and their kin, as tables of text."""

import csv
import re
from collections.abc import Collection, Iterator
from functools import partial, reduce
from itertools import chain
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc

from skstream_ep.io._layout import Layout, find_layout, split_rows
from skstream_ep.io._source import (
    Record,
    Source,
    open_text,
    parse_plain,
    read_line,
    show,
    split_lines,
    tabulate,
    whole_lines,
)

_HEAD_LINES = 200
_HEAD_LENGTH = 2**18
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum)\W*", re.IGNORECASE)


def open_delimited(
    path: Path,
    encoding: str,
    separator: str | None,
    header: bool | None,
    skip_lines: int,
    target: str | int | None,
    missing: Collection[str],
) -> Source:
    with open_text(path, encoding) as text:
        _skip(text, skip_lines)
        head = _read_head(text)
    if head and head[0].count("\0") > 1:
        raise ValueError(
            "it is not plain text; if it was saved as UTF-16, set `encoding` to utf-16"
        )
    if next((line for line in head if line.strip()[:1] not in "%"), "").lower().startswith("@rel"):
        raise ValueError("it is ARFF, so its name must end in .arff")
    layout = find_layout(head, separator, header, skip_lines, target, missing)
    return Source(
        layout.names,
        partial(_chunks, path, encoding, layout, missing),
        unnamed_index=not layout.names[0] and all(layout.names[1:]) and len(layout.names) > 2,
        separator=layout.separator,
    )


def _skip(text: TextIO, n_lines: int) -> None:
    for _ in range(n_lines):
        if not read_line(text):
            break


def _read_head(text: TextIO) -> list[str]:
    head: list[str] = []
    length = 0
    while len(head) < _HEAD_LINES and (length < _HEAD_LENGTH or len(head) < 30):
        if not (line := read_line(text)):
            break
        head.append(line if head else line.removeprefix("\ufeff"))
        length += len(line)
    return head


def _chunks(
    path: Path, encoding: str, layout: Layout, missing: Collection[str]
) -> Iterator[pa.Table]:
    last = None
    with open_text(path, encoding) as text:
        _skip(text, layout.first_line - 1)
        for table in _Parser(text, layout, missing).tables():
            if last is not None:
                yield last
            last = _without_padding(table, len(layout.names))
    if last is not None:
        _refuse_totals(last)
        yield last


class _Parser:
    """Arrow parses regular stretches; `csv`, which can count lines, takes the others."""

    def __init__(self, text: TextIO, layout: Layout, missing: Collection[str]) -> None:
        self.text, self.layout, self.missing = text, layout, missing
        self.line = layout.first_line

    def tables(self) -> Iterator[pa.Table]:
        for piece in whole_lines(self.text, self.layout.width):
            if self.line == 1:
                piece = piece.removeprefix("\ufeff")
            table = self._parse_regular(piece)
            self._refuse_second_header(piece, table)
            if table is None:
                yield from tabulate(self._records(piece), self.layout.width, self.missing)
            else:
                self.line += table.num_rows
                yield table

    def _parse_regular(self, piece: str) -> pa.Table | None:
        separator = self.layout.separator
        if separator == " " or not separator.isascii():
            return None
        if '"' in piece:
            last_line = piece[piece.rfind("\n", 0, -1) + 1 :]
            if f'{separator} "' in piece or '  "' in piece or not self._is_complete([last_line]):
                return None
        table = parse_plain(piece, self.layout.width, self.line, self.missing, delimiter=separator)
        if table is not None and all(column.null_count for column in table.columns[:-1]):
            is_empty = reduce(pc.and_, map(pc.is_null, table.columns[:-1]))
            if pc.any(is_empty).as_py():
                return None
        return table

    def _is_complete(self, lines: list[str]) -> bool:
        try:
            list(split_rows(lines, self.layout.separator, strict=True))
        except csv.Error:
            return False
        return True

    def _records(self, piece: str) -> Iterator[Record]:
        """Split `piece`, and read on while a quoted value runs past its end."""
        width, end = self.layout.width, self.line + piece.count("\n")
        taken: list[str] = []

        def lines() -> Iterator[str]:
            # The added last line exposes a quote that is still open when the file ends.
            for line in chain(split_lines(piece), iter(partial(read_line, self.text), ""), "\n"):
                taken.append(line)
                yield line

        rows = split_rows(lines(), self.layout.separator)
        while self.line < end:
            try:
                cells = next(rows)
            except csv.Error as error:
                raise ValueError(
                    f"line {self.line} has a quote that is never closed, or too long a value "
                    f"({error})"
                ) from error
            if len(taken) > 1 and not self._is_complete(taken):
                raise ValueError(f"line {self.line} opens a quote that is not properly closed")
            if any(map(str.strip, cells)):
                # Some programs leave out the separators that only pad a line.
                if not len(self.layout.names) <= len(cells) <= width:
                    raise ValueError(
                        f"line {self.line} should have {width} cells, but has {len(cells)}: "
                        f"{show(taken[0].strip())}"
                    )
                yield self.line, cells + [""] * (width - len(cells))
            self.line += len(taken)
            taken.clear()

    def _refuse_second_header(self, piece: str, table: pa.Table | None) -> None:
        header = self.layout.header_text
        if header is None:
            return
        if table is not None and not pc.any(pc.equal(table[0], self.layout.names[0])).as_py():
            return
        if (found := ("\n" + piece).find("\n" + header)) >= 0:
            line = self.line + piece.count("\n", 0, found)
            raise ValueError(f"line {line} repeats the header, as if files had been joined")


def _without_padding(table: pa.Table, n_names: int) -> pa.Table:
    for position in range(n_names, table.num_columns - 1):
        filled = pc.not_equal(pc.utf8_trim_whitespace(table[position]), "")
        if (row := pc.index(filled, True).as_py()) >= 0:
            raise ValueError(
                f"line {table['line'][row]} has {show(table[position][row])} "
                f"beyond the table's {n_names} columns"
            )
    return table.select([*range(n_names), table.num_columns - 1])


def _refuse_totals(table: pa.Table) -> None:
    for column in table.columns[:-1]:
        if (cell := column[-1].as_py()) is None:
            continue
        if _TOTAL.fullmatch(cell) and pc.index(column, cell).as_py() == len(column) - 1:
            raise ValueError(f"line {table['line'][-1]} is a row of totals; remove it")
        return
