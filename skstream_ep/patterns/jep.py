"""Classification by jumping emerging patterns (Li, Dong and Ramamohanarao 2000)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.patterns._base import PatternClassifier
from skstream_ep.patterns._pattern_set import PatternSet, for_own_class


class JEPClassifier(PatternClassifier):
    """Classification by jumping emerging patterns, which occur in one class only.

    A class's score is the sum of the supports of its matched minimal jumping patterns. It suits
    data with little noise. `fit` or the first block gives the patterns; later blocks update
    their supports.

    Parameters
    ----------
    min_support : float, default=0.001
        The least share of a class's rows that a pattern of that class covers.
    max_length : int, "auto" or None, default=None
        The most items in a pattern. "auto" is the greatest length, at least 2, for which
        `max_candidates` covers every itemset. None sets no limit.
    discretizer : {"hybrid", "mdlp", "quantile", "snapped"}, default="hybrid"
        Where numeric columns are cut. "hybrid" takes MDLP's best few cuts, and quantiles in the
        columns that MDLP leaves whole. "snapped" takes quantiles, and moves the nearest two
        onto MDLP's best cuts.
    n_bins : int, default=3
        Bins of a column that is cut at quantiles.
    one_sided : bool, default=False
        Whether a numeric item is one side of a cut, rather than the bin between two.
    max_candidates : int, default=200_000
        The work budget: the most itemsets of two or more items to count. Past it, only the
        strongest itemsets are extended.
    block_size : int, default=None
        Rows in a block. None makes a block of each `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    patterns_ : data frame
        Columns `pattern`, `class`, `support`, `growth_rate` and `weight`, which is always 1.
    truncated_ : bool
        Whether the work budget left candidates uncounted, so that patterns may be missing.
    n_candidates_ : int
        How much of the work budget was used.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    J. Li, G. Dong and K. Ramamohanarao, "Making Use of the Most Expressive Jumping Emerging
    Patterns for Classification", PAKDD, 2000.

    Examples
    --------
    >>> from skstream_ep import JEPClassifier
    >>> from skstream_ep.streams import Stagger
    >>> X, y = Stagger(1).take(500)
    >>> model = JEPClassifier().fit(X, y)
    >>> model.score(X, y)
    1.0
    """

    def __init__(
        self,
        *,
        min_support: float = 0.001,
        max_length: int | str | None = None,
        discretizer: str = "hybrid",
        n_bins: int = 3,
        one_sided: bool = False,
        max_candidates: int = 200_000,
        block_size: int | None = None,
        categorical_features: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _mine(self, block: Block) -> None:
        self._set_patterns(self._emerging(block, self._items(block, self.min_support), np.inf))

    def _revalue(self, block: Block) -> None:
        self._set_patterns(self._patterns.recounted(block))

    def _set_patterns(self, patterns: PatternSet) -> None:
        self._patterns, self._credits = patterns, for_own_class(patterns.supports[:, 0])
        self._weight = np.ones(len(self._credits))
