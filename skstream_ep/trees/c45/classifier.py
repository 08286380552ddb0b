"""C4.5 (Quinlan 1993, with the threshold penalty of Quinlan 1996)."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.parallel import run_tasks
from skstream_ep._utils.parameters import COUNT, POSITIVE, Interval
from skstream_ep.base import BlockClassifier, reads_model
from skstream_ep.trees.c45._growth import Grower
from skstream_ep.trees.inspection import export_text, tree_properties
from skstream_ep.trees.nodes import NODE, has_sound_links, route, sum_subtrees
from skstream_ep.trees.weights import HEAVY, weight_unit

ROWS_IN_FLIGHT = 256


class C45Classifier(BlockClassifier):
    """C4.5: a batch decision tree grown by gain ratio and then pruned.

    The tree's shape comes from `fit` or the first block; later blocks update its class counts. A
    row of weight 2 counts as two rows. Weights that average under 1, or are typically over 100, are
    scaled towards 1.

    Parameters
    ----------
    min_samples_leaf : int, default=2
        A split needs two branches with at least this many rows.
    confidence : float in (0, 0.5] or None, default=0.25
        The confidence factor of pruning. Lower prunes more; None does not prune.
    max_depth : int, default=50
        The most splits between the root and a leaf.
    smoothing : float, default=2.0
        How many rows' worth of its parent's probabilities each node adds to its counts.
    max_memory_mb : float, default=32
        A tree that would be larger, in MiB, loses the splits that hold the fewest rows.
    block_size : int or None, default=None
        Rows in a block. With None a block is one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.

    Attributes
    ----------
    n_nodes_, n_leaves_, depth_ : int
        The size of the tree.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the gain.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    Quinlan (1993). "C4.5: Programs for Machine Learning." Morgan Kaufmann.

    Quinlan (1996). "Improved use of continuous attributes in C4.5." JAIR 4.

    Examples
    --------
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA(random_state=0).take(6000)
    >>> model = C45Classifier()
    >>> model.partial_fit(X[:5000], y[:5000]).score(X[5000:], y[5000:]) > 0.8
    True
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockClassifier._parameter_constraints,
        "min_samples_leaf": [COUNT],
        "confidence": [Interval(Real, 1e-12, 0.5, closed="both"), None],
        "max_depth": [COUNT],
        "smoothing": [POSITIVE],
        "max_memory_mb": [POSITIVE],
    }
    _adjustable = ("smoothing",)
    _fits_in_one_block = True
    min_samples_leaf: int
    confidence: float | None
    max_depth: int
    smoothing: float
    max_memory_mb: float
    n_nodes_, n_leaves_, depth_, feature_importances_ = tree_properties()
    export_text = reads_model(export_text)

    def __init__(
        self,
        *,
        min_samples_leaf: int = 2,
        confidence: float | None = 0.25,
        max_depth: int = 50,
        smoothing: float = 2.0,
        max_memory_mb: float = 32,
        block_size: int | None = None,
        categorical_features: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _start(self) -> None:
        self._counts = self._probabilities = np.empty((0, 0))

    def _seconds_to_learn(self, rows: Block) -> float:
        return 6e-8 * rows.X.size

    def _learn_block(self, block: Block) -> None:
        if self.n_blocks_:
            counts = widened(self._counts, block.n_classes).copy()
        else:
            self._nodes = self._grower(block).tree()
            counts = np.zeros((len(self._nodes), block.n_classes))
        leaves = _leaves(self._nodes, block.X)
        _count(self._nodes, leaves, block.y, self._scale * block.weight, counts)
        self._counts, self._probabilities = counts, self._smoothed(self._nodes, counts)

    def _proba(self, X: np.ndarray) -> np.ndarray:
        return self._probabilities.take(_leaves(self._nodes, X), axis=0)

    def _held_out_proba(self, block: Block, folds: np.ndarray, n_jobs: int | None) -> np.ndarray:
        """Each row's probabilities from a tree grown on the other folds; all share one sort."""
        grower, weight = self._grower(block), self._scale * block.weight

        def predicted(held: np.ndarray) -> np.ndarray:
            nodes = grower.tree(~held)
            leaves, counts = _leaves(nodes, block.X), np.zeros((len(nodes), block.n_classes))
            _count(nodes, leaves, block.y, weight * ~held, counts)
            return self._smoothed(nodes, counts).take(leaves[held], axis=0)

        tasks = [(folds == fold,) for fold in range(folds.max() + 1)]
        parts = run_tasks(predicted, tasks, n_jobs, len(tasks) * self._seconds_to_learn(block))
        proba = np.empty((len(block), block.n_classes))
        for (held,), part in zip(tasks, parts, strict=True):
            proba[held.nonzero()] = part
        return proba

    def _structure(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._nodes, self._counts, np.empty((len(self._nodes), 0))

    def _check_state(self) -> None:
        if "_nodes" in vars(self) and not has_sound_links(self._nodes, self.n_features_in_):
            raise ValueError("A tree refers to a node or column that does not exist.")

    def _grower(self, block: Block) -> Grower:
        mean = float(block.weight.sum()) / len(block)
        if mean > HEAVY:
            self._scale = 1 / weight_unit(mean, float(np.log(block.weight).mean()))
        else:
            self._scale = max(1.0, len(block) / block.weight.sum())
        if self._scale != 1:
            block = replace(block, weight=self._scale * block.weight)
        node_bytes = NODE.itemsize + 16 * block.n_classes  # with its counts and probabilities
        max_nodes = max(1.0, self.max_memory_mb * 2**20 / node_bytes)
        return Grower(block, self.min_samples_leaf, self.max_depth, self.confidence, max_nodes)

    def _smoothed(self, nodes: np.ndarray, counts: np.ndarray) -> np.ndarray:
        probabilities = np.empty_like(counts)
        _smooth(nodes, counts, float(self.smoothing), probabilities)
        return probabilities


def _leaves(nodes: np.ndarray, X: np.ndarray) -> np.ndarray:
    leaves = np.empty(len(X), np.uint32)
    _route_in_batches(nodes, X, leaves, np.empty(ROWS_IN_FLIGHT, np.uint32))
    return leaves


@kernel
def _route_in_batches(
    nodes: np.ndarray, X: np.ndarray, leaves: np.ndarray, busy: np.ndarray
) -> None:
    for start in range(0, len(X), len(busy)):
        route(nodes, 0, X[start : start + len(busy)], leaves[start : start + len(busy)], busy)


@kernel
def _count(
    nodes: np.ndarray, leaves: np.ndarray, y: np.ndarray, weight: np.ndarray, counts: np.ndarray
) -> None:
    """Add rows to their leaves' class counts, then total the inner nodes."""
    for row in range(len(y)):
        counts[leaves[row], y[row]] += weight[row]
    sum_subtrees(nodes, counts, False)


@kernel
def _smooth(
    nodes: np.ndarray, counts: np.ndarray, smoothing: float, probabilities: np.ndarray
) -> None:
    """Fill in the probabilities, each node's drawn towards its parent's."""
    total = 0.0
    for count in counts[0]:
        total += count
    for c in range(counts.shape[1]):
        probabilities[0, c] = counts[0, c] / total
    for at in range(len(nodes)):
        first = nodes[at]["first_child"]
        for child in range(first, first + nodes[at]["n_children"]):
            total = smoothing
            for count in counts[child]:
                total += count
            for c in range(counts.shape[1]):
                prior = smoothing * probabilities[at, c]
                probabilities[child, c] = (counts[child, c] + prior) / total
