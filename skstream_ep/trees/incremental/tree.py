"""One incremental tree as a classifier."""

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.base import reads_model
from skstream_ep.trees.incremental.engine import EngineClassifier, feed
from skstream_ep.trees.incremental.forest import SUBSET_FIXED, SUBSET_PER_LEAF
from skstream_ep.trees.incremental.growth import learn_rows
from skstream_ep.trees.incremental.memory import live_part
from skstream_ep.trees.inspection import export_text, tree_properties


class IncrementalTree(EngineClassifier):
    """Base of the incremental trees, which differ in their split bound or in what they forget."""

    max_features: float | str | None
    _n_trees = 1  # the first answers; any others are spares
    n_nodes_, n_leaves_, depth_, feature_importances_ = tree_properties()
    export_text = reads_model(export_text)

    def _start(self) -> None:
        rule = SUBSET_FIXED if self.max_features is None else SUBSET_PER_LEAF
        self._start_forests(1, self._n_trees, self.max_features, rule)

    def _learn_run(self, rows: Block) -> None:
        self._forests[0] = feed(learn_rows, self._forests[0], rows)

    def _seconds_to_learn(self, rows: Block) -> float:
        return len(rows) * (3e-8 + 5e-10 * rows.X.shape[1] * rows.n_classes)

    def _structure(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        tree = live_part(self._forests[0], slice(1))
        return tree.nodes, tree.counts, tree.category_sets
