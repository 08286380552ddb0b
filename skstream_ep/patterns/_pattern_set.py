"""A model's patterns, and scoring rows by them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skstream_ep._data.block import Block, StaleCodes
from skstream_ep._utils.compiling import kernel
from skstream_ep.patterns._bits import (
    WORD,
    add_where,
    aligned_zeros,
    covered,
    popcount,
    rows_by_class,
)
from skstream_ep.patterns._items import TILE_ROWS, Items, by_column
from skstream_ep.patterns._levels import padded

TILE_WORDS = TILE_ROWS // WORD


class PatternSet(NamedTuple):
    """Patterns as arrays with one row each. Never changed in place.

    A pattern's *target* is the class, or the complement of a class, in which it emerges.
    """

    items: Items
    itemsets: np.ndarray  # (n, length), padded with -1
    credited: np.ndarray  # (n, 2), the class it speaks for and the class it speaks against, or -1
    hits: np.ndarray  # (n, 2), the rows it covers in its target and in the rest
    sizes: np.ndarray  # (n, 2), all the rows of its target and of the rest; at least 1

    @classmethod
    def join(cls, sets: Sequence[PatternSet]) -> PatternSet:
        """All the sets' patterns and items, one set after another."""
        items, itemsets, *counts = zip(*sets, strict=True)
        firsts = np.cumsum([0] + [len(own.column) for own in items], dtype=np.int32)
        shifted = [own + first * (own >= 0) for own, first in zip(itemsets, firsts, strict=False)]
        all_items = Items(*map(np.concatenate, zip(*items, strict=True)))
        return cls(all_items, padded(shifted), *map(np.concatenate, counts))

    @classmethod
    def of_classes(
        cls, items: Items, itemsets: np.ndarray, own: np.ndarray, hits: np.ndarray, y: np.ndarray
    ) -> PatternSet:
        """Patterns that speak only for their `own` classes, counted on rows with the labels y."""
        inside = np.bincount(y)[own]
        sizes = np.maximum(np.column_stack([inside, len(y) - inside]), 1.0)
        credited = np.column_stack([own, np.full(len(own), -1)])
        return cls(items, itemsets.astype(np.int32), credited, hits.astype(np.float64), sizes)

    @property
    def own(self) -> np.ndarray:
        """The class that each speaks for, or -1."""
        return self.credited[:, 0].copy()

    @property
    def lengths(self) -> np.ndarray:
        return np.count_nonzero(self.itemsets >= 0, axis=1)

    @property
    def supports(self) -> np.ndarray:
        """The support in the target and in the rest, of shape (n, 2)."""
        return self.hits / self.sizes

    @property
    def odds(self) -> np.ndarray:
        """GR/(GR+1) and 1/(GR+1), of shape (n, 2)."""
        supports = self.supports
        return supports / (supports[:, :1] + supports[:, 1:])

    def take(self, chosen: np.ndarray) -> PatternSet:
        return PatternSet(self.items, *(field[chosen] for field in self[1:]))

    def mention(self, codes: StaleCodes) -> np.ndarray:
        """Which patterns hold one of these category codes, given by column."""
        is_named = np.zeros(len(self.items.column) + 1, dtype=bool)
        for j, of_column in codes.items():
            is_named[:-1] |= (self.items.column == j) & np.isin(self.items.high, of_column)
        return is_named[self.itemsets].any(axis=1)

    def without_unused_items(self) -> PatternSet:
        is_used = np.zeros(len(self.items.column) + 1, dtype=bool)
        is_used[self.itemsets] = True
        renumbered = np.cumsum(is_used, dtype=np.int32) - 1
        renumbered[-1] = -1
        items = self.items.take(is_used[:-1])
        return self._replace(items=items, itemsets=renumbered[self.itemsets])

    def with_distinct_items(self) -> PatternSet:
        """The same patterns, where equal items, as joined sets have, are one."""
        distinct, index = np.unique(np.column_stack(self.items), axis=0, return_inverse=True)
        column, low, high = distinct.T.copy()
        itemsets = np.append(index, -1).astype(np.int32)[self.itemsets]
        return self._replace(items=Items(column.astype(np.int64), low, high), itemsets=itemsets)

    def matches(self, bits: np.ndarray) -> np.ndarray:
        """The rows that match each pattern, of shape (n, words)."""
        with_padding = np.vstack([bits, np.full(bits.shape[1], -1)])
        rows = with_padding.take(self.itemsets[:, 0], axis=0)
        for items in self.itemsets.T[1:]:
            rows &= with_padding.take(items, axis=0)
        return rows

    def scores(
        self, bits: np.ndarray, credits: np.ndarray, weight: np.ndarray, n_classes: int
    ) -> np.ndarray:
        """The weighted credits (n, 2) of the matched patterns, as (classes, padded rows)."""
        scores = aligned_zeros(n_classes * bits.shape[1] * WORD)
        add_credits(bits, self.itemsets, self.credited, credits, weight, scores)
        return scores.reshape(n_classes, -1)

    def scores_of(
        self, used: np.ndarray, credits: np.ndarray, weight: np.ndarray, n_classes: int
    ) -> np.ndarray:
        """Like `scores`, where pattern i counts for just the rows `used[i]`."""
        alone = self._replace(itemsets=np.arange(len(used), dtype=np.int32)[:, None])
        return alone.scores(used, credits, weight, n_classes)

    def recounted(self, block: Block) -> PatternSet:
        """These patterns of single classes, with a block's rows added to their counts."""
        bits, own = self.items.bits(by_column(block.X)), self.own
        hits = self.hits.copy()
        _add_hits(bits, self.itemsets, own, rows_by_class(block.y, block.n_classes), hits)
        inside = np.bincount(block.y, minlength=block.n_classes)[own]
        sizes = self.sizes + np.column_stack([inside, len(block) - inside])
        return self._replace(hits=hits, sizes=sizes)


def for_own_class(values: np.ndarray) -> np.ndarray:
    """The credits of patterns that add these values to their own class, and nothing to another."""
    credits = np.zeros((len(values), 2))
    credits[:, 0] = values
    return credits


def hits_by_class(bits: np.ndarray, itemsets: np.ndarray, members: np.ndarray) -> np.ndarray:
    """How many of each class's rows, given as bits, hold each itemset: (itemsets, classes)."""
    hits = np.zeros((len(itemsets), len(members)))
    _count_by_class(bits, itemsets, members, np.empty(bits.shape[1], dtype=np.int64), hits)
    return hits


@kernel
def _count_by_class(
    bits: np.ndarray, itemsets: np.ndarray, members: np.ndarray, cover: np.ndarray, hits: np.ndarray
) -> None:
    for i in range(len(itemsets)):
        for w in range(len(cover)):
            cover[w] = covered(bits, itemsets, i, w)
        for c in range(len(members)):
            count = 0
            for w in range(len(cover)):
                count += popcount(cover[w] & members[c, w])
            hits[i, c] = count


@kernel
def add_credits(
    bits: np.ndarray,
    itemsets: np.ndarray,
    credited: np.ndarray,
    credits: np.ndarray,
    weight: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add to `scores`, which is (classes, padded rows) flattened."""
    n_words = bits.shape[1]
    for start in range(0, n_words, TILE_WORDS):
        stop = min(start + TILE_WORDS, n_words)
        for i in range(len(itemsets)):
            own, other = credited[i, 0] * n_words, credited[i, 1] * n_words
            for_it, against = credits[i, 0] * weight[i], credits[i, 1] * weight[i]
            if own < 0:
                own, other, for_it = other, own, against
            if for_it > 0 and other >= 0 and against > 0:
                for w in range(start, stop):
                    word = covered(bits, itemsets, i, w)
                    add_where(scores, (own + w) * WORD, word, for_it)
                    add_where(scores, (other + w) * WORD, word, against)
            elif for_it > 0:
                for w in range(start, stop):
                    add_where(scores, (own + w) * WORD, covered(bits, itemsets, i, w), for_it)


@kernel
def _add_hits(
    bits: np.ndarray, itemsets: np.ndarray, own: np.ndarray, members: np.ndarray, hits: np.ndarray
) -> None:
    for i in range(len(itemsets)):
        inside = anywhere = 0
        for w in range(bits.shape[1]):
            word = covered(bits, itemsets, i, w)
            inside += popcount(word & members[own[i], w])
            anywhere += popcount(word)
        hits[i, 0] += inside
        hits[i, 1] += anywhere - inside
