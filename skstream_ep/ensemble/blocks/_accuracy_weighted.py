"""AWE's selection, for CEEPCE."""

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.ensemble.blocks.awe import accuracy_weights, best_above_zero
from skstream_ep.ensemble.blocks.loop import BlockEnsemble

__all__ = ["AccuracyWeightedEnsemble", "accuracy_weights"]


class AccuracyWeightedEnsemble(BlockEnsemble):
    def _select(self, weights: np.ndarray) -> np.ndarray:
        return best_above_zero(weights, self.n_estimators)

    def _watch(self, block: Block, proba: np.ndarray) -> None:
        positions = self.n_rows_ + np.arange(len(block))
        self._drift = self._drift.after(block.y, proba.argmax(axis=1), positions)
