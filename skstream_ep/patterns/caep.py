"""Classification by aggregating emerging patterns (Dong, Zhang, Wong and Li 1999)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep.patterns._base import GROWTH
from skstream_ep.patterns._counted import CountedClassifier
from skstream_ep.patterns._items import by_column


class CAEPClassifier(CountedClassifier):
    """Sums support * GR/(GR+1) over the matched patterns of a class, relative to its typical row.

    Each class's sum is divided by its median over the class's own training rows, so that a class
    does not win by having more patterns. `fit` or the first block fixes the patterns; later
    blocks update their supports and the medians.

    Parameters
    ----------
    min_support : float, default=0.01
        The least share of a class's rows that a pattern of that class covers.
    min_growth : float, default=10
        The least growth rate, above 1: support in the class over support in the rest.
    max_length : int or "auto", optional
        The most items in a pattern.
    discretizer, n_bins, one_sided
        How numeric columns become items, as in `CEEPClassifier`.
    max_candidates : int, default=200_000
        The work budget: the most itemsets of two or more items to count. Past it, only the
        strongest itemsets are extended.
    block_size : int, optional
        Rows in a block. By default a block is one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, optional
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
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **CountedClassifier._parameter_constraints,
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

    def _min_growth(self) -> float:
        return self.min_growth

    def _values(self) -> np.ndarray:
        return self._patterns.supports[:, 0] * self._patterns.odds[:, 0]

    def _mine(self, block: Block) -> None:
        self._medians = np.zeros((2, 0))  # by class: the blocks' medians times rows, and the rows
        super()._mine(block)

    def _set_credits(self, block: Block) -> None:
        super()._set_credits(block)
        _, scores = self._scores(by_column(block.X), block.n_classes)
        sums, counts = self._medians = widened(self._medians, block.n_classes).copy()
        for c in np.unique(block.y):
            of_class = scores[c, np.flatnonzero(block.y == c)]
            # The median is 0 when the patterns cover under half of the class.
            sums[c] += len(of_class) * float(np.median(of_class) or of_class.mean())
            counts[c] += len(of_class)
        own = self._patterns.credited[:, 0]
        self._weight = counts[own] / sums[own]
