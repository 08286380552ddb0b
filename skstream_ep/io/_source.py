"""What the readers of the three file formats have in common."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

MAX_COLUMNS = 10_000
MAX_LINE_LENGTH = 2**24
BATCH_CELLS = 500_000
PIECE_LENGTH, PIECE_PER_COLUMN = 2**20, 4096
COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

Record = tuple[int, Sequence[str | None]]


@dataclass
class Source:
    """A table on disk, which can be read from the top any number of times.

    `chunks()` yields tables with one column for each name, then one of line numbers.
    `declared` maps a column's position to its converter, where the format states types.
    """

    names: list[str]
    chunks: Callable[[], Iterator[pa.Table]]
    declared: dict[int, Any] = field(default_factory=dict)
    unnamed_index: bool = False
    separator: str | None = None
    position: str = "line"
    n_rows: int | None = None


class BadValue(Exception):
    """A cell that cannot be read. The caller knows its column and its line."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row

    def located(self, name: str, lines: pa.Array, position: str) -> ValueError:
        return ValueError(f"{position} {lines[self.row]}, column {show(name)}: {self}")


def show(value: Any) -> str:
    """Quote a piece of the file for a one-line message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def refuse(values: pa.Array, bad: Any, problem: str) -> None:
    """Raise for the first value that the mask `bad` marks, if any."""
    row = pc.index(pa.array(bad), True).as_py()
    if row >= 0:
        raise BadValue(row, f"{show(values[row])} {problem}")


def check_width(width: int) -> None:
    if width > MAX_COLUMNS + 1:
        raise ValueError(f"it has {width:,} columns; the limit is {MAX_COLUMNS:,} and the target")


def blank_out(values: pa.Array, missing: Collection[Any]) -> pa.Array:
    if not missing:
        return values
    return pc.if_else(pc.is_in(values, pa.array(list(missing), values.type)), None, values)


def trimmed(values: pa.Array, missing: Collection[str]) -> pa.Array:
    return blank_out(pc.utf8_trim_whitespace(values), missing)


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    opener = COMPRESSED.get(path.suffix.lower(), open)
    with opener(path, "rt", encoding=encoding) as text:
        try:
            yield text
        except UnicodeDecodeError as error:
            near = bytes(error.object[max(error.start - 12, 0) : error.end + 12])
            raise ValueError(
                f"it is not {encoding} text near {near!r}; set `encoding` to the one it was "
                "saved in, such as cp1252 or utf-16"
            ) from error
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(f"it is damaged or cut short ({error})") from error


def read_line(text: TextIO) -> str:
    line = text.readline(MAX_LINE_LENGTH)
    if len(line) == MAX_LINE_LENGTH:
        raise ValueError(f"a line is longer than the limit of {MAX_LINE_LENGTH:,} characters")
    return line


def whole_lines(text: TextIO, width: int) -> Iterator[str]:
    """Cut a text into pieces that end at a line end and are large enough to parse quickly."""
    size = min(max(PIECE_LENGTH, PIECE_PER_COLUMN * width), MAX_LINE_LENGTH)
    while piece := text.read(size):
        piece += read_line(text)
        yield piece if piece.endswith("\n") else piece + "\n"


def split_lines(piece: str) -> StringIO:
    """Iterate over lines; `str.splitlines` would also break at form feeds and the like."""
    return StringIO(piece, newline="\n")


def parse_plain(
    piece: str, width: int, first_line: int, missing: Collection[str], **dialect: Any
) -> pa.Table | None:
    """Parse lines of exactly one full row each with Arrow. Return None for anything else."""
    data = piece.encode()
    names = [str(position) for position in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(**dialect),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=list(missing),
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    n_lines = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
    if table.num_rows != n_lines:
        return None
    return table.append_column("line", pa.array(np.arange(first_line, first_line + n_lines)))


def tabulate(records: Iterator[Record], width: int, missing: Collection[str]) -> Iterator[pa.Table]:
    """Gather rows that were split one by one into tables like those of `parse_plain`."""
    while batch := list(islice(records, max(BATCH_CELLS // width, 200))):
        lines, rows = zip(*batch, strict=True)
        columns = [pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)]
        table = pa.table({str(i): blank_out(cells, missing) for i, cells in enumerate(columns)})
        yield table.append_column("line", pa.array(lines, pa.int64()))


def in_batches(chunks: Iterator[pa.Table], n_rows: int) -> Iterator[list[pa.Array]]:
    """Regroup to `n_rows` rows at a time, so that nothing depends on how the file was cut."""
    held: list[pa.Table] = []
    n_held = 0
    for chunk in chunks:
        held.append(chunk)
        n_held += chunk.num_rows
        while n_held >= n_rows:
            table = pa.concat_tables(held)
            yield _arrays(table.slice(0, n_rows))
            held, n_held = [table.slice(n_rows)], n_held - n_rows
    if n_held:
        yield _arrays(pa.concat_tables(held))


def _arrays(table: pa.Table) -> list[pa.Array]:
    return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
