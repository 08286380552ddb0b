"""The accuracy updated ensemble (Brzezinski and Stefanowski 2014)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.ensemble.blocks._updated import UpdatedEnsemble, reference_error
from skstream_ep.ensemble.blocks.loop import mean_squared_error
from skstream_ep.trees.incremental.hoeffding import HoeffdingTreeClassifier


class AUE2Classifier(UpdatedEnsemble):
    """Incremental trees of different ages, weighted by their error on the newest block.

    A member weighs 1 / (MSE_r + MSE_i), and the block's new member 1 / MSE_r.

    Parameters
    ----------
    estimator : classifier with `partial_fit`, optional
        The member. By default `HoeffdingTreeClassifier(grace_period=100, delta=0.01)`.
    n_estimators : int, default=10
        The most members.
    block_size : int, optional
        Rows in a block; the paper has 500. By default a block is one `partial_fit` call of at
        least 100 rows.
    max_memory_mb : float, default=32
        The memory limit in MiB, shared equally by members that are this package's trees.
    categorical_features : list of names or positions, or a mask, optional
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, optional
        How many members joblib trains or asks at once.
    random_state : int or RandomState, optional
        Seeds the members that draw random numbers.

    Attributes
    ----------
    estimators_, weights_, drift_points_, n_blocks_, n_rows_
        As in `AWEClassifier`.
    n_nodes_, n_leaves_, depth_, feature_importances_
        As in `AWEClassifier`.
    """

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

    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        return 1 / (reference_error(block) + np.append(mean_squared_error(probas, block), 0))
