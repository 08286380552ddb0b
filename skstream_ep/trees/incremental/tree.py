"""One incremental tree as a classifier."""

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.trees.incremental.engine import EngineClassifier, feed
from skstream_ep.trees.incremental.forest import SUBSET_FIXED, SUBSET_PER_LEAF, Forest, new_scratch
from skstream_ep.trees.incremental.growth import add_votes, learn_rows
from skstream_ep.trees.incremental.memory import live_part
from skstream_ep.trees.inspection import TreeInspection

ONE_VOTE = np.ones(1)


class IncrementalTree(TreeInspection, EngineClassifier):
    """Base of the incremental trees, which differ in their split bound or in what they forget."""

    max_features: float | str | None
    _n_trees = 1  # the first answers; any others are spares

    def _new_forests(self) -> list[Forest]:
        subsets = self._subsets(self._n_trees, self.max_features)
        rule = SUBSET_FIXED if self.max_features is None else SUBSET_PER_LEAF
        return [self._new_forest(subsets, rule)]

    def _learn_run(self, rows: Block) -> None:
        X, y, weight = rows.X, rows.y, rows.weight

        def learn_from(forest: Forest, start: int) -> int:
            return learn_rows(forest, new_scratch(forest), X[start:], y[start:], weight[start:])

        self._forests = [feed(self._forests[0], len(y), learn_from, slots_per_row=1)]

    def _proba(self, X: np.ndarray) -> np.ndarray:
        forest, proba = self._forests[0], np.zeros((len(X), self._n_classes))
        add_votes(forest, new_scratch(forest), ONE_VOTE, X, proba)
        return proba

    def _seconds_to_learn(self, rows: Block) -> float:
        return len(rows) * (8e-8 + 2e-9 * rows.X.shape[1] * rows.n_classes)

    def _structure(self) -> tuple[np.ndarray, np.ndarray]:
        tree = live_part(self._forests[0], slice(1))
        return tree.nodes, tree.counts
