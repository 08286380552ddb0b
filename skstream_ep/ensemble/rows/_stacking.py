"""LimAtt's kernels: a sigmoid unit for each class over the trees' log-odds."""

import math

import numpy as np

from skstream_ep._utils.compiling import inlined_kernel, kernel
from skstream_ep._utils.maths import log2
from skstream_ep.ensemble.rows._crew import Crew, record, reset_worst, teach
from skstream_ep.trees.incremental.forest import Forest, Scratch, has_room
from skstream_ep.trees.incremental.leaves import leaf_proba, total
from skstream_ep.trees.nodes import leaf_for

FIRST_STEP = 10  # the count of rows, in the learning rate, at the start and after an alarm
ODDS_OFFSET = 0.001  # bounds what one tree can say


@inlined_kernel
def _answer(
    forest: Forest,
    scratch: Scratch,
    units: np.ndarray,
    odds: np.ndarray,
    X: np.ndarray,
    row: int,
    outputs: np.ndarray,
) -> None:
    """Fill in each tree's log-odds for each class, then the units' outputs."""
    n_trees = len(units) - 1
    for tree in range(n_trees):
        leaf_proba(forest, scratch, leaf_for(forest.nodes, forest.roots[tree], X, row), X, row)
        for label in range(len(outputs)):
            odds[tree, label] = scratch.scores[label]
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
def stack_rows(
    forest: Forest,
    scratch: Scratch,
    crew: Crew,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    alarms: np.ndarray,
    position: int,
    units: np.ndarray,
    step: np.ndarray,
    mean_weight: np.ndarray,
    odds: np.ndarray,
    outputs: np.ndarray,
) -> int:
    n_trees = len(crew.members)
    for row in range(len(y)):
        if not has_room(forest):
            return row
        _answer(forest, scratch, units, odds, X, row, outputs)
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
            wrong = teach(forest, scratch, crew, i, X, row, y[row], weight[row])
            alarms[row] |= record(forest, crew, i, wrong, weight[row])
        if alarms[row]:
            reset_worst(forest, crew)
            step[0] = FIRST_STEP
    return len(y)


@kernel
def stacked_proba(
    forest: Forest,
    scratch: Scratch,
    units: np.ndarray,
    odds: np.ndarray,
    X: np.ndarray,
    proba: np.ndarray,
) -> None:
    for row in range(len(X)):
        _answer(forest, scratch, units, odds, X, row, proba[row])
        scale = 1 / total(proba[row])
        for label in range(proba.shape[1]):
            proba[row, label] *= scale
