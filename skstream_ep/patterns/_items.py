"""Items: the conditions on one column from which patterns are made."""

from typing import NamedTuple

import numpy as np

from skstream_ep._columns import Columns
from skstream_ep._jit import borrowing_kernel
from skstream_ep._rows import Block
from skstream_ep.patterns._bits import WORD, n_words
from skstream_ep.patterns._cuts import mdlp_cuts, quantile_cuts


class Items(NamedTuple):
    """Item i is `low[i] < X[:, column[i]] <= high[i]`, so a missing value holds no item.

    A category is the range that ends at its code.
    """

    column: np.ndarray  # ascending
    low: np.ndarray
    high: np.ndarray

    def take(self, chosen: np.ndarray) -> "Items":
        return Items(self.column[chosen], self.low[chosen], self.high[chosen])

    def bits(self, X: np.ndarray) -> np.ndarray:
        """The rows that hold each item, of shape (items, words)."""
        bits = np.empty((len(self.column), n_words(len(X))), dtype=np.int64)
        _fill_bits(X, self.column, self.low, self.high, np.empty(WORD), bits)
        return bits

    def describe(self, itemset: list[int], columns: Columns) -> str:
        """The itemset in the user's names and values, with a column's bounds joined."""
        ranges: dict[int, tuple[float, float]] = {}
        for i in itemset:
            if i >= 0:
                low, high = ranges.get(int(self.column[i]), (-np.inf, np.inf))
                ranges[int(self.column[i])] = max(low, self.low[i]), min(high, self.high[i])
        return " and ".join(_condition(columns, j, *bounds) for j, bounds in ranges.items())


def find_items(block: Block, discretizer: str, n_bins: int, min_support: float) -> Items:
    """The items of a block, less the categories too rare to be in a pattern."""
    numeric = np.flatnonzero(block.arity == 0)
    X = block.X if len(numeric) == len(block.arity) else block.X[:, numeric]
    position, cuts = mdlp_cuts(X, block.y) if "mdlp" in discretizer else quantile_cuts(X, n_bins)
    ranges = _sides if "thresholds" in discretizer else _bins
    parts = ranges(numeric[position], cuts)
    if len(numeric) < len(block.arity):
        parts.append(_categories(block, min_support))
    items = Items(*map(np.concatenate, zip(*parts, strict=True)))
    return items.take(np.lexsort((items.high, items.column)))


def _sides(column: np.ndarray, cuts: np.ndarray) -> list[Items]:
    unbounded = np.full(len(cuts), np.inf)
    return [Items(column, -unbounded, cuts), Items(column, cuts, unbounded)]


def _bins(column: np.ndarray, cuts: np.ndarray) -> list[Items]:
    is_first = np.diff(column, prepend=-1) > 0
    is_last = np.roll(is_first, -1)
    return [
        Items(column, np.where(is_first, -np.inf, np.roll(cuts, 1)), cuts),
        Items(column[is_last], cuts[is_last], np.full(is_last.sum(), np.inf)),
    ]


def _categories(block: Block, min_support: float) -> Items:
    first = np.cumsum(block.arity) - block.arity
    support = np.zeros(block.arity.sum())
    _sum_supports(block.X, 1 / np.bincount(block.y)[block.y], block.arity, first, support)
    # Summed over classes, this bounds the support in any class; halved, also in any fold.
    kept = np.flatnonzero((support > 0) & (support >= min_support / 2))
    column = np.repeat(np.arange(len(first)), block.arity)[kept]
    code = (kept - first[column]).astype(np.float64)
    return Items(column, code - 1, code)


def _condition(columns: Columns, j: int, low: float, high: float) -> str:
    name = columns.name(j)
    if j in columns.categories:
        return f"{name} = {columns.values(j)[int(high)]}"
    lower, upper = (repr(float(bound)).removesuffix(".0") for bound in (low, high))
    if high == np.inf:
        return f"{name} > {lower}"
    return f"{name} <= {upper}" if low == -np.inf else f"{lower} < {name} <= {upper}"


@borrowing_kernel
def _sum_supports(
    X: np.ndarray, share: np.ndarray, arity: np.ndarray, first: np.ndarray, support: np.ndarray
) -> None:
    for row in range(len(X)):
        for j in range(len(arity)):
            if arity[j] and X[row, j] < arity[j]:
                support[first[j] + int(X[row, j])] += share[row]


@borrowing_kernel
def _fill_bits(
    X: np.ndarray,
    column: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    values: np.ndarray,
    bits: np.ndarray,
) -> None:
    for w in range(bits.shape[1]):
        start = w * WORD
        n_rows = min(WORD, len(X) - start)
        for i in range(len(column)):
            if i == 0 or column[i] != column[i - 1]:
                j = np.uint64(column[i])  # unsigned indices spare the test for negative ones
                for b in range(n_rows):
                    values[b] = X[np.uint64(start + b), j]
            word, above, up_to = 0, low[i], high[i]
            for b in range(n_rows):
                word |= np.int64((above < values[b]) & (values[b] <= up_to)) << b
            bits[i, w] = word
