"""The accuracy-weighted ensemble (Wang, Fan, Yu and Han 2003)."""

from numbers import Integral
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import Interval
from skstream_ep.ensemble.blocks.loop import (
    BlockEnsemble,
    heaviest,
    mean_squared_error,
    random_guess_error,
)
from skstream_ep.members.cross_validation import held_out_proba
from skstream_ep.trees.c45.classifier import C45Classifier

ROUNDING = 1e-12
ERROR_FLOOR = 1e-4  # keeps a flawless member's inverse error finite


class AWEClassifier(BlockEnsemble):
    """Accuracy-weighted ensemble: one member a block, weighted by its latest error.

    A member weighs MSE_r - MSE_i: how far its mean squared error on the newest block lies below
    that of random guessing. Those no better are discarded, unless all are; of the rest the best
    stay. Members are never retrained. Over C4.5 this is the EC4.5 of the CEEPCE thesis.

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        The member to train on each block. By default `C45Classifier()`.
    n_estimators : int, default=10
        The most members.
    n_folds : int, default=3
        Folds of the cross-validation that gives a new member its first weight.
    block_size : int, default=None
        Rows in a block. By default a block is one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, default=None
        How many folds joblib trains at once.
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
    H. Wang, W. Fan, P. S. Yu and J. Han, "Mining Concept-Drifting Data Streams Using Ensemble
    Classifiers", KDD, 2003.

    Examples
    --------
    >>> from skstream_ep import AWEClassifier
    >>> from skstream_ep.streams import Stagger
    >>> model = AWEClassifier(block_size=500).partial_fit(*Stagger(0).take(2000))
    >>> len(model.estimators_)
    4
    >>> len(model.partial_fit(*Stagger(1).take(500)).estimators_)  # another concept
    1
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockEnsemble._parameter_constraints,
        "n_folds": [Interval(Integral, 2, None, closed="left")],
    }
    _adjustable = (*BlockEnsemble._adjustable, "n_folds")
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

    def _select(self, weights: np.ndarray) -> np.ndarray:
        return best_above_zero(weights, self.n_estimators)


def best_above_zero(weights: np.ndarray, n: int) -> np.ndarray:
    """The indices, ascending, of the n largest weights above zero."""
    best = heaviest(weights, n)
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
