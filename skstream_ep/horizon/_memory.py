"""A bounded store of recent rows that is slow to give up rare classes."""

import numpy as np

from skstream_ep._jit import borrowing_kernel
from skstream_ep._rows import Block, widened

RARE_SHARE = 1 / 8  # of the capacity, divided among the classes
NO_ROW = -1


class Memory:
    """A ring of rows in which a class down to its last few rows is passed over, not overwritten.

    `columns` is the transposed matrix, as trees read it. `serial` counts rows from the start.
    """

    def __init__(self, capacity: int, width: int, rare_share: float = RARE_SHARE) -> None:
        self.capacity, self.rare_share = capacity, rare_share
        self.columns = np.empty((width, 0))
        self.y = np.empty(0, dtype=np.int32)
        self.weight = np.empty(0, dtype=np.float32)
        self.serial = np.empty(0, dtype=np.int64)
        self.class_rows = np.empty(0, dtype=np.int64)
        self.n_seen = self.cursor = 0

    def __len__(self) -> int:
        return min(self.n_seen, self.capacity)

    def add(self, block: Block) -> np.ndarray:
        """Store at most half the capacity in rows, and return their slots."""
        needed = min(self.n_seen + len(block), self.capacity)
        if needed > len(self.y):
            self._make_room(min(2 * needed, self.capacity))
        self.class_rows = widened(self.class_rows, block.n_classes)
        quota = int(self.rare_share * self.capacity / block.n_classes)
        slots = np.empty(len(block), dtype=np.int32)
        self.cursor = _claim(self.y, self.class_rows, quota, self.cursor, block.y, slots)
        self.columns[:, slots] = block.X.T
        self.weight[slots] = block.weight
        self.serial[slots] = np.arange(self.n_seen, self.n_seen + len(block))
        self.n_seen += len(block)
        return slots

    def in_order(self) -> np.ndarray:
        """The slots in use, oldest row first."""
        return np.argsort(self.serial[: len(self)], kind="stable").astype(np.int32)

    def rows(self, slots: np.ndarray, arity: np.ndarray) -> Block:
        """A copy of the rows in these slots."""
        X = np.ascontiguousarray(self.columns[:, slots].T)
        y, weight = self.y[slots].astype(np.int64), self.weight[slots].astype(np.float64)
        return Block(X, y, weight, len(self.class_rows), arity)

    def _make_room(self, size: int) -> None:
        self.columns, self.weight = widened(self.columns, size), widened(self.weight, size)
        self.y, self.serial = widened(self.y, size), widened(self.serial, size)
        self.y[self.n_seen :] = NO_ROW


@borrowing_kernel
def _claim(
    held: np.ndarray,
    class_rows: np.ndarray,
    quota: int,
    cursor: int,
    y: np.ndarray,
    slots: np.ndarray,
) -> int:
    """Give each new label a slot, and return where the next search starts."""
    for row in range(len(y)):
        while True:
            if cursor == len(held):
                cursor = 0
            if held[cursor] == NO_ROW or class_rows[held[cursor]] > quota:
                break
            cursor += 1
        if held[cursor] != NO_ROW:
            class_rows[held[cursor]] -= 1
        held[cursor], slots[row] = y[row], cursor
        class_rows[y[row]] += 1
        cursor += 1
    return cursor
