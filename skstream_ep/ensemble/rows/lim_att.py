"""Stacked trees on limited attributes (Bifet, Frank, Holmes and Pfahringer 2010)."""

import math
from itertools import combinations
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import inlined_kernel, kernel
from skstream_ep._utils.parameters import COUNT
from skstream_ep.base import reads_model
from skstream_ep.drift.adwin import add_to_window, clear_window, new_windows
from skstream_ep.ensemble.rows.loop import RowEnsemble
from skstream_ep.trees.incremental.forest import BATCH_ROWS, has_room, in_rows, opened, workspace
from skstream_ep.trees.incremental.growth import (
    answer_batch,
    drop_routes,
    find_leaf,
    learn_at_leaf,
    replant,
)
from skstream_ep.trees.incremental.lanes import (
    LANES,
    Lanes,
    full,
    lane_numbers,
    lane_sum,
    load,
    log2,
    padded,
    store,
    where,
)
from skstream_ep.trees.incremental.leaves import LN2, answer_by_counts, to_probabilities, total
from skstream_ep.trees.incremental.splits import attempt_split, is_due

MAX_MEMBERS = 10_000
FIRST_STEP = 10  # the count of rows, in the learning rate, at the start and after an alarm
LAST_STEP = 1000  # where that count stops, or the units would freeze far from their best weights
ODDS_OFFSET = 0.001  # bounds what one tree can say

SCHEDULE = np.dtype([("step", np.float64), ("mean_weight", np.float64)])


class LimAttClassifier(RowEnsemble):
    """One tree for each small subset of the features, stacked under sigmoid units.

    Each class has a unit that learns from the trees' log-odds. A tree whose error rises starts
    afresh, and the units' learning rate goes back up.

    Parameters
    ----------
    subset_size : int, default=1
        The number of features that each tree sees.
    drift_delta : float, default=0.002
        ADWIN's confidence for an alarm; smaller is more cautious.
    grace_period : float, default=400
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
        Threads that share large predictions.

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
    Bifet, Frank, Holmes and Pfahringer (2010). "Accurate ensembles for data streams: combining
    restricted Hoeffding trees using stacking." ACML.

    Examples
    --------
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA(random_state=0).take(6000)
    >>> model = LimAttClassifier()
    >>> model.partial_fit(X[:5000], y[:5000]).score(X[5000:], y[5000:]) > 0.8
    True
    """

    _parameter_constraints = {**RowEnsemble._parameter_constraints, "subset_size": [COUNT]}
    subset_size: int

    def __init__(
        self,
        *,
        subset_size: int = 1,
        drift_delta: float = 0.002,
        grace_period: float = 400,
        delta: float = 0.01,
        tie_threshold: float = 0.05,
        criterion: str = "entropy",
        nominal_splits: str = "auto",
        leaf_prediction: str = "adaptive",
        max_memory_mb: float = 32,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _start(self) -> None:
        size = min(self.subset_size, self.n_features_in_)
        n = math.comb(self.n_features_in_, size)
        if n > MAX_MEMBERS:
            raise ValueError(
                f"subset_size={size} makes {n:,} trees of {self.n_features_in_} features; "
                f"the limit is {MAX_MEMBERS:,}."
            )
        self._start_members(n)
        self._windows = new_windows(n, self.drift_delta)
        self._start_forests(1, n, size)
        self._forests[0].subsets[:, :size] = list(combinations(range(self.n_features_in_), size))
        self._units = np.zeros((0, padded(n + 1)))  # for each class: the trees' weights, and a bias
        self._schedule = np.array([(FIRST_STEP, 0)], dtype=SCHEDULE)

    @property
    @reads_model
    def weights_(self) -> np.ndarray:
        """Each tree's mean absolute weight in the units."""
        return np.abs(self._units[:, : len(self._members)]).mean(axis=0)

    def _widen(self, n_classes: int, widths: np.ndarray) -> None:
        added = np.zeros((n_classes - self._n_classes, self._units.shape[1]))
        added[:, : len(self._members)] = 1 / len(self._members)
        self._units = np.vstack([self._units, added])
        super()._widen(n_classes, widths)

    def _train(self, rows: Block, alarms: np.ndarray) -> None:
        state = self._windows, self._units, self._schedule
        self._run_together(_stack, rows, alarms, *state, np.empty_like(self._units))

    def _vote(self, X: np.ndarray) -> np.ndarray:
        proba = np.zeros((len(X), self._n_classes))
        sums = np.empty((self._n_classes, padded(min(len(X), BATCH_ROWS))))
        _stacked_proba(self._forests[0].table, workspace(), self._units, X, sums, proba)
        return proba


@kernel
def _stack(
    table: np.ndarray,
    workspace: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    first: int,
    position: int,
    alarms: np.ndarray,
    windows: np.ndarray,
    units: np.ndarray,
    schedules: np.ndarray,
    odds: np.ndarray,
) -> int:
    forest, work = opened(table), workspace[0]
    drop_routes(forest, work)
    schedule, n_trees = schedules[0], len(windows)
    for row in range(first, len(y)):
        if not has_room(forest):
            return row
        amount = in_rows(forest.state[0], weight[row])
        for start in range(0, n_trees + 1, BATCH_ROWS):  # the workspace holds so many answers
            stop = min(start + BATCH_ROWS, n_trees)
            for tree in range(start, stop):
                at = find_leaf(forest, work, tree, X, row)
                answer_by_counts(forest, work, at, tree - start)
                predicted = learn_at_leaf(
                    forest, work, tree, at, X, row, y[row], amount, tree - start
                )
                if is_due(forest, at):
                    attempt_split(forest, work, at)
                if add_to_window(windows[tree], 1.0 * (predicted != y[row])) > 0:
                    alarms[row], schedule["step"] = True, FIRST_STEP
                    replant(forest, work, tree)
                    clear_window(windows[tree])
            to_probabilities(work, len(units), stop - start)
            for label in range(len(units)):
                for i in range(start, min(start + BATCH_ROWS, n_trees + 1), LANES):
                    trees, answers = lane_numbers() + i, load(work["scores"], (label, i - start))
                    bias = where(trees == n_trees, 1, 0)
                    store(odds, (label, i), where(trees < n_trees, _log_odds(answers), bias))
        # Weights are taken relative to their mean, so that their scale is not a learning rate.
        schedule["mean_weight"] += (amount - schedule["mean_weight"]) / (position + row + 1)
        rate = 2 / (schedule["step"] + n_trees + 2) * amount / schedule["mean_weight"]
        schedule["step"] += schedule["step"] < LAST_STEP
        for label in range(len(units)):
            activation = full(0)
            for i in range(0, units.shape[1], LANES):
                activation += load(units, (label, i)) * load(odds, (label, i))
            output = _sigmoid(lane_sum(activation))
            step = rate * ((label == y[row]) - output) * output * (1 - output)  # on squared error
            for i in range(0, units.shape[1], LANES):
                store(units, (label, i), load(units, (label, i)) + step * load(odds, (label, i)))
    return len(y)


@kernel
def _stacked_proba(
    table: np.ndarray,
    workspace: np.ndarray,
    units: np.ndarray,
    X: np.ndarray,
    sums: np.ndarray,
    proba: np.ndarray,
) -> None:
    forest, work = opened(table), workspace[0]
    n_trees = len(forest.roots)
    for first in range(0, len(X), BATCH_ROWS):
        batch = X[first : first + BATCH_ROWS]
        for tree in range(n_trees):
            answer_batch(forest, work, tree, batch)
            for label in range(len(units)):
                for i in range(0, len(batch), LANES):
                    so_far = load(sums, (label, i)) if tree else full(units[label, n_trees])
                    odds = _log_odds(load(work["scores"], (label, i)))
                    store(sums, (label, i), so_far + units[label, tree] * odds)
        for i in range(len(batch)):
            outputs = proba[first + i]
            for label in range(len(units)):
                outputs[label] = _sigmoid(sums[label, i])
            scale = 1 / total(outputs)
            for label in range(len(units)):
                outputs[label] *= scale


@inlined_kernel
def _log_odds(chance: Lanes) -> Lanes:
    return LN2 * log2((chance + ODDS_OFFSET) / (1 - chance + ODDS_OFFSET))


@inlined_kernel
def _sigmoid(activation: float) -> float:
    return 1 / (1 + math.exp(min(-activation, 500.0)))
