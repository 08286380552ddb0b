"""A bounded store of recent rows that is slow to give up rare classes."""

from dataclasses import replace

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep._utils.compiling import kernel
from skstream_ep.features.checks import check, check_indices

RARE_SHARE = 1 / 8  # of the capacity, divided among the classes
MAX_RARE_ROWS = 256  # of one class
NO_ROW = -1


class Memory:
    """A ring of rows in which a class down to its last few rows is passed over, not overwritten.

    `columns` is the transposed matrix, as trees read it. `serial` counts rows from the start,
    and `order` lists the slots in use, oldest row first.
    """

    def __init__(self, capacity: int, width: int, keeps_rare: bool = False) -> None:
        self.capacity, self.keeps_rare = capacity, keeps_rare
        self.columns = np.empty((width, 0))
        self.y = np.empty(0, dtype=np.int32)
        self.weight = np.empty(0, dtype=np.float32)
        self.serial = np.empty(0, dtype=np.int64)
        self.order = np.empty(0, dtype=np.uint32)
        self.class_rows = np.empty(0, dtype=np.int64)
        self.n_seen = self.cursor = 0

    def __len__(self) -> int:
        return len(self.order)

    def add(self, block: Block) -> np.ndarray:
        """Store the rows and return their slots. They must fit beside the rare classes' share."""
        n_held = min(self.n_seen + len(block), self.capacity)
        if n_held > len(self.y):
            self._make_room(min(2 * n_held, self.capacity))
        self.class_rows = widened(self.class_rows, block.n_classes)
        quota = min(int(RARE_SHARE * self.capacity / block.n_classes), MAX_RARE_ROWS)
        slots = np.empty(len(block), dtype=np.uint32)
        self.cursor = _claim(
            self.y, self.class_rows, quota * self.keeps_rare, self.cursor, block.y, slots
        )
        self.columns[:, slots] = block.X.T
        self.weight[slots] = block.weight
        self.serial[slots] = np.arange(self.n_seen, self.n_seen + len(block))
        older = self.order
        if len(older) + len(block) > n_held:
            older = older[self.serial.take(older) < self.n_seen]
        self.order = np.concatenate([older, slots])
        self.n_seen += len(block)
        return slots

    def newest(self, n_rows: int, like: Block) -> Block:
        """A copy of the last rows, with the classes and categories known to `like`."""
        slots = self.order[-n_rows:]
        X = np.ascontiguousarray(self.columns.take(slots, axis=1).T)
        y, weight = self.y[slots].astype(np.int64), self.weight[slots].astype(np.float64)
        return replace(like, X=X, y=y, weight=weight)

    def overdue_share(self) -> float:
        """Of the rows outside the commonest class, the share that has been passed over."""
        n_overdue = np.count_nonzero(self.serial < self.n_seen - self.capacity)
        return n_overdue / max(len(self) - int(self.class_rows.max()), 1)

    def _check_state(self) -> None:
        check(len(self.y) == len(self.weight) == len(self.serial) <= self.columns.shape[1], self)
        check_indices(self.order, len(self.y), self)
        check_indices(self.y - NO_ROW, len(self.class_rows) + 1, self)

    def _make_room(self, size: int) -> None:
        # An odd number of cache lines a column, or one row's values would evict one another.
        self.columns = widened(self.columns, 8 * ((size + 7) // 8 | 1))
        self.weight = widened(self.weight, size)
        self.y, self.serial = widened(self.y, size), widened(self.serial, size)
        self.y[self.n_seen :] = NO_ROW


@kernel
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
