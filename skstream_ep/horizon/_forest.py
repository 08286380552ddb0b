"""A forest on a memory: a few trees are grown anew each block, and the rest keep splitting."""

import numpy as np

from skstream_ep._jit import borrowing_kernel
from skstream_ep._rows import Block, widened
from skstream_ep.horizon._growth import TALLY, Scratch, advance
from skstream_ep.horizon._memory import Memory
from skstream_ep.trees._nodes import LEAF, NODE, child_for

MIN_SPLIT = 6
TRIES = 1.5
FADE = 1000.0


class Forest:
    """Randomised trees over the rows of `memory`.

    Each new row pays for `renewal` rows of regrowing, spent on the oldest tree.
    """

    def __init__(
        self, memory: Memory, n_trees: int, renewal: float, rng: np.random.Generator
    ) -> None:
        self.memory, self.renewal = memory, renewal
        self.nodes = np.zeros((n_trees, 0), dtype=NODE)
        self.tallies = np.zeros((n_trees, 0), dtype=TALLY)
        self.links = np.zeros((n_trees, 0), dtype=np.int32)
        self.state = rng.integers(2**62, size=(n_trees, 2))
        self.credit, self.oldest = 0.0, 0

    def reach(self, X: np.ndarray) -> np.ndarray:
        """The node at which each row ends in each tree."""
        reached = np.zeros((len(self.nodes), len(X)), dtype=np.uint32)
        if len(self.memory):
            _descend(self.nodes, X, reached, np.empty(len(X), dtype=np.uint32))
        return reached

    def vote(self, reached: np.ndarray, n_classes: int) -> np.ndarray:
        """Votes by class and row: of whole leaves, and of their newest rows faded by age."""
        votes = np.zeros((2, n_classes, reached.shape[1]))
        _vote(self.nodes, self.tallies, reached, self.memory.n_seen, FADE, votes)
        return votes

    def learn(self, block: Block, reached: np.ndarray | None = None) -> None:
        """Store and learn the rows; `reached` saves finding their leaves again."""
        memory, n_trees = self.memory, len(self.nodes)
        is_first = not len(memory)
        reached = self.reach(block.X) if reached is None else reached
        slots = memory.add(block)
        self._make_room()
        self.credit = min(self.credit + self.renewal * len(block), n_trees * len(memory))
        n_regrown = n_trees if is_first else int(self.credit / len(memory))
        self.credit = max(self.credit - n_regrown * len(memory), 0)
        regrown = (np.arange(n_trees) - self.oldest) % n_trees < n_regrown
        self.oldest = (self.oldest + n_regrown) % n_trees
        advance(
            (self.nodes, self.tallies, self.links, self.state),
            (memory.columns, memory.y, memory.weight, memory.serial),
            np.arange(n_trees),
            regrown,
            memory.in_order() if n_regrown else slots,
            slots,
            reached,
            MIN_SPLIT,
            int(1 + TRIES * np.sqrt(len(memory.columns))),
            Scratch.sized(len(memory), block.n_classes),
        )

    def gains(self) -> np.ndarray:
        """The fall in impurity at the splits on each column."""
        in_use = np.arange(self.nodes.shape[1]) < self.state[:, :1]
        splits = self.nodes[in_use & (self.nodes["feature"] != LEAF)]
        return np.bincount(splits["feature"], splits["gain"], len(self.memory.columns))

    def _make_room(self) -> None:
        n_slots = len(self.memory.y)
        if n_slots > self.links.shape[1]:
            n_leaves = n_slots // 3 + 2
            self.nodes = widened(self.nodes, 2 * n_leaves - 1)
            self.tallies = widened(self.tallies, n_leaves)
            self.links = widened(self.links, n_slots)


@borrowing_kernel
def _descend(forest: np.ndarray, X: np.ndarray, reached: np.ndarray, moving: np.ndarray) -> None:
    # All rows take one step at a time, so that no load or branch waits for the one before.
    for t in range(len(forest)):
        nodes, at = forest[t], reached[t]
        n_moving = len(X) if nodes[0]["feature"] != LEAF else 0
        for row in range(n_moving):
            moving[row] = row
        while n_moving:
            n_left = np.uint64(0)
            for i in range(n_moving):
                row = moving[i]
                node = nodes[at[row]]
                child = np.uint32(child_for(node, X[row, np.uint32(node["feature"])]))
                at[row], moving[n_left] = child, row
                n_left += np.uint64(nodes[child]["feature"] != LEAF)
            n_moving = np.int64(n_left)


@borrowing_kernel
def _vote(
    nodes: np.ndarray,
    tallies: np.ndarray,
    reached: np.ndarray,
    now: int,
    fade: float,
    votes: np.ndarray,
) -> None:
    for t in range(len(nodes)):
        for row in range(reached.shape[1]):
            leaf = tallies[t, nodes[t, reached[t, row]]["slot"]]
            share = 1 / (leaf["total"] * len(nodes))
            for k in range(leaf["n_labels"]):
                votes[0, leaf["label"][k], row] += leaf["mass"][k] * share
            freshness = fade / (fade + now - leaf["serial"])
            votes[1, leaf["newest_label"], row] += freshness * freshness / len(nodes)
