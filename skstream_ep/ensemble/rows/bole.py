"""The boosting-like online learning ensemble (Barros, Santos and Goncalves 2016)."""

from typing import Any

from skstream_ep._utils.parameters import COUNT, POSITIVE
from skstream_ep.ensemble.rows._boosting import Boosting
from skstream_ep.ensemble.rows._crew import SPARE_BY_DDM, Policy


class BOLEClassifier(Boosting):
    """ADOB with DDM on each member: a spare learns while it warns, and takes over on drift.

    Parameters
    ----------
    min_rows : int, default=7
        Rows that DDM takes before judging.
    warning_level : float, default=1.2
        DDM's level for a warning, in standard errors.
    drift_level : float, default=1.95
        DDM's level for an alarm.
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

    _parameter_constraints: dict[str, list[Any]] = {
        **Boosting._parameter_constraints,
        "min_rows": [COUNT],
        "warning_level": [POSITIVE],
        "drift_level": [POSITIVE],
    }
    _by_accuracy = True
    min_rows: int
    warning_level: float
    drift_level: float

    def __init__(
        self,
        *,
        n_estimators: int = 10,
        min_rows: int = 7,
        warning_level: float = 1.2,
        drift_level: float = 1.95,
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
        return Policy(SPARE_BY_DDM, ddm=(self.min_rows, self.warning_level, self.drift_level))
