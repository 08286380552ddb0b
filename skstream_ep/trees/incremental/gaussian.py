"""EDW's tree: a Hoeffding tree with the Gaussian bound of Rutkowski et al. 2014."""

from statistics import NormalDist
from typing import Any

import numpy as np

from skstream_ep._utils.parameters import Interval, RealNotInt
from skstream_ep.trees.incremental.tree import IncrementalTree


class GaussianTreeClassifier(IncrementalTree):
    """An incremental tree whose cautious split bound keeps it small.

    A leaf with n rows of K classes splits when its best feature's gain leads the next by more
    than z(1 - alpha) sqrt(2Q / n), with Q = 5K^2 - 8K + 4 (reconstructed). Two classes need
    17,315 rows before a tie splits, so on short streams the naive Bayes leaves do the work.

    Parameters
    ----------
    grace_period : float, default=200
        The least weight of rows that a leaf takes between split attempts.
    alpha : float, default=0.05
        The accepted chance of splitting on the wrong feature; below 0.5.
    tie_threshold, criterion, leaf_prediction, max_features, max_memory_mb
        As in `HoeffdingTreeClassifier`.
    categorical_features, random_state
        As in `HoeffdingTreeClassifier`.

    Attributes
    ----------
    n_nodes_, n_leaves_, depth_, feature_importances_, n_rows_
        As in `HoeffdingTreeClassifier`.
    """

    _parameter_constraints = {
        **IncrementalTree._parameter_constraints,
        "alpha": [Interval(RealNotInt, 0, 0.5, closed="neither")],
    }
    alpha: float

    def __init__(
        self,
        *,
        grace_period: float = 200,
        alpha: float = 0.05,
        tie_threshold: float = 0.05,
        criterion: str = "entropy",
        leaf_prediction: str = "adaptive",
        max_features: float | str | None = None,
        max_memory_mb: float = 32,
        categorical_features: Any = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _bound_scale(self, n_classes: np.ndarray) -> np.ndarray:
        return NormalDist().inv_cdf(self.alpha) ** 2 * 2 * (5 * n_classes**2 - 8 * n_classes + 4)
