"""CSV, TSV and their kin, as tables of text."""

import re
from collections import Counter
from collections.abc import Collection, Generator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skstream_ep.io._dialect import Dialect, SplitRows
from skstream_ep.io._header import TextRow, below_titles, filled_width, find_header
from skstream_ep.io._source import MAX_COLUMNS, Chunk, check_width, show
from skstream_ep.io._text import MAX_LINE_LENGTH, TextFile

_HEAD_LINES, _LEAST_HEAD_LINES, _HEAD_LENGTH = 200, 30, 2**18
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum)\W*", re.IGNORECASE)


class DelimitedFile(TextFile):
    """`expected` are column names known in advance, which point to the header."""

    def __init__(
        self,
        path: Path,
        encoding: str,
        separator: str | None,
        header: bool | None,
        skip_lines: int,
        expected: Collection[str],
        missing: Collection[str],
    ) -> None:
        super().__init__(path, encoding)
        self.header_text = ""
        head = self._top_lines(skip_lines)
        if head and (hint := re.fullmatch(r'"?sep=([^"\n])"?[,;\s]*', head[0])):
            separator, head, skip_lines = separator or hint[1], head[1:], skip_lines + 1
        if not any(map(str.strip, head)):
            raise ValueError("it is empty")
        self.dialect = Dialect.find(head, separator)
        self.separator = self.dialect.separator
        rows = self._rows(head, skip_lines + 1)
        widths = Counter(len(row.cells) for row in rows)
        # Cells in a line, which may end in unnamed empty ones.
        self.width = width = max(widths, key=lambda width: (width > 1, widths[width], width))
        top = None if header is False else find_header(rows, width, bool(header), expected, missing)
        body = below_titles(rows, width) if top is None else rows[top + 1 :]
        n_used = max((filled_width(row.cells[:width]) for row in body), default=0)
        self.first_line = body[0].line if body else rows[-1].line + 1
        if top is not None:
            line, cells = rows[top]
            self.names, self.header_text = cells[: filled_width(cells)], head[line - skip_lines - 1]
            self.width = max(width, len(self.names))
            # R writes no name above its row names, which leaves the header one cell short.
            if len(cells) == len(self.names) == n_used - 1 == width - 1:
                if len({row.cells[0] for row in body}) < len(body):
                    raise ValueError(f"the header in line {line} has fewer names than the rows")
                self.names.insert(0, "")
        self.names += [""] * (n_used - len(self.names))
        check_width(len(self.names))
        if not self.names:
            raise ValueError("it holds no table")

    def _top_lines(self, skip_lines: int) -> list[str]:
        head: list[str] = []
        length = 0
        for line in islice(self.read(skip_lines), _HEAD_LINES):
            head.append(line)
            length += len(line)
            if length >= _HEAD_LENGTH and len(head) >= _LEAST_HEAD_LINES:
                break
        if head and head[0].count("\0") > 1:
            raise ValueError("it is not plain text; if it was saved as UTF-16, set `encoding`")
        if next((s for s in head if s.strip()[:1] not in "%"), "").lower().startswith("@relation"):
            raise ValueError("it is ARFF, so its name must end in .arff")
        return head

    def _rows(self, head: list[str], first_line: int) -> list[TextRow]:
        """The rows at the top that are not empty, each with as many cells as it has."""
        text = "".join(head)
        split = self.dialect.split(text, min(head[-1].count(self.dialect.separator) + 1, 200))
        if (width := int(split.widths.max(initial=0))) > split.cells.num_columns:
            check_width(width, spare=MAX_COLUMNS)  # for padding; the names are counted later
            split = self.dialect.split(text, width)
        cells, widths, starts, n_lines, n_open = split
        joined = pc.utf8_trim_whitespace(pa.chunked_array(c.combine_chunks() for c in cells))
        grid = joined.to_numpy().reshape(cells.num_columns, -1).T.tolist()
        rows = zip((starts + first_line).tolist(), grid, widths, strict=True)
        filled = [TextRow(line, row[:n]) for line, row, n in rows if any(row)]
        if not filled:
            raise _open_quote(first_line + n_lines) if n_open else ValueError("it is empty")
        return filled

    def chunks(self) -> Generator[Chunk]:
        line, unfinished, chunk = self.first_line, "", None
        for piece in self.pieces(line, self.width):
            piece = unfinished + piece
            split = self.dialect.split(piece, self.width, self.nulls)
            cells, lines = self._table_rows(split, piece, line)
            line += split.n_lines
            self.reached(line - 1)
            if len(lines):
                yield (chunk := Chunk(cells, lines))
            unfinished = piece.split("\n", split.n_lines)[-1] if split.open_lines else ""
            if len(unfinished) > MAX_LINE_LENGTH:
                break
        if unfinished:
            raise _open_quote(line)
        if chunk:
            _refuse_totals(chunk)

    def _table_rows(self, split: SplitRows, piece: str, line: int) -> tuple[pa.Table, np.ndarray]:
        """Pass over empty rows, and refuse those that are no rows of the table."""
        cells, widths, starts, n_lines, _ = split
        n_names, is_row = len(self.names), np.ones(len(starts), bool)
        if n_lines > len(starts) and (runaway := self.dialect.runaway_quote(piece)) is not None:
            raise _open_quote(line + runaway)
        # Some programs leave out the separators that only pad a line.
        misfits = (widths < n_names) | (widths > self.width)
        suspects = self._is_blank_or_name(cells, 0)
        if suspects.any():
            suspects &= self._is_blank_or_name(cells, n_names - 1)
        suspects |= misfits
        texts = piece.split("\n") if suspects.any() else []
        for row in np.flatnonzero(suspects).tolist():
            text, place = texts[starts[row]], f"line {line + starts[row]}"
            if self.dialect.is_empty_row(text):
                is_row[row] = False
            elif text.lstrip("\ufeff") + "\n" == self.header_text and re.search(r"[^\W\d]", text):
                raise ValueError(f"{place} repeats the header, as if files had been joined")
            elif misfits[row]:
                raise ValueError(
                    f"{place} should have {self.width} cells, but has {widths[row]}: {show(text)}"
                )
        for padding in cells.columns[n_names:]:
            if (row := pc.index(pc.match_substring_regex(padding, r"\S"), True).as_py()) >= 0:
                raise ValueError(
                    f"line {line + starts[row]} has {show(padding[row])} beyond the table's "
                    f"{n_names} columns"
                )
        cells = cells.select(range(n_names)) if n_names < self.width else cells
        return cells if is_row.all() else cells.filter(is_row), line + starts[is_row]

    def _is_blank_or_name(self, cells: pa.Table, position: int) -> np.ndarray:
        wanted = pa.array([None, "", self.names[position]], pa.string())
        return pc.is_in(pc.ascii_trim(cells.column(position), " \t"), wanted).to_numpy().copy()


def _open_quote(line: int) -> ValueError:
    return ValueError(f"line {line} opens a quote that is not properly closed")


def _refuse_totals(chunk: Chunk) -> None:
    for column in chunk.cells.itercolumns():
        if cell := column[-1].as_py():
            if _TOTAL.fullmatch(cell) and pc.index(column, cell).as_py() == len(column) - 1:
                raise ValueError(f"line {chunk.lines[-1]} is a row of totals; remove it")
            return
