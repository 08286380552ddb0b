"""The arrays that hold one or more incremental trees, and the space that kernels work in."""

import math
import threading
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skstream_ep._data.categories import MAX_CATEGORIES
from skstream_ep._data.labels import MAX_CLASSES
from skstream_ep._data.table import MAX_COLUMNS
from skstream_ep._utils.compiling import inlined_kernel, kernel
from skstream_ep._utils.state import writable
from skstream_ep.trees.incremental.lanes import LANES, padded
from skstream_ep.trees.incremental.reference import ReferenceType, describe, opener
from skstream_ep.trees.nodes import has_sound_links, new_nodes
from skstream_ep.trees.weights import weight_unit

MAJORITY, NAIVE_BAYES, ADAPTIVE = range(3)  # how a leaf answers
SUBSET_FIXED, SUBSET_PER_TREE, SUBSET_PER_LEAF = range(3)  # when features are drawn
AUTO, BINARY, MULTIWAY = range(3)  # how a nominal feature splits
FEW_CATEGORIES = 16  # the most that AUTO gives a branch each
UNSTARTED, FROZEN = -1, -2  # the slot of a leaf that keeps class counts only
N_THRESHOLDS = 10
BATCH_ROWS = 128
MAX_ROUTED = 1024  # trees for which rows are routed a batch at a time
MAX_WIDTH = 1 << (MAX_CATEGORIES - 1).bit_length()

STATE = np.dtype(
    [
        ("grace_period", np.float64),
        ("tie_threshold", np.float64),
        ("max_bytes", np.float64),
        ("gini", np.int64),
        ("nominal_rule", np.int64),
        ("leaf_rule", np.int64),
        ("subset_rule", np.int64),
        ("n_watched", np.int64),  # features that each leaf watches
        ("counts_inherited", np.int64),  # whether the split bound counts a parent's rows
        ("counts_at_splits", np.int64),  # CVFDT: a leaf that splits keeps its slot
        ("key", np.int64),  # of the random numbers that draw features
        ("n_draws", np.int64),
        ("n_rows", np.float64),
        ("sum_of_weights", np.float64),
        ("sum_of_log_weights", np.float64),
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
        ("newest_row", np.int64),  # VFDTc: the position of the leaf's newest row, or -1
    ],
    align=True,
)
SLOT_CLASS = np.dtype(
    [
        ("cell", np.int64),  # -1 until the class is seen
        ("weight", np.float64),
        ("squared_weight", np.float64),
        ("until_refresh", np.float64),
        ("log_prior", np.float64),
    ],
    align=True,
)
# Where each vector starts among the moments of a group of eight features. The last three are
# naive Bayes terms, derived from the others.
COUNT, MEAN, SCATTER, LOW, HIGH, CENTRE, INVERSE_WIDTH, LOG_WIDTH = range(0, 8 * LANES, LANES)
TALLY, GROUP, LANE, WIDTH = range(4)  # noted on each category of a row; its COUNT is at LANE

# Sized for the largest input. The system backs only the pages that are used.
WORKSPACE = np.dtype(
    [
        ("values", np.float64, padded(MAX_COLUMNS)),  # a row's watched values
        ("gains", np.float64, padded(MAX_COLUMNS)),  # of each watched feature's best split
        ("thresholds", np.float64, padded(MAX_COLUMNS)),
        ("sides", np.float64, (N_THRESHOLDS, 3, LANES)),
        ("scores", np.float64, (MAX_CLASSES, BATCH_ROWS + LANES)),  # an answer in each column
        ("is_log", np.float64, BATCH_ROWS),  # whether a column holds logs, or else counts
        ("sizes", np.float64, MAX_WIDTH),  # of each category
        ("branches", np.int64, MAX_WIDTH),  # the branch that each would take
        ("n_branches", np.int64),
        ("categories", np.uint32, (MAX_COLUMNS, 4)),  # those of the row
        ("drawn_rows", np.int64, BATCH_ROWS),  # those that a bagged tree learns
        ("drawn_times", np.float64, BATCH_ROWS),
        ("busy", np.uint32, BATCH_ROWS),
        ("leaves", np.uint32, (MAX_ROUTED, BATCH_ROWS)),  # of a batch of rows, in each tree
        ("routed_until", np.int64, MAX_ROUTED),
    ]
)

_local = threading.local()


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees that share storage.

    A growing leaf has a slot, and a cell for each class that it has seen. Places are handed out
    in order and never returned; `memory.make_room` collects the garbage. A kernel is passed
    `forest.table`, and `opened(table)` gives it the arrays under the same names.
    """

    state: np.ndarray  # one STATE
    roots: np.ndarray  # (trees,)
    subsets: np.ndarray  # (trees, watched): the features that each tree may use
    bound_scale: np.ndarray  # (classes + 1,): n times the squared split bound, by classes present
    widths: np.ndarray  # (features,): the tallies of each; 0 unless nominal
    nodes: np.ndarray
    counts: np.ndarray  # (nodes, classes)
    category_sets: np.ndarray  # (nodes, words): a bit for each code that takes the second branch
    slots: np.ndarray
    watched: np.ndarray  # (slots, watched): the features of each slot, ascending, then padding
    classes: np.ndarray  # (slots, classes) of SLOT_CLASS
    moments: np.ndarray  # (cells, groups, 8 * LANES)
    tallies: np.ndarray  # (cells, categories): those of the watched features, one after another

    @cached_property
    def table(self) -> np.ndarray:
        """Where the arrays lie in memory. It holds only while this forest does."""
        table = np.empty(1, dtype=_REFERENCE.table_dtype)
        _fill_table(table, tuple(self.__getstate__().values()))
        return table

    def __getstate__(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def __setstate__(self, state: dict[str, np.ndarray]) -> None:
        vars(self).update({name: writable(state[name]) for name in self.__dataclass_fields__})

    def _check_state(self) -> None:
        """Raise unless the indices of a loaded forest lie within its arrays."""
        n_nodes, n_slots, n_cells = self.state[["n_nodes", "n_slots", "n_cells"]][0]
        nodes, n_features = self.nodes[:n_nodes], len(self.widths)
        ranges = [
            (self.roots, 0, len(nodes)),
            (nodes["slot"], FROZEN, min(n_slots, len(self.slots))),
            (self.classes["cell"][:n_slots], -1, min(n_cells, len(self.moments))),
            (np.append(self.subsets, self.watched), 0, n_features),
        ]
        is_within = all(((low <= each) & (each < stop)).all() for each, low, stop in ranges)
        if not (is_within and has_sound_links(nodes, n_features)):
            raise ValueError("A tree refers to a node, leaf or column that does not exist.")


def new_forest(state: np.ndarray, n_trees: int, n_features: int) -> Forest:
    """Single-leaf trees that know no class or category, and have no spare room."""
    n_watched = int(state[0]["n_watched"])
    subsets = np.zeros((n_trees, padded(n_watched)), dtype=np.int32)
    subsets[:, :n_watched] = np.arange(n_watched)
    state[0]["n_nodes"] = n_trees
    return Forest(
        state=state,
        roots=np.arange(n_trees),
        subsets=subsets,
        bound_scale=np.zeros(1),
        widths=np.zeros(n_features, dtype=np.int64),
        nodes=new_nodes(n_trees),
        counts=np.zeros((n_trees, 0)),
        category_sets=np.zeros((n_trees, 0), dtype=np.int64),
        slots=np.zeros(0, dtype=SLOT),
        watched=np.zeros((0, subsets.shape[1]), dtype=np.int32),
        classes=np.zeros((0, 0), dtype=SLOT_CLASS),
        moments=np.zeros((0, subsets.shape[1] // LANES, 8 * LANES)),
        tallies=np.zeros((0, 0)),
    )


_REFERENCE = ReferenceType(vars(new_forest(np.zeros(1, dtype=STATE), 1, 1)))
opened = opener(_REFERENCE)


@kernel
def _fill_table(table: np.ndarray, arrays: tuple[np.ndarray, ...]) -> None:
    describe(opened(table), arrays)


def workspace() -> np.ndarray:
    """This thread's WORKSPACE. It is no part of a model, so that predicting writes to none."""
    try:
        return _local.workspace
    except AttributeError:
        _local.workspace = aligned_zeros((1,), WORKSPACE)
        return _local.workspace


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Zeros that start at a cache line, so that no vector straddles two."""
    memory = np.zeros(math.prod(shape) * dtype.itemsize + 64, dtype=np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % 64)


@inlined_kernel
def has_room(forest: Forest) -> bool:
    """Whether every tree can learn one more row."""
    state = forest.state[0]
    return (
        (state["n_nodes"] + state["spare_nodes"] <= len(forest.nodes))
        & (state["n_slots"] + state["spare_slots"] <= len(forest.slots))
        & (state["n_cells"] + state["spare_slots"] <= len(forest.moments))
    )


@inlined_kernel
def in_rows(state: np.void, weight: float) -> float:
    """Note the next row's weight, and return how many rows it counts as."""
    state["n_rows"] += 1
    state["sum_of_weights"] += weight
    if weight != 1:
        state["sum_of_log_weights"] += math.log(weight)
    elif state["sum_of_log_weights"] == 0:
        return weight
    n_rows = state["n_rows"]
    return weight / weight_unit(
        state["sum_of_weights"] / n_rows, state["sum_of_log_weights"] / n_rows
    )
