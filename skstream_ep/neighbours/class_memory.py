"""A bounded memory that reaches further back the rarer a class is."""

from dataclasses import dataclass, replace

import numpy as np

from skstream_ep._data.block import Block, StaleCodes
from skstream_ep._utils.compiling import kernel

# A class has lapsed once it is absent for this many blocks and this many of its usual gaps.
LAPSE_BLOCKS = 20
LAPSE_GAPS = 50


@dataclass(frozen=True, eq=False)
class MinorityMemory:
    """The newest rows of each class. Never changed: remembering makes a new memory.

    Every class gets the same room, so a common class's rows are all recent while a rare one's
    span many blocks, and nothing needs to be told which class is the minority at present.
    """

    rows: Block  # in stream order
    positions: np.ndarray  # of each row in the stream

    @classmethod
    def empty(cls, n_features: int) -> MinorityMemory:
        none = np.empty(0, dtype=np.int64)
        arity = np.zeros(n_features, dtype=np.int64)
        return cls(Block(np.empty((0, n_features)), none, np.empty(0), 0, arity), none)

    def remember(self, block: Block, start: int, per_class: int | np.ndarray) -> MinorityMemory:
        """Add a block whose first row is at `start`, and keep `per_class` rows of each class."""
        entering = newest_of_each_class(block.y, np.full(block.n_classes, per_class))
        rows = Block.join([self.rows, block.take(entering)])
        positions = np.concatenate([self.positions, start + entering])
        kept = newest_of_each_class(rows.y, np.full(rows.n_classes, per_class))
        return MinorityMemory(rows.take(kept), positions[kept])

    def recall(self, wanted: np.ndarray) -> Block:
        """The newest `wanted[c]` rows of each class c, or as many as there are."""
        return self.rows.take(newest_of_each_class(self.rows.y, wanted))

    def without_lapsed(self, block: Block, start: int) -> MinorityMemory:
        """Forget the classes that have stopped arriving, as opposed to arriving seldom."""
        y, kept = self.rows.y, np.ones(len(self.rows), dtype=bool)
        remembered = np.bincount(y, minlength=block.n_classes)
        for c in np.flatnonzero((remembered > 0) & (block.class_weights() == 0)):
            seen = self.positions[y == c]
            # Counting one gap more, as long as a block, steadies the estimate from a few rows.
            usual_gap = (seen[-1] - seen[0] + len(block)) / len(seen)
            if start - seen[-1] > max(LAPSE_GAPS * usual_gap, LAPSE_BLOCKS * len(block)):
                kept &= y != c
        return self if kept.all() else MinorityMemory(self.rows.take(kept), self.positions[kept])

    def without_categories(self, stale: StaleCodes) -> MinorityMemory:
        """The same rows, with these codes of these columns made missing."""
        return MinorityMemory(self.rows.without_categories(stale), self.positions)


def newest_of_each_class(y: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The indices, ascending, of the last `wanted[c]` entries of each class c."""
    picked = np.empty(len(y), dtype=np.intp)
    return picked[_pick_newest(y, wanted.astype(np.int64), picked) :]


def evenly_spaced(y: np.ndarray, room: int) -> np.ndarray:
    """The indices, ascending, of at most `room` entries of each class, spread over all of it."""
    counts, picked = np.bincount(y), np.empty(len(y), dtype=np.intp)
    return picked[: _pick_evenly(y, counts, int(room), np.zeros_like(counts), picked)]


@kernel
def _pick_newest(y: np.ndarray, wanted: np.ndarray, picked: np.ndarray) -> int:
    first = len(y)
    for row in range(len(y) - 1, -1, -1):
        if wanted[y[row]] > 0:
            wanted[y[row]] -= 1
            first -= 1
            picked[first] = row
    return first


@kernel
def _pick_evenly(
    y: np.ndarray, counts: np.ndarray, room: int, credit: np.ndarray, picked: np.ndarray
) -> int:
    n = 0
    for row in range(len(y)):
        credit[y[row]] += room
        if credit[y[row]] >= counts[y[row]]:
            credit[y[row]] -= counts[y[row]]
            picked[n] = row
            n += 1
    return n


def balanced_rows(y: np.ndarray, fewest: int) -> np.ndarray:
    """The smaller class's rows and as many of each other's, or `fewest` if that is more."""
    counts = np.bincount(y)
    size = smaller_class_size(counts[counts > 0]) if counts.max() < len(y) else 0
    return evenly_spaced(y, max(size, fewest))


def class_balanced(rows: Block) -> Block:
    """The same rows, weighted so that all classes present count alike."""
    counts = np.bincount(rows.y)
    return replace(rows, weight=len(rows) / np.count_nonzero(counts) / counts[rows.y])


def smaller_class_size(counts: np.ndarray) -> int:
    """The minority's size among two classes; among more, the lower median of the sizes."""
    return int(np.sort(counts)[(len(counts) - 1) // 2])
