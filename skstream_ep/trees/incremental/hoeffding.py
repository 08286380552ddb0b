"""The Hoeffding tree, or VFDT (Domingos and Hulten 2000)."""

from typing import Any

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

    def __init__(
        self,
        *,
        grace_period: float = 200,
        delta: float = 1e-7,
        tie_threshold: float = 0.05,
        criterion: str = "entropy",
        leaf_prediction: str = "adaptive",
        max_features: float | str | None = None,
        max_memory_mb: float = 32,
        categorical_features: Any = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())
