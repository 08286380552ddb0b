"""The adaptive random forest (Gomes et al. 2017)."""

from typing import Any

from skstream_ep.ensemble.rows._bagging import SelfRenewingBagging
from skstream_ep.trees.incremental.forest import SUBSET_PER_LEAF


class AdaptiveRandomForestClassifier(SelfRenewingBagging):
    """Bagged trees whose leaves each see random features, and which renew themselves on drift.

    When a tree's error rises a little a spare starts to grow, and when it rises clearly the spare
    takes over. Trees vote by their accuracy.

    Parameters
    ----------
    max_features : int, float, "sqrt" or None, default=0.6
        The number or share of features that each leaf draws. None is all.
    poisson_rate : float, default=6
        How many times a member takes a row, on average.
    warning_delta : float, default=0.01
        ADWIN's confidence for a warning.
    drift_delta : float, default=0.001
        ADWIN's confidence for an alarm; smaller is more cautious.
    grace_period, delta, tie_threshold, criterion, leaf_prediction
        Of the trees, as in `HoeffdingTreeClassifier`.
    n_estimators, max_memory_mb, categorical_features, n_jobs, random_state
        As in `OzaBagClassifier`.

    Attributes
    ----------
    estimators_, weights_, drift_points_, n_rows_
        As in `OzaBagClassifier`.
    n_nodes_, n_leaves_, depth_, feature_importances_
        As in `OzaBagClassifier`.
    """

    _subset_rule = SUBSET_PER_LEAF

    def __init__(
        self,
        *,
        n_estimators: int = 10,
        max_features: float | str | None = 0.6,
        poisson_rate: float = 6,
        warning_delta: float = 0.01,
        drift_delta: float = 0.001,
        grace_period: float = 50,
        delta: float = 0.01,
        tie_threshold: float = 0.05,
        criterion: str = "entropy",
        leaf_prediction: str = "adaptive",
        max_memory_mb: float = 32,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())
