"""Finding C4.5's best split of one node.

Each column is sorted once, into keys that hold a value's rank above the number of its row. A node
owns the same stretch of every column's keys, so no node sorts again. Gains are in nats, times
the node's weight.
"""

from typing import NamedTuple

import numpy as np

from skstream_ep._utils.compiling import inner_kernel, kernel

RANK_SHIFT = 32
MISSING_RANK = 2**31 - 1
# The gain of more branches than this is mostly chance, so it is measured leave-one-out.
MANY_BRANCHES = 10
MAX_SIDE = 25.0  # the most rows that C4.5 ever demands on each side of a threshold
TOLERANCE = 1e-9  # keeps rounding from deciding ties


class Sample(NamedTuple):
    """The rows that a tree grows on."""

    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    arity: np.ndarray
    xlogx: np.ndarray  # x ln x of 0, 1, 2, ...; empty unless the weights are whole


class SplitSearch(NamedTuple):
    """Working space. The first five arrays are indexed by class, the rest by feature."""

    present: np.ndarray  # lists the classes in the node
    total: np.ndarray
    known: np.ndarray  # as `total`, less the rows that miss the feature at hand
    branch: np.ndarray
    term: np.ndarray
    gain: np.ndarray
    ratio: np.ndarray
    last_left: np.ndarray  # the position of the last key at or below the threshold


def new_search(n_classes: int, n_features: int) -> SplitSearch:
    by_class = [np.zeros(n_classes) for _ in range(4)]
    gain, ratio = np.empty(n_features), np.empty(n_features)
    present, last_left = np.empty(n_classes, np.int64), np.empty(n_features, np.int64)
    return SplitSearch._make([present, *by_class, gain, ratio, last_left])


def sorted_keys(X: np.ndarray) -> np.ndarray:
    """One line of keys for each column, missing values last, and a line of the rows in order."""
    keys = np.empty((X.shape[1] + 1, len(X)), np.int64)
    keys[-1] = np.arange(len(X)) * ((1 << RANK_SHIFT) + 1)
    step = max(1, 2**17 // len(X))  # columns at a time, which bounds the temporary arrays
    for first in range(0, X.shape[1], step):
        columns = np.ascontiguousarray(X[:, first : first + step].T)
        lines = keys[first : first + len(columns)]
        lines[:] = columns.argsort(axis=1)
        _add_ranks(columns, lines)
    return keys


@kernel
def _add_ranks(columns: np.ndarray, order: np.ndarray) -> None:
    for j in range(len(columns)):
        rank, previous = 0, -np.inf
        for i in range(columns.shape[1]):
            value = columns[j, order[j, i]]
            rank += value != previous
            previous = value
            order[j, i] |= (MISSING_RANK if np.isnan(value) else rank) << RANK_SHIFT


@inner_kernel
def row_of(key: int) -> np.uint32:
    return np.uint32(key)


@inner_kernel
def is_constant(line: np.ndarray) -> bool:
    return line[0] >> RANK_SHIFT == line[len(line) - 1] >> RANK_SHIFT


@inner_kernel
def n_known(line: np.ndarray) -> int:
    """How many keys come before those of missing values."""
    n = len(line)
    while n > 0 and line[n - 1] >> RANK_SHIFT == MISSING_RANK:
        n -= 1
    return n


@inner_kernel
def _xlogx(table: np.ndarray, x: float) -> float:
    if len(table):
        return table[np.uint32(x)]
    return x * np.log(x) if x > 0 else 0.0


@inner_kernel
def best_feature(
    sample: Sample,
    keys: np.ndarray,
    start: int,
    stop: int,
    search: SplitSearch,
    n_present: int,
    min_leaf: float,
    room: int,
) -> int:
    """The feature of highest gain ratio among those of average gain or more, or -1."""
    present, table = search.present[:n_present], sample.xlogx
    node_weight, sum_of_gains, n_useful = 0.0, 0.0, 0
    for c in present:
        node_weight += search.total[c]
    for j in range(len(sample.arity)):
        search.gain[j] = 0.0
        line = keys[j, start:stop]
        if is_constant(line) or sample.arity[j] >= room:
            continue
        n, known = n_known(line), node_weight
        for c in present:
            search.known[c], search.branch[c] = search.total[c], 0.0
        for key in line[n:]:
            search.known[sample.y[row_of(key)]] -= sample.weight[row_of(key)]
            known -= sample.weight[row_of(key)]
        if sample.arity[j]:
            gain, sizes = _by_category(sample, line[:n], search, present, known, min_leaf)
        else:
            side = max(min_leaf, min(0.1 * known / len(present), MAX_SIDE))
            gain, sizes, last = _by_threshold(sample, line[:n], search, present, known, side)
            search.last_left[j] = start + last
        if gain > TOLERANCE * node_weight:
            split_information = (
                _xlogx(table, node_weight) - sizes - _xlogx(table, node_weight - known)
            )
            search.gain[j], search.ratio[j] = gain, gain / split_information
            sum_of_gains += gain
            n_useful += 1
    best, best_ratio = -1, 0.0
    for j in range(len(sample.arity) if n_useful else 0):
        is_average = search.gain[j] * n_useful >= sum_of_gains * (1 - TOLERANCE)
        if is_average and search.ratio[j] > best_ratio * (1 + TOLERANCE):
            best, best_ratio = j, search.ratio[j]
    return best


@inner_kernel
def _by_threshold(
    sample: Sample,
    line: np.ndarray,
    search: SplitSearch,
    present: np.ndarray,
    known: float,
    side: float,
) -> tuple[float, float, int]:
    """The best threshold's gain, the sum of x ln x over its sides, and its position."""
    table, terms = sample.xlogx, 0.0
    for c in present:
        search.term[c] = _xlogx(table, search.known[c])
        terms += search.term[c]
    unsplit = terms - _xlogx(table, known)
    best, best_sizes, best_position = unsplit, 0.0, 0
    left, n_thresholds, margin = 0.0, 0, TOLERANCE * known
    for i in range(len(line) - 1):
        row = row_of(line[i])
        c, weight = np.uint32(sample.y[row]), sample.weight[row]
        moved = search.branch[c] + weight
        term = _xlogx(table, moved) + _xlogx(table, search.known[c] - moved)
        terms += term - search.term[c]
        search.branch[c], search.term[c] = moved, term
        left += weight
        if (line[i] ^ line[i + 1]) >> RANK_SHIFT and left >= side:
            if known - left < side:
                break
            n_thresholds += 1
            sizes = _xlogx(table, left) + _xlogx(table, known - left)
            if terms - sizes > best:
                best, best_sizes, best_position = terms - sizes + margin, sizes, i
    if best == unsplit:
        return 0.0, 0.0, 0
    # Release 8 charges for naming the threshold.
    return best - margin - unsplit - np.log(n_thresholds), best_sizes, best_position


@inner_kernel
def _by_category(
    sample: Sample,
    line: np.ndarray,
    search: SplitSearch,
    present: np.ndarray,
    known: float,
    min_leaf: float,
) -> tuple[float, float]:
    """The gain of a branch for each category, and the sum of x ln x over the branches."""
    table = sample.xlogx
    unsplit = -_xlogx(table, known)
    for c in present:
        unsplit += _xlogx(table, search.known[c])
    terms = sizes = size = left_out = 0.0
    n_branches = n_large = 0
    may_be_many = (line[len(line) - 1] >> RANK_SHIFT) - (line[0] >> RANK_SHIFT) >= MANY_BRANCHES
    for i in range(len(line)):
        row = row_of(line[i])
        search.branch[np.uint32(sample.y[row])] += sample.weight[row]
        size += sample.weight[row]
        if i + 1 < len(line) and not (line[i] ^ line[i + 1]) >> RANK_SHIFT:
            continue
        for c in present:
            count = search.branch[c]
            terms += _xlogx(table, count)
            if may_be_many and count > 0:
                share = max(search.known[c], count) / known
                left_out += count * np.log((max(count - 1, 0.0) + share) / max(size, 1.0))
            search.branch[c] = 0.0
        sizes += _xlogx(table, size)
        n_branches += 1
        n_large += size >= min_leaf
        size = 0.0
    if n_large < 2:
        return 0.0, 0.0
    return (left_out if n_branches > MANY_BRANCHES else terms - sizes) - unsplit, sizes
