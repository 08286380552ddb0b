"""Every accepted form of a stream, as one sequence of coded rows."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from skstream_ep._data.labels import Labels, checked_weights
from skstream_ep._data.slicing import (
    copy_rows,
    join_rows,
    label_vector,
    n_rows_of,
    slice_rows,
    take_rows,
)
from skstream_ep.evaluation._protocol import Protocol
from skstream_ep.evaluation._rows import StreamRows, column_of, without_columns
from skstream_ep.evaluation._times import Timeline, as_array, later_by
from skstream_ep.streams.base import Blocks, Stream

_CHUNK_ROWS = 2**16  # of a table, coded at a time
_RECENT_ROWS, _RECENT_COLUMNS = 2000, 200


class StreamReader:
    """Reads an ``(X, y)`` pair, or an iterable of such pairs, once."""

    def __init__(self, stream: Any, protocol: Protocol, seed: int) -> None:
        self.labels = Labels.empty()
        self.timeline = Timeline(protocol.time_zone)
        self.n_read = 0
        self.has_missing_labels = False
        self.labels_arrive_by_time = False  # rather than by position; known once a row is read
        self.never: Any = np.inf
        self.block_size = protocol.block_size
        self.n_rows: int | None = getattr(stream, "n_rows", None)
        self._stream, self._protocol = stream, protocol
        self._rng = np.random.default_rng(seed)
        self._arrays = {name: as_array(each) for name, each in protocol.row_arrays().items()}
        self._keys = protocol.column_keys()
        self._hidden = protocol.drop + [key for n, key in self._keys.items() if n == "label_time"]
        self._recent: deque[tuple[Any, int]] = deque()  # the last blocks, and where each stops
        self._X: Any = None
        self._y: np.ndarray | None = None
        if isinstance(stream, tuple) and len(stream) == 2 and not isinstance(stream[0], tuple):
            self._open_table(*stream)
        elif isinstance(stream, Stream) or (isinstance(stream, Blocks) and stream.n_rows is None):
            raise ValueError("This stream never ends. Pass stream.blocks(block_size, n_rows).")
        elif (
            hasattr(stream, "shape") or not isinstance(stream, Iterable) or isinstance(stream, str)
        ):
            raise ValueError(
                f"Expected X with y, or an iterable of (X, y) blocks such as read_stream returns; "
                f"got a {type(stream).__name__} and no y."
            )
        elif self.n_rows is not None:
            self._check_lengths(self.n_rows, complete=True)
        self.drift_points = list(getattr(stream, "drift_points", ()))

    def known_classes(self) -> np.ndarray | None:
        """All the labels, where they can be had without reading the stream."""
        if self._y is None:
            return getattr(self._stream, "classes", None)
        distinct = pd.unique(self._y)
        return np.unique(distinct[~pd.isna(distinct)].tolist())

    def code(self, labels: Any) -> np.ndarray:
        """Return the code of each label, giving new labels new codes."""
        self.labels, codes = self.labels.learn(labels)
        return codes

    def features(self, rows: StreamRows, edges: Sequence[int]) -> Iterator[Any]:
        """The rows from each edge to the next, if there are any, as the models get them."""
        X, at = rows.X, rows.position
        if X is not None and set(edges) <= {0, len(at)}:
            return iter([X])
        spans = [(start, stop) for start, stop in pairwise(edges) if start < stop]
        first = 0
        if X is None and spans:
            X, first = self._X, at.item(0)
            if at.item(-1) - first >= len(at) or not rows.is_in_order:
                return (take_rows(X, at[start:stop]) for start, stop in spans)
        by_position = getattr(X, "iloc", X)
        return (by_position[first + start : first + stop] for start, stop in spans)

    def recent_rows(self) -> Any:
        """A copy of the last rows, or None if they are too wide to be worth probing."""
        parts = [X for X, _ in self._recent] or [self._X]
        shape = np.shape(slice_rows(parts[-1], 0, 1))
        if len(shape) != 2 or shape[1] > _RECENT_COLUMNS or sparse.issparse(parts[-1]):
            return None
        X = join_rows(parts)
        return copy_rows(slice_rows(X, max(0, n_rows_of(X) - _RECENT_ROWS), n_rows_of(X)))

    def __iter__(self) -> Iterator[StreamRows]:
        if self._y is None:
            yield from self._read_blocks()
            return
        size = self.block_size or 1
        size *= max(1, _CHUNK_ROWS // size)
        for start in range(0, len(self._y), size):
            yield self._coded(None, self._y[start : start + size], {})

    def _open_table(self, X: Any, y: Any) -> None:
        self._y = label_vector(X, y)
        self.n_rows = len(self._y)
        if self._protocol.period is None:
            self.block_size = self.block_size or int(np.clip(self.n_rows // 10, 1, 1000))
        self._check_lengths(self.n_rows, complete=True)
        self._X, columns = self._split(X)
        self._arrays |= columns
        if "time" in self._arrays:  # so that a row out of order is refused before hours of work
            timeline = Timeline(self._protocol.time_zone)
            for start in range(0, self.n_rows, _CHUNK_ROWS):
                timeline.event_times(self._arrays["time"][start : start + _CHUNK_ROWS], start)

    def _read_blocks(self) -> Iterator[StreamRows]:
        for block in self._stream:
            if not isinstance(block, tuple | list) or len(block) != 2 or np.isscalar(block[0]):
                raise ValueError("Without y, each item of the stream must be a pair (X, y).")
            if len(y := label_vector(*block)):
                self._check_lengths(self.n_read + len(y), complete=False)
                X, columns = self._split(copy_rows(block[0]))  # the producer may refill its arrays
                self._recent.append((X, self.n_read + len(y)))
                while self._recent[0][1] + _RECENT_ROWS <= self._recent[-1][1]:
                    self._recent.popleft()
                yield self._coded(X, y.copy(), columns)
        self._check_lengths(self.n_read, complete=True)

    def _split(self, X: Any) -> tuple[Any, dict[str, Any]]:
        """Return the features, and the columns that say when rows and labels came."""
        if not isinstance(X, np.ndarray):  # Arrow batches become what joined ones would be
            X = (
                pa.table(X)
                if isinstance(X, pa.RecordBatch)
                else X.tocsr()
                if sparse.issparse(X)
                else X
            )
        columns = {name: as_array(column_of(X, key, name)) for name, key in self._keys.items()}
        if not self.n_read:
            for key in self._protocol.drop:
                column_of(X, key, "drop")
        return without_columns(X, self._hidden) if self._hidden else X, columns

    def _coded(self, X: Any, y: np.ndarray, given: dict[str, Any]) -> StreamRows:
        start, self.n_read = self.n_read, self.n_read + len(y)
        for name, values in self._arrays.items():
            given[name] = values[start : self.n_read]
        if y.dtype.kind in "fO" and not (known := ~pd.isna(y)).all():
            self.has_missing_labels, truth = True, np.full(len(y), -1)
            truth[known] = self.code(y[known])
        else:
            truth = self.code(y)
        if self._protocol.pos_label is not None and self.labels.codes:
            self._code_positive(self._protocol.pos_label)
        time = weight = None
        if "time" in given:
            time = self.timeline.event_times(given["time"], start)
            if not start and self._protocol.waits_in_time(self.timeline):
                self.labels_arrive_by_time, self.never = True, self.timeline.never
        if "sample_weight" in given:
            weight = checked_weights(given["sample_weight"], len(y))
        position = np.arange(start, self.n_read)
        arrival = self._arrival(time if self.labels_arrive_by_time else position, given, start)
        return StreamRows(X, y, truth, position, arrival, time, weight)

    def _code_positive(self, label: Any) -> None:
        """The positive class is scored even before any row has it."""
        if label not in self.labels.codes:
            if isinstance(label, str) != isinstance(seen := next(iter(self.labels.codes)), str):
                raise ValueError(f"pos_label={label!r} cannot be one of labels such as {seen!r}.")
            self.code([label])

    def _arrival(self, clock: Any, given: dict[str, Any], start: int) -> np.ndarray:
        protocol, arrival = self._protocol, clock
        if protocol.has_delay:
            arrival = later_by(clock, given.get("delay", protocol.delay))
        if "label_time" in given:
            arrival = np.maximum(
                arrival, self.timeline.read(given["label_time"], "label_time", start)
            )
        if not protocol.gives_all_labels:
            chosen = given.get("labelled")
            if chosen is None:
                chosen = self._rng.random(len(clock)) < protocol.labelled
            arrival = np.where(chosen, arrival, self.never)
        return arrival

    def _check_lengths(self, n_rows: int, complete: bool) -> None:
        for name, values in self._arrays.items():
            if values.ndim != 1:
                raise ValueError(f"{name} must have one entry for each row; got {values.shape}.")
            if len(values) < n_rows or (complete and len(values) > n_rows):
                raise ValueError(
                    f"{name} has {len(values)} entries, but the stream has "
                    f"{'' if complete else 'at least '}{n_rows} rows."
                )
