"""Leveraging bagging (Bifet, Holmes and Pfahringer 2010)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.random import uniform
from skstream_ep.drift.adwin import add_to_window, new_windows
from skstream_ep.ensemble.rows._bagging import poisson_table, tabled_poisson
from skstream_ep.ensemble.rows._members import (
    replace_worst,
)
from skstream_ep.ensemble.rows.loop import RowEnsemble
from skstream_ep.trees.incremental.forest import has_room, in_rows, opened
from skstream_ep.trees.incremental.growth import drop_routes, learn_row


class LeveragingBagClassifier(RowEnsemble):
    """Online bagging with heavy resampling, which replaces its worst tree on drift.

    ADWIN watches each tree's error. The trees vote equally.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    poisson_rate : float, default=6
        How many times a tree learns a row, on average.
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
    Bifet, Holmes and Pfahringer (2010). "Leveraging bagging for evolving data streams." ECML PKDD.

    Examples
    --------
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA(random_state=0).take(6000)
    >>> model = LeveragingBagClassifier(random_state=0)
    >>> model.partial_fit(X[:5000], y[:5000]).score(X[5000:], y[5000:]) > 0.8
    True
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
        self._windows = new_windows(self.n_estimators, self.drift_delta)
        self._start_forests(1, self.n_estimators)

    def _train(self, rows: Block, alarms: np.ndarray) -> None:
        rate = poisson_table(self.poisson_rate)
        self._run_together(bag_with_adwin, rows, alarms, self._members, self._windows, *rate)


@kernel
def bag_with_adwin(
    table: np.ndarray,
    workspace: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    first: int,
    position: int,
    alarms: np.ndarray,
    members: np.ndarray,
    windows: np.ndarray,
    rate: float,
    counts: np.ndarray,
) -> int:
    """Online bagging in which a rise in any member's error replaces the worst member."""
    forest, work = opened(table), workspace[0]
    drop_routes(forest, work)
    for row in range(first, len(y)):
        if not has_room(forest):
            return row
        amount = in_rows(forest.state[0], weight[row])
        for i in range(len(members)):
            times = tabled_poisson(rate, counts, uniform(members[i]["key"], position + row))
            predicted = learn_row(forest, work, i, X, row, y[row], times * amount)
            if add_to_window(windows[i], 1.0 * (predicted != y[row])) > 0:
                alarms[row] = True
        if alarms[row]:
            replace_worst(forest, work, members, windows)
    return len(y)
