"""Adaptable diversity-based online boosting (Santos et al. 2014)."""

from typing import Any

from skstream_ep.ensemble.rows._boosting import Boosting
from skstream_ep.ensemble.rows._crew import RESET_ITSELF, Policy


class ADOBClassifier(Boosting):
    """Online boosting that orders the members anew for each row, and resets those that drift.

    A row starts at the least accurate member. After a right answer it goes to the best member
    that it has not visited, and after a wrong one to the worst.

    Parameters
    ----------
    drift_delta : float, default=0.002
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

    _by_accuracy = True

    def __init__(
        self,
        *,
        n_estimators: int = 10,
        drift_delta: float = 0.002,
        grace_period: float = 200,
        delta: float = 1e-7,
        tie_threshold: float = 0.05,
        criterion: str = "entropy",
        leaf_prediction: str = "adaptive",
        max_memory_mb: float = 32,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _policy(self) -> Policy:
        return Policy(RESET_ITSELF, self.drift_delta)
