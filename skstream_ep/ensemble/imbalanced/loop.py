"""What the block ensembles for rare classes share."""

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.base import MAX_HISTORY, UnweightedClassifier
from skstream_ep.drift.trigger import SPAN, find_trigger
from skstream_ep.ensemble.blocks.loop import BlockEnsemble
from skstream_ep.neighbours.class_memory import MinorityMemory, evenly_spaced, smaller_class_size
from skstream_ep.trees.inspection import ForestInspection

DRIFT_THRESHOLD = 15.0
FEWEST_WATCHED = 5  # rows of each class in a block


class BalancedEnsemble(ForestInspection, UnweightedClassifier, BlockEnsemble):
    """Base of ensembles that remember rare classes, and to which every class counts alike."""

    _seconds_per_vote = 2e-7  # roughly, for one member on one row

    def _start(self) -> None:
        super()._start()
        self._memory = MinorityMemory.empty(self.n_features_in_)
        self._wrong = np.empty(0, dtype=bool)  # whether each row last watched was misclassified

    def _watch(self, block: Block, proba: np.ndarray, offsets: np.ndarray | None = None) -> None:
        """Watch as many rows of each class: the plain error hardly shows a rare one's drift.

        If these are only some rows of the block at hand, `offsets` says which.
        """
        watched = balanced_rows(block.y, FEWEST_WATCHED)
        wrong = np.append(self._wrong, proba[watched].argmax(axis=1) != block.y[watched])
        stop = find_trigger(wrong, len(self._wrong), DRIFT_THRESHOLD)[1]
        if stop:
            row = watched[stop - 1 - len(self._wrong)]
            point = self.n_rows_ + int(row if offsets is None else offsets[row])
            self.drift_points_ = [*self.drift_points_, point][-MAX_HISTORY:]
        self._wrong = wrong[stop:][-SPAN:].copy()


def balanced_rows(y: np.ndarray, fewest: int) -> np.ndarray:
    """The smaller class's rows and as many of each other's, or `fewest` if that is more."""
    counts = np.bincount(y)
    size = smaller_class_size(counts[counts > 0]) if counts.max() < len(y) else 0
    return evenly_spaced(y, max(size, fewest))
