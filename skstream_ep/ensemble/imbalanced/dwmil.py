"""Dynamic weighted majority for imbalance learning (Lu, Cheung and Tang 2017)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block, StaleCodes
from skstream_ep._utils.parameters import COUNT, FRACTION
from skstream_ep.base import without_sample_weight
from skstream_ep.ensemble.blocks.loop import BlockEnsemble, heaviest
from skstream_ep.ensemble.imbalanced._drift import BalancedDriftLog
from skstream_ep.ensemble.imbalanced._under_bagging import UnderBag
from skstream_ep.neighbours.class_memory import MinorityMemory
from skstream_ep.trees.c45.classifier import C45Classifier

MIN_CLASS_ROWS = 5


@without_sample_weight
class DWMILClassifier(BlockEnsemble):
    """Dynamic weighted majority for imbalance learning: a balanced bag a block.

    Each tree of a bag learns a bootstrap sample with equally many rows of every class. A class with
    under five rows in a block is topped up with its newest earlier rows. A bag's weight starts at 1
    and is multiplied by its G-mean on each later block.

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
    block_size : int, default=None
        Rows in a block. By default a block is one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, default=None
        How many models of a bag joblib trains at once.
    random_state : int or RandomState, default=None
        Seeds the samples and the models.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    estimators_ : list of classifiers
        The bags, oldest first. Each lists its models in its own `estimators_`.
    weights_ : ndarray of shape (n_members,)
        Their weights in the vote.
    drift_points_ : list of int
        The positions of the rows at which the class-balanced error was seen to rise.
    n_nodes_, n_leaves_, depth_, feature_importances_
        The models' total size, greatest depth and weighted importances, if they are trees.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    Y. Lu, Y. Cheung and Y. Y. Tang, "Dynamic Weighted Majority for Incremental Learning of
    Imbalanced Data Streams with Concept Drift", IJCAI, 2017.

    Examples
    --------
    >>> from skstream_ep import DWMILClassifier
    >>> from skstream_ep.streams import SEA, Imbalanced
    >>> model = DWMILClassifier(random_state=0).fit(*Imbalanced(SEA(), [98, 2]).take(3000))
    >>> [len(bag.estimators_) for bag in model.estimators_]
    [11, 11, 11]
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockEnsemble._parameter_constraints,
        "bag_size": [COUNT],
        "min_weight": [FRACTION],
    }
    _adjustable = (*BlockEnsemble._adjustable, "bag_size", "min_weight")
    _seconds_per_vote = 2e-7
    bag_size: int
    min_weight: float
    categorical_features: Any

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 10,
        bag_size: int = 11,
        min_weight: float = 0.001,
        block_size: int | None = None,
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

    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        return np.append(self.weights_ * g_means(probas, block), 1.0)

    def _select(self, weights: np.ndarray) -> np.ndarray:
        return heaviest(weights, self.n_estimators, self.min_weight)

    def _train(self, members: list[Any], candidate: Any, block: Block) -> list[Any]:
        rows, self._memory = topped_up(block, self.n_rows_, self._memory)
        return super()._train(members, candidate, rows)

    def _forget_categories(self, stale: StaleCodes) -> None:
        super()._forget_categories(stale)
        self._memory = self._memory.without_categories(stale)


def g_means(probas: np.ndarray, block: Block) -> np.ndarray:
    """Each member's geometric mean of the recalls of the block's classes."""
    counts = np.bincount(block.y)
    is_class = block.y[:, None] == np.flatnonzero(counts)
    hits = (probas.argmax(axis=2) == block.y).astype(float) @ is_class
    # One hit is granted, or a single missed row of a rare class would empty the ensemble.
    recalls = (hits + 1) / (counts[counts > 0] + 1)
    return np.exp(np.log(recalls).mean(axis=1))


def topped_up(block: Block, start: int, memory: MinorityMemory) -> tuple[Block, MinorityMemory]:
    """The block with remembered rows of the classes that it lacks, and the memory after it."""
    memory = memory.without_lapsed(block, start)
    missing = MIN_CLASS_ROWS - np.bincount(block.y, minlength=block.n_classes)
    rows = Block.join([memory.recall(missing), block])
    return rows, memory.remember(block, start, MIN_CLASS_ROWS)
