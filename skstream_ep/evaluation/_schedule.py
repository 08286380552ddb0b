"""Which rows the models predict and learn, and when.

The work is planned for a stretch of many blocks at once, since a small block takes a fast model
only microseconds.
"""

from array import array
from collections.abc import Iterator, Sequence
from math import nextafter
from typing import Any, NamedTuple

import numpy as np

from skstream_ep._data.buffer import BlockBuffer
from skstream_ep.evaluation._label_queue import LabelQueue
from skstream_ep.evaluation._protocol import Protocol
from skstream_ep.evaluation._reader import StreamReader
from skstream_ep.evaluation._rows import StreamRows

_MAX_MARKS = 2**17
_STRETCH_SCORES = 2**18  # rows times classes, since a stretch's predictions are held in memory


class PredictStep(NamedTuple):
    """A block of the stream."""

    X: Any
    y: np.ndarray
    start: int
    time: Any  # at which it begins, if the stream has times
    is_tested: bool  # False until the models have learned something


class LearnStep(NamedTuple):
    """Rows whose labels have arrived."""

    X: Any
    y: np.ndarray
    weight: np.ndarray | None
    classes: np.ndarray  # of all the rows read so far


class ScoreStep(NamedTuple):
    """The labels of the blocks, and of the rows learned, since the last such step."""

    truth: np.ndarray
    weight: np.ndarray | None
    edges: Sequence[int]
    times: Sequence[Any]
    learned: np.ndarray  # class codes
    n_learned: Sequence[int]  # of those, before each edge


Step = PredictStep | LearnStep | ScoreStep


class Stretch(NamedTuple):
    """Consecutive whole blocks."""

    rows: StreamRows
    edges: Sequence[int]  # where in `rows` each block starts, and the last one stops
    times: Sequence[Any]  # at which each block begins and the last one ends; empty if unknown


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
        self._is_prompt = protocol.gives_all_labels and not protocol.has_delay

    def __iter__(self) -> Iterator[Step]:
        reader, stretch = self._reader, None
        for whole in self._periods() if self._protocol.period else self._blocks():
            for stretch in _shortened(whole, len(reader.labels.codes)):
                may_wait = reader.has_missing_labels or reader.labels_arrive_by_time
                if self._is_prompt and not may_wait:
                    self.learned.n_prompt += stretch.edges[-1]
                    yield from self._steps(stretch, stretch.rows, stretch.edges)
                else:
                    yield from self._steps(stretch, *self._arrivals(stretch))
        due = stretch and reader.labels_arrive_by_time and self._waiting.pop(stretch.times[-1])
        if due:
            self.learned.add(np.full(len(due), reader.n_read))
            yield from self._steps(Stretch(due.take(slice(0, 0)), [0], []), due, [len(due)])

    def _arrivals(self, stretch: Stretch) -> tuple[StreamRows, Sequence[int]]:
        """Return the rows to learn in a stretch, and how many are learned before each edge."""
        rows, edges, times = stretch
        self._waiting.push(rows, self._reader.never)
        first, by_time = rows.position.item(0), self._reader.labels_arrive_by_time
        places = [first + edge for edge in edges]
        if by_time:  # what comes after the last block has begun waits for the next stretch
            latest, places[-1] = [*times[:-1], times[-2]], places[-2]
        else:
            latest = [nextafter(place, -1) for place in places]
        if not (due := self._waiting.pop(latest[-1])):
            return rows.take(slice(0, 0)), [0] * len(edges)
        counts = due.arrival.searchsorted(latest, "right")
        if by_time:  # a label may come just as its own block begins
            counts = np.minimum(counts, np.maximum.accumulate(due.position).searchsorted(places))
            if counts[-1] < len(due):
                self._waiting.push(due.take(slice(counts[-1], len(due))), self._reader.never)
                due = due.take(slice(0, counts[-1]))
        if counts[-1]:
            self.learned.add(np.repeat(places, np.diff([0, *counts])) if by_time else due.arrival)
        return due, counts.tolist()

    def _steps(self, stretch: Stretch, due: StreamRows, counts: Sequence[int]) -> Iterator[Step]:
        """`counts` says how many of the rows that are `due` are learned before each edge."""
        (rows, edges, times), labels = stretch, self._reader.labels
        # Gaps turn whole numbers into objects, which scikit-learn does not take as labels.
        y = due.y if due.y.dtype == labels.classes.dtype else labels.decode(due.truth)
        blocks = self._reader.features(rows, edges)
        # A block that is learned as soon as it is predicted need not be cut twice.
        late = None if counts is edges else self._reader.features(due, [0, *counts])
        X, done = None, 0
        for i, count in enumerate(counts):
            if count > done:
                weight = None if due.weight is None else due.weight[done:count]
                yield LearnStep(next(late) if late else X, y[done:count], weight, labels.classes)
                done, self._is_fitted = count, True
            if i + 1 < len(edges):
                X, truth = next(blocks), rows.y[edges[i] : edges[i + 1]]
                start, time = rows.position.item(edges[i]), times[i] if times else None
                yield PredictStep(X, truth, start, time, self._is_fitted)
        yield ScoreStep(rows.truth, rows.weight, edges, times, due.truth, counts)

    def _blocks(self) -> Iterator[Stretch]:
        size, buffer = self._reader.block_size, BlockBuffer()
        for chunk in self._reader:
            if size is None or (len(chunk.y) == size and not buffer.n_rows):
                yield _with_times(chunk, [0, len(chunk.y)])
                continue
            rows, edges, buffer = buffer.cut(chunk, size)
            if rows is not None:
                yield _with_times(rows.take(slice(0, edges[-1])), edges)
        if buffer.n_rows:
            yield _with_times(buffer.rows(), [0, buffer.n_rows])

    def _periods(self) -> Iterator[Stretch]:
        """A period is held back until a row of a later one has been read."""
        period, timeline = self._protocol.period, self._reader.timeline
        held: list[StreamRows] = []
        n_held, edges, times, origin, end = 0, [], [], None, None
        for chunk in self._reader:
            assert chunk.time is not None
            if end is None:
                end = chunk.time.item(0)
                origin = period.origin(end, timeline)
            while (start := int(chunk.time.searchsorted(end))) < len(chunk.time):
                begin, end = period.around(chunk.time.item(start), origin, timeline)
                edges.append(n_held + start)
                times.append(begin)
            if len(edges) > 1:
                if cut := edges[-1] - n_held:
                    held.append(chunk.take(slice(0, cut)))
                    chunk = chunk.take(slice(cut, len(chunk)))
                yield Stretch(StreamRows.join(held), edges, times)
                held, n_held, edges, times = [], 0, [0], times[-1:]
            held.append(chunk)
            n_held += len(chunk)
        if held:
            yield Stretch(StreamRows.join(held), [0, n_held], [*times, end])


def _with_times(rows: StreamRows, edges: Sequence[int]) -> Stretch:
    return Stretch(rows, edges, [] if rows.time is None else rows.time[[*edges[:-1], -1]].tolist())


def _shortened(stretch: Stretch, n_classes: int) -> list[Stretch]:
    rows, edges, times = stretch
    if edges[-1] * n_classes <= _STRETCH_SCORES or len(edges) == 2:
        return [stretch]
    half = len(edges) // 2
    cut = edges[half]
    head = Stretch(rows.take(slice(0, cut)), edges[: half + 1], times[: half + 1])
    tail = Stretch(rows.take(slice(cut, len(rows))), [e - cut for e in edges[half:]], times[half:])
    return _shortened(head, n_classes) + _shortened(tail, n_classes)
