"""The Hoeffding tree, or VFDT (Domingos and Hulten 2000)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import StrOptions
from skstream_ep.trees.incremental.engine import LEAF_RULES
from skstream_ep.trees.incremental.exact import histogram_proba, learn_and_store
from skstream_ep.trees.incremental.ring import RowRing, new_ring, ready_for
from skstream_ep.trees.incremental.tree import IncrementalTree


class HoeffdingTreeClassifier(IncrementalTree):
    """A decision tree that learns row by row and splits once the choice is clear.

    A leaf with n rows of K classes splits when its best feature's gain leads the next by more than
    sqrt(R^2 ln(1/delta) / 2n), where R is log2 K for entropy and 1 for Gini.

    VFDTc is `numeric_splits="exact", nominal_splits="multiway", leaf_prediction="histogram"`.

    Parameters
    ----------
    grace_period : float, default=200
        The fewest rows that a leaf learns between attempts to split.
    delta : float, default=1e-7
        The accepted chance of splitting on the wrong feature.
    tie_threshold : float, default=0.05
        Once the split bound is below this, the best feature wins even without a lead.
    criterion : {"entropy", "gini"}, default="entropy"
        The impurity whose fall is a split's gain.
    nominal_splits : {"auto", "binary", "multiway"}, default="auto"
        A split parts the categories into two sets, or gives each a branch. "auto" does the latter
        for a telling column with few categories and many rows in each.
    numeric_splits : {"gaussian", "exact"}, default="gaussian"
        "gaussian" tries 10 thresholds on a Gaussian for each class. "exact" keeps the newest rows,
        in half of `max_memory_mb`, and tries every threshold.
    leaf_prediction : {"adaptive", "naive_bayes", "majority", "histogram"}, default="adaptive"
        An adaptive leaf answers by naive Bayes unless its majority class was right more often.
        "histogram" is naive Bayes on 10 bins of each number, and needs exact splits.
    max_features : int, float, "sqrt" or None, default=None
        The number or share of features that each leaf draws at random. None is all.
    max_memory_mb : float, default=32
        The memory limit in MiB. At the limit the leaves that err least stop growing, and the
        subtrees that gain least are pruned.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    random_state : int, RandomState or None, default=None
        Seeds `max_features`.

    Attributes
    ----------
    n_nodes_, n_leaves_, depth_ : int
        The size of the tree.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the gain.
    n_rows_ : int
        Rows learned.

    References
    ----------
    Domingos and Hulten (2000). "Mining high-speed data streams." KDD.

    Gama, Rocha and Medas (2003). "Accurate decision trees for mining high-speed data streams." KDD.

    Examples
    --------
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA(random_state=0).take(6000)
    >>> model = HoeffdingTreeClassifier()
    >>> model.partial_fit(X[:5000], y[:5000]).score(X[5000:], y[5000:]) > 0.8
    True
    """

    _parameter_constraints = {
        **IncrementalTree._parameter_constraints,
        "numeric_splits": [StrOptions({"gaussian", "exact"})],
        "leaf_prediction": [StrOptions({*LEAF_RULES, "histogram"})],
    }
    numeric_splits: str
    _ring: RowRing | None = None  # the newest rows, which only VFDTc's settings need

    def __init__(
        self,
        *,
        grace_period: float = 200,
        delta: float = 1e-7,
        tie_threshold: float = 0.05,
        criterion: str = "entropy",
        nominal_splits: str = "auto",
        numeric_splits: str = "gaussian",
        leaf_prediction: str = "adaptive",
        max_features: float | str | None = None,
        max_memory_mb: float = 32,
        categorical_features: Any = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _start(self) -> None:
        super()._start()
        needs_rows = self.numeric_splits == "exact" or self.leaf_prediction == "histogram"
        self._ring = new_ring(self.n_features_in_) if needs_rows else None

    def _forest_bytes(self) -> float:
        return super()._forest_bytes() / (1 if self._ring is None else 2)

    def _learn_run(self, rows: Block) -> None:
        if self._ring is None:
            return super()._learn_run(rows)
        row_bytes = 8 * self.n_features_in_ + self._ring.rows.itemsize
        max_length = max(int(self._forest_bytes() / row_bytes), 1)
        self._ring = ready_for(self._ring, self.n_rows_, len(rows), max_length)
        is_exact = self.numeric_splits == "exact"
        self._forests[0] = learn_and_store(
            self._forests[0], self._ring, rows, self.n_rows_, is_exact
        )

    def _add_proba(self, X: np.ndarray, share: float, summed: np.ndarray) -> None:
        if self._ring is None or self.leaf_prediction != "histogram":
            return super()._add_proba(X, share, summed)
        proba = histogram_proba(self._forests[0], self._ring, self.n_rows_, X)
        summed[:, : self._n_classes] += share * proba
