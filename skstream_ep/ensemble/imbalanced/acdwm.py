"""The adaptive chunk-based dynamic weighted majority (Lu, Cheung and Tang 2020)."""

from dataclasses import replace
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import COUNT, FRACTION
from skstream_ep.ensemble.imbalanced._stump_variance import chance_of_fall, stump_variance
from skstream_ep.ensemble.imbalanced.dwmil import MIN_CLASS_ROWS, DWMILClassifier
from skstream_ep.members.training import fit_members

N_PROBES = 10
MAX_HISTORY_OF_SIZES = 1000


class ACDWMClassifier(DWMILClassifier):
    """DWMIL on chunks that grow, a block at a time, while more rows still steady the predictions.

    A chunk first grows until each class in it has five rows. It then takes the next block if
    that significantly lowers the variance of under-bagged stumps at ten probe rows. Otherwise it
    is learned, and that block opens the next chunk.

    Parameters
    ----------
    estimator, n_estimators, bag_size, min_weight
        As in `DWMILClassifier`.
    alpha : float in [0, 1], default=0.05
        The significance level of the fall in variance. Higher gives longer chunks.
    max_chunk_size : int, default=2000
        A chunk of this many rows is learned whatever it holds.
    block_size : int or None, default=100
        Rows by which a chunk grows. None makes it one `partial_fit` call of at least 100 rows.
    categorical_features, n_jobs, random_state
        As in `DWMILClassifier`.

    Attributes
    ----------
    chunk_sizes_ : list of int
        The rows in each of the last 1,000 chunks learned.
    estimators_ : list of classifiers
        The bags, oldest first. Until the first chunk is learned, one bag on the rows so far.
    n_blocks_, n_rows_ : int
        The blocks and rows taken in, those of the open chunk included.
    classes_, weights_, drift_points_, n_nodes_, n_leaves_, depth_, feature_importances_
        As in `DWMILClassifier`.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **DWMILClassifier._parameter_constraints,
        "alpha": [FRACTION],
        "max_chunk_size": [COUNT],
    }
    alpha: float
    max_chunk_size: int

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 10,
        bag_size: int = 11,
        min_weight: float = 0.001,
        alpha: float = 0.05,
        max_chunk_size: int = 2000,
        block_size: int | None = 100,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _start(self) -> None:
        super()._start()
        self._chunk: Block | None = None
        self._variance: np.ndarray | None = None  # of the open chunk, once it has enough rows
        self._probes = np.empty((0, self.n_features_in_))
        self.chunk_sizes_: list[int] = []

    def _learn_all(self, rows: Block) -> None:
        super()._learn_all(rows)
        if self._chunk is not None:
            self._learn_chunk(self._chunk, self.n_rows_)

    def _learn_block(self, block: Block) -> None:
        chunk = block if self._chunk is None else Block.join([self._chunk, block])
        if self._chunk is not None and self._variance is not None:
            variance = stump_variance(chunk, self._probes, self._rng(0))
            if chance_of_fall(self._variance, variance) < self.alpha:
                self._variance = variance
            else:
                known = replace(self._chunk, n_classes=block.n_classes, arity=block.arity)
                self._learn_chunk(known, self.n_rows_)
                chunk = block
        if len(chunk) >= self.max_chunk_size:
            self._learn_chunk(chunk, self.n_rows_ + len(block))
            return
        self._chunk = chunk
        if self._variance is None and _has_enough_of_each_class(chunk):
            rng = self._rng(1)
            self._probes = chunk.X[rng.permutation(len(chunk))[:N_PROBES]]
            self._variance = stump_variance(chunk, self._probes, rng)
        if not self.chunk_sizes_:
            draft = fit_members([self._new_member()], [chunk], None)
            self._members, self.weights_ = draft, np.ones(1)

    def _learn_chunk(self, chunk: Block, stop: int) -> None:
        """Run DWMIL on a chunk that ends before row `stop` of the stream."""
        if not self.chunk_sizes_:
            self._members, self.weights_ = [], np.empty(0)
        n_rows, self.n_rows_ = self.n_rows_, stop - len(chunk)  # the loop reads its start here
        super()._learn_block(chunk)
        self.n_rows_, self._chunk, self._variance = n_rows, None, None
        self.chunk_sizes_ = [*self.chunk_sizes_, len(chunk)][-MAX_HISTORY_OF_SIZES:]


def _has_enough_of_each_class(rows: Block) -> bool:
    counts = np.bincount(rows.y)
    return bool(np.count_nonzero(counts) > 1 and counts[counts > 0].min() >= MIN_CLASS_ROWS)
