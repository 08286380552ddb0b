"""IMDWE's default member: a Parzen window for smooth boundaries and a C4.5 tree for sharp ones."""

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep.base import StreamClassifier, reads_model
from skstream_ep.members.training import fitted_member, member_proba
from skstream_ep.neighbours.parzen import Parzen, refined_relevance
from skstream_ep.trees.c45.classifier import C45Classifier

FIRST_STEPS = 20  # of relevance learning; later members take fewer, down to MIN_STEPS
MIN_STEPS = 2
TREE_HINT = 1.5  # the least relevance of a feature that has all the tree's importance
RETENTION = 0.9  # of the evidence on the blend, from one member to the next
PRIOR_ROWS = 5  # keeps a class's one or two rows from deciding the blend


class KernelTreeBlend(StreamClassifier):
    """A weighted mean of a Parzen window and a C4.5 tree.

    Each member takes over what its predecessor knew of the features and of the blend.

    Attributes
    ----------
    tree_ : C45Classifier
        The tree.
    kernel_share_ : float
        The Parzen window's share of the answer.
    relevance_ : ndarray of shape (n_features,)
        What each standardised feature is multiplied by in the window's distance.
    """

    @property
    def kernel_share_(self) -> float:
        covariance, variance = self._evidence
        return min(max(float(covariance / variance), 0.0), 1.0)

    @property
    @reads_model
    def feature_importances_(self) -> np.ndarray:
        squares, share = self.relevance_**2, self.kernel_share_
        by_kernel = squares / squares.sum() if squares.any() else squares
        return share * by_kernel + (1 - share) * self.tree_.feature_importances_

    def _start(self) -> None:
        self.relevance_ = np.full(self.n_features_in_, self.n_features_in_**-0.5)
        self._evidence = np.array([1e-3, 2e-3])  # the two sums of a least-squares slope
        self._n_refinements = 0

    def _succeed(self, predecessor: KernelTreeBlend, unseen: Block) -> None:
        """Start from the predecessor, moving the blend to what served best on `unseen` rows."""
        self.relevance_, self._n_refinements = predecessor.relevance_, predecessor._n_refinements
        X = predecessor._visible(unseen.X)
        by_kernel = widened(predecessor._parzen.proba(X), unseen.n_classes)
        by_tree = member_proba(predecessor.tree_, X, unseen.n_classes)
        weight = 1 / (np.bincount(unseen.y)[unseen.y] + PRIOR_ROWS)
        gap, residual = by_kernel - by_tree, -by_tree
        residual[np.arange(len(unseen)), unseen.y] += 1
        sums = [np.einsum("r,rc,rc->", weight, gap, other) for other in (residual, gap)]
        self._evidence = RETENTION * predecessor._evidence + sums + [1e-6, 2e-6]

    def _learn(self, rows: Block, real: Block | None = None) -> None:
        """Relevance comes from the `real` rows alone: a synthetic row gives its parents away."""
        real = rows if real is None else real
        self.tree_ = fitted_member(self, C45Classifier(), rows, self._seed)
        # The gradient alone can miss features that matter only at a short range or together.
        relevance = np.maximum(self.relevance_, TREE_HINT * self.tree_.feature_importances_**0.5)
        if np.count_nonzero(np.bincount(real.y) > 1) > 1:
            self._n_refinements += 1
            n_steps = max(MIN_STEPS, FIRST_STEPS // self._n_refinements)
            relevance = refined_relevance(relevance, real, n_steps)
        self.relevance_, self._n_classes = relevance, rows.n_classes
        self._parzen = Parzen(rows, relevance)

    def _proba(self, X: np.ndarray) -> np.ndarray:
        share = self.kernel_share_
        if share == 0:
            return self.tree_._proba(X)
        proba = self._parzen.proba(X)
        if share < 1:
            proba *= share
            proba += (1 - share) * member_proba(self.tree_, X, self._n_classes)
        return proba
