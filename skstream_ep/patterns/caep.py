"""Classification by aggregating emerging patterns (Dong, Zhang, Wong and Li 1999)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep.patterns._base import GROWTH, PatternClassifier
from skstream_ep.patterns._items import by_column
from skstream_ep.patterns._pattern_set import for_own_class


class CAEPClassifier(PatternClassifier):
    """Classification by aggregating emerging patterns.

    A class's score is the sum of support * GR/(GR+1) over its matched patterns, where GR is the
    growth rate. It is divided by its median over the class's own training rows, so that a class
    does not win by having more patterns. `fit` or the first block gives the patterns; later
    blocks update their supports and the medians.

    Parameters
    ----------
    min_support : float, default=0.01
        The least share of a class's rows that a pattern of that class covers.
    min_growth : float, default=10
        The least growth rate, above 1: support in the class over support in the rest.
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
        Columns `pattern`, `class`, `support`, `growth_rate` and `weight`, strongest first.
        The weight is one over the class's median.
    truncated_ : bool
        Whether the work budget left candidates uncounted, so that patterns may be missing.
    n_candidates_ : int
        How much of the work budget was used.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    G. Dong, X. Zhang, L. Wong and J. Li, "CAEP: Classification by Aggregating Emerging
    Patterns", Discovery Science, 1999.

    Examples
    --------
    >>> from skstream_ep import CAEPClassifier
    >>> from skstream_ep.streams import Stagger
    >>> X, y = Stagger(1).take(500)
    >>> model = CAEPClassifier().fit(X, y)
    >>> model.score(X, y)
    1.0
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **PatternClassifier._parameter_constraints,
        "min_growth": [GROWTH],
    }
    min_growth: float

    def __init__(
        self,
        *,
        min_support: float = 0.01,
        min_growth: float = 10.0,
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
        self._patterns = self._emerging(
            block, self._items(block, self.min_support), self.min_growth
        )
        self._median_sums = self._median_rows = np.zeros(0)  # by class, over the blocks
        self._set_credits(block)

    def _revalue(self, block: Block) -> None:
        self._patterns = self._patterns.recounted(block)
        self._set_credits(block)

    def _set_credits(self, block: Block) -> None:
        patterns = self._patterns
        self._credits = for_own_class(patterns.supports[:, 0] * patterns.odds[:, 0])
        self._weight = np.ones(len(self._credits))
        scores = self._scores(self._bits(by_column(block.X)), block.n_classes)
        sums = widened(self._median_sums, block.n_classes).copy()
        for c in np.unique(block.y):
            of_class = scores[c, np.flatnonzero(block.y == c)]
            # The median is 0 when the patterns cover under half of the class.
            sums[c] += len(of_class) * float(np.median(of_class) or of_class.mean())
        rows = widened(self._median_rows, block.n_classes) + block.class_weights()
        self._median_sums, self._median_rows = sums, rows
        self._weight = rows[patterns.own] / sums[patterns.own]
