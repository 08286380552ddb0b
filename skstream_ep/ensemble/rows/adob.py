"""Adaptable diversity-based online boosting (Santos et al. 2014)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.random import poisson, uniform
from skstream_ep.drift.adwin import add_to_window, clear_window, new_windows
from skstream_ep.ensemble.rows._boosting import next_rate, set_votes, sort_by_accuracy
from skstream_ep.ensemble.rows._members import (
    replace_member,
)
from skstream_ep.ensemble.rows.loop import RowEnsemble
from skstream_ep.trees.incremental.forest import has_room, in_rows, opened
from skstream_ep.trees.incremental.growth import drop_routes, learn_row


class ADOBClassifier(RowEnsemble):
    """Online boosting that reorders its trees for each row and resets them on drift.

    A row starts at the least accurate tree. After a right answer it goes to the best tree that it
    has not visited, and after a wrong one to the worst. ADWIN watches each tree's error.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    drift_delta : float, default=0.002
        ADWIN's confidence for an alarm; smaller is more cautious.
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
    Santos, Gonçalves, Silva and Barros (2014). "Speeding up recovery from concept drifts." ECML
    PKDD.

    Examples
    --------
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA(random_state=0).take(6000)
    >>> model = ADOBClassifier(random_state=0)
    >>> model.partial_fit(X[:5000], y[:5000]).score(X[5000:], y[5000:]) > 0.8
    True
    """

    def __init__(
        self,
        *,
        n_estimators: int = 10,
        drift_delta: float = 0.002,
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
        self._start_members(self.n_estimators)
        self._order = np.arange(self.n_estimators)
        self._windows = new_windows(self.n_estimators, self.drift_delta)
        self._start_forests(1, self.n_estimators)

    def _train(self, rows: Block, alarms: np.ndarray) -> None:
        self._run_together(_boost_in_order, rows, alarms, self._members, self._order, self._windows)
        set_votes(self._members, self._n_classes, self._votes)


@kernel
def _boost_in_order(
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
    windows: np.ndarray,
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
            predicted = learn_row(forest, work, i, X, row, y[row], times * amount)
            wrong = predicted != y[row]
            rate = next_rate(member, rate, wrong, amount)
            if add_to_window(windows[i], 1.0 * wrong) > 0:
                alarms[row] = True
                replace_member(forest, work, member, i)
                clear_window(windows[i])
    return len(y)
