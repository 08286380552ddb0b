"""Dynamic weighted majority (Kolter and Maloof 2007)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import inner_kernel, kernel
from skstream_ep._utils.parameters import COUNT, OPEN_FRACTION
from skstream_ep.ensemble.rows.loop import RowEnsemble
from skstream_ep.trees.incremental.forest import Forest, has_room, in_rows, opened
from skstream_ep.trees.incremental.growth import NO_ANSWER, learn_at_leaf, replant
from skstream_ep.trees.incremental.leaves import largest
from skstream_ep.trees.incremental.naive_bayes import NaiveBayes


class DWMClassifier(RowEnsemble):
    """Dynamic weighted majority: naive Bayes experts that lose weight when they err.

    A new expert joins when the vote is wrong.

    Parameters
    ----------
    n_estimators : int, default=10
        The most experts. When all places are taken, a new one replaces the weakest.
    period : int, default=50
        The rows between updates of the weights, at which experts also come and go.
    beta : float, default=0.5
        The factor on the weight of an expert that is wrong.
    theta : float, default=0.01
        An expert with less than this share of the best weight is dropped.
    max_memory_mb : float, default=256
        Data for which the experts need more MiB than this is refused.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int or None, default=None
        Threads that share large predictions.

    Attributes
    ----------
    estimators_, weights_ : list, ndarray
        Copies of the experts, and their weights in the vote.
    drift_points_ : list of int
        The positions of the rows at which an expert joined.
    n_rows_ : int
        Rows learned.

    References
    ----------
    Kolter and Maloof (2007). "Dynamic weighted majority: an ensemble method for drifting concepts."
    JMLR 8.

    Examples
    --------
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA(random_state=0).take(6000)
    >>> model = DWMClassifier()
    >>> model.partial_fit(X[:5000], y[:5000]).score(X[5000:], y[5000:]) > 0.8
    True
    """

    _parameter_constraints = {
        **RowEnsemble._parameter_constraints,
        "period": [COUNT],
        "beta": [OPEN_FRACTION],
        "theta": [OPEN_FRACTION],
    }
    _adjustable = (*RowEnsemble._adjustable, "period", "beta", "theta")
    period: int
    beta: float
    theta: float

    def __init__(
        self,
        *,
        n_estimators: int = 10,
        period: int = 50,
        beta: float = 0.5,
        theta: float = 0.01,
        max_memory_mb: float = 256,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _start(self) -> None:
        self._start_members(self.n_estimators)
        self._votes[1:] = 0  # a vote of 0 marks a free place
        self._start_bayes(self.n_estimators)

    def _train(self, rows: Block, alarms: np.ndarray) -> None:
        rule = int(self.period), float(self.beta), float(self.theta)
        self._run_together(_weigh, rows, alarms, self._votes, np.empty(self._n_classes), *rule)

    def _places_in_use(self) -> np.ndarray:
        return np.flatnonzero(self._votes)

    def _member_template(self) -> NaiveBayes:
        return NaiveBayes(max_memory_mb=self.max_memory_mb)


@kernel
def _weigh(
    table: np.ndarray,
    workspace: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    first: int,
    position: int,
    alarms: np.ndarray,
    votes: np.ndarray,
    ballot: np.ndarray,
    period: int,
    beta: float,
    theta: float,
) -> int:
    forest, work = opened(table), workspace[0]
    for row in range(first, len(y)):
        if not has_room(forest):
            return row
        amount = in_rows(forest.state[0], weight[row])
        is_judged = (position + row + 1) % period == 0
        column = 0 if is_judged else NO_ANSWER
        for label in range(len(ballot) if is_judged else 0):
            ballot[label] = 0.0
        for i in range(len(votes)):
            if votes[i] > 0:
                root = np.uint32(forest.roots[i])
                predicted = learn_at_leaf(forest, work, i, root, X, row, y[row], amount, column)
                if is_judged:
                    votes[i] *= 1.0 if predicted == y[row] else beta
                    ballot[predicted] += votes[i]
        if is_judged:
            alarms[row] = largest(ballot) != y[row]
            renew_experts(forest, work, votes, 0, len(votes), theta, alarms[row])
    return len(y)


@inner_kernel
def renew_experts(
    forest: Forest,
    work: np.void,
    votes: np.ndarray,
    first: int,
    stop: int,
    theta: float,
    adds_one: bool,
) -> None:
    """Scale the best vote to 1 and drop the weak; a new expert takes the weakest's place."""
    top, weakest = 0.0, first
    for i in range(first, stop):
        top = max(top, votes[i])
        weakest = i if votes[i] < votes[weakest] else weakest
    for i in range(first, stop):
        votes[i] = votes[i] / top if votes[i] / top >= theta else 0.0
    if adds_one and stop - first > 1:
        replant(forest, work, weakest)
        votes[weakest] = 1.0
