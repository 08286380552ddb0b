"""Online bagging (Oza and Russell 2001), with or without ADWIN (Bifet et al. 2009)."""

from typing import Any

from skstream_ep.ensemble.rows._bagging import Bagging
from skstream_ep.ensemble.rows._crew import NOTHING, RESET_WORST, Policy


class OzaBagClassifier(Bagging):
    """Hoeffding trees that each take every row a Poisson number of times, and vote equally.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    poisson_rate : float, default=1
        How many times a member takes a row, on average.
    adwin : bool, default=False
        Watch each member's error with ADWIN, and on a rise start the worst member afresh.
    drift_delta : float, default=0.002
        ADWIN's confidence for an alarm; smaller is more cautious.
    grace_period, delta, tie_threshold, criterion, leaf_prediction
        Of the trees, as in `HoeffdingTreeClassifier`.
    max_memory_mb : float, default=32
        The memory limit in MiB, for all the trees together.
    categorical_features : list of names or positions, or a mask, optional
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, optional
        Workers that share large predictions, and train members that do not affect each other.
    random_state : int or RandomState, optional
        Seeds the sampling.

    Attributes
    ----------
    estimators_ : list of HoeffdingTreeClassifier
        Copies of the members.
    weights_ : ndarray of shape (n_members,)
        Their weights in the vote.
    drift_points_ : list of int
        The positions of the rows at which a member's error was seen to rise.
    n_nodes_, n_leaves_, depth_, feature_importances_
        The members' total size, greatest depth and weighted importances.
    n_rows_ : int
        Rows learned.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **Bagging._parameter_constraints,
        "adwin": ["boolean"],
    }
    adwin: bool

    def __init__(
        self,
        *,
        n_estimators: int = 10,
        poisson_rate: float = 1,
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
