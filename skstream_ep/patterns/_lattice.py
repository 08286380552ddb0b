"""One level of the search for minimal patterns, for all folds and thresholds at once.

A *target* is a class or its complement. A *view* is all the rows, or all but one fold. An itemset's
*grade*, for a target in a view, is the number of growth thresholds that it reaches. It is minimal
for exactly the thresholds between its subsets' highest grade, its *floor*, and its own.
"""

from typing import NamedTuple

import numpy as np

from skstream_ep._jit import borrowing_kernel, inlined_kernel
from skstream_ep.patterns._bits import WORD, add_where, popcount


class Problem(NamedTuple):
    """What stays the same at every level. A lane is target * views + view; view 0 is all rows."""

    bits: np.ndarray  # (items, words), over rows sorted by fold, then class
    edges: np.ndarray  # (folds * classes + 1,), the first row of each fold's classes
    sizes: np.ndarray  # (2, lanes), the rows in the target and in the rest; 1 if there are none
    min_hits: np.ndarray  # (supports, lanes), the rows that each support threshold asks for
    growths: np.ndarray  # ascending
    credited: np.ndarray  # (targets, 2), the class given GR/(GR+1), and 1/(GR+1); -1 for none
    n_classes: int
    n_views: int


class Level(NamedTuple):
    """Itemsets of one length, in lexicographic order."""

    itemsets: np.ndarray  # (n, length)
    subsets: np.ndarray  # (n, length), where the level before has the itemset less each item
    n_covered: np.ndarray  # (n,)
    ceiling: np.ndarray  # (n, lanes), the floor of supersets; the top grade if none can qualify
    strength: np.ndarray  # (n,), how well it parts a target from the rest; -1 at a dead end


@borrowing_kernel
def join(level: Level, starts: np.ndarray, itemsets: np.ndarray, subsets: np.ndarray) -> int:
    """Write the itemsets one item longer whose subsets are all in `level`; return their number.

    The itemsets that extend itemset i of the level before are `starts[i]:starts[i + 1]`.
    """
    n, last = 0, level.itemsets.shape[1] - 1
    for a in range(len(level.itemsets)):
        for b in range(a + 1, starts[level.subsets[a, last] + 1]):
            item, complete = level.itemsets[b, last], True
            for k in range(last):
                low, stop = starts[level.subsets[a, k]], starts[level.subsets[a, k] + 1]
                high = stop
                while low < high:
                    middle = (low + high) >> 1
                    is_before = level.itemsets[middle, last] < item
                    low, high = (middle + 1, high) if is_before else (low, middle)
                if low == stop or level.itemsets[low, last] != item:
                    complete = False
                    break
                subsets[n, k] = low
            if complete:
                for k in range(last + 1):
                    itemsets[n, k] = level.itemsets[a, k]
                itemsets[n, last + 1], subsets[n, last], subsets[n, last + 1] = item, b, a
                n += 1
    return n


@borrowing_kernel
def evaluate(
    problem: Problem,
    before: Level,
    level: Level,
    found: np.ndarray,
    held_out: np.ndarray,
    cover: np.ndarray,
    cells: np.ndarray,
    lanes: np.ndarray,
) -> int:
    """Fill in `level` and add its votes on held-out rows to `held_out`.

    Writes (itemset, target, floor, grade, hits, rest hits) to `found` for each pattern of all the
    rows, and returns their number. The last three arguments are scratch space.
    """
    n_found, n_views, top = 0, problem.n_views, len(problem.growths)
    hits, rest_hits, growth, grade, floor = lanes[0], lanes[1], lanes[2], lanes[3], lanes[4]
    for i in range(len(level.itemsets)):
        level.strength[i] = -1
        _intersect(problem.bits, level.itemsets, i, cover)
        n_covered = level.n_covered[i] = _count(problem, cover, cells, hits, rest_hits)
        is_redundant = n_covered == 0
        for lane in range(len(floor)):
            floor[lane] = grade[lane] = 0
            ratio = hits[lane] * problem.sizes[1, lane] / (rest_hits[lane] * problem.sizes[0, lane])
            growth[lane] = ratio if hits[lane] >= problem.min_hits[0, lane] else -1
        for k in range(level.subsets.shape[1] if len(before.itemsets) else 0):
            subset = level.subsets[i, k]
            is_redundant |= before.n_covered[subset] == n_covered
            for lane in range(len(floor)):
                floor[lane] = max(floor[lane], before.ceiling[subset, lane])
        if is_redundant:  # an item that excludes no row is in no minimal pattern
            continue
        for threshold in problem.growths:
            for lane in range(len(floor)):
                grade[lane] += growth[lane] >= threshold
        for target in range(len(problem.credited)):
            whole, is_open = target * n_views, False
            for lane in range(whole, whole + n_views):
                ceiling = top if growth[lane] < 0 else max(floor[lane], grade[lane])
                level.ceiling[i, lane] = ceiling
                is_open |= ceiling < top
                if lane > whole and grade[lane] > floor[lane]:
                    _vote(problem, target, lane, cover, lanes, held_out)
            if grade[whole] > floor[whole]:
                found[n_found, 0], found[n_found, 1] = i, target
                found[n_found, 2], found[n_found, 3] = floor[whole], grade[whole]
                found[n_found, 4], found[n_found, 5] = hits[whole], rest_hits[whole]
                n_found += 1
            if is_open:
                size, rest_size = problem.sizes[0, whole], problem.sizes[1, whole]
                expected = n_covered * size / (size + rest_size)
                variance = expected * rest_size * (size + rest_size - n_covered + 1)
                z_score = (hits[whole] - expected) * (size + rest_size) / np.sqrt(variance)
                level.strength[i] = max(level.strength[i], max(z_score, -z_score / 2))
    return n_found


@inlined_kernel
def _intersect(bits: np.ndarray, itemsets: np.ndarray, i: int, cover: np.ndarray) -> None:
    first, last = itemsets[i, 0], itemsets[i, itemsets.shape[1] - 1]
    for w in range(len(cover)):
        cover[w] = bits[first, w] & bits[last, w]
    for position in range(1, itemsets.shape[1] - 1):
        item = itemsets[i, position]
        for w in range(len(cover)):
            cover[w] &= bits[item, w]


@inlined_kernel
def _count(
    problem: Problem, cover: np.ndarray, cells: np.ndarray, hits: np.ndarray, rest_hits: np.ndarray
) -> int:
    """Count the covered rows of each lane's target and rest; return their total."""
    n_classes, n_views = problem.n_classes, problem.n_views
    for c in range(n_classes + 1):
        cells[0, c] = 0
    w = in_words = so_far = 0
    for fold in range(len(cells) - 1):
        before_fold = so_far
        for c in range(n_classes):
            edge = problem.edges[fold * n_classes + c + 1]
            while w < (edge - 1) >> 6:
                in_words += popcount(cover[w])
                w += 1
            up_to_edge = in_words + popcount(cover[w] << (-edge & 63)) if edge else 0
            cells[fold + 1, c] = up_to_edge - so_far
            cells[0, c] += up_to_edge - so_far
            so_far = up_to_edge
        cells[fold + 1, n_classes] = so_far - before_fold
    for target in range(len(problem.credited)):
        c = target if target < n_classes else target - n_classes
        inside, outside = (hits, rest_hits) if target < n_classes else (rest_hits, hits)
        whole = target * n_views
        inside[whole], outside[whole] = cells[0, c], so_far - cells[0, c]
        for view in range(1, n_views):
            kept = cells[0, c] - cells[view, c]
            inside[whole + view] = kept
            outside[whole + view] = so_far - cells[view, n_classes] - kept
    return so_far


@inlined_kernel
def _vote(
    problem: Problem,
    target: int,
    lane: int,
    cover: np.ndarray,
    lanes: np.ndarray,
    held_out: np.ndarray,
) -> None:
    """Score the rows that a view leaves out, under each threshold that admits this pattern.

    `held_out` is (words, classes, 2, supports, growths, 64), flattened.
    """
    hits, growth, grade, floor = lanes[0, lane], lanes[2, lane], lanes[3, lane], lanes[4, lane]
    n_supports, n_growths = len(problem.min_hits), len(problem.growths)
    support = 0
    while support + 1 < n_supports and hits >= problem.min_hits[support + 1, lane]:
        support += 1
    fold = lane - target * problem.n_views - 1
    start = problem.edges[fold * problem.n_classes]
    stop = problem.edges[(fold + 1) * problem.n_classes]
    doubt = 1 / (growth + 1)
    for w in range(start >> 6, (stop + 63) >> 6):
        word = cover[w] & (-1 << max(start - w * WORD, 0))
        if stop - w * WORD < WORD:
            word &= ~(-1 << (stop - w * WORD))
        for role in range(2):
            c = problem.credited[target, role]
            if c >= 0:
                place = (
                    ((w * problem.n_classes + c) * 2 + role) * n_supports + support
                ) * n_growths
                for g in range(int(floor), int(grade)):
                    add_where(held_out, (place + g) * WORD, word, doubt if role else 1 - doubt)
