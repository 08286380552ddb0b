"""The adaptive random forest (Gomes et al. 2017)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.random import uniform
from skstream_ep.drift.adwin import add_to_window, clear_window, new_windows
from skstream_ep.ensemble.rows._bagging import poisson_table, tabled_poisson
from skstream_ep.ensemble.rows._members import (
    learn_with_spare,
    replace_member,
    start_spare,
)
from skstream_ep.ensemble.rows.loop import RowEnsemble
from skstream_ep.trees.incremental.forest import SUBSET_PER_LEAF, has_room, in_rows, opened
from skstream_ep.trees.incremental.growth import drop_routes


class AdaptiveRandomForestClassifier(RowEnsemble):
    """A random forest that learns row by row and replaces the trees that drift.

    Each leaf sees a random subset of the features. When a tree's error rises a little a spare
    starts to grow, and when it rises clearly the spare takes over. Trees vote by their accuracy.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    max_features : int, float, "sqrt" or None, default=0.6
        The number or share of features that each leaf draws at random. None is all.
    poisson_rate : float, default=6
        How many times a tree learns a row, on average.
    warning_delta : float, default=0.01
        ADWIN's confidence for a warning.
    drift_delta : float, default=0.001
        ADWIN's confidence for an alarm; smaller is more cautious.
    grace_period : float, default=50
        The fewest rows that a leaf learns between attempts to split.
    delta : float, default=0.01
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
        Threads that train the trees on large calls, and share large predictions.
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
    Gomes et al. (2017). "Adaptive random forests for evolving data stream classification." Machine
    Learning 106.

    Examples
    --------
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA(random_state=0).take(6000)
    >>> model = AdaptiveRandomForestClassifier(random_state=0)
    >>> model.partial_fit(X[:5000], y[:5000]).score(X[5000:], y[5000:]) > 0.8
    True
    """

    warning_delta: float
    max_features: float | str | None

    def __init__(
        self,
        *,
        n_estimators: int = 10,
        max_features: float | str | None = 0.6,
        poisson_rate: float = 6,
        warning_delta: float = 0.01,
        drift_delta: float = 0.001,
        grace_period: float = 50,
        delta: float = 0.01,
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
        self._warnings = new_windows(self.n_estimators, self.warning_delta)
        self._windows = new_windows(self.n_estimators, self.drift_delta)
        self._start_forests(self.n_estimators, 2, self.max_features, SUBSET_PER_LEAF)

    def _train(self, rows: Block, alarms: np.ndarray) -> None:
        state = self._members, self._votes, self._warnings, self._windows
        self._run_apart(bag_with_spare, rows, alarms, *state, *poisson_table(self.poisson_rate))


@kernel
def bag_with_spare(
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
    warnings: np.ndarray,
    windows: np.ndarray,
    rate: float,
    counts: np.ndarray,
    i: int,
) -> int:
    """Train member i: a warning starts a spare tree, and an alarm swaps it in."""
    forest, work = opened(table), workspace[0]
    drop_routes(forest, work)
    member, tree = members[i], 0
    for row in range(first, len(y)):
        if not has_room(forest):
            return row
        amount = in_rows(forest.state[0], weight[row])
        times = tabled_poisson(rate, counts, uniform(member["key"], position + row))
        wrong = learn_with_spare(forest, work, member, tree, X, row, y[row], times * amount)
        member["wrong"] += amount * wrong
        member["right"] += amount * (not wrong)
        is_warned = add_to_window(warnings[i], 1.0 * wrong) > 0
        if add_to_window(windows[i], 1.0 * wrong) > 0:
            alarms[row] = True
            replace_member(forest, work, member, tree)
            clear_window(windows[i])
            clear_window(warnings[i])
        elif is_warned:
            start_spare(forest, work, member, tree)
            clear_window(warnings[i])
    votes[i] = member["right"] / (member["right"] + member["wrong"] + 1e-300)
    return len(y)
