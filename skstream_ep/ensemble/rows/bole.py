"""The boosting-like online learning ensemble (Barros, Santos and Goncalves 2016)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.parameters import COUNT, POSITIVE
from skstream_ep._utils.random import poisson, uniform
from skstream_ep.drift.ddm import CALM, DRIFT, add_error, new_error_rates
from skstream_ep.ensemble.rows._boosting import next_rate, set_votes, sort_by_accuracy
from skstream_ep.ensemble.rows._members import (
    learn_with_spare,
    replace_member,
    start_spare,
)
from skstream_ep.ensemble.rows.loop import RowEnsemble
from skstream_ep.trees.incremental.forest import has_room, in_rows, opened
from skstream_ep.trees.incremental.growth import drop_routes


class BOLEClassifier(RowEnsemble):
    """Online boosting in ADOB's order, with DDM and a spare tree for each member.

    A row starts at the least accurate tree, and goes on to the best unvisited one after a right
    answer or the worst after a wrong one. A spare learns while DDM warns, and takes over on an
    alarm.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    min_rows : int, default=7
        The rows that DDM sees before it judges.
    warning_level : float, default=1.2
        DDM's level for a warning, in standard errors.
    drift_level : float, default=1.95
        DDM's level for an alarm, in standard errors.
    grace_period : float, default=200
        The fewest rows that a leaf learns between attempts to split.
    delta : float, default=1e-7
        The accepted chance of splitting on the wrong feature.
    tie_threshold : float, default=0.05
        Once the split bound is below this, the best feature wins even without a lead.
    criterion : {"entropy", "gini"}, default="entropy"
        The impurity whose fall is a split's gain.
    nominal_splits : {"auto", "binary", "multiway"}, default="auto"
        A split parts the categories into two sets, or gives each a branch. "auto" does the latter
        for a telling column with few categories and many rows in each.
    leaf_prediction : {"adaptive", "naive_bayes", "majority"}, default="adaptive"
        An adaptive leaf answers by naive Bayes unless its majority class was right more often.
    max_memory_mb : float, default=32
        The memory limit in MiB, for all the trees together.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int or None, default=None
        Threads that share large predictions.
    random_state : int, RandomState or None, default=None
        Seeds the sampling.

    Attributes
    ----------
    estimators_, weights_ : list, ndarray
        Copies of the trees, and their weights in the vote.
    drift_points_ : list of int
        The positions of the rows at which a tree's error was seen to rise.
    n_nodes_, n_leaves_, depth_, feature_importances_ : int, int, int, ndarray
        The trees' total size, greatest depth and weighted importances.
    n_rows_ : int
        Rows learned.

    References
    ----------
    Barros, Santos and Gonçalves (2016). "A boosting-like online learning ensemble." IJCNN.

    Examples
    --------
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA(random_state=0).take(6000)
    >>> model = BOLEClassifier(random_state=0)
    >>> model.partial_fit(X[:5000], y[:5000]).score(X[5000:], y[5000:]) > 0.8
    True
    """

    _parameter_constraints = {
        **RowEnsemble._parameter_constraints,
        "min_rows": [COUNT],
        "warning_level": [POSITIVE],
        "drift_level": [POSITIVE],
    }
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
        nominal_splits: str = "auto",
        leaf_prediction: str = "adaptive",
        max_memory_mb: float = 32,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _start(self) -> None:
        n = self.n_estimators
        self._start_members(n)
        self._order = np.arange(n)
        self._error_rates = new_error_rates(n, self.min_rows, self.warning_level, self.drift_level)
        self._start_forests(1, 2 * n)

    def _train(self, rows: Block, alarms: np.ndarray) -> None:
        state = self._members, self._order, self._error_rates
        self._run_together(_boost_with_ddm, rows, alarms, *state)
        set_votes(self._members, self._n_classes, self._votes)


@kernel
def _boost_with_ddm(
    table: np.ndarray,
    workspace: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    first: int,
    position: int,
    alarms: np.ndarray,
    members: np.ndarray,
    order: np.ndarray,
    error_rates: np.ndarray,
) -> int:
    forest, work = opened(table), workspace[0]
    drop_routes(forest, work)
    for row in range(first, len(y)):
        if not has_room(forest):
            return row
        amount = in_rows(forest.state[0], weight[row])
        sort_by_accuracy(members, order)
        rate, wrong, best, worst = 1.0, True, 0, len(order) - 1
        while best <= worst:
            if wrong:
                i, worst = order[worst], worst - 1
            else:
                i, best = order[best], best + 1
            member = members[i]
            times = poisson(rate, uniform(member["key"], position + row))
            wrong = learn_with_spare(forest, work, member, i, X, row, y[row], times * amount)
            rate = next_rate(member, rate, wrong, amount)
            level = add_error(error_rates[i], 1.0 * wrong)
            if level == DRIFT:
                alarms[row] = True
                replace_member(forest, work, member, i)
            elif level == CALM:
                member["has_spare"] = 0
            elif not member["has_spare"]:
                start_spare(forest, work, member, i)
    return len(y)
