"""Naive Bayes on the statistics that a tree's leaf keeps: the expert of DWM and DDWM."""

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import kernel
from skstream_ep.trees.incremental.engine import EngineClassifier, feed
from skstream_ep.trees.incremental.forest import has_room, in_rows, opened
from skstream_ep.trees.incremental.growth import NO_ANSWER, learn_at_leaf


class NaiveBayes(EngineClassifier):
    """For each class, a Gaussian for each numeric column and a count for each category.

    Parameters
    ----------
    max_memory_mb : float, default=256
        Data whose statistics need more MiB than this is refused.
    """

    def __init__(self, *, max_memory_mb: float = 256) -> None:
        self._keep_parameters(locals())

    def _start(self) -> None:
        self._start_bayes(1)

    def _learn_run(self, rows: Block) -> None:
        self._forests = [feed(_learn_at_root, self._forests[0], rows)]


@kernel
def _learn_at_root(
    table: np.ndarray,
    workspace: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    first: int,
) -> int:
    forest, work = opened(table), workspace[0]
    for row in range(first, len(y)):
        if not has_room(forest):
            return row
        root, amount = np.uint32(forest.roots[0]), in_rows(forest.state[0], weight[row])
        learn_at_leaf(forest, work, 0, root, X, row, y[row], amount, NO_ANSWER)
    return len(y)
