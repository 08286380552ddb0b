"""Class association rules: mining them, ranking them, and choosing among them by coverage."""

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import inlined_kernel, kernel
from skstream_ep.patterns._bits import covered, rows_by_class
from skstream_ep.patterns._items import Items, by_column
from skstream_ep.patterns._levels import LevelSearch, padded
from skstream_ep.patterns._pattern_set import PatternSet, hits_by_class


def mine_rules(
    block: Block,
    items: Items,
    min_support: float,
    min_confidence: float,
    max_length: int | str | None,
    max_candidates: int,
) -> tuple[PatternSet, LevelSearch]:
    """The rules that reach both thresholds and beat all their generalisations, by precedence.

    A rule's support is the share of all the rows that it covers and gets right. Any other rule
    ranks below one that covers all its rows, so neither CBA nor CMAR would choose it.
    """
    classes, y = np.unique(block.y, return_inverse=True)
    bits, members = items.bits(by_column(block.X)), rows_by_class(y, len(classes))
    shares = np.bincount(y) / len(y)
    min_hits = np.minimum(min_support, shares / 4) * len(y) * (1 - 1e-14)  # a rare class has rules
    search = LevelSearch(len(bits), len(classes), max_length, int(max_candidates))
    itemsets, own, counts = [], [], []
    for before, level in search.levels(len(classes), np.float64):
        hits = hits_by_class(bits, level.itemsets, members)
        level.n_covered[:] = n_covered = hits.sum(axis=1)
        confidence = hits / np.maximum(n_covered, 1)[:, None]
        floor, is_frequent = np.zeros(hits.shape), hits >= min_hits
        for subset in level.subsets.T if len(before.itemsets) else ():
            np.maximum(floor, before.ceiling[subset], out=floor)
            # An item that excludes no row adds nothing to any longer rule either.
            is_frequent &= (before.n_covered[subset] > n_covered)[:, None]
        i, c = np.nonzero(is_frequent & (confidence > floor) & (confidence >= min_confidence))
        itemsets.append(level.itemsets[i])
        own.append(classes[c])
        counts.append(np.column_stack([hits[i, c], n_covered[i] - hits[i, c]]))
        level.ceiling[:] = np.where(is_frequent, np.maximum(floor, confidence), 1)
        variance = shares * (1 - shares) * ((len(y) + 1 - n_covered) / (n_covered + 1))[:, None]
        z_score = (confidence - shares) / np.sqrt(variance + 1e-300)
        level.strength[:] = np.where(level.ceiling < 1, np.maximum(z_score, -z_score / 2), -1).max(
            1
        )
    fields = padded(itemsets), np.concatenate(own), np.concatenate(counts)
    rules = PatternSet.of_classes(items, *fields, block.y)
    return by_precedence(rules), search


def confidence(rules: PatternSet) -> np.ndarray:
    """The share of the rows that each rule covers that it gets right."""
    return rules.hits[:, 0] / rules.hits.sum(axis=1)


def by_precedence(rules: PatternSet) -> PatternSet:
    """The rules by falling confidence, then falling support, then rising length."""
    return rules.take(np.lexsort((rules.lengths, -rules.hits[:, 0], -confidence(rules))))


def covering(rules: PatternSet, block: Block, depth: int) -> PatternSet:
    """Database coverage: go down the rules, and keep each that gets a remaining row right.

    A row remains until `depth` of the kept rules cover it.
    """
    bits, members = rules.items.bits(by_column(block.X)), rows_by_class(block.y, block.n_classes)
    is_kept = np.zeros(len(rules.hits), dtype=bool)
    counters = np.zeros((bits.shape[1], min(depth, len(is_kept) + 1)), dtype=np.int64)
    _cover(bits, rules.itemsets, rules.own, members, counters, is_kept)
    return rules.take(is_kept).without_unused_items()


def first_matches(rules: PatternSet, bits: np.ndarray, group: np.ndarray, depth: int) -> np.ndarray:
    """For each rule, the rows for which it is among the first `depth` matches of its group."""
    used = np.empty((len(group), bits.shape[1]), dtype=np.int64)
    counters = np.empty((group.max(initial=0) + 1, min(depth, len(group) + 1)), dtype=np.int64)
    _claim_rows(bits, rules.itemsets, group, counters, used)
    return used


@inlined_kernel
def _count_up(counters: np.ndarray, i: int, rows: int) -> None:
    """Add one to these rows of a word, where `counters[i, k]` has the rows counted over k times."""
    for k in range(counters.shape[1] - 1, 0, -1):
        counters[i, k] |= counters[i, k - 1] & rows
    counters[i, 0] |= rows


@kernel
def _cover(
    bits: np.ndarray,
    itemsets: np.ndarray,
    own: np.ndarray,
    members: np.ndarray,
    counters: np.ndarray,
    is_kept: np.ndarray,
) -> None:
    for i in range(len(itemsets)):
        for w in range(len(counters)):
            remaining = members[own[i], w] & ~counters[w, -1]
            if remaining and remaining & covered(bits, itemsets, i, w):
                is_kept[i] = True
                break
        for w in range(len(counters) if is_kept[i] else 0):
            _count_up(counters, w, covered(bits, itemsets, i, w))


@kernel
def _claim_rows(
    bits: np.ndarray,
    itemsets: np.ndarray,
    group: np.ndarray,
    counters: np.ndarray,
    used: np.ndarray,
) -> None:
    for w in range(bits.shape[1]):
        for g in range(len(counters)):
            for k in range(counters.shape[1]):
                counters[g, k] = 0
        for i in range(len(itemsets)):
            used[i, w] = covered(bits, itemsets, i, w) & ~counters[group[i], -1]
            _count_up(counters, group[i], used[i, w])
