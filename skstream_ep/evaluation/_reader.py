"""Every accepted form of a stream, as one sequence of coded rows."""

from collections import deque
from collections.abc import Iterable, Iterator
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
        self.block_size = protocol.block_size
        self.n_rows: int | None = getattr(stream, "n_rows", None)
        self._stream, self._protocol = stream, protocol
        self._rng = np.random.default_rng(seed)
        self._arrays = {name: as_array(each) for name, each in protocol.row_arrays().items()}
        self._keys = protocol.column_keys()
        self._hidden = protocol.drop + [key for n, key in self._keys.items() if n == "label_time"]
        self._recent: deque[Any] = deque()
        self._n_recent = 0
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

    @property
    def labels_arrive_by_time(self) -> bool:
        """Whether arrivals are times rather than positions. Known once a row has been read."""
        protocol = self._protocol
        in_units_of_time = self.timeline.is_numeric and protocol.has_delay
        return protocol.label_time is not None or protocol.has_duration or in_units_of_time

    @property
    def never(self) -> Any:
        return self.timeline.never if self.labels_arrive_by_time else np.inf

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

    def features(self, rows: StreamRows, consecutive: bool) -> Any:
        """The rows as the models get them."""
        if rows.X is not None:
            return rows.X
        position = rows.position
        first, last = position.item(0), position.item(-1)
        if consecutive or (last - first < len(rows) and (position[1:] > position[:-1]).all()):
            return slice_rows(self._X, first, last + 1)
        return take_rows(self._X, position)

    def recent_rows(self) -> Any:
        """A copy of the last rows, or None if they are too wide to be worth probing."""
        last = self._recent[-1] if self._X is None else self._X
        shape = np.shape(slice_rows(last, 0, 1))
        if len(shape) != 2 or shape[1] > _RECENT_COLUMNS or sparse.issparse(last):
            return None
        X = join_rows(list(self._recent)) if self._X is None else self._X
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
        self._X, columns = self._split(X.tocsr() if sparse.issparse(X) else X)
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
                self._keep_recent(X, len(y))
                yield self._coded(X, y.copy(), columns)
        self._check_lengths(self.n_read, complete=True)

    def _split(self, X: Any) -> tuple[Any, dict[str, Any]]:
        """Return the features, and the columns that say when rows and labels came."""
        X = pa.table(X) if isinstance(X, pa.RecordBatch) else X  # as joined batches would be
        columns = {name: as_array(column_of(X, key, name)) for name, key in self._keys.items()}
        if not self.n_read:
            for key in self._protocol.drop:
                column_of(X, key, "drop")
        return without_columns(X, self._hidden) if self._hidden else X, columns

    def _keep_recent(self, X: Any, n_rows: int) -> None:
        self._recent.append(X)
        self._n_recent += n_rows
        while self._n_recent - (n_oldest := n_rows_of(self._recent[0])) >= _RECENT_ROWS:
            self._n_recent -= n_oldest
            self._recent.popleft()

    def _coded(self, X: Any, y: np.ndarray, given: dict[str, Any]) -> StreamRows:
        start, self.n_read = self.n_read, self.n_read + len(y)
        for name, values in self._arrays.items():
            given[name] = values[start : self.n_read]
        if y.dtype.kind in "fO" and not (known := ~pd.isna(y)).all():
            self.has_missing_labels, truth = True, np.full(len(y), -1)
            truth[known] = self.code(y[known])
        else:
            truth = self.code(y)
        time = weight = None
        if "time" in given:
            time = self.timeline.event_times(given["time"], start)
            self._protocol.check_times(self.timeline)
        if "sample_weight" in given:
            weight = checked_weights(given["sample_weight"], len(y))
        position = np.arange(start, self.n_read)
        arrival = self._arrival(time if self.labels_arrive_by_time else position, given, start)
        return StreamRows(X, y, truth, position, arrival, time, weight)

    def _arrival(self, clock: Any, given: dict[str, Any], start: int) -> np.ndarray:
        protocol, arrival = self._protocol, clock
        if protocol.has_delay:
            arrival = later_by(clock, given.get("delay", protocol.delay))
        if "label_time" in given:
            arrival = np.maximum(arrival, self.timeline.label_times(given["label_time"], start))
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
