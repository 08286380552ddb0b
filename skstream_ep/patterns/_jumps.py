"""The jumping patterns of one row at a time, for DeEPs.

The row's items are its categories and its numbers' neighbourhoods. Each stored row shares some of
them. That shared set is a jumping pattern unless a stored row of another class shares all of it.
"""

from typing import NamedTuple

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._data.scaling import centre_and_spread
from skstream_ep._utils.compiling import inner_kernel, kernel
from skstream_ep.patterns._bits import WORD, lowest_bit, popcount, rows_by_class, within
from skstream_ep.patterns._items import Items, by_column
from skstream_ep.patterns._pattern_set import PatternSet
from skstream_ep.patterns.cuts import round_between

MAX_RANGE = 8  # in robust standard deviations, so that a wild value does not stretch a column


class CaseBase(NamedTuple):
    """The rows that DeEPs compares a new row with."""

    rows: Block
    tile: np.ndarray  # the rows as `by_column` gives them
    members: np.ndarray  # (classes, words)
    ranges: np.ndarray  # of each numeric column; 0 for a nominal or constant one

    @classmethod
    def of(cls, rows: Block) -> CaseBase:
        ranges = np.fmax.reduce(rows.X) - np.fmin.reduce(rows.X)
        ranges = np.minimum(ranges, MAX_RANGE * centre_and_spread(rows.X)[1])
        tile, members = (
            np.concatenate(list(by_column(rows.X))),
            rows_by_class(rows.y, rows.n_classes),
        )
        return cls(rows, tile, members, np.where((ranges > 0) & (rows.arity == 0), ranges, 0))

    def supporters(self, X: np.ndarray, radius: float, left_out: np.ndarray) -> np.ndarray:
        """How many stored rows of each class share a jumping pattern with each row.

        `left_out` names, for each row, a stored row to pass over, or -1.
        """
        return self._compare(*self._bounds(X, radius), left_out)[0]

    def patterns(
        self, x: np.ndarray, radius: float, c: int, left_out: int
    ) -> tuple[PatternSet, np.ndarray]:
        """Minimal jumping patterns of a row that cover its supporters in class c.

        Also returns how many of those each is the first to cover.
        """
        low, high = self._bounds(x[None], radius)
        counts, bits, supporters = self._compare(low, high, np.array([left_out]))
        most = int(counts[0, c]) if self.rows.y.min() < self.rows.y.max() else 0
        itemsets, found = np.full((most, len(x)), -1, np.int32), np.zeros((most, 2))
        covers = np.empty((len(x) + 2, len(supporters)), dtype=np.int64)
        n = most and _minimal_patterns(bits, supporters, self.members[c], covers, itemsets, found)
        itemsets = itemsets[:n, : max(1, np.count_nonzero((itemsets[:n] >= 0).any(axis=0)))]
        items, hits = Items(np.arange(len(x)), low[0], high[0]), found[:n] * [1, 0]
        patterns = PatternSet.of_classes(items, itemsets, np.full(n, c), hits, self.rows.y)
        return patterns, found[:n, 1]

    def _bounds(self, X: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
        """Each value's item: its category, or about `radius` of the range to either side."""
        reach = radius * self.ranges
        low, high = (
            round_between(edge - 0.05 * reach, edge + 0.05 * reach)
            for edge in (X - reach, X + reach)
        )
        return np.where(self.rows.arity > 0, X - 1, low), high

    def _compare(
        self, low: np.ndarray, high: np.ndarray, left_out: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The counts of supporters; and for the last row, the rows of its items and supporters."""
        counts = np.zeros((len(low), len(self.members)))
        bits, sets = (np.empty((n, len(self.tile)), dtype=np.int64) for n in (low.shape[1], 3))
        stored = (self.tile, self.rows.y, self.members)
        _count_supporters(*stored, low, high, left_out, bits, sets, counts)
        return counts, bits, sets[0]


@kernel
def _count_supporters(
    tile: np.ndarray,
    y: np.ndarray,
    members: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    left_out: np.ndarray,
    bits: np.ndarray,
    sets: np.ndarray,
    counts: np.ndarray,
) -> None:
    supporters, unseen, inside = sets[0], sets[1], sets[2]
    n_columns, n_words = bits.shape
    for row in range(len(low)):
        for w in range(n_words):
            supporters[w] = 0
            own = 1 << left_out[row] % WORD if left_out[row] // WORD == w else 0
            for j in range(n_columns):
                start = (w * n_columns + j) * WORD
                bits[j, w] = within(tile, start, low[row, j], high[row, j]) & ~own
                supporters[w] |= bits[j, w]
            unseen[w] = supporters[w]
        for first in range(n_words):
            while unseen[first]:
                at = first * WORD + lowest_bit(unseen[first])
                unseen[first] &= unseen[first] - 1
                rival = _rival(bits, at, members[y[at]], inside)
                if rival >= 0:  # it rules out every row of another class that shares no more
                    _sharing_no_more(bits, rival, inside)
                    alike = members[y[rival]]
                    for w in range(n_words):
                        supporters[w] &= ~inside[w] | alike[w]
                        unseen[w] &= supporters[w]
        for c in range(len(members)):
            for w in range(n_words):
                counts[row, c] += popcount(supporters[w] & members[c, w])


@inner_kernel
def _rival(bits: np.ndarray, at: int, alike: np.ndarray, rivals: np.ndarray) -> int:
    """A stored row of another class that shares every item which the one `at` does, or -1."""
    for w in range(len(rivals)):
        rivals[w] = ~alike[w]
    for j in range(len(bits)):
        if bits[j, at >> 6] >> (at & 63) & 1:
            left = 0
            for w in range(len(rivals)):
                rivals[w] &= bits[j, w]
                left |= rivals[w]
            if not left:
                return -1
    w = 0
    while not rivals[w]:
        w += 1
    return w * WORD + lowest_bit(rivals[w])


@inner_kernel
def _sharing_no_more(bits: np.ndarray, at: int, inside: np.ndarray) -> None:
    """Write the stored rows that share no item beyond those which the one `at` does."""
    for w in range(len(inside)):
        inside[w] = -1
    for j in range(len(bits)):
        if not bits[j, at >> 6] >> (at & 63) & 1:
            for w in range(len(inside)):
                inside[w] &= ~bits[j, w]


@kernel
def _minimal_patterns(
    bits: np.ndarray,
    supporters: np.ndarray,
    of_class: np.ndarray,
    covers: np.ndarray,
    itemsets: np.ndarray,
    found: np.ndarray,
) -> int:
    """Write each pattern's columns, the rows it covers and those it covers first; count them."""
    n, cover = 0, covers[len(covers) - 1]
    for first in range(len(supporters)):
        while supporters[first] & of_class[first]:
            b, length = lowest_bit(supporters[first] & of_class[first]), 0
            for w in range(len(cover)):
                cover[w] = covers[len(bits), w] = -1
            for j in range(len(bits) - 1, -1, -1):  # covers[j]: the rows with its items from j on
                is_shared = bits[j, first] >> b & 1
                for w in range(len(cover)):
                    covers[j, w] = covers[j + 1, w] & (bits[j, w] if is_shared else -1)
            for j in range(len(bits)):
                if bits[j, first] >> b & 1:
                    rivals = 0
                    for w in range(len(cover)):
                        rivals |= cover[w] & covers[j + 1, w] & ~of_class[w]
                    if rivals:
                        itemsets[n, length], length = j, length + 1
                        for w in range(len(cover)):
                            cover[w] &= bits[j, w]
            for w in range(len(cover)):
                found[n, 0] += popcount(cover[w] & of_class[w])
                found[n, 1] += popcount(cover[w] & supporters[w])
                supporters[w] &= ~cover[w]
            n += 1
    return n
