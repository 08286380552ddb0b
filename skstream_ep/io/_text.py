"""Text files, read in pieces of whole lines and split into cells by Arrow."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import csv

MAX_LINE_LENGTH = 2**24
PIECE_LENGTH, PIECE_PER_COLUMN = 2**20, 4096
COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class TextReader:
    """Decoded text in which every line ends in a line feed."""

    def __init__(self, file: BinaryIO, path: Path, encoding: str) -> None:
        self._file, self._size = file, max(path.stat().st_size, 1)
        unpack = COMPRESSED.get(path.suffix.lower())
        self._text = TextIOWrapper(unpack(file) if unpack else file, encoding)
        self._is_at_top = True

    def line(self, start: str = "") -> str:
        """The next line, or "" at the end. `start` is text that was read before it."""
        line = self._text.readline(MAX_LINE_LENGTH)
        if len(line) == MAX_LINE_LENGTH:
            raise ValueError(f"a line is longer than the limit of {MAX_LINE_LENGTH:,} characters")
        was_at_top, self._is_at_top = self._is_at_top, False
        return (start + line).removeprefix("\ufeff") if was_at_top else start + line

    def skip(self, n_lines: int) -> None:
        for _ in range(n_lines):
            if not self.line():
                break

    def pieces(self, width: int) -> Iterator[tuple[str, float, bool]]:
        """Yield whole lines, the share of the file read, and whether a line end was added."""
        size = min(max(PIECE_LENGTH, PIECE_PER_COLUMN * width), MAX_LINE_LENGTH)
        while piece := self.line(self._text.read(size)):
            is_open = not piece.endswith("\n")
            yield piece + "\n" * is_open, self._file.tell() / self._size, is_open


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextReader]:
    with path.open("rb") as file:
        try:
            reader = TextReader(file, path, encoding)  # held here until the file is closed
            yield reader
        except UnicodeDecodeError as error:
            near = bytes(error.object[max(error.start - 12, 0) : error.end + 12])
            raise ValueError(
                f"it is not {encoding} text near {near!r}; set `encoding` to the one it was "
                "saved in, such as cp1252 or utf-16"
            ) from error
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(f"it is damaged or cut short ({error})") from error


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
