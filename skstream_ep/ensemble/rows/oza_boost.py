"""Online boosting (Oza and Russell 2001), with or without ADWIN (Bifet et al. 2009)."""

from typing import Any

from skstream_ep.ensemble.rows._boosting import Boosting
from skstream_ep.ensemble.rows._crew import NOTHING, RESET_WORST, Policy


class OzaBoostClassifier(Boosting):
    """Hoeffding trees in a chain, each learning most from the rows that those before it got wrong.

    With K classes, a member whose weighted error is e votes ln((1 - e) / e) + ln(K - 1), or not
    at all if that is negative. `adwin=True` is OzaBoostAdwin.

    Parameters
    ----------
    adwin : bool, default=False
        Watch each member's error with ADWIN, and on a rise start the worst member afresh.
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

    _parameter_constraints: dict[str, list[Any]] = {
        **Boosting._parameter_constraints,
        "adwin": ["boolean"],
    }
    adwin: bool

    def __init__(
        self,
        *,
        n_estimators: int = 10,
        adwin: bool = False,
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
        return Policy(RESET_WORST if self.adwin else NOTHING, self.drift_delta)
