"""The concept-adapting very fast decision tree (Hulten, Spencer and Domingos 2001)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import COUNT
from skstream_ep.base import MAX_HISTORY
from skstream_ep.trees.incremental.engine import feed
from skstream_ep.trees.incremental.forest import Forest, has_room, new_scratch
from skstream_ep.trees.incremental.memory import make_room
from skstream_ep.trees.incremental.sliding import ALTERNATE, Window, check_splits, slide
from skstream_ep.trees.incremental.tree import IncrementalTree

MAX_ALTERNATES = 16
SLOTS_PER_ROW = 2 * MAX_ALTERNATES  # a leaf in each tree, and the inner nodes that lack its class


class CVFDTClassifier(IncrementalTree):
    """A Hoeffding tree that stays true to the newest rows.

    Every node counts the rows of a sliding window. Where another split has come to beat the
    standing one, an alternate subtree grows, and takes over once it predicts better.

    Parameters
    ----------
    window_size : int, default=20000
        The rows that are remembered. They are kept beside `max_memory_mb`.
    check_period : int, default=1000
        Rows between checks of the splits and their alternates.
    grace_period, delta, tie_threshold, criterion, leaf_prediction, max_features, max_memory_mb
        As in `HoeffdingTreeClassifier`.
    categorical_features, random_state
        As in `HoeffdingTreeClassifier`.

    Attributes
    ----------
    drift_points_ : list of int
        The positions of the rows at which an alternate took over.
    n_alternates_ : int
        The alternates that are growing; at most 16.
    n_nodes_, n_leaves_, depth_, feature_importances_, n_rows_
        As in `HoeffdingTreeClassifier`.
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
        leaf_prediction: str = "adaptive",
        max_features: float | str | None = None,
        max_memory_mb: float = 32,
        categorical_features: Any = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def n_alternates_(self) -> int:
        self._check_fitted()
        return int(np.count_nonzero(self._window.alternates["in_use"]))

    def _start(self) -> None:
        super()._start()
        self._forests[0].state["counts_at_splits"] = True
        self.drift_points_: list[int] = []
        self._window = Window(
            X=np.empty((0, self.n_features_in_)),
            y=np.empty(0, dtype=np.int64),
            weight=np.empty(0),
            alternates=np.zeros(self._n_trees, dtype=ALTERNATE),
            size=int(self.window_size),
            check_period=int(self.check_period),
        )

    def _learn_run(self, rows: Block) -> None:
        self._lengthen_window(self.n_rows_ + len(rows))
        period = self._window.check_period
        for start in range(-(self.n_rows_ % period), len(rows), period):
            first = max(start, 0)
            self._slide(rows.take(slice(first, start + period)), self.n_rows_ + first)
            if start + period <= len(rows):
                self._check(self.n_rows_ + start + period)

    def _lengthen_window(self, n_rows: int) -> None:
        window = self._window
        if len(window.y) < min(n_rows, window.size):
            length = min(2 * n_rows, window.size)
            self._window = window._replace(
                X=np.resize(window.X, (length, self.n_features_in_)),
                y=np.resize(window.y, length),
                weight=np.resize(window.weight, length),
            )

    def _slide(self, rows: Block, position: int) -> None:
        def learn_from(forest: Forest, start: int) -> int:
            rest = rows.X[start:], rows.y[start:], rows.weight[start:]
            return slide(forest, new_scratch(forest), self._window, *rest, position + start)

        self._forests = [feed(self._forests[0], len(rows), learn_from, SLOTS_PER_ROW)]

    def _check(self, position: int) -> None:
        forest = self._forests[0]
        if not has_room(forest):
            self._forests = [forest := make_room(forest, SLOTS_PER_ROW)]
        queue = np.empty(len(forest.nodes), dtype=np.int64)
        if check_splits(forest, new_scratch(forest), self._window, queue, position):
            self.drift_points_ = [*self.drift_points_, position - 1][-MAX_HISTORY:]
