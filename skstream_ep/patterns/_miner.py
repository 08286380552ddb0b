"""Mining essential emerging patterns, level by level, under a budget."""

from dataclasses import dataclass
from math import comb, prod

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import kernel
from skstream_ep.patterns._bits import WORD, aligned_zeros
from skstream_ep.patterns._items import Items, by_column
from skstream_ep.patterns._lattice import Level, Problem, evaluate, join
from skstream_ep.patterns._pattern_set import PatternSet

FULL_BUDGET_CLASSES = 4  # with more, a candidate costs more, so fewer are counted


@dataclass(frozen=True)
class Mined:
    """The patterns of some rows under every pair of thresholds in a grid.

    `problem`, `y` and `held_out` number only the classes that are present.
    """

    items: Items
    credited: np.ndarray  # (targets, 2), as in `PatternSet`
    problem: Problem
    itemsets: np.ndarray  # (n, length), padded with -1
    found: np.ndarray  # (n, 5): target, floor, grade, hits, rest hits
    y: np.ndarray  # the class of each row of `held_out`
    held_out: np.ndarray  # (words, classes, 2, supports, growths, 64): cross-validated votes
    n_candidates: int
    truncated: bool

    def patterns(self, support: int, growth: np.ndarray) -> PatternSet:
        """The patterns under one support index and each target's growth index."""
        problem, (target, floor, grade, hits, _) = self.problem, self.found.T
        wanted, lane = growth[target], target * problem.n_views
        chosen = (floor <= wanted) & (wanted < grade) & (hits >= problem.min_hits[support, lane])
        chosen = np.flatnonzero(chosen)
        return PatternSet(
            self.items,
            self.itemsets[chosen],
            self.credited.take(target[chosen], axis=0),
            self.found[chosen, 3:].astype(np.float64),
            problem.sizes.T[lane[chosen]],
        ).without_unused_items()


def mine(
    block: Block,
    items: Items,
    supports: np.ndarray,
    growths: np.ndarray,
    *,
    max_length: int | str | None,
    max_candidates: int,
    n_folds: int = 1,
    complements: bool = True,
) -> Mined:
    """Mine all the rows and, given several folds, score each fold by the patterns of the others."""
    classes, y = _present_classes(block.y)
    order, edges = _deal(y, len(classes), n_folds)
    bits = items.bits(by_column(block.X, order))
    problem = _problem(bits, edges, len(classes), supports, growths, complements)
    n_lanes = problem.sizes.shape[1]
    grid = (bits.shape[1] if n_folds > 1 else 0, len(classes), 2, len(supports), len(growths), WORD)
    held_out = aligned_zeros(prod(grid))
    scratch = (
        np.empty(bits.shape[1], dtype=np.int64),
        np.empty((len(classes) + 1, n_folds + 1), dtype=np.int64),
        np.empty((3, n_lanes)),
    )
    allowance = max_candidates * FULL_BUDGET_CLASSES // max(len(classes), FULL_BUDGET_CLASSES)
    longest = _longest(max_length, len(bits), allowance)

    singles = np.arange(len(bits), dtype=np.int32)[:, None]
    before = _level(singles[:0], singles[:0], n_lanes)
    level = _level(singles, np.zeros_like(singles), n_lanes)
    itemsets, found, n_candidates, truncated = [], [], 0, False
    while True:
        rows = np.empty((len(level.itemsets) * len(problem.credited), 6), dtype=np.int32)
        rows = rows[: evaluate(problem, before, level, rows, held_out, *scratch)]
        itemsets.append(level.itemsets.take(rows[:, 0], axis=0))
        found.append(rows[:, 1:].copy())
        if len(found) >= longest:
            break
        is_last = len(found) + 1 == longest
        n_parents = max(1, len(before.itemsets))
        before, level, gave_up = _next_level(level, n_parents, allowance - n_candidates, is_last)
        n_candidates += len(level.itemsets)
        truncated |= gave_up
        if not len(level.itemsets):
            break

    votes = held_out.reshape(grid)
    for support in range(len(supports) - 1, 0, -1):  # a vote counts under lower supports too
        votes[:, :, :, support - 1] += votes[:, :, :, support]
    table, padded = np.concatenate(found), _padded(itemsets)
    credited = np.append(classes, -1)[problem.credited]
    return Mined(items, credited, problem, padded, table, y[order], votes, n_candidates, truncated)


def _longest(max_length: int | str | None, n_items: int, allowance: int) -> int:
    if not isinstance(max_length, str):
        return max_length or n_items
    length, n_itemsets = 2, comb(n_items, 2)
    while length < n_items and (n_itemsets := n_itemsets + comb(n_items, length + 1)) <= allowance:
        length += 1
    return length


def _padded(by_length: list[np.ndarray]) -> np.ndarray:
    padded = np.full((sum(map(len, by_length)), len(by_length)), -1, dtype=np.int32)
    start = 0
    for itemsets in by_length:
        padded[start : start + len(itemsets), : itemsets.shape[1]] = itemsets
        start += len(itemsets)
    return padded


def _present_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_present = np.bincount(y) > 0
    return np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[y]


def _deal(y: np.ndarray, n_classes: int, n_folds: int) -> tuple[np.ndarray, np.ndarray]:
    """Deal each class's rows to the folds in turn; sort the rows by fold, then class."""
    by_class = np.argsort(y.astype(np.int16), kind="stable")
    hands = [by_class[fold::n_folds] for fold in range(n_folds)]
    cell = np.arange(len(y)) % n_folds * n_classes + y[by_class]
    edges = np.cumsum(np.bincount(cell + 1, minlength=n_folds * n_classes + 1))
    return np.concatenate(hands), edges


def _problem(
    bits: np.ndarray,
    edges: np.ndarray,
    n_classes: int,
    supports: np.ndarray,
    growths: np.ndarray,
    complements: bool,
) -> Problem:
    cells = np.diff(edges).reshape(-1, n_classes).T
    inside = cells.sum(axis=1, keepdims=True)
    if cells.shape[1] > 1:
        inside = np.hstack([inside, inside - cells])
    sizes = np.array([inside, inside.sum(axis=0) - inside], dtype=np.float64)
    credited = np.array([[c, 1 - c if n_classes == 2 else -1] for c in range(n_classes)])
    if n_classes > 2 and complements:  # of two classes, each is the other's complement
        sizes = np.hstack([sizes, sizes[::-1]])
        credited = np.vstack([credited, credited[:, ::-1]])
    sizes = np.maximum(sizes.reshape(2, -1), 1)
    # The nudge keeps 0.07 * 100 from asking for 8 rows.
    min_hits = np.ceil(supports[:, None] * sizes[0] * (1 - 1e-14))
    return Problem(bits, edges, sizes, min_hits, growths, credited, n_classes, inside.shape[1])


def _level(itemsets: np.ndarray, subsets: np.ndarray, n_lanes: int) -> Level:
    n = len(itemsets)
    ceiling = np.empty((n, n_lanes), dtype=np.uint8)
    return Level(itemsets, subsets, np.empty(n, dtype=np.int64), ceiling, np.empty(n))


def _next_level(
    level: Level, n_parents: int, allowance: int, is_last: bool
) -> tuple[Level, Level, bool]:
    """Return the itemsets that go on, their extensions, and whether any had to be given up."""
    kept = np.flatnonzero(level.strength >= 0)
    parent = level.subsets[:, -1]
    gave_up = _n_pairs(parent[kept]) > allowance
    if gave_up:
        ranked = kept[np.argsort(-level.strength[kept], kind="stable")]
        # Half is saved for longer patterns.
        limit = allowance if is_last else allowance // 2
        kept = np.sort(ranked[: _n_that_fit(parent[ranked], np.zeros(n_parents, np.int64), limit)])
    level = Level(*(field[kept] for field in level))
    starts = np.searchsorted(parent[kept], np.arange(n_parents + 1))
    shape = (_n_pairs(parent[kept]), level.itemsets.shape[1] + 1)
    itemsets, subsets = np.empty(shape, dtype=np.int32), np.empty(shape, dtype=np.int32)
    n = join(level, starts, itemsets, subsets)
    return level, _level(itemsets[:n], subsets[:n], level.ceiling.shape[1]), gave_up


def _n_pairs(parent: np.ndarray) -> int:
    """The candidates that itemsets make: one for each two that differ in their last item."""
    siblings = np.bincount(parent)
    return int(siblings @ (siblings - 1)) // 2


@kernel
def _n_that_fit(parents: np.ndarray, n_siblings: np.ndarray, allowance: int) -> int:
    """How many of the itemsets with these parents, in order, make at most so many candidates."""
    for n, parent in enumerate(parents):
        allowance -= n_siblings[parent]
        if allowance < 0:
            return n
        n_siblings[parent] += 1
    return len(parents)
