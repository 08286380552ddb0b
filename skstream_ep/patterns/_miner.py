"""Mining essential emerging patterns, level by level, under a budget."""

from dataclasses import dataclass
from math import prod

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.members.cross_validation import stratified_folds
from skstream_ep.patterns._bits import WORD, aligned_zeros
from skstream_ep.patterns._items import Items, by_column
from skstream_ep.patterns._lattice import Problem, evaluate
from skstream_ep.patterns._levels import LevelSearch, padded
from skstream_ep.patterns._pattern_set import PatternSet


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
    search: LevelSearch

    def patterns(self, support: int, growth: np.ndarray) -> PatternSet:
        """The patterns under one support index and each target's growth index."""
        problem, (target, floor, grade, hits, _) = self.problem, self.found.T
        wanted, enough = growth[target], problem.min_hits[support, target * problem.n_views]
        is_chosen = (floor <= wanted) & (wanted < grade) & (hits >= enough)
        return self._taken(np.flatnonzero(is_chosen))

    def every_pattern(self) -> tuple[PatternSet, np.ndarray]:
        """The patterns under any of the growth thresholds, and under how many each is one."""
        _, floor, grade, _, _ = self.found.T
        return self._taken(slice(None)), grade - floor

    def held_out_scores(self, support: int, growth: np.ndarray | None) -> np.ndarray:
        """What each class's own patterns give the held-out rows, as (classes, padded rows).

        Without growth indices, it is the sum over all the growth thresholds.
        """
        votes = self.held_out[:, :, 0, support]
        own = np.arange(votes.shape[1])
        votes = votes.sum(axis=2) if growth is None else votes[:, own, growth[own]]
        return np.ascontiguousarray(votes.transpose(1, 0, 2)).reshape(len(own), -1)

    def _taken(self, chosen: np.ndarray | slice) -> PatternSet:
        target = self.found[chosen, 0]
        return PatternSet(
            self.items,
            self.itemsets[chosen],
            self.credited.take(target, axis=0),
            self.found[chosen, 3:].astype(np.float64),
            self.problem.sizes.T.take(target * self.problem.n_views, axis=0),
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
    cell = y if n_folds == 1 else stratified_folds(y, n_folds) * len(classes) + y
    order = np.argsort(cell.astype(np.min_scalar_type(n_folds * len(classes))), kind="stable")
    edges = np.cumsum(np.bincount(cell + 1, minlength=n_folds * len(classes) + 1))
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
    search, itemsets, found = (
        LevelSearch(len(bits), len(classes), max_length, max_candidates),
        [],
        [],
    )
    for before, level in search.levels(n_lanes, np.uint8):
        rows = np.empty((len(level.itemsets) * len(problem.credited), 6), dtype=np.int32)
        rows = rows[: evaluate(problem, before, level, rows, held_out, *scratch)]
        itemsets.append(level.itemsets.take(rows[:, 0], axis=0))
        found.append(rows[:, 1:].copy())

    votes = held_out.reshape(grid)
    for support in range(len(supports) - 1, 0, -1):  # a vote counts under lower supports too
        votes[:, :, :, support - 1] += votes[:, :, :, support]
    credited = np.append(classes, -1)[problem.credited]
    return Mined(
        items, credited, problem, padded(itemsets), np.concatenate(found), y[order], votes, search
    )


def _present_classes(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_present = np.bincount(y) > 0
    return np.flatnonzero(is_present), (np.cumsum(is_present) - 1)[y]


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
