"""A kernel vote among the newest rows of each class, however far back those lie."""

import numpy as np

from skstream_ep.horizon.experts.base import Expert, Query, Update
from skstream_ep.neighbours.class_memory import MinorityMemory, class_balanced
from skstream_ep.neighbours.parzen import Parzen, refined_relevance

MIN_MAJORITY = 0.9  # the share of the commonest class, from which the others count as rare
EVEN_ROWS, MAX_EVEN_ROWS = 96, 512  # shared evenly among the classes
CLASS_ROWS = 8  # what each class gets of them, between those bounds
COMMON_ROWS = 160  # shared by frequency: a common class can have more rows that are as fresh
HINT = 1.5  # the least relevance of a feature that has all the trees' importance
STEP_ROWS = 500  # relevance takes a step for each so many rows, and more at first
FIRST_STEPS = 4


class Neighbours(Expert):
    """IMDWE's minority memory under a Parzen window that learns which features matter.

    It earns its time only where a rare class moves, so elsewhere it repeats the long forest.
    """

    names = ("neighbours",)

    def __init__(self) -> None:
        self.memory, self.relevance = MinorityMemory.empty(0), np.empty(0)
        self.parzen: Parzen | None = None
        self.n_seen = self.n_steps = 0

    def opinions(self, query: Query) -> np.ndarray:
        if self.parzen is None:
            return query.notes["long_forest"][None]
        votes = self.parzen.proba(query.X).T * self.class_shares[:, None]
        return (votes / votes.sum(axis=0))[None]

    def widen(self, width: int) -> None:
        self.memory, self.relevance = MinorityMemory.empty(width), np.full(width, width**-0.5)
        self.n_seen = self.n_steps = 0

    def learn(self, update: Update) -> None:
        block, class_shares = update.block, update.class_shares
        if class_shares.max() < MIN_MAJORITY or update.context.has_derived or len(class_shares) < 2:
            self.parzen = None
            return
        n_even = min(max(EVEN_ROWS, CLASS_ROWS * block.n_classes), MAX_EVEN_ROWS)
        even = np.full(block.n_classes, max(n_even // block.n_classes, 1))
        wanted = even + (COMMON_ROWS * class_shares).astype(np.int64)
        self.memory = self.memory.remember(block, self.n_seen, wanted)
        self.n_seen += len(block)
        self.relevance = np.maximum(self.relevance, HINT * np.sqrt(update.importances))
        n_steps = self.n_seen // STEP_ROWS + min(self.n_seen // 100, FIRST_STEPS) - self.n_steps
        if n_steps:
            self.n_steps += n_steps
            rows = self.memory.recall(even)
            if np.count_nonzero(np.bincount(rows.y) > 1) > 1:
                self.relevance = refined_relevance(self.relevance, rows, n_steps)
        self.parzen = Parzen(class_balanced(self.memory.rows), self.relevance)
        self.class_shares = class_shares
