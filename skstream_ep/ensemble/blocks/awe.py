"""The accuracy-weighted ensemble (Wang, Fan, Yu and Han 2003)."""

from numbers import Integral
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import Interval
from skstream_ep.ensemble.blocks._accuracy_weighted import (
    AccuracyWeightedEnsemble,
    accuracy_weights,
)
from skstream_ep.ensemble.blocks.loop import mean_squared_error
from skstream_ep.members.cross_validation import held_out_proba
from skstream_ep.trees.c45.classifier import C45Classifier
from skstream_ep.trees.inspection import ForestInspection


class AWEClassifier(ForestInspection, AccuracyWeightedEnsemble):
    """One member a block, weighted by how far it beats random guessing on the newest block.

    Members are never retrained. Those no better than random guessing are discarded, unless all
    are; of the rest the best stay. Over C4.5 this is the EC4.5 of the CEEPCE thesis.

    Parameters
    ----------
    estimator : classifier or pipeline, optional
        The member to train on each block. By default `C45Classifier()`.
    n_estimators : int, default=10
        The most members.
    n_folds : int, default=3
        Folds of the cross-validation that gives a new member its first weight.
    block_size : int, optional
        Rows in a block. By default a block is one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, optional
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, optional
        How many folds joblib trains at once.
    random_state : int or RandomState, optional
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
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **AccuracyWeightedEnsemble._parameter_constraints,
        "n_folds": [Interval(Integral, 2, None, closed="left")],
    }
    n_folds: int

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 10,
        n_folds: int = 3,
        block_size: int | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _default_estimator(self) -> C45Classifier:
        return C45Classifier()

    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        held_out = held_out_proba(self._new_member, block, self.n_folds, self.n_jobs)
        errors = np.append(mean_squared_error(probas, block), mean_squared_error(held_out, block))
        return accuracy_weights(errors, block)
