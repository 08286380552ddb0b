"""A kernel vote among the newest rows of each class, however far back those lie."""

import numpy as np

from skstream_ep._rows import Block
from skstream_ep.ensemble._minority import MinorityMemory, class_balanced
from skstream_ep.ensemble._parzen import Parzen, refined_relevance

N_ROWS, MAX_ROWS = 128, 512  # shared among the classes
CLASS_ROWS = 8  # what each class gets, between those bounds
HINT = 1.5  # the least relevance of a feature that has all the trees' importance
STEP_ROWS = 500  # relevance takes a step for each so many rows, and more at first
FIRST_STEPS = 4


class Neighbours:
    """IMDWE's minority memory under a Parzen window that learns which features matter."""

    def __init__(self, width: int) -> None:
        self.memory = MinorityMemory.empty(width)
        self.relevance = np.full(width, width**-0.5)
        self.n_seen = self.n_steps = 0

    def proba(self, X: np.ndarray) -> np.ndarray:
        """Probabilities by class and row."""
        votes = self.parzen.proba(X).T * self.class_shares[:, None]
        return votes / votes.sum(axis=0)

    def learn(self, block: Block, importances: np.ndarray, class_shares: np.ndarray) -> None:
        """Remember the rows; no feature's relevance falls far below its importance to trees."""
        n_rows = min(max(N_ROWS, CLASS_ROWS * block.n_classes), MAX_ROWS)
        per_class = max(n_rows // block.n_classes, 1)
        self.memory = self.memory.remember(block, self.n_seen, per_class)
        self.n_seen += len(block)
        rows = class_balanced(self.memory.rows)
        self.relevance = np.maximum(self.relevance, HINT * np.sqrt(importances))
        n_steps = self.n_seen // STEP_ROWS + min(self.n_seen // 100, FIRST_STEPS) - self.n_steps
        self.n_steps += n_steps
        if n_steps and np.count_nonzero(np.bincount(rows.y) > 1) > 1:
            self.relevance = refined_relevance(self.relevance, rows, n_steps)
        self.parzen, self.class_shares = Parzen(rows, self.relevance), class_shares
