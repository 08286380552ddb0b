"""A bounded memory that reaches further back the rarer a class is."""

from dataclasses import dataclass

import numpy as np

from skstream_ep._rows import Block


@dataclass(frozen=True, eq=False)
class MinorityMemory:
    """The newest rows of each class. Never changed: remembering makes a new memory.

    Every class gets the same room, so a common class's rows are all recent while a rare one's
    span many blocks, and nothing needs to be told which class is the minority at present.
    """

    rows: Block  # in stream order
    positions: np.ndarray  # of each row in the stream

    @classmethod
    def empty(cls, n_features: int) -> "MinorityMemory":
        none = np.empty(0, dtype=np.int64)
        arity = np.zeros(n_features, dtype=np.int64)
        return cls(Block(np.empty((0, n_features)), none, np.empty(0), 0, arity), none)

    def remember(self, block: Block, start: int, per_class: int) -> "MinorityMemory":
        """Add a block whose first row is at `start`, and keep `per_class` rows of each class."""
        entering = newest_of_each_class(block.y, np.full(block.n_classes, per_class))
        rows = Block.join([self.rows, block.take(entering)])
        positions = np.concatenate([self.positions, start + entering])
        kept = newest_of_each_class(rows.y, np.full(rows.n_classes, per_class))
        return MinorityMemory(rows.take(kept), positions[kept])

    def recall(self, wanted: np.ndarray, before: float = np.inf) -> Block:
        """Up to `wanted[c]` rows of each class c: the newest of those before a position."""
        stop = np.searchsorted(self.positions, before)
        return self.rows.take(newest_of_each_class(self.rows.y[:stop], wanted))


def newest_of_each_class(y: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The indices, ascending, of the last `wanted[c]` entries of each class c."""
    by_class = np.argsort(y.astype(np.int16), kind="stable")  # a radix sort
    classes = y[by_class]
    from_end = np.cumsum(np.bincount(y))[classes] - np.arange(len(y))
    return np.sort(by_class[from_end <= wanted[classes]])
