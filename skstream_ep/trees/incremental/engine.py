"""The base of classifiers that run on the tree engine: single trees and row-wise ensembles."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import (
    COUNT,
    NOT_NEGATIVE,
    OPEN_FRACTION,
    POSITIVE,
    Interval,
    RealNotInt,
    StrOptions,
)
from skstream_ep._utils.random import new_keys
from skstream_ep.base import StreamClassifier
from skstream_ep.trees.incremental.forest import (
    ADAPTIVE,
    MAJORITY,
    NAIVE_BAYES,
    STATE,
    SUBSET_FIXED,
    SUBSET_PER_TREE,
    Forest,
    new_forest,
    with_room_for,
    workspace,
)
from skstream_ep.trees.incremental.growth import draw_subset
from skstream_ep.trees.incremental.memory import make_room

LEAF_RULES = {"majority": MAJORITY, "naive_bayes": NAIVE_BAYES, "adaptive": ADAPTIVE}
MAX_FEATURES = [COUNT, Interval(RealNotInt, 0, 1, closed="right"), StrOptions({"sqrt"}), None]


class EngineClassifier(StreamClassifier):
    """Holds forests, and feeds them rows in a way that no cut of the calls can change.

    Attributes
    ----------
    n_rows_ : int
        Rows learned.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **StreamClassifier._parameter_constraints,
        "grace_period": [POSITIVE],
        "delta": [OPEN_FRACTION],
        "tie_threshold": [NOT_NEGATIVE],
        "criterion": [StrOptions({"entropy", "gini"})],
        "leaf_prediction": [StrOptions(set(LEAF_RULES))],
        "max_features": MAX_FEATURES,
        "max_memory_mb": [POSITIVE],
        "random_state": ["random_state"],
    }
    _adjustable: tuple[str, ...] = ("n_jobs",)
    _keeps_rows = False
    _memory_share = math.inf  # in MiB, where an ensemble has set one
    grace_period: float
    delta: float
    tie_threshold: float
    criterion: str
    leaf_prediction: str
    max_memory_mb: float

    @abstractmethod
    def _learn_run(self, rows: Block) -> None:
        """Learn rows whose classes and categories the forests have room for."""

    def _bound_scale(self, n_classes: np.ndarray) -> np.ndarray:
        """n times the square of the split bound: Hoeffding's, unless overridden."""
        gain_range = np.log2(n_classes) if self.criterion == "entropy" else np.ones(len(n_classes))
        return gain_range**2 * math.log(1 / self.delta) / 2

    def _start_forests(
        self,
        n_forests: int,
        n_trees: int,
        max_features: float | str | None = None,
        subset_rule: int = SUBSET_FIXED,
    ) -> None:
        """Start forests of empty trees, with the model's tree parameters."""
        state = np.zeros(1, dtype=STATE)
        state["grace_period"], state["tie_threshold"] = self.grace_period, self.tie_threshold
        state["gini"] = self.criterion == "gini"
        state["leaf_rule"], state["subset_rule"] = LEAF_RULES[self.leaf_prediction], subset_rule
        self._plant(state, n_forests, n_trees, _n_watched(max_features, self.n_features_in_))

    def _start_bayes(self, n_models: int) -> None:
        """Start one forest whose roots are naive Bayes models."""
        state = np.zeros(1, dtype=STATE)
        state["leaf_rule"] = NAIVE_BAYES
        self._plant(state, 1, n_models, self.n_features_in_)

    def _plant(self, state: np.ndarray, n_forests: int, n_trees: int, n_watched: int) -> None:
        self.n_rows_ = self._n_classes = 0
        self._widths = np.zeros(self.n_features_in_, dtype=np.int64)
        subsets, self._forests = np.tile(np.arange(n_watched), (n_trees, 1)), []
        state["spare_slots"] = n_trees
        for index in range(n_forests):
            forest = new_forest(state.copy(), subsets, self.n_features_in_)
            if state["subset_rule"] != SUBSET_FIXED:
                forest.state["key"] = new_keys(1, self._seed, index, 1)
            if state["subset_rule"] == SUBSET_PER_TREE:
                for subset in forest.subsets:
                    draw_subset(forest, subset)
            self._forests.append(forest)
        self._limit_memory(self._memory_share)

    def _limit_memory(self, megabytes: float) -> None:
        """Keep within this many MiB, if that is less than `max_memory_mb`."""
        self._memory_share = megabytes
        for forest in self._forests:
            forest.state["max_bytes"] = (
                min(self.max_memory_mb, megabytes) * 2**20 / len(self._forests)
            )

    def _learn(self, rows: Block) -> None:
        # Forests widen at the very row that needs it, as they would if fed one row at a time.
        start = 0
        for row, n_classes, widths in self._widenings(rows):
            if row > start:
                self._learn_and_count(rows.take(slice(start, row)))
            self._widen(n_classes, widths)
            start = row
        self._learn_and_count(rows.take(slice(start, None)) if start else rows)

    def _learn_and_count(self, rows: Block) -> None:
        self._learn_run(rows)
        self.n_rows_ += len(rows)

    def _widenings(self, rows: Block) -> Iterator[tuple[int, int, np.ndarray]]:
        """Each row that brings a class or outgrows a feature's tallies, with the new sizes."""
        short = np.flatnonzero(rows.arity > self._widths)
        if not len(short) and rows.n_classes <= self._n_classes:
            return
        n_classes = np.maximum.accumulate(np.maximum(rows.y + 1, self._n_classes))
        highest = np.fmax.accumulate(np.fmax(rows.X[:, short], -1))
        needed = np.where(highest < 0, 0, 1 << np.frexp(np.maximum(highest, 1))[1])
        needed = np.maximum(needed, self._widths[short])
        grows = np.diff(n_classes, prepend=self._n_classes) > 0
        grows |= np.diff(needed, axis=0, prepend=self._widths[None, short]).any(axis=1)
        for row in np.flatnonzero(grows).tolist():
            widths = self._widths.copy()
            widths[short] = needed[row]
            yield row, int(n_classes[row]), widths

    def _widen(self, n_classes: int, widths: np.ndarray) -> None:
        scale = np.zeros(n_classes + 1)
        if self._forests[0].state["grace_period"]:
            scale[2:] = self._bound_scale(np.arange(2, n_classes + 1))
        self._n_classes, self._widths = n_classes, widths
        self._forests = [with_room_for(forest, scale, widths) for forest in self._forests]


def feed(kernel: Callable[..., int], forest: Forest, rows: Block, *arguments: Any) -> Forest:
    """Run a learning kernel through all the rows, making room whenever it stops short."""
    X, y, weight = rows.X, rows.y, rows.weight
    done = kernel(forest[:], workspace(forest), X, y, weight, 0, *arguments)
    while done < len(y):
        forest = make_room(forest)
        done = kernel(forest[:], workspace(forest), X, y, weight, done, *arguments)
    return forest


def _n_watched(max_features: float | str | None, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return min(round(math.sqrt(n_features)) + 1, n_features)
    if isinstance(max_features, Integral):
        return min(int(max_features), n_features)
    return max(round(max_features * n_features), 1)
