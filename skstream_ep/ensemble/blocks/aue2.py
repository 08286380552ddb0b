"""The accuracy updated ensemble (Brzezinski and Stefanowski 2014)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import POSITIVE, HasMethods
from skstream_ep.ensemble.blocks.loop import (
    BlockEnsemble,
    heaviest,
    mean_squared_error,
    random_guess_error,
)
from skstream_ep.members.training import update_members
from skstream_ep.trees.incremental.engine import EngineClassifier
from skstream_ep.trees.incremental.hoeffding import HoeffdingTreeClassifier


class AUE2Classifier(BlockEnsemble):
    """Accuracy updated ensemble: incremental trees of different ages.

    On each block a member weighs 1 / (MSE_r + MSE_i), where MSE_i is its mean squared error and
    MSE_r that of random guessing. A new member of weight 1 / MSE_r replaces the weakest, and then
    all learn the block.

    Parameters
    ----------
    estimator : classifier with `partial_fit`, default=None
        The member. By default `HoeffdingTreeClassifier(grace_period=100, delta=0.01)`.
    n_estimators : int, default=10
        The most members.
    block_size : int, default=None
        Rows in a block; the paper has 500. By default a block is one `partial_fit` call of at
        least 100 rows.
    max_memory_mb : float, default=32
        The memory limit in MiB, shared equally by members that are this package's trees.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, default=None
        How many members joblib trains or asks at once.
    random_state : int or RandomState, default=None
        Seeds the members that draw random numbers.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    estimators_ : list of classifiers
        The members, oldest first.
    weights_ : ndarray of shape (n_members,)
        Their weights in the vote.
    drift_points_ : list of int
        The positions of the rows at which the ensemble's error was seen to rise.
    n_nodes_, n_leaves_, depth_, feature_importances_
        The members' total size, greatest depth and weighted importances, if they are trees.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    D. Brzezinski and J. Stefanowski, "Reacting to Different Types of Concept Drift: The Accuracy
    Updated Ensemble Algorithm", IEEE Transactions on Neural Networks and Learning Systems 25, 2014.

    Examples
    --------
    >>> from skstream_ep import AUE2Classifier
    >>> from skstream_ep.streams import SEA
    >>> model = AUE2Classifier(n_estimators=3, block_size=500).fit(*SEA().take(1500))
    >>> [tree.n_rows_ for tree in model.estimators_]
    [1500, 1000, 500]
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockEnsemble._parameter_constraints,
        "estimator": [HasMethods(["partial_fit", "predict"]), None],
        "max_memory_mb": [POSITIVE],
    }
    _adjustable = (*BlockEnsemble._adjustable, "max_memory_mb")

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 10,
        block_size: int | None = None,
        max_memory_mb: float = 32,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _default_estimator(self) -> HoeffdingTreeClassifier:
        return HoeffdingTreeClassifier(grace_period=100, delta=0.01)

    def _learn(self, rows: Block) -> None:
        check_memory(self, rows)
        super()._learn(rows)

    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        return 1 / (reference_error(block) + np.append(mean_squared_error(probas, block), 0))

    def _select(self, weights: np.ndarray) -> np.ndarray:
        return heaviest(np.append(weights[:-1], np.inf), self.n_estimators)

    def _train(self, members: list[Any], candidate: Any, block: Block) -> list[Any]:
        return train_all(self, [*members, candidate], block)


def least_error(block: Block) -> float:
    """About the MSE_r of a block with one odd row. It keeps inverse errors finite."""
    return 1 / (len(block) + 8)


def reference_error(block: Block) -> float:
    """MSE_r, but no less than `least_error`."""
    return max(random_guess_error(block), least_error(block))


def check_memory(ensemble: Any, rows: Block) -> None:
    """Refuse rows that the trees have no room for, before they learn any part of the call."""
    if rows.n_classes > ensemble._n_classes or (rows.arity > ensemble._arity).any():
        for tree in _limited_trees(ensemble, ensemble._members[-1:]):
            tree._check_block(rows)


def train_all(ensemble: Any, members: list[Any], block: Block) -> list[Any]:
    """Let every member learn the block, each within its share of the memory limit."""
    _limited_trees(ensemble, members)
    return update_members(ensemble, members, block, ensemble.n_jobs)


def _limited_trees(ensemble: Any, members: list[Any]) -> list[EngineClassifier]:
    """Give the members that are incremental trees their share of the memory, and return them."""
    trees = [member for member in members if isinstance(member, EngineClassifier)]
    for tree in trees:
        tree._limit_memory(ensemble.max_memory_mb / ensemble.n_estimators)
    return trees
