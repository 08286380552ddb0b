"""Diversified dynamic weighted majority (Sidhu and Bhatia 2018)."""

from numbers import Integral
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.parameters import COUNT, OPEN_FRACTION, POSITIVE, Interval
from skstream_ep._utils.random import poisson, uniform
from skstream_ep.ensemble.rows.dwm import renew_experts
from skstream_ep.ensemble.rows.loop import RowEnsemble
from skstream_ep.trees.incremental.forest import has_room, in_rows, opened
from skstream_ep.trees.incremental.growth import NO_ANSWER, learn_at_leaf
from skstream_ep.trees.incremental.leaves import largest
from skstream_ep.trees.incremental.naive_bayes import NaiveBayes

STEADY, DIVERSE, JOINT = range(3)  # the ballots


class DDWMClassifier(RowEnsemble):
    """Diversified dynamic weighted majority: a steady and a diverse set of experts.

    Both are DWM ensembles of naive Bayes experts, and they vote together. A steady expert learns a
    row Poisson(`poisson_rate`) times and a diverse one Poisson(`diverse_rate`) times. An ensemble
    gains an expert when its own vote and the joint vote are both wrong. These rules and the default
    rates are reconstructed from memory of the paper.

    Parameters
    ----------
    n_estimators : int, default=20
        The most experts in both ensembles together, of which the diverse one has half, rounded
        down. When its places are taken, an ensemble's new expert replaces its weakest.
    poisson_rate : float, default=1
        How many times an expert of the steady ensemble learns a row, on average.
    diverse_rate : float, default=0.1
        How many times an expert of the diverse ensemble learns a row, on average.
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
    random_state : int, RandomState or None, default=None
        Seeds the sampling.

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
    Sidhu and Bhatia (2018). "A novel online ensemble approach to handle concept drifting data
    streams: diversified dynamic weighted majority." International Journal of Machine Learning and
    Cybernetics 9.

    Examples
    --------
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA(random_state=0).take(6000)
    >>> model = DDWMClassifier(random_state=0)
    >>> model.partial_fit(X[:5000], y[:5000]).score(X[5000:], y[5000:]) > 0.8
    True
    """

    _parameter_constraints = {
        **RowEnsemble._parameter_constraints,
        "n_estimators": [Interval(Integral, 2, None, closed="left")],
        "diverse_rate": [POSITIVE],
        "period": [COUNT],
        "beta": [OPEN_FRACTION],
        "theta": [OPEN_FRACTION],
    }
    _adjustable = (*RowEnsemble._adjustable, "diverse_rate", "period", "beta", "theta")
    diverse_rate: float
    period: int
    beta: float
    theta: float

    def __init__(
        self,
        *,
        n_estimators: int = 20,
        poisson_rate: float = 1,
        diverse_rate: float = 0.1,
        period: int = 50,
        beta: float = 0.5,
        theta: float = 0.01,
        max_memory_mb: float = 256,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _start(self) -> None:
        n = self.n_estimators
        self._start_members(n)
        self._votes[:] = 0  # a vote of 0 marks a free place
        self._votes[[0, n - n // 2]] = 1  # the steady experts have the first places
        self._start_bayes(n)

    def _train(self, rows: Block, alarms: np.ndarray) -> None:
        rates = float(self.poisson_rate), float(self.diverse_rate)
        rule = int(self.period), float(self.beta), float(self.theta)
        state = self._members, self._votes, np.empty((3, self._n_classes))
        self._run_together(_weigh_both, rows, alarms, *state, rates, *rule)

    def _places_in_use(self) -> np.ndarray:
        return np.flatnonzero(self._votes)

    def _member_template(self) -> NaiveBayes:
        return NaiveBayes(max_memory_mb=self.max_memory_mb)


@kernel
def _weigh_both(
    table: np.ndarray,
    workspace: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    first: int,
    position: int,
    alarms: np.ndarray,
    members: np.ndarray,
    votes: np.ndarray,
    ballots: np.ndarray,
    rates: tuple[float, float],
    period: int,
    beta: float,
    theta: float,
) -> int:
    forest, work = opened(table), workspace[0]
    edges = (0, len(votes) - len(votes) // 2, len(votes))
    for row in range(first, len(y)):
        if not has_room(forest):
            return row
        amount, is_judged = (
            in_rows(forest.state[0], weight[row]),
            (position + row + 1) % period == 0,
        )
        for label in range(ballots.shape[1] if is_judged else 0):
            ballots[STEADY, label] = ballots[DIVERSE, label] = ballots[JOINT, label] = 0.0
        for i in range(len(votes)):
            if votes[i] == 0:
                continue
            side = DIVERSE if i >= edges[DIVERSE] else STEADY
            times = poisson(rates[side], uniform(members[i]["key"], position + row))
            if times > 0 or is_judged:
                root, column = np.uint32(forest.roots[i]), 0 if is_judged else NO_ANSWER
                predicted = learn_at_leaf(
                    forest, work, i, root, X, row, y[row], times * amount, column
                )
                if is_judged:
                    votes[i] *= 1.0 if predicted == y[row] else beta
                    ballots[side, predicted] += votes[i]
                    ballots[JOINT, predicted] += votes[i]
        for side in range(2 if is_judged else 0):
            adds_one = largest(ballots[JOINT]) != y[row] and largest(ballots[side]) != y[row]
            renew_experts(forest, work, votes, edges[side], edges[side + 1], theta, adds_one)
            alarms[row] |= adds_one
    return len(y)
