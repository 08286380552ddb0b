"""The search for itemsets one length at a time, under a work budget (Apriori's join)."""

from collections.abc import Iterator
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from skstream_ep._utils.compiling import kernel

FULL_BUDGET_CLASSES = 4  # with more, a candidate costs more, so fewer are counted


class Level(NamedTuple):
    """Itemsets of one length, in lexicographic order. A miner fills in the last three fields."""

    itemsets: np.ndarray  # (n, length)
    subsets: np.ndarray  # (n, length), where the level before has the itemset less each item
    n_covered: np.ndarray  # (n,)
    ceiling: np.ndarray  # (n, lanes), what a superset must exceed to be a pattern
    strength: np.ndarray  # (n,), how well it parts a class from the rest; -1 at a dead end


class LevelSearch:
    """Offers a miner each level in turn. Past the budget, it extends only the strongest."""

    def __init__(
        self, n_items: int, n_classes: int, max_length: int | str | None, max_candidates: int
    ) -> None:
        self._n_items = n_items
        self._budget = max_candidates * FULL_BUDGET_CLASSES // max(n_classes, FULL_BUDGET_CLASSES)
        self._longest = _longest(max_length, n_items, self._budget)
        self.n_candidates, self.truncated = 0, False

    def levels(self, n_lanes: int, dtype: DTypeLike) -> Iterator[tuple[Level, Level]]:
        """Yield the level before and the level to fill in, whose ceiling has this type."""

        def blank(itemsets: np.ndarray, subsets: np.ndarray) -> Level:
            n = len(itemsets)
            ceiling = np.empty((n, n_lanes), dtype=dtype)
            return Level(itemsets, subsets, np.empty(n, dtype=np.int64), ceiling, np.empty(n))

        singles = np.arange(self._n_items, dtype=np.int32)[:, None]
        before, level = blank(singles[:0], singles[:0]), blank(singles, np.zeros_like(singles))
        yield before, level
        for length in range(2, self._longest + 1):
            n_parents = max(1, len(before.itemsets))
            before = self._extended(level, n_parents, is_last=length == self._longest)
            parent = before.subsets[:, -1]
            itemsets, subsets = np.empty((2, _n_pairs(parent), length), dtype=np.int32)
            starts = np.searchsorted(parent, np.arange(n_parents + 1))
            n = _join(before.itemsets, before.subsets, starts, itemsets, subsets)
            if not n:
                return
            self.n_candidates += n
            level = blank(itemsets[:n], subsets[:n])
            yield before, level

    def _extended(self, level: Level, n_parents: int, is_last: bool) -> Level:
        """The itemsets of a level that go on."""
        kept, parent = np.flatnonzero(level.strength >= 0), level.subsets[:, -1]
        allowance = self._budget - self.n_candidates
        if _n_pairs(parent[kept]) > allowance:
            self.truncated = True
            ranked = kept[np.argsort(-level.strength[kept], kind="stable")]
            limit = allowance if is_last else allowance // 2  # half is saved for longer patterns
            n = _n_that_fit(parent[ranked], np.zeros(n_parents, np.int64), limit)
            kept = np.sort(ranked[:n])
        return Level(*(field[kept] for field in level))


def padded(parts: list[np.ndarray]) -> np.ndarray:
    """Itemsets of several lengths in one array, padded with -1."""
    shape = (sum(map(len, parts)), max(part.shape[1] for part in parts))
    joined, start = np.full(shape, -1, dtype=np.int32), 0
    for part in parts:
        joined[start : start + len(part), : part.shape[1]] = part
        start += len(part)
    return joined


def _longest(max_length: int | str | None, n_items: int, allowance: int) -> int:
    if not isinstance(max_length, str):
        return max_length or n_items
    length, n_itemsets = 2, comb(n_items, 2)
    while length < n_items and (n_itemsets := n_itemsets + comb(n_items, length + 1)) <= allowance:
        length += 1
    return length


def _n_pairs(parent: np.ndarray) -> int:
    """The candidates that itemsets make: one for each two that differ in their last item."""
    siblings = np.bincount(parent)
    return int(siblings @ (siblings - 1)) // 2


@kernel
def _n_that_fit(parents: np.ndarray, n_siblings: np.ndarray, allowance: int) -> int:
    """How many of the itemsets with these parents, in order, make at most so many candidates."""
    for n, parent in enumerate(parents):
        allowance -= n_siblings[parent]
        if allowance < 0:
            return n
        n_siblings[parent] += 1
    return len(parents)


@kernel
def _join(
    shorter: np.ndarray,
    their_subsets: np.ndarray,
    starts: np.ndarray,
    itemsets: np.ndarray,
    subsets: np.ndarray,
) -> int:
    """Write the itemsets whose subsets are all in `shorter`, and return their number.

    Those of `shorter` that extend itemset i of the level before are `starts[i]:starts[i + 1]`.
    """
    n, last = 0, shorter.shape[1] - 1
    for a in range(len(shorter)):
        for b in range(a + 1, starts[their_subsets[a, last] + 1]):
            item, complete = shorter[b, last], True
            for k in range(last):
                low, stop = starts[their_subsets[a, k]], starts[their_subsets[a, k] + 1]
                high = stop
                while low < high:
                    middle = (low + high) >> 1
                    is_before = shorter[middle, last] < item
                    low, high = (middle + 1, high) if is_before else (low, middle)
                if low == stop or shorter[low, last] != item:
                    complete = False
                    break
                subsets[n, k] = low
            if complete:
                for k in range(last + 1):
                    itemsets[n, k] = shorter[a, k]
                itemsets[n, last + 1], subsets[n, last], subsets[n, last + 1] = item, b, a
                n += 1
    return n
