"""What the readers of the three file formats have in common."""

from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MAX_COLUMNS = 10_000
BATCH_CELLS, MAX_BATCH_ROWS, SAMPLE_ROWS = 500_000, 20_000, 5000


class Chunk(NamedTuple):
    """Consecutive rows as the file holds them."""

    cells: pa.Table
    lines: np.ndarray

    def column(self, position: int | None) -> pa.Array:
        """One column as one array. A column that the file lacks is empty."""
        if position is None:
            return pa.nulls(len(self.lines), pa.string())
        column = self.cells.column(position)
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


@dataclass
class TableFile:
    """A table on disk, which can be read from the top any number of times."""

    path: Path
    names: list[str] = field(default_factory=list)
    declared: dict[int, Any] = field(default_factory=dict)  # converters, if the format has types
    nulls: Collection[str] = ("",)  # what the parser may read as null, to spare the converters
    n_rows: int | None = None
    separator: str | None = None
    place: str = "line"  # what a message calls a row
    last_line: float = 1  # an estimate, until the end has been read
    unfinished_line: int | None = None  # the last one, if it has no line end

    def chunks(self) -> Generator[Chunk]:
        raise NotImplementedError

    def may_hold_long_numbers(self, positions: Collection[int]) -> bool:
        """Whether these columns are worth searching for whole numbers that a float would round."""
        raise NotImplementedError

    @property
    def batch_rows(self) -> int:
        return min(max(BATCH_CELLS // len(self.names), 500), MAX_BATCH_ROWS)

    def open(self) -> None:
        """Read the first rows into `sample`. `rest` hands them out again, and goes on."""
        self._sample_rows = n_rows = min(max(BATCH_CELLS // len(self.names), 200), SAMPLE_ROWS)
        self._reading, self._head = self.chunks(), list[Chunk]()
        for chunk in self._reading:
            self._head.append(chunk)
            if sum(len(each.lines) for each in self._head) >= n_rows:
                break
        if not self._head:
            no_cells = pa.table([pa.nulls(0, pa.string())] * len(self.names), self.names)
            self._head.append(Chunk(no_cells, np.arange(0)))
        self.sample = next(in_batches(self._head, n_rows), self._head[0])

    def sample_and_all(self) -> Iterator[Chunk]:
        """The sample and then, if there is more, the whole file in a pass of its own."""
        yield self.sample
        if len(self.sample.lines) == self._sample_rows:
            yield from in_batches(self.chunks(), self.batch_rows)

    def rest(self) -> Iterator[Chunk]:
        while self._head:
            yield self._head.pop(0)
        yield from self._reading

    def close(self) -> None:
        self._reading.close()


class BadValue(ValueError):
    """A cell that cannot be read. The caller knows its column and its line.

    With `is_misfit`, the column could be read as categories, which the caller may suggest.
    """

    def __init__(self, row: int, problem: str, is_misfit: bool = False) -> None:
        super().__init__(problem)
        self.row, self.is_misfit = row, is_misfit


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {path.name}: {error}") from error.__cause__


def show(value: Any) -> str:
    """Quote a piece of the file for a one-line message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def refuse(values: pa.Array, bad: Any, problem: str, is_misfit: bool = False) -> None:
    """Raise for the first value that the mask `bad` marks, if any."""
    row = pc.index(pa.array(bad), True).as_py()
    if row >= 0:
        raise BadValue(row, f"{show(values[row])} {problem}", is_misfit)


def check_width(width: int, spare: int = 0) -> None:
    if width > MAX_COLUMNS + 1 + spare:
        raise ValueError(f"it has {width:,} columns; the limit is {MAX_COLUMNS:,} and the target")


def is_text(values: pa.Array) -> bool:
    return values.type == pa.string()


def buffers_of(values: pa.Array) -> tuple[Any, Any, bytes]:
    """A text column's null mask, offsets and bytes. Searching these is quicker than its values."""
    nulls, offsets, data = pa.concat_arrays([values]).buffers()
    return nulls, offsets, data.to_pybytes()


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(values, pattern).fill_null(False))


def blank_out(values: pa.Array, missing: Collection[str]) -> pa.Array:
    is_missing = pc.is_in(values, options=_lookup(tuple(missing)))
    return pc.if_else(is_missing, None, values) if is_missing.true_count else values


@lru_cache
def _lookup(words: tuple[str, ...]) -> pc.SetLookupOptions:
    return pc.SetLookupOptions(pa.array(words, pa.string()))


def trimmed(values: pa.Array, missing: Collection[str]) -> pa.Array:
    return blank_out(pc.utf8_trim_whitespace(values.cast(pa.string())), missing)


def in_batches(chunks: Iterable[Chunk], n_rows: int) -> Iterator[Chunk]:
    """Regroup to `n_rows` rows at a time, so that nothing depends on how the file was cut."""
    held: list[pa.Table] = []
    lines = np.empty(0, np.int64)
    for chunk in chunks:
        held.append(chunk.cells)
        lines = np.concatenate([lines, chunk.lines])
        while len(lines) >= n_rows:
            cells = pa.concat_tables(held)
            yield Chunk(cells[:n_rows], lines[:n_rows])
            held, lines = [cells[n_rows:]], lines[n_rows:]
    if len(lines):
        yield Chunk(pa.concat_tables(held), lines)
