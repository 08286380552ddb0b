"""The newest rows of a stream, for the trees that need more than their statistics."""

from typing import NamedTuple

import numpy as np

from skstream_ep._utils.compiling import inlined_kernel

STORED_ROW = np.dtype(
    [
        ("label", np.int64),
        ("weight", np.float64),
        ("previous", np.int64),  # VFDTc: the position of the leaf's row before this one, or -1
    ]
)


class RowRing(NamedTuple):
    """The row at position p of the stream is at place p % length, until it is overwritten."""

    X: np.ndarray
    rows: np.ndarray
    oldest: int  # no earlier position is held


def new_ring(n_features: int) -> RowRing:
    return RowRing(np.zeros((0, n_features)), np.zeros(0, dtype=STORED_ROW), 0)


def ready_for(ring: RowRing, position: int, n_more: int, max_length: int) -> RowRing:
    """The ring, long enough to take more rows from `position` on, but at most `max_length`."""
    length = len(ring.rows)
    if min(position + n_more, max_length) <= length <= max_length:
        return ring
    new_length = min(2 * (position + n_more), max_length)
    oldest = max(position - min(length, new_length), ring.oldest)
    X, rows = np.zeros((new_length, ring.X.shape[1])), np.zeros(new_length, dtype=STORED_ROW)
    kept = np.arange(oldest, position)
    X[kept % new_length], rows[kept % new_length] = ring.X[kept % length], ring.rows[kept % length]
    return RowRing(X, rows, oldest)


@inlined_kernel
def store_row(ring: RowRing, place: int, values: np.ndarray, label: int, weight: float) -> None:
    for feature in range(len(values)):
        ring.X[place, feature] = values[feature]
    ring.rows[place]["label"], ring.rows[place]["weight"] = label, weight
