"""Dynamic weighted majority for imbalance learning (Lu, Cheung and Tang 2017)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import COUNT, FRACTION
from skstream_ep.ensemble.imbalanced._under_bagging import UnderBag
from skstream_ep.ensemble.imbalanced.loop import BalancedEnsemble
from skstream_ep.trees.c45.classifier import C45Classifier

MIN_CLASS_ROWS = 5


class DWMILClassifier(BalancedEnsemble):
    """One bag of trees a block; its weight starts at 1 and is multiplied by its G-mean on each.

    Each tree learns a bootstrap sample with equally many rows of every class. A class with under
    five rows in a block is topped up with its newest earlier rows.

    Parameters
    ----------
    estimator : classifier or pipeline, optional
        The model in the bags. By default an unpruned `C45Classifier`.
    n_estimators : int, default=10
        The most bags.
    bag_size : int, default=11
        Models in each bag.
    min_weight : float in [0, 1], default=0.001
        A bag whose weight falls below this is dropped.
    block_size : int, optional
        Rows in a block. By default a block is one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, optional
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, optional
        How many models of a bag joblib trains at once.
    random_state : int or RandomState, optional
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
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **BalancedEnsemble._parameter_constraints,
        "bag_size": [COUNT],
        "min_weight": [FRACTION],
    }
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

    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        counts = np.bincount(block.y)
        is_class = block.y[:, None] == np.flatnonzero(counts)
        hits = (probas.argmax(axis=2) == block.y).astype(float) @ is_class
        # One hit is granted, or a single missed row of a rare class would empty the ensemble.
        recalls = (hits + 1) / (counts[counts > 0] + 1)
        return np.append(self.weights_ * np.exp(np.log(recalls).mean(axis=1)), 1.0)

    def _select(self, weights: np.ndarray) -> np.ndarray:
        kept = super()._select(weights)
        return kept[weights[kept] >= self.min_weight]

    def _train(self, members: list[Any], candidate: Any, block: Block) -> list[Any]:
        memory = self._memory.without_lapsed(block, self.n_rows_)
        missing = MIN_CLASS_ROWS - np.bincount(block.y, minlength=block.n_classes)
        self._memory = memory.remember(block, self.n_rows_, MIN_CLASS_ROWS)
        return super()._train(members, candidate, Block.join([memory.recall(missing), block]))
