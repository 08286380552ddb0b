"""Dynamic weighted majority (Kolter and Maloof 2007)."""

from typing import Any

import numpy as np

from skstream_ep._utils.compiling import inner_kernel, kernel
from skstream_ep._utils.parameters import COUNT, OPEN_FRACTION
from skstream_ep.ensemble.rows._crew import Crew
from skstream_ep.ensemble.rows.loop import RowEnsemble
from skstream_ep.trees.incremental.forest import Forest, Scratch, has_room
from skstream_ep.trees.incremental.growth import learn_row, replant
from skstream_ep.trees.incremental.hoeffding import HoeffdingTreeClassifier
from skstream_ep.trees.incremental.leaves import largest


@kernel
def _weigh_rows(
    forest: Forest,
    scratch: Scratch,
    crew: Crew,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    alarms: np.ndarray,
    position: int,
    period: int,
    beta: float,
    theta: float,
    ballot: np.ndarray,
) -> int:
    experts = crew.members
    for row in range(len(y)):
        if not has_room(forest):
            return row
        is_judged = (position + row + 1) % period == 0
        for label in range(len(ballot) if is_judged else 0):
            ballot[label] = 0.0
        for i in range(len(experts)):
            if experts[i]["vote"] > 0:
                predicted = learn_row(
                    forest, scratch, i, forest.roots[i], X, row, y[row], weight[row]
                )
                if is_judged:
                    experts[i]["vote"] *= 1.0 if predicted == y[row] else beta
                    ballot[predicted] += experts[i]["vote"]
        if is_judged:
            alarms[row] = largest(ballot) != y[row]
            _renew(forest, experts, theta, alarms[row])
    return len(y)


@inner_kernel
def _renew(forest: Forest, experts: np.ndarray, theta: float, add_one: bool) -> None:
    """Scale the best vote to 1 and drop the weak; a new expert takes the weakest's place."""
    top, weakest = 0.0, 0
    for i in range(len(experts)):
        top = max(top, experts[i]["vote"])
        weakest = i if experts[i]["vote"] < experts[weakest]["vote"] else weakest
    for i in range(len(experts)):
        vote = experts[i]["vote"] / top
        experts[i]["vote"] = vote if vote >= theta else 0.0
    if add_one and len(experts) > 1:
        replant(forest, weakest)
        experts[weakest]["vote"] = 1.0


class DWMClassifier(RowEnsemble):
    """Naive Bayes experts that lose weight when they err; a new one joins when the vote errs.

    Parameters
    ----------
    n_estimators : int, default=10
        The most experts. When all places are taken a new one replaces the weakest.
    period : int, default=50
        Weights change, and experts come and go, at every this many rows.
    beta : float, default=0.5
        The factor on the weight of an expert that is wrong.
    theta : float, default=0.01
        Experts below this share of the best weight are dropped.
    categorical_features, n_jobs
        As in `OzaBagClassifier`.

    Attributes
    ----------
    estimators_ : list of HoeffdingTreeClassifier
        Copies of the experts, each one naive Bayes leaf.
    weights_ : ndarray of shape (n_experts,)
        Their weights in the vote.
    drift_points_ : list of int
        The positions of the rows at which an expert joined.
    n_rows_ : int
        Rows learned.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **RowEnsemble._parameter_constraints,
        "period": [COUNT],
        "beta": [OPEN_FRACTION],
        "theta": [OPEN_FRACTION],
    }
    _kernel = staticmethod(_weigh_rows)
    period: int
    beta: float
    theta: float
    # An expert is a tree that never splits.
    grace_period = max_memory_mb = 1e300
    leaf_prediction, criterion, delta, tie_threshold = "naive_bayes", "entropy", 0.5, 0.0

    def __init__(
        self,
        *,
        n_estimators: int = 10,
        period: int = 50,
        beta: float = 0.5,
        theta: float = 0.01,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def weights_(self) -> np.ndarray:
        weights = super().weights_
        return weights[weights > 0]

    @property
    def estimators_(self) -> list[HoeffdingTreeClassifier]:
        places = zip(super().estimators_, super().weights_, strict=True)
        return [expert for expert, weight in places if weight > 0]

    def _start(self) -> None:
        super()._start()
        self._crews[0].members["vote"][0] = 1

    def _settings(self) -> tuple[Any, ...]:
        return int(self.period), float(self.beta), float(self.theta), np.empty(self._n_classes)

    def _votes(self, members: np.ndarray) -> np.ndarray:
        return members["vote"].copy()
