"""Which rows the models predict and learn, and when."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import pairwise
from math import nextafter
from typing import Any, NamedTuple

import numpy as np

from skstream_ep._data.buffer import BlockBuffer
from skstream_ep.evaluation._label_queue import LabelQueue
from skstream_ep.evaluation._protocol import Protocol
from skstream_ep.evaluation._reader import StreamReader
from skstream_ep.evaluation._rows import StreamRows

_MAX_MARKS = 2**17


class PredictStep(NamedTuple):
    """A block of the stream."""

    X: Any
    rows: StreamRows
    time: Any  # its start, if the stream has times
    is_tested: bool  # False until the models have learned something


class LearnStep(NamedTuple):
    """Rows whose labels have arrived."""

    X: Any
    y: np.ndarray
    truth: np.ndarray
    weight: np.ndarray | None
    classes: np.ndarray  # of all the rows read so far


Step = PredictStep | LearnStep


class LearnedRows:
    """Where in the stream each learned row's label became known.

    On a long stream only every `stride`-th place is kept, and a row gets the next kept one.
    """

    def __init__(self) -> None:
        self.n_prompt = 0  # the first rows, each learned in its own place
        self._n_late, self._stride, self._last = 0, 1, 0
        self._marks = array("d")

    def add(self, places: np.ndarray) -> None:
        self._marks.frombytes(places[-self._n_late % self._stride :: self._stride].tobytes())
        self._n_late, self._last = self._n_late + len(places), places.item(-1)
        while len(self._marks) > _MAX_MARKS:
            self._marks, self._stride = self._marks[::2], 2 * self._stride

    def place(self, n_learned: int) -> int:
        if n_learned < self.n_prompt or not self._n_late:
            return n_learned
        mark = -(-(n_learned - self.n_prompt) // self._stride)
        return int(np.ceil(self._marks[mark] if mark < len(self._marks) else self._last))


class Schedule:
    """Cuts a stream into blocks. A row can be learned only after its block has been predicted."""

    def __init__(self, reader: StreamReader, protocol: Protocol) -> None:
        self.learned = LearnedRows()
        self._reader, self._protocol = reader, protocol
        self._waiting = LabelQueue()
        self._is_fitted = protocol.warm_start

    def __iter__(self) -> Iterator[Step]:
        reader, protocol = self._reader, self._protocol
        is_prompt = protocol.gives_all_labels and not protocol.has_delay
        for rows, begin, end in self._blocks():
            by_time, start = reader.labels_arrive_by_time, rows.position.item(0)
            if by_time:
                yield from self._arrivals(begin, start)
            X = reader.features(rows, consecutive=True)
            yield PredictStep(X, rows, begin, self._is_fitted)
            stop = start + len(rows)
            if is_prompt and not by_time and not reader.has_missing_labels:
                self.learned.n_prompt = stop
                yield self._learn_step(X, rows)
                continue
            self._waiting.push(rows, reader.never)
            if not by_time:
                yield from self._arrivals(nextafter(stop, 0), None)
            last = end, stop
        if reader.n_read and reader.labels_arrive_by_time:
            yield from self._arrivals(*last)

    def _arrivals(self, latest: Any, place: int | None) -> Iterator[LearnStep]:
        if (rows := self._waiting.pop(latest)) is not None:
            places = rows.arrival if place is None else np.full(len(rows), place)
            self.learned.add(places.astype(float, copy=False))
            yield self._learn_step(self._reader.features(rows, consecutive=False), rows)

    def _learn_step(self, X: Any, rows: StreamRows) -> LearnStep:
        self._is_fitted, labels = True, self._reader.labels
        # Gaps turn whole numbers into objects, which scikit-learn does not take as labels.
        y = rows.y if rows.y.dtype == labels.classes.dtype else labels.decode(rows.truth)
        return LearnStep(X, y, rows.truth, rows.weight, labels.classes)

    def _blocks(self) -> Iterator[tuple[StreamRows, Any, Any]]:
        """Yield each block with the times at which it begins and ends."""
        if self._protocol.period is not None:
            yield from self._periods()
            return
        size = self._reader.block_size
        for rows in self._reader if size is None else _recut(self._reader, size):
            if rows.time is None:
                yield rows, None, None
            else:
                yield rows, rows.time.item(0), rows.time.item(-1)

    def _periods(self) -> Iterator[tuple[StreamRows, Any, Any]]:
        period, timeline = self._protocol.period, self._reader.timeline
        parts: list[StreamRows] = []
        origin = begin = end = None
        for rows in self._reader:
            assert rows.time is not None
            start = 0
            while start < len(rows):
                time = rows.time.item(start)
                if end is None:
                    origin = period.origin(time, timeline)
                elif time >= end:
                    yield StreamRows.join(parts), begin, end
                    parts = []
                if not parts:
                    begin, end = period.around(time, origin, timeline)
                stop = rows.time.searchsorted(end)
                parts.append(rows if stop - start == len(rows) else rows.take(slice(start, stop)))
                start = stop
        if parts:
            yield StreamRows.join(parts), begin, end


def _recut(chunks: Iterable[StreamRows], size: int) -> Iterator[StreamRows]:
    buffer = BlockBuffer()
    for chunk in chunks:
        rows, edges, buffer = buffer.cut(chunk, size)
        for start, stop in pairwise(edges):
            yield rows if size == len(rows) else rows.take(slice(start, stop))
    if buffer.n_rows:
        yield buffer.rows()
