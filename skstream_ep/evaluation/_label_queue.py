"""The rows that await their labels."""

from heapq import heappop, heappush
from itertools import count
from typing import Any

import numpy as np

from skstream_ep.evaluation._rows import StreamRows

# Every part that gives up rows costs a slice, so small ones merge soon and large ones when many.
_SMALL_ROWS, _MAX_SMALL, _MAX_LARGE = 8192, 2, 8


class LabelQueue:
    """A heap of parts, each sorted by arrival, so that what is due is always a part's head."""

    def __init__(self) -> None:
        # The first arrival, a tie-breaker, the rows, and how many the part had when last copied.
        self._heap: list[tuple[Any, int, StreamRows, int]] = []
        self._numbers = count()

    def push(self, rows: StreamRows, never: Any) -> None:
        """Queue the rows whose labels will ever come."""
        if not (wanted := (rows.truth >= 0) & (rows.arrival < never)).all():
            rows = rows.take(np.flatnonzero(wanted))
        if len(rows):
            self._hold(_by_arrival(rows), len(rows))

    def pop(self, latest: Any, n_predicted: int) -> StreamRows | None:
        """Return in order of arrival the rows, among those predicted, whose labels are in.

        No label arrives before its row, so a later row can be due only by a tie with `latest`.
        """
        due, left = [], []
        while self._heap and self._heap[0][0] <= latest:
            _, _, rows, n_copied = heappop(self._heap)
            n_due, n_rows = rows.arrival.searchsorted(latest, "right"), len(rows)
            if rows.position.item(n_due - 1) >= n_predicted:
                first_tie = rows.arrival.searchsorted(latest)
                n_due = first_tie + rows.position[first_tie:n_due].searchsorted(n_predicted)
            if n_due:
                due.append(rows if n_due == n_rows else rows.take(slice(0, n_due)))
            if n_due < n_rows:
                left.append((rows.take(slice(n_due, n_rows)), n_copied))
        if len(left) > _MAX_SMALL:
            left.sort(key=lambda part: -len(part[0]))
            n_large = sum(len(rows) >= _SMALL_ROWS for rows, _ in left)
            n_kept = min(n_large, _MAX_LARGE)
            if len(left) - n_kept > (_MAX_SMALL if n_large == n_kept else _MAX_LARGE):
                merged = _merged([rows for rows, _ in left[n_kept:]])
                left[n_kept:] = [(merged, len(merged))]
        for rows, n_copied in left:
            if 4 * len(rows) < n_copied:  # a slice would keep the learned rows in memory
                rows, n_copied = rows.take(np.arange(len(rows))), len(rows)
            self._hold(rows, n_copied)
        return _merged(due) if due else None

    def _hold(self, rows: StreamRows, n_copied: int) -> None:
        heappush(self._heap, (rows.arrival.item(0), next(self._numbers), rows, n_copied))


def _by_arrival(rows: StreamRows) -> StreamRows:
    in_order = (rows.arrival[1:] >= rows.arrival[:-1]).all()
    return rows if in_order else rows.take(rows.arrival.argsort(kind="stable"))


def _merged(parts: list[StreamRows]) -> StreamRows:
    if len(parts) == 1:
        return parts[0]
    rows = StreamRows.join(parts)
    order = np.lexsort((rows.position, rows.arrival))
    return rows if (order[1:] > order[:-1]).all() else rows.take(order)
