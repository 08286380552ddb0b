"""Stacked trees on limited attributes (Bifet, Frank, Holmes and Pfahringer 2010)."""

import math
from itertools import combinations
from typing import Any

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep._utils.compiling import inlined_kernel, kernel
from skstream_ep._utils.maths import log2
from skstream_ep._utils.parameters import COUNT
from skstream_ep.drift.adwin import add_to_window, new_windows
from skstream_ep.ensemble.rows._members import (
    replace_worst,
)
from skstream_ep.ensemble.rows.loop import RowEnsemble
from skstream_ep.trees.incremental.forest import (
    Forest,
    has_room,
    workspace,
)
from skstream_ep.trees.incremental.growth import learn_row
from skstream_ep.trees.incremental.leaves import leaf_proba, total
from skstream_ep.trees.nodes import leaf_for

MAX_MEMBERS = 10_000
FIRST_STEP = 10  # the count of rows, in the learning rate, at the start and after an alarm
ODDS_OFFSET = 0.001  # bounds what one tree can say


class LimAttClassifier(RowEnsemble):
    """One tree for each small subset of the features, stacked under sigmoid units.

    Each class has a unit that learns from the trees' log-odds. A tree whose error rises starts
    afresh with no weight, and any change in an error raises the units' learning rate again.

    Parameters
    ----------
    subset_size : int, default=1
        The number of features that each tree sees.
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
        grace_period: float = 200,
        delta: float = 1e-7,
        tie_threshold: float = 0.05,
        criterion: str = "entropy",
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
        self._forests[0].subsets[:] = list(combinations(range(self.n_features_in_), size))
        self._units = np.zeros((n + 1, 0))  # the last row is the bias
        self._step, self._mean_weight = np.array([FIRST_STEP]), np.zeros(1)

    def _widen(self, n_classes: int, widths: np.ndarray) -> None:
        n_known = self._n_classes
        super()._widen(n_classes, widths)
        self._units = widened(self._units, n_classes)
        self._units[:-1, n_known:] = 1 / (len(self._units) - 1)

    def _train(self, rows: Block, alarms: np.ndarray) -> None:
        state = self._members, self._windows, self._units, self._step, self._mean_weight
        self._run_together(
            _stack, rows, alarms, *state, np.empty_like(self._units), np.empty(self._n_classes)
        )
        self._votes = np.abs(self._units[:-1]).mean(axis=1)

    def _vote(self, X: np.ndarray) -> np.ndarray:
        forest, proba = self._forests[0], np.empty((len(X), self._n_classes))
        _stacked_proba(forest, workspace(forest), self._units, np.empty_like(self._units), X, proba)
        return proba


@inlined_kernel
def _answer(
    forest: Forest,
    work: np.void,
    units: np.ndarray,
    odds: np.ndarray,
    X: np.ndarray,
    row: int,
    outputs: np.ndarray,
) -> None:
    """Fill in each tree's log-odds for each class, then the units' outputs."""
    n_trees = len(units) - 1
    for tree in range(n_trees):
        leaf_proba(forest, work, leaf_for(forest.nodes, forest.roots[tree], X, row), X, row)
        for label in range(len(outputs)):
            odds[tree, label] = work.scores[label]
    for label in range(len(outputs)):
        activation = units[n_trees, label]
        for tree in range(n_trees):
            chance = odds[tree, label]
            ratio = np.float32(chance + ODDS_OFFSET) / np.float32(1 - chance + ODDS_OFFSET)
            odds[tree, label] = math.log(2) * log2(ratio)
            activation += units[tree, label] * odds[tree, label]
        odds[n_trees, label] = 1.0
        outputs[label] = 1 / (1 + math.exp(min(-activation, 500.0)))


@kernel
def _stack(
    arrays: tuple,
    workspace: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    first: int,
    position: int,
    alarms: np.ndarray,
    members: np.ndarray,
    windows: np.ndarray,
    units: np.ndarray,
    step: np.ndarray,
    mean_weight: np.ndarray,
    odds: np.ndarray,
    outputs: np.ndarray,
) -> int:
    forest, work = Forest(*arrays), workspace
    n_trees = len(members)
    for row in range(first, len(y)):
        if not has_room(forest):
            return row
        _answer(forest, work, units, odds, X, row, outputs)
        # Weights are taken relative to their mean, so that their scale is not a learning rate.
        mean_weight[0] += (weight[row] - mean_weight[0]) / (position + row + 1)
        rate = 2 / (step[0] + n_trees + 2) * weight[row] / mean_weight[0]
        step[0] += 1
        for tree in range(n_trees + 1):
            for label in range(len(outputs)):
                units[tree, label] += (
                    rate * ((label == y[row]) - outputs[label]) * odds[tree, label]
                )
        for i in range(n_trees):
            predicted = learn_row(forest, work, i, forest.roots[i], X, row, y[row], weight[row])
            if add_to_window(windows[i], 1.0 * (predicted != y[row])) > 0:
                alarms[row] = True
        if alarms[row]:
            replace_worst(forest, members, windows)
            step[0] = FIRST_STEP
    return len(y)


@kernel
def _stacked_proba(
    forest: Forest,
    work: np.void,
    units: np.ndarray,
    odds: np.ndarray,
    X: np.ndarray,
    proba: np.ndarray,
) -> None:
    for row in range(len(X)):
        _answer(forest, work, units, odds, X, row, proba[row])
        scale = 1 / total(proba[row])
        for label in range(proba.shape[1]):
            proba[row, label] *= scale
