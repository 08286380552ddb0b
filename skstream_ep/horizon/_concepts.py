"""Noticing that the concept has changed, and recalling one that has been met before."""

import numpy as np

from skstream_ep._rows import Block
from skstream_ep.horizon._forest import Forest
from skstream_ep.horizon._memory import Memory

RECORD_ROWS = 4000
MIN_ROWS = 16
ALARM = 4.5
MAX_ARCHIVED = 6
YOUNG_ROWS = 1000
CAPACITY = 4096
TREES = 10
RENEWAL = 4


def brier(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Half the squared error of each row, from probabilities by class and row."""
    return 0.5 * (1 + (proba * proba).sum(axis=0)) - proba[y, np.arange(len(y))]


class Watch:
    """Finds the row from which the model's loss has been clearly higher than before."""

    def __init__(self) -> None:
        self.losses = np.empty(0)
        self.usual = 0.0

    def rows_since_change(self, losses: np.ndarray) -> int:
        """Record a block's losses; return how many of the latest rows follow a change, or 0."""
        record = self.losses = np.concatenate([self.losses[-RECORD_ROWS:], losses])
        n_groups = len(record) // MIN_ROWS
        if n_groups < 6:
            return 0
        groups = record[-n_groups * MIN_ROWS :].reshape(n_groups, MIN_ROWS).mean(axis=1)
        sums, n_before = np.cumsum(groups), np.arange(1, n_groups)
        before, after = sums[:-1] / n_before, (sums[-1] - sums[:-1]) / (n_groups - n_before)
        rise = after - before
        between = rise**2 * n_before * (n_groups - n_before) / n_groups
        cut = 3 + np.argmax(np.where(rise > 0, between, 0)[3:])
        within = (groups.var() * n_groups - between[cut]) / (n_groups - 2)
        noise = max(within, record.var() / MIN_ROWS)
        if rise[cut] < 0.015 or between[cut] <= ALARM**2 * noise:
            return 0
        self.usual, self.losses = before[cut], np.empty(0)
        return int(n_groups - 1 - cut) * MIN_ROWS


class Concepts:
    """One forest for the present concept and a bounded archive of earlier ones."""

    def __init__(self, width: int, rng: np.random.Generator) -> None:
        self.width = width
        self.present = self._new(rng)
        self.archive: list[Forest] = []

    def _new(self, rng: np.random.Generator) -> Forest:
        return Forest(Memory(CAPACITY, self.width, 0), TREES, RENEWAL, rng)

    def switch(self, rows: Block, usual: float, rng: np.random.Generator) -> None:
        """Put the present concept away, and go on with one that suits `rows` or with a new one."""
        left = self.present
        best, loss = self._best_archived(rows)
        bar = _loss(left, rows)
        self.present = (
            self.archive.pop(best) if loss < (usual + bar) / 2 and loss < bar else self._new(rng)
        )
        self.archive.append(left)
        if len(self.archive) > MAX_ARCHIVED:
            older = self.archive[: MAX_ARCHIVED // 2 + 1]
            self.archive.remove(min(older, key=lambda forest: len(forest.memory)))

    def reconsider(self, rows: Block, loss: float) -> bool:
        """Give up a young concept for an archived one that predicts `rows` better."""
        young = self.present.memory
        if not self.archive or young.n_seen > min(YOUNG_ROWS, 3 * len(rows)):
            return False
        best, best_loss = self._best_archived(rows)
        if best_loss >= loss:
            return False
        self.present = self.archive.pop(best)
        self.present.learn(young.rows(young.in_order(), rows.arity))
        return True

    def _best_archived(self, rows: Block) -> tuple[int, float]:
        losses = [_loss(forest, rows) for forest in self.archive]
        return (int(np.argmin(losses)), min(losses)) if losses else (0, np.inf)


def _loss(forest: Forest, rows: Block) -> float:
    rows = rows.take(slice(-256, None))
    votes = forest.vote(forest.reach(rows.X), rows.n_classes)[0]
    return float(np.average(brier(votes, rows.y), weights=rows.weight))
