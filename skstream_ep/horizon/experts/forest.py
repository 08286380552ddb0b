"""A forest on a memory: a few trees are grown anew each block, and the rest keep splitting."""

from collections.abc import Sequence

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep._utils.compiling import kernel
from skstream_ep.features.checks import check, check_indices
from skstream_ep.features.records import with_missing
from skstream_ep.horizon.experts.base import Expert, Query, Update
from skstream_ep.horizon.experts.growth import (
    LEAF_CLASSES,
    LEAF_TALLY,
    TREE_STATE,
    GrowthRules,
    MemoryArrays,
    TreeArrays,
    Workspace,
    advance,
    fading,
)
from skstream_ep.horizon.experts.memory import Memory
from skstream_ep.trees.nodes import LEAF, NODE, route

# Each forest's trees, and the rows regrown for each new row, at a budget of 1.
LONG_TREES, LONG_RENEWAL = 16, 3
CONCEPT_TREES, CONCEPT_RENEWAL = 8, 2.5
MIN_DISSENT = 2  # a lone odd row is more often noise than a boundary
SMALL_ROWS = 2000  # in a smaller memory, leaves may be of any size
TRIES = 1.5  # cuts tried at a node, over the square root of the number of features
MAX_TRIES = 12
SCOUTS, SCOUT_ROUNDS = 2, 2
LARGE_TRIES = 3  # times as many cuts are tried at a large node of a concept's tree
FADE_ROWS = 1000.0
MAX_OVERDUE = 0.05  # of the rare rows, past which the long forest does not split on the calendar
FAVOUR = 2.0  # a feature is drawn by its past gains this many times as often as by chance


class LongForest(Expert):
    """Trees on the whole window, which vote once by all their rows and once by the recent ones."""

    names = ("long_forest", "recent_leaves")

    def __init__(self, window: Memory, budget: float, rng: np.random.Generator) -> None:
        self.trees = RandomTrees(window, budget * LONG_TREES, budget * LONG_RENEWAL, rng)

    def opinions(self, query: Query) -> np.ndarray:
        query.notes["long"] = self.trees.reach(query.X)
        votes = self.trees.vote(query.notes["long"], query.n_classes)
        query.notes["long_forest"] = votes[0]
        return votes

    def widen(self, width: int) -> None:
        self.trees.widen(width)

    def learn(self, update: Update) -> None:
        # Rare rows that outlast the window would alone stand for their hour, weekday and season.
        cycles = update.context.cycles
        hidden = cycles if cycles and update.window.overdue_share() > MAX_OVERDUE else []
        effort = update.effort(self, update.window.n_seen)
        self.trees.take_in(update.block, update.slots, update.notes.get("long"), effort, hidden)


class ConceptForest(Expert):
    """Trees on the rows of one concept, which vote by the recent ones."""

    names = ("concept_forest",)

    def __init__(self, memory: Memory, budget: float, rng: np.random.Generator) -> None:
        self.trees = RandomTrees(
            memory, budget * CONCEPT_TREES, budget * CONCEPT_RENEWAL, rng, LARGE_TRIES
        )

    def opinions(self, query: Query) -> np.ndarray:
        query.notes["concept"] = self.trees.reach(query.X)
        return self.trees.vote(query.notes["concept"], query.n_classes)[1:]

    def widen(self, width: int) -> None:
        self.trees.widen(width)

    def learn(self, update: Update) -> None:
        leaves = None if update.is_switched else update.notes.get("concept")
        self.trees.take_in(
            update.concept_rows,
            update.concept_slots,
            leaves,
            update.effort(self, update.n_since_change),
        )


class RandomTrees:
    """Randomised trees over the rows of `memory`.

    The oldest trees are grown anew, on `renewal` stored rows in all for each row that arrives.
    """

    def __init__(
        self,
        memory: Memory,
        n_trees: float,
        renewal: float,
        rng: np.random.Generator,
        large_tries: int = 1,
    ) -> None:
        self.memory, self.renewal, n_trees = memory, renewal, max(round(n_trees), 1)
        self.nodes = np.zeros((n_trees, 0), dtype=NODE)
        self.tallies = np.zeros((n_trees, 0), dtype=LEAF_TALLY)
        self.links = np.zeros((n_trees, 0), dtype=np.int32)
        self.states = rng.integers(2**62, size=(n_trees, 2)).view(TREE_STATE)[:, 0]
        self.gains = np.zeros(len(memory.columns))  # fading falls in impurity, by feature
        self.large_tries = large_tries
        self.n_trees = 0  # in use: the first so many
        self.credit, self.oldest, self.min_dissent = 0.0, 0, MIN_DISSENT

    def reach(self, X: np.ndarray) -> np.ndarray:
        """The node at which each row ends in each tree."""
        reached = np.zeros((self.n_trees, len(X)), dtype=np.uint32)
        _descend(self.nodes, X, reached, np.empty(len(X), dtype=np.uint32))
        return reached

    def vote(self, reached: np.ndarray, n_classes: int) -> np.ndarray:
        """Two votes by class and row: of whole leaves, and of their rows faded by age.

        The second sums to less than 1, and to little where the leaves hold no recent row.
        """
        votes = np.zeros((reached.shape[1], n_classes + 1, 2))
        leaves = np.empty(reached.shape[1], dtype=LEAF_TALLY)
        _vote(self.nodes, self.tallies, reached, self.memory.n_seen, FADE_ROWS, leaves, votes)
        return votes[:, 1:].T / self.n_trees

    def learn(self, block: Block) -> None:
        """Store and learn the rows."""
        self.take_in(block, self.memory.add(block), None)

    def take_in(
        self,
        block: Block,
        slots: np.ndarray,
        reached: np.ndarray | None,
        effort: float = 1.0,
        hidden: Sequence[int] = (),
    ) -> None:
        """Learn rows just stored in `slots`; `reached` saves finding their leaves again.

        Under an `effort` below 1, only that share of the trees is kept in use. No new split is
        on a `hidden` feature.
        """
        memory, is_first = self.memory, not self.n_trees
        reached = self.reach(block.X) if reached is None else reached
        self._make_room()
        regrown = self._regrown(len(block), effort)
        n_tries = min(int(1 + TRIES * np.sqrt(len(self.gains))), MAX_TRIES)
        self.gains *= 0.5 ** (len(block) / memory.capacity)
        # A new forest first grows a few trees only to find which features matter.
        for marked in [regrown[:SCOUTS]] * SCOUT_ROUNDS * is_first + [regrown]:
            advance(
                TreeArrays(self.nodes, self.tallies, self.links, self.states),
                MemoryArrays(memory.columns, memory.y, memory.weight, memory.serial),
                marked,
                memory.order,
                slots,
                reached,
                GrowthRules(
                    self.min_dissent,
                    n_tries,
                    self.large_tries,
                    FADE_ROWS,
                    self._candidates(hidden),
                    self.gains,
                ),
                Workspace.sized(len(memory), block.n_classes),
            )
        if regrown.any() and len(memory) > SMALL_ROWS:
            n_nodes = self.states["n_nodes"][regrown.argmax()]
            self._keep_leaves_large(2 * len(memory) / n_nodes, block.n_classes)

    def _regrown(self, n_new: int, effort: float) -> np.ndarray:
        """Set how many trees are in use, and mark those to grow: the added, then the oldest."""
        n_rows, n_wanted = len(self.memory), max(round(effort * len(self.nodes)), 1)
        self.credit = min(self.credit + effort * self.renewal * n_new, n_wanted * n_rows)
        n_regrown = int(self.credit / n_rows) if self.n_trees else n_wanted
        self.credit = max(self.credit - n_regrown * n_rows, 0)
        n_kept = min(self.n_trees, n_wanted)
        self.n_trees = min(n_kept + n_regrown, n_wanted)
        regrown, n_oldest = np.ones(self.n_trees, dtype=bool), n_regrown - (self.n_trees - n_kept)
        if n_kept:
            regrown[:n_kept] = (np.arange(n_kept) - self.oldest) % n_kept < n_oldest
            self.oldest = (self.oldest + n_oldest) % n_kept
        return regrown

    def widen(self, width: int) -> None:
        """Make room for further features."""
        self.memory.columns = np.ascontiguousarray(with_missing(self.memory.columns.T, width).T)
        self.gains = widened(self.gains, width)

    def importances(self) -> np.ndarray:
        """Each feature's share of the gains."""
        return self.gains / (self.gains.sum() or 1)

    def _check_state(self) -> None:
        """Refuse loaded arrays that would lead a kernel astray."""
        n_slots, sizes = len(self.memory.y), self.states["n_nodes"]
        check(len(self.gains) == len(self.memory.columns) and self.n_trees <= len(self.nodes), self)
        for tree in range(self.n_trees):
            nodes = self.nodes[tree, : sizes[tree]]
            inner = np.flatnonzero(nodes["feature"] != LEAF)
            children, slots = nodes["first_child"][inner], nodes["slot"][nodes["feature"] == LEAF]
            check(0 < sizes[tree] <= self.nodes.shape[1] and (children > inner).all(), self)
            check_indices(children + 1, len(nodes), self)
            check_indices(nodes["missing_child"][inner] - children, 2, self)
            check_indices(nodes["feature"][inner], len(self.gains), self)
            check_indices(slots, self.tallies.shape[1], self)
            check_indices(self.tallies["newest"][tree, slots], n_slots, self)
            check_indices(
                self.tallies["label"][tree, slots] + 1, len(self.memory.class_rows) + 1, self
            )
            check_indices(self.links[tree] + 1, n_slots + 1, self)

    def _keep_leaves_large(self, leaf_rows: float, n_classes: int) -> None:
        """Noisy labels shatter a tree, which costs time and accuracy: ask more of a split."""
        least = 3.5 + 7 / n_classes  # many classes need small leaves even without noise
        if leaf_rows < least:
            self.min_dissent += 1
        elif leaf_rows > 1.5 * least:
            self.min_dissent = max(self.min_dissent - 1, MIN_DISSENT)

    def _candidates(self, hidden: Sequence[int]) -> np.ndarray:
        """The other features, each repeated the more often the more its splits have gained."""
        merit = np.sqrt(self.gains)
        extra = FAVOUR * len(merit) * merit / (merit.sum() + 1e-9)
        repeats = (2.5 + 2 * extra).astype(np.intp)
        repeats[list(hidden)] = 0
        return np.arange(len(merit), dtype=np.int32).repeat(repeats)

    def _make_room(self) -> None:
        n_slots = len(self.memory.y)
        if n_slots > self.links.shape[1]:
            n_leaves = n_slots // 3 + 8
            n_used = self.states["n_nodes"][: self.n_trees].max(initial=0)
            self.nodes = widened(self.nodes[:, :n_used], 2 * n_leaves - 1)
            self.tallies = widened(self.tallies[:, : (n_used + 1) // 2], n_leaves)
            self.links = widened(self.links, n_slots)


@kernel
def _descend(forest: np.ndarray, X: np.ndarray, reached: np.ndarray, busy: np.ndarray) -> None:
    for t in range(len(reached)):
        route(forest[t], 0, X, reached[t], busy)


@kernel
def _vote(
    nodes: np.ndarray,
    tallies: np.ndarray,
    reached: np.ndarray,
    now: int,
    fade_rows: float,
    leaves: np.ndarray,
    votes: np.ndarray,
) -> None:
    # Unused places have label -1 and vote into column 0, which spares a branch.
    for t in range(len(reached)):
        for row in range(reached.shape[1]):  # a short loop, so that cache misses overlap
            leaves[row] = tallies[t, np.uint32(nodes[t, reached[t, row]]["slot"])]
        for row in range(reached.shape[1]):
            leaf = leaves[row]
            mass = fresh = np.float32(0)
            for k in range(LEAF_CLASSES):
                mass += leaf["mass"][k]
                fresh += leaf["fresh"][k]
            kept = fading(now - leaf["serial"], fade_rows)
            share, fresh_share = np.float32(1) / mass, kept / (fresh * kept + np.float32(1))
            for k in range(LEAF_CLASSES):
                label = np.uint32(leaf["label"][k] + 1)
                votes[row, label, 0] += leaf["mass"][k] * share
                votes[row, label, 1] += leaf["fresh"][k] * fresh_share
