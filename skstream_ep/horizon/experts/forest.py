"""A forest on a memory: a few trees are grown anew each block, and the rest keep splitting."""

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep._utils.compiling import kernel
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
from skstream_ep.trees.nodes import NODE, route

# Each forest's trees, and the rows regrown for each new row, at a budget of 1.
LONG_TREES, LONG_RENEWAL = 16, 4
CONCEPT_TREES, CONCEPT_RENEWAL = 10, 3
MIN_DISSENT = 2  # a lone odd row is more often noise than a boundary
SMALL_ROWS = 2000  # in a smaller memory, leaves may be of any size
TRIES = 1.5  # cuts tried at a node, over the square root of the number of features
MAX_TRIES = 12
BIRTH_ROUNDS, LARGE_TRIES, REFINE = 3, 3, 4
FADE_ROWS = 1000.0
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
        self.trees.take_in(
            update.block, update.slots, update.notes.get("long"), update.effort(self)
        )


class ConceptForest(Expert):
    """Trees on the rows of one concept, which vote by the recent ones."""

    names = ("concept_forest",)

    def __init__(self, memory: Memory, budget: float, rng: np.random.Generator) -> None:
        self.trees = RandomTrees(memory, budget * CONCEPT_TREES, budget * CONCEPT_RENEWAL, rng)

    def opinions(self, query: Query) -> np.ndarray:
        query.notes["concept"] = self.trees.reach(query.X)
        return self.trees.vote(query.notes["concept"], query.n_classes)[1:]

    def widen(self, width: int) -> None:
        self.trees.widen(width)

    def learn(self, update: Update) -> None:
        leaves = None if update.is_switched else update.notes.get("concept")
        self.trees.take_in(update.concept_rows, update.concept_slots, leaves, update.effort(self))


class RandomTrees:
    """Randomised trees over the rows of `memory`.

    The oldest trees are grown anew, on `renewal` stored rows in all for each row that arrives.
    """

    def __init__(
        self, memory: Memory, n_trees: float, renewal: float, rng: np.random.Generator
    ) -> None:
        self.memory, self.renewal, n_trees = memory, renewal, max(round(n_trees), 1)
        self.nodes = np.zeros((n_trees, 0), dtype=NODE)
        self.tallies = np.zeros((n_trees, 0), dtype=LEAF_TALLY)
        self.links = np.zeros((n_trees, 0), dtype=np.int32)
        self.states = rng.integers(2**62, size=(n_trees, 2)).view(TREE_STATE)[:, 0]
        self.gains = np.zeros(len(memory.columns))  # fading falls in impurity, by feature
        self.credit, self.oldest, self.min_dissent = 0.0, 0, MIN_DISSENT

    def reach(self, X: np.ndarray) -> np.ndarray:
        """The node at which each row ends in each tree."""
        reached = np.zeros((len(self.nodes), len(X)), dtype=np.uint32)
        if self.nodes.size:
            _descend(self.nodes, X, reached, np.empty(len(X), dtype=np.uint32))
        return reached

    def vote(self, reached: np.ndarray, n_classes: int) -> np.ndarray:
        """Two votes by class and row: of whole leaves, and of their rows faded by age.

        The second sums to less than 1, and to little where the leaves hold no recent row.
        """
        votes = np.zeros((reached.shape[1], n_classes + 1, 2))
        leaves = np.empty(reached.shape[1], dtype=LEAF_TALLY)
        _vote(self.nodes, self.tallies, reached, self.memory.n_seen, FADE_ROWS, leaves, votes)
        return votes[:, 1:].T / len(self.nodes)

    def learn(self, block: Block) -> None:
        """Store and learn the rows."""
        self.take_in(block, self.memory.add(block), None)

    def take_in(
        self, block: Block, slots: np.ndarray, reached: np.ndarray | None, effort: float = 1.0
    ) -> None:
        """Learn rows just stored in `slots`; `reached` saves finding their leaves again."""
        memory, n_trees = self.memory, len(self.nodes)
        is_first = not self.nodes.size
        reached = self.reach(block.X) if reached is None else reached
        self._make_room()
        self.credit = min(self.credit + effort * self.renewal * len(block), n_trees * len(memory))
        n_regrown = n_trees if is_first else int(self.credit / len(memory))
        self.credit = max(self.credit - n_regrown * len(memory), 0)
        regrown = (np.arange(n_trees) - self.oldest) % n_trees < n_regrown
        self.oldest = (self.oldest + n_regrown) % n_trees
        n_tries = min(int(1 + TRIES * np.sqrt(len(self.gains))), MAX_TRIES)
        self.gains *= 0.5 ** (len(block) / memory.capacity)
        for _ in range(BIRTH_ROUNDS if is_first else 1):
            advance(
                TreeArrays(self.nodes, self.tallies, self.links, self.states),
                MemoryArrays(memory.columns, memory.y, memory.weight, memory.serial),
                regrown,
                memory.order,
                slots,
                reached,
                GrowthRules(
                    self.min_dissent,
                    n_tries,
                    LARGE_TRIES,
                    REFINE,
                    FADE_ROWS,
                    self._candidates(),
                    self.gains,
                ),
                Workspace.sized(len(memory), block.n_classes),
            )
        if n_regrown and len(memory) > SMALL_ROWS:
            self._keep_leaves_large(
                2 * len(memory) / self.states["n_nodes"][self.oldest - 1], block.n_classes
            )

    def widen(self, width: int) -> None:
        """Make room for further features."""
        self.memory.columns = np.ascontiguousarray(with_missing(self.memory.columns.T, width).T)
        self.gains = widened(self.gains, width)

    def importances(self) -> np.ndarray:
        """Each feature's share of the gains."""
        return self.gains / (self.gains.sum() or 1)

    def _keep_leaves_large(self, leaf_rows: float, n_classes: int) -> None:
        """Noisy labels shatter a tree, which costs time and accuracy: ask more of a split."""
        least = 3.5 + 7 / n_classes  # many classes need small leaves even without noise
        if leaf_rows < least:
            self.min_dissent += 1
        elif leaf_rows > 1.5 * least:
            self.min_dissent = max(self.min_dissent - 1, MIN_DISSENT)

    def _candidates(self) -> np.ndarray:
        """Every feature, repeated the more often the more its splits have gained."""
        merit = np.sqrt(self.gains)
        extra = FAVOUR * len(merit) * merit / (merit.sum() + 1e-9)
        return np.arange(len(merit), dtype=np.int32).repeat((2.5 + 2 * extra).astype(np.intp))

    def _make_room(self) -> None:
        n_slots = len(self.memory.y)
        if n_slots > self.links.shape[1]:
            n_leaves = n_slots // 3 + 8
            self.nodes = widened(self.nodes, 2 * n_leaves - 1)
            self.tallies = widened(self.tallies, n_leaves)
            self.links = widened(self.links, n_slots)


@kernel
def _descend(forest: np.ndarray, X: np.ndarray, reached: np.ndarray, busy: np.ndarray) -> None:
    for t in range(len(forest)):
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
    for t in range(len(nodes)):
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
