"""The weights and the selection of Wang, Fan, Yu and Han (2003), which AWE and CEEPCE share."""

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.ensemble.blocks.loop import BlockEnsemble, random_guess_error

ROUNDING = 1e-12
ERROR_FLOOR = 1e-4  # keeps a flawless member's inverse error finite


class AccuracyWeightedEnsemble(BlockEnsemble):
    """Keeps the best `n_estimators` of those to whom `_weigh` gives a weight above zero."""

    def _select(self, weights: np.ndarray) -> np.ndarray:
        best = super()._select(weights)
        return best[weights[best] > 0]


def accuracy_weights(errors: np.ndarray, block: Block) -> np.ndarray:
    """MSE_r - MSE_i from the members' errors and, last, the candidate's; zero means discard.

    When nobody beats random guessing, as on a block of one class, the block is no ground for
    discarding. Then all members stay, weighted by inverse error, and the candidate enters only
    if it beats them all, so that a long run of such blocks does not flush the pool.
    """
    weights = random_guess_error(block) - errors
    if weights.max() > ROUNDING:
        return np.where(weights > ROUNDING, weights, 0.0)
    weights = 1 / (errors + ERROR_FLOOR)
    if len(errors) > 1 and errors[-1] > errors[:-1].min() - ROUNDING:
        weights[-1] = 0.0
    return weights / weights.sum()
