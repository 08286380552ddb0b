"""The concept-adapting very fast decision tree (Hulten, Spencer and Domingos 2001)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block, StaleCodes, without_codes
from skstream_ep._utils.history import append_bounded
from skstream_ep._utils.parameters import COUNT
from skstream_ep.base import reads_model
from skstream_ep.trees.incremental.engine import feed
from skstream_ep.trees.incremental.forest import has_room, workspace
from skstream_ep.trees.incremental.memory import make_room
from skstream_ep.trees.incremental.ring import new_ring, ready_for
from skstream_ep.trees.incremental.sliding import (
    ALTERNATE,
    RECOUNT,
    UNCOUNT,
    check_splits,
    count_again,
    slide,
)
from skstream_ep.trees.incremental.tree import IncrementalTree

MAX_ALTERNATES = 16
SLOTS_PER_ROW = 2 * MAX_ALTERNATES  # a leaf in each tree, and the inner nodes that lack its class


class CVFDTClassifier(IncrementalTree):
    """A Hoeffding tree that follows drift by counting only the newest rows.

    Every node counts the rows of a sliding window. Where another split has come to beat the
    standing one, an alternate subtree grows, and takes over once it predicts better.

    Parameters
    ----------
    window_size : int, default=20000
        The rows that are remembered. They do not count towards `max_memory_mb`.
    check_period : int, default=1000
        The rows between checks of the splits and their alternates.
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
    max_features : int, float, "sqrt" or None, default=None
        The number or share of features that each leaf draws at random. None is all.
    max_memory_mb : float, default=32
        The memory limit in MiB. At the limit the leaves that err least stop growing, and the
        subtrees that gain least are pruned.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    random_state : int, RandomState or None, default=None
        Seeds `max_features`.

    Attributes
    ----------
    drift_points_ : list of int
        The positions of the rows at which an alternate took over.
    n_alternates_ : int
        The alternates that are growing; at most 16.
    n_nodes_, n_leaves_, depth_ : int
        The size of the tree.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the gain.
    n_rows_ : int
        Rows learned.

    References
    ----------
    Hulten, Spencer and Domingos (2001). "Mining time-changing data streams." KDD.

    Examples
    --------
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA(random_state=0).take(6000)
    >>> model = CVFDTClassifier()
    >>> model.partial_fit(X[:5000], y[:5000]).score(X[5000:], y[5000:]) > 0.8
    True
    """

    _parameter_constraints = {
        **IncrementalTree._parameter_constraints,
        "window_size": [COUNT],
        "check_period": [COUNT],
    }
    _n_trees = 1 + MAX_ALTERNATES
    window_size: int
    check_period: int

    def __init__(
        self,
        *,
        window_size: int = 20_000,
        check_period: int = 1000,
        grace_period: float = 200,
        delta: float = 1e-7,
        tie_threshold: float = 0.05,
        criterion: str = "entropy",
        nominal_splits: str = "auto",
        leaf_prediction: str = "adaptive",
        max_features: float | str | None = None,
        max_memory_mb: float = 32,
        categorical_features: Any = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    @reads_model
    def n_alternates_(self) -> int:
        """The number of alternate subtrees that are growing."""
        return int(np.count_nonzero(self._alternates["status"]))

    def _start(self) -> None:
        super()._start()
        self._forests[0].state["counts_at_splits"] = True
        self._forests[0].state["spare_slots"] = SLOTS_PER_ROW
        self.drift_points_: list[int] = []
        self._window = new_ring(self.n_features_in_)
        self._alternates = np.zeros(self._n_trees, dtype=ALTERNATE)  # entry 0 is the tree itself

    def _learn_run(self, rows: Block) -> None:
        self._window = ready_for(self._window, self.n_rows_, len(rows), self.window_size)
        period = int(self.check_period)
        for start in range(-(self.n_rows_ % period), len(rows), period):
            first = max(start, 0)
            part, state = rows.take(slice(first, start + period)), (self._window, self._alternates)
            self._forests[0] = feed(slide, self._forests[0], part, self.n_rows_ + first, *state)
            if start + period <= len(rows):
                self._check(self.n_rows_ + start + period)

    def _check(self, position: int) -> None:
        if not has_room(self._forests[0]):
            self._forests[0] = make_room(self._forests[0])
        forest, sizes = self._forests[0], (int(self.window_size), int(self.check_period))
        queue = np.empty(len(forest.nodes), dtype=np.int64)
        if check_splits(forest.table, workspace(), self._alternates, queue, position, *sizes):
            self.drift_points_ = append_bounded(self.drift_points_, position - 1)

    def _forget_categories(self, stale: StaleCodes) -> None:
        # Rows that held these codes take other paths from now on, so they are counted afresh.
        old, new = self._window, self._window._replace(X=without_codes(self._window.X, stale))
        held = np.arange(max(self.n_rows_ - len(old.rows), 0), self.n_rows_)
        positions = held[(np.isnan(new.X) != np.isnan(old.X)).any(axis=1)[held % len(old.rows)]]
        count_again(self._forests[0].table, workspace(), old, self._alternates, positions, UNCOUNT)
        super()._forget_categories(stale)
        count_again(self._forests[0].table, workspace(), new, self._alternates, positions, RECOUNT)
        self._window = new
