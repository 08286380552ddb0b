"""The adaptive chunk-based dynamic weighted majority (Lu, Cheung and Tang 2020)."""

from dataclasses import replace
from typing import Any

import numpy as np

from skstream_ep._data.block import Block, StaleCodes
from skstream_ep._utils.history import append_bounded
from skstream_ep._utils.parameters import COUNT, FRACTION
from skstream_ep.base import without_sample_weight
from skstream_ep.ensemble.blocks.loop import BlockEnsemble, heaviest
from skstream_ep.ensemble.imbalanced._drift import BalancedDriftLog
from skstream_ep.ensemble.imbalanced._stump_variance import chance_of_fall, stump_variance
from skstream_ep.ensemble.imbalanced._under_bagging import UnderBag
from skstream_ep.ensemble.imbalanced.dwmil import (
    MIN_CLASS_ROWS,
    DWMILClassifier,
    g_means,
    topped_up,
)
from skstream_ep.members.training import fit_members
from skstream_ep.neighbours.class_memory import MinorityMemory
from skstream_ep.trees.c45.classifier import C45Classifier

N_PROBES = 10


@without_sample_weight
class ACDWMClassifier(BlockEnsemble):
    """Adaptive chunk-based dynamic weighted majority: DWMIL that sizes its own chunks.

    Each chunk gets a bag of trees on class-balanced samples. A bag's weight starts at 1 and is
    multiplied by its G-mean on each later chunk.

    A chunk first grows until each class in it has five rows. It then takes the next block if
    that significantly lowers the variance of under-bagged stumps at ten probe rows. Otherwise it
    is learned, and that block opens the next chunk.

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        The model in the bags. By default an unpruned `C45Classifier`.
    n_estimators : int, default=10
        The most bags.
    bag_size : int, default=11
        Models in each bag.
    min_weight : float in [0, 1], default=0.001
        A bag whose weight falls below this is dropped.
    alpha : float in [0, 1], default=0.05
        The significance level of the fall in variance. Higher gives longer chunks.
    max_chunk_size : int, default=2000
        A chunk of this many rows is learned whatever it holds.
    block_size : int or None, default=100
        Rows by which a chunk grows. None makes it one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, default=None
        How many models of a bag joblib trains at once.
    random_state : int or RandomState, default=None
        Seeds the samples and the models.

    Attributes
    ----------
    chunk_sizes_ : list of int
        The rows in each of the last 1,000 chunks learned.
    estimators_ : list of classifiers
        The bags, oldest first. Until the first chunk is learned, one bag on the rows so far.
    n_blocks_, n_rows_ : int
        The blocks and rows taken in, those of the open chunk included.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    weights_ : ndarray of shape (n_members,)
        The bags' weights in the vote.
    drift_points_ : list of int
        The positions of the rows at which the class-balanced error was seen to rise.
    n_nodes_, n_leaves_, depth_, feature_importances_
        The models' total size, greatest depth and weighted importances, if they are trees.

    References
    ----------
    Y. Lu, Y. Cheung and Y. Y. Tang, "Adaptive Chunk-Based Dynamic Weighted Majority for Imbalanced
    Data Streams with Concept Drift", IEEE Transactions on Neural Networks and Learning Systems 31,
    2020.

    Examples
    --------
    >>> from skstream_ep import ACDWMClassifier
    >>> from skstream_ep.streams import SEA, Imbalanced
    >>> model = ACDWMClassifier(random_state=0).fit(*Imbalanced(SEA(), [98, 2]).take(3000))
    >>> sum(model.chunk_sizes_)
    3000
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **DWMILClassifier._parameter_constraints,
        "alpha": [FRACTION],
        "max_chunk_size": [COUNT],
    }
    _adjustable = (*DWMILClassifier._adjustable, "alpha", "max_chunk_size")
    _seconds_per_vote = 2e-7
    bag_size: int
    min_weight: float
    categorical_features: Any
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

    def _default_estimator(self) -> C45Classifier:
        return C45Classifier(confidence=None)

    def _estimator(self) -> UnderBag:
        return UnderBag(super()._estimator(), self.bag_size, self.categorical_features, self.n_jobs)

    def _start(self) -> None:
        super()._start()
        self._memory = MinorityMemory.empty(self.n_features_in_)
        self._drift = BalancedDriftLog.empty()
        self._chunk: Block | None = None
        self._chunk_start = 0
        self._variance: np.ndarray | None = None  # of the open chunk, once it has enough rows
        self._probes = np.empty(0, dtype=np.int64)  # rows of the open chunk
        self.chunk_sizes_: list[int] = []

    def _learn_all(self, rows: Block) -> None:
        super()._learn_all(rows)
        if self._chunk is not None:
            self._learn_chunk(self._chunk)

    def _learn_block(self, block: Block) -> None:
        chunk = block if self._chunk is None else Block.join([self._chunk, block])
        if self._chunk is not None and self._variance is not None:
            variance = stump_variance(chunk, chunk.X[self._probes], self._rng(0))
            if chance_of_fall(self._variance, variance) < self.alpha:
                self._variance = variance
            else:
                known = replace(self._chunk, n_classes=block.n_classes, arity=block.arity)
                self._learn_chunk(known)
                chunk = block
        if len(chunk) >= self.max_chunk_size:
            self._learn_chunk(chunk)
            return
        self._chunk = chunk
        if self._variance is None and _has_enough_of_each_class(chunk):
            rng = self._rng(1)
            self._probes = rng.permutation(len(chunk))[:N_PROBES]
            self._variance = stump_variance(chunk, chunk.X[self._probes], rng)
        if not self.chunk_sizes_:
            draft = fit_members([self._new_member()], [chunk], None)
            self._members, self.weights_ = draft, np.ones(1)

    def _learn_chunk(self, chunk: Block) -> None:
        if not self.chunk_sizes_:
            self._members, self.weights_ = [], np.empty(0)
        self._advance(chunk, self._chunk_start)
        self._chunk_start += len(chunk)
        self._chunk = self._variance = None
        self.chunk_sizes_ = append_bounded(self.chunk_sizes_, len(chunk), limit=1000)

    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        return np.append(self.weights_ * g_means(probas, block), 1.0)

    def _select(self, weights: np.ndarray) -> np.ndarray:
        return heaviest(weights, self.n_estimators, self.min_weight)

    def _train(self, members: list[Any], candidate: Any, block: Block) -> list[Any]:
        rows, self._memory = topped_up(block, self._chunk_start, self._memory)
        return super()._train(members, candidate, rows)

    def _forget_categories(self, stale: StaleCodes) -> None:
        super()._forget_categories(stale)
        self._memory = self._memory.without_categories(stale)
        if self._chunk is not None:
            self._chunk = self._chunk.without_categories(stale)


def _has_enough_of_each_class(rows: Block) -> bool:
    counts = np.bincount(rows.y)
    return bool(np.count_nonzero(counts) > 1 and counts[counts > 0].min() >= MIN_CLASS_ROWS)
