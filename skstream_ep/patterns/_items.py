"""Items: the conditions on one column from which patterns are made."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import kernel
from skstream_ep.patterns._bits import WORD, n_words, within
from skstream_ep.patterns.cuts import find_cuts

TILE_ROWS = 2048  # rows handled together, so that they stay in the processor's cache
MAX_CUT_ROWS = 30_000


class Items(NamedTuple):
    """Item i is `low[i] < X[:, column[i]] <= high[i]`, so a missing value holds no item.

    A category is the range that ends at its code.
    """

    column: np.ndarray  # ascending
    low: np.ndarray
    high: np.ndarray

    def take(self, chosen: np.ndarray) -> Items:
        return Items(self.column[chosen], self.low[chosen], self.high[chosen])

    def bits(self, tiles: Iterable[np.ndarray]) -> np.ndarray:
        """The rows that hold each item, of shape (items, words), from `by_column`'s tiles."""
        parts = []
        for tile in tiles:
            parts.append(np.empty((len(self.column), len(tile)), dtype=np.int64))
            _fill_bits(tile, self.column, self.low, self.high, parts[-1])
        return parts[0] if len(parts) == 1 else np.hstack(parts)


def spans(n_rows: int, size: int = TILE_ROWS) -> Iterator[slice]:
    """Slices that cut rows into tiles."""
    return (slice(start, start + size) for start in range(0, n_rows, size))


def by_column(X: np.ndarray, order: np.ndarray | None = None) -> Iterator[np.ndarray]:
    """The rows as tiles of shape (words, columns, 64), padded with missing values."""
    order = np.arange(len(X)) if order is None else order
    for rows in spans(len(order)):
        tile = np.empty((n_words(len(order[rows])), X.shape[1], WORD))
        _fill_tile(X, order[rows], tile)
        yield tile


def evenly_sampled(block: Block, n_rows: int) -> Block:
    """About `n_rows` rows at most, spread over each class's rows, with every class among them."""
    if len(block) <= n_rows:
        return block
    counts = np.bincount(block.y)
    # One row at random from each stretch: a fixed stride could fall in step with the data.
    spread = (np.arange(n_rows) + np.random.default_rng(0).random(n_rows)) * (len(block) / n_rows)
    first_of_class = (np.cumsum(counts) - counts)[counts > 0]
    chosen = np.union1d(spread.astype(np.int64), first_of_class)
    return block.take(np.argsort(block.y, kind="stable")[chosen])


def find_items(
    block: Block, discretizer: str, n_bins: int, one_sided: bool, min_support: float
) -> Items:
    """The items of a block, less the categories too rare to be in a pattern."""
    numeric = np.flatnonzero(block.arity == 0)
    has_nominal = len(numeric) < len(block.arity)
    sample = evenly_sampled(block, MAX_CUT_ROWS)
    X = sample.X.take(numeric, axis=1) if has_nominal else sample.X
    position, cuts = find_cuts(X, sample.y, discretizer, n_bins)
    first = np.cumsum(block.arity) - block.arity
    support = np.zeros(first[-1] + block.arity[-1])
    if has_nominal:
        _sum_supports(block.X, 1 / np.bincount(block.y)[block.y], block.arity, first, support)
    # Summed over classes, this bounds the support in any class; halved, also in any fold.
    is_frequent = support >= min_support / 2
    most = 2 * len(cuts) + len(support)
    items = Items(np.empty(most, dtype=np.int64), np.empty(most), np.empty(most))
    n = _list_items(numeric[position], cuts, bool(one_sided), block.arity, is_frequent, *items)
    return Items(*(field[:n] for field in items))


@kernel
def _list_items(
    cut_column: np.ndarray,
    cuts: np.ndarray,
    one_sided: bool,
    arity: np.ndarray,
    is_frequent: np.ndarray,
    column: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> int:
    """Write each column's frequent categories, bins, or sides of cuts; return their number."""
    n = k = category = 0
    for j in range(len(arity)):
        for code in range(arity[j]):
            if is_frequent[category + code]:
                column[n], low[n], high[n] = j, code - 1, code
                n += 1
        category += arity[j]
        below = -np.inf
        while k < len(cuts) and cut_column[k] == j:
            column[n], low[n], high[n] = j, below, cuts[k]
            n += 1
            if one_sided or k + 1 == len(cuts) or cut_column[k + 1] != j:
                column[n], low[n], high[n] = j, cuts[k], np.inf
                n += 1
            else:
                below = cuts[k]
            k += 1
    return n


@kernel
def _sum_supports(
    X: np.ndarray, share: np.ndarray, arity: np.ndarray, first: np.ndarray, support: np.ndarray
) -> None:
    for row in range(len(X)):
        for j in range(len(arity)):
            if arity[j] and X[row, j] < arity[j]:
                support[first[j] + int(X[row, j])] += share[row]


@kernel
def _fill_tile(X: np.ndarray, rows: np.ndarray, tile: np.ndarray) -> None:
    for w in range(len(tile)):
        for b in range(WORD):
            is_row = w * WORD + b < len(rows)
            row = np.uint64(rows[w * WORD + b] if is_row else 0)
            for j in range(X.shape[1]):
                tile[w, j, b] = X[row, j] if is_row else np.nan


@kernel
def _fill_bits(
    tile: np.ndarray, column: np.ndarray, low: np.ndarray, high: np.ndarray, bits: np.ndarray
) -> None:
    for w in range(len(tile)):
        for i in range(len(column)):
            bits[i, w] = within(tile, (w * tile.shape[1] + column[i]) * WORD, low[i], high[i])
