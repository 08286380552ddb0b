"""The arrays that hold one or more incremental trees."""

from typing import NamedTuple

import numpy as np

from skstream_ep._utils.compiling import inlined_kernel, kernel
from skstream_ep.trees.nodes import new_nodes

MAJORITY, NAIVE_BAYES, ADAPTIVE = range(3)  # how a leaf answers
SUBSET_FIXED, SUBSET_PER_TREE, SUBSET_PER_LEAF = range(3)  # when features are drawn
UNSTARTED, FROZEN = -1, -2  # the slot of a leaf that keeps class counts only
N_THRESHOLDS = 10
BATCH_ROWS = 128

STATE = np.dtype(
    [
        ("grace_period", np.float64),
        ("tie_threshold", np.float64),
        ("max_bytes", np.float64),
        ("gini", np.int64),
        ("leaf_rule", np.int64),
        ("subset_rule", np.int64),
        ("counts_at_splits", np.int64),  # CVFDT: a leaf that splits keeps its slot
        ("key", np.int64),
        ("n_draws", np.int64),
        ("n_nodes", np.int64),  # places taken in each array, by garbage too
        ("n_slots", np.int64),
        ("n_cells", np.int64),
        ("spare_nodes", np.int64),  # places that one row may need
        ("spare_slots", np.int64),
    ],
    align=True,
)
SLOT = np.dtype(
    [
        ("weight", np.float64),
        ("next_attempt", np.float64),
        ("bayes_lead", np.float64),  # how much more often naive Bayes was right than the majority
        ("born", np.int64),  # CVFDT: the first row counted
        ("alternate", np.int64),  # CVFDT: the tree that may replace this subtree, or 0
    ],
    align=True,
)
CELL = np.dtype(
    [("weight", np.float64), ("until_refresh", np.float64), ("log_prior", np.float64)], align=True
)
# The rows of a cell's moments. The last three are naive Bayes terms derived from the others.
COUNT, MEAN, SCATTER, LOW, HIGH, CENTRE, PRECISION, LOG_WIDTH = range(8)


class Forest(NamedTuple):
    """Trees that share storage.

    A growing leaf has a slot, and a cell for each class that it has seen. Places are handed out
    in order and never returned; `_memory.make_room` collects the garbage.
    """

    state: np.ndarray  # one STATE
    roots: np.ndarray  # (trees,)
    subsets: np.ndarray  # (trees, watched): the features that each tree may use
    bound_scale: np.ndarray  # (classes + 1,): n times the squared split bound, by classes present
    widths: np.ndarray  # (features,): the tallies of each; 0 unless nominal
    nodes: np.ndarray
    counts: np.ndarray  # (nodes, classes)
    slots: np.ndarray
    watched: np.ndarray  # (slots, watched): the features of each slot, ascending
    cell_of: np.ndarray  # (slots, classes): a cell, or -1
    cells: np.ndarray
    moments: np.ndarray  # (cells, 8, watched)
    tallies: np.ndarray  # (cells, categories): those of the watched features, one after another


class Scratch(NamedTuple):
    """Working space for one kernel call; kept apart so that predicting writes to no model."""

    values: np.ndarray  # (3, watched): a row's watched values; each feature's low and high
    categories: np.ndarray  # (watched, 3): for each of that row's, its tally, feature and width
    scores: np.ndarray  # (classes,)
    candidates: np.ndarray  # (5, watched * N_THRESHOLDS)
    routes: np.ndarray  # (2, BATCH_ROWS): the leaves of a batch of rows; space to find them


def new_forest(state: np.ndarray, subsets: np.ndarray, n_features: int) -> Forest:
    """Single-leaf trees that know no class or category, and have no spare room."""
    n_trees, n_watched = subsets.shape
    state["n_nodes"] = n_trees
    return Forest(
        state=state,
        roots=np.arange(n_trees),
        subsets=np.array(subsets, dtype=np.int32, order="C"),
        bound_scale=np.zeros(1),
        widths=np.zeros(n_features, dtype=np.int64),
        nodes=new_nodes(n_trees),
        counts=np.zeros((n_trees, 0)),
        slots=np.zeros(0, dtype=SLOT),
        watched=np.zeros((0, n_watched), dtype=np.int32),
        cell_of=np.zeros((0, 0), dtype=np.int32),
        cells=np.zeros(0, dtype=CELL),
        moments=np.zeros((0, 8, n_watched)),
        tallies=np.zeros((0, 0)),
    )


def workspace(forest: Forest) -> Scratch:
    n_watched = forest.watched.shape[1]
    return Scratch(
        np.empty((3, n_watched)),
        np.empty((n_watched, 3), dtype=np.uint32),
        np.empty(forest.counts.shape[1]),
        np.empty((5, n_watched * N_THRESHOLDS), dtype=np.float32),
        np.empty((2, BATCH_ROWS), dtype=np.uint32),
    )


def with_room_for(forest: Forest, bound_scale: np.ndarray, widths: np.ndarray) -> Forest:
    """The forest with more classes, or with `widths` tallies for each feature."""
    n_new = len(bound_scale) - len(forest.bound_scale)
    tallies = forest.tallies
    if (widths > forest.widths).any():
        tallies = np.zeros((len(forest.cells), np.sort(widths)[-forest.watched.shape[1] :].sum()))
        cell_of = forest.cell_of[: forest.state[0]["n_slots"]]
        _spread(cell_of, forest.watched, forest.widths, forest.tallies, widths, tallies)
    forest.state["spare_nodes"] = 4 * len(forest.roots) + widths.max()
    return forest._replace(
        bound_scale=bound_scale,
        widths=widths,
        counts=_with_columns(forest.counts, n_new, 0),
        cell_of=_with_columns(forest.cell_of, n_new, -1),
        tallies=tallies,
    )


@kernel
def _spread(
    cell_of: np.ndarray,
    watched: np.ndarray,
    widths: np.ndarray,
    tallies: np.ndarray,
    new_widths: np.ndarray,
    new_tallies: np.ndarray,
) -> None:
    for slot in range(len(cell_of)):
        for cell in cell_of[slot]:
            start = new_start = 0
            for feature in watched[slot, : watched.shape[1] * (cell >= 0)]:
                for code in range(widths[feature]):
                    new_tallies[cell, new_start + code] = tallies[cell, start + code]
                start, new_start = start + widths[feature], new_start + new_widths[feature]


def _with_columns(array: np.ndarray, n_new: int, value: int) -> np.ndarray:
    return np.hstack([array, np.full((len(array), n_new), value, dtype=array.dtype)])


@inlined_kernel
def has_room(forest: Forest) -> bool:
    """Whether every tree can learn one more row."""
    state = forest.state[0]
    return (
        state["n_nodes"] + state["spare_nodes"] <= len(forest.nodes)
        and state["n_slots"] + state["spare_slots"] <= len(forest.slots)
        and state["n_cells"] + state["spare_slots"] <= len(forest.cells)
    )
