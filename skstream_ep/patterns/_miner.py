"""Mining essential emerging patterns, level by level, under a budget."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from skstream_ep._rows import Block
from skstream_ep.patterns._bits import WORD
from skstream_ep.patterns._items import Items
from skstream_ep.patterns._lattice import Level, Problem, evaluate, join
from skstream_ep.patterns._pattern_set import PatternSet


@dataclass(frozen=True)
class Mined:
    """The patterns of some rows under every pair of thresholds in a grid.

    Classes are numbered as in `classes`, the codes of those that are present.
    """

    items: Items
    classes: np.ndarray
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
            np.append(self.classes, -1)[problem.credited[target[chosen]]],
            self.found[chosen, 3:].astype(np.float64),
            problem.sizes.T[lane[chosen]],
            np.ones(len(chosen)),
        ).without_unused_items()


def mine(
    block: Block,
    items: Items,
    supports: np.ndarray,
    growths: np.ndarray,
    *,
    max_length: int | None,
    max_candidates: int,
    n_folds: int = 1,
    min_rows: int = 1,
    complements: bool = True,
) -> Mined:
    """Mine all the rows and, given several folds, score each fold by the patterns of the others."""
    classes, y = _present_classes(block.y)
    order, edges = _deal(y, len(classes), n_folds)
    bits = items.bits(block.X.take(order, axis=0))
    problem = _problem(bits, edges, len(classes), supports, growths, min_rows, complements)
    n_targets, n_lanes = len(problem.credited), problem.sizes.shape[1]
    grid = (bits.shape[1] if n_folds > 1 else 0, len(classes), 2, len(supports), len(growths), WORD)
    held_out = np.zeros(grid, dtype=np.float32)
    scratch = (
        np.empty(bits.shape[1], dtype=np.int64),
        np.empty((n_folds + 1, len(classes) + 1), dtype=np.int64),
        np.empty((5, n_lanes)),
    )

    singles = np.arange(len(bits), dtype=np.int32)[:, None]
    before = _level(singles[:0], singles[:0], n_lanes)
    level = _level(singles, np.zeros_like(singles), n_lanes)
    longest = min(max_length or len(bits), len(bits))
    allowance = max_candidates // max(1, n_targets // 2)
    itemsets, found, n_candidates, truncated = [], [], 0, False
    while True:
        rows = np.empty((len(level.itemsets) * n_targets, 6), dtype=np.int32)
        rows = rows[: evaluate(problem, before, level, rows, held_out.ravel(), *scratch)]
        itemsets.append(level.itemsets[rows[:, 0]])
        found.append(rows[:, 1:].copy())
        n_candidates += len(level.itemsets)
        levels_left = longest - len(found)
        if levels_left <= 0:
            break
        # Half is saved for longer patterns.
        limit = max(allowance - n_candidates, 0) // min(levels_left, 2)
        before, level, gave_up = _next_level(level, max(1, len(before.itemsets)), limit)
        truncated |= gave_up
        if not len(level.itemsets):
            break

    for support in range(len(supports) - 1, 0, -1):  # a vote counts under lower supports too
        held_out[:, :, :, support - 1] += held_out[:, :, :, support]
    padded = np.full((sum(map(len, found)), len(found)), -1, dtype=np.int32)
    for part, stop in zip(itemsets, np.cumsum([len(part) for part in found]), strict=True):
        padded[stop - len(part) : stop, : part.shape[1]] = part
    table, y = np.concatenate(found), y[order]
    return Mined(items, classes, problem, padded, table, y, held_out, n_candidates, truncated)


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
    min_rows: int,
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
    min_hits = np.maximum(min_hits, np.minimum(min_rows, np.ceil(sizes[0] / 2)))
    return Problem(bits, edges, sizes, min_hits, growths, credited, n_classes, inside.shape[1])


def _level(itemsets: np.ndarray, subsets: np.ndarray, n_lanes: int) -> Level:
    n = len(itemsets)
    ceiling = np.empty((n, n_lanes), dtype=np.uint8)
    return Level(itemsets, subsets, np.empty(n, dtype=np.int64), ceiling, np.empty(n))


def _next_level(level: Level, n_parents: int, limit: int) -> tuple[Level, Level, bool]:
    """Return the itemsets that go on, their extensions, and whether any had to be given up."""
    kept = np.flatnonzero(level.strength >= 0)
    parent = level.subsets[:, -1]
    gave_up = _n_pairs(parent[kept]) > limit
    if gave_up:
        kept = _strongest(kept[np.argsort(-level.strength[kept], kind="stable")], parent, limit)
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


def _strongest(ranked: np.ndarray, parent: np.ndarray, limit: int) -> np.ndarray:
    """The longest head of `ranked` that makes at most `limit` candidates, ascending."""
    n = bisect_right(range(len(ranked)), limit, key=lambda i: _n_pairs(parent[ranked[: i + 1]]))
    return np.sort(ranked[:n])
