"""Leveraging bagging (Bifet, Holmes and Pfahringer 2010)."""

from typing import Any

from skstream_ep.ensemble.rows._bagging import Bagging
from skstream_ep.ensemble.rows._crew import RESET_WORST, Policy


class LeveragingBagClassifier(Bagging):
    """Online bagging with heavier resampling; when an error rises, the worst tree starts afresh.

    Parameters
    ----------
    poisson_rate : float, default=6
        How many times a member takes a row, on average.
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

    def __init__(
        self,
        *,
        n_estimators: int = 10,
        poisson_rate: float = 6,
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
        return Policy(RESET_WORST, self.drift_delta)
