"""A model's patterns, and scoring rows by them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skstream_ep._data.block import Block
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
    def join(cls, sets: Sequence["PatternSet"]) -> "PatternSet":
        """All the sets' patterns and items, one set after another."""
        items, itemsets, *counts = zip(*sets, strict=True)
        shape = (sum(map(len, itemsets)), max(own.shape[1] for own in itemsets))
        joined, start, first_item = np.full(shape, -1, dtype=np.int32), 0, 0
        for own, own_items in zip(itemsets, items, strict=True):
            joined[start : start + len(own), : own.shape[1]] = own + first_item * (own >= 0)
            start, first_item = start + len(own), first_item + len(own_items.column)
        all_items = Items(*map(np.concatenate, zip(*items, strict=True)))
        return cls(all_items, joined, *map(np.concatenate, counts))

    @property
    def supports(self) -> np.ndarray:
        """The support in the target and in the rest, of shape (n, 2)."""
        return self.hits / self.sizes

    @property
    def odds(self) -> np.ndarray:
        """GR/(GR+1) and 1/(GR+1), of shape (n, 2)."""
        supports = self.supports
        return supports / (supports[:, :1] + supports[:, 1:])

    def without_unused_items(self) -> "PatternSet":
        is_used = np.zeros(len(self.items.column) + 1, dtype=bool)
        is_used[self.itemsets] = True
        renumbered = np.cumsum(is_used, dtype=np.int32) - 1
        renumbered[-1] = -1
        items = self.items.take(is_used[:-1])
        return self._replace(items=items, itemsets=renumbered[self.itemsets])

    def scores(
        self, bits: np.ndarray, credits: np.ndarray, weight: np.ndarray, n_classes: int
    ) -> np.ndarray:
        """The weighted credits (n, 2) of the matched patterns, as (classes, padded rows)."""
        scores = aligned_zeros(n_classes * bits.shape[1] * WORD)
        add_credits(bits, self.itemsets, self.credited, credits, weight, scores)
        return scores.reshape(n_classes, -1)

    def recounted(self, block: Block) -> "PatternSet":
        """These patterns of single classes, with a block's rows added to their counts."""
        bits, own = self.items.bits(by_column(block.X)), self.credited[:, 0].copy()
        hits = self.hits.copy()
        _add_hits(bits, self.itemsets, own, rows_by_class(block.y, block.n_classes), hits)
        inside = np.bincount(block.y, minlength=block.n_classes)[own]
        sizes = self.sizes + np.column_stack([inside, len(block) - inside])
        return self._replace(hits=hits, sizes=sizes)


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
