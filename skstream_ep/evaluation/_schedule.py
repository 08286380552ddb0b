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
        kept = places[-self._n_late % self._stride :: self._stride]
        self._marks.frombytes(kept.astype(float).tobytes())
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
        is_late = protocol.has_delay or protocol.has_duration or protocol.label_time is not None
        self._is_prompt = protocol.gives_all_labels and not is_late

    def __iter__(self) -> Iterator[Step]:
        reader, last_end = self._reader, None
        for rows, begin, end in self._periods() if self._protocol.period else self._blocks():
            start, last_end = rows.position.item(0), end
            by_time = not self._is_prompt and reader.labels_arrive_by_time
            if by_time and (step := self._arrivals(begin, start)):
                yield step
            X = reader.features(rows, consecutive=True)
            yield PredictStep(X, rows, begin, self._is_fitted)
            stop = start + len(rows.y)
            if not self._is_prompt:
                if not by_time and (step := self._arrivals(nextafter(stop, 0), stop)):
                    yield step
            elif not reader.has_missing_labels:
                self.learned.n_prompt = stop
                yield self._learn_step(X, rows)
            elif len(rows := rows.take(np.flatnonzero(rows.truth >= 0))):
                self.learned.add(rows.position)
                yield self._learn_step(reader.features(rows, consecutive=False), rows)
        if reader.labels_arrive_by_time and (step := self._arrivals(last_end, reader.n_read)):
            yield step

    def _chunks(self) -> Iterator[StreamRows]:
        for rows in self._reader:
            if not self._is_prompt:
                self._waiting.push(rows, self._reader.never)
            yield rows

    def _arrivals(self, latest: Any, n_predicted: int) -> LearnStep | None:
        if (rows := self._waiting.pop(latest, n_predicted)) is None:
            return None
        by_time = self._reader.labels_arrive_by_time
        self.learned.add(np.full(len(rows), n_predicted) if by_time else rows.arrival)
        return self._learn_step(self._reader.features(rows, consecutive=False), rows)

    def _learn_step(self, X: Any, rows: StreamRows) -> LearnStep:
        self._is_fitted, labels = True, self._reader.labels
        # Gaps turn whole numbers into objects, which scikit-learn does not take as labels.
        y = rows.y if rows.y.dtype == labels.classes.dtype else labels.decode(rows.truth)
        return LearnStep(X, y, rows.truth, rows.weight, labels.classes)

    def _blocks(self) -> Iterator[tuple[StreamRows, Any, Any]]:
        """Yield each block with the times, if any, at which it begins and ends."""
        size = self._reader.block_size
        for rows in self._chunks() if size is None else _recut(self._chunks(), size):
            if rows.time is None:
                yield rows, None, None
            else:
                yield rows, rows.time.item(0), rows.time.item(-1)

    def _periods(self) -> Iterator[tuple[StreamRows, Any, Any]]:
        period, timeline = self._protocol.period, self._reader.timeline
        parts: list[StreamRows] = []
        end: Any = None
        origin = begin = None
        for rows in self._chunks():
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
                stop = int(rows.time.searchsorted(end))
                parts.append(rows if stop - start == len(rows) else rows.take(slice(start, stop)))
                start = stop
        if parts:
            yield StreamRows.join(parts), begin, end


def _recut(chunks: Iterable[StreamRows], size: int) -> Iterator[StreamRows]:
    buffer = BlockBuffer()
    for chunk in chunks:
        rows, edges, buffer = buffer.cut(chunk, size)
        for start, stop in pairwise(edges):
            yield rows if size == len(rows.y) else rows.take(slice(start, stop))
    if buffer.n_rows:
        yield buffer.rows()
