"""The separator and quotes of a delimited text: CleverCSV finds them, and Arrow splits by them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skstream_ep.io._text import parse

_SEPARATORS = "\t;|,"
_SAMPLE_LENGTH = 2**14
_STAND_IN = "\x1f"  # for a separator of several bytes, which Arrow does not take


class SplitRows(NamedTuple):
    """The rows of a piece of text, padded to one width. A longer row is left empty."""

    cells: pa.Table
    widths: np.ndarray  # the cells that each really has
    starts: np.ndarray  # its first line, from 0
    n_lines: int  # without those of a last row whose quote is still open
    open_lines: int


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'

    @classmethod
    def find(cls, head: list[str], separator: str | None) -> Dialect:
        sample = "".join(head).replace("\0", "")
        marks = [separator] if separator else _candidates(sample)
        if len(marks) < 2 and ('"' in sample or "'" not in sample):
            return cls(marks[0] if marks else ",")
        from clevercsv import Detector  # takes longer to import than a small file takes to read

        found = Detector().detect(sample[:_SAMPLE_LENGTH].rsplit("\n", 1)[0], marks)
        quote = "'" if found and found.quotechar == "'" and '"' not in sample else '"'
        return cls(found.delimiter if found and found.delimiter else [*marks, ","][0], quote)

    def split(self, piece: str, width: int, nulls: Collection[str] = ()) -> SplitRows:
        separator = self.separator if self.separator.isascii() else _STAND_IN
        dialect = {"delimiter": separator, "quote_char": self.quote, "newlines_in_values": True}
        # The added line is a last row of its own, unless an open quote takes it in.
        text = self._without_padding(piece).replace(self.separator, separator) + "\n"
        cells, irregular, n_lines = parse(text, width, nulls, **dialect)
        n_rows = len(cells) + len(irregular) - 1
        irregular = [row for row in irregular if row.number <= n_rows]
        cells = cells[: n_rows - len(irregular)]
        widths, spans = np.full(n_rows, width), np.ones(n_rows, np.int64)
        at = [row.number - 1 for row in irregular]
        if irregular:
            widths[at] = [row.actual_columns for row in irregular]
            padded = "".join(
                (row.text + separator * (width - n) if n < width else "") + "\n"
                for row, n in zip(irregular, widths[at].tolist(), strict=True)
            )
            cells = pa.concat_tables([cells, parse(padded, width, nulls, **dialect)[0]])
            cells = cells.take(np.argsort(widths != width, kind="stable").argsort())
        if n_rows + 1 != n_lines:
            for column in cells.columns:
                spans += pc.count_substring(column, "\n").fill_null(0).to_numpy()
            spans[at] = [row.text.count("\n") + 1 for row in irregular]
        if separator != self.separator:
            columns = [pc.replace_substring(c, separator, self.separator) for c in cells.columns]
            cells = pa.table(columns, cells.column_names)
        n_closed = int(spans.sum())
        return SplitRows(cells, widths, spans.cumsum() - spans, n_closed, n_lines - 1 - n_closed)

    def is_empty_row(self, line: str) -> bool:
        return not re.sub(rf"{self.quote}\s*{self.quote}|{re.escape(self.separator)}|\s", "", line)

    def runaway_quote(self, piece: str) -> int | None:
        """The line of a quote that spans lines and is closed in the middle of a cell, if any."""
        for cell in re.finditer(self._quoted_cell, piece):
            if piece[cell.end() : cell.end() + 1] not in ("", "\n", self.separator) and (
                "\n" in cell[1]
            ):
                return piece.count("\n", 0, cell.start(1))
        return None

    @property
    def _quoted_cell(self) -> str:
        quote, separator = self.quote, re.escape(self.separator)
        return rf"(?<![^\n{separator}]) *+({quote}(?:[^{quote}]++|{quote}{quote})*+{quote}?)"

    def _without_padding(self, piece: str) -> str:
        """Remove spaces before a quoted cell, and runs of spaces that align columns."""
        if self.separator == " ":
            return re.sub(rf"(?m){self._quoted_cell}|^ +| +$|( ) +", r"\1\2", piece)
        is_padded = self.quote in piece and any(
            f"{mark} {self.quote}" in piece for mark in (self.separator, " ", "\n")
        )
        return re.sub(self._quoted_cell, r"\1", piece) if is_padded else piece


def _candidates(sample: str) -> list[str]:
    """Spaces and rare marks turn up in prose, so they count only if no likelier mark does."""
    lines = [line for line in re.sub(r'"[^"]*"', '""', sample).split("\n") if line.strip()] or [""]
    below_titles = lines[len(lines) // 2 :] if len(lines) > 20 else lines
    shares = {mark: np.mean([mark in line for line in below_titles]) for mark in _SEPARATORS + " "}
    usual = [mark for mark in _SEPARATORS if shares[mark] > 0.5]
    steady = [mark for mark in usual if len({line.count(mark) for line in lines}) == 1]
    return steady or usual or [mark for mark in shares if shares[mark]]
