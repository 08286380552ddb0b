"""A model's patterns, and matching them against rows."""

from typing import NamedTuple

import numpy as np

from skstream_ep._jit import borrowing_kernel
from skstream_ep._rows import Block
from skstream_ep.patterns._bits import WORD, add_where, intersect, packed, popcount
from skstream_ep.patterns._items import Items

TILE_ROWS = 2048  # rows scored together, so that their scores stay in the processor's cache


class PatternSet(NamedTuple):
    """Patterns as arrays with one row each. Never changed in place."""

    items: Items
    itemsets: np.ndarray  # (n, length), padded with -1
    credited: np.ndarray  # (n, 2), the class it speaks for and the class it speaks against, or -1
    hits: np.ndarray  # (n, 2), the rows it covers in its target and in the rest
    sizes: np.ndarray  # (n, 2), all the rows of its target and of the rest; at least 1
    weight: np.ndarray  # (n,)

    @property
    def supports(self) -> np.ndarray:
        """The support in the target and in the rest, of shape (n, 2)."""
        return self.hits / self.sizes

    @property
    def odds(self) -> np.ndarray:
        """GR/(GR+1) and 1/(GR+1), of shape (n, 2)."""
        supports = self.supports
        return supports / (supports[:, :1] + supports[:, 1:])

    @property
    def growth_rate(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return self.hits[:, 0] * self.sizes[:, 1] / (self.hits[:, 1] * self.sizes[:, 0])

    def without_unused_items(self) -> "PatternSet":
        is_used = np.zeros(len(self.items.column) + 1, dtype=bool)
        is_used[self.itemsets] = True
        renumbered = np.cumsum(is_used, dtype=np.int32) - 1
        renumbered[-1] = -1
        items = self.items.take(is_used[:-1])
        return self._replace(items=items, itemsets=renumbered[self.itemsets])

    def scores(self, X: np.ndarray, credits: np.ndarray, n_classes: int) -> np.ndarray:
        """The sum of the matched patterns' credits (n, 2), of shape (classes, rows)."""
        tiles = [
            self.scores_of_bits(self.items.bits(X[start : start + TILE_ROWS]), credits, n_classes)
            for start in range(0, len(X), TILE_ROWS)
        ]
        return (tiles[0] if len(tiles) == 1 else np.hstack(tiles))[:, : len(X)]

    def scores_of_bits(self, bits: np.ndarray, credits: np.ndarray, n_classes: int) -> np.ndarray:
        """As `scores`, with the rows padded to whole words."""
        scores = np.zeros(n_classes * bits.shape[1] * WORD)
        cover = np.empty(bits.shape[1], dtype=np.int64)
        _add_credits(bits, self.itemsets, self.credited, credits, cover, scores)
        return scores.reshape(n_classes, -1)

    def matches(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row and the pattern of every match."""
        bits = self.items.bits(X)
        bits = np.vstack([bits, np.full((1, bits.shape[1]), -1)])  # padding matches every row
        covers = np.bitwise_and.reduce(bits[self.itemsets], axis=1).view(np.uint8)
        pattern, row = np.nonzero(np.unpackbits(covers, axis=1, count=len(X), bitorder="little"))
        return row, pattern

    def recounted(self, block: Block) -> "PatternSet":
        """These patterns of single classes, with a block's rows added to their counts."""
        bits, own = self.items.bits(block.X), self.credited[:, 0]
        hits, cover = self.hits.copy(), np.empty(bits.shape[1], dtype=np.int64)
        members = packed(block.y == np.arange(block.n_classes)[:, None])
        _add_hits(bits, self.itemsets, self.credited, members, cover, hits)
        inside = np.bincount(block.y, minlength=block.n_classes)[own]
        sizes = self.sizes + np.column_stack([inside, len(block) - inside])
        return self._replace(hits=hits, sizes=sizes)


@borrowing_kernel
def _add_credits(
    bits: np.ndarray,
    itemsets: np.ndarray,
    credited: np.ndarray,
    credits: np.ndarray,
    cover: np.ndarray,
    scores: np.ndarray,
) -> None:
    for i in range(len(itemsets)):
        intersect(bits, itemsets, i, cover)
        for role in range(2):
            c, credit = credited[i, role], credits[i, role]
            if c >= 0 and credit > 0:
                for w in range(len(cover)):
                    add_where(scores, (c * len(cover) + w) * WORD, cover[w], credit)


@borrowing_kernel
def _add_hits(
    bits: np.ndarray,
    itemsets: np.ndarray,
    credited: np.ndarray,
    members: np.ndarray,
    cover: np.ndarray,
    hits: np.ndarray,
) -> None:
    for i in range(len(itemsets)):
        intersect(bits, itemsets, i, cover)
        for w in range(len(cover)):
            hits[i, 0] += popcount(cover[w] & members[credited[i, 0], w])
            hits[i, 1] += popcount(cover[w] & ~members[credited[i, 0], w])
