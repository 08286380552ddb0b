"""One level of the search for minimal patterns, for all folds and thresholds at once.

A *target* is a class or its complement. A *view* is all the rows, or all but one fold. An itemset's
*grade*, for a target in a view, is the number of growth thresholds that it reaches. It is minimal
for exactly the thresholds between its subsets' highest grade, its *floor*, and its own.
"""

from typing import NamedTuple

import numpy as np

from skstream_ep._utils.compiling import inlined_kernel, kernel
from skstream_ep.patterns._bits import WORD, add_where, popcount
from skstream_ep.patterns._levels import Level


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


@kernel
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
    hits, rest_hits, growth = lanes[0], lanes[1], lanes[2]
    for i in range(len(level.itemsets)):
        level.strength[i] = -1
        _intersect(problem.bits, level.itemsets, i, cover)
        n_covered = level.n_covered[i] = _count_cells(problem, cover, cells)
        n_subsets = level.subsets.shape[1] if len(before.itemsets) else 0
        is_redundant = n_covered == 0
        for k in range(n_subsets):
            is_redundant |= before.n_covered[level.subsets[i, k]] == n_covered
        if is_redundant:  # an item that excludes no row is in no minimal pattern
            continue
        _count_lanes(problem, cells, hits, rest_hits)
        for lane in range(len(growth)):
            ratio = hits[lane] * problem.sizes[1, lane] / (rest_hits[lane] * problem.sizes[0, lane])
            growth[lane] = ratio if hits[lane] >= problem.min_hits[0, lane] else -1
        ceiling = level.ceiling[i]
        for lane in range(len(ceiling)):
            ceiling[lane] = 0
        for k in range(n_subsets):
            inherited = before.ceiling[level.subsets[i, k]]
            for lane in range(len(ceiling)):
                ceiling[lane] = max(ceiling[lane], inherited[lane])
        for target in range(len(problem.credited)):
            whole, is_open = target * n_views, False
            for view in range(n_views):
                at = np.uint64(whole + view)  # unsigned: no test for negative indices
                floor = grade = int(np.int64(ceiling[at]))
                while grade < top and growth[at] >= problem.growths[np.uint64(grade)]:
                    grade += 1
                if grade > floor and view:
                    _vote(problem, target, view, floor, grade, cover, lanes, held_out)
                elif grade > floor:
                    found[n_found, 0], found[n_found, 1] = i, target
                    found[n_found, 2], found[n_found, 3] = floor, grade
                    found[n_found, 4], found[n_found, 5] = hits[at], rest_hits[at]
                    n_found += 1
                ceiling[at] = top if growth[at] < 0 else grade
                is_open |= ceiling[at] < top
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
def _count_cells(problem: Problem, cover: np.ndarray, cells: np.ndarray) -> int:
    """Count the covered rows of each fold, by class and then in all; return their total.

    `cells` is (classes + 1, folds + 1); column 0 takes the sums over the folds.
    """
    n_classes = problem.n_classes
    for c in range(n_classes):
        cells[c, 0] = 0
    w = in_words = so_far = 0
    for fold in range(1, cells.shape[1]):
        before_fold = so_far
        for c in range(n_classes):
            edge = problem.edges[np.uint64((fold - 1) * n_classes + c + 1)]
            while w < (edge - 1) >> 6:
                in_words += popcount(cover[np.uint64(w)])
                w += 1
            up_to_edge = in_words + popcount(cover[np.uint64(w)] << (-edge & 63)) if edge else 0
            cells[c, fold] = up_to_edge - so_far
            cells[c, 0] += up_to_edge - so_far
            so_far = up_to_edge
        cells[n_classes, fold] = so_far - before_fold
    cells[n_classes, 0] = so_far
    return so_far


@inlined_kernel
def _count_lanes(
    problem: Problem, cells: np.ndarray, hits: np.ndarray, rest_hits: np.ndarray
) -> None:
    """Count the covered rows of each lane's target and rest."""
    n_classes, n_views = problem.n_classes, problem.n_views
    of_all = cells[n_classes]
    for target in range(len(problem.credited)):
        is_class = target < n_classes
        of_class = cells[target if is_class else target - n_classes]
        inside = (hits if is_class else rest_hits)[target * n_views :]
        outside = (rest_hits if is_class else hits)[target * n_views :]
        in_class, n_covered = of_class[0], of_all[0]
        inside[0], outside[0] = in_class, n_covered - in_class
        for view in range(1, n_views):
            kept = in_class - of_class[view]
            inside[view], outside[view] = kept, n_covered - of_all[view] - kept


@inlined_kernel
def _vote(
    problem: Problem,
    target: int,
    view: int,
    floor: int,
    grade: int,
    cover: np.ndarray,
    lanes: np.ndarray,
    held_out: np.ndarray,
) -> None:
    """Score the rows that a view leaves out, under each threshold that admits this pattern.

    `held_out` is (words, classes, 2, supports, growths, 64), flattened.
    """
    lane = target * problem.n_views + view
    hits, doubt = lanes[0, lane], 1 / (lanes[2, lane] + 1)
    n_supports, n_growths = len(problem.min_hits), len(problem.growths)
    support = 0
    while support + 1 < n_supports and hits >= problem.min_hits[support + 1, lane]:
        support += 1
    start = problem.edges[(view - 1) * problem.n_classes]
    stop = problem.edges[view * problem.n_classes]
    own, opposed = problem.credited[target, 0], problem.credited[target, 1]
    per_role = n_supports * n_growths * WORD
    for g in range(floor, grade):
        for w in range(start >> 6, (stop + 63) >> 6):
            word = cover[w] & (-1 << max(start - w * WORD, 0))
            if stop - w * WORD < WORD:
                word &= ~(-1 << (stop - w * WORD))
            place = w * problem.n_classes * 2 * per_role + (support * n_growths + g) * WORD
            if own >= 0:
                add_where(held_out, place + 2 * own * per_role, word, 1 - doubt)
            if opposed >= 0:
                add_where(held_out, place + (2 * opposed + 1) * per_role, word, doubt)
