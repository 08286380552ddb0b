"""Text files, read in pieces of whole lines and split into cells by Arrow."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Collection, Iterator
from io import TextIOWrapper
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from skstream_ep.io._source import TableFile

MAX_LINE_LENGTH = 2**24
PIECE_LENGTH, PIECE_PER_COLUMN = 2**20, 4096
COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class TextFile(TableFile):
    def __init__(self, path: Path, encoding: str) -> None:
        super().__init__(path)
        self.encoding, self._unpack = encoding, COMPRESSED.get(path.suffix.lower())
        self._n_bytes = path.stat().st_size

    def read(self, skip_lines: int = 0, size: int = 0) -> Iterator[str]:
        """Yield `size` characters and the rest of their line, always ending in a line feed."""
        with self.path.open("rb") as file:
            text = TextIOWrapper(self._unpack(file) if self._unpack else file, self.encoding)
            for number in count():
                piece = self._decoded(text, size if number >= skip_lines else 0)
                if not (piece := piece.removeprefix("\ufeff") if number == 0 else piece):
                    return
                if number >= skip_lines:
                    self._n_bytes_read, self._has_line_end = file.tell(), piece.endswith("\n")
                    yield piece if self._has_line_end else piece + "\n"

    def pieces(self, first_line: int, width: int) -> Iterator[str]:
        size = min(max(PIECE_LENGTH, PIECE_PER_COLUMN * width), MAX_LINE_LENGTH)
        return self.read(first_line - 1, size)

    def reached(self, line: int) -> None:
        """Note the line on which the latest piece ends."""
        self.last_line = line * self._n_bytes / self._n_bytes_read
        if not self._has_line_end:
            self.unfinished_line = line

    def _decoded(self, text: TextIOWrapper, size: int) -> str:
        try:
            start, end = text.read(size), text.readline(MAX_LINE_LENGTH)
        except UnicodeDecodeError as error:
            near = bytes(error.object[max(error.start - 12, 0) : error.end + 12])
            raise ValueError(
                f"it is not {self.encoding} text near {near!r}; set `encoding` to the one it was "
                "saved in, such as cp1252 or utf-16"
            ) from error
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(f"it is damaged or cut short ({error})") from error
        if len(end) == MAX_LINE_LENGTH:
            raise ValueError(f"a line is longer than the limit of {MAX_LINE_LENGTH:,} characters")
        return start + end

    def may_hold_long_numbers(self, positions: Collection[int]) -> bool:
        """Search the bytes, which is far quicker than parsing. Unpacking would take too long."""
        openers = list(f"\n\r\t\"' -{self.separator or ','}".encode())
        with self.path.open("rb") as file:
            while not self._unpack and (data := file.read(2**17) + file.readline(2**17)):
                codes = np.frombuffer(b"\n" + data + b"\n", np.uint8)
                starts_run = is_digit = codes - ord("0") < 10
                for length in 1, 2, 4, 8:  # doubled each time, to 16 digits
                    starts_run = starts_run[:-length] & starts_run[length:]
                at = np.flatnonzero(starts_run[1:] & ~is_digit[:-16]) + 1
                is_long = is_digit[at + 16] | (codes[at] == ord("9"))
                if is_long.any() and np.isin(codes[at[is_long] - 1], openers).any():
                    return True
        return False


def parse(
    piece: str, width: int, nulls: Collection[str], **dialect: Any
) -> tuple[pa.Table, list[csv.InvalidRow], int]:
    """Return the rows that have `width` cells, the others, and the number of lines."""
    irregular = []

    def set_aside(row: csv.InvalidRow) -> str:
        irregular.append(row)
        return "skip"

    data, names = piece.encode(), [str(position) for position in range(width)]
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(ignore_empty_lines=False, invalid_row_handler=set_aside, **dialect),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=list(nulls),
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    return table, irregular, int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
