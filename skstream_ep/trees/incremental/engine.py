"""The base of classifiers that run on the tree engine: single trees and row-wise ensembles."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from skstream_ep._data.block import Block, StaleCodes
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
    AUTO,
    BINARY,
    MAJORITY,
    MULTIWAY,
    NAIVE_BAYES,
    STATE,
    SUBSET_FIXED,
    SUBSET_PER_TREE,
    Forest,
    new_forest,
    workspace,
)
from skstream_ep.trees.incremental.forgetting import without_categories
from skstream_ep.trees.incremental.growth import add_votes, draw_patch
from skstream_ep.trees.incremental.memory import layout, make_room, with_room_for

ONE_VOTE = np.ones(1)
MIN_REFUSED_BYTES = 1 << 18  # less than this is not worth refusing, whatever the limit
NOMINAL_RULES = {"auto": AUTO, "binary": BINARY, "multiway": MULTIWAY}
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
        "nominal_splits": [StrOptions(set(NOMINAL_RULES))],
        "leaf_prediction": [StrOptions(set(LEAF_RULES))],
        "max_features": MAX_FEATURES,
        "max_memory_mb": [POSITIVE],
        "random_state": ["random_state"],
    }
    _adjustable: Sequence[str] = ("max_memory_mb",)
    _keeps_rows = False
    _counts_inherited_rows = True  # towards the split bound, as in MOA and river
    _memory_share = math.inf  # in MiB, where a block ensemble has set one
    nominal_splits: str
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
        own = state[0]
        own["grace_period"], own["tie_threshold"] = self.grace_period, self.tie_threshold
        own["gini"], own["nominal_rule"] = (
            self.criterion == "gini",
            NOMINAL_RULES[self.nominal_splits],
        )
        own["leaf_rule"] = LEAF_RULES.get(self.leaf_prediction, MAJORITY)
        own["subset_rule"], own["counts_inherited"] = subset_rule, self._counts_inherited_rows
        own["n_watched"] = _n_watched(max_features, self.n_features_in_)
        self._plant(state, n_forests, n_trees)

    def _start_bayes(self, n_models: int) -> None:
        """Start one forest whose roots are naive Bayes models."""
        state = np.zeros(1, dtype=STATE)
        state["leaf_rule"], state["n_watched"] = NAIVE_BAYES, self.n_features_in_
        self._plant(state, 1, n_models)

    def _plant(self, state: np.ndarray, n_forests: int, n_trees: int) -> None:
        n_features, rule = self.n_features_in_, state[0]["subset_rule"]
        self.n_rows_ = self._n_classes = 0
        self._widths = self._covered_arity = np.zeros(n_features, dtype=np.int64)
        self._applied_limit = 0.0
        state[0]["spare_slots"] = n_trees
        self._forests = [new_forest(state.copy(), n_trees, n_features) for _ in range(n_forests)]
        for index, forest in enumerate(self._forests if rule != SUBSET_FIXED else ()):
            forest.state["key"] = new_keys(1, self._seed, index, 1)
            if rule == SUBSET_PER_TREE:
                # For good: if a replaced tree drew again, all would end on features that tell
                # nothing, since an error at chance never rises.
                draw_patch(forest.state, n_features, forest.subsets[0])
                forest.subsets[1:] = forest.subsets[0]

    def _limit_memory(self, megabytes: float) -> None:
        """Act as a block ensemble's member, which may use at most this many MiB."""
        self._memory_share = megabytes

    def _forest_bytes(self) -> float:
        """The memory limit of each forest."""
        return min(self.max_memory_mb, self._memory_share) * 2**20 / len(self._forests)

    def _check_block(self, rows: Block) -> None:
        widths = np.maximum(_widths_for(rows.arity), self._widths)
        need = layout(self._forests[0], max(rows.n_classes, self._n_classes), widths).least_bytes
        if need > max(self._forest_bytes(), MIN_REFUSED_BYTES / len(self._forests)):
            factor = need / self._forest_bytes()
            raise ValueError(
                f"{rows.n_classes:,} classes in {len(widths):,} columns with {rows.arity.sum():,} "
                f"categories need {factor:,.1f} times the memory that max_memory_mb allows. Raise "
                "it, or drop the columns that have most categories."
            )

    def _learn(self, rows: Block) -> None:
        limit = (
            self.max_memory_mb if self.max_memory_mb < self._memory_share else self._memory_share
        )
        if (
            rows.n_classes > self._n_classes
            or limit != self._applied_limit
            or (rows.arity is not self._covered_arity and (rows.arity > self._widths).any())
        ):
            rows = self._prepare_for(rows, limit)
        else:
            self._covered_arity = rows.arity
        self._learn_run(rows)
        self.n_rows_ += len(rows.y)

    def _prepare_for(self, rows: Block, limit: float) -> Block:
        """Apply the limit and widen the forests. Return the rows after the last widening."""
        self._check_block(rows)
        if limit != self._applied_limit:
            self._applied_limit = limit
            for forest in self._forests:
                forest.state[0]["max_bytes"] = self._forest_bytes()
            if self.n_rows_:
                self._forests = [make_room(forest) for forest in self._forests]
        start = 0
        for row, n_classes, widths in self._widenings(rows):
            if row > start:
                self._learn_run(rows.take(slice(start, row)))
                self.n_rows_ += row - start
            self._widen(n_classes, widths)
            start = row
        return rows.take(slice(start, None))

    def _widenings(self, rows: Block) -> Iterator[tuple[int, int, np.ndarray]]:
        """Each row that brings a class or outgrows a feature's tallies, with the new sizes.

        Widening at that very row makes the model the same however the calls are cut. A block
        ensemble's blocks do not depend on the calls, so its members widen once a block.
        """
        if self._memory_share < math.inf:
            widths = np.maximum(_widths_for(rows.arity), self._widths)
            yield 0, max(rows.n_classes, self._n_classes), widths
            return
        short = np.flatnonzero(rows.arity > self._widths)
        n_classes = np.maximum.accumulate(np.maximum(rows.y + 1, self._n_classes))
        needed = _widths_for(np.fmax.accumulate(np.fmax(rows.X[:, short], -1)) + 1)
        needed = np.maximum(needed, self._widths[short])
        grows = np.append(n_classes[0] > self._n_classes, n_classes[1:] > n_classes[:-1])
        if len(short):
            grows |= np.diff(needed, axis=0, prepend=self._widths[None, short]).any(axis=1)
        for row in np.flatnonzero(grows).tolist():
            widths = self._widths.copy()
            widths[short] = needed[row]
            yield row, int(n_classes[row]), widths

    def _widen(self, n_classes: int, widths: np.ndarray) -> None:
        scale = np.zeros(n_classes + 1)
        if self._forests[0].state[0]["grace_period"]:  # naive Bayes has none, and never splits
            scale[2:] = self._bound_scale(np.arange(2, n_classes + 1))
        self._n_classes, self._widths = n_classes, widths
        self._forests = [with_room_for(forest, scale, widths) for forest in self._forests]

    def _forget_categories(self, stale: StaleCodes) -> None:
        if self.n_rows_:
            self._forests = [without_categories(forest, stale) for forest in self._forests]

    def _proba(self, X: np.ndarray) -> np.ndarray:
        proba = np.zeros((len(X), self._n_classes))
        self._add_proba(X, 1.0, proba)
        return proba

    def _add_proba(self, X: np.ndarray, share: float, summed: np.ndarray) -> None:
        """Add the probabilities, times `share`, to the first columns of `summed`."""
        add_votes(self._forests[0].table, workspace(), ONE_VOTE, 0, 1, share, X, summed)


def feed(kernel: Callable[..., int], forest: Forest, rows: Block, *arguments: Any) -> Forest:
    """Run a learning kernel through all the rows, making room whenever it stops short."""
    X, y, weight, work = rows.X, rows.y, rows.weight, workspace()
    done = kernel(forest.table, work, X, y, weight, 0, *arguments)
    while done < len(y):
        forest = make_room(forest)
        done = kernel(forest.table, work, X, y, weight, done, *arguments)
    return forest


def _widths_for(arity: np.ndarray) -> np.ndarray:
    """The tallies to keep for so many categories: 0, or a power of two from 2 up."""
    return np.where(arity > 0, 1 << np.frexp(np.maximum(arity - 1, 1))[1], 0)


def _n_watched(max_features: float | str | None, n_features: int) -> int:
    if max_features is None:
        return n_features
    if isinstance(max_features, str):
        return min(round(math.sqrt(n_features)) + 1, n_features)
    if isinstance(max_features, Integral):
        return min(int(max_features), n_features)
    # One feature of two leaves no choice, so a share over a half takes both.
    return 2 if n_features == 2 and max_features > 0.5 else max(round(max_features * n_features), 1)
