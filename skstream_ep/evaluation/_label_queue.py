"""The rows that await their labels."""

from heapq import heappop, heappush
from itertools import count
from typing import Any

import numpy as np

from skstream_ep.evaluation._rows import StreamRows

_MERGE_RATIO = 4


class LabelQueue:
    """A heap of parts, each sorted by arrival, so that what is due is always a part's head."""

    def __init__(self) -> None:
        # The first arrival, a tie-breaker, the rows, and how many the part had when last copied.
        self._heap: list[tuple[Any, int, StreamRows, int]] = []
        self._numbers = count()

    def push(self, rows: StreamRows, never: Any) -> None:
        """Queue the rows whose labels will ever come."""
        wanted = ((rows.truth >= 0) & (rows.arrival < never)).nonzero()[0]
        if n_rows := len(wanted):
            self._hold(_merged([rows if n_rows == len(rows.y) else rows.take(wanted)]), n_rows)

    def pop(self, latest: Any) -> StreamRows | None:
        """Return in order of arrival the rows whose labels are in by `latest`."""
        due, left = [], []
        while self._heap and self._heap[0][0] <= latest:
            _, _, rows, n_copied = heappop(self._heap)
            n_due = rows.arrival.searchsorted(latest, "right")
            due.append(rows.take(slice(0, n_due)))
            if n_due < len(rows):
                left.append((rows.take(slice(n_due, len(rows))), n_copied))
        # Every part that gives up rows costs a slice, so parts of like size are merged.
        left.sort(key=lambda part: -len(part[0]))
        while len(left) > 2 and len(left[-3][0]) < _MERGE_RATIO * len(left[-1][0]):
            rows = _merged([rows for rows, _ in left[-3:]])
            left[-3:] = [(rows, len(rows))]
        for rows, n_copied in left:
            if 4 * len(rows) < n_copied:  # a slice would keep the learned rows in memory
                rows, n_copied = rows.take(np.arange(len(rows))), len(rows)
            self._hold(rows, n_copied)
        return _merged(due) if len(due) > 1 else next(iter(due), None)

    def _hold(self, rows: StreamRows, n_copied: int) -> None:
        heappush(self._heap, (rows.arrival.item(0), next(self._numbers), rows, n_copied))


def _merged(parts: list[StreamRows]) -> StreamRows:
    """Join the parts in order of arrival, and rows that arrive together in the stream's order."""
    rows = StreamRows.join(parts)
    is_sorted = not np.count_nonzero(rows.arrival[1:] < rows.arrival[:-1])
    if is_sorted and (len(parts) == 1 or rows.is_in_order):
        return rows
    return rows.take(np.lexsort((rows.position, rows.arrival)))
