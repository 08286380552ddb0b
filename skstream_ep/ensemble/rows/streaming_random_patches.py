"""Streaming random patches (Gomes, Read and Bifet 2019)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.drift.adwin import new_windows
from skstream_ep.ensemble.rows._bagging import poisson_table
from skstream_ep.ensemble.rows.adaptive_random_forest import bag_with_spare
from skstream_ep.ensemble.rows.loop import RowEnsemble
from skstream_ep.trees.incremental.forest import SUBSET_PER_TREE


class StreamingRandomPatchesClassifier(RowEnsemble):
    """Bagged trees, each on its own random features, which are replaced on drift.

    When a tree's error rises a little a spare starts to grow, and when it rises clearly the spare
    takes over. Trees vote by their accuracy.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    max_features : int, float, "sqrt" or None, default=0.6
        The number or share of features that each member draws, once. None is all.
    poisson_rate : float, default=6
        How many times a tree learns a row, on average.
    warning_delta : float, default=1e-4
        ADWIN's confidence for a warning.
    drift_delta : float, default=1e-5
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
    Gomes, Read and Bifet (2019). "Streaming random patches for evolving data stream
    classification." ICDM.

    Examples
    --------
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA(random_state=0).take(6000)
    >>> model = StreamingRandomPatchesClassifier(random_state=0)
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
        warning_delta: float = 1e-4,
        drift_delta: float = 1e-5,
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
        self._start_forests(self.n_estimators, 2, self.max_features, SUBSET_PER_TREE)

    def _train(self, rows: Block, alarms: np.ndarray) -> None:
        state = self._members, self._votes, self._warnings, self._windows
        self._run_apart(bag_with_spare, rows, alarms, *state, *poisson_table(self.poisson_rate))
